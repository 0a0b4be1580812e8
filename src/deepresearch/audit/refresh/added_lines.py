"""What a page says now that it didn't before, without its menus, dates and counters."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from deepresearch.base.prices import PRICE
from deepresearch.base.text import digest, letters_key
from deepresearch.model.page import MARK, Page, without_sync_dates
from deepresearch.web.notices import numbered_notices

_DIGEST = 6
_FLAGS = re.IGNORECASE | re.VERBOSE
_MONTH = r"""(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?
    |oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"""
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_DATE = re.compile(
    rf"""\b(?: \d{{4}}-\d\d-\d\d(?:T[\d:.]+Z?)? | \d\d?[./]\d\d?[./]\d{{4}}
    | \d\d?:\d\d(?::\d\d)?(?:\s?[ap]m)?
    | (?:{_DAY}\s)?{_MONTH}(?:\s{_DAY})?,?\s\d{{4}} | {_DAY}\s{_MONTH} | {_MONTH}\s{_DAY}
    | (?:about\s)?(?:\d+|an?|one|a\sfew)\s?(?:[smhdwy]|sec|second|min|minute|hour|day|week|month|year)s?\sago
    | yesterday | today | just\snow | last\s(?:week|month|year) | (?:mon|tues|wednes|thurs|fri|satur|sun)day
    | (?:mon|tue|wed|thu|fri|sat|sun), )""",
    _FLAGS,
)
# A number with its unit of thousands, or an id such as a commit's.
_FIGURE = re.compile(r"\b(?=[a-f-]*\d)[\da-f-]{7,}\b|\d[\d.,]*(?:\s?[km]\b)?", re.IGNORECASE)
# With its dates and figures out, a line of only these words says nothing.
_ROUTINE = re.compile(
    r"""\b(?:last|updated?|modified|edited|reviewed|generated|rendered|built|published|posted|page|this|was|on
    |at|in|as|of|is|utc|gmt|copyright|all|rights|reserved|views?|visit(?:or)?s?|likes?|shares?|comments?
    |online|now|min|read|ms|seconds?)\b""",
    _FLAGS,
)
VERSION = re.compile(
    r"(?:\bv|\bversion:?\s|\brelease[ds]?:?\s|^#+\s(?:\w+\s)?\[?)(\d+(?:\.\d+)+)|(?<![\d.])(\d+\.\d+\.\d+)(?!\.?\d)",
    re.IGNORECASE,
)
_BETWEEN_SENTENCES = re.compile(r"(?<=[^\W\d][.!?])\s+(?=[^a-z])|(?<=[。！？])")
_LIST_MARK = re.compile(r"^\s*(?:[-*+>]|\d{1,3}[.)])\s")
_TYPOGRAPHY = re.compile(r"[\s*_`#'’‘\"“”–—-]|[.。]$")
_HEADING = re.compile(r"#{1,6} ")
# A link within the page, which is not among its `links`.
_SKIP_LINK = re.compile(r"(?:skip|jump) to (?:main )?(?:content|navigation)", re.IGNORECASE)
_MAX_MENU_WORDS = 5


@dataclass(frozen=True)
class AddedLine:
    text: str
    heading: str = ""  # The nearest one above, with its # marks.
    is_notice: bool = False  # It says that the page's subject is archived, deprecated or such.
    is_revised: bool = False  # It stands in for a line that had another price or version.
    may_be_menu: bool = False  # A few words outside the main content.


def line_digests(text: str) -> str:
    """Return all that `added_lines` needs of an earlier copy. Ledgers keep it, so it is a file format."""
    return "".join("".join(_digests(sentence)) for line in text.split("\n") for sentence in _sentences(line))


def added_lines(earlier_digests: str, page: Page) -> list[AddedLine]:
    """Return the lines of a page that have new sentences, each cut down to those sentences."""
    parts = re.findall(f".{{{_DIGEST}}}", earlier_digests)
    known, old_shapes = set(parts[::2]), Counter(parts[1::2])
    lines = page.text.split("\n")
    new = list(_new_sentences(lines, known, old_shapes))
    if not new:
        return []
    notices = {number for number, _ in numbered_notices(page.text, page.main)}
    links = {letters_key(link.text) for link in page.links}
    main = {number for start, end in page.main for number in range(start, end)}
    headings = _headings(lines)
    added = {}
    for number, text, is_revised in new:
        is_short = len(text.split()) <= _MAX_MENU_WORDS and not text.endswith((".", "!", "。"))
        is_outside = bool(main) and number not in main
        is_plain = number not in notices and not VERSION.search(text)
        if is_plain and _is_menu(text, links, is_outside):
            continue
        # The finder of main content passes over short lines, so those in its midst count as content.
        may_be_menu = is_plain and is_short and is_outside and not page.main[0][0] < number < page.main[-1][1]
        added[text] = AddedLine(text, headings[number], number in notices, is_revised, may_be_menu)
    return list(added.values())


def _new_sentences(
    lines: list[str], known: set[str], old_shapes: Counter[str]
) -> Iterator[tuple[int, str, bool]]:
    """A sentence that only has other figures is a counter, unless the page now has more of its kind."""
    by_line = [[(sentence, *_digests(sentence)) for sentence in _sentences(line)] for line in lines]
    gained = Counter(shape for sentences in by_line for _, _, shape in sentences) - old_shapes
    for number, sentences in enumerate(by_line):
        new, is_revised = [], True
        for sentence, exact, shape in sentences:
            if exact in known:
                continue
            undated = _DATE.sub(" ", sentence)
            has_fact = VERSION.search(undated) or PRICE.search(undated)
            has_words = any(map(str.isalpha, _ROUTINE.sub("", _FIGURE.sub("", undated))))
            if has_fact or (gained[shape] and has_words):
                new.append(sentence)
                is_revised = is_revised and not gained[shape]
        if new:
            yield number, " ".join(new), is_revised


def _sentences(line: str) -> list[str]:
    line = MARK.sub("", without_sync_dates(line)).strip()
    sentences = [line] if line.startswith("|") else _BETWEEN_SENTENCES.split(line)
    return [sentence for sentence in sentences if any(map(str.isalnum, sentence))]


def _digests(sentence: str) -> tuple[str, str]:
    """Digest what a sentence says apart from its dates, and then its shape, which has no figures either."""
    undated = _DATE.sub("0", _LIST_MARK.sub("", sentence))
    facts = [match[0].casefold() for pattern in (VERSION, PRICE) for match in pattern.finditer(undated)]
    undated = undated.casefold()
    shape = _TYPOGRAPHY.sub("", re.sub(r"(0 \w+?)s\b", r"\1", _FIGURE.sub("0", undated)))
    # Beside a version or a price, any other figure may be a counter.
    exact = _TYPOGRAPHY.sub("", f"{shape} {' '.join(facts)}" if facts else undated)
    return digest(exact, _DIGEST), digest(shape, _DIGEST)


def _is_menu(text: str, links: set[str], is_outside: bool) -> bool:
    """A link is a menu's entry if it is short or outside the content. So is a row of links."""
    rest = letters_key(_SKIP_LINK.sub("", text))
    if rest in links:
        return is_outside or len(text.split()) <= _MAX_MENU_WORDS
    size, found = len(rest), 0
    for link in sorted(links, key=len, reverse=True):
        found += link in rest
        rest = rest.replace(link, "")
    # A menu has a few words that are no link, such as the name of the page itself.
    return found > 1 and len(rest) < size * (0.5 if is_outside else 0.3) and not text.endswith(".")


def _headings(lines: list[str]) -> list[str]:
    above, headings = "", []
    for line in lines:
        headings.append(above)
        above = line if _HEADING.match(line) else above
    return headings
