"""Putting what a page embeds where a reader sees it: frames, and the slots of shadow roots."""

from __future__ import annotations

import re

from lxml.html import HtmlElement

from deepresearch.base.text import one_line
from deepresearch.base.urls import host_of
from deepresearch.extract.markup import UNREAD, is_inside, parse_html, settable, span
from deepresearch.extract.text import web_links

_MAX_DEPTH = 3
# Frames that a comparison needs nothing from: counters of visits, advertisements and checks for robots.
_NO_CONTENT = re.compile(r"googletagmanager|doubleclick|googlesyndication|captcha|/ads?/|pixel|/plugins/like")
_DOCUMENT = re.compile(r"pric|plan|rate|table|sheet|doc|compar|spec|\.pdf", re.IGNORECASE)
_MEDIA = re.compile(r"youtu|vimeo|wistia|video|player|maps?\b|podcast|spotify|soundcloud", re.IGNORECASE)


def open_frames(root: HtmlElement, url: str) -> bool:
    """Inline each frame that the page holds, and mark the others. Return whether one may be content."""
    for _ in range(_MAX_DEPTH):
        for frame in root.xpath("//iframe[normalize-space(@srcdoc)]"):
            frame.tag, frame.text = "div", None
            frame[:] = parse_html(frame.attrib.pop("srcdoc")).xpath("head/style | body")
            for body in frame.findall("body"):
                body.tag = "div"
    has_content = False
    for frame in list(root.iter("iframe", "frame", "embed", "object")):
        target = frame.get("data-src") or frame.get("src") or frame.get("data") or ""
        links = web_links(url, [(target, "")])
        if not links or _is_unseen(frame) or _NO_CONTENT.search(target) or target.endswith(".svg"):
            continue
        address, title = links[0].url, one_line(frame.get("title", ""), 80)
        # As a link, its address is offered with the page's others.
        link = frame.makeelement("a", {"href": settable(address), "aria-label": settable(title or "Frame")})
        name = f'frame "{title}"' if title else "frame"
        link.set(UNREAD, settable(f"{name} at {one_line(address, 200)}"))
        frame.addprevious(frame.makeelement("p"))
        frame.getprevious().append(link)
        is_own = host_of(address) == host_of(url) or _DOCUMENT.search(f"{title} {address}")
        has_content |= bool(is_own) and not _MEDIA.search(f"{title} {address}")
    return has_content


def _is_unseen(frame: HtmlElement) -> bool:
    is_tiny = {"0", "1", "0px", "1px"} & {frame.get("width"), frame.get("height")}
    is_styled_away = re.search(r"display:\s*none|visibility:\s*hidden", frame.get("style", ""))
    return bool(is_tiny or is_styled_away or "hidden" in frame.attrib or is_inside(frame, "noscript"))


def fill_slots(root: HtmlElement) -> None:
    """Move an element's children into the slots of its shadow root, in place of the slots' fallbacks."""
    for shadow in root.xpath("//template[@shadowrootmode]"):
        host = shadow.getparent()
        # Inner shadow roots have slots of their own.
        slots = [slot for slot in shadow.iter("slot") if next(slot.iterancestors("template")) is shadow]
        assigned: dict[str, list[HtmlElement]] = {}
        _wrap_loose_text(host)
        for child in host:
            if child is not shadow:
                assigned.setdefault(child.get("slot", ""), []).append(child)
        for slot in slots:
            if children := assigned.pop(slot.get("name", ""), None):
                slot.text = None
                slot[:] = children
        for children in assigned.values():
            for child in children:
                child.set("hidden", "")  # A child with no slot is not shown.
        shadow.tag = "span"


def _wrap_loose_text(host: HtmlElement) -> None:
    for child in list(host):
        text, child.tail = child.tail or "", None
        if text.strip():
            child.addnext(span(host, text))
    text, host.text = host.text or "", None
    if text.strip():
        host.insert(0, span(host, text))
