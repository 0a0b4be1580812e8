"""Making tables of boxes that only their styles lay out in rows and columns, and of tables in tables."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice

from lxml.html import HtmlElement

from deepresearch.extract.icons import looks_like_icon
from deepresearch.extract.markup import class_words, is_empty, is_inside, prepend, short_text, span
from deepresearch.extract.styles import Styles
from deepresearch.extract.tables import Rows, data_rows

_MIN_COLUMNS, _MAX_COLUMNS = 3, 12
_MAX_CELL = 200
_MAX_TRIES = 8  # Rows of one parent that are tried as a header. Each try reads all the rows after it.
_COLUMN_COUNT = re.compile(r"grid-cols-(\d+)|grid-cols-\[([^\]]+)\]")
_HEADER_WORDS = {"head", "header", "heading", "thead"}
_BOXES = ("div", "ul", "li", "section")
_NOT_IN_A_CELL = ("table", "ul", "ol", "form", "pre")


def adopt_grids(root: HtmlElement, styles: Styles) -> None:
    """Give table tags to rows of short boxes that stand under a row of headers."""
    tries: Counter[HtmlElement] = Counter()
    for element in [box for box in root.iter(*_BOXES) if len(box) >= _MIN_COLUMNS]:
        if element.tag in _BOXES and not is_inside(element, "table", "nav", "footer"):
            group = outermost_wrapper(element).getparent()
            if tries[group] < _MAX_TRIES and _is_row(element, styles):
                tries[group] += 1
                _adopt_rows(element, styles)
            if element.tag in _BOXES:
                _adopt_cells(element, styles)


def _is_row(element: HtmlElement, styles: Styles) -> bool:
    if element.tag not in _BOXES or not _MIN_COLUMNS <= len(element) <= _MAX_COLUMNS:
        return False
    style, names = styles.get(element, {}), element.get("class", "")
    is_across = style.get("display") in ("grid", "flex", "table-row") or bool(
        {"row", "tr", "grid", "flex", *_HEADER_WORDS}.intersection(class_words(element))
    )
    is_down = style.get("flex-direction") == "column" or re.search(r"flex-col(?!.*flex-row)", names)
    wraps = 1 < _column_count(element, styles) < len(element)
    return is_across and not is_down and not wraps and _has_only_cells(element)


def _has_only_cells(element: HtmlElement) -> bool:
    return (
        not (element.text or "").strip()
        and all(not (cell.tail or "").strip() and short_text(cell, _MAX_CELL) is not None for cell in element)
        and next(element.iterdescendants(*_NOT_IN_A_CELL), None) is None
    )


def _adopt_rows(header: HtmlElement, styles: Styles) -> None:
    """Make a table of a row and of the rows that follow it, which may be in wrappers of their own."""
    first = outermost_wrapper(header)
    if not _may_be_header(list(header)):
        return
    rows, used = [header], [first]
    for sibling in first.itersiblings():
        found = _rows_in(sibling, len(header), styles)
        if not found or (used[-1].tail or "").strip():
            break
        rows += found
        used.append(sibling)
    if not _is_comparison([list(row) for row in rows if len(row) == len(header)]):
        return
    table = header.makeelement("table")
    first.addprevious(table)
    table.tail, used[-1].tail = used[-1].tail, None
    for row in rows:
        if len(row) == len(header):
            _make_row(row, is_header=row is header)
            table.append(row)
        else:  # The title of a group of rows.
            table.append(row.makeelement("tr"))
            row.tag = "td"
            table[-1].append(row)


def outermost_wrapper(element: HtmlElement) -> HtmlElement:
    while len(element.getparent()) == 1 and element.getparent().tag in _BOXES:
        element = element.getparent()
    return element


def _rows_in(element: HtmlElement, width: int, styles: Styles, depth: int = 0) -> list[HtmlElement]:
    """Return an element's rows and their titles, or nothing if it holds anything else."""
    if len(element) == width and _is_row(element, styles) and not _is_row(element[0], styles):
        return [element]
    if depth < 3 and len(element) and not (element.text or "").strip():
        parts = [_rows_in(child, width, styles, depth + 1) for child in element]
        rows = [row for part in parts for row in part]
        is_whole = all(parts) and not any((child.tail or "").strip() for child in element)
        if is_whole and any(len(row) == width for row in rows):
            return rows
    is_title = len(element) < 2 and short_text(element, 60) is not None and element.getnext() is not None
    return [element] if is_title else []


def _adopt_cells(grid: HtmlElement, styles: Styles) -> None:
    """Make a table of one grid whose cells wrap into rows."""
    width = _column_count(grid, styles)
    if not _MIN_COLUMNS <= width <= _MAX_COLUMNS or len(grid) % width or not _has_only_cells(grid):
        return
    rows = [grid[at : at + width] for at in range(0, len(grid), width)]
    if rows and _may_be_header(rows[0]) and _is_comparison(rows):
        grid.tag = "table"
        for cells in rows:
            row = grid.makeelement("tr")
            row.extend(cells)
            _make_row(row, is_header=cells is rows[0])
            grid.append(row)


def _column_count(grid: HtmlElement, styles: Styles) -> int:
    """Return the columns that a grid declares for the widest screen, or 0."""
    if "grid" not in grid.get("class", "") and grid not in styles:
        return 0
    counts = [0]
    in_style = ("", styles.get(grid, {}).get("grid-template-columns", ""))
    for number, template in [in_style, *_COLUMN_COUNT.findall(grid.get("class", ""))]:
        tracks = re.sub(r"minmax\([^()]*\)", "1fr", template)
        tracks = re.sub(r"repeat\(\s*(\d\d?)\s*,[^()]*\)", lambda match: " 1fr " * int(match[1]), tracks)
        counts.append(int(number[:3]) if number else len(tracks.replace("_", " ").split()))
    return max(counts)


def _may_be_header(cells: list[HtmlElement]) -> bool:
    return all(short_text(cell, 80) for cell in cells[1:])


def _is_comparison(rows: Rows) -> bool:
    """Distinguish names over values from a gallery of cards, whose first row is like all the others."""
    header, *body = rows
    if not body or not all(short_text(row[0], _MAX_CELL) for row in body):
        return False
    values = [cell for row in body for cell in row[1:]]
    if sum(cell.tag == "a" or len(cell.findall(".//*")) > 8 for cell in values) * 2 > len(values):
        return False
    if is_empty(header[0]) and next(header[0].iter("img", "svg"), None) is None:
        return True
    is_named = _HEADER_WORDS.intersection(class_words(header[0].getparent()) + class_words(header[0]))
    has_values = sum(map(is_value, values)) * 2 >= len(values)
    return bool(is_named and has_values) or (has_values and not any(map(is_value, header)))


def is_value(cell: HtmlElement) -> bool:
    text = short_text(cell, 40)
    if text == "":
        return not len(cell) or any(map(looks_like_icon, cell.iter()))
    return bool(text and re.search(r"(?i)\d|^(yes|no|unlimited|included|\W)$", text))


def _make_row(row: HtmlElement, is_header: bool) -> None:
    row.tag = "tr"
    for cell in list(row):
        if cell.tag in ("div", "span", "p", "li"):
            cell.tag = "th" if is_header else "td"
        else:  # Its own tag has a meaning, as an image's or a <del>'s has.
            wrapper = row.makeelement("th" if is_header else "td")
            cell.addprevious(wrapper)
            wrapper.append(cell)


def label_inner_tables(root: HtmlElement) -> None:
    """A table in a cell goes on one line, so each of its values is given its column's header."""
    for table in islice(root.xpath("descendant::table[ancestor::td][not(.//table)][.//th]"), 5000):
        rows = data_rows(table)
        if len(rows) < 2 or short_text(table, 1000) is None:
            continue
        header, *body = rows
        is_regular = all(cell.tag == "th" for cell in header[1:]) and {len(row) for row in body} == {
            len(header)
        }
        outer = next(table.iterancestors("table"), None)
        if not is_regular or outer is None or not outer.xpath("tr/th | */tr/th"):
            continue
        names = [short_text(cell, 1000) for cell in header]
        for row in body:
            for name, cell in zip(names, row, strict=True):
                prepend(cell, span(cell, f"{name}: " if name else ""))
                if cell is not body[-1][-1]:
                    cell.append(span(cell, ";" if cell is row[-1] else ","))
        header[0].getparent().drop_tree()
