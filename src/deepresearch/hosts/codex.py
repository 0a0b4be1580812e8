"""Codex CLI."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deepresearch.base.errors import Finding, UsageError
from deepresearch.base.settings import Settings
from deepresearch.formats.settings_file import read_settings, toml_text, toml_value, value_at
from deepresearch.hosts.commands import ALLOWED, ASKED, NAME
from deepresearch.hosts.host import (
    INSTRUCTIONS,
    START_SECONDS,
    THIS_SERVER,
    TOOL_SECONDS,
    AgentHost,
    Checkup,
    InstallContents,
    Setup,
)
from deepresearch.runner.agents import SERVER, Agent
from deepresearch.runner.launch import Launch
from deepresearch.runs.run import project_of

_RULES = f".codex/rules/{NAME}.rules"
# Codex takes no list of an agent's tools, so each feature that brings some is turned off.
_FEATURES = """
    apps browser_use computer_use goals image_generation multi_agent plugins shell_tool sleep_tool
    tool_suggest view_image
"""
_FEATURES_OFF = dict.fromkeys(_FEATURES.split(), False)


class Codex(AgentHost):
    name = "codex"
    title = "Codex"
    install_command = "npm install -g @openai/codex"
    first_command = "$research"
    variable = "CODEX_THREAD_ID"
    marks = (".codex",)
    agent_pattern = ".codex/agents/{}.toml"
    server_files = (".codex/config.toml",)
    server_keys = ("mcp_servers", SERVER)

    def server_entry(self, setup: Setup) -> dict[str, Any]:
        return {
            "command": setup.server[0],
            "args": list(setup.server[1:]),
            "required": True,
            "startup_timeout_sec": START_SECONDS,
            "tool_timeout_sec": TOOL_SECONDS,
            "default_tools_approval_mode": "approve",
            "env_vars": list(setup.variables),  # A server gets no others.
        }

    def agent_file(self, agent: Agent) -> str:
        facts = {"name": agent.name, "description": agent.description, "sandbox_mode": "read-only"}
        return toml_text(facts | {"developer_instructions": agent.instructions, "features": _FEATURES_OFF})

    def permissions(self, setup: Setup) -> InstallContents:
        """An allowed command runs outside the sandbox, where it has the network. The strictest rule wins."""
        # A rule sees only a command's first words, so `keep_in_project` guards the options of `report`.
        allowed = [*ALLOWED, "modules", "--version"]
        asked = [*ASKED, "harvest"]
        lines = [
            _rule([*program, *words.split()], decision)
            for program in dict.fromkeys([(NAME,), tuple(setup.command)])
            for decision, commands in (("allow", allowed), ("prompt", asked))
            for words in commands
        ]
        return InstallContents(files={_RULES: "".join(lines)})

    def findings(self, checkup: Checkup) -> Iterator[Finding]:
        config = _user_config(checkup)
        levels = (value_at(config, ["projects", name, "trust_level"]) for name in checkup.project_and_parents)
        if next(filter(None, levels), None) != "trusted":
            fix = "Start `codex` here once, and trust the folder."
            yield self.untrusted(checkup, "it skips the server, the agents and the rules", fix)
        problem = (
            "Codex's subagents keep its web search, which no budget counts, and your other servers. "
            f"`{NAME} run --host codex` turns those off."
        )
        yield Finding("info", "unconfined", ".codex/agents", None, problem)

    def prepare(self, launch: Launch, folder: Path, environ: dict[str, str]) -> list[str]:
        others = value_at(_user_config(Checkup(folder, environ, installed=False)), ["mcp_servers"]) or {}
        ours = self.server_entry(Setup(server=THIS_SERVER, variables=list(environ)))
        ours |= {"enabled": True, "enabled_tools": list(launch.agent.tools)}
        # A folder's own config.toml needs trust, which Codex would save for ever.
        config = {
            "mcp_servers": {name: {"enabled": False} for name in others} | {SERVER: ours},
            "features": _FEATURES_OFF,
            "web_search": "live" if launch.agent.uses_host_search else "disabled",
            "model_instructions_file": str(folder / INSTRUCTIONS),
            "project_doc_max_bytes": 0,
        }
        return [
            *("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only"),
            *(f"--config={key}={toml_value(value)}" for key, value in config.items()),
        ]

    def read(self, event: dict[str, Any], launch: Launch) -> None:
        if event["type"] in ("error", "turn.failed"):
            launch.error = str(event.get("error", event)["message"])
        elif event["type"] == "turn.completed":
            launch.count(event["usage"]["input_tokens"], event["usage"]["output_tokens"])
        elif event["item"]["type"] != "error":  # Such an item is only a warning.
            launch.answered()
            if event["item"]["type"] == "agent_message":
                launch.last_words = str(event["item"]["text"])


def keep_in_project(paths: list[Path], settings: Settings) -> None:
    """Our rules take a command out of Codex's sandbox, so refuse the places that the sandbox would."""
    if not Codex().is_around(settings.environ):
        return
    project = project_of(Path.cwd())
    for path in (path.resolve() for path in paths):
        is_inside = path.is_relative_to(project)
        if not is_inside or any(part.startswith(".") for part in path.relative_to(project).parts):
            problem = f"From Codex, a report goes only to a visible file in {project}."
            raise UsageError("outside_project", f"{problem} To write {path}, use your own terminal.")


def _rule(first_words: list[str], decision: str) -> str:
    return f'prefix_rule(pattern={json.dumps(first_words, ensure_ascii=False)}, decision="{decision}")\n'


def _user_config(checkup: Checkup) -> object:
    return read_settings(checkup.user_folder("CODEX_HOME", ".codex") / "config.toml")
