"""The report as CSV, and what the workbook and `--into` share with it."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from deepresearch.base.text import printable
from deepresearch.report.cells import ReportCell
from deepresearch.report.decision import reasons
from deepresearch.report.rows import UNDECLARED, Row
from deepresearch.report.table import Table
from deepresearch.report.values import Quantity, field_label, quantity

_FORMULA_SIGNS = ("=", "+", "-", "@")
_MAX_DIGITS = 15  # Excel's limit.
_NUMBER = re.compile(r"-\d+(?:\.\d+)?")


def render_csv(table: Table) -> bytes:
    """One row for each item. The byte-order mark is what makes Excel read UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows(csv_rows(table))
    return text.getvalue().encode("utf-8-sig")


def status_text(entry: ReportCell) -> str:
    """Return a cell's status and its other marks, as in `answered, archived`."""
    status = "unreadable" if entry.unreadable else entry.cell.status
    return ", ".join(dict.fromkeys([status, *entry.marks]))


def extras_text(row: Row) -> str:
    """Items needn't share their undeclared names, so one column has them all."""
    return "\n".join(f"{entry.field.name}: {entry.text} ({status_text(entry)})" for entry in row.extras)


def ranking_columns(table: Table) -> tuple[list[str], dict[str, list[Any]]]:
    """Return the headings of the columns on the ranking and, by each row's anchor, their values."""
    if not table.ranking:
        return [], {}
    headings = ["rank", "score", "lowest score", "highest score"] if table.outline.preferences else ["rank"]
    decisive: dict[str, list[str]] = defaultdict(list)
    for cell in table.decisive:
        decisive[cell.row.anchor].append(f"{cell.entry.label} ({cell.why})")
    values = {
        item.row.anchor: [
            item.rank,
            *([item.score, *item.score_range] if item.score_range else []),
            " ".join([*([f"Tied at rank {item.rank}."] if item.tied else []), *reasons(item)]),
            "; ".join(decisive[item.row.anchor]),
        ]
        for item in table.ranking
    }
    return _unlike_fields(table, [*headings, "reasons", "could change the winner"]), values


def csv_rows(table: Table) -> Iterator[list[str]]:
    """Scripts may read columns by their place, so new ones go at the end."""
    ranking_headings, ranking_values = ranking_columns(table)
    header = ["item"]
    for field in table.fields:
        header += [field.name, f"{field.name} status", f"{field.name} sources"]
    if table.has_extras:
        header.append(UNDECLARED)
    if table.ranking:
        header += ["criteria", *ranking_headings]
    header += [*(f"{field.name} trust" for field in table.fields), *_unlike_fields(table, ["doubts"])]
    yield [without_formula(name) for name in header]
    for row in table.rows:
        cells = [row.label]
        for entry in row.entries.values():
            original = f", converted from {entry.cell.original}" if entry.cell.original else ""
            yours = f" (you had {entry.contradicted})" if entry.contradicted else ""
            cells += [entry.exported, status_text(entry) + yours + original, " ".join(entry.urls)]
        if table.has_extras:
            cells.append(extras_text(row))
        if table.ranking:
            cells += [table.ranked[row.anchor].outcome, *map(str, ranking_values[row.anchor])]
        cells += [*(entry.trust or "" for entry in row.entries.values()), _doubts_text(row)]
        yield [without_formula(cell) for cell in cells]


def without_formula(text: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would run as a formula. A negative number is safe."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) and not _NUMBER.fullmatch(text) else text


def sheet_number(entry: ReportCell) -> Quantity | None:
    """Return an amount that a spreadsheet can hold exactly, and that is true without a caveat."""
    measured = quantity(entry.field, entry.cell.value)
    return measured if measured and not entry.cell.caveat and abs(measured.amount) < 10**_MAX_DIGITS else None


def _doubts_text(row: Row) -> str:
    return "\n".join(
        f"{entry.field.name}: {why}" for entry in row.entries.values() for why in entry.objections
    )


def _unlike_fields(table: Table, headings: Sequence[str]) -> list[str]:
    """Keep the headings of our own columns apart from a field such as "score"."""
    taken = {name.casefold() for field in table.fields for name in (field.name, field_label(field))}
    return [f"overall {heading}" if heading in taken else heading for heading in headings]
