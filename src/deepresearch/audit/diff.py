"""`diff`: which values changed, read from the cells' own histories."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

import msgspec
from msgspec import structs

from deepresearch.base.clock import parse_moment, parse_point
from deepresearch.base.errors import Refused, UsageError
from deepresearch.base.text import counted, name_key, one_line, take_fitting
from deepresearch.model.cell import Cell
from deepresearch.model.plan import Field, Item
from deepresearch.report.cells import GAPS, day, text_with_caveat
from deepresearch.report.escape import inline, link, web_link
from deepresearch.report.values import value_text
from deepresearch.runs.ledger import Refreshed, read_attempts
from deepresearch.runs.results import read_result
from deepresearch.runs.run import Run

_EARLIEST = datetime.min.replace(tzinfo=UTC)
_MAX_CHARACTERS = 60_000  # GitHub takes 65,536 in a pull request's body.
_MAX_QUOTES = 5
# In a pull request, @name notifies a person and "fixes #1" closes an issue.
_GITHUB_TRIGGERS = re.compile(
    r"((?<![\w/])@(?=\w)|#(?=\d)|\bGH-(?=\d)|/(?:issues|pull)/(?=\d))", re.IGNORECASE
)


@dataclass(frozen=True)
class Change:
    item: Item
    field: Field
    at: str
    before: Cell
    after: Cell
    undone_by: str = ""


@dataclass(frozen=True)
class Period:
    """Both ends count. With neither, it stands for each cell's latest change."""

    since: datetime | None = None
    until: datetime | None = None


class HistoryStep(NamedTuple):
    at: str  # When the cell became the current one. Another tool's cells have no date.
    cell: Cell
    undone_by: str = ""  # Who brought it back by undoing a correction.


def parse_period(since: str | None, until: str | None) -> Period:
    """Read `--since` and `--until`. A year, a month or a day counts whole."""
    start = None if since is None else parse_point(since)
    end = None if until is None else parse_point(until, end=True)
    if start and end and start > end:
        raise UsageError("bad_date", f"--since {since} is after --until {until}. Swap them.")
    return Period(start, end)


def changes(run: Run, period: Period) -> Iterator[Change]:
    """Yield one change for each cell whose value differs. A cell's first answer is not a change."""
    fields = run.fields
    for item in run.items:
        result = read_result(run, item)
        for field in fields:
            cell = result.cell(field.name)
            if cell.history and (change := _change(item, field, cell, period)):
                yield change


def last_refresh_changes(run: Run) -> Iterator[Change]:
    """Yield what has become of the cells that the latest refresh updated, reopened or doubted."""
    events = [
        (item, event)
        for item in run.items
        for attempt in read_attempts(run, item.id)
        for event in attempt.of(Refreshed)
    ]
    latest = max((event.started for _, event in events), default=None)
    if latest is None:
        problem = f"No refresh of {run.name} is on record. Run `{run.command('refresh')}`, or give --since."
        raise Refused("no_refresh", problem)
    for item, event in events:
        if event.started != latest or not event.touched:
            continue
        result = read_result(run, item)
        for field in (field for field in run.fields if field.name in event.touched):
            cell = result.cell(field.name)
            cell = structs.replace(cell, history=cell.history[event.touched[field.name] :])
            if change := _change(item, field, cell, Period(since=_EARLIEST)):
                yield change


def change_data(change: Change) -> dict[str, object]:
    return {
        "item": change.item.name,
        "id": change.item.id,
        "field": change.field.name,
        "at": change.at,
        "before": _cell_data(change.before),
        "after": _cell_data(change.after),
        **({"undone_by": change.undone_by} if change.undone_by else {}),
    }


def changes_markdown(run_name: str, changes: Sequence[Change]) -> str:
    """Return the changes as the body of a pull request."""
    if not changes:
        return f"No value changed in {_as_text(run_name)}."
    blocks = take_fitting(map(_block, changes), _MAX_CHARACTERS, lambda block: len(block) + len("\n\n"))
    if left_out := len(changes) - len(blocks):
        blocks.append(f"{left_out:,} more are left out. `deepresearch diff --json` has all.")
    return "\n\n".join([f"## {counted(len(changes), 'change')} in {_as_text(run_name)}", *blocks])


def history_steps(cell: Cell) -> list[HistoryStep]:
    """Return every version of a cell, oldest first. An undo's mark dates the version that follows it."""
    steps, undo_mark = [], None
    for version in cell.versions:
        if version.status == "open" and version.by:
            undo_mark = version
        elif undo_mark:
            steps.append(HistoryStep(undo_mark.recorded_at, version, undo_mark.by))
            undo_mark = None
        else:
            steps.append(HistoryStep(version.recorded_at, version))
    return steps


def _change(item: Item, field: Field, cell: Cell, period: Period) -> Change | None:
    steps = history_steps(cell)
    while period.until and steps and _when(steps[-1]) > period.until:
        steps.pop()
    # Being open is only a stop between two values, unless the cell is open still.
    values = [step for step in steps if step.cell.status != "open"]
    if values and steps[-1].cell.status == "open":
        values.append(steps[-1])
    # Steps in a row that say the same are one group, so each group after the first starts with a change.
    groups = [list(same) for _, same in groupby(values, key=lambda step: _meaning(field, step.cell))]
    in_period = [at for at in range(1, len(groups)) if _when(groups[at][0]) >= (period.since or _EARLIEST)]
    if not in_period:
        return None
    first = in_period[-1] if period == Period() else in_period[0]
    before, after = groups[first - 1][-1].cell, groups[-1][-1].cell
    if _meaning(field, before) == _meaning(field, after):
        return None
    latest_change = groups[-1][0]
    return Change(item, field, latest_change.at, before, after, latest_change.undone_by)


def _when(step: HistoryStep) -> datetime:
    return parse_moment(step.at) if step.at else _EARLIEST


def _meaning(field: Field, cell: Cell) -> tuple[str, str, list[str]]:
    """What a cell says, whatever its evidence and in whatever order it lists things."""
    values = [candidate.value for candidate in cell.candidates] or [cell.value]
    comparable = (sorted(value, key=str) if isinstance(value, list) else value for value in values)
    texts = sorted(value_text(field, value) for value in comparable)
    return GAPS.get(cell.status, ""), name_key(cell.caveat), texts


def _cell_data(cell: Cell) -> dict[str, object]:
    return {"value": None, "evidence": [], **msgspec.to_builtins(cell)}


def _block(change: Change) -> str:
    field = change.field
    lines = [
        f"### {_as_text(change.item.name)}: {_as_text(field.name)} ({day(change.at) or 'no date'})",
        "",
        *_side("Before", field, change.before),
        *_side("After", field, change.after),
    ]
    if change.undone_by:
        lines.append(f"- {_as_text(f'The correction was undone by {change.undone_by}.')}")
    return "\n".join(lines)


def _side(label: str, field: Field, cell: Cell) -> list[str]:
    value = GAPS.get(cell.status) or f"{one_line(text_with_caveat(field, cell), 500)} ({cell.status})"
    lines = [f"- {label}: {_as_text(value, 600)}"]
    if cell.by:
        lines.append(f"  - Set {_as_text(f'by {cell.by}: {cell.reason}', 600)}")
    elif cell.reason:
        lines.append(f"  - Reason: {_as_text(cell.reason, 600)}")
    for evidence in cell.all_evidence[:_MAX_QUOTES]:
        source = link("source", evidence.url) if web_link(evidence.url) else _as_text(evidence.url)
        lines.append(f"  - “{_as_text(evidence.quote)}” ({source})")
    if left_out := cell.all_evidence[_MAX_QUOTES:]:
        lines.append(f"  - and {counted(len(left_out), 'more quote')}")
    return lines


def _as_text(text: str, limit: int = 500) -> str:
    return inline(_GITHUB_TRIGGERS.sub("\\1\u200b", one_line(text, limit)))
