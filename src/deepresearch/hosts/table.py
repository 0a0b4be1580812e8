"""The table of hosts."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from deepresearch.base.errors import UsageError, did_you_mean
from deepresearch.hosts.claude import Claude
from deepresearch.hosts.codex import Codex
from deepresearch.hosts.copilot import Copilot
from deepresearch.hosts.host import AgentHost
from deepresearch.hosts.opencode import OpenCode
from deepresearch.hosts.pi import Pi

# `run` tries them in this order.
HOSTS: dict[str, AgentHost] = {host.name: host for host in (Claude(), Copilot(), Pi(), OpenCode(), Codex())}


def named_hosts(texts: Iterable[str]) -> list[str]:
    """Read names as people type them: repeated, with commas, or `all`."""
    names = [name.strip().lower() for text in texts for name in text.split(",")]
    for name in names:
        if name not in (*HOSTS, "all"):
            hint = did_you_mean(name, HOSTS) or f" Use {', '.join(HOSTS)} or all."
            raise UsageError("unknown_target", f'There is no target "{name}".{hint}')
    return [name for name in HOSTS if name in names or "all" in names]


def host_around(environ: Mapping[str, str]) -> str:
    """Return the name of the host whose shell runs this command, or "" if there is no sign of one."""
    return next((name for name, host in HOSTS.items() if host.is_around(environ)), "")


def found_hosts(project: Path) -> list[str]:
    return [
        name
        for name, host in HOSTS.items()
        if shutil.which(name) or any((project / mark).exists() for mark in host.marks)
    ]
