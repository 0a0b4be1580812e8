"""Filling a workbook, and finding what of it openpyxl can't be trusted to save again."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from zipfile import ZipFile

import openpyxl
from openpyxl.cell import MergedCell
from openpyxl.comments import Comment
from openpyxl.styles.numbers import is_date_format

from deepresearch.base.errors import FileError
from deepresearch.base.number_formats import format_codes
from deepresearch.base.text import one_line, xml_safe
from deepresearch.formats.table_files import DAMAGE, InputFile
from deepresearch.report.cells import provenance
from deepresearch.report.into.matching import SheetCell, SheetMatch
from deepresearch.report.workbook import MAX_TEXT, put_text, sheet_date, unit_format

# Parts of a workbook that are saved again, or that Excel makes anew.
_KEPT_PARTS = re.compile(
    r"\[Content_Types\]\.xml|.*\.rels|.*/|docProps/.*|xl/(workbook|styles|sharedStrings|calcChain)\.xml"
    r"|xl/(theme|worksheets|tables|printerSettings|persons|externalLinks)/.*|xl/comments.*|.*\.vml"
)
_PART_NAMES = {
    "chart": "charts", "media": "pictures", "pivot": "pivot tables", "slicer": "slicers", "vba": "macros",
    "threadedComment": "threaded comments", "ctrlProp": "form controls", "activeX": "form controls",
    "embedding": "embedded files", "drawing": "drawings", "connections": "data connections",
    "queryTable": "data connections", "metadata": "dynamic arrays", "featurePropertyBag": "checkboxes",
}  # fmt: skip
_SHEET_FEATURES = {
    b"sparklineGroup": "sparklines",
    b"x14:conditionalFormatting": "newer conditional formats",
    b"x14:dataValidation": "drop-down lists from other sheets",
    b"<protectedRange": "protected ranges",
}


def filled_workbook(source: InputFile, match: SheetMatch) -> tuple[bytes, tuple[str, ...]]:
    """Return the filled workbook, and the names of what it may have lost."""
    has_macros = source.path.suffix.lower() == ".xlsm"
    saved = io.BytesIO()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about the losses that are found below.
            book = openpyxl.load_workbook(io.BytesIO(source.data), rich_text=True, keep_vba=has_macros)
            _fill(book[match.sheet], match)
            book.calculation.fullCalcOnLoad = True
            book.save(saved)
    except DAMAGE:
        problem = "This workbook can be read but not saved again. Open it, and save it as XLSX or CSV."
        raise FileError("bad_table", source.path, None, problem) from None
    return saved.getvalue(), tuple(dict.fromkeys(_losses(source.data)))


def _fill(sheet: Any, match: SheetMatch) -> None:
    for fill in list(match.fills):
        cell = sheet.cell(fill.line, fill.column + 1)
        # Both look empty, and the value would replace the formula or stand for other items too.
        is_merged = isinstance(cell, MergedCell) or cell.coordinate in sheet.merged_cells
        if is_merged or cell.data_type == "f":
            match.fills.remove(fill)
            match.left_empty.append((fill, "a merged cell" if is_merged else "a formula"))
            continue
        _put_value(cell, fill)
        note = "\n\n".join(filter(None, [cell.comment and cell.comment.text, _source_note(fill)]))
        author = cell.comment.author if cell.comment else "deepresearch"
        cell.comment = Comment(note[:MAX_TEXT], author, height=180, width=420)


def _put_value(cell: Any, fill: SheetCell) -> None:
    """Write a number or a date as that where the cell's format would show it truly, and otherwise text."""
    entry, number_format = fill.entry, cell.number_format
    measured = fill.number(number_format)
    is_general = number_format.lower() == "general"
    if measured and number_format != "@" and not is_date_format(number_format):
        is_percent = "%" in format_codes(number_format)
        if not is_percent or measured.unit.casefold() in ("%", "percent"):
            cell.value = float(Decimal(str(measured.amount)) / 100) if is_percent else measured.amount
            if is_general and measured.unit.casefold() not in fill.heading.casefold():
                cell.number_format = unit_format(measured.unit)
            return
    if (is_general or is_date_format(number_format)) and (day := sheet_date(entry)):
        cell.value = day
    else:
        put_text(cell, entry.exported)


def _source_note(fill: SheetCell) -> str:
    lines = [fill.entry.shown if len(fill.entry.shown) < 200 else "", *fill.cautions]
    for piece in fill.entry.cell.evidence:
        lines += f'"{one_line(piece.quote, 500)}"', piece.url, provenance(piece)
    return xml_safe("\n".join(filter(None, lines)))


def _losses(data: bytes) -> Iterator[str]:
    """Any part that isn't known to survive counts as lost."""
    with ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                content = archive.read(name)
                yield from (words for mark, words in _SHEET_FEATURES.items() if mark in content)
            # Some programs give every sheet a drawing with nothing in it.
            is_blank = name.startswith("xl/drawings/") and b"Anchor" not in archive.read(name)
            if not _KEPT_PARTS.fullmatch(name) and not is_blank:
                yield next((words for word, words in _PART_NAMES.items() if word in name), "custom data")
