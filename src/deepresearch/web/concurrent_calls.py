"""Asking several services at once, and accounting for each one that gave no answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import asdict, dataclass
from threading import Thread
from typing import TypeVar

from deepresearch.base.errors import RequestFailed

T = TypeVar("T")


@dataclass(frozen=True)
class Skipped:
    provider: str
    reason: str
    kind: str = ""
    retry_in: float | None = None  # Seconds until it will be asked again, if it is resting.


class AllServicesFailed(RequestFailed):
    """No service answered, so nothing is known about what they have."""

    def __init__(self, skipped: Sequence[Skipped], lead: str = "No search provider answered.") -> None:
        reasons = (f"{skip.provider}: {skip.reason}" for skip in skipped)
        retry_in = min((skip.retry_in for skip in skipped if skip.retry_in), default=None)
        super().__init__("search_failed", "\n".join([lead, *reasons]), retry_in=retry_in)
        self.skipped = tuple(skipped)

    def details(self) -> dict[str, object]:
        return {"skipped": [asdict(skip) for skip in self.skipped]}


def ask_all(calls: Mapping[str, Callable[[], T]]) -> tuple[dict[str, T], list[Skipped]]:
    """Return the answers by name and the failures, each in the order of `calls`."""
    answers: dict[str, T] = {}
    skipped: list[Skipped] = []
    with ThreadPoolExecutor(len(calls) or 1) as pool:
        futures = {name: pool.submit(call) for name, call in calls.items()}
        for name, future in futures.items():
            try:
                answers[name] = future.result()
            except AllServicesFailed as error:
                skipped += error.skipped
            except RequestFailed as error:
                skipped.append(Skipped(name, error.message, error.code, error.retry_in))
    return answers, skipped


def in_background(work: Callable[[], T]) -> tuple[Future[T], Thread]:
    """Start work on a thread that, unlike a pool's, doesn't keep the program from ending."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:  # noqa: BLE001 - it is raised again on the thread that waits.
            outcome.set_exception(error)

    thread = Thread(target=copy_context().run, args=(run,), daemon=True)
    thread.start()
    return outcome, thread


def rank_score(rank: int) -> float:
    """Return what one list's place, from 0, adds to a result in reciprocal rank fusion."""
    return 1 / (61 + rank)
