import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import replace
from http.client import HTTPConnection

import httpx
import psutil
import pytest

from deepresearch.base.errors import UsageError
from deepresearch.gate.quotes import find_quote
from deepresearch.web import browser
from deepresearch.web.browser.relay import guarded_relay
from deepresearch.web.fallbacks import FALLBACKS, fallback_status
from deepresearch.web.fetch import fetch
from deepresearch.web.guard import Guard
from support.network import PUBLIC, failure, public_site, resolve
from support.site import Reply

SHELL = "<div id=root></div><script>{}</script>"
BLOCK = Reply("Forbidden", 403)


@pytest.fixture
def archive(new_site, monkeypatch):
    """A stand-in that follows the Wayback Machine's documentation, with a copy of every page."""

    def available(request):
        copy = f"http://web.archive.org/web/20240305101500/{request.query['url']}"
        closest = {"available": True, "url": copy, "timestamp": "20240305101500", "status": "200"}
        return {"archived_snapshots": {"closest": closest}}

    server = new_site(allowed=False)
    server.route("/wayback/available", available)
    server.fallback = "<p>Pro cost $20.</p>"
    monkeypatch.setenv("DEEPRESEARCH_WAYBACK_URL", server.url(""))
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "wayback")
    return server


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Install a stand-in that prints what it is given. Returns a function that tells how it was called."""
    if sys.platform == "win32":
        pytest.skip("the stand-ins are scripts with a #! line")
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(name, output, then="pass"):
        log = tmp_path / f"{name}.json"
        record = f"json.dump([sys.argv[1:], dict(os.environ)], open({str(log)!r}, 'w'))"
        (tmp_path / name).write_text(
            f"#!{sys.executable}\nimport json, os, sys, time\n{record}\nprint({output!r})\n{then}"
        )
        (tmp_path / name).chmod(0o755)
        return lambda: json.loads(log.read_text()) if log.exists() else None

    return install


@pytest.fixture
def chromium(monkeypatch):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    resolve(monkeypatch, {})  # Whatever the browser asks for by itself has no address.
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "chromium")
    monkeypatch.setenv("DEEPRESEARCH_FETCH_SECONDS", "120")


def test_a_blank_shell_says_how_to_turn_the_browser_on(site):
    error = failure(site.page("/", SHELL))
    assert error.code == "blank_page"
    assert "add browser to DEEPRESEARCH_FALLBACKS" in error.message


def test_programs_are_off_by_default_and_a_wrong_name_is_an_error(program, monkeypatch, settings):
    program("crwl", "")
    monkeypatch.delenv("DEEPRESEARCH_FALLBACKS")
    status = {name: (usable, message) for name, usable, message in fallback_status(settings())}
    assert [name for name, (usable, _) in status.items() if usable] == ["wayback"]
    assert "add crwl to DEEPRESEARCH_FALLBACKS" in status["crwl"][1]
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "waybak")
    with pytest.raises(UsageError, match="waybak"):
        fallback_status(settings())


def test_an_archived_copy_is_labelled_with_its_date(site, archive, settings, monkeypatch):
    page = fetch(url := site.route("/", BLOCK), settings())
    assert (page.url, page.text, page.rung, page.archived_at) == (
        url,
        "Pro cost $20.",
        "wayback",
        "2024-03-05",
    )
    assert archive.paths == ["/wayback/available", f"/web/20240305101500id_/{url}"]
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "none")
    assert failure(url).code == "blocked"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [({"archived_snapshots": {}}, "no copy"), (Reply("", 503), "HTTP 503"), ("<p>Hi</p>", "can't be read")],
)
def test_a_miss_at_the_archive_keeps_the_first_cause(site, archive, reply, expected):
    archive.route("/wayback/available", reply)
    error = failure(site.route("/", BLOCK))
    assert error.code == "blocked"
    assert expected in error.message


def test_the_archive_is_asked_again_without_the_scheme(site, archive, settings):
    listed = archive.routes["/wayback/available"]
    archive.route(
        "/wayback/available",
        lambda request: {"archived_snapshots": {}} if "://" in request.query["url"] else listed(request),
    )
    url = site.route("/pricing", BLOCK)
    assert fetch(url, settings()).text == "Pro cost $20."
    assert [request.query["url"] for request in archive.requests[:2]] == [url, f"{site.host}/pricing"]


def test_a_full_queue_of_our_own_never_leads_to_the_archive(site, archive, settings):
    site.route("/robots.txt", b"User-agent: *\nCrawl-delay: 300\n")
    fetch(site.page("/a", "<p>a</p>"), settings())
    error = failure(site.page("/b", "<p>b</p>"))
    assert (error.code, error.sent, archive.requests) == ("rate_limited", False, [])
    assert 0 < error.retry_in <= 300


def test_asking_the_archive_during_a_sites_pause_counts_as_sent(site, archive):
    archive.route("/wayback/available", {"archived_snapshots": {}})
    failure(site.route("/a", Reply("", 429, {"Retry-After": 3600})))
    error = failure(site.url("/b"))
    assert (error.sent, site.paths) == (True, ["/a"])
    assert error.retry_in > 600


def markdown(text="# Limits\n\nA vector has at most 4,096 dimensions.", kind="text/markdown"):
    return Reply(text.encode(), 200, {"Content-Type": kind})


def test_a_shell_is_asked_for_markdown_before_the_archive(site, archive, settings):
    text = '---\ntitle: "Acme limits"\nlayout: wide\n---\nA vector has at most 4,096 dimensions.'
    url = site.route(
        "/limits", lambda request: markdown(text) if "text/markdown" in request.headers["Accept"] else SHELL
    )
    for _ in ("fetched", "cached"):
        page = fetch(url, settings())
        assert (page.url, page.rung, page.route, page.title) == (url, "markdown", url, "Acme limits")
        assert page.text == "A vector has at most 4,096 dimensions."
        assert (site.paths, archive.requests) == (["/limits", "/limits"], [])


@pytest.mark.parametrize(
    ("path", "asked"),
    [
        ("/limits", ["/limits.md"]),
        ("/limits/", ["/limits.md", "/limits/index.md"]),
        ("/limits.html", ["/limits.md", "/limits.html.md"]),
        ("/", ["/index.md"]),
    ],
)
def test_markdown_beside_a_shell_is_cited_as_the_page(site, settings, path, asked):
    site.fallback = SHELL
    route = site.route(asked[-1], markdown(kind="text/plain"))
    page = fetch(site.url(path), settings())
    assert (page.url, page.rung, page.route, page.title) == (site.url(path), "markdown", route, "Limits")
    assert site.paths == [path, path, *asked]


def test_a_shell_that_has_moved_is_cited_at_its_new_address(site, settings):
    site.route("/new.md", markdown())
    old = site.route("/old", Reply("", 301, {"Location": site.page("/new", SHELL)}))
    assert fetch(old, settings()).url == site.url("/new")


@pytest.mark.parametrize(
    "reply",
    [
        "<p>Welcome to Acme.</p>",
        markdown("<!doctype html><p>Welcome to Acme.</p>", "text/plain"),
        markdown("# Page not found\n\nSee the index."),
        markdown("---\ntitle: Page not found\n---\nSee the index of all our pages, which is here."),
        Reply("", 302, {"Location": "/llms.txt"}),
    ],
)
def test_what_is_not_the_pages_markdown_leads_on_to_the_archive(site, archive, settings, reply):
    site.route("/llms.txt", markdown("# Acme\n\nA list of pages."))
    site.fallback = reply
    assert fetch(site.page("/limits", SHELL), settings()).rung == "wayback"


def test_markdown_obeys_robots_txt_and_is_not_asked_of_a_block_or_a_script_route(site, settings):
    site.route("/robots.txt", b"User-agent: *\nDisallow: /a.md\n")
    site.fallback = markdown()
    assert fetch(site.page("/a", SHELL), settings()).route == site.url("/a/index.md")
    site.requests.clear()
    assert failure(site.route("/b", BLOCK)).code == "blocked"
    assert failure(site.page("/c", SHELL) + "#/limits").code == "blank_page"
    assert site.paths == ["/b", "/c"]


@pytest.mark.parametrize(
    ("host", "refusal"),
    [
        ("en.wikipedia.org", "Forbidden"),
        ("www.sec.gov", "Forbidden"),
        ("acme.example", "Please set a user-agent and respect our robot policy."),
        ("acme.example", "<h1>Your Request Originates from an Undeclared Automated Tool</h1>"),
    ],
)
def test_a_site_that_wants_a_contact_is_told_from_a_block(new_site, monkeypatch, settings, host, refusal):
    proxy = public_site(new_site, monkeypatch)
    resolve(monkeypatch, {host: PUBLIC})
    proxy.fallback = lambda request: (
        "<p>Hi</p>" if "@" in request.headers["User-Agent"] else Reply(refusal, 403)
    )
    error = failure(f"http://{host}/a")
    assert error.code == "blocked"
    assert f"set DEEPRESEARCH_CONTACT, or `contact` in {settings().config_file}" in error.message
    monkeypatch.setenv("DEEPRESEARCH_CONTACT", "https://me.example/")
    assert "only an email address" in failure(f"http://{host}/a").message
    monkeypatch.setenv("DEEPRESEARCH_CONTACT", "me@acme.example")
    assert fetch(f"http://{host}/a", settings()).text == "Hi"


def test_another_block_does_not_ask_for_a_contact(site):
    assert "CONTACT" not in failure(site.route("/", BLOCK)).message


def test_an_archived_block_page_is_not_content(site, archive):
    archive.fallback = "<title>Just a moment...</title><p>Wait</p>"
    assert failure(site.url("/gone")).code == "not_found"


def test_no_fallback_follows_a_refusal(site, new_site, archive):
    site.route("/robots.txt", b"User-agent: deepresearch\nDisallow: /no\n")
    urls = [site.url("/no"), new_site(allowed=False).url("/"), site.route("/login", Reply("", 401))]
    assert [failure(url).code for url in urls] == ["robots_disallowed", "private_address", "login_required"]
    assert archive.requests == []


def test_only_public_urls_go_to_the_public_archive(site, new_site, archive, monkeypatch, settings):
    monkeypatch.delenv("DEEPRESEARCH_WAYBACK_URL")
    asked = []
    monkeypatch.setattr("deepresearch.web.wayback.WAYBACK", archive.url(""))
    wayback = FALLBACKS["wayback"]

    def read(url, guard):
        asked.append(str(url))
        return wayback.read(url, guard)

    monkeypatch.setitem(FALLBACKS, "wayback", replace(wayback, read=read))
    resolve(monkeypatch, {})
    failure(site.route("/", BLOCK))
    assert failure("http://wiki.corp.example/").code == "dns_failed"
    public_site(new_site, monkeypatch)
    failure("http://acme.example/gone")
    assert asked == ["http://acme.example/gone"]


def test_crwl_is_judged_by_its_text_and_sees_no_keys(site, program, monkeypatch, settings):
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "crwl")
    monkeypatch.setenv("BRAVE_API_KEY", "secret")
    url = site.page("/", SHELL)
    program("crwl", "# Access denied")
    assert "Tried crwl: This is a block page" in failure(url).message
    call = program("crwl", "[Pro](/pro) costs $25.")
    page = fetch(url, settings())
    assert (page.text, page.rung) == ("Pro costs $25.", "crwl")
    assert call()[0] == ["crawl", url, "-o", "markdown"]
    assert "BRAVE_API_KEY" not in call()[1]


def test_a_program_that_hangs_is_ended(site, program, monkeypatch):
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "crwl")
    monkeypatch.setenv("DEEPRESEARCH_FETCH_SECONDS", "2")
    program("crwl", "", "time.sleep(600)")
    assert "Tried crwl: It took over 2 s" in failure(site.route("/", BLOCK)).message


def test_a_program_that_hangs_is_ended_with_a_child_outside_its_group(site, program, monkeypatch, tmp_path):
    # No signal to the group reaches such a child, which is how every child is on Windows.
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "crwl")
    monkeypatch.setenv("DEEPRESEARCH_FETCH_SECONDS", "3")
    lines = [
        "import pathlib, subprocess",
        "command = [sys.executable, '-c', 'import time; time.sleep(60)']",
        "child = subprocess.Popen(command, start_new_session=True)",
        f"pathlib.Path({str(tmp_path / 'pid')!r}).write_text(str(child.pid))",
        "time.sleep(60)",
    ]
    program("crwl", "", "\n".join(lines))
    assert "It took over 3 s" in failure(site.route("/", BLOCK)).message
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int((tmp_path / "pid").read_text())).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("variable", "path"),
    [
        ("PATH", "microsoft-edge"),
        ("PROGRAMFILES(X86)", "Microsoft/Edge/Application/msedge.exe"),
        ("LOCALAPPDATA", "Google/Chrome/Application/chrome.exe"),
        ("USERPROFILE", "AppData/Local/Google/Chrome/Application/chrome.exe"),
        ("HOME", "Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge"),
    ],
)
def test_edge_and_a_browser_installed_for_one_user_are_found(
    site, program, monkeypatch, settings, tmp_path, variable, path
):
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "browser")
    if not browser.browser_missing(settings()):
        pytest.skip("this machine has a browser that is found first")
    monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    program("browser", "", "sys.exit('The stand-in ran.')")
    (tmp_path / "browser").rename(tmp_path / path)
    assert "The stand-in ran." in failure(site.route("/", BLOCK)).message


def test_firecrawl_needs_a_key_and_a_good_status(site, program, monkeypatch, settings):
    def scrape(status):
        return json.dumps({"markdown": "Pro costs $25.", "metadata": {"statusCode": status}})

    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "firecrawl")
    url, call = site.route("/", BLOCK), program("firecrawl", scrape(404))
    assert "Set FIRECRAWL_API_KEY" in failure(url).message
    assert call() is None
    monkeypatch.setenv("FIRECRAWL_API_KEY", "fc-secret")
    assert "HTTP 404" in failure(url).message
    program("firecrawl", "", "sys.exit('Error: fc-secret is wrong')")
    assert "Error: FIRECRAWL_API_KEY is wrong" in failure(url).message
    program("firecrawl", scrape(200))
    assert fetch(url, settings()).rung == "firecrawl"
    assert call()[1]["FIRECRAWL_API_URL"] == os.environ["DEEPRESEARCH_FIRECRAWL_URL"]


def test_a_private_url_never_goes_to_firecrawls_own_service(site, program, monkeypatch):
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "firecrawl")
    monkeypatch.setenv("FIRECRAWL_API_KEY", "fc-secret")
    monkeypatch.delenv("DEEPRESEARCH_FIRECRAWL_URL")
    call = program("firecrawl", "{}")
    assert failure(site.route("/", BLOCK)).code == "blocked"
    assert call() is None


def test_chromium_reads_a_script_only_page_and_keeps_it_from_private_hosts(
    site, new_site, chromium, settings
):
    closed = new_site(allowed=False)
    site.route("/price", {"amount": 25})
    script = f"""fetch("{closed.url("/secret")}").catch(() => fetch("/price")).then(reply => reply.json())
        .then(price => root.innerText = `Pro costs $${{price.amount}} a month.`)"""
    page = fetch(
        site.page("/", SHELL.format(script) + f"<iframe src={closed.url('/frame')}></iframe>"), settings()
    )
    assert page.text == f"Pro costs $25 a month.\n\n⟦unread: frame at {closed.url('/frame')}⟧"
    assert page.rung == "browser"
    assert closed.requests == []


def test_chromium_cites_the_page_that_a_script_moved_to(site, new_site, chromium, settings):
    there, closed = new_site().page("/there", "<p>Elsewhere</p>"), new_site(allowed=False)
    page = fetch(site.page("/a", SHELL.format(f"location = '{there}'")), settings())
    assert (page.url, page.text) == (there, "Elsewhere")
    assert failure(site.page("/b", SHELL.format(f"location = '{closed.url('/')}'"))).code == "private_address"
    assert closed.requests == []


def test_an_error_page_in_chromium_is_not_content(site, chromium):
    error = failure(site.route("/", Reply("<p>Our shop is not open to your region.</p>", 403)))
    assert "Tried browser: 127.0.0.1 blocked the request (HTTP 403)" in error.message


def test_a_pdf_printed_by_chromium_is_quoted_with_its_page(site, chromium, settings, tmp_path):
    sentence = "The Starter plan, which suits small teams that need efficient workflows, costs $25 a month. "
    source, printed = tmp_path / "prices.html", tmp_path / "prices.pdf"
    source.write_text(
        f"<h1>Cover</h1><p style='break-before: page; width: 24em'>Read this first. {sentence}</p>"
    )
    flags = list(browser.FLAGS)
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    flags += [
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--print-to-pdf={printed}",
        "--no-pdf-header-footer",
    ]
    subprocess.run(["chromium", *flags, source.as_uri()], check=True, capture_output=True, timeout=120)

    page = fetch(site.route("/download", printed.read_bytes()) + "?id=1", settings())
    match = find_quote("efficient workflows, costs $25 a month", page.text)
    assert (match.page_number, match.context) == (2, sentence.strip())


def test_the_browsers_relay_opens_tunnels_to_allowed_hosts_only(site, new_site, settings):
    def through(relay, server):
        with closing(HTTPConnection(relay.removeprefix("http://"))) as connection:
            connection.set_tunnel(server.host)
            connection.request("GET", "/")
            return connection.getresponse().read()

    site.route("/", b"Open")
    closed = new_site(allowed=False)
    with guarded_relay(Guard(settings())) as relay:
        assert through(relay, site) == b"Open"
        with pytest.raises(OSError):
            through(relay, closed)
    assert closed.requests == []


def test_the_browsers_relay_passes_public_requests_to_the_users_proxy(new_site, monkeypatch, settings):
    proxy = public_site(new_site, monkeypatch)
    proxy.route("/", b"Public")
    monkeypatch.setenv("HTTP_PROXY", f"http://me:pw@{proxy.host}")
    with guarded_relay(Guard(settings())) as relay:
        assert httpx.get("http://acme.example/", proxy=relay, trust_env=False).text == "Public"
    assert proxy.requests[0].headers["Proxy-Authorization"] == "Basic bWU6cHc="
