"""`check`: everything about a run that can be verified with no network and no model."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from fractions import Fraction
from itertools import chain
from pathlib import Path

from deepresearch.audit.check_cells import CellCheck, CellLocations, CellProblem, PageCheck, refresh_warnings
from deepresearch.audit.check_ledgers import ledger_findings
from deepresearch.audit.freshness import has_expired, unchecked_for
from deepresearch.audit.validate import sorted_findings, until_error, validate_run
from deepresearch.base.clock import short_span
from deepresearch.base.errors import FileError, Finding, UsageError
from deepresearch.base.text import counted, one_line, printable
from deepresearch.learn.index import index_findings
from deepresearch.learn.modules import load_library
from deepresearch.learn.overview import report_state
from deepresearch.model.cell import SETTLED, Cell
from deepresearch.model.plan import OUTLINE, Field
from deepresearch.report.cells import GAPS
from deepresearch.report.screening import Screen
from deepresearch.report.summary import summary_findings
from deepresearch.report.table import SUMMARY, build_table
from deepresearch.report.write import REPORT
from deepresearch.runs.foreign_files import scan_results
from deepresearch.runs.ledger import owners, read_attempts
from deepresearch.runs.progress import ItemProgress
from deepresearch.runs.results import read_result
from deepresearch.runs.run import Run

_SHARE = re.compile(r"([0-9]{1,3}|[0-9]{0,3}\.[0-9]{1,12})\s*(%?)")
_RESEARCH = "Research it, or give the value with `deepresearch set`."
_LEVELS = {"error": "error", "warning": "warning", "info": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


@dataclass(frozen=True)
class CheckOptions:
    """What a person asks of a table beyond its being sound."""

    require_pages: bool = False
    min_answered: Fraction | None = None
    max_age: timedelta | None = None
    min_confirmed: Fraction | None = None


def check_runs(runs: list[Run], options: CheckOptions) -> list[Finding]:
    """Return the findings in order of file and line. Each names a file that exists, and a line."""
    findings: list[Finding] = []
    by_root: dict[Path, list[Run]] = {}
    for run in runs:
        findings += (_anchored(finding, run) for finding in _run_findings(run, options))
        if run.root:
            by_root.setdefault(run.root, []).append(run)
    for root, neighbours in by_root.items():
        findings += (_anchored(finding, neighbours[0]) for finding in index_findings(root, neighbours))
    return sorted_findings(findings)


def parse_share(text: str) -> Fraction:
    """Read `0.9`, `90%` or `90`."""
    if match := _SHARE.fullmatch(text.strip()):
        share = Fraction(match[1])
        if match[2] or (share > 1 and "." not in match[1]):
            share /= 100
        if share <= 1:
            return share
    raise UsageError("bad_share", f'"{one_line(text, 40)}" is not a share. Write it like 0.9 or 90%.')


def annotation(finding: Finding, workspace: Path) -> str:
    """Return a finding as a GitHub Actions annotation."""
    path = Path(finding.file)
    file = (path.relative_to(workspace) if path.is_relative_to(workspace) else path).as_posix()
    where = f"file={file.translate(_IN_PROPERTY)},line={finding.line},title={finding.code}"
    return printable(f"::{_LEVELS[finding.severity]} {where}::{finding.message.translate(_IN_MESSAGE)}")


def _run_findings(run: Run, options: CheckOptions) -> Iterator[Finding]:
    validated = validate_run(run)
    yield from validated
    reported = {(finding.file, finding.line, finding.code) for finding in validated}
    # Where a file can't be read, `validate` has said why more exactly.
    reported |= {(finding.file, None, finding.code) for finding in validated}
    pages = PageCheck(run)
    checks = (
        _item_findings(run, pages, options),
        pages.findings(options.require_pages),
        _other_ledger_findings(run),
        _report_findings(run),
    )
    for finding in chain.from_iterable(map(until_error, checks)):
        if (finding.file, finding.line, finding.code) not in reported:
            yield finding


def _item_findings(run: Run, pages: PageCheck, options: CheckOptions) -> Iterator[Finding]:
    """One item is in memory at a time."""
    library, fields = load_library(run.project), {field.name: field for field in run.fields}
    screen, wanted, answered = Screen.read(run), 0, 0
    by_trust: Counter[str] = Counter()
    for item in run.items:
        try:
            attempts = read_attempts(run, item.id)
            yield from ledger_findings(attempts)
            result = read_result(run, item)
        except FileError as error:
            yield error.finding
            wanted += len(fields)
            continue
        cells, locations = CellCheck(run, item, attempts, pages, library), CellLocations(run, item)
        for name, cell in result.cells.items():
            yield from locations.findings(name, cells.problems(fields.get(name), cell))
        is_held = screen.why_held(ItemProgress(item, run.fields, result, attempts))
        for name, field in fields.items():
            cell = result.cell(name)
            if is_held and cell.status == "open":
                continue  # Screening means it to stay so.
            yield from locations.findings(name, refresh_warnings(run, cell, attempts))
            yield from locations.findings(name, _coverage_problems(run, field, cell, options))
            wanted += 1
            answered += _is_answered(field, cell)
            if trust := _trust(field, cell):
                by_trust[trust] += 1
    yield from _answered_findings(run, answered, wanted, options.min_answered)
    yield from _confirmed_findings(run, by_trust, options.min_confirmed)


def _is_answered(field: Field, cell: Cell) -> bool:
    return cell.status in SETTLED and not cell.is_outdated(field)


def _trust(field: Field, cell: Cell) -> str | None:
    """Return how `--min-confirmed` counts a cell. Gaps and a person's own values don't count."""
    if cell.status in GAPS or cell.status == "corrected":
        return None
    return "outdated" if cell.is_outdated(field) else cell.trust or "unchecked"


def _coverage_problems(run: Run, field: Field, cell: Cell, options: CheckOptions) -> Iterator[CellProblem]:
    if field.required and not _is_answered(field, cell):
        state = "outdated" if cell.status in SETTLED else cell.status
        problem = f"The field is required, and the cell is {state}."
        if cell.status == "not_applicable":
            yield CellProblem(
                "required_missing", f"{problem} See that its note is right.", severity="warning"
            )
        elif cell.status in ("imported", "uncertain") and not cell.attempt:
            # To the tool that wrote the value, `required` only meant that there is one.
            fix = f"Have it researched with `{run.command('next', '--imported')}`."
            yield CellProblem("required_missing", f"{problem} {fix}", severity="warning")
        else:
            yield CellProblem("required_missing", f"{problem} {_RESEARCH}")
    if has_expired(field, cell):
        problem = f"This is past the field's max_age of {field.max_age}."
        yield CellProblem("expired", f"{problem} `{run.command('refresh')}` reopens it.", severity="warning")
    if options.max_age is not None and cell.status not in GAPS:
        span = unchecked_for(cell)
        if span is None or span > options.max_age:
            when = "has no date" if span is None else f"was last checked {short_span(span)} ago"
            fix = f"Run `{run.command('refresh')}`." if cell.all_evidence else _RESEARCH
            yield CellProblem(
                "too_old", f"The value {when}, and the limit is {short_span(options.max_age)}. {fix}"
            )


def _answered_findings(run: Run, answered: int, cells: int, min_share: Fraction | None) -> Iterator[Finding]:
    if min_share and (not cells or answered < min_share * cells):
        problem = (
            f"{run.name} has answers in {answered:,} of {counted(cells, 'cell')}, "
            f"and {float(min_share * 100):g}% are asked for. See the gaps with `{run.command('status')}`."
        )
        yield Finding("error", "too_few_answered", str(run.folder / OUTLINE), 1, problem)


def _confirmed_findings(run: Run, by_trust: Counter[str], min_share: Fraction | None) -> Iterator[Finding]:
    answers, confirmed = by_trust.total(), by_trust["confirmed"]
    if min_share and (not answers or confirmed < min_share * answers):
        others = ", ".join(f"{count:,} {trust}" for trust, count in by_trust.items() if trust != "confirmed")
        problem = (
            f"{run.name} has {confirmed:,} of {counted(answers, 'answer')} confirmed, "
            f"and {float(min_share * 100):g}% are asked for."
        )
        if others:
            problem += f" The rest: {others}."
        fix = f"`{run.command('run', '--review')}` has a second reader read them."
        if by_trust["doubted"]:
            fix += f" Settle one that stays doubted with `{run.command('redo')} ITEM FIELD`, or with `set`."
        yield Finding("error", "too_few_confirmed", str(run.folder / OUTLINE), 1, f"{problem} {fix}")


def _other_ledger_findings(run: Run) -> Iterator[Finding]:
    """The scout's and the reviewers' ledgers, and those of items that have left the plan."""
    planned = {item.id for item in run.items}
    for owner in owners(run):
        if owner not in planned:
            yield from ledger_findings(read_attempts(run, owner))


def _report_findings(run: Run) -> Iterator[Finding]:
    report = run.path(REPORT)
    if not report.exists() and not run.path(SUMMARY).exists():
        return
    table = build_table(run)
    yield from summary_findings(run, table)
    state, fix = report_state(run, table), f"Run `{run.command('report')}`."
    if state == "stale":
        # In a folder that only another tool has filled, the report is that tool's too.
        files = scan_results(run)
        is_ours = files.ours or not files.matched
        problem = f"This report was not made from the data as it is now. {fix}"
        yield Finding("error" if is_ours else "warning", "stale_report", str(report), 1, problem)
    elif state == "edited":
        problem = f"This report was edited after it was made, so it may not say what the data does. {fix}"
        yield Finding(
            "warning", "report_edited", str(report), 1, f"{problem} Your own words go in {SUMMARY}."
        )


def _anchored(finding: Finding, run: Run) -> Finding:
    """Editors and CI show a finding only on a real line, so one about a missing file goes on the outline."""
    path = Path(finding.file)
    if path.is_file():
        return replace(finding, line=finding.line or 1)
    return replace(finding, file=str(run.folder / OUTLINE), line=1, message=f"{path.name}: {finding.message}")
