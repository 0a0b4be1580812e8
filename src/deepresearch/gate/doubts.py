"""What speaks against a cell whose quotes are real. A doubt refuses nothing: a second reader settles it.

A value has parts, such as the entries of a list, and each may stand at several places in the evidence.
A part is doubted when some rule objects to every one of its places.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from deepresearch.base.text import listed, one_line
from deepresearch.gate import signals
from deepresearch.gate.amounts import plain_digits, read_amounts
from deepresearch.gate.other_labels import better_label, other_plan
from deepresearch.gate.owners import is_only_compared, other_owner
from deepresearch.gate.page_text import PageText, marked_spans
from deepresearch.gate.places import Part, Place, is_unread, parts_of, truth_of, whole_quotes
from deepresearch.gate.terms import key_terms, overlap, spans_of, terms, wording_of
from deepresearch.gate.values import clean, figure_of
from deepresearch.model.answers import NONE, UNLIMITED
from deepresearch.model.cell import Cell, Doubt, Evidence
from deepresearch.model.plan import Field, Item

# An option that is one of these words is in many a sentence by chance.
_COMMON_OPTIONS = frozenset(terms("yes no none not other unknown both all some"))
_BARE_NAME = re.compile(r"[A-Z][\w.+#-]+(?: [A-Z][\w.+#-]*){0,2}")
# Outside a table, an icon gets a number only in a list that has two kinds of them.
_LISTED_BY_ICON = re.compile(r"(?:- )?⟦unread: icon \d[^|]*$")
_UNREAD = Doubt("unread", "The answer is in something that couldn't be read, such as an icon.")
_SHORT_CONTEXT = 160  # Characters. All of so short a passage is about one thing.


@dataclass(frozen=True)
class CellClaim:
    """A cell with one value, and what it is an answer to."""

    field: Field
    cell: Cell
    item: Item
    other_items: Sequence[Item]
    page: Callable[[Evidence], PageText | None]

    @property
    def wording(self) -> str:
        return wording_of(self.field)

    @property
    def is_plain(self) -> bool:
        """Whether the quotes should state the value, which they don't for a judgement or a sum."""
        return not (self.field.judgement or self.cell.formula)

    @property
    def affirms(self) -> bool:
        """Whether it says that the item has something: a yes, or the entries of a list."""
        is_list = bool(self.cell.counted) or (self.field.type == "list" and not _says_none(self.cell.value))
        return self.is_plain and (self.cell.value is True or is_list)


def doubts_about(claim: CellClaim) -> tuple[Doubt, ...]:
    """Return at most one doubt of each code."""
    parts = parts_of(claim.field, claim.cell)
    doubts = list(_wording_doubts(claim, parts)) if claim.is_plain else []
    for places in [part.places for part in parts if part.places] or [whole_quotes(claim.cell.evidence)]:
        by_place = [[doubt for rule in _RULES if (doubt := rule(claim, place))] for place in places]
        doubts.extend(sorted(by_place, key=len)[0])
    first = {doubt.code: doubt for doubt in reversed(doubts)}
    return tuple(Doubt(doubt.code, clean(doubt.message)) for doubt in doubts if first[doubt.code] is doubt)


def missing_caveat(cell: Cell) -> str:
    """Return the page's own words for the limit that a cell is doubted for leaving out, or else ""."""
    messages = " ".join(doubt.message for doubt in cell.open_doubts if doubt.code == "limited")
    words = signals.LIMITED.search(messages)
    if not words:
        return ""
    # "Only available on" needs the rest of its clause.
    rest = r"[^.,;:|()\n]{0,40}\b" if re.search(r" (?:on|in|for|with)$", words[0], re.IGNORECASE) else ""
    passages = "\n".join(f"{piece.context}\n{piece.heading}" for piece in cell.evidence)
    return one_line((re.search(re.escape(words[0]) + rest, passages, re.IGNORECASE) or words)[0])


def _wording_doubts(claim: CellClaim, parts: Sequence[Part]) -> Iterator[Doubt]:
    """Doubt what the value says in words that its evidence lacks."""
    field, value, evidence = claim.field, claim.cell.value, claim.cell.evidence
    absent = [part.words for part in parts if not part.places]
    if field.type == "enum":
        chosen = [part.words for part in parts]
        others = [name for name in field.options if name not in chosen and _is_named(name, chosen, evidence)]
        is_about_several = len(others) > 1 and key_terms(value) <= _COMMON_OPTIONS  # As "both" is.
        if others and absent and not is_about_several:
            yield Doubt("other_option", f"The quote names {_cited(others[0])}, and not {_cited(absent[0])}.")
        elif joined := [name for name in others if _is_joined(name, chosen, evidence)]:
            both = f"{chosen[0]} AND {joined[0]}"
            advice = f"If several options apply, the value joins them with AND or OR, as in {_cited(both)}."
            yield Doubt("other_option", f"The quote also names {_cited(joined[0])}. {advice}")
        if len(chosen) == 1 or others:
            absent = []
    elif field.type == "text":
        known = " ".join([claim.item.name, *(f"{piece.heading} {piece.context}" for piece in evidence)])
        names = [amount.name for amount in read_amounts(plain_digits(value))[0] if amount.name]
        absent = [name for name in names if not spans_of(name, f"{known} {claim.wording}")]
        # A text may be the agent's own words, but a bare name has to come from the page.
        own = key_terms(value) - _COMMON_OPTIONS
        if _BARE_NAME.fullmatch(value) and own and not own & key_terms(known) and not spans_of(value, known):
            absent = [value]
    elif field.type in ("number", "money") and value in (UNLIMITED, NONE):
        absent = [value] if parts[0].places[0].is_whole_quote else []
    if absent and not _says_none(value):
        yield Doubt("entry_not_quoted", f"No quote has {one_line(listed(list(map(_cited, absent))), 300)}.")


def _is_named(option: str, chosen: Sequence[str], evidence: Sequence[Evidence]) -> bool:
    """An option counts by the words that set it apart, and only where the quote itself has them."""
    own = key_terms(option) - _COMMON_OPTIONS - key_terms(" ".join(chosen))
    words = {term for term in own if not term[0].isdecimal()} or own  # "Apache" names Apache-2.0.
    return bool(words) and any(words <= key_terms(piece.quote) for piece in evidence)


def _is_joined(option: str, chosen: Sequence[str], evidence: Sequence[Evidence]) -> bool:
    return any(
        spans_of(f"{a} {joiner} {b}", piece.quote)
        for piece in evidence
        for name in chosen
        for a, b in ((name, option), (option, name))
        for joiner in ("and", "or")
    )


def _says_none(value: object) -> bool:
    return isinstance(value, list) and [entry.lower() for entry in value] == [NONE]


def _marked(claim: CellClaim, place: Place) -> Doubt | None:
    if is_unread(place):
        return _UNREAD
    context, asked = place.evidence.context, key_terms(claim.wording)
    if (claim.affirms or claim.cell.value is False) and _LISTED_BY_ICON.match(context):
        return Doubt("unread", "The icon before it couldn't be read, and may be a tick or a cross.")
    # A row's label is struck out to say that the whole row is.
    spans = [place.span, *(place.row[:1] if claim.affirms else [])]
    for kind, mark in marked_spans(context):
        inside, outside = context[slice(*mark)], context[: mark[0]] + context[mark[1] :]
        is_most = any(2 * overlap(mark, span) > span[1] - span[0] for span in spans)
        has_the_point = place.is_whole_quote and key_terms(inside) & asked - key_terms(outside)
        if not (is_most or (has_the_point and overlap(mark, place.span))):
            continue
        if kind == "hidden":
            return Doubt("hidden_text", "It rests on text that is hidden from a reader of the page.")
        if kind == "unread":
            return _UNREAD
        if claim.cell.value is not False:
            return Doubt("struck_out", f"It rests on text that is struck out: {_cited(inside.strip('~'))}.")
    return None


def _other_item(claim: CellClaim, place: Place) -> Doubt | None:
    # "Unlike Acme, Bolt has no SSO" does say something of Acme, but only a reader can tell what.
    if claim.affirms and is_only_compared(place, claim.item):
        return Doubt("other_item", "The sentence is about something that it compares with this item.")
    owner = other_owner(place, claim.item, claim.other_items)
    if not owner or spans_of(owner[1].name, claim.wording):
        return None
    what, other = owner
    # An entry may be another item's name, as in a list of integrations.
    if what != "page" and not place.is_whole_quote and spans_of(other.name, place.text):
        return None
    return Doubt("other_item", f"The quote's {what} is about {_cited(other.name)}, another item of the plan.")


def _other_column(claim: CellClaim, place: Place) -> Doubt | None:
    if not claim.is_plain or _other_item(claim, place):
        return None
    page = claim.page(place.evidence)
    # That another plan has something is a usual reason for a no.
    is_no = claim.cell.value is False or claim.cell.value == NONE
    if not is_no and (plan := other_plan(place, claim.field, page)):
        return Doubt("other_column", f"It is about {_cited(plan)}, and the field names another plan.")
    if claim.field.type == "list" or claim.cell.counted:
        return None
    rival = better_label(place, claim.field, (claim.item.name, *claim.item.aliases), page)
    if not rival:
        return None
    kind, own, better = rival
    problem = f"It is from the {kind} {_cited(own)}, but the {kind} {_cited(better)} fits better."
    return Doubt("other_column", problem)


def _other_figure(claim: CellClaim, place: Place) -> Doubt | None:
    """Doubt a figure whose own clause says that it is not the one asked for."""
    if (
        claim.field.type not in ("number", "money", "version", "enum")
        or place.is_whole_quote
        or not claim.is_plain
    ):
        return None
    context, around = place.evidence.context, " ".join([*place.clauses, *place.labels])
    # How a price is billed often follows it after a comma.
    around += re.split(r"[\d|]", context[place.span[1] :])[0] if "billed" in context else ""
    for asked, opposite in signals.OPPOSITES:
        is_asked = asked.search(claim.wording) and not opposite.search(claim.wording)
        if is_asked and not asked.search(around) and (word := opposite.search(around)):
            return Doubt("other_figure", f"It stands with {_cited(word[0])}, unlike the field.")
    is_replaced = any(words.end() == place.span[0] for words in signals.REPLACED.finditer(context))
    if is_replaced and not signals.PAST.search(claim.wording):
        return Doubt("not_current", "The quote gives this as an earlier value.")
    return None


def _lost_sign(claim: CellClaim, place: Place) -> Doubt | None:
    value = claim.cell.value
    is_figure = claim.field.type in ("number", "money") and not isinstance(value, str)
    if not (is_figure and claim.is_plain and figure_of(value) > 0):
        return None
    amounts = read_amounts(plain_digits(place.evidence.context))[0]
    if any(amount.brackets and amount.start == place.span[0] for amount in amounts):
        return Doubt("negative", "The figure is in brackets, which in accounts mean that it is negative.")
    return None


def _negated(claim: CellClaim, place: Place) -> Doubt | None:
    value, is_cell = claim.cell.value, place.row and not place.is_whole_quote
    if claim.field.type == "boolean" and claim.is_plain:
        is_signed = is_cell or signals.TICK.match(place.evidence.context)
        stated = truth_of(place.text if is_cell else place.evidence.context) if is_signed else None
        # "No" in the row "Card required" is a yes to "Works without a card?".
        if stated is (not value) and not _is_negative(claim.wording):
            return Doubt("negated", f"The page's answer there is {'yes' if stated else 'no'}.")
        if value and is_cell and not place.text.strip():
            return Doubt("negated", "The table's cell is empty.")
    is_option = claim.field.type == "enum" and claim.is_plain and not place.is_whole_quote
    if not (claim.affirms or is_option) or _is_negative(f"{claim.wording} {value if is_option else ''}"):
        return None
    if denial := _denial(claim, place, with_headings=not is_option):
        return Doubt("negated", f"It rests on a negation: {_cited(denial)}.")
    if value is True and place.evidence.context.endswith("?"):
        return Doubt("negated", "The quote asks the question, and doesn't have its answer.")
    return None


def _is_negative(wording: str) -> bool:
    wording = re.sub(r"\b(?:or not|yes (?:or|/) no|yes/no)\b", "", wording, flags=re.IGNORECASE)
    return bool(signals.NOT.search(wording) or signals.WITHOUT.search(wording))


def _denial(claim: CellClaim, place: Place, *, with_headings: bool) -> str | None:
    about = key_terms(claim.wording if claim.field.type == "boolean" else place.text)
    about -= key_terms(claim.item.name)
    for clause in _clauses_on_the_point(claim, place):
        # An entry such as "no streaming" is itself a negation.
        if claim.field.type == "list" and _is_negative(place.text):
            return None
        without = signals.WITHOUT.search(clause)
        if without and about & set(terms(clause[without.end() :])[:3]):
            return clause
        stated = signals.CONDITION.sub("", clause)
        if signals.NOT.search(stated) or signals.CROSS.search(clause) or signals.PLAIN_NO.match(clause):
            return clause
    if claim.field.type != "boolean" and set(map(truth_of, place.cells_it_labels)) == {False}:
        return f"{place.text}: {place.cells_it_labels[0]}"
    for heading in place.headings[-1:] if with_headings else ():
        is_bare_name = len(place.evidence.context.split()) <= 6 and not place.row
        if not heading.endswith("?") and (
            signals.NOT.search(heading) or (is_bare_name and signals.MISSING.search(heading))
        ):
            return heading
    return None


def _clauses_on_the_point(claim: CellClaim, place: Place) -> list[str]:
    """Return the clauses of a place. Of a long quote, keep those that share most words with the field."""
    clauses = place.clauses
    if not place.is_whole_quote:
        return clauses
    asked = key_terms(claim.wording) - key_terms(claim.item.name)
    shared = [len(key_terms(clause) & asked) for clause in clauses]
    # A short clause, such as "No." or "but not yet", is about its neighbour.
    return [
        clause
        for clause, count in zip(clauses, shared, strict=True)
        if count == max(shared) or len(key_terms(clause)) <= 1 or clause.startswith(("but ", "though "))
    ]


def _not_current(claim: CellClaim, place: Place) -> Doubt | None:
    for words in (signals.NOT_YET, signals.NO_LONGER):
        if found := _qualifier(claim, place, words):
            return Doubt("not_current", f"It may not hold today, since {found}.")
    return None


def _limited(claim: CellClaim, place: Place) -> Doubt | None:
    found = not claim.cell.caveat and claim.cell.value is True and _qualifier(claim, place, signals.LIMITED)
    return Doubt("limited", f'It has no "caveat", though {found}.') if found else None


def _qualifier(claim: CellClaim, place: Place, words: re.Pattern[str]) -> str | None:
    """Say where such words qualify a yes or an entry, unless they are what the field asks about."""
    if not claim.affirms or words.search(claim.wording):
        return None
    context = place.evidence.context
    if place.row:
        remarks = [cell for label, cell in zip(place.header, place.cells, strict=True) if _is_status(label)]
        near = [*place.clauses, *place.labels, *remarks]
    elif claim.cell.value is True and len(context) <= _SHORT_CONTEXT:
        near = [context]
    else:
        near = _clauses_on_the_point(claim, place)
    for where, texts in (("the passage says", near), ("its heading says", reversed(place.headings))):
        for text in texts:
            if word := words.search(text):
                return f"{where} {_cited(word[0])}"
    return None


def _is_status(label: str) -> bool:
    return label.lower() in ("", "status", "state", "notes", "note", "availability")


def _cited(text: str) -> str:
    return f'"{one_line(text, 80)}"'


_RULES = (_marked, _other_item, _other_column, _other_figure, _lost_sign, _negated, _not_current, _limited)
