"""A cell as reports show it. Every format takes its words from here, so they all say the same."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from deepresearch.model.cell import SETTLED, Cell, Evidence, Trust
from deepresearch.model.plan import Field
from deepresearch.report.agreement import contradicted_import
from deepresearch.report.values import field_label, value_text, written_date, written_value

TRUST = {
    "confirmed": "a second reader agreed with it, or the program took it from an API",
    "quoted": "the program found its quotes on the cited pages, and no second reader has checked it",
    "doubted": "something speaks against it, and the reason is given with its evidence",
}
# Tables leave the commonest words out, so that the warnings stand out.
CONFIRMED_SIGN = "✓"
TRUST_KEY = f"An answer with {CONFIRMED_SIGN} is confirmed, and one with no mark is quoted."
TRUST_CAUTION = "A real quote may still not mean what the answer says, and a page may be wrong."
LEGEND = {
    "inferred": "a judgement, or a value computed from quoted figures",
    "corrected": "set by a person, with no quote checked",
    "disputed": "sources disagree, and each value is shown",
    "uncertain": "a value that no checked quote supports",
    "imported": "taken from another tool's files and never checked",
    "outdated": "the field's definition changed after this was recorded",
    "edited": "changed in the result file after the program recorded it",
    "reopened": "to be researched again; the earlier value is on record",
    "rejected": "the review agent found that the quotes don't support it",
    "retracted": "cites a paper that has been retracted",
    "contradicts yours": "differs from the value that you imported, which is given with its evidence",
    "archived": "read from an archive's copy, not from the live page",
    "supplied by hand": "read from a copy that a person attached",
    "own document": "read from one of the user's own files",
}
GAPS = {"not_found": "not found", "not_applicable": "not applicable", "open": "open"}
_GAP_REASONS = {
    "searched": "searched, and no source said",
    "blocked": "the pages that might say could not be read",
    "out_of_budget": "the budget ran out",
}
# By a quote's `rung`, the stored key that says how its page was obtained.
_MARKS_BY_ORIGIN = {"wayback": "archived", "attached": "supplied by hand", "document": "own document"}
_NOTES_BY_ORIGIN = {
    "api": "through an API",
    "attached": "copy supplied by hand",
    "document": "the user's own document",
}
# No ranking or summary may rely on a value with one of these marks. The others only say where it came from.
WEAK_MARKS = ("disputed", "uncertain", "imported", "outdated", "edited", "reopened", "rejected", "retracted")
_VERDICTS = {
    "supported": "confirmed",
    "unsupported": "doubted",
    "wrong_item": "doubted, as about another item",
}
_LONG_TEXT = 80


@dataclass(frozen=True, slots=True)
class ReportCell:
    field: Field
    cell: Cell
    anchor: str
    text: str  # The value in words, or "" where there is none.
    marks: tuple[str, ...]  # Keys of LEGEND.
    trust: Trust | None
    gap_reason: str  # Why it has no value, or "" if it has one.
    unreadable: bool = False  # Its result file can't be read, so it only looks open.

    @property
    def label(self) -> str:
        return field_label(self.field)

    @property
    def written(self) -> str:
        """The value as people write it, such as `$25/month`, without its caveat."""
        return cell_text(self.field, self.cell, written_value)

    @property
    def shown(self) -> str:
        """The value as people write it, with its caveat."""
        return self.with_caveat(self.written)

    @property
    def qualifier(self) -> str:
        """What goes beside the value: its caveat, and what it was converted from."""
        return "; ".join(
            filter(None, [self.cell.caveat, self.cell.original and f"from {self.cell.original}"])
        )

    def with_caveat(self, text: str) -> str:
        return f"{text} ({self.qualifier})" if text and self.qualifier else text

    @property
    def exported(self) -> str:
        """The plain text for CSV and JSON. Only a caveat is added, since the value is false without it."""
        return text_with_caveat(self.field, self.cell)

    @property
    def warnings(self) -> tuple[str, ...]:
        """The tags that a table spells out."""
        return self.tags if self.trust == "doubted" else self.marks

    @property
    def tags(self) -> tuple[str, ...]:
        """Its level of trust and its marks: keys of TRUST and of LEGEND."""
        return (self.trust, *self.marks) if self.trust else self.marks

    @property
    def gap(self) -> str:
        """The status in words, where the cell has no value."""
        return GAPS.get(self.cell.status, "")

    @property
    def gap_text(self) -> str:
        """The gap as a table shows it, where "open" could be read as an answer."""
        if self.unreadable:
            return "unreadable"
        return "—" if self.cell.status == "open" else self.gap

    @property
    def urls(self) -> list[str]:
        return list(dict.fromkeys(piece.url for piece in self.cell.all_evidence))

    @property
    def weakness(self) -> str | None:
        """Why no decision or claim may rest on this cell, or None if one may."""
        if self.cell.status not in SETTLED:
            return self.gap or self.cell.status
        weak = (mark for mark in self.marks if mark in WEAK_MARKS)
        return next(weak, "doubted" if self.trust == "doubted" else None)

    @property
    def objections(self) -> list[str]:
        """What speaks against the value: its open doubts, and the reason of a reader who disagreed."""
        verdict = self.cell.standing_verdict
        against = [verdict.reason] if verdict and verdict.verdict != "supported" else []
        return [*(doubt.message for doubt in self.cell.open_doubts), *against]

    @property
    def earlier(self) -> Cell | None:
        """The value that a cell had before it was corrected, or before it became a gap."""
        past = self.cell.history
        if not past or not (self.gap or self.cell.status == "corrected"):
            return None
        # Only a newer correction or an undo ends a correction, so those further back have been dealt with.
        kept = (old for old in reversed(past) if old.status != "corrected" or old is past[-1])
        return next((old for old in kept if old.status not in GAPS), None)

    @property
    def contradicted(self) -> str:
        """The user's imported value, where the research found another."""
        return contradicted_import(self.field, self.cell) if "contradicts yours" in self.marks else ""

    @property
    def refreshed_on(self) -> str:
        """The day of the last refresh, if that is later than the day the pages were read."""
        confirmed = day(self.cell.confirmed_at)
        read = (day(piece.fetched_at) for piece in self.cell.all_evidence)
        return confirmed if confirmed and confirmed > min(read, default="") else ""

    @property
    def is_summary(self) -> bool:
        """Long text is the agent's wording: the gate checked its quotes and figures, not its sentences."""
        long_text = self.field.type == "text" and len(self.text) > _LONG_TEXT
        return long_text and self.cell.status == "answered"

    @property
    def remarks(self) -> list[tuple[str, str]]:
        """Everything to be said beside the value and its evidence, as (label, text)."""
        cell, verdict, earlier = self.cell, self.cell.standing_verdict, self.earlier
        remarks = [
            *(("Doubt", doubt.message) for doubt in cell.open_doubts),
            ("Your value", self.contradicted),
            ("Counted", "; ".join(cell.counted)),
            ("Converted from", cell.original),
            ("Reasoning", cell.reasoning),
            ("Formula", cell.formula),
            ("Assumptions", cell.assumptions_text),
            ("Note", "" if cell.status == "not_applicable" else cell.note),
        ]
        if cell.status == "corrected":
            who_when = (
                f"by {cell.by or 'a person'} on {written_date(day(cell.recorded_at)) or 'an unknown day'}"
            )
            remarks.append(("Corrected", f"{who_when}: {cell.reason}"))
        if earlier:
            status = ", ".join(dict.fromkeys([earlier.status, *_marks(self.field, earlier)]))
            value = text_with_caveat(self.field, earlier, written_value)
            remarks.append(("Earlier value", f"{value} ({status})"))
        if verdict:
            # A reviewer's agreement confirms nothing where sources disagree or are gone.
            only_agreed = verdict.verdict == "supported" and self.trust == "doubted"
            finding = "agreed" if only_agreed else _VERDICTS[verdict.verdict]
            found = f"{finding} ({written_date(day(verdict.at))})"
            remarks.append(("Review", f"{found}: {verdict.reason}" if verdict.reason else found))
        if self.refreshed_on:
            remarks.append(("Refreshed", f"the quotes still stood on {written_date(self.refreshed_on)}"))
        return [(label, text) for label, text in remarks if text]

    @property
    def checked(self) -> str:
        """What the program checked about this cell, and no more."""
        if self.gap or "edited" in self.marks:
            return ""
        if self.cell.looked_up:
            return "The program took this value from an API, with no model."
        if self.cell.status == "inferred":
            rest = "redid the sum" if self.cell.formula else "can't check the judgement"
            return f"The program found each quote on the page it stored, and {rest}."
        if self.cell.status in ("answered", "disputed"):
            return (
                "The program found each quote on the page it stored, and the value's figures in the quotes."
            )
        return "The program has not checked this value."


def report_cell(field: Field, cell: Cell, anchor: str) -> ReportCell:
    text, marks = cell_text(field, cell), _marks(field, cell)
    return ReportCell(field, cell, anchor, text, marks, cell.trust, _gap_reason(field, cell))


def cell_text(field: Field, cell: Cell, write: Callable[[Field, object], str] = value_text) -> str:
    if cell.candidates:
        return " or ".join(write(field, candidate.value) for candidate in cell.candidates)
    return write(field, cell.value)


def text_with_caveat(field: Field, cell: Cell, write: Callable[[Field, object], str] = value_text) -> str:
    text = cell_text(field, cell, write)
    return f"{text} ({cell.caveat})" if text and cell.caveat else text


def provenance(piece: Evidence) -> str:
    """Say where in a source the quote is, when it was read, and what is unusual about the copy."""
    parts = [
        f"page {piece.page_number}" if piece.page_number else "",
        piece.fetched_at and f"read {written_date(day(piece.fetched_at))}",
        piece.archived_at and f"archived copy of {written_date(day(piece.archived_at))}",
        _NOTES_BY_ORIGIN.get(piece.rung, ""),
        "retracted paper" if piece.retracted else "",
    ]
    return ", ".join(filter(None, parts))


def day(moment: str) -> str:
    return moment[:10]


def _marks(field: Field, cell: Cell) -> tuple[str, ...]:
    verdict, evidence = cell.standing_verdict, cell.all_evidence
    applies = {
        "outdated": cell.is_outdated(field),
        "edited": cell.is_edited,
        "reopened": cell.status == "open" and cell.reason,
        "rejected": verdict and verdict.verdict != "supported" and not verdict.blind,
        "retracted": any(piece.retracted for piece in evidence),
        "contradicts yours": contradicted_import(field, cell),
        "archived": any(piece.archived_at for piece in evidence),
    }
    marks = {cell.status, *(mark for mark in applies if applies[mark])}
    marks.update(_MARKS_BY_ORIGIN.get(piece.rung, "") for piece in evidence)
    return tuple(mark for mark in LEGEND if mark in marks)


def _gap_reason(field: Field, cell: Cell) -> str:
    if cell.status not in GAPS:
        return ""
    if field.manual:
        return "your own column"
    if cell.status == "open":
        return f"reopened: {cell.reason}" if cell.reason else "not researched yet"
    return _why_not_found(cell) if cell.status == "not_found" else cell.note


def _why_not_found(cell: Cell) -> str:
    """Claim only the searching and reading that was done for this field."""
    reason, looked = _GAP_REASONS.get(cell.reason, cell.reason), cell.looked
    if not looked:
        return reason
    parts = [] if cell.reason == "searched" else [reason]
    if looked.queries:
        parts.append(f"searched for {_in_quotes(looked.queries)}, and no source said")
    elif looked.other_queries:
        parts.append(f"no search named this field, only {_in_quotes(looked.other_queries)}")
    read = [*looked.pages, *(["all stored pages"] if looked.all_stored_pages else [])]
    parts.append(f"looked for it in {', '.join(read)}" if read else "no page was read for it")
    return "; ".join(parts)


def _in_quotes(queries: tuple[str, ...]) -> str:
    return ", ".join(f"“{query}”" for query in queries)
