"""Keeping a number of agents busy within a cost cap, and stopping them."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

import psutil

from deepresearch.base.errors import DeepResearchError, Refused, RequestFailed, UsageError
from deepresearch.base.processes import end_processes
from deepresearch.base.text import dollars
from deepresearch.runner.launch import Host, Launch, without_secrets
from deepresearch.runner.leases import TicketLeases
from deepresearch.runner.monitor import RunMonitor
from deepresearch.runner.queues import AgentOutcome, TicketQueue
from deepresearch.runs.ledger import Usage
from deepresearch.tickets.session import Ticket, TicketSession

MAX_FAILURES = 3
_TICK_SECONDS = 0.2
_SECONDS_TO_STOP = 5  # A local agent in the middle of a fetch is left behind, with its ticket closed.


@dataclass(frozen=True)
class PoolLimits:
    workers: int
    max_cost: float | None
    deadline: float  # In seconds, as is `stall`.
    stall: float


@dataclass
class CostBudget:
    """Shares --max-cost among agents. Together, the working agents may spend only what is left of it."""

    cap: float
    spent: float = 0
    unaccounted: float = 0  # The allowances of launches whose cost is unknown.
    highest_cost: float = 0

    def allowance(self, running: Sequence[Launch], free_slots: int) -> float:
        """Return what one more launch may spend, or 0 if it must wait."""
        free = self.cap - self.spent - self.unaccounted - sum(launch.allowance or 0 for launch in running)
        if free < 1e-9:
            return 0
        # An agent cut off halfway wastes its money, so one goes alone until we know what one costs.
        wanted = max(free / free_slots, 2 * self.highest_cost) if self.highest_cost else self.cap
        if running and free < wanted:
            return 0
        return min(free, wanted)

    def charge(self, launch: Launch) -> None:
        if launch.cost_usd is None:
            self.unaccounted += launch.allowance or 0
        else:
            self.spent += launch.cost_usd
            self.highest_cost = max(self.highest_cost, launch.cost_usd)

    @property
    def stop_message(self) -> str:
        if self.unaccounted:
            return (
                f"The cost of an agent is unknown, so --max-cost {self.cap:g} can't be enforced any further "
                f"({dollars(self.spent)} is known to be spent). If the host has no price for this model, "
                "leave out --max-cost."
            )
        return f"The cost cap is reached: {dollars(self.spent)} is spent, and --max-cost is {self.cap:g}."


class Interrupted(DeepResearchError):
    def __init__(self, number: int) -> None:
        super().__init__("interrupted", f"Interrupted by {signal.Signals(number).name}.")
        self.exit_status = 128 + number


class Pool:
    """Runs each agent in a thread of its own, and does everything else in the calling thread."""

    def __init__(self, host: Host, limits: PoolLimits, leases: TicketLeases, monitor: RunMonitor) -> None:
        self.host, self.limits, self.leases, self.monitor = host, limits, leases, monitor
        self.cost_budget: CostBudget | None = None
        if limits.max_cost is not None and host.reports_cost:
            self.cost_budget = CostBudget(limits.max_cost)
        self.running: list[Launch] = []
        self.ended: SimpleQueue[Launch | None] = SimpleQueue()
        self.failures: list[str] = []  # The causes, since an agent last got something done.
        self.signal = 0  # The number of the signal that asked us to stop.

    def work(self, queue: TicketQueue) -> None:
        """Work until the queue is empty, or raise the reason for stopping short."""
        self.failures = []
        try:
            while not self.signal:
                self._start_agents(queue)
                if not self.running:
                    break
                self._wait(queue)
        finally:
            for launch in self.running:
                launch.stop("interrupted")
            while self.running:
                self._wait(queue)
        if self.signal:
            raise Interrupted(self.signal)
        if stop := self._obstacle(queue):
            raise stop

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Stop between two steps, never in the middle of one."""

        def note(number: int, frame: object) -> None:
            self.signal = number
            self.ended.put(None)

        numbers = [signal.SIGINT, signal.SIGTERM]
        # `nohup` ignores SIGHUP, to ask us to outlive the terminal.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            if self.signal:
                end_processes(psutil.Process().children(recursive=True))  # A local agent's browser.
            for number, handler in before.items():
                signal.signal(number, handler)

    def _obstacle(self, queue: TicketQueue) -> DeepResearchError | None:
        """Say why nothing more may be launched. An agent that is still working may yet lift it."""
        if not queue.waiting and not self.failures:
            return None
        if obstacle := queue.obstacle():
            return obstacle
        if len(self.failures) >= MAX_FAILURES:
            cause = f"{len(self.failures)} agents in a row got nothing done. {self.failures[-1]}"
            return RequestFailed("agents_failing", cause)
        if queue.waiting and self.cost_budget and not self._allowance():
            return Refused("max_cost", " ".join([self.cost_budget.stop_message, *self.failures[-1:]]))
        return None

    def _allowance(self) -> float | None:
        free_slots = self.limits.workers - len(self.running)
        return self.cost_budget.allowance(self.running, free_slots) if self.cost_budget else None

    def _start_agents(self, queue: TicketQueue) -> None:
        while len(self.running) < self.limits.workers and not self.signal and not self._obstacle(queue):
            ticket = queue.take()
            if ticket is None:
                break
            self._start(ticket)
        self.monitor.waiting = queue.waiting

    def _start(self, ticket: Ticket) -> None:
        launch = Launch(ticket, self._allowance())
        launch.on_process = lambda pid: self.leases.keep(ticket.ticket, self.host.name, pid)
        self.leases.keep(ticket.ticket, self.host.name)
        threading.Thread(target=self._run_agent, args=(launch,), daemon=True).start()
        self.running.append(launch)
        self.monitor.launched(launch, TicketSession(ticket.ticket, self.leases.settings))

    def _run_agent(self, launch: Launch) -> None:
        try:
            self.host.work(launch)
        except (DeepResearchError, OSError) as error:
            launch.error = str(error)
        finally:
            self.ended.put(launch)

    def _wait(self, queue: TicketQueue) -> None:
        with suppress(Empty):
            ended = self.ended.get(timeout=_TICK_SECONDS)
            if ended and ended in self.running:
                self._close(ended, queue)
        self.monitor.update()
        now = time.monotonic()
        for launch in list(self.running):
            if launch.stopped and now - launch.stopped_at > _SECONDS_TO_STOP:
                self._close(launch, queue)
            elif now - launch.started > self.limits.deadline:
                launch.stop("deadline")
            elif now - launch.acted > self.limits.stall:
                launch.stop("stall")
            elif launch.allowance is not None and (launch.cost_usd or 0) >= launch.allowance:
                launch.stop("max_cost")

    def _close(self, launch: Launch, queue: TicketQueue) -> None:
        self.running.remove(launch)
        if self.cost_budget:
            self.cost_budget.charge(launch)
        session = TicketSession(launch.ticket.ticket, self.leases.settings)
        outcome = queue.judge(launch, session)
        cause = without_secrets(" ".join(self._causes(launch, outcome)), self.leases.settings)
        seconds = round(time.monotonic() - launch.started, 2)
        figures = (launch.input_tokens, launch.output_tokens, launch.cost_usd)
        usage = Usage(self.host.name, seconds, launch.model, *figures)
        self.leases.release(session.token, cause, usage)
        if outcome == "progress":
            self.failures.clear()
        elif outcome == "failure" and launch.stopped != "max_cost":
            self.failures.append(cause)
        self.monitor.ended(launch, cause, usage)

    def _causes(self, launch: Launch, outcome: AgentOutcome) -> list[str]:
        """Return the sentences that say why an agent stopped short. One that ended well has none."""
        stop_messages = {
            "deadline": f"It passed its deadline of {self.limits.deadline:g} s (--deadline).",
            "stall": f"It stalled, doing nothing for {self.limits.stall:g} s (--stall).",
            "max_cost": "It spent its share of --max-cost.",
            "interrupted": "It was interrupted.",
        }
        causes = []
        if launch.stopped:
            causes.append(stop_messages[launch.stopped])
        if launch.error:
            causes.append(f"{self.host.name}: {launch.error}")
        if causes or outcome == "progress":
            return causes
        causes.append("The agent recorded nothing.")
        if error := self.monitor.last_error(launch):
            causes.append(f"Its last error: {error}.")
        else:
            causes.append("Check that its model can call tools, or try another with --model.")
            if launch.last_words:
                causes.append(f"It said: {launch.last_words}")
        return causes


def cap_warning(host: Host, limits: PoolLimits) -> str | None:
    """A cap that can't be enforced is refused, unless the model is the user's own."""
    if limits.max_cost is None or host.reports_cost:
        return None
    problem = f"--max-cost can't be enforced: the host {host.name} doesn't report a cost, so it is unknown."
    if host.name != "local":
        raise UsageError("cost_unknown", f"{problem} Leave it out, or use --host claude, pi or opencode.")
    return f"{problem} The run goes on without a cap."
