"""Writing into a page's tree what a reader would see of it, before its text is taken.

A browser's copy states the same things in ordinary HTML: the `hidden` attribute, <s>, the roles of a
table, and frames and shadow roots put inline.
"""

from __future__ import annotations

import re

from lxml.html import HtmlElement

from deepresearch.base.prices import CURRENCY
from deepresearch.extract.embedded import fill_slots, open_frames
from deepresearch.extract.grids import adopt_grids, label_inner_tables
from deepresearch.extract.icons import name_icons
from deepresearch.extract.markup import HIDDEN, STRUCK, class_words, is_inside, set_text, short_text
from deepresearch.extract.placeholders import fill_counters, mark_placeholders
from deepresearch.extract.prices import join_cents, label_cycles
from deepresearch.extract.styles import Styles, computed_styles
from deepresearch.extract.table_headers import adopt_loose_rows, place_headers
from deepresearch.extract.tables import adopt_aria_tables
from deepresearch.extract.tabs import label_tabs

# Classes that hide in the common frameworks, whose style sheets are files of their own.
_HIDING_CLASSES = {"hidden", "d-none", "is-hidden", "hide"}
_MAY_BE_HIDDEN = "descendant::*[@hidden or contains(@class, 'hid') or contains(@class, 'd-none')]"
_SHOWN_AT_SOME_WIDTH = re.compile(r":!?(block|flex|grid|inline|table|contents)|\bd-(sm|md|lg|x+l)-(?!none)")
# `simplify` knows more of these, such as "old-price".
_STRUCK_CLASS = re.compile(
    r"compare[-_]*at[-_]*price|price[-_]+compare(?![a-z])|crossed[-_]?out", re.IGNORECASE
)
_FOR_SCREEN_READERS = re.compile(r"sr-only|screen-?reader|visually-?hidden|offscreen", re.IGNORECASE)
_FADES_IN = {"wow", "animate", "animated", "animation", "fade", "reveal", "aos", "invisible"}
_FOLDED = {"accordion", "collapse", "collapsible", "faq", "answer", "toggle", "expandable"}
_FAR_AWAY = re.compile(r"-\d{4,}")


def annotate(root: HtmlElement, url: str) -> list[str]:
    """Change the tree in place, and return the signs of content that only a browser would show."""
    has_frame = open_frames(root, url)
    fill_slots(root)
    styles = computed_styles(root)
    scripts = [script.text or "" for script in root.iter("script")]
    for code in root.xpath("//style | //script[not(@type='application/ld+json')]"):
        code.text = None
    has_counter = fill_counters(root, scripts)
    join_cents(root, styles)
    switched = label_tabs(root) | label_cycles(root)
    _note_struck(root, styles)
    _note_hidden(root, styles, switched)
    has_placeholder = bool(scripts) and mark_placeholders(root, scripts)
    adopt_loose_rows(root)
    adopt_aria_tables(root)
    place_headers(root)
    adopt_grids(root, styles)
    has_icon = name_icons(root, styles)
    label_inner_tables(root)
    signs = {"counter": has_counter, "frame": has_frame, "icon": has_icon, "placeholder": has_placeholder}
    return [sign for sign, is_present in signs.items() if is_present]


def _note_struck(root: HtmlElement, styles: Styles) -> None:
    for element, style in styles.items():
        if "line-through" in style.get("text-decoration", ""):
            element.set(STRUCK, "")
    for element in root.xpath("descendant::*[contains(@class, 'ompare') or contains(@class, 'crossed')]"):
        if _STRUCK_CLASS.search(element.get("class")) and short_text(element, 30):
            element.set(STRUCK, "")


def _note_hidden(root: HtmlElement, styles: Styles, switched: set[HtmlElement]) -> None:
    """What a tab, a switch or a heading opens is a click away, and is not hidden."""
    controlled = {name for names in root.xpath("//@aria-controls") for name in names.split()}
    page_size = len(root.text_content())
    for element in dict.fromkeys([*styles, *root.xpath(_MAY_BE_HIDDEN)]):
        if (
            not _is_hidden(element, styles.get(element, {}))
            or element in switched
            or element.get("id") in controlled
            or _is_folded(element)
            or _waits_for_script(element, page_size)
        ):
            continue
        if _is_sort_key(element):
            set_text(element, "")
        else:
            element.set(HIDDEN, "")


def _is_hidden(element: HtmlElement, style: dict[str, str]) -> bool:
    names = element.get("class", "")
    if element.get("hidden") not in (None, "until-found"):
        return True
    if style.get("display") == "none" or (
        "display" not in style and not _HIDING_CLASSES.isdisjoint(names.split())
    ):
        return not _SHOWN_AT_SOME_WIDTH.search(names) or "none" in element.get("style", "")
    if not style or _FOR_SCREEN_READERS.search(names):
        return False
    if style.get("visibility") == "hidden":
        return _FADES_IN.isdisjoint(class_words(element))
    has_no_size = re.fullmatch(r"0[a-z]*", style.get("font-size", "")) and not len(element)
    return bool(has_no_size) or any(
        _FAR_AWAY.match(style.get(side, "")) for side in ("left", "top", "text-indent")
    )


def _is_folded(element: HtmlElement) -> bool:
    """Return whether an element is a panel, an answer or a submenu that its neighbour opens."""
    before, parent = element.getprevious(), element.getparent()
    if parent is None or element.get("role") in ("tabpanel", "menu"):
        return True
    if before is not None and before.xpath("(. | *)[@aria-expanded]"):
        return True
    if element.tag in ("div", "ul", "dd", "section") and _FOLDED.intersection(
        class_words(element) + class_words(parent)
    ):
        return True
    return (element.tag == "nav" or is_inside(element, "nav", "header")) and element.find(".//a") is not None


def _waits_for_script(element: HtmlElement, page_size: int) -> bool:
    """Some pages hide their content until a script has loaded, and React streams its parts hidden."""
    if element.tag == "body" or re.fullmatch(r"S:\w+", element.get("id", "")):
        return True
    if element.xpath("descendant-or-self::main") and len(element.xpath("//main")) == 1:
        return True
    is_the_page = next(element.iter("main", "h1"), None) is not None
    return is_the_page and len(element.text_content()) * 2 > page_size


def _is_sort_key(element: HtmlElement) -> bool:
    if element.tag != "span" or not is_inside(element, "td", "th"):
        return False
    text = short_text(element) or ""
    is_figure = re.fullmatch(r"[\d\W]+", text) and not re.search(CURRENCY, text)
    return "sort" in element.get("class", "").lower() or bool(is_figure)
