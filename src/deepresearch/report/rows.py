"""One item as reports show it: its cells, and the pages that could not be read for it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from deepresearch.base.errors import FileError, Finding
from deepresearch.base.text import digest
from deepresearch.base.urls import url_key
from deepresearch.model.plan import Field, Item
from deepresearch.report.cells import ReportCell, report_cell
from deepresearch.report.screening import Screen
from deepresearch.runs.ledger import Attempt, read_attempts, stored_pages, unreachable_pages
from deepresearch.runs.progress import ItemProgress, failure_cause
from deepresearch.runs.results import Result, listed_sources, listed_unreachable, read_result
from deepresearch.runs.run import Run

UNDECLARED = "Not in fields.yaml"
# A sentence that gives an order, or that names a setting, a flag or a command.
_ADVICE = re.compile(
    r"^(?:Try|Use|Set|Check|Look|Install|Raise|Add|Ask|Search|Save|Paste|Leave|Write|Correct|Run|To|If"
    r"|Rename|Delete)\b"
    r"|(?<!\S)(?:[A-Z][A-Z0-9]+_[A-Z0-9_]+|--[a-z]|`|deepresearch |item_[a-z]+)"
)


class Unreachable(NamedTuple):
    url: str
    reason: str

    @property
    def cause(self) -> str:
        return without_advice(self.reason) or ("It could not be read." if self.reason else "no reason given")


def without_advice(message: str) -> str:
    """Leave out what only the person who runs the program can act on."""
    return " ".join(
        sentence for sentence in re.split(r"(?<=[.?]) +", message) if not _ADVICE.search(sentence)
    )


@dataclass(frozen=True)
class Row:
    item: Item
    label: str  # The item's name, with its id where another item has that name.
    anchor: str
    entries: dict[str, ReportCell]  # One for each declared field, in order.
    extras: tuple[ReportCell, ...]  # Imported values whose names fields.yaml doesn't declare.
    set_aside: str | None  # Why agents are no longer given this item.
    sources: tuple[str, ...]  # Addresses that an imported result lists. They prove nothing.
    unreachable: tuple[Unreachable, ...]
    screened: str  # Why screening gives it no more work.

    @property
    def all_entries(self) -> tuple[ReportCell, ...]:
        return (*self.entries.values(), *self.extras)

    @property
    def gaps(self) -> dict[tuple[str, str], list[ReportCell]]:
        """The cells with no value, by their status in words and its reason."""
        grouped: dict[tuple[str, str], list[ReportCell]] = {}
        for entry in self.entries.values():
            if entry.gap and not entry.field.manual:
                grouped.setdefault((entry.gap, entry.gap_reason), []).append(entry)
        return grouped


def read_row(run: Run, item: Item, label: str, screen: Screen, problems: list[Finding]) -> Row:
    """A file that can't be read is added to `problems`."""
    result, unreadable, attempts = Result.empty(item), True, []
    with noting_errors(problems):
        result, unreadable = read_result(run, item), False
    with noting_errors(problems):
        attempts = read_attempts(run, item.id)
    progress = ItemProgress(item, run.fields, result, attempts)
    screened = screen.why_held(progress) if progress.open_fields else ""
    attempt = progress.attempt
    set_aside = failure_cause(attempt) if attempt and screen.state(progress) == "set_aside" else None

    def entry(field: Field) -> ReportCell:
        shown = report_cell(field, result.cell(field.name), f"{_slug(item.id)}--{_slug(field.name)}")
        if unreadable:
            return replace(shown, unreadable=True, gap_reason="its result file can't be read")
        if shown.cell.status == "open" and not field.manual:
            if screened:
                return replace(shown, gap_reason=screened)
            if set_aside:
                cause = without_advice(set_aside)
                return replace(shown, gap_reason=f"{shown.gap_reason}; set aside: {cause}")
        return shown

    entries = {field.name: entry(field) for field in run.all_fields}
    # A cell with a definition once had a field, which the user has dropped. The others are another tool's.
    extras = tuple(
        entry(Field(name, category=UNDECLARED))
        for name, cell in result.cells.items()
        if name not in entries and not cell.definition and cell.status != "open"
    )
    sources = tuple(dict.fromkeys(source.url for source in listed_sources(result)))
    anchor, unreachable = f"about-{_slug(item.id)}", _unreachable(result, attempts)
    return Row(item, label, anchor, entries, extras, set_aside, sources, unreachable, screened)


@contextmanager
def noting_errors(problems: list[Finding]) -> Iterator[None]:
    try:
        yield
    except FileError as error:
        problems.append(error.finding)


def _unreachable(result: Result, attempts: list[Attempt]) -> tuple[Unreachable, ...]:
    failed = {url_key(url): Unreachable(url, reason) for url, reason in listed_unreachable(result)}
    if failed:
        read_since = stored_pages(attempts)
        failed = {key: page for key, page in failed.items() if key not in read_since}
    failed |= {url_key(page.url): Unreachable(page.url, page.message) for page in unreachable_pages(attempts)}
    return tuple(failed.values())


@lru_cache(maxsize=1024)
def _slug(name: str) -> str:
    """Return a part of an anchor that is ASCII, has no `--`, and differs for different names."""
    if re.fullmatch(r"[a-z0-9]+(?:[-_][a-z0-9]+)*", name):
        return name
    return f"{'-'.join(re.findall('[a-z0-9]+', name.lower()))[:40].rstrip('-')}.{digest(name, 8)}"
