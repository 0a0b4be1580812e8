"""Where each item stands, judged from its result and its ledgers alone."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from deepresearch.base.clock import age
from deepresearch.base.errors import FileError
from deepresearch.model.plan import Field, Item
from deepresearch.runs.ledger import (
    Attempt,
    AttemptKind,
    Claim,
    FetchFailed,
    Finish,
    Recorded,
    Refusal,
    SearchFailed,
    read_attempts,
)
from deepresearch.runs.results import Result, read_result
from deepresearch.runs.run import Run

QUIET_AFTER = timedelta(minutes=15)
MAX_FRUITLESS_CLAIMS = 3


@dataclass
class ItemProgress:
    item: Item
    fields: tuple[Field, ...]
    result: Result
    attempts: list[Attempt]
    error: FileError | None = None  # Why the item's files can't be read. Its cells then count as open.

    @cached_property
    def attempt(self) -> Attempt | None:
        """The latest attempt by a research agent."""
        return next(
            (attempt for attempt in reversed(self.attempts) if attempt.budget.kind == AttemptKind.ITEM), None
        )

    @property
    def open_fields(self) -> list[str]:
        return [field.name for field in self.fields if self.result.cell(field.name).status == "open"]

    @property
    def cells_done(self) -> int:
        return len(self.fields) - len(self.open_fields)

    @property
    def due_fields(self) -> list[str]:
        """The open cells, and those that an agent must look at again after a refresh."""
        return [field.name for field in self.fields if self.result.cell(field.name).is_due]

    @property
    def counts(self) -> Counter[str]:
        return Counter(self.result.cell(field.name).status for field in self.fields)

    @property
    def owed_fields(self) -> list[str]:
        """The cells that the latest attempt was given and has not recorded, open or up for a retry."""
        if not self.attempt:
            return []
        done = set(self.attempt.recorded)
        # A ledger that has lost its budget line is taken to have been for the open cells.
        given = set(self.attempt.budget.fields or self.open_fields) - done
        cells = {field.name: self.result.cell(field.name) for field in self.fields if field.name in given}
        number = self.attempt.number
        # A later attempt is the program's own lookup.
        return [
            name
            for name, cell in cells.items()
            if (cell.attempt or 0) < number and cell.status != "corrected"
        ]

    @property
    def state(self) -> str:
        """One of broken, working, quiet, set_aside, waiting and done."""
        if self.error:
            return "broken"
        due = self.due_fields
        if self.attempt and (owed := self.owed_fields):
            if is_claimed(self.attempt):
                return "quiet" if is_quiet(self.attempt) else "working"
            if due and set(due) <= set(owed) and failure_cause(self.attempt):
                return "set_aside"
        return "waiting" if due else "done"


def item_progress(run: Run, item: Item) -> ItemProgress:
    """Read one item. A bad file is kept as its `error`, so that the other items can go on."""
    try:
        return ItemProgress(item, run.fields, read_result(run, item), read_attempts(run, item.id))
    except FileError as error:
        return ItemProgress(item, run.fields, Result.empty(item), [], error)


def run_progress(run: Run) -> list[ItemProgress]:
    _ = run.fields  # An error in fields.yaml is the run's, not each item's.
    return [item_progress(run, item) for item in run.items]


def is_claimed(attempt: Attempt) -> bool:
    """Return whether a ticket was issued and its agent has not finished."""
    for event in reversed(attempt.events):
        if isinstance(event, Claim | Finish):
            return isinstance(event, Claim)
    return False


def is_quiet(attempt: Attempt) -> bool:
    return age(attempt.events[-1].at) > QUIET_AFTER


def failure_cause(attempt: Attempt) -> str | None:
    """Say why agents keep coming back with nothing, or return None if they haven't often enough."""
    claims = 0
    last_error: str | None = None
    for event in attempt.events:
        match event:
            case Recorded():
                claims, last_error = 0, None
            case Claim():
                claims = 1 if event.retry else claims + 1
            case Finish(cause=cause) if cause:
                last_error = cause
            case SearchFailed() | FetchFailed():
                last_error = event.message
            case Refusal():
                last_error = f"{event.subject} was refused ({event.code})."
    if claims < MAX_FRUITLESS_CLAIMS:
        return None
    problem = f"{claims} agents in a row recorded nothing."
    if last_error:
        return f"{problem} The last error: {last_error}"
    return f"{problem} Check that they can reach the `dr` server's tools."
