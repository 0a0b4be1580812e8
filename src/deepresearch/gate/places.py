"""Where in its evidence a value stands, and what labels that place has."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from deepresearch.gate import signals
from deepresearch.gate.dates import PartialDate, read_dates
from deepresearch.gate.figures import quoted_in
from deepresearch.gate.formula import formula_figures
from deepresearch.gate.page_text import HEADING_SEPARATOR, without_unread
from deepresearch.gate.quoted_number import QuotedNumber
from deepresearch.gate.quotes import Span, quote_spans
from deepresearch.gate.terms import clauses, key_terms, overlap, spans_of, terms_at
from deepresearch.model.answers import options_of
from deepresearch.model.cell import Cell, Evidence
from deepresearch.model.plan import Field

_MAX_PLACES = 20
_REMARKS = re.compile(r"notes?|comments?|descriptions?|details|remarks|links?|docs", re.IGNORECASE)


@dataclass(frozen=True)
class Place:
    """A stretch of a quote's context."""

    evidence: Evidence
    span: Span
    is_whole_quote: bool = False  # Nothing more exact is known.

    @property
    def text(self) -> str:
        return self.evidence.context[slice(*self.span)]

    @property
    def headings(self) -> list[str]:
        return list(filter(None, self.evidence.heading.split(HEADING_SEPARATOR)))

    @cached_property
    def row(self) -> list[Span]:
        """The cells of its table row. Empty in prose."""
        return _row_at(self.evidence.context, self.span[0])

    @cached_property
    def cells(self) -> list[str]:
        return [self.evidence.context[slice(*span)].strip() for span in self.row]

    @cached_property
    def column(self) -> int | None:
        inside = (
            at for at, cell in enumerate(self.row) if cell[0] <= self.span[0] <= self.span[1] <= cell[1]
        )
        return next(inside, None)

    @cached_property
    def header(self) -> list[str]:
        """The label of each cell of its row. They are blank where the table has no header."""
        first = self.evidence.context.partition("\n")[0]
        labels = [label.strip() for label in first.split("|")]
        is_below = self.span[0] > len(first)
        return labels if is_below and len(labels) == len(self.row) else [""] * len(self.row)

    @property
    def labels(self) -> list[str]:
        """The labels of its column and of its row."""
        if not self.row:
            return []
        return [self.header[self.column] if self.column is not None else "", self.cells[0]]

    @property
    def cells_it_labels(self) -> list[str]:
        """The cells to its right if it starts a row, or those below it if it is in the header."""
        first, *below = self.evidence.context.split("\n")
        if self.column is not None and below and self.span[0] < len(first):
            rows = [line.split("|") for line in below]
            return [row[self.column].strip() for row in rows if len(row) == len(self.row)]
        return self.cells[1:] if self.column == 0 else []

    @cached_property
    def clauses(self) -> list[str]:
        context = self.evidence.context
        return [context[slice(*clause)] for clause in clauses(context) if overlap(clause, self.span)]


@dataclass(frozen=True)
class Part:
    """Something that a value claims, such as one entry of a list, and each place that may show it."""

    places: list[Place]
    words: str = ""  # The entry or the option, where it is one.


def parts_of(field: Field, cell: Cell) -> list[Part]:
    value, evidence = cell.value, cell.evidence
    if cell.formula:
        figures = dict.fromkeys(formula_figures(cell.formula))
        return [Part(places) for figure in figures if (places := list(_figure_places(figure, evidence)))]
    if field.type == "boolean":
        quotes = whole_quotes(evidence)
        return [Part([quote] if field.judgement else _truth_places(value, quote)) for quote in quotes]
    if field.type in ("list", "enum") or cell.counted:
        entries = cell.counted or (options_of(field, value).names if field.type == "enum" else value)
        return [Part(_places_of_words(entry, evidence), entry) for entry in entries]
    places = [
        Place(piece, span) for piece in evidence for span in _value_spans(field, value, piece, evidence)
    ]
    return [Part(places[:_MAX_PLACES] or whole_quotes(evidence))]


def whole_quotes(evidence: Sequence[Evidence]) -> list[Place]:
    spans = [quote_spans(piece.quote, piece.context) or [(0, len(piece.context))] for piece in evidence]
    return [
        Place(piece, (parts[0][0], parts[-1][1]), True) for piece, parts in zip(evidence, spans, strict=True)
    ]


def _places_of_words(words: str, evidence: Sequence[Evidence]) -> list[Place]:
    """Return where the contexts have these words: in a row or, failing that, all within one context."""
    places = [Place(piece, span) for piece in evidence for span in spans_of(words, piece.context)]
    # What an agent adds in brackets is its own remark.
    wanted = key_terms(re.sub(r" \(.*\)$", "", words))
    for piece in evidence if wanted and not places else ():
        found = dict(reversed(list(terms_at(piece.context))))
        if wanted <= found.keys() | key_terms(piece.heading) and (here := wanted & found.keys()):
            places.append(Place(piece, min(found[term] for term in here)))
    return [place for place in places if not is_unread(place)][:_MAX_PLACES]


def is_unread(place: Place) -> bool:
    """Return whether a place has nothing but marks for what couldn't be read."""
    read = without_unread(place.evidence.context)[slice(*place.span)]
    return read != place.text and not read.strip(" |\n.,:-")


def truth_of(text: str) -> bool | None:
    """Read a table's cell as a yes or a no, if it plainly is one."""
    if signals.CROSS.search(text) or signals.PLAIN_NO.match(text) or signals.NOT.match(text.strip()):
        return False
    return True if signals.TICK.search(text) or signals.PLAIN_YES.match(text) else None


def _truth_places(value: bool, quote: Place) -> list[Place]:
    """In a row, these are the cells that could mean the value or, if none could, those that deny it."""
    if not quote.row or "\n" in quote.text:
        return [quote]
    cells = [
        Place(quote.evidence, span)
        for span, label in zip(quote.row[1:], quote.header[1:], strict=True)
        if not _REMARKS.fullmatch(label)
    ]
    read = [cell for cell in cells if not is_unread(cell)]
    fitting = [
        cell for cell in read if truth_of(cell.text) is not (not value) and (cell.text.strip() or not value)
    ]
    unread = [cell for cell in cells if cell not in read]
    return fitting or unread or read or [quote]


def _value_spans(field: Field, value: Any, piece: Evidence, evidence: Sequence[Evidence]) -> list[Span]:
    context = piece.context
    if field.type in ("number", "money"):
        if isinstance(value, str):
            return [words.span() for words in signals.IN_PLACE_OF_A_FIGURE[value].finditer(context)]
        # Another quote may name the currency.
        quoted = quoted_in([piece, *evidence])
        amounts = QuotedNumber(field, value, quoted.only_first()).amounts
        return [(amount.start, amount.end) for amount in amounts]
    if field.type == "date":
        claim = PartialDate.from_iso(value)
        spans = [date[:2] for date in read_dates(context) if any(day.includes(claim) for day in date.days)]
        if spans:
            return spans
    return list(spans_of(value.removeprefix("v") if field.type == "version" else value, context))


def _figure_places(figure: Decimal, evidence: Sequence[Evidence]) -> Iterator[Place]:
    for piece in evidence:
        for amount in quoted_in([piece]).amounts:
            if figure in map(abs, amount.values):
                yield Place(piece, (amount.start, amount.end))


def _row_at(context: str, at: int) -> list[Span]:
    start = context.rfind("\n", 0, at) + 1
    cells, spans = context[start:].partition("\n")[0].split("|"), []
    for cell in cells:
        spans.append((start, start + len(cell)))
        start += len(cell) + 1
    return spans if len(cells) > 1 else []
