"""`refresh`: fetching the cited pages again, and acting on what they have lost and what they have gained."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from msgspec import structs

from deepresearch.audit.freshness import has_expired, unchecked_for
from deepresearch.audit.refresh.additions import Additions, watched_pages
from deepresearch.audit.refresh.changed_quotes import quote_change
from deepresearch.audit.refresh.refetch import PageKey, Refetched, page_key, refetch
from deepresearch.base.clock import age
from deepresearch.base.errors import FileError, Finding
from deepresearch.base.settings import Settings
from deepresearch.base.text import one_line
from deepresearch.base.urls import url_key
from deepresearch.model.cell import SOURCE_GONE, TEXT_ADDED, UNANSWERED, Cell, Doubt, Evidence, Source
from deepresearch.model.plan import Field, Item
from deepresearch.runs.ledger import (
    Attempt,
    AttemptKind,
    Confirmed,
    Fetched,
    FetchFailed,
    Refreshed,
    microseconds,
    read_attempts,
    start_attempt,
    stored_pages,
)
from deepresearch.runs.progress import ItemProgress, item_progress
from deepresearch.runs.results import read_result, write_result
from deepresearch.runs.run import Run
from deepresearch.tickets.lookups import look_up

# A site that closes gives no 404. It counts as gone once it has failed like this for so long.
_NO_SITE = ("dns_failed", "connection_failed", "tls_failed", "server_error", "archived_only")
_GONE_AFTER = timedelta(days=6)
_MAX_DOUBT_CHARACTERS = 1500
CellReport = dict[str, Any]


@dataclass
class RefreshResult:
    """Each cell with a source is in one of the first six lists, with its `item`, `id` and `field`."""

    unchanged: list[CellReport] = dataclasses.field(default_factory=list)
    # Looked up again, with another value.
    updated: list[CellReport] = dataclasses.field(default_factory=list)
    reopened: list[CellReport] = dataclasses.field(default_factory=list)
    # Their quotes stand, but added text bears on them.
    doubted: list[CellReport] = dataclasses.field(default_factory=list)
    unreachable: list[CellReport] = dataclasses.field(default_factory=list)
    # They changed while their pages were being read.
    skipped: list[CellReport] = dataclasses.field(default_factory=list)
    # They cite a paper that is newly retracted.
    retracted: list[CellReport] = dataclasses.field(default_factory=list)
    # A person's values that added text bears on, or whose source is gone.
    corrections: list[CellReport] = dataclasses.field(default_factory=list)
    changed: list[dict[str, Any]] = dataclasses.field(default_factory=list)  # Pages, with the added lines.
    not_compared: list[str] = dataclasses.field(default_factory=list)  # Pages with no earlier copy.
    faults: list[Finding] = dataclasses.field(default_factory=list)  # Items whose files can't be read.

    def extend(self, other: RefreshResult) -> None:
        for name, entries in vars(other).items():
            getattr(self, name).extend(entries)


RefetchedPages = Mapping[PageKey, Refetched]


@dataclass
class _ItemRefresh:
    """The cells of one item that are due, and what became of them."""

    progress: ItemProgress
    cells: dict[Field, Cell]  # As they were when the refresh began.
    started: int
    outcome: RefreshResult = dataclasses.field(default_factory=RefreshResult)

    @property
    def item(self) -> Item:
        return self.progress.item

    @property
    def has_work(self) -> bool:
        """Whether a ledger is called for even with no page to fetch."""
        has_expired_cell = any(has_expired(field, cell) for field, cell in self.cells.items())
        return has_expired_cell or bool(self.outcome.updated or self.outcome.unchanged)

    @property
    def sources(self) -> dict[PageKey, Source]:
        return {
            page_key(source): source
            for cell in self.cells.values()
            for source in (*watched_pages(self.progress, cell), *cell.all_evidence)
        }


def refresh_run(
    run: Run,
    settings: Settings,
    *,
    only: Callable[[Item], bool] | None = None,
    fields: Sequence[Field] = (),
    older_than: timedelta | None = None,
) -> RefreshResult:
    """Each item is saved as soon as its pages are in. It writes neither the index nor a report."""
    chosen, started = fields or run.fields, microseconds()
    items = [item for item in run.items if not only or only(item)]
    refreshes = [_plan_item(run, item, chosen, older_than, started) for item in items]
    _refresh_facts(run, refreshes, settings)
    _refresh_quotes(run, refreshes, settings)
    total = RefreshResult()
    for refresh in refreshes:
        total.extend(refresh.outcome)
    added: dict[str, list[str]] = defaultdict(list)
    for page in total.changed:
        added[page["url"]] += page["added"]
    total.changed = [{"url": url, "added": list(dict.fromkeys(lines))} for url, lines in added.items()]
    total.not_compared = sorted(set(total.not_compared))
    return total


def _plan_item(
    run: Run, item: Item, fields: Sequence[Field], older_than: timedelta | None, started: int
) -> _ItemRefresh:
    progress = item_progress(run, item)
    if progress.error:
        return _ItemRefresh(progress, {}, started, RefreshResult(faults=[progress.error.finding]))
    cells = {field: progress.result.cell(field.name) for field in fields}
    due = {field: cell for field, cell in cells.items() if _is_due(field, cell, older_than)}
    return _ItemRefresh(progress, due, started)


def _is_due(field: Field, cell: Cell, older_than: timedelta | None) -> bool:
    if has_expired(field, cell):
        return True
    has_source = cell.all_evidence or field.fact or cell.status in (*UNANSWERED, "corrected")
    if cell.status == "open" or not has_source:
        return False
    span = unchecked_for(cell)
    return older_than is None or span is None or span >= older_than


def _refresh_facts(run: Run, refreshes: list[_ItemRefresh], settings: Settings) -> None:
    """Look up the fields that have a `from` again, and take those cells out of the rest of the refresh."""
    by_id = {refresh.item.id: refresh for refresh in refreshes}
    wanted = [(refresh.progress, _facts(refresh)) for refresh in refreshes]
    for lookup in look_up(run, wanted, settings, fresh=True):
        refresh = by_id[lookup.item.id]
        if lookup.outcome == "failed" and not lookup.before.looked_up:
            continue  # An agent answered it, so its own pages say whether it stands.
        del refresh.cells[lookup.field]
        if lookup.outcome == "filled":
            refresh.outcome.updated.append({**lookup.data, "was": lookup.before.value})
        elif lookup.outcome == "failed":
            refresh.outcome.unreachable.append(lookup.data)
        elif lookup.outcome == "unchanged":
            refresh.outcome.unchanged.append(lookup.data)
        else:
            refresh.outcome.skipped.append(lookup.data)


def _facts(refresh: _ItemRefresh) -> list[Field]:
    return [field for field, cell in refresh.cells.items() if field.fact and cell.status != "corrected"]


def _refresh_quotes(run: Run, refreshes: list[_ItemRefresh], settings: Settings) -> None:
    """Fetch each cited page once, and save an item when the last of its pages arrives."""
    cited: dict[PageKey, Source] = {}
    waiting_for: dict[PageKey, list[_ItemRefresh]] = defaultdict(list)
    pages_left: dict[str, int] = {}  # By item id.
    for refresh in refreshes:
        sources = refresh.sources
        # The oldest extraction decides how a page is read, so that every copy of it can be compared.
        for key, source in sources.items():
            cited[key] = min(source, cited.get(key, source), key=lambda source: source.extraction)
            waiting_for[key].append(refresh)
        pages_left[refresh.item.id] = len(sources)
        if not sources and refresh.has_work:
            _save_item(run, refresh, {})
    pages = {}
    for page in refetch(run, cited.values(), settings):
        key = page_key(page.cited)
        pages[key] = page
        for refresh in waiting_for[key]:
            pages_left[refresh.item.id] -= 1
            if not pages_left[refresh.item.id]:
                _save_item(run, refresh, pages)


def _save_item(run: Run, refresh: _ItemRefresh, pages: RefetchedPages) -> None:
    try:
        with run.lock(refresh.item.id):
            _ItemUpdate(run, refresh, {key: pages[key] for key in refresh.sources}).save()
    except FileError as error:
        refresh.outcome = RefreshResult(faults=[error.finding])


class _ItemUpdate:
    """Applies an item's new pages to its cells. The caller has locked the item."""

    def __init__(self, run: Run, refresh: _ItemRefresh, pages: RefetchedPages) -> None:
        self.run, self.refresh, self.outcome = run, refresh, refresh.outcome
        self.result = read_result(run, refresh.item)
        self.attempts = read_attempts(run, refresh.item.id)
        self.pages = {key: self._gone_if_long_down(page) for key, page in pages.items()}
        self.additions = Additions(run, refresh.item, self.attempts, self.pages)
        self.confirmed: dict[str, str] = {}
        self.questioned: dict[str, str] = {}

    def save(self) -> None:
        refresh, before = self.refresh, dict(self.result.cells)
        for field in refresh.cells:
            self._refresh_cell(field)
        self._write_ledger()
        if self.result.cells != before:
            write_result(self.run, refresh.item, self.result)
        changed = self.additions.changed
        self.outcome.changed += ({"url": url, "added": list(lines)} for url, lines in changed.items())
        self.outcome.not_compared += self.additions.not_compared

    def _gone_if_long_down(self, page: Refetched) -> Refetched:
        """Count a page as gone if each refresh for some days has found no site there."""
        if page.code not in _NO_SITE:
            return page
        url, since = page.cited.url, ""
        for attempt in self.attempts:
            if any(event.source.url == url and not event.source.archived_at for event in attempt.of(Fetched)):
                since = ""
            since = since or next((event.at for event in attempt.of(Refreshed) if url in event.failed), "")
        return dataclasses.replace(page, is_gone=True) if since and age(since) >= _GONE_AFTER else page

    def _write_ledger(self) -> None:
        refresh, outcome = self.refresh, self.outcome
        names = tuple(field.name for field in refresh.cells)
        attempt = start_attempt(self.run, refresh.item.id, AttemptKind.REFRESH, fields=names)
        self._record_copies(attempt)
        cited = {page_key(piece) for cell in refresh.cells.values() for piece in cell.all_evidence}
        failed = [page for key, page in self.pages.items() if key in cited and not page.copy]
        for page in failed:
            if page.is_gone:
                attempt.add(FetchFailed(page.cited.url, page.code, page.cause))
        for lines in self.additions.new_digests():
            attempt.add(lines)
        if self.confirmed:
            attempt.add(Confirmed(self.confirmed))
        touched = {
            report["field"]: len(refresh.progress.result.cell(report["field"]).history)
            for report in (*outcome.updated, *outcome.reopened, *outcome.doubted)
        }
        urls = tuple(page.cited.url for page in failed)
        reopened = {
            report["field"]: self.result.cell(report["field"]).recorded_at for report in outcome.reopened
        }
        attempt.add(Refreshed(refresh.started, touched, self.questioned, reopened, urls))

    def _record_copies(self, attempt: Attempt) -> None:
        """Put each new copy in the item's ledger, under every address that led to the old one."""
        copies = {page.cited.url: page.copy for page in self.pages.values() if page.copy}
        by_key = {url_key(address): copy for url, copy in copies.items() for address in (url, copy.url)}
        for old in stored_pages(self.attempts).values():
            if copy := by_key.get(url_key(old.source.url)):
                copies[old.url] = copy
        for url, copy in copies.items():
            attempt.add(Fetched(url, copy))

    def _refresh_cell(self, field: Field) -> None:
        """Reopen, doubt or confirm one cell, and report what became of it."""
        cell, at_start, outcome = self.result.cell(field.name), self.refresh.cells[field], self.outcome
        report = {"item": self.refresh.item.name, "id": self.refresh.item.id, "field": field.name}
        if (cell.claim, len(cell.history)) != (at_start.claim, len(at_start.history)):
            outcome.skipped.append(report)
            return
        added = self.additions.about(field, cell)
        if cell.status == "corrected":
            if reason := added or self._gone(cell) or self._changed_quote(cell):
                self.questioned[cell.claim] = reason
                outcome.corrections.append({**report, "by": cell.by, "reason": reason})
            return
        newly_retracted = [
            piece.url
            for piece in cell.all_evidence
            if self.pages[page_key(piece)].retracted and not piece.retracted
        ]
        if newly_retracted:
            outcome.retracted += ({**report, "url": url} for url in dict.fromkeys(newly_retracted))
            cell = self.result.cells[field.name] = _flagged(cell, newly_retracted)
        reason = self._changed_quote(cell) or _expiry(field, cell)
        if reason or (added and cell.status in UNANSWERED):
            # A changed sentence is added text too, and is not quoted twice.
            reason = reason if reason and '"' in reason else ". ".join(filter(None, [reason, added]))
            self.result.reopen(field, reason)
            outcome.reopened.append({**report, "reason": reason})
        elif cell.all_evidence:
            self.result.cells[field.name] = self._kept(cell, added, report)

    def _kept(self, cell: Cell, added: str | None, report: CellReport) -> Cell:
        """Return a cell none of whose quotes has changed, with its doubts or its confirmation."""
        pages = [self.pages[page_key(piece)] for piece in cell.all_evidence]
        unreachable = sorted((page for page in pages if not page.copy), key=lambda page: not page.is_gone)
        if gone := self._gone(cell):
            cell = cell.with_doubt(Doubt(SOURCE_GONE, gone))
        if added:
            earlier = (doubt.message for doubt in cell.open_doubts if doubt.code == TEXT_ADDED)
            message = " ".join([added, *(message.replace(added, "") for message in earlier)])
            cell = cell.with_doubt(Doubt(TEXT_ADDED, one_line(message, _MAX_DOUBT_CHARACTERS)))
            self.outcome.doubted.append({**report, "reason": added})
        if unreachable:
            first = unreachable[0]
            failure = {"url": first.cited.url, "code": first.code, "reason": first.cause}
            self.outcome.unreachable.append({**report, **failure, "gone": first.is_gone})
            return cell
        if not added:
            self.outcome.unchanged.append(report)
        self.confirmed[cell.claim] = min(page.copy.fetched_at for page in pages if page.copy)
        doubts = tuple(doubt for doubt in cell.doubts if doubt.code != SOURCE_GONE)
        return cell.amended(doubts=doubts, confirmed_at=self.confirmed[cell.claim])

    def _gone(self, cell: Cell) -> str | None:
        # A cell that was answered from an archive has lost nothing.
        live = (piece for piece in cell.all_evidence if not piece.archived_at)
        urls = dict.fromkeys(
            one_line(piece.url, 200) for piece in live if self.pages[page_key(piece)].is_gone
        )
        return f"Its source is gone: {' '.join(urls)}" if urls else None

    def _changed_quote(self, cell: Cell) -> str | None:
        for evidence in cell.all_evidence:
            page = self.pages[page_key(evidence)]
            if page.copy and (change := quote_change(self.run, evidence, page.copy, page.earlier_text)):
                return change
        return None


def _expiry(field: Field, cell: Cell) -> str | None:
    if has_expired(field, cell):
        return f"It was researched on {cell.recorded_at[:10]}, and the field's max_age is {field.max_age}."
    return None


def _flagged(cell: Cell, retracted: list[str]) -> Cell:
    def flag(evidence: tuple[Evidence, ...]) -> tuple[Evidence, ...]:
        return tuple(
            structs.replace(quoted, retracted=True) if quoted.url in retracted else quoted
            for quoted in evidence
        )

    candidates = tuple(
        structs.replace(candidate, evidence=flag(candidate.evidence)) for candidate in cell.candidates
    )
    return structs.replace(cell, evidence=flag(cell.evidence), candidates=candidates)
