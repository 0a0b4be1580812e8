"""The client that all services share: keys, pacing, rests and named failures."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Literal
from urllib.parse import quote_plus

import httpx
from filelock import FileLock, Timeout

from deepresearch.base.errors import RequestFailed
from deepresearch.base.settings import Settings, variable
from deepresearch.base.text import digest, one_line, printable
from deepresearch.base.urls import is_web_url
from deepresearch.web.guard import Guard, web_url
from deepresearch.web.http import HttpResponse, basic_login, fits_header, send, user_agent
from deepresearch.web.lenient_json import LenientJson, parse_json
from deepresearch.web.pacing import SLOW_INTERVAL, resting_for, retry_after, slow_down, wait_text, wait_turn

FailureKind = Literal[
    "not_set_up", "bad_key", "throttled", "quota_spent", "busy", "refused", "unreachable", "bad_reply"
]
# A reset above this is a moment, as GitHub gives it. One below it is the seconds left, as OpenAlex does.
_MIN_EPOCH = 1e9
Params = Mapping[str, object]  # A value that is None or "" is not sent.
DEFAULT_SECONDS = 20
MAX_BYTES = 8 * 1024 * 1024
MAX_REDIRECTS = 3
MAX_TRIES = 3
SHORT_REST = 10  # A rest of up to this many seconds is waited out.
MAX_QUEUE_SECONDS = 120
# Above one second, so that requests which arrive a little unevenly still pass a limit of one a second.
RETRY_INTERVAL = 1.2
# A used-up limit that starts afresh within this time is a rate limit, and not a quota.
MAX_RATE_WINDOW = 90
# The rests after a spent quota that names no time. Someone with a key may top it up at once.
KEYLESS_QUOTA_REST = 3600
KEYED_QUOTA_REST = 600
_BY_STATUS: dict[int, FailureKind] = {401: "bad_key", 402: "quota_spent", 429: "throttled"}
_RESTS: tuple[FailureKind, ...] = ("throttled", "quota_spent")
_CAUSES: dict[FailureKind, str] = {
    "bad_key": "It turned the key down",
    "throttled": "It is throttling requests at its rate limit",
    "quota_spent": "Its quota is spent",
    "refused": "It refused the request",
    "unreachable": "Its server failed",
}
_SEND_FAILURES: dict[str, tuple[FailureKind, str]] = {
    "timeout": ("unreachable", f"It timed out. Try again later, or raise {variable('search_seconds')}."),
    "too_large": ("bad_reply", "Its reply is too large to be a list of results. Try again later."),
    "bad_encoding": ("bad_reply", "Its reply can't be unpacked. Try again later."),
}


class ServiceFailed(RequestFailed):
    """Its `code` is the kind of failure. `busy` means that our own queue was too long."""

    def __init__(
        self, kind: FailureKind, message: str, *, sent: bool = True, retry_in: float | None = None
    ) -> None:
        super().__init__(kind, one_line(printable(message)), sent=sent, retry_in=retry_in)


@dataclass(frozen=True)
class ServiceReply(HttpResponse):
    @cached_property
    def data(self) -> LenientJson:
        """The body as JSON, which reads as empty where it isn't JSON."""
        whole = parse_json(self.body)
        return _answer_in_stream(self.body) if whole.value is None else whole

    def rows(self, *path: str) -> list[LenientJson]:
        """Return the list of results. A reply without one is a failure, not an empty answer."""
        results = self.data
        for step in path:
            results = results[step]
        if not isinstance(results.value, list):
            what = "is not JSON" if self.data.value is None else f"has no `{'.'.join(path)}` list"
            raise ServiceFailed("bad_reply", f"Its reply {what}, and may be a block page. Try again later.")
        if not results and self.data["error"]:
            raise ServiceFailed("bad_reply", "Its reply has an error and no results. Try again later.")
        return results.rows

    @property
    def complaint(self) -> str:
        """The service's own words for an error, from wherever services put them."""
        error, detail, message = self.data["error"], self.data["detail"], self.data["message"]
        places = (
            *(error, error["message"], error["detail"]),
            *(detail, detail["error"], detail[0]["msg"]),
            *(message, message[0]["message"], self.data["error_message"], self.data["errors"][0]),
            self.data["result"]["content"][0]["text"],
        )
        return next((place.text for place in places if place.text), "")

    @property
    def pause(self) -> float | None:
        """The seconds that the service asks to be left alone for."""
        # Stack Exchange names the time only in its message.
        in_words = re.search(r"available in (\d+) seconds", self.data["error_message"].text)
        named = (
            self.headers.get("retry-after", ""),
            self.data["error"]["retry_after_seconds"].text,
            self.data["extras"]["wait_seconds"].text,
            in_words[1] if in_words else "",
        )
        for text in named:
            seconds = retry_after(text)
            if seconds is not None:
                return seconds
        return self._reset

    @property
    def _reset(self) -> float | None:
        """The seconds until every used-up limit starts afresh. Brave lists two limits in each header."""
        columns = (
            self.headers.get_list(f"x-ratelimit-{name}", split_commas=True)
            for name in ("limit", "remaining", "reset")
        )
        waits = []
        for limit, remaining, reset in zip_longest(*columns, fillvalue=""):
            seconds = retry_after(reset)
            # A limit of 0 is no limit.
            if seconds is not None and remaining == "0" and limit != "0":
                # An epoch is rounded down to a whole second.
                waits.append(max(0, seconds - time.time()) + 1 if seconds > _MIN_EPOCH else seconds)
        return max(waits, default=None)


@dataclass(frozen=True)
class Service:
    """An API's address, key and limits, and the means to ask it."""

    name: str  # DEEPRESEARCH_<NAME>_URL overrides `url`.
    url: str = ""
    keys: tuple[str, ...] = ()  # The variables that may contain its key.
    key_header: str = "Authorization"  # Or "", where the caller puts the key in the query.
    needs_key: bool = False
    interval: float = 0  # Seconds between requests, across processes.
    limit_name: str = ""  # Values that share a name and differ here take turns and rest apart.
    throttle_rest: float | None = 60  # Seconds to rest after it throttles us and names no time.
    one_connection: bool = False
    # Names the failures whose status misleads.
    diagnose: Callable[[ServiceReply], FailureKind | None] | None = None
    advice: Mapping[int, str] = field(default_factory=dict)  # By HTTP status, in place of the usual.

    @property
    def setting_names(self) -> tuple[str, ...]:
        """The names that its address and its key have in the config file."""
        return (f"{self.name}_url", *(key.lower() for key in self.keys))

    def base(self, settings: Settings) -> str:
        return settings.service_url(self.name, self.url)

    def key(self, settings: Settings) -> str:
        """Return the user's key, which is empty if none is set."""
        for name in self.keys:
            if key := settings.key(name):
                return key
        return ""

    def ask(
        self,
        settings: Settings,
        path: str,
        params: Params | None = None,
        *,
        body: Params | None = None,
        form: Params | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> ServiceReply:
        """Send a GET, or POST a JSON `body` or a `form`. Any reply but a good 200 raises ServiceFailed."""
        request = self._request(settings, path, params, body, form, headers)
        return self.checked(self._exchange(request, settings), settings)

    def look_up(
        self,
        settings: Settings,
        path: str,
        params: Params | None = None,
        *,
        headers: Mapping[str, str] | None = None,
    ) -> ServiceReply | None:
        """Ask for one record. None means that the service doesn't have it."""
        reply = self._exchange(self._request(settings, path, params, more_headers=headers), settings)
        return None if reply.status == 404 else self.checked(reply, settings)

    def rest(self, seconds: float, settings: Settings, why: FailureKind = "throttled") -> None:
        """Keep every process away from the service for a time."""
        slow_down(self._pacing_name(why, settings), seconds, settings)
        if seconds <= SHORT_REST:
            # Those who wait it out must then go one by one.
            slow_down(self._pacing_name("turn", settings), seconds, settings)

    def checked(self, reply: ServiceReply, settings: Settings) -> ServiceReply:
        """Return a good reply. For any other, raise ServiceFailed with its cause and its fix."""
        kind = self._kind(reply, settings)
        if kind is None:
            return reply
        words = self._without_key(reply.complaint, settings)
        # A complaint about a key may quote a part of it, and a forum that an agent chose may say anything.
        fit_to_show = words and kind != "bad_key" and self.base(settings)
        quotation = f': "{one_line(words, 150)}"' if fit_to_show else ""
        pause = self._pause(kind, reply, settings)
        fix = self.advice.get(reply.status) or self._fix(kind, reply, pause, settings)
        raise ServiceFailed(kind, f"{_CAUSES[kind]} (HTTP {reply.status}{quotation}). {fix}", retry_in=pause)

    def _without_key(self, text: str, settings: Settings) -> str:
        key = self.key(settings)
        return text.replace(key, "[key]").replace(quote_plus(key), "[key]") if key else text

    def _kind(self, reply: ServiceReply, settings: Settings) -> FailureKind | None:
        """Return the kind of failure that a reply is, or None for a good one."""
        kind = (self.diagnose and self.diagnose(reply)) or _usual_kind(reply)
        return "refused" if kind == "bad_key" and not self.key(settings) else kind

    def _pause(self, kind: FailureKind, reply: ServiceReply, settings: Settings) -> float | None:
        """Return the seconds for which a failure rests the service, or None if it doesn't."""
        if reply.pause is not None:
            return reply.pause
        if kind == "quota_spent":
            return KEYED_QUOTA_REST if self.key(settings) else KEYLESS_QUOTA_REST
        return self.throttle_rest if kind == "throttled" else None

    def _fix(self, kind: FailureKind, reply: ServiceReply, pause: float | None, settings: Settings) -> str:
        if kind == "bad_key":
            return f"Check {next(name for name in self.keys if settings.key(name))}."
        if reply.location:
            return f"That is a redirect, which is not followed. Check {variable(f'{self.name}_url')}."
        when = f"Try again in {wait_text(pause)}" if pause else "Try again later"
        if self.keys and not self.key(settings) and (kind in _RESTS or reply.status in (401, 403)):
            return f"{when}, or set {self.keys[0]}."
        if kind == "quota_spent" and self.key(settings):
            return f"{when}, or raise your plan."
        return "Check the query and the service's address." if kind == "refused" else f"{when}."

    def _request(
        self,
        settings: Settings,
        path: str,
        params: Params | None,
        body: Params | None = None,
        form: Params | None = None,
        more_headers: Mapping[str, str] | None = None,
    ) -> httpx.Request:
        key = self.key(settings)
        if self.needs_key and not key:
            raise ServiceFailed("not_set_up", f"It has no key. Set {self.keys[0]}.", sent=False)
        if not fits_header(key):
            raise ServiceFailed(
                "bad_key", f"{self.keys[0]} contains characters that no key has. Paste it again.", sent=False
            )
        headers = httpx.Headers(
            {"User-Agent": user_agent(settings), "Accept": "application/json", "Accept-Encoding": "gzip"}
        )
        headers.update(more_headers)
        try:
            url = httpx.URL(self.base(settings) + path)
            if url.userinfo:
                headers["Authorization"] = basic_login(url)
            if not is_web_url(self.base(settings)):
                raise ValueError("not http or https")
            url = web_url(str(url.copy_with(userinfo=b"")))
        except (httpx.InvalidURL, ValueError, RequestFailed):
            fix = f"Set {variable(f'{self.name}_url')} to one like {self.url or 'http://localhost:8888'}."
            raise ServiceFailed("not_set_up", f"It has no usable address. {fix}", sent=False) from None
        if key and self.key_header:
            headers[self.key_header] = f"Bearer {key}" if self.key_header == "Authorization" else key
        method = "POST" if body or form else "GET"
        json = body and {name: value for name, value in body.items() if value is not None}
        return httpx.Request(
            method, url, params=_given(params), json=json, data=_given(form), headers=headers
        )

    def _exchange(self, request: httpx.Request, settings: Settings) -> ServiceReply:
        """Send a request in its turn, and again after a refusal whose rest is short."""
        seconds = min(settings.number("search_seconds", DEFAULT_SECONDS), 3600)
        for tries in range(MAX_TRIES):
            with self._turn(max(self.interval, RETRY_INTERVAL if tries else 0), settings):
                try:
                    reply = _send(request, seconds, settings)
                except RequestFailed as failure:
                    kind, message = _SEND_FAILURES.get(failure.code, ("unreachable", failure.message))
                    raise ServiceFailed(kind, self._without_key(message, settings)) from None
                failed = self._kind(reply, settings)
                pause = self._pause(failed, reply, settings) if failed else None
                if pause is not None:
                    self.rest(pause, settings, "quota_spent" if failed == "quota_spent" else "throttled")
            if pause is None or pause > SHORT_REST:
                break
        return reply

    @contextmanager
    def _turn(self, interval: float, settings: Settings) -> Iterator[None]:
        self._wait_out_rest(settings)
        with ExitStack() as cleanup:
            try:
                if self.one_connection:
                    self._lock(cleanup, settings)
                    self._wait_out_rest(settings)
                wait_turn(self._pacing_name("turn", settings), interval, settings, MAX_QUEUE_SECONDS)
            except (Timeout, RequestFailed):
                problem = "Too many of our own requests are waiting for it. Try again in a minute."
                raise ServiceFailed("busy", problem, sent=False, retry_in=60) from None
            # It may have refused another process while we waited.
            self._wait_out_rest(settings)
            # On a busy machine a request leaves late, so a long interval is counted from its end.
            if self.one_connection and self.interval >= SLOW_INTERVAL:
                cleanup.callback(slow_down, self._pacing_name("turn", settings), self.interval, settings)
            yield

    def _wait_out_rest(self, settings: Settings) -> None:
        """Sleep through a short rest, or raise with the time at which a long one ends."""
        left, why = max((resting_for(self._pacing_name(why, settings), settings), why) for why in _RESTS)
        if left > SHORT_REST:
            or_key = f", or set {self.keys[0]}" if self.keys and not self.key(settings) else ""
            problem = f"{_CAUSES[why]}, so it was not asked. Try again in {wait_text(left)}{or_key}."
            raise ServiceFailed(why, problem, sent=False, retry_in=left)
        if left:
            time.sleep(left)

    def _lock(self, cleanup: ExitStack, settings: Settings) -> None:
        lock = FileLock(settings.cache_dir / f"{self.name}.lock", timeout=MAX_QUEUE_SECONDS)
        try:
            cleanup.enter_context(lock)
        except Timeout:
            raise
        except OSError:
            # A cache folder that can't be written is no reason to lose the answer.
            return

    def _pacing_name(self, purpose: str, settings: Settings) -> str:
        """Return the name under which pacing knows us. A new key or address starts afresh."""
        caller = digest(self.base(settings) + self.key(settings), 8)
        return f"{self.name} {self.limit_name} {purpose} {caller}"


def _usual_kind(reply: ServiceReply) -> FailureKind | None:
    if reply.status == 200:
        return None
    if reply.status in (403, 429) and reply.headers.get("x-ratelimit-remaining") == "0":
        return "quota_spent" if reply.pause is None or reply.pause > MAX_RATE_WINDOW else "throttled"
    return _BY_STATUS.get(reply.status, "unreachable" if reply.status >= 500 else "refused")


def _given(values: Params | None) -> dict[str, str]:
    return {name: str(value) for name, value in (values or {}).items() if value not in (None, "")}


def _send(request: httpx.Request, seconds: float, settings: Settings) -> ServiceReply:
    """Send a request, and follow its redirects only where its key stays with the same server."""
    deadline, url = time.monotonic() + seconds, request.url
    destination = Guard(settings, service=str(url)).check(url, deadline)
    for _ in range(MAX_REDIRECTS + 1):
        response = send(request, destination, deadline, MAX_BYTES)
        target = web_url(response.location, request.url) if response.location else None
        if target is None or (target.scheme, target.netloc) != (url.scheme, url.netloc):
            break
        # A new request, because the caller may send its own again.
        request = httpx.Request(request.method, target, headers=request.headers, content=request.content)
    return ServiceReply(**vars(response))


def _answer_in_stream(body: bytes) -> LenientJson:
    """Return the JSON-RPC answer among server-sent events, which is how an MCP server may reply."""
    for event in re.split(rb"\r?\n\r?\n", body):
        message = parse_json(b"\n".join(re.findall(rb"(?m)^data:(.*)$", event)))
        if message["result"] or message["error"]:
            return message
    return LenientJson(None)
