"""The report as XLSX: typed values on the first sheet, their evidence on the second."""

from __future__ import annotations

import io
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font, NamedStyle, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.writer.excel import ExcelWriter

from deepresearch.base.errors import file_and_line
from deepresearch.base.json_files import FORMAT
from deepresearch.base.text import one_line, xml_safe
from deepresearch.model.cell import Evidence
from deepresearch.model.field_types import field_type
from deepresearch.report.cells import ReportCell, provenance
from deepresearch.report.decision import headline
from deepresearch.report.escape import web_link
from deepresearch.report.ranking import RANKING_RULE, SCORING_RULE
from deepresearch.report.rows import UNDECLARED
from deepresearch.report.sheets import extras_text, ranking_columns, sheet_number, status_text
from deepresearch.report.table import Table
from deepresearch.report.values import field_label, value_text

# Excel's limits.
MAX_TEXT = 32_767
_MAX_LINK_LENGTH = 2_000
_MAX_LINKS = 65_000
_FIRST_YEAR = 1900

_CUT = " … (cut to fit; report.md has all of it)"
# Stands wherever the format asks for the time, so that the same data gives the same bytes.
_EPOCH = datetime(1980, 1, 1)
_STYLES = {
    "value": (Font("Calibri", 11), PatternFill()),
    "header": (Font("Calibri", 11, bold=True), PatternFill("solid", "E8ECEF")),
    "weak": (Font("Calibri", 11), PatternFill("solid", "FDF0D0")),
    "confirmed": (Font("Calibri", 11), PatternFill("solid", "E3F4E6")),
    "gap": (Font("Calibri", 11, italic=True, color="6B7280"), PatternFill()),
}
_TRUST_COLOURS = {"confirmed": "green", "quoted": "plain", "doubted": "amber"}
_EVIDENCE_COLUMNS = {
    "item": 22, "field": 18, "status": 14, "value": 28, "quote": 50, "url": 40, "source": 28, "context": 60,
    "remarks": 40, "trust": 12, "heading": 30,
}  # fmt: skip


def render_xlsx(table: Table) -> bytes:
    book = Workbook(write_only=True)
    book.properties.creator = f"deepresearch, format {FORMAT}"
    book.properties.created = book.properties.modified = _EPOCH
    for name, (font, fill) in _STYLES.items():
        wrapped = Alignment(vertical="top", wrap_text=True)
        book.add_named_style(NamedStyle(f"deepresearch {name}", font=font, fill=fill, alignment=wrapped))
    _add_comparison_sheet(book, table)
    _add_evidence_sheet(book, table)
    _add_criteria_sheet(book, table)
    _add_notes_sheet(book, table)
    draft = io.BytesIO()
    ExcelWriter(book, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1)).save()
    return _without_times(draft)


def put_text(cell: Any, text: str) -> None:
    text = xml_safe(text)
    cell.value = text if len(text) <= MAX_TEXT else text[: MAX_TEXT - len(_CUT)] + _CUT
    cell.data_type = "s"  # Or a leading "=" would make it a formula.


def unit_format(unit: str) -> str:
    """Return the number format that shows a unit after the figure."""
    plain = re.sub(r'["\\]', "", one_line(xml_safe(unit), 80))
    return f'General" {plain}"' if plain else "General"


def sheet_date(entry: ReportCell) -> date | None:
    """Return a whole date that Excel can hold, and that is true without a caveat."""
    if entry.field.type == "date" and re.fullmatch(r"\d{4}-\d\d-\d\d", entry.exported):
        with suppress(ValueError):
            if (day := date.fromisoformat(entry.exported)).year >= _FIRST_YEAR:
                return day
    return None


class _SheetWriter:
    """Rows go to disk as they are added, so a large table takes little memory."""

    def __init__(self, book: Workbook, title: str, header: Sequence[str], widths: Iterable[int]) -> None:
        self.sheet: Any = book.create_sheet(title)
        self.links = 0
        self.rows = 0
        self.sheet.freeze_panes = "B2"
        for number, width in enumerate(widths, 1):
            self.sheet.column_dimensions[get_column_letter(number)].width = width
        self.last_column = get_column_letter(len(header))
        self.add([self.cell(name, "header") for name in header])

    def cell(self, value: object, style: str = "value") -> Any:
        cell = WriteOnlyCell(self.sheet)
        cell.style = f"deepresearch {style}"
        if isinstance(value, str):
            put_text(cell, value)
        else:
            cell.value = value  # type: ignore[assignment]
        return cell

    def link(self, url: str, style: str = "value") -> Any:
        cell, target = self.cell(url, style), web_link(url)
        if target and len(target) <= _MAX_LINK_LENGTH and self.links < _MAX_LINKS:
            cell.hyperlink = target
            self.links += 1
        return cell

    def add(self, values: Iterable[object]) -> None:
        """Add a row of texts and ready cells. An empty text leaves its place blank."""
        cells = [self.cell(value) if value and isinstance(value, str) else value for value in values]
        self.sheet.append([None if cell == "" else cell for cell in cells])
        self.rows += 1
        self.sheet.auto_filter.ref = f"A1:{self.last_column}{self.rows}"


def _add_comparison_sheet(book: Workbook, table: Table) -> None:
    ranking_headings, ranking_values = ranking_columns(table)
    header = ["item", *map(field_label, table.fields)]
    widths = [24, *(44 if field_type(field.type).is_long else 22 for field in table.fields)]
    if table.has_extras:
        header.append(UNDECLARED)
        widths.append(60)
    header += ["marks", *ranking_headings]
    widths += [44, *_ranking_widths(ranking_headings)]
    sheet = _SheetWriter(book, "Comparison", header, widths)
    for row in table.rows_by_rank:
        cells = [row.label, *(_value_cell(sheet, entry) for entry in row.entries.values())]
        if table.has_extras:
            cells.append(extras_text(row))
        marks = (
            f"{entry.label}: {', '.join(entry.warnings)}" for entry in row.entries.values() if entry.warnings
        )
        sheet.add([*cells, "; ".join(marks), *ranking_values.get(row.anchor, ())])


def _value_cell(sheet: _SheetWriter, entry: ReportCell) -> Any:
    """Return a number, a date or a truth value as that. The unit goes in the cell's number format."""
    if entry.gap:
        return sheet.cell(entry.gap_text, "gap")
    value = entry.cell.value
    style = "weak" if entry.warnings else "confirmed" if entry.trust == "confirmed" else "value"
    if entry.cell.caveat:
        return sheet.cell(entry.shown, style)
    if isinstance(value, bool):
        return sheet.cell(value, style)
    if measured := sheet_number(entry):
        cell = sheet.cell(measured.amount, style)
        cell.number_format = unit_format(measured.unit)
        return cell
    if day := sheet_date(entry):
        return sheet.cell(day, style)
    return sheet.link(entry.text, style) if entry.field.type == "url" else sheet.cell(entry.text, style)


def _add_evidence_sheet(book: Workbook, table: Table) -> None:
    sheet = _SheetWriter(book, "Evidence", list(_EVIDENCE_COLUMNS), _EVIDENCE_COLUMNS.values())
    for row in table.rows:
        for entry in row.all_entries:
            notes = [("Gap", entry.gap_reason), *entry.remarks]
            notes.append(("Unchecked leads", " ".join(entry.cell.leads)))
            remarks = "\n".join(f"{name}: {text}" for name, text in notes if text)
            about = [row.label, entry.field.name, status_text(entry)]
            quotes = list(_values_with_quotes(entry))
            for value, piece in quotes:
                source = ", ".join(filter(None, [piece.title, provenance(piece)]))
                quoted = [piece.quote, sheet.link(piece.url), source, piece.context]
                sheet.add([*about, value, *quoted, remarks, entry.trust, piece.heading])
            if not quotes:
                sheet.add([*about, entry.exported, "", "", "", "", remarks, entry.trust])


def _values_with_quotes(entry: ReportCell) -> Iterator[tuple[str, Evidence]]:
    yield from ((entry.exported, piece) for piece in entry.cell.evidence)
    for candidate in entry.cell.candidates:
        yield from ((value_text(entry.field, candidate.value), piece) for piece in candidate.evidence)


def _add_criteria_sheet(book: Workbook, table: Table) -> None:
    if not table.ranking:
        return
    names = [one.heading for one in table.ranking[0].judgements]
    headings, values = ranking_columns(table)
    widths = [24, 12, *[30] * len(names), *_ranking_widths(headings)]
    sheet = _SheetWriter(book, "Criteria", ["item", "outcome", *names, *headings], widths)
    for ranked in table.ranking:
        judgements = (f"{one.grade}: {one.text}" for one in ranked.judgements)
        sheet.add([ranked.row.label, ranked.outcome, *judgements, *values[ranked.row.anchor]])


def _ranking_widths(headings: Sequence[str]) -> list[int]:
    return [14 if heading.endswith(("rank", "score")) else 60 for heading in headings]


def _add_notes_sheet(book: Workbook, table: Table) -> None:
    sheet = _SheetWriter(book, "Notes", ["kind", "subject", "note"], [16, 44, 90])
    sheet.add(["topic", table.outline.topic, table.outline.question or table.outline.purpose])
    if ranking := table.ranking:
        rules = [RANKING_RULE if table.outline.criteria else "", SCORING_RULE if ranking[0].parts else ""]
        sheet.add(["ranking", headline(ranking), " ".join(rules).strip()])
    if table.summary:
        sheet.add(["summary", "summary.md", table.summary])
    for problem in table.problems:
        sheet.add(["file left out", file_and_line(problem.file, problem.line), problem.message])
    for tag, meaning in table.legend.items():
        if colour := _TRUST_COLOURS.get(tag):
            sheet.add(["trust", tag, f"{meaning} ({colour} in the comparison)"])
        else:
            sheet.add(["mark", tag, meaning])
    for field in table.fields:
        sheet.add(["field", field.name, field.description])
    for row in table.rows:
        for page in row.unreachable:
            sheet.add(["unreachable", page.url, f"{row.label}: {page.cause}"])
    for row in table.rows:
        for url in row.sources:
            sheet.add(["unchecked source", url, row.label])


def _without_times(draft: io.BytesIO) -> bytes:
    final = io.BytesIO()
    with ZipFile(draft) as dated, ZipFile(final, "w") as plain:
        for name in dated.namelist():
            member = ZipInfo(name, _EPOCH.timetuple()[:6])
            member.compress_type, member.create_system = ZIP_DEFLATED, 0
            with dated.open(name) as source, plain.open(member, "w") as target:
                shutil.copyfileobj(source, target)
    return final.getvalue()
