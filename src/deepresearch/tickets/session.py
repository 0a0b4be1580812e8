"""Tickets: unguessable tokens that each stand for one attempt, and work from any folder."""

from __future__ import annotations

import json
import os
import re
import secrets
import string
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

import msgspec
from msgspec import Struct

from deepresearch.base.errors import FileError, Refused, UsageError
from deepresearch.base.files import write_atomic, writing
from deepresearch.base.json_files import FORMAT, read_disposable_json
from deepresearch.base.settings import Settings
from deepresearch.base.text import digest
from deepresearch.model.plan import OUTLINE, Item, Outline
from deepresearch.runs.ledger import Attempt, Claim, Event, read_attempt, read_attempts
from deepresearch.runs.progress import ItemProgress, is_claimed
from deepresearch.runs.results import read_result
from deepresearch.runs.run import Run
from deepresearch.tickets.kinds import ITEM, TicketKind, kind_of

T = TypeVar("T")
TOKEN = re.compile("dr_[A-Za-z0-9]{16}")
_KEEP_SECONDS = 30 * 86400


class _TicketFile(Struct, frozen=True):
    """What the user's own folder keeps for a ticket. The run keeps only the token's digest."""

    format: int
    folder: str
    project: str
    owner: str
    attempt: int
    kind: str
    # The outline with only this item, and the file's time and size then: no call need read a long outline.
    outline: Outline
    outline_version: tuple[int, int]
    index_after: int | None  # How many results make the index worth updating. None leaves it alone.


@dataclass(frozen=True)
class Ticket:
    ticket: str
    item: str
    fields: tuple[str, ...]
    prompt: str
    agent: str  # The packaged agent that should be given it.
    model: str | None = None  # None is the session's own, or the host's default.


class TicketSession:
    """The work behind a ticket, for the length of one call."""

    def __init__(self, token: str, settings: Settings) -> None:
        self.settings = settings
        self.token = token.strip("`'\". \t\r\n")  # As copied from a sentence.
        self._file = _read_ticket_file(self.token, settings)
        self.owner, self.number = self._file.owner, self._file.attempt
        self.index_after = self._file.index_after
        self.run = Run(Path(self._file.folder), Path(self._file.project))
        if not (self.run.folder / OUTLINE).is_file():
            raise UsageError(
                "run_moved",
                f"This ticket's run is no longer at {self.run.folder}. "
                "Run `deepresearch next --reclaim` where it is now; nothing is lost.",
            )

    @cached_property
    def kind(self) -> TicketKind:
        return kind_of(self._file.kind, self.attempt().budget.goal)

    @cached_property
    def outline(self) -> Outline:
        """The run's outline. Use `run.items` for any item but this ticket's own."""
        is_unchanged = outline_version(self.run) == self._file.outline_version
        return self._file.outline if is_unchanged else self.run.outline

    @cached_property
    def item(self) -> Item:
        for item in self.outline.items:
            if item.id == self.owner:
                return item
        raise Refused("item_dropped", "This ticket's item is no longer in the plan. Stop here.")

    @property
    def item_names(self) -> tuple[str, ...]:
        """The item's name and aliases. A ticket that is for no one item has none."""
        return (self.item.name, *self.item.aliases) if self.kind is ITEM else ()

    def attempt(self) -> Attempt:
        return read_attempt(self.run, self.owner, self.number)

    def attempts(self) -> list[Attempt]:
        return read_attempts(self.run, self.owner)

    def progress(self) -> ItemProgress:
        return ItemProgress(self.item, self.run.fields, read_result(self.run, self.item), self.attempts())

    def is_open(self, attempt: Attempt) -> bool:
        """Return whether this is the attempt's latest ticket, and has not been given back."""
        claim = attempt.last(Claim)
        return bool(claim and claim.holder == digest(self.token, 16) and is_claimed(attempt))

    def require_open(self, attempt: Attempt) -> None:
        if not self.is_open(attempt):
            raise Refused(
                "ticket_closed",
                "This ticket was given back, or its work has gone to another agent. Stop here: "
                "what it recorded is saved, and `deepresearch next` hands out what is left.",
            )

    @contextmanager
    def ledger(self) -> Iterator[Attempt]:
        """Lock the attempt and yield it, provided that this ticket is still open."""
        with self.run.lock(self.owner):
            attempt = self.attempt()
            self.require_open(attempt)
            yield attempt

    def without_token(self, given: T) -> T:
        """Take the ticket out of an agent's words before they are stored, since a run may be committed."""
        text = json.dumps(given)
        if self.token not in text:
            return given
        return cast("T", json.loads(text.replace(self.token, "(ticket)")))

    def note(self, event: Event) -> None:
        """Write what happened, even if the ticket was closed while a request was out."""
        with self.run.lock(self.owner):
            self.attempt().add(event)


def new_ticket(
    run: Run,
    owner: str,
    attempt: Attempt,
    settings: Settings,
    item: Item | None = None,
    *,
    retry: bool = False,
    keep_index: bool = False,
) -> str:
    """Make the one ticket that is good for an attempt. The caller has taken `run.lock(owner)`."""
    token = "dr_" + "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(16))
    outline = replace(run.outline, items=(item,) if item else (), findings=())
    ticket_file = _TicketFile(
        FORMAT,
        str(run.folder),
        str(run.project),
        owner,
        attempt.number,
        attempt.budget.kind,
        outline,
        outline_version(run),
        len(run.items) if keep_index else None,
    )
    _save_ticket_file(token, ticket_file, settings)
    attempt.add(Claim(digest(token, 16), retry))
    return token


def forget_old_tickets(settings: Settings) -> None:
    for path in [path for folder in _ticket_folders(settings) for path in folder.glob("*.json")]:
        try:
            if time.time() - path.stat().st_mtime > _KEEP_SECONDS:
                path.unlink()
        except OSError:
            continue  # Another process got there first, or a sandbox forbids it.


def contains_ticket(text: str, settings: Settings) -> bool:
    return any(path.exists() for token in TOKEN.findall(text) for path in _ticket_paths(token, settings))


def _ticket_folders(settings: Settings, make: bool = False) -> Iterator[Path]:
    """Yield the user's own folder, then one for a host whose sandbox lets commands write nowhere there."""
    yield settings.state_dir / "tickets"
    import tempfile

    spare = Path(tempfile.gettempdir(), f"deepresearch-tickets-{digest(str(settings.state_dir), 16)}")
    if make:
        with suppress(OSError):
            spare.mkdir(0o700)
    # Other users can make a folder of that name, and a ticket says where the server writes.
    if (
        spare.is_dir()
        and not spare.is_symlink()
        and (sys.platform == "win32" or spare.stat().st_uid == os.getuid())
    ):
        yield spare


def _ticket_paths(token: str, settings: Settings, make: bool = False) -> Iterator[Path]:
    return (folder / f"{digest(token)}.json" for folder in _ticket_folders(settings, make))


def _save_ticket_file(token: str, ticket_file: _TicketFile, settings: Settings) -> None:
    failures = []
    for path in _ticket_paths(token, settings, make=True):
        try:
            with writing(path):
                path.parent.chmod(0o700)
            return write_atomic(path, msgspec.json.encode(ticket_file))
        except FileError as error:
            failures.append(error)
    raise failures[0]


def _read_ticket_file(token: str, settings: Settings) -> _TicketFile:
    for path in _ticket_paths(token, settings):
        if path.is_file() and (ticket_file := read_disposable_json(path, _TicketFile)):
            return ticket_file
    if TOKEN.fullmatch(token):
        cause = (
            "This ticket is not known here. Copy it exactly, and see that DEEPRESEARCH_HOME is the same "
            "as where it was made; or get a new one with `deepresearch next --reclaim`."
        )
    else:
        cause = "That is not a ticket. A ticket is `dr_` and 16 letters and digits, from `deepresearch next`."
    raise UsageError("unknown_ticket", cause)


def outline_version(run: Run) -> tuple[int, int]:
    stat = (run.folder / OUTLINE).stat()
    return stat.st_mtime_ns, stat.st_size
