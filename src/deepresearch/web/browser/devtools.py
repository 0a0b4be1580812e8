"""One headless browser for the whole process, driven through a pipe by the DevTools protocol.

A pipe, unlike a port, is closed to other programs, and the browser ends when we do.
"""

from __future__ import annotations

import atexit
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from json import dumps, loads
from pathlib import Path
from typing import IO, Any

from deepresearch.base.errors import RequestFailed
from deepresearch.base.processes import end_program, scratch_folder, start_program
from deepresearch.base.settings import variable
from deepresearch.base.text import one_line, printable

Message = dict[str, Any]

IDLE_SECONDS = 60.0
MAX_MESSAGE_BYTES = 256 * 1024 * 1024


class Browser:
    def __init__(self, command: Sequence[str], environ: Mapping[str, str]) -> None:
        self.listeners: dict[str, Callable[[str, Message], None]] = {}  # By session, for its events.
        self.users = 0
        self.idle_since = time.monotonic()
        self.has_ended = False
        self._numbers = count(1)
        self._waiting: dict[int, Future[Message]] = {}
        self._writing = threading.Lock()
        with ExitStack() as stack:
            folder = stack.enter_context(scratch_folder())
            self._errors = folder / "errors"
            their_input, our_output = os.pipe()
            our_input, their_output = os.pipe()
            self._output = stack.enter_context(os.fdopen(our_output, "wb", buffering=0))
            replies = os.fdopen(our_input, "rb", buffering=0)  # Its reader closes it.
            self._reader = threading.Thread(target=self._read, args=(replies,), daemon=True)
            self._reader.start()
            with os.fdopen(their_input, "rb") as stdin, os.fdopen(their_output, "wb") as stdout:
                command = [*command, "--remote-debugging-pipe", f"--user-data-dir={folder / 'profile'}"]
                with self._errors.open("wb") as stderr:
                    self._process = _start(command, folder, environ, stdin, stdout, stderr)
            stack.callback(self._process.wait)
            stack.callback(end_program, self._process)
            stack.callback(self._ask_to_end)
            self.close = stack.pop_all().close

    def send(self, method: str, session: str = "", **params: object) -> Future[Message]:
        """Send a command without waiting for its reply."""
        reply: Future[Message] = Future()
        self._waiting[number := next(self._numbers)] = reply
        message = {"id": number, "method": method, "params": params} | (
            {"sessionId": session} if session else {}
        )
        with self._writing, suppress(OSError, ValueError):  # The reader notices that it has ended.
            self._output.write(dumps(message).encode() + b"\0")
        if self.has_ended:
            self._give_up()
        return reply

    def call(self, method: str, deadline: float, session: str = "", **params: object) -> Message:
        reply = self.send(method, session, **params)
        if not wait([reply], max(0, deadline - time.monotonic())).done:
            problem = f"It took too long. Raise {variable('fetch_seconds')} to wait longer."
            raise RequestFailed("timeout", problem)
        if "result" in (message := reply.result()):
            return dict(message["result"])
        cause = message["error"]["message"] if message else f"It ended: {self._complaint()}"
        raise RequestFailed("program_failed", printable(one_line(cause, 240)))

    def _ask_to_end(self) -> None:
        """A browser that ends by itself removes its temporary files."""
        self.send("Browser.close")
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)

    def _complaint(self) -> str:
        lines = [""]
        with suppress(OSError, subprocess.TimeoutExpired):
            self._process.wait(1)
            lines += self._errors.read_text("utf-8", "replace").strip().splitlines()
        return next((line.partition("] ")[2] for line in lines if "FATAL" in line), lines[-1])

    def _read(self, replies: IO[bytes]) -> None:
        pending = bytearray()
        try:
            while len(pending) < MAX_MESSAGE_BYTES and (chunk := replies.read(1 << 20)):
                pending += chunk
                if b"\0" in chunk:
                    *whole, pending = pending.split(b"\0")
                    for message in whole:
                        self._deliver(loads(message.decode("utf-8", "replace")))
        finally:
            replies.close()
            self.has_ended = True
            self._give_up()

    def _deliver(self, message: Message) -> None:
        if reply := self._waiting.pop(message.get("id", 0), None):
            reply.set_result(message)
        elif "method" in message and (listener := self.listeners.get(message.get("sessionId", ""))):
            listener(message["method"], message["params"])

    def _give_up(self) -> None:
        with suppress(KeyError):
            while True:
                self._waiting.popitem()[1].set_result({})


def _start(
    command: list[str],
    folder: Path,
    environ: Mapping[str, str],
    stdin: IO[bytes],
    stdout: IO[bytes],
    stderr: IO[bytes],
) -> subprocess.Popen[bytes]:
    if sys.platform == "win32":
        import msvcrt

        handles = [msvcrt.get_osfhandle(pipe.fileno()) for pipe in (stdin, stdout)]
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        return subprocess.Popen(
            [*command, f"--remote-debugging-io-pipes={handles[0]},{handles[1]}"],
            stdin=subprocess.DEVNULL,
            stdout=stderr,
            stderr=stderr,
            cwd=folder,
            env=environ,
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
        )
    # The browser wants its pipes as descriptors 3 and 4, which `subprocess` can't choose.
    moving = ["/bin/sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
    return start_program([*moving, *command], folder, environ, stdin=stdin, stdout=stdout, stderr=stderr)


_running: dict[tuple[str, ...], Browser] = {}
_lock = threading.Lock()


@contextmanager
def shared_browser(command: Sequence[str], environ: Mapping[str, str]) -> Iterator[Browser]:
    """Yield the running browser, or start it. It is closed when nobody has used it for a while."""
    with _lock:
        browser = _running.get(tuple(command))
        if browser is None or browser.has_ended:
            if browser:
                browser.close()
            browser = _running[tuple(command)] = Browser(command, environ)
        browser.users += 1
    try:
        yield browser
    finally:
        with _lock:
            browser.users -= 1
            browser.idle_since = time.monotonic()
        timer = threading.Timer(IDLE_SECONDS + 1, close_browsers, [IDLE_SECONDS])
        timer.daemon = True
        timer.start()


@atexit.register
def close_browsers(idle_seconds: float | None = None) -> None:
    """Close every browser, or only those that have been idle for so long."""
    with _lock:
        for command, browser in list(_running.items()):
            idle = 0 if browser.users else time.monotonic() - browser.idle_since
            if idle_seconds is None or idle >= idle_seconds:
                _running.pop(command).close()
