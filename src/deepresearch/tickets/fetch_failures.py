"""What a failed fetch costs, and when its address may be asked for again."""

from __future__ import annotations

import math

from deepresearch.base.clock import age
from deepresearch.base.errors import RequestFailed
from deepresearch.base.urls import url_key
from deepresearch.runs.ledger import Attempt, Fetch, FetchFailed, max_free_fetches
from deepresearch.tickets.budget import is_short_wait
from deepresearch.tickets.session import TicketSession
from deepresearch.web.pacing import MAX_PAUSE_SECONDS, wait_text

MAX_RETRY_WAIT = 60.0  # The seconds that one call may spend waiting.


class _TryAgain(RequestFailed):
    """A failure whose JSON reply says when the address may work."""

    def details(self) -> dict[str, object]:
        return {"retry_in": self.retry_in}


def retry_waits(url: str, attempt: Attempt) -> tuple[float, float]:
    """Return the seconds to pause before a fetch, and then to keep trying for a turn at the site.

    A first fetch does neither. An earlier failure that won't pass soon is raised again.
    """
    failures = [failure for failure in attempt.of(FetchFailed) if url_key(failure.url) == url_key(url)]
    if not failures:
        return 0, 0
    pause = _pause_before_retry(failures[-1])
    return pause, MAX_RETRY_WAIT - pause


def note_failure(session: TicketSession, paid: Fetch, failure: RequestFailed) -> RequestFailed:
    """Write a failure to the ledger, and return it with what it cost and when to try again."""
    retry_in = None if failure.retry_in is None else math.ceil(min(failure.retry_in, MAX_PAUSE_SECONDS))
    with session.run.lock(session.owner):
        attempt = session.attempt()
        given_back = sum(event.free for event in attempt.of(FetchFailed))
        free = not failure.sent and given_back < max_free_fetches(attempt.budget.limits)
        attempt.add(FetchFailed(paid.url, failure.code, failure.message, paid.slot, free, retry_in))
    notes = [failure.message]
    if free:
        notes.append("This cost no fetch.")
    elif not failure.sent:
        notes.append(f"After {given_back} fetches that sent nothing, each one costs a fetch.")
    if retry_in is None:
        return RequestFailed(failure.code, " ".join(notes))
    if retry_in <= MAX_RETRY_WAIT or (free and is_short_wait(retry_in)):
        notes.append(f"Fetch it again in {wait_text(retry_in)}, or now: that call waits for its turn.")
    else:
        notes.append(f"It can be fetched again in {wait_text(retry_in)}.")
    return _TryAgain(failure.code, " ".join(notes), retry_in=retry_in)


def _pause_before_retry(failure: FetchFailed) -> int:
    message = f"{failure.message} (It failed before, and was not asked again.)"
    if failure.retry_in is None:
        raise RequestFailed(failure.code, message)
    left = max(0, math.ceil(failure.retry_in - age(failure.at).total_seconds()))
    if failure.free and is_short_wait(left):
        return 0  # Asking too early costs nothing.
    if left > MAX_RETRY_WAIT:
        message = f"{message} It can be fetched again in {wait_text(left)}."
        raise _TryAgain(failure.code, message, retry_in=left)
    return left
