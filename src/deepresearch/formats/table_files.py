"""The rows of a CSV, TSV or XLSX file, as the text that a spreadsheet shows."""

from __future__ import annotations

import csv
import io
import re
import sys
import warnings
import zipfile
import zlib
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from deepresearch.base.encoding import decode_file
from deepresearch.base.errors import FileError, Finding, UsageError
from deepresearch.base.files import read_bytes, text_of_file
from deepresearch.base.number_formats import shown
from deepresearch.base.text import listed, name_key, printable, unix_lines
from deepresearch.formats.field_layouts import MAX_FIELDS
from deepresearch.formats.markdown import is_table_rule, table_cells
from deepresearch.formats.new_entries import EntryKind, known_key
from deepresearch.formats.outline import MAX_ITEMS
from deepresearch.formats.yaml_file import MAX_BYTES

MAX_CELLS = 500_000
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u2060"))
MAX_UNPACKED_BYTES = 32 * 1024 * 1024
_MAX_LINES = 10 * MAX_ITEMS  # An entry may take several lines.
_MAX_ROWS = 1_048_576  # Excel's own limit.
# openpyxl has no error of its own for a damaged file. These are what its parsers let through.
DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, ValueError, TypeError, SyntaxError,
    AttributeError, ArithmeticError, RuntimeError,
)  # fmt: skip
STDIN = Path("-")
UNSAVED_FORMULA = "=…"
_OLD_OR_LOCKED_WORKBOOK = b"\xd0\xcf\x11\xe0"


@dataclass
class SheetRow:
    line: int
    cells: dict[int, str]  # By column, from 0. Empty cells are left out.
    # The empty cells that a merged cell covers, with its text.
    merged: dict[int, str] = field(default_factory=dict)
    is_emphasised: bool = False  # Its first cell is bold.


@dataclass
class Grid:
    """A CSV file, or one sheet of a workbook."""

    rows: list[SheetRow]
    name: str = ""
    unsaved_formulas: list[tuple[int, str]] = field(default_factory=list)  # Their lines and coordinates.

    @property
    def is_table(self) -> bool:
        return len(self.rows) > 1 and any(len(row.cells) > 1 for row in self.rows)


@dataclass
class InputFile:
    path: Path
    data: bytes
    notes: list[Finding] = field(default_factory=list)  # What was left out, or read in one of two ways.

    def note(self, code: str, line: int | None, message: str) -> None:
        self.notes.append(Finding("warning", code, str(self.path), line, message))

    @property
    def is_workbook(self) -> bool:
        return self.data.startswith(b"PK\x03\x04")

    @cached_property
    def text(self) -> str:
        if "\0" in decode_file(self.data).text or self.data.startswith((_OLD_OR_LOCKED_WORKBOOK, b"%PDF-")):
            problem = "This is neither text nor an XLSX workbook. Save it as CSV or XLSX, with no password."
            raise FileError("bad_table", self.path, None, problem)
        text = unix_lines(text_of_file(self.data, self.path).text)
        # Text pasted from a chat or a terminal brings code fences and colour codes.
        return re.sub(r"(?m)^```\w*[ \t]*$|\x1b\[[\d;]*m", "", text.lstrip("\ufeff"))

    def grids(self, sheet: str = "") -> list[Grid]:
        """Return the file's sheets, or only the one that is named."""
        if self.is_workbook:
            grids = _workbook_sheets(self.data, self.path)
        else:
            grids = [Grid(markdown_rows(self.text) or _csv_rows(self.text, self.path))]
        named = [grid for grid in grids if not sheet or name_key(grid.name) == name_key(sheet)]
        if sheet and not named:
            choices = listed(grid.name for grid in grids)
            fix = f"It has {choices}." if choices else "Leave out --sheet."
            raise UsageError(
                "unknown_sheet", f'{self.path} has no sheet "{sheet}" with anything in it. {fix}'
            )
        return named

    def rows(self, kind: EntryKind, sheet: str = "") -> list[SheetRow]:
        """Return the table's rows. Of several sheets, a cover or a page of notes is passed over."""

        def likeness_to_a_table(grid: Grid) -> tuple[bool, bool]:
            texts = (text for row in grid.rows[:20] for text in row.cells.values())
            return grid.is_table, any(known_key(text, kind) == "name" for text in texts)

        grids = self.grids(sheet)
        chosen = max(grids, key=likeness_to_a_table, default=Grid([]))
        for line, coordinate in chosen.unsaved_formulas:
            problem = f"The formula in {coordinate} has no saved value. Open the workbook, and save it again."
            raise FileError("bad_table", self.path, line, problem)
        if others := [f'"{grid.name}"' for grid in grids if grid is not chosen and grid.is_table]:
            problem = f'Only the sheet "{chosen.name}" was read. There is also a table on {listed(others)}.'
            self.note("other_sheets", None, f"{problem} `new --from` takes another with --sheet NAME.")
        return chosen.rows


def read_input_file(path: Path) -> InputFile:
    data = sys.stdin.buffer.read(MAX_BYTES + 1) if path == STDIN else read_bytes(path, MAX_BYTES)
    if len(data) > MAX_BYTES:
        raise FileError("too_large", path, None, f"The input is over {MAX_BYTES:,} bytes. Split or trim it.")
    return InputFile(path, data)


def refuse_long_list(source: InputFile, kind: EntryKind, count: int | None = None) -> None:
    """Refuse more entries than a plan may have. With no `count` yet, go by the lines, which is quick."""
    limit = MAX_ITEMS if kind == "items" else MAX_FIELDS
    if count is None:
        filled_lines = re.finditer(rb"[\w\x80-\xff][^\r\n]*", b"" if source.is_workbook else source.data)
        is_too_long = next(islice(filled_lines, _MAX_LINES, None), None) is not None
    else:
        is_too_long = count > limit
    if is_too_long:
        problem = f"This is too long: a run may have {limit:,} {kind}. Split them among several runs."
        raise FileError(f"too_many_{kind}", source.path, None, problem)


def csv_separator(text: str, path: Path) -> str:
    """Return the separator that the file declares, or else the one that gives the most regular table."""
    if declared := _SEPARATOR_LINE.match(text):
        return declared[1]
    return max("\t;,|", key=lambda mark: (_regularity(text, mark), mark == _usual_separator(path)))


def visible(text: str) -> str:
    """Return a cell or a line without the characters that pasting brings along unseen."""
    return printable(text).translate(_INVISIBLE).replace("\xa0", " ").strip()


def _make_row(line: int, texts: list[str]) -> SheetRow:
    return SheetRow(line, {column: text for column, text in enumerate(map(visible, texts)) if text})


def markdown_rows(text: str) -> list[SheetRow]:
    """Return the rows of the first Markdown table, if there is one."""
    lines = text.split("\n")
    rule = next((index for index, line in enumerate(lines) if index and is_table_rule(line)), None)
    if rule is None:
        return []
    rows: list[SheetRow] = []
    for index in range(rule - 1, len(lines)):
        if "|" not in lines[index]:
            break
        if index != rule:
            rows.append(_make_row(index + 1, [text.strip("*`") for text in table_cells(lines[index])]))
    return [row for row in rows if row.cells]


def _too_many_cells(path: Path) -> FileError:
    problem = f"The table has more than {MAX_CELLS:,} cells. Copy the part that matters into a new file."
    return FileError("too_large", path, None, problem)


def _csv_rows(text: str, path: Path) -> list[SheetRow]:
    """Return the rows that hold anything."""
    separator = csv_separator(text, path)
    if declared := _SEPARATOR_LINE.match(text):
        text = text[declared.end() - 1 :]
    if text.count(separator) + text.count("\n") > 10 * MAX_CELLS:
        raise _too_many_cells(path)
    rows, line = [], 1
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for texts in reader:
            rows.append(_make_row(line, texts))
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileError("bad_table", path, line, f"This is not CSV ({error}). Check its quotes.") from None
    if rows and _ends_inside_quotes(text, separator):
        raise FileError("bad_table", path, rows[-1].line, "A quote is left open in this row. Close it.")
    return [row for row in rows if row.cells]


def _usual_separator(path: Path) -> str:
    return "\t" if path.suffix.lower() == ".tsv" else ","


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """Return how many of the first rows share one width above 1, and that width."""
    sample = csv.reader(io.StringIO(text[:50_000]), delimiter=separator, skipinitialspace=True)
    widths = Counter(len(texts) for texts in sample if "".join(texts).strip())
    split = {width: rows for width, rows in widths.items() if width > 1}
    if separator == "|" and widths[1] > sum(split.values()):
        return 0, 0
    return max(((rows, width) for width, rows in split.items()), default=(0, 0))


def _ends_inside_quotes(text: str, separator: str) -> bool:
    *_, last = csv.reader(io.StringIO(f"{text}\nend"), delimiter=separator, skipinitialspace=True)
    return last != ["end"]


def _workbook_sheets(data: bytes, path: Path) -> list[Grid]:
    """Return each visible sheet that has any rows, starting with the sheet that was left open."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # zipfile never unpacks more than the size that a member declares.
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            problem = f"The workbook unpacks to {unpacked:,} bytes, and the limit is {MAX_UNPACKED_BYTES:,}."
            raise FileError("too_large", path, None, f"{problem} Copy the table into a new workbook.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions, which aren't read.
            pairs = zip(_sheets(data, values=True), _sheets(data, values=False), strict=True)
            return [grid for values, formulas in pairs if (grid := _grid(values, formulas, path)).rows]
    except DAMAGE:
        problem = "This is not an XLSX workbook, or it is damaged. Open it, and save it as XLSX or CSV."
        raise FileError("bad_table", path, None, problem) from None


def _sheets(data: bytes, values: bool) -> list[Any]:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=values, keep_links=False)
    sheets: list[Any] = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs declare a wrong size.
    return sorted(sheets, key=lambda sheet: sheet is not book.active)


def _grid(values: Any, formulas: Any, path: Path) -> Grid:
    grid, seen = Grid([], values.title), 0
    for line, (cells, sources) in enumerate(zip(values.rows, formulas.rows, strict=False), 1):
        seen += len(cells)
        if seen > MAX_CELLS or line > _MAX_ROWS:
            raise _too_many_cells(path)
        texts = [shown(cell.value, cell.number_format or "") for cell in cells]
        for column, (cell, source) in enumerate(zip(cells, sources, strict=False)):
            if source.data_type == "f" and cell.value is None and cell.data_type != "str":
                grid.unsaved_formulas.append((line, source.coordinate))
                texts[column] = UNSAVED_FORMULA
        row = _make_row(line, texts)
        if row.cells:
            first = cells[min(row.cells)]
            row.is_emphasised = bool(first.font and first.font.b)
            grid.rows.append(row)
    _note_merges(grid.rows, values, path)
    return grid


def _note_merges(rows: list[SheetRow], sheet: Any, path: Path) -> None:
    """Give each row the text of the merged cells that reach into it."""
    from openpyxl.utils import range_boundaries

    # openpyxl lists merges only where it loads a whole sheet, and then makes a cell for all that they cover.
    with sheet._get_source() as source:
        ranges = re.findall(rb"<(?:\w+:)?mergeCell\s+ref=[\"']([A-Z]+\d+:[A-Z]+\d+)", source.read())
    lines, covered = [row.line for row in rows], 0
    width = max((max(row.cells) + 1 for row in rows), default=0)
    for reference in ranges:
        left, top, right, bottom = (bound or 0 for bound in range_boundaries(reference.decode()))
        inside = rows[bisect_left(lines, top) : bisect_right(lines, bottom)]
        if not inside or inside[0].line != top or left - 1 not in inside[0].cells:
            continue
        columns = range(left - 1, min(right, width))
        covered += len(inside) * len(columns)
        if covered > MAX_CELLS:
            raise _too_many_cells(path)
        for row in inside:
            row.merged |= {column: inside[0].cells[left - 1] for column in columns if column not in row.cells}
