"""The data that a page carries for programs, such as JSON-LD and an app's state, as short lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from html import unescape
from typing import Any, NamedTuple

from lxml.html import HtmlElement

from deepresearch.base.prices import PRICE
from deepresearch.base.text import one_line, take_fitting
from deepresearch.extract.markup import name_words
from deepresearch.extract.script_values import flight_rows, json_value, nuxt_value, script_value
from deepresearch.extract.text import clean_line
from deepresearch.model.page import DATA_HEADING, unread_mark

_MAX_SCRIPT = 2_000_000
_MAX_VALUES = 20_000  # That are looked at in one payload.
_MAX_DEPTH = 40
_MAX_PRICES = 30
_MAX_VALUE = 2000
_MAX_BESIDE_TEXT, _MAX_ALONE = 4000, 40_000  # Characters, for a page with text of its own and for a shell.
_STATE = re.compile(r"__(?:NUXT|(?:INITIAL|PRELOADED|APOLLO)_(?:STATE|DATA))__\s*=\s*")
# Types that describe the site and its menus, and not what the page is about.
_SITE_TYPES = re.compile(
    r"BreadcrumbList|WebSite|SiteNavigationElement|\w+Action|ImageObject|VideoObject|Person|WP\w+|Review|Comment"
)
# Types that describe the page itself. Their titles and dates are read elsewhere.
_THE_PAGE = re.compile(r"\w*(Page|Article|Posting)(?<!JobPosting)|ListItem|InteractionCounter")
# A key with one of these words holds what is for the program alone.
_TECHNICAL_WORD = re.compile(
    r"id|ids|uuid|gid|key|keys|slug|handle|url|urls|href|src|path|image|images|img|icon|logo|thumbnail|token"
    r"|hash|class|style|styles|css|theme|config|env|locale|locales|translations|typename|context|tracking"
    r"|analytics|seo|nav|navigation|menu|footer|breadcrumbs?|sentry|nonce|error|errors|template|fallback|position"
)
_TECHNICAL_KEYS = {
    "notFound",
    "forbidden",
    "unauthorized",
    "loading",
    "messages",
    "i18n",
    "_nextI18Next",
    "ref",
}
_NOT_WORDS = re.compile(r"(https?:|data:|mailto:|[/#]|\$[A-Za-z@]|\$[\da-f]+:)\S*|[\w+/=-]{32,}")
_NAMES = ("name", "title", "headline", "label", "heading", "question")
_WRAPPERS = {
    "itemListElement",
    "item",
    "props",
    "pageProps",
    "data",
    "state",
    "@graph",
    "children",
    "node",
    "edges",
    "items",
    "mainEntity",
}
_PRICE_KEY = re.compile(r"price|cost|amount|\bfee", re.IGNORECASE)
_PRICE_MEMBER = re.compile(r"""(?:rice|[cC]ost|mount|[fF]ee(?!d))\w{0,20}\\?["']?:""")
_INLINE_TAGS = {"a", "b", "i", "em", "strong", "span", "code", "small", "sup", "sub", "td", "th", "s", "del"}
_UNSEEN_TAGS = {"script", "style", "meta", "link", "title", "svg", "nav", "footer", "noscript"}


class DataLine(NamedTuple):
    source: str  # Such as "JSON-LD".
    text: str
    values: tuple[str, ...]  # Without their keys.


class Script(NamedTuple):
    code: str
    attributes: dict[str, str]


def scripts_in(root: HtmlElement) -> list[Script]:
    return [Script(script.text or "", dict(script.attrib)) for script in root.iter("script")]


def data_lines(scripts: list[Script], is_thin: bool) -> list[DataLine]:
    return [
        DataLine(source, text, values)
        for source, value in _payloads(scripts, is_thin)
        for text, values in _Flattener(source == "React").lines(value)
    ]


def data_section(lines: list[DataLine], text: str, is_thin: bool) -> str:
    """Return the lines that add to a page's text, under a heading that says where they come from."""
    known = f" {_words(text)} " if lines else ""
    if not is_thin:
        # An app's state repeats a full page at great length. Its prices are worth adding, but not a shop's.
        prices = [line for line in lines if line.source != "JSON-LD" and _has_price(line)]
        is_shop = len(prices) > _MAX_PRICES and PRICE.search(text)
        lines = [line for line in lines if line.source == "JSON-LD"] + ([] if is_shop else prices)
    new = {
        line.text: line.source
        for line in lines[:2000]
        if not all(_is_known(value, known) for value in line.values)
        or (line.source == "JSON-LD" and _has_price(line))
    }
    if not new:
        return ""
    by_worth = sorted(new, key=lambda line: not _PRICE_KEY.search(line))
    kept = set(take_fitting(by_worth, _MAX_ALONE if is_thin else _MAX_BESIDE_TEXT, len))
    items = [f"- {line}" for line in new if line in kept]
    if len(kept) < len(new):
        items.append(f"- {unread_mark('more of this data')}")
    return f"{DATA_HEADING} ({', '.join(dict.fromkeys(new.values()))})\n\n" + "\n".join(items)


def has_substance(lines: list[DataLine]) -> bool:
    """Return whether the data can stand for a page that has no text, and is not just its app's settings."""
    phrases = [value for line in lines if line.source != "JSON-LD" for value in line.values if " " in value]
    has_figure = any(re.search(r"(?<![\w.])\d", phrase) for phrase in phrases)
    return has_figure or sum(map(len, phrases)) > 200 or any(map(_has_price, lines))


def _has_price(line: DataLine) -> bool:
    return bool(re.search(r"(?i)(price|cost|amount|fee)\w*: \D{0,4}\d", line.text))


def _is_known(value: str, known: str) -> bool:
    """A long text is often repeated with its links or its ending changed."""
    words = _words(value).split()
    return f" {' '.join(words if len(words) < 40 else words[:12])} " in known


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _payloads(scripts: list[Script], is_thin: bool) -> Iterator[tuple[str, Any]]:
    def is_wanted(*codes: str) -> bool:
        """Beside a full page only an app's prices are kept, so most payloads need no reading."""
        return is_thin or any(_PRICE_MEMBER.search(code) for code in codes)

    flight = []
    for code, attributes in scripts:
        if len(code) > _MAX_SCRIPT:
            continue
        if attributes.get("type", "").lower().startswith("application/ld+json"):
            yield "JSON-LD", script_value(re.sub(r"^[^[{]*(CDATA\[[^[{]*)?", "", code))
        elif "__next_f.push(" in code:
            flight.append(code)
        elif attributes.get("id") == "__NEXT_DATA__":
            data = json_value(code) if is_wanted(code) else None
            yield "Next.js", data.get("props") if isinstance(data, dict) else None
        elif attributes.get("id") == "__NUXT_DATA__" or "data-nuxt-data" in attributes:
            yield "Nuxt", nuxt_value(json_value(code)) if is_wanted(code) else None
        elif (state := _STATE.search(code)) and is_wanted(code):
            yield "Nuxt" if "NUXT" in state[0] else "app state", script_value(code[state.end() :])
    if flight and is_wanted(*flight):
        yield "React", list(flight_rows(flight))


class _Flattener:
    """Gives each object a line of its plain values, after the names of the objects that hold it."""

    def __init__(self, is_react: bool) -> None:
        self.is_react = is_react
        self.room = _MAX_VALUES

    def lines(
        self, value: Any, names: tuple[str, ...] = (), key: str = "", depth: int = 0
    ) -> Iterator[tuple[str, tuple[str, ...]]]:
        self.room -= 1
        if self.room < 0 or depth > _MAX_DEPTH * (3 if self.is_react else 1):
            return
        if self.is_react and _is_element(value):
            yield from self._element_lines(value, depth)
        elif isinstance(value, dict):
            yield from self._object_lines(value, names, key, depth)
        elif isinstance(value, list):
            for member in value:
                yield from self.lines(member, names, key, depth + 1)
        elif " " in (text := self._plain(value)):
            yield text, (text,)

    def _object_lines(
        self, data: dict[str, Any], names: tuple[str, ...], key: str, depth: int
    ) -> Iterator[tuple[str, tuple[str, ...]]]:
        kind = self._plain(data.get("@type"))
        if _SITE_TYPES.fullmatch(kind):
            return
        members = {name: value for name, value in data.items() if not _is_technical(name)}
        pairs = {name: text for name, value in members.items() if (text := self._plain(value))}
        if _THE_PAGE.fullmatch(kind):
            pairs, key = {name: text for name, text in pairs.items() if name == "articleBody"}, ""
        name = next((pairs.pop(name) for name in _NAMES if name in pairs), "")
        label = name or ("" if key in _WRAPPERS else clean_line(key, 40))
        path = (*names, label) if label and label not in names[-1:] else names
        start = " > ".join(one_line(part, 120) for part in path[-4:])
        short = {clean_line(key, 40): text for key, text in pairs.items() if len(text) <= 100}
        long = [{clean_line(key, 40): text} for key, text in pairs.items() if len(text) > 100]
        for group in filter(None, [short, *long]):
            said = "; ".join(f"{key}: {text}" for key, text in group.items())
            yield f"{start} — {said}" if start else said, tuple(group.values())
        if name and not pairs and " " in name and not kind:
            yield name, (name,)
        for member, value in members.items():
            if member not in pairs and isinstance(value, dict | list):
                yield from self.lines(value, path, member, depth + 1)

    def _element_lines(self, element: list[Any], depth: int) -> Iterator[tuple[str, tuple[str, ...]]]:
        _, tag, _, properties = element[:4]
        if tag in _UNSEEN_TAGS:
            return
        children = properties.get("children")
        text = _inline_text(children, 0)
        if tag.startswith("$"):  # A component, whose properties are its data.
            own = {name: value for name, value in properties.items() if name != "children"}
            yield from self.lines(own, depth=depth + 1)
        if text is None:
            yield from self.lines(children, depth=depth + 1)
        elif text := clean_line(text).strip("| "):
            yield text, (text,)

    def _plain(self, value: Any) -> str:
        """Return a value or a list of values as text, or "" for anything else."""
        if isinstance(value, list) and not any(isinstance(member, dict | list) for member in value):
            return ", ".join(filter(None, map(self._plain, value[:50])))
        if isinstance(value, int):
            return str(value).lower()
        if not isinstance(value, str):
            return ""
        text = re.sub(r"^https?://schema\.org/", "", value.strip())
        if _NOT_WORDS.fullmatch(text) or (self.is_react and re.fullmatch(r"\$[\da-f]+", text)):
            return ""
        text = _without_flight_escape(text) if self.is_react else text
        text = re.sub(r"</?(s|del|strike)>", "~~", unescape(text[:20_000]))
        return clean_line(re.sub(r"</?[a-zA-Z][^<>]*>", " ", text), _MAX_VALUE)


@lru_cache(maxsize=4096)
def _is_technical(key: str) -> bool:
    words = name_words(key)
    if key in _TECHNICAL_KEYS or key.startswith("__") or (key.startswith("@") and key != "@graph"):
        return True
    return key == "className" or bool(words and _TECHNICAL_WORD.fullmatch(words[-1]) and " " not in key)


def _is_element(value: Any) -> bool:
    is_long_enough = isinstance(value, list) and len(value) >= 4
    return is_long_enough and value[0] == "$" and isinstance(value[1], str) and isinstance(value[3], dict)


def _inline_text(children: Any, depth: int) -> str | None:
    """Return the text of a React element's children, or None if a block is among them."""
    if isinstance(children, str):
        return "" if re.fullmatch(r"\$[\w@:]+", children) else _without_flight_escape(children)
    if not isinstance(children, list) or depth > _MAX_DEPTH:
        return str(children) if type(children) is int else ""
    if _is_element(children):
        tag, inner = children[1], children[3].get("children")
        is_link = tag.startswith("$") and "href" in children[3]
        text = _inline_text(inner, depth + 1) if tag in _INLINE_TAGS or is_link else None
        if text and (tag in ("s", "del") or "line-through" in str(children[3].get("className"))):
            return f" ~~{text.strip()}~~ "
        return None if text is None else f" {text} |" if tag in ("td", "th") else f" {text} "
    parts = [_inline_text(child, depth + 1) for child in children]
    return None if None in parts else "".join(filter(None, parts))


def _without_flight_escape(text: str) -> str:
    return text[1:] if text.startswith("$$") else text
