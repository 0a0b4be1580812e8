"""Issuing research tickets: choosing the cells that are due, and giving each item's to one agent."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec import structs

from deepresearch.base.clock import stamp
from deepresearch.base.errors import FileError, UsageError
from deepresearch.base.settings import Settings
from deepresearch.base.text import listed, one_line
from deepresearch.learn.index import update_index_or_warn
from deepresearch.learn.modules import ModuleLibrary, load_library, with_rules
from deepresearch.model.plan import OUTLINE, Access, Execution, Field, Item, Limits, limits_for
from deepresearch.model.sites import allowed_sites
from deepresearch.report.screening import Screen
from deepresearch.runs.ledger import NOTHING, Attempt, Finish, start_attempt
from deepresearch.runs.progress import ItemProgress, failure_cause, is_claimed, item_progress, run_progress
from deepresearch.runs.renamed_fields import renamed_field_findings
from deepresearch.runs.results import write_result
from deepresearch.runs.run import Run
from deepresearch.runs.size import plan_size
from deepresearch.tickets.budget import set_limits
from deepresearch.tickets.documents import access_for
from deepresearch.tickets.kinds import HOST_RESEARCHER, ITEM, TicketKind
from deepresearch.tickets.lookups import Lookup, failure_lines, look_up
from deepresearch.tickets.outage import resume_or_refuse
from deepresearch.tickets.review.differences import rejected_before
from deepresearch.tickets.session import Ticket, forget_old_tickets, new_ticket


@dataclass(frozen=True)
class TicketOptions:
    """What a person asked of `next`."""

    count: int | None = None
    depth: str | None = None
    searches: int | None = None
    fetches: int | None = None
    reclaim: bool = False  # Take items back from agents that still seem to be working.
    retry: bool = False  # Give items that were set aside another chance.
    imported: bool = False
    outdated: bool = False
    web: bool = False  # In a run with documents, search the web and not them.
    only: Callable[[Item], bool] = lambda item: True
    fields: tuple[str, ...] = ()  # Only these, if any are named.
    # The part K of N that `only` keeps to. A shard writes no file that the other shards write too.
    shard: tuple[int, int] | None = None

    def covers(self, field: str) -> bool:
        return not self.fields or field in self.fields

    def limits(self, execution: Execution) -> Limits:
        return limits_for(execution, self.depth, self.searches, self.fetches)

    @property
    def names_a_budget(self) -> bool:
        return (self.depth, self.searches, self.fetches) != (None, None, None)


@dataclass
class IssuedTickets:
    tickets: list[Ticket] = dataclasses.field(default_factory=list)
    remaining: int = 0  # Items that are due and were not handed out.
    out: int = 0  # Items that earlier tickets still cover.
    set_aside: list[dict[str, str]] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)
    lookups: list[Lookup] = dataclasses.field(default_factory=list)

    @property
    def has_work(self) -> bool:
        return bool(self.tickets or self.remaining or self.out)

    @property
    def filled(self) -> list[Lookup]:
        return [lookup for lookup in self.lookups if lookup.is_answered]

    @property
    def not_filled(self) -> list[Lookup]:
        return [lookup for lookup in self.lookups if lookup.outcome == "failed"]

    @property
    def lookup_data(self) -> dict[str, object]:
        """The lookups as `--json` gives them."""
        return {
            "filled": [lookup.data for lookup in self.filled],
            "not_filled": [lookup.data for lookup in self.not_filled],
        }


def issue_tickets(run: Run, options: TicketOptions, settings: Settings) -> IssuedTickets:
    """Fill what the program can look up itself, and issue a batch of tickets for the other due cells."""
    execution, keep_index = run.outline.execution, not options.shard
    limits = options.limits(execution)
    _require_ready(run)
    issued = IssuedTickets(warnings=plan_warnings(run, limits))
    sees, all_progress = access_for(run, settings, options.web), run_progress(run)
    issuer = TicketIssuer(run, options, limits, sees, settings, keep_index, Screen(run, all_progress))
    all_progress = [progress for progress in all_progress if options.only(progress.item)]
    renamed = renamed_field_findings(run, (progress.result.cells for progress in all_progress))
    issued.warnings += (finding.message for finding in renamed)
    due_facts = [(progress, issuer.due_facts(progress)) for progress in all_progress]
    issued.lookups = look_up(run, due_facts, settings)
    issued.warnings += failure_lines(issued.lookups)
    looked_up = {lookup.item.id for lookup in issued.lookups}
    for index, progress in enumerate(all_progress):
        if progress.item.id in looked_up:
            all_progress[index] = item_progress(run, progress.item)
            issuer.screen.note(all_progress[index])
    if issuer.sees.has_web and any(map(issuer.due, all_progress)):
        resume_or_refuse(run, settings)
    forget_old_tickets(settings)
    count = execution.batch_size if options.count is None else options.count
    # Items that no agent has tried go first, so that one bad item doesn't delay the rest.
    for progress in sorted(all_progress, key=lambda progress: progress.attempt is not None):
        if len(issued.tickets) < count and issuer.due(progress):
            with run.lock(progress.item.id):
                # Read again: another process may have taken the item meanwhile.
                issuer.issue(item_progress(run, progress.item), issued)
        else:
            issuer.count(progress, issued)
    if keep_index:
        update_index_or_warn(run, issued.warnings.append)
    return issued


@dataclass(frozen=True)
class TicketIssuer:
    """Decides which of an item's cells are due, and makes the ticket for them."""

    run: Run
    options: TicketOptions
    limits: Limits
    sees: Access
    settings: Settings
    keep_index: bool
    screen: Screen

    def due(self, progress: ItemProgress) -> list[str]:
        """Return the cells that a ticket for this item would cover now."""
        return self.screen.first(self.wanted(progress))

    def wanted(self, progress: ItemProgress) -> list[str]:
        """Return the cells that are due, with those that wait for the item's must-haves."""
        state = progress.state
        if state == "broken" or (state == "working" and not self.options.reclaim):
            return []
        if self.screen.why_held(progress):
            return []
        if state in ("working", "quiet"):
            due = progress.owed_fields
        else:
            due = [field.name for field in progress.fields if self._is_wanted(progress, field)]
        return list(filter(self.options.covers, due))

    def due_facts(self, progress: ItemProgress) -> list[Field]:
        """Return the fields that are due and that the program can look up itself."""
        facts = [field for field in progress.fields if field.fact]
        due = self.wanted(progress) if facts else []
        return [field for field in facts if field.name in due]

    def issue(self, progress: ItemProgress, issued: IssuedTickets) -> None:
        """Add the item's ticket to `issued`, or count why it gets none. The caller has locked the item."""
        due = self.due(progress)
        resumed = self._resumed(progress, due)
        if due and not self._set_aside_cause(resumed):
            issued.tickets.append(self._ticket(progress, due, resumed))
            return
        self.count(progress, issued)
        if due and resumed:
            _close(resumed)

    def count(self, progress: ItemProgress, issued: IssuedTickets) -> None:
        """Count an item that gets no ticket this time."""
        due = self.due(progress)
        if progress.error:
            issued.set_aside.append({"item": progress.item.name, "cause": progress.error.message})
        elif not due:
            if progress.state == "working":
                issued.out += 1
        elif cause := self._set_aside_cause(self._resumed(progress, due)):
            issued.set_aside.append({"item": progress.item.name, "cause": cause})
        else:
            issued.remaining += 1

    def _ticket(self, progress: ItemProgress, due: list[str], resumed: Attempt | None) -> Ticket:
        item, retry = progress.item, self._is_retry(resumed)
        attempt = self._renewed(resumed, due) if resumed else self._started(progress, due)
        token = new_ticket(
            self.run, item.id, attempt, self.settings, item, retry=retry, keep_index=self.keep_index
        )
        prompt = (
            f'Research "{one_line(item.name, 120)}" with ticket {token}. '
            "Start with item_brief, record as you go, and end with item_finish."
        )
        agent = research_agent(ITEM, self.run, attempt.budget.sees)
        return Ticket(token, item.name, tuple(due), prompt, agent, self._model(progress, due))

    def _model(self, progress: ItemProgress, due: list[str]) -> str | None:
        models, cells = self.run.outline.execution.models, map(progress.result.cell, due)
        failed_review = any(cell.status == "open" and rejected_before(cell) for cell in cells)
        return (models.redo if failed_review else models.research) or None

    def _set_aside_cause(self, resumed: Attempt | None) -> str | None:
        if not resumed or self._is_retry(resumed):
            return None
        return failure_cause(resumed)

    def _is_retry(self, resumed: Attempt | None) -> bool:
        # Other limits make another trial, so failures under the old ones don't count against it.
        if resumed and self.options.names_a_budget and self.limits != resumed.budget.limits:
            return True
        return self.options.retry

    def _is_wanted(self, progress: ItemProgress, field: Field) -> bool:
        cell = progress.result.cell(field.name)
        if cell.is_due:
            return True
        if self.options.outdated and cell.is_outdated(field) and cell.status != "corrected":
            return True
        if cell.status not in ("imported", "uncertain", "not_found"):
            return False
        tried = next((attempt for attempt in progress.attempts if attempt.number == cell.attempt), None)
        return self._goes_further_than(tried) if tried else self.options.imported

    def _goes_further_than(self, attempt: Attempt) -> bool:
        budget = attempt.budget
        deeper = self.options.names_a_budget and self.limits.exceeds(budget.limits)
        return (deeper and budget.limits != NOTHING) or (self.options.web and not budget.sees.has_web)

    def _resumed(self, progress: ItemProgress, due: list[str]) -> Attempt | None:
        """Return the attempt that these cells go on spending from, if they don't earn a new budget."""
        attempt = progress.attempt
        if not attempt or not set(due) <= set(progress.owed_fields):
            return None
        return attempt if is_claimed(attempt) or not self._goes_further_than(attempt) else None

    def _renewed(self, attempt: Attempt, due: list[str]) -> Attempt:
        budget = attempt.budget
        if budget.limits == NOTHING:
            attempt.add(
                structs.replace(budget, limits=self.limits, fields=tuple(due), sees=self.sees, at=stamp())
            )
            return attempt
        if (self.options.fields or self.screen.conditions) and tuple(due) != budget.fields:
            attempt.add(structs.replace(budget, fields=tuple(due), at=stamp()))
        if self.options.names_a_budget:
            set_limits(attempt, self.limits)
        return attempt

    def _started(self, progress: ItemProgress, due: list[str]) -> Attempt:
        if progress.attempt:
            _close(progress.attempt)
        if not progress.result.cells and progress.result.imported is None:
            # The file ties the id to this name, and saves each call a search for another tool's result.
            write_result(self.run, progress.item, progress.result)
        return start_attempt(self.run, progress.item.id, ITEM.name, self.limits, tuple(due), sees=self.sees)


def launches(tickets: list[Ticket], per_agent: int) -> list[dict[str, object]]:
    """Group tickets into the agents to launch, each with its whole prompt."""
    alike: dict[tuple[str, str | None], list[Ticket]] = {}
    for ticket in tickets:
        alike.setdefault((ticket.agent, ticket.model), []).append(ticket)
    groups = [
        same[start : start + per_agent] for same in alike.values() for start in range(0, len(same), per_agent)
    ]
    return [
        {
            "agent": group[0].agent,
            "model": group[0].model,
            "tickets": [ticket.ticket for ticket in group],
            "prompt": "\nThen: ".join(ticket.prompt for ticket in group),
        }
        for group in groups
    ]


def research_agent(kind: TicketKind, run: Run, sees: Access) -> str:
    # The host's search would carry words from the user's documents off the machine.
    if run.outline.execution.search == "host" and sees.has_web:
        return HOST_RESEARCHER
    return kind.agent


def require_modules(run: Run, fields: Iterable[Field] = ()) -> ModuleLibrary:
    """Fail by name for a pin to a module that is missing or can't be read."""
    library = load_library(run.project)
    for name in (*run.outline.execution.modules, *(field.module for field in fields if field.module)):
        library.module(name)
    return library


def plan_warnings(run: Run, limits: Limits) -> list[str]:
    """Return what a person should know before agents are paid to research this plan."""
    warnings = list(plan_size(run, limits).warnings)
    if run.outline.criteria or run.outline.preferences:
        from deepresearch.report.ranking import criteria_findings  # Slow to load.

        warnings += [finding.message for finding in criteria_findings(run)]
    library, pinned = require_modules(run, run.fields), run.outline.execution.modules
    fields = [with_rules(field, library, pinned) for field in run.fields]
    restricted = [field for field in fields if field.sources]
    siteless = [
        item.name for item in run.items if any(allowed_sites(field, item) == () for field in restricted)
    ]
    if siteless:
        warnings.append(
            "Some fields accept only an item's own sites, and these items have no `url` or `sites` in "
            f"{OUTLINE}: {listed(siteless)}."
        )
    return warnings


def _require_ready(run: Run) -> None:
    """Raise for a plan that can't be researched as written."""
    for finding in (*run.outline.findings, *run.field_set.findings):
        if finding.severity == "error":
            raise FileError(finding.code, finding.file, finding.line, finding.message)
    if not run.items:
        raise UsageError(
            "no_items", f"{run.folder / OUTLINE} has no items. Add some: `deepresearch add --help`."
        )


def _close(attempt: Attempt) -> None:
    if is_claimed(attempt):
        attempt.add(Finish())
