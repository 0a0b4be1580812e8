"""Whether a researched value agrees with what the user had typed, however each is written."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

from deepresearch.base.errors import Refused
from deepresearch.base.text import letters_key, name_key
from deepresearch.base.urls import url_key
from deepresearch.gate.amounts import Amount, plain_digits, read_amounts
from deepresearch.gate.conversion import conversion_factor, converted
from deepresearch.gate.typography import tidy
from deepresearch.gate.values import as_amount, parse_value
from deepresearch.model.cell import Cell
from deepresearch.model.plan import Field
from deepresearch.report.values import quantity, value_text

_SHORT_TEXT = 60  # Longer texts differ in their wording whether or not they agree.
_YES = ("yes", "y", "true", "x", "1", "✓", "✔", "✅", "ja", "oui", "是")
_NO = ("no", "n", "false", "0", "✗", "✘", "❌", "nein", "non", "否")
_SAYS_NOTHING = ("n/a", "na", "unknown", "not sure", "not found", "nan")
_BOUNDS = {
    "<": re.compile(r"[<≤]|\b(under|below|less than|at most)\b", re.IGNORECASE),
    ">": re.compile(r"[>≥]|\+$|\b(over|above|more than|at least)\b", re.IGNORECASE),
}
_ERROR_VALUE = re.compile(r"#[A-Z/0]+[!?]?")
_FIRST_SHEET_DAY = date(1899, 12, 30)
_DAY_AND_MONTH = re.compile(r"(\d\d?)[./-](\d\d?)[./-](\d{4})")


def contradicted_import(field: Field, cell: Cell) -> str:
    """Return the imported value that a cell's answer replaced and contradicts, or "" if there is none."""
    if cell.status not in ("answered", "inferred"):
        return ""
    imported = next((old for old in reversed(cell.history) if old.status == "imported"), None)
    theirs = value_text(field, imported.value) if imported else ""
    return theirs if theirs and contradicts(field, theirs, cell.value) else ""


def contradicts(field: Field, theirs: str, value: object) -> bool:
    """Tell whether a value rules out the user's text. Theirs may be rounder, or say less."""
    ours = value_text(field, value)
    if name_key(theirs) in (name_key(ours), *_SAYS_NOTHING) or _ERROR_VALUE.fullmatch(theirs):
        return False
    if (said := _truth(theirs)) is not None and (isinstance(value, bool) or _truth(ours) is not None):
        return said != _truth(ours)
    if measured := quantity(field, value):
        return not _is_same_quantity(field, theirs, value, Decimal(str(measured.amount)))
    if field.type in ("number", "money"):  # "unlimited" or "none", which has other spellings.
        with suppress(Refused):
            return parse_value(field, theirs) != value
    if field.type == "date":
        return not any(_starts_alike(day.split("-"), ours.split("-")) for day in _dates(field, theirs))
    if field.type == "version":
        return not _starts_alike(_numbers(theirs), _numbers(ours))
    if field.type == "url":
        return not _starts_alike(*(url_key(url).split("/") for url in (theirs, ours)))
    if isinstance(value, list):
        entries = re.split(r"[,;\n]| and | / ", theirs)
        return any(_words_differ(entry, ours) for entry in entries if entry.strip())
    # Words around a figure, as in "$25" and "Starter is 25 dollars a month", change nothing.
    mine = _amounts(theirs) if field.type == "text" and re.match(r"\W*\d", theirs) else []
    if len(mine) == 1 and (found := _amounts(ours)):
        return not any(_rounds_to(figure, mine[0]) for amount in found for figure in amount.values)
    return max(len(theirs), len(ours)) <= _SHORT_TEXT and _words_differ(theirs, ours)


def _truth(text: str) -> bool | None:
    first = re.split(r"\s*[,;:(]|\s+[-–—]\s|\.(?!\d)|\ufe0f", name_key(text))[0]
    return True if first in _YES else False if first in _NO else None


def _amounts(text: str) -> list[Amount]:
    amounts = read_amounts(plain_digits(tidy(text[:1000])))[0]
    return [amount for amount in amounts if amount.values and (amount.certain or not any(amount.values))]


def _is_same_quantity(field: Field, theirs: str, value: object, figure: Decimal) -> bool:
    money = value if isinstance(value, dict) else {}
    # The field's type may have changed since the value was recorded.
    ours = as_amount(replace(field, type="money" if money else "number"), value)
    amounts = _amounts(theirs)
    for amount in amounts:
        if money and amount.currencies and money["currency"] not in amount.currencies:
            continue
        bound = amount.bound or next((sign for sign, words in _BOUNDS.items() if words.search(theirs)), "")
        # Our figure is put in their unit and period, where a gigabyte may be 1,000 megabytes or 1,024.
        factors = {conversion_factor(ours, amount, binary=binary) for binary in (False, True)}
        for like_theirs in (converted(figure, factor) for factor in factors if factor):
            limit = amount.values[0]
            is_within_bound = {"<": like_theirs <= limit, ">": like_theirs >= limit}.get(bound)
            if is_within_bound or _rounds_to(like_theirs, amount):
                return True
    if len(amounts) == 2 and re.search(r"\d\D{0,3}(-|–| to )\D{0,3}\d", theirs):
        return amounts[0].values[0] <= figure <= amounts[1].values[0]
    try:  # This knows the field's own scale, as in "2 billion" where the unit is millions.
        return not money and parse_value(field, theirs) == value
    except Refused:
        return False


def _rounds_to(figure: Decimal, amount: Amount) -> bool:
    """45,230 is 45K, and 24.99 is 25."""
    for written in amount.values:
        decimals = -min(0, int((written / amount.scale).normalize().as_tuple().exponent))
        is_near = abs(figure - written) * 2 < Decimal(amount.scale).scaleb(-decimals)
        if is_near and bool(figure) == bool(written):
            return True
    return False


def _dates(field: Field, text: str) -> list[str]:
    """Return each date that a text may mean. 01/02/2024 has two."""
    if parts := _DAY_AND_MONTH.fullmatch(text):
        first, second, year = map(int, parts.groups())
        return [f"{year}-{first:02}-{second:02}", f"{year}-{second:02}-{first:02}"]
    if re.fullmatch(r"\d{5}", text):  # A spreadsheet's date that has lost its format.
        return [(_FIRST_SHEET_DAY + timedelta(int(text))).isoformat()]
    try:
        return [str(parse_value(replace(field, type="date"), text))]
    except Refused:
        return re.findall(r"\b\d{4}\b", text)


def _numbers(version: str) -> list[str]:
    return re.findall(r"\d+", version) or [name_key(version)]


def _starts_alike(first: list[str], second: list[str]) -> bool:
    return all(one == other for one, other in zip(first, second, strict=False))


def _words_differ(theirs: str, ours: str) -> bool:
    """`Apache 2` and `Apache License 2.0` don't, since one has all the words of the other."""
    first, second = (
        set(re.findall(r"[^\W\d_]+[+#]*|\d+(?:\.\d*[1-9])*", name_key(t))) for t in (theirs, ours)
    )
    is_spelt_alike = letters_key(theirs, keep="+#.") == letters_key(ours, keep="+#.")
    return not (is_spelt_alike or (first and second and (first <= second or second <= first)))
