import random
import shutil

import pytest

from deepresearch.audit.refresh.added_lines import added_lines, line_digests
from deepresearch.base.clock import stamp
from deepresearch.extract.document import read_document
from deepresearch.extract.earlier import with_earlier_text
from deepresearch.model.page import Page
from deepresearch.runs.ledger import Fetched, read_attempt
from deepresearch.runs.results import read_result
from deepresearch.tickets.page_store import store_page
from support.agent import Agent, cell, travel
from support.plans import write_run
from support.site import Reply

FIELDS = [
    {"name": "price", "description": "Cheapest paid plan", "type": "money"},
    {"name": "licence", "description": "Licence of the server"},
    {"name": "maintained", "description": "Whether it is still developed", "type": "boolean"},
    {"name": "latest_version", "description": "Newest stable release", "type": "version"},
    {"name": "sso", "type": "boolean"},
]
PAGE = """<header><nav><a href="/">Home</a> <a href="/docs">Docs</a></nav><!--top--></header><main>
<h1>Acme</h1><p>Acme is under active development by a team in Oslo.</p><p>Starter costs $25 a month.</p>
<p>The server is under the MIT licence.</p><p>Trusted by 1,204 teams.</p>
<h2>Features</h2><ul><li>Nightly backups</li><!--feature--></ul>
<h2>Changelog</h2><!--release--><h3>2.3.0 (2026-03-01)</h3><p>Faster imports.</p><!--end-->
<p>Last updated 3 May 2026, 2 days ago</p></main><footer>© 2026 Acme. 88 people online</footer>"""
BANNER = ("<!--top-->", '<div role="alert">This project has been archived.</div>')
RELEASE = ("<!--release-->", "<h3>2.4.0 (2026-06-01)</h3><p>Quieter logs.</p>")
FEATURE = ("<!--feature-->", "<li>Single sign-on with Okta</li>")


@pytest.fixture
def table(cli, site):
    """Four answers and a gap, all from one page. Returns a function that changes the page."""
    run = write_run(fields=FIELDS, execution={"fetches": 1})
    agent = Agent.next(cli)
    agent.call("fetch", url := site.page("/", PAGE))
    agent.record(
        price=cell({"amount": 25, "currency": "USD", "per": "month"}, url, "Starter costs $25 a month"),
        licence=cell("MIT", url, "under the MIT licence"),
        maintained=cell(True, url, "under active development"),
        latest_version=cell("2.3.0", url, "2.3.0"),
        sso={"status": "not_found"},
    )
    agent.call("finish")

    def change(*edits):
        html = PAGE
        for old, new in edits:
            assert old in html
            html = html.replace(old, new)
        site.page("/", html)

    change.url, change.run = url, run
    change.cell = lambda name: read_result(run, run.items[0]).cell(name)
    return change


def touched(reply):
    return {
        name: [entry["field"] for entry in reply[name]] for name in ("doubted", "reopened") if reply[name]
    }


@pytest.mark.parametrize(
    ("edit", "added", "cells"),
    [
        (BANNER, ["This project has been archived."], {"doubted": ["maintained"]}),
        (RELEASE, ["### 2.4.0 (2026-06-01)", "Quieter logs."], {"doubted": ["latest_version"]}),
        (FEATURE, ["- Single sign-on with Okta"], {"reopened": ["sso"]}),
        (("a month.", "a month. Hobby is $9."), ["Hobby is $9."], {"doubted": ["price"]}),
        (("<!--end-->", "<p>We relicensed it.</p>"), ["We relicensed it."], {"doubted": ["licence"]}),
        (("<!--end-->", "<p>The server starts sooner.</p>"), ["The server starts sooner."], {}),
        (("<!--end-->", "<h3>1.9.4 (2026-06-01)</h3>"), ["### 1.9.4 (2026-06-01)"], {}),
    ],
)
def test_added_text_is_reported_and_touches_only_the_cells_that_it_bears_on(
    cli, check, table, edit, added, cells
):
    table(edit)
    reply = cli.json("refresh")
    assert (reply["changed"], touched(reply)) == ([{"url": table.url, "added": added}], cells)
    assert check() == []
    again = cli.json("refresh")
    assert (again["changed"], touched(again)) == ([], {})
    tickets = cli.json("next")["tickets"]
    assert [ticket["fields"] for ticket in tickets] == list(cells.values())
    for ticket in tickets:
        brief = Agent(cli, ticket).brief
        assert added[0] in brief and "Quieter logs" not in brief


def test_a_release_is_newer_than_its_own_candidate(cli, site):
    write_run(fields=FIELDS[3:4])
    agent = Agent.next(cli)
    agent.call("fetch", url := site.page("/", html := PAGE.replace("2.3.0", "2.4.0-rc1")))
    agent.record(latest_version=cell("2.4.0-rc1", url, "2.4.0-rc1"))
    site.page("/", html.replace(*RELEASE))
    assert touched(cli.json("refresh")) == {"doubted": ["latest_version"]}


@pytest.mark.parametrize("price", ["CHF {}", "{} zł", "₩{}"])
def test_a_new_price_is_no_counter_in_any_currency(price):
    old, new = (f"Pro costs {price.format(figure)} a month." for figure in (20, 25))
    assert [line.text for line in added_lines(line_digests(old), Page(url="", fetched_at="", text=new))] == [
        new
    ]


def test_menus_dates_and_counters_are_not_added_text(cli, table):
    table(
        ("Docs</a>", 'Docs</a> <a href="/price">Price</a> <a href="/sso">SSO</a>'),
        ("1,204", "1,311"),
        ("3 May 2026, 2 days ago", "June 9, 2026, an hour ago"),
        ("© 2026 Acme. 88", "© 2027 Acme. 1.2k"),
        ("<!--end-->", "<p>1,024 views</p>"),
        ("month.</p>\n<p>The server", "month. The server"),
    )
    reply = cli.json("refresh")
    assert (reply["changed"], touched(reply), len(reply["unchanged"])) == ([], {}, 4)


def test_lines_that_only_change_places_or_counts_add_nothing():
    rng = random.Random(15)
    for _ in range(100):
        words = [rng.choice(["cats", "rows", "Ünïcode", "日本語", "|", "#", "."]) for _ in range(12)]
        lines = [f"{' '.join(rng.sample(words, 3))} x{'y' * n} has {{}} fans" for n in range(6)]
        old, new = (
            "\n".join(line.format(rng.randrange(10**5)) for line in rng.sample(lines, 6)) for _ in range(2)
        )
        page = Page(url="", fetched_at="", text=f"{new}\nIt now flies.")
        assert [line.text for line in added_lines(line_digests(old), page)] == ["It now flies."]


def test_an_agent_settles_a_doubt_from_the_stored_page_and_diff_shows_only_that(cli, check, table):
    cli.json("set", "Acme", "licence", "GPL", "--why", "asked")
    table(BANNER, RELEASE)
    cli.json("refresh")
    assert table.cell("maintained").trust == "doubted"
    assert check(severity="warning") == ["text_added"] * 2
    agent = Agent.next(cli)
    agent.record(
        maintained=cell(False, table.url, "This project has been archived"),
        latest_version=cell("2.4.0", table.url, "2.4.0"),
    )
    agent.call("finish")
    assert (cli.json("next")["tickets"], check(), check(severity="warning")) == ([], [], [])
    changes = cli.json("diff", "--last-refresh")["changes"]
    assert [(change["before"]["value"], change["after"]["value"]) for change in changes] == [
        (True, False),
        ("2.3.0", "2.4.0"),
    ]
    assert len(cli.json("diff")["changes"]) == 3
    cli.json("refresh")
    assert cli.json("diff", "--last-refresh")["changes"] == []


def test_diff_says_when_there_was_no_refresh(cli, table):
    assert cli.json("diff", "--last-refresh", status=1)["error"]["code"] == "no_refresh"


def test_a_refresh_of_one_field_hides_nothing_from_the_others(cli, table):
    table(BANNER, FEATURE)
    assert touched(cli.json("refresh", "--field", "price")) == {}
    assert touched(cli.json("refresh")) == {"doubted": ["maintained"], "reopened": ["sso"]}


def test_a_correction_is_left_as_it_is_and_its_owner_is_told(cli, check, table, monkeypatch):
    correct = ("set", "Acme", "maintained", "yes", "--why", "I know them", "--by", "Ada")
    cli.json(*correct)
    before = table.cell("maintained")
    table(BANNER)
    text = cli("refresh").out
    assert "Ada set for Acme, maintained" in text and "has been archived" in text
    assert (table.cell("maintained"), cli.json("next")["tickets"]) == (before, [])
    assert check(severity="warning") == ["correction_questioned"]
    travel(monkeypatch, minutes=1)
    cli.json(*correct)
    assert check(severity="warning") == []


def test_a_clone_without_pages_compares_with_the_ledgers_digests(cli, table):
    shutil.rmtree(table.run.folder / "pages")
    table(RELEASE)
    reply = cli.json("refresh")
    assert (reply["changed"], reply["not_compared"]) == ([], [table.url])
    shutil.rmtree(table.run.folder / "pages")
    table(RELEASE, BANNER)
    assert touched(cli.json("refresh")) == {"doubted": ["maintained"]}


def test_a_new_entry_in_a_list_bears_on_the_field_that_its_heading_names(cli, site):
    write_run(fields=[{"name": "integrations", "type": "list"}])
    html = "<h1>Acme</h1><h2>Integrations</h2><ul><li>Jira</li></ul>"
    agent = Agent.next(cli)
    agent.call("fetch", url := site.page("/", html))
    agent.record(integrations=cell(["Jira"], url, "Jira"))
    site.page("/", html.replace("</ul>", "<li>Slack</li></ul>"))
    assert touched(cli.json("refresh")) == {"doubted": ["integrations"]}


@pytest.mark.parametrize("banner", ["", "This project has been archived."])
def test_a_page_that_is_only_read_better_than_before_has_gained_nothing(cli, site, banner):
    offer = '{"@type": "Product", "name": "Acme", "offers": {"price": "9", "priceCurrency": "USD"}}'
    html = f'<script type="application/ld+json">{offer}</script>{PAGE}'
    run = write_run(fields=FIELDS[:1])
    agent = Agent.next(cli)
    url = site.page("/", html)
    with with_earlier_text():
        today = read_document(site.routes["/"].encode(), url)
    old = Page(url=url, fetched_at=stamp(), text=today.earlier_text)
    assert "9" not in old.text and "9" in today.text
    read_attempt(run, "acme", 1).add(Fetched(url, store_page(run, old)))
    agent.record(price=cell({"amount": 25, "currency": "USD"}, url, "Starter costs $25 a month"))
    site.page("/", html.replace("<!--top-->", f"<p>{banner}</p>"))
    reply = cli.json("refresh")
    assert [line for page in reply["changed"] for line in page["added"]] == ([banner] if banner else [])
    assert (touched(reply), reply["not_compared"]) == ({}, [])


@pytest.mark.parametrize("other", ["Birch", "Acme Cloud"])
def test_a_line_about_another_item_on_a_shared_page_is_not_ours(cli, site, other):
    write_run(items=["Acme", other], fields=FIELDS[1:2])
    html = f"<p>Acme is under the MIT licence.</p><p>{other} is under the BSD licence.</p>"
    url = site.page("/", html)
    for ticket, name in zip(cli.json("next")["tickets"], ("MIT", "BSD"), strict=True):
        Agent(cli, ticket).call("fetch", url)
        Agent(cli, ticket).record(licence=cell(name, url, f"the {name} licence"))
    site.page("/", f"{html}<p>{other} will change its licence in June.</p>")
    reply = cli.json("refresh")
    assert ([entry["item"] for entry in reply["doubted"]], len(reply["changed"])) == ([other], 1)


@pytest.mark.parametrize("status", [404, 410])
def test_a_gone_source_marks_its_cells_until_it_is_back(cli, check, table, site, status):
    site.route("/", Reply("No", status))
    assert [entry["gone"] for entry in cli.json("refresh")["unreachable"]] == [True] * 4
    assert (check(), check(severity="warning")) == ([], ["source_gone"] * 4)
    assert (table.cell("licence").value, table.cell("licence").trust) == ("MIT", "doubted")
    report = cli("report", "--output", "-").out
    assert table.url in report.partition("## Unreachable sources")[2]
    table()
    cli.json("refresh")
    assert (table.cell("licence").trust, check(), check(severity="warning")) == ("quoted", [], [])
    assert table.url not in cli("report", "--output", "-").out.partition("## Unreachable sources")[2]


def test_a_site_that_stays_down_for_a_week_is_gone(cli, table, site, monkeypatch):
    site.route("/", Reply("No", 500))
    assert {entry["gone"] for entry in cli.json("refresh")["unreachable"]} == {False}
    travel(monkeypatch, days=7)
    assert {entry["gone"] for entry in cli.json("refresh")["unreachable"]} == {True}


def test_an_archive_does_not_hide_that_a_page_is_gone(cli, table, site, new_site, monkeypatch):
    archive = new_site()
    snapshot = {"url": archive.page("/web/20260101000000id_/x", PAGE), "timestamp": "20260101000000"}
    archive.route("/wayback/available", {"archived_snapshots": {"closest": snapshot}})
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "wayback")
    monkeypatch.setenv("DEEPRESEARCH_WAYBACK_URL", archive.url(""))
    del site.routes["/"]
    assert {(each["code"], each["gone"]) for each in cli.json("refresh")["unreachable"]} == {
        ("archived_only", True)
    }


def test_an_item_with_a_doubted_cell_waits_until_an_agent_has_read_the_added_text(cli, table):
    table(BANNER)
    cli("refresh")
    status = cli.json("status")
    assert (status["items"][0]["state"], status["to_recheck"]) == ("waiting", 1)
    assert "1 cell doubted, since a page gained text" in cli("status").out
    assert "researching" in cli("list").out
    assert "since a page gained text: Acme: maintained." in cli("review", "--blind").err
    agent = Agent.next(cli)
    assert "No cell was saved. Still open: maintained." in cli("item", "finish", agent.ticket).out
    agent = Agent.next(cli)
    agent.record(maintained=cell(False, table.url, "This project has been archived"))
    assert "Finished. Saved: maintained.\n" in cli("item", "finish", agent.ticket).out
    assert cli.json("status")["items"][0]["state"] == "done"


@pytest.mark.parametrize("entry", ["<h2>Version {}</h2><p>Fixes.</p>", "<p>Release {}</p><p>Fixes.</p>"])
def test_a_changelog_that_gains_a_release_has_moved_no_quote(cli, site, entry):
    def publish(*versions):
        return site.page("/", "<h1>Changelog</h1>" + "".join(map(entry.format, versions)))

    write_run(fields=[{"name": name, "type": "version"} for name in ("latest_version", "first_version")])
    agent = Agent.next(cli)
    agent.call("fetch", url := publish("2.3.0"))
    agent.record(**{name: cell("2.3.0", url, "2.3.0") for name in agent.fields})
    publish("2.4.0", "2.3.0")
    assert touched(cli.json("refresh")) == {"doubted": ["latest_version"]}


def test_neither_a_reviewer_nor_the_stored_copy_brings_back_a_source_that_is_gone(cli, site, table):
    site.route("/", Reply("Gone", status=404))
    cli("refresh")
    assert "sources disagree or are gone: Acme:" in cli("review", "--blind").err
    reviewer = Agent.next(cli, command="review")
    numbers = range(1, len(reviewer.fields) + 1)
    reviewer.call("verdict", verdicts=[{"cell": n, "verdict": "supported", "reason": "So."} for n in numbers])
    assert "Saved your answers for 4 of 4 cells." in cli("item", "finish", reviewer.ticket).out
    assert table.cell("price").trust == "doubted"
    assert "Review: confirmed" not in cli("report", "--output", "-").out
    cli("redo", "Acme", "licence")
    reply = Agent.next(cli).record(licence=cell("MIT", table.url, "under the MIT licence"))
    assert [doubt["code"] for doubt in reply["doubts"]] == ["source_gone"]
    table()
    cli("refresh")
    assert [table.cell(name).trust for name in ("price", "licence")] == ["confirmed", "quoted"]
