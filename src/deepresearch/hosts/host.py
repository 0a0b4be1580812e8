"""What a host's file must say: how it is set up in a project, checked, and run headless."""

from __future__ import annotations

import json
import shlex
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deepresearch.base.errors import Finding
from deepresearch.base.files import write_atomic
from deepresearch.base.text import command_line
from deepresearch.formats.settings_file import SettingEntry
from deepresearch.hosts.commands import NAME
from deepresearch.runner.agents import SERVER, Agent
from deepresearch.runner.launch import Launch

INSTRUCTIONS = "AGENTS.md"  # In a headless agent's folder.
SHARED_MCP = ".mcp.json"
START_SECONDS = 60
TOOL_SECONDS = 600  # A fetch may try every fallback, which outlasts some hosts' own limit on a call.
# -P keeps a folder named like this package, in the project, from being run in its place.
THIS_PROGRAM = (sys.executable, "-P", "-m", NAME)
THIS_SERVER = (*THIS_PROGRAM, "mcp")
# What reading a host's output can raise when its shape is not the one that we know.
ODD_SHAPE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Setup:
    """How a host is to reach this program."""

    command: Sequence[str] = (NAME,)  # From a shell.
    server: Sequence[str] = (NAME, "mcp")
    variables: Sequence[str] = ()  # Those that the server reads.
    allow_only: bool = False

    @property
    def programs(self) -> list[str]:
        """Each way in which a skill may write this program."""
        return list(dict.fromkeys([NAME, shlex.join(self.command)]))


@dataclass
class InstallContents:
    """Whole files by their path in the project, and entries in settings that others write too."""

    files: dict[str, str] = field(default_factory=dict)
    entries: list[SettingEntry] = field(default_factory=list)


@dataclass(frozen=True)
class Checkup:
    """What `doctor` knows when it asks a host for its findings."""

    project: Path
    environ: Mapping[str, str]
    installed: bool  # By `install`, and not as a package of the host's.

    def user_folder(self, variable: str, default: str) -> Path:
        return Path(self.environ.get(variable) or Path.home() / default)

    @property
    def project_and_parents(self) -> list[str]:
        return [str(folder) for folder in (self.project, *self.project.parents)]


class AgentHost(ABC):
    """One row of HOSTS. Its paths are in the user's project."""

    name: str  # Also the name of its program.
    title: str
    install_command: str
    first_command: str  # What a user types in it to start a run.
    variable: str  # It sets this for the commands that it runs.
    marks: tuple[str, ...]  # Files or folders that show that a project uses it.
    skills = ".agents/skills"
    agent_pattern: str | None = None
    server_files: tuple[str, ...]  # It takes its servers from the first of these that exists.
    server_keys: tuple[str, ...] = ("mcpServers", SERVER)
    reports_cost = False

    @abstractmethod
    def server_entry(self, setup: Setup) -> dict[str, Any]:
        """Return our server as the host's settings describe one."""

    def agent_file(self, agent: Agent) -> str:
        return agent.text

    def permissions(self, setup: Setup) -> InstallContents:
        """Return what lets agents work unasked, and keeps some commands for the user."""
        return InstallContents()

    def editor_entries(self, setup: Setup) -> list[SettingEntry]:
        """Return what the host needs besides, when it runs inside an editor."""
        return []

    def has_package(self, checkup: Checkup) -> bool:
        """Return whether the host's own installer brought us."""
        return False

    def findings(self, checkup: Checkup) -> Iterator[Finding]:
        """Yield what keeps the host from using the server unasked."""
        yield from ()

    @abstractmethod
    def prepare(self, launch: Launch, folder: Path, environ: dict[str, str]) -> list[str]:
        """Write a headless agent's settings into the folder, and return the program's arguments.

        The prompt is on stdin, and `environ` is the program's environment.
        """

    @abstractmethod
    def read(self, event: dict[str, Any], launch: Launch) -> None:
        """Take tokens, cost and errors from one line of the host's output."""

    def collect(self, launch: Launch, folder: Path) -> None:  # noqa: B027 (most hosts leave nothing)
        """Read what the host left in the folder."""

    def is_around(self, environ: Mapping[str, str]) -> bool:
        """Return whether this host's shell runs the command that has this environment."""
        return bool(environ.get(self.variable))

    def server_file(self, project: Path) -> str:
        return next((name for name in self.server_files if (project / name).exists()), self.server_files[0])

    def install_hint(self, checkup: Checkup) -> str:
        flags = [] if checkup.installed else ["--allow-only"]
        return f"Run `{command_line('install', '--target', self.name, *flags)}`."

    def no_allow_rule(self, checkup: Checkup, file: str) -> Finding:
        problem = f"{self.title} has no rule that allows the server `{SERVER}`"
        message = f"{problem}, so it will ask, or deny the agents. {self.install_hint(checkup)}"
        return Finding("warning", "no_allow_rule", file, None, message)

    def untrusted(self, checkup: Checkup, effect: str, fix: str) -> Finding:
        problem = f"{self.title} has no lasting trust in this folder. Without trust, {effect}."
        return Finding("warning", "untrusted", str(checkup.project), None, f"{problem} {fix}")


def stdio_server(command: Sequence[str], **options: object) -> dict[str, Any]:
    """Return a server's entry in the form that most hosts share."""
    return {"type": "stdio", "command": command[0], "args": list(command[1:]), **options}


def write_server_file(path: Path, **options: object) -> None:
    """Write the settings that give a headless agent this very program as its one server."""
    write_atomic(path, json.dumps({"mcpServers": {SERVER: stdio_server(THIS_SERVER, **options)}}))
