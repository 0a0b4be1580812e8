"""Giving ticks, crosses and checkboxes their signs, and a mark to an icon that has no name."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice, takewhile
from urllib.parse import unquote

from lxml import etree
from lxml.html import HtmlElement

from deepresearch.extract.icon_shapes import ShapeReader
from deepresearch.extract.markup import (
    DASH,
    NO,
    UNREAD,
    YES,
    YES_OR_NO,
    class_words,
    is_empty,
    is_inside,
    name_words,
    prepend,
    set_text,
    settable,
    short_text,
    span,
)
from deepresearch.extract.styles import Styles

_SIGNS = {
    **dict.fromkeys(("check", "checked", "checkmark", "tick", "ticked", "yes", "done", "true", "ok"), YES),
    **dict.fromkeys(("included", "available", "supported"), YES),
    **dict.fromkeys(("cross", "crossed", "crossmark", "xmark", "x", "times", "close", "cancel", "clear"), NO),
    **dict.fromkeys(("no", "false", "ban", "remove", "unchecked", "uncheck"), NO),
    **dict.fromkeys(("excluded", "unavailable", "unsupported"), NO),
    **dict.fromkeys(("minus", "dash"), DASH),
}
# These also end names such as "border-x" and "col-no", so they count only alone or in an icon's name.
_VAGUE = {"x", "no", "ok", "true", "false", "times", "close", "clear", "remove", "done", "cancel", "dash"}
_ICON_SET = re.compile(
    r"icons?|ico|fa[srlb]?|bi|mdi|lucide|glyphicon|octicon|feather|tabler|heroicons?|ion|ri|ph|ti|bxs?|pi"
    r"|dashicons|material|symbols|emoji"
)
# Words that say how an icon looks or where it stands, and not what it means.
_DECORATION = re.compile(
    r"\d+|circled?|square|round(ed)?|box|solid|regular|bold|thin|light|dark|fill(ed)?|outlined?|line|alt|o"
    r"|small|large|sm|md|lg|xs|px|green|red|gr[ae]y|blue|black|white|mark|sign|svg|png|gif|webp|jpe?g|min"
    r"|is|has|cell|feature|status|value|item|plan"
)
_NAMING_ATTRIBUTES = ("data-icon", "icon", "name", "data-lucide", "data-feather", "data-testid", "data-name")
_ADDRESSES = ("data-src", "data-lazy-src", "src", "href", "xlink:href")
_EMPTY_LABEL = re.compile(r"(icon|image|img|picture|graphic|svg)?|.*\.(svg|png|gif|webp)", re.IGNORECASE)
# Unicode's ticks and crosses, and those of Font Awesome, as a style sheet's `content` has them.
_GLYPHS = {
    **dict.fromkeys("✓✔✅☑\uf00c\uf058\uf14a", YES),
    **dict.fromkeys("✗✘✕✖×❌\uf00d\uf057\uf05e", NO),
    **dict.fromkeys("—–\uf068", DASH),
}
_SWITCHED_OFF = {"disabled", "inactive", "unavailable", "excluded"}
_COLOUR_CLASS = re.compile(r"text-[a-z]+-\d+|opacity-\d+|gr[ae]y|muted|faded")
_CONTROLS = ("a", "button", "nav", "header", "footer", "summary", "select", "label")
_MAX_WRAPPERS = 4
# Attributes that are left on an SVG: the sign that its lines draw, or its colours if they may change that.
_SHAPE, _PAINT = "SHAPE", "PAINT"


def name_icons(root: HtmlElement, styles: Styles) -> bool:
    """Write the signs into the tree. Return whether a table has an icon that only a browser could name."""
    for box in root.xpath("descendant::*[@type='checkbox' or (@aria-checked and @role='checkbox')]"):
        _name_checkbox(box)
    alone: dict[HtmlElement, list[HtmlElement]] = defaultdict(list)  # By the cell that has no text.
    lists: dict[HtmlElement, dict[HtmlElement, HtmlElement]] = defaultdict(dict)  # Each item's first icon.
    for icon in _icons(root, styles):
        holder = _holder(icon)
        if holder is None:
            continue
        if holder.tag in ("td", "th") and _has_only_icons(holder):
            alone[holder].append(icon)
        elif not is_inside(icon, *_CONTROLS) and not is_empty(holder):
            lists[holder.getparent()].setdefault(holder, icon)
    columns: dict[object, list[HtmlElement]] = defaultdict(list)
    for cell, icons in alone.items():
        place = sum(1 for _ in islice(cell.itersiblings(preceding=True), 20))
        columns[next(cell.iterancestors("table"), None), place] += icons
    _note_shapes([*columns.values(), *(list(items.values()) for items in lists.values())], root, styles)
    numbers: dict[str, int] = {}
    unnamed = [_name_cell(cell, icons, styles, numbers) for cell, icons in alone.items()]
    signed = {item for items in lists.values() for item in _name_items(items, styles, numbers)}
    for item in root.iter("li"):
        if (
            item not in signed
            and (item.get("class") or item in styles)
            and (sign := _item_sign(item, styles))
        ):
            _put_first(item, span(item, f"{sign} "))
    return any(unnamed)


def looks_like_icon(element: HtmlElement) -> bool:
    return element.tag in ("img", "svg", "i") or "icon" in element.tag or _in_icon_set(class_words(element))


def picture_sign(label: str, address: str) -> str | None:
    """Return what a picture stands for, by its label or else by its file's name."""
    return _named_sign(label, True) or _named_sign(_last_part(address), True)


def _name_checkbox(box: HtmlElement) -> None:
    # Other checkboxes are the unseen switches of menus, or a form for the visitor to fill in.
    states_a_fact = "disabled" in box.attrib or "readonly" in box.attrib or box.tag != "input"
    if (states_a_fact or is_inside(box, "td", "li")) and not is_inside(box, "nav", "header"):
        is_checked = "checked" in box.attrib if box.tag == "input" else box.get("aria-checked") == "true"
        if box.get("aria-checked") != "mixed":
            prepend(box, span(box, " ☑ " if is_checked else " ☐ "))
            box.attrib.pop("aria-label", None)


def _icons(root: HtmlElement, styles: Styles) -> Iterator[HtmlElement]:
    in_cells = {part for cell in root.iter("td", "th") if not is_inside(cell, "td") for part in cell.iter()}
    walk = etree.iterwalk(root, events=("start",))
    for _, element in walk:
        tag = element.tag
        if tag in ("pre", "noscript") or (tag in _CONTROLS and element not in in_cells):
            if element.find(".//table") is None:
                walk.skip_subtree()
        elif tag == "svg":
            walk.skip_subtree()
            if element.find(".//text") is None:
                yield element
        elif tag == "img":
            if element in in_cells or _is_small_and_nameless(element) or _sign(element, styles):
                yield element
        elif len(element) and tag != "i":
            continue
        elif not is_empty(element):
            if _ligature(element):
                yield element
        elif looks_like_icon(element) or _sign(element, styles) or _glyph(element, styles):
            yield element


def _note_shapes(groups: list[list[HtmlElement]], root: HtmlElement, styles: Styles) -> None:
    """Note what the unnamed SVGs of each column or list draw, before any with a symbol is emptied."""
    reader = ShapeReader(root, styles)
    for icons in groups:
        drawn = (icon for icon in icons if icon.tag == "svg" and not is_inside(icon, "a", "button"))
        signs = {icon: reader.sign(icon) for icon in drawn if not _label(icon) and not _sign(icon, styles)}
        paints = {icon: _paint(icon) for icon, sign in signs.items() if sign == YES}
        # A grey tick among green ones often means no.
        differ = len(set(paints.values())) > 1
        for icon, sign in signs.items():
            if sign == YES and differ:
                icon.set(_PAINT, settable(paints[icon]))
            elif sign:
                icon.set(_SHAPE, NO if _SWITCHED_OFF.intersection(class_words(icon)) else sign)


def _paint(svg: HtmlElement) -> str:
    wrapper = svg.getparent()
    parts = [*svg.iter(), wrapper] if wrapper.tag in ("span", "div", "i") else svg.iter()
    keys = ("fill", "stroke", "color", "opacity", "fill-opacity", "stroke-opacity", "class", "style")
    written = [value for part in parts for key in (*keys, *_ADDRESSES) if (value := part.get(key))]
    inherited = (_COLOUR_CLASS.findall(above.get("class", "")) for above in islice(svg.iterancestors(), 3))
    # Each copy of a drawing has its own names for its gradients.
    return re.sub(r"url\([^()]*\)", "", " ".join(chain(written, *inherited)))


def _holder(icon: HtmlElement) -> HtmlElement | None:
    """Return the cell that an icon stands in, or else the short text that it stands beside."""
    own = short_text(icon)
    for element in (icon, *islice(icon.iterancestors(), _MAX_WRAPPERS)):
        text = short_text(element)
        if text is None:
            return None
        if element.tag in ("td", "th") or text != own or (element.tag == "li" and not is_inside(icon, "td")):
            # A list item often wraps its icon and its words in one more element.
            parent = element.getparent()
            return parent if parent is not None and parent.tag == "li" and len(parent) == 1 else element
    return None


def _has_only_icons(cell: HtmlElement) -> bool:
    return not any(text.strip() for text in cell.xpath(".//text()[not(ancestor::svg)]"))


def _name_cell(cell: HtmlElement, icons: list[HtmlElement], styles: Styles, numbers: dict[str, int]) -> bool:
    """Name the icons of a cell that has no text. Return whether a browser might do better."""
    if any(map(_label, cell.iter())):
        return False  # `simplify` gives the page's own words.
    for icon in icons:
        icon.attrib.pop("alt", None)
    signs = {icon: sign for icon in icons if (sign := _sign(icon, styles))}
    wrappers = (element for element in cell.iter() if not is_inside(element, "svg"))
    if not signs and (outer := next(filter(None, (_sign(element, styles) for element in wrappers)), None)):
        signs = {icons[0]: outer}
    signs = signs or {icon: sign for icon in icons if (sign := icon.get(_SHAPE))}
    if {YES, NO} <= set(signs.values()):  # A style sheet that we don't have shows one of the two.
        icons[0].set(UNREAD, "a tick or a cross")
        return True
    for icon, sign in signs.items():
        _write_sign(icon, sign)
    if signs or is_inside(icons[0], "a", "button") or icons[0].get("width") in ("0", "1"):
        return False
    icons[0].set(UNREAD, _description(icons[0], numbers))
    # A browser can find what a style sheet draws, but it can't name a picture either.
    return icons[0].tag not in ("img", "svg") and cell.tag == "td" and cell.getprevious() is not None


def _name_items(
    items: dict[HtmlElement, HtmlElement], styles: Styles, numbers: dict[str, int]
) -> Iterator[HtmlElement]:
    """Name the icons of neighbouring items, and yield each item that now has a sign."""
    signs = {item: _sign(icon, styles) or _shape_beside(icon, item, styles) for item, icon in items.items()}
    drawings = Counter(_drawing(icon) for icon in items.values())
    # A list of features has two pictures at most. With more, they only decorate it.
    has_tick = YES in signs.values()
    is_list = all(item.tag == "li" for item in items)
    is_yes_and_no = len(drawings) == 2 and (has_tick or is_list)
    for item, icon in items.items():
        sign = signs[item]
        # Elsewhere, a cross with no tick near it closes a dialog.
        is_feature = (
            item.tag in ("li", "td", "th", "dd") or is_inside(item, "td") or (has_tick and len(items) > 1)
        )
        if icon.get(_SHAPE) == NO and not has_tick and not _is_before_words(icon, item):
            is_feature = False  # It removes a tag or a filter.
        if YES_OR_NO.fullmatch(_label(icon)):
            yield item
        elif sign and is_feature:
            sign = NO if _SWITCHED_OFF.intersection(class_words(item)) else sign
            _move_to_text(icon, item, span(item, f" {sign} "))
            yield item
        elif is_yes_and_no and _is_small_and_nameless(icon) and _is_plain_item(item, styles):
            _move_to_text(icon, item, item.makeelement("span", {UNREAD: _description(icon, numbers)}))


def _shape_beside(icon: HtmlElement, item: HtmlElement, styles: Styles) -> str | None:
    """Return what an icon draws, unless the page names it by its item or by a wrapper."""
    shape: str | None = icon.get(_SHAPE)
    if not shape:
        return None
    wrappers = list(takewhile(lambda above: above is not item, icon.iterancestors()))
    if any(map(_label, filter(is_empty, wrappers))):
        return None
    named = (_sign(wrapper, styles) for wrapper in wrappers)
    return _item_sign(item, styles) or next(filter(None, named), shape)


def _is_before_words(icon: HtmlElement, item: HtmlElement) -> bool:
    first = item.xpath("(.//svg | .//text()[normalize-space()][not(ancestor::svg)])[1]")
    return bool(first) and first[0] is icon


def _is_plain_item(item: HtmlElement, styles: Styles) -> bool:
    is_card = next(item.iter("h2", "h3", "h4", "a"), None) is not None or short_text(item, 120) is None
    return not is_card and not _item_sign(item, styles)


def _move_to_text(icon: HtmlElement, item: HtmlElement, sign: HtmlElement) -> None:
    """Put an icon's sign before its item's first words, which may be in a block of their own."""
    set_text(icon, "")
    for label in ("alt", "aria-label", "title"):
        icon.attrib.pop(label, None)
    _put_first(item, sign)


def _put_first(item: HtmlElement, sign: HtmlElement) -> None:
    words = next((text for text in item.xpath(".//text()[not(ancestor::svg)]") if text.strip()), None)
    if words is None:
        item.append(sign)
    elif words.is_text:
        prepend(words.getparent(), sign)
    else:
        before = words.getparent()
        sign.tail, before.tail = settable(words), None
        before.addnext(sign)


def _is_small_and_nameless(icon: HtmlElement) -> bool:
    is_small = (
        icon.find("use") is None if icon.tag == "svg" else bool(re.search(r"\.svg|icon", _drawing(icon)))
    )
    return is_small and icon.tag in ("svg", "img") and not _label(icon)


def _item_sign(item: HtmlElement, styles: Styles) -> str | None:
    """Return the sign that a list item has by its own class or style."""
    sign = NO if _SWITCHED_OFF.intersection(class_words(item)) else _sign(item, styles)
    if item.tag != "li" or sign not in (YES, NO):
        return None
    # Among links, as in a row of page numbers, a disabled item is no feature.
    neighbours = (item, item.getprevious(), item.getnext())
    is_among_links = any(one is not None and one.find("a") is not None for one in neighbours)
    is_feature = short_text(item) and not is_among_links
    return sign if is_feature and not is_inside(item, *_CONTROLS) else None


def _sign(element: HtmlElement, styles: Styles) -> str | None:
    """Return what an element stands for, by what it draws or else by any of its names."""
    sign = _GLYPHS.get(_glyph(element, styles)) or next(filter(None, _signs_by_name(element)), None)
    return NO if sign == YES and _SWITCHED_OFF.intersection(class_words(element)) else sign


def _signs_by_name(element: HtmlElement) -> Iterator[str | None]:
    if looks_like_icon(element) or element.get("data-icon"):
        for part in (element, *element.iterfind("use")):
            yield from (_named_sign(part.get(key, ""), True) for key in _NAMING_ATTRIBUTES)
            yield _named_sign(_file_name(part), True)
        yield _named_sign(_ligature(element) or _label(element), True)
    # A modifier that says no, as in "check check--no", outweighs the name that it modifies.
    by_class = [_named_sign(name, False) for name in element.get("class", "").split()]
    yield NO if NO in by_class else next(filter(None, by_class), None)


@lru_cache(maxsize=4096)
def _named_sign(name: str, is_icon_name: bool) -> str | None:
    """
    >>> [_named_sign(name, False) for name in ("fa-check-circle", "not-included", "lucide-x", "border-x")]
    ['✓', '✗', '✗', None]
    """
    name = re.sub(r"\d+x\d*(?![a-z])|\b[\da-f]{8,}\b", "", name)  # A size or a hash.
    words = [word for word in name_words(name) if not _DECORATION.fullmatch(word)]
    meant = [word for word in words if not _ICON_SET.fullmatch(word)]
    if not meant or meant[-1] not in _SIGNS:
        return None
    is_sure = is_icon_name or len(meant) == 1 or len(meant) < len(words) or "--" in name or "__" in name
    if meant[-1] in _VAGUE and (not is_sure or {"twitter", "logo", "social", "brand"}.intersection(meant)):
        return None
    sign = _SIGNS[meant[-1]]
    return NO if sign == YES and {"not", "no", "non", "un"}.intersection(meant) else sign


@lru_cache(maxsize=4096)
def _in_icon_set(words: tuple[str, ...]) -> bool:
    return any(map(_ICON_SET.fullmatch, words))


def _ligature(element: HtmlElement) -> str:
    """Return the word, such as "check_circle", that an icon font draws as a picture."""
    is_font = "material" in element.get("class", "") or element.tag in ("mat-icon", "md-icon")
    word = (element.text or "").strip() if is_font and looks_like_icon(element) else ""
    return word if re.fullmatch(r"[a-z_]{2,30}", word) else ""


def _glyph(element: HtmlElement, styles: Styles) -> str:
    content = styles.get(element, {}).get("content", "")
    if content[:1] not in ("'", '"'):
        return ""
    escaped = re.match(r"\s*\\([\da-f]{1,5})(?![\da-f])", content[1:])
    return (chr(int(escaped[1], 16)) if escaped else content[1:-1]).strip()[:1]


def _label(element: HtmlElement) -> str:
    words = element.get("alt") or element.get("aria-label") or element.get("title")
    label = str(words or (element.tag == "svg" and element.findtext("title")) or "").strip()
    return "" if len(label) > 100 or _EMPTY_LABEL.fullmatch(label) else label


def _file_name(element: HtmlElement) -> str:
    addresses = (element.get(key, "") for key in _ADDRESSES)
    return _last_part(next((one for one in addresses if one and not one.startswith("data:")), ""))


def _last_part(address: str) -> str:
    return re.split(r"[/#]", re.split(r"[?&](?!url=)", unquote(address))[0])[-1][-60:]


def _drawing(icon: HtmlElement) -> str:
    """Return what tells this picture from others."""
    keys = ("d", "points", _PAINT, *_ADDRESSES)
    return "".join(part.get(key, "") for part in icon.iter() for key in keys) or str(icon.get("class", ""))


def _write_sign(icon: HtmlElement, sign: str) -> None:
    set_text(icon, f" {sign} ")
    if icon.tag in ("svg", "img"):
        icon.tag = "span"


def _description(icon: HtmlElement, numbers: dict[str, int]) -> str:
    """Like pictures get the same number, so that a reader can tell which cells agree."""
    number = numbers.setdefault(_drawing(icon), len(numbers) + 1)
    names = (_file_name(part) or part.get("data-icon") for part in icon.iter())
    classes = (name for name in icon.get("class", "").split()[::-1] if _in_icon_set(name_words(name)))
    name = next(filter(None, names), None) or next(classes, "")
    return settable(f"icon {number}, {name[:60]}" if name else f"icon {number}")
