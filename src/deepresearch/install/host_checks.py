"""`doctor`'s checks of a project's install: the files, the server's entry, and what each host adds."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from deepresearch.base.errors import FileError, Finding
from deepresearch.base.files import confined, read_text
from deepresearch.base.text import counted, digest
from deepresearch.formats.settings_file import read_settings, value_at
from deepresearch.hosts.host import AgentHost, Checkup
from deepresearch.hosts.table import HOSTS, host_around
from deepresearch.install.contents import contents_for
from deepresearch.install.manifest import MANIFEST, Manifest, read_manifest
from deepresearch.install.program import own_command
from deepresearch.runner.agents import SERVER

_GET_UV = "Install uv, which brings `uvx`, or put it on PATH."


def install_findings(project: Path, environ: Mapping[str, str]) -> Iterator[Finding]:
    try:
        manifest = read_manifest(project)
    except FileError as error:
        yield _warning(error.code, MANIFEST, error.finding.message)
        manifest = Manifest()
    installed = [] if manifest.allow_only else manifest.targets
    checkups = {host: Checkup(project, environ, host.name in installed) for host in HOSTS.values()}
    present = [
        host for host in checkups if host.name in manifest.targets or _is_packaged(host, checkups[host])
    ]
    # Inside a host, the problems of the others are no cause to stop.
    chosen = [host for host in present if host.is_around(environ)] or present
    if not chosen:
        problem = "No skills are here. Unless a plugin or a package brings them, run `deepresearch install`."
        is_inside_host = bool(host_around(environ))
        yield Finding("info" if is_inside_host else "warning", "not_installed", str(project), None, problem)
    findings: list[Finding] = []
    for host in chosen:
        if host.name in installed:
            findings += _file_findings(host, project, manifest)
        findings += [*_server_findings(host, checkups[host]), *host.findings(checkups[host])]
    yield from dict.fromkeys(findings)


def _is_packaged(host: AgentHost, checkup: Checkup) -> bool:
    """Return whether our skills reached this host as a plugin, or through APM."""
    agent = host.agent_pattern and checkup.project / host.agent_pattern.format("research-reviewer")
    return host.has_package(checkup) or bool(agent and agent.exists())


def _file_findings(host: AgentHost, project: Path, manifest: Manifest) -> Iterator[Finding]:
    stale = []
    for name, text in contents_for(project, [host.name], manifest.source).files.items():
        try:
            current = digest(read_text(confined(project / name, project)))
        except FileError:
            stale.append(name)
            continue
        if current == digest(text):
            continue
        if current == manifest.files.get(name):
            stale.append(name)
        else:
            problem = "This is your own version. To get ours, delete it and run `deepresearch install`."
            yield Finding("info", "own_file", name, None, problem)
    if stale:
        problem = f"Missing or out of date: {counted(len(stale), 'file')}. Run `deepresearch install`."
        yield _warning("stale_files", stale[0], problem)


def _server_findings(host: AgentHost, checkup: Checkup) -> Iterator[Finding]:
    # The settings may be a stranger's, so the program that they name is looked for and never run.
    name = host.server_file(checkup.project)
    command = value_at(read_settings(checkup.project / name), [*host.server_keys, "command"])
    program = command[0] if command and isinstance(command, list) else command
    fix = f"Run `deepresearch install`, and restart {host.title}."
    if not isinstance(program, str):
        if checkup.installed:
            problem = f"{host.title} will find no server `{SERVER}` here. {fix}"
            yield _warning("no_server", name, problem)
        return
    theirs, ours = shutil.which(program), shutil.which(own_command()[0])
    if not theirs:
        if program == "uvx":
            fix = _GET_UV
        elif not checkup.installed:
            fix = f'Set its `command` to "{ours}".'
        problem = f'The server `{SERVER}` is started with "{program}", which can\'t be found. {fix}'
        # A host that was started elsewhere may have another PATH.
        certain = host.is_around(checkup.environ) or Path(program).is_absolute()
        yield Finding("error" if certain else "warning", "server_missing", name, None, problem)
    elif program != "uvx" and ours and not Path(theirs).samefile(ours):
        problem = f'The server `{SERVER}` is started with "{theirs}", and this program is "{ours}".'
        yield _warning("other_server", name, f"{problem} Delete that entry. {fix}")


def _warning(code: str, file: str, message: str) -> Finding:
    return Finding("warning", code, file, None, message)
