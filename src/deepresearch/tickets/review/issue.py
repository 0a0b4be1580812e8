"""Review tickets, for batches of cells or for the summary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from deepresearch.base.errors import Refused, UsageError
from deepresearch.base.settings import Settings
from deepresearch.base.text import byte_size, listed, take_fitting
from deepresearch.model.cell import SOURCE_GONE, TEXT_ADDED
from deepresearch.report.table import SUMMARY, read_summary
from deepresearch.runs.ledger import AttemptKind, Finish, read_attempts, start_attempt
from deepresearch.runs.progress import MAX_FRUITLESS_CLAIMS, is_claimed, is_quiet, run_progress
from deepresearch.runs.run import Run
from deepresearch.tickets.issue import IssuedTickets, TicketOptions
from deepresearch.tickets.kinds import (
    EDIT_SUMMARY,
    REVIEW_BLIND,
    REVIEW_CELLS,
    REVIEW_SUMMARY,
    WRITE_SUMMARY,
    TicketKind,
    kind_of,
)
from deepresearch.tickets.review import summary
from deepresearch.tickets.review.cell_text import BlindCells, plain_text
from deepresearch.tickets.review.cells import ReviewCandidate, judged_numbers, unjudged
from deepresearch.tickets.review.readings import is_closed
from deepresearch.tickets.session import Ticket, new_ticket

OWNER = "_review"
MAX_CELLS = 12
MAX_BLIND_CELLS = 20  # They are shorter, and each further ticket costs an agent's whole prompt.
_MAX_BATCH_BYTES = 12_000
_TASKS = {
    REVIEW_CELLS: "Review the cells",
    REVIEW_BLIND: "Read the cells",
    REVIEW_SUMMARY: "Criticise the summary",
    WRITE_SUMMARY: "Write the summary",
    EDIT_SUMMARY: "Edit the summary",
}


def review_cells(
    run: Run, options: TicketOptions, settings: Settings, *, blind: bool = False
) -> IssuedTickets:
    """Issue tickets for unjudged cells. `remaining` and `out` count cells."""
    owner = f"{OWNER}-{options.shard[0]}-of-{options.shard[1]}" if options.shard else OWNER
    count = run.outline.execution.batch_size if options.count is None else options.count
    kind, issued = REVIEW_BLIND if blind else REVIEW_CELLS, IssuedTickets()
    with run.lock(owner):
        claimed, times_shown = _close_abandoned(run, owner, options.reclaim)
        waiting, passed_over = [], []
        for candidate in unjudged(run_progress(run)):
            if not options.only(candidate.item):
                continue
            if not options.covers(candidate.field.name):
                continue
            if blind and not _reading_can_settle(candidate):
                passed_over.append(candidate)
                continue
            reviewers = times_shown[candidate.ref]
            if candidate.ref in claimed:
                issued.out += 1
            elif reviewers >= MAX_FRUITLESS_CLAIMS and not options.retry:
                cause = f"{reviewers} reviewers were shown {candidate.field.name} and gave no verdict."
                issued.set_aside.append({"item": candidate.item.name, "cause": cause})
            else:
                waiting.append(candidate)
        while waiting and len(issued.tickets) < count:
            batch = _first_batch(run, waiting, blind)
            del waiting[: len(batch)]
            refs = tuple(candidate.ref for candidate in batch)
            names = tuple(f"{candidate.item.name}: {candidate.field.name}" for candidate in batch)
            issued.tickets.append(_ticket(run, kind, owner, settings, refs, names))
    issued.remaining = len(waiting)
    issued.warnings += _how_to_settle(run, passed_over)
    return issued


def review_summary(run: Run, goal: str, options: TicketOptions, settings: Settings) -> IssuedTickets:
    """Give the summary to a writer (the goal `write`), a critic (`summary`) or an editor (`edit`)."""
    kind = kind_of(AttemptKind.REVIEW, goal)
    size = byte_size(read_summary(run).strip())
    if kind is WRITE_SUMMARY and size:
        raise UsageError(
            "summary_exists", f"{run.name} has a {SUMMARY}. Delete it to have a new one written."
        )
    if kind is not WRITE_SUMMARY and not 0 < size <= summary.MAX_SUMMARY_BYTES:
        fix = f"Write one of at most {summary.MAX_SUMMARY_BYTES:,} bytes; see `deepresearch summary --help`."
        raise UsageError("no_summary", f"{run.name} has no short {SUMMARY} to review. {fix}")
    with run.lock(summary.OWNER):
        if kind is EDIT_SUMMARY and not summary.open_criticisms(run):
            return IssuedTickets()
        claimed, _ = _close_abandoned(run, summary.OWNER, options.reclaim)
        if claimed:
            raise Refused(
                "ticket_out", "An agent is still working on the summary. If it is gone, add --reclaim."
            )
        return IssuedTickets([_ticket(run, kind, summary.OWNER, settings, (SUMMARY,))])


def _close_abandoned(run: Run, owner: str, reclaim: bool) -> tuple[set[str], Counter[str]]:
    """Close abandoned tickets. Return what the open ones cover, and how often each thing was passed over."""
    claimed: set[str] = set()
    times_shown: Counter[str] = Counter()
    for attempt in read_attempts(run, owner):
        is_on_cells = attempt.budget.goal in (REVIEW_CELLS.goal, REVIEW_BLIND.goal)
        judged = judged_numbers(attempt) if is_on_cells else set()
        unanswered = [ref for number, ref in enumerate(attempt.budget.fields, 1) if number not in judged]
        times_shown.update(unanswered)
        if not is_claimed(attempt):
            continue
        if reclaim or is_quiet(attempt):
            attempt.add(Finish())
        else:
            claimed.update(unanswered)
    return claimed, times_shown


def _reading_can_settle(candidate: ReviewCandidate) -> bool:
    """One more reading settles neither a dispute between sources nor a change on the live page."""
    if candidate.cell.candidates and is_closed(candidate.field):
        return False
    return not any(doubt.code in (TEXT_ADDED, SOURCE_GONE) for doubt in candidate.cell.open_doubts)


def _how_to_settle(run: Run, passed_over: list[ReviewCandidate]) -> Iterator[str]:
    due: list[str] = []
    others: list[str] = []
    for candidate in passed_over:
        names = due if candidate.cell.is_due else others
        names.append(f"{candidate.item.name}: {candidate.field.name}")
    if due:
        fix = f"`{run.command('run')}` has an agent read that first."
        yield f"Not reviewed, since a page gained text: {listed(due)}. {fix}"
    if others:
        yield (
            f"Not reviewed, since their sources disagree or are gone: {listed(others)}. "
            f"Settle each with `{run.command('redo')} ITEM FIELD`, or with `set`."
        )


def _first_batch(run: Run, waiting: list[ReviewCandidate], blind: bool) -> list[ReviewCandidate]:
    """Return as many of the first cells as fit in one brief."""
    text_of, most = (BlindCells(run).text, MAX_BLIND_CELLS) if blind else (plain_text, MAX_CELLS)

    def size(candidate: ReviewCandidate) -> int:
        """Count the cell's heading too, and the marks that JSON and quoting add to each line."""
        text = text_of(candidate.item, candidate.field, candidate.cell)
        return byte_size(text) + 4 * text.count("\n") + 20

    return take_fitting(waiting[:most], _MAX_BATCH_BYTES, size, at_least=1)


def _ticket(
    run: Run,
    kind: TicketKind,
    owner: str,
    settings: Settings,
    refs: tuple[str, ...],
    names: tuple[str, ...] = (),
) -> Ticket:
    """Start an attempt on `refs`, which people are shown as `names`."""
    attempt = start_attempt(run, owner, kind.name, fields=refs, goal=kind.goal)
    token = new_ticket(run, owner, attempt, settings)
    prompt = f"{_TASKS[kind]} on ticket {token}. Start with item_brief, and end with item_finish."
    return Ticket(token, run.name, names, prompt, kind.agent, run.outline.execution.models.review or None)
