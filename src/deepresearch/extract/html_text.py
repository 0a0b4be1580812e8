"""Turning HTML, whether a whole page or a piece of one, into Markdown and a list of links."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from lxml import etree
from lxml.html import HtmlElement
from markdownify import ATX, MarkdownConverter

from deepresearch.extract.annotate import annotate
from deepresearch.extract.markup import HIDDEN, UNREAD, parse_html, settable
from deepresearch.extract.simplify import simplify
from deepresearch.extract.tables import adopt_aria_tables
from deepresearch.extract.text import web_links, with_cents_joined, without_page_marks
from deepresearch.model.page import Link

# Stands for a block that is set aside. It is a non-character, which `clean` removes from a page's text.
_PLACEHOLDER = "\ufdd0"


def html_text(html: str, url: str) -> tuple[str, tuple[Link, ...]]:
    """Return the text and the links of a piece of HTML that is not a whole page, such as a comment."""
    root = parse_html(html)
    annotate(root, url)
    return with_cents_joined(text_of(root)), links_in(root, url)


def earlier_html_text(html: str) -> str:
    """This is version 1 of the extraction, with which `refresh` checks the quotes of older runs."""
    root = parse_html(html)
    adopt_aria_tables(root)
    return text_of(root)


def marked_text(html: str, url: str) -> tuple[str, tuple[Link, ...]]:
    """Return the text and the links of HTML of our own making, with marks for `hidden` and `data-unread`."""
    root = parse_html(html)
    for written, mark in (("hidden", HIDDEN), ("data-unread", UNREAD)):
        for element in root.iterfind(f".//*[@{written}]"):
            element.set(mark, settable(element.get(written)))
    return text_of(root), links_in(root, url)


def text_of(root: HtmlElement) -> str:
    _drop_code(root)
    return without_page_marks(_to_markdown(simplify(root)))


def links_in(root: HtmlElement, url: str) -> tuple[Link, ...]:
    base = root.find("head/base[@href]")
    with suppress(ValueError):
        url = url if base is None else urljoin(url, base.get("href"))
    anchors = {
        (anchor.get("href"), " ".join(anchor.itertext()).strip() or anchor.get("aria-label", "")): None
        for anchor in root.iterfind(".//a[@href]")
    }
    return web_links(url, anchors)


def _drop_code(root: HtmlElement) -> None:
    for script in root.iter("script"):
        # Linked data stays, for the title and the date.
        if script.get("type") != "application/ld+json":
            script.tag = "style"
    for toolbar in root.xpath("/html/body/div[@id='wm-ipp-base' or @id='wm-ipp-print']"):
        toolbar.tag = "style"
    etree.strip_elements(root, "style", "link", "path", "iframe", with_tail=False)


class _MarkdownConverter(MarkdownConverter):
    """Sets <unindented> headings, tables and code aside, so that lists and block quotes can't indent them."""

    def __init__(self) -> None:
        super().__init__(
            bs4_options="lxml",
            heading_style=ATX,
            bullets="-",
            escape_asterisks=False,
            escape_underscores=False,
        )
        self.unindented: list[str] = []

    def convert_unindented(self, el: Any, text: str, parent_tags: set[str]) -> str:
        self.unindented.append(text.strip("\n"))
        return f"\n\n{_PLACEHOLDER}{len(self.unindented) - 1}\n\n"


def _to_markdown(simple_html: str) -> str:
    converter = _MarkdownConverter()
    text = converter.convert(simple_html) if simple_html else ""
    # A paragraph of backticks must not open a code fence.
    text = re.sub(r"^([ >]*)```", r"\1` ` `", text, flags=re.MULTILINE)
    text = re.sub(rf"^.*{_PLACEHOLDER}(\d+)$", rf"\n{_PLACEHOLDER}\1\n", text, flags=re.MULTILINE)
    text = re.sub(r"\n(?:[ >]*\n)+", "\n\n", text).strip("\n")
    return re.sub(rf"{_PLACEHOLDER}(\d+)", lambda mark: converter.unindented[int(mark[1])], text)
