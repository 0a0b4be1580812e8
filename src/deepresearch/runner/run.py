"""The steps of `run` and `ask`. Each finds its state on disk, so the same command resumes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from deepresearch.base.errors import DeepResearchError, Refused, RequestFailed
from deepresearch.base.settings import Settings
from deepresearch.base.text import counted, listed, one_line
from deepresearch.learn.index import update_index_or_warn
from deepresearch.model.cell import SETTLED
from deepresearch.report.screening import Screen
from deepresearch.report.table import read_summary
from deepresearch.report.write import write_report
from deepresearch.runner.launch import Host, NoHost
from deepresearch.runner.leases import leasing
from deepresearch.runner.monitor import RunMonitor
from deepresearch.runner.pool import Pool, PoolLimits, cap_warning
from deepresearch.runner.queues import ItemQueue, ReviewQueue, TicketQueue
from deepresearch.runs.edit import add_items
from deepresearch.runs.ledger import Finish, read_attempts
from deepresearch.runs.progress import ItemProgress, run_progress
from deepresearch.runs.run import Run
from deepresearch.tickets.discover.issue import discover_ticket
from deepresearch.tickets.discover.proposals import accept, pending_items
from deepresearch.tickets.discover.rounds import has_another_round, is_following_up
from deepresearch.tickets.issue import TicketOptions, issue_tickets
from deepresearch.tickets.kinds import EDIT_SUMMARY, QUESTION, REVIEW_SUMMARY, WRITE_SUMMARY, TicketKind
from deepresearch.tickets.review import summary
from deepresearch.tickets.review.issue import review_summary
from deepresearch.tickets.session import Ticket
from deepresearch.tickets.status import item_status

_MAX_NAMED = 10


@dataclass(frozen=True)
class RunOptions:
    host: Host
    limits: PoolLimits
    tickets: TicketOptions
    review: bool | None = None  # None leaves it to the plan.


@dataclass(frozen=True)
class RunResult:
    report: str | None
    stop: DeepResearchError | None  # Why the work is not complete.


def run_to_report(
    run: Run, options: RunOptions, monitor: RunMonitor, settings: Settings, asking: bool = False
) -> RunResult:
    """Take a plan, or with `asking` a question, as far as it will go, and write the report."""
    warning = cap_warning(options.host, options.limits)
    host, workers = options.host, options.limits.workers
    monitor.emit("start", run=run.name, host=host.name, title=host.title, workers=workers)
    if warning:
        monitor.warn(warning)
    with leasing(run, settings) as leases:
        pool = Pool(host, options.limits, leases, monitor)
        steps = _RunSteps(run, options, pool)
        with pool.catching_signals():
            stop = _stopped_by(steps.answer if asking else steps.research)
    return steps.end(stop)


def _stopped_by(work: Callable[[], None]) -> DeepResearchError | None:
    """Return why the work stopped short. A wrong call or a broken plan has no report, so it is raised."""
    try:
        work()
    except DeepResearchError as stop:
        if stop.exit_status == 2:
            raise
        stop.message += "\nWhat was recorded is saved, and the same command resumes."
        return stop
    return None


class _RunSteps:
    def __init__(self, run: Run, options: RunOptions, pool: Pool) -> None:
        self._run, self.options, self.pool = run, options, pool
        self.monitor, self.leases, self.settings = pool.monitor, pool.leases, pool.leases.settings
        self.ticket_options = options.tickets
        self.due: set[str] = set()  # The ids of the items that still had work when the research ended.

    @property
    def run(self) -> Run:
        """The run as it is now."""
        return self._run.reloaded()

    def research(self) -> None:
        """Look up what needs no agent, and research the rest. After a review, redo rejected cells once."""
        run = self.run
        issued = issue_tickets(run, replace(self.ticket_options, count=0), self.settings)
        if issued.lookups:
            self.monitor.emit("lookup", **issued.lookup_data)
        for warning in issued.warnings:
            self.monitor.warn(warning)
        items = ItemQueue(run, self.ticket_options, self.leases)
        reviewing = run.outline.execution.review if self.options.review is None else self.options.review
        # An item that a review brings back from screening has the rest of its cells still to go.
        rounds = 4 if run.outline.is_screened else 2
        for _ in range(rounds if reviewing else 1):
            items.queue_due_items()
            self._work("research", items)
            if reviewing:
                self._review(run)
        self.due = {progress.item.id for progress in self._progresses() if items.issuer.due(progress)}

    def answer(self) -> None:
        """Split the question, research it in rounds, and then write, criticise and edit a summary."""
        if not self.run.items:
            self._split()
        self.research()
        while not read_summary(self.run).strip() and self._follow_up():
            self.research()
        if not any(progress.counts[status] for progress in self._progresses() for status in SETTLED):
            return
        if not read_summary(self.run).strip():
            self._summarise(WRITE_SUMMARY)
        if not read_summary(self.run).strip():
            self.monitor.warn("The model wrote no summary, so the brief has none.")
            return
        for kind in (REVIEW_SUMMARY, EDIT_SUMMARY):
            if not self._is_done(kind):
                self._summarise(kind)

    def end(self, stop: DeepResearchError | None) -> RunResult:
        """Write the report, and say what is left open."""
        run, report = self.run, None
        all_progress = run_progress(run)
        progresses = [progress for progress in all_progress if self.ticket_options.only(progress.item)]
        if progresses and not self.ticket_options.shard:
            report = str(write_report(run))
            update_index_or_warn(run, self.monitor.warn)
        screen = Screen(run, all_progress)
        if tally := screen.tally(run, all_progress):
            self.monitor.emit("screening", message=tally)
        left = [
            progress
            for progress in progresses
            if any(map(self.ticket_options.covers, progress.open_fields)) or progress.item.id in self.due
            if not screen.why_held(progress)
        ]
        if left and not stop:
            lines = [
                f"  {one_line(progress.item.name, 60)}: {self._why_open(progress, screen)}"
                for progress in left[:_MAX_NAMED]
            ]
            if len(left) > _MAX_NAMED:
                lines.append(f"  and {len(left) - _MAX_NAMED} more")
            stop = Refused("left_open", "\n".join([f"Left open: {counted(len(left), 'item')}.", *lines]))
        self.monitor.count(progresses)
        names = [progress.item.name for progress in left]
        self.monitor.emit(
            "finish", complete=not stop, open=names, report=report, totals=self.monitor.totals()
        )
        return RunResult(report, stop)

    def _progresses(self) -> list[ItemProgress]:
        return [progress for progress in run_progress(self.run) if self.ticket_options.only(progress.item)]

    def _work(self, stage: str, queue: TicketQueue) -> None:
        if queue.waiting and isinstance(self.options.host, NoHost):
            names = listed(name for progress in self._progresses() for name in progress.due_fields)
            need = f"These fields need an agent: {names}." if names else f"The {stage} needs an agent."
            raise Refused("no_host", f"{need}\n{self.options.host.reason}")
        if queue.waiting:
            self.monitor.count(self._progresses())
            self.monitor.stage(stage)
            self.pool.work(queue)

    def _review(self, run: Run) -> None:
        queue = ReviewQueue(run, self.ticket_options, self.options.limits.workers, self.leases)
        for warning in queue.warnings:
            self.monitor.warn(warning)
        try:
            self._work("review", queue)
        except DeepResearchError as stop:
            if stop.code in ("agents_failing", "no_host") and not self.options.review:
                stop.message += "\nTo go on without the second reader, add --no-review."
            raise

    def _work_once(self, stage: str, label: str, tickets: list[Ticket]) -> None:
        self.pool.failures = []
        self._work(stage, TicketQueue([replace(ticket, item=label) for ticket in tickets], self.leases))
        if self.pool.failures:
            raise RequestFailed("agents_failing", self.pool.failures[-1])

    def _split(self) -> None:
        if not self._add_sub_questions("split"):
            question = self.run.outline.question
            add_items(self.run, [{"name": one_line(question, 120), "description": one_line(question)}])

    def _follow_up(self) -> bool:
        """Return whether the findings raised more sub-questions."""
        if not is_following_up(self.run):
            return False
        is_due = pending_items(self.run) or has_another_round(self.run, self.ticket_options.depth)
        return bool(is_due) and self._add_sub_questions("follow_up")

    def _add_sub_questions(self, stage: str) -> bool:
        if not pending_items(self.run):
            options = TicketOptions(reclaim=self.ticket_options.reclaim)
            ticket = discover_ticket(self.run, QUESTION.goal, options, self.settings)
            self._work_once(stage, "Question", [ticket])
        return bool(accept(self.run, pending_items(self.run)))

    def _summarise(self, kind: TicketKind) -> None:
        goal = kind.goal
        self._work_once(
            goal, "Summary", review_summary(self.run, goal, self.ticket_options, self.settings).tickets
        )

    def _is_done(self, kind: TicketKind) -> bool:
        """Return whether an agent has seen this step through since the summary was written."""
        for attempt in reversed(read_attempts(self._run, summary.OWNER)):
            if attempt.budget.goal == WRITE_SUMMARY.goal:
                break
            finish = attempt.last(Finish)
            if attempt.budget.goal == kind.goal and finish and not finish.cause:
                return True
        return False

    def _why_open(self, progress: ItemProgress, screen: Screen) -> str:
        status = item_status(progress, screen)
        if status.state == "working":
            return "Another run or session is working on it. If that has ended, add --reclaim."
        if status.state == "set_aside":
            return f"Set aside. {status.cause} Fix the cause, then add --retry."
        if progress.error:
            return progress.error.message
        cause = self.monitor.causes.get(progress.item.id) or "Cells were reopened or added."
        return f"{cause} The same command tries again."
