"""Pi, which has no subagents and asks for no approval."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deepresearch.base.errors import Finding
from deepresearch.formats.settings_file import read_settings, value_at
from deepresearch.hosts.host import (
    INSTRUCTIONS,
    TOOL_SECONDS,
    AgentHost,
    Checkup,
    Setup,
    stdio_server,
    write_server_file,
)
from deepresearch.runner.agents import SERVER
from deepresearch.runner.launch import Launch

_MCP = ".pi/mcp.json"


class Pi(AgentHost):
    name = "pi"
    title = "Pi"
    install_command = "npm install -g @earendil-works/pi-coding-agent"
    first_command = "/skill:research"
    variable = "PI_CODING_AGENT"
    marks = (".pi",)
    server_files = (_MCP,)
    reports_cost = True

    def server_entry(self, setup: Setup) -> dict[str, Any]:
        return stdio_server(setup.server, exposure="direct")

    def findings(self, checkup: Checkup) -> Iterator[Finding]:
        if not _is_trusted(checkup):
            fix = "Type /trust in `pi`, or pass --approve."
            yield self.untrusted(checkup, "it skips the skills and the server", fix)

    def prepare(self, launch: Launch, folder: Path, environ: dict[str, str]) -> list[str]:
        write_server_file(folder / _MCP, exposure="direct", timeout=TOOL_SECONDS)
        return [
            *("--print", "--mode", "json", "--no-session", "--approve", "--system-prompt", INSTRUCTIONS),
            *("--no-skills", "--no-context-files", "--no-prompt-templates"),
            *("--tools", ",".join(f"mcp__{SERVER}__{name}" for name in launch.agent.tools)),
        ]

    def read(self, event: dict[str, Any], launch: Launch) -> None:
        if event["type"] != "message_end" or event["message"]["role"] != "assistant":
            return
        message = event["message"]
        if message.get("stopReason") == "error":
            launch.error = str(message.get("errorMessage") or "A request failed.")
        else:
            launch.answered()
        launch.model, used = message["model"], message["usage"]
        launch.count(used["input"] + used.get("cacheRead", 0) + used.get("cacheWrite", 0), used["output"])
        launch.price((launch.cost_usd or 0) + used["cost"]["total"])
        launch.last_words = " ".join(block.get("text", "") for block in message["content"])


def _is_trusted(checkup: Checkup) -> bool:
    folder = checkup.user_folder("PI_CODING_AGENT_DIR", ".pi/agent")
    decisions = read_settings(folder / "trust.json")
    for name in checkup.project_and_parents:
        decision = value_at(decisions, [name])
        if isinstance(decision, bool):
            return decision
    return bool(value_at(read_settings(folder / "settings.json"), ["defaultProjectTrust"]) == "always")
