import json

import pytest

from deepresearch.model.cell import TEXT_ADDED, Cell, Doubt
from deepresearch.model.plan import Field
from deepresearch.runs.results import read_result, write_result
from deepresearch.runs.run import Run
from deepresearch.tickets.review.readings import readings_agree, typed_reading
from support.agent import PRICE_VALUE, Agent, cell
from support.plans import PRICE, write_run

PAGE = """<h1>Acme</h1><p>This project is no longer maintained.</p>
<h2>Plans</h2><p>Starter costs $25 a month and Pro costs $90 a month.</p>
<h2>Features</h2><p>Backups run each night.</p><p>Acme is made in Oslo.</p>"""
FIELDS = [PRICE, {"name": "backups", "type": "boolean"}, {"name": "city"}]


@pytest.fixture
def url(site):
    return site.page("/acme", PAGE)


@pytest.fixture
def run(cli, site, url):
    run = write_run(items=[{"name": "Acme", "url": site.url("/")}], fields=FIELDS)
    agent = Agent.next(cli)
    agent.call("fetch", url)
    agent.record(
        price=cell(PRICE_VALUE, url, "Starter costs $25", note="SECRET note"),
        backups=cell(True, url, "Backups run", caveat="SECRET caveat"),
        city=cell("Oslo", url, "made in Oslo", note="SECRET too"),
    )
    agent.call("finish")
    return run


def reader(cli):
    return Agent.next(cli, "--blind", command="review")


def answer(agent, field, status=0, **given):
    entry = {"cell": agent.fields.index(f"Acme: {field}") + 1, "reason": "So it reads.", **given}
    return agent.call("verdict", status=status, verdicts=[entry])


def stored(run, field):
    return read_result(run, run.items[0]).cell(field)


def research_backups_again(cli, url, value):
    agent = Agent.next(cli)
    assert agent.fields == ["backups"] and "Read as no. So it reads." in agent.brief
    assert "don't drop it" in agent.brief
    agent.record(backups=cell(value, url, "Backups run each night"))
    agent.call("finish")


def test_a_blind_brief_has_the_pages_words_and_none_of_the_researchers(cli, run):
    result = read_result(run, run.items[0])
    result.cells["price"] = result.cell("price").with_doubt(Doubt("other_column", "SECRET doubt"))
    write_result(run, run.items[0], result)
    agent = reader(cli)
    brief = agent.brief
    assert agent.fields[0] == "Acme: price"
    assert "Under: Acme > Plans\nContext: Starter costs $25 a month and Pro costs $90 a month." in brief
    assert brief.count("This project is no longer maintained.") == 1
    assert "SECRET" not in brief and "Quote:" not in brief
    assert [line for line in brief.splitlines() if line.startswith("Value:")] == ["Value: Oslo"]


def test_the_same_reading_confirms_a_cell_and_check_counts_it(cli, run):
    agent = reader(cli)
    answer(agent, "price", value="$25/month")
    answer(agent, "city", verdict="supported")
    assert [stored(run, name).trust for name in ("price", "city", "backups")] == ["confirmed"] * 2 + [
        "quoted"
    ]
    assert cli("check", "--min-confirmed", "66%").status == 0
    failed = cli("check", "--min-confirmed", "0.7")
    assert failed.status == 1 and "2 of 3 answers confirmed" in failed.out + failed.err


def test_a_reader_can_neither_just_agree_nor_guess_twice(cli, run):
    agent = reader(cli)
    assert answer(agent, "backups", 1, verdict="supported")["refused"][0]["code"] == "bad_verdict"
    assert answer(agent, "backups", 1, value="perhaps")["refused"][0]["code"] == "wrong_type"
    answer(agent, "backups", value=False)
    assert answer(agent, "backups", 1, value=True)["refused"][0]["code"] == "already_judged"


def test_a_cell_that_still_differs_after_one_more_research_is_doubted_with_both_readings(cli, run, url):
    answer(reader(cli), "backups", value=False)
    assert stored(run, "backups").status == "open"
    research_backups_again(cli, url, True)
    assert stored(run, "backups").trust == "doubted"
    answer(reader(cli), "backups", value=False)
    backups = stored(run, "backups")
    assert (backups.value, backups.trust) == (True, "doubted")
    readings = "The researcher read yes, and a second reader read no."
    assert readings in cli("report", "--output", "-").out
    assert readings in cli("summary", "--cells").out
    assert cli.json("next")["tickets"] == cli.json("review", "--blind")["tickets"] == []
    assert cli("check").status == 0


@pytest.mark.parametrize("value", [True, False])
def test_agreement_after_one_more_research_confirms(cli, run, url, value):
    answer(reader(cli), "backups", value=False)
    research_backups_again(cli, url, value)
    answer(reader(cli), "backups", value=value)
    assert stored(run, "backups").trust == "confirmed"


def test_a_reader_who_finds_no_answer_reopens_the_cell(cli, run):
    answer(reader(cli), "price", value=None)
    assert "Found no answer in the text" in stored(run, "price").reason


def test_a_reading_of_the_stored_passage_does_not_settle_what_a_refresh_found(cli, run):
    result = read_result(run, run.items[0])
    result.cells["price"] = result.cell("price").with_doubt(Doubt(TEXT_ADDED, "The page has new text."))
    write_result(run, run.items[0], result)
    assert "Acme: price" not in reader(cli).fields


def test_the_summarys_writer_is_shown_caveats_and_trust(cli, run):
    answer(reader(cli), "backups", value=True)
    assert "[[Acme: backups]] yes (caveat: SECRET caveat) [confirmed]" in cli("summary", "--cells").out


def test_new_plans_are_reviewed_and_older_ones_are_not(cli, project):
    cli("new", "Databases")
    [outline] = project.rglob("outline.yaml")
    assert Run(outline.parent).outline.execution.review is True
    assert not write_run().outline.execution.review


def test_a_figure_that_was_worked_out_may_be_rounded_or_given_as_the_page_has_it():
    field = Field("memory", type="number", unit="MB")
    assert readings_agree(field, Cell(status="answered", value=2048, original="2 GB"), 2000)
    assert readings_agree(field, Cell(status="inferred", value=16.6667, formula="200 / 12"), 16.67)
    assert not readings_agree(field, Cell(status="inferred", value=16.6667, formula="200 / 12"), 18)


def usd(amount, per=""):
    return {"amount": amount, "currency": "USD", "per": per}


@pytest.mark.parametrize(
    ("kind", "value", "same", "other"),
    [
        ("boolean", False, ["no", False], [True, None]),
        ("enum", "MIT", ["mit"], ["BSD", ["MIT", "BSD"]]),
        ("enum", "MIT AND BSD", [["BSD", "MIT"]], ["MIT", "MIT OR BSD"]),
        ("number", 2000, [2000.0, "2,000", "2 GB"], [2001, -2000, "unlimited"]),
        ("number", 9.99, ["9.99 MB"], [10]),
        ("number", "unlimited", ["Unlimited"], ["none", 0]),
        (
            "money",
            usd(20, "month"),
            ["$20 monthly", usd(240, "year")],
            [usd(20, "year"), usd(20), "€20/month"],
        ),
        (
            "money",
            usd(8, "user/month"),
            [usd(8, "seat per month")],
            [usd(8, "month"), usd(8, "project/month")],
        ),
        ("money", usd(3, "1M tokens"), [usd(3, "million input tokens")], [usd(3, "1K tokens")]),
        ("money", usd(99, "one-time"), [usd(99)], [usd(99, "month")]),
        ("money", usd(0, "month"), ["free"], ["none", usd(1, "month")]),
        ("date", "2026-03", ["March 2026", "2026-03-05"], ["2026", "2026-04"]),
        ("version", "3.10", ["v3.10", "3.10.0"], ["3.1", "3.10.1", "3.10-rc1"]),
    ],
)
def test_two_readings_agree_when_they_mean_the_same(kind, value, same, other):
    field = Field("fact", type=kind, options=("MIT", "BSD"), unit="MB" if kind == "number" else "")
    answered = Cell(status="answered", value=value)
    agreeing = [
        given for given in same + other if readings_agree(field, answered, typed_reading(field, given))
    ]
    assert json.dumps(agreeing) == json.dumps(same)


@pytest.mark.parametrize(
    ("page", "caveat"),
    [
        ("<p>Backups are experimental.</p>", "experimental"),
        ("<h2>Enterprise only</h2><p>Backups are kept.</p>", "Enterprise only"),
        ("<p>Backups are only available on the Team plan, as of May.</p>", "only available on the Team plan"),
    ],
)
def test_a_yes_that_a_reader_confirms_keeps_the_limit_that_its_page_gives(cli, site, page, caveat):
    run = write_run(fields=[{"name": "backups", "type": "boolean"}])
    agent = Agent.next(cli)
    agent.call("fetch", url := site.page("/", page))
    assert agent.record(backups=cell(True, url, "Backups are"))["doubts"][0]["code"] == "limited"
    agent.call("finish")
    answer(reader(cli), "backups", value=True)
    assert (stored(run, "backups").caveat, stored(run, "backups").trust) == (caveat, "confirmed")
    assert cli("check").status == 0
