"""The order of a column's values."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import Any

from deepresearch.base.prices import CURRENCY_SIGNS
from deepresearch.base.versions import version_key
from deepresearch.model.answers import UNLIMITED
from deepresearch.model.field_types import field_type
from deepresearch.report.cells import ReportCell
from deepresearch.report.values import Quantity, quantity

# A text that starts with a figure: "3,100", "~$0.075 per 1M tokens", "12.4k stars". Not a date or a version.
_FIGURE = re.compile(
    r"(?:[~≈<>≤≥]|about |approx\.? |around |over |up to |from )? ?(?P<minus>[-−]?)"
    rf"(?P<currency>[{CURRENCY_SIGNS}]?) ?"
    r"(?P<digits>(?:[0-9]{1,3}(?:,[0-9]{3}){1,6}|[0-9]{1,18})(?:\.[0-9]{1,18})?|\.[0-9]{1,18})"
    r"(?![0-9]|[.,][0-9]|-[0-9]{2}(?:-|$))"
    r"(?:(?P<scale>[kKMB]|bn| thousand| million| billion)\b|(?P<chinese>[万亿]))?"
    r"(?: ?(?P<bytes>[KMGT])i?B\b)?",
)
_DATE_OR_VERSION = re.compile(r"[0-9]{4}-[01][0-9]\b|v?[0-9]+\.[0-9]+\.[0-9]|v[0-9]")
_WORDS = {"free": 0, UNLIMITED: inf}
_SCALES = {
    "k": 1e3, "thousand": 1e3, "万": 1e4, "m": 1e6, "million": 1e6, "亿": 1e8,
    "b": 1e9, "bn": 1e9, "billion": 1e9, "g": 1e9, "t": 1e12,
}  # fmt: skip


def amount_of(entry: ReportCell) -> Quantity | None:
    """Return a cell's amount, or the figure that its text starts with. Only for sorting and drawing."""
    value = entry.cell.value
    if measured := quantity(entry.field, value):
        return measured
    if not isinstance(value, str) or field_type(entry.field.type).compared_as in ("date", "version"):
        return None
    if "version" in entry.field.name.casefold():
        return None
    text = value.strip()
    figure = _FIGURE.match(text[:1].lower() + text[1:])
    if not figure:
        return None
    amount = float(figure["digits"].replace(",", ""))
    for scale in filter(None, figure.group("scale", "chinese", "bytes")):
        amount *= _SCALES[scale.strip().lower()]
    unit = figure["currency"] or ("bytes" if figure["bytes"] else entry.field.unit)
    return Quantity(-amount if figure["minus"] else amount, unit)


def sort_keys(entries: Sequence[ReportCell]) -> dict[str, tuple[str, Any]]:
    """Return, by anchor, each value's kind and its key. Only keys of one kind can be compared."""
    keys = {entry.anchor: _text_key(entry) for entry in entries}
    # Among dates or versions that came as text, "2025" and "3.10" are not amounts.
    has_names = any(
        isinstance(entry.cell.value, str) and _DATE_OR_VERSION.match(entry.text) for entry in entries
    )
    amounts = {
        entry.anchor: amount
        for entry in entries
        if (amount := quantity(entry.field, entry.cell.value) if has_names else amount_of(entry))
    }
    if not amounts:
        return keys
    units = Counter(amount.unit for amount in amounts.values() if amount.unit)
    usual = max(units, key=units.__getitem__, default="")
    for entry in entries:
        if amount := amounts.get(entry.anchor):
            keys[entry.anchor] = f"amount in {amount.unit or usual}", amount.amount
        elif entry.text.casefold() in _WORDS:
            keys[entry.anchor] = f"amount in {usual}", _WORDS[entry.text.casefold()]
    return keys


def _text_key(entry: ReportCell) -> tuple[str, Any]:
    is_version = field_type(entry.field.type).compared_as == "version" and entry.cell.value is not None
    if is_version and (key := version_key(entry.text)):
        return "version", key
    parts = re.split(r"([0-9]{1,18})", entry.text[:200].casefold())
    natural = tuple(int(part) if at % 2 else part for at, part in enumerate(parts))
    return "disputed" if entry.cell.candidates else "text", natural
