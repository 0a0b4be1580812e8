"""Reading a page with an outside program: Crawl4AI's `crwl` or Firecrawl's `firecrawl`."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from httpx import URL
from msgspec.structs import replace

from deepresearch.base.errors import RequestFailed
from deepresearch.base.processes import (
    end_program,
    find_program,
    is_secret,
    public_variables,
    scratch_folder,
    start_program,
)
from deepresearch.base.settings import Settings, variable
from deepresearch.base.text import one_line, printable
from deepresearch.extract.error_pages import status_failure
from deepresearch.model.page import Page
from deepresearch.web.extraction import read_markdown
from deepresearch.web.guard import Guard, web_url
from deepresearch.web.http import limits

FIRECRAWL_KEY = "FIRECRAWL_API_KEY"


class _Scrape(msgspec.Struct):
    markdown: str = ""
    metadata: dict[str, Any] = {}
    data: _Scrape | None = None  # The service wraps its reply, and the command may pass that on.


def crwl_missing(settings: Settings) -> str | None:
    return None if find_program(["crwl"], settings) else "Install Crawl4AI, so that `crwl` is on the PATH."


def read_with_crwl(url: URL, guard: Guard) -> Page:
    """Read a page with Crawl4AI's command."""
    command = [require_program(["crwl"], guard.settings), "crawl", str(url), "-o", "markdown"]
    markdown = _run(command, guard.settings, {}).decode("utf-8", "replace")
    # It reports no HTTP status, so the text alone shows whether this is the page.
    return replace(read_markdown(markdown, str(url), "", guard.settings), rung="crwl")


def firecrawl_missing(settings: Settings) -> str | None:
    if not find_program(["firecrawl"], settings):
        return f"Install firecrawl-cli, so that `firecrawl` is on the PATH, and set {FIRECRAWL_KEY}."
    # Without a key, the command would still send the URL to the service's free tier.
    return None if settings.key(FIRECRAWL_KEY) else f"Set {FIRECRAWL_KEY}."


def firecrawl_server(settings: Settings) -> str:
    """Return the address that the user gave in place of Firecrawl's own, if any."""
    return settings.service_url("firecrawl") or settings.key("FIRECRAWL_API_URL")


def read_with_firecrawl(url: URL, guard: Guard) -> Page:
    """Read a page with Firecrawl's command, which sends the URL to Firecrawl's service."""
    settings = guard.settings
    variables = {
        FIRECRAWL_KEY: settings.key(FIRECRAWL_KEY),
        "FIRECRAWL_NO_TELEMETRY": "1",
        "FIRECRAWL_NO_UPDATE_CHECK": "1",
    }
    if service := firecrawl_server(settings):
        variables["FIRECRAWL_API_URL"] = service
    command = [require_program(["firecrawl"], settings), "scrape", str(url), "--format", "markdown", "--json"]
    try:
        scrape = msgspec.json.decode(_run(command, settings, variables), type=_Scrape)
    except (msgspec.DecodeError, UnicodeError):
        raise RequestFailed("bad_reply", "Its output is not the JSON that was asked for.") from None
    scrape = scrape.data or scrape
    # It ends with status 0 even when the site sent an error page.
    status = scrape.metadata.get("statusCode")
    if isinstance(status, int) and (failure := status_failure(status, url.host)):
        raise failure
    final = web_url(str(scrape.metadata.get("url") or url))
    title = str(scrape.metadata.get("title") or "")
    return replace(read_markdown(scrape.markdown, str(final), title, settings), rung="firecrawl")


def require_program(names: Sequence[str], settings: Settings) -> str:
    program = find_program(names, settings)
    if program is None:
        raise RequestFailed("program_failed", f"`{names[0]}` is no longer installed.")
    return program


def _run(command: Sequence[str], settings: Settings, variables: Mapping[str, str]) -> bytes:
    """Run a program in a scratch folder and return its output. It sees no key but those in `variables`."""
    seconds, max_bytes = limits(settings)
    # Windows hands a batch file's arguments to its shell, and a URL comes from the web.
    is_batch_file = command[0].lower().endswith((".cmd", ".bat"))
    if is_batch_file and any(set('&|<>^%"!') & set(word) for word in command[1:]):
        raise RequestFailed("program_failed", "This address can't be passed safely to a batch file.")
    environ = {**public_variables(settings), "PYTHONUTF8": "1", **variables}
    with scratch_folder() as folder:
        output, errors = folder / "output", folder / "errors"
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            process = start_program(
                command, folder, environ, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            problem = f"It took over {seconds:g} s. Raise {variable('fetch_seconds')} to wait longer."
            raise RequestFailed("timeout", problem) from None
        finally:
            end_program(process)
            process.wait()
        if status:
            complaint = errors.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            for name, value in variables.items():
                if is_secret(name):
                    complaint = complaint.replace(value, name)
            raise RequestFailed(
                "program_failed", f"It ended with status {status}: {printable(one_line(complaint, 200))}"
            )
        if output.stat().st_size > max_bytes:
            raise RequestFailed("too_large", f"Its page is over {max_bytes:,} bytes.")
        return output.read_bytes()
