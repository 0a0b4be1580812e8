"""Researching with no one at the keyboard: `run` and `ask`."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deepresearch.base.clock import parse_span
from deepresearch.base.errors import UsageError
from deepresearch.base.files import read_text
from deepresearch.base.settings import load_settings
from deepresearch.cli.options import (
    AsJson,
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
    Web,
    narrowed,
)
from deepresearch.cli.output import show, show_json, warn
from deepresearch.runs.run import find_root, find_run

if TYPE_CHECKING:
    from deepresearch.runner.monitor import RunMonitor
    from deepresearch.runner.pool import PoolLimits

app = typer.Typer()

_DEFAULT_DEADLINE = "30m"
_DEFAULT_STALL = "10m"

HostName = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="claude, copilot, pi, opencode, codex, local or none. Default: what is found."
    ),
]
Model = Annotated[
    str | None, typer.Option(metavar="NAME", help="Every agent's model, in place of the plan's `models`.")
]
Url = Annotated[str | None, typer.Option("--url", metavar="URL", help="A local model's server.")]
Context = Annotated[int | None, typer.Option(min=2048, metavar="TOKENS", help="A local model's context.")]
Review = Annotated[
    bool, typer.Option("--review", help="Review the cells even if the plan doesn't say `review: true`.")
]
NoReview = Annotated[bool, typer.Option("--no-review", help="Leave out the second reader this time.")]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Agents at once. Default: the outline's batch_size.")
]
MaxCost = Annotated[float | None, typer.Option(metavar="USD", help="The most that this command may spend.")]
Deadline = Annotated[
    str, typer.Option(metavar="SPAN", help="How long an item's agent may take: 90s, 20m, 1d.")
]
Stall = Annotated[str, typer.Option(metavar="SPAN", help="How long an agent may do nothing.")]


@app.command("run")
def run_plan(
    run_name: RunArgument = None,
    host: HostName = None,
    model: Model = None,
    url: Url = None,
    context: Context = None,
    review: Review = False,
    no_review: NoReview = False,
    workers: Workers = None,
    max_cost: MaxCost = None,
    deadline: Deadline = _DEFAULT_DEADLINE,
    stall: Stall = _DEFAULT_STALL,
    shard: Annotated[
        str | None, typer.Option(metavar="K/N", help="Do only the Kth of N parts, and write no report.")
    ] = None,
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
    as_json: AsJson = False,
) -> None:
    """Research a plan and write its report.

    It starts one agent for each item, and asks you nothing. If it is stopped, the same command resumes.

    Example: deepresearch run vector-databases --host claude --max-cost 5
    """
    from deepresearch.hosts.choose import host_for_plan
    from deepresearch.report.table import build_table
    from deepresearch.report.terminal import print_table
    from deepresearch.runner.display import watching
    from deepresearch.runner.run import RunOptions, run_to_report
    from deepresearch.tickets.issue import TicketOptions

    settings = load_settings()
    run = find_run(run_name, settings)
    limits = _pool_limits(workers or run.outline.execution.batch_size, max_cost, deadline, stall)
    ticket_options = TicketOptions(None, depth, searches, fetches, reclaim, retry, imported, outdated, web)
    ticket_options = narrowed(ticket_options, run, item, field, shard)
    chosen = host_for_plan(run, host, model, url, context, settings)
    options = RunOptions(chosen, limits, ticket_options, _review_choice(review, no_review))
    with watching(warn, show_json if as_json else None) as monitor:
        result = run_to_report(run, options, monitor, settings)
    if not as_json:
        if result.report:
            print_table(build_table(run.reloaded()))
        show(None, _totals_text(monitor, result.report), as_json)
    if result.stop:
        raise result.stop


@app.command()
def ask(
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="The question, in quotes.")],
    host: HostName = None,
    model: Model = None,
    url: Url = None,
    context: Context = None,
    review: Review = False,
    no_review: NoReview = False,
    workers: Workers = None,
    max_cost: MaxCost = None,
    deadline: Deadline = _DEFAULT_DEADLINE,
    stall: Stall = _DEFAULT_STALL,
    depth: Depth = None,
    searches: Searches = None,
    fetches: Fetches = None,
    reclaim: Reclaim = False,
    retry: Retry = False,
    as_json: AsJson = False,
) -> None:
    """Answer one question, with a checked quote for every claim.

    If it is stopped, asking the same question resumes.

    Example: deepresearch ask "Which SQLite version added STRICT tables?"
    """
    from deepresearch.hosts.choose import choose_host
    from deepresearch.model.plan import Execution, limits_for
    from deepresearch.runner.display import watching
    from deepresearch.runner.run import RunOptions, run_to_report
    from deepresearch.tickets.discover.issue import question_run
    from deepresearch.tickets.issue import TicketOptions

    settings = load_settings()
    limits_for(Execution(), depth)  # A wrong depth must fail before an agent is paid to split the question.
    limits = _pool_limits(workers or Execution().batch_size, max_cost, deadline, stall)
    ticket_options = TicketOptions(None, depth, searches, fetches, reclaim, retry)
    chosen = choose_host(host, model, url, context, settings)
    options = RunOptions(chosen, limits, ticket_options, _review_choice(review, no_review))
    run = question_run(find_root(settings), question)
    with watching(warn, show_json if as_json else None) as monitor:
        result = run_to_report(run, options, monitor, settings, asking=True)
    if result.report:
        text = read_text(Path(result.report))
        data = {"event": "brief", "report": result.report, "text": text}
        show(data, f"{text}\n{_totals_text(monitor, result.report)}", as_json)
    if result.stop:
        raise result.stop


def _review_choice(review: bool, no_review: bool) -> bool | None:
    if review and no_review:
        raise UsageError("usage", "Give --review or --no-review, and not both.")
    return review if review or no_review else None


def _pool_limits(workers: int, max_cost: float | None, deadline: str, stall: str) -> PoolLimits:
    from deepresearch.runner.pool import PoolLimits

    if max_cost is not None and not 0 <= max_cost < math.inf:
        raise UsageError("usage", "Give --max-cost as an amount of US dollars, such as 2.50.")
    return PoolLimits(workers, max_cost, _seconds("--deadline", deadline), _seconds("--stall", stall))


def _seconds(flag: str, text: str) -> float:
    with suppress(UsageError):
        seconds = parse_span(text, bare_unit="s").total_seconds()
        if seconds > 0:
            return seconds
    raise UsageError("usage", f'{flag} is "{text}". Give a time above zero, such as 90s, 20m, 1h or 1d.')


def _totals_text(monitor: RunMonitor, report: str | None) -> str:
    from deepresearch.runner.display import totals_parts

    totals = ", ".join(totals_parts(asdict(monitor.totals())))
    return f"{totals}.\nThe report is {report}" if report else f"{totals}."
