"""Finding a table in where a browser put its boxes, whatever their tags."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

MIN_ROWS = 3
MAX_CELL_LETTERS = 200
MAX_USUAL_LETTERS = 45  # Cards that stand in a grid say more than a table's cells do.
TOLERANCE_PIXELS = 3
_NOT_GRIDS = {
    "html",
    "body",
    "table",
    "thead",
    "tbody",
    "tr",
    "nav",
    "footer",
    "form",
    "svg",
    "select",
    "pre",
}
_TABLE_ROLES = {"table", "grid", "treegrid", "row", "rowgroup", "tablist", "menu"}


@dataclass(eq=False)
class Box:
    """An element, or with no tag a piece of text, and where the browser drew it."""

    tag: str
    text: str
    attributes: dict[str, str]
    children: list[Box] = field(default_factory=list)
    frame: Box | None = None
    style: dict[str, str] = field(default_factory=dict)  # Empty if it has no box of its own.
    is_shown: bool = False
    letters: int = 0  # How much text it shows.
    left: float = 0
    top: float = 0
    right: float = 0
    bottom: float = 0

    @cached_property
    def parts(self) -> list[Box]:
        """The boxes on show directly inside it."""
        parts = []
        for child in self.children:
            is_decoration = not child.letters and (not child.tag or child.tag.startswith("::"))
            if child.is_shown and not is_decoration and child.tag != "::marker":
                parts += [child] if child.style else child.parts
        return parts

    @cached_property
    def is_block(self) -> bool:
        return bool(self.tag) and self.style.get("display") != "inline"

    @property
    def is_struck(self) -> bool:
        return "line-through" in self.style.get("text-decoration-line", "")

    @cached_property
    def is_bold(self) -> bool:
        if not self.tag:
            return float(self.style.get("font-weight", 0)) >= 600
        return all(part.is_bold for part in self.parts if part.letters)

    @cached_property
    def is_link(self) -> bool:
        return self.tag in ("a", "button") or (len(self.parts) == 1 and self.parts[0].is_link)

    @cached_property
    def has_heading(self) -> bool:
        return self.tag in ("h1", "h2", "h3", "h4", "h5", "h6") or any(
            part.has_heading for part in self.parts
        )

    @cached_property
    def has_figure(self) -> bool:
        return any(map(str.isdigit, self.text)) or any(part.has_figure for part in self.parts)

    @cached_property
    def has_structure(self) -> bool:
        """Whether it is or has something that already says how it is to be read."""
        is_one = self.tag in _NOT_GRIDS - {"svg", "select"} or self.attributes.get("role") in _TABLE_ROLES
        inside = (part.has_structure or part.attributes.get("role") == "tabpanel" for part in self.parts)
        return is_one or self.frame is not None or any(inside)

    @cached_property
    def lines(self) -> list[list[Box]]:
        """Its content from top to bottom. Each line has the boxes that stand side by side."""
        if self.is_struck or not self.parts or not all(part.is_block for part in self.parts):
            return [[self]]
        lines: list[list[Box]] = []
        for part in sorted(self.parts, key=lambda part: part.top):
            if lines and _is_beside(part, lines[-1]):
                lines[-1].append(part)
            else:
                lines.append([part])
        opened = [inner for line in lines for inner in (line[0].lines if len(line) == 1 else _across(line))]
        return opened if any(len(line) > 1 for line in opened) else [[self]]


Row = list[tuple[Box | None, int]]  # Each cell, or None for a gap, and how many columns it covers.


@dataclass(frozen=True)
class BoxGrid:
    before: list[Box]  # Such as a title.
    rows: list[Row]
    after: list[Box]  # Notes, and whatever is among the cells but not on show.


def find_grid(box: Box) -> BoxGrid | None:
    """Return the table that a box's content makes, if it makes one."""
    if len(box.parts) < 2 or box.tag in _NOT_GRIDS or box.has_structure:
        return None
    full = [at for at, line in enumerate(box.lines) if len(line) > 1]
    lines = box.lines[full[0] : full[-1] + 1] if full else []
    if not _looks_like_table(lines):
        return None
    columns = max(lines, key=len)
    rows = [_placed(line, columns) for line in lines]
    if not all(rows):
        return None
    before, after = ([line[0] for line in rest] for rest in (box.lines[: full[0]], box.lines[full[-1] + 1 :]))
    return BoxGrid(before, rows, after + _unseen(box, {cell for line in box.lines for cell in line}))


def _is_beside(box: Box, line: list[Box]) -> bool:
    # An empty cell may have no height.
    return (
        box.top < max(other.bottom for other in line) - TOLERANCE_PIXELS
        or box.top - line[0].top <= TOLERANCE_PIXELS
    )


def _across(boxes: list[Box]) -> list[list[Box]]:
    """Return boxes side by side as one line, or as several if they are the columns of a table."""
    boxes = sorted(boxes, key=lambda box: box.left)
    labels = boxes[0].parts
    # Cards line up too, but the first of them has figures of its own, where a table has the rows' names.
    are_names = sum(label.has_figure for label in labels) * 4 < len(labels)
    if len(labels) >= MIN_ROWS and are_names and all(len(box.parts) == len(labels) for box in boxes):
        lines = [list(line) for line in zip(*(box.parts for box in boxes), strict=True)]
        is_level = all(abs(cell.top - line[0].top) <= TOLERANCE_PIXELS for line in lines for cell in line)
        if is_level and all(cell.is_block for line in lines for cell in line):
            return lines
    return [boxes]


def _looks_like_table(lines: list[list[Box]]) -> bool:
    full = [line for line in lines if len(line) > 1]
    if len(full) < MIN_ROWS or len(full) * 2 <= len(lines):
        return False
    cells = [cell for line in lines for cell in line]
    filled = [cell for cell in cells if cell.letters]
    if sum(cell.letters > 1 for cell in lines[0]) < 2 or any(
        cell.letters > MAX_CELL_LETTERS for cell in cells
    ):
        return False
    # Menus, and lists that wrap into columns, are not read across.
    if sum(cell.is_link or cell.tag == "li" for cell in filled) * 4 > len(filled) * 3:
        return False
    # A title and then another header start a second table, whose columns may mean something else.
    for above, line in pairwise(lines):
        if len(above) == 1 and len(line) > 1 and all(cell.letters > 1 and cell.is_bold for cell in line[1:]):
            return False
    # Cards have a heading each. In a table, only the header or a row's name may have one.
    if any(cell.has_heading for line in full[1:] for cell in line[1:]):
        return False
    values = [cell.letters for line in full for cell in line[1:]]
    return sum(values) <= MAX_USUAL_LETTERS * len(values)


def _placed(line: list[Box], columns: list[Box]) -> Row:
    """Put each box in the columns that it stands in. The row is empty if the boxes don't line up."""
    if len(line) == 1:
        return [(line[0], len(columns))]
    row: Row = []
    free = 0
    for cell in line:
        covered = [at for at, column in enumerate(columns) if _shares_column(cell, column)]
        if not covered or covered[0] < free or (len(line) == len(columns) and len(covered) > 1):
            return []
        row += [(None, 1)] * (covered[0] - free) + [(cell, len(covered))]
        free = covered[-1] + 1
    return row


def _shares_column(cell: Box, column: Box) -> bool:
    shared = min(cell.right, column.right) - max(cell.left, column.left)
    return shared >= 0.6 * min(cell.right - cell.left, column.right - column.left)


def _unseen(box: Box, cells: set[Box]) -> list[Box]:
    inside = (child for child in box.children if child not in cells)
    return [part for child in inside for part in (_unseen(child, cells) if child.is_shown else [child])]
