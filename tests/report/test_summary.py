import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from deepresearch.model.cell import Cell
from deepresearch.report.summary import check_summary
from deepresearch.report.table import build_table
from report.samples import HOSTILE, answered, record, vendors
from support.plans import write_run


def errors(run, text):
    return [
        (finding.code, finding.line)
        for finding in check_summary(build_table(run), text)
        if finding.severity == "error"
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Acme costs $25 a month [[Acme: price]].",
        "Acme costs $25. [[acme: Price]] Cirrus costs €9. [[Cirrus: price]]",
        "Acme is one of the cheapest, at $25 vs. €9 for Cirrus [[Acme: price]] [[Cirrus: price]].",
        "Acme costs $25. That is cheap [[Acme: price]].",
        'It is "released under the MIT licence." [[Acme: licence]]',
        "1. Acme has 16 GB\n   and version 3.10 [[Acme: memory]] [[Acme:\n   version]].\n2. Bolt is dearer.",
        'Its "price" is $109.50, for 730 hours [[Bolt: price]].',
        "Acme's users' favourite, and it's 'under the MIT licence' [[Acme: licence]].",
        "> released under the MIT licence. [[Acme: licence]]",
        "> Prices change often.",
        "Bolt has 4 GB [[Bolt: memory]], and sources differ on its licence [[Bolt: licence]].",
    ],
)
def test_claims_that_their_cells_contain_pass(text):
    assert errors(vendors(), text) == []


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("Fine.\n\nSee [[Acne: price]].", ("unknown_citation", 3)),
        ("See [[Acme: prize]].", ("unknown_citation", 1)),
        ("See [[Acme]].", ("unknown_citation", 1)),
        ("See\n[[Cirrus: gpu]].", ("unanswered_citation", 2)),
        ("See [[Bolt: gpu]].", ("unanswered_citation", 1)),
        ("See [[Bolt: indexes]].", ("unanswered_citation", 1)),
        ("Acme is cheap,\nat **$26** [[Acme: price]].", ("figure_not_cited", 2)),
        ("Acme has 16 GB [[Acme: price]]. It is roomy [[Acme: memory]].", ("figure_not_cited", 1)),
        ("Acme is cheap [[Acme: price]].\n\nIt costs $25.", ("figure_not_cited", 3)),
        ("- Cheap [[Acme: price]]\n- It costs $25", ("figure_not_cited", 2)),
        ("Acme says 'it's the best' [[Acme: licence]].", ("quotation_not_cited", 1)),
        ("Acme says:\n\n> The best. By far [[Acme: licence]]", ("quotation_not_cited", 3)),
        ("Acme is “the best. By far” [[Acme: licence]].", ("quotation_not_cited", 1)),
    ],
)
def test_a_claim_that_its_cells_do_not_contain_is_an_error_on_its_line(text, error):
    assert errors(vendors(), text) == [error]


def compared():
    return vendors(criteria={"must": ["price <= 30 USD per month"]})


@pytest.mark.parametrize(
    "text",
    [
        "Of the three vendors, only one passes.",
        "One of the 3 runs on GPUs [[Acme: gpu]].",
        "All 3 have a price [[Acme: price]] [[Bolt: price]] [[Cirrus: price]].",
        "Two products name a version [[Acme: version]] [[Bolt: version]].",
        "Acme runs on GPUs [[Acme: gpu]], but nothing was said of HTTP/3.",
        "Whether Cirrus runs on GPUs is unknown [[Cirrus: gpu]].",
        "We found no list of Bolt's indexes [[Bolt: indexes]].",
        "Bolt doesn't say which indexes it has [[Bolt: indexes]].",
        "Bolt is over the $30 limit [[Bolt: price]].",
        "Bolt fails, at $109.50 [[Bolt: price <= 30 USD per month]].",
        "Acme meets every must-have [[Acme: criteria]].",
    ],
)
def test_a_summary_may_count_rows_and_cite_gaps_and_criteria(text):
    assert check_summary(build_table(compared()), text) == []


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Acme has 3 regions per service [[Acme: price]].", "figure_not_cited"),
        ("Acme has 3 [[Acme: price]].", "figure_not_cited"),
        ("Acme costs $3 [[Acme: price]].", "figure_not_cited"),
        ("All 4 vendors have a price [[Acme: price]].", "figure_not_cited"),
        ("Bolt costs $30 [[Bolt: price]].", "figure_not_cited"),
        ("Bolt is over the $40 limit [[Bolt: price]].", "figure_not_cited"),
        ("Bolt fails [[Bolt: price <= 40 USD per month]].", "unknown_citation"),
        ("Cirrus runs on GPUs [[Cirrus: gpu]].", "unanswered_citation"),
        ("Cirrus has no GPUs [[Cirrus: gpu]].", "weak_citation"),
    ],
)
def test_counts_gaps_and_criteria_excuse_no_other_claim(text, code):
    assert [finding.code for finding in check_summary(build_table(compared()), text)] == [code]


def test_names_may_contain_colons_and_digits_without_excusing_other_figures():
    run = write_run(items=["Halo 3: ODST"], fields=["genre"])
    record(run, "Halo 3: ODST", genre=answered("shooter"))
    assert errors(run, "Halo 3: ODST is a shooter [[Halo 3: ODST: genre]].") == []
    assert errors(run, "It sold 3 copies [[Halo 3: ODST: genre]].") == [("figure_not_cited", 1)]


def test_the_summary_tops_the_report_and_links_to_its_cells(cli):
    run = vendors()
    (run.folder / "summary.md").write_text("# Summary\n\n**Acme** wins![[Acme: price]] [[No: one]]", "utf-8")
    outcome = cli("report", "--output", "-")
    top = outcome.out.split("## Comparison")[0]
    assert top.count("Summary") == 1
    assert "**Acme** wins\\!([Acme: Price](#acme--price))" in top
    assert "no such cell" in top
    assert "summary.md:3" in outcome.err


@pytest.mark.parametrize("format", ["md", "html"])
def test_a_summary_cannot_bring_markup_of_its_own(cli, format):
    run = vendors()
    text = "\n\n".join([*HOSTILE, "[mail](mailto:a@b.example) [x]", "[x]: file:///etc", "```\nopen"])
    (run.folder / "summary.md").write_text(text, "utf-8")
    out = cli("report", "--format", format, "--output", "-").out
    page = BeautifulSoup(MarkdownIt().render(out) if format == "md" else out, "lxml")
    assert not page.select("img, pre, main script" if format == "html" else "img, pre, script")
    assert all(a["href"].startswith(("#", "https://")) for a in page("a", href=True))
    assert HOSTILE[0] in page.get_text()


def test_a_question_gets_a_brief_with_each_source_listed_once(cli):
    question = "Is Acme *really* cheaper than Bolt?"
    run = write_run(
        items=["What does Acme cost?", "What does Bolt cost?", "Who else?"],
        fields=["answer"],
        question=question,
    )
    record(run, "What does Acme cost?", answer=answered("$25", "costs $25", title="Prices"))
    again = answered("$30", "Bolt asks $30", url="https://www.acme.example/pricing/").evidence
    other = answered("$30", "only $30", url="https://bolt.example/").evidence
    record(run, "What does Bolt cost?", answer=Cell(status="answered", value="$30", evidence=again + other))
    (run.folder / "summary.md").write_text("Yes: Bolt is $30 [[What does Bolt cost?: answer]].", "utf-8")
    page = BeautifulSoup(MarkdownIt().render(cli("report", "--output", "-").out), "lxml")
    assert page.blockquote.get_text().strip() == question
    assert [h2.get_text() for h2 in page("h2")] == [
        "Summary", *(item.name for item in run.items), "Gaps", "Sources", "Unreachable sources",
    ]  # fmt: skip
    assert "Yes: Bolt is $30 [1][2]." in page.get_text()
    assert "“costs $25” [1]" in page.get_text()
    assert len(page.ol("li")) == len(page.select("a[href^=http]")) == 2
    assert all(page.find(id=a["href"][1:]) for a in page.select("a[href^='#']"))
