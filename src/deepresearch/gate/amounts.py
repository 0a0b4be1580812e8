"""Read the numbers in a text, each with the currency, unit and period that stand beside it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

from deepresearch.base.prices import CURRENCY_SIGNS
from deepresearch.gate import units
from deepresearch.gate.number_words import han_numbers, spelled_numbers
from deepresearch.gate.typography import LETTER, MINUS, SPACED_NUMBER, SPACELESS, any_of, shape
from deepresearch.gate.units import DOLLARS, CurrencyMention, Unit, currencies_in

_SCALE_WORDS = {
    10**2: "hundred",
    10**3: "thousand|tausend|tsd|mille|mil|mila|тыс|тысяч|тысячи|ألف|हज़ार",
    10**5: "lakh|lakhs|लाख",
    10**6: "million|millions|millionen|mio|mn|mln|millón|millones|milhão|milhões|milioni|miljoen|млн"
    "|миллион|миллиона|миллионов|مليون",
    10**7: "crore|crores|करोड़",
    10**9: "billion|billions|bn|bln|milliarde|milliarden|mrd|milliard|milliards|mil millones|bilhão|bilhões"
    "|miliardi|miljard|млрд|миллиарда|миллиардов|مليار",
    10**12: "trillion|trillions|tn|трлн",
}
_SCALES = {word: scale for scale, words in _SCALE_WORDS.items() for word in words.split("|")}
_SCALE_WORD = any_of(_SCALES)
_SCALES |= {"k": 10**3, "m": 10**6, "mm": 10**6, "b": 10**9, "md": 10**9, "mds": 10**9, "t": 10**12}
_SCALE = re.compile(
    rf"\+?[ -]?((?i:{_SCALE_WORD}))(?!{LETTER})"  # "5 million"
    rf"|(?: ?(MM|Mds?|[kKMB])|([mbT]))(?!{LETTER}|\d)"  # "5 M" and "5m", but not "5 m"
)
# "(USD millions)" and "in thousands"
_LABEL_SCALE = re.compile(
    r"(?:\(|\bin )(?:[^\d\s()]{1,3} ?)??(thousand|million|billion|bn|mn)s?\b", re.IGNORECASE | re.ASCII
)
_SPACED_DIGITS = rf"(?<![A-Za-z]){SPACED_NUMBER}(?:[.,]\d+)?"  # 1 299,50
_PUNCTUATED_DIGITS = r"(?:(?<![\w.)\]])\.)?\d+(?:[.,'‿]\d+)*"  # 25, 1,299.50 and .5
_SUFFIXES = (
    rf"(?:[eE]|(?: ?[x×∗] ?10\^))(?P<exponent>[-+{MINUS}]?\d{{1,2}})(?!\w)",  # 2e6 and 2 x 10^6
    r"(?P<times> ?[x×] ?10)?(?P<raised>⁻?[⁰¹²³⁴-⁹]{1,2})",  # 2 x 10⁶, 10⁶ and $29⁹⁹
    r"\^(?P<power>\d{1,2})(?!\d)",  # 10^6
    r" ?(?P<part>[¼½¾])",  # 1½
)
_NUMBER = re.compile(rf"(?P<digits>{_SPACED_DIGITS}|{_PUNCTUATED_DIGITS})(?:{'|'.join(_SUFFIXES)})?")
# Digits in groups of thousands: 1,234,567, or 12,34,567 as in India.
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' ‿])(?:\d{3}\1)*\d{3}|[1-9]\d?,(?:\d\d,)+\d{3}")
_FROM_SUPERSCRIPT = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻" + MINUS, "0123456789--")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
# Hints of a text's language, which decides whether 1.299 is more than a thousand.
_ENGLISH_SIGNS = re.compile(
    r"\b(?:the|are|and|with|costs?|from|each|month|year|users|requests|is|it|has|this|takes|up to)\b",
    re.I,
)
_FOREIGN_SIGNS = re.compile(
    r"[à-öø-žа-я]|\b(?:der|die|das|und|ist|pro|kostet|le|les|est|par|el|los|por|de|il|di|het|een|van)\b", re.I
)
# A letter just before a number makes it part of a name, except in v2, x2 and 2x4.
_NAME_BEFORE = re.compile(rf"(?<={LETTER}|\^)(?<!\b[vVx])(?<!\dx)")
# What leads up to the figure in h2, HTTP/3 and numpy<2. A footnote's caret is not part of a name.
_NAME_START = re.compile(rf"(?:{LETTER}+|\b[A-Z]{{2,}}/|{LETTER}[\w‿-]*(?:[<>]=?|[=~!]=))\Z")
_PROTOCOL_VERSION = re.compile(r"(?<=[A-Z]{2}/)\d(?:\.\d)?(?![\d,]\d|\w)")
_NAME_AFTER = re.compile(r"[A-Za-z]\b")
_SPACELESS = re.compile(f"[{SPACELESS}]")
_NEGATIVE = re.compile(rf"(?:{MINUS}|\b(?:minus|negative) |零下|负)$", re.IGNORECASE)
_BOUND = re.compile(r"(?:([<≤])|(?<![-=])[>≥])=? ?$")
# "50¢", "50 cents" and "50p". The group matches where they are pence.
_CENTS = re.compile(r" ?(?:¢|(?:euro ?)?cents?\b|ct\b|(pence\b|(?<=\d)(?<!\d{3})(?-i:p)\b))", re.IGNORECASE)
# What joins the ends of a range, with room for a unit or a currency: "10 GB to $20".
_RANGE = re.compile(rf"[^\d\n|,;]{{0,6}}?(?:[-~至到{MINUS}]| (to|bis|à|до) )[^\d\n|,;]{{0,4}}")
_CHOICE = re.compile(r" (?:and|or) |/")
_CAPITALISED = re.compile(r"[A-Z]\w*[ -]$")
# What may stand between a number and its currency: "25,- €", "2 millions de dollars", "25 (USD)".
_BEFORE_CURRENCY = re.compile(r"(?:[,.]-{1,2}|\+|(?<!\d)\.)?(?: de| d'| of)?[ \n]?(?:\((?=[A-Z]{3}\)))?")
# A small m may be metres, minutes or months.
_ALSO_UNITS = {"m": None, "B": Unit("data", "bytes"), "T": Unit("mass", "tonnes"), "MM": Unit("length", "mm")}
_RAISED_CENTS = re.compile(r" (\d\d)(?![\d.,%]| ?[A-Z])(?P<rate>(?= ?/| per | an? ))?")
# "9€99", and "29,^99 €", where the cents are raised after their comma.
_SPLIT_PRICE = re.compile(r"(?<![\w.,])(\d{1,6})(?:\^?(€)\^?|[.,]\^)(\d\d)(?![.,]?\d)")
_TRIAL = re.compile(
    r"\bfree(?:,? (?:\w+[ -](?:day|week|month)s? )?(?:trial|demo|evaluation)s?\b| to try\b"
    r"| (?:for|during) (?:the |your )?(?:first )?(?:\w+[ -])?(?:day|week|month)s?\b)"
    r"|\b(?:try|trial|(?:first|\d+)[ -](?:day|week|month)s?)\b[^.,;|\n]{0,30}?"
    r"\bfree\b(?! (?:plan|tier|version|edition|forever))",
    re.IGNORECASE,
)
_OPENING_BRACKET = re.compile(rf"\( ?(?:[A-Z]{{0,3}}[{CURRENCY_SIGNS}] ?)?\Z")
_CLOSING_BRACKET = re.compile(r" ?[%€]? ?\)")
_CELL_END = re.compile(r" ?%? ?(?:\||$)", re.MULTILINE)
_YEAR = re.compile(r"\b(?:in|since) (?:19|20)\d\d$", re.IGNORECASE)
_COMMA_LIST = re.compile(r"\d{1,9}(?:,\d{1,9}){2,20}|\d{1,9}‿\d{1,9}")
_WHOLE = re.compile(r"\d+")
_FRACTION = re.compile(r"(?<!/)([13])/([24])(?![\d/]|[.,]\d)")
_MAX_DIGITS = 40


@dataclass(slots=True)
class Amount:
    """One reading of a number. "5m" has two, which share their start."""

    start: int
    end: int  # After its scale, as in "1.2 billion".
    values: tuple[Decimal, ...]  # Empty for 1.2.3, and two for 1.299 where the language is unclear.
    digits: str = ""  # As written, without sign or scale.
    scale: int = 1
    certain: bool = True  # False for "one", "free" and the 2 of B2B.
    in_name: bool = False  # The 3 of S3.
    currencies: tuple[str, ...] = ()
    unit: Unit | None = None
    counted: str = ""  # The "users" of "5 users".
    rates: frozenset[Unit] = frozenset()
    bound: str = ""  # "<" or ">".
    name: str = ""  # The whole name that the figure is part of: "S3", "HTTP/3", "numpy<2".
    is_trial: bool = False  # The "free" of "free trial".
    brackets: str = ""  # "loss" for $(20.0), and "cell" for a (20.0) that fills a table's cell.

    @property
    def is_only_a_name(self) -> bool:
        """Unlike the figure of "RAM16GB", which measures something."""
        return bool(self.name) and not (self.unit or self.counted or self.scale > 1)


def plain_digits(text: str) -> str:
    """Shape a text, and write its digits as 0 to 9. Offsets stay the same."""
    shaped = shape(text)
    if shaped.isascii():
        return shaped
    return _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), shaped).replace("٫", ".").replace("٬", ",")


def read_amounts(text: str) -> tuple[list[Amount], list[CurrencyMention]]:
    """Return the amounts in a text from `plain_digits`, and the currencies that stand beside none."""
    reader = _AmountReader(text)
    amounts = sorted(reader.amounts(), key=lambda amount: amount.start)
    shared = [extra for low, high in pairwise(amounts) for extra in _share_range(text, low, high)]
    return amounts + shared, [mention for mention in reader.mentions if mention not in reader.beside_a_number]


def scale_in(label: str) -> int:
    """Return the scale of a table's label, such as "Revenue (USD millions)"."""
    match = _LABEL_SCALE.search(label)
    return _SCALES[match[1].lower()] if match else 1


class _AmountReader:
    def __init__(self, text: str) -> None:
        self.text = text
        english, foreign = len(_ENGLISH_SIGNS.findall(text)), len(_FOREIGN_SIGNS.findall(text))
        self.english, self.foreign = english >= max(foreign, 1), foreign > english
        self.mentions = currencies_in(text)
        self.mention_starting_at = {mention.start: mention for mention in self.mentions}
        self.mention_ending_at = {mention.end: mention for mention in self.mentions}
        self.beside_a_number: set[CurrencyMention] = set()
        self.after_a_number: set[CurrencyMention] = set()

    def amounts(self) -> Iterator[Amount]:
        taken: set[int] = set()
        for start, end, value, certain in han_numbers(self.text):
            taken.update(range(start, end))
            yield self._with_surroundings(Amount(start, end, (value,), certain=certain))
        for price in _SPLIT_PRICE.finditer(self.text):
            taken.update(range(*price.span()))
            digits, codes = f"{price[1]}.{price[3]}", ("EUR",) if price[2] else ()
            yield self._with_surroundings(Amount(*price.span(), (Decimal(digits),), digits, currencies=codes))
        for number in _NUMBER.finditer(self.text):
            if number.start() not in taken:
                for amount in self._readings(number):
                    taken.update(range(amount.start, amount.end))
                    yield amount
        for start, end, value, certain in spelled_numbers(self.text, english=self.english):
            if end - 1 not in taken:
                amount = Amount(start, end, (value,), certain=certain)
                if (scaled := _SCALE.match(self.text, end)) and scaled[1] and not self.english:
                    amount.values, amount.end = (value * _SCALES.get(scaled[1].lower(), 1),), scaled.end()
                    taken.add(amount.end - 1)
                amount.is_trial = not value and any(
                    trial.start() <= start < trial.end() for trial in _TRIAL.finditer(self.text)
                )
                yield self._with_surroundings(amount) if value else amount

    def _readings(self, number: re.Match[str]) -> Iterator[Amount]:
        text, (start, end), digits = self.text, number.span(), number["digits"]
        priced = self._currency_before(start) is not None
        plain = self._values(digits, start, end)
        values = _with_suffix(plain, number, priced or self._currency_after(end) is not None)
        amount = Amount(start, end, values, digits, name="" if priced else self._name_around(start, end))
        if not values and _COMMA_LIST.fullmatch(digits):
            for entry in _WHOLE.finditer(text, start, start + len(digits)):
                yield self._with_surroundings(Amount(*entry.span(), (Decimal(entry[0]),), entry[0]))
            return
        if fraction := _FRACTION.match(text, start):
            share = Decimal(fraction[1]) / Decimal(fraction[2])
            yield self._with_surroundings(Amount(start, fraction.end(), (share,), certain=False))
        if not priced and _NAME_BEFORE.match(text, start):
            amount.in_name, amount.certain = True, not _NAME_AFTER.match(text, end)
        elif scaled := _SCALE.match(text, end):
            word = scaled[1] or scaled[2] or scaled[3]
            if word in _ALSO_UNITS and not priced:
                unit = _ALSO_UNITS[word]
                yield replace(
                    self._with_surroundings(replace(amount)), unit=unit, certain=False, in_name=bool(unit)
                )
            amount.scale, amount.end = _SCALES.get(word.lower(), 1), scaled.end()
            amount.values = tuple(value * amount.scale for value in values)
        elif cents := _CENTS.match(text, end):
            amount.end, codes = cents.end(), ("GBP",) if cents[1] else (*DOLLARS, "EUR")
            yield self._with_surroundings(
                replace(amount, values=tuple(v / 100 for v in values), currencies=codes)
            )
        elif priced and digits.isdecimal() and (raised := _RAISED_CENTS.match(text, end)):
            # Cents in a superscript reach the stored page as "$29 99".
            price = Decimal(f"{digits}.{raised[1]}")
            yield self._with_surroundings(replace(amount, end=raised.end(), values=(price,)))
            if raised["rate"] is not None and price != values[0]:
                return
        amount = self._with_surroundings(amount)
        if amount.end == end and values == plain:  # A quote may leave out a footnote's mark.
            amount.end = number.end("digits")
        yield from self._with_brackets(amount)

    def _name_around(self, start: int, end: int) -> str:
        text = self.text
        lead = _NAME_START.search(text, max(start - 40, 0), start)
        if not lead or (lead[0][-1].isalpha() and not _NAME_BEFORE.match(text, start)):
            return ""
        if lead[0].endswith("/") and not _PROTOCOL_VERSION.match(text, start):
            return ""
        return text[lead.start() : end]

    def _with_brackets(self, amount: Amount) -> Iterator[Amount]:
        """Accounts write a loss as $(20.0). Elsewhere brackets may be an aside, so it has both signs."""
        text = self.text
        opening = _OPENING_BRACKET.search(text, max(amount.start - 6, 0), amount.start)
        closing = opening and _CLOSING_BRACKET.match(text, amount.end)
        if not opening or not closing:
            yield amount
            return
        whole = self._with_surroundings(replace(amount, start=opening.start(), end=closing.end()))
        if amount.scale == 1 and (scaled := _SCALE.match(text, closing.end())) and scaled[1]:
            whole.scale = _SCALES.get(scaled[1].lower(), 1)
            whole.values = tuple(value * whole.scale for value in whole.values)
        whole = replace(whole, start=amount.start, end=amount.end, unit=amount.unit or whole.unit)
        if self._currency_before(opening.start()):
            amount = replace(whole, brackets="loss")
        elif text[: opening.start()].endswith("| ") and _CELL_END.match(text, closing.end()):
            amount = replace(amount, brackets="cell")
        yield amount
        if (
            amount.brackets
            or amount.currencies
            or amount.unit == units.PERCENT
            or not amount.digits.isdecimal()
        ):
            yield replace(whole, values=tuple(-value for value in whole.values))

    def _values(self, digits: str, start: int, end: int) -> tuple[Decimal, ...]:
        if len(digits) > _MAX_DIGITS:
            return ()
        if digits.isdecimal():
            return (Decimal(digits),)
        cut = max(digits.rfind("."), digits.rfind(","))
        whole, part = digits[:cut], digits[cut + 1 :]
        grouped = Decimal(re.sub(r"\D", "", digits)) if _GROUPED.fullmatch(digits) else None
        fractional = None
        fits = not whole or whole.isdecimal() or (_GROUPED.fullmatch(whole) and digits[cut] not in whole)
        if cut >= 0 and fits and part.isdecimal():
            fractional = Decimal(re.sub(r"\D", "", whole) + "." + part)
        if grouped is None or fractional is None:
            return tuple(value for value in (grouped, fractional) if value is not None)
        # Three digits after one mark: only the language can distinguish thousands from thousandths.
        before, after = self._currency_before(start), self._currency_after(end)
        if digits[cut] == ",":
            return (grouped, fractional) if self.foreign and not before else (grouped,)
        currency = before or after
        if self.foreign and after:
            return (grouped,)
        if currency and not {"USD", "GBP"}.intersection(currency.codes):
            return (fractional, grouped)
        point = self.english or (currency and not self.foreign) or _SPACELESS.search(self.text)
        return (fractional,) if point else (fractional, grouped)

    def _currency_before(self, at: int) -> CurrencyMention | None:
        if self.text[at - 1 : at] == MINUS:
            at -= 1
        if self.text[at - 1 : at] in (" ", "\n"):
            at -= 1
        mention = self.mention_ending_at.get(at)
        # In "25 € 5 seats" and "10元20个", the currency is already taken. A code may lead: "Plan 2 USD 25".
        is_code = mention and self.text[mention.start].isupper()
        return None if mention in self.after_a_number and not is_code else mention

    def _currency_after(self, at: int) -> CurrencyMention | None:
        filler = _BEFORE_CURRENCY.match(self.text, at)
        mention = self.mention_starting_at.get(filler.end() if filler else at)
        if not mention or not filler:
            return None
        # In "Plan 2 $25", the dollars belong to the next number.
        rest = self.text[mention.end : mention.end + 2]
        leads = rest[:1].isdecimal() or (filler[0] == "\n" and rest.strip()[:1].isdecimal())
        return None if leads and not _SPACELESS.match(self.text, mention.start) else mention

    def _is_year(self, amount: Amount) -> bool:
        """Distinguish "in 2019 won a prize" from "2019 won"."""
        return bool(_YEAR.search(self.text, max(amount.start - 6, 0), amount.end))

    def _with_surroundings(self, amount: Amount) -> Amount:
        """Add what stands on either side of a number."""
        text, left, right = self.text, amount.start, amount.end
        before, after = self._currency_before(left), self._currency_after(right)
        if before in self.after_a_number and after:  # As in "25 EUR 30 USD".
            before = None
        if (before and after and not set(before.codes) & set(after.codes)) or self._is_year(amount):
            after = None
        if after:
            self.after_a_number.add(after)
        for mention in filter(None, (before, after)):
            self.beside_a_number.add(mention)
            left, right = min(left, mention.start), max(right, mention.end)
            amount.currencies = tuple(
                code for code in amount.currencies or mention.codes if code in mention.codes
            )
        outer = self.mention_ending_at.get(left - 1) or self.mention_ending_at.get(left)
        if before and outer:  # As in "CAD $25".
            narrowed = tuple(code for code in amount.currencies if code in outer.codes)
            amount.currencies = narrowed or amount.currencies
        if any(_NEGATIVE.search(text, max(at - 9, 0), at) for at in {left, amount.start}):
            # Without spaces, "专业版-99元" may be a label, a dash and a price.
            unclear = amount.currencies and left > 1 and _SPACELESS.match(text, left - 2)
            amount.values = (*(-value for value in amount.values), *(amount.values if unclear else ()))
        if bound := _BOUND.search(text, max(left - 3, 0), left):
            amount.bound = "<" if bound[1] else ">"
        amount.unit = None if before else units.unit_at(text, amount.end)
        amount.counted = "" if amount.currencies or self._is_year(amount) else units.counted_at(text, right)
        amount.rates = units.rates_after(text, right) or units.rates_before(text, left)
        return amount


def _with_suffix(values: tuple[Decimal, ...], number: re.Match[str], priced: bool) -> tuple[Decimal, ...]:
    """Apply an exponent, raised cents or a fraction. Other raised digits are footnotes."""
    if number["part"]:
        return tuple(value + Decimal(unicodedata.numeric(number["part"])) for value in values)
    raised = (number["exponent"] or number["raised"] or number["power"] or "").translate(_FROM_SUPERSCRIPT)
    if not raised:
        return values
    if number["exponent"] or number["times"]:
        return tuple(value.scaleb(int(raised)) for value in values)
    if priced and len(raised) == 2:
        return tuple(value + Decimal(raised) / 100 for value in values)
    if not priced and number["digits"] in ("2", "10"):
        return (values[0] ** int(raised),)
    return values


def _share_range(text: str, low: Amount, high: Amount) -> Iterator[Amount]:
    """Let the ends of "$10-20 million" or "8 or 16 GB" share what is written once. Yield further readings."""
    if not (
        low.end < high.start <= low.end + 16 and low.values and high.values and low.digits and high.digits
    ):
        return
    link = _RANGE.fullmatch(text, low.end, high.start)
    if not (link or (_CHOICE.fullmatch(text, low.end, high.start) and not low.in_name)):
        return
    if low.values[0] > high.values[0] or low.counted or (low.currencies and (high.unit or high.counted)):
        return
    if link:
        low.currencies, high.currencies = low.currencies or high.currencies, high.currencies or low.currencies
        low.rates = low.rates or high.rates
    if link or not _CAPITALISED.search(text, max(low.start - 20, 0), low.start):  # "Python 3 and 16 GB"
        low.unit = low.unit or high.unit
    if low.scale == 1 and high.scale > 1 and low.values[0] * high.scale <= high.values[0]:
        if not link or link[1]:  # "From 10 to 20 million" may start at ten.
            yield replace(low)
        low.values, low.scale = tuple(value * high.scale for value in low.values), high.scale
