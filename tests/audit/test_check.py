import json
import random
import re
import shlex
import shutil
from pathlib import Path

import pytest
from msgspec import structs

from deepresearch.model.plan import DEPTHS
from deepresearch.runs.ledger import Fetch, Search, Usage, read_attempt, read_attempts, start_attempt
from deepresearch.runs.results import read_result, write_result
from support.agent import PRICING, Agent, answer_everything, cell, price_cell, travel
from support.folders import snapshot, write_folder
from support.git import git
from support.plans import LICENCE, PRICE, write_run


def reseal(acme, name, evidence=None, **changes):
    """Forge a cell together with its seal, so that only the other checks are left to catch it."""
    item = acme.run.items[0]
    result, old = read_result(acme.run, item), acme.cell(name)
    pieces = tuple(structs.replace(piece, **(evidence or {})) for piece in old.evidence)
    result.put(acme.run.field_set.field(name), structs.replace(old, evidence=pieces, **changes))
    write_result(acme.run, item, result)


def test_an_honest_run_is_clean_and_nothing_is_written_or_sent(cli, acme, site, project):
    cli("report")
    before, asked = snapshot(project), len(site.requests)
    assert cli.json("check", "--require-pages", "--min-answered", "100%", "--max-age", "1d") == {
        "findings": []
    }
    assert (snapshot(project), len(site.requests)) == (before, asked)


def test_a_path_with_no_run_fails(cli, acme, project):
    (project / "empty").mkdir()
    assert cli.json("check", "empty", status=2)["error"]["code"] == "no_run"


def mutated(text, rng):
    at = rng.choice([at for at, character in enumerate(text) if character.isalnum()])
    return (
        text[:at] + rng.choice([letter for letter in "bkqz37" if letter != text[at].lower()]) + text[at + 1 :]
    )


def alter(acme, kind, rng):
    name = rng.choice(["price", "licence", "sso"])
    if kind == "value":
        value = {"price": {"amount": rng.randint(26, 99), "currency": "USD"}, "licence": "GPL", "sso": False}
        acme.edit(lambda cells: cells[name].update(value=value[name]))
    elif kind == "page":
        [page] = (acme.run.folder / "pages").iterdir()
        page.write_text(mutated(page.read_text("utf-8"), rng), "utf-8")
    elif kind == "ledger":
        lines = acme.ledger.read_text("utf-8").splitlines()
        at = rng.randrange(len(lines) - 1)
        lines[at : at + 1] = rng.choice([[], [mutated(lines[at], rng)], [lines[at]] * 2])
        acme.ledger.write_text("\n".join(lines) + "\n", "utf-8")
    else:
        old = getattr(acme.cell(name).evidence[0], kind)
        acme.edit(lambda cells: cells[name]["evidence"][0].update({kind: mutated(old, rng)}))


@pytest.mark.parametrize("kind", ["value", "quote", "context", "url", "fetched_at", "page", "ledger"])
def test_every_seeded_alteration_is_caught(check, acme, kind, monkeypatch):
    travel(monkeypatch, hours=1)
    honest = snapshot(acme.run.folder)
    for seed in range(20):
        alter(acme, kind, random.Random(seed))
        assert check(), seed
        for path, content in honest.items():
            path.write_bytes(content)
    assert check() == []


@pytest.mark.parametrize(
    ("forgery", "code"),
    [
        ({"value": {"amount": 19, "currency": "USD", "per": "month"}}, "value_not_in_quote"),
        ({"value": "cheap"}, "wrong_type"),
        ({"evidence": {"quote": "Starter costs $25 a month flat"}}, "quote_not_found"),
        ({"evidence": {"context": "For life, Starter costs $25 a month."}}, "context_altered"),
        ({"evidence": {"url": "https://acme.example/"}}, "page_not_fetched"),
        ({"evidence": {"page": "../../x"}}, "page_not_fetched"),
        ({"evidence": {"rung": "attached"}}, "page_not_fetched"),
        ({"confirmed_at": "2099-01-01T00:00:00Z"}, "not_confirmed"),
        ({"attempt": None}, "missing_ledger"),
    ],
)
def test_a_forgery_with_a_matching_seal_is_still_caught(check, acme, forgery, code):
    reseal(acme, "price", **forgery)
    assert check() == [code]


def test_a_flipped_yes_shows_on_its_cells_line_and_dropping_the_seal_doesnt_help(cli, check, acme):
    acme.edit(lambda cells: cells["sso"].update(value=False))
    [finding] = cli.json("check", status=1)["findings"]
    assert finding["code"] == "cell_edited"
    assert '"sso"' in acme.result.read_text("utf-8").splitlines()[finding["line"] - 1]
    acme.edit(lambda cells: cells["sso"].pop("seal"))
    assert check() == ["not_sealed"]


def test_a_field_named_like_a_key_of_a_cell_gets_its_own_line(cli, site):
    run, url = write_run(fields=[PRICE, "value"]), site.page("/pricing", PRICING)
    agent = Agent.next(cli)
    agent.call("fetch", url)
    agent.record(price=price_cell(url), value=cell("open", url, "the MIT licence"))
    path = run.folder / "results" / "acme.json"
    path.write_text(text := path.read_text("utf-8").replace('"open"', '"shut"'), "utf-8")
    [finding] = cli.json("check", status=1)["findings"]
    assert text.splitlines()[finding["line"] - 1] == '    "value": {'


def test_a_page_that_no_cell_cites_is_hashed_too(cli, check, site):
    run = write_run()
    Agent.next(cli).call("fetch", site.page("/pricing", PRICING))
    [page] = (run.folder / "pages").iterdir()
    page.write_text("Something else.")
    assert check() == ["page_altered"]


def test_without_pages_quotes_are_checked_against_their_context_and_it_says_so_once(check, acme):
    shutil.rmtree(acme.run.folder / "pages")
    assert (check(), check(severity="warning")) == ([], ["excerpts_only"])
    assert check("--require-pages") == ["pages_missing"]
    reseal(acme, "licence", evidence={"quote": "under the GPL licence"})
    assert check() == ["quote_not_found"]


@pytest.mark.parametrize("with_pages", [True, False])
def test_a_checkout_with_converted_line_ends_gives_the_same_result(cli, check, acme, tmp_path, with_pages):
    (acme.run.folder / "summary.md").write_text("Acme costs $25\na month [[Acme: price]].\n", "utf-8")
    cli("report")
    git("init")
    git("add", ".", *["--force"] * with_pages)
    git("commit", "-m", "Research")
    git("clone", "-c", "core.autocrlf=true", ".", clone := tmp_path / "clone")
    for name in ("ledger/acme/1.jsonl", "results/acme.json", "report.md"):
        assert b"\r\n" in (clone / "research/demo" / name).read_bytes()
    assert check(clone) == []
    assert check(clone, severity="warning") == ([] if with_pages else ["excerpts_only"])


def test_a_missing_ledger_is_one_error(check, acme):
    acme.ledger.unlink()
    assert check() == ["missing_ledger"]


def test_a_ledger_missing_between_two_others_is_an_error(cli, check, acme):
    cli("refresh")
    cli("refresh")
    sorted(acme.ledger.parent.iterdir(), key=lambda path: int(path.stem))[1].unlink()
    assert "missing_ledger" in check()


@pytest.mark.parametrize("torn", [b'{"event":"fetch","slot":2,"url":"ht', b"{", b"\0\0\0"])
def test_a_crash_leaves_a_warning_and_what_follows_it_is_clean(cli, check, site, torn):
    run = write_run()
    Agent.next(cli).call("fetch", site.page("/about", "<p>About Acme.</p>"))
    with (run.folder / "ledger/acme/1.jsonl").open("ab") as ledger:
        ledger.write(torn)
    answer_everything(cli, site.page("/pricing", PRICING), "--reclaim")
    assert (check(), check(severity="warning")) == ([], ["torn_line"])


def test_a_whole_line_that_is_no_event_is_an_edit_and_not_a_crash(check, acme):
    with acme.ledger.open("ab") as ledger:
        ledger.write(b'{"event": "fetch", "url": "https://acme.example/"}\n')
    assert check() == ["ledger_altered"]


def test_spending_is_judged_by_the_limits_in_force_at_each_line(cli, check, site):
    run = write_run()
    agent = Agent.next(cli, "--fetches", 3)
    for number in range(3):
        agent.call("fetch", site.page(f"/{number}", PRICING))
    Agent.next(cli, "--reclaim", "--fetches", 1)
    assert check() == []
    read_attempt(run, "acme", 1).add(Fetch(9, site.url("/more")))
    Agent.next(cli, "--reclaim", "--fetches", 30)
    assert check() == ["over_budget"]


def test_a_search_that_gave_its_slot_back_is_not_overspending(cli, check, searxng):
    write_run()
    agent, working = Agent.next(cli, "--searches", 1), searxng.routes.pop("/search")
    agent.call("search", "acme", status=1)
    searxng.route("/search", working)
    agent.call("search", "acme price")
    assert check() == []


def test_the_scouts_ledger_is_checked_too(check):
    attempt = start_attempt(write_run(), "_discover", "discover", DEPTHS["quick"])
    for slot in range(1, 6):
        attempt.add(Search(slot, "databases"))
    assert check() == ["over_budget"]


def test_a_gaps_reason_is_judged_by_the_ledger_as_it_was_then(cli, check, searxng):
    run = write_run()
    agent = Agent.next(cli)
    agent.call("search", "acme")
    agent.record(price={"status": "not_found"})
    del searxng.routes["/search"]
    agent.call("search", "acme licence", status=1)
    assert check() == []
    cli.json("rename", "field", "price", "cost")
    assert check() == []
    path = run.folder / "results/acme.json"
    path.write_text(path.read_text("utf-8").replace('"searched"', '"blocked"'), "utf-8")
    assert check() == ["no_gap_reason"]


def test_source_rules_come_from_the_modules_that_were_routed_when_the_cell_was_recorded(
    cli, check, site, new_site
):
    other = new_site()
    write_run(items=[{"name": name, "url": site.url("/")} for name in ("Acme", "Birch")], fields=[PRICE])
    early, late = (Agent(cli, ticket) for ticket in cli.json("next")["tickets"])
    early.call("fetch", blog := other.page("/blog", PRICING))
    early.record(price=price_cell(blog))
    for agent in (early, late):
        agent.call("brief", "--module", "pricing")
    late.call("fetch", own := site.page("/pricing", PRICING))
    late.record(price=price_cell(own))
    assert check() == []
    write_run(
        items=[{"name": name, "url": "https://a.example"} for name in ("Acme", "Birch")], fields=[PRICE]
    )
    [finding] = cli.json("check", status=1)["findings"]
    assert (finding["code"], Path(finding["file"]).name) == ("source_not_allowed", "birch.json")


def test_every_status_that_an_agent_can_record_checks_clean(cli, check, site):
    number = {"type": "number"}
    fields = [{"name": "yearly", **number}, {"name": "seats", **number}, {"name": "feel", "judgement": True}]
    write_run(fields=[*fields, "guess", "moot"])
    url = site.page("/", f"{PRICING}<p>It has 5 seats, we think, or so.</p><p>It has 7 seats.</p>")
    agent = Agent.next(cli)
    agent.call("fetch", url)
    agent.record(
        yearly=cell(300, url, "costs $25 a month", formula="25 * 12", assumptions={"12": "months"}),
        seats={"candidates": [cell(5, url, "It has 5 seats … or so"), cell(7, url, "7 seats")]},
        feel=cell("Open", url, "MIT licence", reasoning="It is permissive."),
        guess={"status": "uncertain", "value": "42"},
        moot={"status": "not_applicable", "note": "It has no cloud."},
    )
    assert check() == []
    assert len(cli.json("refresh")["unchanged"]) == 3
    assert check("--require-pages") == []


def test_a_changed_definition_is_only_a_warning(check, acme):
    write_run(fields=[{**PRICE, "type": "number"}, LICENCE])
    assert (check(), check(severity="warning")) == ([], ["outdated"])


def test_required_fields_and_the_least_share_count_only_answers(cli, check):
    write_run(fields=[{**PRICE, "required": True}, LICENCE])
    assert check() == ["required_missing"]
    Agent.next(cli).record(price={"status": "uncertain", "value": {"amount": 1, "currency": "USD"}})
    assert check() == ["required_missing"]
    cli.json("set", "Acme", "price", "$25/month", "--why", "asked them")
    assert check("--min-answered", "0.5") == check("--min-answered", "50%") == []
    assert check("--min-answered", "51") == ["too_few_answered"]


def test_cells_that_screening_leaves_open_are_not_missing(cli, check):
    plan = {
        "fields": [PRICE, {**LICENCE, "required": True}],
        "criteria": {"must": ["price < 9 USD per month"]},
    }
    write_run(**plan)
    cli.json("set", "Acme", "price", "$25/month", "--why", "asked them")
    assert check("--min-answered", "100%") == ["required_missing", "too_few_answered"]
    write_run(**plan, execution={"screen": True})
    assert check("--min-answered", "100%") == []


def test_an_empty_table_meets_no_share(check):
    write_run(items=[])
    assert check("--min-answered", "1%") == ["too_few_answered"]


@pytest.mark.parametrize("flag", ["--min-answered=1.5", "--min-answered=nan", "--max-age=soon"])
def test_a_bad_flag_is_a_usage_error(cli, flag):
    write_run()
    assert cli.json("check", flag, status=2)["error"]["code"] in ("bad_share", "bad_span")


def test_the_greatest_age_counts_from_the_last_confirmation(cli, check, acme, monkeypatch):
    travel(monkeypatch, days=40)
    assert (check(), check("--max-age", "30d")) == ([], ["too_old"] * 3)
    cli.json("refresh")
    assert check("--max-age", "30d") == []


def test_another_tools_folder_passes_until_a_flag_asks_for_more(check):
    run = write_folder(results={"Acme_DB.json": {"name": "Acme DB", "price": "$5 [uncertain]"}})
    (run.folder / "report.md").write_text("# Their report\n")
    assert check() == []
    assert check("--min-answered", "1%") == ["too_few_answered"]
    assert set(check("--max-age", "1y")) == {"too_old"}


def test_a_report_behind_its_data_a_bad_summary_and_the_index_are_named(cli, check, acme):
    cli("report")
    cli("set", "Acme", "licence", "GPL", "--why", "they changed it")
    assert check() == ["stale_report"]
    (acme.run.folder / "summary.md").write_text("# In short\n\nSee [[Acme: speed]].\n")
    cli("report")
    assert check() == ["unknown_citation"]
    Path("research/INDEX.md").unlink()
    assert check(severity="warning") == ["not_indexed"]


@pytest.mark.parametrize("file", ["outline.yaml", "fields.yaml", "results/acme.json"])
@pytest.mark.parametrize("content", ["{}", "[: x", None])
def test_a_broken_file_is_one_finding_and_other_runs_are_still_checked(cli, check, acme, file, content):
    write_run("other", fields=[{"name": "x", "required": True}])
    path = acme.run.folder / file
    if content is None:
        path.write_bytes(b"\xff\xfe\0")
    else:
        path.write_text(content)
    codes = check()
    assert "required_missing" in codes
    assert len(codes) == 2


def test_annotations_are_escaped_and_relative_and_leave_json_alone(cli, project, monkeypatch):
    write_run("a, b", items=["100% ::Acme"], fields=[{"name": "x", "required": True}])
    assert "::error" not in cli("check").out
    assert "::error file=research/a%2C b/outline.yaml," in cli("check", "--github").out
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.parent))
    outcome = cli("check", "--json")
    assert len(json.loads(outcome.out)["findings"]) == len(outcome.err.splitlines())
    expected = (
        r"^::error file=my project/research/a%2C b/outline.yaml,line=\d+,title=required_missing::100%25 "
    )
    assert re.search(expected, outcome.err, re.MULTILINE)


def test_a_report_edited_by_hand_is_a_warning(cli, check, acme):
    cli("report")
    report = acme.run.folder / "report.md"
    report.write_text(report.read_text("utf-8").replace("$25", "$5"), "utf-8")
    assert (check(), check(severity="warning")) == ([], ["report_edited"])


@pytest.mark.parametrize("status", ["uncertain", "imported"])
def test_a_recorded_cell_cannot_pass_for_another_tools(check, acme, status):
    acme.edit(lambda cells: cells["licence"].update(status=status, value="GPL", seal=""))
    assert check() == ["not_sealed"]


def test_a_sources_title_must_match_the_ledger(check, acme):
    acme.edit(lambda cells: cells["price"]["evidence"][0].update(title="Official price list"))
    assert check() == ["page_not_fetched"]


@pytest.mark.parametrize("name", ["Postgres 15", "Llama 3.1"])
def test_the_figures_of_a_name_stay_exempt_after_a_rename(cli, check, site, name):
    write_run(items=[name], fields=["licence"])
    agent = Agent.next(cli)
    agent.call("fetch", url := site.page("/pricing", PRICING))
    agent.record(licence=cell(f"{name} is under MIT", url, "under the MIT licence"))
    cli.json("rename", "item", name, "Other")
    assert check() == []


def test_another_tools_value_in_a_required_field_is_only_a_warning(check):
    fields = [{"name": "price", "required": True}]
    run = write_run(fields=fields)
    (run.folder / "results").mkdir()
    (run.folder / "results/Acme.json").write_text('{"price": 3}')
    assert check() == []
    assert "required_missing" in check(severity="warning")


def test_what_formatters_do_to_results_and_pages_is_no_edit(cli, check, site):
    run = write_run(fields=[PRICE])
    agent = Agent.next(cli)
    agent.call("fetch", url := site.page("/pricing", PRICING))
    agent.record(price=cell({"amount": 25.0, "currency": "USD"}, url, "$25 a month"))
    result = run.folder / "results/acme.json"
    result.write_text(result.read_text("utf-8").replace('"amount": 25.0', '"amount": 25'), "utf-8")
    for page in run.folder.glob("pages/*.md"):
        page.write_bytes(page.read_bytes() + b"\n")
    assert check("--require-pages") == []


def test_a_whole_number_in_a_ledgers_field_of_floats_is_no_edit(check, acme):
    read_attempts(acme.run, "acme")[-1].add(Usage("claude", 0, cost_usd=1))
    assert check() == []


def test_the_command_for_a_stale_report_can_be_pasted(cli, check):
    write_run("other")
    (write_run("my run").folder / "report.md").write_text("An old report.", "utf-8")
    findings = cli.json("check", "my run", status=1)["findings"]
    [message] = [finding["message"] for finding in findings if finding["code"] == "stale_report"]
    cli.json(*shlex.split(message.split("`")[1])[1:])
    assert check("my run") == []
