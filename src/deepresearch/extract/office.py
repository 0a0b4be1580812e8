"""Reading Word, Excel and PowerPoint files. Each becomes simple HTML, which is read like a page's."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator
from html import escape
from io import BytesIO
from typing import Any
from zipfile import BadZipFile, ZipFile

from lxml import etree

from deepresearch.base.clock import stamp
from deepresearch.base.errors import RequestFailed
from deepresearch.base.number_formats import shown
from deepresearch.base.text import one_line
from deepresearch.extract.html_text import marked_text
from deepresearch.extract.text import first_heading
from deepresearch.model.page import EXTRACTION, Page

MAX_CELLS = 100_000
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_STYLES = "r.NotShown => span[hidden='']\np[style-name='Title'] => h1:fresh"


def read_office(data: bytes, url: str, max_bytes: int) -> Page | None:
    """Return the text of a DOCX, XLSX or PPTX file, or None for another kind of archive."""
    try:
        archive = ZipFile(BytesIO(data))
    except (BadZipFile, ValueError, NotImplementedError):
        return None
    folders = {name.partition("/")[0] for name in archive.namelist()}
    kind = next((folder for folder in _READERS if folder in folders), None)
    if kind is None or "[Content_Types].xml" not in folders:
        return None
    # No more of an entry is unpacked than the size that it states.
    if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
        problem = f"This file unpacks to over {max_bytes:,} bytes. Raise DEEPRESEARCH_FETCH_MB to read it."
        raise RequestFailed("too_large", problem)
    try:
        with warnings.catch_warnings(action="ignore"):
            html = "".join(_READERS[kind](_repacked(archive)))
    except Exception as error:  # noqa: BLE001 - the libraries have no error of their own for a damaged file.
        problem = f"This Office file is damaged ({one_line(str(error), 100)}). Look for another copy."
        raise RequestFailed("bad_document", problem) from None
    text, links = marked_text(html, url)
    if not re.search(r"\w", re.sub(r"(?m)^## (Slide \d+|Sheet: .*)$|⟦unread: [^⟧]*⟧", "", text)):
        raise RequestFailed("no_text", "This Office file has no text, and pictures are not read.")
    return Page(
        url=url,
        text=text,
        fetched_at=stamp(),
        title=first_heading(text, "#|###"),  # A slide's title is at the third level.
        rung="document",
        links=links,
        extraction=EXTRACTION,
    )


def _repacked(archive: ZipFile) -> BytesIO:
    """Return a copy whose entries are no larger than they state, with Word's hidden runs in a style."""
    copy = BytesIO()
    with ZipFile(copy, "w") as packed:
        for entry in archive.infolist():
            with archive.open(entry) as source:
                content = source.read(entry.file_size)
            if entry.filename.startswith("word/") and b":vanish" in content:
                content = _with_hidden_style(content)
            packed.writestr(entry.filename, content)
    return copy


def _with_hidden_style(xml: bytes) -> bytes:
    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False))
    for properties in root.iterfind(f".//{_WORD}r/{_WORD}rPr"):
        if _is_hidden_run(properties.getparent()):
            properties.insert(0, etree.Element(f"{_WORD}rStyle", {f"{_WORD}val": "NotShown"}))
    return etree.tostring(root)


def _is_hidden_run(run: Any) -> bool:
    flag = run.find(f"{_WORD}rPr/{_WORD}vanish")
    return flag is not None and flag.get(f"{_WORD}val") not in ("0", "false")


def _unread(what: str) -> str:
    return f'<span data-unread="{escape(one_line(what, 120))}"></span>'


def _hidden(html: str, is_hidden: bool = True, tag: str = "span") -> str:
    return f"<{tag} hidden>{html}</{tag}>" if is_hidden and html else html


def _table(rows: list[list[str]]) -> str:
    lines = (f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    return f"<table>{''.join(lines)}</table>"


def _word_html(file: BytesIO) -> Iterator[str]:
    import mammoth

    def picture(image: Any) -> list[Any]:
        what = one_line(f"picture {image.alt_text or ''}", 120)
        return [mammoth.html.element("img", {"data-unread": what})]

    yield mammoth.convert_to_html(
        file, style_map=_WORD_STYLES, convert_image=picture, include_embedded_style_map=False
    ).value
    # The library leaves out page headers and footers, which may say "Draft" or how long prices hold.
    archive = ZipFile(file)
    margins: dict[str, None] = {}
    for name in archive.namelist():
        if re.fullmatch(r"word/(header|footer)\d*\.xml", name):
            root = etree.fromstring(archive.read(name), etree.XMLParser(resolve_entities=False))
            for paragraph in root.iter(f"{_WORD}p"):
                runs = paragraph.iterfind(f".//{_WORD}r")
                seen = (run for run in runs if not _is_hidden_run(run))
                margins["".join(run.findtext(f"{_WORD}t") or " " for run in seen).strip()] = None
        elif re.fullmatch(r"word/(charts/chart|diagrams/data)\d*\.xml", name):
            yield f"<p>{_unread('chart or diagram')}</p>"
    if lines := [line for line in margins if line and not line.isdecimal()]:
        yield "<h2>Page headers and footers</h2>" + "".join(f"<p>{escape(line)}</p>" for line in lines)


def _excel_html(file: BytesIO) -> Iterator[str]:
    from openpyxl import load_workbook

    values, formulas = load_workbook(file, data_only=True), load_workbook(file)
    room = MAX_CELLS
    for sheet in values.worksheets:
        # Its public iterators visit every place up to the last used one, which may be billions.
        cells = sorted(formulas[sheet.title]._cells.items())
        places = [place for place, cell in cells if cell.value is not None]
        yield f"<h2>Sheet: {escape(sheet.title)}</h2>"
        yield from _sheet_tables(sheet, places[:room])
        if len(places) > room:
            yield f"<p>{_unread(f'{len(places) - room:,} more cells')}</p>"
        room = max(0, room - len(places))


def _sheet_tables(sheet: Any, places: list[tuple[int, int]]) -> Iterator[str]:
    """Yield a table for each block of rows. A line above a block, such as its title, is not its header."""
    hidden_columns = {
        number
        for columns in sheet.column_dimensions.values()
        if columns.hidden
        for number in range(columns.min, columns.max + 1)
    }
    rows: dict[int, dict[int, str]] = {}
    for row, column in places:
        is_hidden = sheet.sheet_state != "visible" or sheet.row_dimensions[row].hidden
        html = _cell_html(sheet.cell(row, column))
        rows.setdefault(row, {})[column] = _hidden(html, is_hidden or column in hidden_columns)
    alone = {row for row, cells in rows.items() if len(cells) == 1}
    for span in sheet.merged_cells.ranges:
        if html := rows.get(span.min_row, {}).get(span.min_col, ""):
            for row, column in span.cells:
                if row in rows:
                    rows[row][column] = html
    blocks: list[list[dict[int, str]]] = [[]]
    for row, cells in rows.items():
        # After a gap, a row with figures goes on under the same header.
        has_figures = any(sheet.cell(row, column).data_type == "n" for column in cells)
        if row - 1 not in rows and not has_figures:
            blocks.append([])
        if row in alone and not blocks[-1]:
            blocks[-1:] = [[{0: next(iter(cells.values()))}], []]
        else:
            blocks[-1].append(cells)
    for block in filter(None, blocks):
        columns = sorted({column for cells in block for column in cells})
        table = [[cells.get(column, "") for column in columns] for cells in block]
        yield _table(table) if len(columns) > 1 else "".join(f"<p>{line[0]}</p>" for line in table)


def _cell_html(cell: Any) -> str:
    if cell.value is None:
        return _unread("formula with no saved result")
    html = escape(shown(cell.value, cell.number_format, grouped=True))
    if cell.font and cell.font.strike:
        html = f"<s>{html}</s>"
    return f"{html} (note: {escape(cell.comment.text)})" if cell.comment else html


def _powerpoint_html(file: BytesIO) -> Iterator[str]:
    from pptx import Presentation

    for number, slide in enumerate(Presentation(file).slides, 1):
        title = slide.shapes.title
        html = f"<h3>{escape(title.text_frame.text)}</h3>" if title is not None else ""
        html += "".join(_shapes_html([shape for shape in slide.shapes if shape != title]))
        yield f"<h2>Slide {number}</h2>{_hidden(html, slide.element.get('show') in ('0', 'false'), 'div')}"
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes is not None and notes.text.strip():
            yield f"<p>Speaker's notes: {escape(notes.text)}</p>"


def _shapes_html(shapes: list[Any]) -> Iterator[str]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if hasattr(shape, "shapes"):
            html = "".join(_shapes_html(list(shape.shapes)))
        elif shape.has_text_frame:
            html = _frame_html(shape.text_frame)
        elif getattr(shape, "has_table", False):
            html = _slide_table(shape.table)
        elif getattr(shape, "has_chart", False):
            html = _chart_html(shape.chart)
        elif shape.element.tag.endswith("}cxnSp"):  # A line between two shapes.
            continue
        else:
            description = "".join(shape.element.xpath("./*/p:cNvPr/@descr"))
            html = f"<p>{_unread(f'picture or diagram {description}')}</p>"
        yield _hidden(html, bool(shape.element.xpath("./*/p:cNvPr[@hidden='1']")), "div")


def _frame_html(frame: Any, tag: str = "p") -> str:
    paragraphs = []
    for paragraph in frame.paragraphs:
        html = ""
        for run in paragraph._p.content_children:  # Unlike `runs`, these have the line breaks.
            text = escape(run.text).replace("\v", "<br>")
            if run.xpath("a:rPr[@strike != 'noStrike']"):
                text = f"<s>{text}</s>"
            html += f"<sup>{text}</sup>" if run.xpath("a:rPr[@baseline > 0]") else text
        paragraphs.append(f"<{tag}>{html}</{tag}>")
    return "".join(paragraphs)


def _slide_table(table: Any) -> str:
    def cell_html(cell: Any) -> str:
        spans = f' colspan="{cell.span_width}" rowspan="{cell.span_height}"' if cell.is_merge_origin else ""
        return "" if cell.is_spanned else f"<td{spans}>{_frame_html(cell.text_frame, 'div')}</td>"

    rows = (f"<tr>{''.join(map(cell_html, row.cells))}</tr>" for row in table.rows)
    return f"<table>{''.join(rows)}</table>"


def _chart_html(chart: Any) -> str:
    """Return the figures behind a chart, where they are by category."""
    try:
        plots = [plot for plot in chart.plots if plot.categories]
        tables = [
            [["Chart", *map(escape, plot.categories)]]
            + [[escape(series.name), *(shown(n, "") for n in series.values)] for series in plot.series]
            for plot in plots
        ]
    except (ValueError, NotImplementedError):  # A kind of chart that the library doesn't know.
        tables = []
    return "".join(map(_table, tables)) or f"<p>{_unread('chart')}</p>"


# By the folder in which each kind of file keeps its content.
_READERS: dict[str, Callable[[BytesIO], Iterator[str]]] = {
    "word": _word_html,
    "xl": _excel_html,
    "ppt": _powerpoint_html,
}
