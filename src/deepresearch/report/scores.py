"""How well each item meets one preference, from 0 to 1."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from deepresearch.base.errors import UsageError
from deepresearch.base.versions import version_key
from deepresearch.gate.conversion import conversion_factor
from deepresearch.gate.values import field_unit
from deepresearch.model.answers import NONE, UNLIMITED
from deepresearch.model.field_types import field_type
from deepresearch.model.plan import Field, FieldSet, Preference
from deepresearch.report.cells import ReportCell
from deepresearch.report.conditions import Condition, Incomparable, Judgement, bad_criterion, read_condition
from deepresearch.report.rows import Row
from deepresearch.report.values import Quantity, field_label, quantity

# What the low and the high end are called, by how a type is compared.
_ENDS = {
    "amount": ("lower", "higher"),
    "date": ("earlier", "later"),
    "version": ("older", "newer"),
    "words": ("no", "yes"),
}
# What may differ between two prices that can be converted: the period, and a quantity such as "1M".
_CONVERTIBLE = re.compile(r"\b(?:minute|hour|day|week|month|quarter|year|[0-9][0-9,]*[km]?)\b")


@dataclass(frozen=True)
class PartScore(Judgement):
    """One preference on one item. An unknown cell spans 0 to 1, and a known one has `low` equal to `high`."""

    preference: Preference
    low: float = 0
    high: float = 1
    provisional: bool = False  # It is the best value only because no other is known yet.

    @property
    def heading(self) -> str:
        return f"{self.wording} (weight {self.preference.weight})"

    @property
    def grade(self) -> str:
        return "0 to 100" if self.why else f"{100 * self.low:.0f}"


def part_scores(
    preference: Preference, fields: Sequence[Field], rows: Sequence[Row], eligible: Sequence[bool]
) -> list[PartScore]:
    """Score every row. Only the `eligible` rows set the scale, so an item that is out can't distort it."""
    try:
        field, wording, condition = read_preference(preference, fields)
    except UsageError:
        written = preference.condition or preference.field_name
        return [PartScore(written, None, "the preference can't be read", preference)] * len(rows)
    entries = [row.entries[field.name] for row in rows]
    provisional = False
    if condition:
        outcomes = (condition.test(entry) for entry in entries)
        shares: list[float | str] = [met if isinstance(met, str) else int(met) for met in outcomes]
    else:
        positions = _positions(entries, eligible)
        shares = _shares(positions, eligible, preference.best)
        rivals = {at for at, counts in zip(positions, eligible, strict=True) if counts and at is not None}
        unknown = {at for at in rivals if isinstance(at, str)}
        provisional = bool(unknown) and len(rivals - unknown) == 1
    return [
        PartScore(wording, entry, share, preference)
        if isinstance(share, str)
        else PartScore(wording, entry, None, preference, share, share, provisional)
        for entry, share in zip(entries, shares, strict=True)
    ]


def read_preference(preference: Preference, fields: Sequence[Field]) -> tuple[Field, str, Condition | None]:
    """Return a preference's field, its wording, and its condition if it is one that is met or not.

    One that can't be read raises a UsageError that says how to write it.
    """
    if preference.condition:
        condition = read_condition(preference.condition, fields)
        return condition.field, condition.wording, condition
    field = FieldSet(tuple(fields)).field(preference.field_name)
    compared_as, is_high = field_type(field.type).compared_as, preference.best == "high"
    wording = f"{field_label(field)}, {_ENDS[compared_as][is_high]} is better"
    if field.type == "boolean":
        return field, wording, Condition(field, "=", False, (is_high,), wording)
    if compared_as == "words":
        raise bad_criterion(
            f"{field.name} has the type {field.type}, which has no low or high end. "
            f'Give it a type such as number, or write a condition under "if".'
        )
    return field, wording, None


def weighted_score(weights: Sequence[float], shares: Sequence[float]) -> float:
    """Return the weighted mean out of 100, to one decimal. The page's script takes the same steps."""
    total = points = 0.0
    for weight, share in zip(weights, shares, strict=True):
        total += weight
        points += weight * share
    return math.floor(1000 * points / total + 0.5) / 10 if total else 0.0


def _positions(entries: Sequence[ReportCell], eligible: Sequence[bool]) -> list[float | str | None]:
    """Place each value on one line. A text says why that can't be done, and None stands for "none"."""
    known = [entry for entry in entries if not entry.weakness]
    versions = sorted({key for entry in known if (key := version_key(entry.text))})
    version_places = {key: place for place, key in enumerate(versions)}
    unit = _commonest_unit(entries, eligible)

    def position(entry: ReportCell) -> float | None:
        value, compared_as = entry.cell.value, field_type(entry.field.type).compared_as
        if compared_as == "date":
            return _day_number(str(value))
        if compared_as == "version":
            if key := version_key(entry.text):
                return version_places[key]
            raise Incomparable("not a numbered version")
        if value in (NONE, UNLIMITED):
            return None if value == NONE else math.inf
        return amount_in(unit, quantity(entry.field, value))

    positions: list[float | str | None] = []
    for entry in entries:
        try:
            positions.append(entry.weakness or position(entry))
        except Incomparable as obstacle:
            positions.append(obstacle.message)
    return positions


def _commonest_unit(entries: Sequence[ReportCell], eligible: Sequence[bool]) -> str:
    """Go by the eligible items first. Zero is the same in every unit, so it isn't counted."""
    uses = Counter[tuple[str, bool]]()
    for entry, counts in zip(entries, eligible, strict=True):
        if not entry.weakness and (measured := quantity(entry.field, entry.cell.value)) and measured.amount:
            uses[measured.unit, counts] += 1
    units = sorted(unit for unit, _ in uses)
    return max(units, key=lambda unit: (uses[unit, True], uses[unit, False]), default="")


def amount_in(unit: str, measured: Quantity | None) -> float:
    """Convert a price to another period. Currencies are never converted."""
    if not measured:
        raise Incomparable("not an amount")
    ours, theirs = measured.unit.casefold(), unit.casefold()
    if not measured.amount or ours == theirs:
        return measured.amount
    if _CONVERTIBLE.sub("", ours) == _CONVERTIBLE.sub("", theirs):
        source, target = (field_unit(Field("", unit=name)) for name in (measured.unit, unit))
        # A factor of 1 means that the difference between the two wasn't understood.
        if (factor := conversion_factor(source, target)) and factor != 1:
            return float(f"{measured.amount * float(factor):.12g}")
    raise Incomparable(f"{measured.unit} can't be compared with {unit}")


def _day_number(text: str) -> int:
    """A bare year or month counts as its middle."""
    try:
        return date.fromisoformat(text + {4: "-07-01", 7: "-15"}.get(len(text), "")).toordinal()
    except ValueError:
        raise Incomparable("not a date") from None


def _shares(
    positions: Sequence[float | str | None], eligible: Sequence[bool], best: str
) -> list[float | str]:
    """Give the best value 1 and the worst 0, and the others their place in between."""
    known = [
        (at, counts) for at, counts in zip(positions, eligible, strict=True) if isinstance(at, int | float)
    ]
    scale = {at for at, counts in known if counts}
    if len(scale) < 2:
        scale = {at for at, _ in known}
    finite = sorted(scale - {math.inf}) or [0]
    lowest, highest = finite[0], finite[-1]
    if math.inf in scale:  # "unlimited" lies one average step beyond the largest figure.
        highest += (highest - lowest) / (len(finite) - 1) if len(finite) > 1 else abs(highest) + 1

    def share(at: float) -> float:
        if len(scale) < 2:
            return 1
        height = min(max((at - lowest) / (highest - lowest), 0), 1)
        return round(height if best == "high" else 1 - height, 6)

    return [at if isinstance(at, str) else 0 if at is None else share(at) for at in positions]
