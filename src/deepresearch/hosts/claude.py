"""Claude Code."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from deepresearch.base.errors import Finding
from deepresearch.formats.settings_file import SettingEntry, list_at, read_settings, value_at
from deepresearch.hosts.commands import ALLOWED, ALLOWED_EXACTLY, ASKED, ASKED_PATTERNS, NAME
from deepresearch.hosts.host import (
    INSTRUCTIONS,
    ODD_SHAPE,
    SHARED_MCP,
    AgentHost,
    Checkup,
    InstallContents,
    Setup,
    stdio_server,
    write_server_file,
)
from deepresearch.runner.agents import SERVER
from deepresearch.runner.launch import Launch
from deepresearch.tickets.tools import TOOLS

_SETTINGS = ".claude/settings.json"
_ALLOW_KEYS = ("permissions", "allow")
_SERVER_RULE = f"mcp__{SERVER}"
_PLUGIN_SERVER_RULE = f"mcp__plugin_{NAME}_{SERVER}"
# For plans with `search: host`. A background agent can't ask, so without a rule its search is denied.
_SEARCH_RULE = "WebSearch"
_FAILURES = "mcp-needs-auth-cache.json"  # It also lists the plugins' servers that failed to start.
_SKIP_MINUTES = 15
_MODEL_INPUTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_USAGE_INPUTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Claude(AgentHost):
    name = "claude"
    title = "Claude Code"
    install_command = "npm install -g @anthropic-ai/claude-code"
    first_command = "/research"
    variable = "CLAUDECODE"
    marks = (".claude", "CLAUDE.md")
    skills = ".claude/skills"
    agent_pattern = ".claude/agents/{}.md"
    server_files = (SHARED_MCP,)
    reports_cost = True

    def server_entry(self, setup: Setup) -> dict[str, Any]:
        # Without alwaysLoad, it may launch an agent before the server is up, with no tools.
        return stdio_server(setup.server, alwaysLoad=True)

    def permissions(self, setup: Setup) -> InstallContents:
        def shell_rules(names: list[str], patterns: list[str]) -> list[str]:
            patterns = [*(f"{name}:*" for name in names), *patterns]
            return [f"Bash({program} {pattern})" for program in setup.programs for pattern in patterns]

        servers = [_SERVER_RULE, _PLUGIN_SERVER_RULE] if setup.allow_only else [_SERVER_RULE]
        lists = {
            _ALLOW_KEYS: [*servers, *shell_rules(ALLOWED, ALLOWED_EXACTLY), _SEARCH_RULE],
            ("permissions", "ask"): shell_rules(ASKED, ASKED_PATTERNS),
            ("enabledMcpjsonServers",): [SERVER],
        }
        entries = [
            SettingEntry(_SETTINGS, keys, value, listed=True) for keys in lists for value in lists[keys]
        ]
        return InstallContents(entries=entries)

    def has_package(self, checkup: Checkup) -> bool:
        for data in _settings(checkup):
            plugins = value_at(data, ["enabledPlugins"])
            if isinstance(plugins, dict) and any(
                on for name, on in plugins.items() if name.startswith(f"{NAME}@")
            ):
                return True
        return False

    def findings(self, checkup: Checkup) -> Iterator[Finding]:
        is_plugin = self.has_package(checkup) and not checkup.installed
        wanted = _PLUGIN_SERVER_RULE if is_plugin else _SERVER_RULE
        rules = [list_at(data, _ALLOW_KEYS) for data in _settings(checkup)]
        shared, *private = [any(f"{rule}__".startswith(f"{wanted}__") for rule in each) for each in rules]
        if not shared and not any(private):
            yield self.no_allow_rule(checkup, _SETTINGS)
        elif not any(_SEARCH_RULE in each for each in rules):
            problem = f"No rule allows {_SEARCH_RULE}, so a run with `search: host` will be denied it."
            yield Finding(
                "warning", "no_search_rule", _SETTINGS, None, f"{problem} {self.install_hint(checkup)}"
            )
        if shared and not any(private) and not _is_trusted(checkup):
            fix = "Start `claude` here once, and accept its question."
            yield self.untrusted(checkup, "it ignores the project's allow rules", fix)
        if not checkup.installed:
            yield from _remembered_failure(checkup)

    def prepare(self, launch: Launch, folder: Path, environ: dict[str, str]) -> list[str]:
        write_server_file(folder / "mcp.json", alwaysLoad=True)
        own = [_SEARCH_RULE] if launch.agent.uses_host_search else []
        others = [tool.__name__ for tool in TOOLS if tool.__name__ not in launch.agent.tools]
        return [
            *("--print", "--output-format=stream-json", "--verbose", "--no-session-persistence"),
            *("--setting-sources=user", "--disable-slash-commands", f"--system-prompt-file={INSTRUCTIONS}"),
            *("--mcp-config=mcp.json", "--strict-mcp-config", "--permission-mode=dontAsk"),
            f"--tools={','.join(own)}",
            f"--allowedTools={','.join([_SERVER_RULE, *own])}",
            f"--disallowedTools={','.join(f'{_SERVER_RULE}__{name}' for name in others)}",
            *([] if launch.allowance is None else [f"--max-budget-usd={max(launch.allowance, 1e-6):.6f}"]),
        ]

    def read(self, event: dict[str, Any], launch: Launch) -> None:
        if event.get("subtype") == "api_retry":
            launch.error = f"Its requests fail: {event.get('error_status') or ''} {event.get('error')}."
        elif event["type"] == "assistant":
            launch.answered()
        elif event["type"] == "result":
            launch.last_words = str(event.get("result") or "")
            if event.get("subtype") == "error_max_budget_usd":
                launch.stop("max_cost")
            elif event.get("is_error"):
                launch.error = str(event.get("result") or " ".join(event.get("errors") or [event["subtype"]]))
            with suppress(*ODD_SHAPE):
                _count_tokens(event, launch)
            launch.price(event["total_cost_usd"])


def _count_tokens(result: dict[str, Any], launch: Launch) -> None:
    """Each result holds the totals so far. `usage` leaves out side requests, such as a search's."""
    launch.input_tokens = launch.output_tokens = None
    models = result.get("modelUsage") or {}
    launch.model = ", ".join(models) or launch.model
    for used in models.values():
        launch.count(sum(used.get(key, 0) for key in _MODEL_INPUTS), used["outputTokens"])
    if not models:
        used = result["usage"]
        launch.count(sum(used.get(key, 0) for key in _USAGE_INPUTS), used["output_tokens"])


def _settings(checkup: Checkup) -> list[object]:
    """Return the project's settings, then those that apply without trust."""
    user = checkup.user_folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    paths = [checkup.project / _SETTINGS, checkup.project / ".claude/settings.local.json", user]
    return [read_settings(path) for path in paths]


def _is_trusted(checkup: Checkup) -> bool:
    state = read_settings(checkup.user_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json")
    names = (str(checkup.project), checkup.project.as_posix())
    return any(value_at(state, ["projects", name, "hasTrustDialogAccepted"]) for name in names)


def _remembered_failure(checkup: Checkup) -> Iterator[Finding]:
    path, server = checkup.user_folder("CLAUDE_CONFIG_DIR", ".claude") / _FAILURES, f"plugin:{NAME}:{SERVER}"
    failed_ms = value_at(read_settings(path), [server, "timestamp"])
    if isinstance(failed_ms, int | float) and time.time() - failed_ms / 1000 < _SKIP_MINUTES * 60:
        problem = (
            f"The server failed to start, so Claude Code skips it for {_SKIP_MINUTES} minutes, and agents "
            f"get no tools. Type /mcp and reconnect {server}, or delete this file and start it again."
        )
        yield Finding("error", "server_skipped", str(path), None, problem)
