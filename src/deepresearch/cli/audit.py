"""Keeping a table true: `validate`, `check`, `set`, `redo`, `refresh`, `diff` and `merge`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from deepresearch.base.clock import parse_age
from deepresearch.base.encoding import encoding_warnings
from deepresearch.base.errors import UsageError
from deepresearch.base.settings import load_settings
from deepresearch.base.text import counted, one_line
from deepresearch.cli.options import (
    AsJson,
    OnlyFields,
    OnlyItems,
    RunArgument,
    RunOption,
    Shard,
    item_filter,
    with_run_first,
)
from deepresearch.cli.output import finding_line, show, show_findings, show_warning, warn
from deepresearch.runs.run import Run, find_run, find_runs

if TYPE_CHECKING:
    from deepresearch.audit.refresh import RefreshResult
    from deepresearch.model.plan import Field, Item

app = typer.Typer()

_MAX_ADDED_LINES = 8


@app.command()
def validate(
    path: Annotated[
        str | None,
        typer.Argument(metavar="PATH", help="A run, a folder of runs, or one file. By default, every run."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check plans, results and modules, and give each error's file and line, and how to fix it.

    It changes and fetches nothing, and exits with status 1 if it finds an error.

    Example: deepresearch validate research/vector-databases
    """
    from deepresearch.audit.validate import validate_path

    with encoding_warnings() as warnings:
        findings = validate_path(path, load_settings())
    show_findings([*findings, *warnings], as_json)


@app.command()
def check(
    path: Annotated[
        str | None,
        typer.Argument(metavar="PATH", help="A run, or a folder of runs. By default, every run."),
    ] = None,
    require_pages: Annotated[
        bool, typer.Option("--require-pages", help="Fail where a cited page isn't in pages/.")
    ] = False,
    min_answered: Annotated[
        str | None, typer.Option(metavar="SHARE", help="Fail a run with fewer cells answered, such as 90%.")
    ] = None,
    min_confirmed: Annotated[
        str | None,
        typer.Option(metavar="SHARE", help="Fail a run with a smaller share of its answers confirmed."),
    ] = None,
    max_age: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Fail values last checked longer ago than this: 90d, or a date."),
    ] = None,
    github: Annotated[
        bool, typer.Option("--github", help="Write GitHub annotations, as it does in GitHub Actions.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Verify a run's quotes, values and report, offline.

    It also verifies the stored pages and the ledgers. It changes no file, and exits with status 1 if it
    finds an error, so it can run in CI.

    Example: deepresearch check research --min-answered 90% --max-age 90d
    """
    from deepresearch.audit.check import CheckOptions, annotation, check_runs, parse_share

    settings = load_settings()
    options = CheckOptions(
        require_pages,
        None if min_answered is None else parse_share(min_answered),
        _age(max_age),
        None if min_confirmed is None else parse_share(min_confirmed),
    )
    findings = check_runs(find_runs(path, settings), options)
    if github or settings.environ.get("GITHUB_ACTIONS", "").lower() not in ("", "false", "0"):
        workspace = Path(settings.environ.get("GITHUB_WORKSPACE") or ".").resolve()
        for finding in findings:
            # The runner reads both streams, so JSON keeps stdout to itself.
            (warn if as_json else print)(annotation(finding, workspace))
    show_findings(findings, as_json)


class _TakesNegatives(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Keep -5 and -$5 from being read as options. The space is trimmed later."""
        words = []
        for previous, word in pairwise(["", *args]):
            is_negative = previous != "--run" and re.match(r"-[^-A-Za-z]", word)
            words.append(f" {word}" if is_negative else word)
        return super().parse_args(ctx, words)


@app.command("set", cls=_TakesNegatives)
def set_cell(
    words: Annotated[
        list[str],
        typer.Argument(metavar="[RUN] ITEM FIELD VALUE", help="RUN is optional where there is one run."),
    ],
    why: Annotated[str, typer.Option(metavar="TEXT", help="Why the value is right. Reports show it.")] = "",
    by: Annotated[
        str,
        typer.Option(
            metavar="WHO", help="Who made the correction. By default git's user.name, or else your login."
        ),
    ] = "",
    url: Annotated[
        str, typer.Option("--url", metavar="URL", help="The page that the value comes from.")
    ] = "",
    quote: Annotated[
        str, typer.Option(metavar="TEXT", help="The words on that page. They are checked against it.")
    ] = "",
    undo: Annotated[
        bool, typer.Option("--undo", help="Take no VALUE, and restore the value from before the correction.")
    ] = False,
    run_name: RunOption = None,
    as_json: AsJson = False,
) -> None:
    """Put your own value in a cell. No agent or refresh overwrites it.

    Example: deepresearch set vector-databases "Acme Vector" price "30 USD/month" --why "their offer"
    """
    from deepresearch.audit.corrections import Citation, correct, undo_correction
    from deepresearch.report.cells import cell_text

    if undo:
        run, item, field = _named_cell(words, run_name, "[RUN] ITEM FIELD --undo")
        cell = undo_correction(run, item, field, by)
    else:
        run, item, field = _named_cell(words[:-1], run_name, "[RUN] ITEM FIELD VALUE --why TEXT")
        if quote and not url:
            raise UsageError("usage", "A quote needs its page. Add --url URL.")
        why = why or (f"See {url}" if url else "")
        cell = correct(run, item, field, words[-1], why, by, Citation(url, quote) if url else None)
    data = {"item": item.name, "field": field.name, "status": cell.status, "value": cell.value}
    if cell.status == "corrected":
        data |= {"by": cell.by, "why": cell.reason, "at": cell.recorded_at}
        data |= {"url": url, "quote_checked": bool(cell.evidence)} if url else {}
        if cell.note:
            show_warning(cell.note)
    state = f"corrected by {cell.by}" if cell.by else cell.status
    text = f"{item.name}, {field.name}: {one_line(cell_text(field, cell), 200) or 'no value'} ({state})"
    show(data, text, as_json)


@app.command("redo")
def redo_cell(
    words: Annotated[
        list[str], typer.Argument(metavar="[RUN] ITEM FIELD", help="RUN is optional where there is one run.")
    ],
    hint: Annotated[
        str, typer.Option(metavar="TEXT", help="What is wrong, or where to look. The next agent is told.")
    ] = "",
    run_name: RunOption = None,
    as_json: AsJson = False,
) -> None:
    """Reopen a cell that you think is wrong, so that an agent researches it again.

    Example: deepresearch redo vector-databases "Acme Vector" released --hint "That is the beta's date"
    """
    from deepresearch.audit.corrections import redo

    run, item, field = _named_cell(words, run_name, "[RUN] ITEM FIELD")
    cell = redo(run, item, field, hint)
    data = {
        "item": item.name,
        "id": item.id,
        "field": field.name,
        "status": cell.status,
        "reason": cell.reason,
    }
    command = run.command("run", "--item", item.id, "--field", field.name)
    show(data, f"{item.name}, {field.name} is open. Research it with /research-deep or `{command}`.", as_json)


def _named_cell(words: list[str], run_name: str | None, form: str) -> tuple[Run, Item, Field]:
    """Read `[RUN] ITEM FIELD`."""
    if len(words) not in (2, 3):
        raise UsageError("usage", f"Give {form}, with quotation marks around anything that has spaces.")
    if run_name is not None:
        words = with_run_first(words, run_name, 3)
    run = find_run(words[0] if len(words) == 3 else None, load_settings())
    return run, run.outline.item(words[-2]), run.field_set.field(words[-1])


@app.command()
def refresh(
    run_name: RunArgument = None,
    item: OnlyItems = None,
    field: OnlyFields = None,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Only cells last checked longer ago than this: 30d, or a date."),
    ] = None,
    shard: Shard = None,
    as_json: AsJson = False,
) -> None:
    """Fetch the cited pages again, and find what they have lost and gained.

    A cell whose quote is gone is reopened, and so is a gap that added text bears on. An answer that added
    text bears on gets a doubt, and so does one whose page is gone. It needs no model.

    Example: deepresearch refresh vector-databases --older-than 30d
    """
    from deepresearch.audit.refresh import refresh_run

    settings = load_settings()
    run = find_run(run_name, settings)
    outcome = refresh_run(
        run,
        settings,
        only=item_filter(run, item, shard),
        fields=[run.field_set.research_field(name) for name in field or ()],
        older_than=_age(older_than),
    )
    show(outcome, _refresh_text(outcome, run), as_json)
    if outcome.faults:
        raise typer.Exit(1)


@app.command()
def diff(
    run_name: RunArgument = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="From this time on: 2025, 2025-03-05 or 30d.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Up to and including this time.")] = None,
    last_refresh: Annotated[
        bool, typer.Option("--last-refresh", help="Only the cells that the latest refresh touched.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show which values changed, with both quotes, as Markdown.

    With no --since or --until, it shows each cell's latest change.

    Example: deepresearch diff vector-databases --since 30d
    """
    from deepresearch.audit.diff import (
        change_data,
        changes,
        changes_markdown,
        last_refresh_changes,
        parse_period,
    )

    run = find_run(run_name, load_settings())
    if last_refresh and (since or until):
        raise UsageError("usage", "Give --last-refresh, or else --since and --until.")
    changed = list(last_refresh_changes(run) if last_refresh else changes(run, parse_period(since, until)))
    show({"changes": list(map(change_data, changed))}, changes_markdown(run.name, changed), as_json)


@app.command()
def merge(as_json: AsJson = False) -> None:
    """Finish a git merge of research files, keeping the work of both branches.

    Run it after `git merge`, `git pull` or `git rebase`. It settles the conflicts in results, ledgers,
    plans and proposals, makes the reports and INDEX.md again, and stages those files. It commits nothing,
    and exits with status 1 if a conflict in a run is left for you.

    Example: deepresearch merge
    """
    from deepresearch.audit.merge import finish_merge

    outcome = finish_merge(load_settings())
    lines = [
        *(f"Merged {file}" for file in outcome.merged),
        *(f"Made {file} again" for file in outcome.rebuilt),
        *outcome.notes,
        *(f"Left for you: {entry['file']}. {entry['reason']}" for entry in outcome.left),
    ]
    if outcome.left:
        lines.append("Edit those files, `git add` them, and run `deepresearch merge` again.")
    else:
        lines.append("Commit these changes." if lines else "There is nothing to merge.")
    show(outcome, "\n".join(lines), as_json)
    if outcome.left:
        raise typer.Exit(1)


def _added_text(page: dict[str, Any]) -> Iterator[str]:
    yield f"Added to {page['url']}:"
    yield from (f"  + {one_line(line, 200)}" for line in page["added"][:_MAX_ADDED_LINES])
    if more := page["added"][_MAX_ADDED_LINES:]:
        yield f"  and {counted(len(more), 'more line')}, which --json has"


def _refresh_text(outcome: RefreshResult, run: Run) -> str:
    unreachable = Counter(
        ("Gone" if cell.get("gone") else "Unreachable", cell["url"], cell["reason"])
        for cell in outcome.unreachable
    )
    updated = f"{len(outcome.updated):,} updated, " if outcome.updated else ""
    doubted = f"{len(outcome.doubted):,} doubted, " if outcome.doubted else ""
    lines = [
        *(line for page in outcome.changed for line in _added_text(page)),
        *(f"Updated {cell['item']}, {cell['field']}: {cell['value']}" for cell in outcome.updated),
        *(f"Reopened {cell['item']}, {cell['field']}: {cell['reason']}" for cell in outcome.reopened),
        *(f"Doubted {cell['item']}, {cell['field']}: {cell['reason']}" for cell in outcome.doubted),
        *(
            f"Check the value that {cell['by']} set for {cell['item']}, {cell['field']}. {cell['reason']}"
            for cell in outcome.corrections
        ),
        *(
            f"{state} {url} ({counted(count, 'cell')}): {why}"
            for (state, url, why), count in unreachable.items()
        ),
        *(
            f"Retracted {cell['url']}, cited for {cell['item']}, {cell['field']}"
            for cell in outcome.retracted
        ),
        *(f"Skipped {cell['item']}, {cell['field']}: it changed meanwhile." for cell in outcome.skipped),
        *map(finding_line, outcome.faults),
        *([_not_compared_text(outcome.not_compared)] if outcome.not_compared else []),
        f"{counted(len(outcome.unchanged), 'cell')} unchanged, {updated}{len(outcome.reopened):,} reopened, "
        f"{doubted}{len(outcome.unreachable):,} unreachable.",
    ]
    if any(cell.get("gone") for cell in outcome.unreachable):
        lines.append(
            f"Cells whose source is gone are marked. `{run.command('redo')} ITEM FIELD` reopens one."
        )
    if outcome.reopened or outcome.doubted:
        cells = "reopened and doubted" if outcome.doubted else "reopened"
        lines.append(f"Research the {cells} cells with /research-deep or `{run.command('run')}`.")
    elif outcome.updated:
        lines.append(f"`{run.command('report')}` puts the new values in the report.")
    elif outcome.unchanged:
        lines.append(f"`{run.command('report')}` puts the new dates in the report.")
    return "\n".join(lines)


def _not_compared_text(urls: list[str]) -> str:
    pages = counted(len(urls), "changed page")
    return f"Added text could not be looked for on {pages}, for want of an earlier copy. Next time it can."


def _age(text: str | None) -> timedelta | None:
    try:
        return None if text is None else parse_age(text)
    except UsageError as error:
        # Scripts know one code for a wrong age, whether it was meant as a span or as a date.
        raise UsageError("bad_span", error.message) from None
