import random
import re

import pytest

from deepresearch.model.page import Link, Page
from deepresearch.web.excerpts import excerpt
from deepresearch.web.view import show_excerpt, without_menus
from support.pages import ANSWER, filler, page


def excerpt_of(text, question, **options):
    return show_excerpt(page(text), question, **{"is_first": False, **options}).data


@pytest.mark.parametrize(
    ("says", "rival", "question"),
    [
        ("Dropped support for Python 3.7.", "Drop support for Python 3.6 and 7.3.", "drop Python 3.7"),
        ("It speaks TLSv1.2 as well.", "It speaks 1.3 and 2.1 too.", "TLS 1.2"),
        ("Fixed since v3.40.1 for good.", "Fixed since 3.4 and 40 others.", "fixed 3.40"),
        ("A 2kg bag is sold here.", "A bag is sold there.", "2 kg bag"),
        ("The release date is in May.", "Date the crate before its release.", "release date"),
    ],
)
def test_versions_units_and_phrases_match_as_a_reader_would_match_them(says, rival, question):
    text = f"{filler(30)}\n\n{rival}\n\n{filler(30)}\n\n{says}\n\n{filler(30)}"
    assert says in excerpt(page(text), question, 1000, matches=1).text


def test_an_excerpt_has_the_match_and_none_of_the_text_around_it():
    shown = excerpt_of(f"{filler(99)}\n\n{ANSWER}\n\n{filler(99)}", "backups kept")
    assert shown["text"] == f"[…]\n\n{ANSWER}\n\n[…]"


@pytest.mark.parametrize(
    "block",
    [
        "Plug\n\nAU\n\nEU\n\nUK",
        "### Plug\n\nIt comes with one for the country that it is sent to, and with no other.",
        "Each of these dryers is sent out with a plug that suits the\nsockets of Europe, unless you ask.",
    ],
)
def test_a_label_comes_with_its_values_and_a_wrapped_line_with_its_paragraph(block):
    assert block in excerpt_of(f"{filler(99)}\n\n{block}\n\n{filler(99)}", "plug")["text"]


def test_a_line_copied_from_the_page_brings_the_text_around_it():
    offer = f"Hotel Bolt\n\n{filler(12, 'Terms')}\n\nA resort fee of **$45** applies.\n\n{filler(12, 'More')}"
    text = f"{filler(99)}\n\n{offer}\n\n{filler(99)}"
    shown = excerpt_of(text, "resort fee of $45 applies")["text"]
    assert offer in shown
    assert len(shown) < 2200
    assert "Hotel Bolt" not in excerpt_of(text, "resort fee of $45 applies", is_first=True)["text"]


@pytest.mark.parametrize("question", ["are kept for 35 days", "kept backups for days", "and so it goes"])
def test_only_words_that_stand_in_one_place_bring_the_text_around_them(question):
    text = f"{filler(99)}\n\nNeighbour, far off.\n\n{filler(9)}\n\n{ANSWER}\n\n{filler(99)}"
    assert ("Neighbour" in excerpt_of(text, question)["text"]) == (question in ANSWER)


def test_an_excerpt_names_only_the_words_that_the_page_lacks():
    text = f"{filler(99)}\n\n{ANSWER} Try OktaVerify."
    assert (
        "Nowhere on the page: SAML, zebras." in excerpt_of(text, "backup SAML Okta\nwhich zebras")["extent"]
    )


def test_matches_that_are_left_out_are_counted_and_come_when_asked_for_again():
    text = "\n\n".join(f"{filler(12)}\n\nRegion {number} has a replica." for number in range(10))
    first, again = (excerpt_of(text, "replica", times_asked=times) for times in (1, 2))
    assert (first["text"].count("replica"), again["text"].count("replica")) == (6, 10)
    assert "More matches, if you ask again: 4." in first["extent"]
    assert "More matches" not in again["extent"]


def test_a_heading_that_each_product_has_is_shown_under_its_product():
    text = "\n\n".join(
        f"## {name}\n\n{filler(30)}\n\n### Limits\n\n{filler(30)}\n\n{says}"
        for name, says in [("Acme", "Nothing to add."), ("Bolt", ANSWER)]
    )
    shown = excerpt_of(text, "backups")["text"]
    assert re.findall("#+ .*", shown) == ["## Bolt", "### Limits"]


def test_the_opening_starts_at_the_headline_that_the_title_names():
    text = f"{filler(40, 'Menu')}\n\n# Nano Jacket\n\nWarm and light.\n\n{filler(99)}\n\n{ANSWER}"
    shown = show_excerpt(page(text, title="Nano Jacket | Shop"), "backups", is_first=True).text
    assert "Warm and light." in shown
    assert "Menu" not in shown


def test_an_inner_page_lists_only_links_for_what_it_does_not_answer():
    names = ("backups", "security", "pricing", "docs", "blog", "jobs", "press")
    links = tuple(Link(f"https://acme.example/{name}", name) for name in names)
    inner = Page(url="https://acme.example/a", text=f"{filler(99)}\n\n{ANSWER}", fetched_at="", links=links)
    shown = show_excerpt(inner, "backups kept days\nsecurity audit", is_first=True)
    assert [link["text"] for link in shown.data["links"]] == ["security"]


def test_excerpts_fit_a_reply_and_are_the_pages_own_words():
    chance = random.Random(11)
    lines = [
        "",
        "# Head",
        "## 1.0.0",
        "### Added",
        "- a",
        "| a | b |",
        "| --- | --- |",
        "向量 a " * 99,
        "b c.",
    ]
    for _ in range(100):
        text = "\n".join(chance.choices(lines, k=chance.choice([1, 40, 300])))
        question = chance.choice(["a", "c head", "zzz", "a\nc\n向量", "?"])
        options = {"is_first": chance.random() < 0.5, "times_asked": chance.randint(1, 9)}
        shown = excerpt_of(text, question, **options)["text"]
        assert len(shown.encode()) < 14_000
        assert all(line in text for line in shown.replace("[…]", "").split("\n"))


@pytest.mark.parametrize("question", ["Bolt DB backups", "backups"])
def test_on_a_page_about_several_items_the_section_of_the_one_in_question_comes_first(question):
    text = "\n\n".join(
        f"## {name}\n\n{name} is a database.\n\n{filler(30)}\n\n### Care\n\nBackups last {days} days."
        for name, days in [("Acme DB", 7), ("Bolt DB", 35), ("Cirrus DB", 90)]
    )
    shown = excerpt(page(text), question, 1000, names=["Bolt DB"], matches=1).text
    assert [line for line in shown.split("\n\n") if line != "[…]"] == [
        "## Bolt DB",
        "### Care",
        "Backups last 35 days.",
    ]


@pytest.mark.parametrize("address", ["12 North Mill Road, Leeds", "Acme Ltd, Bath BA1 2QT", "Ames, IA 50010"])
def test_a_question_about_an_address_finds_one_that_has_no_label(address):
    assert address in excerpt_of(f"{filler(99)}\n\n{address}\n\n{filler(99)}", "postal address")["text"]


@pytest.mark.parametrize("number", ["+1 866-555-0102", "(800) 555-0147", "+44 20 7946 0958", "541.555.0186"])
def test_a_question_about_a_phone_finds_a_number_that_has_no_label(number):
    rivals = "Order 2024-001-0042 of 2026-03-05 cost 1 200 000."
    shown = excerpt_of(f"{rivals}\n\n{filler(99)}\n\n{number}\n\n{filler(99)}", "phone")["text"]
    assert number in shown and rivals not in shown


def test_a_long_menu_is_folded_but_for_its_matches_and_a_list_in_the_content_is_not():
    menu, sizes = [f"Shelf {number}" for number in range(30)], [f"Size {number}" for number in range(30)]
    lines = [*(f"- {name}" for name in [*menu, "Returns"]), "", "# Tent", *(f"- {name}" for name in sizes)]
    links = tuple(Link("https://acme.example/x", name) for name in [*menu, "Returns", *sizes])
    shop = page("\n".join(lines), links=links, main=((32, len(lines)),))
    assert without_menus(shop.text, shop, "returns").split("\n") == ["[… 30 links of a menu]", *lines[30:]]


@pytest.mark.parametrize(("names", "rows"), [(["Maker 7"], [7]), ([], [0, 1, 2])])
def test_a_match_in_a_tables_header_brings_the_items_row(names, rows):
    table = "\n".join(
        f"| Maker {number} | {number} years | It is a maker of things |" for number in range(30)
    )
    text = f"{filler(50)}\n\n| Name | Warranty | About |\n| --- | --- | --- |\n{table}"
    shown = excerpt(page(text), "warranty", 1000, names=names, matches=1).text
    assert re.findall(r"Maker (\d+)", shown) == [str(row) for row in rows]


def amid_filler(block):
    return f"{filler(60)}\n\n{block}\n\n{filler(60)}"


OTHERS = "".join(
    f"- Some other thing, number {number}, which nobody has asked about.\n" for number in range(9)
)
LONG_CELL = "It is told of at length. " * 30


@pytest.mark.parametrize(
    ("block", "needed"),
    [
        (f"These are not supported:\n\n{OTHERS}- Replicas in other regions.", "not supported"),
        (f"Cons\n\n{OTHERS}- Replicas in other regions.", "Cons"),
        (
            "- Acme\n  - Nothing.\n- Bolt\n" + OTHERS.replace("- ", "  - ") + "  - Replicas are made.",
            "- Bolt",
        ),
        (
            "Can I keep replicas of my data on servers inside my own private network?\n\nNo. Never.",
            "No. Never.",
        ),
        ("Acme keeps replicas in every region that it runs in.\n\nHowever, not for free.", "not for free"),
        (
            "| A | B |\n| --- | --- |\n| Replicas | $5* |\n| X | 1 |\n\nMore.\n\n* At first only.",
            "At first only",
        ),
        (f"| Name | About | Has |\n| --- | --- | --- |\n| Bolt | {LONG_CELL} | Replicas |", "| Bolt |"),
        (f"### Replicas\n\n{LONG_CELL[:200]}\n\nThere are three.", "There are three."),
    ],
)
def test_a_match_comes_with_the_words_that_change_its_meaning(block, needed):
    assert needed in excerpt_of(amid_filler(block), "replicas")["text"]


def test_asking_again_shows_the_text_around_a_match():
    text = amid_filler(f"{ANSWER}\n\nThat holds for one plan.")
    first, again = (excerpt_of(text, "backups", times_asked=times)["text"] for times in (1, 2))
    assert "one plan" in again and "one plan" not in first


def test_a_first_question_that_is_a_sentence_gets_more_than_one_in_the_pages_words():
    text = amid_filler(f"{ANSWER}\n\nThat holds for one plan.")
    words, sentence = (excerpt_of(text, asked, is_first=True) for asked in ("backups", "Are there backups"))
    assert "one plan" in sentence["text"] and "one plan" not in words["text"]


def test_a_release_stays_under_its_own_product():
    def releases(major, says):
        return "".join(f"### {major}.{minor}.0\n\n{filler(9)}\n\n{says[minor]}\n\n" for minor in (2, 1, 0))

    text = f"# Changelog\n\n## Acme\n\n{releases(1, 'xyz')}## Bolt\n\n{releases(7, ['x', ANSWER, 'z'])}"
    shown = excerpt_of(text, "backups", is_first=True)
    assert re.findall("(?m)^## (.*)", shown["text"].partition("### 7.")[0])[-1] == "Bolt"
    assert "newest" not in shown["extent"]


def test_long_notices_are_all_shown_and_leave_room_for_the_match():
    notices = ["This project is no longer maintained.", "Update: the prices below are postponed."]
    text = "\n\n".join([*(f"{notice} {LONG_CELL[:380]}" for notice in notices), amid_filler(ANSWER)])
    shown = excerpt_of(text, "backups", is_first=True)["text"]
    assert all(words in shown for words in [*notices, ANSWER])


def test_each_of_many_questions_is_answered_or_counted():
    topics = [f"q{letter}zk" for letter in "abcdefghijklmnopqrstuvwxyz"]
    text = "\n\n".join(f"{filler(9)}\n\nThe {topic} is {LONG_CELL[:250]}" for topic in topics)
    found = excerpt(page(text), "\n".join(f"{topic} details" for topic in topics), 1000)
    assert found.left_out == sum(topic not in found.text for topic in topics) > 0


@pytest.mark.parametrize(
    ("says", "question"),
    [
        ("It runs on PostgreSQL.", "Postgres"),
        ("It has Wi-Fi.", "wifi"),
        ("Up to 10,000 rows.", "10000"),
        ("It needs Node.js to run.", "nodejs"),
        ("税込み500円です。", "円"),
        ("本产品支持离线模式。", "是否支持离线模式"),
    ],
)
def test_a_word_is_found_in_another_spelling(says, question):
    shown = excerpt_of(amid_filler(says), question)
    assert says in shown["text"] and "Nowhere" not in shown["extent"]


def test_a_number_is_no_match_for_a_longer_one():
    assert not excerpt(page(amid_filler("Up to 100,000 or 10,000,000 rows.")), "10000", 1000).has_match
