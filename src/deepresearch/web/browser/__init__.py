"""Reading a page with the user's Chromium, Chrome or Edge, headless and behind the guard."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from httpx import URL
from msgspec.structs import replace

from deepresearch.base.errors import RequestFailed
from deepresearch.base.processes import find_program, public_variables
from deepresearch.base.settings import Settings, variable
from deepresearch.extract.document import read_document
from deepresearch.extract.error_pages import status_failure
from deepresearch.model.page import Page
from deepresearch.web.browser.relay import guarded_relay
from deepresearch.web.download import Download
from deepresearch.web.extraction import in_time
from deepresearch.web.guard import Guard, web_url
from deepresearch.web.http import limits
from deepresearch.web.programs import require_program

COMMANDS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "microsoft-edge",
    "microsoft-edge-stable",
    "msedge",
)
# On macOS and Windows a browser is not on the PATH. It is installed for everyone, or for one user.
MAC_APPS = ("Chromium", "Google Chrome", "Microsoft Edge")
WINDOWS_PROGRAMS = (
    "Chromium/Application/chrome.exe",
    "Google/Chrome/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
)
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--mute-audio",
    # It must not ask to open the user's store of passwords.
    "--password-store=basic",
    "--use-mock-keychain",
    "--blink-settings=imagesEnabled=false",
    # Nothing goes round the relay: not loopback, not the browser's own lookups, not WebRTC.
    # Each tab has a relay of its own, and what the browser asks for by itself has none.
    "--proxy-server=http://none.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
)
# Each tab takes a hundred megabytes or more.
_AT_ONCE = threading.Semaphore(3)


def browser_missing(settings: Settings) -> str | None:
    if not find_program(_candidates(settings), settings):
        return f"Install Chromium, Chrome or Edge, or give its path in {variable('browser')}."
    if _is_root() and not settings.names("fallbacks"):
        return f"As root it has no sandbox. To use it all the same, add browser to {variable('fallbacks')}."
    return None


def read_with_browser(url: URL, guard: Guard) -> Page:
    from deepresearch.extract.rendered import rendered_html
    from deepresearch.web.browser.devtools import shared_browser
    from deepresearch.web.browser.tab import open_tab

    settings = guard.settings
    command = [require_program(_candidates(settings), settings), *FLAGS, "--no-startup-window"]
    # Chromium won't start as root with its sandbox. For any other user, it runs in one or not at all.
    if _is_root() and settings.names("fallbacks"):
        command.append("--no-sandbox")
    environ = public_variables(settings)
    seconds, max_bytes = limits(settings)
    with _AT_ONCE, shared_browser(command, environ) as browser, guarded_relay(guard) as relay:
        deadline = time.monotonic() + seconds
        with open_tab(browser, relay, deadline) as tab:
            tab.load(str(url))
            document = tab.snapshot()
    # A script may have moved on to another page, which must pass the same checks and be cited as itself.
    final, download = web_url(tab.address or str(url)), Download(guard)
    guard.check(final, download.deadline)
    download.check_robots(final)
    if tab.status and (failure := status_failure(tab.status, final.host)):
        raise failure
    if not tab.status or not document.attributes["url"].startswith("http"):
        raise RequestFailed("connection_failed", "It could not load the page.")

    def read() -> Page:
        html = rendered_html(document).encode("utf-8", "replace")
        if len(html) > max_bytes:
            raise RequestFailed("too_large", f"Its page is over {max_bytes:,} bytes.")
        return read_document(html, str(final), "text/html; charset=utf-8")

    return replace(in_time(read, deadline), rung="browser", missing=())


def _is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def _candidates(settings: Settings) -> list[str]:
    chosen = settings.text("browser")
    return [chosen] if chosen else [*COMMANDS, *_usual_paths(settings.environ)]


def _usual_paths(environ: Mapping[str, str]) -> list[str]:
    mac_folders = ["/Applications", f"{environ.get('HOME', '')}/Applications"]
    # A host may start us with only a few of the user's variables.
    windows_folders = [
        environ.get("PROGRAMFILES", "C:/Program Files"),
        environ.get("PROGRAMFILES(X86)", "C:/Program Files (x86)"),
        environ.get("LOCALAPPDATA", f"{environ.get('USERPROFILE', '')}/AppData/Local"),
    ]
    paths = [Path(folder, f"{app}.app/Contents/MacOS/{app}") for app in MAC_APPS for folder in mac_folders]
    paths += [Path(folder, program) for program in WINDOWS_PROGRAMS for folder in windows_folders]
    return [str(path) for path in paths if path.is_absolute()]
