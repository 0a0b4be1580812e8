"""Which numbers, dates and versions some quotes contain."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby

from deepresearch.base.prices import CURRENCY_SIGNS
from deepresearch.base.versions import VERSION, version_spelling
from deepresearch.gate import units
from deepresearch.gate.amounts import Amount, plain_digits, read_amounts, scale_in
from deepresearch.gate.dates import PartialDate, read_dates
from deepresearch.gate.page_text import without_unread
from deepresearch.gate.quotes import Span, all_quote_spans
from deepresearch.gate.typography import tidy
from deepresearch.gate.units import CurrencyMention, currencies_in
from deepresearch.model.cell import Evidence

# A year's price is at least this many times a month's, whatever the discount.
_MIN_MONTHS_IN_YEARLY_PRICE = 6
_LIST_NUMBER = re.compile(r"^ ?\d\d?[.)](?= )|(?<!\S)\(\d\)(?= )", re.MULTILINE)


@dataclass(frozen=True)
class Objection:
    """Why a figure counts as not quoted."""

    reason: str | None = None  # Given where a quote has the number, but with another currency, unit or rate.


ABSENT = Objection()  # No quote has the figure at all.


class QuotedFigures:
    """The figures of some quotes, each given with its context."""

    def __init__(self, quotes: Iterable[tuple[str, str]]) -> None:
        self._quotes = list(quotes)

    @cached_property
    def passages(self) -> list[_QuoteInContext]:
        return [_quote_in_context(quote, context) for quote, context in self._quotes]

    @cached_property
    def amounts(self) -> list[Amount]:
        return [amount for passage in self.passages for amount in passage.amounts()]

    @cached_property
    def days(self) -> list[PartialDate]:
        days = [day for passage in self.passages for day in passage.days()]
        years = [int(amount.digits) for amount in self.amounts if _is_year(amount)]
        # A changelog may give the year once, in a heading.
        completed = [day._replace(year=year) for day in days if not day.year for year in years]
        return [*days, *completed, *map(PartialDate, years)]

    @cached_property
    def versions(self) -> list[str]:
        return [version for passage in self.passages for version in passage.versions()]

    def names_currency(self, codes: Sequence[str], *, beside_a_number: bool = False) -> bool:
        """Return whether the passages name a currency, as "all prices are in euros" does."""
        for passage in self.passages:
            mentions = currencies_in(passage.text) if beside_a_number else passage.reading[1]
            if any(code in meanings for *_, meanings in mentions for code in codes):
                return True
            # A code that we don't list, because it is rare or also a word.
            if not currencies_in(codes[0]) and re.search(rf"\b{codes[0]}\b", passage.text):
                return True
        return False

    def only_first(self) -> QuotedFigures:
        """Keep the amounts of the first quote. The others may still name a currency."""
        first = copy(self)
        first.amounts = list(self.passages[0].amounts())
        return first

    def objection(self, claim: Amount, among: Sequence[Amount] | None = None) -> Objection | None:
        """Return why no quote contains the amount, or None if one does."""
        conflicts = []
        for quoted in self.amounts if among is None else among:
            if _same_number(claim, quoted):
                conflict = self._conflict(claim, quoted)
                if conflict is None:
                    return None
                conflicts.append(conflict)
        return Objection(conflicts[0]) if conflicts else ABSENT

    def _conflict(self, claim: Amount, quoted: Amount) -> str | None:
        if claim.currencies and any(claim.values):
            if quoted.currencies and not set(quoted.currencies) & set(claim.currencies):
                return f"the quote gives it in {quoted.currencies[0]}"
            if not quoted.currencies and (quoted.unit or quoted.counted):
                return f"the quote gives it in {_unit_name(quoted)}"
            if not quoted.currencies and not self.names_currency(claim.currencies):
                return "the quote gives no such currency for it; also quote the words that name the currency"
        if _units_differ(claim, quoted):
            return f"the quote gives it in {_unit_name(quoted)}, not {_unit_name(claim)}"
        if rate := units.conflicting_rate(claim.rates, quoted.rates):
            return f"the quote gives it per {rate.name}"
        if claim.bound and quoted.bound and claim.bound != quoted.bound:
            return f'the quote has "{quoted.bound}" before it'
        return None

    def missing(self, text: str, exempt: Sequence[str] = ()) -> dict[str, Objection]:
        """Return each figure of a text that no quote contains, with the objection to it."""
        written = _LIST_NUMBER.sub("•", tidy(text))
        claimed = plain_digits(written)
        amounts = read_amounts(claimed)[0]
        in_names = figures_in_names(tuple(exempt))
        missing: dict[str, Objection] = {}
        dates = read_dates(claimed)
        for start, end, days in dates:
            is_quoted = [any(quoted.includes(day) for quoted in (*self.days, *in_names.days)) for day in days]
            # "March 5-7" claims both of its days, and 03/05/2026 either of its readings.
            if not (all(is_quoted) if days[0].month == days[-1].month else any(is_quoted)):
                missing[written[start:end]] = ABSENT
        for version in VERSION.finditer(claimed):
            if version["stage"] and version_spelling(version[0]) not in (*self.versions, *in_names.versions):
                missing[written[version.start() : version.end()]] = ABSENT
        undated = [
            amount for amount in amounts if not any(start <= amount.start < end for start, end, _ in dates)
        ]
        for start, group in groupby(
            sorted(undated, key=lambda amount: amount.start), lambda amount: amount.start
        ):
            readings = list(group)
            if not any(reading.certain and self._is_figure(reading, amounts) for reading in readings):
                continue
            objections = [self._text_objection(reading, in_names) for reading in readings]
            if None not in objections:
                explained = [objection for objection in objections if objection and objection.reason]
                missing[written[start : readings[-1].end]] = explained[0] if explained else ABSENT
        return missing

    def _is_figure(self, claim: Amount, others: Sequence[Amount]) -> bool:
        """A name claims no figure, unless it takes the place of a quoted one, as H200 may of H100."""
        if not claim.is_only_a_name:
            return True
        stem, kept = claim.name.removesuffix(claim.digits), {other.name for other in others}
        replaced = (quoted for quoted in self.amounts if quoted.name not in kept)
        return stem.isalpha() and any(quoted.name == stem + quoted.digits for quoted in replaced)

    def _text_objection(self, claim: Amount, in_names: QuotedFigures) -> Objection | None:
        objection = self.objection(claim)
        if objection is None:
            return None
        if _is_year(claim) and any(day.year == int(claim.digits) for day in self.days):
            return None
        in_name = any(
            _same_number(claim, own) and claim.unit in (None, own.unit) and not claim.currencies
            for own in in_names.amounts
        )
        return None if in_name else objection


def quoted_in(evidence: Sequence[Evidence]) -> QuotedFigures:
    return QuotedFigures((piece.quote, piece.context) for piece in evidence)


def missing_figures(text: str, quotes: Sequence[str], exempt: Sequence[str] = ()) -> list[str]:
    """Return the numbers, dates and versions in a text that no quote contains, and no `exempt` name."""
    return list(QuotedFigures((quote, quote) for quote in quotes).missing(text, exempt))


@lru_cache(maxsize=64)
def figures_in_names(names: tuple[str, ...]) -> QuotedFigures:
    """Return the figures in an item's names."""
    return QuotedFigures((name, name) for name in names)


def versions_in(text: str) -> list[str]:
    return [version_spelling(match[0]) for match in VERSION.finditer(plain_digits(text))]


@dataclass
class _QuoteInContext:
    """A quote in its context. Figures are read from the context, so that clipping can't change them."""

    text: str
    spans: list[Span]

    def covers(self, start: int, end: int) -> bool:
        return any(low <= start and end <= high for low, high in self.spans)

    @cached_property
    def reading(self) -> tuple[list[Amount], list[CurrencyMention]]:
        return read_amounts(self.text)

    @cached_property
    def _labelled(self) -> list[Amount]:
        return _with_labels(self.text, self.reading[0])

    def amounts(self) -> Iterator[Amount]:
        return (amount for amount in self._labelled if self.covers(amount.start, amount.end))

    def versions(self) -> Iterator[str]:
        for match in VERSION.finditer(self.text):
            start, end = match.span()
            is_price = self.text.endswith(tuple(CURRENCY_SIGNS), 0, start)
            if self.covers(start, end) and not is_price and not self.text.startswith("%", end):
                yield version_spelling(match[0])

    def days(self) -> Iterator[PartialDate]:
        for start, end, days in read_dates(self.text):
            if self.covers(start, end):
                yield from days
                continue
            # A quote that takes part of a date proves that part.
            for low, high in self.spans:
                for part in read_dates(self.text[max(low, start) : min(high, end)]):
                    yield from (day for day in part.days if any(whole.includes(day) for whole in days))


def _quote_in_context(quote: str, context: str) -> _QuoteInContext:
    places = [] if quote == context else list(all_quote_spans(quote, context))
    if not places:
        text = plain_digits(without_unread(tidy(quote)))
        return _QuoteInContext(text, [(0, len(text))])
    return _QuoteInContext(
        plain_digits(without_unread(context)), [span for spans in places for span in spans]
    )


def _with_labels(text: str, amounts: list[Amount]) -> list[Amount]:
    """Give each number in a row under its header the currency, unit, scale and period of its labels."""
    if "|" not in text:
        return amounts
    pairs = [(amount, _labels(text, amount)) for amount in amounts]
    pairs = [(_with_label_units(amount, labels), labels) for amount, labels in pairs]
    monthly = [
        value for amount, _ in pairs if units.MONTH in amount.rates for value in amount.values if value
    ]
    readings = []
    for amount, labels in pairs:
        label = " | ".join(labels)
        # Under "Annual" may stand the monthly price of a yearly plan. Only its size shows which.
        large = monthly and any(
            value >= _MIN_MONTHS_IN_YEARLY_PRICE * max(monthly) for value in amount.values
        )
        if large and not amount.rates and units.YEAR in units.rates_in(label):
            amount = replace(amount, rates=frozenset([units.YEAR]))
        readings.append(amount)
        if amount.scale == 1 and (scale := scale_in(label)) > 1:
            readings.append(
                replace(amount, values=tuple(value * scale for value in amount.values), scale=scale)
            )
    return readings


def _labels(text: str, amount: Amount) -> list[str]:
    *above, row = text[: amount.start].split("\n")
    if "|" not in row:
        return []
    cells, heads = row.split("|"), above[0].split("|") if above else []
    return [label.strip() for label in (*heads[len(cells) - 1 : len(cells)], cells[0])]


def _with_label_units(amount: Amount, labels: list[str]) -> Amount:
    for label in labels:
        mentions = () if amount.unit or amount.counted else read_amounts(label)[1]
        label_codes = tuple(code for *_, codes in mentions for code in codes)
        # "Price (CAD)" says which dollar "$25" is.
        narrowed = tuple(code for code in amount.currencies if code in label_codes)
        amount = replace(
            amount,
            currencies=narrowed or amount.currencies or label_codes,
            unit=amount.unit or (None if amount.currencies or amount.counted else units.label_unit(label)),
            rates=amount.rates or units.label_rates(label),
        )
    return amount


def _is_year(amount: Amount) -> bool:
    bare = (
        not (amount.currencies or amount.counted) and amount.scale == 1 and amount.unit in (None, units.YEAR)
    )
    return bare and len(amount.digits) == 4 and amount.digits.isdecimal()


def _unit_name(amount: Amount) -> str:
    return amount.unit.name if amount.unit else amount.counted or amount.currencies[0]


def _units_differ(claim: Amount, quoted: Amount) -> bool:
    if claim.unit and quoted.unit:
        return claim.unit != quoted.unit
    if claim.unit:
        return bool(quoted.counted or quoted.currencies) and not claim.currencies
    return bool(claim.counted and (quoted.unit or quoted.currencies))


def _same_number(claim: Amount, quoted: Amount) -> bool:
    if not claim.values:
        return claim.digits == quoted.digits
    if quoted.in_name and not claim.digits and not (claim.unit and claim.unit == quoted.unit):
        return False
    if not any(value in quoted.values for value in claim.values):
        return False
    # $2.5 is $2.50, but Python 3.1 is not Python 3.10.
    measured = any(amount.currencies or amount.unit or amount.scale > 1 for amount in (claim, quoted))
    both_dotted = all(re.fullmatch(r"[1-9]\d*\.\d\d?", amount.digits) for amount in (claim, quoted))
    return measured or not both_dotted or claim.digits == quoted.digits
