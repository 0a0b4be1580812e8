"""Give a value its field's type. Harmless spellings are forgiven, and nothing is guessed."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from typing import Any

from deepresearch.base.errors import Refused, did_you_mean
from deepresearch.base.prices import CURRENCY_SIGNS
from deepresearch.base.text import one_line, printable, unix_lines
from deepresearch.base.urls import is_web_url
from deepresearch.gate.amounts import Amount, plain_digits, read_amounts
from deepresearch.gate.conversion import conversion_factor, converted, described, rounds_to
from deepresearch.gate.dates import PartialDate, read_dates
from deepresearch.gate.quotes import same_words
from deepresearch.gate.typography import MINUS, tidy
from deepresearch.gate.units import codes_for, conflicting_rate, rates_of
from deepresearch.model.answers import NONE, UNLIMITED, Options
from deepresearch.model.field_types import FunctionsByType
from deepresearch.model.plan import DETAIL_LEVELS, Field

_MAX_ENTRIES = 200
_MAX_ENTRY = 1000  # Characters in one entry of a list.
_MAX_SHORT_TEXT = 100  # Characters in a number, a date, a version or a `per`.
MAX_URL = 2000
_MAX_NUMBER = 10**30

_PLAIN_NUMBER = re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d\d?)?")
_ISO_DATE = re.compile(r"(\d{4})(?:-(?!00)(\d\d?)(?:-(?!00)(\d\d?)(?:[T ]\d\d:[\d:.+Z-]+)?)?)?")
# Where "$25/month", "$25 per month" and "$25 monthly" end their price.
_BEFORE_PERIOD = re.compile(r" ?/ ?| (?:per|an?) | (?=[a-z]+ly$|one-time$)")
_LIST_SEPARATOR = re.compile(r"\n|[，、]|,(?!\d{3}\b)")  # Not the comma of 1,000.
_NUMBER_WITH_UNIT = re.compile(rf"\s*[-{CURRENCY_SIGNS}]?\d[\d.,]* ?(?![eE][-+\d])[^\W\d]")
_PERIOD = re.compile(r"(?:\d+ )?\b(?:second|minute|hour|day|week|month|quarter|year)s?$")
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_WORDS_FOR_AMOUNTS = {UNLIMITED: UNLIMITED, "no limit": UNLIMITED, "∞": UNLIMITED, NONE: NONE}
_JOINER = re.compile(r" (and|or) |[,;] ?| [+&] ", re.IGNORECASE)
_HYPHEN = re.compile(r"(?<=\w)-(?=\w)")  # Not the sign of "A-" or "-5".
_OTHER_NUMBERS = ' It may also be "unlimited", "none", or a list of quoted entries for the program to count.'
_MONEY_SHAPE = 'an object such as {"amount": 25, "currency": "USD", "per": "month"}, or "none"'


# Each checks a JSON value against its field, and returns it as it is stored.
_CONVERTERS = FunctionsByType[Callable[[Field, object], object]]()
# Each turns what a person types into a JSON value for the converter.
_PARSERS = FunctionsByType[Callable[[Field, str], object]]()


def typed(field: Field, value: object) -> object:
    """Return the value as it is stored, or raise Refused with the code `wrong_type`."""
    return _CONVERTERS[field.type](field, value)


def parse_value(field: Field, text: str) -> object:
    """Read what a person types, such as `$25/month`, `yes` or `a, b`."""
    return typed(field, _PARSERS[field.type](field, clean(text)))


def parse_in_field_unit(field: Field, text: str) -> tuple[Any, str]:
    """Read what a person types, and convert it as `in_field_unit` does."""
    has_unit = field.type == "number" and _NUMBER_WITH_UNIT.match(text)
    return in_field_unit(field, clean(text) if has_unit else parse_value(field, text))


def in_field_unit(field: Field, value: object) -> tuple[Any, str]:
    """Type a value, and convert it to the field's unit or period. Also return what it was, if converted."""
    target = field_unit(field)
    if field.type == "number" and isinstance(value, str) and _NUMBER_WITH_UNIT.match(value):
        given = _only_amount(field, value, "one number with its unit")
        factor = conversion_factor(given, target)
        if factor and factor != 1:
            number = _json_number(converted(given.values[0], factor) / target.scale)
            return typed(field, number), described(given.values[0], given)
        return parse_value(field, value), ""
    stored = typed(field, value)
    periods = [rate for rate in target.rates if rate.dimension == "time"]
    if isinstance(stored, dict) and len(periods) == 1 and _PERIOD.search(stored.get("per", "")):
        given, per = as_amount(field, stored), _PERIOD.sub(periods[0].name, stored["per"])
        factor = conversion_factor(given, as_amount(field, stored | {"per": per}))
        if factor and factor != 1:
            amount = _json_number(converted(given.values[0], factor))
            return typed(field, stored | {"amount": amount, "per": per}), described(given.values[0], given)
    return stored, ""


def same_value(field: Field, a: Any, b: Any) -> bool:
    """Return whether two typed values agree, whatever their periods and however one was rounded."""
    if a == b or field.type not in ("number", "money") or isinstance(a, str) or isinstance(b, str):
        return bool(a == b)
    first, second = as_amount(field, a), as_amount(field, b)
    if not first.values[0] and not second.values[0]:
        return True
    factor = conversion_factor(first, second)
    if not factor or first.currencies != second.currencies:
        return False
    x, y = converted(first.values[0], factor), second.values[0]
    # Whole figures in one unit are never each other's rounding.
    is_exact = factor == 1 and x % 1 == y % 1 == 0
    return x == y if is_exact else rounds_to(x, y, "0.01") or rounds_to(y, x, "0.01")


def figure_of(value: Any) -> Decimal:
    """Return a stored number, or the amount of a stored price."""
    return Decimal(str(value["amount"] if isinstance(value, dict) else value))


def as_amount(field: Field, value: Any) -> Amount:
    """Return a stored number or price with its unit, currency and rates."""
    if field.type == "money":
        rates = rates_of(plain_digits(value.get("per", "")))
        return Amount(0, 0, (figure_of(value),), currencies=(value["currency"],), rates=rates)
    one = field_unit(field)
    return replace(one, values=(figure_of(value) * one.scale,), digits="")


def clean(text: str) -> str:
    return printable(unix_lines(text)).strip()


def shown(value: object) -> str:
    """Return a short form of anything that was submitted, for a message."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    if isinstance(value, int) and abs(value) > _MAX_NUMBER:
        return "a huge number"
    return one_line(printable(json.dumps(value, ensure_ascii=False, default=str)), 80)


def field_unit(field: Field) -> Amount:
    """Read a field's unit, such as "GB" or "million USD a year", as the amount of one such unit."""
    return _amount_of_one(field.unit)


@_CONVERTERS.register("text")
def _text(field: Field, value: object) -> str:
    return _checked_text(
        field, value, "text", DETAIL_LEVELS.get(field.detail_level, DETAIL_LEVELS["moderate"])
    )


@_CONVERTERS.register("number")
def _number_or_word(field: Field, value: object) -> int | float | str:
    return _word_for_amount(value) or _number(field, value)


def _word_for_amount(value: object) -> str | None:
    return _WORDS_FOR_AMOUNTS.get(value.strip().lower()) if isinstance(value, str) else None


def _number(field: Field, value: object) -> int | float:
    number = value
    if isinstance(value, str) and len(value) <= _MAX_SHORT_TEXT:
        digits = plain_digits(value.strip()).replace(MINUS, "-")
        if _PLAIN_NUMBER.fullmatch(digits):
            number = _json_number(Decimal(digits.replace(",", "")))
    if isinstance(number, bool) or not isinstance(number, int | float):
        unit = f" of {field.unit}" if field.unit and field.type == "number" else ""
        hint = _OTHER_NUMBERS if field.type == "number" else ""
        raise _wrong_type(field, f"a bare number{unit}, such as 25 or 0.5", value, hint)
    if abs(number) > _MAX_NUMBER or math.isnan(number):
        raise _wrong_type(field, "a finite number of at most 30 digits", value)
    # A JSON formatter may rewrite 99.0 as 99, which must not look like an edit.
    return int(number) if number % 1 == 0 and abs(number) < 2**53 else number


@_CONVERTERS.register("money")
def _money(field: Field, value: object) -> dict[str, object] | str:
    if word := _word_for_amount(value.get("amount") if isinstance(value, dict) else value):
        return word
    if not isinstance(value, dict):
        raise _wrong_type(field, _MONEY_SHAPE, value)
    if "amount" not in value:
        raise Refused("wrong_type", f'"{field.name}" takes {_MONEY_SHAPE}. Add "amount".')
    if stray := [key for key in value if key not in ("amount", "currency", "per")]:
        raise _wrong_type(
            field, 'the keys "amount", "currency" and "per"', stray[0], ' Put the rest in "note".'
        )
    amount, currency, per = _number(field, value["amount"]), value.get("currency"), value.get("per")
    spelling = currency.strip() if isinstance(currency, str) else ""
    codes = codes_for(spelling) or (spelling.upper(),)
    if len(codes) > 1 or not re.fullmatch("[A-Z]{3}", codes[0]):
        raise _wrong_type(field, 'a "currency" code such as USD or EUR', currency)
    money: dict[str, object] = {"amount": amount, "currency": codes[0]}
    if per not in (None, ""):
        money["per"] = _usual_per(_checked_text(field, per, 'a "per" such as "month"', _MAX_SHORT_TEXT))
    elif field.needs_unit and amount:
        examples = '"month", "user/month", "1M tokens" or "one-time"'
        raise Refused("wrong_type", f'"{field.name}" must say what the price is for. Add "per": {examples}.')
    return money


@_CONVERTERS.register("date")
def _date(field: Field, value: object) -> str:
    wanted = 'a date such as "2026-03-05", "2026-03" or "2026"'
    text = plain_digits(_checked_text(field, value, wanted, _MAX_SHORT_TEXT))
    if iso := _ISO_DATE.fullmatch(text):
        days = [PartialDate(*(int(part or 0) for part in iso.groups()))]
    else:
        days = [day for mention in read_dates(text) if mention[:2] == (0, len(text)) for day in mention.days]
    if len(days) != 1 or not days[0].year or not days[0].is_real:
        raise _wrong_type(field, wanted, value)
    return days[0].iso


@_CONVERTERS.register("version")
def _version(field: Field, value: object) -> str:
    wanted = 'a version such as "3.10"'
    version = one_line(_checked_text(field, value, wanted, _MAX_SHORT_TEXT))
    if not any(map(str.isdecimal, version)):
        raise _wrong_type(field, wanted, value)
    return version


@_CONVERTERS.register("boolean")
def _boolean(field: Field, value: object) -> bool:
    truth = _TRUTHS.get(value.strip().lower()) if isinstance(value, str) else value
    if not isinstance(truth, bool):
        raise _wrong_type(field, "true or false", value)
    return truth


@_CONVERTERS.register("enum")
def _enum(field: Field, value: object) -> str:
    """Return one option, or several in the plan's order, as in "Apache-2.0 AND MIT"."""
    entries, joiners = value if isinstance(value, list) and 0 < len(value) <= _MAX_ENTRIES else [value], set()
    if isinstance(value, str) and len(value) <= _MAX_ENTRY and not _options_like(field, clean(value)):
        # The capitals of a stored value are tried first, since an option may have an "or" of its own.
        for parts in (re.split(" (AND|OR) ", value), _JOINER.split(value)):
            if len(parts) > 1 and all(_options_like(field, clean(part)) for part in parts[::2]):
                entries, joiners = parts[::2], {word.upper() for word in parts[1::2] if word}
                break
    if len(joiners) > 1:
        raise _wrong_type(field, "options that are joined by AND or by OR alone", value)
    names = sorted({_option(field, entry) for entry in entries}, key=field.options.index)
    return Options(tuple(names), "OR" if "OR" in joiners else "AND").text


@_CONVERTERS.register("list")
def _list(field: Field, value: object) -> list[str]:
    entries = [value] if isinstance(value, str) else value
    if not isinstance(entries, list):
        raise _wrong_type(field, 'a list such as ["a", "b"]', value)
    if not 0 < len(entries) <= _MAX_ENTRIES:
        hint = "" if entries else ' Where the page says that there are none, record ["none"].'
        raise Refused("wrong_type", f'"{field.name}" takes a list of 1 to {_MAX_ENTRIES} entries.{hint}')
    texts = [
        _option(field, entry) if field.options else _checked_text(field, entry, "entries of text", _MAX_ENTRY)
        for entry in entries
    ]
    return list(dict.fromkeys(texts))


@_CONVERTERS.register("url")
def _url(field: Field, value: object) -> str:
    wanted = "an address that starts with https:// or http://"
    url = _checked_text(field, value, wanted, MAX_URL)
    if len(url.split()) > 1 or not is_web_url(url):
        raise _wrong_type(field, wanted, value)
    return url


@_PARSERS.register("text")
def _parse_text(field: Field, text: str) -> object:
    return text


@_PARSERS.register("number")
def _parse_number(field: Field, text: str) -> object:
    if _PLAIN_NUMBER.fullmatch(text) or _word_for_amount(text):
        return text
    wanted = f"one number of {field.unit}" if field.unit else "one number"
    amount, own = _only_amount(field, text, wanted), field_unit(field)
    other_unit = own.unit and amount.unit and own.unit != amount.unit
    if (
        other_unit
        or conflicting_rate(own.rates, amount.rates)
        or amount.bound
        or amount.in_name
        or not amount.certain
    ):
        raise _wrong_type(field, wanted, text)
    return _json_number(amount.values[0] / (own.scale if amount.scale > 1 else 1))


@_PARSERS.register("money")
def _parse_price(field: Field, text: str) -> object:
    if text.startswith(("{", "[")):
        return _parse_json(field, text)
    if _word_for_amount(text):
        return text
    wanted = 'a price with its currency, such as "$25/month" or "25 EUR per year"'
    price, *per = _BEFORE_PERIOD.split(text, maxsplit=1)
    amount = _only_amount(field, price, wanted)
    codes = amount.currencies or re.findall(r"\b[A-Z]{3}\b", price)
    if not codes and amount.values[0] == 0:  # "Free" needs no currency.
        codes = ["USD"]
    if not codes:
        raise _wrong_type(field, wanted, text)
    return {"amount": _json_number(amount.values[0]), "currency": codes[0], "per": "".join(per)}


@_PARSERS.register("list")
def _parse_list(field: Field, text: str) -> object:
    if text.startswith(("{", "[")):
        return _parse_json(field, text)
    entries = text.split(";") if ";" in text else _LIST_SEPARATOR.split(text)
    return [entry for entry in entries if entry.strip()]


def _parse_json(field: Field, text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise _wrong_type(field, "valid JSON, or plain words", text) from None


def _option(field: Field, value: object) -> str:
    wanted = f"one of {one_line(', '.join(field.options), 600)}"
    if isinstance(value, bool):
        fits = [option for option in field.options if _TRUTHS.get(option.lower()) is value]
        text = ""
    else:
        text = _checked_text(field, value, wanted, _MAX_ENTRY)
        fits = _options_like(field, text)
    if len(fits) != 1:
        several = ' Join several with AND or OR, as in "A AND B".' if field.type == "enum" else ""
        raise _wrong_type(field, wanted, value, did_you_mean(text, field.options) or several)
    return fits[0]


def _options_like(field: Field, text: str) -> list[str]:
    """Return the options that a text spells. Failing that, "Apache-2.0" may be a plan's "Apache 2.0"."""
    if text in field.options:
        return [text]
    unhyphenated = _HYPHEN.sub(" ", text)
    return [name for name in field.options if same_words(name, text)] or [
        name for name in field.options if same_words(_HYPHEN.sub(" ", name), unhyphenated)
    ]


def _only_amount(field: Field, text: str, wanted: str) -> Amount:
    amounts = read_amounts(plain_digits(tidy(text)))[0] if len(text) <= _MAX_SHORT_TEXT else []
    if not amounts or not amounts[0].values or len({amount.start for amount in amounts}) > 1:
        raise _wrong_type(field, wanted, text)
    return amounts[0]


@lru_cache(maxsize=256)
def _amount_of_one(written: str) -> Amount:
    unit = re.sub(r"^(\S+) \(?(thousand|million|billion)s?\)?", r"\2 \1", plain_digits(tidy(written)))
    readings = [amount for amount in read_amounts(f"1 {unit}")[0] if amount.start == 0]
    # "B" is bytes, and "B parameters" is billions.
    return readings[-1 if " " in unit else 0]


def _checked_text(field: Field, value: object, wanted: str, limit: int) -> str:
    if isinstance(value, int) and not isinstance(value, bool) and abs(value) <= _MAX_NUMBER:
        return str(value)
    if not isinstance(value, str) or not tidy(value).strip():
        hint = " Write it in quotation marks, since 3.10 and 3.1 are one number in JSON."
        raise _wrong_type(field, wanted, value, hint if isinstance(value, float) else "")
    text = clean(value)
    if len(text) > limit:
        problem = f'"{field.name}" takes at most {limit:,} characters here, and this has {len(text):,}.'
        raise Refused("wrong_type", f"{problem} Shorten it.")
    return text


def _json_number(number: Decimal) -> int | float:
    return int(number) if number == number.to_integral_value() else float(number)


def _usual_per(text: str) -> str:
    """Give "monthly", "/mo" and "per month" one spelling, so that prices can be compared."""
    per = re.sub(r"^(?:/ ?|(?:per|an?) )(?=\w)", "", one_line(text), flags=re.IGNORECASE)
    periods = [rate.name for rate in rates_of(per) if rate.dimension == "time"]
    return periods[0] if per.isalpha() and len(periods) == 1 and periods != ["purchase"] else per


def _wrong_type(field: Field, wanted: str, value: object, hint: str = "") -> Refused:
    return Refused("wrong_type", f'"{field.name}" takes {wanted}, not {shown(value)}.{hint}')
