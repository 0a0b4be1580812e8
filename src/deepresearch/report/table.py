"""The table that every format is made from. Building it reads no page and no clock, and writes nothing."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec

from deepresearch.base.errors import Finding, UsageError
from deepresearch.base.files import read_text
from deepresearch.formats.json_file import has_our_mark
from deepresearch.model.cell import STATUSES, Evidence
from deepresearch.model.plan import OUTLINE, Field, FieldSet, Outline
from deepresearch.report.cells import LEGEND, TRUST, ReportCell, day
from deepresearch.report.decision import DecisiveCell, decisive_cells
from deepresearch.report.ranking import RankedItem, rank
from deepresearch.report.rows import Row, noting_errors, read_row
from deepresearch.report.screening import Screen
from deepresearch.runs.foreign_files import scan_results
from deepresearch.runs.results import stray_results
from deepresearch.runs.run import Run

SUMMARY = "summary.md"


@dataclass(frozen=True)
class Table:
    outline: Outline
    fields: tuple[Field, ...]
    rows: tuple[Row, ...]
    summary: str
    problems: tuple[Finding, ...]  # Files that are left out. Their paths are relative to the run.

    @cached_property
    def ranking(self) -> list[RankedItem]:
        return rank(self.outline, self.fields, self.rows)

    @cached_property
    def ranked(self) -> dict[str, RankedItem]:
        """The same, by each row's anchor."""
        return {item.row.anchor: item for item in self.ranking}

    @cached_property
    def rows_by_rank(self) -> Sequence[Row]:
        """As they are listed, where there is no ranking."""
        return [item.row for item in self.ranking] or self.rows

    @cached_property
    def decisive(self) -> list[DecisiveCell]:
        return decisive_cells(self.ranking)

    @cached_property
    def has_extras(self) -> bool:
        return any(row.extras for row in self.rows)

    @property
    def first_columns(self) -> list[Field]:
        """The fields that the outline's `columns` names."""
        fields = []
        for name in self.outline.columns:
            with suppress(UsageError):  # `column_findings` names it.
                fields.append(FieldSet(self.fields).field(name))
        return list(dict.fromkeys(fields))

    def row(self, wanted: str) -> Row:
        """Find a row by its item's label, name or id."""
        for row in self.rows:
            if row.label == wanted:
                return row
        item = self.outline.item(wanted)
        return next(row for row in self.rows if row.item is item)

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many declared cells have each status that occurs. The user's own columns are never open."""
        entries = (entry for row in self.rows for entry in row.entries.values())
        totals = Counter(entry.cell.status for entry in entries if not (entry.field.manual and entry.gap))
        return {status: totals[status] for status in STATUSES if totals[status]}

    @property
    def dash_note(self) -> str:
        if any(row.screened for row in self.rows):
            return "A dash is a cell that was not researched. Screening has ended the work on some items."
        return "A dash is a cell that is still to be filled." if "open" in self.counts else ""

    @cached_property
    def trust_counts(self) -> dict[str, int]:
        """How many declared cells have each level of trust that occurs."""
        totals = Counter[str | None](entry.trust for row in self.rows for entry in row.entries.values())
        return {trust: totals[trust] for trust in TRUST if totals[trust]}

    @cached_property
    def legend(self) -> dict[str, str]:
        """The levels of trust and the marks that occur, and what they mean."""
        used = {tag for row in self.rows for entry in row.all_entries for tag in entry.tags}
        return {tag: meaning for tag, meaning in (TRUST | LEGEND).items() if tag in used}


def build_table(run: Run) -> Table:
    """Read a run at any stage. A bad plan is an error; any other bad file becomes one of the `problems`."""
    outline, fields = run.outline, run.all_fields
    problems: list[Finding] = []
    names = Counter(item.name for item in outline.items)
    screen = Screen.read(run)
    labels = [item.name if names[item.name] == 1 else f"{item.name} ({item.id})" for item in outline.items]
    rows = tuple(
        read_row(run, item, label, screen, problems)
        for item, label in zip(outline.items, labels, strict=True)
    )
    summary = ""
    with noting_errors(problems):
        summary = read_summary(run)
    with noting_errors(problems):
        problems += stray_findings(run)
    relative = dict.fromkeys(_relative(run, problem) for problem in problems)
    return Table(outline, fields, rows, summary, tuple(relative))


def read_summary(run: Run) -> str:
    path = run.path(SUMMARY)
    return read_text(path) if path.exists() else ""


def stray_findings(run: Run) -> list[Finding]:
    """Say of each result file that no item shows why that is."""
    item_ids = {file.path: item_id for item_id, file in scan_results(run).matched.items()}
    return [
        Finding("warning", "stray_result", str(path), None, _why_stray(path, item_ids.get(path)))
        for path in stray_results(run)
    ]


def column_findings(run: Run) -> Iterator[Finding]:
    for name in run.outline.columns:
        try:
            run.field_set.field(name)
        except UsageError as error:
            message = f"In `columns`: {error.message}"
            yield Finding("warning", error.code, str(run.folder / OUTLINE), None, message)


def data_digest(table: Table, with_labels: bool = True) -> str:
    """Digest all that a report shows. Reports keep this, so its parts and their order are a file format.

    A part that the first release lacked is added only where it is used, so that older reports stay current.
    """
    outline = table.outline
    plan: list[object] = [
        [outline.topic, outline.purpose, outline.question, outline.columns],
        [(criterion.kind, criterion.condition) for criterion in outline.criteria],
        [(field.name, field.category, field.full_definition, field.required) for field in table.fields],
        table.summary.strip(),
        sorted({problem.file for problem in table.problems}),
    ]
    if outline.preferences:
        plan.append([(one.field_name, one.best, one.condition, one.weight) for one in outline.preferences])
    if with_labels and any(field.label for field in table.fields):
        plan.append([field.label for field in table.fields])
    running = hashlib.sha256(msgspec.json.encode(plan))
    for row in table.rows:
        running.update(msgspec.json.encode(_row_data(row), order="sorted"))
    return running.hexdigest()[:32]


def has_digest(table: Table, stamped: str) -> bool:
    """The first release read a field's label without showing it, so its digests leave labels out."""
    return any(stamped == data_digest(table, with_labels) for with_labels in (True, False))


def _why_stray(path: Path, item_id: str | None) -> str:
    if item_id:
        return f"{path.name} is not shown, since that item is in {item_id}.json. Delete or move one of them."
    if path.is_dir():
        return f"The files in {path.name}/ are not shown. If they are results, move them up into results/."
    if has_our_mark(path):
        return f'{path.name} belongs to no item. If you renamed its item, give that "id: {path.stem}".'
    return f"{path.name} is not shown, since it matches no single item. Rename it after its item, or move it."


def _relative(run: Run, finding: Finding) -> Finding:
    """Take this machine's paths out, so that a report is the same wherever the run is."""
    path = Path(finding.file)
    file = path.relative_to(run.folder).as_posix() if path.is_relative_to(run.folder) else path.name
    return replace(finding, file=file, message=finding.message.replace(str(run.folder), "the run's folder"))


def _row_data(row: Row) -> list[object]:
    return [
        [row.item.id, row.item.name, row.item.description, row.item.url],
        {entry.field.name: _cell_data(entry) for entry in row.all_entries},
        bool(row.set_aside),
        row.sources,
        row.unreachable,
        *filter(None, [row.screened]),
    ]


def _cell_data(entry: ReportCell) -> list[object]:
    cell, verdict, earlier = entry.cell, entry.cell.standing_verdict, entry.earlier
    headings = [piece.heading for piece in cell.all_evidence if piece.heading]
    added_later = [cell.caveat, cell.original, cell.counted, cell.open_doubts, cell.looked_up, headings]
    return [
        [cell.status, cell.value, cell.note, cell.reasoning, cell.formula, cell.assumptions, cell.reason],
        [candidate.value for candidate in cell.candidates],
        [_evidence_data(piece) for piece in cell.all_evidence],
        [cell.by, day(cell.recorded_at)] if cell.status == "corrected" else None,
        verdict and [verdict.verdict, verdict.reason, day(verdict.at)],
        earlier and [earlier.status, earlier.value],
        [cell.leads, entry.refreshed_on, cell.is_outdated(entry.field)],
        *(added_later if any(added_later) else ()),
    ]


def _evidence_data(piece: Evidence) -> list[object]:
    content = [piece.url, piece.title, piece.quote, piece.context, piece.page_number]
    return [*content, day(piece.fetched_at), piece.rung, day(piece.archived_at), piece.retracted]
