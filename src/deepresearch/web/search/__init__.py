"""Searching the web, forums and papers. A service that gives no answer is named, with the reason."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from datetime import timedelta
from functools import partial

from deepresearch.base.clock import now
from deepresearch.base.errors import DeepResearchError, UsageError, did_you_mean
from deepresearch.base.settings import Settings
from deepresearch.base.text import counted
from deepresearch.web.concurrent_calls import AllServicesFailed, Skipped, ask_all
from deepresearch.web.guard import require_web
from deepresearch.web.pacing import MAX_PAUSE_SECONDS, resting_for, slow_down, wait_text
from deepresearch.web.papers.sources import PAPER_SOURCES, unpaywall_by_id
from deepresearch.web.search.providers import KEYLESS, PROVIDERS
from deepresearch.web.search.request import SearchRequest, read_query, read_since, read_sites
from deepresearch.web.search.results import (
    Hit,
    SearchReply,
    apply_filters,
    is_unreadable,
    merge_hits,
    show_results,
    usable_hits,
)
from deepresearch.web.search.sources import SOURCES, read_source
from deepresearch.web.service import Service, ServiceFailed

__all__ = [
    "NO_PROVIDER_ADVICE",
    "PROVIDERS",
    "AllServicesFailed",
    "Hit",
    "SearchReply",
    "Skipped",
    "check_request",
    "is_unreadable",
    "probe",
    "provider_rounds",
    "read_source",
    "search",
    "setting_names",
    "show_results",
]

# For this long, a keyless provider that is down or broken is asked after the others.
ASK_LAST_SECONDS = 120
NO_PROVIDER_ADVICE = (
    "To go on now, use the host's own search (put `search: host` under `execution` in the run's "
    "outline.yaml), or set a key such as TAVILY_API_KEY or BRAVE_API_KEY."
)
MAX_LIMIT = 50
# How many to ask for when some may be filtered out here. Every provider allows this many.
FILTERED_COUNT = 20
_TRIAL = SearchRequest("open source database", count=3)
_TRIAL_DOI = "10.1073/pnas.1414271111"

_Outcome = tuple[dict[str, SearchReply], list[Skipped]]


def search(
    query: str,
    settings: Settings,
    *,
    sites: Sequence[str] = (),
    since: str | None = None,
    source: str | None = None,
    limit: int = 10,
) -> SearchReply:
    """Search the web, or one source. Raises AllServicesFailed where nobody answered."""
    if not 1 <= limit <= MAX_LIMIT:
        raise UsageError("bad_limit", f"The limit is {limit}. Give a number from 1 to {MAX_LIMIT}.")
    name, place = read_source(source)
    count = max(limit, FILTERED_COUNT) if sites else limit
    request = SearchRequest(read_query(query), read_sites(sites), read_since(since), count, place)
    require_web(settings)

    answers, skipped = _search_source(name, request, settings) if name else _search_web(request, settings)
    merged = merge_hits({provider: answer.results for provider, answer in answers.items()})
    hits, notes = apply_filters(merged, request)
    for provider, answer in answers.items():
        skipped += answer.skipped
        notes += (f"{provider}: {note}" for note in answer.notes)
    return SearchReply(tuple(hits[:limit]), tuple(skipped), tuple(notes))


def provider_rounds(settings: Settings) -> list[list[str]]:
    """Return groups of providers. A group is asked at once, and only if nobody in the one before answered."""
    chosen = list(settings.names("search")) or [
        name for name, provider in PROVIDERS.items() if _is_set_up(provider.service, settings)
    ]
    names = list(dict.fromkeys(chosen or KEYLESS))
    # Asking the keyless ones together would spend every allowance together.
    reserves = [name for name in names if name in KEYLESS and not PROVIDERS[name].service.key(settings)][1:]
    return [[name for name in names if name not in reserves], *([name] for name in reserves)]


def check_request(
    query: str, since: str | None = None, source: str | None = None, sites: Sequence[str] = ()
) -> None:
    """Raise a UsageError if `search` could not send this."""
    read_query(query)
    read_since(since)
    read_source(source)
    read_sites(sites)


def probe(settings: Settings) -> list[tuple[str, bool, str]]:
    """Try each provider in use and each source that has a key. Returns (name, ok, message) for each."""
    try:
        require_web(settings)
    except DeepResearchError as error:
        return [("web", False, error.message)]
    trials = _trials(settings)
    answers, skipped = ask_all(trials)
    outcomes = {skip.provider: (False, skip.reason) for skip in skipped}
    for name, results in answers.items():
        outcomes[name] = (True, f"Answered with {counted(len(results), 'result')}.")
    return [(name, *outcomes[name]) for name in trials]


def setting_names() -> list[str]:
    """Return the settings that give the address or the key of a service that a search can use."""
    services = [provider.service for provider in PROVIDERS.values()]
    services += [source.service for source in SOURCES.values() if source.service]
    services += [source.service for source in PAPER_SOURCES]
    return list(dict.fromkeys(name for service in services for name in service.setting_names))


def _search_source(name: str, request: SearchRequest, settings: Settings) -> _Outcome:
    answers, skipped = ask_all({name: partial(_ask_source, name, request, settings)})
    if not answers:
        raise AllServicesFailed(skipped, f"The source {name} gave no answer. Search the web, with no source.")
    return answers, skipped


def _search_web(request: SearchRequest, settings: Settings) -> _Outcome:
    rounds = provider_rounds(settings)
    # Otherwise a provider that hangs would delay every search. It is still asked if no other answers.
    rounds.sort(key=lambda names: all(resting_for(f"{name} failed", settings) for name in names))
    skipped: list[Skipped] = []
    for names in rounds:
        calls = {name: partial(_ask_provider, name, request, settings) for name in names}
        answers, failed = ask_all(calls)
        skipped += failed
        for skip in failed:
            if skip.provider in KEYLESS and skip.kind in ("unreachable", "refused", "bad_reply"):
                slow_down(f"{skip.provider} failed", ASK_LAST_SECONDS, settings)
        if answers:
            return answers, skipped
    raise AllServicesFailed(
        skipped, f"No search provider answered. {_first_back(skipped)}{NO_PROVIDER_ADVICE}"
    )


def _first_back(skipped: Sequence[Skipped]) -> str:
    """Return a sentence on which resting provider can be asked first, if any is resting."""
    waits = [(min(skip.retry_in, MAX_PAUSE_SECONDS), skip.provider) for skip in skipped if skip.retry_in]
    if not waits:
        return ""
    seconds, name = min(waits)
    # A paused run shows this text later, so it needs the time of day too.
    moment = now() + timedelta(seconds=seconds)
    return f"The first to come back is {name}, in {wait_text(seconds)} (at {moment:%H:%M} UTC). "


def _is_set_up(service: Service, settings: Settings) -> bool:
    return bool(service.key(settings) or (not service.url and service.base(settings)))


def _ask_provider(name: str, request: SearchRequest, settings: Settings) -> SearchReply:
    if name not in PROVIDERS:
        known = list(PROVIDERS)
        fix = f"In DEEPRESEARCH_SEARCH, choose from {', '.join(known)}.{did_you_mean(name, known)}"
        raise ServiceFailed("not_set_up", f"There is no such provider. {fix}")
    provider = PROVIDERS[name]
    return _cleaned(provider.search(provider.service, request, settings))


def _ask_source(name: str, request: SearchRequest, settings: Settings) -> SearchReply:
    return _cleaned(SOURCES[name].search(request, settings))


def _cleaned(answer: list[Hit] | SearchReply) -> SearchReply:
    reply = answer if isinstance(answer, SearchReply) else SearchReply(tuple(answer))
    return SearchReply(tuple(usable_hits(reply.results)), reply.skipped, reply.notes)


def _trials(settings: Settings) -> dict[str, Callable[[], Sized]]:
    """Return one small request for each service that `probe` tries."""

    def hits(ask: Callable[[str, SearchRequest, Settings], SearchReply], name: str) -> Sized:
        return ask(name, _TRIAL, settings).results

    trials: dict[str, Callable[[], Sized]] = {
        name: partial(hits, _ask_provider, name) for group in provider_rounds(settings) for name in group
    }
    for name, source in SOURCES.items():
        if source.service and source.service.key(settings):
            trials.setdefault(source.service.name, partial(hits, _ask_source, name))
    for index in PAPER_SOURCES:
        if index.search and index.service.key(settings):
            trials[index.service.name] = partial(index.search, _TRIAL.query, None, _TRIAL.count, settings)
    if settings.text("email"):
        trials["unpaywall"] = partial(unpaywall_by_id, _TRIAL_DOI, settings)
    return trials
