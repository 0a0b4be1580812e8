"""Screening: an item's must-haves are researched first, and one that surely fails gets no more work."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from deepresearch.base.errors import UsageError
from deepresearch.base.text import counted, one_line
from deepresearch.runs.progress import ItemProgress, failure_cause, run_progress
from deepresearch.runs.run import Run
from deepresearch.runs.size import planned_columns

if TYPE_CHECKING:
    from deepresearch.report.conditions import Condition

HELD_STATES = ("screened_out", "not_needed")


class Screen:
    """Judges from the cells as they are now, so an item comes back when its deciding cell is overturned."""

    def __init__(self, run: Run, all_progress: Iterable[ItemProgress] = ()) -> None:
        self.conditions = _conditions(run) if run.outline.is_screened else []
        self.wanted = run.outline.execution.find if self.conditions else None
        self.passed: set[str] = set()  # The ids of the items that are known to meet every condition.
        for progress in all_progress:
            self.note(progress)

    @classmethod
    def read(cls, run: Run) -> Screen:
        """Return a run's screen. Its items are read only if `find` needs a count of those that pass."""
        return cls(run, run_progress(run) if run.outline.execution.find else ())

    def note(self, progress: ItemProgress) -> None:
        """Take in an item's latest cells."""
        self.passed.discard(progress.item.id)
        if self.conditions and all(self._meets(progress, condition) for condition in self.conditions):
            self.passed.add(progress.item.id)

    def first(self, due: list[str]) -> list[str]:
        """Return the due cells that decide whether the item passes or, once there are none, the rest."""
        deciding = {condition.field.name for condition in self.conditions}
        return [name for name in due if name in deciding] or due

    def why_held(self, progress: ItemProgress) -> str:
        """Say why the item gets no more work, or return "" if it does."""
        if failed := self._failed(progress):
            verb = "has something to avoid" if failed.unwanted else "misses a must-have"
            return f"screened out, since it {verb} ({one_line(failed.wording, 120)})"
        if self.wanted and len(self.passed) >= self.wanted and progress.item.id not in self.passed:
            return f"not needed, since the plan asks for {counted(self.wanted, 'item')} and has enough"
        return ""

    def state(self, progress: ItemProgress) -> str:
        """Return the item's own state, or one of HELD_STATES."""
        state = progress.state
        if not self.conditions or state in ("broken", "working") or not progress.due_fields:
            return state
        if self.why_held(progress):
            return "screened_out" if self._failed(progress) else "not_needed"
        # Its must-haves keep its other cells waiting, so failing at them is failing at all of it.
        is_stuck = progress.attempt and progress.owed_fields and failure_cause(progress.attempt)
        return "set_aside" if is_stuck and state == "waiting" else state

    def tally(self, run: Run, all_progress: list[ItemProgress]) -> str:
        """Say how the screening stands, and how to go on if the items have run out."""
        if not self.conditions:
            return ""
        failed = sum(self._failed(progress) is not None for progress in all_progress)
        unknown = len(all_progress) - len(self.passed) - failed
        text = f"Screening: {len(self.passed)} passed, {failed} failed, {unknown} unknown."
        if not self.wanted:
            return text
        text += f" The plan asks for {self.wanted}."
        if len(self.passed) >= self.wanted:
            return f"{text} For more, raise `find` in the outline."
        if any(self.state(progress) in ("waiting", "working", "quiet") for progress in all_progress):
            return text
        command = run.command("discover", "--goal", "enumerate")
        return f"{text} No item is left to try. Add some, or look for more with `{command}`."

    def _failed(self, progress: ItemProgress) -> Condition | None:
        return next((each for each in self.conditions if self._meets(progress, each) is False), None)

    def _meets(self, progress: ItemProgress, condition: Condition) -> bool | None:
        """None where the ranking would say unknown: the cell is empty, doubted or in another unit."""
        from deepresearch.report.cells import report_cell

        met = condition.test(report_cell(condition.field, progress.result.cell(condition.field.name), ""))
        return None if isinstance(met, str) else met


def _conditions(run: Run) -> list[Condition]:
    """Return the conditions under `must` and `avoid`. `validate` names any that can't be read."""
    # This is slow to import, and `status` needs it only for a plan that screens.
    from deepresearch.report.conditions import read_criterion

    conditions = []
    for criterion in run.outline.must_haves:
        with suppress(UsageError):
            conditions.append(read_criterion(criterion, planned_columns(run)))
    return conditions
