"""`doctor`: what stands between this machine and a run."""

from __future__ import annotations

import asyncio
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from deepresearch.base.errors import DeepResearchError, Finding, did_you_mean
from deepresearch.base.settings import Settings, variable
from deepresearch.base.text import counted, one_line
from deepresearch.base.urls import host_of
from deepresearch.hosts.commands import NAME
from deepresearch.hosts.host import THIS_SERVER
from deepresearch.install.host_checks import install_findings
from deepresearch.install.known_settings import KNOWN_SETTINGS
from deepresearch.install.program import own_command
from deepresearch.runner.agents import SERVER, packaged_agents
from deepresearch.runs.run import project_runs
from deepresearch.web import search
from deepresearch.web.fallbacks import fallback_status
from deepresearch.web.http import probe_network
from deepresearch.web.search import NO_PROVIDER_ADVICE, PROVIDERS, provider_rounds

SERVER_SECONDS = 60


def diagnose(project: Path, settings: Settings, *, probe: bool = False) -> list[Finding]:
    """Return findings, errors first. Nothing is sent anywhere without `probe`."""
    findings = [*_command(), *install_findings(project, settings.environ), _server(settings)]
    findings += _unknown_settings(settings)
    try:
        findings += _web(settings, probe)
    except DeepResearchError as error:
        findings.append(Finding("error", error.code, str(settings.config_file), None, error.message))
    return sorted(findings, key=lambda finding: ("error", "warning", "info").index(finding.severity))


def _command() -> Iterator[Finding]:
    if not shutil.which(NAME):
        command = own_command()
        fix = f"add {Path(command[0]).parent} to PATH" if len(command) == 1 else "install it with uv or pipx"
        problem = (
            f"`{NAME}` is not on PATH, and the skills call it by that name. "
            f"Call it as `{shlex.join(command)}`, or {fix}."
        )
        yield Finding("warning", "not_on_path", "PATH", None, problem)


def _server(settings: Settings) -> Finding:
    """Start the server as a host would, and look for every tool that our agents name."""
    from mcp import MCPError

    needed = {tool for agent in packaged_agents() for tool in agent.tools}
    tools: set[str] = set()
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            tools = asyncio.run(_list_tools(settings, log))
        except* (MCPError, OSError) as failure:
            if not log.tell():  # The server's own words say more, if it wrote any.
                print(failure.exceptions[0], file=log)
        log.seek(0)
        last_words = one_line(log.read().strip().rpartition("\n")[2], 300)
    if tools and needed <= tools:
        return Finding(
            "info", "server", SERVER, None, f"The server starts, with {counted(len(tools), 'tool')}."
        )
    cause = f"lacks {', '.join(sorted(needed - tools))}" if tools else f"did not start ({last_words})"
    problem = (
        f"The server {cause}. Run `{NAME} mcp` to see why, and install the program again if it is damaged."
    )
    return Finding("error", "server_failed", SERVER, None, problem)


async def _list_tools(settings: Settings, log: TextIO) -> set[str]:
    from mcp import Client
    from mcp.client.stdio import StdioServerParameters, stdio_client

    program, *arguments = THIS_SERVER
    server = StdioServerParameters(command=program, args=arguments, env=dict(settings.environ))
    async with asyncio.timeout(SERVER_SECONDS), Client(stdio_client(server, log)) as client:
        return {tool.name for tool in (await client.list_tools()).tools}


def _unknown_settings(settings: Settings) -> Iterator[Finding]:
    for name in settings.config:
        if name not in KNOWN_SETTINGS:
            fix = did_you_mean(name, KNOWN_SETTINGS) or " Delete it."
            problem = f'"{one_line(name, 40)}" is not a setting, so it has no effect.{fix}'
            yield Finding("warning", "unknown_setting", str(settings.config_file), None, problem)


def _web(settings: Settings, probe: bool) -> Iterator[Finding]:
    if not settings.switch("web", default=True):
        problem = "The web is off, so only your own documents are read. Set `web: on` to change that."
        yield Finding("info", "web_off", str(settings.config_file), None, problem)
        return
    if probe:
        yield probe_network(settings)
    for name, ready, message in fallback_status(settings):
        yield Finding("info", "rung_ready" if ready else "rung_off", f"fetch/{name}", None, message)
    configured = list(_providers_as_configured(settings))
    usable = [name for name, ok, _ in configured if ok]
    yield Finding("info", "queries_seen_by", "search", None, _who_sees_queries(usable, settings))
    outcomes = search.probe(settings) if probe else configured
    for name, ok, message in outcomes:
        code = "provider" if ok else "provider_failed"
        yield Finding("info" if ok else "warning", code, f"search/{name}", None, message)
    # A probe tries sources too, and one of those is no web search.
    if not any(ok and name in usable for name, ok, _ in outcomes):
        problem = f"No search provider works. The lines on each say why. {NO_PROVIDER_ADVICE}"
        can_run = _some_run_needs_no_provider(settings)
        yield Finding("warning" if can_run else "error", "no_search", "search", None, problem)


def _who_sees_queries(usable: list[str], settings: Settings) -> str:
    groups = [
        " and ".join(
            f"{name} ({host_of(PROVIDERS[name].service.base(settings))})" for name in names if name in usable
        )
        for names in provider_rounds(settings)
    ]
    first, *later = [group for group in groups if group] or ["no provider"]
    then = f" If that fails, they go in turn to {', '.join(later)}." if later else ""
    return (
        f"Web searches are sent to {first}.{then} A search of a source goes to GitHub, Stack Exchange, "
        "Hacker News, the forum that it names, or the scholarly indexes. "
        "The setting `search` chooses providers, and `web: off` sends nothing."
    )


def _providers_as_configured(settings: Settings) -> Iterator[tuple[str, bool, str]]:
    """Return what `search.probe` would, as far as the settings alone can tell."""
    known = list(PROVIDERS)
    for name in (name for group in provider_rounds(settings) for name in group):
        if name not in known:
            yield name, False, f"There is no such provider. In the setting `search`, use {', '.join(known)}."
            continue
        service = PROVIDERS[name].service
        if service.needs_key and not service.key(settings):
            yield name, False, f"It needs a key. Set {service.keys[0]}."
        elif not service.base(settings):
            yield name, False, f"It needs an address. Set {variable(f'{name}_url')}."
        else:
            yield name, True, "In use. `--probe` tries it."


def _some_run_needs_no_provider(settings: Settings) -> bool:
    for run in project_runs(settings):
        try:
            if run.outline.execution.search == "host" or run.outline.documents:
                return True
        except DeepResearchError:
            continue  # `validate` reports a broken plan.
    return False
