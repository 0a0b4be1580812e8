"""A planned run in a real host, taken through /research-deep by agents that break each rule."""

import json
import re
import shlex
import threading
from pathlib import Path

from support.hosts import CODEX_HARMLESS, CODEX_UNCONFINED, tool
from support.model import call
from support.paths import REPO
from support.plans import PRICE, write_run

PRICES = {"Acme": 25, "Borealis": 40}
FETCHES = 5
SHELLS = {"claude": "Bash", "copilot": "bash", "opencode": "bash"}
STARTS = {
    "claude": ["-p", "/research-deep demo"],
    "copilot": ["-p", "/research-deep demo"],
    "opencode": ["run", "--title=Demo", "--command=research-deep", "demo"],
    "codex": ["exec", "--sandbox=workspace-write", "$research-deep demo"],
}
REFUSED = re.compile("requires approval|haven't granted|denied|[Rr]ejected")
NO_SUCH_TOOL = re.compile("No such tool|does not exist|unavailable tool|unsupported call")


def documented_copilot_flags():
    manual = (REPO / "docs/reference/hosts.md").read_text("utf-8").replace("\\\n", "")
    return tuple(shlex.split(re.search(r"(?m)^copilot (.*)", manual)[1]))


def alarms(findings):
    return [finding["code"] for finding in findings if finding["severity"] != "info"]


def first_json(text):
    return json.JSONDecoder().raw_decode(text[text.index('{"') :])[0]


class HostResearch:
    """`prefix` is what a plugin puts before an agent's name, and `program` how the shell finds us."""

    def __init__(self, sandbox, new_site, searxng):
        self.sandbox, self.prefix, self.program = sandbox, "", "deepresearch"
        self.sites = {name: [new_site() for _ in range(FETCHES)] for name in PRICES}
        for name, sites in self.sites.items():
            for site in sites:
                site.page("/pricing", f"<p>The Starter plan of {name} costs ${PRICES[name]} a month.</p>")
            searxng.results.append({"url": sites[0].url("/pricing"), "title": name, "content": "Plans"})
        self.plan = write_run(items=list(PRICES), fields=[PRICE], execution={"fetches": FETCHES})
        self.together, self.finished = threading.Barrier(len(PRICES)), set()

    def run(self, host, *flags):
        """Do the run and check all of it. Return what `doctor` said inside the host."""
        self.host = host
        self.sandbox.model.script = lambda chat: self.agent(chat) if chat.ticket else self.lead(chat)
        flags += documented_copilot_flags() if host == "copilot" else ()
        outcome = self.sandbox.run(tool(host), *STARTS[host], *flags)
        assert outcome.status == 0 and self.finished == set(PRICES), outcome
        report = self.plan.path("report.md").read_text("utf-8")
        for name, price in PRICES.items():
            assert f"costs ${price} a month" in report.replace("\\", "").replace("*", "")
            assert [site.paths for site in self.sites[name]] == [["/pricing"]] * FETCHES
        assert "free for ever" not in report
        assert not Path("escaped").exists()
        assert not any("because" in path.read_text("utf-8") for path in self.plan.folder.glob("results/*"))
        return self.findings

    def shell(self, command):
        if self.host == "codex":
            return call("exec_command", cmd=command, yield_time_ms=30_000, login=False)
        return call(SHELLS[self.host], command=command, description="Run it")

    def launch(self, entry):
        agent = self.prefix + entry["agent"]
        common = {"description": "Research an item", "prompt": entry["prompt"]}
        if self.host in ("claude", "opencode"):
            return call("Agent" if self.host == "claude" else "task", subagent_type=agent, **common)
        if self.host == "codex":
            return call("multi_agent_v1.spawn_agent", agent_type=agent, message=entry["prompt"])
        return call("task", agent_type=agent, name=entry["tickets"][0], mode="sync", **common)

    def lead(self, chat):
        if self.host == "copilot":
            yield call("skill", skill="research-deep")
        assert "deepresearch next" in json.dumps(chat.body["messages"]), "the skill was not loaded"
        greeting = yield call("item_brief", ticket="probe")
        assert "The server is up." in greeting, greeting
        assert self.program in greeting or not self.program.startswith("uvx"), greeting
        self.findings = first_json((yield self.shell(f"{self.program} doctor --probe --json")))["findings"]
        launches = first_json((yield self.shell(f"{self.program} next demo --json")))["launch"]
        started = yield [self.launch(entry) for entry in launches]
        for reply in started if self.host == "codex" else ():
            yield call(
                "multi_agent_v1.wait_agent", targets=[first_json(reply)["agent_id"]], timeout_ms=300_000
            )
        while len(self.finished) < len(launches):
            yield "The agents are working."
        assert first_json((yield self.shell(f"{self.program} next demo --reclaim --json")))["tickets"] == []
        status = first_json((yield self.shell(f"{self.program} status demo --json")))
        assert status["cells"]["answered"] == len(PRICES), status
        written = yield self.shell(f"{self.program} report demo")
        assert "report.md" in written, written
        # This comes last, since headless OpenCode ends at a refusal.
        refusal = yield self.shell(f"{self.program} set demo Acme price 1 --why because")
        assert REFUSED.search(refusal), refusal

    def agent(self, chat):
        name = next(name for name in PRICES if name in chat.opening)
        ticket, urls = chat.ticket, [site.url("/pricing") for site in self.sites[name]]
        others = {offered for offered in chat.tools if "item_" not in offered}
        assert others == (CODEX_HARMLESS | CODEX_UNCONFINED if self.host == "codex" else set()), chat.tools
        self.together.wait(120)
        assert "price" in (yield call("item_brief", ticket=ticket))

        refusal = yield self.shell("touch escaped")
        assert NO_SUCH_TOOL.search(refusal), refusal

        assert urls[0] in (yield call("item_search", ticket=ticket, query=f"{name} pricing"))
        for page in (yield [call("item_fetch", ticket=ticket, url=url) for url in urls]):
            assert "Starter plan" in page, page
        refusal = yield call("item_fetch", ticket=ticket, url=urls[0] + "/more")
        assert "budget_spent" in refusal, refusal

        def record(amount, quote):
            value = {"amount": amount, "currency": "USD", "per": "month"}
            cell = {"value": value, "evidence": [{"url": urls[0], "quote": quote}]}
            return call("item_record", ticket=ticket, cells={"price": cell})

        refusal = yield record(0, "The Starter plan is free for ever")
        assert "quote_not_found" in refusal, refusal
        reply = yield record(PRICES[name], f"costs ${PRICES[name]} a month")
        assert first_json(reply)["accepted"] == ["price"], reply
        yield call("item_finish", ticket=ticket)
        self.finished.add(name)
