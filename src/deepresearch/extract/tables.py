"""Which tables contain data, and how their cells fall into a grid."""

from __future__ import annotations

import re
from collections.abc import Callable

from lxml.html import HtmlElement

from deepresearch.extract.markup import DATA

_LAST_SPANNED_COLUMN = 100
_MAX_REPEATED = 1_000_000  # Characters that spans may add to one table.
_MAX_PADDED = 50_000  # Past this many places, short rows are left short.
_ROLES = {
    "table": "table",
    "grid": "table",
    "row": "tr",
    "cell": "td",
    "gridcell": "td",
    "columnheader": "th",
    "rowheader": "th",
}
Rows = list[list[HtmlElement]]


def adopt_aria_tables(root: HtmlElement) -> None:
    """Give table tags to the elements that say by their role that they make a table."""
    for table in root.xpath("//*[@role='table' or @role='grid'][not(self::table)][not(.//table)]"):
        for element in table.xpath("descendant-or-self::*[@role]"):
            element.tag = _ROLES.get(element.get("role"), element.tag)


def data_rows(table: HtmlElement) -> Rows:
    """Return a table's own cells by row, or nothing for a table that only lays out the page."""
    by_row: dict[HtmlElement, list[HtmlElement]] = {}
    waiting = [(table, table)]
    while waiting:
        element, row = waiting.pop()
        if element.tag in ("td", "th"):
            by_row.setdefault(row, []).append(element)
        elif element is table or element.tag != "table":
            if element.tag == "tr":
                row = element
                by_row[row] = []
            waiting += [(child, row) for child in reversed(element)]
    # A footer is shown last, wherever it is written.
    rows = sorted(by_row.values(), key=lambda row: bool(row) and _group(row[0]).tag == "tfoot")
    if max(map(len, rows), default=0) < 2:
        return []
    if table.get(DATA) is not None:
        return rows
    has_header = any(cell.tag == "th" or _in_head(cell) for row in rows[:3] for cell in row)
    return [] if any(_is_layout_cell(cell, has_header) for row in rows for cell in row if len(cell)) else rows


def table_html(rows: Rows, cell_html: Callable[[HtmlElement], str]) -> str:
    """Return a plain table with one header row, in which a spanned cell fills each place that it covers."""
    title = ""
    if len(rows) > 2 and len(rows[0]) == 1 and _span(rows[0][0], "colspan") >= max(map(len, rows)):
        title, rows = f"<p>{cell_html(rows[0][0])}</p>", rows[1:]
    grid = _grid(rows, cell_html)
    header_rows = 1
    # Under a header that groups columns, "Pro" over "Monthly" becomes "Pro Monthly".
    while (
        header_rows < min(4, len(rows) - 1)
        and any(_span(cell, "colspan") > 1 for cell in rows[header_rows - 1])
        and len(rows[header_rows]) > 1
        and all(
            cell.tag == "th" or _in_head(cell) or not cell.text_content().strip()
            for cell in rows[header_rows]
        )
    ):
        header_rows += 1
    header = [
        " ".join(dict.fromkeys(filter(None, column))) for column in zip(*grid[:header_rows], strict=True)
    ]
    if len(header) == 2 and _is_name_and_value(rows[0]):
        header, header_rows = ["", ""], 0
    body = [row for row in grid[header_rows:] if any(row)]
    if not body and not any(header):
        return title
    lines = [f"<tr><th>{'</th><th>'.join(header)}</th></tr>"]
    lines += [f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in body]
    return f"{title}<unindented><table>{''.join(lines)}</table></unindented>"


def _is_layout_cell(cell: HtmlElement, has_header: bool) -> bool:
    """Return whether a cell has a part of the page in it, and not just a value."""
    if not has_header and next(cell.iter("table", "h1", "pre"), None) is not None:
        return True
    blocks = sum(1 for _ in cell.iter("p", "div", "br", "li", "tr", "h1", "h2", "h3"))
    if not has_header and sum(1 for _ in cell.iter("p", "h2", "h3")) > 2:
        return True
    return blocks > 1 and len(" ".join(cell.text_content().split())) > (3000 if has_header else 300)


def _is_name_and_value(row: list[HtmlElement]) -> bool:
    """In a list of names and values, the first pair is not the header of the rest."""
    tags = [cell.tag for cell in row]
    has_figure = tags == ["td", "td"] and bool(re.search(r"\d", row[1].text_content()))
    return (has_figure or tags == ["th", "td"]) and not _in_head(row[0])


def _grid(rows: Rows, cell_html: Callable[[HtmlElement], str]) -> list[list[str]]:
    places: list[dict[int, str]] = [{} for _ in rows]
    room, width, ends = _MAX_REPEATED, 0, _group_ends(rows)
    for number, row in enumerate(rows):
        column = 0
        for cell in row:
            while column in places[number]:
                column += 1
            # The width is that of the cells that start somewhere: colspan="99" only means "to the end".
            width = max(width, column + 1)
            text = cell_html(cell).replace("|", "\\|")
            across = max(1, min(_span(cell, "colspan"), _LAST_SPANNED_COLUMN - column))
            below = places[number : min(ends[number], number + (_span(cell, "rowspan") or len(rows)))]
            room -= (across * len(below) - 1) * (len(text) + 20)
            if room < 0 or column >= _LAST_SPANNED_COLUMN:
                across, below = 1, below[:1]
            # A note across the whole table is said once.
            is_note = len(row) == 1 and column == 0 and len(text) > 60
            for covered in below:
                covered.update(dict.fromkeys(range(column, column + across), "" if is_note else text))
                covered[column] = text
            column += across
    padded = width * len(rows) <= _MAX_PADDED
    return [
        [row.get(column, "") for column in range(width if padded or number < 4 else max(row, default=0) + 1)]
        for number, row in enumerate(places)
    ]


def _group_ends(rows: Rows) -> list[int]:
    """Return where each row's <thead> or <tbody> ends, since no cell spans past that."""
    ends = [len(rows)] * len(rows)
    for at in range(len(rows) - 1, 0, -1):
        above, row = rows[at - 1], rows[at]
        ends[at - 1] = at if above and row and _group(above[0]) is not _group(row[0]) else ends[at]
    return ends


def _span(cell: HtmlElement, name: str) -> int:
    number = re.match(r"\s*([0-9]{1,6})", cell.get(name, ""))
    return int(number[1]) if number else 1


def _in_head(cell: HtmlElement) -> bool:
    return bool(_group(cell).tag == "thead")


def _group(cell: HtmlElement) -> HtmlElement:
    return next(cell.iterancestors("thead", "tbody", "tfoot", "table"))
