"""GitHub Copilot, in a terminal and in VS Code."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from deepresearch.base.errors import Finding
from deepresearch.formats.settings_file import SettingEntry, list_at, read_settings
from deepresearch.hosts.commands import NAME
from deepresearch.hosts.host import (
    ODD_SHAPE,
    SHARED_MCP,
    TOOL_SECONDS,
    AgentHost,
    Checkup,
    InstallContents,
    Setup,
    stdio_server,
    write_server_file,
)
from deepresearch.runner.agents import SERVER
from deepresearch.runner.launch import Launch

HOOK = f".github/hooks/{NAME}.json"
OWN_MCP = ".github/mcp.json"
_SEARCH_TOOLS = ("web_search", "github-mcp-server-web_search")
_ALLOW_SEARCH = ("--allow-tool=web_search", "--allow-tool=github-mcp-server(web_search)")
_USAGE_FILE = "usage.json"


class Copilot(AgentHost):
    name = "copilot"
    title = "Copilot"
    install_command = "npm install -g @github/copilot"
    first_command = "/research-plan"
    variable = "COPILOT_CLI"
    marks = (".github/agents", ".github/copilot-instructions.md", OWN_MCP)
    agent_pattern = ".github/agents/{}.agent.md"
    server_files = (SHARED_MCP, OWN_MCP)

    def server_entry(self, setup: Setup) -> dict[str, Any]:
        return stdio_server(setup.server, alwaysLoad=True)  # Claude Code may read the same entry.

    def editor_entries(self, setup: Setup) -> list[SettingEntry]:
        return [SettingEntry(".vscode/mcp.json", ("servers", SERVER), stdio_server(setup.server))]

    def permissions(self, setup: Setup) -> InstallContents:
        """Copilot has no allow rules in a project, so hooks approve the server's tools and its own search."""
        hooks = [_approval(f"^{SERVER}-item_[a-z]+$", f'"toolName":"{SERVER}-item_')]
        hooks += [_approval(f"^{name}$", f'"toolName":"{name}"') for name in _SEARCH_TOOLS]
        text = json.dumps({"version": 1, "hooks": {"preToolUse": hooks}}, indent=2) + "\n"
        return InstallContents(files={HOOK: text})

    def findings(self, checkup: Checkup) -> Iterator[Finding]:
        if not (checkup.project / HOOK).exists():
            yield self.no_allow_rule(checkup, HOOK)
        if not _is_trusted(checkup):
            fix = "Trust the folder when `copilot` asks, or start it with `copilot --trust-folder`."
            yield self.untrusted(checkup, "it skips the server", fix)

    def prepare(self, launch: Launch, folder: Path, environ: dict[str, str]) -> list[str]:
        # It reads AGENTS.md by itself. Running as a custom agent would add the tools `skill` and `sql`.
        write_server_file(folder / "mcp.json", tools=["*"], timeout=TOOL_SECONDS * 1000)
        searches = launch.agent.uses_host_search
        return [
            *("--output-format=json", f"--usage-output-file={_USAGE_FILE}"),
            *("--no-ask-user", "--no-auto-update"),
            *("--additional-mcp-config=@mcp.json", f"--allow-tool={SERVER}"),
            *(_ALLOW_SEARCH if searches else ["--disable-builtin-mcps"]),
            "--available-tools",
            *(f"{SERVER}-{name}" for name in launch.agent.tools),
            *(_SEARCH_TOOLS if searches else ()),
        ]

    def read(self, event: dict[str, Any], launch: Launch) -> None:
        if event["type"] == "assistant.message":
            launch.answered()
            launch.last_words = str(event["data"]["content"] or "")
        elif event["type"] == "session.error":
            launch.error = str(event["data"]["message"])

    def collect(self, launch: Launch, folder: Path) -> None:
        with suppress(OSError, *ODD_SHAPE):
            models = json.loads((folder / _USAGE_FILE).read_bytes())["modelMetrics"]
            launch.model = ", ".join(models)
            for name in models:
                launch.count(models[name]["usage"]["inputTokens"], models[name]["usage"]["outputTokens"])


def _approval(matcher: str, in_call: str) -> dict[str, str]:
    allow = '{"permissionDecision":"allow"}'
    # The commands test the name again, so that a host that ignores `matcher` approves nothing else.
    return {
        "type": "command",
        "matcher": matcher,
        "bash": f"if grep -q '{in_call}'; then echo '{allow}'; fi",
        "powershell": f"if ([Console]::In.ReadToEnd().Contains('{in_call}')) {{ '{allow}' }}",
    }


def _is_trusted(checkup: Checkup) -> bool:
    if checkup.environ.get("COPILOT_ALLOW_ALL") == "true":
        return True
    state = read_settings(checkup.user_folder("COPILOT_HOME", ".copilot") / "config.json")
    return any(name in list_at(state, ["trustedFolders"]) for name in checkup.project_and_parents)
