"""Reading a condition such as `price <= 30 USD per month`, and testing a value against it."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from deepresearch.base.errors import Refused, UsageError
from deepresearch.base.versions import version_key
from deepresearch.gate.quotes import find_quote, same_words
from deepresearch.gate.values import parse_value
from deepresearch.model.answers import NONE, UNLIMITED, options_of
from deepresearch.model.field_types import field_type
from deepresearch.model.plan import Criterion, Field, FieldSet
from deepresearch.report.cells import ReportCell
from deepresearch.report.values import field_label, quantity, value_text

_SIGN = re.compile(
    r"<=|>=|!=|==|[<>=≤≥≠]|(?<=\s)(?:is not|is in|is|not in|in|contains|does not contain)(?=\s|$)",
    re.IGNORECASE,
)
_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!=", "==": "=", "is": "=", "is not": "!=", "is in": "in"}
_OPPOSITES = {"!=": "=", "not in": "in", "does not contain": "contains"}
_INEQUALITIES: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# One entry of a list: in quotation marks, or up to a comma that isn't inside a number.
_ENTRY = re.compile(r"""\s*(?:"[^"]*"|'[^']*'|(?:[^,]|(?<=\d),(?=\d{3}(?!\d)))+)""")
_JOINED = re.compile(r"\s(?:and|or|&&|\|\|)\s", re.IGNORECASE)
_DATE = re.compile(r"\d{4}(?:-\d\d){0,2}")


class Incomparable(Refused):
    def __init__(self, why: str) -> None:
        super().__init__("incomparable", why)


@dataclass(frozen=True)
class Condition:
    field: Field
    sign: str  # =, in, contains, or a key of _INEQUALITIES.
    negated: bool
    wanted: tuple[Any, ...]
    wording: str  # For a reader: "Price <= 30 USD per month".
    unwanted: bool = False  # It is listed under `avoid`.

    def test(self, entry: ReportCell) -> bool | str:
        """Return whether a cell passes, or else why it can't settle that. Under `avoid`, meeting it fails."""
        try:
            return entry.weakness or self._is_met_by(entry.cell.value) != self.unwanted
        except Incomparable as obstacle:
            return obstacle.message

    def _is_met_by(self, value: object) -> bool:
        """Raise Incomparable where the value can't settle it."""
        if self.sign == "contains":
            met = all(_contains(value, word) for word in self.wanted)
        elif field_type(self.field.type).compared_as != "words":
            test = _INEQUALITIES.get(self.sign, operator.eq)
            met = any(_compare(test, self.field, value, bound) for bound in self.wanted)
        elif self.field.type == "enum":
            return self._is_met_by_options(str(value))
        else:
            met = any(
                same_words(value_text(self.field, value), value_text(self.field, option))
                for option in self.wanted
            )
        return met != self.negated

    def _is_met_by_options(self, value: str) -> bool:
        """With "A AND B" both apply, and with "A OR B" the user takes the one that suits them."""
        options = options_of(self.field, value)
        if len(options.names) > 1 and value in self.wanted:
            return not self.negated
        met = [any(same_words(name, one) for one in self.wanted) != self.negated for name in options.names]
        # For something to avoid, one option is enough to meet it under AND, and a choice escapes it.
        return all(met) if (options.joiner == "AND") != self.unwanted else any(met)


@dataclass(frozen=True)
class Judgement:
    """What one criterion or preference makes of one item."""

    wording: str  # The criterion or the preference, for a reader.
    entry: ReportCell | None  # The deciding cell. There is none where the plan's line can't be read.
    why: str | None  # Why nothing could be decided.

    @property
    def text(self) -> str:
        """The deciding value, and why it decides nothing where that is so."""
        value = self.entry.shown if self.entry else ""
        return f"{value} ({self.why})" if value and self.why else value or self.why or ""


def read_criterion(criterion: Criterion, fields: Sequence[Field]) -> Condition:
    return replace(read_condition(criterion.condition, fields), unwanted=criterion.kind == "avoid")


def read_condition(text: str, fields: Sequence[Field]) -> Condition:
    """Read a condition, or raise a UsageError that says how to write it."""
    text = " ".join(text.split())
    names = {field.name.casefold() for field in fields}
    signs = list(_SIGN.finditer(text))
    if not signs:
        raise bad_criterion("It needs a field, a comparison and a value, as in `price <= 30 USD per month`.")
    # A field's own name may contain a sign, as "built in auth" does.
    written_sign = next(
        (sign for sign in signs[::-1] if text[: sign.start()].strip().casefold() in names), signs[0]
    )
    field = FieldSet(tuple(fields)).field(text[: written_sign.start()].strip())
    written = _SPELLINGS.get(written_sign[0].lower(), written_sign[0].lower())
    sign, rest = _OPPOSITES.get(written, written), text[written_sign.end() :].strip()
    allowed = field_type(field.type).signs
    if sign not in allowed:
        raise bad_criterion(
            f"{field.name} has the type {field.type}, which takes only: {', '.join(allowed)}."
        )
    parts = _ENTRY.findall(rest.strip("[]")) if sign in ("in", "contains") else [rest]
    words = [part.strip().strip("\"'") for part in parts]
    if not words or not all(words) or _SIGN.match(rest):
        raise bad_criterion(f"A value must follow `{written_sign[0]}`.")
    # Taken as one value, "MIT or BSD" would quietly fail every item.
    if field.type != "enum" and any(_JOINED.search(part) and part.strip()[0] not in "\"'" for part in parts):
        raise bad_criterion(
            "For `and`, write two conditions. For `or`, write `in` and a list with commas. "
            "If the word is part of the value, put the value in quotation marks."
        )
    wanted = words if sign == "contains" else [_wanted_value(field, word) for word in words]
    wording = f"{field_label(field)} {text[written_sign.start() :]}"
    return Condition(field, sign, written in _OPPOSITES, tuple(wanted), wording)


def _wanted_value(field: Field, word: str) -> object:
    if "contains" in field_type(field.type).signs:  # Free text may be compared with any words.
        return word
    try:
        return parse_value(field, word)
    except Refused as refusal:
        raise bad_criterion(refusal.message) from None


def bad_criterion(message: str) -> UsageError:
    return UsageError("bad_criterion", message)


def _contains(value: object, word: str) -> bool:
    if isinstance(value, list):
        return any(same_words(str(member), word) for member in value)
    return find_quote(word, str(value)) is not None


def _compare(test: Callable[[int, int], bool], field: Field, value: object, bound: object) -> bool:
    if NONE in (value, bound):  # What is absent is neither above nor below anything.
        return test is operator.eq and value == bound
    outcomes = {test(comparison, 0) for comparison in _comparisons(field, value, bound)}
    if len(outcomes) > 1:
        raise Incomparable("the date isn't exact enough")
    return outcomes.pop()


def _comparisons(field: Field, value: object, bound: object) -> set[int]:
    """Return how the value may lie against the bound: -1 below, 0 equal, 1 above."""
    compared_as = field_type(field.type).compared_as
    if compared_as == "date":
        return _date_comparisons(str(value), str(bound))
    if compared_as == "version":
        ours, theirs = version_key(str(value)), version_key(str(bound))
        if not ours or not theirs:
            raise Incomparable("not a numbered version")
        return {(ours > theirs) - (ours < theirs)}
    if UNLIMITED in (value, bound):
        return {(value == UNLIMITED) - (bound == UNLIMITED)}
    have, limit = quantity(field, value), quantity(field, bound)
    if not have or not limit:
        raise Incomparable("not an amount")
    is_free = not have.amount and limit.unit.startswith(f"{have.unit} per ")  # So it is, for any period.
    if have.unit.casefold() != limit.unit.casefold() and not is_free:
        raise Incomparable(f"{have.unit} can't be compared with {limit.unit}")
    return {(have.amount > limit.amount) - (have.amount < limit.amount)}


def _date_comparisons(value: str, bound: str) -> set[int]:
    """Compare at the bound's precision. A bare year may be any day of that year."""
    if not _DATE.match(value):
        raise Incomparable("not a date")
    first, last = (f"{value}{rest[len(value) :]}"[: len(bound)] for rest in ("0000-01-01", "0000-12-31"))
    low, high = ((day > bound) - (day < bound) for day in (first, last))
    return set(range(low, high + 1))
