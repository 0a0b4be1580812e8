"""Two readings of one cell: the researcher's and a blind reader's. Do they say the same?"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from deepresearch.base.errors import Refused
from deepresearch.base.words import stem
from deepresearch.gate import units
from deepresearch.gate.figures import versions_in
from deepresearch.gate.terms import terms
from deepresearch.gate.values import in_field_unit, parse_in_field_unit, same_value, typed
from deepresearch.model.cell import Cell
from deepresearch.model.plan import Field

_PERSON = set(terms("user seat member person people employee agent editor licence"))
_FILLER = {"per", "a", "an", "each", "every", "the", "flat", "total"}
_BILLING = re.compile(r"\b(?:billed|paid|charged)\b.*|\(.*", re.IGNORECASE)


def is_closed(field: Field) -> bool:
    """Return whether the program can compare two values of the field's type."""
    return field.type in _COMPARISONS


def typed_reading(field: Field, value: object) -> object:
    """Return a reader's value as a cell would store it. It may be written as a person would: `$25/month`."""
    if value is None or (value == "null" and value not in field.options):
        return None
    return (parse_in_field_unit(field, value) if isinstance(value, str) else in_field_unit(field, value))[0]


def readings_agree(field: Field, cell: Cell, reading: object) -> bool:
    if reading is None:
        return False
    try:
        value = typed(field, cell.value)
    except Refused:  # The field's type or options have changed since.
        return False
    return value == reading or _COMPARISONS[field.type](field, cell, reading)


def _never(field: Field, cell: Cell, reading: Any) -> bool:
    """A yes or an option has only one spelling once it is typed."""
    return False


def _same_number(field: Field, cell: Cell, reading: Any) -> bool:
    """Only a figure that was worked out may differ by rounding: 9.99 is not 10."""
    if cell.original:
        with suppress(Refused):  # 2 GB may have been stored as 2,000 MB or as 2,048.
            if typed_reading(field, cell.original) == reading:
                return True
    return bool(cell.formula or cell.original) and same_value(field, cell.value, reading)


def _same_price(field: Field, cell: Cell, reading: Any) -> bool:
    price = cell.value
    if isinstance(price, str) or isinstance(reading, str):  # "unlimited" or "none".
        return False
    if price["amount"] == reading["amount"] == 0:  # Free is free, in any currency and for any period.
        return True
    per = price.get("per", "")
    read_per = reading.get("per", "") if per else ""  # A cell that names no period claims none.
    counted, read_counted = _counted(per), _counted(read_per)
    if (counted or read_counted) and not counted & read_counted:
        return False
    rates, read_rates = _rates(per), _rates(read_per)
    if {rate.dimension for rate in rates} != {rate.dimension for rate in read_rates}:
        return False
    is_worked_out = cell.formula or cell.original or rates != read_rates
    return same_value(field, price, reading) and bool(is_worked_out or price["amount"] == reading["amount"])


def _rates(per: str) -> set[units.Unit]:
    """A one-time price is the same as one with no period."""
    return {rate for rate in units.rates_of(per) if rate.name != "purchase"}


def _counted(per: str) -> set[str]:
    """Return what a price is for, apart from its units: the user of "user/month"."""
    words = re.findall(r"(?<![\w-])[^\W\d][\w-]*", _BILLING.sub("", per).casefold())
    things = {stem(word) for word in words if word not in _FILLER and not units.rates_of(word)}
    return {"user" if thing in _PERSON else thing for thing in things}


def _same_date(field: Field, cell: Cell, reading: Any) -> bool:
    """A reading of the day confirms its month and year, but a reading of the year confirms no day."""
    return bool(reading.startswith(cell.value))


def _same_version(field: Field, cell: Cell, reading: Any) -> bool:
    """v3.10 is 3.10.0, and is not 3.1."""
    ours, theirs = (
        [re.sub(r"(?:\.0)+(?![\d.])", "", version) for version in versions_in(side)] or [side]
        for side in (cell.value, reading)
    )
    return ours == theirs


# For each closed type: do two values that are written differently still agree?
_COMPARISONS: dict[str, Callable[[Field, Cell, Any], bool]] = {
    "boolean": _never,
    "enum": _never,
    "number": _same_number,
    "money": _same_price,
    "date": _same_date,
    "version": _same_version,
}
