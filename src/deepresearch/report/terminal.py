"""The table as a command prints it."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from deepresearch.base.text import counted, one_line, printable
from deepresearch.report.cells import CONFIRMED_SIGN, TRUST_KEY, ReportCell
from deepresearch.report.decision import headline
from deepresearch.report.escape import label
from deepresearch.report.table import Table
from deepresearch.report.values import field_label

_MAX_ROWS = 20
_MAX_FIELDS = 12
_MAX_VALUE = 60  # Characters.
_MAX_COLUMN_WIDTH = 24  # In a terminal, longer values wrap.
_PIPE_WIDTH = 10_000
_Column = list[Text]  # Its heading, and then its cells.


def print_table(table: Table) -> None:
    """Print the items, best first. Anything but a terminal gets Markdown, which an agent can pass on."""
    ranking, rows = table.ranking[:_MAX_ROWS], table.rows_by_rank[:_MAX_ROWS]
    if not rows:
        return
    fields = list(dict.fromkeys([*table.first_columns, *table.fields]))[:_MAX_FIELDS]
    names = _column("Item", [row.label for row in rows])
    columns = []
    if ranking:
        columns.append(_column("Rank", [item.rank_text for item in ranking]))
    if table.outline.criteria:
        columns.append(_column("Criteria", [item.outcome for item in ranking]))
    if table.outline.preferences:
        columns.append(_column("Score", [item.score_text for item in ranking]))
    for field in fields:
        columns.append([_text(field_label(field)), *(_cell(row.entries[field.name]) for row in rows)])

    console = Console() if sys.stdout.isatty() else Console(width=_PIPE_WIDTH)
    for group in _fitting_groups(columns, console.width - _width(names) - 1):
        console.print(_drawn([names, *group]))
    notes = [headline(table.ranking), TRUST_KEY if table.trust_counts else "", table.dash_note]
    if len(rows) < len(table.rows) or len(fields) < len(table.fields):
        size = f"{counted(len(table.rows), 'item')} and {counted(len(table.fields), 'field')}"
        notes.append(f"This is part of the table. The report has all {size}.")
    print(*(_line(note) for note in notes if note), sep="\n", flush=True)


def _text(words: str, style: str = "") -> Text:
    return Text(_line(words), style)


def _line(words: str) -> str:
    return printable(one_line(words)) if sys.stdout.isatty() else label(words)


def _column(heading: str, cells: Sequence[str]) -> _Column:
    return [_text(one_line(words, _MAX_VALUE)) for words in (heading, *cells)]


def _cell(entry: ReportCell) -> Text:
    if entry.gap:
        return _text(entry.gap_text, "dim")
    sign = f" {CONFIRMED_SIGN}" if entry.trust == "confirmed" else ""
    warnings = f" ({', '.join(entry.warnings)})" if entry.warnings else ""
    value = entry.with_caveat(one_line(entry.written, _MAX_VALUE))
    return _text(value + sign + warnings, "yellow" if entry.weakness else "")


def _width(column: _Column) -> int:
    """With its padding and one border."""
    return min(max(cell_len(text.plain) for text in column), _MAX_COLUMN_WIDTH) + 3


def _fitting_groups(columns: Sequence[_Column], room: int) -> Iterator[list[_Column]]:
    group: list[_Column] = []
    for column in columns:
        if group and sum(map(_width, [*group, column])) > room:
            yield group
            group = []
        group.append(column)
    yield group


def _drawn(columns: Sequence[_Column]) -> rich.table.Table:
    in_terminal = sys.stdout.isatty()
    drawn = rich.table.Table(box=box.SQUARE if in_terminal else box.MARKDOWN)
    for column in columns:
        drawn.add_column(column[0], overflow="fold", max_width=_MAX_COLUMN_WIDTH if in_terminal else None)
    for cells in zip(*(column[1:] for column in columns), strict=True):
        drawn.add_row(*cells)
    return drawn
