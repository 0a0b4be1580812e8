"""What a person does to a cell: `set` gives it their own value, and `redo` has it researched again."""

from __future__ import annotations

import getpass
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from msgspec import structs

from deepresearch.audit.diff import history_steps
from deepresearch.base.clock import stamp
from deepresearch.base.errors import Refused, RequestFailed, UsageError
from deepresearch.base.git import git
from deepresearch.base.settings import load_settings
from deepresearch.base.text import one_line
from deepresearch.base.urls import is_web_url
from deepresearch.gate.quotes import find_quote, nearest_passage
from deepresearch.gate.values import clean, parse_in_field_unit
from deepresearch.model.cell import OPEN, Cell, Evidence
from deepresearch.model.plan import Access, Field, Item
from deepresearch.runs.ledger import AttemptKind, Fetched, read_attempts, start_attempt
from deepresearch.runs.results import read_result, write_result
from deepresearch.runs.run import Run
from deepresearch.tickets.page_store import PageStore, store_page
from deepresearch.tickets.reopened import REDO_REASON

_MAX_HINT_CHARACTERS = 1000


@dataclass(frozen=True)
class Citation:
    """Where a person says that their value comes from."""

    url: str
    quote: str = ""


def correct(
    run: Run, item: Item, field: Field, text: str, why: str, by: str = "", source: Citation | None = None
) -> Cell:
    reason = clean(why) or ("your own column" if field.manual else "")
    if not reason:
        raise UsageError("no_reason", 'Say why the value is right, as in --why "confirmed by their sales".')
    value, original = parse_in_field_unit(field, text)
    cell = Cell(status="corrected", value=value, original=original, reason=reason, by=_person(by))
    if source:
        cell = _with_source(run, item, cell, source)
    with run.lock(item.id):
        result = read_result(run, item)
        result.put(field, cell)
        write_result(run, item, result)
    return result.cell(field.name)


def undo_correction(run: Run, item: Item, field: Field, by: str = "") -> Cell:
    by = _person(by)
    with run.lock(item.id):
        result = read_result(run, item)
        cell = result.cell(field.name)
        if cell.status != "corrected":
            problem = (
                f'"{field.name}" of "{item.name}" is {cell.status}, and only a correction can be undone.'
            )
            raise Refused("not_corrected", f"{problem} Nothing was changed.")
        result.cells[field.name] = _restored(cell, by)
        write_result(run, item, result)
    return result.cell(field.name)


def redo(run: Run, item: Item, field: Field, hint: str = "") -> Cell:
    """Reopen a cell, so that the next agent researches it with a new budget and is told the hint."""
    subject = f'"{field.name}" of "{item.name}"'
    if field.manual:
        raise Refused(
            "manual_field", f"{subject} is your own column, which no agent fills. Use `deepresearch set`."
        )
    hint = one_line(clean(hint), _MAX_HINT_CHARACTERS)
    reason = f"{REDO_REASON} Their hint: {hint}" if hint else REDO_REASON
    with run.lock(item.id):
        result = read_result(run, item)
        cell = result.cell(field.name)
        if cell.status == "corrected":
            undo = run.command("set", item.name, field.name, "--undo")
            raise Refused(
                "corrected", f"{subject} was set by {cell.by}. Take that back first, with `{undo}`."
            )
        if cell.status != "open" or not cell.reason:
            result.reopen(field, reason)
        elif hint:  # It is open already, so only the hint changes.
            earlier = cell.reason.partition(REDO_REASON)[0].strip()
            result.cells[field.name] = structs.replace(cell, reason=f"{earlier} {reason}".strip())
        write_result(run, item, result)
    return result.cell(field.name)


def _with_source(run: Run, item: Item, cell: Cell, source: Citation) -> Cell:
    """A quote that is on its page becomes evidence. An address that can't be read is kept as a lead."""
    from deepresearch.web.fetch import fetch  # Slow to load, and most corrections name no page.

    url, quote = source.url.strip(), clean(source.quote)
    if not is_web_url(url):
        raise UsageError("bad_url", f'"{one_line(url, 80)}" is not an http or https address.')
    if not quote:
        return structs.replace(cell, leads=(url,))
    stored = PageStore(run, read_attempts(run, item.id), Access.WEB).source_and_text(url)
    if stored and (match := find_quote(quote, stored[1])):
        copy = stored[0]
    else:
        try:
            page = fetch(url, load_settings(), max_age=timedelta(0))
        except RequestFailed as failure:
            note = f'The quote "{one_line(quote, 500)}" was not checked. {failure.message}'
            return structs.replace(cell, leads=(url,), note=note)
        if not (match := find_quote(quote, page.text)):
            nearest = nearest_passage(quote, page.text)
            fix = (
                f'The nearest passage is "{one_line(nearest, 300)}".' if nearest else "Copy it from the page."
            )
            raise Refused("quote_not_found", f"The quote is not on {url}, so nothing was changed. {fix}")
        with run.lock(item.id):
            copy = store_page(run, page)
            start_attempt(run, item.id, AttemptKind.SET).add(Fetched(url, copy))
    return structs.replace(cell, evidence=(Evidence(**structs.asdict(copy), **vars(match)),))


def _person(named: str) -> str:
    name = clean(named) or _git_name() or _login()
    if not name:
        raise UsageError("no_person", "Neither git nor the system gives your name. Add --by NAME.")
    return one_line(name, 200)


def _git_name() -> str | None:
    try:
        return clean(git(Path.cwd(), "config", "user.name").decode("utf-8", "replace"))
    except UsageError:
        return None


def _login() -> str | None:
    try:
        return clean(getpass.getuser())
    except (OSError, KeyError, ImportError):  # Which one depends on the Python and the platform.
        return None


def _restored(cell: Cell, by: str) -> Cell:
    """Return what stood before a cell, just as it was, with the cell added to its history.

    It keeps its own dates, so a mark in the history, an open cell with `by`, says when it came back.
    """
    stack = [OPEN]
    for step in history_steps(cell):
        if step.undone_by:
            del stack[-2:]
        stack.append(step.cell)
    mark = Cell(status="open", reason="The correction was undone.", by=by, recorded_at=stamp())
    return structs.replace(stack[-2] if len(stack) > 1 else OPEN, history=(*cell.versions, mark))
