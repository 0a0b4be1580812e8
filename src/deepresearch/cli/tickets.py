"""Issuing tickets with `next` and `review`, and serving their tools with `mcp`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from deepresearch.base.errors import UsageError
from deepresearch.base.settings import Settings, load_settings
from deepresearch.base.text import counted
from deepresearch.cli.options import (
    AsJson,
    Count,
    Depth,
    Fetches,
    Imported,
    OnlyFields,
    OnlyItems,
    Outdated,
    Reclaim,
    Retry,
    RunArgument,
    Searches,
    Shard,
    Web,
    narrowed,
)
from deepresearch.cli.output import show, show_warning
from deepresearch.model.plan import model_on
from deepresearch.runs.run import find_run

if TYPE_CHECKING:
    from deepresearch.tickets.issue import IssuedTickets
    from deepresearch.tickets.session import Ticket

app = typer.Typer()


@app.command("next")
def next_tickets(
    run_name: RunArgument = None,
    count: Count = None,
    depth: Depth = None,
    searches: Searches = None,
    fetches: Fetches = None,
    reclaim: Reclaim = False,
    retry: Retry = False,
    imported: Imported = False,
    outdated: Outdated = False,
    web: Web = False,
    item: OnlyItems = None,
    field: OnlyFields = None,
    shard: Shard = None,
    session: Annotated[
        bool,
        typer.Option(
            "--session", help="Issue a whole turn's work: up to 20 items or, once they are done, the review."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Issue tickets, one for each item with open cells.

    It first fills the fields that have a `from`, which need no agent.
    A cell that was not found or is uncertain is issued again if you ask for a greater depth than before.

    Example: deepresearch next vector-databases --depth deep --json
    """
    from deepresearch.tickets.issue import TicketOptions, issue_tickets
    from deepresearch.tickets.review.issue import review_cells
    from deepresearch.tickets.status import run_status

    settings = load_settings()
    run = find_run(run_name, settings)
    execution = run.outline.execution
    if session and count is None:
        count = execution.session_batch
    options = TicketOptions(count, depth, searches, fetches, reclaim, retry, imported, outdated, web)
    options = narrowed(options, run, item, field, shard)
    # Before any ticket is issued, since that takes the work of a quiet agent away from it.
    progress = run_status(run).progress_line(reclaim) if session else ""
    issued = issue_tickets(run, options, settings)
    stage, unit, per_agent = "research", "item", execution.items_per_agent
    if session and execution.review and not issued.has_work:
        research, issued = issued, review_cells(run, options, settings, blind=True)
        stage, unit, per_agent = "review", "cell", 1
        issued.lookups = research.lookups
        issued.set_aside[:0] = research.set_aside
        issued.warnings[:0] = research.warnings
    tickets = for_this_host(issued.tickets, settings)
    lines = [f"{counted(len(issued.filled), 'cell')} looked up, with no agent."] if issued.filled else []
    lines += [*filter(None, [progress]), *map(_ticket_line, tickets), *_closing_lines(issued, unit)]
    if (item or field) and not (issued.has_work or issued.lookups):
        lines.append(f"To have a filled cell researched again, use `{run.command('redo')} ITEM FIELD`.")
    data = _issued_data(issued, tickets, per_agent) | issued.lookup_data
    if session:
        data |= {"stage": stage, "progress": progress}
    for warning in issued.warnings:
        show_warning(warning)
    show(data, "\n".join(lines), as_json)


@app.command()
def review(
    run_name: RunArgument = None,
    blind: Annotated[
        bool, typer.Option("--blind", help="Hide the values that the program can compare with the reader's.")
    ] = False,
    summary: Annotated[
        bool, typer.Option("--summary", help="Have summary.md criticised, not the cells.")
    ] = False,
    edit: Annotated[bool, typer.Option("--edit", help="Have an editor apply those criticisms.")] = False,
    count: Count = None,
    reclaim: Reclaim = False,
    retry: Retry = False,
    as_json: AsJson = False,
) -> None:
    """Issue tickets for a second agent to judge whether quotes support their cells.

    Doubted cells come first, and then the riskiest.

    Example: deepresearch review vector-databases --blind --json
    """
    from deepresearch.tickets.issue import TicketOptions
    from deepresearch.tickets.review.issue import review_cells, review_summary

    if summary and edit:
        raise UsageError("usage", "Give --summary first and, once its agent has finished, --edit.")
    if blind and (summary or edit):
        raise UsageError("usage", "--blind is for cells. Leave it out with --summary and --edit.")
    settings = load_settings()
    run = find_run(run_name, settings)
    options = TicketOptions(count=count, reclaim=reclaim, retry=retry)
    if summary or edit:
        issued = review_summary(run, "edit" if edit else "summary", options, settings)
    else:
        issued = review_cells(run, options, settings, blind=blind)
    tickets = for_this_host(issued.tickets, settings)
    for warning in issued.warnings:
        show_warning(warning)
    lines = [*map(launch_line, tickets), *_closing_lines(issued, "cell")]
    show(_issued_data(issued, tickets, 1), "\n".join(lines), as_json)


@app.command()
def mcp(as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False) -> None:
    """Serve the agents' tools over MCP on stdio. A host starts this, under the name `dr`.

    Example: claude mcp add dr -- deepresearch mcp
    """
    from deepresearch.server import build_server

    build_server().run("stdio")


def for_this_host(tickets: list[Ticket], settings: Settings) -> list[Ticket]:
    """Leave out a model whose name the host that runs this command would not know."""
    if not any(ticket.model for ticket in tickets):
        return tickets
    from deepresearch.hosts.table import host_around

    host = host_around(settings.environ)
    return [replace(ticket, model=model_on(host, ticket.model or "")) for ticket in tickets]


def launch_line(ticket: Ticket) -> str:
    model = f" on the model {ticket.model}" if ticket.model else ""
    return f"Launch {ticket.agent}{model} with: {ticket.prompt}"


def _ticket_line(ticket: Ticket) -> str:
    return f"{ticket.ticket}  {ticket.item}: {', '.join(ticket.fields)}".rstrip(": ")


def _closing_lines(issued: IssuedTickets, unit: str) -> list[str]:
    """Say what was issued and what is left, which is counted in items or in cells."""
    lines = [f"Set aside: {entry['item']}. {entry['cause']}" for entry in issued.set_aside]
    lines.append(f"{counted(len(issued.tickets), 'ticket')} issued, {counted(issued.remaining, unit)} left.")
    if issued.out:
        lines.append(
            f"{unit.title()}s on earlier tickets: {issued.out}. If their agents are gone, add --reclaim."
        )
    if issued.set_aside:
        lines.append("Fix the cause, then add --retry.")
    return lines


def _issued_data(issued: IssuedTickets, tickets: list[Ticket], per_agent: int) -> dict[str, object]:
    from deepresearch.tickets.issue import launches

    return {
        "tickets": tickets,
        "remaining": issued.remaining,
        "out": issued.out,
        "set_aside": issued.set_aside,
        "launch": launches(tickets, per_agent),
    }
