"""The empty places and the counters that a script would fill in, on a page that otherwise has its text."""

from __future__ import annotations

import re

from lxml.html import HtmlElement

from deepresearch.base.prices import CURRENCY, PRICE
from deepresearch.extract.markup import HIDDEN, UNREAD, is_inside, name_words, set_text, settable, short_text
from deepresearch.extract.text import FIGURE

# Most pages load something late, such as comments or a cart. Only these are worth starting a browser for.
_WANTED = {"price", "prices", "pricing", "plan", "plans", "rates", "comparison", "specs", "specifications"}
_NOT_CONTENT = {"nav", "header", "footer", "aside", "a", "button", "form", "pre", "code", "template", "svg"}
_TABLES_WITH_NO_ROWS = "//table[tbody[not(*)]][.//th][not(.//td)]"
_LOADING = re.compile(r"(loading|fetching)( \w+){0,3} ?(\.\.\.|…)?", re.IGNORECASE)
_TEMPLATE = re.compile(r"\{\{ ?[\w.]+ ?\}\}")
_SIGN_ALONE = re.compile(rf"[^\d]*{CURRENCY}[^\d]*")
_COUNTER_CLASS = re.compile(r"count-?(er|up|to)(?![a-z])|odometer|animated?-?number", re.IGNORECASE)
_COUNTER_END = re.compile(
    r"data-(\w+-)*(target|count|counter|countup|to|end|stop|final|number|num|val|value)"
)
_BINDINGS = {"x-text", "x-html", "v-text", "v-html", "ng-bind", "data-bind", "data-wp-text", "hx-get"}
# What a visitor or the site's users add to, and which may well be 0.
_TALLY = re.compile(r"cart|basket|bag|wish|compare|comment|like|vote|share|char|slide|badge", re.IGNORECASE)


def mark_placeholders(root: HtmlElement, scripts: list[str]) -> bool:
    """Leave a mark in each empty place. Return whether there is one, or text that waits to be replaced."""
    marks = dict.fromkeys(root.xpath(_TABLES_WITH_NO_ROWS), "rows that a script fills in")
    has_price = bool(PRICE.search(root.text_content()))
    is_waiting = False
    for element in root.xpath("body/descendant::*[not(*)][string-length(normalize-space()) < 80]"):
        text = (element.text or "").strip()
        if text:
            is_waiting = is_waiting or (_is_temporary_text(element, text) and _is_content(element))
        elif what := _awaited(element, scripts, has_price):
            marks[element] = what
    marks = {element: what for element, what in marks.items() if _is_content(element)}
    for element, what in marks.items():
        mark = element.makeelement("span", {UNREAD: what})
        mark.tail, element.tail = settable(element.tail or ""), None
        element.addnext(mark)
    return is_waiting or bool(marks)


def _is_temporary_text(element: HtmlElement, text: str) -> bool:
    if "{{" in text:
        return any(_WANTED.intersection(name_words(name)) for name in _TEMPLATE.findall(text))
    return bool(_LOADING.fullmatch(text)) and (
        _is_named_as_wanted(element)
        or _is_named_as_wanted(element.getparent())
        or not _WANTED.isdisjoint(name_words(text))
    )


def _awaited(element: HtmlElement, scripts: list[str], has_price: bool) -> str | None:
    """Return what an empty element stands for, if it stands for anything."""
    if "-" in element.tag:
        is_drawn = any(element.tag in script and "attachShadow" in script for script in scripts)
        is_wanted = is_drawn or not _WANTED.isdisjoint(name_words(element.tag))
        return "a part that a script draws" if is_wanted and "icon" not in element.tag else None
    if element.tag not in ("span", "div", "b", "strong", "p", "td") or not element.attrib:
        return None
    parent = element.getparent()
    if _is_named_as_wanted(element, "amount") and _SIGN_ALONE.fullmatch(short_text(parent, 40) or ""):
        return "a price that a script fills in"
    # An empty box with such a name may only be a link's target, unless a script looks for it.
    name = element.get("id")
    if name and not has_price and _is_named_as_wanted(element) and _is_named_by_script(name, scripts):
        return "a part that a script fills in"
    return None


def _is_named_by_script(identifier: str, scripts: list[str]) -> bool:
    spellings = [f"{quote}{sign}{identifier}{quote}" for quote in "'\"`" for sign in ("", "#")]
    return any(spelling in script for script in scripts for spelling in spellings)


def _is_named_as_wanted(element: HtmlElement, *more: str) -> bool:
    names = " ".join([*element.keys(), element.get("id", ""), element.get("class", "")])
    return not _WANTED.union(more).isdisjoint(name_words(names))


def _is_content(element: HtmlElement) -> bool:
    around = (element, *element.iterancestors())
    return not any(part.tag in _NOT_CONTENT or part.get(HIDDEN) is not None for part in around)


def fill_counters(root: HtmlElement, scripts: list[str]) -> bool:
    """Give a counter the value that its script counts up to. Return whether one has no known value."""
    is_missing = False
    for element in root.xpath("body/descendant::*[not(*)][@*][string-length(normalize-space()) < 8]"):
        start = re.fullmatch(r"(\W?)0(?:[.,]?0+)?(\D{0,3})|", (element.text or "").strip())
        if not start:
            continue
        names = " ".join(
            part.get(key, "") for part in (element, element.getparent()) for key in ("class", "id")
        )
        is_counter = bool(_COUNTER_CLASS.search(" ".join((names, *element.keys()))))
        # A saved page has lost its scripts, and its counters may still stand at their start.
        if not (is_counter or (start[0] and scripts)) or _TALLY.search(names):
            continue
        ends = [
            value.strip()
            for part in (element, element.getparent())[: 2 if is_counter and start[0] else 1]
            for key, value in part.items()
            if _is_counter_end(key, is_counter) and FIGURE.fullmatch(value.strip())
        ]
        if ends:
            set_text(element, f"{start[1] or ''}{ends[0]}{start[2] or ''}")
        elif (
            start[0]
            and scripts
            and (is_counter or _is_written_by_script(element, scripts))
            and not is_inside(element, "a", "button", "nav", "header")
        ):
            element.set(UNREAD, "a number that a script fills in")
            is_missing = True
    return is_missing


def _is_written_by_script(element: HtmlElement, scripts: list[str]) -> bool:
    """Return whether a framework binds an element's text, or one of the page's own scripts names its id."""
    name = element.get("id")
    return not _BINDINGS.isdisjoint(element.keys()) or bool(name and _is_named_by_script(name, scripts))


def _is_counter_end(attribute: str, is_counter: bool) -> bool:
    # Elsewhere a value or a number may be a sort key or an id.
    is_vague = attribute.endswith(("val", "value", "num", "number")) and "-to-" not in attribute
    is_start = bool(re.search("from|start|duration|delay|speed", attribute))
    return bool(_COUNTER_END.fullmatch(attribute)) and not is_start and (is_counter or not is_vague)
