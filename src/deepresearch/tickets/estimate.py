"""What the rest of a plan is likely to cost: our measured figures, scaled by what earlier agents spent."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise

from deepresearch.base.clock import parse_moment
from deepresearch.base.errors import DeepResearchError
from deepresearch.base.settings import Settings
from deepresearch.base.text import counted, listed, printable
from deepresearch.model.plan import Access, Limits, limits_for
from deepresearch.report.screening import Screen
from deepresearch.runs import ledger
from deepresearch.runs.ledger import Attempt, AttemptKind, owners, read_attempts
from deepresearch.runs.progress import QUIET_AFTER, ItemProgress, is_claimed, run_progress
from deepresearch.runs.run import Run, runs_under
from deepresearch.runs.size import planned_fields
from deepresearch.tickets.issue import TicketIssuer, TicketOptions
from deepresearch.tickets.review.cells import unjudged
from deepresearch.tickets.review.issue import MAX_BLIND_CELLS

# From trials with a real model. docs/reference/performance.md has the method.
_CALLS_FOR_AN_ITEM, _CALLS_FOR_A_FIELD, _CALLS_FOR_A_REVIEW = 5, 0.7, 3
_OPENING_TOKENS = 2000  # An agent's instructions and tools.
_TOKENS_FOR_A_CALL = 400  # The call and its reply.
_TOKENS_TO_REVIEW_A_CELL = 100
_SENT_BACK_SHARE = 0.07  # Of the cells, by review. Their item then gets one more agent.
_SECONDS_FOR_A_CALL = 6
_LEAD_TOKENS_FOR_A_CALL = 18_000  # What Claude Code sends each time that a session's lead is called.
_LEAD_CALLS = 4  # And two more for each turn of agents.
_MAX_SAMPLES = 200
# The range is the likeliest figure divided and multiplied by this.
_SPREADS = {"run": 1.4, "project": 1.7, "measured": 2.0}
_CALL_EVENTS = (ledger.Search, ledger.Fetch, ledger.Read, ledger.Recorded)

Range = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    """Ranges for the work that is left. Tokens count what is sent again with each call, cached or not."""

    tokens: Range
    cost_usd: Range | None  # None until a host has reported a price.
    minutes: Range
    basis: str
    source: str  # run, project or measured.
    session_tokens: int  # What the lead of a session adds. `run` has no lead.

    @property
    def text(self) -> str:
        if not self.tokens[1]:
            return "Estimate: nothing is left for an agent to do."
        tokens, minutes = (
            " to ".join(dict.fromkeys(f"{end:,g}" if end < 1000 else f"{end:,.0f}" for end in ends))
            for ends in (self.tokens, self.minutes)
        )
        cost = "The cost in dollars is unknown until a host has reported a price to `run`."
        if self.cost_usd:
            cost = f"That is ${self.cost_usd[0]:,.2f} to ${max(self.cost_usd[1], 0.01):,.2f}."
        lead = f"In a session, the lead agent adds about {self.session_tokens:,} tokens."
        return (
            f"Estimate for what is left: {tokens} tokens and {minutes} minutes. {cost}\n{self.basis}\n{lead}"
        )


@dataclass(frozen=True)
class _Work:
    """One agent's."""

    tokens: float
    seconds: float


@dataclass(frozen=True)
class _Sample:
    kind: str
    expected: _Work
    spent: _Work
    usage: list[ledger.Usage]


def estimate(run: Run, depth: str | None, settings: Settings) -> Estimate:
    execution = run.outline.execution
    limits = limits_for(execution, depth)
    all_progress = run_progress(run) if planned_fields(run) else []
    screen = Screen(run, all_progress)
    options = TicketOptions(depth=depth, reclaim=True)
    issuer = TicketIssuer(run, options, limits, Access.WEB, settings, False, screen)
    # The cells on each ticket: those that are due now, and those that wait for an item's must-haves.
    certain, possible = [], []
    for progress in all_progress:
        wanted = _without_facts(progress, issuer.wanted(progress))
        first = len(screen.first(wanted))
        certain += [first] if first else []
        possible += [len(wanted) - first] if len(wanted) > first else []
    unread = len(unjudged(all_progress))
    source, samples = _samples(run)

    def total(tickets: list[int]) -> tuple[_Work, int]:
        """Return the work, and how many turns of agents a session needs for it."""
        full, rest = divmod(sum(tickets) + unread if execution.review else 0, MAX_BLIND_CELLS)
        reviews = [MAX_BLIND_CELLS] * full + [rest] * bool(rest)
        sent_back = sum(min(1, _SENT_BACK_SHARE * cells) for cells in tickets) if execution.review else 0
        redone = [1] * round(sent_back)
        stages = [(AttemptKind.ITEM, tickets), (AttemptKind.REVIEW, reviews), (AttemptKind.ITEM, redone)]
        tokens = seconds = 0.0
        for kind, sizes in stages:
            works, scale = [_expected(kind, cells, limits) for cells in sizes], _scale(kind, samples)
            tokens += scale.tokens * sum(work.tokens for work in works)
            times = [scale.seconds * work.seconds for work in works]
            seconds += max([sum(times) / execution.batch_size, *times])
        turns = sum(math.ceil(len(sizes) / execution.session_batch) for _, sizes in stages)
        return _Work(tokens, seconds), turns

    (least, _), (most, turns), spread = total(certain), total(certain + possible), _SPREADS[source]
    low, high, price = least.tokens / spread, most.tokens * spread, _price_of_a_token(samples)
    return Estimate(
        tokens=(round(_rounded(low)), round(_rounded(high))),
        cost_usd=None if price is None else (_rounded(low * price), _rounded(high * price)),
        minutes=(_minutes(least.seconds / spread), _minutes(most.seconds * spread)),
        basis=_basis(source, samples),
        source=source,
        session_tokens=round(_rounded((_LEAD_CALLS + 2 * turns) * _LEAD_TOKENS_FOR_A_CALL)) if turns else 0,
    )


def _without_facts(progress: ItemProgress, names: list[str]) -> list[str]:
    return [field.name for field in progress.fields if field.name in names and not field.fact]


def _expected(kind: str, cells: int, limits: Limits) -> _Work:
    if kind == AttemptKind.REVIEW:
        return _conversation(_CALLS_FOR_A_REVIEW, _OPENING_TOKENS + cells * _TOKENS_TO_REVIEW_A_CELL)
    usual = _CALLS_FOR_AN_ITEM + cells * _CALLS_FOR_A_FIELD
    # The figures are for the standard depth. A greater budget is partly used, and a small one sets a limit.
    requests = limits.searches + limits.fetches
    return _conversation(min(usual * max(1, requests / 20) ** 0.5, requests + 4), _OPENING_TOKENS)


def _conversation(calls: float, opening: float) -> _Work:
    """Each call sends all that came before it again."""
    tokens = (calls + 1) * (opening + _TOKENS_FOR_A_CALL * calls / 2)
    return _Work(tokens, (calls + 1) * _SECONDS_FOR_A_CALL)


def _samples(run: Run) -> tuple[str, list[_Sample]]:
    """Return the run's own finished agents or, if it has none, those of the project's latest runs."""
    for source in ("run", "project"):
        runs = [run] if source == "run" else _latest_runs(run)
        samples = list(islice((sample for each in runs for sample in _samples_in(each)), _MAX_SAMPLES))
        if any(sample.kind == AttemptKind.ITEM for sample in samples):
            return source, samples
    return "measured", []


def _latest_runs(run: Run) -> list[Run]:
    worked = [
        other for other in (runs_under(run.root) if run.root else ()) if (other.folder / "ledger").is_dir()
    ]
    return sorted(worked, key=lambda other: (other.folder / "ledger").stat().st_mtime, reverse=True)


def _samples_in(run: Run) -> Iterator[_Sample]:
    with suppress(DeepResearchError):  # Other commands name a ledger that can't be read.
        for attempt in (attempt for owner in owners(run) for attempt in read_attempts(run, owner)):
            budget = attempt.budget
            is_on_cells = budget.kind == AttemptKind.ITEM or budget.goal in ("blind", "cells")
            if is_on_cells and attempt.of(ledger.Recorded) and not is_claimed(attempt):
                expected = _expected(budget.kind, len(budget.fields), budget.limits)
                yield _Sample(budget.kind, expected, _spent(attempt, expected), attempt.of(ledger.Usage))


def _spent(attempt: Attempt, expected: _Work) -> _Work:
    """A session reports no usage, so its tokens are worked out from the calls in the ledger."""
    usage = attempt.of(ledger.Usage)
    tokens: float = _tokens(usage)
    if not tokens and attempt.budget.kind == AttemptKind.ITEM:
        calls = 2 + sum(isinstance(event, _CALL_EVENTS) for event in attempt.events)
        tokens = _conversation(calls, _OPENING_TOKENS).tokens
    seconds = sum(launch.seconds for launch in usage) or _busy_seconds(attempt)
    return _Work(tokens or expected.tokens, max(seconds, 0))


def _busy_seconds(attempt: Attempt) -> float:
    """Add up the time between an agent's calls. A long silence was a pause, or an agent that had gone."""
    gaps = (
        parse_moment(later.at) - parse_moment(earlier.at)
        for earlier, later in pairwise(attempt.events)
        # After a ticket is issued, its agent may wait for its turn.
        if not isinstance(earlier, ledger.Claim) and not isinstance(later, ledger.Claim)
    )
    return _SECONDS_FOR_A_CALL + sum(gap.total_seconds() for gap in gaps if gap < QUIET_AFTER)


def _tokens(usage: Iterable[ledger.Usage]) -> int:
    return max(0, sum((launch.input_tokens or 0) + (launch.output_tokens or 0) for launch in usage))


def _scale(kind: str, samples: list[_Sample]) -> _Work:
    """Return how many times our figures the agents spent. Before any review, researchers stand for it."""
    alike = [sample for sample in samples if sample.kind == kind] or samples
    if not alike:
        return _Work(1, 1)
    return _Work(
        sum(sample.spent.tokens for sample in alike) / sum(sample.expected.tokens for sample in alike),
        sum(sample.spent.seconds for sample in alike) / sum(sample.expected.seconds for sample in alike),
    )


def _price_of_a_token(samples: list[_Sample]) -> float | None:
    priced = [launch for sample in samples for launch in sample.usage if (launch.cost_usd or 0) > 0]
    tokens = _tokens(priced)
    return sum(launch.cost_usd or 0 for launch in priced) / tokens if tokens else None


def _basis(source: str, samples: list[_Sample]) -> str:
    if source == "measured":
        return (
            "It comes from our measured figures, since no agent has finished here. A pilot batch corrects it."
        )
    where = "this run's ledgers" if source == "run" else "the ledgers of this project's other runs"
    usage = [launch for sample in samples for launch in sample.usage]
    models = listed(sorted({printable(launch.model) for launch in usage} - {""}), 4)
    agents = counted(len(samples), "agent") + (f" on {models}" if models else "")
    counted_by = "" if _tokens(usage) else " No host reported tokens, so they are worked out from the calls."
    return f"It comes from {where}: {agents}.{counted_by}"


def _minutes(seconds: float) -> float:
    return math.ceil(seconds / 60) if seconds > 60 else math.ceil(seconds / 6) / 10


def _rounded(amount: float) -> float:
    """Keep two digits, since more would claim too much."""
    return float(f"{amount:.2g}")
