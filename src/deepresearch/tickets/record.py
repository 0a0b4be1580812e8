"""item_record, which puts cells through the gate and saves those that pass, and item_finish."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from msgspec import structs

from deepresearch.base.clock import age, parse_span
from deepresearch.base.errors import FileError, Refused, UsageError, did_you_mean
from deepresearch.base.text import counted, printable
from deepresearch.gate.cells import CheckContext, check_cell
from deepresearch.model.cell import SOURCE_GONE, Cell
from deepresearch.model.plan import Field
from deepresearch.model.sites import allowed_sites
from deepresearch.report.screening import Screen
from deepresearch.runs.ledger import Attempt, Finish, Usage
from deepresearch.runs.progress import ItemProgress
from deepresearch.runs.results import write_result
from deepresearch.tickets.budget import gap_reasons, require_nothing_waiting
from deepresearch.tickets.item_index import item_index
from deepresearch.tickets.kinds import ITEM, REVIEW_BLIND, REVIEW_CELLS
from deepresearch.tickets.looked import looked_for
from deepresearch.tickets.outcomes import Outcomes
from deepresearch.tickets.page_store import PageStore
from deepresearch.tickets.reply import ToolReply
from deepresearch.tickets.review.differences import with_earlier_difference
from deepresearch.tickets.routing import ModuleChoice, record_modules, with_module_rules
from deepresearch.tickets.session import TicketSession
from deepresearch.tickets.shared_pages import SharedPages

MAX_CELLS_PER_CALL = 100


def record_cells(session: TicketSession, cells: Mapping[str, object]) -> ToolReply:
    cells = _unwrapped(session, session.without_token(cells))
    if not 0 < len(cells) <= MAX_CELLS_PER_CALL:
        shape = '{"FIELD": {"value": …, "evidence": [{"url": …, "quote": …}]}}'
        raise UsageError("bad_cells", f"Give 1 to {MAX_CELLS_PER_CALL} cells, as {shape}.")
    outcomes = Outcomes("field")
    with session.ledger() as attempt:
        SharedPages(session, attempt.budget.sees).borrow(attempt, _cited_urls(cells))
        progress = session.progress()
        owed = progress.owed_fields
        choice = record_modules(session, attempt)
        pages = PageStore(session.run, progress.attempts, attempt.budget.sees)

        def accept(name: str) -> str:
            field = _field_to_fill(name, progress, owed, attempt)
            cell = _through_gate(session, field, cells[name], choice, pages, attempt)
            if cell.status == "not_found":
                require_nothing_waiting(attempt)
                others = [other for other in progress.fields if other.name != name]
                cell = structs.replace(cell, looked=looked_for(field, others, session.item, attempt))
            _require_fresh(field, cell, attempt)
            _require_not_rejected(cell, progress.result.cell(name))
            cell = with_earlier_difference(field, cell, progress.result.cell(name))
            cell = _with_gone_source(cell, progress.result.cell(name))
            progress.result.put(field, structs.replace(cell, attempt=attempt.number))
            return name

        outcomes.accept_each(cells, accept, label=str)
        if outcomes.accepted:
            write_result(session.run, session.item, progress.result)
        outcomes.note_accepted(attempt)
        outcomes.note_refused(attempt)
    outcomes.doubts = [
        {"field": name, "code": doubt.code, "message": doubt.message}
        for name in outcomes.accepted
        for doubt in progress.result.cell(name).doubts
    ]
    if session.outline.is_screened and Screen(session.run).why_held(progress):
        return outcomes.reply(open=[], screened_out="This item fails a must-have. Call item_finish now.")
    return outcomes.reply(open=[name for name in owed if name not in outcomes.accepted])


def finish_ticket(session: TicketSession) -> ToolReply:
    give_back(session)
    still_open = session.progress().due_fields if session.kind is ITEM else []
    text = f"Finished. {_what_was_saved(session)}".rstrip()
    if still_open:
        text += f" Still open: {', '.join(still_open)}."
    else:
        _update_index_if_last(session)
    return ToolReply({"finished": True, "open": still_open}, text)


def _what_was_saved(session: TicketSession) -> str:
    attempt = session.attempt()
    names = attempt.recorded
    if session.kind is ITEM:
        return f"Saved: {', '.join(names)}." if names else "No cell was saved."
    if session.kind in (REVIEW_CELLS, REVIEW_BLIND):
        return f"Saved your answers for {len(names)} of {counted(len(attempt.budget.fields), 'cell')}."
    return "What you sent was saved." if names else ""


def give_back(session: TicketSession, cause: str | None = None, usage: Usage | None = None) -> None:
    """Close the ticket, if it is still open. `cause` says why its agent stopped early."""
    with session.run.lock(session.owner):
        attempt = session.attempt()
        if session.is_open(attempt):
            attempt.add(Finish(session.without_token(cause or "")))
        if usage:
            attempt.add(usage)


def _unwrapped(session: TicketSession, cells: Mapping[str, object]) -> Mapping[str, object]:
    """The brief shows the whole call, {"cells": …}, and models copy all of that into the one argument."""
    inner = cells.get("cells")
    if (
        len(cells) == 1
        and isinstance(inner, dict)
        and all(field.name != "cells" for field in session.run.fields)
    ):
        return inner
    return cells


def _cited_urls(cells: Mapping[str, object]) -> list[str]:
    """Find the addresses in cells of any shape. The gate says what is wrong with the shape."""
    urls, waiting = [], list(cells.values())
    while waiting:
        part = waiting.pop()
        if isinstance(part, list):
            waiting += part
        elif isinstance(part, dict):
            waiting += part.values()
            if isinstance(url := part.get("url"), str):
                urls.append(printable(url).strip())
    return urls


def _field_to_fill(name: str, progress: ItemProgress, owed: list[str], attempt: Attempt) -> Field:
    field = next((field for field in progress.fields if field.name == name), None)
    if not field:
        hint = did_you_mean(name, owed) or " Use the names in your brief."
        raise Refused("unknown_field", f"There is no such field.{hint}")
    current = progress.result.cell(name)
    if current.status == "corrected":
        raise Refused("corrected", "A person set this cell, and their value stays. Leave it.")
    if name not in owed and current.attempt != attempt.number:
        raise Refused("not_in_ticket", "This ticket doesn't cover that cell. Leave it.")
    return field


def _through_gate(
    session: TicketSession,
    field: Field,
    submitted: object,
    choice: ModuleChoice,
    pages: PageStore,
    attempt: Attempt,
) -> Cell:
    """Return the cell if its quotes are on the stored pages and support its value, or raise Refused."""
    field = with_module_rules(session, choice, field)
    context = CheckContext(
        item_names=session.item_names,
        page=pages.source_and_text,
        sites=allowed_sites(field, session.item),
        gap_reasons=gap_reasons(attempt),
        known_urls=pages.names,
        linked_urls=pages.linked_urls() if field.type == "url" else (),
        item=session.item,
        planned=item_index(session.run),
    )
    return check_cell(field, submitted, context)


def _require_fresh(field: Field, cell: Cell, attempt: Attempt) -> None:
    """A field with `max_age` can't be answered from an old copy that an earlier attempt left behind."""
    if not field.max_age:
        return
    for piece in cell.all_evidence:
        is_earlier = piece.fetched_at < attempt.events[0].at
        if is_earlier and piece.rung != "attached" and age(piece.fetched_at) > parse_span(field.max_age):
            fix = f"Fetch {piece.url} again, and quote what it says now."
            raise Refused("page_too_old", f"This field needs a copy newer than {field.max_age}. {fix}")


def _with_gone_source(cell: Cell, current: Cell) -> Cell:
    """Quoting the stored copy of a page that is gone doesn't bring the page back."""
    copies = {(piece.url, piece.fetched_at) for piece in cell.all_evidence}
    for earlier in (*current.history, current):
        same = [piece.url for piece in earlier.all_evidence if (piece.url, piece.fetched_at) in copies]
        for doubt in earlier.doubts:
            if doubt.code == SOURCE_GONE and set(same) & set(doubt.message.split()):
                cell = cell.with_doubt(doubt)
    return cell


def _require_not_rejected(cell: Cell, current: Cell) -> None:
    for earlier in current.history:
        verdict = earlier.standing_verdict
        # A researcher may stand by a value that a blind reader read otherwise. The cell is then doubted.
        if verdict and verdict.verdict != "supported" and not verdict.blind and _adds_nothing(cell, earlier):
            fix = "Find better evidence, change the value, or record it as uncertain."
            raise Refused("rejected_before", f"A reviewer rejected this value on these passages. {fix}")


def _adds_nothing(cell: Cell, earlier: Cell) -> bool:
    """The reviewer judged each quote's whole context, so cutting a quote differently is no new evidence."""
    is_same_claim = structs.replace(cell, evidence=()).claim == structs.replace(earlier, evidence=()).claim
    return is_same_claim and _passages(cell) <= _passages(earlier)


def _passages(cell: Cell) -> set[tuple[str, str]]:
    return {(piece.url, piece.context) for piece in cell.evidence}


def _update_index_if_last(session: TicketSession) -> None:
    """Updating the index reads every result, so it waits until each item has been started."""
    if session.index_after is None:
        return
    if len(list(session.run.path("results").glob("*.json"))) < session.index_after:
        return
    from deepresearch.learn.index import update_index  # Slow to load, and needed once in a run.

    # The agent can't fix a bad index, and `next`, `report` and `check` all name it.
    with suppress(FileError):
        update_index(session.run)
