"""Seeing how far a run is, with `status`."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from deepresearch.base.clock import short_span
from deepresearch.base.settings import load_settings
from deepresearch.base.text import counted, dollars, one_line, printable
from deepresearch.cli.options import AsJson, RunArgument
from deepresearch.cli.output import show_json
from deepresearch.report.screening import HELD_STATES
from deepresearch.runs.run import Run, find_run
from deepresearch.tickets.status import ItemStatus, RunStatus, Spending, run_status

if TYPE_CHECKING:
    from rich.console import RenderableType

app = typer.Typer()

_STATE_COLOURS = {"working": "cyan", "quiet": "yellow", "set_aside": "red", "broken": "red", "done": "green"}
_BUSIEST_FIRST = ("working", "quiet", "set_aside", "broken", "waiting", "done", *HELD_STATES)


@app.command("status")
def show_status(
    run_name: RunArgument = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep showing it until every item is done.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show how far a run is, what it has spent, and what each agent last did.

    Example: deepresearch status vector-databases --watch
    """
    run = find_run(run_name, load_settings())
    if not watch:
        _print_status(run, run_status(run), as_json)
    elif sys.stdout.isatty() and not as_json:
        _watch_in_place(run)
    else:
        _watch_by_lines(run, as_json)


def _print_status(run: Run, status: RunStatus, as_json: bool) -> None:
    if as_json:
        show_json(status)
        return
    from rich.console import Console

    console = Console() if sys.stdout.isatty() else Console(width=200)
    console.print(_status_table(status, status.items))
    print(_remarks(run, status), flush=True)  # Rich would break a command over lines.


def _watch_in_place(run: Run) -> None:
    from rich.console import Group
    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False) as live:
        for status in _statuses_until_over(run):
            room = max(live.console.height - 8, 3)
            busiest = sorted(status.items, key=lambda item: _BUSIEST_FIRST.index(item.state))
            remarks = _remarks(run, status)
            if len(busiest) > room:
                remarks = f"and {len(busiest) - room} more\n{remarks}"
            live.update(Group(_status_table(status, busiest[:room]), Text(remarks)), refresh=True)


def _watch_by_lines(run: Run, as_json: bool) -> None:
    last_activity = None
    for status in _statuses_until_over(run):
        activity = [(item.state, item.budget, item.last_action) for item in status.items]
        if status.discovery:
            activity.append((status.discovery.goal, status.discovery.budget, status.discovery.last_action))
        if activity != last_activity:
            _print_status(run, status, as_json)
            last_activity = activity


def _statuses_until_over(run: Run) -> Iterator[RunStatus]:
    while not _is_over(status := run_status(run.reloaded())):
        yield status
        time.sleep(1)
    yield status


def _is_over(status: RunStatus) -> bool:
    if not status.items:
        return not (status.discovery and status.discovery.working)
    return all(item.state in ("done", "set_aside", "broken", *HELD_STATES) for item in status.items)


def _status_table(status: RunStatus, items: list[ItemStatus]) -> RenderableType:
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in ("Item", "State", "Cells", "Searches", "Fetches", "Idle"):
        table.add_column(heading, no_wrap=True)
    if status.usage:
        table.add_column("Usage")
    table.add_column("Last action", overflow="fold")
    for item in items:
        name = Text(one_line(printable(item.name), 28))
        state = Text(item.state.replace("_", " "), style=_STATE_COLOURS.get(item.state, "dim"))
        table.add_row(name, state, *(Text(printable(cell)) for cell in _progress_columns(status, item)))
    return Group(Text(printable(_headline(status)), style="bold"), table)


def _progress_columns(status: RunStatus, item: ItemStatus) -> list[str]:
    searches = fetches = idle = ""
    if item.limits:
        searches = f"{item.attempt_searches}/{item.limits.searches}"
        fetches = f"{item.attempt_fetches}/{item.limits.fetches}"
    if item.state in ("working", "quiet") and item.idle_seconds is not None:
        idle = short_span(timedelta(seconds=item.idle_seconds))
    columns = [f"{item.cells_done}/{status.fields}", searches, fetches, idle]
    if status.usage:
        columns.append(_spending_text(item.usage) if item.usage else "")
    return [*columns, one_line(item.last_action, 90)]


def _headline(status: RunStatus) -> str:
    headline = f"{status.topic}: {status.done_text}"
    counts = [f"{count} {name.replace('_', ' ')}" for name, count in status.cells.items() if count]
    return f"{headline} ({', '.join(counts)})" if counts else headline


def _remarks(run: Run, status: RunStatus) -> str:
    usage = f", {_spending_text(status.usage)}" if status.usage else ""
    remarks = [
        f"Spent: {', '.join(status.requests_made)}{usage}.",
        *(f"{item.name}: {item.cause}" for item in status.items if item.cause and item.state != "not_needed"),
        *(f"Search skipped {skip.provider}: {skip.reason}" for skip in status.skipped),
    ]
    remarks += filter(None, [status.screening, status.paused])
    discovery = status.discovery
    if discovery and (discovery.working or not status.items):
        idle = short_span(timedelta(seconds=discovery.idle_seconds or 0))
        remarks.append(
            f"Discovery ({discovery.goal}): {discovery.budget}; {discovery.last_action}, {idle} ago."
        )
    if any(status.reviewers.values()):
        remarks.append(
            f"Reviewers: {status.reviewers['working']} working, {status.reviewers['quiet']} quiet."
        )
    if status.to_recheck:
        cells, command = counted(status.to_recheck, "cell"), run.command("run")
        remarks.append(f"{cells} doubted, since a page gained text: `{command}` has an agent read that.")
    if status.outdated:
        command = run.command("next", "--outdated")
        remarks.append(f"{counted(status.outdated, 'cell')} outdated: `{command}` redoes them.")
    if status.walled:
        command = run.command("attach FOLDER --run")
        remarks.append(
            f"Agents could not read these pages. Save them from your browser, then run `{command}`:"
        )
        remarks += [f"  {page.url} ({page.code}; {', '.join(page.items)})" for page in status.walled]
    if status.host_search:
        remarks.append("The host's own searches are counted as the agents reported them, and not enforced.")
    return printable("\n".join(remarks))


def _spending_text(usage: Spending) -> str:
    tokens = "tokens unknown"
    if usage.input_tokens is not None and usage.output_tokens is not None:
        tokens = f"{usage.input_tokens + usage.output_tokens:,} tokens"
    cost = "cost unknown" if usage.cost_usd is None else dollars(usage.cost_usd)
    return f"{tokens}, {cost}, {short_span(timedelta(seconds=usage.seconds))}"
