"""Fetching cited pages again, side by side, each in the way that it was first read."""

from __future__ import annotations

import dataclasses
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import timedelta

from msgspec import structs

from deepresearch.base.errors import FileError, Refused, RequestFailed
from deepresearch.base.settings import Settings, variable
from deepresearch.base.urls import host_of, url_key
from deepresearch.extract.earlier import with_earlier_text
from deepresearch.model.cell import Source
from deepresearch.model.page import Page
from deepresearch.runs.run import Run
from deepresearch.tickets.documents import DOCUMENT, open_document
from deepresearch.tickets.page_store import store_page
from deepresearch.web.fetch import fetch
from deepresearch.web.papers import is_retracted, paper_id

WORKERS = 24
_MAX_REQUESTS_PER_HOST = 3
_ARCHIVED = "The live page could not be read, and an archive's copy confirms nothing."
_PARTIAL = "The site's API did not give the whole page, so nothing is confirmed. Try again later."
_ATTACHED = "The copy was supplied by hand, so the live page can't confirm it. Attach a newer copy."
PageKey = tuple[str, str]  # An address, and the kind of copy.


@dataclass(frozen=True)
class Refetched:
    """A page's new copy, or why there is none."""

    cited: Source
    copy: Source | None = None
    code: str = ""
    cause: str = ""
    retracted: bool | None = False
    is_gone: bool = False  # Its site says that there is no such page.
    earlier_text: str = ""  # What the first version of the extraction makes of the new copy.


def page_key(source: Source) -> PageKey:
    """One address may have been fetched as a page, read through its API, and supplied by hand."""
    return url_key(source.url), source.rung if source.rung in ("attached", "api") else ""


def refetch(run: Run, cited: Iterable[Source], settings: Settings) -> Iterator[Refetched]:
    """Yield each page as soon as it is read. A slow host delays only its own pages."""
    queues: dict[str, deque[Source]] = defaultdict(deque)
    for source in cited:
        queues[host_of(source.url)].append(source)
    # Every host's first page goes before any host's second.
    first = [queue.popleft() for _ in range(_MAX_REQUESTS_PER_HOST) for queue in queues.values() if queue]
    pool = ThreadPoolExecutor(WORKERS)
    try:
        running = {pool.submit(_refetch_page, run, source, settings) for source in first}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for page in (future.result() for future in done):
                if queue := queues[host_of(page.cited.url)]:
                    running.add(pool.submit(_refetch_page, run, queue.popleft(), settings))
                yield page
    finally:
        pool.shutdown(cancel_futures=True)


def _refetch_page(run: Run, cited: Source, settings: Settings) -> Refetched:
    if cited.rung == "attached":
        return Refetched(cited, code="attached", cause=_ATTACHED)
    try:
        with with_earlier_text(cited.extraction == 1):
            page = _live_page(run, cited, settings)
    except (RequestFailed, Refused, FileError) as failure:
        retracted = _is_retracted(cited, cited.doi, settings)
        return Refetched(cited, None, failure.code, failure.message, retracted, failure.code == "not_found")
    page = structs.replace(page, doi=cited.doi or page.doi)
    retracted = _is_retracted(cited, page.doi, settings)
    if page.archived_at or page.rung == "wayback":
        return Refetched(
            cited, None, "archived_only", _ARCHIVED, retracted, _is_missing(run, cited, settings)
        )
    if page.partial or (cited.rung == "api" and page.rung != "api"):
        return Refetched(cited, code="partial_copy", cause=_PARTIAL, retracted=retracted)
    copy = store_page(run, page, retracted)
    return Refetched(cited, copy, retracted=retracted, earlier_text=page.earlier_text)


def _is_missing(run: Run, cited: Source, settings: Settings) -> bool:
    """An archive stands in for a page that is slow as for one that is gone. Ask the site which it is."""
    site_only = dataclasses.replace(settings, environ={**settings.environ, variable("fallbacks"): "none"})
    try:
        _live_page(run, cited, site_only)
    except RequestFailed as failure:
        return failure.code == "not_found"
    return False


def _live_page(run: Run, cited: Source, settings: Settings) -> Page:
    if cited.url.startswith(DOCUMENT):
        return open_document(run, run.outline.documents, cited.url, settings)
    # An API's text is not the page's, so a quote is looked for in the kind of copy that it came from.
    return fetch(
        cited.purl or cited.url,
        settings,
        max_age=timedelta(0),
        use_api=cited.rung == "api",
        browser=cited.rung == "browser",
    )


def _is_retracted(cited: Source, doi: str, settings: Settings) -> bool | None:
    # Asking about a document would tell a service which papers the user keeps.
    if cited.retracted or cited.url.startswith(DOCUMENT) or not settings.switch("web", default=True):
        return cited.retracted
    identifier = doi or paper_id(cited.url)
    return is_retracted(identifier, settings) if identifier else False
