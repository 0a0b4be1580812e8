import random
import threading

import pytest

from deepresearch.audit.corrections import correct
from deepresearch.audit.refresh.refetch import WORKERS
from deepresearch.model.plan import Item, in_shard
from support.agent import PRICING, Agent, answer_everything, cell, price_cell, travel
from support.plans import LICENCE, PRICE, write_run
from support.site import Reply


def fields_in(reply, outcome):
    return [entry["field"] for entry in reply[outcome]]


def test_of_100_facts_under_changed_menus_exactly_the_5_that_changed_reopen(cli, check, site):
    names, fields = (
        [f"Tool{letter}" for letter in "ABCDEFGHIJ"],
        [f"limit_{letter}" for letter in "abcdefghij"],
    )
    facts = {(name, field): 100 + at for name in names for at, field in enumerate(fields)}

    def sentence(name, field):
        return f"The {field[-1]} limit of {name} is {facts[name, field]} rows"

    def publish(name, menu):
        body = "".join(f"<p>{sentence(name, field)}.</p>" for field in fields)
        return site.page(f"/{name}", f"<nav><a href='/'>{menu}</a></nav>{body}<footer>{menu}</footer>")

    write_run(items=names, fields=[{"name": field, "type": "number"} for field in fields])
    for ticket in cli.json("next", "--count", 10)["tickets"]:
        agent, name = Agent(cli, ticket), ticket["item"]
        agent.call("fetch", url := publish(name, "Spring sale"))
        agent.record(**{field: cell(facts[name, field], url, sentence(name, field)) for field in fields})
    changed = random.Random(5).sample(sorted(facts), 5)
    for key in changed:
        facts[key] *= 10
    for name in names:
        publish(name, "Not on sale in winter")
    reply = cli.json("refresh")
    assert sorted((entry["item"], entry["field"]) for entry in reply["reopened"]) == sorted(changed)
    assert (len(reply["unchanged"]), reply["unreachable"], len(site.paths)) == (95, [], 20)
    assert check("--require-pages") == []
    tickets = cli.json("next", "--count", 10)["tickets"]
    assert sorted((ticket["item"], field) for ticket in tickets for field in ticket["fields"]) == sorted(
        changed
    )


@pytest.mark.parametrize(
    ("old", "new", "reopened"),
    [
        ("$25", "$250", ["price"]),
        ("<p>Starter", "<p>It is not true that Starter", ["price"]),
        ("a month.", "a month for the first year.", ["price"]),
        ("<th>Pro</th>", "<th>Enterprise</th>", ["sso"]),
        ("<td></td><td>yes</td>", "<td>yes</td><td></td>", ["sso"]),
        ("$25", "<s>$25</s>", ["price"]),
        ("a month.", "a month?", ["price"]),
        ("a month.", "a month", []),
        ("<p>Starter costs $25 a month.</p>", "<ol><li>New<li>Starter costs $25 a month.</ol>", []),
        ("Starter costs $25", "<b>STARTER</b> costs&nbsp;<i>$25</i>", []),
        ("<p>Starter", "<p>Prices are not final.</p><p>Starter", []),
        ("a month.", "a month. Tax is extra.", []),
        ("<h1>", "<p>Some say Starter costs $25 a month too much.</p><h1>", []),
        ("<tr><td>Single", "<tr><td>Audit log</td><td>no</td><td>no</td></tr><tr><td>Single", []),
    ],
)
def test_a_cell_stands_while_its_quote_has_the_same_context(cli, check, acme, site, old, new, reopened):
    assert old in acme.html
    site.page("/pricing", acme.html.replace(old, new))
    assert fields_in(cli.json("refresh"), "reopened") == reopened
    assert check() == []


def cards(**prices):
    return "".join(f"<h3>{plan}</h3><p>${price} a month</p>" for plan, price in prices.items())


@pytest.mark.parametrize(
    ("page", "reopened"),
    [
        (cards(Starter=15, Pro=25), ["price"]),
        (cards(Starter=50, Pro=25), ["price"]),
        (cards(Starter=30, Pro=50, Legacy=25), ["price"]),
        (cards(Starter=25, Pro=60), []),
        (cards(Free=0, Pro=50, Starter=25), []),
        (cards(Basic=25, Pro=50), []),
        (cards(Starter=25, Pro=50).replace("</h3>", "</h3><p>Sale ends on 3 May</p>"), []),
    ],
)
def test_a_price_that_moved_to_another_plan_confirms_nothing(cli, check, site, page, reopened):
    write_run(fields=[PRICE])
    agent = Agent.next(cli)
    agent.call("fetch", url := site.page("/pricing", cards(Starter=25, Pro=50)))
    agent.record(price=cell({"amount": 25, "currency": "USD"}, url, "$25 a month"))
    site.page("/pricing", page)
    assert fields_in(cli.json("refresh"), "reopened") == reopened
    assert check() == []


def test_like_sentences_may_change_places(cli, site):
    def publish(*numbers):
        return site.page(
            "/", "<h1>Limits</h1>" + "".join(f"<p>Tier {n} holds {n}00 rows.</p>" for n in numbers)
        )

    write_run(fields=["1", "2", "3"])
    agent = Agent.next(cli)
    agent.call("fetch", url := publish(1, 2, 3))
    agent.record(**{n: cell(f"{n}00", url, f"{n}00 rows") for n in "123"})
    publish(4, 3, 1, 2)
    assert fields_in(cli.json("refresh"), "unchanged") == ["1", "2", "3"]


def test_a_standing_cell_changes_in_nothing_but_its_confirmation(cli, acme, monkeypatch):
    before = acme.cell("price")
    travel(monkeypatch, days=2)
    cli.json("refresh")
    after = acme.cell("price")
    assert after.confirmed_at > before.recorded_at
    assert (after.seal, after.claim, after.recorded_at) == (before.seal, before.claim, before.recorded_at)
    assert after.history == ()
    assert cli.json("status")["items"][0]["fetches"] == 1


def test_the_next_agent_can_quote_only_the_new_page_by_any_of_its_addresses(cli, check, site):
    write_run()
    url = site.page("/pricing", PRICING)
    short = site.route("/p", Reply(status=302, headers={"Location": url}))
    answer_everything(cli, short)
    site.page("/pricing", PRICING.replace("25", "30"))
    cli.json("refresh")
    agent = Agent.next(cli)
    assert "no longer on" in agent.brief
    assert agent.refusal(price=price_cell(url)) == agent.refusal(price=price_cell(short)) == "quote_not_found"
    agent.record(price=cell({"amount": 30, "currency": "USD"}, url, "Starter costs $30"))
    assert check() == []


def test_a_page_that_many_items_cite_is_fetched_once(cli, site):
    write_run(items=["Acme", "Birch"])
    for _ in range(2):
        answer_everything(cli, site.page("/pricing", PRICING))
    site.requests.clear()
    assert len(cli.json("refresh")["unchanged"]) == 4
    assert site.paths == ["/pricing"]


@pytest.mark.parametrize(("status", "code"), [(500, "server_error"), (403, "blocked")])
def test_an_unreachable_page_is_listed_and_leaves_its_cells_alone(cli, check, acme, site, status, code):
    cli("report")
    before = acme.result.read_bytes()
    site.route("/pricing", Reply("No", status))
    reply = cli.json("refresh")
    assert [(entry["url"], entry["code"]) for entry in reply["unreachable"]] == [(acme.url, code)] * 3
    assert acme.result.read_bytes() == before
    assert check() == []


def test_an_archived_copy_confirms_nothing(cli, acme, site, new_site, monkeypatch):
    archive = new_site()
    snapshot = {"url": archive.page("/web/20260101000000id_/x", acme.html), "timestamp": "20260101000000"}
    archive.route("/wayback/available", {"archived_snapshots": {"closest": snapshot}})
    monkeypatch.setenv("DEEPRESEARCH_FALLBACKS", "wayback")
    monkeypatch.setenv("DEEPRESEARCH_WAYBACK_URL", archive.url(""))
    del site.routes["/pricing"]
    assert {entry["code"] for entry in cli.json("refresh")["unreachable"]} == {"archived_only"}
    assert not acme.cell("price").confirmed_at


def test_an_attached_copy_is_not_compared_with_the_live_page(cli, check, site, project):
    write_run()
    url = site.page("/account", "<p>Sign in to see your prices.</p>")
    (project / "saved.html").write_text(PRICING)
    cli.json("attach", url, "saved.html", "--item", "Acme")
    answer_everything(cli, url)
    assert [entry["code"] for entry in cli.json("refresh")["unreachable"]] == ["attached"] * 2
    assert (site.paths, check()) == ([], [])


def test_max_age_counts_from_the_research_and_spares_corrections(cli, check, site, monkeypatch):
    write_run(fields=[{**PRICE, "max_age": "30d"}, {**LICENCE, "max_age": "30d"}])
    answer_everything(cli, site.page("/pricing", PRICING))
    cli.json("set", "Acme", "licence", "GPL", "--why", "asked")
    travel(monkeypatch, days=20)
    assert fields_in(cli.json("refresh"), "unchanged") == ["price"]
    travel(monkeypatch, days=11)
    del site.routes["/pricing"]
    assert check(severity="warning") == ["expired"]
    [reopened] = cli.json("refresh", "--older-than", "1y")["reopened"]
    assert (reopened["field"], "max_age" in reopened["reason"]) == ("price", True)


def test_filters_and_shards_choose_the_cells(cli, site, monkeypatch):
    names = ["Acme", "Birch", "Cedar", "Dune"]
    write_run(items=names)
    for name in names:
        answer_everything(cli, site.page(f"/{name}", PRICING))
    site.requests.clear()
    assert cli.json("refresh", "--older-than", "7d")["unchanged"] == site.paths == []
    travel(monkeypatch, days=8)
    assert fields_in(cli.json("refresh", "--item", "birch", "--field", "price"), "unchanged") == ["price"]
    assert site.paths == ["/Birch"]
    assert len(cli.json("refresh", "--older-than", "7d")["unchanged"]) == 7
    shares = [cli.json("refresh", "--field", "price", "--shard", f"{k}/3")["unchanged"] for k in (1, 2, 3)]
    assert sorted(entry["item"] for share in shares for entry in share) == names


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1", "1/0", "a/b", ""])
def test_a_bad_shard_is_a_usage_error(cli, shard):
    write_run()
    assert cli.json("refresh", "--shard", shard, status=2)["error"]["code"] == "bad_shard"


def test_shards_are_about_even():
    items = [Item(f"item-{number}", "") for number in range(1000)]
    assert all(200 < sum(in_shard(item, k, 4) for item in items) < 300 for k in range(1, 5))


def test_a_cell_that_changes_during_the_fetch_is_not_clobbered(cli, acme, site):
    def correct_then_reply(request):
        correct(acme.run, acme.run.items[0], acme.run.fields[0], "$99", "invoice", "Finance")
        return acme.html.replace("25", "30")

    site.route("/pricing", correct_then_reply)
    reply = cli.json("refresh")
    assert (fields_in(reply, "skipped"), reply["reopened"]) == (["price"], [])
    assert acme.cell("price").value["amount"] == 99


def test_a_slow_host_with_many_pages_does_not_delay_another(cli, new_site):
    slow, quick = new_site(), new_site()
    urls = [slow.page(f"/{n}", PRICING) for n in range(WORKERS + 1)] + [quick.page("/", PRICING)]
    write_run(items=[f"Item {n}" for n in range(len(urls))])
    for url in urls:
        answer_everything(cli, url)
    quick_was_asked = threading.Event()
    slow.routes = {path: lambda _: PRICING if quick_was_asked.wait(20) else "" for path in slow.routes}
    quick.route("/", lambda _: quick_was_asked.set() or PRICING)
    assert len(cli.json("refresh")["unchanged"]) == 2 * len(urls)


def test_one_broken_result_does_not_stop_the_other_items(cli, site):
    run = write_run(items=["Acme", "Birch"])
    for _ in range(2):
        answer_everything(cli, site.page("/pricing", PRICING))
    (run.folder / "results/acme.json").write_text('{"format": 1, "id": "acme"')
    reply = cli.json("refresh", status=1)
    assert (len(reply["unchanged"]), len(reply["faults"])) == (2, 1)


def test_documents_are_read_again_only_where_the_user_has_agreed(cli, check, project):
    (project / "papers").mkdir()
    (contract := project / "papers/contract.html").write_text(PRICING)
    write_run(documents=["papers"])
    cli.json("documents", "--agree")
    answer_everything(cli, "doc://papers/contract.html")
    contract.write_text(PRICING.replace("25", "300"))
    cli.json("documents", "--revoke")
    assert {entry["code"] for entry in cli.json("refresh")["unreachable"]} == {"documents_not_agreed"}
    cli.json("documents", "--agree")
    assert fields_in(cli.json("refresh"), "reopened") == ["price"]
    assert check() == []
    assert "300" not in Agent.next(cli, "--web").brief


@pytest.mark.parametrize("page_is_gone", [False, True])
def test_a_newly_retracted_paper_is_flagged_and_fails_check(
    cli, check, site, new_site, monkeypatch, page_is_gone
):
    crossref, doi = new_site(allowed=False), "10.1000/tea"
    monkeypatch.setenv("DEEPRESEARCH_CROSSREF_URL", crossref.url(""))
    work = {"DOI": doi, "title": ["Tea"]}
    crossref.route(f"/works/{doi}", {"message": work})
    write_run()
    answer_everything(cli, site.route("/paper", f'<html><meta name="citation_doi" content="{doi}">{PRICING}'))
    assert (cli.json("refresh")["retracted"], check()) == ([], [])
    work["updated-by"] = [{"type": "retraction", "DOI": "10.1000/notice"}]
    if page_is_gone:
        site.routes.clear()
    assert fields_in(cli.json("refresh"), "retracted") == ["price", "licence"]
    assert check() == ["retracted_source"] * 2
    assert cli.json("refresh")["retracted"] == []


@pytest.mark.parametrize("tag", ["th", "td"])
def test_the_first_pair_in_a_list_of_names_and_values_heads_nothing(cli, check, site, tag):
    def publish(day):
        pairs = {"Updated": f"{day} May", "Starter": "$25 a month"}
        rows = "".join(f"<tr><{tag}>{name}</{tag}><td>{value}</td></tr>" for name, value in pairs.items())
        return site.page("/", f"<table>{rows}</table>")

    write_run(fields=[PRICE, "updated"])
    agent = Agent.next(cli)
    agent.call("fetch", url := publish(3))
    agent.record(
        price=cell({"amount": 25, "currency": "USD"}, url, "$25"), updated=cell("3 May", url, "3 May")
    )
    publish(9)
    reply = cli.json("refresh")
    assert (fields_in(reply, "reopened"), fields_in(reply, "unchanged")) == (["updated"], ["price"])
    assert check() == []
