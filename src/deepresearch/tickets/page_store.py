"""The pages in one row's ledgers. shared_pages.py adds other rows' pages to them."""

from __future__ import annotations

from pathlib import Path

import msgspec
from msgspec import structs

from deepresearch.base.errors import FileError
from deepresearch.base.files import write_atomic
from deepresearch.base.json_files import FORMAT, read_disposable_json
from deepresearch.base.text import digest
from deepresearch.base.urls import url_key
from deepresearch.model.cell import Source
from deepresearch.model.page import Page
from deepresearch.model.plan import Access
from deepresearch.runs.ledger import Attempt, AttemptKind, Fetched, stored_pages
from deepresearch.runs.run import Run, read_page, write_page


class _PageDetails(msgspec.Struct, frozen=True):
    """A page without its text: its links, and which lines are content. Only this machine keeps it."""

    format: int
    page: Page


class PageStore:
    """The pages that these attempts stored."""

    def __init__(self, run: Run, attempts: list[Attempt], sees: Access) -> None:
        self.run = run
        self.attempts = attempts
        # A lookup's copy of a repository has no README, so an agent must fetch the page itself.
        attempts = [attempt for attempt in attempts if attempt.budget.kind != AttemptKind.LOOKUP]
        self._pages = {
            key: event
            for key, event in stored_pages(attempts).items()
            # An agent that can reach the web must not read what came from the user's documents.
            if event.source.rung != "document" or sees.has_documents
        }
        # A package's record is cited by its page's address, but must not hide that page itself.
        for key, event in stored_pages(attempts, packages=False).items():
            if key in self._pages and self._pages[key].source.purl:
                self._pages[key] = event

    @property
    def fetched(self) -> list[Fetched]:
        return list({event.source.purl or event.source.url: event for event in self._pages.values()}.values())

    @property
    def names(self) -> tuple[str, ...]:
        """The addresses and purls under which the pages can be cited."""
        return tuple(name for event in self.fetched for name in (event.source.url, event.source.purl) if name)

    def linked_urls(self) -> tuple[str, ...]:
        return tuple(
            link.url for event in self.fetched for link in page_details(self.run, event.source).links
        )

    def find(self, url: str) -> Fetched | None:
        return self._pages.get(url_key(url))

    def source_and_text(self, url: str) -> tuple[Source, str] | None:
        event = self.find(url)
        text = intact_text(self.run, event.source) if event else None
        return (event.source, text) if event and text is not None else None


def store_page(run: Run, page: Page, retracted: bool | None = False) -> Source:
    """Store a page in a run, and return what a ledger and evidence say of it."""
    source = Source(
        url=page.url,
        page=write_page(run, page.text),
        fetched_at=page.fetched_at,
        title=page.title,
        rung=page.rung,
        route=page.route,
        purl=page.purl,
        archived_at=page.archived_at,
        private=page.private,
        doi=page.doi,
        retracted=retracted,
        extraction=page.extraction,
    )
    write_atomic(
        _details_path(run, source),
        msgspec.json.encode(_PageDetails(FORMAT, structs.replace(page, text="", earlier_text=""))),
    )
    return source


def page_details(run: Run, source: Source) -> Page:
    """Return a stored page without its text. On another machine, that is only what `source` says of it."""
    if details := read_disposable_json(_details_path(run, source), _PageDetails):
        return details.page
    return Page(url=source.url, text="", fetched_at=source.fetched_at, title=source.title, rung=source.rung)


def intact_text(run: Run, source: Source) -> str | None:
    """Return a stored page's text. One that is missing or altered counts as never fetched."""
    try:
        return read_page(run, source.page)
    except FileError:
        return None


def open_page(run: Run, source: Source) -> Page | None:
    text = intact_text(run, source)
    return None if text is None else structs.replace(page_details(run, source), text=text)


def _details_path(run: Run, source: Source) -> Path:
    return run.state_path("layouts", f"{digest(source.page + source.url)}.json")
