"""Ordinary files that are easy to misread. Each gives the clean result, or a message with its line."""

import json
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest
from openpyxl.styles import Font

from deepresearch.base.errors import FileError, Refused
from deepresearch.base.number_formats import shown
from deepresearch.formats.lists import read_list
from deepresearch.formats.spreadsheets import read_sheet
from deepresearch.learn.module_file import parse_module
from deepresearch.runs.run import Run
from support.agent import PRICING, answer_everything
from support.git import git
from support.plans import LICENCE, PRICE, write_run


def saved(text, name="a.csv"):
    Path(name).write_text(text, "utf-8")
    return Path(name)


def book_of(*rows, merge=(), bold=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merge:
        book.active.merge_cells(cells)
    for cell in bold:
        book.active[cell].font = Font(bold=True)
    book.save("a.xlsx")
    return Path("a.xlsx")


def names(entries):
    return [entry["name"] for entry in entries]


def noted(sheet):
    return [(note.code, note.line) for note in sheet.notes]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Bayern\n1. FC Köln\nMainz 05\n", ["Bayern", "1. FC Köln", "Mainz 05"]),
        ("1. FC Köln\n1. FC Union Berlin\nMainz\n", ["1. FC Köln", "1. FC Union Berlin", "Mainz"]),
        ("Bayern\n1. FC Köln\n", ["Bayern", "1. FC Köln"]),
        ("Clubs\n\n1. Bayern\n2. 1. FC Köln\n", ["Bayern", "1. FC Köln"]),
        ("- Acme\n- Bolt\nCask, Inc.\n", ["Acme", "Bolt", "Cask, Inc."]),
        ("Here are the vendors.\n- Acme\n- Bolt\nLet me know what you think.\n", ["Acme", "Bolt"]),
        ("Vendors\n=======\nAcme\nBolt\n", ["Acme", "Bolt"]),
    ],
)
def test_no_plain_line_vanishes_beside_a_bullet(text, expected):
    assert names(read_list(saved(text, "a.txt"), "items")) == expected


@pytest.mark.parametrize("indent", [" - ", "  - ", "    * ", "\t", "  ", "  1. "])
def test_lines_indented_under_names_are_their_notes(indent):
    text = f"Acme\n{indent}fast\n{indent}ask Jo\nBolt\n{indent}cheap\nCask\n"
    assert read_list(saved(text, "a.txt"), "items") == [
        {"name": "Acme", "description": "fast; ask Jo"},
        {"name": "Bolt", "description": "cheap"},
        {"name": "Cask"},
    ]


@pytest.mark.parametrize("text", ["Acme\n- fast\nBolt\n- cheap\n", "Hosted\n  - Acme\nLocal\n  - Bolt\n"])
def test_a_line_that_may_be_a_name_or_a_heading_is_named(text):
    with pytest.raises(FileError, match=r"a\.txt:1: .*colon"):
        read_list(saved(text, "a.txt"), "items")


def test_a_line_that_is_left_out_of_a_list_is_named(cli):
    outcome = cli("new", "T", "--items", saved("Vendors\n- Acme\n- Bolt\n", "a.txt"))
    assert 'a.txt:1: warning: "Vendors" has no bullet' in outcome.err


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (45_000, '0,"K"', "45K"),
        (45_230, "#,##0,\\K", "45.23K"),
        (12_500_000, '$0.0,,"M"', "$12.5M"),
        (12_500_000, '"$"#,##0.0,,"M"', "$12.5M"),
        (-3_000_000_000, '0.0,,," bn";(0.0,,," bn")', "-3.0 bn"),
        (45_000, "#,##0,", "45000"),
        (2_500_000, '[>=1000000]0.0,,"M";[>=1000]0,"K";0', "2.5M"),
        (7_000, '[>=1000000]0.0,,"M";[>=1000]0,"K";0', "7K"),
        (12, '[>=1000000]0.0,,"M";[>=1000]0,"K";0', "12"),
        (16, 'General" GB"', "16 GB"),
        (5, '0" per_seat"', "5 per_seat"),
        (25, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_)', "$25.00"),
        (1200, "0.00E+00", "1200"),
        (datetime(2019, 1, 1), "yyyy", "2019"),
        (date(2019, 3, 1), "[$-409]mmm\\-yy;@", "2019-03"),
        (date(2019, 3, 5), "dd/mm/yyyy", "2019-03-05"),
    ],
)
def test_a_cell_reads_as_its_format_shows_it(value, number_format, text):
    assert shown(value, number_format) == text


def test_a_merged_cell_fills_all_that_it_covers():
    rows = ["Name", "Region", "Price", "Trial"], ["Acme", "EU", "ask"], ["Bolt", None, 5], ["Cask"]
    assert read_sheet(book_of(*rows, merge=["B2:B4", "C2:D2"])).values == [
        {"Region": "EU", "Price": "ask", "Trial": "ask"},
        {"Region": "EU", "Price": "5"},
        {"Region": "EU"},
    ]


def test_a_header_of_two_merged_rows_gives_the_lower_headings():
    rows = ["Vendor", "Cost", None, "Licence"], [None, "Price", "Trial"], ["Acme", 5, "yes", "MIT"]
    sheet = read_sheet(book_of(*rows, merge=["A1:A2", "B1:C1", "D1:D2"]))
    assert sheet.values == [{"Price": "5", "Trial": "yes", "Licence": "MIT"}]


def test_a_second_table_is_mentioned_and_can_be_chosen(cli):
    book = openpyxl.load_workbook(book_of(["Name", "Price"], ["Acme"]))
    other = book.create_sheet("Queues")
    other.append(["Name", "Speed"])
    other.append(["Bolt"])
    book.save("a.xlsx")
    assert 'also a table on "Queues"' in cli("new", "--from", "a.xlsx").err
    assert names(cli.json("new", "Q", "--from", "a.xlsx", "--sheet", "queues")["items"]) == ["Bolt"]
    assert "It has Sheet, Queues" in cli("new", "R", "--from", "a.xlsx", "--sheet", "Topics").err


@pytest.mark.parametrize(
    ("last_rows", "items", "notes"),
    [
        ("Total,218\n", ["Shell", "BP", "Total"], [("ambiguous_row", 4)]),
        ("Total,\n", ["Shell", "BP", "Total"], []),
        ('Total,"$1,526.5"\nAverage,763\n', ["Shell", "BP"], [("row_skipped", 4), ("row_skipped", 5)]),
        ("Subtotal,9\nEni,4\n", ["Shell", "BP", "Eni"], [("row_skipped", 4)]),
        (
            "\nSource: annual reports\n* in billions\n",
            ["Shell", "BP"],
            [("row_skipped", 5), ("row_skipped", 6)],
        ),
        ("Source:,https://oil.example/\n", ["Shell", "BP"], [("row_skipped", 4)]),
        ("\nThese come from the annual reports\n", ["Shell", "BP"], [("row_skipped", 5)]),
        (
            "The Oil and Gas Company of the North,\n",
            ["Shell", "BP", "The Oil and Gas Company of the North"],
            [],
        ),
        ("Sourcegraph,\n", ["Shell", "BP", "Sourcegraph"], []),
    ],
)
def test_totals_and_footnotes_are_told_from_items_and_never_dropped_in_silence(last_rows, items, notes):
    sheet = read_sheet(saved(f'Company,Revenue\nShell,"1,316"\nBP,210.5\n{last_rows}'))
    assert (names(sheet.items), noted(sheet)) == (items, notes)


SECTIONS = [("Acme", "Hosted"), ("Bolt", "Hosted"), ("Cask", "Open source")]


@pytest.mark.parametrize(
    "text",
    [
        "Name,Price\nHosted,\nAcme,1\nBolt,2\nOpen source,\nCask,3\n",
        "Name,Price\nHosted:,\nAcme,\nBolt,\n--- Open source ---,\nCask,\n",
        "Name,Price\nHosted,\nAcme,\nBolt,\n,\nOpen source,\nCask,\n",
        "Name,Price\nHosted,\nAcme,\nBolt,\nOpen source,\nCask,\n",
        ",Name,Price\nHosted,,\n,Acme,\n,Bolt,\nOpen source,,\n,Cask,\n",
    ],
)
def test_section_rows_become_categories(text):
    assert [(item["name"], item["category"]) for item in read_sheet(saved(text)).items] == SECTIONS


@pytest.mark.parametrize("style", [{"bold": ["A1", "A2", "A5"]}, {"merge": ["A2:B2", "A5:B5"]}])
def test_a_workbook_shows_its_sections_in_bold_or_merged(style):
    path = book_of(["Name", "Price"], ["Hosted"], ["Acme"], ["Bolt"], ["Open source"], ["Cask"], **style)
    assert [(item["name"], item["category"]) for item in read_sheet(path).items] == SECTIONS


def test_rows_that_may_be_sections_or_items_are_named():
    with pytest.raises(FileError, match=r'a\.csv:2: "Europe" and "Asia" have no values'):
        read_sheet(saved("Name,Price\nEurope,\nAcme,1\nBolt,2\nAsia,\nCask,3\nDune,4\n"))
    sheet = read_sheet(saved("Name,Price\nAcme,\nBolt,2\nCask,\nDune,4\n"))
    assert (len(sheet.items), noted(sheet)) == (4, [("ambiguous_row", 2)])


@pytest.mark.parametrize(
    "text",
    [
        "Status,Company,Price\nactive,Acme,1\npaused,Bolt,2\n",
        "Lead,Quarter,Vendor\nJo,Q1,Acme\nJo,Q2,Bolt\n",
        "SSO,Price,Vendor\nyes,1,Acme\nno,2,Bolt\n",
        "Priority,Database,Price\nhigh,Acme,1\nlow,Bolt,2\n",
        "Database,Vendor,Price\nAcme,Initech,1\nBolt,Initech,2\n",
    ],
)
def test_names_come_from_the_column_that_names_things(text):
    sheet = read_sheet(saved(text))
    assert (names(sheet.items), len(sheet.fields)) == (["Acme", "Bolt"], 2)


def test_a_column_of_other_things_is_a_question_whatever_its_heading(cli):
    saved("Name,Sites,Website\nAcme,12,acme.example\nBolt,3.5k,see brochure\n")
    outcome = cli("new", "--from", "a.csv", "--json")
    assert [item["url"] for item in outcome.json["items"]] == ["https://acme.example", ""]
    assert (names(outcome.json["fields"]), outcome.json["imported"]) == (["Sites"], 2)
    assert 'a.csv:3: warning: "see brochure"' in outcome.err
    assert names(cli.json("new", "List", "--items", "a.csv")["items"]) == ["Acme", "Bolt"]


@pytest.mark.parametrize("second", ["Acme", ""])
def test_a_vendor_with_two_products_is_two_items(second):
    sheet = read_sheet(saved(f"Vendor,Product,Price\nAcme,Vector,1\n{second},Graph,2\nBolt,Bolt DB,3\n"))
    assert names(sheet.items) == ["Acme Vector", "Acme Graph", "Bolt DB"]
    assert sheet.values == [{"Price": "1"}, {"Price": "2"}, {"Price": "3"}]


def test_two_rows_that_nothing_tells_apart_are_named():
    with pytest.raises(Refused, match=r"a\.csv:3: .* on line 2"):
        read_sheet(saved("Vendor,Price\nAcme,1\nacme,2\n"))


@pytest.mark.parametrize("label", ["", "Unit"])
def test_a_row_of_units_gives_the_fields_their_units(label):
    sheet = read_sheet(saved(f"Name,Storage,Price,Licence\n{label},(GB),USD/month,-\nAcme,5,,MIT\n"))
    assert sheet.items == [{"name": "Acme"}]
    assert [field.get("unit") for field in sheet.fields] == ["GB", "USD/month", None]


def plan(fields="- name: a\n", items="- Acme\n"):
    run = write_run()
    (run.folder / "fields.yaml").write_text(f"fields:\n{fields}")
    (run.folder / "outline.yaml").write_text(f"topic: T\nitems:\n{items}")
    return Run(run.folder)


def found(run):
    findings = (*run.outline.findings, *run.field_set.findings)
    return [(finding.severity, finding.code, finding.line) for finding in findings]


@pytest.mark.parametrize(
    ("line", "severities"),
    [
        ("description: Max # of seats", ["warning"]),
        ("description: # of seats", ["warning"]),
        ("description: Is it ranked #1 anywhere", ["warning"]),
        ("description: Cheapest plan # ask Jo", ["info"]),
        ("description: Cheapest plan  # ask Jo", []),
        ('description: "Max # of seats" # fine', []),
        ("type: money # per month", []),
    ],
)
def test_words_lost_to_a_comment_are_found(line, severities):
    assert found(plan(f"- name: a\n  {line}\n")) == [(level, "cut_by_comment", 3) for level in severities]


@pytest.mark.parametrize(
    ("written", "options"),
    [
        ("[under 1,000, more]", ("under 1,000", "more")),
        ("[1,500 to 2,500,000, more]", ("1,500 to 2,500,000", "more")),
        ("[under 1,5 kg, more]", ("under 1,5 kg", "more")),
        ("under 1,000, more", ("under 1,000", "more")),
        ("[128,256,512]", ("128", "256", "512")),
        ("[1,2, 3]", ("1", "2", "3")),
    ],
)
def test_a_comma_inside_a_figure_does_not_part_two_options(written, options):
    run = plan(f"- name: a\n  options: {written}\n")
    assert (run.fields[0].options, found(run)) == (options, [])


def test_a_comma_that_may_be_either_is_found():
    assert found(plan("- name: a\n  options: [under 1,500,more]\n")) == [("warning", "stray_comma", 3)]


@pytest.mark.parametrize(
    ("items", "severity", "line"),
    [
        ("  - Acme\n    - Bolt\n  - Cask\n", "error", 4),
        ("  - Acme\n    Bolt\n", "warning", 4),
        ("- name: Acme\n  description: fast\n    - Bolt\n", "warning", 5),
        ("- name: Acme\n  description: |\n    fast\n    - name: Bolt\n", "warning", 6),
        ("- name: Acme\n  aliases:\n  - ACM\n  - name: Bolt\n", "warning", 6),
    ],
)
def test_an_item_that_is_indented_too_far_is_found(items, severity, line):
    assert found(plan(items=items)) == [(severity, "bad_indent", line)]


def test_a_list_of_fields_keeps_its_lookups(cli):
    saved("- {name: stars, from: repo.stars}\n", "f.yaml")
    assert cli.json("new", "T", "--fields", "f.yaml")["fields"][0]["from"] == "repo.stars"


@pytest.fixture
def researched(cli, site):
    site.route("/", lambda request: PRICING)
    run = write_run(columns=["price"])
    answer_everything(cli, site.url("/"))
    return run


@pytest.mark.parametrize("name", ["Price", "monthly cost"])
def test_a_field_that_is_renamed_by_hand_keeps_its_answers(cli, researched, name):
    write_run(fields=[PRICE | {"name": name}, LICENCE])
    assert cli.json("next")["tickets"] == []
    assert cli.json("report", "--format", "json")["items"][0]["cells"][name]["value"]["amount"] == 25
    assert cli("check").status == 0
    cli.json("rename", "field", "price", name)
    assert set(json.loads((researched.folder / "results/acme.json").read_text())["cells"]) == {
        name,
        "licence",
    }


def test_answers_whose_field_was_renamed_and_reworded_are_pointed_out_and_recovered(cli, researched):
    write_run(fields=[PRICE | {"name": "cost", "description": "Lowest price"}, LICENCE], columns=["price"])
    [message] = [one["message"] for one in cli.json("validate")["findings"] if one["code"] == "renamed_field"]
    assert "deepresearch rename field price cost --run demo" in message
    assert message in cli("next", "--field", "licence").err
    cli.json("rename", "field", "price", "cost")
    assert cli.json("next")["tickets"] == []
    assert researched.reloaded().outline.columns == ("cost",)


def test_a_field_that_is_renamed_on_another_branch_keeps_the_answers_of_both(cli, site):
    def commit():
        git("add", "research/demo")
        git("commit", "-m", "More")

    site.route("/", lambda request: PRICING)
    write_run(items=["Acme", "Bolt"])
    answer_everything(cli, site.url("/"))
    git("init", "-b", "main")
    commit()
    git("switch", "-c", "theirs")
    answer_everything(cli, site.url("/"))
    commit()
    git("switch", "main")
    cli.json("rename", "field", "price", "cost")
    commit()
    git("merge", "theirs", "--no-edit")
    assert (cli.json("status")["cells"]["answered"], cli.json("next")["tickets"]) == (4, [])


def test_control_codes_pasted_into_a_module_are_left_out():
    assert parse_module("m", "Read the \x1b[0mdocs.\x00", Path("m.md")).prose == "Read the [0mdocs."


def test_a_new_field_does_not_take_the_answers_of_a_dropped_one(cli, researched):
    cli.json("drop", "field", "licence")
    cli.json("add", "field", "language")
    assert cli.json("next")["tickets"][0]["fields"] == ["language"]


@pytest.mark.parametrize("mark", ['"1"', "1.0"])
def test_a_result_with_a_retyped_mark_is_still_ours(cli, researched, mark):
    path = researched.folder / "results/acme.json"
    path.write_text(path.read_text().replace('"format": 1', f'"format": {mark}'))
    assert cli.json("status")["cells"]["answered"] == 2


def test_a_result_with_a_spoilt_mark_is_named_as_damaged(cli, researched):
    path = researched.folder / "results/acme.json"
    path.write_text(path.read_text().replace('"format": 1', '"format": "one"'))
    [finding] = cli.json("validate", status=1)["findings"]
    assert (finding["code"], finding["line"]) == ("bad_result", 2)


@pytest.mark.parametrize(("name", "line"), [("a.txt", "v{}"), ("a.csv", "v{},1"), ("a.yaml", "- v{}")])
def test_a_huge_list_is_refused_before_it_is_decoded(cli, monkeypatch, name, line):
    saved("\n".join(line.format(number % 1000) for number in range(900_000)), name)
    monkeypatch.delattr("deepresearch.formats.table_files.decode_file")
    assert cli.json("new", "T", "--items", name, status=2)["error"]["code"] == "too_many_items"
