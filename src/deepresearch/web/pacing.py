"""Taking turns at a host, across threads and processes."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass
from datetime import timedelta
from email.utils import mktime_tz, parsedate_tz
from sqlite3 import Connection

from deepresearch.base.clock import short_span
from deepresearch.base.errors import RequestFailed
from deepresearch.base.settings import Settings
from deepresearch.base.sqlite import transact

SLOW_INTERVAL = 1.0
SLOW_FOR = 600.0
MAX_PAUSE_SECONDS = 24 * 3600.0
_SCHEMA = "CREATE TABLE hosts (host TEXT PRIMARY KEY, next_turn REAL, held_until REAL, slow_until REAL)"


@dataclass
class _Pace:
    next_turn: float = 0.0
    paused_until: float = 0.0  # The column is `held_until`.
    slow_until: float = 0.0


# Where the file can't be written, this process still keeps its own pace.
_unshared: dict[str, _Pace] = {}


class NoTurn(RequestFailed):
    """The caller's turn is too far off. Unless `host_asked` for the pause, our own queue is the cause."""

    retry_in: float

    def __init__(self, host: str, retry_in: float, *, host_asked: bool) -> None:
        message = f"{host} takes no more requests for {wait_text(max(retry_in, 1))}"
        if host_asked:
            message += ". Try later, or use another source."
        else:
            message += ", because others of ours are ahead in line."
        super().__init__("rate_limited", message, sent=False, retry_in=retry_in)
        self.host_asked = host_asked


def wait_turn(host: str, interval_seconds: float, settings: Settings, max_wait: float = 60.0) -> None:
    """Sleep until this caller's turn, or raise NoTurn if that is over `max_wait` seconds off."""
    give_up = time.time() + max_wait

    def reserve_turn(pace: _Pace) -> float:
        now = time.time()
        turn = max(now, pace.next_turn, pace.paused_until)
        if turn > max(now, give_up):
            if pace.paused_until > max(now, give_up):
                raise NoTurn(host, pace.paused_until - now, host_asked=True)
            # The queue has room again as soon as its end is within `max_wait`.
            raise NoTurn(host, turn - max(now, give_up), host_asked=False)
        pace.next_turn = turn + max(interval_seconds, SLOW_INTERVAL if turn < pace.slow_until else 0)
        return turn - now

    while wait := _update(host, settings, reserve_turn):
        time.sleep(wait)
        # The host may have asked for a pause while we slept.
        if not resting_for(host, settings):
            return


def slow_down(host: str, seconds: float, settings: Settings) -> None:
    """Keep every process away from a host for `seconds`, and pace it for a while after that."""

    def pause(pace: _Pace) -> float:
        pace.paused_until = max(pace.paused_until, time.time() + min(seconds, MAX_PAUSE_SECONDS))
        pace.slow_until = pace.paused_until + SLOW_FOR
        return pace.paused_until

    _update(host, settings, pause)


def resting_for(name: str, settings: Settings) -> float:
    """Return the seconds until the pause for a host or service ends, or 0 if there is none."""
    return max(0.0, _update(name, settings, lambda pace: pace.paused_until) - time.time())


def retry_after(header: str) -> float | None:
    """Return the seconds that a Retry-After header asks for, as a number or as a date."""
    if header.strip().replace(".", "", 1).isdecimal():
        return float(header)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(header):
            return max(0.0, mktime_tz(date) - time.time())
    return None


def wait_text(seconds: float) -> str:
    """Return a wait as people read it: `45 s`, `12 min` or `5h`."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 3 * 3600:
        return f"{seconds / 60:.0f} min"
    # A service may name a time that no timedelta can represent.
    return short_span(timedelta(seconds=min(seconds + 1800, 366 * 86400)))


def _update(host: str, settings: Settings, change: Callable[[_Pace], float]) -> float:
    def work(database: Connection) -> float:
        row = database.execute("SELECT * FROM hosts WHERE host = ?", (host,)).fetchone()
        pace = _Pace(*row[1:]) if row else _Pace()
        result = change(pace)
        database.execute("REPLACE INTO hosts VALUES (?, ?, ?, ?)", (host, *astuple(pace)))
        database.execute("DELETE FROM hosts WHERE max(next_turn, slow_until) < ?", (time.time() - SLOW_FOR,))
        return result

    result = transact(settings.cache_dir / "pacing.sqlite", _SCHEMA, work)
    return change(_unshared.setdefault(host, _Pace())) if result is None else result
