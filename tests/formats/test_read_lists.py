"""Lists and spreadsheets, as people save them."""

import datetime
import zipfile
from pathlib import Path

import openpyxl
import pytest

from deepresearch.base.errors import FileError
from deepresearch.formats.lists import read_list
from deepresearch.formats.spreadsheets import read_sheet
from deepresearch.runs.edit import create_run

ITEMS = [{"name": "Café", "description": "one, two"}, {"name": "3.10"}, {"name": "NO"}]
SHEET = 'Name,Website,Version,Price\nCafé,https://cafe.example/,3.10,"1,5"\nNO,,,\n'


def saved(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def workbook(rows, **formats):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, number_format in formats.items():
        book.active[cell].number_format = number_format
    book.save("book.xlsx")
    return Path("book.xlsx")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "- name: Café\n  description: one, two\n- 3.10\n- NO\n"),
        ("a.yaml", "topic: t\nitems:\n  Café: one, two\n  3.10:\n  NO:\n"),
        ("a.yaml", "research_items: [{name: Café, note: 'one, two'}, 3.10, NO]\nexecution: {depth: deep}\n"),
        ("a.md", "Name|Notes\n-|-\nCafé|one, two\n3.10|\nNO|\n"),
        ("a.json", '[{"Name": "Caf\\u00e9", "note": "one, two"}, 3.10, "NO"]'),
        ("a.csv", 'Name,Notes\nCafé,"one, two"\n3.10,\nNO,\n'),
        ("a.tsv", "description\titem\none, two\tCafé\n\t3.10\n\tNO\n"),
        ("a.md", "# Mine\n\nSome prose.\n\n- **Café**: one, two\n* [ ] 3.10\n3. NO\n"),
        ("a.md", "| Name | Description |\n|---|---|\n| Café | one, two |\n| 3.10 | |\n| NO | |\n"),
        ("a.txt", " Café - one, two \r\n\r\n3.10\r\nNO"),
        ("a", "name;description\nCafé;one, two\n3.10;\nNO;\n"),
        ("a", "items:\n- {name: Café, description: 'one, two'}\n- 3.10\n- NO\n"),
    ],
)
def test_every_form_of_list_gives_the_same_items(name, text):
    assert read_list(saved(name, text), "items") == ITEMS


def test_a_comma_in_a_plain_line_is_part_of_the_name():
    assert read_list(saved("a.txt", "Acme, Inc.\nBolt, Ltd\n"), "items") == [
        {"name": "Acme, Inc."},
        {"name": "Bolt, Ltd"},
    ]


def test_bullets_give_addresses_and_categories_and_their_details_are_no_items():
    path = saved(
        "a.md", "## Hosted\n- [Acme](https://acme.example/)\n  - fast\n- Bolt https://bolt.example/\n"
    )
    assert read_list(path, "items") == [
        {"name": "Acme", "description": "fast", "url": "https://acme.example/", "category": "Hosted"},
        {"name": "Bolt", "url": "https://bolt.example/", "category": "Hosted"},
    ]


def test_a_column_with_no_header_loses_no_entry():
    assert [entry["name"] for entry in read_list(saved("a.csv", "price\nname\nurl\n"), "fields")] == [
        "price",
        "name",
        "url",
    ]


@pytest.mark.parametrize(
    "content",
    [
        SHEET.encode("utf-8-sig"),
        SHEET.replace("\n", "\r\n").encode("utf-16"),
        SHEET.encode("cp1252"),
        "sep=;\nName;Website;Version;Price\nCafé;https://cafe.example/;3.10;1,5\nNO;;;\n",
        "Our list, so far\n\nName;Website;Version;Price\nCafé;https://cafe.example/;3.10;1,5\nNO;;;\n",
        ",,,,,\n, NAME , website,,Version ,Price\n,,,,,\n"
        ', Café ,https://cafe.example/,,3.10, "1,5"\n,NO,n/a,,?,\n',
        SHEET.replace("Name", ""),
        SHEET.replace("Name", "Database"),
        '#,Database,Website,Version,Price\n1,Café,https://cafe.example/,3.10,"1,5"\n2,NO,,,\n',
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(content):
    sheet = read_sheet(saved("a.csv", content))
    assert sheet.items == [{"name": "Café", "url": "https://cafe.example/"}, {"name": "NO"}]
    assert sheet.fields == [{"name": "Version"}, {"name": "Price"}]
    assert sheet.values == [{"Version": "3.10", "Price": "1,5"}, {}]


def test_a_describing_column_that_is_empty_is_a_field():
    sheet = read_sheet(saved("a.csv", "Tool,Website,Notes,Price\nAcme\nBolt\n"))
    assert sheet.fields == [{"name": "Website"}, {"name": "Price"}]


def test_a_workbook_gives_what_its_cells_show():
    row = ["Acme", 3.1, 7, 25, 0.995, datetime.date(2024, 3, 5), True, 0.1 + 0.2, 1.256]
    formats = {"B4": "0.00", "C4": "000", "D4": '"$"#,##0.00', "E4": "0.0%", "I4": "0.0"}
    sheet = read_sheet(workbook([["Databases"], [], ["Name", *"abcdefgh"], row], **formats))
    assert sheet.title == "Databases"
    shown = ["3.10", "007", "$25.00", "99.5%", "2024-03-05", "true", "0.3", "1.256"]
    assert list(sheet.values[0].values()) == shown


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Name,Price\nAcme,1\n,2\n", r"a\.csv:3: This row has values but no name"),
        ("Name,Price\nAcme,1,stray\n", r'a\.csv:2: "stray" has no heading'),
        ('Name,Price\n"Acme,1\nBolt,2\n', r"a\.csv:2: A quote is left open"),
        ("Name,Price\n<<<<<<< a\nA,1\n=======\nB,1\n>>>>>>> b\n", "conflict markers"),
        ("Lead,Price,Vendor\nJo,1,Acme\n,2,Bolt\n", 'The names are taken from "Lead"'),
        ("", "No table"),
        ("Name,Price\n,1\n", "no name"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0 an old workbook", "Save it as CSV or XLSX"),
    ],
)
def test_a_sheet_that_would_be_misread_is_refused_with_the_cause(content, cause):
    with pytest.raises(FileError, match=cause):
        read_sheet(saved("a.csv", content))


def test_a_formula_with_no_saved_value_is_not_taken_for_an_empty_cell():
    with pytest.raises(FileError, match="B2 has no saved value"):
        read_sheet(workbook([["Name", "Price"], ["Acme", "=1+1"]]))


def test_a_workbook_that_unpacks_hugely_is_refused():
    path = workbook([["Name", "Price"], ["Acme"]])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/filler.xml", b" " * 40_000_000)
    with pytest.raises(FileError, match="unpacks to"):
        read_sheet(path)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "\n\n", "No items"),
        ("a.json", '[{"name": "null"},\n{"name": null, "note": "x"}]', r"a\.json:2: This item has no name"),
        ("a.yaml", "- name: A\n  descripton: x\n", 'Did you mean "description"'),
        ("a.csv", "Acme,fast\nBolt,slow\n", "no header"),
    ],
)
def test_a_bad_list_names_the_cause(name, text, cause):
    with pytest.raises(FileError, match=cause):
        read_list(saved(name, text), "items")


def test_a_pasted_sheet_loses_its_fence_and_its_totals():
    sheet = read_sheet(saved("a.csv", "```csv\nName,Price\nTotal,1\nAcme,2\nTotal,3\n```\n"))
    assert sheet.items == [{"name": "Total"}, {"name": "Acme"}]


def test_bullets_under_a_label_are_its_items_and_doubt_is_refused():
    text = "- Hosted:\n  - Acme\n- Local:\n  - Bolt\n"
    assert read_list(saved("a.md", text), "items") == [
        {"name": "Acme", "category": "Hosted"},
        {"name": "Bolt", "category": "Local"},
    ]
    with pytest.raises(FileError, match="may be a category"):
        read_list(saved("a.md", text.replace(":", "")), "items")


def test_a_row_that_groups_the_headings_is_passed_over():
    sheet = read_sheet(saved("a.csv", ",Cost,,Legal\nVendor,Price,Free tier,Licence\nAcme,,,\n"))
    assert sheet.items == [{"name": "Acme"}]
    assert [field["name"] for field in sheet.fields] == ["Price", "Free tier", "Licence"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Company\nAcme\n"),
        ("a.csv", "名称,官网\nAcme,\n"),
        ("a.json", '[{"name": "Acme", "url": null}, null, /* more to come */]'),
        ("a.json", '// ours\n[{"name": "Acme"}]'),
    ],
)
def test_a_heading_or_a_comment_is_not_an_item(name, text):
    assert read_list(saved(name, text), "items") == [{"name": "Acme"}]


@pytest.mark.parametrize(
    "text",
    [
        "| Name | Notes |\n|---|---|\n| [Go](https://go.example/Go_(game)) | |\n",
        "| Name | Website |\n|---|---|\n| Go | [home](https://go.example/Go_(game)) |\n",
        "| Name | Website |\n|---|---|\n| Go | <https://go.example/Go_(game)> |\n",
        '- [Go](https://go.example/Go_(game) "Its home")\n',
    ],
)
def test_a_markdown_link_gives_a_name_and_an_address(text):
    assert read_list(saved("a.md", text), "items") == [{"name": "Go", "url": "https://go.example/Go_(game)"}]


@pytest.mark.parametrize(
    "text",
    [
        "- {name: price, label: Price, category: Cost}\n",
        "format: 1\nCost:\n- {name: price, label: Price}\n",
        "categories: [Cost, Law]\nfield_definitions:\n- {name: price, label: Price, category: Cost}\n",
        "items: [A]\ncategories: [Hosted]\nfields:\n- {name: price, label: Price, category: Cost}\n",
    ],
)
def test_a_list_of_fields_is_read_as_a_plan_would_be_and_gains_no_keys(text):
    assert read_list(saved("a.yaml", text), "fields") == [
        {"name": "price", "label": "Price", "category": "Cost"}
    ]


@pytest.mark.parametrize("choices", ["云|自托管", "云，自托管"])
def test_a_table_of_fields_takes_any_heading_that_a_plan_takes(choices):
    path = saved("a.csv", f"Title,Data type,Mandatory,Choices\nhosting,enum,x,{choices}\n")
    [field] = create_run(Path("research"), "T", fields=read_list(path, "fields")).fields
    assert (field.name, field.required, field.options) == ("hosting", True, ("云", "自托管"))


def test_json_may_escape_an_emoji():
    assert read_list(saved("a.json", r'["A \ud83d\ude00", "B \\ud"]'), "items") == [
        {"name": "A 😀"},
        {"name": r"B \ud"},
    ]


def test_keywords_may_be_typed_in_full_width_letters():
    path = saved("a.yaml", "- {name: a, type: ｄａｔｅ, required: ＹＥＳ, detail: ｂｒｉｅｆ}")
    assert read_list(path, "fields") == [
        {"name": "a", "type": "date", "required": True, "detail_level": "brief"}
    ]


def test_a_key_above_a_list_is_no_entry_of_it():
    assert read_list(saved("a.yaml", "research_fields: [a, b]"), "fields") == [{"name": "a"}, {"name": "b"}]
    path = saved("a.yaml", "groups:\n- {name: Hosted, items: [a]}\n")
    assert read_list(path, "items") == [{"name": "a", "category": "Hosted"}]


@pytest.mark.parametrize("line", ["Go {}: a game", "Go ({}) - a game", "Go: a game <{}>", "Go\t{}\ta game"])
def test_an_address_in_a_line_keeps_its_own_brackets_and_no_punctuation(line):
    url = "https://go.example/Go_(game)"
    assert read_list(saved("a.txt", line.format(url)), "items") == [
        {"name": "Go", "description": "a game", "url": url}
    ]
