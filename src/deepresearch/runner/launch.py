"""One agent on one ticket: what it is told, and what is known of it so far."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from deepresearch.base.processes import is_secret
from deepresearch.base.settings import Settings
from deepresearch.base.text import one_line, printable
from deepresearch.runner.agents import Agent, packaged_agent
from deepresearch.tickets.session import TOKEN, Ticket

StopReason = Literal["deadline", "stall", "max_cost", "interrupted"]
# Keys that a host keeps for itself and a server echoes, and passwords in addresses.
_KEY_SHAPED = re.compile(r"\b(?:sk-|gh[a-z]_|github_pat_|Bearer )[\w.*-]{8,}|(?<=://)[^/@\s]+(?=@)")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(eq=False)
class Launch:
    """The host's thread writes what it learns here, and the pool reads it. None is unknown, not zero."""

    ticket: Ticket
    allowance: float | None = None  # In dollars.
    started: float = field(default_factory=time.monotonic)
    acted: float = field(default_factory=time.monotonic)
    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    error: str | None = None  # What went wrong in the host or the model's server.
    last_words: str = ""  # The model's or its host's, which may show why nothing was recorded.
    stopped: StopReason | None = None  # Why we ended it.
    stopped_at: float = 0
    abort: Callable[[], None] = lambda: None  # Wakes the host's thread from a wait.
    on_process: Callable[[int], None] = lambda pid: None

    @property
    def agent(self) -> Agent:
        return packaged_agent(self.ticket.agent)

    def touch(self) -> None:
        self.acted = time.monotonic()

    def answered(self) -> None:
        """Note a reply of the model's, which shows that any earlier error has passed."""
        self.error = None
        self.touch()

    def count(self, input_tokens: int, output_tokens: int) -> None:
        self.input_tokens = (self.input_tokens or 0) + int(_amount(input_tokens))
        self.output_tokens = (self.output_tokens or 0) + int(_amount(output_tokens))

    def price(self, dollars: float) -> None:
        """Note the cost so far. For a model whose price it doesn't know, a host reports 0."""
        self.cost_usd = _amount(dollars) or (None if self.input_tokens else 0.0)

    def stop(self, why: StopReason) -> None:
        if not self.stopped:
            self.stopped_at, self.stopped = time.monotonic(), why
            self.abort()


class Host(Protocol):
    name: str
    title: str  # Which program or server was found, for people.
    reports_cost: bool

    def work(self, launch: Launch) -> None:
        """Return when the agent has ended, or soon after `launch.stop`."""


@dataclass
class NoHost:
    """Stands in where there is no agent, so that the cells that need none are still filled."""

    reason: str
    name: str = "none"
    title: str = "no agent"
    reports_cost: bool = True

    def work(self, launch: Launch) -> None:
        launch.error = self.reason


def _amount(reported: float) -> float:
    if not 0 <= reported < math.inf:
        raise ValueError(f"{reported} is not an amount")
    return float(reported)  # A ledger seals a number as it will read it back.


def without_secrets(text: str, settings: Settings) -> str:
    """Make a host's own words fit for a ledger or a log."""
    text = _COLOUR.sub("", text)
    for name, value in (*settings.environ.items(), *settings.config.items()):
        if is_secret(name) and len(value.strip()) > 4:
            text = text.replace(value.strip(), "(key)")
    return one_line(printable(_KEY_SHAPED.sub("(key)", TOKEN.sub("(ticket)", text))), 400)
