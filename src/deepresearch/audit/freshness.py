"""Whether a stored cell still stands: its quotes on a page, and its age."""

from __future__ import annotations

import re
from datetime import timedelta

from msgspec import structs

from deepresearch.audit.added_lines import VERSION
from deepresearch.base.clock import age, parse_span
from deepresearch.base.prices import PRICE
from deepresearch.gate.quotes import find_all, page_text, same_words
from deepresearch.model.cell import Cell, Evidence
from deepresearch.model.page import without_mark_brackets, without_sync_dates
from deepresearch.model.plan import Field

# An item's place in a numbered list, and a closing full stop, say nothing about the fact.
_NUMBERING_OR_STOP = re.compile(r"\A\d{1,3}[.)] |[.。]\Z")
_NUMBER = r"\d[\d.,]*+"


def quote_still_stands(evidence: Evidence, text: str) -> bool:
    """Return whether a page contains the quote, at any of its places, in the context that was stored."""
    quote, context, text = map(without_sync_dates, (evidence.quote, evidence.context, text))
    return any(_same_context(match.context, context) for match in find_all(quote, text))


def in_earlier_terms(evidence: Evidence, text: str, earlier_text: str) -> tuple[Evidence, str]:
    """Return evidence from version 1 of the extraction, and the text of a new copy to look for it in.

    That is version 1's text of the new copy, unless only today's has the quote as it stood.
    """
    # Version 1 kept a page's own ⟦ and ⟧.
    quote, context = map(without_mark_brackets, (evidence.quote, evidence.context))
    evidence = structs.replace(evidence, quote=quote, context=context)
    if earlier_text and (
        quote_still_stands(evidence, earlier_text) or not quote_still_stands(evidence, text)
    ):
        return evidence, earlier_text
    return evidence, text


def replacement_text(evidence: Evidence, old: str, new: str) -> str | None:
    """Return the words that took a context's place with other figures, if the context moved elsewhere.

    "$25 a month" is still on a page whose Starter plan now costs $15 and whose Pro plan costs $25.
    A place is known by the line above it.
    """
    context, old, new = map(without_sync_dates, (evidence.context, old, new))
    parts = re.split(_NUMBER, context)
    if len(parts) < 2 or not any(map(str.isalpha, context)):
        return None
    any_figures = re.compile(r"(?<![\d.,])" + _NUMBER.join(map(re.escape, parts)))
    before, now = _labelled_matches(any_figures, old), _labelled_matches(any_figures, new)
    # In a series of similar lines, the one above is a neighbour and not a label.
    labels = {above for above, words in before if words == context and not any_figures.search(above)}
    if any(above in labels or any_figures.search(above) for above, words in now if words == context):
        return None
    # A changelog that gains a release keeps the earlier ones. That is added text, and nothing has moved.
    is_release = VERSION.search(context) and not PRICE.search(context)
    if is_release and {words for _, words in before} < {words for _, words in now}:
        return None
    return next((words for above, words in now if above in labels), None)


def unchecked_for(cell: Cell) -> timedelta | None:
    """Return the time since a cell's oldest source was last seen, or None where nothing says."""
    if cell.confirmed_at:
        return age(cell.confirmed_at)
    seen = [evidence.archived_at or evidence.fetched_at for evidence in cell.all_evidence] or [
        cell.recorded_at
    ]
    return max(map(age, seen)) if all(seen) else None


def has_expired(field: Field, cell: Cell) -> bool:
    """A confirmation doesn't count here: "the latest is 1.18" stays on its page after 1.20 ships."""
    if not field.max_age or not cell.recorded_at or cell.status in ("open", "corrected"):
        return False
    return age(cell.recorded_at) >= parse_span(field.max_age)


def _same_context(a: str, b: str) -> bool:
    if a == b:
        return True
    # The gate reads past Markdown's marks, but words that have been struck out no longer stand.
    if a.count("~~") != b.count("~~"):
        return False
    if "|" not in a or "|" not in b:
        return same_words(_NUMBERING_OR_STOP.sub("", a), _NUMBERING_OR_STOP.sub("", b))
    # In a table the bars are not typography: a tick that moves to the next column says something else.
    ours, theirs = a.split("|"), b.split("|")
    return len(ours) == len(theirs) and all(map(same_words, ours, theirs))


def _labelled_matches(pattern: re.Pattern[str], page: str) -> list[tuple[str, str]]:
    """Return the line above each match, and the match."""
    text, matches = page_text(page).text, []
    for match in pattern.finditer(text):
        end = text.rfind("\n", 0, match.start())
        if end > 0:
            start = text.rfind("\n", 0, end) + 1
            matches.append((text[start:end], match[0]))
    return matches
