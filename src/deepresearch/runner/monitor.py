"""What is happening in a run, read from its ledgers and passed on as events."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import msgspec

from deepresearch.base.clock import stamp
from deepresearch.base.text import printable
from deepresearch.runner.launch import Launch
from deepresearch.runs import ledger
from deepresearch.runs.progress import ItemProgress
from deepresearch.tickets.kinds import ITEM
from deepresearch.tickets.session import TicketSession
from deepresearch.tickets.status import last_action

RunEvent = dict[str, Any]
_ERRORS = (ledger.SearchFailed, ledger.FetchFailed, ledger.Refusal)
_ACTIONS = (ledger.Search, ledger.Fetch, ledger.Read, ledger.Recorded, *_ERRORS)


@dataclass
class WorkingAgent:
    session: TicketSession
    attempt: ledger.Attempt
    seen: int  # How many of the ledger's events have been passed on.
    ledger_bytes: int = 0
    action: str = "starting"
    last_error: str | None = None


@dataclass(frozen=True)
class RunTotals:
    """A figure is None until a host reports it. `unpriced` counts agents whose cost is not in `cost_usd`."""

    cells_done: int
    cells: int
    launches: int
    tokens: int | None
    cost_usd: float | None
    unpriced: int
    seconds: float
    seconds_left: float | None
    cost_left_usd: float | None


class RunMonitor:
    def __init__(
        self, listener: Callable[[RunEvent], None], on_tick: Callable[[], None] = lambda: None
    ) -> None:
        self.listener, self.on_tick, self.started = listener, on_tick, time.monotonic()
        self.agents: dict[Launch, WorkingAgent] = {}
        self.waiting = 0
        self.causes: dict[str, str] = {}  # Why each item's last agent stopped, by the item's id.
        self._cells: dict[str, tuple[int, int]] = {}  # Done and in all, by the item's id.
        self._warnings: set[str] = set()
        self._launches: list[Launch] = []
        self._finished: list[ledger.Usage] = []  # This stage's agents that ended well.

    def emit(self, event: str, **facts: object) -> None:
        self.listener({"event": event, "at": stamp(), **msgspec.to_builtins(facts)})

    def warn(self, message: str) -> None:
        """Give a warning once, though each round of research may come upon it."""
        if message not in self._warnings:
            self._warnings.add(message)
            self.emit("warning", message=message)

    def stage(self, name: str) -> None:
        self._finished = []
        self.emit("stage", stage=name)

    def count(self, progresses: Iterable[ItemProgress]) -> None:
        for progress in progresses:
            self._cells[progress.item.id] = progress.cells_done, len(progress.fields)

    def launched(self, launch: Launch, session: TicketSession) -> None:
        attempt = session.attempt()
        claims = [index for index, event in enumerate(attempt.events) if isinstance(event, ledger.Claim)]
        self.agents[launch] = WorkingAgent(session, attempt, seen=max(claims, default=0))
        self._launches.append(launch)
        self.emit("launch", item=launch.ticket.item, kind=session.kind.name, fields=launch.ticket.fields)

    def update(self) -> None:
        for launch, agent in self.agents.items():
            self._follow(launch, agent)
        self.on_tick()

    def last_error(self, launch: Launch) -> str | None:
        agent = self.agents[launch]
        self._follow(launch, agent)
        return agent.last_error

    def ended(self, launch: Launch, cause: str, usage: ledger.Usage) -> None:
        agent = self.agents.pop(launch)
        self._follow(launch, agent)
        self.causes[agent.session.owner] = cause
        if not cause:
            self._finished.append(usage)
        spent = {name: getattr(usage, name) for name in usage.__struct_fields__ if name != "at"}
        self.emit("end", item=launch.ticket.item, cause=cause, usage=spent, totals=self.totals())

    def totals(self) -> RunTotals:
        launches, cells = self._launches, self._cells.values()
        tokens = [
            launch.input_tokens + (launch.output_tokens or 0) for launch in launches if launch.input_tokens
        ]
        costs = [launch.cost_usd for launch in launches if launch.cost_usd is not None]
        return RunTotals(
            cells_done=sum(done for done, _ in cells),
            cells=sum(total for _, total in cells),
            launches=len(launches),
            tokens=sum(tokens) if tokens else None,
            cost_usd=sum(costs) if costs else None,
            unpriced=sum(launch.cost_usd is None for launch in launches if launch not in self.agents),
            seconds=round(time.monotonic() - self.started, 1),
            seconds_left=self._seconds_left(),
            cost_left_usd=self._cost_left(),
        )

    def _seconds_left(self) -> float | None:
        if not self._finished or not self.agents:
            return None
        ages = [time.monotonic() - launch.started for launch in self.agents]
        times = [usage.seconds for usage in self._finished]
        # The quick ones finish first, so those that are overdue count too.
        usual = fmean(times + [age for age in ages if age > fmean(times)])
        remainders = [max(0, usual - age) for age in ages]
        per_worker = (self.waiting * usual + sum(remainders)) / len(ages)
        return round(max(*remainders, per_worker), 1)

    def _cost_left(self) -> float | None:
        costs = [usage.cost_usd for usage in self._finished if usage.cost_usd is not None]
        if not costs or not self.agents:
            return None
        paid = sum(launch.cost_usd or 0 for launch in self.agents)
        return max(0, (self.waiting + len(self.agents)) * fmean(costs) - paid)

    def _follow(self, launch: Launch, agent: WorkingAgent) -> None:
        """Pass on the actions that an agent's ledger has gained."""
        ledger_bytes = agent.attempt.path.stat().st_size
        if ledger_bytes == agent.ledger_bytes:
            return
        launch.touch()
        agent.ledger_bytes, agent.attempt = ledger_bytes, agent.session.attempt()
        first, agent.seen = agent.seen, len(agent.attempt.events)
        for end, event in enumerate(agent.attempt.events[first:], first + 1):
            if not isinstance(event, _ACTIONS):
                continue
            so_far = replace(agent.attempt, events=agent.attempt.events[:end])
            agent.action = printable(last_action(so_far)[0])
            if isinstance(event, _ERRORS):
                agent.last_error = agent.action
            if isinstance(event, ledger.Recorded) and agent.session.kind is ITEM:
                self.count([agent.session.progress()])
            budget = so_far.spent if agent.session.kind.has_budget else ""
            self.emit("action", item=launch.ticket.item, action=agent.action, budget=budget)
