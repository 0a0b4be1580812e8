import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from deepresearch.web import browser
from deepresearch.web.browser import devtools
from deepresearch.web.fetch import fetch
from support.agent import Agent
from support.network import failure, resolve
from support.plans import write_run
from support.site import Reply

FOLDER = Path(__file__).parents[1] / "extract" / "cases"
CASES = [json.loads(line) for line in (FOLDER / "cases.jsonl").read_text("utf-8").splitlines()]
PROSE = "<p>Acme is a database for teams that need to keep their records for a long time, at 3 sites.</p>" * 6
SHELL = "<div id=root></div><script>root.innerText = 'Pro costs $25 a month.'</script>"


@pytest.fixture
def chromium(monkeypatch):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    resolve(monkeypatch, {"localhost": "127.0.0.1"})
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "browser")
    monkeypatch.setenv("DEEPRESEARCH_FETCH_SECONDS", "120")


@pytest.fixture
def rendered(site, chromium, settings):
    """Read a page in the browser. Its styles are in a file of their own, which a plain copy never sees."""

    def read(html, css=""):
        site.route("/site.css", Reply(css, headers={"Content-Type": "text/css; charset=utf-8"}))
        url = site.page("/", f"<link rel=stylesheet href=/site.css>{html}")
        return fetch(url, settings(), browser=True).text

    return read


@pytest.mark.parametrize(
    "case", [case for case in CASES if case["file"].endswith("-a.html")], ids=lambda case: case["file"]
)
def test_a_page_has_its_right_value_in_the_browser(case, site, chromium, settings):
    for file, kind in {case["file"]: case["content_type"], **case.get("also", {})}.items():
        site.route(f"/{file}", Reply((FOLDER / file).read_bytes(), headers={"Content-Type": kind}))
    url = site.url(f"/{case['file']}")
    if case["outcome"] == "refused":
        assert failure(url, browser=True).code in ("blocked", "not_found")
        return
    page = fetch(url, settings(), browser=True)
    assert page.rung == "browser"
    assert [rule for rule in case["must"] if not re.search(rule, page.text)] == [], case["note"]
    assert [rule for rule in case["must_not"] if re.search(rule, page.text)] == [], case["note"]


def test_what_styles_do_is_in_the_text(rendered):
    text = rendered(
        """<p>Pro: <span class=a>$49</span> <span class=b>29</span> a month</p><p class=c>Pro is free.</p>
        <ul><li class=d>Backups</li><li class=e>SSO</li></ul><p class=hidden>Shown after all.</p>
        <p class=f>Too small.</p><details><summary>More</summary>A click away.</details>""",
        """.a {text-decoration: line-through} .b::before {content: "$"} .c {display: none} .f {font-size: 0}
        .d::before {content: "✓ "} .e::before {content: "✗ "} p.hidden {display: block}""",
    )
    for line in ("Pro: ~~$49~~ $29 a month", "⟦hidden: Pro is free.⟧", "- ✓ Backups", "- ✗ SSO"):
        assert line in text.split("\n")
    assert "\nShown after all.\n\n⟦hidden: Too small.⟧" in text
    assert text.endswith("A click away.")


def test_icons_that_a_style_sheet_draws_are_named_or_marked(rendered):
    cells = "".join(f"<td><span class={name}></span></td>" for name in "abcd")
    text = rendered(
        f"<table><tr><th>Plan<th>A<th>B<th>C<th>D<tr><td>SSO</td>{cells}</table>",
        """span {display: inline-block; width: 16px; height: 16px}
        .a::before {content: "\\f00c"} .b::after {content: "\\f00d"}
        .c {background: url(/tick.svg)} .d {mask-image: url(/shape7.svg)}""",
    )
    assert text.endswith("| SSO | ✓ | ✗ | ✓ | ⟦unread: icon 1, shape7.svg⟧ |")


TABLE = """| Feature | Lite | Plus |
| --- | --- | --- |
| Seats | 5 | 50 |
| Audit log |  | Hourly |
| Support | Email | Phone |"""


@pytest.mark.parametrize(
    ("html", "css"),
    [
        (
            "<div class=g><b>Feature</b><b>Lite</b><b>Plus</b><i>Seats</i><i>5</i><i>50</i>"
            "<i>Audit log</i><i class=z>Hourly</i><i>Support</i><i>Email</i><i>Phone</i></div>",
            ".g {display: grid; grid-template-columns: 2fr 1fr 1fr} .z {grid-column: 3}",
        ),
        (
            "<div><h2>Plans</h2><p class=r><b>Feature</b><b>Lite</b><b>Plus</b></p><div>"
            "<p class=r><i>Seats</i><i>5</i><i>50</i></p>"
            "<p class=r><i>Audit log</i><span></span><i>Hourly</i></p>"
            "<p class=r><i>Support</i><i>Email</i><i>Phone</i></p></div><p>Prices exclude tax.</p></div>",
            ".r {display: flex} .r > * {flex: 1}",
        ),
        (
            "<div class=g><div><p>Feature<p>Seats<p>Audit log<p>Support</div>"
            "<div><p>Lite<p>5<p></p><p>Email</div><div><p>Plus<p>50<p>Hourly<p>Phone</div></div>",
            ".g {display: flex} .g > * {flex: 1} p {height: 30px; margin: 0}",
        ),
    ],
    ids=["cells", "rows", "columns"],
)
def test_boxes_that_stand_in_a_grid_are_a_table(rendered, html, css):
    assert TABLE in rendered(html, css)


def test_two_grids_in_one_box_keep_their_own_headers(rendered):
    rows = "<p><i>Seats</i><i>5</i><i>50</i></p><p><i>Sites</i><i>1</i><i>9</i></p>"
    grid = "<div><h2>{0}</h2><p><b>Limit</b><b>{0} Lite</b><b>{0} Plus</b></p>" + rows + "</div>"
    text = rendered(
        f"<div>{grid.format('Cloud')}{grid.format('Server')}</div>", "p {display: flex} p * {flex: 1}"
    )
    assert "## Server\n\n| Limit | Server Lite | Server Plus |\n| --- |" in text


@pytest.mark.parametrize(
    "box",
    [
        "<div><h3>Feature {0}</h3><p>It keeps every record for as long as your team needs it.</p></div>",
        "<a href=/{0}>Page {0}</a>",
        "<div><h3>Plan {0}</h3><p>$1{0}</p></div>",
    ],
)
def test_cards_and_menus_are_not_a_table(rendered, box):
    html = f"<div class=g>{''.join(map(box.format, range(9)))}</div>"
    assert "|" not in rendered(html, ".g {display: grid; grid-template-columns: 1fr 1fr 1fr}")


def test_shadow_roots_and_frames_are_read_where_they_stand(rendered, site, new_site, monkeypatch):
    other = new_site()
    host = f"localhost:{other.server_port}"  # Another site, which the browser gives a process of its own.
    monkeypatch.setenv("DEEPRESEARCH_ALLOW_HOSTS", f"{site.host},{host}")
    other.page("/", "<p>Far: $3</p>")
    text = rendered(
        f"""<div id=fee><b slot=amount>$1</b></div>
        <iframe src={site.page("/near", "<p>Near: $2</p>")}></iframe>
        <iframe src=http://{host}/></iframe><script>
        fee.attachShadow({{mode: "closed"}}).innerHTML = "<p>Fee: <slot name=amount>Free</slot></p>"
        </script>"""
    )
    assert text == "Fee: $1\n\nNear: $2\n\nFar: $3"


def test_what_scripts_fill_in_late_is_waited_for(rendered, site):
    site.route("/price", lambda request: time.sleep(1) or {"amount": 25})
    text = rendered(
        """<p id=price></p><p id=late></p><p style="margin-top: 6000px"><span id=n>0</span> regions</p>
        <script>
        alert("Hello");
        fetch("/price").then(reply => reply.json()).then(data => price.innerText = `$${data.amount}`);
        setTimeout(() => late.innerText = "In stock", 6000);
        const step = () => { if (++n.innerText < 40) requestAnimationFrame(step) };
        new IntersectionObserver(([seen], observer) => {
            if (seen.isIntersecting) { observer.disconnect(); step() } }).observe(n)</script>"""
    )
    assert text == "$25\n\nIn stock\n\n40 regions"


def test_one_browser_serves_many_pages_and_they_share_no_cookies(site, chromium, settings):
    devtools.close_browsers()
    fetch(site.page("/plain", f"{PROSE}<script>var x = 1</script>"), settings())
    assert devtools._running == {}
    script = "root.innerText = `Has: ${document.cookie}.`; document.cookie = 'a=1'"
    html = f"<div id=root></div><script>{script}</script>"
    assert fetch(site.page("/a", html), settings()).text == "Has: ."
    [first] = devtools._running.values()
    assert fetch(site.page("/b", html), settings()).text == "Has: ."
    assert list(devtools._running.values()) == [first]
    first.close()
    first._reader.join()
    assert fetch(site.page("/c", html), settings()).text == "Has: ."


def test_a_sign_of_missing_content_starts_the_browser_or_is_told(site, chromium, cli, monkeypatch):
    html = f"{PROSE}<iframe src={site.page('/rates', '<p>A day costs $21.</p>')}></iframe>"
    assert "A day costs $21." in cli("fetch", site.page("/a", html)).out
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "none")
    assert "No browser read this page" in cli("fetch", site.page("/b", html)).out


def test_a_browser_that_is_turned_away_leaves_the_plain_copy(site, chromium, settings):
    html = f"{PROSE}<iframe src=/rates></iframe>"
    url = site.route(
        "/", lambda request: Reply(html, 403 if "Chrome" in request.headers["User-Agent"] else 200)
    )
    page = fetch(url, settings())
    assert (page.rung, page.missing, site.paths[:2]) == ("http", ("frame",), ["/", "/"])


def test_a_page_that_never_stops_is_a_timeout_and_spoils_no_other(site, chromium, settings, monkeypatch):
    assert fetch(site.page("/first", SHELL), settings()).rung == "browser"
    monkeypatch.setenv("DEEPRESEARCH_FETCH_SECONDS", "3")
    assert "took too long" in failure(site.page("/", "<div id=root></div><script>for(;;);</script>")).message
    monkeypatch.setenv("DEEPRESEARCH_FETCH_SECONDS", "120")
    assert fetch(site.page("/next", SHELL), settings()).text == "Pro costs $25 a month."


@pytest.mark.parametrize("is_root", [True, False])
def test_by_default_it_runs_in_its_sandbox_or_not_at_all(site, monkeypatch, tmp_path, is_root):
    if os.name == "nt":
        pytest.skip("the stand-in is a shell script")
    stand_in = tmp_path / "browser"
    stand_in.write_text(f'#!/bin/sh\necho "$@" > "{tmp_path}/flags"\necho "No usable sandbox!" >&2\n')
    stand_in.chmod(0o755)
    monkeypatch.setenv("DEEPRESEARCH_BROWSER", str(stand_in))
    monkeypatch.delenv("DEEPRESEARCH_FALLBACKS")
    monkeypatch.setattr(browser, "_is_root", lambda: is_root)
    message = failure(site.page("/", SHELL)).message
    if is_root:
        assert "As root it has no sandbox" in message
        assert not (tmp_path / "flags").exists()
    else:
        assert "No usable sandbox!" in message
        assert "--no-sandbox" not in (tmp_path / "flags").read_text()


def test_an_agent_can_ask_for_the_browser_and_pays_once(cli, site, chromium, monkeypatch):
    write_run()
    url = site.page("/", f"{PROSE}<p id=price></p><script>price.innerText = 'Pro: $' + 25</script>")
    agent = Agent.next(cli)
    assert "$25" not in agent.call("fetch", url)["text"]
    for _ in range(2):
        reply = agent.call("fetch", url, "--browser")
        assert "Pro: $25" in reply["text"]
        assert reply["budget"]["fetches"]["used"] == 2
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "none")
    assert agent.error("fetch", site.url("/other"), "--browser") == "no_browser"
    assert agent.call("fetch", url)["budget"]["fetches"]["used"] == 2
