import gzip
import itertools
import re
import threading
import time
from datetime import date, timedelta

import pytest
import yaml

from deepresearch.base.clock import now
from deepresearch.base.errors import UsageError
from deepresearch.web.search import (
    Hit,
    SearchReply,
    Skipped,
    check_request,
    is_unreadable,
    probe,
    setting_names,
    show_results,
)
from deepresearch.web.search.providers import PROVIDERS, Provider
from deepresearch.web.search.request import read_since
from deepresearch.web.search.sources import SOURCES
from deepresearch.web.service import Service
from support.paths import REPO
from support.site import Reply


def results(*names):
    return [{"url": name if "://" in name else f"https://{name}.example/", "title": name} for name in names]


def urls(reply):
    return [hit["url"] for hit in reply["results"]]


def test_providers_that_are_set_up_are_asked_at_once_and_merged_by_rank(cli, serve):
    both = threading.Barrier(2, timeout=15)

    def once_both_ask(*names):
        return lambda request: (both.wait(), {"results": results(*names)})[1]

    serve("exa", once_both_ask("a", "https://both.example/x", "a", "b"), key="secret")
    serve("searxng", once_both_ask("c", "http://www.both.example/x/?utm_source=s#top"))
    keyless = serve("tavily", {"results": results("unasked")})
    reply = cli.json("search", "acme")
    assert urls(reply) == ["https://both.example/x", *(f"https://{name}.example/" for name in "acb")]
    assert reply["results"][0]["providers"] == ["exa", "searxng"]
    assert reply["skipped"] == keyless.requests == []


def test_a_result_on_a_site_that_refuses_programs_says_so(cli, searxng):
    closed = ["https://old.reddit.com/r/db/1", "https://www.g2.com/acme", "https://uk.trustpilot.com/acme"]
    readable = ["https://log2.com/", "https://documentation.g2.com/", "https://acme.example/reddit.com"]
    searxng.results += results(*closed, *readable)
    assert [hit["url"] for hit in cli.json("search", "acme")["results"] if hit["unreadable"]] == closed
    assert re.findall(r"(\S+)\s+\[UNREADABLE", cli("search", "acme").out) == closed


def test_no_module_sends_agents_to_a_site_that_refuses_programs_or_to_a_markdown_copy():
    for module in (REPO / "web-search-modules").glob("*.md"):
        text = module.read_text("utf-8")
        sources = yaml.safe_load(text.split("---\n")[1])["sources"]
        assert not any(is_unreadable(row.get("site") or row.get("fetch", "")) for row in sources), module
        assert "`.md`" not in text, module


def test_a_provider_with_no_key_or_an_unknown_name_is_named_every_time(cli, searxng, monkeypatch):
    searxng.results += results("a")
    monkeypatch.setenv("DEEPRESEARCH_SEARCH", "Brave, searxng,tavilly,../exa")
    for _ in range(2):
        reasons = {skip["provider"]: skip["reason"] for skip in cli.json("search", "acme")["skipped"]}
        assert list(reasons) == ["brave", "tavilly", "../exa"]
        assert "BRAVE_API_KEY" in reasons["brave"] and 'Did you mean "tavily"' in reasons["tavilly"]
    assert "Skipped brave: " in cli("search", "acme").out


def test_a_throttle_page_is_never_shown_as_no_results(cli, serve, monkeypatch):
    monkeypatch.setenv("DEEPRESEARCH_SEARCH", "tavily,duckduckgo")
    serve("duckduckgo", '<form id="challenge-form"></form>')
    reply = cli.json("search", "acme", status=1)
    assert reply["error"]["code"] == "search_failed" and "results" not in reply
    assert [(s["provider"], s["kind"]) for s in reply["skipped"]] == [
        ("tavily", "unreachable"),
        ("duckduckgo", "throttled"),
    ]


@pytest.mark.parametrize(
    "address", ["", "localhost:8888", "ftp://localhost", "http://[", "http://localhost/\x01"]
)
def test_a_missing_or_wrong_base_address_names_its_variable(cli, monkeypatch, address):
    monkeypatch.setenv("DEEPRESEARCH_SEARCH", "searxng")
    monkeypatch.setenv("DEEPRESEARCH_SEARXNG_URL", address)
    assert "DEEPRESEARCH_SEARXNG_URL" in cli.json("search", "acme", status=1)["skipped"][0]["reason"]


def test_a_password_in_a_base_address_is_sent_and_never_shown(cli, serve, monkeypatch):
    server = serve("searxng", Reply("", 500))
    monkeypatch.setenv("DEEPRESEARCH_SEARXNG_URL", f"http://me:hunter2@{server.host}")
    outcome = cli("search", "acme")
    assert outcome.status == 1 and "hunter2" not in outcome.err
    assert server.requests[0].headers["Authorization"] == "Basic bWU6aHVudGVyMg=="


def test_sites_and_dates_are_filtered_again_here(cli, searxng):
    searxng.results += results(
        "https://notacme.example/", "https://github.com/acme2", "https://docs.acme.example/"
    )
    for published in ("2024-12-31T23:00:00", "2025", "Tue, 04 Mar 2025 10:00:00 GMT"):
        searxng.results.append(
            {"url": f"https://github.com/acme/{published[:4]}", "publishedDate": published}
        )
    reply = cli.json(
        "search", "x", "--site", "acme.example", "--site", "github.com/acme", "--since", "2025-02"
    )
    assert [hit["published"] for hit in reply["results"]] == ["", "2025", "2025-03-04"]
    assert reply["notes"][:2] == [
        "Left out 2 results from other sites.",
        "Left out 1 result from before 2025-02-01.",
    ]


def test_ten_results_are_given_unless_a_limit_says_otherwise(cli, searxng):
    searxng.results += results("javascript://x", *map(str, range(30)))
    assert urls(cli.json("search", "two", "words")) == [f"https://{n}.example/" for n in range(10)]
    assert searxng.requests[0].query["q"] == "two words"
    assert len(urls(cli.json("search", "acme", "--limit", 25))) == 25


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("2025", date(2025, 1, 1)),
        ("Since 2025-03", date(2025, 3, 1)),
        ("2025-03-05T10:00:00Z", date(2025, 3, 5)),
        ("any time", None),
        ("from any time", None),
        ("20250305", date(2025, 3, 5)),
        (None, None),
    ],
)
def test_since_takes_a_year_a_month_or_a_day(text, day):
    assert read_since(text) == day


@pytest.mark.parametrize(("text", "days"), [("last 12 months", 360), ("the past week", 7), ("30", 30)])
def test_since_takes_a_span(text, days):
    assert read_since(text) == now().date() - timedelta(days=days)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ([" "], "bad_query"),
        (["x" * 401], "bad_query"),
        *((["x", "--since", since], "bad_since") for since in ("soon", "2025-13", "9999", "99999 years")),
        *(
            (["x", "--source", s], "bad_source")
            for s in ("reddit", "discourse", "discourse:file:///x", "github:x")
        ),
        (["x", "--site", "http://"], "bad_site"),
        (["x", "--site", "ftp://acme.example"], "bad_site"),
        (["x", "--limit", 0], "bad_limit"),
    ],
)
def test_a_wrong_call_sends_nothing(cli, searxng, arguments, code):
    assert cli.json("search", *arguments, status=2)["error"]["code"] == code
    assert not searxng.requests


def test_a_request_can_be_checked_before_a_slot_is_spent():
    check_request("acme", "2025", "stackexchange:dba")
    with pytest.raises(UsageError, match='Did you mean "github-issues"'):
        check_request("acme", None, "github_issues")


@pytest.mark.parametrize(
    "command", [("search", "x"), ("academic", "x"), ("paper", "10.1000/x"), ("paper", "A")]
)
def test_with_the_web_off_nothing_is_sent(cli, searxng, serve, monkeypatch, command):
    crossref = serve("crossref", {})
    monkeypatch.setenv("DEEPRESEARCH_WEB", "off")
    assert cli.json(*command, status=1)["error"]["code"] == "web_off"
    assert searxng.requests == crossref.requests == []


def drip(request):
    return Reply(time.sleep(0.05) or b" " for _ in itertools.count())


@pytest.mark.parametrize("name", ["brave", "exa"])
def test_a_slow_drip_is_skipped_and_the_others_answer(cli, serve, monkeypatch, name):
    monkeypatch.setenv("DEEPRESEARCH_SEARCH_SECONDS", "2")
    serve(name, drip, key="secret")
    serve("searxng", {"results": results("a")})
    reply = cli.json("search", "acme")
    assert urls(reply) == ["https://a.example/"]
    assert (reply["skipped"][0]["provider"], reply["skipped"][0]["kind"]) == (name, "unreachable")


@pytest.mark.parametrize(
    "huge",
    [
        lambda request: Reply(itertools.repeat(b" " * 65536)),
        lambda request: Reply(gzip.compress(b" " * 40_000_000, 1), headers={"Content-Encoding": "gzip"}),
    ],
)
@pytest.mark.parametrize("name", ["brave", "exa"])
def test_a_huge_reply_is_skipped(cli, serve, huge, name):
    serve(name, huge, key="secret")
    assert cli.json("search", "acme", status=1)["skipped"][0]["kind"] == "bad_reply"


@pytest.mark.parametrize("headers", [{}, {"Retry-After": 0}])
def test_a_key_never_follows_a_redirect_to_another_server(cli, serve, site, headers):
    redirect = Reply("", 307, {"Location": site.route("/search", {"results": []}), **headers})
    serve("exa", redirect, key="secret")
    assert "redirect" in cli.json("search", "acme", status=1)["skipped"][0]["reason"]
    assert not site.requests


def test_a_redirect_within_the_server_is_followed(cli, searxng):
    searxng.route("/search", Reply("", 301, {"Location": searxng.route("/new", {"results": results("a")})}))
    assert urls(cli.json("search", "acme")) == ["https://a.example/"]


def test_a_spent_quota_is_remembered_until_the_key_changes(cli, serve, monkeypatch):
    monkeypatch.setenv("DEEPRESEARCH_SEARCH", "tavily")
    capped = Reply({"error": {"code": "daily_cap_reached", "retry_after_seconds": 9000}}, 429)
    tavily = serve("tavily", lambda request: {"results": []} if request.headers["Authorization"] else capped)
    for _ in range(2):
        skip = cli.json("search", "acme", status=1)["skipped"][0]
        assert skip["kind"] == "quota_spent" and "TAVILY_API_KEY" in skip["reason"]
    monkeypatch.setenv("TAVILY_API_KEY", "secret")
    assert cli.json("search", "acme")["skipped"] == []
    assert len(tavily.requests) == 2


def test_a_short_retry_after_is_waited_for_and_a_long_one_is_remembered(cli, serve):
    replies = [
        Reply("", 429, {"Retry-After": 1}),
        {"results": results("a")},
        Reply("", 429, {"Retry-After": 900}),
    ]
    server = serve("exa", lambda request: replies.pop(0), key="secret")
    assert urls(cli.json("search", "acme")) == ["https://a.example/"]
    for _ in range(2):
        assert cli.json("search", "acme", status=1)["skipped"][0]["kind"] == "throttled"
    assert len(server.requests) == 3


@pytest.mark.parametrize("letter", ["a", "語", "😀"])
def test_what_an_agent_sees_is_bounded_and_says_what_it_leaves_out(letter):
    hits = tuple(Hit(f"https://a.example/{n}{'x' * 1900}", letter * 200, letter * 500) for n in range(50))
    skips = tuple(Skipped(name, letter * 400) for name in PROVIDERS)
    text = show_results(SearchReply(hits, skips))
    assert len(text.encode()) < 12_000
    assert "of 50 results" in text and all(f"Skipped {skip.provider}: " in text for skip in skips)


def test_snippets_shrink_before_a_result_is_left_out():
    text = show_results(
        SearchReply(tuple(Hit(f"https://a.example/{n}", "題" * 50, "語" * 500) for n in range(10)))
    )
    assert text.startswith("10 results") and "https://a.example/9" in text and "語" in text


def test_a_probe_tries_each_provider_in_use(serve, settings):
    serve("brave", Reply({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, 422), key="secret")
    serve("searxng", {"results": results("a")})
    brave, searxng = probe(settings())
    assert brave[:2] == ("brave", False) and "BRAVE_API_KEY" in brave[2]
    assert searxng == ("searxng", True, "Answered with 1 result.")


def test_a_probe_tries_a_source_once_it_has_a_key(searxng, serve, settings, monkeypatch):
    serve("openalex", Reply({}, 401), key="secret")
    serve("stackexchange", {"items": []}, key="secret")
    serve("unpaywall", Reply({}, 422))
    monkeypatch.setenv("DEEPRESEARCH_EMAIL", "me@example.com")
    outcomes = {name: ok for name, ok, _ in probe(settings())}
    assert outcomes == {"searxng": True, "stackexchange": True, "openalex": False, "unpaywall": False}


def test_the_manual_names_every_provider_and_source():
    manual = "".join(path.read_text("utf-8") for path in (REPO / "docs").rglob("*.md"))
    assert [name for name in [*PROVIDERS, *SOURCES] if f"| `{name}" not in manual] == []


def test_a_function_and_a_row_make_a_provider(cli, site, monkeypatch):
    def search_acme(service, request, settings):
        reply = service.ask(settings, "/find", {"q": request.query})
        return [Hit(row["url"].text, row["title"].text) for row in reply.rows("results")]

    site.route("/find", {"results": [{"url": "https://tea.example/", "title": "Tea"}]})
    service = Service("acme", site.url(""), keys=("ACME_TOKEN",), needs_key=True)
    monkeypatch.setitem(PROVIDERS, "acme", Provider(search_acme, service))
    assert {"acme_url", "acme_token"} <= set(setting_names())

    monkeypatch.setenv("DEEPRESEARCH_SEARCH", "acme")
    assert "It needs a key. Set ACME_TOKEN." in cli("doctor").out

    monkeypatch.delenv("DEEPRESEARCH_SEARCH")
    monkeypatch.setenv("ACME_TOKEN", "secret")
    assert urls(cli.json("search", "tea")) == ["https://tea.example/"]
