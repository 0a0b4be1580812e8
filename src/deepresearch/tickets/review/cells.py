"""The cells to review: which go first, how a ticket names them, and which pages it may read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from deepresearch.base.errors import Refused
from deepresearch.base.urls import url_key
from deepresearch.gate import signals
from deepresearch.model.cell import QUOTED, Cell, Evidence
from deepresearch.model.plan import Field, Item
from deepresearch.model.sites import is_allowed, own_sites
from deepresearch.runs.ledger import Attempt
from deepresearch.runs.progress import ItemProgress
from deepresearch.runs.results import read_result
from deepresearch.runs.run import Run
from deepresearch.tickets.fetch import page_reply
from deepresearch.tickets.kinds import REVIEW_BLIND, REVIEW_CELLS
from deepresearch.tickets.page_store import open_page
from deepresearch.tickets.reply import ToolReply
from deepresearch.tickets.session import TicketSession

_NEGATIONS = (signals.NEGATION, signals.NOT, signals.WITHOUT, signals.CROSS, signals.NO_LONGER)
_OUTLIER_RATIO = 5
_MIN_TO_COMPARE = 3


@dataclass(frozen=True)
class ReviewCandidate:
    item: Item
    field: Field
    cell: Cell
    risk: int

    @property
    def ref(self) -> str:
        """Names the cell as it is now, so a verdict can't land on a later value."""
        return f"{self.cell.claim}/{self.item.id}/{self.field.name}"


def unjudged(all_progress: list[ItemProgress]) -> list[ReviewCandidate]:
    """Return the quoted cells with no standing verdict: the doubted first, and then the riskiest."""
    quoted = []
    for progress in all_progress:
        for field in progress.fields:
            cell = progress.result.cell(field.name)
            if cell.status in QUOTED and not cell.looked_up:
                quoted.append((progress.item, field, cell))
    columns = defaultdict(list)
    for _, field, cell in quoted:
        if measure := _measure(field, cell):
            column, size = measure
            columns[column].append(size)
    medians = {column: median(sizes) for column, sizes in columns.items() if len(sizes) >= _MIN_TO_COMPARE}
    candidates = [
        ReviewCandidate(item, field, cell, _risk(item, field, cell, medians))
        for item, field, cell in quoted
        if not cell.standing_verdict
    ]
    return sorted(candidates, key=lambda candidate: (not candidate.cell.open_doubts, -candidate.risk))


def locate(run: Run, ref: str) -> tuple[Item, Field, Cell] | None:
    """Return the cell that a ticket's reference names, unless it has changed or gone."""
    claim, item_id, field_name = ref.split("/", 2)
    item = next((item for item in run.items if item.id == item_id), None)
    field = next((field for field in run.fields if field.name == field_name), None)
    if not item or not field:
        return None
    cell = read_result(run, item).cell(field_name)
    return (item, field, cell) if cell.claim == claim else None


def judged_numbers(attempt: Attempt) -> set[int]:
    """Return the numbers of the cells that a ticket's reviewer has answered."""
    return {int(name) for name in attempt.recorded if name.isdecimal()}


def read_cited_page(session: TicketSession, url: str, question: str | None, part: int | None) -> ToolReply:
    """A reviewer may read the pages that the cells in front of it cite, and nothing else."""
    for field, piece in _cited_evidence(session):
        is_wanted = url_key(url) in (url_key(piece.url), piece.purl or None)
        if is_wanted and (page := open_page(session.run, piece)):
            # The passages that match the quote would point a blind reader to the value.
            default = f"{field.name} {field.description}" if session.kind is REVIEW_BLIND else piece.quote
            return page_reply(session, page, piece, question or default, part)
    raise Refused("page_not_fetched", "That page is not stored for these cells. Judge by the context shown.")


def _cited_evidence(session: TicketSession) -> Iterator[tuple[Field, Evidence]]:
    if session.kind not in (REVIEW_CELLS, REVIEW_BLIND):
        return
    for ref in session.attempt().budget.fields:
        if located := locate(session.run, ref):
            _, field, cell = located
            yield from ((field, piece) for piece in cell.all_evidence)


def _risk(item: Item, field: Field, cell: Cell, medians: dict[str, float]) -> int:
    """Score the signs that a true quote may not mean what the cell says."""
    evidence, sites = cell.all_evidence, own_sites(item)
    risk = 0
    if field.type == "boolean":
        risk += 3
    if any(words.search(piece.context) for piece in evidence for words in _NEGATIONS):
        risk += 3
    if _is_outlier(field, cell, medians):
        risk += 3
    if any("|" in piece.context for piece in evidence):  # A table's row.
        risk += 2
    if any(not is_allowed(sites, piece.url) for piece in evidence):  # A third party's page.
        risk += 2
    return risk


def _is_outlier(field: Field, cell: Cell, medians: dict[str, float]) -> bool:
    measure = _measure(field, cell)
    if not measure:
        return False
    column, size = measure
    low, high = sorted((abs(size), abs(medians.get(column, size))))
    return high > low * _OUTLIER_RATIO


def _measure(field: Field, cell: Cell) -> tuple[str, float] | None:
    """Return a cell's size, under a key that only comparable cells share."""
    size, key = cell.value, field.name
    if field.type == "money" and isinstance(cell.value, dict):
        size = cell.value.get("amount")
        key = f"{field.name} {cell.value.get('currency')} {cell.value.get('per')}"
    return (key, size) if type(size) in (int, float) else None
