"""Keeping a price with its billing cycle and with its cents."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from lxml.html import HtmlElement

from deepresearch.base.prices import CURRENCY, PRICE
from deepresearch.extract.markup import class_words, name_words, settable, short_text, span
from deepresearch.extract.styles import Styles
from deepresearch.extract.text import FIGURE

_CYCLES = {
    **dict.fromkeys(("monthly", "month"), "monthly"),
    **dict.fromkeys(("annual", "annually", "yearly", "year"), "annually"),
    "quarterly": "quarterly",
}
_CYCLE_WORD = re.compile("onth|nnual|[Yy]ear|uarterly")
_AMOUNT = re.compile(rf"\s*(?:{CURRENCY} ?)?(\d[\d.,]*)(?: ?{CURRENCY})?\s*")
_CENTS_CLASS = {"cents", "cent", "fraction", "decimal", "decimals"}


def label_cycles(root: HtmlElement) -> set[HtmlElement]:
    """Write its billing cycle after each price that a switch shows, and return what the switch shows."""
    if not root.xpath(
        "boolean(//@*[contains(name(), 'onth') or (contains(., 'onth') and name() != 'href')"
        " or name() = 'x-show' or name() = 'v-show'])"
    ):
        return set()
    named: dict[HtmlElement, tuple[str, str]] = {}
    for element in [element for element in root.iter() if _CYCLE_WORD.search(str(element.items()))]:
        if not _write_stored_prices(element) and (cycle := _cycle(element)):
            named[element] = cycle
    # A switch has twins such as "price-monthly" and "price-annual". "end-of-year-sale" has none.
    twins = Counter(stem for _, stem in set(named.values()))
    cycles = {element: cycle for element, (cycle, stem) in named.items() if twins[stem] > 1}
    prices = {element: found for element in cycles if (found := list(_prices(element)))}
    # The innermost element decides, since a wrapper may only say which way the switch stands.
    shown = set(prices).difference(*(element.iterancestors() for element in prices))
    for element in shown:
        for price in prices[element]:
            if "billed" not in price.text_content().lower():
                price.append(span(price, f" (billed {cycles[element]}) "))
    return shown


def _cycle(element: HtmlElement) -> tuple[str, str] | None:
    """Return the billing cycle in one of an element's names, and the rest of that name."""
    names = element.get("class", "").split()
    for key, value in element.items():
        if key in ("id", "x-show", "v-show") or (key.startswith("data-") and len(value) < 40):
            names.append(f"{key} {_without_negation(value)}")
    found = [
        (_CYCLES[word], " ".join(other for other in name_words(name) if other not in _CYCLES))
        for name in names
        for word in name_words(name)
        if word in _CYCLES
    ]
    return found[0] if len({cycle for cycle, _ in found}) == 1 else None


def _without_negation(condition: str) -> str:
    """A switch has two positions, so what is shown on "!isAnnual" is shown on "is monthly"."""
    if "!" not in condition:
        return condition
    other = {"monthly": "annually", "annually": "monthly"}
    return " ".join(
        other.get(_CYCLES[word], "") if word in _CYCLES else word for word in name_words(condition)
    )


def _write_stored_prices(element: HtmlElement) -> bool:
    """Spell out a price that a script swaps for one in an attribute, such as data-annual="16"."""
    stored = {
        _CYCLES[word]: amount[1]
        for key, value in element.items()
        if key.startswith("data-") and (amount := _AMOUNT.fullmatch(value))
        for word in name_words(key)
        if word in _CYCLES and (word.endswith(("ly", "annual")) or "price" in key or _has_price(element))
    }
    if len(stored) < 2:
        return False
    text = short_text(element, 40) or ""
    around = short_text(element.getparent(), 80) if element.getparent() is not None else None
    currency = re.search(CURRENCY, f"{text} {around or ''} {' '.join(element.values())}")
    sign = currency[0] if currency else ""
    shown = next((cycle for cycle, amount in stored.items() if amount in FIGURE.findall(text)), None)
    others = (
        f"{sign}{amount} (billed {cycle})" if len(sign) < 2 else f"{amount} {sign} (billed {cycle})"
        for cycle, amount in stored.items()
        if cycle != shown
    )
    # The currency and the unit may stand beside the element, and must stay next to its figure.
    line = element.getparent() if shown and around and len(FIGURE.findall(around)) == 1 else element
    line.append(span(line, f"{f' (billed {shown}),' if shown else ''} {', '.join(others)} "))
    return True


def _has_price(element: HtmlElement) -> bool:
    return next(_prices(element), None) is not None


def _prices(element: HtmlElement) -> Iterator[HtmlElement]:
    """Yield the largest elements that hold one price and a few words at most."""
    waiting = [element]
    while waiting:
        part = waiting.pop()
        text = short_text(part, 40)
        if text is None or (len(PRICE.findall(text)) > 1 and part.find("*[@class]") is not None):
            waiting += part
        elif PRICE.search(text) or (part is element and _is_bare_amount(part, text)):
            yield part


def _is_bare_amount(element: HtmlElement, text: str) -> bool:
    parent = element.getparent()
    around = "" if parent is None else short_text(parent, 80) or ""
    return bool(FIGURE.fullmatch(text) and re.search(CURRENCY, around))


def join_cents(root: HtmlElement, styles: Styles) -> None:
    """Put a decimal mark before cents that are only raised or set small, so that 264⁹⁵ is not 264."""
    for cents in root.xpath("descendant::*[not(*)][string-length(normalize-space()) = 2]"):
        digits = (cents.text or "").strip()
        is_named = bool(_CENTS_CLASS.intersection(class_words(cents)))
        is_raised = _is_raised(cents, styles)
        if not re.fullmatch("[0-9]{2}", digits) or not (is_named or is_raised or cents.tag == "small"):
            continue
        before, after = _text_around(cents)
        whole = re.search(rf"({CURRENCY} ?)?(\d(?:[\d.,]| (?=\d{{3}}))*)(?<=\d) ?$", before)
        if not whole or re.search(r"[.,]\d\d?$", whole[2]):
            continue
        in_price = "price" in class_words(cents) + class_words(cents.getparent())
        if whole[1] or re.match(rf" ?{CURRENCY}", after) or is_named or (in_price and is_raised):
            cents.tag, cents.text = "span", ("," if "." in whole[2] else ".") + digits
            _close_up(cents)


def _is_raised(element: HtmlElement, styles: Styles) -> bool:
    alignment = name_words(styles.get(element, {}).get("vertical-align", ""))
    is_aligned_up = "align-top" in element.get("class", "") or "top" in alignment
    return is_aligned_up or not {"sup", "super"}.isdisjoint((element.tag, *class_words(element), *alignment))


def _text_around(element: HtmlElement) -> tuple[str, str]:
    block = "ancestor::*[not(self::span or self::b or self::strong or self::a)][1]"
    holder = next(iter(element.xpath(block)), element)
    if short_text(holder, 2000) is None:
        return "", ""
    texts = holder.xpath(".//text()")
    at = next(at for at, text in enumerate(texts) if text.is_text and text.getparent() is element)
    before, after = (re.sub(r"\s+", " ", "".join(side)) for side in (texts[:at], texts[at + 1 :]))
    return before[-40:], after[:10]


def _close_up(element: HtmlElement) -> None:
    """Drop the white space between an element and the figure before it."""
    for _ in range(5):
        text = next(iter(element.xpath("preceding::text()[string-length() > 0][1]")), None)
        if text is None:
            return
        setattr(text.getparent(), "text" if text.is_text else "tail", settable(text.rstrip()) or None)
        if text.strip():
            return
