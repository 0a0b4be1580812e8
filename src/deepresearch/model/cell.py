"""A cell: one field of one item, with its evidence and its past."""

from __future__ import annotations

from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct, structs

from deepresearch.base.text import digest
from deepresearch.model.plan import Field

Status = Literal[
    "answered",
    "inferred",
    "corrected",
    "disputed",
    "uncertain",
    "imported",
    "not_found",
    "not_applicable",
    "open",
]
STATUSES: tuple[Status, ...] = get_args(Status)
VerdictWord = Literal["supported", "unsupported", "wrong_item"]
Trust = Literal["confirmed", "quoted", "doubted"]
# A value that the gate or a person stands behind.
SETTLED = ("answered", "inferred", "corrected")
# A cell whose quotes the gate checked.
QUOTED = ("answered", "inferred", "disputed")
# An agent looked and gave no answer, so a new page or new text reopens the cell.
UNANSWERED = ("not_found", "uncertain")
# The doubts that `refresh` adds. A cell with the first is given to an agent again.
TEXT_ADDED, SOURCE_GONE = "text_added", "source_gone"
GAP_REASONS = ("searched", "blocked", "out_of_budget")


class Source(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A page that the program stored, and how it came by it."""

    url: str
    page: str = ""  # The hash that names its file in pages/.
    fetched_at: str = ""
    title: str = ""
    rung: str = "http"  # http, api, markdown, browser, crwl, firecrawl, wayback, document or attached.
    route: str = ""  # The address that gave the text, where that is an API's and not `url`.
    purl: str = ""  # The package URL that fetches a package's record again.
    archived_at: str = ""
    private: bool = False
    doi: str = ""
    retracted: bool | None = False  # None for a paper that no service could be asked about.
    extraction: int = 1  # The version of the extraction that made its text.


class Evidence(Source, frozen=True, kw_only=True, omit_defaults=True):
    quote: str
    context: str  # The whole sentence, or the whole table row under its header.
    page_number: int | None = None
    heading: str = ""  # The headings above the quote, outermost first.


class Candidate(Struct, frozen=True):
    value: Any
    evidence: tuple[Evidence, ...] = ()


class Doubt(Struct, frozen=True):
    """Something that speaks against a cell which was stored all the same."""

    code: str
    message: str


class Looked(Struct, frozen=True, omit_defaults=True):
    """What was searched and read for a field that was not found."""

    queries: tuple[str, ...] = ()
    pages: tuple[str, ...] = ()
    all_stored_pages: bool = False
    other_queries: tuple[str, ...] = ()  # The same agent's searches that had none of the field's words.


class Verdict(Struct, frozen=True, omit_defaults=True):
    verdict: VerdictWord
    reason: str
    at: str
    claim: str  # The cell's `claim` when it was judged.
    blind: bool = False  # The reader wasn't shown the cell's value, and the program compared the two.
    value: Any = None  # A blind reader's own value. None means that the text doesn't say.


class Cell(Struct, frozen=True, kw_only=True, omit_defaults=True):
    status: Status
    value: Any = None
    evidence: tuple[Evidence, ...] = ()
    caveat: str = ""  # A few words that limit the value, such as "Enterprise only".
    original: str = ""  # What the page says, where the value was converted: "240 USD per year".
    counted: tuple[str, ...] = ()  # The quoted entries, where the value is their count.
    doubts: tuple[Doubt, ...] = ()
    note: str = ""
    reasoning: str = ""
    formula: str = ""
    assumptions: dict[str, str] = {}
    candidates: tuple[Candidate, ...] = ()
    reason: str = ""  # not_found: one of GAP_REASONS. corrected: why. open: why it was reopened.
    looked: Looked | None = None  # not_found only. Cells from the first release have none.
    by: str = ""  # Who corrected it.
    leads: tuple[str, ...] = ()  # Addresses that came with an imported value. They prove nothing.
    recorded_at: str = ""
    confirmed_at: str = ""  # When a refresh last found every quote still standing.
    attempt: int | None = None
    looked_up: bool = False  # The program filled it from an API.
    definition: str = ""  # The field's definition when this was recorded.
    seal: str = ""  # The `current_seal` when this was recorded, so that an edit by hand shows.
    verdict: Verdict | None = None
    history: tuple[Cell, ...] = ()  # Oldest first.

    @property
    def assumptions_text(self) -> str:
        return "; ".join(f"{figure}: {why}" for figure, why in self.assumptions.items())

    @property
    def all_evidence(self) -> tuple[Evidence, ...]:
        return (*self.evidence, *(piece for candidate in self.candidates for piece in candidate.evidence))

    @property
    def versions(self) -> tuple[Cell, ...]:
        """Its history and then itself, each with no history of its own."""
        return (*self.history, structs.replace(self, history=()))

    @property
    def claim(self) -> str:
        """A digest of what the cell says and why. Cells keep it, so its parts are a file format."""
        parts = [
            self.status,
            self.value,
            [candidate.value for candidate in self.candidates],
            [(piece.url, piece.quote, piece.context) for piece in self.all_evidence],
            self.formula,
            self.reasoning,
        ]
        if self.caveat:
            parts.append(self.caveat)
        if self.original or self.counted:
            parts.append([self.original, self.counted])
        return _digest_of(parts)

    @property
    def current_seal(self) -> str:
        """The claim, and with it whatever the program itself noted. Its parts are a file format."""
        if self.looked:
            return _digest_of([self.claim, self.doubts, self.looked])
        headings = [piece.heading for piece in self.all_evidence]
        if self.doubts or self.looked_up or any(headings):
            return _digest_of([self.claim, self.doubts, self.looked_up, headings])
        return self.claim

    @property
    def is_edited(self) -> bool:
        return self.seal not in ("", self.current_seal)

    def amended(self, **changes: Any) -> Cell:
        """Change a stored cell and seal it again, unless an edit by hand had already broken its seal."""
        cell = structs.replace(self, **changes)
        return structs.replace(cell, seal=cell.current_seal) if self.seal == self.current_seal else cell

    @property
    def standing_verdict(self) -> Verdict | None:
        """The reviewer's verdict, unless the cell has changed since."""
        return self.verdict if self.verdict and self.verdict.claim == self.claim else None

    @property
    def open_doubts(self) -> tuple[Doubt, ...]:
        """The doubts that no second reader has settled. None can settle that a source is gone."""
        verdict = self.standing_verdict
        if verdict and verdict.verdict == "supported":
            return tuple(doubt for doubt in self.doubts if doubt.code == SOURCE_GONE)
        return self.doubts

    @property
    def is_due(self) -> bool:
        """Whether the cell waits for an agent: it is open, or text added to a page bears on it."""
        return self.status == "open" or any(doubt.code == TEXT_ADDED for doubt in self.open_doubts)

    @property
    def trust(self) -> Trust | None:
        """How far a checked answer can be relied on. A cell with no checked answer has None."""
        if self.status not in QUOTED or self.is_edited:
            return None
        verdict = self.standing_verdict
        if self.status == "disputed" or self.open_doubts or (verdict and verdict.verdict != "supported"):
            return "doubted"
        return "confirmed" if verdict or self.looked_up else "quoted"

    def with_doubt(self, doubt: Doubt) -> Cell:
        """Add a later doubt, in place of any with its code. The cell is then no longer confirmed."""
        if doubt in self.doubts:
            return self
        others = tuple(earlier for earlier in self.open_doubts if earlier.code != doubt.code)
        # A page that is gone says nothing new, so its cell is confirmed again if the page comes back.
        is_overtaken = self.verdict and self.verdict.verdict == "supported" and doubt.code != SOURCE_GONE
        return self.amended(doubts=(*others, doubt), verdict=None if is_overtaken else self.verdict)

    def is_outdated(self, field: Field) -> bool:
        # An imported value answered a heading, and never a definition.
        is_researched = self.status not in ("open", "imported") and not field.manual
        return is_researched and self.definition not in ("", field.definition, field.full_definition)


OPEN = Cell(status="open")


def _digest_of(parts: list[Any]) -> str:
    return digest(msgspec.json.encode(parts, order="sorted").decode(), 12)
