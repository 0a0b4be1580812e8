"""Writing a run up: `report`, and `summary` to check its summary."""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from deepresearch.base.errors import UsageError
from deepresearch.base.settings import load_settings
from deepresearch.cli.options import AsJson, RunArgument
from deepresearch.cli.output import show, show_findings, show_json, show_warning, warn, warn_of
from deepresearch.runs.run import Run, find_run

app = typer.Typer()

Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        "-f",
        metavar="FORMAT",
        help="md, html, csv, xlsx or json. By default the ending of --output, or md.",
    ),
]
Output = Annotated[
    str | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Where to write, or - to print. By default report.FORMAT in the run.",
    ),
]
Columns = Annotated[
    str, typer.Option(metavar="FIELDS", help="The fields of the Markdown's first table, with commas.")
]


@app.command()
def report(
    run_name: RunArgument = None,
    format: Format = None,
    output: Output = None,
    columns: Columns = "",
    show_table: Annotated[bool, typer.Option("--show", help="Print the table too.")] = False,
    into: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fill the empty cells of your own XLSX or CSV.")
    ] = None,
    sheet: Annotated[str, typer.Option(metavar="NAME", help="Which sheet of that workbook to fill.")] = "",
    as_json: AsJson = False,
) -> None:
    """Write the table with its evidence and its gaps, at any stage of a run.

    Example: deepresearch report vector-databases --format html
    """
    from deepresearch.learn.index import update_index_or_warn
    from deepresearch.report.json_report import decisive_data
    from deepresearch.report.table import build_table
    from deepresearch.report.write import FORMATS, check_format, render, report_findings, save

    if paths := [Path(path) for path in (into, output) if path and path != "-"]:
        from deepresearch.hosts.codex import keep_in_project

        keep_in_project(paths, load_settings())
    if into:
        if format or columns:
            raise UsageError("usage", "--into keeps your file's own form. Leave out --format and --columns.")
        _fill_spreadsheet(find_run(run_name, load_settings()), into, sheet, output, as_json)
        return
    if sheet:
        raise UsageError("usage", "--sheet chooses a sheet of your own workbook. Name that with --into.")
    ending = Path(output or "").suffix.lstrip(".").lower()
    if not format:
        format = ending if ending in FORMATS else "md"
    format = format.lower()
    check_format(format)
    if output and Path(output).is_dir():
        raise UsageError("usage", f"{output} is a folder. Give --output a file, such as report.{format}.")
    run = find_run(run_name, load_settings())
    table = build_table(run)
    content = render(table, format, [name.strip() for name in columns.split(",") if name.strip()])
    problems = report_findings(run, table)
    warn_of(replace(problem, severity="warning") for problem in problems)
    if columns and format != "md":
        warn(f"--columns chooses the first table of the Markdown. The {format} report has every field.")

    if output == "-" or (format == "json" and as_json and not output):
        _print_report(content, format, as_json)
        return
    path, backup = save(run, content, format, Path(output) if output else None)
    if backup:
        warn(f"{path.name} had text that this program didn't write. It is kept as {backup}.")
    if format == "md" and not output:
        update_index_or_warn(run, show_warning)
    if format == "json" and as_json:
        _print_report(content, format, as_json)
    else:
        receipt = {"file": path, "format": format, "backup": backup, "cells": table.counts}
        receipt |= {"problems": problems, "could_change_winner": decisive_data(table)}
        if show_table and not as_json:
            from deepresearch.report.terminal import print_table

            print_table(table)
        show(receipt, f"Wrote {path}", as_json)


@app.command("summary")
def check_summary(
    run_name: RunArgument = None,
    cells: Annotated[
        bool, typer.Option("--cells", help="List the cells with their citations instead.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check that summary.md cites answered cells, and that its figures and quotations are in them.

    Example: deepresearch summary vector-databases --cells
    """
    from deepresearch.report.summary import summary_findings
    from deepresearch.report.table import SUMMARY
    from deepresearch.tickets.review.brief import cell_line, citable_cells

    run = find_run(run_name, load_settings())
    if cells:
        citable = citable_cells(run)
        show({"cells": citable}, "\n".join(map(cell_line, citable)), as_json)
    elif run.path(SUMMARY).exists():
        show_findings(summary_findings(run), as_json)
    else:
        fix = f"Write one from what `{run.command('summary', '--cells')}` lists."
        raise UsageError("no_summary", f"There is no {run.folder / SUMMARY}. {fix}")


def _fill_spreadsheet(run: Run, path: Path, sheet: str, output: str | None, as_json: bool) -> None:
    from deepresearch.report.into import fill_spreadsheet
    from deepresearch.report.table import build_table

    table = build_table(run)
    warn_of(replace(problem, severity="warning") for problem in table.problems)
    filling = fill_spreadsheet(table, path, sheet, Path(output) if output else None)
    show(filling.data, filling.text, as_json)


def _print_report(content: bytes, format: str, as_json: bool) -> None:
    if format == "xlsx" and (as_json or sys.stdout.isatty()):
        raise UsageError("usage", "A workbook isn't text, so it can't be printed. Give --output a file.")
    if as_json and format != "json":
        show_json({"format": format, "text": content.decode("utf-8-sig")})
    else:
        sys.stdout.buffer.write(content.removeprefix(b"\xef\xbb\xbf"))
        sys.stdout.buffer.flush()
