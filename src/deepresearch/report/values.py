"""A stored value as plain text and as an amount. JSON and CSV reports use this text."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple, TypeGuard

from deepresearch.model.plan import Field

_MAX_DEPTH = 12
_NO_FIELD = Field("")


class Quantity(NamedTuple):
    """An amount, which may be compared only with one of the same unit."""

    amount: float
    unit: str


def value_text(field: Field, value: object) -> str:
    """Return a value as plain text: `25 USD per month`, `yes`, `HNSW, IVF`."""
    return _nested_text(field, value, 0)


def value_outline(field: Field, value: object) -> list[tuple[int, str]]:
    """Return a value that is too nested or long for a line as (depth, text) rows, and any other as []."""
    return [] if quantity(field, value) or _is_flat(value) else list(_outline_rows(value, 0))


def quantity(field: Field, value: object) -> Quantity | None:
    """Return a number with its field's unit, or money with its currency and period."""
    if _is_number(value):
        return Quantity(value, field.unit)
    if not isinstance(value, dict) or value.keys() - {"amount", "currency", "per"}:
        return None
    amount, currency, per = value.get("amount"), value.get("currency") or "", value.get("per") or ""
    if not (_is_number(amount) and currency and isinstance(currency, str) and isinstance(per, str)):
        return None
    return Quantity(amount, f"{currency} per {per}" if per else currency)


def _nested_text(field: Field, value: object, depth: int) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if measured := quantity(field, value):
        digits = plain_number(measured.amount)
        if isinstance(value, dict) and digits[-2:-1] == ".":
            digits += "0"  # A price of 2.5 is written 2.50.
        return f"{digits} {measured.unit}".strip()
    if not isinstance(value, dict | list | tuple):
        return str(value)
    if depth > _MAX_DEPTH:
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, dict):
        parts = [
            f"{key}: {_nested_text(_NO_FIELD, inner, depth + 1)}".strip() for key, inner in value.items()
        ]
    else:
        parts = [_nested_text(_NO_FIELD, inner, depth + 1) for inner in value]
    if not parts:
        return "none"
    separator = "; " if isinstance(value, dict) or any("," in part for part in parts) else ", "
    joined = separator.join(parts)
    return f"({joined})" if depth else joined


def plain_number(number: float) -> str:
    """Write 25.0 as 25, and 2e-05 as 0.00002."""
    if isinstance(number, int) or not 1e-12 < abs(number) < 1e21:
        return str(number or 0)
    return format(Decimal(repr(number)).normalize(), "f")


def _is_flat(value: object) -> bool:
    if isinstance(value, list):
        return all(not isinstance(inner, dict | list) and len(str(inner)) <= 60 for inner in value)
    return not (isinstance(value, dict) and value)


def _outline_rows(value: object, depth: int) -> Iterator[tuple[int, str]]:
    if isinstance(value, dict):
        labelled = [(f"{key}: ", inner) for key, inner in value.items()]
    else:
        labelled = [("", inner) for inner in value] if isinstance(value, list) else []
    for number, (label, inner) in enumerate(labelled, 1):
        if _is_flat(inner) or depth > _MAX_DEPTH:
            yield depth, f"{label}{value_text(_NO_FIELD, inner)}".strip()
        else:
            yield depth, label.strip() or f"({number})"
            yield from _outline_rows(inner, depth + 1)


def _is_number(value: object) -> TypeGuard[float]:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and not isinstance(value, bool) and value.bit_length() < 1000
