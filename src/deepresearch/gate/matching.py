"""Checking that the quotes contain a typed value's figures."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import structs

from deepresearch.base.errors import Refused
from deepresearch.base.text import one_line
from deepresearch.base.urls import host_of, path_of, url_key
from deepresearch.gate import signals
from deepresearch.gate.dates import PartialDate
from deepresearch.gate.figures import (
    ABSENT,
    Objection,
    QuotedFigures,
    figures_in_names,
    quoted_in,
    versions_in,
)
from deepresearch.gate.quoted_number import QuotedNumber
from deepresearch.gate.quotes import as_page_text, find_quote
from deepresearch.model.cell import Evidence
from deepresearch.model.field_types import FunctionsByType, field_type
from deepresearch.model.plan import Field

_MAX_WIDENED = 5
_ADDRESS = re.compile(r"[^\s<>\"'`|()\[\]，。“”]+")
Missing = dict[str, Objection]  # By each figure, as a message names it.
# Each returns the figures of a value that the quotes don't contain. Its last argument is the item's names.
_FIGURE_CHECKS = FunctionsByType[Callable[[Field, Any, QuotedFigures, Sequence[str]], Missing]]()


def check_figures(
    field: Field,
    value: Any,
    evidence: Sequence[Evidence],
    names: Sequence[str],
    is_sound: Callable[[Sequence[Evidence]], bool] = lambda evidence: True,
) -> None:
    """Raise Refused with the code `value_not_in_quote` unless the quotes contain the value's figures.

    The refusal suggests longer quotes only where `is_sound` finds nothing wrong with them.
    """
    if not field_type(field.type).has_figures:
        return
    missing = _FIGURE_CHECKS[field.type](field, value, quoted_in(evidence), names)
    if missing:
        figures = [f"{figure} ({why.reason})" if why.reason else figure for figure, why in missing.items()]
        fix = _longer_quote(field, value, evidence, names, is_sound) or _advice(field, evidence, missing)
        raise Refused("value_not_in_quote", f"No quote contains {one_line('; '.join(figures), 400)}. {fix}")


def original_of(field: Field, value: Any, evidence: Sequence[Evidence]) -> str:
    """Return what the quotes say, where the value is that in another unit or period."""
    is_figure = field_type(field.type).compared_as == "amount" and not isinstance(value, str)
    return QuotedNumber(field, value, quoted_in(evidence)).original if is_figure else ""


def check_address(url: str, evidence: Sequence[Evidence], seen: Sequence[str]) -> None:
    """Refuse an address unless it was `seen`, stands in a quote, or is the home page of one that does."""
    written = [word.rstrip(".,;:!?") for piece in evidence for word in _ADDRESS.findall(piece.quote)]
    known = [*seen, *(piece.url for piece in evidence), *(word for word in written if "." in word)]
    is_home = url_key(url) == host_of(url) and not path_of(url)
    if not any(url_key(url) == (host_of(address) if is_home else url_key(address)) for address in known):
        fix = "Fetch it first, or quote the words that spell it out."
        raise Refused("value_not_in_quote", f"{url} is neither a page that you fetched nor in a quote. {fix}")


@_FIGURE_CHECKS.register("text")
def _missing_from_text(field: Field, value: Any, quoted: QuotedFigures, names: Sequence[str]) -> Missing:
    texts = value if isinstance(value, list) else [value]
    return {figure: why for text in texts for figure, why in quoted.missing(text, names).items()}


@_FIGURE_CHECKS.register("money")
@_FIGURE_CHECKS.register("number")
def _missing_amount(field: Field, value: Any, quoted: QuotedFigures, names: Sequence[str]) -> Missing:
    if isinstance(value, str):
        # There are too many ways to say it, so only a quote that gives a figure instead is refused.
        words = signals.IN_PLACE_OF_A_FIGURE[value]
        is_said = any(words.search(passage.text) for passage in quoted.passages)
        has_figure = any(
            amount.certain and any(amount.values) and not amount.name for amount in quoted.amounts
        )
        return {f'"{value}"': Objection("the quote gives a figure")} if has_figure and not is_said else {}
    objection = QuotedNumber(field, value, quoted).objection
    if objection is None:
        return {}
    if field.type == "money":
        per = f" per {value['per']}" if "per" in value else ""
        return {f"{value['amount']} {value['currency']}{per}": objection}
    # The item's name may stand in for a quote, but never against one.
    if not quoted.amounts and QuotedNumber(field, value, figures_in_names(tuple(names))).amounts:
        return {}
    return {f"{value} {field.unit}".strip(): objection}


@_FIGURE_CHECKS.register("date")
def _missing_date(field: Field, value: Any, quoted: QuotedFigures, names: Sequence[str]) -> Missing:
    claim = PartialDate.from_iso(value)
    return {} if any(day.includes(claim) for day in quoted.days) else {f"the date {value}": ABSENT}


@_FIGURE_CHECKS.register("version")
def _missing_versions(field: Field, value: Any, quoted: QuotedFigures, names: Sequence[str]) -> Missing:
    claimed, known = versions_in(value), list(quoted.versions)
    if len(claimed) > 1 or not known:
        known += figures_in_names(tuple(names)).versions
    return {f"the version {version}": ABSENT for version in claimed if version not in known}


def _longer_quote(
    field: Field,
    value: Any,
    evidence: Sequence[Evidence],
    names: Sequence[str],
    is_sound: Callable[[Sequence[Evidence]], bool],
) -> str | None:
    """Show the sentence or row that contains a missing figure."""
    check = _FIGURE_CHECKS[field.type]
    missing = check(field, value, quoted_in(evidence), names)
    for at, piece in enumerate(evidence[:_MAX_WIDENED]):
        longer = structs.replace(piece, quote=_context_without_header(piece))
        widened = [*evidence[:at], longer, *evidence[at + 1 :]]
        if len(check(field, value, quoted_in(widened), names)) < len(missing) and is_sound(widened):
            lead = "The quote leaves it out. If that figure is what the field asks for, quote more of"
            return f"{lead} {as_page_text(longer.quote)}"
    return None


def _advice(field: Field, evidence: Sequence[Evidence], missing: Missing) -> str:
    """Lead to a value that fits the evidence, and never to evidence that fits the value."""
    advice = [field_type(field.type).advice]
    reasons = " ".join(why.reason or "" for why in missing.values())
    if field.type == "number" and field.unit and "the quote gives it" in reasons:
        advice.append('Send the figure with the page\'s unit, as in "2 GB", and the program converts it.')
    elif field.type == "number":
        advice.append('For a count, send the quoted entries as the value, as in ["a", "b"].')
    if field_type(field.type).compared_as == "amount":
        advice.append('For a sum, add "formula" and "assumptions".')
    if field.type in ("version", "date"):
        advice.append("If the heading above these words gives it, add that heading as a second quote.")
    advice.append("Don't look for other words that merely have the figure.")
    if len(evidence) == 1:
        advice.append(f"The quote is from {as_page_text(_context_without_header(evidence[0]))}")
    return " ".join(advice)


def _context_without_header(piece: Evidence) -> str:
    """Return a context without a table's header, which is apart from its row on the page."""
    header, _, rows = piece.context.partition("\n")
    return rows if "|" in header and find_quote(piece.quote, rows) else piece.context or piece.quote
