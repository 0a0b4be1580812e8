"""The SQLite cache of a project's pages and cells, which recall searches."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from deepresearch.base.errors import Finding
from deepresearch.base.settings import Settings
from deepresearch.base.sqlite import connect, transaction, with_database
from deepresearch.base.text import digest, name_key
from deepresearch.base.urls import domain_of, url_key
from deepresearch.base.version import __version__
from deepresearch.learn.source_counts import skipping
from deepresearch.model.cell import Cell, Source
from deepresearch.model.plan import FIELDS, OUTLINE, Item
from deepresearch.model.sites import own_sites
from deepresearch.runs.ledger import Attempt, owners, read_attempts, stored_pages
from deepresearch.runs.results import read_result, shared_cells
from deepresearch.runs.run import Run, page_path

T = TypeVar("T")
# `words` has an entry's text under its id, once `entries.searchable` is set. Briefs never need it.
_SCHEMA = """
CREATE TABLE runs (folder BLOB PRIMARY KEY, stamp TEXT, findings BLOB);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, folder BLOB, item TEXT, domain TEXT, entry BLOB, searchable INTEGER DEFAULT 0
);
CREATE INDEX by_run ON entries (folder, searchable);
CREATE INDEX by_item ON entries (item);
CREATE INDEX by_domain ON entries (domain);
CREATE VIRTUAL TABLE words USING fts5(
    head, body, tokenize='porter unicode61 remove_diacritics 2'
);
"""


class RecallEntry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A page that was stored for an item or, with `field`, one of its cells."""

    item: str = ""
    item_sites: tuple[str, ...] = ()
    source: Source  # A cell's first, or one with no address.
    quoted: bool = False  # A cell of the item cites this page.
    saw_documents: bool = False  # Only agents that could read the user's documents fetched it.
    page_stamp: str = ""  # Changes with the page's file, so that its text is read again.
    field: str = ""
    status: str = ""
    value: str = ""
    text: str = ""  # A cell's quotes and notes.


_VERSION = int(digest(f"{__version__} {_SCHEMA} {RecallEntry.__struct_fields__}", 7), 16)


def store_path(project: Path, settings: Settings) -> Path:
    return settings.cache_dir / "recall" / f"{digest(str(project), 16)}.sqlite"


def with_store(path: Path, work: Callable[[sqlite3.Connection], T], wait_seconds: float) -> T:
    """Do `work` on the store. One that is damaged, or is another version's, is deleted and made again."""
    return with_database(path, _SCHEMA, work, version=_VERSION, wait_seconds=wait_seconds)


def with_memory_store(work: Callable[[sqlite3.Connection], T]) -> T:
    """Do `work` on an empty store that is never saved."""
    with connect(":memory:", _SCHEMA) as database:
        return work(database)


def update_run(database: sqlite3.Connection, run: Run) -> list[Finding]:
    """Bring a run's entries up to date, keeping those that haven't changed. Return what can't be read."""
    folder, stamp = bytes(run.folder), _run_stamp(run)
    known = database.execute(
        "SELECT findings FROM runs WHERE folder = ? AND stamp = ?", (folder, stamp)
    ).fetchone()
    if known:
        return msgspec.json.decode(known[0], type=list[Finding])
    findings: list[Finding] = []
    entries = {msgspec.json.encode(entry): entry for entry in _read_entries(run, findings)}
    with transaction(database):
        _set_entries(database, folder, entries)
        database.execute("REPLACE INTO runs VALUES (?, ?, ?)", (folder, stamp, msgspec.json.encode(findings)))
    return findings


def drop_other_runs(database: sqlite3.Connection, runs: list[Run]) -> None:
    """Forget every run but these."""
    stored = {folder for (folder,) in database.execute("SELECT folder FROM runs")}
    for folder in stored - {bytes(run.folder) for run in runs}:
        with transaction(database):
            _set_entries(database, folder, {})
            database.execute("DELETE FROM runs WHERE folder = ?", (folder,))


def _set_entries(database: sqlite3.Connection, folder: bytes, entries: dict[bytes, RecallEntry]) -> None:
    stored = dict(database.execute("SELECT entry, id FROM entries WHERE folder = ?", (folder,)))
    gone = [(number,) for data, number in stored.items() if data not in entries]
    database.executemany("DELETE FROM entries WHERE id = ?", gone)
    database.executemany("DELETE FROM words WHERE rowid = ?", gone)
    rows = [(folder, *_page_keys(entry), data) for data, entry in entries.items() if data not in stored]
    database.executemany("INSERT INTO entries (folder, item, domain, entry) VALUES (?, ?, ?, ?)", rows)


def _page_keys(entry: RecallEntry) -> tuple[str | None, str | None]:
    """Return what a brief finds a page by. A cell has neither."""
    if entry.field:
        return None, None
    return name_key(entry.item), domain_of(entry.source.url)


def _run_stamp(run: Run) -> str:
    """Return a digest that changes when any file that entries come from does. No file is opened."""
    top = os.fspath(run.folder)
    paths = [f"{top}/{OUTLINE}", f"{top}/{FIELDS}"]
    with suppress(OSError), os.scandir(top) as listing:
        # Other tools keep results in a folder of any name, so every folder is looked at.
        for folder in [entry.path for entry in listing if entry.is_dir() and entry.name[0] != "."]:
            paths += _files(folder, levels=2)
    return digest("\n".join(sorted(f"{path} {_file_stamp(path)}" for path in paths)))


def _files(folder: str, levels: int) -> list[str]:
    paths: list[str] = []
    with suppress(OSError), os.scandir(folder) as listing:
        for entry in listing:
            deeper = levels > 1 and entry.is_dir(follow_symlinks=False)
            paths += _files(entry.path, levels - 1) if deeper else [entry.path]
    return paths


def _file_stamp(path: str | os.PathLike[str]) -> str:
    try:
        status = os.lstat(path)
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _read_entries(run: Run, findings: list[Finding]) -> list[RecallEntry]:
    """Return the entries of all that can be read, and add the rest to `findings`."""
    items: dict[str, Item | None] = {}
    with skipping(run, findings):
        items.update((item.id, item) for item in run.items)
    with skipping(run, findings):
        items.update((owner, None) for owner in owners(run) if owner not in items)
    entries: list[RecallEntry] = []
    for owner, item in items.items():
        cells: dict[str, Cell] = {}
        if item:
            with skipping(run, findings):
                cells = shared_cells(run, read_result(run, item))
                entries += _cell_entries(item, cells)
        with skipping(run, findings):
            entries += _page_entries(run, owner, item, cells)
    return entries


def _cell_entries(item: Item, cells: dict[str, Cell]) -> Iterator[RecallEntry]:
    for name, cell in cells.items():
        if cell.status == "open":
            continue
        values = [cell.value, *(candidate.value for candidate in cell.candidates)]
        passages = [
            *(evidence.context or evidence.quote for evidence in cell.all_evidence),
            cell.note,
            cell.reasoning,
        ]
        sources = [*map(_source, cell.all_evidence), *(Source(url=url) for url in cell.leads)]
        yield RecallEntry(
            item=item.name,
            source=sources[0] if sources else Source(url=""),
            field=name,
            status=cell.status,
            value=" or ".join(_as_text(value) for value in values if value is not None),
            text="\n\n".join(filter(None, dict.fromkeys(passages))),
        )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _page_entries(run: Run, owner: str, item: Item | None, cells: dict[str, Cell]) -> Iterator[RecallEntry]:
    cited = {
        url_key(evidence.url): _source(evidence) for cell in cells.values() for evidence in cell.all_evidence
    }
    attempts = read_attempts(run, owner)
    fetched = _sources_of(attempts)
    shareable = _sources_of([attempt for attempt in attempts if not attempt.saw_documents])
    for key, source in (cited | fetched).items():
        yield RecallEntry(
            item=item.name if item else "",
            item_sites=own_sites(item) if item else (),
            source=source,
            quoted=key in cited,
            saw_documents=key in fetched and key not in shareable,
            page_stamp=_file_stamp(page_path(run, source.page)) if source.page else "",
        )


def _sources_of(attempts: list[Attempt]) -> dict[str, Source]:
    return {url_key(event.source.url): event.source for event in stored_pages(attempts).values()}


def _source(evidence: Source) -> Source:
    return Source(**{name: getattr(evidence, name) for name in Source.__struct_fields__})
