"""A plan that is being changed. Nothing is saved until the changed plan reads without an error."""

from __future__ import annotations

import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from deepresearch.base.errors import FileError, Finding, Refused, UsageError
from deepresearch.base.files import SavedText
from deepresearch.formats.yaml_edit import YamlDocument
from deepresearch.model.plan import FIELDS, OUTLINE, Field, Item, Outline
from deepresearch.runs.run import Run
from deepresearch.runs.size import planned_columns

NEW_OUTLINE = """\
# What to compare. Edit freely, then run `deepresearch validate`.
# An item may have a description, a url, sites and aliases. Its id ties it to its results.
format: 1
"""
NEW_FIELDS = """\
# What to find out about each item. A field has a name, a description and a type:
# text, number (with unit), money, date, version, boolean, enum (with options), list or url.
format: 1
field_categories: []
"""


class PlanDraft:
    def __init__(self, outline: SavedText, fields: SavedText) -> None:
        self._outline, self._fields = outline, fields

    @cached_property
    def outline(self) -> YamlDocument:
        return YamlDocument(self._outline)

    @cached_property
    def fields(self) -> YamlDocument:
        """The file that defines the fields. Some outlines do that themselves."""
        if self._fields.on_disk is None and not self._fields.text:
            if self.read_fields():
                return self.outline
            self._fields.text = NEW_FIELDS
        return YamlDocument(self._fields)

    def read_outline(self) -> Outline:
        with self._trial() as run:
            return run.outline

    def read_fields(self) -> tuple[Field, ...]:
        with self._trial() as run:
            return planned_columns(run)

    def refuse_new_problems(self, before: Run | None) -> None:
        """Refuse if reading the draft gives an error or a warning that `before` doesn't have too."""
        known = (
            Counter(_finding_key(finding) for finding, _ in self._problems(before)) if before else Counter()
        )
        with self._trial() as run:
            problems = self._problems(run)
        for finding, entries in problems:
            if known[_finding_key(finding)]:
                known[_finding_key(finding)] -= 1
                continue
            above = [entry for entry in entries if (entry.line or 0) <= (finding.line or 0)]
            subject = f'"{max(above, key=lambda entry: entry.line or 0).name}": ' if above else ""
            raise UsageError(finding.code, f"{subject}{finding.message} Nothing was changed.")

    def save(self) -> None:
        # The outline goes last, since it is what makes a folder a run.
        if self._fields.text:
            self._fields.save()
        self._outline.save()

    @contextmanager
    def _trial(self) -> Iterator[Run]:
        """Yield the draft as a run in a temporary folder, so that the real readers judge it."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name) / self._outline.path.parent.name
            folder.mkdir()
            for file in (self._outline, self._fields):
                if file.text or file.on_disk is not None:
                    (folder / file.path.name).write_bytes(file.text.encode("utf-8", "replace"))
            try:
                yield Run(folder, folder)
            except FileError as error:
                finding = error.finding
                problem = f"After this change, {Path(finding.file).name} could not be read: {finding.message}"
                raise Refused(finding.code, f"{problem} Nothing was changed.") from None

    def _problems(self, run: Run) -> list[tuple[Finding, Sequence[Item | Field]]]:
        """Return each error and warning, with the entries of its file."""
        files: list[tuple[Sequence[Finding], Sequence[Item | Field]]] = [(run.outline.findings, run.items)]
        # An edit of the outline alone goes through, whatever state fields.yaml is in.
        fields_were_opened = "fields" in vars(self)
        if fields_were_opened and planned_columns(run):
            files.append((run.field_set.findings, run.all_fields))
        return [
            (finding, entries)
            for findings, entries in files
            for finding in findings
            if finding.severity != "info"
        ]


@contextmanager
def editing(run: Run) -> Iterator[tuple[Run, PlanDraft]]:
    """Take the plan's lock, and yield the run as it now stands with a draft of it. The caller commits."""
    _ = run.reloaded().outline  # What can't be read gets no lock files either.
    with run.lock("_plan"):
        yield run.reloaded(), open_draft(run)


def open_draft(run: Run) -> PlanDraft:
    return PlanDraft(SavedText.read(run.path(OUTLINE)), SavedText.read(run.path(FIELDS)))


def commit(draft: PlanDraft, before: Run) -> None:
    draft.refuse_new_problems(before)
    draft.save()


def _finding_key(finding: Finding) -> tuple[str, str]:
    """Return what stays the same of a finding when lines move and names change."""
    return finding.code, re.sub(r'\d+|"[^"]*"', "", finding.message)
