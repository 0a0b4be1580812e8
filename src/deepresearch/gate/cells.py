"""Deciding what becomes of a cell that an agent records: its quotes first, and then its value."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, cast

from msgspec import structs

from deepresearch.base.errors import Refused
from deepresearch.base.text import one_line
from deepresearch.base.urls import is_purl
from deepresearch.gate.doubts import CellClaim, doubts_about
from deepresearch.gate.formula import check_formula
from deepresearch.gate.matching import check_address, check_figures, original_of
from deepresearch.gate.owners import ItemIndex
from deepresearch.gate.page_text import PageText, without_unread
from deepresearch.gate.places import is_unread, whole_quotes
from deepresearch.gate.quotes import (
    ELLIPSIS,
    MAX_QUOTE,
    as_page_text,
    find_all,
    find_quote,
    nearest_passage,
    page_text,
    same_words,
)
from deepresearch.gate.terms import spans_of, terms
from deepresearch.gate.values import MAX_URL, clean, in_field_unit, shown, typed
from deepresearch.model.cell import GAP_REASONS, Candidate, Cell, Doubt, Evidence, Source
from deepresearch.model.plan import Field, Item
from deepresearch.model.sites import is_allowed

_MAX_QUOTES = 50
_MAX_PLACES = 20
_MAX_OTHER_PAGES = 30
_MAX_NOTE = 4000
_MAX_CAVEAT = 120
_MAX_CANDIDATES = 10
_MAX_ASSUMPTIONS = 20
_MAX_RETRIES = 40
_MAX_DOUBTED_PLACES = 5
_EVIDENCE_SHAPE = '"evidence": [{"url": "the page that you fetched", "quote": "its exact words"}]'
_CELL_SHAPE = '{"value": …, "evidence": [{"url": …, "quote": …}]}'
Submitted = Mapping[str, object]


@dataclass(frozen=True)
class CheckContext:
    """What the program knows about an item, and an agent can't change."""

    item_names: tuple[str, ...]
    page: Callable[[str], tuple[Source, str] | None]  # A stored page and its text, by address.
    sites: tuple[str, ...] | None  # Those that the field allows, or None for any.
    gap_reasons: tuple[str, ...]  # Those that the ledger supports, best first.
    known_urls: tuple[str, ...] = ()  # The stored pages.
    linked_urls: tuple[str, ...] = ()  # What the stored pages link to.
    item: Item | None = None
    planned: ItemIndex | None = None  # All the items of the plan.


def check_cell(field: Field, submitted: object, context: CheckContext) -> Cell:
    """Return the cell to store for any JSON value, or raise Refused and say how to fix it."""
    if not isinstance(submitted, dict):
        raise Refused("no_evidence", f"A cell is an object, not {shown(submitted)}. Send {_CELL_SHAPE}.")
    status = submitted.get("status") or ("disputed" if submitted.get("candidates") else "answered")
    name = "_".join(status.lower().replace("-", " ").split()) if isinstance(status, str) else ""
    if name not in _CHECKS_BY_STATUS:
        fix = f"Use one of {', '.join(_CHECKS_BY_STATUS)}, or leave the field out to keep it open."
        raise Refused("bad_status", f"An agent can't record the status {shown(status)}. {fix}")
    try:
        return _CHECKS_BY_STATUS[name](field, submitted, context)
    except Refused as refusal:  # A message repeats words from the plan, the agent and the page.
        raise Refused(refusal.code, clean(refusal.message)) from None


def recheck_cell(field: Field, cell: Cell, item_names: Sequence[str]) -> None:
    """Redo a stored cell's type, figures and formula, or raise Refused. Quotes are checked apart."""
    if cell.status == "disputed":
        for candidate in cell.candidates:
            value = typed(field, candidate.value)
            _check_value(field, Cell(status="answered", value=value, evidence=candidate.evidence), item_names)
        _check_disagreement(cell.candidates)
    elif cell.status in ("answered", "inferred"):
        if cell.status == "inferred" and not (cell.formula or cell.reasoning or cell.counted):
            raise _no_reasoning(field)
        _check_value(field, structs.replace(cell, value=typed(field, cell.value)), item_names)


def check_quotes(evidence: object, context: CheckContext) -> tuple[Evidence, ...]:
    """Check every quote against its page, or raise Refused."""
    return tuple(dict.fromkeys(places[0] for places in _locate_quotes(evidence, context)))


def _answered_cell(field: Field, submitted: Submitted, context: CheckContext) -> Cell:
    """Check a quoted, a counted, a judged or a computed value."""
    counted = _counted_entries(field, submitted)
    formula, reasoning = _text_under(submitted, "formula"), _text_under(submitted, "reasoning")
    inferred = field.judgement or str(submitted.get("status")).strip().lower() == "inferred"
    value = len(counted) if counted else _typed_value(field, submitted)
    cell = Cell(
        status="inferred" if inferred or formula else "answered",
        value=value,
        counted=counted,
        caveat=_caveat(submitted),
        note=_text_under(submitted, "note"),
        reasoning=reasoning,
        formula="" if counted else formula,
        assumptions=_assumptions(submitted.get("assumptions")) if formula and not counted else {},
    )
    places = _locate_quotes(submitted.get("evidence"), context)
    if inferred and not (formula or reasoning or counted):
        raise _no_reasoning(field)
    cell = _with_best_evidence(field, cell, places, context)
    if field.type == "money" and cell.status == "answered" and (price := in_field_unit(field, value))[1]:
        with suppress(Refused):  # A price stays as it was sent unless the quote states its period.
            return _with_evidence(field, structs.replace(cell, value=price[0]), cell.evidence, context)
    return cell


def _disputed_cell(field: Field, submitted: Submitted, context: CheckContext) -> Cell:
    given = submitted.get("candidates")
    if not isinstance(given, list) or not 2 <= len(given) <= _MAX_CANDIDATES:
        problem = f'A disputed cell needs 2 to {_MAX_CANDIDATES} "candidates", each as {_CELL_SHAPE}.'
        raise Refused("bad_candidates", problem)
    cells = [_candidate(field, number, entry, context) for number, entry in enumerate(given, 1)]
    candidates = tuple(Candidate(cell.value, cell.evidence) for cell in cells)
    _check_disagreement(candidates)
    return Cell(
        status="disputed",
        candidates=candidates,
        caveat=_caveat(submitted),
        doubts=tuple(
            Doubt(doubt.code, f"Candidate {number}: {doubt.message}")
            for number, cell in enumerate(cells, 1)
            for doubt in cell.doubts
        ),
        note=_text_under(submitted, "note"),
        reasoning=_text_under(submitted, "reasoning"),
    )


def _candidate(field: Field, number: int, given: object, context: CheckContext) -> Cell:
    if not isinstance(given, dict):
        raise Refused("bad_candidates", f"Candidate {number} is not an object. Send {_CELL_SHAPE}.")
    try:
        cell = Cell(status="answered", value=_typed_value(field, given))
        return _with_best_evidence(field, cell, _locate_quotes(given.get("evidence"), context), context)
    except Refused as refusal:
        raise Refused(refusal.code, f"Candidate {number}: {refusal.message}") from None


def _check_disagreement(candidates: Sequence[Candidate]) -> None:
    values = [candidate.value for candidate in candidates]
    values = [sorted(value, key=str) if isinstance(value, list) else value for value in values]
    if all(value == values[0] or same_words(str(value), str(values[0])) for value in values[1:]):
        fix = "Record that value once, with all of its quotes."
        raise Refused("bad_candidates", f"The candidates agree, so nothing is disputed. {fix}")


def _uncertain_cell(field: Field, submitted: Submitted, context: CheckContext) -> Cell:
    value, given = _typed_value(field, submitted), submitted.get("evidence")
    checked: list[Evidence] = []
    for piece in given[:_MAX_QUOTES] if isinstance(given, list) else [given]:
        with suppress(Refused):  # The value claims no proof, so a quote that fails is only left out.
            checked += check_quotes([piece], context)
    return Cell(
        status="uncertain",
        value=value,
        evidence=tuple(checked),
        caveat=_caveat(submitted),
        note=_text_under(submitted, "note"),
        reasoning=_text_under(submitted, "reasoning"),
    )


def _not_found_cell(field: Field, submitted: Submitted, context: CheckContext) -> Cell:
    if not context.gap_reasons:
        fix = "Search for it first. If searching is down, leave the field out, and it stays open."
        raise Refused(
            "no_gap_reason", f'The ledger shows no search, block or spent budget for "{field.name}". {fix}'
        )
    given_reason, note = _text_under(submitted, "reason"), _text_under(submitted, "note")
    reason = given_reason.lower().replace(" ", "_") or context.gap_reasons[0]
    # A sentence is a note, whichever key it came under.
    if " " in given_reason and reason not in GAP_REASONS:
        reason, note = context.gap_reasons[0], f"{given_reason} {note}".strip()
    if reason not in context.gap_reasons:
        fix = f'Use {" or ".join(context.gap_reasons)}, and put your own words in "note".'
        raise Refused("no_gap_reason", f"The ledger doesn't support the reason {shown(reason)}. {fix}")
    return Cell(status="not_found", reason=reason, note=note)


def _not_applicable_cell(field: Field, submitted: Submitted, context: CheckContext) -> Cell:
    note = (
        _text_under(submitted, "note")
        or _text_under(submitted, "reason")
        or _text_under(submitted, "reasoning")
    )
    if not note:
        raise Refused("no_note", f'Add a "note" that says why "{field.name}" doesn\'t apply to this item.')
    given = submitted.get("evidence")
    return Cell(status="not_applicable", note=note, evidence=check_quotes(given, context) if given else ())


def _locate_quotes(evidence: object, context: CheckContext) -> list[list[Evidence]]:
    """Return, for each quote, the first few places where its page contains it."""
    pieces = [evidence] if isinstance(evidence, dict) else evidence
    if not isinstance(pieces, list | tuple) or not pieces:
        raise Refused(
            "no_evidence", f'Add {_EVIDENCE_SHAPE}. A value with no quote takes "status": "uncertain".'
        )
    if len(pieces) > _MAX_QUOTES:
        raise Refused("too_long", f"A cell has at most {_MAX_QUOTES} quotes. Keep the best.")
    return [_locate_quote(piece, context) for piece in pieces]


def _locate_quote(piece: object, context: CheckContext) -> list[Evidence]:
    url, quote = (piece.get("url"), piece.get("quote")) if isinstance(piece, dict) else (None, None)
    if not isinstance(url, str) or not isinstance(quote, str) or not url.strip() or not quote.strip():
        raise Refused(
            "no_evidence", f"Each piece of evidence needs an address and a quote: {_EVIDENCE_SHAPE}."
        )
    if len(quote) > MAX_QUOTE:
        fix = "Quote only the words that give the answer."
        raise Refused("too_long", f"A quote has at most {MAX_QUOTE:,} characters. {fix}")
    url = clean(url)[:MAX_URL]
    stored = context.page(url)
    if not stored:
        fix = (
            _fix_by_other_page(quote, url, context)
            or "Fetch it, then quote it. A search snippet proves nothing."
        )
        raise Refused("page_not_fetched", f"{one_line(url, 200)} was not fetched in this run. {fix}")
    source, text = stored
    if not is_allowed(context.sites, source.url):
        sites = ", ".join(context.sites or ()) or "the item's own sites, and outline.yaml gives it none"
        problem = f"{one_line(source.url, 200)} can't answer this field, which allows only {sites}."
        raise Refused("source_not_allowed", f'{problem} Quote a page there, or use "status": "uncertain".')
    # A package's record and its own page share an address, which may be cited for either.
    records = filter(None, map(context.page, filter(is_purl, context.known_urls)))
    for copy, words in chain([stored], (record for record in records if record[0].url == source.url)):
        if matches := dict.fromkeys(islice(find_all(quote, words), _MAX_PLACES)):
            return [Evidence(**structs.asdict(copy), **vars(match)) for match in matches]
    fix = _fix_by_other_page(quote, url, context) or _how_to_fix_quote(quote, text, source.title)
    raise Refused("quote_not_found", f"{shown(quote)} is not on {one_line(source.url, 200)}. {fix}")


def _fix_by_other_page(quote: str, url: str, context: CheckContext) -> str | None:
    for other in context.known_urls[-_MAX_OTHER_PAGES:]:
        stored = context.page(other) if other != url else None
        if stored and find_quote(quote, stored[1]):
            return f"The quote is on {one_line(other, 300)}: cite that address."
    return None


def _how_to_fix_quote(quote: str, text: str, title: str) -> str:
    parts = [part for part in ELLIPSIS.split(quote) if part.strip()]
    if 1 < len(parts) <= _MAX_QUOTES and all(find_quote(part, text) for part in parts):
        rule = "An ellipsis skips words only forwards, within one paragraph or table row."
        return f"{rule} Give each part as its own quote."
    rule = "Copy whole words and numbers exactly."
    if find_quote(quote, title):
        rule = "That is from its title, and only its text can be quoted."
    if passage := nearest_passage(quote, text):
        return f"{rule} The nearest is {as_page_text(passage)}"
    return f"{rule} Nothing on the page is like it, so read the page again."


def _typed_value(field: Field, submitted: Submitted) -> Any:
    if submitted.get("value") is None:
        fix = f'Send {_CELL_SHAPE}, or "status": "not_found" if you looked and found none.'
        raise Refused("wrong_type", f'"{field.name}" has no "value". {fix}')
    value = submitted["value"]
    return in_field_unit(field, value)[0] if field.type == "number" else typed(field, value)


def _counted_entries(field: Field, submitted: Submitted) -> tuple[str, ...]:
    """Return the entries that were sent for a number, as its value or beside it under "counted"."""
    value = submitted.get("value")
    given = value if isinstance(value, list) else submitted.get("counted")
    if field.type != "number" or given is None:
        return ()
    if not isinstance(given, list) or not given or not all(isinstance(entry, str) for entry in given):
        shape = 'A count takes the quoted names, as in ["a", "b"]. Where the page says there are none'
        raise Refused("wrong_type", f'{shape}, record "none".')
    entries = cast("list[str]", typed(Field(field.name, type="list"), given))
    distinct = tuple({terms(entry): entry for entry in entries}.values())
    if value is not None and value is not given and typed(field, value) != len(distinct):
        raise Refused("wrong_sum", f"There are {len(distinct)} different entries, not {shown(value)}.")
    return distinct


def _check_value(
    field: Field,
    cell: Cell,
    names: Sequence[str],
    is_sound: Callable[[Sequence[Evidence]], bool] = lambda evidence: True,
) -> None:
    """Raise Refused unless a cell's own evidence gives its value."""
    if not cell.evidence:
        raise Refused("no_evidence", f'"{field.name}" has a value and no quote. Research it again.')
    if all(map(is_unread, whole_quotes(cell.evidence))):
        fix = 'Find the answer in words elsewhere, or use "status": "uncertain".'
        raise Refused("value_not_in_quote", f"A mark for something unread proves nothing. {fix}")
    if cell.counted:
        _check_count(cell)
    elif cell.formula:
        check_formula(field, cell.value, cell.formula, cell.assumptions, cell.evidence)
    elif not field.judgement:
        check_figures(field, cell.value, cell.evidence, names, is_sound)


def _check_count(cell: Cell) -> None:
    if cell.value != len(cell.counted):
        raise Refused("wrong_sum", f"There are {len(cell.counted)} entries, not {shown(cell.value)}.")
    quotes = "\n".join(piece.quote for piece in cell.evidence)
    if absent := [shown(entry) for entry in cell.counted if not spans_of(entry, without_unread(quotes))]:
        fix = "Count only what the quotes list, and spell each entry as they do."
        raise Refused("value_not_in_quote", f"No quote contains {one_line(', '.join(absent), 400)}. {fix}")


def _with_best_evidence(
    field: Field, cell: Cell, places: list[list[Evidence]], context: CheckContext
) -> Cell:
    """Take each quote's first place on its page or, where that is refused or doubted, a better one."""
    first = [matches[0] for matches in places]
    others = [
        [*first[:at], other, *first[at + 1 :]] for at, matches in enumerate(places) for other in matches[1:]
    ]
    doubted, refusals = [], []
    for choice in [first, *others[: _MAX_RETRIES // len(first)]]:
        try:
            checked = _with_evidence(field, cell, tuple(dict.fromkeys(choice)), context)
        except Refused as refusal:
            refusals.append(refusal)
            continue
        if not checked.doubts:
            return checked
        doubted.append(checked)
        if len(doubted) == _MAX_DOUBTED_PLACES:
            break
    if not doubted:
        raise refusals[0]
    return doubted[0]


def _with_evidence(field: Field, cell: Cell, evidence: tuple[Evidence, ...], context: CheckContext) -> Cell:
    def page_of(piece: Evidence) -> PageText | None:
        stored = context.page(piece.url)
        return page_text(stored[1]) if stored else None

    def doubts(quotes: Sequence[Evidence]) -> tuple[Doubt, ...]:
        item = context.item or Item("", context.item_names[0], aliases=context.item_names[1:])
        quoted = structs.replace(cell, evidence=tuple(quotes))
        others = context.planned.others_near(quotes, item) if context.planned else []
        return doubts_about(CellClaim(field, quoted, item, others, page_of))

    if field.type == "url" and not (field.judgement or cell.formula or context.page(cell.value)):
        check_address(cell.value, evidence, (*context.known_urls, *context.linked_urls))
    cell = structs.replace(cell, evidence=evidence)
    _check_value(field, cell, context.item_names, lambda quotes: not doubts(quotes))
    original = "" if cell.counted or cell.formula else original_of(field, cell.value, evidence)
    return structs.replace(cell, original=original, doubts=doubts(evidence))


def _no_reasoning(field: Field) -> Refused:
    other = "" if field.judgement else ', or a "formula" if you computed it'
    return Refused("no_reasoning", f'Add "reasoning" that leads from the quotes to "{field.name}"{other}.')


def _text_under(submitted: Submitted, key: str) -> str:
    text = submitted.get(key)
    if text is not None and not isinstance(text, str):
        raise Refused("wrong_type", f'"{key}" takes text, not {shown(text)}.')
    if text and len(text) > _MAX_NOTE:
        raise Refused("too_long", f'"{key}" has at most {_MAX_NOTE:,} characters. Shorten it.')
    return clean(text or "")


def _caveat(submitted: Submitted) -> str:
    caveat = one_line(_text_under(submitted, "caveat"))
    if len(caveat) > _MAX_CAVEAT:
        fix = 'Keep a few words, such as "Enterprise only", and put the rest in "note".'
        raise Refused("too_long", f'"caveat" has at most {_MAX_CAVEAT} characters. {fix}')
    return caveat


def _assumptions(given: object) -> dict[str, str]:
    given = given or {}
    if isinstance(given, dict) and len(given) <= _MAX_ASSUMPTIONS and all(len(key) <= 40 for key in given):
        assumptions = {clean(key): _text_under(given, key) for key in given if isinstance(given[key], str)}
        if len(assumptions) == len(given) and all(assumptions.values()):
            return assumptions
    shape = '{"730": "hours in a month"}'
    raise Refused("bad_formula", f'"assumptions" explains up to {_MAX_ASSUMPTIONS} figures, as in {shape}.')


_CHECKS_BY_STATUS: dict[str, Callable[[Field, Submitted, CheckContext], Cell]] = {
    "answered": _answered_cell,
    "inferred": _answered_cell,
    "disputed": _disputed_cell,
    "uncertain": _uncertain_cell,
    "not_found": _not_found_cell,
    "not_applicable": _not_applicable_cell,
}
