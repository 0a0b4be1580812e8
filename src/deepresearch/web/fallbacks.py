"""What is tried when plain HTTP gives no page: the site's own Markdown, then the table `FALLBACKS` below.

A page records which way it was read under the stored key `rung`.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from httpx import URL
from msgspec.structs import replace

from deepresearch.base.errors import RequestFailed
from deepresearch.base.settings import Settings, variable
from deepresearch.base.urls import domain_of, url_key
from deepresearch.extract.error_pages import ContactWanted
from deepresearch.model.page import Page
from deepresearch.web.browser import browser_missing, read_with_browser
from deepresearch.web.guard import Guard, web_url
from deepresearch.web.http import contact_advice
from deepresearch.web.pacing import NoTurn
from deepresearch.web.programs import (
    crwl_missing,
    firecrawl_missing,
    firecrawl_server,
    read_with_crwl,
    read_with_firecrawl,
)
from deepresearch.web.site_markdown import read_site_markdown
from deepresearch.web.wayback import read_wayback

DEFAULT_FALLBACKS = ("browser", "firecrawl", "wayback")
_NEEDS_BROWSER = ("blocked", "blank_page")
_OUT_OF_REACH = (
    "not_found",
    "server_error",
    "rate_limited",
    "timeout",
    "connection_failed",
    "tls_failed",
    "dns_failed",
)
# A fallback that meets one of these ends the fetch, so that no other gets round the refusal.
_REFUSALS = ("robots_disallowed", "private_address", "login_required")


@dataclass(frozen=True)
class Fallback:
    read: Callable[[URL, Guard], Page]
    helps_with: tuple[str, ...]  # It is tried only after a failure with one of these codes.
    missing: Callable[[Settings], str | None] = lambda _: None  # What the user must first install or set.
    # For a fallback that sends the URL to a service: the address that the user gave for it, if any.
    server: Callable[[Settings], str] | None = None


def chosen_fallbacks(settings: Settings) -> tuple[str, ...]:
    names = {
        "browser" if name == "chromium" else name for name in settings.names("fallbacks") or DEFAULT_FALLBACKS
    }
    if names != {"none"} and not names <= FALLBACKS.keys():
        raise settings.wrong("fallbacks", f"none, or to some of {', '.join(FALLBACKS)}, with commas")
    return tuple(name for name in FALLBACKS if name in names)


def fallback_status(settings: Settings) -> list[tuple[str, bool, str]]:
    """Return each fallback's name, whether a fetch would use it, and what to do if not. Sends nothing."""
    problems = {name: _why_unused(name, settings) for name in FALLBACKS}
    return [(name, not problem, problem or "Ready.") for name, problem in problems.items()]


def require_browser(settings: Settings) -> None:
    if problem := _why_unused("browser", settings):
        raise RequestFailed("no_browser", f"No browser can be used here. {problem}", sent=False)


def with_missing_content(plain: Page, guard: Guard) -> Page:
    """Return the browser's copy of a page that seems to lack something, or else the plain one."""
    if "shell" in plain.missing:  # A site's own Markdown is better than the data in its shell.
        with suppress(RequestFailed):
            return read_site_markdown(web_url(plain.url), guard)
    if _why_unused("browser", guard.settings):
        return plain
    try:
        page = read_with_browser(web_url(plain.url), guard)
    except RequestFailed:
        return plain  # It keeps its signs of missing content, which its reader is told of.
    # A site may send a browser to a login, and a script that fails may wipe a good page.
    is_worse = url_key(page.url) != url_key(plain.url) or len(page.text) * 2 < len(plain.text)
    if is_worse and "shell" not in plain.missing:
        return plain
    return replace(page, earlier_text=plain.earlier_text)


def try_fallbacks(url: URL, failure: RequestFailed, guard: Guard) -> Page:
    """Return the page from the first fallback that reads it, or raise `failure` with what was tried."""
    chosen = chosen_fallbacks(guard.settings)
    if isinstance(failure, NoTurn) and not failure.host_asked:
        raise failure  # The live page can be had by waiting, so an old copy won't do.
    suitable = [name for name, fallback in FALLBACKS.items() if failure.code in fallback.helps_with]
    may_be_private = guard.private_hosts or guard.met_unknown_host
    notes = [failure.message]
    sent, retry_in = failure.sent, failure.retry_in
    if isinstance(failure, ContactWanted):
        notes.append(contact_advice(guard.settings))
    # This asks only the site itself, so it is not one of the fallbacks that the user chooses.
    if failure.code == "blank_page":
        try:
            return read_site_markdown(url, guard)
        except RequestFailed as error:
            notes.append(f"Tried Markdown: {error.message}")
            retry_in = error.retry_in
    for name in suitable:
        if name not in chosen:
            continue
        fallback = FALLBACKS[name]
        if missing := fallback.missing(guard.settings):
            if guard.settings.names("fallbacks") or name == "browser":
                notes.append(f"Skipped {name}: {missing}")
            continue
        if may_be_private and _is_third_party(fallback, guard.settings):
            notes.append(f"Skipped {name}: the address may be private.")
            continue
        try:
            return fallback.read(url, guard)
        except RequestFailed as error:
            if error.code in _REFUSALS and name != "wayback":
                raise
            notes.append(f"Tried {name}: {error.message}")
            sent |= error.sent
    if "browser" in suitable and "browser" not in chosen:
        notes.append(f"A headless Chromium may read it: add browser to {variable('fallbacks')}.")
    if "wayback" in suitable and "wayback" not in chosen and not may_be_private:
        notes.append(f"To look for an archived copy, add wayback to {variable('fallbacks')}.")
    raise RequestFailed(failure.code, " ".join(notes), sent=sent, retry_in=retry_in)


def _why_unused(name: str, settings: Settings) -> str:
    """Return what the user must do before a fallback is used, or "" if it is ready."""
    is_on = name in chosen_fallbacks(settings)
    off = "" if is_on else f"It is off. To turn it on, add {name} to {variable('fallbacks')}."
    return f"{off} {FALLBACKS[name].missing(settings) or ''}".strip()


def _is_third_party(fallback: Fallback, settings: Settings) -> bool:
    """Tell whether a fallback sends the URL to a public service, and not to one that the user runs."""
    if fallback.server is None:
        return False
    server = fallback.server(settings)
    return not server or domain_of(server) in ("firecrawl.dev", "archive.org")


# They are tried in this order. Each key is the name that the setting `fallbacks` takes.
FALLBACKS = {
    "browser": Fallback(read_with_browser, _NEEDS_BROWSER, browser_missing),
    "crwl": Fallback(read_with_crwl, _NEEDS_BROWSER, crwl_missing),
    "firecrawl": Fallback(read_with_firecrawl, _NEEDS_BROWSER, firecrawl_missing, firecrawl_server),
    "wayback": Fallback(
        read_wayback, _NEEDS_BROWSER + _OUT_OF_REACH, server=lambda settings: settings.service_url("wayback")
    ),
}
