"""`validate`: whether a run's plan and results can be read and researched as they stand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from deepresearch.audit.key_lines import json_lines, yaml_lines
from deepresearch.base.errors import FileError, Finding, Refused, UsageError
from deepresearch.base.files import confined
from deepresearch.base.settings import Settings
from deepresearch.formats.fields import fields_file
from deepresearch.formats.json_file import has_our_mark, parse_json, read_json_text
from deepresearch.formats.yaml_file import compose, plain
from deepresearch.gate.values import typed
from deepresearch.learn.index import index_findings
from deepresearch.learn.modules import LOCAL, ModuleLibrary, load_library, with_rules
from deepresearch.model.cell import SETTLED, Cell
from deepresearch.model.plan import FIELDS, OUTLINE, Field
from deepresearch.model.sites import allowed_sites
from deepresearch.report.ranking import criteria_findings
from deepresearch.report.table import column_findings, stray_findings
from deepresearch.runs.foreign_files import load_foreign, result_files, scan_results
from deepresearch.runs.renamed_fields import renamed_field_findings
from deepresearch.runs.results import HOW_TO_FIX, Result, read_own_result, read_result
from deepresearch.runs.run import INDEX, Run, find_runs, project_of, runs_under
from deepresearch.runs.schemas import schema_violations
from deepresearch.runs.size import plan_size

_MAX_SCHEMA_FINDINGS = 10
RESTORE_OR_SET = "Restore the file from git, or give the value with `deepresearch set`."


def validate_path(path: str | None, settings: Settings) -> list[Finding]:
    """Check a run, every run in a folder, the project's own modules, or one file of any of these."""
    target = Path(path or ".").resolve()
    if path and LOCAL.name in (target.name, target.parent.name) and target.exists():
        findings = load_library(project_of(target)).findings
        return sorted_findings(finding for finding in findings if Path(finding.file).is_relative_to(target))
    if path and Path(path).is_file():
        return _validate_file(Path(path).parent.resolve() / Path(path).name)
    try:
        runs = find_runs(path, settings)
    except UsageError:
        # A project may have modules before it has a run.
        if not (target.is_dir() and (project_of(target) / LOCAL).is_dir()):
            raise
        return sorted_findings(load_library(project_of(target)).findings)
    return sorted_findings(finding for run in runs for finding in validate_run(run))


def validate_run(run: Run) -> list[Finding]:
    library = load_library(run.project)
    checks = (
        _outline_findings(run, library),
        _fields_findings(run, library),
        _pairing_findings(run, library),
        _result_findings(run),
    )
    findings = [finding for check in checks for finding in until_error(check)]
    return sorted_findings(findings + library.findings)


def until_error(findings: Iterable[Finding]) -> Iterator[Finding]:
    """A file that can't be read ends one check, and not the others."""
    try:
        yield from findings
    except FileError as error:
        yield error.finding


def sorted_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Return each finding once, by file and line."""
    return sorted(dict.fromkeys(findings), key=lambda finding: (finding.file, finding.line or 0))


def _validate_file(path: Path) -> list[Finding]:
    if path.name == INDEX:
        return index_findings(path.parent, runs_under(path.parent))
    if path.name in (OUTLINE, FIELDS):
        return [finding for finding in validate_run(Run(path.parent)) if Path(finding.file) == path]
    if path.suffix.lower() in (".json", ".yaml", ".yml") and (path.parent.parent / OUTLINE).is_file():
        run = Run(path.parent.parent)
        # A result can't be judged against a plan that can't be read, so that error counts as its own.
        return sorted_findings(
            [
                *_unreadable_plan(run),
                *(finding for finding in validate_run(run) if Path(finding.file) == path),
            ]
        )
    problem = f"{path} is not an {OUTLINE}, a {FIELDS}, an {INDEX}, a module or a result in a run."
    raise UsageError("not_a_run_file", f"{problem} Name one of those, or a run's folder.")


def _unreadable_plan(run: Run) -> list[Finding]:
    try:
        _ = run.outline, run.field_set
    except FileError as error:
        return [error.finding]
    return []


def _outline_findings(run: Run, library: ModuleLibrary) -> Iterator[Finding]:
    path = run.folder / OUTLINE
    yield from run.outline.findings or _schema_findings("outline", path)
    if not run.items:
        message = "There are no items yet. Add some with `deepresearch add item NAME`."
        yield Finding("warning", "no_items", str(path), yaml_lines(path).at("items").line, message)
    for name in run.outline.execution.modules:
        if problem := _module_problem(name, library):
            line = yaml_lines(path).at("execution", "modules").line
            yield Finding("error", "unknown_module", str(path), line, problem)


def _fields_findings(run: Run, library: ModuleLibrary) -> Iterator[Finding]:
    path = fields_file(run.folder)
    yield from run.field_set.findings
    if not run.field_set.findings and path.name == FIELDS:
        yield from _schema_findings("fields", path)
    for field in run.fields:
        if field.module and (problem := _module_problem(field.module, library)):
            yield Finding("error", "unknown_module", str(path), field.line, problem)


def _pairing_findings(run: Run, library: ModuleLibrary) -> Iterator[Finding]:
    """Check what needs the outline and the fields together."""
    path = run.folder / OUTLINE
    yield from _items_without_sites(run, library)
    yield from criteria_findings(run)
    yield from renamed_field_findings(run, _readable_cells(run))
    for finding in column_findings(run):
        yield replace(finding, line=yaml_lines(path).at("columns").line)
    for warning in plan_size(run).warnings:
        yield Finding("warning", "large_plan", str(path), None, warning)


def _readable_cells(run: Run) -> Iterator[dict[str, Cell]]:
    for item in run.items:
        with suppress(FileError):  # A damaged result has a finding of its own.
            yield read_result(run, item).cells


def _items_without_sites(run: Run, library: ModuleLibrary) -> Iterator[Finding]:
    pinned = [name for name in run.outline.execution.modules if not _module_problem(name, library)]
    usable = (field for field in run.fields if not field.module or not _module_problem(field.module, library))
    fields = [with_rules(field, library, pinned) for field in usable]
    restricted = [field for field in fields if field.sources]
    for item in run.items:
        if item.url or item.sites:
            continue
        if field := next((field for field in restricted if allowed_sites(field, item) == ()), None):
            problem = (
                f'"{item.name}" has no sites, and "{field.name}" allows only an item\'s own. '
                "Give the item a `url` or `sites`."
            )
            yield Finding("error", "no_sites", str(run.folder / OUTLINE), item.line, problem)


def _module_problem(name: str, library: ModuleLibrary) -> str | None:
    try:
        library.module(name)
    except UsageError as error:
        return error.message
    except FileError:
        return f'The module "{name}" can\'t be read. Fix its file.'
    return None


def _schema_findings(kind: str, path: Path) -> list[Finding]:
    """Name the first departure from the schema in a file that the reader, which forgives more, understood."""
    first = next(schema_violations(kind, _with_lower_keys(plain(compose(path)))), None)
    if first is None:
        return []
    problem = (
        f"The file was read, though other programs may not read it: it departs from the {kind} schema. "
        f"{first.message}."
    )
    return [Finding("info", "off_schema", str(path), yaml_lines(path).at(*first.keys).line, problem)]


def _with_lower_keys(data: Any) -> Any:
    if isinstance(data, dict):
        return {key.lower(): _with_lower_keys(value) for key, value in data.items()}
    return [_with_lower_keys(entry) for entry in data] if isinstance(data, list) else data


def _result_findings(run: Run) -> Iterator[Finding]:
    """Check each file as far as the plan allows. The plan's own errors are reported elsewhere."""
    try:
        # An answer's length is no part of its type.
        fields = [replace(field, detail_level="detailed") for field in run.fields]
    except FileError:
        fields = []
    try:
        files, strays = scan_results(run), stray_findings(run)
    except FileError as error:
        yield error.finding
        for path in result_files(run.path("results")):
            yield from _file_findings(path, run, fields)
        return
    stray_files = {finding.file for finding in strays}
    for path in files.ours:
        yield from _file_findings(path, run, () if str(path) in stray_files else fields)
    yield from (file.error.finding for file in (*files.matched.values(), *files.unmatched) if file.error)
    yield from strays


def _file_findings(path: Path, run: Run, fields: Sequence[Field]) -> Iterator[Finding]:
    try:
        if has_our_mark(confined(path, run.folder)):
            yield from _cell_findings(path, read_own_result(path), fields)
        elif unreadable := load_foreign(path, run).error:
            yield unreadable.finding
    except FileError as error:
        explained = (
            _result_schema_findings(path) if error.code == "bad_result" and not error.finding.line else []
        )
        yield from explained or [error.finding]


def _result_schema_findings(path: Path) -> list[Finding]:
    """The decoder is quick and stops at one error. The schema is slow and names them all."""
    text = read_json_text(path)
    violations = islice(schema_violations("result", parse_json(text, path)), _MAX_SCHEMA_FINDINGS)
    lines = json_lines(text)
    return [
        Finding("error", "bad_result", str(path), lines.at(*keys).line, f"{message}. {HOW_TO_FIX}")
        for keys, message in violations
    ]


def _cell_findings(path: Path, result: Result, fields: Sequence[Field]) -> Iterator[Finding]:
    lines = None  # The file is read again only if there is something to say about it.
    for field in fields:
        if problem := _cell_problem(field, result.cell(field.name)):
            severity, code, message = problem
            lines = lines or json_lines(read_json_text(path))
            line = lines.at("cells", field.name).line
            yield Finding(severity, code, str(path), line, f"{result.name}: {message}")


def _cell_problem(field: Field, cell: Cell) -> tuple[Literal["error", "warning"], str, str] | None:
    if cell.status == "answered" and not cell.evidence:
        return "error", "no_evidence", f'"{field.name}" is answered, and has no evidence. {RESTORE_OR_SET}'
    if cell.is_outdated(field):
        problem = f'"{field.name}" was recorded before its definition changed. Research it again.'
        return "warning", "outdated", problem
    try:
        for value in (
            [cell.value] if cell.status in SETTLED else [candidate.value for candidate in cell.candidates]
        ):
            typed(field, value)
    except Refused as refusal:
        return "error", refusal.code, f"{refusal.message} {RESTORE_OR_SET}"
    return None
