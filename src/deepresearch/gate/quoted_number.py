"""Finding a number's or a price's value among the amounts of its quotes, converted if need be."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from deepresearch.gate.amounts import Amount
from deepresearch.gate.conversion import conversion_factor, converted, described, rounds_to
from deepresearch.gate.figures import ABSENT, Objection, QuotedFigures
from deepresearch.gate.terms import terms, wording_of
from deepresearch.gate.units import PERCENT
from deepresearch.gate.values import as_amount, field_unit, figure_of
from deepresearch.model.plan import Field

# A field with one of these words may well ask for the size of a negative figure.
_OUTFLOW = re.compile(
    r"\b(?:loss|deficit|expens|cost|decreas|reduc|declin|paid|pay|used|spen|charge|purchas|repurchas|tax"
    r"|depreciat|amorti|impair|allowance|liabilit|outflow|less\b)",
    re.IGNORECASE,
)


class QuotedNumber:
    """A value of a number or money field, and the quoted amounts that give it."""

    def __init__(self, field: Field, value: Any, quoted: QuotedFigures) -> None:
        self._field, self._quoted, self._claim = field, quoted, as_amount(field, value)
        self._number = figure_of(value)
        self._objections = [(amount, self._objection_to(amount)) for amount in quoted.amounts]
        self.amounts = [amount for amount, objection in self._objections if objection is None]
        self.original = ""  # What the quote says, where the value is a conversion of it.
        if not self.amounts:
            conversions = list(self._conversions())
            self.amounts = [amount for amount, _ in conversions]
            self.original = conversions[0][1] if conversions else ""

    @property
    def objection(self) -> Objection | None:
        explained = (objection for _, objection in self._objections if objection and objection.reason)
        return None if self.amounts else next(explained, ABSENT)

    def _objection_to(self, amount: Amount) -> Objection | None:
        claim = self._claim
        is_plain = not (claim.unit or claim.counted or claim.currencies)
        if is_plain and amount.unit == PERCENT and self._number * 100 in amount.values:
            return None
        # A quote may leave out the unit's "million", but 5,000,000 of those is not "5 million".
        if amount.scale == 1 and amount.digits:
            claim = replace(claim, values=(*claim.values, self._number))
        return self._quoted.objection(claim, [amount]) or self._misreading(amount)

    def _misreading(self, amount: Amount) -> Objection | None:
        """Object to a figure that is in the quote, but can't be this field's."""
        wording = wording_of(self._field)
        if amount.is_only_a_name:
            # "HTTP/3" does answer a field that asks for the version of HTTP, and "python>=3.9" one on Python.
            is_version = re.search(r"[<>=]|\bversion\b", f"{amount.name} {wording}", re.IGNORECASE)
            if not (is_version and terms(amount.name)[0] in terms(wording)):
                return Objection(f'"{amount.name}" is a name and no figure')
        if amount.is_trial and not re.search(r"\b(?:trial|intro|promo|first)", wording, re.IGNORECASE):
            return Objection("a free trial is no price of 0")
        if amount.brackets == "loss" and self._number > 0 and not _OUTFLOW.search(wording):
            return Objection("in accounts, a figure in brackets is negative")
        return None

    def _conversions(self) -> Iterator[tuple[Amount, str]]:
        claim, scale = self._claim, field_unit(self._field).scale if self._field.type == "number" else 1
        for amount in self._quoted.amounts:
            factors = {conversion_factor(amount, claim, binary=binary) for binary in (False, True)}
            # The claim in the quote's own terms, so that its currency is still checked.
            unit = amount.unit if amount.unit and claim.unit else claim.unit
            restated = replace(claim, values=amount.values, unit=unit, rates=amount.rates)
            for figure in amount.values:
                results = (converted(figure, factor) / scale for factor in factors if factor and factor != 1)
                if any(rounds_to(result, self._number, max_loss="0.01") for result in results) and not (
                    amount.in_name or self._quoted.objection(restated, [amount])
                ):
                    yield amount, described(figure, amount, claim.currencies)
