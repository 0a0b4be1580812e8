"""`report --into`: filling the empty cells of the user's own spreadsheet."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from deepresearch.base.errors import FileError, UsageError
from deepresearch.base.files import create_like, free_name_beside, write_atomic
from deepresearch.base.text import counted, listed, one_line
from deepresearch.formats.table_files import STDIN, markdown_rows, read_input_file
from deepresearch.report.into.csv_file import filled_csv
from deepresearch.report.into.matching import SheetCell, SheetMatch, match_sheet
from deepresearch.report.table import Table


@dataclass(frozen=True)
class Filling:
    match: SheetMatch
    file: Path
    backup: Path | None = None
    would_lose: tuple[str, ...] = ()  # Why `file` is a new one.

    @property
    def data(self) -> dict[str, object]:
        match = self.match
        return {
            "file": self.file,
            "sheet": match.sheet,
            "backup": self.backup,
            "would_lose": self.would_lose,
            "filled": len(match.fills),
            "contradictions": [
                _cell_data(cell)
                | {"yours": cell.theirs, "research": cell.entry.shown, "sources": cell.entry.urls}
                for cell in match.contradictions
            ],
            "left_empty": [_cell_data(cell) | {"reason": why} for cell, why in match.left_empty],
            "items_without_row": match.items_without_row,
            "rows_without_item": match.rows_without_item,
            "fields_without_column": match.fields_without_column,
        }

    @property
    def text(self) -> str:
        match = self.match
        place = f'{self.file}, on the sheet "{match.sheet}"' if match.sheet else self.file
        lines = [f"Filled {counted(len(match.fills), 'empty cell')} in {place}."]
        if self.backup:
            lines.append(f"The file as it was is kept as {self.backup}.")
        if self.would_lose:
            losses = listed(self.would_lose)
            lines.append(f"This is a new file, and yours is unchanged, since saving may lose its {losses}.")
        if match.contradictions:
            lines.append("The research contradicts these values of yours, which are left as they are:")
            lines += map(_contradiction_line, match.contradictions)
        lists = {
            "Filled, but doubted": [str(cell) for cell in match.fills if cell.entry.trust == "doubted"],
            "Left empty": [f"{cell} ({why})" for cell, why in match.left_empty],
            "Items with no row of their own": match.items_without_row,
            "Rows with no item": match.rows_without_item,
            "Fields with no column": match.fields_without_column,
        }
        return "\n".join([*lines, *(f"{title}: {listed(names)}" for title, names in lists.items() if names)])


def fill_spreadsheet(table: Table, path: Path, sheet: str = "", output: Path | None = None) -> Filling:
    """Fill the file and keep a copy, or write the filled one to `output`. If it is full, it is left."""
    if path == STDIN or output == STDIN:
        raise UsageError("usage", "--into fills a file, and can't use standard input or output. Name a file.")
    if output and output.suffix.lower() != path.suffix.lower():
        raise UsageError(
            "usage", f"With --into, --output is a copy of {path.name}. End it with {path.suffix}."
        )
    source = read_input_file(path)
    if not source.is_workbook and markdown_rows(source.text):
        raise FileError("bad_table", path, None, "This is a Markdown table. Give --into a CSV or XLSX file.")
    match = match_sheet(table, source, sheet)
    if output and output.resolve() == path.resolve():
        output = None
    if not match.fills and not output:
        return Filling(match, path)
    would_lose: tuple[str, ...] = ()
    if source.is_workbook:
        from deepresearch.report.into.xlsx_file import filled_workbook  # openpyxl loads slowly.

        content, would_lose = filled_workbook(source, match)
    else:
        content = filled_csv(source, match)
    if output or would_lose:
        target = output or free_name_beside(path, "filled")
        create_like(path, target)
        write_atomic(target.resolve(), content)
        return Filling(match, target, None, would_lose)
    backup = free_name_beside(path, "backup")
    create_like(path, backup)
    write_atomic(backup.resolve(), source.data)
    write_atomic(path.resolve(), content)
    return Filling(match, path, backup)


def _contradiction_line(cell: SheetCell) -> str:
    urls = cell.entry.urls
    found = one_line(cell.entry.shown, 120) + (f" ({urls[0]})" if urls else "")
    return f"  {cell}: you have {one_line(cell.theirs, 80)}, and it found {found}"


def _cell_data(cell: SheetCell) -> dict[str, object]:
    return {"item": cell.item, "field": cell.entry.field.name, "row": cell.line, "column": cell.column + 1}
