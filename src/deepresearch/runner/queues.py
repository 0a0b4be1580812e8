"""Where the pool's tickets come from, and whether an agent got anything done."""

from __future__ import annotations

from collections import Counter, deque
from dataclasses import replace
from typing import Literal

from deepresearch.base.errors import DeepResearchError, RequestFailed
from deepresearch.model.plan import FIELDS, OUTLINE
from deepresearch.report.screening import Screen
from deepresearch.runner.launch import Launch
from deepresearch.runner.leases import TicketLeases
from deepresearch.runs.progress import MAX_FRUITLESS_CLAIMS, ItemProgress, item_progress, run_progress
from deepresearch.runs.run import Run
from deepresearch.tickets.documents import access_for
from deepresearch.tickets.issue import IssuedTickets, TicketIssuer, TicketOptions
from deepresearch.tickets.outage import pause_cause
from deepresearch.tickets.review.issue import review_cells
from deepresearch.tickets.session import Ticket, TicketSession

# A `hard_item` fails where others succeed, so it says nothing about the host.
AgentOutcome = Literal["progress", "failure", "hard_item"]


class TicketQueue:
    """A fixed list of tickets."""

    def __init__(self, tickets: list[Ticket], leases: TicketLeases) -> None:
        self.leases = leases
        self.ready: deque[Ticket] = deque()
        self.add(tickets)

    def add(self, tickets: list[Ticket]) -> None:
        for ticket in tickets:
            self.leases.keep(ticket.ticket)
        self.ready += tickets

    @property
    def waiting(self) -> int:
        return len(self.ready)

    def obstacle(self) -> DeepResearchError | None:
        return None

    def take(self) -> Ticket | None:
        return self.ready.popleft() if self.ready else None

    def judge(self, launch: Launch, session: TicketSession) -> AgentOutcome:
        return "failure" if launch.error or launch.stopped else "progress"


class ReviewQueue(TicketQueue):
    """Cells that have no verdict. Issuing reads the whole run, so each batch is twice the last one."""

    def __init__(self, run: Run, options: TicketOptions, count: int, leases: TicketLeases) -> None:
        super().__init__([], leases)
        self.run, self.count = run, count
        # Cells that a failing host was shown must not stay set aside. The pool limits the failures.
        self.options = replace(options, retry=True)
        self._issue_more()

    def _issue_more(self) -> None:
        options = replace(self.options, count=self.count)
        run = self.run.reloaded()
        blind = run.outline.execution.review is not None
        issued = review_cells(run, options, self.leases.settings, blind=blind)
        self.add([replace(ticket, item=f"Review of {ticket.fields[0]}") for ticket in issued.tickets])
        self.options, self.count = replace(options, reclaim=False), 2 * self.count
        self.has_more, self.warnings = issued.remaining > 0, issued.warnings

    @property
    def waiting(self) -> int:
        if self.ready:
            return len(self.ready)
        return 1 if self.has_more else 0  # The number is not known until they are issued.

    def take(self) -> Ticket | None:
        if not self.ready and self.has_more:
            self._issue_more()
        return super().take()

    def judge(self, launch: Launch, session: TicketSession) -> AgentOutcome:
        judged = session.attempt().recorded
        self.has_more |= len(judged) < len(launch.ticket.fields)
        return "progress" if judged else "failure"


class ItemQueue(TicketQueue):
    """Items with cells that are due. The run is read once, and each item again only when its turn comes."""

    def __init__(self, run: Run, options: TicketOptions, leases: TicketLeases) -> None:
        super().__init__([], leases)
        self.options, self.settings = options, leases.settings
        self.pending: deque[str] = deque()  # The ids of the items that wait for a ticket.
        self.failed_tries: Counter[str] = Counter()
        self.hard_items: set[str] = set()  # Items whose last agent failed though the host works.
        self.host_works = False
        self._load(run)

    def queue_due_items(self) -> None:
        progresses = run_progress(self.run)
        for progress in progresses:
            self.screen.note(progress)
        self.pending = deque(
            progress.item.id
            for progress in sorted(progresses, key=lambda progress: progress.attempt is not None)
            if self.options.only(progress.item)
            and self.issuer.due(progress)
            and (self.options.retry or self.screen.state(progress) != "set_aside")
            and self.failed_tries[progress.item.id] < MAX_FRUITLESS_CLAIMS
        )

    @property
    def waiting(self) -> int:
        return len(self.pending)

    def obstacle(self) -> DeepResearchError | None:
        cause = pause_cause(self.run) if self.issuer.sees.has_web else None
        if not cause:
            return None
        return RequestFailed("run_paused", f"{cause}\nFix the search (see `deepresearch doctor --probe`).")

    def take(self) -> Ticket | None:
        if _plan_version(self.run) != self.version:
            self._load(self.run.reloaded())
        while self.pending and not self.ready:
            if item := self.items.get(self.pending.popleft()):
                # A retry clears the ledger's count of failures, so only an item's own can set it aside.
                issuer = replace(
                    self.issuer, options=replace(self.options, retry=item.id not in self.hard_items)
                )
                issued = IssuedTickets()
                with self.run.lock(item.id):
                    issuer.issue(item_progress(self.run, item), issued)
                    self.add(issued.tickets)
        return super().take()

    def judge(self, launch: Launch, session: TicketSession) -> AgentOutcome:
        owner = session.owner
        self.hard_items.discard(owner)
        if owner not in self.items:
            return "progress"
        progress = item_progress(self.run, self.items[owner])
        owed = set(progress.owed_fields)
        self.screen.note(progress)
        outcome: AgentOutcome = "failure"
        if not set(launch.ticket.fields) <= owed:
            outcome = "progress"
            self.host_works = True
            self.failed_tries[owner] = 0
        elif launch.stopped != "max_cost":
            self.failed_tries[owner] += 1
            if self.host_works and not launch.error and not self.obstacle():
                self.hard_items.add(owner)
                outcome = "hard_item" if self.failed_tries[owner] > 1 else "failure"
        if launch.stopped == "deadline":
            self.failed_tries[owner] = MAX_FRUITLESS_CLAIMS
        if owed and self.failed_tries[owner] < MAX_FRUITLESS_CLAIMS:
            self.pending.append(owner)
        elif not owed and self._has_passed_screening(progress, launch.ticket):
            self.pending.appendleft(owner)
        return outcome

    def _has_passed_screening(self, progress: ItemProgress, ticket: Ticket) -> bool:
        due = self.issuer.due(progress) if self.screen.conditions else []
        return bool(due) and set(due).isdisjoint(ticket.fields)

    def _load(self, run: Run) -> None:
        self.run, self.version, options = run, _plan_version(run), self.options
        self.items = {item.id: item for item in run.items}
        limits = options.limits(run.outline.execution)
        sees = access_for(run, self.settings, options.web)
        self.screen = Screen.read(run)
        self.issuer = TicketIssuer(run, options, limits, sees, self.settings, False, self.screen)


def _plan_version(run: Run) -> list[int]:
    paths = [run.path(OUTLINE), run.path(FIELDS)]
    return [path.stat().st_mtime_ns for path in paths if path.exists()]
