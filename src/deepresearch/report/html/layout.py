"""The table as the page arranges it, on the screen and on paper."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cached_property

from deepresearch.report.cells import WEAK_MARKS, ReportCell
from deepresearch.report.html.columns import Column, column_of
from deepresearch.report.rows import Row
from deepresearch.report.table import Table

# Each cell has one tone, which is a word with a colour. These are in the order of the key.
# A colour is a class in page.css.
_COLOURS = {
    "confirmed": "green",
    "quoted": "mint",
    "corrected": "blue",
    "doubted": "orange",
    **dict.fromkeys(WEAK_MARKS, "orange"),
    "uncertain": "yellow",
    "imported": "violet",
    "not found": "red",
    "unreadable": "red",
    "not applicable": "slate",
    "not researched": "grey",
    "left blank": "grey",
}
_SHEET_WIDTH = 8  # How many narrow columns fit on paper beside the items' names. A wide one takes two.
_MAX_SPACED_ROWS = 60  # In the coverage picture.
_WEIGHT_STEPS = (1, 0.5, 0.25, 0.1, 0.05, 0.01)


class Layout:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.categories: dict[str, list[Column]] = {}
        for field in table.fields:
            cells = (row.entries[field.name] for row in table.rows_by_rank)
            self.categories.setdefault(field.category, []).append(column_of(field, cells))
        self.columns = [column for group in self.categories.values() for column in group]

    @cached_property
    def kinds(self) -> dict[str, list[str]]:
        """Each declared cell's kinds, by its anchor. The first is its tone."""
        decisive = {cell.entry.anchor for cell in self._table.decisive}
        return {
            entry.anchor: _kinds(entry, entry.anchor in decisive)
            for row in self._table.rows
            for entry in row.entries.values()
        }

    @cached_property
    def kind_counts(self) -> dict[str, int]:
        counts = Counter(kind for kinds in self.kinds.values() for kind in kinds)
        return {kind: counts[kind] for kind in [*_COLOURS, *sorted(counts)] if counts[kind]}

    @cached_property
    def tones(self) -> list[str]:
        """Those that occur."""
        used = {kinds[0] for kinds in self.kinds.values()}
        return [tone for tone in _COLOURS if tone in used]

    @property
    def sheets(self) -> list[list[Column]]:
        """The columns in groups that each fit across a printed page."""
        sheets: list[list[Column]] = []
        room = 0
        for column in self.columns:
            width = 2 if column.wide else 1
            if width > room:
                sheets.append([])
                room = _SHEET_WIDTH
            sheets[-1].append(column)
            room -= width
        return sheets

    @property
    def slider(self) -> tuple[float, float]:
        """The end and the step of the weights' sliders, such that each can stand at the plan's weight."""
        weights = [part.preference.weight for part in self._table.ranking[0].parts]
        fitting = (step for step in _WEIGHT_STEPS if all(round(one / step, 6) % 1 == 0 for one in weights))
        step = next(fitting, 0.001)
        return max(10 * step, 2 * max(weights)), step

    def coverage(self, row: Row) -> dict[str, str]:
        """Draw a row's cells as boxes in unit squares, with one SVG path for each colour."""
        box = "h.88v.84h-.88z" if len(self._table.rows) <= _MAX_SPACED_ROWS else "h.88v1h-.88z"
        paths: dict[str, str] = defaultdict(str)
        for x, column in enumerate(self.columns):
            tone = self.kinds[row.entries[column.field.name].anchor][0]
            paths[_COLOURS[tone]] += f"M{x} 0{box}"
        return paths


def tag_colour(tag: str) -> str:
    """A mark that is no tone only says where a value came from."""
    return _COLOURS.get(tag, "blue")


def _kinds(entry: ReportCell, is_decisive: bool) -> list[str]:
    """Return the words by which a reader can filter for a cell, starting with its tone."""
    others = ["with a caveat" if entry.cell.caveat else "", "could change the winner" if is_decisive else ""]
    return list(dict.fromkeys(filter(None, [_tone(entry), *entry.marks, *others])))


def _tone(entry: ReportCell) -> str:
    if entry.unreadable:
        return "unreadable"
    if entry.cell.status == "open":
        return "left blank" if entry.field.manual else "not researched"
    if entry.trust == "doubted":
        return "doubted"
    return entry.weakness or entry.trust or "corrected"
