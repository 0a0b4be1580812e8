"""Whether a stored cell still stands: its quotes on a page, and its age."""

from __future__ import annotations

import re
from datetime import timedelta

from deepresearch.base.clock import age, parse_span
from deepresearch.gate.quotes import find_all, same_words
from deepresearch.model.cell import Cell, Evidence
from deepresearch.model.page import without_sync_dates
from deepresearch.model.plan import Field

# An item's place in a numbered list, and a closing full stop, say nothing about the fact.
_NUMBERING_OR_STOP = re.compile(r"\A\d{1,3}[.)] |[.。]\Z")


def quote_still_stands(evidence: Evidence, text: str) -> bool:
    """Return whether a page contains the quote, at any of its places, in the context that was stored."""
    quote, context, text = map(without_sync_dates, (evidence.quote, evidence.context, text))
    return any(_same_context(match.context, context) for match in find_all(quote, text))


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
