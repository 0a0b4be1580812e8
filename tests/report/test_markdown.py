import json
import random

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from deepresearch.model.cell import Cell
from deepresearch.model.plan import Field
from deepresearch.report.escape import block, inline, label
from deepresearch.report.values import value_text
from deepresearch.runs.ledger import Claim, Finish, start_attempt
from deepresearch.runs.results import result_path
from report.samples import FIELDS, HOSTILE, answered, judged, log, money, record, vendors
from support.paths import shared
from support.plans import write_run


def rendered(markdown):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.normalizeLinkText = str  # GitHub shows an address as it is written.
    return BeautifulSoup(parser.render(markdown), "lxml")


@pytest.fixture
def report(cli):
    def read(*arguments):
        outcome = cli("report", "--output", "-", *arguments)
        assert outcome.status == 0, outcome
        return rendered(outcome.out)

    return read


def cell(page, anchor):
    return page.find(id=anchor).find_parent("li").get_text()


def section(page, title):
    return page.find("h2", string=title).find_next_sibling().get_text()


def header(page):
    return [th.get_text() for th in page.table.select("th")]


def test_the_table_comes_first_and_each_answer_links_to_its_quote(report):
    vendors()
    page = report()
    assert [h2.get_text() for h2 in page("h2")] == ["Comparison", "Items", "Gaps", "Unreachable sources"]
    assert all(page.find(id=link["href"][1:]) for link in page.table("a"))
    evidence = page.find(id=page.table.find("a", string="$25/month")["href"][1:]).find_parent("li")
    assert "“Starter costs $25 a month” — acme.example, read 5 Mar 2026" in evidence.get_text()
    assert evidence.find("a", href="https://acme.example/pricing")


@pytest.mark.parametrize(
    ("anchor", "phrases"),
    [
        ("bolt--price", ["(inferred)", "billed by the hour", "0.15 * 730", "730: hours in a month"]),
        ("bolt--licence", ["(disputed)", "Candidate: MIT", "Candidate: other", "Source 0", "Source 1"]),
        ("bolt--gpu", ["no (uncertain)"]),
        ("bolt--released", ["archived copy of 2 Nov 2025"]),
        ("bolt--version", ["supplied by hand"]),
        ("bolt--memory", ["4 GB (corrected)", "by Sam on ", "Sales confirmed it"]),
        ("acme--gpu", ["Review: confirmed (6 Mar 2026): The quote says so."]),
        ("acme--overview", ["the agent's summary", "page 7"]),
    ],
)
def test_a_cell_says_how_it_was_come_by(report, anchor, phrases):
    vendors()
    text = cell(report(), anchor)
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_doubts_that_arise_later_are_marked_and_explained(report):
    run = vendors()
    record(run, "Acme", version=Cell(status="open", reason="The quote is gone"))
    record(run, "Cirrus", gpu=judged(answered(True), "wrong_item", "That is Bolt"))
    record(
        run,
        "Cirrus",
        memory=answered(2, retracted=True),
        overview=answered("x", rung="document", url="a.pdf"),
    )
    path = result_path(run, run.items[0])
    path.write_text(path.read_text("utf-8").replace('"value": "MIT"', '"value": "other"'), "utf-8")
    write_run(items=["Acme", "Bolt", "Cirrus"], fields=[{**FIELDS[0], "description": "Dearest"}, *FIELDS[1:]])
    page = report()
    assert "The quote is gone" in cell(page, "acme--version")
    assert "Earlier value: 3.10" in cell(page, "acme--version")
    assert "about another item (6 Mar 2026): That is Bolt" in cell(page, "cirrus--gpu")
    marks = {
        "acme--price": "outdated",
        "acme--licence": "edited",
        "acme--version": "reopened",
        "cirrus--gpu": "rejected",
        "cirrus--memory": "retracted",
        "cirrus--overview": "own document",
    }
    for anchor, mark in marks.items():
        assert f"({mark})" in cell(page, anchor)
        assert f"\n{mark}: " in page.get_text()


def test_an_item_whose_must_haves_keep_failing_is_set_aside_as_in_status(report):
    run = write_run(fields=FIELDS, criteria={"must": ["gpu = yes"]}, execution={"screen": True})
    attempt = start_attempt(run, "acme", "item", fields=("gpu",))
    for event in [Claim("x"), Finish("The quota is spent.")] * 3:
        attempt.add(event)
    assert "set aside: 3 agents in a row" in section(report(), "Gaps")


def test_gaps_and_unreachable_pages_come_with_their_reasons(report):
    run = vendors()
    log(run, "Cirrus", *[Claim("x"), Finish("The quota is spent.")] * 3)
    page = report()
    gaps = section(page, "Gaps")
    assert "Bolt, Indexes: not found (the pages that might say could not be read)" in gaps
    assert "It is only a library" in gaps
    assert "set aside: 3 agents in a row recorded nothing. The last error: The quota is spent." in gaps
    assert "https://bolt.example/docs, for Bolt: The server answered 403." in section(
        page, "Unreachable sources"
    )


def test_a_run_renders_before_it_has_results_or_items(report):
    write_run()
    assert "Acme, Price, Licence: open" in section(report(), "Gaps")
    write_run(items=[])
    assert "no items yet" in report().get_text()


def test_columns_come_from_the_flag_then_the_outline_and_every_field_follows(report, cli):
    vendors(columns=["overview", "gpu"])
    assert header(report("--columns", "Memory, price")) == ["Item", "Memory", "Price"]
    assert header(report()) == ["Item", "Overview", "GPU"]
    assert 'Did you mean "price"' in cli.json("report", "--columns", "prize", status=2)["error"]["message"]
    long = {"name": "story", "required": True}
    write_run(fields=[long, *FIELDS[1:], FIELDS[0]], columns=["gone"])
    headings = [th.get_text() for th in report().select("th") if th.get_text() != "Item"]
    assert headings == [
        "Story",
        "Licence",
        "GPU",
        "Indexes",
        "Released",
        "Version",
        "Memory",
        "Overview",
        "Price",
    ]
    assert 'no field "gone"' in cli("report", "--output", "-").err


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_stays_text(report, text):
    run = write_run(items=[{"name": "Acme", "description": text}], fields=["note", "after"], purpose=text)
    record(
        run, "Acme", note=answered(text, text, url="javascript:alert(1)", title=text), after=answered("end")
    )
    page = report()
    assert [td.get_text() for td in page.table("td")][2:] == ["end"]
    assert not page.select("script, img, s, h1 ~ h1, ol")
    assert all(a["href"].startswith(("#", "https://acme.example")) for a in page("a", href=True))
    assert cell(page, "acme--note").count(text.replace("\n", "")) == 3


def test_any_text_survives_escaping():
    rng = random.Random(5)
    pieces = [*"\\`*_[]()<>|&#!$~-+=.:;1a é", "http://", "x.example", "@", "amp;", "<b>", "__", "1. "]
    for _ in range(600):
        text = " ".join("".join(rng.choices(pieces, k=rng.randint(1, 9))).split())
        for markdown in (
            f"| h |\n| - |\n| h {inline(text)} |",
            f"h\n\nh\n\n{block(text)}",
            f"h\n# h {label(text)}",
        ):
            assert rendered(markdown).get_text().split() == ["h", "h", *text.split()], markdown


def test_items_with_like_names_get_their_own_rows_and_anchors(report):
    twins = [{"name": "Twin", "id": "one"}, {"name": "Twin", "id": "two"}]
    write_run(items=["C", "C++", "C#", "数据库", "向量", *twins], fields=["a b", "a-b", "价格"])
    page = report()
    anchors = [a["id"] for a in page("a", id=True)]
    assert len(set(anchors)) == len(anchors) == 7 * 4
    assert [tr.td.get_text() for tr in page.table.tbody("tr")][-2:] == ["Twin (one)", "Twin (two)"]


def test_an_imported_result_shows_every_value_and_its_lists(report):
    run = write_run()
    foreign = {
        "price": {"tiers": [{"name": "Free", "limits": {"rows": 1000}}, "on request"]},
        "licence": "MIT [uncertain]",
        "founder": "Invented Person",
        "sources": ["https://acme.example/about"],
        "unreachable": [{"url": "https://acme.example/blog", "reason": "timed out"}],
    }
    (run.folder / "results").mkdir()
    (run.folder / "results" / "Acme.json").write_text(json.dumps(foreign), "utf-8")
    page = report()
    assert all(part in cell(page, "acme--price") for part in ("imported", "Free", "rows: 1000", "on request"))
    assert "uncertain" in cell(page, "acme--licence")
    assert "Invented Person" in cell(page, "acme--founder")
    assert "https://acme.example/about" in page.get_text()
    assert "timed out" in section(page, "Unreachable sources")


def leaves(value):
    if isinstance(value, dict | list):
        return [
            leaf for inner in (value.values() if isinstance(value, dict) else value) for leaf in leaves(inner)
        ]
    return [value] if isinstance(value, str) else []


def test_real_folders_render_with_every_value_or_name_a_line(cli):
    rendered_runs = 0
    for outline in sorted(shared("real-runs").glob("*/outline.yaml")):
        outcome = cli("report", outline.parent, "--format", "json", "--json")
        if outcome.status:
            assert ".yaml:" in outcome.json["error"]["message"]
            continue
        shown = "".join(rendered(cli("report", outline.parent, "--output", "-").out).get_text().split())
        values = [stored["value"] for item in outcome.json["items"] for stored in item["cells"].values()]
        assert [leaf for leaf in leaves(values) if "".join(leaf.split()) not in shown] == []
        rendered_runs += 1
    assert rendered_runs


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (money(25.0), "25 USD per month"),
        ({"amount": 2e-05, "currency": "EUR"}, "0.00002 EUR"),
        (money(9.5), "9.50 USD per month"),
        (False, "no"),
        (0, "0"),
        (None, ""),
        ([], "none"),
        (["a, b", "c"], "a, b; c"),
        ({"a": [1, 2], "b": {"c": True}}, "a: (1, 2); b: (c: yes)"),
    ],
)
def test_a_value_of_any_shape_has_words(value, text):
    assert value_text(Field("x"), value) == text
