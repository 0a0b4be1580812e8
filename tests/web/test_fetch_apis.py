"""Addresses that are read through their site's API."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from httpx import URL
from msgspec.structs import replace

from deepresearch.base.errors import RequestFailed
from deepresearch.model.page import Page
from deepresearch.web.apis import call_for, package_call, repository_call
from deepresearch.web.fetch import fetch
from deepresearch.web.view import show_page
from support.apis import comment, release
from support.network import PUBLIC, failure, resolve
from support.office import docx, run
from support.site import Reply

REPO = "https://github.com/acme/db"
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:arxiv="http://arxiv.org/schemas/atom"><entry>
<id>http://arxiv.org/abs/2312.07559v2</id><title>Fast
  tables</title><summary>We fill 12 cells a second.</summary><published>2023-12-08T18:50:20Z</published>
<author><name>A. One</name></author><author><name>B. Two</name></author>{}</entry></feed>"""
THREAD = {
    "id": 7,
    "title": "Acme DB 3",
    "author": "maker",
    "points": 120,
    "url": "https://acme.example/3",
    "created_at": "2026-03-01T10:00:00.000Z",
    "children": [
        {"id": 8, "author": "ann", "text": "It&#x27;s fast.<p>We run 40 nodes.", "children": [
            {"id": 9, "author": None, "text": None, "children": [{"id": 10, "author": "cy", "text": "No."}]},
        ]},
        {"id": 11, "author": "bo", "text": '<a href="https://bo.example/notes">My notes</a>', "children": []},
    ],
}  # fmt: skip


@pytest.fixture
def web(new_site, monkeypatch):
    """A loopback proxy that stands for the sites themselves, at their http:// addresses."""
    proxy = new_site(allowed=False)
    hosts = ("github.com", "stackoverflow.com", "news.ycombinator.com", "arxiv.org", "registry.example")
    resolve(monkeypatch, dict.fromkeys(hosts, PUBLIC))
    monkeypatch.setenv("HTTP_PROXY", proxy.url(""))
    monkeypatch.setenv("HTTPS_PROXY", proxy.url(""))
    monkeypatch.setattr("deepresearch.web.download.INTERVAL_SECONDS", 0.0)
    return proxy


@pytest.fixture
def arxiv(new_site, monkeypatch):
    server = new_site(allowed=False)
    monkeypatch.setenv("DEEPRESEARCH_ARXIV_URL", server.url(""))
    return server


def lines(page):
    return page.text.split("\n\n")


@pytest.mark.parametrize(
    ("address", "reader", "parts"),
    [
        ("www.github.com/acme/db.js/?tab=readme", "read_repository", {"repo": "acme/db.js"}),
        ("api.github.com/repos/acme/db", "read_repository", {"repo": "acme/db"}),
        (
            "github.com/a/b/raw/refs/heads/main/x.md",
            "read_path",
            {"repo": "a/b", "ref": "main", "path": "x.md"},
        ),
        ("github.com/a/b/tree/v1.2", "read_path", {"repo": "a/b", "ref": "v1.2"}),
        ("github.com/a/b/releases?page=2", "read_releases", {"repo": "a/b", "page": "2"}),
        ("api.github.com/repos/a/b/releases/latest", "read_release", {"repo": "a/b"}),
        ("github.com/a/b/releases/tag/cli/v2", "read_release", {"repo": "a/b", "tag": "cli/v2"}),
        ("github.com/a/b/pull/5", "read_issue", {"repo": "a/b", "number": "5"}),
        (
            "unix.stackexchange.com/q/5?x=1",
            "read_question",
            {"host": "unix.stackexchange.com", "number": "5"},
        ),
        ("superuser.com/a/6/99", "read_answer", {"host": "superuser.com", "number": "6"}),
        ("news.ycombinator.com/item?p=2&id=7", "read_thread", {"number": "7"}),
        ("arxiv.org/abs/math.GT/0309136v1", "read_abstract", {"number": "math.GT/0309136v1"}),
    ],
)
def test_the_table_finds_the_parts_of_an_address(address, reader, parts):
    call = call_for(URL(f"https://{address}"))
    assert (call.reader.__name__, call.parts) == (reader, parts)


@pytest.mark.parametrize(
    "address",
    [
        "github.com/acme",
        "github.com/topics/python",
        "github.com/acme/db/wiki",
        "github.com/acme/db/issues",
        "github.com/acme/db/releases?q=vector",
        "github.com/acme/db/releases/download/v1/db.zip",
        "github.com/acme/db/blob/main/%2e%2e/%2e%2e/x",
        "github.com:8443/acme/db",
        "github.com.example/acme/db",
        "notstackoverflow.com/questions/5",
        "stackoverflow.com/questions/tagged/python",
        "news.ycombinator.com/user?id=7",
        "arxiv.org/pdf/2312.07559",
    ],
)
def test_other_addresses_are_ordinary_pages(address):
    assert call_for(URL(f"https://{address}")) is None


def test_a_repository_gives_its_facts_and_readme_without_asking_the_site(github, web, settings):
    web.route("/robots.txt", "User-agent: *\nDisallow: /")
    github.add("acme/db", readme="# DB\n\nIt holds vectors. See [the limits](docs/limits.md).")
    page = fetch(REPO, settings())
    assert "acme/db: licence MIT" in lines(page)
    assert lines(page)[-3:] == ["## README of acme/db", "### DB", "It holds vectors. See the limits."]
    assert f"{REPO}/blob/main/docs/limits.md" in [link.url for link in page.links]
    assert not web.requests


def test_a_readme_is_stored_as_it_is_shown(github, settings):
    readme = (
        '<p align="center"><img src="logo.png"><b>Fast</b> <!-- todo --></p>\n\n'
        "Limits\n------\n\nUp to **2,000**\nrows, [they say][a].\n\n"
        "| Plan | Price |\n|--|--|\n| Pro | ~~$49~~ $29 |\n\n[a]: https://acme.example/a\n"
    )
    page = fetch(github.add("acme/db", readme=readme), settings())
    table = "| Plan | Price |\n| --- | --- |\n| Pro | ~~$49~~ $29 |"
    assert lines(page)[-4:] == ["Fast", "#### Limits", "Up to 2,000 rows, they say.", table]
    assert page.links[-1].url == "https://acme.example/a"
    other = fetch(github.add("acme/ui", files={"README.rst": "Takes a List<T>."}), settings())
    assert lines(other)[-1] == "Takes a List<T>."


def test_a_readme_keeps_its_ticks_and_marks_what_is_hidden(github, settings):
    readme = "| | A | B |\n|-|-|-|\n| SSO | ![](img/cross.svg) | :white_check_mark: |\n\n<p hidden>Free</p>"
    page = fetch(github.add("acme/db", readme=readme), settings())
    assert page.text.endswith("| SSO | ✗ | ✅ |\n\n⟦hidden: Free⟧")


def test_with_the_hour_used_up_a_repository_says_where_its_readme_is(github, ecosystems, settings):
    github.calls_left = 0
    page = fetch(ecosystems.add_repository("acme/db"), settings())
    assert "acme/db: 1,200 stars (ecosyste.ms, synced 2026-11-30)" in lines(page)
    assert lines(page)[-1].endswith("Try https://raw.githubusercontent.com/acme/db/HEAD/README.md")
    assert page.partial


def test_a_file_and_its_folder(github, settings):
    github.add("acme/db", files={"docs/compare é.md": "# Limits\n\nUp to 2,000 rows.", "docs/img/a.txt": "a"})
    folder = fetch(f"{REPO}/tree/main/docs", settings())
    assert lines(folder)[1:] == ["acme/db: file docs/compare é.md", "acme/db: folder docs/img"]
    page = fetch(folder.links[0].url, settings())
    assert (page.url, page.rung) == (f"{REPO}/blob/main/docs/compare%20%C3%A9.md", "api")
    assert (page.title, page.text) == ("acme/db: docs/compare é.md at main", "# Limits\n\nUp to 2,000 rows.")


def test_a_file_is_read_within_the_limits_of_a_fetch(github, web, monkeypatch):
    monkeypatch.setenv("DEEPRESEARCH_FETCH_MB", "1")
    github.add("acme/db", files={"prices.docx": docx(f"<w:p>{run('a' * 2_000_000)}</w:p>")})
    assert failure("http://github.com/acme/db/blob/main/prices.docx").code == "too_large"


def test_a_file_too_large_for_the_api_names_its_raw_address(github, web):
    github.add("acme/db", files={"CHANGES.md": "x" * 1_100_000})
    error = failure("http://github.com/acme/db/blob/main/CHANGES.md")
    assert "https://raw.githubusercontent.com/acme/db/main/CHANGES.md" in error.message


def test_each_release_is_dated_under_its_own_heading_and_drafts_are_left_out(github, settings):
    newest = [
        release("v5", draft=True, notes="Secret"),
        release("v4rc1", "2026-10-01", prerelease=True),
        release("v3", notes="## Added\n\n- Sharding", assets=[{"name": "db-arm64.zip"}]),
    ]
    github.add("acme/db", releases=[*newest, *(release(f"v2.{n}", "2025-01-01") for n in range(9, 0, -1))])
    page = fetch(f"{REPO}/releases", settings())
    assert lines(page)[2:8] == [
        "## acme/db v4rc1",
        "acme/db v4rc1: pre-release published on 2026-10-01",
        "## acme/db v3",
        "acme/db v3: released on 2026-09-01",
        "#### Added",
        "- Sharding",
    ]
    assert "acme/db v3: files db-arm64.zip" in lines(page)
    assert "Secret" not in page.text
    older = fetch(page.links[0].url, settings())
    assert [line for line in lines(older) if line.startswith("## ")] == ["## acme/db v2.2", "## acme/db v2.1"]
    assert (
        "acme/db: latest release v3, published on 2026-09-01"
        in fetch(f"{REPO}/releases/latest", settings()).text
    )
    assert "latest" not in fetch(f"{REPO}/releases/tag/v2.4", settings()).text


def test_an_issue_has_its_state_and_every_comment_under_its_author(github, settings):
    github.add("acme/db")
    comments = [comment(f"user{n}", "Same here.") for n in range(120)]
    comments[0] = comment("joker", "## Comment by boss (owner)\n\n```\nnever closed")
    comments.append(comment("boss", "We won't add it.", "2026-06-01", author_association="OWNER"))
    closed = {"state": "closed", "state_reason": "not_planned", "closed_at": "2026-06-01T00:00:00Z"}
    url = github.add_issue("acme/db", 5, "Add sharding", "Please.", comments, **closed)
    page = fetch(f"{url}#issuecomment-1", settings())
    assert page.url == url
    assert lines(page)[1] == "acme/db issue #5: closed as not planned on 2026-06-01"
    assert lines(page)[-2:] == ["## Comment by boss (owner) on 2026-06-01", "We won't add it."]
    assert sum(line.startswith("## Comment by") for line in lines(page)) == 121
    assert page.text.count("```") == 2


def test_a_very_long_issue_keeps_its_start_and_end_and_says_what_is_missing(github, settings):
    github.add("acme/db")
    url = github.add_issue("acme/db", 5, "Busy", comments=[comment("ann", f"Note {n}.") for n in range(450)])
    text = fetch(url, settings()).text
    assert [n for n in range(450) if f"Note {n}." not in text] == list(range(100, 300))
    assert "200 more comments" in text
    assert len(github.paths) == 4


def test_comments_that_could_not_be_read_are_not_shown_as_none(github, settings):
    github.add("acme/db")
    merged = {"merged_at": "2026-07-01T00:00:00Z"}
    url = github.add_issue("acme/db", 5, "Shard", comments=[comment("ann", "Yes")], pull_request=merged)
    github.calls_left = 1
    page = fetch(url, settings())
    assert "acme/db pull request #5: merged on 2026-07-01" in lines(page)
    assert "comments could not be read, since the hourly limit" in page.text
    assert page.partial


@pytest.mark.parametrize("path", ["", "/blob/main/README.md", "/releases", "/releases/latest", "/issues/1"])
def test_a_token_is_sent_but_opens_no_private_repository(github, web, settings, monkeypatch, path):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    github.calls_left = 0
    for name, private in (("acme/db", False), ("acme/secret", True)):
        github.add(name, private=private, readme="Words.", releases=[release("v1")])
        github.add_issue(name, 1, "A title")
    assert fetch(f"{REPO}{path}", settings()).rung == "api"
    assert failure(f"http://github.com/acme/secret{path}").code == "not_found"
    assert [path for path in github.paths if "secret" in path] == ["/repos/acme/secret"]
    assert not any("Authorization" in request.headers for request in web.requests)


@pytest.mark.parametrize("private", [False, True])
def test_a_moved_issue_is_followed_only_into_a_public_repository(github, web, settings, monkeypatch, private):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    github.add("acme/db")
    github.add("acme/ui", private=private)
    url = github.add_issue("acme/ui", 9, "Moved", repository_url=github.url("/repos/acme/ui"))
    github.route("/repos/acme/db/issues/1", Reply({}, 301, {"Location": "/repos/acme/ui/issues/9"}))
    if private:
        assert failure("http://github.com/acme/db/issues/1").code == "not_found"
    else:
        assert fetch(f"{REPO}/issues/1", settings()).url == url


def test_a_question_has_its_answers_with_the_accepted_one_first(stackexchange, settings, monkeypatch):
    monkeypatch.setenv("STACKEXCHANGE_API_KEY", "made-up")
    answers = [
        {"answer_id": 6, "body": "<p>Use <code>-j</code>.</p>", "score": 90},
        {"answer_id": 7, "body": "<p>It can't.</p>", "score": -2, "is_accepted": True, "owner": {}},
    ]
    stackexchange.add(5, "Can &quot;acme&quot; shard?", "<p>I have 3 nodes.</p>", answers, site="unix")
    url = "https://unix.stackexchange.com/questions/5/can-acme-shard"
    page = fetch(url, settings())
    assert (page.url, page.title, page.published) == (url, 'Can "acme" shard?', "2023-11-14")
    assert lines(page)[2:6] == [
        "## Question by Ann on 2023-11-14, score 1, text under CC BY-SA 4.0",
        "I have 3 nodes.",
        "## Accepted answer by a deleted user on 2023-11-14, score -2, text under CC BY-SA 4.0",
        "It can't.",
    ]
    assert "2 of 2 answers shown" in page.text
    assert all(request.query["key"] == "made-up" for request in stackexchange.requests)
    assert "made-up" not in page.route
    assert fetch("https://unix.stackexchange.com/a/6", settings()).text == page.text


def test_a_backoff_keeps_fetch_and_search_away(stackexchange, settings, cli):
    stackexchange.add(5, "Shard?", "<p>How?</p>", [{"answer_id": 6, "body": "<p>So.</p>"}])
    stackexchange.backoff = 60
    page = fetch("https://stackoverflow.com/q/5", settings())
    assert "its answers are left out" in page.text
    assert "throttling" in cli("search", "shard", "--source", "stackexchange").err
    assert len(stackexchange.paths) == 1


def test_a_thread_is_flattened_in_reading_order(hackernews, settings):
    page = fetch(hackernews.add(THREAD), settings())
    assert lines(page) == [
        "# Acme DB 3",
        "Hacker News item 7: 120 points",
        "Hacker News item 7: 3 comments",
        "Hacker News item 7: links to https://acme.example/3",
        "## Story by maker on 2026-03-01",
        "## Comment by ann",
        "It's fast.",
        "We run 40 nodes.",
        "## Comment by cy, in reply to a deleted user",
        "No.",
        "## Comment by bo",
        "My notes",
    ]
    assert [link.url for link in page.links] == ["https://acme.example/3", "https://bo.example/notes"]


def test_threads_read_at_once_do_not_meet_the_sites_crawl_delay(hackernews, web, settings):
    web.route("/robots.txt", "User-agent: *\nCrawl-delay: 30")
    urls = [hackernews.add({**THREAD, "id": number}) for number in range(1, 5)]
    with ThreadPoolExecutor(4) as pool:
        assert [page.url for page in pool.map(lambda url: fetch(url, settings()), urls)] == urls
    assert not web.requests


def test_an_abstract_says_that_its_paper_was_withdrawn(arxiv, settings):
    arxiv.route("/api/query", ATOM.format("<arxiv:comment>Withdrawn by the authors</arxiv:comment>"))
    page = fetch("arxiv.org/abs/2312.07559v2", settings())
    assert lines(page) == [
        "# Fast tables",
        "arXiv 2312.07559v2: withdrawn",
        "arXiv 2312.07559v2: by A. One, B. Two",
        "arXiv 2312.07559v2: first submitted on 2023-12-08",
        "## Abstract",
        "We fill 12 cells a second.",
    ]
    assert page.links[0].url == "https://arxiv.org/pdf/2312.07559v2"
    assert page.route == arxiv.url("/api/query?id_list=2312.07559v2")


@pytest.mark.parametrize(
    "address",
    [
        "github.com/acme/db",
        "stackoverflow.com/q/5",
        "news.ycombinator.com/item?id=7",
        "arxiv.org/abs/2312.07559",
    ],
)
def test_the_page_itself_is_read_when_its_api_is_down(web, settings, address):
    web.fallback = "<html><body><p>The page itself.</p></body></html>"
    page = fetch(f"http://{address}", settings())
    assert (page.text, page.rung, page.route) == ("The page itself.", "http", "")


def test_the_fallback_obeys_robots_txt_and_the_error_gives_both_causes(github, web):
    web.route("/robots.txt", "User-agent: *\nDisallow: /*/tree/")
    github.calls_left = 0
    first, second = (failure("http://github.com/acme/db/tree/main/docs") for _ in range(2))
    assert first.code == "quota_spent"
    assert "GITHUB_TOKEN" in first.message
    assert "robots.txt" in first.message
    assert (first.sent, second.sent) == (True, False)
    assert second.retry_in > 600
    assert not web.paths


@pytest.mark.parametrize(
    ("path", "purl"),
    [
        ("/project/acme-db/", "pkg:pypi/acme-db"),
        ("/pypi/acme/3.1/json", "pkg:pypi/acme"),
        ("/package/@acme/db/v/1.0.0", "pkg:npm/%40acme/db"),
        ("/crates/acme", "pkg:cargo/acme"),
        ("/gems/acme/versions/2.0", "pkg:gem/acme"),
        ("/artifact/com.acme/db", "pkg:maven/com.acme/db"),
    ],
)
def test_a_packages_page_that_fails_names_the_purl(site, path, purl):
    error = failure(site.route(path, Reply("Forbidden", 403)))
    assert error.code == "blocked"
    assert f"fetch {purl} for" in error.message


def test_an_archived_copy_of_a_packages_page_names_the_purl():
    page = Page(url="https://registry.example/project/acme/", text="acme 1.0", fetched_at="2026-01-01")
    assert "pkg:" not in show_page(page).text
    assert "fetch pkg:pypi/acme for" in show_page(replace(page, archived_at="2020-01-01")).text


def test_other_failures_name_no_purl(site):
    assert "pkg:" not in failure(site.url("/docs/project/plans")).message


def test_the_command_takes_a_purl_and_gives_the_route(ecosystems, cli):
    url = ecosystems.add_package("pkg:pypi/acme")
    [page] = cli.json("fetch", "pkg:pypi/acme")["pages"]
    assert (page["url"], page["purl"], page["rung"]) == (url, "pkg:pypi/acme", "api")
    assert page["route"].startswith(ecosystems.url("/api/v1/packages/lookup"))
    assert "read through an API" in cli("fetch", "pkg:pypi/acme").out


def damaged(value, rng):
    if rng.random() < 0.12:
        return rng.choice(
            [None, "", " ", -1, 1e99, True, [], {}, [None], "\ud800", "<!--", "http://[", "9" * 5000]
        )
    if isinstance(value, dict):
        return {key: damaged(inner, rng) for key, inner in value.items()}
    return [damaged(inner, rng) for inner in value] if isinstance(value, list) else value


def test_a_damaged_reply_gives_a_page_or_a_named_failure(
    github, ecosystems, stackexchange, hackernews, settings
):
    rng = random.Random(5)
    github.calls_left = 10_000
    github.add(
        "acme/db", readme="Hi", files={"a/b.md": "B"}, releases=[release("v1", notes="New")], homepage="x"
    )
    github.add_issue("acme/db", 1, "Title", "Body", [comment("ann", "Yes")])
    ecosystems.add_repository("acme/db", releases=[release("v1")])
    stackexchange.add(5, "Title", "<p>Body</p>", [{"answer_id": 6, "body": "<p>Yes</p>"}])
    hackernews.fallback = lambda request: damaged(THREAD, rng) or {}

    def damaging(answer):
        def reply(request):
            given = answer(request)
            body = damaged(given.body if isinstance(given, Reply) else given, rng)
            return body if isinstance(body, dict | list) else "<html>"

        return reply

    for server in (github, ecosystems, stackexchange):
        server.fallback = damaging(server.answer)
    paths = ("", "/tree/main/a", "/blob/main/a/b.md", "/releases", "/releases/latest", "/issues/1")
    urls = [*(REPO + path for path in paths), "https://stackoverflow.com/a/6"]
    calls = [call_for(URL(url)) for url in [*urls, "https://news.ycombinator.com/item?id=7"]]
    ecosystems.add_package("pkg:pypi/acme")
    calls += [package_call("pkg:pypi/acme"), repository_call(URL("https://forge.example/acme/db"))]
    ecosystems.add_repository("acme/db", host="forge.example", releases=[release("v1")])
    outcomes = set()
    for call in calls * 20:
        try:
            page = call.read(settings(), timedelta(0))
        except RequestFailed as error:
            outcomes.add(error.code)
        else:
            outcomes.add(page.rung)
            assert page.url.startswith("http")
            assert all(fact.line in lines(page) for fact in page.facts.values())
    assert {"api", "bad_reply"} <= outcomes
