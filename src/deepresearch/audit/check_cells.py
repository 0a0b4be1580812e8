"""What `check` asks of cells and their pages: that each is still what the gate accepted."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Literal, NamedTuple

from deepresearch.audit.freshness import quote_still_stands
from deepresearch.audit.key_lines import KeyLines, json_lines
from deepresearch.audit.validate import RESTORE_OR_SET
from deepresearch.base.errors import FileError, Finding, Refused, UsageError
from deepresearch.base.text import counted, one_line
from deepresearch.base.urls import url_key
from deepresearch.formats.json_file import has_our_mark, read_json_text
from deepresearch.gate.cells import recheck_cell
from deepresearch.gate.quotes import find_all, find_quote
from deepresearch.gate.values import shown
from deepresearch.learn.modules import ModuleLibrary, with_rules
from deepresearch.model.cell import QUOTED, SOURCE_GONE, TEXT_ADDED, Cell, Evidence
from deepresearch.model.plan import OUTLINE, Field, Item
from deepresearch.model.sites import allowed_sites, is_allowed
from deepresearch.runs.ledger import Attempt, AttemptKind, Fetched, Recorded, Refreshed, Routed
from deepresearch.runs.results import result_path
from deepresearch.runs.run import Run, read_page
from deepresearch.tickets.budget import gap_reasons

_AGENTS_ONLY = (*QUOTED, "not_found", "not_applicable")
# Another tool's values come with no seal, and with no attempt or evidence either.
_MAY_BE_UNSEALED = ("imported", "uncertain", "open")
_provenance = attrgetter("url", "page", "fetched_at", "title", "rung", "archived_at", "private")


class CellProblem(NamedTuple):
    code: str
    message: str
    text: str = ""  # The string in the cell whose line to give. By default, the cell's first.
    severity: Literal["error", "warning"] = "error"


class CellCheck:
    """Checks the cells of one item against its ledgers, its pages and the gate."""

    def __init__(
        self, run: Run, item: Item, attempts: list[Attempt], pages: PageCheck, library: ModuleLibrary
    ) -> None:
        self._run, self._item, self._pages, self._library = run, item, pages, library
        self._pinned = run.outline.execution.modules
        self._attempts = {attempt.number: attempt for attempt in attempts}
        sources = [event.source for attempt in attempts for event in attempt.of(Fetched)]
        self._fetched = set(map(_provenance, sources))
        self._fetch_times = {source.fetched_at for source in sources}
        self._retracted = {url_key(source.url) for source in sources if source.retracted}
        # The id keeps the figures of a name that has since changed: llama-3-1 was "Llama 3.1".
        ids = (item.id, re.sub(r"(?<=\d)-(?=\d)", ".", item.id))
        self._names = (
            item.name,
            *item.aliases,
            *dict.fromkeys(spelling.replace("-", " ") for spelling in ids),
        )
        self._missing_ledgers: set[int | None] = set()

    def problems(self, field: Field | None, cell: Cell) -> Iterator[CellProblem]:
        """`field` is None for a cell whose field has left the plan."""
        yield from _seal_problems(cell)
        attempt = self._attempts.get(cell.attempt or 0)
        needs_ledger = cell.status in _AGENTS_ONLY or cell.attempt
        if needs_ledger and not attempt and cell.attempt not in self._missing_ledgers:
            self._missing_ledgers.add(cell.attempt)
            ledger = f"ledger/{self._item.id}/{cell.attempt}.jsonl" if cell.attempt else "ledger"
            problem = (
                f"There is no {ledger} to say how this was researched. Commit it, or restore it from git."
            )
            yield CellProblem("missing_ledger", problem)
        if cell.looked_up and attempt and attempt.budget.kind != AttemptKind.LOOKUP:
            problem = f"The ledger shows that an agent recorded this, and no lookup. {RESTORE_OR_SET}"
            yield CellProblem("cell_edited", problem)
        for evidence in cell.all_evidence:
            if quote_problem := self._pages.quote_problem(evidence):
                yield quote_problem
            if cell.attempt not in self._missing_ledgers:
                yield from self._provenance_problems(evidence)
            if field:
                yield from self._retraction_problems(cell, evidence)
        if attempt and cell.confirmed_at and cell.confirmed_at not in self._fetch_times:
            problem = (
                f"No ledger shows a refresh at {cell.confirmed_at}. Run `{self._run.command('refresh')}`."
            )
            yield CellProblem("not_confirmed", problem, cell.confirmed_at)
        if field and cell.status in QUOTED:
            yield from self._gate_problems(field, cell, attempt)
        if field and attempt and cell.status == "not_found":
            yield from _gap_problems(field, cell, attempt)

    def _provenance_problems(self, evidence: Evidence) -> Iterator[CellProblem]:
        if _provenance(evidence) not in self._fetched:
            problem = (
                f"No ledger of this item shows {one_line(evidence.url, 200)} fetched as the evidence says."
            )
            yield CellProblem(
                "page_not_fetched", f"{problem} Restore the result or the ledger from git.", evidence.url
            )

    def _retraction_problems(self, cell: Cell, evidence: Evidence) -> Iterator[CellProblem]:
        if evidence.retracted or (self._retracted and url_key(evidence.url) in self._retracted):
            fix = "Give a value that you can stand behind with `deepresearch set`."
            problem = f"{one_line(evidence.url, 200)} is a retracted paper. {fix}"
            yield CellProblem(
                "retracted_source", problem, evidence.url, "error" if cell.status in QUOTED else "warning"
            )

    def _gate_problems(self, field: Field, cell: Cell, attempt: Attempt | None) -> Iterator[CellProblem]:
        field_with_rules = self._with_module_rules(field, attempt)
        is_lookup = attempt is not None and attempt.budget.kind == AttemptKind.LOOKUP
        sites = None if is_lookup else allowed_sites(field_with_rules, self._item)
        urls = dict.fromkeys(evidence.url for evidence in cell.all_evidence)
        for url in (url for url in urls if not is_allowed(sites, url)):
            allowed = ", ".join(sites or ()) or "the item's own sites"
            fix = "Add the site to the plan, or give the value with `deepresearch set`."
            problem = f"{one_line(url, 200)} can't answer this field, which allows only {allowed}. {fix}"
            yield CellProblem("source_not_allowed", problem, url)
        # An outdated cell answers the field as it was, and `validate` says so.
        if not cell.is_outdated(field):
            try:
                # A length is no part of a type.
                recheck_cell(replace(field_with_rules, detail_level="detailed"), cell, self._names)
            except Refused as refusal:
                yield CellProblem(refusal.code, refusal.message)

    def _with_module_rules(self, field: Field, attempt: Attempt | None) -> Field:
        """Return a field under the rules of the modules that its agent had when it recorded the cell."""
        routed = next(_states_at_recording(attempt, field)).last(Routed) if attempt else None
        names = routed.modules if routed else self._pinned
        if not (self._item.url or self._item.sites):
            names = tuple(name for name in names if name in self._pinned)
        try:
            return with_rules(field, self._library, names)
        except (UsageError, FileError):
            return field  # A module has gone, and its rules with it.


class PageCheck:
    """Checks quotes one by one, and remembers what it learnt about their pages."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._seen: set[str] = set()
        self._missing: set[str] = set()
        self._damaged: dict[str, Finding] = {}
        self._text = lru_cache(maxsize=32)(self._read)

    def quote_problem(self, evidence: Evidence) -> CellProblem | None:
        text = self._text(evidence.page)
        quote, url = shown(evidence.quote), one_line(evidence.url, 200)
        if text is not None and quote_still_stands(evidence, text):
            headings = (match.heading for match in find_all(evidence.quote, text))
            if not evidence.heading or evidence.heading in headings:
                return None
            problem = f"The headings of {quote} are not those on the stored copy of {url}. {RESTORE_OR_SET}"
            return CellProblem("context_altered", problem, evidence.heading)
        if not find_quote(evidence.quote, evidence.context if text is None else text):
            where = "in its stored context" if text is None else f"on the stored copy of {url}"
            return CellProblem("quote_not_found", f"{quote} is not {where}. {RESTORE_OR_SET}", evidence.quote)
        if text is None:
            return None
        problem = f"The context of {quote} is not what the stored copy of {url} says. {RESTORE_OR_SET}"
        return CellProblem("context_altered", problem, evidence.context)

    def findings(self, require_pages: bool) -> Iterator[Finding]:
        """Call it last. It hashes the pages that no quote has led to, too."""
        if self._missing:
            yield self._missing_finding(require_pages)
        for path in self._run.path("pages").glob("*.md"):
            if path.stem not in self._seen:
                self._read(path.stem)
        yield from self._damaged.values()

    def _missing_finding(self, require_pages: bool) -> Finding:
        outline = str(self._run.folder / OUTLINE)
        lack = f"{self._run.name} lacks {counted(len(self._missing), 'cited page')} in pages/"
        fix = "To commit pages, delete /pages/ from the run's .gitignore where the research was done."
        if require_pages:
            return Finding("error", "pages_missing", outline, 1, f"{lack}. {fix}")
        problem = f"{lack}, so those quotes were checked against excerpts only: their stored context."
        return Finding("warning", "excerpts_only", outline, 1, f"{problem} {fix}")

    def _read(self, page: str) -> str | None:
        self._seen.add(page)
        try:
            text = read_page(self._run, page)
        except FileError as error:
            # A name that is no hash is in no ledger, and is reported at the evidence that gives it.
            if error.code != "bad_page_hash":
                self._damaged[page] = error.finding
            return None
        if text is None:
            self._missing.add(page)
        return text


@dataclass
class CellLocations:
    """One item's result file, which is read only if there is something to say about it."""

    run: Run
    item: Item

    def findings(self, field_name: str, problems: Iterable[CellProblem]) -> Iterator[Finding]:
        """Put each problem on its cell's line or, where the file has no such cell, on the item's."""
        for problem in problems:
            file, line = self.run.folder / OUTLINE, self.item.line
            if cell := self._cells.get(field_name):
                file = result_path(self.run, self.item)
                line = cell.line_of_text(problem.text) if problem.text else cell.line
            message = f"{self.item.name}, {field_name}: {problem.message}"
            yield Finding(problem.severity, problem.code, str(file), line, message)

    @cached_property
    def _cells(self) -> dict[str | int, KeyLines]:
        path = result_path(self.run, self.item)
        return json_lines(read_json_text(path)).at("cells").members if has_our_mark(path) else {}


def refresh_warnings(run: Run, cell: Cell, attempts: list[Attempt]) -> Iterator[CellProblem]:
    """Yield what a refresh found that no one has dealt with yet."""
    for doubt in cell.open_doubts:
        if doubt.code == SOURCE_GONE:
            fix = f"Have another found with `{run.command('redo')} ITEM FIELD`."
            yield CellProblem(doubt.code, f"{doubt.message} {fix}", severity="warning")
        elif doubt.code == TEXT_ADDED:
            fix = f"`{run.command('run')}` has an agent read that."
            yield CellProblem(doubt.code, f"{doubt.message} {fix}", severity="warning")
    if cell.status == "corrected":
        since = (
            event for attempt in attempts for event in attempt.of(Refreshed) if event.at >= cell.recorded_at
        )
        for message in dict.fromkeys(filter(None, (event.questioned.get(cell.claim) for event in since))):
            fix = "If your value still stands, give it again with `deepresearch set`."
            yield CellProblem("correction_questioned", f"{message} {fix}", severity="warning")


def _seal_problems(cell: Cell) -> Iterator[CellProblem]:
    if not cell.seal and (cell.status not in _MAY_BE_UNSEALED or cell.attempt or cell.all_evidence):
        yield CellProblem(
            "not_sealed", f"This is {cell.status}, but the program didn't record it. {RESTORE_OR_SET}"
        )
    elif cell.is_edited:
        parts = "The status, value, evidence, caveat, doubts or `looked_up`"
        yield CellProblem("cell_edited", f"{parts} changed after it was recorded. {RESTORE_OR_SET}")


def _gap_problems(field: Field, cell: Cell, attempt: Attempt) -> Iterator[CellProblem]:
    if not any(cell.reason in gap_reasons(state) for state in _states_at_recording(attempt, field)):
        problem = (
            f"The ledger doesn't support {shown(cell.reason)} as the reason for not_found. {RESTORE_OR_SET}"
        )
        yield CellProblem("no_gap_reason", problem, cell.reason)


def _states_at_recording(attempt: Attempt, field: Field) -> Iterator[Attempt]:
    """Yield the ledger as it stood when a cell was recorded.

    After a crash or a rename no line names the cell. Then each state that it may have seen is yielded.
    """
    events = attempt.events
    named = [
        at for at, event in enumerate(events) if isinstance(event, Recorded) and field.name in event.names
    ]
    for end in named[-1:] or range(len(events) + 1):
        yield Attempt(attempt.path, attempt.number, events[:end], torn=attempt.torn)
