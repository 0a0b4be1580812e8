"""The tables of a ROUTING.md."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from deepresearch.base.errors import Finding
from deepresearch.base.text import one_line, printable
from deepresearch.formats.markdown import BAR, LINK, is_table_rule, table_cells
from deepresearch.model.plan import DEPTHS

ROUTING = "ROUTING.md"
DEFAULT = "default"
MODIFIER = "modifier"
LOCAL_FAMILY = "local"
_HIDDEN = re.compile(r"^```.*?^```|<!--.*?-->", re.DOTALL | re.MULTILINE)
_USUAL_COLUMNS = ["module", "family", "when"]
_HEADER = "| Module | Family | When |"
_LOCAL_HEAD = """\
<!-- deepresearch routing, format 1 -->
# Local routing

These rows come before the packaged ones, and replace any that has the same module.
"""


@dataclass(frozen=True)
class RoutingRow:
    module: str
    family: str
    when: str
    file: Path
    line: int


def parse_routing(text: str, file: Path) -> tuple[list[RoutingRow], list[Finding]]:
    """Return the rows that route, and a finding for each that can't be used."""
    rows, findings = [], []
    for line, cells in table_rows(text):
        if "slots" in cells:
            limits = DEPTHS.get(cells.get("depth", "").strip("*` ").lower())
            if limits and cells["slots"] != str(limits.modules):
                problem = f"Slots are fixed, and {limits.depth} has {limits.modules}. Pin modules for more."
                findings.append(Finding("warning", "bad_route", str(file), line, problem))
        elif "module" in cells:
            names, when = _module_names(cells["module"]), one_line(printable(cells.get("when", "")), 200)
            family = one_line(printable(cells.get("family", "")).strip("*` "), 40).lower() or LOCAL_FAMILY
            if names and when:
                rows += [RoutingRow(name, family, when, file, line) for name in names]
            else:
                problem = f"This row needs a module and when to use it, under {_HEADER}."
                findings.append(Finding("error", "bad_route", str(file), line, problem))
    if text.strip() and not (rows or findings or _HEADER in text):
        problem = f"Nothing here routes. Write each route as a row of a table headed {_HEADER}."
        findings.append(Finding("warning", "bad_route", str(file), 1, problem))
    return rows, findings


def with_row(text: str, module: str, family: str, when: str) -> str:
    """Return a ROUTING.md in which one row, the last, routes to `module`."""
    text = (without_module(text, module) or _LOCAL_HEAD).rstrip()
    row = "| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{module}`", family, when)) + " |"
    columns_by_row = [list(cells) for _, cells in table_rows(f"{text}\n{row}")]
    last_line = text.rpartition("\n")[2]
    fits_last_table = columns_by_row[-1:] == [_USUAL_COLUMNS] and len(BAR.findall(last_line)) == 4
    return f"{text}\n{row}\n" if fits_last_table else f"{text}\n\n{_HEADER}\n|---|---|---|\n{row}\n"


def without_module(text: str, module: str) -> str:
    """Return a ROUTING.md that doesn't route to `module`. Others that share its row stay."""
    lines = text.split("\n")
    for number, cells in reversed(list(table_rows(text))):
        names = _module_names(cells.get("module", ""))
        if module in names:
            others = ", ".join(f"`{name}`" for name in names if name != module)
            parts = BAR.split(lines[number - 1])
            kept = "|".join(f" {others} " if part.strip() == cells["module"] else part for part in parts)
            lines[number - 1 : number] = [kept] if others else []
    return "\n".join(lines)


def table_rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row of each Markdown table: its line, and its cells by the name of their column."""
    lines = _HIDDEN.sub(lambda hidden: "\n" * hidden[0].count("\n"), text).split("\n")
    header: list[str] = []
    for number, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        is_header = is_table_rule(below)
        if not BAR.search(line) or not (header or is_header or line.lstrip().startswith("|")):
            # A row that someone added below a blank line still belongs to the table above.
            header = [] if line.strip() else header
            continue
        cells = table_cells(line)
        names = _column_names(cells)
        if is_header or (not header and cells[0].strip("*` ").lower() == "module"):
            header = names
        elif not is_table_rule(line):
            # A module is "one file and one row", so a row may come with no table around it.
            is_outside_table = not header or ("slots" in header and len(cells) > len(header))
            usual = ["module", "when"] if len(cells) == 2 else _USUAL_COLUMNS
            columns = usual if is_outside_table else header
            yield number, {name: cell for name, cell in zip(columns, cells, strict=False) if name}


def _column_names(cells: list[str]) -> list[str]:
    """Where no column is headed When, the first that is neither the module nor the family says when."""
    names = [cell.strip("*` ").lower() for cell in cells]
    if "slots" in names:
        return names
    names = [_usual_name(name) for name in names]
    others = [at for at, name in enumerate(names) if name not in ("module", "family")]
    if "when" not in names and others:
        names[others[0]] = "when"
    return [name if name not in names[:at] else "" for at, name in enumerate(names)]


def _usual_name(heading: str) -> str:
    if heading.startswith(("module", "file")):
        return "module"
    return "when" if "when" in heading else heading


def _module_names(cell: str) -> list[str]:
    cell = LINK.sub(r"\1", cell)
    names = re.findall("`([^`]+)`", cell) or cell.split(",")
    return [name.strip("* ").lower().removesuffix(".md") for name in names if name.strip("* ")]
