"""OpenCode."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from deepresearch.base.files import write_atomic
from deepresearch.formats.settings_file import SettingEntry, value_at
from deepresearch.hosts.commands import ASKED, ASKED_PATTERNS, NAME
from deepresearch.hosts.host import THIS_SERVER, TOOL_SECONDS, AgentHost, InstallContents, Setup
from deepresearch.runner.agents import SERVER, Agent
from deepresearch.runner.launch import Launch

_CONFIG = "opencode.json"
# OpenCode merges its files key by key. In a file and under a key of their own, our rules replace none of
# the user's, such as `"bash": "ask"`.
_RULES = ".opencode/opencode.json"
_SHELL_KEYS = ("permission", "bash*")


class OpenCode(AgentHost):
    name = "opencode"
    title = "OpenCode"
    install_command = "npm install -g opencode-ai"
    first_command = "/research"
    variable = "OPENCODE"
    marks = (".opencode", _CONFIG, "opencode.jsonc")
    agent_pattern = ".opencode/agents/{}.md"
    server_files = (_CONFIG, "opencode.jsonc")
    server_keys = ("mcp", SERVER)
    reports_cost = True

    def server_entry(self, setup: Setup) -> dict[str, Any]:
        return {"type": "local", "command": list(setup.server), "timeout": TOOL_SECONDS * 1000}

    def agent_file(self, agent: Agent) -> str:
        import yaml

        # The key `tools`, as other hosts write it, would stop OpenCode from starting.
        facts = {"description": agent.description, "mode": "subagent", "permission": _only_tools_of(agent)}
        return f"---\n{yaml.safe_dump(facts, sort_keys=False, allow_unicode=True)}---\n{agent.instructions}\n"

    def permissions(self, setup: Setup) -> InstallContents:
        """OpenCode allows whatever no rule names."""
        patterns = [*(f"{name} *" for name in ASKED), *ASKED_PATTERNS]
        rules = {f"{program} {pattern}": "ask" for program in setup.programs for pattern in patterns}
        return InstallContents(entries=[SettingEntry(_RULES, _SHELL_KEYS, rules)])

    def prepare(self, launch: Launch, folder: Path, environ: dict[str, str]) -> list[str]:
        agent = {
            "mode": "primary",
            "prompt": launch.agent.instructions,
            "permission": _only_tools_of(launch.agent),
        }
        config = {"mcp": {SERVER: self.server_entry(Setup(server=THIS_SERVER))}, "agent": {NAME: agent}}
        write_atomic(folder / _CONFIG, json.dumps(config | {"share": "disabled", "snapshot": False}))
        # Without a title, it asks the model for one.
        return ["run", "--format=json", f"--agent={NAME}", f"--title={NAME}"]

    def read(self, event: dict[str, Any], launch: Launch) -> None:
        if event["type"] == "error":
            launch.error = str(value_at(event, ["error", "data", "message"]) or event["error"]["name"])
        elif event["type"] == "text":
            launch.last_words = str(event["part"]["text"])
        elif event["type"] == "step_finish":
            launch.answered()
            used = event["part"]["tokens"]
            launch.count(used["input"] + sum(used["cache"].values()), used["output"] + used["reasoning"])
            launch.price((launch.cost_usd or 0) + event["part"]["cost"])


def _only_tools_of(agent: Agent) -> dict[str, str]:
    """The last rule that matches a tool decides."""
    tools = [f"{SERVER}_{tool}" for tool in agent.tools] + (["websearch"] if agent.uses_host_search else [])
    return {"*": "deny"} | dict.fromkeys(tools, "allow")
