"""Search results: cleaning each provider's list, merging the lists, and showing them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime

from deepresearch.base.text import byte_size, counted, fit_bytes, one_line, printable, take_fitting
from deepresearch.base.urls import covers, host_of, is_web_url, url_key
from deepresearch.web.concurrent_calls import Skipped, rank_score
from deepresearch.web.ranking import page_terms, telling_words, terms
from deepresearch.web.search.request import SearchRequest
from deepresearch.web.service import ServiceFailed
from deepresearch.web.view import quoted

MAX_URL = 2000
MAX_TITLE = 200
MAX_SNIPPET = 500
MAX_SHOWN_BYTES = 11_000
_SHORT_RESULTS, _SHORT_SNIPPETS = 5, 2  # How many of each a shortlist has.
_SHORT_TITLE, _SHORT_SNIPPET = 70, 150
# With their mobile and national hosts. Other subdomains, such as a site's own API docs, can be read.
_UNREADABLE_HOST = re.compile(
    r"((old|new|[a-z]{1,2})\.)?"
    r"((reddit|g2|capterra|trustpilot|crunchbase|producthunt)\.com|redd\.it|alternativeto\.net)"
)


@dataclass(frozen=True)
class Hit:
    url: str
    title: str
    snippet: str = ""
    published: str = ""  # ISO, possibly only a year or a month.
    retracted: bool = False  # False only means that no source said so.
    doi: str = ""
    providers: tuple[str, ...] = ()
    unreadable: bool = False  # Its site is known to refuse programs.


@dataclass(frozen=True)
class SearchReply:
    results: tuple[Hit, ...]
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()  # Where the results are not quite what was asked for.


def is_unreadable(url: str) -> bool:
    """Tell whether a page is on a site that refuses programs and has no open API."""
    return bool(_UNREADABLE_HOST.fullmatch(host_of(url)))


def usable_hits(hits: Sequence[Hit]) -> list[Hit]:
    """Return the hits that have a web address, trimmed to size."""
    kept = [
        replace(
            hit,
            url=one_line(printable(hit.url)).replace(" ", "%20"),
            title=one_line(printable(hit.title), MAX_TITLE),
            snippet=one_line(printable(hit.snippet), MAX_SNIPPET),
            published=_iso_date(hit.published),
            unreadable=is_unreadable(hit.url),
        )
        for hit in hits
        if len(hit.url) <= MAX_URL and is_web_url(hit.url)
    ]
    if hits and not kept:
        raise ServiceFailed("bad_reply", "None of its results has a web address. Try again later.")
    return kept


def merge_hits(lists: Mapping[str, Sequence[Hit]]) -> list[Hit]:
    """Merge by reciprocal rank. A page counts once for each provider that lists it."""
    scores: dict[str, float] = defaultdict(float)
    pages: dict[str, Hit] = {}
    for provider, hits in lists.items():
        counted_pages = set()
        for rank, hit in enumerate(hits):
            key = url_key(hit.url)
            first = pages.get(key, hit)
            if key not in counted_pages:
                counted_pages.add(key)
                scores[key] += rank_score(rank)
            pages[key] = replace(
                first,
                title=first.title or hit.title,
                snippet=first.snippet or hit.snippet,
                published=first.published or hit.published,
                retracted=first.retracted or hit.retracted,
                providers=tuple(dict.fromkeys((*first.providers, *(hit.providers or [provider])))),
            )
    return [pages[key] for key in sorted(pages, key=lambda key: -scores[key])]


def apply_filters(hits: Sequence[Hit], request: SearchRequest) -> tuple[list[Hit], list[str]]:
    """Apply the filters again, since providers take them as hints. Also returns notes on what went."""
    on_site = [hit for hit in hits if not request.sites or any(covers(s, hit.url) for s in request.sites)]
    since = str(request.since or "")
    recent = [hit for hit in on_site if hit.published >= since[: len(hit.published)]]
    dropped = {
        "from other sites": len(hits) - len(on_site),
        f"from before {since}": len(on_site) - len(recent),
    }
    return recent, [f"Left out {counted(count, 'result')} {why}." for why, count in dropped.items() if count]


def shortlist(reply: SearchReply, query: str) -> SearchReply:
    """Keep what a reader needs who only has to pick a page.

    That is the first few results, and any that show more of the query's words. Only those that show
    the most keep a snippet, which is cut to the stretch that has those words.
    """
    wanted = set(terms(" ".join(telling_words(query))))
    hits = [
        replace(hit, title=one_line(hit.title, _SHORT_TITLE), snippet=_best_stretch(hit.snippet, wanted))
        for hit in reply.results
    ]
    shown = [len(wanted.intersection(page_terms(f"{hit.title} {hit.snippet}"))) for hit in hits]
    best = sorted(range(len(hits)), key=lambda at: -shown[at])[:_SHORT_SNIPPETS]
    # The first always keeps its snippet, since a search engine also finds other words for a thing.
    with_snippet = {0, *(at for at in best if 2 * shown[at] > len(wanted))}
    kept = [
        hit if at in with_snippet else replace(hit, snippet="")
        for at, hit in enumerate(hits)
        if at < _SHORT_RESULTS or at in with_snippet
    ]
    return replace(reply, results=tuple(kept))


def _best_stretch(snippet: str, wanted: set[str]) -> str:
    starts = [0, *(space.end() for space in re.finditer("[ ，。、]", snippet[: -_SHORT_SNIPPET // 2]))]
    # The end of a stretch isn't counted, so that the words come with what follows them.
    start = max(
        starts, key=lambda at: len(wanted.intersection(page_terms(snippet[at:][: _SHORT_SNIPPET * 3 // 4])))
    )
    return one_line(f"{'…' if start else ''}{snippet[start:]}", _SHORT_SNIPPET)


def show_results(reply: SearchReply) -> str:
    """Return the results as an agent sees them. Snippets are shortened before any result is left out."""
    # A reason can repeat a service's own words, so each stays on one line behind our label.
    remarks = [f"Skipped {one_line(skip.provider, 40)}: {skip.reason}" for skip in reply.skipped]
    remarks += reply.notes
    tail = [fit_bytes(one_line(line), MAX_SHOWN_BYTES // 2 // len(remarks)) for line in remarks]
    if not reply.results:
        who = "from those that answered" if reply.skipped else "for this query"
        return "\n".join([f"No results {who}. Try other words or fewer filters.", *tail])

    room = MAX_SHOWN_BYTES - _shown_size("\n".join(tail))
    for snippet_length in (500, 250, 100, 0):
        entries = [_entry(number, hit, snippet_length) for number, hit in enumerate(reply.results, 1)]
        shown = take_fitting(entries, room, _shown_size)
        if len(shown) == len(entries):
            break
    total = counted(len(entries), "result")
    head = total if len(shown) == len(entries) else f"The first {len(shown)} of {total}"
    return "\n".join(
        [f"{head}. A snippet is no proof: fetch a page to quote it.", quoted("\n".join(shown)), *tail]
    )


def _entry(number: int, hit: Hit, snippet_length: int) -> str:
    title = one_line(hit.title, MAX_TITLE) or "Untitled"
    if hit.retracted:
        title = f"[RETRACTED] {title}"
    details = [hit.published] if hit.published else []
    if hit.doi:
        details.append(f"doi:{hit.doi}")
    if details:
        title += f" ({', '.join(details)})"
    lines = [f"{number}. {title}", hit.url]
    if hit.unreadable:
        lines.append("[UNREADABLE: this site refuses programs, so don't fetch it]")
    if snippet_length:
        lines.append(one_line(hit.snippet, snippet_length))
    return "\n   ".join(filter(None, lines))


def _shown_size(text: str) -> int:
    """Count bytes as they will be shown: with a line end, and with what `quoted` adds to a forged tag."""
    return byte_size(text) + 1 + text.count("<")


def _iso_date(text: str) -> str:
    if iso := re.match(r"\d{4}(-\d\d){0,2}(?![\d/])", text, re.ASCII):
        return iso[0]
    # Tavily dates its news as mail does.
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).date().isoformat()
    return ""
