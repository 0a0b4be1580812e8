"""Putting a table's rows under their column names, where the page keeps the two apart.

To keep the names in view as it scrolls, a page gives them a table or a box of their own. For a narrow
screen it often has other headers as well, which come first.
"""

from __future__ import annotations

from copy import deepcopy
from itertools import islice

from lxml.html import HtmlElement

from deepresearch.extract.grids import is_value, outermost_wrapper
from deepresearch.extract.markup import DATA, HIDDEN, is_empty, short_text
from deepresearch.extract.tables import Rows, data_rows

_CELLS = "*[@role='cell' or @role='gridcell' or @role='columnheader' or @role='rowheader']"
_IN_TABLE = "ancestor::*[self::table or @role='table' or @role='grid' or @role='treegrid']"
_MAX_ROWS_ABOVE = 12
_MAX_CELL = 3000
_MAX_NAME = 200
_MAX_LEVELS = 4  # How far above a header its rows may branch off.


def adopt_loose_rows(root: HtmlElement) -> None:
    """Put each run of elements that have a row's role, but no table round them, in a table."""
    made: set[HtmlElement] = set()
    for row in root.xpath(f"descendant::*[@role='row'][{_CELLS}][not({_IN_TABLE})][not(.//table)]"):
        box = outermost_wrapper(row)
        table = box.getprevious()
        if table not in made or (table.tail or "").strip():
            table = row.makeelement("div", role="table")
            made.add(table)
            box.addprevious(table)
        table.tail, box.tail = box.tail, None
        table.append(box)


def place_headers(root: HtmlElement) -> None:
    """Make a table's column names its first row."""
    header: list[HtmlElement] = []  # Of the last table, if that is only a header or was given one.
    for table in root.xpath("descendant::table[not(ancestor::table)][not(.//table)]"):
        has_role = table.get("role") in ("table", "grid")
        # Few tables have a role or lack rows, and the others need not be read.
        if not (has_role or header or table.xpath("count(.//tr) = 1")):
            continue
        # By its role it is no layout, although a tooltip may make a cell long.
        if has_role and all(short_text(cell, _MAX_CELL) is not None for cell in table.iter("td")):
            table.set(DATA, "")
        rows = [row for row in data_rows(table) if row]
        if has_role:
            rows = _without_narrow_headers(table, rows)
        full = [row for row in rows if len(row) > 1]
        if _fits(header, full) and _continues(_table_of(header), table, full[0]):
            above = _table_of(header)
            is_spent = above.xpath("count(.//tr) = 1 and not(caption)") and _is_next(above, table)
            header = _add_header(table, header, len(full[0]))
            if is_spent:
                above.drop_tree()
        elif has_role and _fits(boxes := _boxes_above(table), full) and any(map(is_value, full[0][1:])):
            header = _add_header(table, boxes, len(full[0]))
        else:
            header = rows[0] if len(rows) == 1 and _is_header_alone(rows[0]) else []


def _without_narrow_headers(table: HtmlElement, rows: Rows) -> Rows:
    """Move out the shorter rows above the column headers, so that their text comes before the table."""
    width = max(map(len, rows), default=0)
    at = next((at for at, row in enumerate(rows[:_MAX_ROWS_ABOVE]) if len(row) == width), 0)
    above = [cell for row in rows[:at] for cell in row]
    is_spanned = any(cell.get("colspan") or cell.get("aria-colspan") or cell.get("rowspan") for cell in above)
    if not above or is_spanned or not _has_column_headers(rows[at]):
        return rows
    for row in rows[:at]:
        line = table.makeelement("div")
        for cell in row:
            if _is_hidden(cell):
                cell.set(HIDDEN, "")
            cell.tag = "div"
            line.append(cell)
        table.addprevious(line)
    for emptied in table.xpath(".//tr[not(.//td | .//th)]"):
        emptied.tag = "div"
    return rows[at:]


def _has_column_headers(row: list[HtmlElement]) -> bool:
    return len(row) > 1 and all(
        cell.tag == "th" or cell.getparent().getparent().tag == "thead" for cell in row[1:]
    )


def _is_hidden(cell: HtmlElement) -> bool:
    return any(element.get(HIDDEN) is not None for element in (cell, *cell.iterancestors()))


def _are_names(cells: list[HtmlElement]) -> bool:
    return all(
        short_text(cell, _MAX_NAME) and not cell.get("colspan") and not _is_hidden(cell) for cell in cells[1:]
    )


def _is_header_alone(row: list[HtmlElement]) -> bool:
    has_empty_corner = len(row) > 2 and is_empty(row[0]) and row[0].get("role") is not None
    return _are_names(row) and (_has_column_headers(row) or has_empty_corner)


def _boxes_above(table: HtmlElement) -> list[HtmlElement]:
    """Return the parts of the box right above a table, if they may be column names with no role."""
    box = outermost_wrapper(table).getprevious()
    while box is not None and len(box) == 1:
        box = box[0]
    if box is None or box.tag not in ("div", "header") or len(box) < 3 or not _are_names(list(box)):
        return []
    # The buttons of a toolbar and the paragraphs of an introduction name no columns.
    is_other = any(part.tag not in ("div", "span") or part.get("role") == "tab" for part in box)
    names = [part.xpath("string((.//text()[normalize-space()][not(ancestor::button)])[1])") for part in box]
    are_short = all(name.strip()[:1].isalpha() and len(name.split()) <= 4 for name in names[1:])
    return list(box) if are_short and not is_other and short_text(box[0], _MAX_NAME) is not None else []


def _fits(header: list[HtmlElement], rows: Rows) -> bool:
    """Return whether rows have no names of their own, and as many columns as a header."""
    if not header or not rows or any(map(_has_column_headers, rows[:3])) or is_empty(rows[0][0]):
        return False
    # A header may lack the corner above the rows' own names.
    lacks_corner = not is_empty(header[0]) and all(row[0].tag == "th" for row in rows)
    widths = {len(row) for row in rows}
    return widths == {len(header)} or (lacks_corner and widths == {len(header) + 1})


def _continues(above: HtmlElement, table: HtmlElement, first_row: list[HtmlElement]) -> bool:
    if set(islice(above.iterancestors(), _MAX_LEVELS)).isdisjoint(islice(table.iterancestors(), _MAX_LEVELS)):
        return False
    # Past a title, only a table of the same make goes on, and a first row of mere words may be its names.
    is_alike = any(above.get(key) and above.get(key) == table.get(key) for key in ("role", "class"))
    return _is_next(above, table) or (is_alike and any(map(is_value, first_row[1:])))


def _table_of(row: list[HtmlElement]) -> HtmlElement:
    return next(row[0].iterancestors("table"))


def _is_next(first: HtmlElement, second: HtmlElement) -> bool:
    """Return whether no text stands between two tables."""
    text = first.xpath("following::text()[normalize-space()][1]")
    return bool(text) and second in text[0].getparent().iterancestors()


def _add_header(table: HtmlElement, header: list[HtmlElement], width: int) -> list[HtmlElement]:
    row = table.makeelement("tr")
    if width > len(header):
        row.append(row.makeelement("th"))
    for cell in map(deepcopy, header):
        cell.tag, cell.tail = "th", None
        row.append(cell)
    table.insert(0, row)
    return list(row)
