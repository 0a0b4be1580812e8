"""What is known before anything is spent, each role's model, and a session's turns."""

import pytest

from deepresearch.hosts.table import HOSTS
from deepresearch.runs.ledger import Usage, read_attempts
from support.agent import PRICING, Agent, answer_everything, travel
from support.plans import write_run
from support.site import Reply

NAMES = [f"Item {number}" for number in range(6)]


@pytest.fixture(autouse=True)
def outside_any_host(monkeypatch):
    for host in HOSTS.values():
        monkeypatch.delenv(host.variable, raising=False)


@pytest.fixture
def url(site):
    return site.page("/pricing", PRICING)


def estimate(cli, *arguments):
    return cli.json("plan", *arguments)["estimate"]


def test_the_approval_screen_has_the_criteria_and_an_estimate_that_names_its_basis(cli):
    criteria = {"must": ["price <= 30 USD per month"], "prefer": [{"field": "price", "best": "low"}]}
    write_run(items=NAMES, criteria=criteria)
    text, first = cli("plan").out, estimate(cli)
    assert "price <= 30 USD per month" in text and "low price" in text and first["basis"] in text
    assert (first["source"], first["cost_usd"]) == ("measured", None)
    assert 0 < first["minutes"][0] < first["minutes"][1]
    tokens = [estimate(cli, "--depth", depth)["tokens"][1] for depth in ("standard", "deep")]
    assert first["tokens"][1] == tokens[0] < tokens[1]


def test_reported_usage_prices_the_rest_of_a_run_and_then_the_next_run(cli, url):
    run = write_run(items=NAMES)
    answer_everything(cli, url)
    assert estimate(cli)["source"] == "run" and estimate(cli)["cost_usd"] is None
    read_attempts(run, run.items[0].id)[0].add(Usage("claude", 120, "small", 9000, 1000, 0.5))
    write_run("second", items=NAMES)
    for name, source, items in (("demo", "run", 5), ("second", "project", 6)):
        found = estimate(cli, name)
        assert found["source"] == source and "small" in found["basis"]
        for key, likely in (("tokens", items * 10_000), ("cost_usd", items * 0.5), ("minutes", items / 2)):
            assert likely / 2 <= found[key][0] < likely < found[key][1] <= likely * 2


def test_a_finished_run_has_only_its_review_left(cli, url):
    write_run()
    answer_everything(cli, url)
    assert estimate(cli)["tokens"] == [0, 0]
    write_run(execution={"review": True})
    assert estimate(cli)["tokens"][0] > 0


def test_the_estimate_allows_for_the_cells_that_review_sends_back(cli):
    def turns(review):
        write_run(items=NAMES, execution={"review": review})
        return estimate(cli)["session_tokens"]

    # Research takes the lead six calls. Review and the second try each add two.
    assert turns(True) / turns(False) == pytest.approx(10 / 6, abs=0.05)


def test_a_long_plan_is_offered_screening_and_an_unattended_run(cli):
    write_run(items=[f"Item {number}" for number in range(30)])
    assert "screen: true" in (text := cli("plan").out) and "--max-cost" in text


@pytest.mark.parametrize(("host", "model"), [("claude", "sonnet"), ("copilot", None), ("codex", None)])
def test_a_new_plan_researches_with_the_middle_model_only_where_it_exists(cli, monkeypatch, host, model):
    monkeypatch.setenv(HOSTS[host].variable, "1")
    cli.json("new", "Demo")
    cli.json("add", "item", "Acme")
    cli.json("add", "field", "price")
    for command in ("next", "discover"):
        assert [entry["model"] for entry in cli.json(command)["launch"]] == [model]
    assert ("research: sonnet" in cli("plan").out) == bool(model)


@pytest.mark.parametrize("models", [{"research": "--help"}, {"reserch": "small"}, {"lead": "x"}, "small"])
def test_a_mistake_in_the_models_is_named(cli, models):
    write_run(execution={"models": models})
    assert "outline.yaml" in cli("plan").err


def test_a_session_gets_all_the_research_then_the_review_then_the_redo(cli, url):
    models = {"research": "small", "review": "careful"}
    write_run(items=NAMES, execution={"review": True, "models": models})
    turn = cli.json("next", "--session")
    assert [entry["model"] for entry in turn["launch"]] == ["small"] * len(NAMES)
    assert cli.json("next", "--session")["launch"] == []
    for _ in NAMES:
        answer_everything(cli, url, "--reclaim")
    turn = cli.json("next", "--session", "--reclaim")
    assert (turn["stage"], [entry["model"] for entry in turn["launch"]]) == ("review", ["careful"])
    assert turn["progress"].startswith("12 of 12 cells done, with 0 searches and")
    reader = Agent(cli, turn["tickets"][0])
    reader.call("verdict", verdicts=[{"cell": 1, "value": None, "verdict": "unsupported", "reason": "No."}])
    assert [entry["model"] for entry in cli.json("next", "--session")["launch"]] == [None]


def test_a_session_keeps_to_the_plans_batch_size_and_names_agents_that_went_quiet(cli, monkeypatch):
    write_run(items=NAMES, execution={"batch_size": 2})
    assert len(cli.json("next", "--session")["launch"]) == 2
    travel(monkeypatch, hours=1)
    assert cli.json("next", "--session")["progress"].endswith("Gone quiet: Item 0, Item 1.")


@pytest.mark.parametrize(
    ("plan", "warning"),
    [
        ({"criteria": {"must": ["prise <= 30 USD per month"]}}, "can't be used"),
        ({"fields": [{"name": "price", "sources": "primary"}]}, "no `url` or `sites`"),
        ({"execution": {"modules": ["no-such-module"]}}, "no-such-module"),
    ],
)
def test_what_would_spoil_the_research_is_said_before_the_plan_is_approved(cli, plan, warning):
    write_run(**plan)
    shown = cli("plan")
    assert shown.status == 0 and warning in shown.err


def test_what_the_scout_spent_counts_as_spent(cli, searxng):
    write_run()
    Agent.next(cli, command="discover").call("search", "vector databases")
    assert "Spent: 1 search, 0 fetches" in cli("status").out
    assert "with 1 search and 0 fetches" in cli.json("next", "--session")["progress"]


def test_a_session_that_takes_no_tickets_is_still_told_how_much_research_is_left(cli):
    write_run(execution={"review": True})
    turn = cli.json("next", "--session", "--count", 0)
    assert (turn["stage"], turn["remaining"]) == ("research", 1)


def test_the_reviews_of_a_sessions_shard_have_a_ledger_of_their_own(cli, url):
    run = write_run(execution={"review": True})
    answer_everything(cli, url)
    assert cli.json("next", "--session", "--shard", "1/1")["stage"] == "review"
    assert [folder.name for folder in run.folder.glob("ledger/_*")] == ["_review-1-of-1"]


@pytest.mark.parametrize("command", [("next", "--session"), ("run", "--host", "none")])
def test_a_cell_that_review_passes_over_is_named(cli, site, url, command):
    write_run(execution={"review": True})
    answer_everything(cli, url)
    site.route("/pricing", Reply("Gone", 410))
    cli("refresh")
    assert cli(*command).err.count("Not reviewed, since their sources disagree or are gone") == 1


def test_a_reviewer_that_went_quiet_is_named(cli, url, monkeypatch):
    write_run(execution={"review": True})
    answer_everything(cli, url)
    cli.json("next", "--session")
    assert "Reviewers: 1 working, 0 quiet." in cli("status").out
    travel(monkeypatch, hours=1)
    assert cli.json("next", "--session")["progress"].endswith("Gone quiet: 1 reviewer.")
