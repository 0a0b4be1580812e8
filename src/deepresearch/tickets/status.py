"""`status`: cells done, budget spent, and what each item's agent last did."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from deepresearch.base.clock import age
from deepresearch.base.text import counted, listed, one_line
from deepresearch.model.cell import STATUSES
from deepresearch.model.plan import Limits
from deepresearch.report.screening import HELD_STATES, Screen
from deepresearch.runs import ledger
from deepresearch.runs.ledger import Attempt, AttemptKind, owners, read_attempts
from deepresearch.runs.progress import ItemProgress, failure_cause, is_claimed, is_quiet, run_progress
from deepresearch.runs.run import Run
from deepresearch.runs.size import planned_fields
from deepresearch.tickets.attach import WalledPage, walled_pages
from deepresearch.tickets.outage import pause_cause


@dataclass(frozen=True)
class Spending:
    """What hosts reported. A figure is None unless every launch reported it."""

    launches: int
    seconds: float
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class ItemStatus:
    name: str
    id: str
    state: str
    cells_done: int
    searches: int  # Over every attempt.
    fetches: int
    # The latest attempt's spending, against its `limits`. `budget` is the same in words.
    attempt_searches: int
    attempt_fetches: int
    limits: Limits | None
    budget: str
    last_action: str
    idle_seconds: int | None
    cause: str  # Why it is set aside, broken or given no more work.
    usage: Spending | None


@dataclass(frozen=True)
class Discovery:
    """The latest discover ticket, such as the scout's."""

    goal: str
    working: bool
    attempt_searches: int
    attempt_fetches: int
    limits: Limits
    budget: str
    last_action: str
    idle_seconds: int | None


@dataclass(frozen=True)
class RunStatus:
    run: str
    topic: str
    fields: int
    cells: dict[str, int]
    searches: int  # By every agent, such as the scout, and not only the items'.
    fetches: int
    outdated: int
    to_recheck: int  # Answers that wait for an agent, since a refresh found added text that bears on them.
    items: list[ItemStatus]
    paused: str
    skipped: list[ledger.Skip]  # Each provider's latest reason.
    host_search: bool  # Searches may be the host's own, which are counted as reported and not enforced.
    reported_searches: int
    usage: Spending | None
    discovery: Discovery | None
    reviewers: dict[str, int]  # How many are working, and how many have gone quiet.
    walled: list[WalledPage]  # Waiting for a person to save and attach them.
    screening: str  # How many items have passed and failed, in a plan that screens.

    @property
    def done_text(self) -> str:
        total = sum(self.cells.values())
        return f"{total - self.cells['open']} of {counted(total, 'cell')} done"

    @property
    def requests_made(self) -> tuple[str, str]:
        return counted(self.searches, "search", "searches"), counted(self.fetches, "fetch", "fetches")

    def progress_line(self, agents_have_stopped: bool) -> str:
        """Return the run in a few sentences, for a session to pass on."""
        done = f"{self.done_text}, with {' and '.join(self.requests_made)}."
        unfinished = ("quiet", "working") if agents_have_stopped else ("quiet",)
        silent = [item.name for item in self.items if item.state in unfinished]
        if reviewers := sum(self.reviewers[state] for state in unfinished):
            silent.append(counted(reviewers, "reviewer"))
        quiet = f"Gone quiet: {listed(silent)}." if silent else ""
        return " ".join(filter(None, [done, self.screening, quiet]))


def run_status(run: Run) -> RunStatus:
    attempts = [
        attempt for owner in owners(run) if owner.startswith("_") for attempt in read_attempts(run, owner)
    ]
    discovery = _discovery(attempts)
    # An enumeration starts with no items, and needs no fields.
    all_progress = [] if discovery and not run.items else run_progress(run)
    attempts += [attempt for progress in all_progress for attempt in progress.attempts]
    cells = [(field, progress.result.cell(field.name)) for progress in all_progress for field in run.fields]
    counts = Counter(cell.status for _, cell in cells)
    reported = sum(search.reported for attempt in attempts for search in attempt.of(ledger.Search))
    screen = Screen(run, all_progress)
    return RunStatus(
        run=run.name,
        topic=run.outline.topic,
        fields=len(run.fields if all_progress else planned_fields(run)),
        cells={status: counts[status] for status in STATUSES},
        searches=sum(attempt.searches for attempt in attempts),
        fetches=sum(attempt.fetches for attempt in attempts),
        outdated=sum(cell.is_outdated(field) for field, cell in cells),
        to_recheck=sum(cell.is_due for _, cell in cells) - counts["open"],
        items=[item_status(progress, screen) for progress in all_progress],
        paused=pause_cause(run) or "",
        skipped=_latest_skips(attempts),
        host_search=run.outline.execution.search == "host" or reported > 0,
        reported_searches=reported,
        usage=_spending(attempts),
        discovery=discovery,
        reviewers=_reviewers(attempts),
        walled=walled_pages([progress for progress in all_progress if not screen.why_held(progress)]),
        screening=screen.tally(run, all_progress),
    )


def item_status(progress: ItemProgress, screen: Screen) -> ItemStatus:
    attempt, state = progress.attempt, screen.state(progress)
    action, idle = last_action(attempt) if attempt else ("", None)
    cause = None
    if progress.error:
        cause = progress.error.message
    elif attempt and state == "set_aside":
        cause = failure_cause(attempt)
    elif state in HELD_STATES:
        cause = f"It is {screen.why_held(progress)}."
    return ItemStatus(
        name=progress.item.name,
        id=progress.item.id,
        state=state,
        cells_done=progress.cells_done,
        searches=sum(earlier.searches for earlier in progress.attempts),
        fetches=sum(earlier.fetches for earlier in progress.attempts),
        attempt_searches=attempt.searches if attempt else 0,
        attempt_fetches=attempt.fetches if attempt else 0,
        budget=attempt.spent if attempt else "",
        limits=attempt.budget.limits if attempt else None,
        last_action=action,
        idle_seconds=idle,
        cause=cause or "",
        usage=_spending(progress.attempts),
    )


def last_action(attempt: Attempt) -> tuple[str, int | None]:
    """Return what the agent last did, and how many seconds ago."""
    for event in reversed(attempt.events):
        if words := _describe(event, attempt):
            return one_line(words, 200), max(0, int(age(event.at).total_seconds()))
    return "", None


def _discovery(attempts: list[Attempt]) -> Discovery | None:
    # Several may work side by side, and one that is still working matters most.
    for attempt in sorted(attempts, key=lambda each: (is_claimed(each), each.number), reverse=True):
        if attempt.budget.kind == AttemptKind.DISCOVER:
            action, idle = last_action(attempt)
            return Discovery(
                goal=attempt.budget.goal,
                working=is_claimed(attempt),
                attempt_searches=attempt.searches,
                attempt_fetches=attempt.fetches,
                limits=attempt.budget.limits,
                budget=attempt.spent,
                last_action=action,
                idle_seconds=idle,
            )
    return None


def _reviewers(attempts: list[Attempt]) -> dict[str, int]:
    """Count the review tickets that are out and still owe a verdict."""
    states = {"working": 0, "quiet": 0}
    for attempt in attempts:
        is_unfinished = is_claimed(attempt) and len(attempt.recorded) < len(attempt.budget.fields)
        if attempt.budget.kind == AttemptKind.REVIEW and is_unfinished:
            states["quiet" if is_quiet(attempt) else "working"] += 1
    return states


def _latest_skips(attempts: list[Attempt]) -> list[ledger.Skip]:
    outcomes = [
        event
        for attempt in attempts
        for event in attempt.events
        if isinstance(event, ledger.Searched | ledger.SearchFailed)
    ]
    outcomes.sort(key=lambda event: event.at)
    return list({skip.provider: skip for event in outcomes for skip in event.skipped}.values())


def _spending(attempts: Iterable[Attempt]) -> Spending | None:
    launches = [usage for attempt in attempts for usage in attempt.of(ledger.Usage)]
    if not launches:
        return None

    def total(name: str) -> Any:
        figures = [getattr(usage, name) for usage in launches]
        return None if None in figures else sum(figures)

    return Spending(
        len(launches), total("seconds"), total("input_tokens"), total("output_tokens"), total("cost_usd")
    )


def _describe(event: ledger.Event, attempt: Attempt) -> str | None:
    match event:
        case ledger.Claim():
            return "handed out"
        case ledger.Routed():
            return f"routed to {', '.join(event.modules)}"
        case ledger.Search():
            return f"searching {event.query}"
        case ledger.Searched():
            queries = {search.slot: search.query for search in attempt.of(ledger.Search)}
            return f"searched {queries.get(event.slot, '')}"
        case ledger.SearchFailed():
            return "search failed"
        case ledger.Fetch():
            return f"fetching {event.url}"
        case ledger.Fetched() | ledger.Read():
            return f"read {event.url}"
        case ledger.FetchFailed():
            return f"could not read {event.url} ({event.code})"
        case ledger.Refusal():
            return f"refused: {event.subject} ({event.code})"
        case ledger.Recorded():
            return f"recorded {', '.join(event.names)}"
        case ledger.Finish():
            return f"stopped: {event.cause}" if event.cause else "finished"
    return None
