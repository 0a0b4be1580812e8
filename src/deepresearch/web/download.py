"""Getting a URL politely: robots.txt, turns, redirects and one retry, all under one deadline."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from datetime import timedelta

import httpx

from deepresearch.base.clock import age, stamp
from deepresearch.base.errors import RequestFailed
from deepresearch.model.page import Page
from deepresearch.web import cache
from deepresearch.web.guard import Destination, Guard, host_and_port, port_of, web_url
from deepresearch.web.http import ROBOT_NAME, HttpResponse, limits, send, user_agent
from deepresearch.web.pacing import NoTurn, resting_for, retry_after, slow_down, wait_turn

MAX_REDIRECTS = 10
INTERVAL_SECONDS = 1.0
RETRY_SECONDS = 0.25
# How long a fetch may wait in our own queue, as a multiple of its time limit.
QUEUE_FACTOR = 4
ROBOTS_LIFETIME = timedelta(hours=1)
ROBOTS_BYTES = 512 * 1024
_TEMPORARY_ERRORS = (408, 429, 500, 502, 503, 504)


class Download:
    """The requests of one fetch. They share its deadline, its cookies and its one retry.

    Time in our own queue has a limit of its own, and doesn't count against the deadline.
    """

    def __init__(self, guard: Guard, *, obey_robots: bool = True, may_retry: bool = True) -> None:
        self.guard = guard
        self.settings = guard.settings
        self.obey_robots = obey_robots
        seconds, self.max_bytes = limits(self.settings)
        self.deadline = time.monotonic() + seconds
        self.queue_seconds = seconds * QUEUE_FACTOR
        self.sent = False  # Whether a page was asked for. A request for robots.txt doesn't count.
        self.may_retry = may_retry
        self.redirects = 0
        self.cookies = httpx.Cookies()
        self.paced: set[str] = set()

    def get(
        self, url: httpx.URL, conditions: Mapping[str, Mapping[str, str]] | None = None, *, accept: str = ""
    ) -> HttpResponse:
        """Follow redirects to a response of any status. `conditions` has more headers, by URL."""
        headers = {"Accept": accept} if accept else {}
        try:
            while True:
                response = self._ask(url, {**headers, **(conditions or {}).get(str(url), {})})
                if not response.location:
                    return response
                url = self.redirect(url, response.location)
        except RequestFailed as failure:
            # The same refusal can come before the first request, or after a redirect.
            failure.sent = self.sent
            raise

    def end_turn(self) -> None:
        """Make the next request wait for a turn of its own."""
        self.paced.clear()

    def redirect(self, url: httpx.URL, target: str) -> httpx.URL:
        self.redirects += 1
        if self.redirects > MAX_REDIRECTS:
            problem = f"{url.host} redirects more than {MAX_REDIRECTS} times. Use another address."
            raise RequestFailed("too_many_redirects", problem)
        return web_url(target, url)

    def check_robots(self, url: httpx.URL) -> float:
        """Raise if robots.txt forbids a URL. Return the seconds that it wants between requests."""
        text = self._robots_text(url) if self.obey_robots else ""
        if not text:
            return 0.0
        from protego import Protego

        rules = Protego.parse(text)
        if not rules.can_fetch(str(url), ROBOT_NAME):
            fix = "Use another source, or save the page yourself and add it with `deepresearch attach`."
            raise RequestFailed("robots_disallowed", f"The robots.txt of {url.host} forbids this page. {fix}")
        return min(rules.crawl_delay(ROBOT_NAME) or 0.0, 600.0)

    def _ask(self, url: httpx.URL, headers: Mapping[str, str]) -> HttpResponse:
        destination = self.guard.check(url, self.deadline)
        usual = 0.0 if self.guard.allows(url.host, port_of(url)) else INTERVAL_SECONDS
        interval = max(usual, self.check_robots(url))
        # A redirect within a host is part of the same turn.
        if _pacing_name(url) not in self.paced:
            self.paced.add(_pacing_name(url))
            self._wait(url, interval)
        while True:
            try:
                response = self._send(url, destination, headers, self.deadline)
                self.sent = True
                if response.status not in _TEMPORARY_ERRORS or not self.may_retry:
                    return response
            except RequestFailed as failure:
                self.sent |= failure.sent
                if failure.code != "connection_failed" or not self.may_retry:
                    raise
            self.may_retry = False
            time.sleep(RETRY_SECONDS)
            self._wait(url, interval)

    def _wait(self, url: httpx.URL, interval: float) -> None:
        self._wait_out_pause(url)
        start = time.monotonic()
        wait_turn(_pacing_name(url), interval, self.settings, self.queue_seconds)
        waited = time.monotonic() - start
        self.queue_seconds -= waited
        self.deadline += waited

    def _wait_out_pause(self, url: httpx.URL) -> None:
        """Sleep through a pause that the host asked for, if that leaves time for the request."""
        pause = resting_for(_pacing_name(url), self.settings)
        if pause > max(0.0, self.deadline - time.monotonic()) * 0.9:
            raise NoTurn(_pacing_name(url), pause, host_asked=True)
        time.sleep(pause)

    def _send(
        self, url: httpx.URL, destination: Destination, headers: Mapping[str, str], deadline: float
    ) -> HttpResponse:
        usual = {
            "User-Agent": user_agent(self.settings),
            "Accept": "text/html,application/xhtml+xml,application/pdf;q=0.9,*/*;q=0.8",
            "Accept-Encoding": "gzip, deflate",
        }
        request = httpx.Request("GET", url, headers={**usual, **headers}, cookies=self.cookies)
        response = send(request, destination, deadline, self.max_bytes)
        cookies = [("set-cookie", line) for line in response.headers.get_list("set-cookie") if line.isascii()]
        self.cookies.extract_cookies(httpx.Response(response.status, headers=cookies, request=request))
        pause = retry_after(response.headers.get("retry-after", "")) if response.status >= 400 else None
        if pause is not None or response.status == 429:
            slow_down(_pacing_name(url), INTERVAL_SECONDS if pause is None else pause, self.settings)
        return response

    def _robots_text(self, url: httpx.URL) -> str:
        address = url.join("/robots.txt")
        key = f"robots {address}"
        cached = cache.load(key, self.settings)
        if cached and age(cached.page.fetched_at) < ROBOTS_LIFETIME:
            return cached.page.text
        # Taking a turn for robots.txt would put this fetch in the queue twice.
        self._wait_out_pause(url)
        text = self._ask_for_robots(address)
        if text is None:
            return cached.page.text if cached else ""
        cache.store(
            key, cache.CachedPage(Page(url=str(address), text=text, fetched_at=stamp())), self.settings
        )
        return text

    def _ask_for_robots(self, url: httpx.URL) -> str | None:
        """Return the rules, "" where the site has none, or None where it can't say just now."""
        deadline = time.monotonic() + (self.deadline - time.monotonic()) / 3
        try:
            for _ in range(MAX_REDIRECTS):
                response = self._send(url, self.guard.check(url, deadline), {}, deadline)
                if response.status in _TEMPORARY_ERRORS or response.status >= 500:
                    return None
                if not response.location:
                    return _rules_in(response)
                url = web_url(response.location, url)
        except RequestFailed:
            return None
        return ""


def _rules_in(response: HttpResponse) -> str:
    """Return the rules in a reply for robots.txt. Some sites send theirs with a status such as 403 or 418."""
    text = response.body[:ROBOTS_BYTES].decode("utf-8-sig", "replace")
    if response.status < 300:
        return text
    is_error_page = text.lstrip().startswith("<")
    has_rules = re.search(r"^[ \t]*user-agent[ \t]*:", text, re.IGNORECASE | re.MULTILINE)
    return text if has_rules and not is_error_page else ""


def _pacing_name(url: httpx.URL) -> str:
    return url.host if url.port is None else host_and_port(url.host, url.port)
