"""Which cells of the user's sheet are which cells of the run, and what is to go into each."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from deepresearch.base.errors import FileError
from deepresearch.base.number_formats import CURRENCY_TAG
from deepresearch.base.text import listed, name_key
from deepresearch.formats.ids import item_id, safe_id
from deepresearch.formats.new_entries import known_key
from deepresearch.formats.spreadsheets import SheetLayout, find_layout, is_to_be_found
from deepresearch.formats.table_files import UNSAVED_FORMULA, InputFile, SheetRow
from deepresearch.gate.amounts import plain_digits
from deepresearch.gate.units import conflicting_rate, currencies_in, label_rates, rates_of
from deepresearch.model.plan import Field
from deepresearch.report.agreement import contradicts
from deepresearch.report.cells import ReportCell
from deepresearch.report.rows import Row
from deepresearch.report.sheets import sheet_number
from deepresearch.report.table import Table
from deepresearch.report.values import Quantity
from deepresearch.runs.renamed_fields import field_key


@dataclass(frozen=True)
class SheetCell:
    line: int
    column: int
    heading: str  # With the column's unit, where the sheet has a row of them.
    theirs: str
    item: str
    entry: ReportCell

    def __str__(self) -> str:
        return f"{self.item} / {self.entry.field.name}"

    @property
    def cautions(self) -> list[str]:
        """What a reader of the bare value would miss."""
        cell = self.entry.cell
        corrected = [f"set by {cell.by}: {cell.reason}"] if cell.status == "corrected" else []
        marks = [mark for mark in self.entry.marks if mark != "corrected"]
        return [*corrected, *marks, *(f"doubted: {why}" for why in self.entry.objections)]

    def number(self, number_format: str = "") -> Quantity | None:
        """Return the value as a bare number, unless the units that the column names rule that out."""
        measured, value = sheet_number(self.entry), self.entry.cell.value
        if measured and isinstance(value, dict):
            label = f"{self.heading} {number_format}"
            codes = currencies_named(label)
            if codes and value["currency"] not in codes:
                return None
            if conflicting_rate(rates_of(value.get("per") or ""), label_rates(plain_digits(label))):
                return None
        return measured


@dataclass
class SheetMatch:
    sheet: str
    layout: SheetLayout
    fills: list[SheetCell] = field(default_factory=list)
    contradictions: list[SheetCell] = field(default_factory=list)
    left_empty: list[tuple[SheetCell, str]] = field(default_factory=list)  # With the reason.
    items_without_row: list[str] = field(default_factory=list)
    rows_without_item: list[str] = field(default_factory=list)
    fields_without_column: list[str] = field(default_factory=list)
    size: int = 0  # How many of the run's cells the sheet has a place for.

    def add(self, cell: SheetCell) -> None:
        self.size += 1
        entry = cell.entry
        if entry.gap or entry.cell.status == "imported" or cell.theirs == UNSAVED_FORMULA:
            return
        # A doubted answer is used, with its reason beside the source.
        obstacle = None if entry.weakness == "doubted" else entry.weakness
        if not is_to_be_found(cell.theirs):
            if not obstacle and contradicts(entry.field, cell.theirs, entry.cell.value):
                self.contradictions.append(cell)
        elif obstacle:
            self.left_empty.append((cell, obstacle))
        else:
            self.fills.append(cell)


def match_sheet(table: Table, source: InputFile, sheet: str) -> SheetMatch:
    """Choose the sheet that has the most of the run's cells."""
    matches, errors = [], []
    for grid in source.grids(sheet):
        try:
            if layout := find_layout(source, grid.rows, names=_names(table)):
                matches.append(_match(table, grid.name, layout))
        except FileError as error:  # It may be about a sheet that has nothing to do with the run.
            errors.append(error)
    best = max(matches, key=lambda match: match.size, default=None)
    if best and best.size:
        return best
    if errors:
        raise errors[0]
    problem = (
        f"No table here has the run's items down the side ({listed((row.label for row in table.rows), 3)}) "
        f"and its fields along the top ({listed((column.name for column in table.fields), 3)}). "
        "Spell them as the plan does, or name another run."
    )
    raise FileError("no_matching_table", source.path, None, problem)


def currencies_named(label: str) -> set[str]:
    plain = CURRENCY_TAG.sub(r" \1 ", label).replace("_", " ")
    return {code for mention in currencies_in(plain_digits(plain)) for code in mention.codes}


def _names(table: Table) -> set[str]:
    return {name_key(name) for row in table.rows for name in (row.item.name, *row.item.aliases)}


def _match(table: Table, sheet: str, layout: SheetLayout) -> SheetMatch:
    match = SheetMatch(sheet, layout)
    columns = _columns(table, layout)
    pairs = list(_rows(table, layout))
    claims = Counter(row.anchor for _, row in pairs if row)
    for sheet_row, row in pairs:
        if not row or claims[row.anchor] > 1:
            match.rows_without_item += filter(None, [layout.name_in(sheet_row)])
            continue
        for column, planned in columns.items():
            heading = f"{layout.header.cells[column]} {layout.body.units.get(column, '')}".strip()
            theirs = sheet_row.cells.get(column, "")
            entry = row.entries[planned.name]
            match.add(SheetCell(sheet_row.line, column, heading, theirs, row.label, entry))
    match.items_without_row = [row.label for row in table.rows if claims[row.anchor] != 1]
    match.fields_without_column = [
        planned.name for planned in table.fields if planned not in columns.values() and not planned.manual
    ]
    return match


def _columns(table: Table, layout: SheetLayout) -> dict[int, Field]:
    """Return the field of each column that may be filled, which the user's own may not."""
    headings: dict[str, int] = {}
    for column, text in layout.header.cells.items():
        if column != layout.name_column:
            headings.setdefault(field_key(text), column)
    columns: dict[int, Field] = {}
    for spelling in ("name", "label"):
        for planned in table.fields:
            found = headings.get(field_key(getattr(planned, spelling)))
            if found is not None and planned not in columns.values():
                columns.setdefault(found, planned)
    return {column: planned for column, planned in sorted(columns.items()) if not planned.manual}


def _rows(table: Table, layout: SheetLayout) -> Iterator[tuple[SheetRow, Row | None]]:
    """Find each row's item by its id, its name, an alias, or the id that its name gave before a rename."""
    by_id = {row.item.id: row for row in table.rows}
    by_name: dict[str, list[Row]] = defaultdict(list)
    by_alias: dict[str, list[Row]] = defaultdict(list)
    for row in table.rows:
        by_name[name_key(row.item.name)].append(row)
        for alias in set(map(name_key, row.item.aliases)):
            by_alias[alias].append(row)
    id_columns = [column for column, text in layout.header.cells.items() if known_key(text, "items") == "id"]
    for sheet_row in layout.body.rows:
        name = layout.name_in(sheet_row)
        found = by_name.get(name_key(name)) or by_alias.get(name_key(name), [])
        ids = [safe_id(sheet_row.cells[column]) for column in id_columns if column in sheet_row.cells]
        if len(found) != 1 and name:
            found = [by_id[key] for key in (ids if found else [*ids, item_id(name)]) if key in by_id]
        yield sheet_row, found[0] if found else None
