"""A stored value as an amount and as text, and a field's name as a label.

CSV and JSON have the plain text: 25 USD per month, 32768. Readers get the written one: $25/month, 32,768.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, TypeGuard

from deepresearch.model.plan import Field

_MAX_DEPTH = 12
_NO_FIELD = Field("")
_CAPITALS = """AI API ARR AWS CEO CI CLI CPU CSS CSV DB DNS DOI EU EUR FAQ GB GBP GCP GDPR GPU GUI HIPAA HQ
HTML HTTP HTTP2 HTTP3 HTTPS ID IDE IP ISO JSON LLM LTS MB MCP MFA ML OCR OIDC OS PDF QPS RAG RAM RBAC SAML
SCIM SDK SLA SOC SOC2 SQL SSH SSL SSO TB TLS UI UK URL USD UX VPC VPN XML YAML
APIs CPUs GPUs IDs LLMs SDKs URLs GitHub GitLab GraphQL iOS macOS OAuth PyPI SaaS"""
_SPELLINGS = {word.lower(): word for word in _CAPITALS.split()}
_CAMEL_CASE = re.compile(r"[a-z]{2,}(?:[A-Z][a-z0-9]+)+")
_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "INR": "₹"}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_DATE = re.compile(r"([0-9]{4})-(0[1-9]|1[0-2])(?:-([0-3][0-9]))?")
# Numbers that name something have no separators: the year 2019, port 5432.
_NAMING = re.compile(r"\b(?:port|id|code|zip|build)$", re.IGNORECASE)
_DATING = re.compile(r"\b(?:year|founded|established|launched|released|published|since)\b|年", re.IGNORECASE)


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


def field_label(field: Field) -> str:
    return field.label or name_label(field.name)


def category_label(category: str) -> str:
    return name_label(category or "Other")


@lru_cache(maxsize=1024)
def name_label(name: str) -> str:
    """Turn `api_rate_limit` into `API rate limit`. A name that has spaces keeps its words."""
    if " " not in name:
        words = re.split(r"(?=[A-Z])", name) if _CAMEL_CASE.fullmatch(name) else []
        if words and name.lower() not in _SPELLINGS:
            words = [word.lower() for word in words]
        else:
            words = re.split(r"(?<=[^\W_])_(?=[^\W_])", name)
        name = " ".join(_SPELLINGS.get(word, word) for word in words)
    first = name.partition(" ")[0]
    return name[0].upper() + name[1:] if first.islower() else name


def written_value(field: Field, value: object) -> str:
    measured = quantity(field, value)
    if measured and isinstance(value, dict):
        return _price(measured.amount, value["currency"], value.get("per") or "")
    if measured:
        digits = plain_number(measured.amount)
        space = "" if measured.unit.startswith("%") else " "
        return f"{digits if _is_a_name(field, digits) else _grouped(digits)}{space}{measured.unit}".strip()
    if field.type == "date" and isinstance(value, str):
        return written_date(value)
    return value_text(field, value)


def written_date(text: str) -> str:
    """Write 2026-03-05 as 5 Mar 2026, and 2026-03 as Mar 2026. Any other text stays as it is."""
    date = _DATE.fullmatch(text)
    if not date:
        return text
    return f"{(date[3] or '').lstrip('0')} {_MONTHS[int(date[2]) - 1]} {date[1]}".strip()


def _nested_text(field: Field, value: object, depth: int) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if measured := quantity(field, value):
        digits = _price_digits if isinstance(value, dict) else plain_number
        return f"{digits(measured.amount)} {measured.unit}".strip()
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


def _price(amount: float, currency: str, per: str) -> str:
    digits = _grouped(_price_digits(abs(amount)))
    price = f"{_SYMBOLS[currency]}{digits}" if currency in _SYMBOLS else f"{digits} {currency}"
    period = " one-time" if per == "one-time" else per and f"/{per}"
    return f"{'-' if amount < 0 else ''}{price}{period}"


def _price_digits(amount: float) -> str:
    """Write 2.5 as 2.50."""
    digits = plain_number(amount)
    return f"{digits}0" if digits[-2:-1] == "." else digits


def _grouped(digits: str) -> str:
    return re.sub(r"[0-9]+", lambda whole: f"{int(whole[0]):,}", digits, count=1)


def _is_a_name(field: Field, digits: str) -> bool:
    if field.unit not in ("", "year"):
        return False
    name = name_label(field.name)
    is_year = re.fullmatch(r"1[0-9]{3}|2[01][0-9]{2}", digits)
    return bool(_NAMING.search(name) or (is_year and _DATING.search(f"{name} {field.description}")))
