"""Telling an agent why a cell is asked again: a reviewer's or a person's reason, or a change on a page."""

from __future__ import annotations

from collections.abc import Container

from deepresearch.base.text import fit_bytes, one_line
from deepresearch.model.cell import TEXT_ADDED
from deepresearch.runs.progress import ItemProgress
from deepresearch.tickets.review.differences import rejected_before
from deepresearch.web.view import quoted

REDO_REASON = "A person asked for this cell to be researched again."
_MAX_BYTES = 3000
_MIN_BYTES_EACH = 300
_ADDED_ADVICE = (
    "Where a page now says more, it is stored, and you can quote those lines without a fetch. "
    "If they change nothing, record the earlier value again with its quote."
)
_REJECTED_ADVICE = (
    "If you find nothing better and still think a reviewed value right, don't drop it: "
    'record it again, or as "uncertain" if that is refused. The table then shows that it is in doubt.'
)


def why_asked_again(progress: ItemProgress, hidden_attempts: Container[int]) -> str:
    """Return a part of the brief. `hidden_attempts` read documents that this agent must not hear of."""
    reasons, advice = {}, set()
    for name in progress.owed_fields:
        cell = progress.result.cell(name)
        is_open = cell.status == "open"
        before = cell.history[-1] if is_open and cell.history else cell
        parts = [doubt.message for doubt in before.open_doubts if doubt.code == TEXT_ADDED]
        if parts and not is_open and cell.evidence:
            parts.append(f'The earlier quote: "{one_line(cell.evidence[0].quote, 200)}"')
        reason = cell.reason if is_open else ""
        if before.attempt in hidden_attempts:
            parts, reason = [], "".join(reason.partition(REDO_REASON)[1:])
        if text := one_line(" ".join([reason, *parts])):
            reasons[name] = text
            if "now also says" in text:
                advice.add(_ADDED_ADVICE)
            if is_open and rejected_before(cell):
                advice.add(_REJECTED_ADVICE)
    if not reasons:
        return ""
    each = max(_MAX_BYTES // len(reasons), _MIN_BYTES_EACH)
    lines = "\n".join(fit_bytes(f"{name}: {text}", each) for name, text in reasons.items())
    section = f"## Why these were reopened\n{quoted(fit_bytes(lines, _MAX_BYTES))}"
    return "\n".join([section, *sorted(advice)])
