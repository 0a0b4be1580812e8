import csv
import io

import pytest
from msgspec import structs
from openpyxl import load_workbook

from deepresearch.learn.overview import report_state
from deepresearch.model.cell import Cell, Doubt
from deepresearch.model.plan import Field
from deepresearch.report.cells import report_cell
from deepresearch.report.html.columns import column_of
from deepresearch.report.rows import Unreachable
from deepresearch.report.table import build_table, has_digest
from deepresearch.report.values import name_label, written_value
from deepresearch.report.write import render, write_report
from report.samples import FIELDS, answered, judged, money, random_run, record
from support.plans import write_run


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("max_dimensions", "Max dimensions"),
        ("api_rate_limit", "API rate limit"),
        ("releaseDate", "Release date"),
        ("ios_sdk", "iOS SDK"),
        ("eBay fees", "eBay fees"),
        ("价格", "价格"),
        ("_", "_"),
    ],
)
def test_a_name_becomes_a_label(name, expected):
    assert name_label(name) == expected


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        (Field("price"), money(25), "$25/month"),
        (Field("price"), money(1299.5, "EUR", "one-time"), "€1,299.50 one-time"),
        (Field("price"), money(0.075, per="1M tokens"), "$0.075/1M tokens"),
        (Field("price"), money(-20, "CAD", ""), "-20 CAD"),
        (Field("size"), 32768, "32,768"),
        (Field("size"), 2048, "2,048"),
        (Field("size"), 0.00012345, "0.00012345"),
        (Field("founded"), 2019, "2019"),
        (Field("default_port"), 5432, "5432"),
        (Field("uptime", unit="%"), 99.9, "99.9%"),
        (Field("seats", unit="users"), "unlimited", "unlimited"),
        (Field("released", type="date"), "2026-03-05", "5 Mar 2026"),
        (Field("released", type="date"), "2026-03", "Mar 2026"),
        (Field("version", type="version"), "2026-03", "2026-03"),
    ],
)
def test_a_value_is_written_as_people_write_it(field, value, expected):
    assert written_value(field, value) == expected


@pytest.mark.parametrize(
    "ordered",
    [
        ["-3", "87", "950", "3,100", "~5,000 stars", "12,400", "1.2M", "unlimited"],
        ["Free", "$0.075", "0.1", "$0.5", "$2 per 1M tokens", "$1,000"],
        ["900 MB", "2 GB", "1TB"],
        ["2025-12-01", "2026-01-05", "2026-02-01"],
        ["1.2.3", "1.9", "1.10"],
        ["2005-06 to 2019", "2006-2016", "2026-01-27 onwards", "ongoing"],
    ],
)
def test_imported_text_is_sorted_by_its_figures(ordered):
    entries = [report_cell(Field("x"), Cell(status="imported", value=text), text) for text in ordered[::-1]]
    order = column_of(Field("x"), entries).order
    assert {group for group, _ in order.values()} == {0}
    assert sorted(order, key=order.get) == ordered


def test_a_reader_gets_the_cause_without_the_operators_advice():
    cause = "https://acme.example/READ_ME did not send the page in time."
    advice = "Try later, or raise the limit. A browser may read it: add browser to DEEPRESEARCH_FALLBACKS."
    assert Unreachable("", f"{cause} {advice}").cause == cause


def test_every_format_shows_trust_doubts_caveats_and_originals(cli):
    run = write_run(fields=FIELDS)
    doubt = Doubt("not_current", "It is only planned.")
    record(
        run,
        "Acme",
        price=structs.replace(answered(money(20)), original="240 USD per year"),
        licence=judged(structs.replace(answered("MIT"), doubts=(doubt,)), "supported", "It says MIT."),
        gpu=structs.replace(answered(True, heading="Roadmap"), caveat="experimental", doubts=(doubt,)),
        memory=judged(structs.replace(answered(2), counted=("one", "two")), "unsupported", "It says three."),
    )
    run.path("summary.md").write_text("It may use a GPU [[Acme: gpu]].", "utf-8")
    table = build_table(run)
    assert b">Acme: GPU (experimental, doubted)</a>" in render(table, "html")
    book = load_workbook(io.BytesIO(render(table, "xlsx")))
    texts = {format: render(table, format).decode("utf-8-sig") for format in ("md", "csv", "json")}
    texts["xlsx"] = str([list(sheet.values) for sheet in book])
    wanted = [
        "confirmed",
        "quoted",
        "doubted",
        "yes (experimental)",
        doubt.message,
        "It says three.",
        "240 USD",
    ]
    for format, text in texts.items():
        assert [words for words in wanted if words not in text] == [], format
        assert "Roadmap" in text or format == "csv"
        assert "proved" not in text
    assert "[MIT](#acme--licence) ✓" in texts["md"] and "Counted: one; two" in texts["md"]
    [row] = csv.DictReader(io.StringIO(texts["csv"]))
    assert (row["price"], row["price trust"], row["indexes trust"]) == ("20 USD per month", "quoted", "")
    cells = cli.json("report", "--format", "json")["items"][0]["cells"]
    assert [(cells[name]["trust"], len(cells[name]["doubts"])) for name in ("licence", "gpu", "indexes")] == [
        ("confirmed", 0),
        ("doubted", 1),
        (None, 0),
    ]


def test_a_label_can_change_without_outdating_a_cell():
    record(write_run(fields=[{"name": "size"}]), "Acme", size=answered("big"))
    for label in ("Largest vector", "Vector size"):
        run = write_run(fields=[{"name": "size", "label": label}])
        assert report_state(run) != "current"
        assert f"| Item | {label} |" in write_report(run).read_text("utf-8")
        assert build_table(run).rows[0].entries["size"].marks == ()


def test_a_new_weight_or_doubt_makes_the_report_stale():
    run = write_run(fields=FIELDS, criteria={"prefer": [{"if": "gpu = yes"}]})
    record(run, "Acme", gpu=answered(True))
    write_report(run)
    run = write_run(fields=FIELDS, criteria={"prefer": [{"if": "gpu = yes", "weight": 2}]})
    assert report_state(run) == "stale"
    write_report(run)
    record(run, "Acme", gpu=answered(True).with_doubt(Doubt("negated", "It says not.")))
    assert report_state(run) == "stale"


def test_the_printed_table_is_ranked_and_says_what_it_leaves_out(cli):
    random_run(25, 14, criteria={"prefer": [{"field": "memory", "best": "high"}]}, columns=["gpu", "price"])
    rows = [line for line in cli("report", "--show").out.splitlines() if line.strip()]
    assert [heading.strip() for heading in rows[0].split("|")[1:6]] == [
        "Item",
        "Rank",
        "Score",
        "GPU",
        "Price",
    ]
    assert rows[2].split("|")[2].split()[0] == "1"
    assert "The report has all 25 items and 14 fields." in rows[-2]


def test_what_the_first_release_wrote_for_a_plan_with_labels_stays_current():
    fields = [
        {"name": "size", "label": "Largest vector"},
        {"name": "cost", "label": "Cost", "description": "A month"},
    ]
    run = write_run(fields=fields)
    assert has_digest(build_table(run), "25cb1efe66d05f4423253301b0f3763f")
    assert not Cell(status="answered", definition="26d4b48bbb24").is_outdated(run.fields[0])
