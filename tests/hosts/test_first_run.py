"""A first real run, against stand-ins that have the limits of the real services."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.agent import cell
from support.apis import release
from support.keyless import keyless_providers
from support.model import call
from support.paths import REPO
from support.plans import PRICE, write_run
from support.researcher import Shop, item_of
from support.site import Reply

FIRST_RUN = [sys.executable, REPO / "scripts/first_run.py"]
LIBRARIES = yaml.safe_load((REPO / "examples/plans/http-clients/outline.yaml").read_text("utf-8"))["items"]


def test_twenty_items_finish_with_two_providers_spent_githubs_hour_used_and_a_crawl_delay(
    cli, site, new_site, model, github, ecosystems, monkeypatch
):
    names, shop = [f"Tool{letter}" for letter in "ABCDEFGHIJKLMNOPQRST"], Shop(site)
    site.route(
        "/robots.txt", Reply(b"User-agent: *\nCrawl-delay: 1\n", headers={"Content-Type": "text/plain"})
    )
    # With a queue this short, the agents overflow it as they would overflow the real one at a delay of 30 s.
    monkeypatch.setenv("DEEPRESEARCH_FETCH_SECONDS", "1")
    providers = keyless_providers(new_site, monkeypatch, spent=["keenable", "parallel"])
    providers["tavily"].left, providers["exa-mcp"].left = 30, 50
    github.calls_left = 0
    for number, name in enumerate(names):
        ecosystems.add_repository(f"acme/{name}", stars=100 + number)
        ecosystems.add_package(f"pkg:pypi/{name.lower()}", version=f"1.{number}")

    def research(chat):
        name, ticket = item_of(chat), chat.ticket
        for _ in range(3):  # A source that is spent must not pause the run.
            yield call("item_search", ticket=ticket, query=name, source="github")
        for words in ("pricing", "plans"):
            assert "found.example" in (yield call("item_search", ticket=ticket, query=f"{name} {words}"))
        page = ""
        while shop.quote(name) not in page:
            page = yield call("item_fetch", ticket=ticket, url=site.url(f"/{name}"))
            assert shop.quote(name) in page or "cost no fetch" in page, page
        yield call("item_record", ticket=ticket, cells=shop.cells(name))
        yield call("item_finish", ticket=ticket)

    model.script = research
    items = [{"name": name, "repo": f"acme/{name}", "package": f"pkg:pypi/{name.lower()}"} for name in names]
    fields = [PRICE, {"name": "stars", "from": "repo.stars"}, {"name": "version", "from": "package.version"}]
    write_run(items=items, fields=fields)
    outcome = cli("run", "--url", model.url(""), "--workers", 10, "--fetches", 1)
    assert outcome.status == 0, outcome.err
    results = [json.loads(path.read_bytes()) for path in Path("research/demo/results").iterdir()]
    assert [cell["status"] for result in results for cell in result["cells"].values()] == ["answered"] * 60
    assert len(site.paths) == 20
    assert "(ecosyste.ms, synced 2026-11-30)" in results[0]["cells"]["stars"]["evidence"][0]["quote"]
    assert cli.json("check", "--require-pages")["findings"] == []


@pytest.fixture
def libraries(github, ecosystems, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("COLUMNS", "120")
    for item in LIBRARIES:
        readme = f"{item['name']} has async support and HTTP/2, and needs Python 3.10."
        github.add(item["repo"], stars=54321, readme=readme, releases=[release("v1.0")])
        ecosystems.add_package(item["package"])


def read_the_readme(chat):
    url = "https://github.com/" + next(
        library["repo"] for library in LIBRARIES if library["name"] == item_of(chat)
    )
    yield call("item_fetch", ticket=chat.ticket, url=url)
    values = {"async": True, "http2": True, "oldest_python": "3.10"}
    quote = "has async support and HTTP/2, and needs Python 3.10"
    cells = {name: cell(value, url, quote) for name, value in values.items()}
    yield call("item_record", ticket=chat.ticket, cells=cells)
    yield call("item_finish", ticket=chat.ticket)


def first_run(*arguments):
    done = subprocess.run([*FIRST_RUN, *arguments], capture_output=True, encoding="utf-8", input="")
    assert done.returncode == 0, done.stderr
    report = Path(re.search(r"behind each cell: (.*)", done.stdout)[1])
    assert "<table" in report.read_text("utf-8")
    return done.stdout + done.stderr


def test_with_no_agent_it_fills_the_facts_and_says_what_an_agent_would_add(libraries):
    output = first_run("--host", "none")
    assert "25 cells looked up" in output and output.count("54,321") == 5
    assert re.search(r"An agent would add:\n  async: .*\n  http2: .*\n  oldest_python: ", output)


def test_with_a_model_it_researches_the_other_columns(libraries, model):
    model.script = read_the_readme
    output = first_run("--url", model.url(""))
    assert "40/40 cells" in output and "Oldest python" in output and output.count("| 3.10 ") == 5


@pytest.mark.parametrize(("answer", "shown"), [("", "An agent would add"), ("y", "40/40 cells")])
def test_in_a_terminal_it_asks_before_it_spends(libraries, model, answer, shown):
    model.script = read_the_readme
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*FIRST_RUN, "--url", model.url("")], stdin=theirs, stdout=theirs, stderr=theirs
    ) as program:
        os.close(theirs)
        with os.fdopen(ours, "r+b", buffering=0) as terminal:
            output = b""
            while b"[y/N]" not in output:
                output += terminal.read(1000)
            assert b"Estimate for what is left" in output
            assert not list(Path("research/http-clients").glob("ledger/*"))
            terminal.write(f"{answer}\n".encode())
            while b"behind each cell" not in output:
                output += terminal.read(1000)
            assert program.wait() == 0
    assert shown in output.decode()


def test_with_no_network_it_rehearses_and_shows_a_refused_quote():
    output = first_run()
    assert "no network" in output and "rehearsal" in output and "24/24 cells" in output
    assert '"Starter costs $15 a month" is not on http://acme.example/pricing' in output
    assert not Path("research").exists()
