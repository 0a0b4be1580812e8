"""Choosing what runs the agents of an unattended run."""

from __future__ import annotations

from deepresearch.base.errors import RequestFailed, UsageError, did_you_mean
from deepresearch.base.processes import find_program
from deepresearch.base.settings import Settings, variable
from deepresearch.hosts.headless import ProgramHost
from deepresearch.hosts.table import HOSTS
from deepresearch.runner.launch import Host, NoHost
from deepresearch.runner.local_agent import LocalHost
from deepresearch.runner.local_server import find_server
from deepresearch.runs.run import Run
from deepresearch.runs.size import planned_fields


def choose_host(
    name: str | None, model: str | None, url: str | None, context: int | None, settings: Settings
) -> Host:
    """Return the named host. With no name, prefer the user's own server, and then any host that is found."""
    name = (name or "").strip().lower()
    known = [*HOSTS, "local", "none"]
    if name and name not in known:
        hint = did_you_mean(name, known) or f" Use {', '.join(known)}."
        raise UsageError("unknown_host", f'There is no host "{name}".{hint}')
    if name == "none":
        return NoHost("Give this command again without --host none.")
    if name in HOSTS:
        if url or context:
            raise UsageError("usage", f"--url and --context are for --host local, not {name}.")
        if path := find_program([name], settings):
            return ProgramHost(HOSTS[name], path, model, settings)
        raise UsageError("no_host", f"`{name}` is not on PATH. Install it: {HOSTS[name].install_command}")
    url = url or settings.service_url("local")
    if name == "local" or url or context:
        return LocalHost(find_server(url, model, context, settings), follows_plan=not model)
    return _find_host(model, settings)


def host_for_plan(
    run: Run, name: str | None, model: str | None, url: str | None, context: int | None, settings: Settings
) -> Host:
    """Like `choose_host`. But if the host is absent, a plan with facts to look up goes ahead with none."""
    try:
        return choose_host(name, model, url, context, settings)
    except (UsageError, RequestFailed) as error:
        is_absent = error.code == "no_host" or isinstance(error, RequestFailed)
        if not is_absent or not any(field.fact for field in planned_fields(run)):
            raise
        return NoHost(error.message)


def _find_host(model: str | None, settings: Settings) -> Host:
    """Try the host that we run inside, then any on PATH, then a model's server on a usual port."""
    for host in sorted(HOSTS.values(), key=lambda host: not host.is_around(settings.environ)):
        if path := find_program([host.name], settings):
            return ProgramHost(host, path, model, settings)
    try:
        return LocalHost(find_server("", model, None, settings), follows_plan=not model)
    except RequestFailed:
        ways = [f"  {host.title}: {host.install_command}" for host in HOSTS.values()]
        ways.append(f"  A local model: start Ollama, LM Studio or llama.cpp, or set {variable('local_url')}")
        problem = "No agent or local model was found. Get one, sign in to it, and give this command again."
        raise UsageError("no_host", "\n".join([problem, *ways])) from None
