import shutil

import pytest

from deepresearch.web.search.results import Hit, SearchReply, shortlist
from support.agent import PRICING, Agent, answer_everything, cell, licence_cell, price_cell
from support.plans import LICENCE, PRICE, write_run

COMPARISON = "<h1>Databases</h1><p>Acme is written in Go.</p><p>Bolt is under the MIT licence.</p>"
FILLER = "".join(
    f"<p>Paragraph {number} tells of rivers and of the weather there.</p>" for number in range(200)
)
NOT_FOUND = {"status": "not_found"}


def agents(cli, *arguments):
    return [Agent(cli, ticket) for ticket in cli.json("next", *arguments)["tickets"]]


def gaps(cli):
    cells = cli.json("report", "--format", "json", "--output", "-")["items"][0]["cells"]
    return {name: shown.get("gap") for name, shown in cells.items()}


def test_a_brief_for_five_fields_is_short_and_has_a_whole_example(cli):
    types = ("money", "number", "date", "boolean", "list")
    description = "What the vendor's own documentation says of this, for the cheapest paid plan"
    write_run(
        items=[{"name": "Acme", "url": "https://acme.example/", "description": "A vector database"}],
        fields=[{"name": f"the_{kind}", "type": kind, "description": description} for kind in types],
    )
    brief = Agent.next(cli).brief
    assert len(brief) <= 2000
    assert '"evidence": [{"url": ' in brief


@pytest.mark.parametrize("index", ["kept", "damaged", "unusable"])
def test_a_row_reads_and_quotes_anothers_page_for_nothing(cli, site, project, index):
    write_run(items=["Acme", "Bolt", "Cirrus"])
    url = site.page("/databases", COMPARISON)
    acme, bolt, cirrus = agents(cli)
    acme.call("fetch", url)
    assert url not in cirrus.brief
    [database] = project.rglob("pages.sqlite")
    if index == "damaged":
        database.write_bytes(b"not a database" * 100)
    elif index == "unusable":
        database.unlink()
        database.mkdir()
    assert url in bolt.brief
    requests = len(site.requests)
    assert "written in Go" in cirrus.call("read", url)["text"]
    reply = bolt.record(licence=licence_cell(url))
    assert (reply["accepted"], reply["budget"]["fetches"]["used"]) == (["licence"], 0)
    assert len(site.requests) == requests


def test_a_row_that_quotes_anothers_page_is_checked_without_that_row(cli, site, project):
    write_run(items=["Acme", "Bolt"])
    url = site.page("/databases", COMPARISON)
    acme, bolt = agents(cli)
    acme.call("fetch", url)
    bolt.record(licence=licence_cell(url))
    shutil.rmtree(project / "research" / "demo" / "ledger" / "acme")
    assert "page_not_fetched" not in str(cli.json("check"))


def test_reading_with_no_address_gives_a_little_of_each_page(cli, site):
    write_run(items=["Acme", "Bolt"])
    acme, bolt = agents(cli)
    urls = [site.page(f"/{n}", f"{FILLER}<p>Edition {n} speaks HTTP/3.</p>{FILLER}") for n in range(5)]
    for url in [*urls, site.page("/other", FILLER)]:
        acme.call("fetch", url)
    reply = bolt.call("read", "--question", "HTTP/3")
    assert sorted(page["url"] for page in reply["pages"]) == urls
    assert all("speaks HTTP/3" in page["text"] for page in reply["pages"])
    assert len(reply["text"]) < 3600
    assert bolt.call("read", "--for", "zebras")["pages"] == []


def test_a_question_that_matches_nothing_gets_a_short_reply(cli, site):
    write_run()
    url, agent = site.page("/long", FILLER), Agent.next(cli)
    assert 0 < len(agent.call("fetch", url, "--for", "zebras")["text"]) <= 700
    again = agent.call("read", url, "--for", "giraffes")
    assert (again["text"], again["extent"][:8]) == ("", "No match")


def test_rows_share_nothing_across_the_wall_between_documents_and_the_web(cli, site, project, monkeypatch):
    (project / "papers").mkdir()
    (project / "papers" / "deal.md").write_text("# Deal\n\nBolt and Cirrus get a secret discount.\n")
    write_run(items=["Acme", "Bolt", "Cirrus"], documents=["papers"])
    cli.json("documents", "--agree")
    document = "doc://papers/deal.md"
    telling = site.page("/secret-discount", "<h1>Offers</h1><p>Bolt has a discount for schools.</p>")
    monkeypatch.setenv("DEEPRESEARCH_DOCUMENTS_WITH_WEB", "on")
    [acme] = agents(cli, "--item", "Acme")
    acme.call("fetch", document)
    acme.call("fetch", telling)
    monkeypatch.delenv("DEEPRESEARCH_DOCUMENTS_WITH_WEB")
    [private], [public] = agents(cli, "--item", "Cirrus"), agents(cli, "--item", "Bolt", "--web")
    assert [page["url"] for page in private.call("read", "--for", "discount")["pages"]] == [document]
    assert "deal" not in public.brief
    assert "secret" not in public.brief
    assert public.call("read", "--for", "discount")["pages"] == []
    assert public.error("read", document) == "page_not_fetched"
    assert public.refusal(licence=cell("secret", document, "secret discount")) == "page_not_fetched"


def test_a_retry_is_told_the_earlier_queries_and_pages(cli, site, searxng):
    write_run()
    url, first = site.page("/pricing", PRICING), Agent.next(cli)
    first.call("search", "acme terms of use")
    first.call("fetch", url)
    first.record(price=price_cell(url), licence=NOT_FOUND)
    first.call("finish")
    brief = Agent.next(cli, "--depth", "deep").brief
    assert "acme terms of use" in brief
    assert url in brief


def test_a_later_column_is_tried_on_the_stored_pages(cli, site, project):
    write_run()
    url = site.page("/pricing", f"{PRICING}{FILLER}<p>The head office is in Lisbon.</p>")
    answer_everything(cli, url)
    (project / "more.yaml").write_text("- {name: office, description: City of the head office}\n")
    cli.json("add", "fields", "more.yaml")
    agent = Agent.next(cli)
    assert "The head office is in Lisbon." in agent.brief
    assert agent.record(office=cell("Lisbon", url, "The head office is in Lisbon"))["accepted"] == ["office"]


def test_a_gap_claims_only_what_was_done_for_its_field(cli, site, searxng):
    write_run(fields=[PRICE, LICENCE])
    url, agent = site.page("/about", FILLER), Agent.next(cli)
    agent.call("search", "Acme price")
    agent.call("fetch", url, "--for", "price")
    agent.record(price=NOT_FOUND, licence=NOT_FOUND)
    assert gaps(cli) == {
        "price": f"searched for “Acme price”, and no source said; looked for it in {url}",
        "licence": "no search named this field, only “Acme price”; no page was read for it",
    }


def test_an_agent_that_asks_again_gets_more_matches_and_no_second_opening(cli, site):
    write_run()
    replicas = "".join(f"{FILLER[:700]}<p>Region {number} has a replica.</p>" for number in range(10))
    url, agent = site.page("/long", f"<h1>Acme</h1><p>Welcome to our guide.</p>{replicas}"), Agent.next(cli)
    first, again = (agent.call(verb, url, "--for", "replica")["text"] for verb in ("fetch", "read"))
    assert "Welcome" in first and "Welcome" not in again
    assert first.count("replica") < again.count("replica") == 10


def test_a_shortlist_keeps_the_first_results_and_a_later_one_with_the_querys_words():
    noise = "Rivers and weather are told of here. " * 12
    hits = [Hit(f"https://acme.example/{number}", "A page", noise) for number in range(10)]
    hits[8] = Hit(hits[8].url, "A page", f"{noise} Backups are kept for 35 days. {noise}")
    kept = shortlist(SearchReply(tuple(hits)), "how long are backups kept").results
    assert [hit.url[-1] for hit in kept] == list("012348")
    assert [bool(hit.snippet) for hit in kept] == [True, False, False, False, False, True]
    assert "Backups are kept for 35 days." in kept[-1].snippet
