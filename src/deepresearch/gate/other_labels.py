"""Whether another column, row, section or clause fits a field better than the one with the value."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from deepresearch.base.prices import CURRENCY_SIGNS
from deepresearch.gate.page_text import PageText
from deepresearch.gate.places import Place
from deepresearch.gate.terms import clauses, key_terms, overlap, wording_of
from deepresearch.model.plan import Field

# A year says more about which column is meant than a word does.
_FIGURE_WEIGHT = 3
_PLAN = re.compile(r"\b(\w+) (?i:plan|tier|edition)s?\b")
_USUAL_PLANS = key_terms("free hobby starter basic standard plus pro team business premium enterprise")
_CAPITALISED = re.compile(r"(?<=[a-z,] )[A-Z]\w+")
# What a field's description rules out is not what it asks for.
_RULED_OUT = re.compile(
    r"\b(?:not|excluding|except|ignor\w+|other than|above|beyond)\b[^.,;)]*", re.IGNORECASE
)
_SEVERAL_PLANS = re.compile(r"\b(?:all|every|any|above|higher|and up|also|too)\b", re.IGNORECASE)
_SHAPE = re.compile(rf"[{CURRENCY_SIGNS}%\d]")


def better_label(
    place: Place, field: Field, item_names: Sequence[str], page: PageText | None
) -> tuple[str, str, str] | None:
    """Return the kind of the place's label, such as "column", that label, and one that fits better."""
    asked = key_terms(_RULED_OUT.sub("", wording_of(field)))
    named = key_terms(" ".join(item_names))
    if place.column:
        own = place.header[place.column]
        rivals = [label for at, label in enumerate(place.header) if at and _is_alike(place, at, field)]
        best = max(rivals, key=lambda label: _fit(label, asked | named), default=own)
        if _fit(best, asked | named) > _fit(own, asked | named):
            return "column", own, best
    # These rivals are many and loosely worded, so one has to add something and lose nothing.
    for kind, own, rival, wanted in _looser_rivals(place, field, asked, named, page):
        if key_terms(own) & wanted < key_terms(rival) & wanted:
            return kind, own, rival
    return None


def _fit(label: str, asked: frozenset[str]) -> int:
    return sum(_FIGURE_WEIGHT if re.fullmatch(r"\d{4}", term) else 1 for term in key_terms(label) & asked)


def _is_alike(place: Place, column: int, field: Field) -> bool:
    """A column of remarks is no rival to one of figures, but one that says "Custom" or "—" is."""
    cell = place.cells[column]
    return field.type == "boolean" or bool(_SHAPE.search(cell)) or len(cell.split()) <= 3


def _looser_rivals(
    place: Place, field: Field, asked: frozenset[str], named: frozenset[str], page: PageText | None
) -> Iterator[tuple[str, str, str, frozenset[str]]]:
    context = place.evidence.context
    if place.column and page:
        # What the column and the headings say holds for every row.
        wanted = (asked | named) - key_terms(f"{' '.join(place.header)} {place.evidence.heading}")
        for label in page.row_labels(context[place.row[0][0] : place.row[-1][1]]):
            if key_terms(label) <= asked | named and not key_terms(label) <= key_terms(" ".join(place.cells)):
                yield "row", place.cells[0], label, wanted
    if not place.row and not place.is_whole_quote and field.type in ("number", "money"):
        own = " ".join(place.clauses)
        for clause in clauses(context):
            rival = context[slice(*clause)]
            if not overlap(clause, place.span) and _are_parallel(own, rival):
                yield "clause", own, rival, asked


def other_plan(place: Place, field: Field, page: PageText | None) -> str | None:
    """Return the plan that a place in prose is about, where the field names another."""
    wording, evidence = _RULED_OUT.sub("", field.description), place.evidence
    plans = _plans_in(wording)
    names = plans or key_terms(" ".join(_CAPITALISED.findall(wording)))
    if place.row or not names or names & key_terms(f"{evidence.heading} {evidence.context}"):
        return None
    if plans and (other := _plans_in(evidence.context)) and not _SEVERAL_PLANS.search(evidence.context):
        return next(plan[0] for plan in _PLAN.finditer(evidence.context) if key_terms(plan[1]) & other)
    # Pricing cards: the page has a heading for the plan, beside the one that the quote is under.
    for path in page.headings_beside(place.headings) if page else ():
        if key_terms(path[-1]) and key_terms(path[-1]) <= names:
            own = place.headings[len(path) - 1 : len(path)]
            if own and len(key_terms(own[0])) == 1 and (plans or key_terms(own[0]) <= _USUAL_PLANS):
                return own[0]
    return None


def _plans_in(text: str) -> frozenset[str]:
    """Return the "Pro" of "the Pro plan", but not the "cheapest" of "Cheapest plan"."""
    names = [
        plan[1]
        for plan in _PLAN.finditer(text)
        if key_terms(plan[1]) <= _USUAL_PLANS or _CAPITALISED.match(text, plan.start())
    ]
    return key_terms(" ".join(names))


def _are_parallel(a: str, b: str) -> bool:
    """Return whether two clauses say one thing of two subjects: "input costs $3", "output costs $15"."""
    signs = [{"0" if sign.isdecimal() else sign for sign in _SHAPE.findall(text)} for text in (a, b)]
    leads = [_SHAPE.split(re.sub("^(?:and|but|while|or) ", "", text))[0].split() for text in (a, b)]
    is_short = len(leads[0]) == len(leads[1]) <= 1
    return signs[0] == signs[1] and (is_short or leads[0][-1:] == leads[1][-1:])
