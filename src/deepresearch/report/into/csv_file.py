"""Filling a CSV file. Every other character stays as it was, with its quoting, line ends and encoding."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from deepresearch.base.encoding import decode_file
from deepresearch.base.files import encoded_like
from deepresearch.base.text import one_line
from deepresearch.formats.spreadsheets import SOURCE_SUFFIX
from deepresearch.formats.table_files import InputFile, csv_separator
from deepresearch.report.into.matching import SheetCell, SheetMatch, currencies_named
from deepresearch.report.sheets import without_formula
from deepresearch.report.values import plain_number

_LINE_END = r"\r\n?|\n"


def filled_csv(source: InputFile, match: SheetMatch) -> bytes:
    """Each filled column gets one for its sources, after all the others so that none of the user's moves."""
    old, separator = decode_file(source.data), csv_separator(source.text, source.path)
    records = list(_records(old.text, separator))
    header = match.layout.header
    columns = {text: column for column, text in header.cells.items()}
    width = max(len(fields) for line, fields, _ in records if line >= header.line)
    changes: dict[int, dict[int, str]] = defaultdict(dict)
    for column in sorted({cell.column for cell in match.fills}):
        heading = header.cells[column] + SOURCE_SUFFIX
        if heading not in columns:
            columns[heading], width = width, width + 1
            changes[header.line][columns[heading]] = heading
    rows = {row.line: row for row in match.layout.body.rows}
    for cell in match.fills:
        source_column = columns[header.cells[cell.column] + SOURCE_SUFFIX]
        earlier = rows[cell.line].cells.get(source_column, "")
        sources = " ".join(url for url in cell.entry.urls if url not in earlier)
        changes[cell.line][cell.column] = _text(cell, match)
        changes[cell.line][source_column] = one_line(
            "; ".join(filter(None, [earlier, sources, *cell.cautions]))
        )
    parts: list[str] = []
    for line, fields, ending in records:
        if line in changes or (line > header.line and len(fields) > 1) or line in rows:
            fields += [""] * (width - len(fields))
        for column, text in changes.get(line, {}).items():
            fields[column] = _quoted(without_formula(text), separator)
        parts += separator.join(fields), ending
    text = "".join(parts)
    data = encoded_like(source.data, text, old.encoding)
    # Where the old encoding lacks a letter, the byte-order mark makes Excel read the file as UTF-8.
    return data if data.decode(old.encoding, "replace") == text else text.encode("utf-8-sig")


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str], str]]:
    """Yield each record's first line, its fields as they are written, and its line end."""
    mark = re.escape(separator)
    pattern = re.compile(rf'((?: *"(?:[^"]|"")*+")?[^{mark}\r\n]*)({mark}|{_LINE_END}|\Z)')
    line, fields = 1, []
    for found in pattern.finditer(text):
        fields.append(found[1])
        if found[2] != separator:
            lines_inside = len(re.findall(_LINE_END, separator.join(fields)))
            yield line, fields, found[2]
            line, fields = line + lines_inside + 1, []
        if not found[2]:
            return


def _text(cell: SheetCell, match: SheetMatch) -> str:
    """Write a bare number where the heading or the user's own values show that the column has those."""
    theirs = [row.cells[cell.column] for row in match.layout.body.rows if cell.column in row.cells]
    figures = [text for text in theirs if re.fullmatch(r"-?[\d.,]+", text)]
    measured, field = cell.number(), cell.entry.field
    if isinstance(cell.entry.cell.value, dict):
        is_bare = bool(currencies_named(cell.heading))
    else:
        is_bare = bool(figures) or field.unit.casefold() in cell.heading.casefold()
    if not measured or not is_bare:
        return cell.entry.exported
    digits = plain_number(measured.amount)
    has_decimal_commas = any(re.search(r",\d\d?$", text) for text in figures)
    return digits.replace(".", ",") if has_decimal_commas else digits


def _quoted(text: str, separator: str) -> str:
    if re.search(rf'[{re.escape(separator)}"\r\n]', text):
        return '"' + text.replace('"', '""') + '"'
    return text
