"""Growing a plan with an agent's help, and comparing runs to try a search module."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deepresearch.base.encoding import decode_file
from deepresearch.base.errors import UsageError
from deepresearch.base.files import read_text
from deepresearch.base.settings import load_settings
from deepresearch.base.text import counted, unix_lines
from deepresearch.cli.options import AsJson, Depth, Fetches, Reclaim, RunArgument, Searches, Web
from deepresearch.cli.output import show
from deepresearch.cli.plan_edits import show_plan_change
from deepresearch.cli.tickets import for_this_host, launch_line
from deepresearch.runs.run import Run, find_root, find_run

if TYPE_CHECKING:
    from deepresearch.tickets.discover.proposals import PendingProposal

app = typer.Typer()


@app.command()
def discover(
    run_name: RunArgument = None,
    goal: Annotated[
        str,
        typer.Option(
            help="What to find: scout (what the plan lacks), enumerate (every item), "
            "sources (how to query the sites that answered) or question (its sub-questions)."
        ),
    ] = "scout",
    category: Annotated[
        list[str] | None, typer.Option(help="With --goal enumerate, a category that must be covered.")
    ] = None,
    each_category: Annotated[
        bool,
        typer.Option(
            "--each-category", help="Enumerate side by side: one ticket for each category not yet reached."
        ),
    ] = False,
    depth: Depth = None,
    searches: Searches = None,
    fetches: Fetches = None,
    reclaim: Reclaim = False,
    web: Web = False,
    as_json: AsJson = False,
) -> None:
    """Issue a ticket for an agent that proposes items and fields, within a budget.

    Example: deepresearch discover vector-databases --goal enumerate --fetches 40
    """
    from deepresearch.tickets.discover.issue import category_tickets, discover_ticket
    from deepresearch.tickets.discover.rounds import has_another_round, is_following_up
    from deepresearch.tickets.issue import TicketOptions, launches

    settings = load_settings()
    options = TicketOptions(depth=depth, searches=searches, fetches=fetches, reclaim=reclaim, web=web)
    run, tickets = find_run(run_name, settings), []
    if each_category:
        if goal not in ("scout", "enumerate"):
            raise UsageError("usage", "--each-category is for --goal enumerate.")
        tickets = category_tickets(run, options, settings, category or ())
        why_none = "No category is waiting for an agent. Name one with --category."
    else:
        if goal != "question" or not is_following_up(run) or has_another_round(run, depth):
            tickets = [discover_ticket(run, goal, options, settings, category or ())]
        why_none = "The last round raised nothing new, or this depth allows no more rounds."
    tickets = for_this_host(tickets, settings)
    text = "\n".join(map(launch_line, tickets)) or why_none
    show({"tickets": tickets, "launch": launches(tickets, 1)}, text, as_json)


@app.command()
def proposals(run_name: RunArgument = None, as_json: AsJson = False) -> None:
    """List, by number, the items and fields that agents proposed and the plan doesn't have yet.

    Example: deepresearch proposals vector-databases
    """
    from deepresearch.tickets.discover.proposals import pending

    offered = pending(find_run(run_name, load_settings()))
    text = "\n".join(map(_proposal_line, offered)) or "No proposal is waiting."
    show({"proposals": offered}, text, as_json)


@app.command("accept")
def accept_proposals(
    run_name: RunArgument = None,
    only: Annotated[
        str | None, typer.Option(metavar="N,N", help="Numbers from `deepresearch proposals`.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Accept every proposal.")] = False,
    as_json: AsJson = False,
) -> None:
    """Move proposals into the plan.

    Example: deepresearch accept vector-databases --only 1,2,5
    """
    from deepresearch.tickets.discover.proposals import accept

    words = (only or "").replace(",", " ").split()
    if bool(words) == everything or not all(word.isdecimal() for word in words):
        raise UsageError("usage", "Give either --all, or --only with numbers, as in --only 1,2,5.")
    run = find_run(run_name, load_settings())
    chosen = accept(run, None if everything else [int(word) for word in words])
    text = "\n".join([*map(_proposal_line, chosen), f"{counted(len(chosen), 'proposal')} accepted."])
    show_plan_change(run, text, {"accepted": chosen}, as_json)


@app.command("catalog")
def make_catalog(run_name: RunArgument = None, as_json: AsJson = False) -> None:
    """Write catalog.md from what `discover --goal enumerate` found, and add its items to the plan.

    The catalog also says which categories were not reached.

    Example: deepresearch catalog vector-databases
    """
    from deepresearch.tickets.discover.catalog import write_catalog

    run = find_run(run_name, load_settings())
    catalog = write_catalog(run)
    gaps = [f"{each.label}{each.name}. {each.reason}" for each in catalog.categories if each.reason]
    head = (
        f"Wrote {catalog.file}: {counted(catalog.items, 'item')}, {catalog.added} of them new to the outline."
    )
    show_plan_change(run, "\n".join([head, *gaps]), vars(catalog), as_json)


@app.command()
def question(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A file that contains the question, or - for stdin.")
    ],
    as_json: AsJson = False,
) -> None:
    """Start a run for one question, saved word for word. Its sub-questions will be the items.

    Example: deepresearch question question.txt
    """
    from deepresearch.tickets.discover.issue import question_run

    text = unix_lines(decode_file(sys.stdin.buffer.read()).text) if file == "-" else read_text(Path(file))
    run = question_run(find_root(load_settings()), text.rstrip("\n"))
    show({"run": run.name, "folder": run.folder}, f"The run {run.name} is in {run.folder}.", as_json)


@app.command()
def compare(
    run_name: Annotated[
        str | None, typer.Argument(metavar="RUN", help="A run researched without the module.")
    ] = None,
    other: Annotated[
        str | None, typer.Argument(metavar="OTHER", help="The same plan, researched with the module.")
    ] = None,
    module: Annotated[
        str | None,
        typer.Option(
            "--with", metavar="MODULE", help="Make OTHER: a copy of RUN's plan that uses this module."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show two runs' answers and fetches side by side, to see whether a search module helps.

    With one run, it shows which sites its answers came from.

    Example: deepresearch compare vector-databases --with pricing
    """
    from deepresearch.tickets.discover.sources import rerun_with

    settings = load_settings()
    first = find_run(run_name, settings)
    if other and module:
        raise UsageError(
            "usage", "Give OTHER to compare two runs, or --with to make the second, but not both."
        )
    if module:
        second = rerun_with(first, module)
        text = f"Made the run {second.name}. Research it next, with `{second.command('run')}`."
        show({"run": second.name, "folder": second.folder}, text, as_json)
    elif other:
        _show_side_by_side(first, find_run(other, settings), as_json)
    else:
        _show_sites(first, as_json)


def _proposal_line(proposal: PendingProposal) -> str:
    values = (
        ", ".join(value) if isinstance(value, list) else value
        for key, value in proposal.keys.items()
        if key != "name"
    )
    return f"{proposal.number}. {proposal.kind} {proposal.name}: {'; '.join(values)}".rstrip(": ")


def _show_sites(run: Run, as_json: bool) -> None:
    from deepresearch.tickets.discover.sources import source_tally

    rows = source_tally(run)
    lines = [
        f"{row.site}: {counted(row.cells, 'cell')}. {'; '.join(row.ways) or 'No way to query it was tried'}."
        for row in rows
    ]
    show({"sites": rows}, "\n".join(lines) or f"No cell of {run.name} has evidence yet.", as_json)


def _show_side_by_side(first: Run, second: Run, as_json: bool) -> None:
    from deepresearch.tickets.discover.sources import score, second_wins

    scores = score(first), score(second)
    wins = second_wins(*scores)
    width = len(first.name) + 3
    lines = [f"{'':<10}{first.name:<{width}}{second.name}"]
    for name in ("answered", "open", "cells", "searches", "fetches"):
        lines.append(f"{name:<10}{getattr(scores[0], name):<{width}}{getattr(scores[1], name)}")
    finished = not any(run_score.open for run_score in scores)
    verdict = f"{second.name} {'wins' if wins else 'does not win'}: more answers win, then fewer fetches."
    lines.append(verdict if finished else "Cells are still open, so there is no winner yet.")
    show({"runs": scores, "second_wins": wins if finished else None}, "\n".join(lines), as_json)
