"""Lists of items or fields, in the forms that people keep them."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Literal

from yaml import Node

from deepresearch.base.errors import FileError, Finding, Refused, file_and_line
from deepresearch.formats.field_layouts import listed_fields
from deepresearch.formats.jsonc_edit import plain_json
from deepresearch.formats.keys import FindingList, folded
from deepresearch.formats.line_lists import line_entries
from deepresearch.formats.new_entries import EntryKind, NewEntry, as_entry, known_key
from deepresearch.formats.outline import OUTLINE_KEYS, read_items
from deepresearch.formats.spreadsheets import table_entries
from deepresearch.formats.table_files import InputFile, markdown_rows, read_input_file, refuse_long_list
from deepresearch.formats.yaml_file import pairs
from deepresearch.formats.yaml_slips import compose_plan
from deepresearch.model.plan import Item

_KEYS_OF_A_PLAN = ("topic", "fields", "fieldcategories", "categories")
_YAML_START = re.compile(
    r"^(\s*[\[{]\s*([\"{]|$)|(items|fields|field_categories|categories):\s*($|[\[#])|\s*- (\{|name:))",
    re.MULTILINE | re.IGNORECASE,
)


def read_list(path: Path | str, kind: EntryKind, notes: list[Finding] | None = None) -> list[NewEntry]:
    """Read YAML, JSON, CSV, TSV, XLSX, Markdown or plain lines. The path `-` is standard input.

    `notes` gets a finding for each line that was left out, or that could be read in two ways.
    """
    source = read_input_file(Path(path))
    refuse_long_list(source, kind)
    form = _form(source, kind)
    if form == "table":
        entries = table_entries(source, kind)
    elif form == "lines":
        entries = line_entries(source, kind)
    else:
        entries = _data_entries(source, kind)
    if not entries:
        raise FileError(
            "empty_list", source.path, None, f"No {kind} were found here. Write one on each line."
        )
    refuse_long_list(source, kind, len(entries))
    if notes is not None:
        notes += source.notes
    return entries


def _form(source: InputFile, kind: EntryKind) -> Literal["table", "data", "lines"]:
    suffix = source.path.suffix.lower()
    if source.is_workbook or suffix in (".csv", ".tsv", ".xlsx"):
        return "table"
    if suffix in (".yaml", ".yml", ".json") or (suffix != ".md" and _YAML_START.search(source.text)):
        return "data"
    if markdown_rows(source.text):
        return "table"
    # In plain lines a comma is part of a name, unless a header says otherwise.
    lines = [line for line in source.text.split("\n") if line.strip()][:5]
    headers = (re.split(r"[,;\t]", line.replace('"', "")) for line in lines)
    keys = ([known_key(cell, kind) for cell in cells] for cells in headers)
    return "table" if any("name" in row and len(set(row) - {None}) > 1 for row in keys) else "lines"


def _data_entries(source: InputFile, kind: EntryKind) -> list[NewEntry]:
    """Read YAML or JSON as a plan's own files are read, so any shape that they may have will do."""
    root, findings = compose_plan(_json_as_yaml(source.text), source.path)
    entries = _listed_items(root, findings) if kind == "items" else listed_fields(root, findings)
    for finding in findings.by_line:
        if finding.severity == "info":
            source.notes.append(finding)
            continue
        if finding.code.startswith("duplicate"):
            raise Refused(finding.code, f"{file_and_line(source.path, finding.line)}: {finding.message}")
        raise FileError(finding.code, source.path, finding.line, finding.message)
    return [as_entry(entry) for entry in entries]


def _json_as_yaml(text: str) -> str:
    """YAML reads JSON, but for comments, escapes for emoji, and null, which it may take for a name."""
    plain = plain_json(text)
    try:
        json.loads(plain)
    except (ValueError, RecursionError):
        return text

    def rewritten(token: re.Match[str]) -> str:
        needs_it = token[0] == "null" or "\\ud" in token[0].lower()
        return json.dumps(json.loads(token[0]) or "", ensure_ascii=False) if needs_it else token[0]

    return re.sub(r'"(?:[^"\\]|\\.)*"|null', rewritten, plain)


def _listed_items(root: Node, findings: FindingList) -> list[Item]:
    """Return the items of an outline, or of a file that is only a list of them."""
    nodes = [pair.value for pair in pairs(root) if OUTLINE_KEYS.meaning(pair.key) == "items"]
    is_plan = nodes or any(folded(pair.key) in _KEYS_OF_A_PLAN for pair in pairs(root))
    return read_items(nodes if is_plan else [root], findings)
