"""Other programs: finding one, starting it, and ending it with everything that it started."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import psutil

from deepresearch.base.errors import RequestFailed
from deepresearch.base.settings import Settings

_GRACE_SECONDS = 1
_SECRET_ENDINGS = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD")


def find_program(names: Sequence[str], settings: Settings) -> str | None:
    """Return the first of these programs that is installed. The current folder is never searched."""
    for name in names:
        program = shutil.which(name, path=settings.environ.get("PATH", os.defpath))
        if program and Path(program).is_absolute():
            return program
    return None


def is_secret(name: str) -> bool:
    """Tell whether a variable or a setting is, by its name, a key or a password."""
    return name.upper().endswith(_SECRET_ENDINGS)


def public_variables(settings: Settings) -> dict[str, str]:
    """Return the environment for a program that must see no key or password."""
    return {name: value for name, value in settings.environ.items() if not is_secret(name)}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        with TemporaryDirectory(prefix="deepresearch-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        raise RequestFailed("program_failed", f"It could not be run: {error.strerror}.") from None


def start_program(
    command: Sequence[str],
    folder: Path,
    environ: Mapping[str, str],
    *,
    stdin: IO[bytes] | int,
    stdout: IO[bytes] | int,
    stderr: IO[bytes],
) -> subprocess.Popen[bytes]:
    """Start a program in a process group of its own, so that `end_program` reaches all that it starts."""
    return subprocess.Popen(
        command, stdin=stdin, stdout=stdout, stderr=stderr, cwd=folder, env=environ, start_new_session=True
    )


def end_program(process: subprocess.Popen[bytes]) -> None:
    """End what is left of a program, whether or not it has finished."""
    end_tree(process.pid, alive=process.poll() is None)


def end_tree(pid: int, alive: bool = True) -> None:
    """End a process that leads its group, its descendants, and the orphans left in the group.

    Pass `alive=False` for a process that has been waited for, since its id may now be another's.
    """
    with suppress(psutil.Error):
        if alive:
            # Windows has no groups to signal, and elsewhere a browser may start a group of its own.
            leader = psutil.Process(pid)
            end_processes([leader, *leader.children(recursive=True)])
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def end_processes(processes: Iterable[psutil.Process]) -> None:
    """Ask first, so that a host can say what it spent, and then kill those that are left."""
    running = list(processes)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in running:
            with suppress(psutil.Error):
                end(process)
        running = psutil.wait_procs(running, _GRACE_SECONDS)[1]
