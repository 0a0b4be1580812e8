"""Reading JSON, Markdown and plain text, and the line work that every kind of page shares."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterable
from itertools import accumulate, groupby
from urllib.parse import urldefrag, urljoin

import msgspec

from deepresearch.base.clock import stamp
from deepresearch.base.prices import CURRENCY
from deepresearch.base.text import one_line, printable, unix_lines
from deepresearch.base.words import UNSPACED
from deepresearch.extract.error_pages import check_text
from deepresearch.extract.markdown import as_seen
from deepresearch.model.page import EXTRACTION, MARK, Link, Page, without_mark_brackets

MAX_LINKS = 1000
FENCE = re.compile(r"^ {0,3}(```.*)$", re.MULTILINE)
_MAX_INDENT = 24
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff\ufdd0-\ufdef\ufffe\uffff]")
_LINE_BREAK = re.compile("[\x0b\x0c\x85\u2028\u2029]")
# The "<" of "<!-- page 3 -->", whatever other signs are mixed in.
_PAGE_MARK = re.compile(r"<(?=[^\w<]*+p\W*a\W*g\W*e\W*\d[\d\W]{0,40}>)(?=[^\w<]*!)")
# The start of a list item, a table row, a heading, a rule or a footnote.
_STARTS_BLOCK = re.compile(r"\s*([-*+•◦▪–>|]\s|\||#{1,6}\s|\(?\d{1,3}[.)]\s|[-=_*]{3,}|\[\w+\]:?\s)")
_LINK = re.compile(
    r"""(?P<image>!?) \[ (?P<text>[^\[\]\n]{0,500}) \]
    \( <? (?P<target>(?: [^\s()<>] | \([^\s()]*\) )*+) >?   # An address may have brackets in pairs.
    (?:\s+"[^"\n]*")? \)                                    # A title may follow it.
    """,
    re.VERBOSE,
)
FIGURE = re.compile(r"\d(?:[\d.,]*\d)?")
_RAISED_PAIR = re.compile(r"(?<=\d)(?:\^\d\d(?!\d)|[⁰¹²³⁴-⁹]{2}(?![⁰¹²³⁴-⁹]))")
_JSON_ERROR = re.compile(r'\s*\{\s*"(?:error|message)":\s*"(\w[^"]{,200})"\s*\}\s*')
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_UNSPACED = re.compile(f"[{UNSPACED}\u3000-\u303f\uff00-\uff60]")


def read_plain(text: str, url: str, *, is_markdown: bool = False) -> Page:
    text, title = clean(text), ""
    targets: list[tuple[str, str]] = []
    if formatted := _formatted_json(text):
        if complaint := _JSON_ERROR.fullmatch(text):
            check_text("", complaint[1])
        text = f"```\n{clean(formatted)}\n```"
    else:
        text, targets = _tidy_markdown(as_seen(text) if is_markdown else text)
        title = first_heading(text)
        check_text(title, text)
        text = columns_apart(text)
    return Page(
        url=url,
        text=without_page_marks(text),
        fetched_at=stamp(),
        title=title,
        rung="document",
        links=web_links(url, targets),
        extraction=EXTRACTION if is_markdown else 1,  # Other text is read as it always was.
    )


def plain_text(text: str, url: str) -> tuple[str, tuple[Link, ...]]:
    """Return the text and the links of a plain file that is part of a page, such as a README."""
    text, targets = _tidy_markdown(clean(text))
    return without_page_marks(columns_apart(text)), web_links(url, targets)


def clean(text: str) -> str:
    """Drop control codes and invisible marks, and respell the brackets that only our own marks may have."""
    return without_mark_brackets(_INVISIBLE.sub("", printable(_LINE_BREAK.sub("\n", unix_lines(text)))))


def clean_line(text: str, limit: int | None = None) -> str:
    return one_line(clean(text), limit)


def first_heading(text: str, level: str = "#") -> str:
    """Return the words that a reader sees in the first heading whose # signs match `level`, or ""."""
    heading = re.search(rf"^(?:{level}) (.+)", MARK.sub("", text[:2000]), re.MULTILINE)
    return one_line(heading[1], 200) if heading else ""


def without_page_marks(text: str) -> str:
    """Spoil any text that looks like the mark before a PDF's page, so that only the program writes those."""
    return _PAGE_MARK.sub("< ", text)


def columns_apart(text: str) -> str:
    """Put a dot between figures in neighbouring columns, which would read as one number.

    >>> columns_apart("Pro   5     100   1 500")
    'Pro   5   · 100   1 500'
    """
    return re.sub(
        r"(\d)(\t[ \t]*| [ \t]+)(?=\d{3}(?!\d))", lambda gap: f"{gap[1]}{gap[2][:-2] or ' '}· ", text
    )


def with_cents_joined(text: str) -> str:
    """Put a decimal point before two raised digits beside a currency.

    >>> with_cents_joined("264^95 EUR, $29⁹⁹ and 2^32")
    '264.95 EUR, $29.99 and 2^32'
    """

    def join(raised: re.Match[str]) -> str:
        before, after = (
            text[max(0, raised.start() - 20) : raised.start()],
            text[raised.end() : raised.end() + 8],
        )
        if re.search(r"[.,]\d\d?$", before) or not (
            re.search(rf"{CURRENCY} ?[\d,.]+$", before) or re.match(rf" ?{CURRENCY}", after)
        ):
            return raised[0]
        mark = "," if re.search(r"\.\d{3}$", before) else "."
        return mark + unicodedata.normalize("NFKC", raised[0])[-2:]

    return _RAISED_PAIR.sub(join, text)


def web_links(base: str, targets: Iterable[tuple[str, str]]) -> tuple[Link, ...]:
    """Return the links to other web pages, once each, from pairs of a target and its text."""
    links: dict[str, str] = {}
    for target, text in targets:
        try:
            url = urljoin(base, "%20".join(clean(target).split()))
            url = url if "#/" in url or "#!" in url else urldefrag(url).url
        except ValueError:
            continue
        if url.startswith(("http://", "https://")) and url != base and len(url) < 2000 and not links.get(url):
            links[url] = clean_line(text, 100)
        if len(links) >= MAX_LINKS:
            break
    return tuple(Link(url, text) for url, text in links.items())


def rejoin(lines: list[str]) -> list[str]:
    """Join the lines that wrapping broke, and leave headings, list items and rows of figures apart."""
    widths = sorted(map(_width, lines))
    full = widths[len(widths) * 4 // 5] if widths else 0
    joined: list[list[str]] = []
    for before, line in zip(["", *lines], lines, strict=False):
        if before and _continues_line(before, line, full):
            line = line.lstrip()
            unspaced = _UNSPACED.match(before[-1]) and _UNSPACED.match(line)
            hyphenated = re.search(r"[^\W\d]-$", before[-2:])
            joined[-1].append(line if unspaced or hyphenated else f" {line}")
        else:
            joined.append([line])
    return ["".join(parts) for parts in joined]


def _formatted_json(text: str) -> str | None:
    """Put each value on a line, or return None if the text isn't JSON. A 3.10 stays 3.10, and not 3.1."""
    if not text.lstrip().startswith(("{", "[")):
        return None

    def unescape(string: re.Match[str]) -> str:
        return json.dumps(json.loads(string[0]), ensure_ascii=False) if "\\" in string[0] else string[0]

    try:
        msgspec.json.decode(text, type=msgspec.Raw)
        # A deeply nested file would be mostly indents, so it stays on one line.
        steps = ({"[": 1, "{": 1}.get(mark, -1) for mark in re.findall(r"[][{}]", _JSON_STRING.sub("", text)))
        indent = 1 if max(accumulate(steps), default=0) <= _MAX_INDENT else 0
        return _JSON_STRING.sub(unescape, msgspec.json.format(text, indent=indent))
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def _tidy_markdown(text: str) -> tuple[str, list[tuple[str, str]]]:
    targets: list[tuple[str, str]] = []

    def unlink(link: re.Match[str]) -> str:
        if link["image"]:
            return ""
        targets.append((link["target"], link["text"]))
        return link["text"]

    pieces = FENCE.split(text)
    for at in range(0, len(pieces), 4):  # Prose, a fence, code and a fence take turns.
        # Twice, for an image inside a link.
        lines = _LINK.sub(unlink, _LINK.sub(unlink, pieces[at])).split("\n")
        runs = groupby((line.rstrip() for line in lines), key=bool)
        tidied = (line for filled, run in runs for line in (rejoin(list(run)) if filled else run))
        pieces[at] = re.sub(r"\n{3,}", "\n\n", "\n".join(tidied))
    return "".join(pieces).strip("\n").rstrip(), targets


def _continues_line(before: str, line: str, full: int) -> bool:
    if (
        _STARTS_BLOCK.match(line)
        or before.lstrip().startswith(("#", "|"))
        or re.search(r"\S(\t| {3})", before)
    ):
        return False
    # A number alone is a page's number, and two numbers must not meet.
    if line.strip().isdigit() or (before[-1].isdigit() and line.lstrip()[0].isdigit()):
        return False
    words, width = before.split(), _width(before)
    if len(words) < 4 and not _UNSPACED.search(before):
        return False
    if line.lstrip()[0].islower() and not re.match(r"\s*\S+ ?[:=] ", line):
        return width >= 25
    figures = sum(any(map(str.isdigit, word)) for word in words)
    if (len(words) > 3 and figures * 3 > len(words)) or re.match(r"\s*[\w ]{1,25}: ", line):
        return False
    return width >= max(40, full * (0.92 if before[-1] in ".!?:。" else 0.75))


def _width(line: str) -> int:
    return len(line) + len(_UNSPACED.findall(line))
