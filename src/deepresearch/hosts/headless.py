"""Running a host's program headless, on one ticket."""

from __future__ import annotations

import json
import re
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from deepresearch.base.files import write_atomic
from deepresearch.base.processes import end_program, scratch_folder, start_program
from deepresearch.base.settings import Settings
from deepresearch.hosts.host import INSTRUCTIONS, ODD_SHAPE, AgentHost
from deepresearch.hosts.table import HOSTS
from deepresearch.model.plan import model_on
from deepresearch.runner.launch import Launch

_GRACE_SECONDS = 2
_STACK_LINE = re.compile(r"\s+(at |File |\^)|Node\.js v")


class ProgramHost:
    def __init__(self, host: AgentHost, path: str, model: str | None, settings: Settings) -> None:
        self.host, self.path, self.model, self.settings = host, path, model, settings
        self.name, self.title, self.reports_cost = host.name, f"{host.title} ({path})", host.reports_cost

    def work(self, launch: Launch) -> None:
        with scratch_folder() as scratch:
            folder, prompt, errors = scratch / "work", scratch / "prompt", scratch / "errors"
            write_atomic(folder / INSTRUCTIONS, launch.agent.instructions)
            write_atomic(prompt, launch.ticket.prompt)
            environ = self._environment(folder)
            command = [self.path, *self.host.prepare(launch, folder, environ)]
            if model := self.model or model_on(self.name, launch.ticket.model or ""):
                command += ["--model", model]
                launch.model = model  # Some hosts never say which model they used.
            with prompt.open("rb") as stdin, errors.open("wb") as stderr:
                process = start_program(
                    command, folder, environ, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr
                )
            status = self._follow(process, launch)
            self.host.collect(launch, folder)
            error_output = _last_lines(errors.read_text("utf-8", "replace"))
            if status and not launch.error and not launch.stopped:
                how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
                launch.error = f"It {how}. {error_output or launch.last_words}"
            launch.last_words = launch.last_words.strip() or error_output

    def _environment(self, folder: Path) -> dict[str, str]:
        """The user's own, without the signs of a host around us. The host hands it on to the server."""
        marks = {host.variable for host in HOSTS.values()}
        environ = {name: value for name, value in self.settings.environ.items() if name not in marks}
        if environ.get("DEEPRESEARCH_HOME"):
            environ["DEEPRESEARCH_HOME"] = str(self.settings.state_dir)  # It may have been relative.
        return environ | {"PWD": str(folder)}

    def _follow(self, process: subprocess.Popen[bytes], launch: Launch) -> int:
        reader = threading.Thread(target=self._read_all, args=(process, launch), daemon=True)
        try:
            reader.start()
            launch.on_process(process.pid)
            while process.poll() is None and not launch.stopped:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
        finally:
            end_program(process)
        reader.join(_GRACE_SECONDS)
        return process.wait()

    def _read_all(self, process: subprocess.Popen[bytes], launch: Launch) -> None:
        assert process.stdout
        with process.stdout as lines:
            for line in lines:
                if line.lstrip().startswith(b"{"):
                    # An event of another shape says nothing to us, and the work is judged from disk.
                    with suppress(*ODD_SHAPE):
                        self.host.read(json.loads(line), launch)
                elif line.strip():
                    launch.last_words = line[:1000].decode("utf-8", "replace")


def _last_lines(text: str) -> str:
    """The cause of a crash comes before its stack."""
    return " ".join([line for line in text.splitlines() if line.strip() and not _STACK_LINE.match(line)][-3:])
