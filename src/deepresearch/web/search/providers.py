"""The web search providers: a function for each, and at the end the table `PROVIDERS`.

To add one, write a function like `_search_perplexity` and give it a row. It is then used as soon as
its key is set, `doctor` checks it, and its key and its address are known settings.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import TYPE_CHECKING
from urllib.parse import parse_qs

from deepresearch.base.clock import now
from deepresearch.base.settings import Settings
from deepresearch.base.text import counted, one_line
from deepresearch.base.urls import host_of, path_of
from deepresearch.web.lenient_json import LenientJson, parse_json
from deepresearch.web.search.request import SearchRequest
from deepresearch.web.search.results import MAX_SNIPPET, Hit, SearchReply
from deepresearch.web.service import FailureKind, Params, Service, ServiceFailed, ServiceReply

if TYPE_CHECKING:
    from bs4 import Tag

_BRAVE_CODES: dict[str, FailureKind] = {
    "SUBSCRIPTION_TOKEN_INVALID": "bad_key",
    "QUOTA_LIMITED": "quota_spent",
}
_DUCKDUCKGO_NO_RESULTS = re.compile(r"^\s*No\s+results\b")
_DUCKDUCKGO_CHALLENGE = '#challenge-form, [class*="anomaly-modal"], form[action*="anomaly"]'
_KEENABLE_MAX_HOSTS = 5
_MCP_LIMIT = re.compile(r"rate.?limit|too many requests|quota", re.IGNORECASE)


@dataclass(frozen=True)
class Provider:
    # It returns hits, best first, or a whole reply where it has notes on them. It raises ServiceFailed.
    search: Callable[[Service, SearchRequest, Settings], list[Hit] | SearchReply]
    service: Service


def _search_brave(service: Service, request: SearchRequest, settings: Settings) -> list[Hit]:
    params = {
        "q": request.query_with_sites,
        "count": min(request.count, 20),
        "text_decorations": "false",
        "freshness": request.since and f"{request.since}to{max(request.since, now().date())}",
    }
    reply = service.ask(settings, "/res/v1/web/search", params)
    # An answer with no results may leave `web` out.
    empty = not reply.data["web"] and (reply.data["type"].text == "search" or reply.data["query"])
    rows = [] if empty else reply.rows("web", "results")
    return [
        Hit(row["url"].text, row["title"].plain, row["description"].plain, row["page_age"].text)
        for row in rows + reply.data["discussions"]["results"].rows
    ]


def _diagnose_brave(reply: ServiceReply) -> FailureKind | None:
    return _BRAVE_CODES.get(reply.data["error"]["code"].text)


def _search_duckduckgo(service: Service, request: SearchRequest, settings: Settings) -> SearchReply:
    """DuckDuckGo's plain HTML page, since it has no search API."""
    from bs4 import BeautifulSoup, ParserRejectedMarkup

    reply = service.ask(
        settings,
        "/html/",
        form={"q": request.query_with_sites, "df": request.period[0] if request.period else None},
        headers={"Accept": "text/html"},
    )
    try:
        page = BeautifulSoup(f"<html>{reply.body.decode('utf-8', 'replace')}", "lxml")
    except ParserRejectedMarkup:
        raise ServiceFailed("bad_reply", "The reply is not a web page. Try again later.") from None
    links = page.select("a.result__a[href]")
    if not links and page.select_one(_DUCKDUCKGO_CHALLENGE):
        fix = "Wait a while, or set up another provider, such as with BRAVE_API_KEY."
        raise ServiceFailed("throttled", f"It is throttling requests, and sent a robot check. {fix}")
    # Only its own words for "no results" count as that: any other page may be a new kind of block.
    if not (links or page.select_one('[class*="no-result"]') or page.find(string=_DUCKDUCKGO_NO_RESULTS)):
        fix = "Try again later, or set up another provider, such as with BRAVE_API_KEY."
        raise ServiceFailed("bad_reply", f"It sent no list of results, and may be throttling requests. {fix}")
    hits = [hit for hit in map(_duckduckgo_hit, links) if hit]
    return SearchReply(tuple(hits), notes=_undated_notes(request, hits))


def _duckduckgo_hit(link: Tag) -> Hit | None:
    url = str(link["href"])
    if redirect := parse_qs(url.partition("/l/?")[2]).get("uddg"):
        url = redirect[0]
    advert = (host_of(url), path_of(url)) == ("duckduckgo.com", "/y.js")
    if advert or link.find_parent(class_="result--ad"):
        return None
    result = link.find_parent(class_="result")
    snippet = result.select_one(".result__snippet") if result else None
    return Hit(url, link.get_text(), snippet.get_text() if snippet else "")


def _diagnose_duckduckgo(reply: ServiceReply) -> FailureKind | None:
    return "throttled" if reply.status in (202, 403, 418) else None


def _search_exa(service: Service, request: SearchRequest, settings: Settings) -> list[Hit]:
    body = {
        "query": request.query,
        "numResults": request.count,
        "contents": {"highlights": True},
        "includeDomains": request.sites or None,
        "startPublishedDate": request.since and f"{request.since}T00:00:00.000Z",
    }
    return [
        Hit(
            row["url"].text,
            row["title"].text,
            " … ".join(highlight.text for highlight in row["highlights"].rows),
            row["publishedDate"].text,
        )
        for row in service.ask(settings, "/search", body=body).rows("results")
    ]


def _diagnose_exa(reply: ServiceReply) -> FailureKind | None:
    # This 402 means that no key reached it, not that the credit is spent.
    return "bad_key" if reply.data["tag"].text == "X402_PAYMENT_REQUIRED" else None


def _search_exa_mcp(service: Service, request: SearchRequest, settings: Settings) -> SearchReply:
    """Exa's hosted MCP server, which needs no key. With a key, `exa` is used."""
    arguments = {"query": request.query_with_sites, "numResults": min(request.count, 20)}
    text = _result_text(_call_tool(service, "web_search_exa", arguments, settings))
    hits = _exa_mcp_hits(text)
    if not hits and not text.startswith("No search results"):
        raise ServiceFailed("bad_reply", "Its reply is not a list of results. Try again later.")
    return SearchReply(tuple(hits), notes=_undated_notes(request, hits, by_period=False))


def _exa_mcp_hits(text: str) -> list[Hit]:
    """Read results that are each some `Name: value` lines, `Title` first, and then the page's words."""
    hits = []
    for block in re.split(r"(?m)^(?=Title:)", text):
        head, *words = re.split(r"(?m)^(?:Highlights|Text):", block, maxsplit=1)
        facts = dict(re.findall(r"(?m)^(Title|URL|Published)(?: Date)?:(.*)$", head))
        if "URL" in facts:
            snippet = "".join(words).strip().removesuffix("---").strip()
            published = facts.get("Published", "").strip().removeprefix("N/A")
            hits.append(Hit(facts["URL"].strip(), facts.get("Title", ""), snippet, published))
    return hits


def _search_keenable(service: Service, request: SearchRequest, settings: Settings) -> SearchReply:
    """Keenable, with a key or through its public endpoint."""
    # It filters by one host, so each host takes a request of its own.
    lists = [
        _search_keenable_host(service, host, request, settings)
        for host in request.hosts[:_KEENABLE_MAX_HOSTS] or [""]
    ]
    hits = tuple(hit for same_rank in zip_longest(*lists) for hit in same_rank if hit)
    if len(request.hosts) > _KEENABLE_MAX_HOSTS:
        return SearchReply(hits, notes=(f"It searched only the first {_KEENABLE_MAX_HOSTS} sites.",))
    return SearchReply(hits)


def _search_keenable_host(
    service: Service, host: str, request: SearchRequest, settings: Settings
) -> list[Hit]:
    # The filter takes no path, so the path of `github.com/acme` goes into the query.
    paths = [site.partition("/")[2] for site in request.sites if site.startswith(f"{host}/")]
    body = {
        "query": " ".join([request.query, *paths]),
        "site": host or None,
        "published_after": request.since and str(request.since),
        "max_results": request.count,
        "snippet_max_length": MAX_SNIPPET,
    }
    path = "/v1/search" if service.key(settings) else "/v1/search/public"
    reply = service.ask(settings, path, body=body, headers={"X-Keenable-Title": "deepresearch"})
    return [
        Hit(
            row["url"].text,
            row["title"].text,
            row["snippet"].text or row["description"].text,
            row["published_at"].text,
        )
        for row in reply.rows("results")
    ]


def _search_parallel(service: Service, request: SearchRequest, settings: Settings) -> SearchReply:
    """Parallel's Search MCP server, which needs no key."""
    arguments = {"objective": request.query_with_sites, "search_queries": [request.query_with_sites]}
    result = _call_tool(service, "web_search", arguments, settings)
    rows = (result["structuredContent"] or parse_json(_result_text(result)))["results"]
    if not isinstance(rows.value, list):
        raise ServiceFailed("bad_reply", "Its reply has no `results` list. Try again later.")
    hits = [
        Hit(
            row["url"].text,
            row["title"].text,
            " … ".join(excerpt.text for excerpt in row["excerpts"].rows),
            row["publish_date"].text,
        )
        for row in rows.rows
    ]
    return SearchReply(tuple(hits), notes=_undated_notes(request, hits, by_period=False))


def _search_perplexity(service: Service, request: SearchRequest, settings: Settings) -> list[Hit]:
    """Perplexity's Search API, which gives pages and not an answer."""
    body = {
        "query": request.query,
        "max_results": min(request.count, 20),
        "search_domain_filter": request.hosts if 0 < len(request.hosts) <= 20 else None,
        "search_after_date_filter": request.since and f"{request.since:%m/%d/%Y}",
    }
    return [
        Hit(row["url"].text, row["title"].text, row["snippet"].text, row["date"].text)
        for row in service.ask(settings, "/search", body=body).rows("results")
    ]


def _diagnose_perplexity(reply: ServiceReply) -> FailureKind | None:
    # A bad key and spent credit can both be a 401.
    spent = reply.status == 401 and re.search(rb"(?i)quota|credit|billing", reply.body)
    return "quota_spent" if spent else None


def _search_searxng(service: Service, request: SearchRequest, settings: Settings) -> SearchReply:
    """SearXNG, the user's own instance."""
    params = {"q": request.query_with_sites, "format": "json", "time_range": request.period}
    reply = service.ask(settings, "/search", params)
    hits = [
        Hit(row["url"].text, row["title"].text, row["content"].text, row["publishedDate"].text)
        for row in reply.rows("results")
    ]
    notes = _undated_notes(request, hits)
    if engines := reply.data["unresponsive_engines"].rows:
        down = one_line(", ".join(f"{row[0].text} ({row[1].text})" for row in engines), 150)
        if not hits:
            fix = "Try again later, or turn on more engines in its settings.yml."
            raise ServiceFailed("unreachable", f"It found nothing while engines were down: {down}. {fix}")
        notes += (f"Some of its engines did not answer: {down}.",)
    return SearchReply(tuple(hits), notes=notes)


def _search_tavily(service: Service, request: SearchRequest, settings: Settings) -> list[Hit]:
    """Tavily, with a key or in its keyless mode."""
    body = {
        "query": request.query,
        "max_results": min(request.count, 20),
        "include_domains": request.sites or None,
        "include_published_date": True,
        "start_date": request.since and str(request.since),
        "filter_by_published_date": True if request.since else None,
    }
    if service.key(settings):
        reply = service.ask(settings, "/search", body=body)
    else:
        keyless = replace(service, interval=0.5)
        reply = keyless.ask(settings, "/search", body=body, headers={"X-Tavily-Access-Mode": "keyless"})
    return [
        Hit(row["url"].text, row["title"].text, row["content"].text, row["published_date"].text)
        for row in reply.rows("results")
    ]


def _diagnose_tavily(reply: ServiceReply) -> FailureKind | None:
    # The keyless mode has an hourly, a daily and a monthly cap, each with its own code.
    spent = reply.status in (432, 433) or "_cap_reached" in reply.data["error"]["code"].text
    return "quota_spent" if spent else None


def _undated_notes(request: SearchRequest, hits: Sequence[Hit], *, by_period: bool = True) -> tuple[str, ...]:
    """Return the warning about undated hits from a provider that filters by `period`, or not at all."""
    undated = sum(not hit.published for hit in hits)
    if not request.since or not undated:
        return ()
    how = "It can't filter by date"
    if by_period and request.period:
        how = f"It filters by the past {request.period}, not by date"
    return (f"{how}, so {counted(undated, 'undated result')} may be older than {request.since}.",)


# Hosted MCP servers take a bare `tools/call`. A client's handshake would count against the allowance.


def _call_tool(service: Service, tool: str, arguments: Params, settings: Settings) -> LenientJson:
    """Return the tool's result. The provider's row needs `diagnose=_diagnose_mcp`."""
    params = {"name": tool, "arguments": arguments}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"Accept": "application/json, text/event-stream"}
    return service.ask(settings, "/mcp", body=body, headers=headers).data["result"]


def _result_text(result: LenientJson) -> str:
    """Return the text of a tool's result, with its line breaks."""
    return "\n".join(filter(None, (block["text"].raw for block in result["content"].rows)))


def _diagnose_mcp(reply: ServiceReply) -> FailureKind | None:
    """Find the failures that come inside a 200."""
    if reply.status != 200:
        return None
    result = reply.data["result"]
    # Exa may send its refusal as an ordinary result. Real results can be about rate limits too.
    is_refusal = _result_text(result).startswith("You've hit")
    if not (is_refusal or result["isError"] or reply.data["error"]["message"]):
        return None
    return "throttled" if _MCP_LIMIT.search(reply.complaint) else "refused"


# Each key is the name that the setting `search` takes.
PROVIDERS = {
    "brave": Provider(
        _search_brave,
        Service(
            "brave",
            "https://api.search.brave.com",
            keys=("BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY"),
            key_header="X-Subscription-Token",
            needs_key=True,
            throttle_rest=1,  # Its rate limit is for each second: 1 on old free keys, and more on others.
            diagnose=_diagnose_brave,
        ),
    ),
    "duckduckgo": Provider(
        _search_duckduckgo,
        Service(
            "duckduckgo",
            "https://html.duckduckgo.com",
            interval=1,
            throttle_rest=3600,
            diagnose=_diagnose_duckduckgo,
        ),
    ),
    "exa": Provider(
        _search_exa,
        Service(
            "exa",
            "https://api.exa.ai",
            keys=("EXA_API_KEY",),
            key_header="x-api-key",
            needs_key=True,
            diagnose=_diagnose_exa,
        ),
    ),
    # It allows 2 requests a second and 50 a day.
    "exa-mcp": Provider(
        _search_exa_mcp,
        Service("exa_mcp", "https://mcp.exa.ai", interval=0.6, throttle_rest=600, diagnose=_diagnose_mcp),
    ),
    # Without a key it allows 10 requests a second and 1,000 an hour.
    "keenable": Provider(
        _search_keenable,
        Service(
            "keenable",
            "https://api.keenable.ai",
            keys=("KEENABLE_API_KEY",),
            key_header="X-API-Key",
            interval=0.15,
        ),
    ),
    # Its limit is unpublished. Users meet it after 10 to 25 quick calls, and are let back in after minutes.
    "parallel": Provider(
        _search_parallel,
        Service(
            "parallel",
            "https://search.parallel.ai",
            keys=("PARALLEL_API_KEY",),
            interval=0.5,
            throttle_rest=300,
            diagnose=_diagnose_mcp,
        ),
    ),
    "perplexity": Provider(
        _search_perplexity,
        Service(
            "perplexity",
            "https://api.perplexity.ai",
            keys=("PERPLEXITY_API_KEY",),
            needs_key=True,
            diagnose=_diagnose_perplexity,
        ),
    ),
    "searxng": Provider(
        _search_searxng,
        Service(
            "searxng",
            throttle_rest=None,  # It is the user's own, and works as soon as its limiter is turned off.
            advice={
                403: 'JSON output is probably off. Add "json" to search.formats in its settings.yml, '
                "and restart it.",
                429: "Its limiter allows four JSON requests an hour. "
                "Turn off server.limiter in its settings.yml.",
            },
        ),
    ),
    "tavily": Provider(
        _search_tavily,
        Service("tavily", "https://api.tavily.com", keys=("TAVILY_API_KEY",), diagnose=_diagnose_tavily),
    ),
}
# The providers that are used when none is set up. Their makers offer keyless use to programs.
# The largest allowance is first, and the slowest to come back are last.
KEYLESS = ("keenable", "parallel", "tavily", "exa-mcp")
