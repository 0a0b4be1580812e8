"""The pages that a run's other rows stored, which any ticket may read and quote for nothing.

A row that uses such a page copies its line into its own ledger. So each row can still be checked,
refreshed and merged by itself. The index only finds pages, and the ledgers say who may see them.
"""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress

from deepresearch.base import sqlite
from deepresearch.base.errors import FileError
from deepresearch.base.urls import url_key
from deepresearch.model.plan import Access
from deepresearch.runs.ledger import Attempt, Fetched, owners, read_attempts, stored_pages
from deepresearch.tickets.page_store import PageStore, intact_text
from deepresearch.tickets.session import TicketSession
from deepresearch.web.ranking import page_terms, terms

_SCHEMA = """
CREATE TABLE owners (owner TEXT PRIMARY KEY, sizes TEXT);
CREATE TABLE copies (address TEXT, owner TEXT, page TEXT, fetched_at TEXT, PRIMARY KEY (address, owner));
CREATE INDEX copies_by_page ON copies (page);
CREATE TABLE pages (id INTEGER PRIMARY KEY, page TEXT UNIQUE);
CREATE VIRTUAL TABLE words USING fts5(text, content='')
"""
_OWNERS = "SELECT owner FROM copies WHERE address = ? ORDER BY fetched_at DESC"
_MATCHES = """
SELECT address FROM words JOIN pages ON pages.id = words.rowid JOIN copies USING (page)
WHERE words MATCH ? ORDER BY rank, address
"""
_MAX_PHRASES = 100


class SharedPages:
    """The run's pages as one ticket may see them, for the length of one call."""

    def __init__(self, session: TicketSession, sees: Access) -> None:
        self._run, self._sees = session.run, sees
        self.own = PageStore(session.run, session.attempts(), sees)
        self._stores: dict[str, PageStore] = {}
        self._is_indexed = False

    def find(self, url: str) -> Fetched | None:
        """Return the row's own copy of a page, or else the newest of the others'."""
        if own := self.own.find(url):
            return own
        for owner in self._select(_OWNERS, url_key(url)):
            event = self._store(owner).find(url)
            is_visible = event and (self._sees.has_web or event.source.rung == "document")
            if event and is_visible and intact_text(self._run, event.source) is not None:
                return event
        return None

    def borrow(self, attempt: Attempt, urls: Iterable[str]) -> None:
        """Put the other rows' pages among these into a locked ledger, with nothing paid."""
        for url in {url_key(url): url for url in urls}.values():
            if not self.own.find(url) and (event := self.find(url)):
                attempt.add(Fetched(event.url, event.source, link_depth=event.link_depth))

    def matching(self, *groups: Iterable[str]) -> Iterator[Fetched]:
        """Yield the pages that have some phrase from each group, the best first."""
        choices = [[f'"{" ".join(terms(text))}"' for text in group if terms(text)] for group in groups]
        if not all(choices):
            return
        query = " AND ".join(f"({' OR '.join(phrases[:_MAX_PHRASES])})" for phrases in choices)
        seen = set()
        for address in self._select(_MATCHES, query):
            event = self.find(address)
            if event and event.source.page not in seen:
                seen.add(event.source.page)
                yield event

    def _store(self, owner: str) -> PageStore:
        if owner not in self._stores:
            attempts = [
                attempt
                for attempt in self._attempts(owner)
                if self._sees.has_documents or not attempt.saw_documents
            ]
            self._stores[owner] = PageStore(self._run, attempts, self._sees)
        return self._stores[owner]

    def _attempts(self, owner: str) -> list[Attempt]:
        # Another row's bad ledger is named by `status` and `check`, and must not stop this one.
        with suppress(FileError):
            return read_attempts(self._run, owner)
        return []

    def _select(self, statement: str, argument: str) -> list[str]:
        def select(database: sqlite3.Connection) -> list[str]:
            if not self._is_indexed:
                self._update(database)
            return list(dict.fromkeys(row[0] for row in database.execute(statement, (argument,))))

        rows = sqlite.transact(self._run.state_path("pages.sqlite"), _SCHEMA, select)
        self._is_indexed = rows is not None
        if rows is not None:
            return rows
        with sqlite.connect(":memory:", _SCHEMA) as database:
            return select(database)

    def _update(self, database: sqlite3.Connection) -> None:
        """Index the pages of each row whose ledgers have changed."""
        known = dict(database.execute("SELECT owner, sizes FROM owners"))
        folder = self._run.path("ledger")
        for owner in owners(self._run):
            with os.scandir(folder / owner) as files:
                sizes = str(sorted((file.name, file.stat().st_size) for file in files))
            if known.get(owner) == sizes:
                continue
            database.execute("REPLACE INTO owners VALUES (?, ?)", (owner, sizes))
            for address, event in stored_pages(self._attempts(owner)).items():
                source = event.source
                row = (address, owner, source.page, source.fetched_at)
                database.execute("REPLACE INTO copies VALUES (?, ?, ?, ?)", row)
                is_new = not database.execute("SELECT 1 FROM pages WHERE page = ?", (source.page,)).fetchone()
                if is_new and (text := intact_text(self._run, source)):
                    number = database.execute("INSERT INTO pages (page) VALUES (?)", (source.page,)).lastrowid
                    words = " ".join(
                        term for line in [source.title, *text.split("\n")] for term in page_terms(line)
                    )
                    database.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (number, words))
