"""Reading an HTML page: its whole text as Markdown, and its title, date, links and main content."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from html import unescape
from itertools import groupby, islice

from lxml import etree
from lxml.html import HtmlElement

from deepresearch.base.clock import stamp
from deepresearch.base.errors import RequestFailed
from deepresearch.base.prices import CURRENCY
from deepresearch.extract.annotate import annotate
from deepresearch.extract.error_pages import Moved, check_markup, check_text, is_shell, is_thin
from deepresearch.extract.html_text import links_in, text_of
from deepresearch.extract.markup import is_inside, parse_html
from deepresearch.extract.page_data import data_lines, data_section, has_substance, scripts_in
from deepresearch.extract.text import clean, clean_line, with_cents_joined, without_page_marks
from deepresearch.model.page import EXTRACTION, Page

with warnings.catch_warnings():
    # Its own downloader, which is not used here, complains on import that it lacks SOCKS.
    warnings.filterwarnings("ignore", "SOCKS support")
    from trafilatura import bare_extraction, extract_metadata

# Past this size, finding the main content costs seconds, and menus are a small part of the page anyway.
_MAX_ELEMENTS_FOR_MAIN = 30_000
_DOI_NAMES = ("citation_doi", "prism.doi", "bepress_citation_doi", "dc.identifier", "dc.identifier.doi")
_DOI = re.compile(r"\b10\.\d{4,9}/\S+")
# The delay and the address in a meta refresh, such as "0; url=/new".
_REFRESH = re.compile(r"\s*(\d{1,3})[\d.]*\s*[;,]\s*(?:url\s*=\s*)?[\"']?([^\"']+)", re.IGNORECASE)
_MAX_REDIRECT_TEXT = 300
# Of two different prices side by side, a style sheet mostly strikes or hides one.
_TWO_PRICES = re.compile(rf"({CURRENCY})(\d[\d.,]*+) \1(?!\2)\d")
# A script that does nothing but go to an address, at once or when the page has loaded.
_SCRIPT_REDIRECT = re.compile(
    r"""\s* (?: (?:window\.)? (?:setTimeout\(|onload\s*=) \s* (?:function\s*\(\)|\(\)\s*=>) \s*\{?\s* )?
    (?:(?:window|document|top|self)\.)* location (?:\.(?:replace|assign)\(|(?:\.href)?\s*=) \s*
    ["']([^"'#][^"']*)["'] (?:\s*\+\s*[\w.]*\.(?:hash|search))* [\s\d;,)}]*""",
    re.VERBOSE,
)


def read_html(html: str, url: str) -> Page:
    root = parse_html(html)
    # lxml makes an object anew each time it visits an element, unless one is still held.
    _elements = list(root.iter())
    scripts = scripts_in(root)
    has_style_file = bool(root.xpath("//link[@rel='stylesheet']"))
    missing = annotate(root, url)
    text = with_cents_joined(text_of(root))
    if has_style_file and _TWO_PRICES.search(text):
        missing.append("style")
    title = clean_line(root.findtext("head/title") or "", 200)
    thin = is_thin(text)
    data = data_lines(scripts, thin)
    if thin:
        _check_redirect(root, url, [script.code for script in scripts], text)
        check_markup(html, root, title, text)
        if scripts and is_shell(root, title):
            missing.insert(0, "shell")
            if not has_substance(data) and "frame" not in missing:
                raise RequestFailed(
                    "blank_page", "The page is a blank shell: its text comes from JavaScript."
                )
    section = without_page_marks(data_section(data, text, thin))
    whole = f"{text}\n\n{section}".strip("\n")
    if not whole:
        check_text(title, whole)
    links, doi = links_in(root, url), _doi(root)
    headline, published, main_text = _title_date_and_main_text(root, url)
    return Page(
        url=url,
        text=whole,
        fetched_at=stamp(),
        title=clean_line(headline, 200) or title,
        published=published,
        rung="document",
        doi=doi,
        links=links,
        main=tuple(_main_ranges(text, main_text)),
        extraction=EXTRACTION,
        missing=tuple(missing),
    )


def _check_redirect(root: HtmlElement, url: str, scripts: list[str], text: str) -> None:
    targets = []
    for meta in root.xpath("//meta[@http-equiv]"):
        refresh = _REFRESH.match(meta.get("content", ""))
        if meta.get("http-equiv").lower() == "refresh" and refresh and int(refresh[1]) <= 10:
            # In <noscript> it leads to a plea for JavaScript, unless a script goes to the same place.
            is_meant = not is_inside(meta, "noscript") or (
                len(text) < _MAX_REDIRECT_TEXT and any(refresh[2].strip() in code for code in scripts)
            )
            if is_meant:
                targets.append(refresh[2])
    if len(text) < _MAX_REDIRECT_TEXT:
        codes = (code for code in [*scripts, *root.xpath("//body/@onload")] if len(code) < 500)
        targets += (move[1] for code in codes if (move := _SCRIPT_REDIRECT.fullmatch(code)))
    for target in (clean(target).strip() for target in targets):
        if target != url and not url.endswith(f"/{target.lstrip('/')}"):
            raise Moved(target)


def _doi(root: HtmlElement) -> str:
    for meta in root.iter("meta"):
        if meta.get("name", "").lower() in _DOI_NAMES and (doi := _DOI.search(meta.get("content", ""))):
            return clean(doi[0]).lower()[:200]
    return ""


def _title_date_and_main_text(root: HtmlElement, url: str) -> tuple[str, str, str]:
    """Return the title, the date and the text of the main content. Each may be empty."""
    title = published = main_text = ""
    # Odd markup can trip it, and the page's text doesn't depend on it.
    with suppress(RecursionError, ValueError, TypeError, AttributeError, LookupError, OverflowError):
        metadata = extract_metadata(_metadata_elements(root), url, extensive=False)
        title, published = unescape(metadata.title or ""), metadata.date or ""
        if root.xpath("count(//*)") <= _MAX_ELEMENTS_FOR_MAIN:
            etree.strip_attributes(root, "colspan", "rowspan")  # It would fill them in, without a limit.
            document = bare_extraction(root, fast=True, include_comments=False, favor_recall=True)
            body = getattr(document, "body", None)
            main_text = "" if body is None else "".join(body.itertext())
    return title, published, main_text


def _metadata_elements(root: HtmlElement) -> HtmlElement:
    """Return a page of just the elements that state a title or a date, which is far cheaper to search."""
    page = root.makeelement("html")
    head, body = etree.SubElement(page, "head"), etree.SubElement(page, "body")
    for element in islice(root.iter("title", "meta", "script", "h1", "time"), 300):
        if element.tag != "title" or element.getparent().tag == "head":
            copy = deepcopy(element)
            copy.tail = None
            (body if element.tag in ("h1", "time") else head).append(copy)
    etree.strip_elements(body, "svg", with_tail=False)
    # A copy has a document of its own. Otherwise a search that starts with // would cover the whole page.
    return deepcopy(page)


def _main_ranges(text: str, main_text: str) -> Iterator[tuple[int, int]]:
    """Yield the runs of lines that lie between long lines of the main content."""
    content = _letters_only(main_text)
    lines = text.split("\n")
    inside, previous_line, previous_position = [False] * len(lines), None, 0
    for number, line in enumerate(lines):
        letters = _letters_only(line[:200].replace("⟦hidden:", "").lstrip(" >-0123456789."))[:60]
        # A short line proves nothing: a menu has the same words. It goes with the long lines around it.
        if len(letters) < 25:
            continue
        position = content.find(letters, previous_position, previous_position + 20_000)
        if position < 0 and len(content) < 200_000:
            position = content.find(letters)
        if position < 0:
            previous_line = None
            continue
        if previous_line is not None:
            start = previous_line
        else:
            above = max(0, number - 2)
            start = above if lines[above].startswith("#") else number  # A heading goes with its text.
        inside[start : number + 1] = [True] * (number + 1 - start)
        previous_line, previous_position = number, position
    for is_main, run in groupby(range(len(lines)), inside.__getitem__):
        if is_main:
            numbers = list(run)
            yield numbers[0], numbers[-1] + 1


def _letters_only(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)
