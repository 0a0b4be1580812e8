"""ledger/<id>/<attempt>.jsonl: a budget, and everything that was done against it.

An item's first ledger is number 1. Any other is numbered by the microsecond at which it began, so that
two git branches never write the same file. Format 1 counted them: 2, 3 and so on.
"""

from __future__ import annotations

import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from deepresearch.base.clock import stamp
from deepresearch.base.errors import FileError
from deepresearch.base.files import append_line, read_bytes
from deepresearch.base.json_files import FORMAT, require_known_format
from deepresearch.base.text import digest
from deepresearch.base.urls import url_key
from deepresearch.model.cell import Source
from deepresearch.model.plan import Access, Limits
from deepresearch.runs.run import Run

NOTHING = Limits("none", searches=0, fetches=0, link_depth=0, modules=0)
TIMED_FORMAT = 2  # The format of a ledger that is numbered by its time.
_FIRST_TIMED_NUMBER = 10**9
_SLOT = re.compile(rb'"slot":(\d{1,9}),')
_SEAL = re.compile(rb'"seal": ?"(\w+)"\}\s*$')
_CONFLICT = (
    "Git left conflict markers in this ledger. During the merge, `deepresearch merge` keeps both sides. "
    "If the markers were committed, restore one side's file from git."
)


class AttemptKind(StrEnum):
    """What an attempt was for, as `Budget.kind` stores it."""

    # An agent works on these with a ticket.
    ITEM = "item"
    DISCOVER = "discover"
    REVIEW = "review"
    # In these, the program stores pages by itself.
    LOOKUP = "lookup"
    REFRESH = "refresh"
    ATTACH = "attach"
    SET = "set"


class _Event(Struct, frozen=True, omit_defaults=True, tag_field="event", kw_only=True):
    at: str = msgspec.field(default_factory=stamp)


class Budget(_Event, frozen=True, tag="budget"):
    """The first line. A later one changes the limits, and what was spent stays spent."""

    format: int
    kind: str  # An AttemptKind. It is read as text, so that a kind from a later version still loads.
    limits: Limits
    fields: tuple[str, ...] = ()
    goal: str = ""  # What a discover or review ticket is for.
    sees: Access = Access.WEB
    follows: int = 0  # The ledger before this one, so that a missing one shows.


class Claim(_Event, frozen=True, tag="claim"):
    """A ticket was issued. From here on, only the ticket whose digest is `holder` is valid."""

    holder: str
    retry: bool = False


class Routed(_Event, frozen=True, tag="modules"):
    """The search modules that the agent was given."""

    modules: tuple[str, ...]
    chosen_by: str  # plan, agent or default.


class Search(_Event, frozen=True, tag="search"):
    """A search slot was taken. The request goes out after this line is on disk."""

    slot: int
    query: str
    sites: tuple[str, ...] = ()
    source: str = ""
    reported: bool = False  # The host searched, and the agent told us.


class Skip(Struct, frozen=True):
    provider: str
    reason: str


class Searched(_Event, frozen=True, tag="searched"):
    slot: int
    urls: tuple[str, ...] = ()
    skipped: tuple[Skip, ...] = ()
    retracted: tuple[str, ...] = ()


class SearchFailed(_Event, frozen=True, tag="search_failed"):
    """No provider answered, so the slot is given back."""

    slot: int
    message: str
    skipped: tuple[Skip, ...] = ()


class Fetch(_Event, frozen=True, tag="fetch"):
    """A fetch slot was taken. The request goes out after this line is on disk."""

    slot: int
    url: str
    link_depth: int = 1


class Fetched(_Event, frozen=True, tag="fetched"):
    url: str  # As asked for. `source.url` is where it led.
    source: Source
    slot: int | None = None  # None where no agent's budget paid for it.
    link_depth: int = 1


class FetchFailed(_Event, frozen=True, tag="fetch_failed"):
    url: str
    code: str
    message: str
    slot: int | None = None
    free: bool = False  # Nothing was sent, so the slot is given back.
    retry_in: int | None = None  # Seconds from `at` until the address may work, where that is known.


class Read(_Event, frozen=True, tag="read"):
    url: str  # Empty where all the stored pages were searched.
    question: str = ""
    uncut: bool = False  # The whole page or a whole part was shown, whatever the question.


class Refusal(_Event, frozen=True, tag="refusal"):
    code: str
    subject: str  # The field, address or query that was refused.


class Recorded(_Event, frozen=True, tag="recorded"):
    """Cells, proposals or verdicts were accepted."""

    names: tuple[str, ...]


class Finish(_Event, frozen=True, tag="finish"):
    cause: str = ""  # Why the agent stopped early, where that is known.


class Usage(_Event, frozen=True, tag="usage"):
    """What a host reported for one launch. None is unknown, not zero."""

    host: str
    seconds: float
    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


class Confirmed(_Event, frozen=True, tag="confirmed"):
    """Cells were found to stand."""

    seen: dict[str, str]  # By each cell's `claim`, when the oldest of its pages was fetched.


class Lines(_Event, frozen=True, tag="lines"):
    """Digests of a page's lines, by which a clone without pages/ can tell what is added later."""

    page: str
    digests: str


class Refreshed(_Event, frozen=True, tag="refreshed"):
    """What one `refresh` found for the item."""

    started: int  # In microseconds, and the same for every item of that refresh.
    touched: dict[str, int] = {}  # The cells that it changed, each with the length of its history before.
    questioned: dict[str, str] = {}  # By a correction's `claim`, what its owner should know.
    reopened: dict[str, str] = {}  # When it reopened each of those that it did.
    failed: tuple[str, ...] = ()  # The cited addresses that could not be read.


Event = (
    Budget | Claim | Routed | Search | Searched | SearchFailed | Fetch | Fetched | FetchFailed
    | Read | Refusal | Recorded | Finish | Usage | Confirmed | Lines | Refreshed
)  # fmt: skip


E = TypeVar("E", bound=Event)


_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


@dataclass
class Attempt:
    """One budget's ledger. Each line ends with a seal over itself and the seal before, so edits show."""

    path: Path
    number: int
    events: list[Event] = field(default_factory=list)
    seals: list[tuple[int, str]] = field(default_factory=list)  # Each event's line number and seal.
    torn: dict[int, bytes] = field(default_factory=dict)  # Lines that can't be read, by number.

    def of(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def last(self, kind: type[E]) -> E | None:
        return next((event for event in reversed(self.events) if isinstance(event, kind)), None)

    @property
    def budget(self) -> Budget:
        """A ledger that has lost its first line allows nothing until the item gets a new ticket."""
        return self.last(Budget) or Budget(FORMAT, AttemptKind.ITEM, NOTHING)

    @property
    def recorded(self) -> list[str]:
        """The names of the cells, verdicts or proposals that were accepted, each once."""
        return list(dict.fromkeys(name for event in self.of(Recorded) for name in event.names))

    @property
    def saw_documents(self) -> bool:
        """Whether the agent could read the user's documents, whose words it may have put into an address."""
        return any(budget.sees.has_documents for budget in self.of(Budget))

    @property
    def follows(self) -> int:
        """The number of the ledger that was the latest when this one began, or 0."""
        return self.budget.follows if is_timed(self.number) else self.number - 1

    @property
    def searches(self) -> int:
        taken = {event.slot for event in self.events if isinstance(event, Search | Searched)}
        return len(taken - {event.slot for event in self.of(SearchFailed)}) + self._torn_slots(
            "search", taken
        )

    @property
    def fetches(self) -> int:
        taken = {
            event.slot
            for event in self.events
            if isinstance(event, Fetch | Fetched | FetchFailed) and event.slot
        }
        given_back = {event.slot for event in self.of(FetchFailed) if event.free}
        return len(taken - given_back) + self._torn_slots("fetch", taken)

    @property
    def spent(self) -> str:
        limits = self.budget.limits
        return f"{self.searches}/{limits.searches} searches, {self.fetches}/{limits.fetches} fetches"

    def _torn_slots(self, name: str, taken: set[int]) -> int:
        """Count torn lines that may have taken a slot, since doubt must never buy an extra request."""
        opening = f'{{"event":"{name}"'.encode()
        torn_lines = [line for line in self.torn.values() if opening.startswith(line[: len(opening)])]
        slots = [_SLOT.search(line) for line in torn_lines]
        return sum(not slot or int(slot[1]) not in taken for slot in slots)

    def next_slot(self) -> int:
        """Return a number that no search or fetch of this attempt has had."""
        slots = [getattr(event, "slot", None) or 0 for event in self.events]
        slots += [int(match[1]) for match in map(_SLOT.search, self.torn.values()) if match]
        return max(slots, default=0) + 1

    def add(self, event: Event) -> None:
        """Write an event. Keep the owner's lock from before reading the attempt until now."""
        # Seal what a reader will see: 0 in a field of floats comes back as 0.0.
        body = msgspec.json.encode(_DECODER.decode(msgspec.json.encode(event)))
        seal = _seal(self.seals[-1][1] if self.seals else "", body)
        append_line(self.path, body[:-1] + f',"seal":"{seal}"}}'.encode())
        self.events.append(event)
        self.seals.append((len(self.events) + len(self.torn), seal))

    def altered_lines(self) -> list[int]:
        """Return the lines that were edited, or before which one was added or removed."""
        earlier = ["", *(seal for _, seal in self.seals)]
        return [
            line
            for event, (line, seal), before in zip(self.events, self.seals, earlier, strict=False)
            if seal != _seal(before, msgspec.json.encode(event))
        ]


def start_attempt(
    run: Run,
    owner: str,
    kind: str,
    limits: Limits = NOTHING,
    fields: tuple[str, ...] = (),
    *,
    goal: str = "",
    sees: Access = Access.WEB,
) -> Attempt:
    """Open a new ledger. Call it under `run.lock(owner)`."""
    latest = max(_attempt_numbers(run, owner), default=0)
    # Any two branches may each be the first to review, discover or refresh.
    is_first = not latest and not owner.startswith("_") and kind != AttemptKind.REFRESH
    attempt = read_attempt(run, owner, 1 if is_first else max(latest + 1, microseconds()))
    attempt.add(Budget(FORMAT if is_first else TIMED_FORMAT, kind, limits, fields, goal, sees, latest))
    return attempt


def microseconds() -> int:
    return time.time_ns() // 1000


def is_timed(number: int) -> bool:
    return number >= _FIRST_TIMED_NUMBER


def refresh_times(run: Run, owner: str) -> tuple[dict[str, str], dict[str, str]]:
    """Return when each claim was last confirmed, and when a refresh last reopened each field."""
    confirmed: dict[str, str] = {}
    reopened: dict[str, str] = {}
    for number in filter(is_timed, _attempt_numbers(run, owner)):
        with suppress(FileError):  # A bad ledger is left to its other readers to name.
            for event in read_attempt(run, owner, number).events:
                if isinstance(event, Confirmed):
                    confirmed |= event.seen
                elif isinstance(event, Refreshed):
                    reopened |= event.reopened
    return confirmed, reopened


def read_attempts(run: Run, owner: str) -> list[Attempt]:
    """Return an owner's attempts, oldest first."""
    return [read_attempt(run, owner, number) for number in _attempt_numbers(run, owner)]


def read_attempt(run: Run, owner: str, number: int) -> Attempt:
    """`owner` is an item's id, or a name that starts with `_` for work on the whole run."""
    attempt = Attempt(run.path("ledger", owner, f"{number}.jsonl"), number)
    lines = read_bytes(attempt.path).splitlines() if attempt.path.exists() else []
    for line_number, line in enumerate(lines, 1):
        try:
            event = _DECODER.decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            if line.startswith((b"<<<<<<< ", b">>>>>>> ")):
                raise FileError("merge_conflict", attempt.path, line_number, _CONFLICT) from None
            if line.strip():
                attempt.torn[line_number] = line
            continue
        if isinstance(event, Budget):
            newest = TIMED_FORMAT if is_timed(number) else FORMAT
            require_known_format(event.format, attempt.path, line_number, newest)
        seal = _SEAL.search(line)
        attempt.events.append(event)
        attempt.seals.append((line_number, seal[1].decode() if seal else ""))
    return attempt


def owners(run: Run) -> list[str]:
    """Return the name of every folder of ledgers: items' ids, and names that start with `_`."""
    folder = run.path("ledger")
    return sorted(path.name for path in folder.iterdir() if path.is_dir()) if folder.is_dir() else []


def stored_pages(attempts: list[Attempt], *, packages: bool = True) -> dict[str, Fetched]:
    """Return the newest copy of each page, by the `url_key` of each address or purl that names it."""
    events = sorted((event for attempt in attempts for event in attempt.of(Fetched)), key=lambda e: e.at)
    return {
        url_key(name): event
        for event in events
        for name in (event.url, event.source.url, event.source.purl)
        if name and (packages or not event.source.purl)
    }


def unreachable_pages(attempts: list[Attempt]) -> list[FetchFailed]:
    """Return the last failure of each address that no later fetch has read."""
    last: dict[str, Fetched | FetchFailed] = {
        url_key(event.url): event
        for attempt in attempts
        for event in attempt.events
        if isinstance(event, Fetched | FetchFailed)
    }
    return [event for event in last.values() if isinstance(event, FetchFailed)]


def max_free_fetches(limits: Limits) -> int:
    """Return how many fetches that sent nothing are free. Later ones are counted, so that a loop ends."""
    return max(20, 3 * limits.fetches)


def _seal(before: str, body: bytes) -> str:
    return digest(before + body.decode(), 8)


def _attempt_numbers(run: Run, owner: str) -> list[int]:
    folder = run.folder / "ledger" / owner
    names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    return sorted(int(Path(name).stem) for name in names if re.fullmatch(r"[1-9]\d{0,17}\.jsonl", name))
