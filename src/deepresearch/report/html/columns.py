"""A field's column: its order, its amounts on one scale, and its width."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from statistics import median_high
from typing import Any

from deepresearch.base.prices import CURRENCY_SIGNS
from deepresearch.base.versions import version_key
from deepresearch.model.answers import UNLIMITED
from deepresearch.model.field_types import field_type
from deepresearch.model.plan import Field
from deepresearch.report.cells import ReportCell
from deepresearch.report.conditions import Incomparable
from deepresearch.report.scores import amount_in
from deepresearch.report.values import Quantity, field_label, plain_number, quantity

_MIN_WIDE_TEXT = 45  # Characters, on average.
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
_YEAR_OR_SHORT_VERSION = re.compile(r"(?:(?:19|20)[0-9]{2}|[0-9]+\.[0-9]+)\b")
_WORDS = {"free": 0, UNLIMITED: math.inf}
_SCALES = {
    "k": 1e3, "thousand": 1e3, "万": 1e4, "m": 1e6, "million": 1e6, "亿": 1e8,
    "b": 1e9, "bn": 1e9, "billion": 1e9, "g": 1e9, "t": 1e12,
}  # fmt: skip


@dataclass(frozen=True)
class Column:
    """Its mappings are by the cells' anchors."""

    field: Field
    label: str
    wide: bool
    # A group and a place in it. Only values of one group are in order, and groups stay put both ways.
    order: dict[str, tuple[int, int]]
    quantities: dict[str, Quantity]  # Each in its own unit.
    unit: str  # The commonest.
    amounts: dict[str, float]  # Those that can be put in that unit.

    @property
    def is_numeric(self) -> bool:
        """Imported columns have no type, so they count where most of their values start with a figure."""
        if field_type(self.field.type).compared_as == "amount":
            return len(self.amounts) >= 2
        return len(self.amounts) >= 2 and 2 * len(self.quantities) > len(self.order)

    @property
    def example(self) -> str:
        """A condition that about half of a numeric column's values meet."""
        finite = [amount for amount in self.amounts.values() if math.isfinite(amount)]
        return f"{self.label} < {plain_number(median_high(finite or [0]))}"

    @property
    def bars(self) -> dict[str, int]:
        """In percent of the largest amount."""
        finite = [amount for amount in self.amounts.values() if math.isfinite(amount)]
        if self.wide or not self.is_numeric or min(finite, default=0) < 0 or not any(finite):
            return {}
        largest = max(finite)
        return {anchor: round(100 * min(amount / largest, 1)) for anchor, amount in self.amounts.items()}


def column_of(field: Field, cells: Iterable[ReportCell]) -> Column:
    entries = [entry for entry in cells if entry.text]
    wide = sum(len(entry.text) for entry in entries) > _MIN_WIDE_TEXT * len(entries)
    quantities = _quantities(entries)
    # Zero is the same in every unit, so it has no say.
    units = Counter(measured.unit for measured in quantities.values() if measured.amount)
    unit = max(units, key=units.__getitem__, default=field.unit)
    amounts = {entry.anchor: math.inf for entry in entries if entry.cell.value == UNLIMITED}
    for anchor, measured in quantities.items():
        with suppress(Incomparable):
            amounts[anchor] = amount_in(unit, measured)
    order = _order({entry.anchor: _sort_key(entry, quantities, amounts) for entry in entries})
    return Column(field, field_label(field), wide, order, quantities, unit, amounts)


def _quantities(entries: list[ReportCell]) -> dict[str, Quantity]:
    # Among dates or versions that came as text, "2025" and "3.10" are not amounts.
    texts = [entry for entry in entries if isinstance(entry.cell.value, str)]
    if any(_DATE_OR_VERSION.match(entry.text) for entry in texts):
        names = {entry.anchor for entry in texts if _YEAR_OR_SHORT_VERSION.match(entry.text)}
        entries = [entry for entry in entries if entry.anchor not in names]
    return {entry.anchor: measured for entry in entries if (measured := _amount_of(entry))}


def _amount_of(entry: ReportCell) -> Quantity | None:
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


def _sort_key(
    entry: ReportCell, quantities: dict[str, Quantity], amounts: dict[str, float]
) -> tuple[str, Any]:
    """Return a value's kind and its key. Only keys of one kind can be compared."""
    if entry.anchor in amounts:
        return "amount", amounts[entry.anchor]
    if measured := quantities.get(entry.anchor):
        # A bare figure is taken to be in the column's unit.
        return f"amount in {measured.unit}" if measured.unit else "amount", measured.amount
    if quantities and entry.text.casefold() in _WORDS:
        return "amount", _WORDS[entry.text.casefold()]
    is_version = field_type(entry.field.type).compared_as == "version" and entry.cell.value is not None
    if is_version and (key := version_key(entry.text)):
        return "version", key
    parts = re.split(r"([0-9]{1,18})", entry.text[:200].casefold())
    natural = tuple(int(part) if at % 2 else part for at, part in enumerate(parts))
    return "disputed" if entry.cell.candidates else "text", natural


def _order(keys: dict[str, tuple[str, Any]]) -> dict[str, tuple[int, int]]:
    sizes = Counter(kind for kind, _ in keys.values())
    # What can't be read as the field's type follows what can, and disputed values follow both.
    kinds = sorted(sizes, key=lambda kind: (kind == "disputed", kind == "text", -sizes[kind]))
    places = {key: place for place, key in enumerate(sorted(set(keys.values())))}
    return {anchor: (kinds.index(key[0]), places[key]) for anchor, key in keys.items()}
