"""How a quote differs in a new copy of its page."""

from __future__ import annotations

import re

from msgspec import structs

from deepresearch.audit.freshness import quote_still_stands
from deepresearch.audit.refresh.added_lines import VERSION
from deepresearch.base.prices import PRICE
from deepresearch.base.text import one_line
from deepresearch.gate.quotes import find_quote, page_text
from deepresearch.model.cell import Evidence, Source
from deepresearch.model.page import without_mark_brackets, without_sync_dates
from deepresearch.runs.run import Run
from deepresearch.tickets.page_store import intact_text

_NUMBER = r"\d[\d.,]*+"


def quote_change(run: Run, evidence: Evidence, copy: Source, earlier_text: str) -> str | None:
    """Say how a quote differs in its page's new copy, or return None if it doesn't."""
    text, url = intact_text(run, copy) or "", one_line(evidence.url, 200)
    if evidence.extraction == 1:
        evidence, text = _as_first_extracted(evidence, text, earlier_text)
    if quote_still_stands(evidence, text):
        old_text = intact_text(run, evidence) if evidence.page != copy.page else None
        words = _replacement_text(evidence, old_text, text) if old_text else None
        if not words:
            return None
        return f'The quote is still on {url}, but its earlier place now says: "{one_line(words, 300)}"'
    if match := find_quote(evidence.quote, text):
        return f'The words around the quote on {url} have changed: "{one_line(match.context, 300)}"'
    return f"The quote is no longer on {url}"


def _as_first_extracted(evidence: Evidence, text: str, earlier_text: str) -> tuple[Evidence, str]:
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


def _replacement_text(evidence: Evidence, old: str, new: str) -> str | None:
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


def _labelled_matches(pattern: re.Pattern[str], page: str) -> list[tuple[str, str]]:
    """Return the line above each match, and the match."""
    text, matches = page_text(page).text, []
    for match in pattern.finditer(text):
        end = text.rfind("\n", 0, match.start())
        if end > 0:
            start = text.rfind("\n", 0, end) + 1
            matches.append((text[start:end], match[0]))
    return matches
