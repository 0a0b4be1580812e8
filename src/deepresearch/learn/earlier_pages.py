"""The pages that a project's other runs read about an item, which its brief lists."""

from __future__ import annotations

import re
import sqlite3
import time
from dataclasses import dataclass

import msgspec

from deepresearch.base.clock import parse_moment, stamp
from deepresearch.base.errors import UsageError
from deepresearch.base.settings import Settings
from deepresearch.base.sqlite import CACHE_ERRORS
from deepresearch.base.text import name_key, one_line, printable
from deepresearch.base.urls import covers, domain_of, is_web_url, url_key
from deepresearch.learn.recall_store import (
    RecallEntry,
    store_path,
    update_run,
    with_store,
)
from deepresearch.learn.source_counts import BY_HAND
from deepresearch.model.plan import Item
from deepresearch.model.sites import own_sites
from deepresearch.runs.run import Run, runs_under

# The longest that a brief waits for the store, and spends on catching it up. The next brief carries on.
_BRIEF_SECONDS = 2
_LONGEST_URL = 500


@dataclass(frozen=True)
class EarlierPage:
    url: str
    title: str
    fetched_at: str
    run: str


def earlier_pages(run: Run, item: Item, settings: Settings, limit: int = 5) -> list[EarlierPage]:
    """Return public pages about an item from the project's other runs: cited ones first, then the newest.

    They are only hints, so trouble with the store gives none and never fails the brief.
    """
    others = [other for other in runs_under(run.root or run.project) if other.folder != run.folder]
    if not others:
        return []
    try:
        matches = with_store(
            store_path(run.project, settings),
            lambda database: _pages_about(database, others, item),
            _BRIEF_SECONDS,
        )
    except CACHE_ERRORS:
        return []
    pages: dict[str, EarlierPage] = {}
    for page, _ in sorted(matches, key=lambda pair: pair[0].fetched_at, reverse=True):
        pages.setdefault(url_key(page.url), page)
    cited = {url_key(page.url) for page, quoted in matches if quoted}
    return [pages[key] for key in sorted(pages, key=lambda key: key not in cited)[:limit]]


def _pages_about(
    database: sqlite3.Connection, others: list[Run], item: Item
) -> list[tuple[EarlierPage, bool]]:
    """Return each page about the item, and whether a cell cites it."""
    deadline = time.monotonic() + _BRIEF_SECONDS
    current = {}
    for other in others:
        update_run(database, other)
        current[bytes(other.folder)] = other.name
        if time.monotonic() > deadline:
            break
    names, sites = [name_key(name) for name in (item.name, *item.aliases)], own_sites(item)
    keys = [("item", name) for name in names] + [("domain", domain_of(site)) for site in sites]
    matches = []
    for column, key in keys:
        for folder, data in database.execute(f"SELECT folder, entry FROM entries WHERE {column} = ?", (key,)):
            entry = msgspec.json.decode(data, type=RecallEntry)
            if folder not in current or not _is_about(entry, names, sites):
                continue
            if page := _hint(entry, current[folder]):
                matches.append((page, entry.quoted))
    return matches


def _is_about(entry: RecallEntry, names: list[str], sites: tuple[str, ...]) -> bool:
    """A page is about an item if it was read for it and not a namesake, or is its own and names it."""
    shared = any(
        covers(ours, theirs) or covers(theirs, ours) for ours in sites for theirs in entry.item_sites
    )
    if name_key(entry.item) in names and (shared or not sites or not entry.item_sites):
        return True
    source = entry.source
    if not any(covers(site, source.url) for site in sites):
        return False
    title = name_key(source.title)
    return any(re.search(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", title) for name in names)


def _hint(entry: RecallEntry, run: str) -> EarlierPage | None:
    """Return a page that is public, and fit to print although a stranger may have written its ledger."""
    source = entry.source
    if source.private or entry.saw_documents or source.rung in BY_HAND or not is_web_url(source.url):
        return None
    if source.url != one_line(printable(source.url), _LONGEST_URL) or " " in source.url:
        return None
    try:
        fetched_at = stamp(parse_moment(source.fetched_at))
    except (UsageError, OverflowError):
        return None
    return EarlierPage(source.url, one_line(printable(source.title), 120), fetched_at, run)
