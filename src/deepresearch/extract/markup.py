"""Parsing HTML, small helpers for its elements, and the attributes that `annotate` leaves for `simplify`."""

from __future__ import annotations

import re
from functools import lru_cache

from lxml import etree
from lxml.html import HtmlElement, HTMLParser

# The parser puts every attribute's name in lower case, so a page can't write these.
HIDDEN = "HIDDEN"  # A reader doesn't see the element.
STRUCK = "STRUCK"
DATA = "DATA"  # A table holds data, however long its cells are.
UNREAD = "UNREAD"  # What the element is, since its content could not be read.
TAB = "TAB"  # The name of the tab that shows the element.

YES, NO, DASH = "✓", "✗", "—"
YES_OR_NO = re.compile(
    r"(not? |un)?(yes|no|included|available|supported|excluded|check(mark)?|tick|cross|"
    r"[✓✔✅✗✘❌])( icon| mark)?(?!\w)",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def parse_html(html: str) -> HtmlElement:
    # Browsers read on after </html>, and the parser would stop.
    html = re.sub(r"</(?:body|html)\s*>|\x00", "", html, flags=re.IGNORECASE)
    root, is_complete = _tree(html)
    # The parser drops all that follows some 2,000 open tags. Without wrappers, the text still fits.
    for wrappers in (
        "div|section|span|font|b|i|u|em|strong|center|blockquote",
        r"(?!script|style|p\b)[a-z][\w-]*",
    ):
        if not is_complete:
            root, is_complete = _tree(
                re.sub(rf"</?(?:{wrappers})(?:\s[^<>]*)?>", "<br>", html, flags=re.IGNORECASE)
            )
    return root


def _tree(html: str) -> tuple[HtmlElement, bool]:
    parser = HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(html.encode("utf-8", "replace") or b" ", parser)
    is_complete = not any("depth" in error.message for error in parser.error_log.filter_from_fatals())
    return parser.makeelement("html") if root is None else root, is_complete


def short_text(element: HtmlElement, limit: int = 300) -> str | None:
    """Return an element's text on one line, or None if it is longer than the limit."""
    pieces, size = [], 0
    for piece in element.itertext():
        pieces.append(piece)
        size += len(piece.strip())
        if size > limit:
            return None
    return " ".join("".join(pieces).split())


def is_empty(element: HtmlElement) -> bool:
    return short_text(element, 0) == ""


def is_inside(element: HtmlElement, *tags: str) -> bool:
    return next(element.iterancestors(*tags), None) is not None


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """Return the words of a class, an id or a file's name.

    >>> name_words("priceTable__is-monthly2")
    ('price', 'table', 'is', 'monthly', '2')
    """
    return tuple(word.lower() for word in _WORD.findall(name[:300]))


def class_words(element: HtmlElement) -> tuple[str, ...]:
    return name_words(element.get("class", ""))


def settable(text: str) -> str:
    """Drop the characters that lxml reads from a page but refuses to be given."""
    return _NOT_XML.sub("", text)


def set_text(element: HtmlElement, text: str) -> None:
    """Put text in place of all that an element holds."""
    del element[:]
    element.text = settable(text)


def span(beside: HtmlElement, text: str) -> HtmlElement:
    element = beside.makeelement("span")
    element.text = settable(text)
    return element


def prepend(parent: HtmlElement, child: HtmlElement) -> None:
    child.tail, parent.text = settable(parent.text or ""), None
    parent.insert(0, child)
