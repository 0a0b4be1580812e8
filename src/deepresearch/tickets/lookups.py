"""Filling the fields that have a `from`, with no model. The cells pass the same gate as an agent's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from msgspec import structs

from deepresearch.base.errors import Refused, RequestFailed
from deepresearch.base.settings import Settings
from deepresearch.base.text import listed
from deepresearch.gate.cells import CheckContext, check_cell
from deepresearch.model.cell import Cell, Source
from deepresearch.model.page import Fact, Page
from deepresearch.model.plan import OUTLINE, Field, Item, shortest_max_age
from deepresearch.model.sites import repo_url
from deepresearch.runs.ledger import (
    Attempt,
    AttemptKind,
    Confirmed,
    Fetched,
    FetchFailed,
    Recorded,
    start_attempt,
)
from deepresearch.runs.progress import ItemProgress, item_progress
from deepresearch.runs.results import write_result
from deepresearch.runs.run import Run
from deepresearch.tickets.page_store import store_page

_WORKERS = 4


@dataclass(frozen=True)
class Lookup:
    """What became of one cell. It is `skipped` if someone changed it while the service was being asked."""

    item: Item
    field: Field
    outcome: Literal["filled", "unchanged", "failed", "skipped"]
    before: Cell
    after: Cell
    address: str = ""
    code: str = ""
    reason: str = ""

    @property
    def is_answered(self) -> bool:
        return self.outcome in ("filled", "unchanged")

    @property
    def data(self) -> dict[str, Any]:
        """The lookup as `--json` gives it."""
        cell = {"item": self.item.name, "id": self.item.id, "field": self.field.name}
        if self.outcome == "failed":
            return {**cell, "url": self.address, "code": self.code, "reason": self.reason}
        return {**cell, "value": self.after.value}


def look_up(
    run: Run,
    wanted: Sequence[tuple[ItemProgress, Sequence[Field]]],
    settings: Settings,
    *,
    fresh: bool = False,
) -> list[Lookup]:
    """Look up these fields of these items, and save each item as it is done. `fresh` skips the cache."""

    def for_item(progress: ItemProgress, fields: Sequence[Field]) -> list[Lookup]:
        pages = _fetch_pages(progress.item, fields, settings, fresh)
        with run.lock(progress.item.id):
            return _save(run, progress, fields, pages)

    pool = ThreadPoolExecutor(_WORKERS)
    try:
        started = [pool.submit(for_item, progress, fields) for progress, fields in wanted if fields]
        return [lookup for future in started for lookup in future.result()]
    finally:
        pool.shutdown(cancel_futures=True)


def failure_lines(lookups: Sequence[Lookup]) -> list[str]:
    """Say which cells go to an agent, in one line for each cause."""
    by_reason: dict[str, list[Lookup]] = {}
    for lookup in lookups:
        if lookup.outcome == "failed":
            by_reason.setdefault(lookup.reason, []).append(lookup)
    lines = []
    for reason, group in by_reason.items():
        fields = listed(lookup.field.name for lookup in group)
        items = listed(lookup.item.name for lookup in group)
        lines.append(f"{fields} could not be looked up for {items}, and will go to an agent. {reason}")
    return lines


def _address_for(item: Item, field: Field) -> str:
    """Return the repository or package that has a field's fact, or "" if the item names none."""
    if _subject(field) == "package":
        return item.package
    return repo_url(item.repo) or ""


def _subject(field: Field) -> str:
    return field.fact.partition(".")[0]


def _fetch_pages(
    item: Item, fields: Sequence[Field], settings: Settings, fresh: bool
) -> dict[str, Page | RequestFailed]:
    from deepresearch.web.fetch import fetch_facts  # Slow to load, and most plans have no such field.

    max_age = timedelta(0) if fresh else shortest_max_age(fields)
    pages: dict[str, Page | RequestFailed] = {}
    for address in dict.fromkeys(_address_for(item, field) for field in fields):
        if not address:
            continue
        try:
            pages[address] = fetch_facts(address, settings, max_age=max_age)
        except RequestFailed as failure:
            pages[address] = failure
    return pages


def _save(
    run: Run, earlier: ItemProgress, fields: Sequence[Field], pages: Mapping[str, Page | RequestFailed]
) -> list[Lookup]:
    item = earlier.item
    now = item_progress(run, item)
    sources = {address: store_page(run, page) for address, page in pages.items() if isinstance(page, Page)}
    lookups = []
    for field in fields:
        before, address = now.result.cell(field.name), _address_for(item, field)
        if now.error or before != earlier.result.cell(field.name):
            lookups.append(Lookup(item, field, "skipped", before, before))
            continue
        try:
            after = _checked_cell(item, field, before, pages.get(address), sources.get(address))
        except (RequestFailed, Refused) as error:
            lookups.append(Lookup(item, field, "failed", before, before, address, error.code, error.message))
        else:
            is_same = before.status == "answered" and before.value == after.value
            lookups.append(Lookup(item, field, "unchanged" if is_same else "filled", before, after, address))
    answered = [lookup for lookup in lookups if lookup.is_answered]
    events = [
        Fetched(address, sources[address])
        if isinstance(page, Page)
        else FetchFailed(address, page.code, page.message)
        for address, page in pages.items()
    ]
    # `next` is called again and again, and a service that stays down must not add a ledger each time.
    if answered or (not now.error and not all(_is_on_record(event, now.attempts) for event in events)):
        _write(run, now, events, answered)
    return lookups


def _checked_cell(
    item: Item, field: Field, before: Cell, page: Page | RequestFailed | None, source: Source | None
) -> Cell:
    if isinstance(page, RequestFailed):
        raise page
    if page is None or source is None:
        raise Refused(f"no_{_subject(field)}", f"The item has no `{_subject(field)}` in {OUTLINE}.")
    fact = page.facts.get(field.fact)
    if fact is None:
        raise Refused("no_fact", f"The service gives no {field.fact} for it.")
    submitted = {"value": _value_for(field, fact), "evidence": [{"url": page.url, "quote": fact.line}]}
    # The plan chose this source by naming the fact, so the field's `sources` don't apply.
    context = CheckContext((item.name, *item.aliases), lambda url: (source, page.text), None, ())
    # Doubts are about how an agent read a page, and no one read this.
    after = structs.replace(check_cell(field, submitted, context), doubts=())
    if before.status == "answered" and before.value != after.value and fact.synced:
        earlier = before.evidence[0] if before.evidence else source
        is_same_source = earlier.route == source.route and not page.partial
        if not is_same_source and fact.synced < earlier.fetched_at[:10]:
            problem = f"Only a mirror answered, and its record of {fact.synced} is older than the cell."
            raise Refused("older_mirror", f"{problem} Try again later.")
    return after


def _value_for(field: Field, fact: Fact) -> object:
    if field.type == "list":
        return str(fact.value).split(", ")
    if field.type != "text":
        return fact.value
    if isinstance(fact.value, bool):
        return "yes" if fact.value else "no"
    return f"{fact.value:,}" if isinstance(fact.value, int) else fact.value


def _is_on_record(event: Fetched | FetchFailed, attempts: Sequence[Attempt]) -> bool:
    earlier = [
        past for attempt in attempts for past in attempt.events if isinstance(past, Fetched | FetchFailed)
    ]
    last = next((past for past in reversed(earlier) if past.url == event.url), None)
    if isinstance(event, Fetched):
        return isinstance(last, Fetched) and last.source.page == event.source.page
    return isinstance(last, FetchFailed) and last.code == event.code


def _write(
    run: Run, now: ItemProgress, events: Sequence[Fetched | FetchFailed], answered: Sequence[Lookup]
) -> None:
    names = tuple(lookup.field.name for lookup in answered)
    attempt = start_attempt(run, now.item.id, AttemptKind.LOOKUP, fields=names)
    for event in events:
        attempt.add(event)
    if not answered:
        return
    seen = {}
    for lookup in answered:
        field, before, after = lookup.field, lookup.before, lookup.after
        # A cell with a `max_age` is recorded anew, since its age counts from when it was recorded.
        if before.claim == after.claim and not field.max_age and not before.is_outdated(field):
            seen[before.claim] = after.evidence[0].fetched_at
            now.result.cells[field.name] = structs.replace(before, confirmed_at=seen[before.claim])
        else:
            now.result.put(field, structs.replace(after, attempt=attempt.number, looked_up=True))
    if seen:
        attempt.add(Confirmed(seen))
    write_result(run, now.item, now.result)
    attempt.add(Recorded(names))
