"""item_fetch, which is paid for before it is sent, and item_read, which shows a stored page for free."""

from __future__ import annotations

import time
from dataclasses import replace
from datetime import timedelta
from itertools import takewhile

from msgspec import structs

from deepresearch.base.errors import Refused, RequestFailed, UsageError
from deepresearch.base.settings import Settings
from deepresearch.base.text import digest, one_line
from deepresearch.base.urls import covers, is_purl, is_web_url, url_key
from deepresearch.model.cell import Source
from deepresearch.model.page import Page
from deepresearch.model.plan import shortest_max_age
from deepresearch.runs.ledger import (
    Attempt,
    AttemptKind,
    Claim,
    Fetch,
    Fetched,
    FetchFailed,
    Read,
    Recorded,
    Searched,
)
from deepresearch.tickets.budget import is_short_wait, require_fetch
from deepresearch.tickets.documents import DOCUMENT, open_document
from deepresearch.tickets.fetch_failures import note_failure, retry_waits
from deepresearch.tickets.kinds import ITEM, REVIEW_BLIND
from deepresearch.tickets.link_depth import allowed_link_depth
from deepresearch.tickets.page_store import PageStore, open_page, store_page
from deepresearch.tickets.read_all import field_questions, read_all_pages
from deepresearch.tickets.reply import ToolReply
from deepresearch.tickets.session import TicketSession
from deepresearch.tickets.shared_pages import SharedPages
from deepresearch.web.fallbacks import require_browser
from deepresearch.web.fetch import fetch
from deepresearch.web.guard import require_web, web_url
from deepresearch.web.papers import find_paper, is_retracted, paper_id
from deepresearch.web.view import show_excerpt, show_listing, show_page, without_menus

MAX_URL_CHARACTERS = 2000
_PAGES_BEFORE_REMINDER = 3
_NO_SLOT = 0
_MAX_FREE_TRIES = 3


def fetch_page(session: TicketSession, url: str, question: str | None, browser: bool = False) -> ToolReply:
    page, source = _obtain(session, url, browser)
    return _with_reminder(session, page_reply(session, page, source, _or_open_fields(session, question)))


def read_stored_page(session: TicketSession, url: str, question: str | None, part: int | None) -> ToolReply:
    if not url.strip():
        return read_all_pages(session, _or_open_fields(session, question))
    with session.ledger() as attempt:
        SharedPages(session, attempt.budget.sees).borrow(attempt, [url])
    pages = PageStore(session.run, session.attempts(), session.attempt().budget.sees)
    if "item_fetch" in session.kind.tools and (lost := _lost_copy(url, session.attempt(), pages)):
        _obtain(session, lost.url, browser=False)
        pages = PageStore(session.run, session.attempts(), session.attempt().budget.sees)
    event = pages.find(url)
    page = open_page(session.run, event.source) if event else None
    if not event or not page:
        stored = ", ".join(fetched.source.url for fetched in pages.fetched[-10:]) or "none yet"
        raise Refused("page_not_fetched", f"That page is not stored. Fetch it first. Stored pages: {stored}.")
    if part is None:
        question = _or_open_fields(session, question)
    return page_reply(session, page, event.source, question, part)


def page_reply(
    session: TicketSession, page: Page, source: Source, question: str | None, part: int | None = None
) -> ToolReply:
    """Show a page to an agent, and write in its ledger what it was shown."""
    asked = one_line(session.without_token(question or ""), 600)
    # An earlier agent's reading doesn't count, since this one never saw it.
    since_claim = takewhile(lambda event: not isinstance(event, Claim), reversed(session.attempt().events))
    earlier = [read.question for read in since_claim if isinstance(read, Read) and read.url == source.url]
    is_listing = session.kind.name == AttemptKind.DISCOVER
    if is_listing:
        view = show_listing(page, question, part)
    elif question and part is None:
        times = 1 + earlier.count(asked)
        is_first = not earlier and session.kind is not REVIEW_BLIND  # Whose brief has the page's notices.
        view = show_excerpt(page, question, session.item_names, is_first=is_first, times_asked=times)
    else:
        view = show_page(page, None, part)
    session.note(Read(source.url, asked, uncut=part is not None or view.data["text"] == page.text))
    text = view.text if is_listing else without_menus(view.text, page, question)
    if source.retracted is False:
        return ToolReply(view.data, text)
    warning = (
        "This paper has been RETRACTED. A cell that cites it will say so."
        if source.retracted
        else "No service could say whether this paper has been retracted."
    )
    return ToolReply({**view.data, "retracted": source.retracted}, f"{warning}\n{text}")


def _obtain(session: TicketSession, url: str, browser: bool) -> tuple[Page, Source]:
    """Return a page that the attempt has, or else pay for it, fetch it and store it."""
    url = _checked_url(session, url)
    browser = browser and is_web_url(url)
    if browser:
        require_browser(session.settings)
    # Two calls for one address take turns, so that the second finds the page and sends nothing.
    with session.run.lock(f"_page-{digest(session.owner + url_key(url), 16)}"):
        with session.ledger() as attempt:
            pages = PageStore(session.run, session.attempts(), attempt.budget.sees)
            source = _free_copy(url, attempt, pages)
            if source and browser and source.rung not in ("browser", "attached"):
                source = None
            if source and (page := open_page(session.run, source)):
                return page, source
            pause, patience = retry_waits(url, attempt)
            if lost := _lost_copy(url, attempt, pages):
                paid = Fetch(_NO_SLOT, url, lost.link_depth)
            else:
                require_fetch(attempt)
                paid = Fetch(attempt.next_slot(), url, allowed_link_depth(session, url, attempt, pages))
                attempt.add(paid)
        time.sleep(pause)
        try:
            page, retracted = _read_within(patience, session, url, pages.attempts, browser)
        except RequestFailed as failure:
            raise note_failure(session, paid, failure) from None
        source = store_page(session.run, page, retracted)
        session.note(Fetched(url, source, paid.slot or None, paid.link_depth))
    return page, source


def _checked_url(session: TicketSession, url: str) -> str:
    """Refuse, at no cost, what could never be sent."""
    url, sees = url.strip(), session.attempt().budget.sees
    if url.startswith(DOCUMENT):
        if not sees.has_documents:
            raise Refused("documents_not_allowed", "This ticket reads the web, and not the user's documents.")
        return url
    if not sees.has_web:
        fix = f"Search them, and fetch the {DOCUMENT} addresses that come back."
        raise Refused("web_not_allowed", f"This ticket reads the user's documents, and not the web. {fix}")
    require_web(session.settings)
    if _is_paper_id(url) or (is_purl(url) and len(url) <= MAX_URL_CHARACTERS):
        return url
    address = url if "://" in url else f"https://{url}"
    if not is_web_url(address) or len(address) > MAX_URL_CHARACTERS:
        kinds = "an http or https address, a DOI, an arXiv id or a purl such as pkg:pypi/httpx"
        raise UsageError("bad_url", f'"{one_line(url, 80)}" is not {kinds}.')
    try:
        web_url(address)
    except RequestFailed as error:
        raise UsageError("bad_url", error.message) from None
    return address


def _free_copy(url: str, attempt: Attempt, pages: PageStore) -> Source | None:
    """Return the page if this attempt has paid for it, or a person supplied it."""
    event = pages.find(url)
    if event and (event.source.rung == "attached" or event in attempt.events):
        return event.source
    return None


def _lost_copy(url: str, attempt: Attempt, pages: PageStore) -> Fetched | None:
    """Return a page that was paid for and whose text isn't here, as in a clone. It is free to fetch again."""
    event = pages.find(url)
    if not event or event.source.rung == "attached" or pages.source_and_text(url):
        return None
    failed = (failure for failure in attempt.of(FetchFailed) if failure.slot == _NO_SLOT)
    tries = sum(pages.find(failure.url) == event for failure in failed)
    return event if tries < _MAX_FREE_TRIES else None


def _read_within(
    seconds: float, session: TicketSession, url: str, attempts: list[Attempt], browser: bool
) -> tuple[Page, bool | None]:
    """Read a page, trying for up to `seconds` to get a turn. An agent has no way to wait by itself."""
    give_up = time.monotonic() + seconds
    while True:
        try:
            return _read(session, url, attempts, browser)
        except RequestFailed as failure:
            left = give_up - time.monotonic()
            if failure.sent or left <= 0 or not is_short_wait(failure.retry_in):
                raise
            time.sleep(min(failure.retry_in or 1, left))


def _read(
    session: TicketSession, url: str, attempts: list[Attempt], browser: bool
) -> tuple[Page, bool | None]:
    if url.startswith(DOCUMENT):
        return open_document(session.run, session.outline.documents, url, session.settings), False
    page, retracted = _read_page_or_paper(url, session.settings, _max_page_age(session), browser)
    known_retracted = {
        url_key(hit) for attempt in attempts for search in attempt.of(Searched) for hit in search.retracted
    }
    if url_key(url) in known_retracted:
        return page, True
    return page, retracted


def _is_paper_id(text: str) -> bool:
    """Return whether text is a bare DOI or arXiv id, and not an address that contains one."""
    if "://" in text or not (text[:1].isdecimal() or text.lower().startswith(("doi:", "arxiv:"))):
        return False
    return paper_id(text) is not None


def _read_page_or_paper(
    url: str, settings: Settings, max_age: timedelta | None, browser: bool
) -> tuple[Page, bool | None]:
    """Return a page, and whether it is a retracted paper: None for a paper that couldn't be checked."""
    if _is_paper_id(url) or covers("doi.org", url):
        try:
            paper = find_paper(url, settings)
        except RequestFailed:
            if _is_paper_id(url):
                raise
        else:
            page = fetch(paper.open_url or paper.url, settings, max_age=max_age, browser=browser)
            return structs.replace(page, doi=paper.doi or page.doi), paper.retracted
    page = fetch(url, settings, max_age=max_age, browser=browser)
    identifier = page.doi or paper_id(page.url)
    return page, is_retracted(identifier, settings) if identifier else False


def _max_page_age(session: TicketSession) -> timedelta | None:
    return shortest_max_age(session.run.fields) if session.kind is ITEM else None


def _or_open_fields(session: TicketSession, question: str | None) -> str | None:
    """With no question given, the fields that are still open take turns: each has a line."""
    if question and question.strip():
        return question
    if session.kind is not ITEM:
        return None
    owed = session.progress().owed_fields
    return field_questions(field for field in session.run.fields if field.name in owed) or None


def _with_reminder(session: TicketSession, reply: ToolReply) -> ToolReply:
    """Models tend to record everything at the end, where one crash would lose it all."""
    since = takewhile(lambda event: not isinstance(event, Recorded), reversed(session.attempt().events))
    pages = sum(isinstance(event, Fetched) and bool(event.slot) for event in since)
    if pages < _PAGES_BEFORE_REMINDER:
        return reply
    return replace(
        reply, text=f"{reply.text}\nThat is {pages} pages with nothing saved. Save what they answer now."
    )
