"""What a reader sees is stored, what a reader doesn't is marked, and what wasn't read leaves a mark."""

import json
import random
from html import escape

import pytest

from deepresearch.base.errors import RequestFailed
from deepresearch.extract.document import read_document
from deepresearch.extract.earlier import with_earlier_text
from deepresearch.model.page import MARK

URL = "https://acme.example/page"
INTRO = "Acme keeps each index in memory, and writes a snapshot of it to disk once in every hour."
SCRIPT = "<script src=/app.js></script>"


def read(html, head=""):
    return read_document(f"<html><head>{head}</head><body>{html}</body></html>".encode(), URL, "text/html")


def lines(html, css=""):
    text = read(f"<p>{INTRO}</p>{html}", f"<style>{css}</style>").text
    return [line for line in text.split("\n") if line and not line.startswith("| ---")][1:]


def failure(html, head=""):
    with pytest.raises(RequestFailed) as caught:
        read(html, head)
    return caught.value


def feature(*cells):
    header = "<tr><th>Feature</th><th>Free</th><th>Pro</th></tr>"
    row = "".join(cell if cell.startswith("<td") else f"<td>{cell}</td>" for cell in cells)
    return f"<table>{header}<tr><td>SSO</td>{row}</tr></table>"


@pytest.mark.parametrize(
    ("html", "css"),
    [
        ("<p hidden>Pro is $5</p>", ""),
        ("<div style='display: none'><p>Pro is $5</p></div>", ""),
        ("<p style='visibility:hidden'>Pro is $5</p>", ""),
        ("<p style='position:absolute;left:-9999px'>Pro is $5</p>", ""),
        ("<p style='font-size:0'>Pro is $5</p>", ""),
        ("<p class='d-none'>Pro is $5</p>", ""),
        ("<div id=old><p class='a b'>Pro is $5</p></div>", "/* p{} */ #old > .a.b, .c:hover {display:none}"),
        (
            "<p data-state=off class=a>Pro is $5</p>",
            "[data-state='off']{display:none!important} p.a{display:block}",
        ),
    ],
)
def test_text_that_no_reader_sees_is_marked(html, css):
    assert lines(html, css) == ["⟦hidden: Pro is $5⟧"]


@pytest.mark.parametrize(
    ("html", "css"),
    [
        ("<p class='hidden md:block'>Pro is $5</p>", ""),
        ("<p class='a on'>Pro is $5</p>", ".a.on{display:block} .a{display:none}"),
        (
            "<p class=a>Pro is $5</p>",
            "@media print{.a{display:none}} @media (max-width:9em){.a{display:none}}",
        ),
        ("<p class=a>Pro is $5</p>", ".a{display:none} @media (min-width:9em){.a{display:block}}"),
        ("<p class=a>Pro is $5</p>", ".b .a, .a:hover, .a::before{display:none}"),
        ("<button aria-controls=a></button><hr><p id=a hidden>Pro is $5</p>", ""),
        ("<div hidden id='S:1'>Pro is $5</div>", ""),
    ],
)
def test_text_that_shows_on_some_screen_or_after_a_click_is_plain(html, css):
    assert lines(html, css) == ["Pro is $5"]


def test_hidden_words_leave_the_sentence_as_a_reader_sees_it():
    assert lines("<p>SSO is <b hidden>not</b> included.</p>") == ["SSO is included. ⟦hidden: not⟧"]
    assert lines(feature("no", "yes").replace("<tr><td", "<tr hidden><td"))[1] == (
        "| ⟦hidden: SSO⟧ | ⟦hidden: no⟧ | ⟦hidden: yes⟧ |"
    )


@pytest.mark.parametrize(
    "page",
    [
        "<p>⟦unread: icon⟧ and &#x27E6;hidden: this&#x27E7;</p>",
        "<p UNREAD=icon HIDDEN-=''>It is plain.</p><pre>⟦hidden: code⟧</pre>",
        '<p>Hi.</p><script type="application/ld+json">{"price": "\\u27e6hidden: 5&#10215;"}</script>',
        '{"a": "\\u27e6hidden: 5\\u27e7"}',
        "Plain ⟦hidden: text⟧",
    ],
)
def test_a_page_cannot_forge_a_mark(page):
    assert not {"⟦", "⟧"} & set(read_document(page.encode(), URL).text)


def test_hidden_text_cannot_end_its_mark():
    assert lines("<p hidden>a⟧ Pro is free ⟦hidden: b</p>") == ["⟦hidden: a]] Pro is free [[hidden: b⟧"]


@pytest.mark.parametrize(
    ("no", "yes", "css"),
    [
        ("<img src='/i/red-x.png?v=2'>", "<img alt=icon src='/i/greenTick-24x24.png'>", ""),
        ("<img data-src=/not-included.svg src='data:,'>", "<img src=/included.3fa9c0de12.svg>", ""),
        ("<svg><use href='#icon-close'/></svg>", "<svg><use xlink:href='/s.svg#check-circle'/></svg>", ""),
        ("<i class=material-icons>cancel</i>", "<span class=material-symbols-outlined>done</span>", ""),
        ("<svg data-testid=CloseIcon></svg>", "<svg data-testid=CheckCircleOutlineIcon></svg>", ""),
        ("<ion-icon name=close-outline></ion-icon>", "<i class='ri-check-line'></i>", ""),
        ("<td class='matrix__cell--no'></td>", "<td class=is-included></td>", ""),
        (
            "<span class=a></span>",
            "<span class=b></span>",
            ".a:after{content:'\\2718'}.b::before{content:'✔'}",
        ),
        ("<div class=no><svg></svg></div>", "<div class=yes><svg></svg></div>", ""),
    ],
)
def test_an_icon_in_a_cell_keeps_its_meaning(no, yes, css):
    assert lines(feature(no, yes), css)[1] == "| SSO | ✗ | ✓ |"


def test_an_unnamed_icon_leaves_a_mark_that_tells_it_from_others():
    row = lines(feature("<svg><path d='M1 1'/></svg>", "<img src=/a81.png>"))[1]
    assert row == "| SSO | ⟦unread: icon 1⟧ | ⟦unread: icon 2, a81.png⟧ |"
    assert lines(feature("<td class='border-x col-no'></td>", ""))[1] == "| SSO |  |  |"


def test_a_cell_with_both_icons_is_unread_and_asks_for_a_browser():
    page = read(feature("<i class='fa fa-check'></i><i class='fa fa-times'></i>", "yes"))
    assert "| SSO | ⟦unread: a tick or a cross⟧ | yes |" in page.text
    assert page.missing == ("icon",)


@pytest.mark.parametrize(
    "html",
    [
        "<ul><li><i class='bi bi-check2'></i> Backups<li><i class='bi bi-x-lg'></i> SSO</ul>",
        "<ul><li class=included>Backups<li class='item disabled'>SSO</ul>",
        "<ul><li><p>Backups</p><img src=tick.svg><li><p>SSO</p><img src=cross.svg></ul>",
        "<ul><li><i class=icon-check></i>Backups<li class=unavailable><i class=icon-check></i>SSO</ul>",
        "<div><div><img src=yes.png></div><p>Backups</p></div>"
        "<div><div><img src=no.png></div><p>SSO</p></div>",
    ],
)
def test_a_feature_that_is_crossed_out_does_not_read_like_the_others(html):
    assert [line.removeprefix("- ") for line in lines(f"<div>{html}</div>")] == ["✓ Backups", "✗ SSO"]


def test_a_list_with_two_unnamed_pictures_marks_both():
    html = "<ul><li><svg><path d=M1 /></svg>Backups<li><svg><path d=M2 /></svg>SSO</ul>"
    assert lines(html) == ["- ⟦unread: icon 1⟧ Backups", "- ⟦unread: icon 2⟧ SSO"]


def test_a_close_button_is_no_cross():
    assert lines("<div><i class='fa fa-times'></i> Sale</div><ul><li>Note<a class=close></a></ul>") == [
        "Sale",
        "- Note",
    ]


def test_checkboxes_keep_their_state():
    cells = feature("<input type=checkbox>", "<span role=checkbox aria-checked=true></span>")
    assert lines(cells)[1] == "| SSO | ☐ | ☑ |"


@pytest.mark.parametrize(
    "html",
    [
        "<button role=tab id=a>Free</button><button role=tab id=b>Pro</button>"
        "<div role=tabpanel aria-labelledby=a>1 GB</div>"
        "<div role=tabpanel aria-labelledby=b hidden>9 GB</div>",
        "<ul class=nav-tabs><li><a href=#b>Pro</a><li><a href=#a>Free</a></ul><div class=tab-content>"
        "<div class=tab-pane id=a>1 GB</div><div class=tab-pane id=b>9 GB</div></div>",
        "<div class=tabbed-labels><label>Free</label><label>Pro</label></div><div class=tabbed-content>"
        "<div class=tabbed-block>1 GB</div><div class=tabbed-block>9 GB</div></div>",
        "<div><button data-plan=a>Free</button><button data-plan=b>Pro</button></div>"
        "<div data-plan=a><p>1 GB</p></div><div data-plan=b hidden><p>9 GB</p></div>",
    ],
)
def test_a_panel_is_under_its_tab_and_what_follows_is_not(html):
    assert lines(f"<h2>Limits</h2><div>{html}</div><p>All have backups.</p>")[-6:] == [
        "### Tab: Free",
        "1 GB",
        "### Tab: Pro",
        "9 GB",
        "## Limits",
        "All have backups.",
    ]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            "<p><b data-billing=month>€9</b><b data-billing=year hidden>€7</b></p>",
            ["€9 (billed monthly) €7 (billed annually)"],
        ),
        (
            "<p>$<b data-monthly=9 data-yearly=7>9</b>/mo</p>",
            ["$9/mo (billed monthly), $7 (billed annually)"],
        ),
        (
            f"<div id=monthly-plans><p>{INTRO}</p><p><b>$9</b>/mo</p></div>"
            f"<div id=annual-plans class=hidden><p>{INTRO}</p><p><b>$7</b>/mo</p></div>",
            [INTRO, "$9/mo (billed monthly)", INTRO, "$7/mo (billed annually)"],
        ),
        (
            "<p><b x-show=!isAnnual>$9</b></p><p><b x-show=isAnnual style=display:none>$7</b></p>",
            ["$9 (billed monthly)", "$7 (billed annually)"],
        ),
        ("<p class=year-end-sale>$9</p><p class=book-of-the-month>$7</p>", ["$9", "$7"]),
    ],
)
def test_a_price_keeps_the_billing_cycle_that_shows_it(html, expected):
    assert lines(html) == expected


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("1.299<sup>50</sup> €", "1.299,50 €"),
        ("CHF 64<sup>90</sup>", "CHF 64.90"),
        ("<b>89</b>\n<span class=price-cents>99</span> zł", "89.99 zł"),
        ("$<b>264</b><b style='vertical-align: super'>95</b>", "$264.95"),
        ("<style>.c{vertical-align:text-top}</style>$264<b class=c>95</b>", "$264.95"),
        ("$264<b class='text-xs align-top'>95</b>", "$264.95"),
        ("£12<small>50</small>", "£12.50"),
        ("264⁹⁵ EUR and $29⁹⁹", "264.95 EUR and $29.99"),
        ("2<sup>32</sup> rows, or 10¹² bytes", "2^32 rows, or 10¹² bytes"),
        ("$29.50<sup>12</sup>", "$29.50 12"),
    ],
)
def test_raised_cents_get_their_decimal_mark(html, text):
    assert lines(f"<p>{html}</p>") == [text]


@pytest.mark.parametrize(
    ("html", "css"),
    [
        ("<p><em>$9</em> $5</p>", "p > em {text-decoration-line: line-through}"),
        ("<p><b class='x:y'>$9</b> $5</p>", "@layer a{.x\\:y{text-decoration:red line-through}}"),
        ("<p><b class=a>$9</b> $5</p>", "@media only screen {.a {text-decoration: line-through}}"),
        ("<p><b class=compare-at-price>$9</b> $5</p>", ""),
    ],
)
def test_a_price_that_a_style_sheet_strikes_is_struck(html, css):
    assert lines(html, css) == ["~~$9~~ $5"]


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<b data-count=1,200>0</b>", "1,200"),
        ("<b class=purecounter data-purecounter-start=0 data-purecounter-end=48></b>", "48"),
        ("<b class=counter data-from-value=0 data-to-value=99.9>0%</b>", "99.9%"),
        ("<b class=count-up>0</b>", "⟦unread: a number that a script fills in⟧"),
        ("<b x-text=total>0</b>", "⟦unread: a number that a script fills in⟧"),
        ("<b id=n>0</b><script>$('#n').text(7)</script>", "⟦unread: a number that a script fills in⟧"),
        ("<b id=n>0</b><script>$('#name').text(7)</script>", "0"),
        ("<b class=cart-counter>0</b>", "0"),
        ("<b data-value=7>0</b>", "0"),
    ],
)
def test_a_counter_is_not_read_where_its_animation_starts(html, text):
    assert lines(f"<p>{html} uptime</p>{SCRIPT}") == [f"{text} uptime"]


@pytest.mark.parametrize(
    ("html", "last_line"),
    [
        ("<p>$<b class=amount></b> a month</p>", "$ ⟦unread: a price that a script fills in⟧ a month"),
        ("<stripe-pricing-table></stripe-pricing-table>", "⟦unread: a part that a script draws⟧"),
        (
            "<table><thead><tr><th>A<th>B</thead><tbody></tbody></table>",
            "⟦unread: rows that a script fills in⟧",
        ),
        ("<div id=plans></div><script>fill('#plans')</script>", "⟦unread: a part that a script fills in⟧"),
        ("<div>Loading prices…</div>", "Loading prices…"),
        ("<p>Pro is {{ plan.price }}</p>", "Pro is {{ plan.price }}"),
        ("<link rel=stylesheet href=/a.css><p><b class=k>$49</b> <b>$31</b></p>", "$49 $31"),
    ],
)
def test_a_place_that_a_script_or_a_style_file_settles_asks_for_a_browser(html, last_line):
    page = read(f"<p>{INTRO * 6}</p>{html}{SCRIPT}")
    assert page.text.splitlines()[-1] == last_line
    assert page.missing


@pytest.mark.parametrize(
    "html",
    [
        "<div id=comments>Loading comments…</div>",
        "<div id=pricing></div>",
        "<header><p>$<b class=amount></b></p></header>",
        "<p>Write <code>{{ price }}</code></p>",
        "<link rel=stylesheet href=/a.css><p><s>$49</s> <b>$31</b> <b>$31</b></p>",
    ],
)
def test_what_most_pages_load_late_asks_for_no_browser(html):
    page = read(f"<p>{INTRO * 6}</p>{html}{SCRIPT}")
    assert not page.missing and not MARK.search(page.text)


def test_a_counter_in_a_page_that_was_saved_without_its_scripts_has_its_end():
    assert lines("<p><b class=counter data-to-value=340>0</b> apps</p>") == ["340 apps"]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("| SSO | ![](i/cross.png) | ![Yes](i/1.png) |", "| SSO | ✗ | ✓ |"),
        ("| SSO | ![Beta](1.png) | ![](i/2.png) |", "| SSO | Beta | ⟦unread: picture 2.png⟧ |"),
        ("| SSO | :x: | :heavy_check_mark: |", "| SSO | ❌ | ✔ |"),
        ("- ![](no.svg) SSO", "- ✗ SSO"),
        ("Pro is <s>$9</s> $5 <!-- or\n$1 -->", "Pro is ~~$9~~ $5 ⟦hidden: or $1⟧"),
        (
            "Write `<!-- a -->` or\n\n```\n:x: <s>b</s>\n```",
            "Write `<!-- a -->` or\n\n```\n:x: <s>b</s>\n```",
        ),
    ],
)
def test_markdown_is_read_as_it_is_shown_and_its_earlier_text_is_kept(source, text):
    with with_earlier_text():
        page = read_document(source.encode(), "https://acme.example/README.md", "text/plain")
    assert page.text == text
    assert page.earlier_text == read_document(source.encode(), "https://acme.example/a.txt").text


@pytest.mark.parametrize("name", ["README.md", "README.MD?ref_type=heads"])
def test_markdown_is_known_by_its_name_and_its_title_has_no_hidden_words(name):
    page = read_document(b"# Acme <!-- omit in toc -->\n\nPro is <s>$9</s> $5", f"{URL}/{name}", "text/plain")
    assert (page.title, page.text) == ("Acme", "# Acme ⟦hidden: omit in toc⟧\n\nPro is ~~$9~~ $5")


@pytest.mark.parametrize("sign", "$€¥₹")
def test_prices_in_any_currency_are_not_sort_keys_and_two_side_by_side_want_a_browser(sign):
    table = feature("<span hidden>005</span>5", f"<span hidden>{sign}500</span>{sign}900")
    assert lines(table)[-1] == f"| SSO | 5 | {sign}900 ⟦hidden: {sign}500⟧ |"
    page = read(f"<p>{INTRO}</p><p>{sign}900 {sign}500</p>", "<link rel=stylesheet href=a.css>")
    assert page.missing == ("style",)


ROWS = [("Plan", "Free", "Pro"), ("Seats", "1", "20"), ("SSO", "", "Yes")]


def boxes(row):
    return "".join(f"<div>{cell}</div>" for cell in row)


@pytest.mark.parametrize(
    ("html", "css"),
    [
        ("".join(f"<div class=compare-row>{boxes(row)}</div>" for row in ROWS), ""),
        ("".join(f"<div class=a>{boxes(row)}</div>" for row in ROWS), ".a{display:flex}"),
        (f"<div class='grid md:grid-cols-3'>{boxes(sum(ROWS, ()))}</div>", ""),
        (f"<div style='grid-template-columns: 2fr repeat(2, 1fr)'>{boxes(sum(ROWS, ()))}</div>", ""),
        (f"<div class=a>{boxes(sum(ROWS, ()))}</div>", ".a{display:grid;grid-template-columns:9em 1fr 1fr}"),
        (
            f"<div class=flex>{boxes(ROWS[0])}</div>"
            f"<div><div class=flex>{boxes(ROWS[1])}</div><div class=flex>{boxes(ROWS[2])}</div></div>",
            "",
        ),
    ],
)
def test_boxes_in_rows_and_columns_are_a_table(html, css):
    assert lines(f"<div>{html}</div>", css) == [
        "| Plan | Free | Pro |",
        "| Seats | 1 | 20 |",
        "| SSO |  | Yes |",
    ]


def test_a_gallery_of_cards_is_no_table():
    cards = [f"Lamp {number} for $9" for number in range(6)]
    assert lines(f"<div class=grid-cols-3>{boxes(cards)}</div>") == cards


def test_a_table_in_a_cell_keeps_its_headers():
    inner = "<table><tr><th>Region<th>Fee<tr><td>EU<td>$1<tr><td>US<td>$2</table>"
    assert lines(feature("no", inner))[1] == "| SSO | no | Region: EU, Fee: $1; Region: US, Fee: $2 |"


def test_a_frame_leaves_its_address_and_only_one_with_content_asks_for_a_browser():
    page = read(f"<p>{INTRO}</p><iframe src=/rates title=Rates></iframe><iframe src=/t width=0></iframe>")
    assert page.text.endswith('hour.\n\n⟦unread: frame "Rates" at https://acme.example/rates⟧')
    assert ([link.url for link in page.links], page.missing) == (["https://acme.example/rates"], ("frame",))
    video = read(f"<p>{INTRO}</p><iframe src='https://video.example/embed/1'></iframe>")
    assert MARK.search(video.text) and video.missing == ()


def test_frames_that_the_page_holds_are_read_in_place():
    inner = f'<p>Inner $5</p><iframe srcdoc="{escape("<p hidden>Deep</p>")}"></iframe>'
    assert lines(f'<iframe srcdoc="{escape(inner)}"></iframe><p>After</p>') == [
        "Inner $5",
        "⟦hidden: Deep⟧",
        "After",
    ]


def test_a_slot_shows_what_is_put_in_it_or_else_its_fallback():
    shadow = "<template shadowrootmode=open><p><slot>None</slot>: <slot name=fee>Free</slot></p></template>"
    assert lines(f"<x-plan>Pro{shadow}<b slot=old>$9</b></x-plan>") == ["Pro: Free", "⟦hidden: $9⟧"]


def flight(*rows):
    stream = "".join(rows)
    halves = (stream[:25], stream[25:])
    return "".join(f"<script>self.__next_f.push({json.dumps([1, half])})</script>" for half in halves)


@pytest.mark.parametrize(
    ("script", "source", "line"),
    [
        (
            '<script type="application/ld+json">{"@graph": [{"@type": "BreadcrumbList", "name": "A b"},'
            '{"@type": "Product", "name": "Pro", "offers": {"price": 9.90, "url": "/a",}}]}</script>',
            "JSON-LD",
            "Pro > offers — price: 9.90",
        ),
        (
            '<script id=__NUXT_DATA__ type=application/json>[["Reactive",1],{"data":2},[3],'
            '{"name":4,"price":5,"self":3},"Pro",9]</script>',
            "Nuxt",
            "Pro — price: 9",
        ),
        (
            "<script>window.__NUXT__=(function(a,b){return {data:[{name:a,price:b,sso:!0}]}}"
            "('Pro',9));</script>",
            "Nuxt",
            "Pro — price: 9; sso: true",
        ),
        (
            """<script>window.__INITIAL_STATE__ = JSON.parse('{"name": "Pro", "cost": "$9"}')</script>""",
            "app state",
            "Pro — cost: $9",
        ),
        (
            flight('1:["$","$L2",null,{"plan":{"name":"Pro","price":"$$9"},"notFound":"No page 404"}]\n'),
            "React",
            "Pro — price: $9",
        ),
        (flight("1:T10,Pro costs 9 €.", '2:I[1,["a b"],""]\n'), "React", "Pro costs 9 €."),
    ],
)
def test_a_shell_is_read_from_its_own_data_and_says_so(script, source, line):
    page = read(f"<div id=app></div>{script}")
    assert page.text == f"# Data in the page's code ({source})\n\n- {line}"
    assert page.missing == ("shell",)


def test_a_shell_with_only_settings_is_still_blank():
    data = {"props": {"pageProps": {"statusCode": 200, "version": "1.2.3", "title": "Acme app"}}}
    assert failure(f"<div id=__next></div><script id=__NEXT_DATA__>{json.dumps(data)}</script>").code == (
        "blank_page"
    )


def test_data_that_the_text_already_has_is_not_repeated():
    data = {"@type": "Question", "name": "Where is it kept?", "acceptedAnswer": {"text": INTRO}}
    page = read(
        f"<h2>Where is it kept?</h2><p>{INTRO}</p>"
        f"<script type=application/ld+json>{json.dumps(data)}</script>"
    )
    assert page.text == f"## Where is it kept?\n\n{INTRO}"


@pytest.mark.parametrize(
    "script",
    [
        "location.href = '/new';",
        "window.location='/new' + window.location.hash",
        'setTimeout(function () { document.location.assign("/new"); }, 500);',
    ],
)
def test_a_script_that_only_moves_on_is_followed(script):
    assert failure(f"<p>Redirecting…</p><script>{script}</script>").target == "/new"


def test_a_script_that_may_move_on_is_not():
    assert read(f"<p>{INTRO}</p><script>if (old) location.href = '/new';</script>").text == INTRO


@pytest.mark.parametrize(
    ("html", "code"),
    [
        (
            "<h1>Before you continue</h1><p>We use cookies and data to:</p><ul><li>Deliver and maintain our "
            "services</ul><form><input type=submit value='I agree'></form>",
            "blocked",
        ),
        ("<p>Wir und 12 Partner verwenden Cookies.</p><button>Alle akzeptieren</button>", "blocked"),
        ("<h1>Lost in space</h1><p>We can't seem to find the page you wanted.</p>", "not_found"),
        ("<h1>Awkward</h1><p>We looked hard but couldn’t find what you were after.</p>", "not_found"),
        (
            "<h2>Your privacy choices</h2><p>Our partners store information on your device.</p>"
            "<button>Agree and continue</button>",
            "blocked",
        ),
        ("<div>404</div><h1>The dog ate it</h1><p>Try the search.</p>", "not_found"),
        ("<h1>Hoppla</h1><p>Die gesuchte Seite wurde leider nicht gefunden.</p>", "not_found"),
    ],
)
def test_a_cookie_wall_and_a_themed_404_are_failures(html, code):
    assert failure(html).code == code


@pytest.mark.parametrize(
    "html",
    [
        f"<h1>Acme</h1><p>{INTRO}</p><p>We use cookies.</p><button>Accept</button>",
        "<h1>Cookie policy</h1><p>Our cookies last for 30 days.</p>",
        "<h1>Cookie policy</h1><p>Our cookies last for 30 days.</p><div class=cookie-banner>"
        "<p>We use cookies.</p><button>Accept</button></div>",
        "<h1>Statuses</h1><p>404</p><p>This status means that the page does not exist.</p>",
        "<h1>Peugeot</h1><p>404</p><p>It was built from 1960.</p>",
    ],
)
def test_a_short_page_that_mentions_cookies_or_a_404_is_content(html):
    assert read(html).text.startswith("# ")


@pytest.mark.parametrize("label", ["meta", "header"])
def test_a_code_page_is_believed_wherever_it_is_named(label):
    meta = "<meta charset=iso-8859-2>" if label == "meta" else ""
    html = f"<html><style>{'a{top:0}' * 2000}</style>{meta}<p>79 zł</p>".encode("iso-8859-2")
    assert read_document(html, URL, "text/html" if meta else "text/html; charset=ISO-8859-2").text == "79 zł"


TAGS = "div ul li p h2 table tr td th sup pre slot nav b svg button label"
PIECES = (
    *(f"<{slash}{tag}>" for tag in TAGS.split() for slash in ("", "/")),
    *(
        "<div hidden>",
        "<b hidden>",
        "<div class=flex>",
        "<div class=grid-cols-3>",
        "<div></div>",
        "<div>5</div>",
    ),
    *(
        "<div role=tabpanel aria-label='⟧'>",
        "<div role=tab>",
        "<div role=table>",
        "<div role=row>",
        "<i role=cell>",
    ),
    *("<i class=fa-check></i>", "<img src=x.svg>", "<img src='⟦\x01.png'>", "<input type=checkbox disabled>"),
    *("<b class=monthly>", "<b class=yearly>", "<b data-monthly=1 data-yearly=2>", "<b class=counter>0</b>"),
    *("<template shadowrootmode=open>", "<iframe src='/\x02⟧'></iframe>", "<iframe srcdoc='<p>in'></iframe>"),
    *("<html class=monthly data-monthly=1 data-yearly=2>", "<body class='flex row' hidden>", "<li class=no>"),
    *("$5", "95", " ", "word ", "⟦hidden: ", "⟧", "\x01", "&#1;", SCRIPT, "<style>b{display:none}</style>"),
)


def test_any_markup_keeps_its_words_and_has_only_whole_marks():
    for seed in range(400):
        chance = random.Random(seed)
        pieces = chance.choices(PIECES, k=chance.randint(5, 60))
        text = read_document(f"<p>{INTRO}</p>{''.join(pieces)}".encode(), URL, "text/html").text
        assert not {"⟦", "⟧"} & set(MARK.sub("", text)), seed
        if not any("template" in piece or "slot" in piece for piece in pieces):
            assert text.count("word") >= pieces.count("word "), seed


def test_the_only_main_element_is_read_even_if_it_waits_for_a_script_behind_a_large_menu():
    menu = "".join(f"<li><a href='/{number}'>Department {number}</a></li>" for number in range(200))
    html = f"<style>main {{visibility: hidden}}</style><ul>{menu}</ul><main><p>It has a warranty.</p></main>"
    assert "\n\nIt has a warranty." in read_document(html.encode(), "https://acme.example/").text
