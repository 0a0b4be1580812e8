import shlex
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from deepresearch.runs.run import Run
from support.agent import PRICING, Agent, answer_everything, price_cell
from support.plans import write_run
from support.site import Reply

DIRECTORY = {"Stores": ["Acme", "Bolt"], "Indexes": ["Cog"], "Clients": ["Dial"], "Tools": ["Edge"]}


def member(name, url, **more):
    return {"name": name, "evidence": [{"url": url, "quote": f"{name} is listed here"}], **more}


def start_sweep(cli, site, *flags):
    cli.json("new", "Vector tools")
    urls = {
        category: site.page(f"/{category}", "".join(f"<p>{name} is listed here.</p>" for name in names))
        for category, names in DIRECTORY.items()
    }
    agent = Agent.next(cli, "--goal", "enumerate", *flags, command="discover")
    agent.call("fetch", site.page("/", "".join(f'<p><a href="{u}">{c}</a></p>' for c, u in urls.items())))
    agent.call("propose", categories=[{"name": category, "urls": [url]} for category, url in urls.items()])
    return agent, urls


def test_the_scouts_proposals_reach_the_plan_only_when_accepted(cli):
    run = write_run()
    scout = Agent.next(cli, command="discover")
    assert "Acme (no site yet)" in scout.brief
    assert scout.error("record", cells={"price": {}}) == "verb_not_allowed"
    scout.call(
        "propose",
        items=[{"name": "acme", "url": "https://acme.example/"}, {"name": "Bolt"}, {"name": "Cog"}],
        fields=[{"name": "Max dimensions", "description": "Largest vector", "type": "number"}],
    )
    offered = cli.json("proposals")["proposals"]
    assert [(proposal["number"], proposal["kind"]) for proposal in offered] == [
        (1, "sites"),
        (2, "item"),
        (3, "item"),
        (4, "field"),
    ]
    assert len(Run(run.folder).items) == 1
    cli.json("accept", "--only", "1,2,4")
    after = Run(run.folder)
    assert [(item.name, item.url) for item in after.items] == [
        ("Acme", "https://acme.example/"),
        ("Bolt", ""),
    ]
    assert after.fields[-1].name == "max_dimensions"
    assert [proposal["number"] for proposal in cli.json("proposals")["proposals"]] == [3]


def test_a_discover_ticket_keeps_what_it_spent_when_reclaimed(cli, searxng):
    write_run()
    Agent.next(cli, "--searches", 1, command="discover").call("search", "vector databases")
    assert cli.json("discover", status=1)["error"]["code"] == "ticket_out"
    assert (
        Agent.next(cli, "--reclaim", command="discover").error("search", "more", status=3) == "budget_spent"
    )


def test_a_sweep_on_too_small_a_budget_names_exactly_the_categories_that_it_missed(cli, site):
    agent, urls = start_sweep(cli, site, "--fetches", 3)
    for category, names in DIRECTORY.items():
        if cli("item", "fetch", agent.ticket, urls[category]).status == 0:
            agent.call("propose", category=category, items=[member(name, urls[category]) for name in names])
    agent.call("finish")
    made = cli.json("catalog")
    assert made["missed"] == ["Clients", "Tools"]
    text = Path(made["file"]).read_text("utf-8")
    assert [line for line in text.splitlines() if "Not reached" in line] == [
        "## Not reached: Clients",
        "## Not reached: Tools",
    ]
    assert "The budget ran out (0/20 searches, 3/3 fetches)" in text
    outline = yaml.safe_load(Path(made["file"]).with_name("outline.yaml").read_text("utf-8"))
    assert [item["name"] for item in outline["items"]] == ["Acme", "Bolt", "Cog"]
    assert cli.json("catalog")["added"] == 0


def test_a_category_with_no_listing_page_of_its_own_is_not_reached(cli, site):
    cli.json("new", "Vector tools")
    agent = Agent.next(cli, "--goal", "enumerate", command="discover")
    agent.call("fetch", url := site.page("/readme", "<p>Acme is listed here.</p><p>Cog is listed here.</p>"))
    agent.call(
        "propose",
        categories=[{"name": name, "urls": [f"{url}#{name}"]} for name in ("Stores", "Clients")],
        items=[member("Acme", url, category="Stores"), member("Cog", url, category="Indexes")],
    )
    agent.call("finish")
    made = cli.json("catalog")
    assert [category["state"] for category in made["categories"]] == ["partly", "missed", "partly"]
    text = Path(made["file"]).read_text("utf-8")
    assert "in full: 0 of the 3" in text and "No search was made" in text


def test_one_page_at_two_addresses_and_a_search_for_another_word_reach_nothing(cli, site, searxng):
    cli.json("new", "Languages")
    agent = Agent.next(cli, "--goal", "enumerate", command="discover")
    urls = {name: site.page(f"/{name}", "<p>Acme is listed here.</p>") for name in ("Go", "Rust")}
    for url in urls.values():
        agent.call("fetch", url)
    agent.call("search", "google for rust tools")
    agent.call("propose", categories=[{"name": name, "urls": [url]} for name, url in urls.items()])
    assert [category["state"] for category in cli.json("catalog")["categories"]] == ["missed", "partly"]


def test_the_categories_that_a_sweep_left_are_swept_side_by_side(cli, site):
    first, urls = start_sweep(cli, site)
    first.call("fetch", urls["Stores"])
    assert cli.json("discover", "--each-category", status=1)["error"]["code"] == "ticket_out"
    first.call("finish")
    agents = [Agent(cli, ticket) for ticket in cli.json("discover", "--each-category")["tickets"]]
    assert [agent.fields for agent in agents] == [["Indexes"], ["Clients"], ["Tools"]]
    assert "Clients; Tools" in agents[0].brief.partition("Leave these to other agents")[2]
    for agent in agents:
        [category] = agent.fields
        agent.call("fetch", urls[category])
        agent.call("propose", category=category, items=[member(DIRECTORY[category][0], urls[category])])
    agents[-1].call("finish")
    assert cli.json("status")["discovery"]["working"]
    made = cli.json("catalog")
    assert made["items"] == 3 and {category["state"] for category in made["categories"]} == {"reached"}
    assert cli.json("discover", "--each-category")["tickets"] == []


def test_only_sweeps_of_different_categories_are_out_together(cli):
    cli.json("new", "Vector tools")
    sweep = ("discover", "--goal", "enumerate", "--category")
    cli.json(*sweep, "Stores")
    cli.json(*sweep, "Clients")
    assert cli.json(*sweep, "stores", status=1)["error"]["code"] == "ticket_out"


def test_a_session_gets_no_more_rounds_of_a_question_than_its_depth_allows(cli, site):
    write_run(items=["What is Acme?", "What is Bolt?"], question="Which is cheaper?")
    answer_everything(cli, site.page("/pricing", PRICING))
    follow_up = ("discover", "--goal", "question")
    agent = Agent(cli, cli.json(*follow_up)["tickets"][0])
    assert "$25" in agent.brief
    reply = agent.call("propose", status=1, items=[{"name": f"Question {number}"} for number in range(5)])
    assert [refusal["code"] for refusal in reply["refused"]] == ["too_many"]
    agent.call("finish")
    cli.json("accept", "--all")
    assert cli.json(*follow_up)["tickets"] == []
    assert len(cli.json(*follow_up, "--depth", "deep")["tickets"]) == 1


def test_a_blocked_category_and_an_early_stop_each_give_their_own_reason(cli, site):
    agent, urls = start_sweep(cli, site)
    site.route("/Stores", Reply("Forbidden", 403))
    agent.error("fetch", urls["Stores"])
    agent.call("finish")
    reasons = {category["name"]: category["reason"] for category in cli.json("catalog")["categories"]}
    assert "403" in reasons["Stores"]
    assert "stopped with budget left" in reasons["Tools"]


def test_an_enumerated_item_needs_a_quote_that_names_it_and_aliases_merge(cli, site):
    agent, urls = start_sweep(cli, site)
    page = urls["Stores"]
    agent.call("fetch", page)
    items = [
        {"name": "Zed"},
        member("Zed", page),
        {**member("Acme", page), "name": "Zed"},
        member("Acme", page),
        {**member("Acme", page), "name": "Acme Cloud", "aliases": ["ACME"]},
    ]
    reply = agent.call("propose", status=1, items=items)
    assert [refusal["code"] for refusal in reply["refused"]] == [
        "no_evidence",
        "quote_not_found",
        "name_not_in_quote",
    ]
    [merged] = cli.json("proposals")["proposals"]
    assert (merged["name"], merged["keys"]["aliases"]) == ("Acme", ["Acme Cloud"])


def test_a_module_is_tried_on_the_same_questions_and_compared_side_by_side(cli, site, searxng):
    write_run("probe", execution={"modules": ["general-web"], "depth": "quick"})
    url = site.page("/pricing", PRICING)
    baseline = Agent.next(cli)
    baseline.call("search", "acme")
    baseline.call("fetch", url)
    baseline.record(price=price_cell(url), licence={"status": "not_found"})
    tester = Agent.next(cli, "--goal", "sources", command="discover")
    assert site.host in tester.brief
    searxng.results.append({"url": url, "title": "Prices", "content": ""})
    tester.call("search", "acme", "--site", site.host)
    assert cli.json("compare", "probe")["sites"] == [
        {"site": site.host, "cells": 1, "ways": [f"search with site={site.host}: 1 results"]}
    ]
    Path("shops.md").write_text(f"---\nsources: [{site.host}]\n---\nUse for shops.\n")
    cli.json("modules", "add", "shops", "--file", "shops.md", "--when", "shops")
    second = cli.json("compare", "probe", "--with", "shops")["run"]
    assert cli.json("compare", "probe", second)["second_wins"] is None
    assert url not in Agent.next(cli, second).brief
    answer_everything(cli, url, second, "--reclaim")
    compared = cli.json("compare", "probe", second)
    assert [(score["answered"], score["fetches"]) for score in compared["runs"]] == [(1, 1), (2, 1)]
    assert compared["second_wins"]


def test_a_module_is_tried_with_the_first_runs_settings_and_screening_leaves_nothing_open(cli, site):
    execution = {"screen": True, "search": "host", "batch_size": 2, "fetches": 0, "time_range": "2025"}
    criteria = {"must": ["price <= 20 USD per month"]}
    first = write_run(purpose="To buy one", criteria=criteria, execution=execution)
    second = Run(Path(cli.json("compare", "demo", "--with", "general-web")["folder"]))
    assert second.outline.execution == replace(
        first.outline.execution, modules=("general-web",), recall=False, review=False
    )
    assert (second.outline.criteria, second.outline.purpose) == (first.outline.criteria, "To buy one")
    url = site.page("/pricing", PRICING)
    for run in (first, second):
        agent = Agent.next(cli, run.name, "--fetches", 1)
        agent.call("fetch", url)
        agent.record(price=price_cell(url))
    assert cli.json("compare", first.name, second.name)["second_wins"] is False


def test_a_question_is_saved_word_for_word_and_asked_again_finds_its_run(cli):
    question = 'Is  "3.10": NO > $5?\n# 是吗'
    made = cli.json("question", "-", stdin=question + "\n")
    assert Run(Path(made["folder"])).outline.question == question
    assert cli.json("question", "-", stdin=question) == made
    assert cli.json("question", "-", stdin=question + "!")["run"] != made["run"]


def test_a_sweep_is_shown_the_address_of_every_category_in_a_directory(cli, site):
    cli.json("new", "Vector tools")
    urls = [site.url(f"/c/{n}") for n in range(40)]
    front = site.page("/", "".join(f'<p><a href="{url}">Category {n}</a></p>' for n, url in enumerate(urls)))
    agent = Agent.next(cli, "--goal", "enumerate", command="discover")
    assert [link["url"] for link in agent.call("fetch", front)["links"]] == urls


@pytest.mark.parametrize("command", [("accept", "--all"), ("catalog",)])
def test_items_that_enter_the_plan_show_in_the_index(cli, site, command):
    run = write_run()
    agent = Agent.next(cli, "--goal", "enumerate", command="discover")
    agent.call("fetch", url := site.page("/list", "<p>Bolt is a vector database.</p>"))
    agent.call("propose", items=[{"name": "Bolt", "evidence": [{"url": url, "quote": "Bolt is a vector"}]}])
    cli.json(*command)
    assert "· 2 items ·" in (run.root / "INDEX.md").read_text("utf-8")


def test_a_makers_products_stay_apart_though_they_share_a_home_page(cli, site):
    agent, _ = start_sweep(cli, site)
    names = ["Acme Store", "Acme Queue", "Acme Store DB"]
    page = site.page("/list", "".join(f"<p>{name} is listed here.</p>" for name in names))
    agent.call("fetch", page)
    agent.call("propose", items=[member(name, page) | {"url": "https://acme.example/"} for name in names])
    assert [proposal["name"] for proposal in cli.json("proposals")["proposals"]] == names[:2]


def test_a_sweep_can_be_watched_before_there_are_items_or_fields(cli, site):
    agent, _ = start_sweep(cli, site, "--fetches", 3)
    now = cli.json("status")["discovery"]
    assert (now["goal"], now["working"], now["budget"]) == ("enumerate", True, "0/20 searches, 1/3 fetches")
    agent.call("finish")
    assert "1/3 fetches; finished" in cli("status", "--watch").out


def test_names_that_differ_only_in_width_or_punctuation_are_one_proposal(cli):
    write_run()
    names = ["Bolt DB", "\uff22\uff4f\uff4c\uff54-db.", "C", "C++", "C#"]
    Agent.next(cli, command="discover").call("propose", items=[{"name": name} for name in names])
    offered = cli.json("proposals")["proposals"]
    assert [proposal["name"] for proposal in offered] == ["Bolt DB", "C", "C++", "C#"]


@pytest.mark.parametrize(("text", "code"), [('{"format": 2}', "newer_format"), ("{", "bad_proposals")])
def test_proposals_that_are_newer_or_damaged_are_not_read_as_none(cli, text, code):
    (write_run().folder / "proposals.json").write_text(text)
    assert cli.json("proposals", status=2)["error"]["code"] == code


def test_the_command_that_starts_an_enumeration_can_be_pasted_whatever_the_runs_name(cli):
    write_run("my tools")
    message = cli.json("catalog", status=2)["error"]["message"]
    _, *arguments = shlex.split(message.split("`")[1])
    assert cli.json(*arguments)["tickets"][0]["item"] == "my tools"
