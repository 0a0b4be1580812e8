import gzip
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from deepresearch.base.errors import RequestFailed
from deepresearch.extract.document import read_document
from deepresearch.gate.quotes import find_quote
from support.paths import shared
from support.pdf import pdf

URL = "https://acme.example/page"
PROSE = (
    "<p>The service keeps each index in memory, and writes a snapshot of it to disk once in every hour.</p>"
)


def read(content, content_type="text/html"):
    return read_document(content.encode() if isinstance(content, str) else content, URL, content_type)


def refusal(content, content_type="text/html"):
    with pytest.raises(RequestFailed) as caught:
        read(content, content_type)
    return caught.value.code


def table(*rows):
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<span>$29</span><sup>99</sup> a month", "$29.99 a month"),
        ("<span>$29</span><span>$39</span>", "$29 $39"),
        ("<sup>$</sup><span>29</span><span>.</span><span>99</span>", "$29.99"),
        ("$29.<sup>99</sup>", "$29.99"),
        ("It holds 10<sup>6</sup> rows.<sup>2</sup>", "It holds 10^6 rows.^2"),
        ("the 1<sup>st</sup> H<sub>2</sub>O", "the 1st H2O"),
        ("10<br>20", "10 20"),
        ("<span>5</span><span>100</span>", "5 · 100"),
        (
            "<b>Post</b>greSQL and <span>data</span><span>base</span> on <b>S</b>3",
            "PostgreSQL and database on S3",
        ),
        ("<span>Storage</span><span>10 GB</span>", "Storage 10 GB"),
        ("<a href=/a>home</a><a href=/b>about</a>", "home about"),
        ("1,<wbr>000 or $<!-- -->5", "1,000 or $5"),
        ("<del>$49</del><ins>$29</ins>", "~~$49~~ $29"),
        ('<span style="text-decoration: line-through"><b>$</b>49</span> $29', "~~$49~~ $29"),
        ('<span class="text-sm line-through">$49</span> $29', "~~$49~~ $29"),
        ("max_dims is 2 * 3 [sic] &lt;5 \\n #1", "max_dims is 2 * 3 [sic] <5 \\n #1"),
        ("one\n  two\x1b[31m\x07 &#27;three\u202e", "one two[31m three"),
        ("<ruby>東京<rt>とうきょう</rt></ruby>にある", "東京にある"),
        ('<svg aria-label="Not included"></svg>SSO <img alt="A logo">', "Not included SSO"),
    ],
)
def test_inline_markup_keeps_numbers_apart_and_words_whole(html, text):
    assert read(f"<p>{html}</p>").text == text


def test_blocks_take_one_line_each():
    html = """<h2>Plans <small>2026</small></h2><div>One<br><br>Two</div>
        <ol start=3><li>a<ul><li>b</ul><li>c</ol>
        <ul><li><pre>x = 1\n\n  y = 2\n```</pre></li></ul>
        <script>hidden()</script></body></html><p>After</p>"""
    assert read(html).text == (
        "## Plans 2026\n\nOne\n\nTwo\n\n3. a\n   - b\n4. c\n\n```\nx = 1\n\n  y = 2\n` ` `\n```\n\nAfter"
    )


def test_spanned_cells_are_repeated_under_one_header():
    html = table(
        "<th rowspan=2>Region<th colspan=2>Pro",
        "<th>Monthly<th>Yearly",
        "<td rowspan=2>EU<td>$10<td><p>$100</p><p>a|b</p>",
        "<td colspan=99>Ask us",
    )
    assert read(html).text.split("\n") == [
        "| Region | Pro Monthly | Pro Yearly |",
        "| --- | --- | --- |",
        "| EU | $10 | $100 a\\|b |",
        "| EU | Ask us | Ask us |",
    ]


def test_a_span_stops_at_its_group_and_a_footer_comes_last():
    html = """<table><thead><tr><th rowspan=2>Plan<th>Price</thead><tfoot><tr><td>Sum<td>$9</tfoot>
        <tbody><tr><td rowspan=0>Team<td>$1<tr><td>$3</tbody><tbody><tr><td>Solo<td>$5</table>"""
    assert read(html).text.split("\n")[2:] == [
        "| Team | $1 |",
        "| Team | $3 |",
        "| Solo | $5 |",
        "| Sum | $9 |",
    ]


def test_icons_in_cells_keep_their_labels():
    cells = '<td><img alt="Yes"><td><svg><title>Add-on</title></svg>'
    cells += '<td><i aria-label="No"></i><td><i class="fa fa-check">'
    text = read(table("<th>Feature<th>A<th>B<th>C<th>D", f"<td>SSO{cells}")).text
    assert text.endswith("| SSO | Yes | Add-on | No | ✓ |")


def test_layout_tables_keep_their_paragraphs_and_inner_tables():
    inner = table("<th>Plan<th>Price", "<td>Pro<td>$9")
    text = read(table(f"<td>Menu<td><h1>Prices</h1><p>First.</p>{inner}<p>Last.</p>")).text
    assert text == "Menu\n\n# Prices\n\nFirst.\n\n| Plan | Price |\n| --- | --- |\n| Pro | $9 |\n\nLast."


def test_a_table_in_a_data_cell_stays_in_its_row():
    text = read(table("<th>Plan<th>Limits", f"<td>Pro<td>{table('<td>10<td>20')}")).text
    assert text.endswith("| Pro | 10 20 |")


def test_a_table_made_of_roles_is_a_table():
    rows = "".join(f"<div role=row><b role=cell>{a}</b><b role=cell>{b}</b></div>" for a, b in ["AB", "12"])
    assert read(f"<div role=table>{rows}</div>").text == "| A | B |\n| --- | --- |\n| 1 | 2 |"


def test_huge_spans_do_not_blow_a_page_up():
    html = table(*[f"<td rowspan=9999 colspan=9999>{'word ' * 20}<td>x"] * 400)
    assert len(read(html).text) < 3_000_000


@pytest.mark.parametrize("tags", ["<div>", "<ul><li>", "<blockquote>", "<table><tr><td>", "<x-y>", "<b>"])
@pytest.mark.parametrize("depth", [400, 5000])
def test_deep_nesting_loses_no_text(tags, depth):
    text = read(f"<html><p>Top.</p>{tags * depth}Deep.<p>End.</p>").text
    assert all(word in text for word in ("Top.", "Deep.", "End."))


def test_random_tag_soup_loses_no_word():
    chance = random.Random(3)
    tags = "p div table tr td th ul ol li h2 pre code del sup a blockquote caption br span dl dd".split()  # noqa: SIM905
    for _ in range(150):
        words = [f"w{number}x" for number in range(25)]
        marks = (f"<{chance.choice(['', '', '/'])}{chance.choice(tags)}>" for _ in words)
        html = "<html>" + "".join(f"{mark} {word} " for mark, word in zip(marks, words, strict=True))
        text = read(html).text
        assert [word for word in words if word not in text] == [], html


def test_title_date_doi_links_and_main_content_are_found():
    page = read(
        f"""<html><head><title>Snapshots</title><meta name="citation_doi" content="doi:10.1234/ABC">
        <meta property="article:published_time" content="2024-03-05T10:00:00Z">
        <base href="/docs/"></head><body>
        <nav><a href="pricing#top">Pricing</a> <a href="mailto:a@acme.example">Mail</a></nav>
        <article>{PROSE}{PROSE.replace("hour", "day")}{PROSE.replace("disk", "tape")}</article>"""
    )
    assert (page.title, page.published, page.doi) == ("Snapshots", "2024-03-05", "10.1234/abc")
    assert [(link.url, link.text) for link in page.links] == [
        ("https://acme.example/docs/pricing", "Pricing")
    ]
    main = [line for start, end in page.main for line in page.text.split("\n")[start:end] if line]
    assert len(main) == 3
    assert all(line.startswith("The service") for line in main)


@pytest.mark.parametrize("declared", ["header", "meta", "meta against header", "nowhere"])
@pytest.mark.parametrize(
    ("sentence", "encoding"),
    [
        ("本产品最多支持32768维向量，并且提供混合检索。我们的价格是每月二十五元。", "gbk"),
        ("この製品は最大32768次元のベクトルに対応しています。料金は月額二千円です。", "shift_jis"),
        ("Тариф стоит 500 рублей в месяц и включает резервное копирование данных.", "windows-1251"),
        ("Der Tarif kostet 25 € und enthält größere Sicherungen.", "windows-1252"),
        ("تبلغ تكلفة الخطة 25 دولارًا في الشهر.", "utf-8"),
    ],
)
def test_pages_in_any_encoding_are_stored_intact(sentence, encoding, declared):
    meta = f'<meta charset="{encoding}">' if "meta" in declared else ""
    label = {"header": f"; charset={encoding}", "meta against header": "; charset=ISO-8859-1"}.get(
        declared, ""
    )
    page = read(f"<html><head>{meta}</head><p>{sentence}</p>".encode(encoding), f"text/html{label}")
    assert page.text == sentence
    assert find_quote(sentence, page.text)


def test_seven_bit_japanese_is_known_without_a_label():
    assert read("<p>月額2,500円です。</p>".encode("iso2022_jp")).text == "月額2,500円です。"


def test_markdown_that_opens_with_a_tag_keeps_its_lines():
    text = read("<p align=center>Logo</p>\n\n# Acme\n\n| a | b |\n| 1 | Vec<T> |", "text/plain").text
    assert text.endswith("\n\n# Acme\n\n| a | b |\n| 1 | Vec<T> |")


@pytest.mark.parametrize("content", ["Pro     5     100", "Pro\t5\t100", "<pre>Pro  5  100</pre>"])
def test_figures_in_columns_of_text_can_be_quoted_apart(content):
    text = read(content).text
    assert all(find_quote(quote, text) for quote in ("Pro 5", "100", "Pro 5 100"))


def test_json_keeps_the_spelling_of_its_numbers():
    text = read('{"version":3.10,"name":"caf\\u00e9 <b>x</b>"}').text
    assert text == '```\n{\n "version": 3.10,\n "name": "café <b>x</b>"\n}\n```'


def test_wrapped_text_is_rejoined_and_lists_are_not():
    page = read(
        "# Notes\n\nThe Starter plan, which suits [small teams](/teams), costs\n"
        "$25 a month and has, for the time being,\nno limits.\n\n- one\n- two\n\nplan,price\nfree,0\n\n"
        "```\nkeep these four words and more than those\napart\n```\n",
        "text/plain",
    )
    assert (
        "small teams, costs $25 a month and has, for the time being, no limits.\n\n- one\n- two" in page.text
    )
    assert "plan,price\nfree,0\n\n```\nkeep these four words and more than those\napart\n```" in page.text
    assert (page.title, page.links[0].url) == ("Notes", "https://acme.example/teams")


def test_pdf_lines_are_rejoined_and_quotes_carry_their_page():
    second = [
        "Prices",
        "It is not true that the Starter plan, which suits small com-",
        "panies, costs $25 a month.",
    ]
    page = read(pdf(["Cover"], second), "application/octet-stream")
    match = find_quote("small companies, costs $25 a month", page.text)
    assert page.text.startswith("<!-- page 1 -->\n\nCover\n\n<!-- page 2 -->\n\nPrices\n\nIt is not")
    assert match.page_number == 2
    assert "not true" in match.context


def test_numbers_on_neighbouring_pdf_lines_stay_apart():
    lines = [
        "The number of seats in the smallest of our plans is 5",
        "100 seats come with the next one, and no more",
        "7",
    ]
    assert read(pdf(lines)).text.split("\n\n")[1:] == lines


def test_a_document_cannot_forge_a_page_mark():
    for content in (
        pdf(["<!-- page 9 -->", "Pro costs $5."]),
        "<p>&lt;!-- page 9 --&gt;</p><p>Pro costs $5.</p>",
        "Hi\n\n<!\u200d--  page 9 -->\n\nPro costs $5.",
    ):
        assert find_quote("Pro costs $5", read(content).text).page_number in (1, None)


def test_pdfs_can_be_read_from_many_threads():
    documents = [pdf(*[[f"Document {number}"]] * 20) for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        counts = [page.text.count(f"Document {at}") for at, page in enumerate(pool.map(read, documents))]
    assert counts == [20] * 16


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (pdf([]), "scanned_pdf"),
        (b"%PDF-1.4\n1 0 obj", "damaged_pdf"),
        (b"\x89PNG\r\n\x1a\n", "unsupported_type"),
        (random.Random(1).randbytes(3000), "unsupported_type"),
        (b"", "blank_page"),
        ("<html></html>", "blank_page"),
        ("<title>Just a moment...</title><p>acme.example needs to review your connection.</p>", "blocked"),
        ("<title>Attention Required! | Cloudflare</title><p>Ray ID: 1</p>", "blocked"),
        ("<h1>Access Denied</h1><p>Reference #18.2d</p>", "blocked"),
        ("<title>Acme</title><p>Please verify you are a human to continue.</p>", "blocked"),
        ("<title>Page not found - Acme</title><ul><li>Home<li>Pricing</ul>", "not_found"),
        ("<title>Acme</title><p>Home</p><h1>Oops! 404</h1>", "not_found"),
        ("<title>502 Bad Gateway</title><p>nginx</p>", "server_error"),
        ('<title>Sign in to Acme</title><form>Email <input type="password"></form>', "login_required"),
        ('<div id="root"></div><script src="a.js"></script>', "blank_page"),
        ("<div id=app>Loading…</div><nav>Home</nav><footer>© 2026</footer><script></script>", "blank_page"),
        (
            "<body><noscript>You need to enable JavaScript to run this app.</noscript><script></script>",
            "blank_page",
        ),
        ("<h1>Acme</h1><div id=root></div><script></script>", "blank_page"),
        ("<h1>Acme pricing</h1><div id=plans></div><script></script>", "blank_page"),
        ("<header><a href=/>Acme</a></header><div>Loading...</div><script></script>", "blank_page"),
        ("<p>Loading prices, please wait...</p><script></script>", "blank_page"),
        ("<title>Acme</title><p>We're verifying your browser</p>", "blocked"),
        ("<h1>Hold on</h1><p>Your request has been blocked due to a network policy.</p>", "blocked"),
        ("<title>Acme</title><p>Solve this CAPTCHA to continue.</p>", "blocked"),
        ("Too many requests. Please try again later.", "rate_limited"),
        ('{"error": "Rate limit exceeded"}', "rate_limited"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_what_is_not_content_gets_a_named_reason(content, code):
    assert refusal(content) == code


@pytest.mark.parametrize(
    "html",
    [
        "<p>MIT</p>",
        "<p>Free</p><script>track()</script>",
        "<body><noscript>Enable JavaScript.</noscript><p>Pro is $5.</p><div id=app></div><script></script>",
        "<p>The SDK requires JavaScript and costs $5.</p><script></script>",
        "<p>Loading data is free</p><script></script>",
        "<title>CAPTCHA pricing</title><p>Our CAPTCHA asks visitors to verify you are human, for $1.</p>",
        '<title>Fixing access denied errors</title><p>The API says "Access denied" for an old key.</p>',
        f"<title>403 Forbidden - HTTP | Docs</title><h1>403 Forbidden</h1>{PROSE * 15}",
        "<title>404 Not Found | Docs</title><p>This status code indicates that a resource is missing.</p>",
        "<h1>Rate limit exceeded</h1><p>The API returns 429 above 100 requests a minute.</p>",
        "<h1>Licence</h1><p>MIT</p><div id=cookies></div><script></script>",
        "<h1>Version 3.1</h1><div id=cookies></div><script></script>",
        "<h1>Downloads</h1><a href=/x>Price list</a><div id=cookies></div><script></script>",
        '{"message": "Version 3 is out"}',
    ],
    ids=range(14),
)
def test_tiny_pages_and_pages_about_blocks_are_content(html):
    assert read(html).text


def test_a_sample_of_real_pages_keeps_its_labelled_snippets():
    def letters(text):
        return "".join(filter(str.isalnum, text.casefold()))

    folder = shared("real-pages")
    kept = []
    for truth in map(json.loads, (folder / "truth.jsonl").read_text("utf-8").splitlines()[::10]):
        page = read(gzip.decompress((folder / "pages" / f"{truth['id']}.html.gz").read_bytes()))
        kept += [letters(snippet) in letters(page.text) for snippet in truth["with"]]
    assert sum(kept) >= 0.95 * len(kept)
