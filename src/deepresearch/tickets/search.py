"""item_search: one search, paid for before it is sent."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace

from deepresearch.base.errors import DeepResearchError, Refused, RequestFailed, UsageError
from deepresearch.base.text import one_line, printable
from deepresearch.base.urls import covers, host_of, is_web_url, url_key
from deepresearch.model.plan import PRIMARY, Access
from deepresearch.model.sites import own_sites, site_of
from deepresearch.runs import ledger
from deepresearch.tickets import outage
from deepresearch.tickets.budget import failed_source_searches, require_search
from deepresearch.tickets.documents import search_documents
from deepresearch.tickets.kinds import ITEM
from deepresearch.tickets.reply import ToolReply
from deepresearch.tickets.routing import ModuleChoice, record_modules
from deepresearch.tickets.session import TicketSession
from deepresearch.web.guard import require_web
from deepresearch.web.search import (
    AllServicesFailed,
    Hit,
    SearchReply,
    check_request,
    is_unreadable,
    read_source,
    search,
    show_results,
)
from deepresearch.web.search.results import shortlist

MAX_RESULTS = 10
_MAX_LEADING_HITS = 3
# A failed search is free and a source's doesn't pause the run, so this is what ends a loop of them.
MAX_FAILED_SOURCE_SEARCHES = 20
_STOP = "Record what your stored pages answer and finish, leaving the other cells open."


def search_or_count(
    session: TicketSession,
    query: str,
    site: str | None,
    since: str | None,
    source: str | None,
    results: Sequence[Mapping[str, object]] | None,
) -> ToolReply:
    """Search, or count a search that the agent made with its host's tool."""
    if results or (results is not None and session.outline.execution.search == "host"):
        return _count_reported(session, query, session.without_token(results))
    return _search(session, query, site, since, source)


def _search(
    session: TicketSession, query: str, site: str | None, since: str | None, source: str | None
) -> ToolReply:
    sites = _expanded(session, [site] if site else [])
    if site and not sites:
        raise UsageError("bad_site", "The plan gives this item no site of its own. Leave `site` out.")
    check_request(query, since, source, sites)
    sees = session.attempt().budget.sees
    if not sees.has_web:
        return _pay_and_ask(
            session, ledger.Search(0, query, source="documents"), lambda *_: _in_documents(session, query)
        )
    require_web(session.settings)
    if cause := outage.pause_cause(session.run):
        raise RequestFailed("run_paused", f"{cause}\n{_STOP}")

    # Agents also write "web" or "none" for no source.
    source = source if read_source(source)[0] else None
    if source and len(failed_source_searches(session.attempt())) >= MAX_FAILED_SOURCE_SEARCHES:
        raise Refused("sources_failing", "Too many searches of sources have failed. Leave `source` out.")

    def ask(choice: ModuleChoice, is_first: bool) -> SearchReply:
        if source:
            reply = search(query, session.settings, sites=sites, since=since, source=source)
        else:
            reply = _on_web(session, query, sites, since)
        if not sites and not source:
            reply = _led_by_modules(session, reply, choice, query, since, is_first)
        if sees is Access.BOTH:
            own = _in_documents(session, query)
            reply = replace(
                reply, results=own.results[:_MAX_LEADING_HITS] + reply.results, notes=own.notes + reply.notes
            )
        return reply

    return _pay_and_ask(session, ledger.Search(0, query, sites, source or ""), ask)


def _count_reported(session: TicketSession, query: str, results: Sequence[Mapping[str, object]]) -> ToolReply:
    """Count a search that the agent made with its host's own tool."""
    if session.outline.execution.search != "host" or not session.attempt().budget.sees.has_web:
        raise Refused("not_a_host_search", "This run doesn't take reported searches. Leave `results` out.")
    check_request(query)
    hits = tuple(_reported_hit(result) for result in results[: 2 * MAX_RESULTS])
    if not all(is_web_url(hit.url) for hit in hits):
        raise UsageError("bad_results", 'Give each result as {"url": "https://…", "title": "…"}.')
    reply = _pay_and_ask(session, ledger.Search(0, query, reported=True), lambda *_: SearchReply(hits))
    text = "The search is counted. Fetch a page to quote it."
    if closed := sorted({host_of(hit.url) for hit in hits if hit.unreadable}):
        text += f" Don't fetch from {', '.join(closed)}: programs are refused there."
    return replace(reply, text=text)


def _reported_hit(result: Mapping[str, object]) -> Hit:
    url = one_line(printable(str(result.get("url"))), 500)
    return Hit(url, one_line(str(result.get("title", "")), 100), unreadable=is_unreadable(url))


def _on_web(session: TicketSession, query: str, sites: Sequence[str], since: str | None) -> SearchReply:
    """Search the web. Only these searches count towards a pause, or clear the count."""
    try:
        reply = search(query, session.settings, sites=sites, since=since)
    except AllServicesFailed as failure:
        # A provider that is only behind with our own queue is not out of order.
        if not any(skip.kind == "busy" for skip in failure.skipped):
            outage.note_failure(session.run, failure.message)
        if session.outline.execution.search == "host":
            failure.message += "\nUse your host's web search, and report it as `results`."
        raise
    outage.note_success(session.run)
    return reply


def _pay_and_ask(
    session: TicketSession, request: ledger.Search, ask: Callable[[ModuleChoice, bool], SearchReply]
) -> ToolReply:
    """Take a search from the budget, call `ask`, and write the outcome. A failure gives the search back."""
    with session.ledger() as attempt:
        require_search(attempt)
        choice = record_modules(session, attempt)
        is_first = attempt.searches == 0
        slot = attempt.next_slot()
        attempt.add(ledger.Search(slot, request.query, request.sites, request.source, request.reported))
    try:
        reply = ask(choice, is_first)
    except DeepResearchError as failure:
        skipped = failure.skipped if isinstance(failure, AllServicesFailed) else ()
        skips = tuple(ledger.Skip(skip.provider, skip.reason) for skip in skipped)
        session.note(ledger.SearchFailed(slot, failure.message, skips))
        failure.message += "\nThis search was not counted."
        if outage.pause_cause(session.run):
            failure.message += f" The run is now paused. {_STOP}"
        raise
    session.note(
        ledger.Searched(
            slot,
            urls=tuple(hit.url for hit in reply.results),
            skipped=tuple(ledger.Skip(skip.provider, skip.reason) for skip in reply.skipped),
            retracted=tuple(hit.url for hit in reply.results if hit.retracted),
        )
    )
    # A source's snippets hold its figures, and a discovery reads snippets for names.
    is_for_a_page = session.kind is ITEM and not request.source
    return ToolReply(asdict(reply), show_results(shortlist(reply, request.query) if is_for_a_page else reply))


def _expanded(session: TicketSession, sites: list[str]) -> tuple[str, ...]:
    """Spell out `primary`, which modules write for the item's own sites."""
    own = own_sites(session.item) if session.kind is ITEM else ()
    expanded: list[str] = []
    for site in sites:
        expanded += own if site == PRIMARY else [site]
    return tuple(expanded)


def _in_documents(session: TicketSession, query: str) -> SearchReply:
    return search_documents(session.run, session.outline.documents, query, session.settings)


def _led_by_modules(
    session: TicketSession,
    reply: SearchReply,
    choice: ModuleChoice,
    query: str,
    since: str | None,
    is_first: bool,
) -> SearchReply:
    """Put first what the project promoted, then the sites that the modules rank above an open search."""
    promoted = [source for module in choice.modules for source in module.promoted]
    promoted_pages = {url_key(source) for source in promoted if is_web_url(source)}
    promoted_sites = [site_of(source) if is_web_url(source) else source for source in promoted]
    hits, notes = reply.results, reply.notes
    if promoted_sites and is_first:
        # A general search may never surface a promoted site, so an attempt's first one also asks there.
        try:
            leading = search(
                query, session.settings, sites=promoted_sites[:5], since=since, limit=_MAX_LEADING_HITS
            )
            hits = leading.results + hits
        except RequestFailed as failure:
            notes += (f"The promoted sources could not be searched. {failure.message}",)
    module_sites = [site for module in choice.modules for site in module.leading_sites]
    ranked_sites = _expanded(session, promoted_sites + module_sites)

    def rank(hit: Hit) -> int:
        if url_key(hit.url) in promoted_pages:
            return -1
        for position, site in enumerate(ranked_sites):
            if covers(site, hit.url):
                return position
        return len(ranked_sites)

    distinct = {url_key(hit.url): hit for hit in hits}.values()
    return replace(reply, results=tuple(sorted(distinct, key=rank))[:MAX_RESULTS], notes=notes)
