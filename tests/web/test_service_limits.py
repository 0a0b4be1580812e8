"""Each service's own limits, against stand-ins that enforce them."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from deepresearch.web import service
from deepresearch.web.papers.sources import arxiv_search, crossref_by_title, crossref_search
from deepresearch.web.search import AllServicesFailed, search
from deepresearch.web.service import ServiceFailed
from support.site import Reply

FEED = '<feed xmlns="http://www.w3.org/2005/Atom"></feed>'


def one_a_second(good, refusal):
    """Answer one request in each second of the clock."""
    used, lock = set(), threading.Lock()

    def reply(request):
        with lock:
            second = int(time.time())
            is_free = second not in used
            used.add(second)
        return good if is_free else refusal

    return reply


def test_arxiv_is_sent_the_accept_header_without_which_it_refuses(serve, settings):
    serve("arxiv", lambda request: FEED if "atom" in request.headers.get("Accept", "") else Reply("", 406))
    assert arxiv_search("acme", None, 3, settings()) == []


def test_other_services_are_asked_for_json(searxng, settings):
    search("acme", settings())
    assert searxng.requests[0].headers["Accept"] == "application/json"


def test_a_406_from_arxiv_is_throttling_and_rests_it(serve, settings):
    server = serve("arxiv", Reply("", 406))
    for _ in range(2):
        with pytest.raises(ServiceFailed) as raised:
            arxiv_search("acme", None, 3, settings())
        assert raised.value.code == "throttled"
    assert len(server.requests) == 1 and not raised.value.sent


@pytest.mark.parametrize(("email", "lists_a_second"), [("", 1), ("me@example.com", 3)])
def test_crossrefs_lists_are_paced_to_its_limit(serve, settings, monkeypatch, email, lists_a_second):
    server = serve("crossref", {"message": {"items": []}})
    monkeypatch.setenv("DEEPRESEARCH_EMAIL", email)
    intervals, wait_turn = [], service.wait_turn

    def note_interval(name, interval, *more):
        intervals.append(interval)
        wait_turn(name, interval, *more)

    monkeypatch.setattr(service, "wait_turn", note_interval)
    crossref_search("acme", None, 3, settings())
    crossref_by_title("Acme", settings())
    assert len(intervals) == 2 and min(intervals) >= 1 / lists_a_second
    assert [request.query.get("mailto", "") for request in server.requests] == [email] * 2


def test_lists_asked_of_crossref_at_once_are_all_answered(serve, settings):
    serve("crossref", one_a_second({"message": {"items": [{"DOI": "10.1000/x"}]}}, Reply("", 429)))
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda n: crossref_search(f"acme {n}", None, 3, settings()), range(4)))


def test_twenty_searches_at_once_all_pass_an_old_brave_keys_one_a_second(serve, settings, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", "secret")
    limits = {
        "X-RateLimit-Limit": "1, 2000",
        "X-RateLimit-Remaining": "0, 1900",
        "X-RateLimit-Reset": "1, 99999",
    }
    refusal = Reply({"error": {"code": "RATE_LIMITED"}}, 429, limits)
    serve("brave", one_a_second({"web": {"results": [{"url": "https://acme.example/"}]}}, refusal))
    with ThreadPoolExecutor(20) as pool:
        assert all(reply.results for reply in pool.map(lambda n: search(f"acme {n}", settings()), range(20)))


def github_spent(seconds):
    headers = {"x-ratelimit-limit": 10, "x-ratelimit-remaining": 0}
    headers["x-ratelimit-reset"] = int(time.time() + seconds)
    return Reply({"message": "API rate limit exceeded"}, 403, headers)


def test_githubs_reset_is_an_epoch_and_a_near_one_is_waited_for(serve, settings):
    replies = [github_spent(1), {"items": [{"html_url": "https://github.com/acme/db"}]}]
    serve("github", lambda request: replies.pop(0))
    assert search("acme", settings(), source="github").results


@pytest.mark.parametrize(("seconds", "kind"), [(80, "throttled"), (3000, "quota_spent")])
def test_a_later_reset_rests_github_until_then(serve, settings, seconds, kind):
    server = serve("github", lambda request: github_spent(seconds))
    for source in ("github", "github-issues"):
        with pytest.raises(AllServicesFailed) as raised:
            search("acme", settings(), source=source)
        (skip,) = raised.value.skipped
        assert skip.kind == kind and 0 < skip.retry_in <= seconds + 1
    assert len(server.requests) == 1
