"""Edits change the text that they must, and no other byte."""

import codecs
import random
import shutil
from pathlib import Path

import pytest
import yaml

from deepresearch.base.errors import DeepResearchError, FileError, Refused
from deepresearch.runs import edit
from deepresearch.runs.results import read_result
from deepresearch.runs.run import Run
from support.paths import shared
from support.plans import write_run


def run_with(**files):
    run = write_run()
    for name, text in files.items():
        (run.folder / f"{name}.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
    return run


def text_of(run, name="outline"):
    return (run.folder / f"{name}.yaml").read_bytes().decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("items:\n- name: A  # ours\n# end\n", "items:\n- name: A  # ours\n- name: N\n# end\n"),
        (
            "items:\n    - name: A\n      # why\nz: 1",
            "items:\n    - name: A\n      # why\n    - name: N\nz: 1",
        ),
        ("items:\n  - name: A", "items:\n  - name: A\n  - name: N"),
        ("items:\n  -\n    name: A\n", "items:\n  -\n    name: A\n  - name: N\n"),
        (
            "items:\n- name: A\n  note: |\n    é😀\n\nz: 1\n",
            "items:\n- name: A\n  note: |\n    é😀\n- name: N\n\nz: 1\n",
        ),
        ("items:\n  - {name: A}\n", "items:\n  - {name: A}\n  - {name: N}\n"),
        ("items: [A, 'B']  # two\n", "items: [A, 'B', N]  # two\n"),
        ("items: [\n  A  # one\n]\n", "items: [\n  A,  # one\n  N\n]\n"),
        ("items: []  # none\nz: 1\n", "items:  # none\n  - name: N\nz: 1\n"),
        ("items:\nz: 1\n", "items:\n  - name: N\nz: 1\n"),
        ("z: 1  # last", "z: 1  # last\nitems:\n  - name: N"),
        ("Items:\n- program_name: A\n", "Items:\n- program_name: A\n- program_name: N\n"),
        ("items:\n  A: one\n", "items:\n  A: one\n  N: {}\n"),
        ("z:\xa01\nitems:\n\xa0\xa0- name:\xa0A\n", "z:\xa01\nitems:\n\xa0\xa0- name:\xa0A\n  - name: N\n"),
        ("u: &u x\nitems:\n- name: A\n  note: *u\n", "u: &u x\nitems:\n- name: A\n  note: *u\n- name: N\n"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_item_is_added_in_the_style_of_the_file(before, after, newline):
    run = run_with(outline=f"topic: t\n{before}".replace("\n", newline))
    edit.add_items(run, [{"name": "New"}])
    assert text_of(run) == f"topic: t\n{after}".replace("N", "New").replace("\n", newline)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "items:\n# above\n- name: A\n  note: x\n- name: B  # stays\n",
            "items:\n# above\n- name: B  # stays\n",
        ),
        ("items:\n- name: B\n- name: A", "items:\n- name: B"),
        ("items:  # all\n  - name: A\nz: 1\n", "items: []  # all\nz: 1\n"),
        ("items: [A, B]\n", "items: [B]\n"),
        ("items: [{name: B}, {name: A}]\n", "items: [{name: B}]\n"),
        ("items: [\n  B,  # stays\n  A\n]\n", "items: [\n  B,  # stays\n]\n"),
        ("items:\n- A: one\n- B: two\n", "items:\n- B: two\n"),
        ("items:\n- name: B\n  note: A\n- name: A\n", "items:\n- name: B\n  note: A\n"),
    ],
)
def test_dropping_an_item_removes_only_its_text(before, after):
    run = run_with(outline=f"topic: t\n{before}")
    edit.drop_item(run, "A")
    assert text_of(run) == f"topic: t\n{after}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- name: 'A'  # ours\n", "- name: 'Z'  # ours\n  id: a\n"),
        ("- {name: A, id: one}\n", "- {name: Z, id: one}\n"),
        ("- A\n", "- name: Z\n  id: a\n"),
        ("- A: one\n", "- {name: Z, description: one, id: a}\n"),
        ("- id: A\n", "- id: A\n  name: Z\n"),
    ],
)
def test_renaming_an_item_pins_its_id(before, after):
    run = run_with(outline=f"topic: t\nitems:\n{before}")
    edit.rename_item(run, "A", "Z")
    assert yaml.safe_load(text_of(run))["items"] == yaml.safe_load(after)
    assert ("# ours" in text_of(run)) == ("# ours" in before)


@pytest.mark.parametrize(
    ("mark", "codec"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_BE, "utf-16-be"), (b"", "cp1252")]
)
def test_a_file_keeps_its_encoding(mark, codec):
    saved = mark + "# café\r\ntopic: t\r\nitems:\r\n- A\r\n".encode(codec)
    run = run_with(outline=saved)
    edit.add_items(run, [{"name": "Thé"}])
    assert (run.folder / "outline.yaml").read_bytes() == saved + "- Thé\r\n".encode(codec)


def test_a_name_that_the_encoding_lacks_is_not_mangled():
    run = run_with(outline="# café\ntopic: t\nitems: [A]\n".encode("cp1252"))
    edit.add_items(run, [{"name": "向量"}])
    assert text_of(run) == "# café\ntopic: t\nitems: [A, 向量]\n"


def test_any_name_survives_any_yaml_reader():
    chance = random.Random(7)
    names = {
        "3.10",
        "NO",
        "null",
        "~",
        "1e3",
        "0o7",
        "2024-01-01",
        "a: b",
        "a #b",
        "@x",
        "- x",
        "=",
        "<<",
        "😀",
    }
    names |= {"".join(chance.choices("a1.:#'\"\\[]{},&*!|>%-é", k=6)) + str(n) for n in range(100)}
    for style in ("[first]", "\n- name: first"):
        run = run_with(outline=f"topic: t\nitems: {style}\n")
        edit.add_items(run, [{"name": name} for name in sorted(names)])
        read = yaml.safe_load(text_of(run))["items"][1:]
        assert [entry["name"] if isinstance(entry, dict) else entry for entry in read] == sorted(names)


@pytest.mark.parametrize(
    "fields",
    [
        "field_categories:\n- category: Cost\n  fields:\n  - name: a\n",
        "field_categories:\n  Cost:\n  - name: a\n",
        "categories:\n- id: C\n  name: Cost\n  fields: [{name: a}]\n",
        "categories:\n  Cost:\n    fields:\n      a: {description: x}\n",
        "fields:\n- {name: a, category: Cost}\n",
        "fields:\n  Cost: [a]\n",
        "fields:\n- group: Cost\n  fields:\n  - name: a\n",
        "fields:\n- Cost:\n  - name: a\n",
        "fields:\n  a:\n    description: x\n    category: Cost\n",
        "Cost:\n- a: first\n",
        '{"field_categories": [{"category": "Cost", "fields": [{"name": "a"}]}]}',
    ],
)
def test_fields_are_added_renamed_and_dropped_in_every_shape(fields):
    run = run_with(fields=f"# mine\n{fields}")
    added = [
        {"name": "b", "category": "cost", "type": "money"},
        {"name": "c", "category": "Law", "type": "date"},
    ]
    edit.add_fields(run, added)
    edit.rename_field(run, "a", "z")
    expected = [("z", "Cost", "text"), ("b", "Cost", "money"), ("c", "Law", "date")]
    assert [(f.name, f.category, f.type) for f in Run(run.folder).fields] == expected
    edit.drop_field(run, "b")
    assert [field.name for field in Run(run.folder).fields] == ["z", "c"]
    assert text_of(run, "fields").startswith("# mine\n")


def test_fields_that_live_in_the_outline_are_edited_there():
    run = run_with(outline="topic: t\nfields:\n- name: a\nitems: [A]\n")
    (run.folder / "fields.yaml").unlink()
    edit.add_fields(run, [{"name": "b"}])
    assert text_of(run) == "topic: t\nfields:\n- name: a\n- name: b\nitems: [A]\n"
    assert not (run.folder / "fields.yaml").exists()


def test_an_emptied_category_is_filled_again():
    run = run_with(fields="field_categories:\n- category: Cost\n  fields:\n  - name: a\n")
    edit.drop_field(run, "a")
    edit.add_fields(run, [{"name": "b", "category": "Cost"}])
    assert yaml.safe_load(text_of(run, "fields")) == {
        "field_categories": [{"category": "Cost", "fields": [{"name": "b"}]}]
    }


def test_renaming_a_field_finds_it_wherever_the_readers_do():
    run = run_with(outline="topic: t\nitems: [Acme DB]\ncolumns: a; b\n", fields="fields: [a, b]\n")
    (run.folder / "summary.md").write_text("It is cheap [[Acme\nDB: a]].")
    edit.rename_field(run, "a", "z")
    assert run.reloaded().outline.columns == ("z", "b")
    assert (run.folder / "summary.md").read_text() == "It is cheap [[Acme\nDB: z]]."


def test_updating_an_item_adds_and_replaces_keys():
    run = run_with(outline="topic: t\nitems:\n- name: A\n  url: old.example  # home\n- B\n")
    for item in run.items:
        edit.update_item(run, item, url="https://new.example/", sites=("docs.example",))
    assert {(i.url, i.sites) for i in Run(run.folder).items} == {("https://new.example/", ("docs.example",))}
    assert "# home" in text_of(run)


@pytest.mark.parametrize(
    "items", ["- &a {name: A}\n- {<<: *a, name: B}\n", "- name: &a A\n- name: B\n  note: *a\n"]
)
def test_an_edit_that_would_change_another_entry_is_refused(items):
    run = run_with(outline=f"topic: t\nitems:\n{items}")
    with pytest.raises(Refused):
        edit.drop_item(run, "A")
    assert text_of(run) == f"topic: t\nitems:\n{items}"


def test_invalid_yaml_is_named_and_left_alone():
    run = run_with(outline="topic: t\nitems:\n- name: @a\n")
    with pytest.raises(FileError, match=r"outline\.yaml:3"):
        edit.add_items(run, [{"name": "B"}])
    assert sorted(path.name for path in run.folder.iterdir()) == ["fields.yaml", "outline.yaml"]


def test_real_runs_take_every_edit_and_keep_their_values():
    edited = 0
    for folder in sorted(path for path in shared("real-runs").iterdir() if path.is_dir()):
        run = Run(Path(shutil.copytree(folder, Path("research", folder.name), copy_function=shutil.copyfile)))
        for path in (run.folder, *run.folder.glob("*/")):
            path.chmod(0o755)
        try:
            item, field = run.items[0], run.fields[1]
        except DeepResearchError:
            continue
        outline, cells = text_of(run), read_result(run, item).cells
        edit.add_items(run, [{"name": "Newcomer"}])
        edit.drop_item(run, "Newcomer")
        assert text_of(run) == outline
        edit.add_fields(run, [{"name": "novelty", "category": "Fresh"}])
        edit.rename_item(run, item.id, "Another name")
        edit.rename_field(run, field.name, "another_field")
        after = Run(run.folder)
        cells = {"another_field" if name == field.name else name: cell for name, cell in cells.items()}
        assert read_result(after, after.items[0]).cells == cells
        edited += 1
    assert edited >= 7
