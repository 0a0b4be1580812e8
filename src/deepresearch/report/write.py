"""Rendering a table in any format, saving it, and reading what a saved report says of itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from deepresearch.base.encoding import decode_file
from deepresearch.base.errors import Finding, UsageError, did_you_mean
from deepresearch.base.files import free_name_beside, read_bytes, write_atomic, writing
from deepresearch.report.json_report import render_json
from deepresearch.report.markdown import ReportStamp, render_markdown, stamp_in
from deepresearch.report.ranking import criteria_findings
from deepresearch.report.sheets import render_csv
from deepresearch.report.summary import check_summary
from deepresearch.report.table import Table, build_table, column_findings
from deepresearch.runs.run import Run

REPORT = "report.md"
_MAX_REPORT_BYTES = 512 * 1024 * 1024


def _render_html(table: Table) -> bytes:
    from deepresearch.report.html import render_html  # Jinja loads slowly.

    return render_html(table)


def _render_xlsx(table: Table) -> bytes:
    from deepresearch.report.workbook import render_xlsx  # openpyxl loads slowly.

    return render_xlsx(table)


# By the name that `--format` takes, which is also the file's ending.
FORMATS: dict[str, Callable[[Table], bytes]] = {
    "md": render_markdown,
    "html": _render_html,
    "csv": render_csv,
    "xlsx": _render_xlsx,
    "json": render_json,
}


def check_format(format: str) -> None:
    if format not in FORMATS:
        hint = did_you_mean(format, FORMATS) or f" Choose one of {', '.join(FORMATS)}."
        raise UsageError("unknown_format", f'There is no format "{format}".{hint}')


def render(table: Table, format: str, columns: Sequence[str] = ()) -> bytes:
    """The same table always gives the same bytes. `columns` chooses the first table of the Markdown."""
    return render_markdown(table, columns) if format == "md" else FORMATS[format](table)


def write_report(run: Run, format: str = "md") -> Path:
    """Write a report to `report.<format>` in the run."""
    return save(run, render(build_table(run), format), format, None)[0]


def save(run: Run, content: bytes, format: str, output: Path | None) -> tuple[Path, Path | None]:
    """Return the report's path, and that of the copy kept of any Markdown there that wasn't all ours."""
    path = output or run.path(f"report.{format}")
    if output and output.exists() and not output.is_file():
        with writing(output):  # A pipe or a device must be written to, and not replaced.
            output.write_bytes(content)
        return path, None
    backup = _back_up(path) if format == "md" and path.is_file() else None
    write_atomic(output.resolve() if output else path, content)
    return path, backup


def read_stamp(path: Path) -> ReportStamp | None:
    """Return what a Markdown report says of itself, or None if this program didn't write it."""
    return stamp_in(decode_file(read_bytes(path, _MAX_REPORT_BYTES)).text)


def report_findings(run: Run, table: Table) -> list[Finding]:
    """Return what the maker of a report should be told. None of it stops the report."""
    findings = [
        *table.problems,
        *column_findings(run),
        *criteria_findings(run),
        *check_summary(table, table.summary),
    ]
    return [replace(finding, file=str(run.folder / finding.file)) for finding in findings]


def _back_up(path: Path) -> Path | None:
    """Keep a copy of a file that someone else wrote or edited, under the first free name."""
    stamp = read_stamp(path)
    if stamp and not stamp.edited:
        return None
    content = read_bytes(path, _MAX_REPORT_BYTES)
    if not content.strip():
        return None
    backup = free_name_beside(path, "backup")
    write_atomic(backup, content)
    return backup
