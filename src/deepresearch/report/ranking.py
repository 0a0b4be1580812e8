"""Ranking items by the outline's criteria: the must-haves first, then the score, then the nice-to-haves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from deepresearch.base.errors import Finding, UsageError
from deepresearch.model.plan import OUTLINE, Criterion, Field, Outline, Preference
from deepresearch.report.cells import ReportCell
from deepresearch.report.conditions import Judgement, read_criterion
from deepresearch.report.rows import Row
from deepresearch.report.scores import PartScore, part_scores, read_preference, weighted_score
from deepresearch.runs.run import Run

OUTCOMES = ("fail", "unknown", "pass")  # Worst first.
Standing = tuple[int, float, int]  # The outcome, the score and the count of nice-to-haves.
RANKING_RULE = (
    "An item fails if it misses a must-have or has something to avoid. "
    "Where a deciding cell is empty, doubted, unchecked or in another unit, the outcome is unknown."
)
SCORING_RULE = (
    "Items with the same outcome are ranked by score, the weighted mean of their preferences out of 100. "
    "For each preference, the best value among the items that don't fail gets 100 and the worst gets 0. "
    "An unknown cell could get either, so the score is then a range, and its middle decides the rank."
)


@dataclass(frozen=True)
class CriterionResult(Judgement):
    """One criterion on one item. Under `avoid`, pass means that the item doesn't have the thing."""

    criterion: Criterion
    outcome: str

    @property
    def heading(self) -> str:
        return f"{self.criterion.kind}: {self.wording}"

    @property
    def grade(self) -> str:
        return self.outcome


@dataclass(frozen=True)
class RankedItem:
    row: Row
    results: tuple[CriterionResult, ...]
    parts: tuple[PartScore, ...] = ()
    rank: int = 1  # Ties share one, and the next is skipped: 1, 1, 3.
    tied: bool = False

    @property
    def judgements(self) -> tuple[CriterionResult | PartScore, ...]:
        return (*self.results, *self.parts)

    @property
    def required(self) -> list[CriterionResult]:
        return [result for result in self.results if result.criterion.kind != "nice"]

    @property
    def nice(self) -> list[CriterionResult]:
        return [result for result in self.results if result.criterion.kind == "nice"]

    @cached_property
    def outcome(self) -> str:
        return min((result.outcome for result in self.required), key=OUTCOMES.index, default="pass")

    @property
    def unmet(self) -> list[CriterionResult]:
        """The results that keep the item from passing."""
        return [result for result in self.required if result.outcome == self.outcome != "pass"]

    @property
    def nice_count(self) -> int:
        """How many nice-to-haves the item is known to have."""
        return sum(result.outcome == "pass" for result in self.nice)

    @property
    def score(self) -> float | None:
        """The middle of its range, or None where the plan has no preferences."""
        return self._mean([(part.low + part.high) / 2 for part in self.parts]) if self.parts else None

    @property
    def score_range(self) -> tuple[float, float] | None:
        if not self.parts:
            return None
        return self._mean([part.low for part in self.parts]), self._mean([part.high for part in self.parts])

    @property
    def standing(self) -> Standing:
        """What items are ordered by. Larger is better, and equal is a tie."""
        return OUTCOMES.index(self.outcome), self.score or 0, self.nice_count

    @property
    def rank_text(self) -> str:
        return f"{self.rank} (tie)" if self.tied else str(self.rank)

    @property
    def score_text(self) -> str:
        """Such as `72.5`, or `40 to 90` where a cell is unknown."""
        return " to ".join(f"{end:g}" for end in dict.fromkeys(self.score_range or ()))

    def _mean(self, shares: Sequence[float]) -> float:
        return weighted_score([part.preference.weight for part in self.parts], shares)


def rank(outline: Outline, fields: Sequence[Field], rows: Sequence[Row]) -> list[RankedItem]:
    """Return the items, best first, with ties as they are listed. With no criteria, return none."""
    if not outline.criteria and not outline.preferences:
        return []
    results = [_results(criterion, fields, rows) for criterion in outline.criteria]
    items = [RankedItem(row, tuple(column[at] for column in results)) for at, row in enumerate(rows)]
    eligible = [item.outcome != "fail" for item in items]
    parts = [part_scores(preference, fields, rows, eligible) for preference in outline.preferences]
    items = [replace(item, parts=tuple(column[at] for column in parts)) for at, item in enumerate(items)]
    items.sort(key=lambda item: item.standing, reverse=True)
    sizes = Counter(item.standing for item in items)
    ranks: dict[Standing, int] = {}
    return [
        replace(item, rank=ranks.setdefault(item.standing, place), tied=sizes[item.standing] > 1)
        for place, item in enumerate(items, 1)
    ]


def criteria_findings(run: Run) -> list[Finding]:
    findings = []
    written: list[Criterion | Preference] = [*run.outline.criteria, *run.outline.preferences]
    for criterion in written:
        try:
            if isinstance(criterion, Criterion):
                read_criterion(criterion, run.all_fields)
            else:
                read_preference(criterion, run.all_fields)
        except UsageError as error:
            subject = f'condition "{criterion.condition}"' if criterion.condition else "preference"
            message = f"The {subject} can't be used. {error.message}"
            findings.append(
                Finding("error", "bad_criterion", str(run.folder / OUTLINE), criterion.line, message)
            )
    return findings


def _results(criterion: Criterion, fields: Sequence[Field], rows: Sequence[Row]) -> list[CriterionResult]:
    try:
        condition = read_criterion(criterion, fields)
    except UsageError:
        why = "the condition can't be read"
        return [CriterionResult(criterion.condition, None, why, criterion, "unknown")] * len(rows)

    def result(entry: ReportCell) -> CriterionResult:
        passes = condition.test(entry)
        if isinstance(passes, str):
            return CriterionResult(condition.wording, entry, passes, criterion, "unknown")
        return CriterionResult(condition.wording, entry, None, criterion, "pass" if passes else "fail")

    return [result(row.entries[condition.field.name]) for row in rows]
