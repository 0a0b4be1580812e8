"""`deepresearch` as a trial's agents get it: item calls are logged, and no name is looked up."""

import io
import json
import socket
import sys
import time
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from deepresearch.base.errors import DeepResearchError
from deepresearch.base.files import append_line
from deepresearch.base.settings import load_settings
from deepresearch.cli import main
from deepresearch.tickets.session import TOKEN, TicketSession

CALLS = Path(__file__).resolve().parents[1] / "calls"
READ_STDIN = ("record", "propose", "verdict", "patch")


def refuse_lookups(event: str, arguments: tuple[Any, ...]) -> None:
    # The guard resolves a name even when a proxy will carry the request, and that query would leave loopback.
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise socket.gaierror(socket.EAI_NONAME, "No name is looked up in a trial")


def whose_call(arguments: list[str]) -> dict[str, str]:
    tokens = [argument for argument in arguments if TOKEN.fullmatch(argument)]
    if tokens:
        with suppress(DeepResearchError):
            session = TicketSession(tokens[0], load_settings())
            agent = f"{session.owner} {session.number}"
            return {"run": session.run.name, "kind": session.kind.name, "agent": agent}
    return {"run": "no-ticket", "kind": "", "agent": ""}


def logged(arguments: list[str]) -> int:
    verb = arguments[1] if arguments[1:] else ""
    given = sys.stdin.buffer.read() if verb in READ_STDIN else b""
    sys.stdin = io.TextIOWrapper(io.BytesIO(given))
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main(arguments)
    sys.stdout.buffer.write(out.getvalue().encode(errors="replace"))
    sys.stderr.buffer.write(err.getvalue().encode(errors="replace"))
    call = {
        **whose_call(arguments),
        "verb": verb,
        "status": status,
        "at": time.time(),
        "arguments": arguments[2:],
        "stdin": given.decode(errors="replace"),
        "reply": out.getvalue() + err.getvalue(),
    }
    append_line(CALLS / f"{call['run']}.jsonl", TOKEN.sub("TICKET", json.dumps(call)).encode())
    return status


if __name__ == "__main__":
    sys.addaudithook(refuse_lookups)
    sys.exit(logged(sys.argv[1:]) if sys.argv[1:2] == ["item"] else main())
