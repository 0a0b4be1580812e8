"""Discover tickets, and what their agents are told."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from deepresearch.base.errors import Refused, UsageError
from deepresearch.base.settings import Settings
from deepresearch.base.text import byte_size, fit_bytes, one_line
from deepresearch.formats.ids import slug
from deepresearch.model.plan import Access, Criterion, Execution, Item, limits_for
from deepresearch.model.sites import own_sites
from deepresearch.runs.edit import create_run
from deepresearch.runs.ledger import Attempt, AttemptKind, Finish, read_attempts, start_attempt
from deepresearch.runs.progress import is_claimed, is_quiet
from deepresearch.runs.run import Run, runs_under
from deepresearch.runs.size import planned_columns, planned_fields
from deepresearch.tickets.brief import where_to_look
from deepresearch.tickets.budget import set_limits
from deepresearch.tickets.discover.catalog import unreached_categories
from deepresearch.tickets.discover.proposals import OWNER, Category, read_proposals, write_proposals
from deepresearch.tickets.discover.rounds import findings, is_following_up
from deepresearch.tickets.discover.sources import source_tally
from deepresearch.tickets.documents import access_for
from deepresearch.tickets.issue import TicketOptions, require_modules, research_agent
from deepresearch.tickets.kinds import ENUMERATE, QUESTION, SCOUT, SOURCES, TicketKind, kinds_by_goal
from deepresearch.tickets.outage import resume_or_refuse
from deepresearch.tickets.prompts import prompt
from deepresearch.tickets.reply import MAX_BYTES, ToolReply
from deepresearch.tickets.routing import modules_for, record_modules
from deepresearch.tickets.session import Ticket, TicketSession, new_ticket
from deepresearch.web.view import quoted

_MAX_QUESTION_CHARACTERS = 2000
_ANSWER = {
    "name": "answer",
    "description": "The answer to this sub-question, in a few plain sentences, with a quote for each claim",
    "required": True,
}
_MAX_LIST_BYTES = 1500
_CATEGORY_DEPTH = "standard"  # One category takes less than a whole sweep.


def discover_ticket(
    run: Run, goal: str, options: TicketOptions, settings: Settings, categories: Sequence[str] = ()
) -> Ticket:
    """Issue one ticket. Only sweeps of different categories may be out together."""
    kinds = kinds_by_goal(AttemptKind.DISCOVER)
    if goal not in kinds:
        raise UsageError("unknown_goal", f'There is no goal "{goal}". Use {", ".join(kinds)}.')
    kind = kinds[goal]
    sees = _require_ready(run, options, settings)
    with run.lock(OWNER):
        names = _add_categories(run, categories)
        scope = names if kind is ENUMERATE else ()
        earlier = [attempt for attempt in _claimed(run) if _overlaps(attempt, scope)]
        if not options.reclaim and not all(map(is_quiet, earlier)):
            raise Refused(
                "ticket_out", "An agent still has this run's discover ticket. If it is gone, add --reclaim."
            )
        if kind is QUESTION and is_following_up(run):
            scope = tuple(item.id for item in run.items)
        return _ticket(run, kind, scope, earlier, options, sees, settings)


def category_tickets(
    run: Run, options: TicketOptions, settings: Settings, categories: Sequence[str] = ()
) -> list[Ticket]:
    """Issue a ticket for each named category or, with none named, for each that was not reached in full."""
    sees = _require_ready(run, options, settings)
    tickets: list[Ticket] = []
    with run.lock(OWNER):
        names = _add_categories(run, categories) or unreached_categories(run)
        for name in names:
            earlier = [attempt for attempt in _claimed(run) if _overlaps(attempt, (name,))]
            is_free = options.reclaim or all(map(is_quiet, earlier))
            if is_free and len(tickets) < run.outline.execution.session_batch:
                ticket = _ticket(run, ENUMERATE, (name,), earlier, options, sees, settings, _CATEGORY_DEPTH)
                tickets.append(ticket)
    if names and not tickets:
        raise Refused("ticket_out", "Agents still have these categories. If they are gone, add --reclaim.")
    return tickets


def _require_ready(run: Run, options: TicketOptions, settings: Settings) -> Access:
    """Raise if no agent could work now. Return what an agent may see."""
    limits_for(Execution(), options.depth)
    require_modules(run)
    sees = access_for(run, settings, options.web)
    if sees.has_web:
        resume_or_refuse(run, settings)
    return sees


def _claimed(run: Run) -> list[Attempt]:
    return [attempt for attempt in read_attempts(run, OWNER) if is_claimed(attempt)]


def _categories_of(attempt: Attempt) -> tuple[str, ...]:
    return attempt.budget.fields if attempt.budget.goal == ENUMERATE.goal else ()


def _overlaps(attempt: Attempt, categories: tuple[str, ...]) -> bool:
    """A ticket that names no category covers them all."""
    theirs = _categories_of(attempt)
    return not (theirs and categories) or not set(theirs).isdisjoint(categories)


def _add_categories(run: Run, categories: Sequence[str]) -> tuple[str, ...]:
    """Return the names that the categories go by."""
    if not categories:
        return ()
    proposals = read_proposals(run)
    names = tuple(dict.fromkeys(proposals.merge_category(Category(name)) for name in categories))
    write_proposals(run, proposals)
    return names


def _ticket(
    run: Run,
    kind: TicketKind,
    scope: tuple[str, ...],
    earlier: list[Attempt],
    options: TicketOptions,
    sees: Access,
    settings: Settings,
    depth: str | None = None,
) -> Ticket:
    """Go on with the last of the `earlier` attempts if it had the same task, and close the others.

    `scope` is a sweep's categories, or the sub-questions whose findings are followed up.
    """
    execution = Execution(depth=depth or kind.depth or Execution.depth)
    limits = options.limits(execution)
    last = earlier[-1].budget if earlier else None
    if last and last.goal == kind.goal and scope in ((), last.fields):
        attempt = earlier.pop()
        if options.names_a_budget:
            set_limits(attempt, limits)
    else:
        attempt = start_attempt(run, OWNER, kind.name, limits, scope, goal=kind.goal, sees=sees)
    for abandoned in earlier:
        abandoned.add(Finish())
    token = new_ticket(run, OWNER, attempt, settings)
    task = f"Do the {kind.goal} task on ticket {token}. Start with item_brief, and end with item_finish."
    agent, model = research_agent(kind, run, attempt.budget.sees), run.outline.execution.models.research
    return Ticket(token, run.name, _categories_of(attempt), task, agent, model or None)


def question_run(root: Path, question: str) -> Run:
    """Return the run for exactly this question, starting one if there is none."""
    if not 0 < len(question.strip()) <= _MAX_QUESTION_CHARACTERS:
        raise UsageError("bad_question", f"Give a question of 1 to {_MAX_QUESTION_CHARACTERS:,} characters.")
    stem = slug(question)
    for run in runs_under(root):
        if run.name.startswith(stem) and run.outline.question == question:
            return run
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    name = next(name for name in names if not (root / name).exists())
    return create_run(root, one_line(question, 120), name=name, fields=[_ANSWER], question=question)


def brief_for_discovery(session: TicketSession, modules: Sequence[str]) -> ToolReply:
    with session.ledger() as attempt:
        choice = record_modules(session, attempt, modules) if modules else modules_for(session, attempt)
    outline, goal = session.outline, session.kind.goal
    facts = {"Purpose": outline.purpose, "Time range": outline.execution.time_range}
    parts = [f"# {fit_bytes(outline.question or outline.topic, 2000)}"]
    parts += [f"{label}: {one_line(fact, 300)}" for label, fact in facts.items() if fact]
    if session.kind is QUESTION and attempt.budget.fields:
        parts += [prompt("discover-follow-up"), f"## Findings\n{findings(session.run, attempt.budget.sees)}"]
    else:
        parts.append(prompt(f"discover-{goal}"))
    for label, names in _known_so_far(session, attempt).items():
        if names:
            parts.append(f"## {label}\n{quoted(fit_bytes('; '.join(names), _MAX_LIST_BYTES))}")
    room = MAX_BYTES - byte_size("\n\n".join(parts)) - 600
    text = "\n\n".join([*parts, where_to_look(session, choice, attempt, room)])
    return ToolReply({"goal": goal, "modules": choice.names, "text": text}, text)


def _known_so_far(session: TicketSession, attempt: Attempt) -> dict[str, list[str]]:
    run, proposals = session.run, read_proposals(session.run)
    lists = {}
    if session.kind is ENUMERATE:
        others = [other for other in _claimed(run) if other.number != attempt.number]
        lists["Cover these categories first"] = list(_categories_of(attempt))
        lists["Leave these to other agents"] = [name for other in others for name in _categories_of(other)]
        lists["Look first for items that may meet these conditions, but don't check them"] = [
            f"{criterion.kind}: {criterion.condition}" for criterion in _shown_must_haves(run)
        ]
    if session.kind is SOURCES:
        lists["Sites"] = [row.site for row in source_tally(run)]
    if session.kind is SCOUT:
        lists["Planned items"] = [_described(item) for item in run.items]
        lists["Planned fields"] = [field.name for field in planned_fields(run)]
    else:
        lists["Planned items"] = [item.name for item in run.items]
    lists["Categories so far"] = [
        " ".join((category.name, *category.urls)) for category in proposals.categories
    ]
    planned = {item.name for item in run.items}
    lists["Proposed so far"] = [item.name for item in proposals.items if item.name not in planned]
    return lists


def _shown_must_haves(run: Run) -> list[Criterion]:
    """Leave out the conditions that name one of the user's own columns."""
    own = [field.name.casefold() for field in planned_columns(run) if field.manual]
    must_haves = run.outline.must_haves
    return [each for each in must_haves if not any(name in each.condition.casefold() for name in own)]


def _described(item: Item) -> str:
    known = [*own_sites(item), item.package] if item.package else own_sites(item)
    return f"{item.name} ({', '.join(known) or 'no site yet'})"
