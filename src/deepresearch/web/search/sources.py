"""The places that `source` sends a search to: a function for each, and at the end the table `SOURCES`."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from deepresearch.base.errors import RequestFailed, UsageError, did_you_mean
from deepresearch.base.settings import Settings
from deepresearch.base.text import one_line, printable
from deepresearch.base.urls import is_web_url
from deepresearch.web.download import Download
from deepresearch.web.guard import Guard, web_url
from deepresearch.web.lenient_json import LenientJson, day
from deepresearch.web.papers import Paper, search_papers
from deepresearch.web.search.request import SearchRequest
from deepresearch.web.search.results import Hit, SearchReply
from deepresearch.web.service import FailureKind, Params, Service, ServiceFailed, ServiceReply
from deepresearch.web.view import quoted

HACKER_NEWS_ITEM = "https://news.ycombinator.com/item?id="
_FORUM_FAILURES: dict[str, FailureKind] = {
    "private_address": "refused",
    "rate_limited": "throttled",
    "too_large": "bad_reply",
}
_PRIVATE_FORUM = "The forum may need a login. Search the web for its site instead."


@dataclass(frozen=True)
class SearchSource:
    search: Callable[[SearchRequest, Settings], list[Hit] | SearchReply]
    service: Service | None = None  # None where it asks several.
    read_place: Callable[[str], str] | None = None  # Checks what follows the colon, if it takes anything.


def _diagnose_github(reply: ServiceReply) -> FailureKind | None:
    # Its secondary limits answer 403 while requests of the hour remain.
    is_secondary = reply.status == 403 and reply.headers.get("x-ratelimit-remaining") != "0"
    return "throttled" if is_secondary and "rate limit" in reply.data["message"].text.lower() else None


def _diagnose_stackexchange(reply: ServiceReply) -> FailureKind | None:
    # Every error is a 400, and only the body tells them apart.
    name, message = reply.data["error_name"].text, reply.data["error_message"].text
    if name == "throttle_violation":
        return "throttled" if "backoff" in message.lower() else "quota_spent"
    return "bad_key" if re.search(r"(?i)\bkey(\b|_)", f"{name} {message}") else None


DISCOURSE = Service(
    "discourse",
    advice={
        401: _PRIVATE_FORUM,
        403: _PRIVATE_FORUM,
        404: "Check that this is the address of a Discourse forum.",
    },
)
GITHUB = Service(
    "github", "https://api.github.com", keys=("GITHUB_TOKEN", "GH_TOKEN"), diagnose=_diagnose_github
)
# Search has a limit for each minute, apart from the hourly one of the other calls.
_GITHUB_SEARCH = replace(GITHUB, limit_name="search")
HACKER_NEWS = Service("hackernews", "https://hn.algolia.com")
STACK_EXCHANGE = Service(
    "stackexchange",
    "https://api.stackexchange.com",
    keys=("STACKEXCHANGE_API_KEY",),
    key_header="",
    diagnose=_diagnose_stackexchange,
)


def read_source(source: str | None) -> tuple[str | None, str]:
    """Return a source's name and its place, such as a forum's address. The name is None for the web."""
    name, _, place = (part.strip() for part in printable(source or "").partition(":"))
    name = name.lower()
    if name in ("", "web", "none") and not place:
        return None, ""
    if name not in SOURCES:
        choices = f"Use one of {', '.join(SOURCES)}, or none for the web.{did_you_mean(name, list(SOURCES))}"
        raise UsageError("bad_source", f'There is no source "{one_line(name, 60)}". {choices}')
    read_place = SOURCES[name].read_place
    if read_place:
        return name, read_place(place)
    if place:
        raise UsageError("bad_source", f'The source {name} takes nothing after a colon. Write "{name}".')
    return name, ""


def _search_academic(request: SearchRequest, settings: Settings) -> SearchReply:
    """Papers, as search results."""
    papers, skipped = search_papers(request.query, settings, since=request.since, count=request.count)
    return SearchReply(tuple(map(_academic_hit, papers)), tuple(skipped))


def _academic_hit(paper: Paper) -> Hit:
    authors = f"{paper.authors[0]} et al." if len(paper.authors) > 2 else " and ".join(paper.authors)
    credit = ", ".join(filter(None, (authors, paper.venue)))
    if credit:
        credit = credit.rstrip(".") + "."
    access = "Open copy." if paper.open_url else "No open copy known."
    return Hit(
        url=paper.open_url or paper.url,
        title=paper.title,
        snippet=f"{access} {credit} {paper.abstract}",
        published=paper.published,
        retracted=bool(paper.retracted),
        doi=paper.doi,
        providers=paper.sources,
    )


def _search_discourse(request: SearchRequest, settings: Settings) -> list[Hit]:
    """Posts on a Discourse forum."""
    query = f"{request.query} after:{request.since}" if request.since else request.query
    reply = DISCOURSE.checked(_ask_forum(request.place, query, settings), settings)
    if error := reply.data["grouped_search_result"]["error"].text:
        raise ServiceFailed(
            "throttled", f"The forum did not search. Try later. {quoted(one_line(error, 150))}"
        )
    topics = {topic["id"].text: topic for topic in reply.data["topics"].rows}
    hits = []
    for post in reply.rows("posts"):
        topic = topics.get(post["topic_id"].text, post)
        url = f"{request.place}/p/{post['id'].number}" if post["id"].number else ""
        written = post["created_at"].text or topic["created_at"].text
        hits.append(Hit(url, topic["title"].text, post["blurb"].plain, written))
    return hits


def _ask_forum(forum: str, query: str, settings: Settings) -> ServiceReply:
    """An agent or a module chose this address, so it goes through the fetcher's guard."""
    # Discourse's robots.txt keeps crawlers out of /search, and this is one call to its documented API.
    download = Download(Guard(settings), obey_robots=False, may_retry=False)
    try:
        response = download.get(web_url(f"{forum}/search.json").copy_set_param("q", query))
    except RequestFailed as failure:
        raise ServiceFailed(_FORUM_FAILURES.get(failure.code, "unreachable"), failure.message) from None
    return ServiceReply(**vars(response))


def _forum_address(place: str) -> str:
    address = place if "://" in place else f"https://{place}"
    if not is_web_url(address) or re.search(r"[\s?#@]", address):
        raise UsageError("bad_source", "Give the forum's address, like discourse:https://forum.example.")
    return address.rstrip("/")


def _search_github(request: SearchRequest, settings: Settings) -> SearchReply:
    """Repositories on GitHub."""
    qualifiers = [f"pushed:>={request.since}"] if request.since else []
    rows, notes = _ask_github("repositories", qualifiers, request, settings)
    return SearchReply(tuple(map(_repository_hit, rows)), notes=notes)


def _repository_hit(row: LenientJson) -> Hit:
    archived = ", archived" if row["archived"] else ""
    snippet = f"{row['stargazers_count'].number or 0} stars{archived}. {row['description'].text}"
    return Hit(row["html_url"].text, row["full_name"].text, snippet, row["pushed_at"].text)


def _search_github_issues(request: SearchRequest, settings: Settings) -> SearchReply:
    """Issues on GitHub, or pull requests where the query asks for them."""
    # GitHub may refuse a search that asks for neither kind.
    has_kind = re.search(r"\b(is|type):(issue|pr|pull-request)\b", request.query, re.IGNORECASE)
    qualifiers = [] if has_kind else ["is:issue"]
    if request.since:
        qualifiers.append(f"updated:>={request.since}")
    rows, notes = _ask_github("issues", qualifiers, request, settings)
    hits = (
        Hit(
            row["html_url"].text,
            row["title"].text,
            f"[{row['state'].text}] {row['body'].text}" if row["state"] else row["body"].text,
            row["updated_at"].text,
        )
        for row in rows
    )
    return SearchReply(tuple(hits), notes=notes)


def _ask_github(
    what: str, qualifiers: list[str], request: SearchRequest, settings: Settings
) -> tuple[list[LenientJson], tuple[str, ...]]:
    """Return the rows of one of GitHub's searches, and notes on them."""
    places = [site.split("/")[1:3] for site in request.sites if site.startswith("github.com/")]
    scopes = [f"{'repo' if len(place) == 2 else 'user'}:{'/'.join(place)}" for place in places]
    params = {"q": " ".join([request.query, *scopes, *qualifiers]), "per_page": request.count}
    reply = _GITHUB_SEARCH.ask(settings, f"/search/{what}", params)
    rows = reply.rows("items")
    if not reply.data["incomplete_results"]:
        return rows, ()
    if not rows:
        raise ServiceFailed("unreachable", "Its search timed out before it found anything. Narrow the query.")
    return rows, ("Its search timed out, so these results are incomplete.",)


def _search_hackernews(request: SearchRequest, settings: Settings) -> list[Hit]:
    """Threads on Hacker News, through Algolia's index of it."""
    params = {
        "query": request.query,
        "tags": "story",
        "hitsPerPage": request.count,
        "numericFilters": request.since and f"created_at_i>{request.since_epoch}",
    }
    return [_hackernews_hit(row) for row in HACKER_NEWS.ask(settings, "/api/v1/search", params).rows("hits")]


def _hackernews_hit(row: LenientJson) -> Hit:
    """Give the thread's address, since the discussion is what this source is for."""
    story = row["objectID"].text
    counts = f"{row['points'].number or 0} points, {row['num_comments'].number or 0} comments."
    return Hit(
        f"{HACKER_NEWS_ITEM}{story}" if story else "",
        row["title"].text,
        f"{counts} {row['url'].text} {row['story_text'].plain}",
        row["created_at"].text,
    )


def _search_stackexchange(request: SearchRequest, settings: Settings) -> list[Hit]:
    """Questions on a Stack Exchange site, by default Stack Overflow."""
    params = {
        "site": request.place.lower() or "stackoverflow",
        "q": request.query,
        "sort": "relevance",
        "pagesize": request.count,
        "fromdate": request.since_epoch,
    }
    return [
        Hit(row["link"].text, row["title"].plain, _question_snippet(row), day(row["creation_date"]))
        for row in stack_exchange_posts("/2.3/search/advanced", params, settings)
    ]


def _question_snippet(row: LenientJson) -> str:
    state = "answered" if row["is_answered"] else "not answered"
    return f"Score {row['score'].text or 0}, {state}. {row['body'].plain}"


def stack_exchange_posts(path: str, params: Params, settings: Settings) -> list[LenientJson]:
    """Return posts with their bodies, and rest for as long as the reply asks."""
    reply = STACK_EXCHANGE.ask(
        settings, path, {**params, "filter": "withbody", "key": STACK_EXCHANGE.key(settings)}
    )
    if seconds := reply.data["backoff"].number:
        STACK_EXCHANGE.rest(seconds, settings)
    return reply.rows("items")


def _stack_exchange_site(place: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9.-]{0,60}", place):
        raise UsageError("bad_source", "Give the site's short name, like stackexchange:serverfault.")
    return place


SOURCES = {
    "academic": SearchSource(_search_academic),
    "discourse": SearchSource(_search_discourse, DISCOURSE, _forum_address),
    "github": SearchSource(_search_github, GITHUB),
    "github-issues": SearchSource(_search_github_issues, GITHUB),
    "hackernews": SearchSource(_search_hackernews, HACKER_NEWS),
    "stackexchange": SearchSource(_search_stackexchange, STACK_EXCHANGE, _stack_exchange_site),
}
