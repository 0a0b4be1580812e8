"""What a reader must not miss, whatever the question: a page's notices, and a changelog's newest entry."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

from deepresearch.base.text import counted, letters_key
from deepresearch.base.versions import VERSION, version_key
from deepresearch.model.page import MARK

Ranges = Sequence[tuple[int, int]]

MAX_NOTICES = 3
LONGEST_NOTICE = 300
TOP_CHARACTERS = 1500  # Of the main content. What is said above that point is about the whole page.
MIN_ENTRIES = 3
LONGEST_ENTRY_LINE = 100  # Without its markup.

_FLAGS = re.IGNORECASE | re.VERBOSE
_STATE = r"""(?:deprecated|archived|postponed|discontinued|superseded|retired|withdrawn|retracted|obsolete
    |unmaintained|abandoned|cancell?ed|suspended|delayed|on\shold|outdated
    |out\sof\sdate|sunset(?:ted)?
    |shut(?:ting)?\sdown|end[-\s]of[-\s](?:life|support|sale)|in\smaintenance\smode
    |no\slonger\s(?:\w+\s){0,2}?(?:maintained|supported|available|developed|updated|offered|sold|valid
        |accurate|current|accept\w+|appl\w+))\b"""
_IS = r"\b(?:is|are|was|were|been|be|being|reached|reach(?:es)?)\s(?:(?:now|its|\w+ly)\s)?"
_THING = r"""(?:page|document\w*|docs|article|post|guide|content|site|project|repo\w*|package|library|module
    |product|service|app|tool|plugin|model|api|version|release|plans?|prices|pricing|offer|changes?|paper)"""
# These speak of the page or its subject, wherever they stand.
_ANYWHERE = re.compile(
    rf"""\b(?:this|these)\s(?:\w+\s){{0,2}}?{_THING}\b[^.]{{0,60}}?{_IS}{_STATE}
    | \bwe(?:['’](?:re|ve|ll)|\sare|\shave|\swill)?\s(?:decided\sto\s|be\s)?
        (?:postpon|discontinu|sunsett?|deprecat|retir|wind\w*\sdown|shut\w*\sdown)
    | \b(?:viewing|reading|this\sis)\s[^.]{{0,40}}
        \b(?:old|older|outdated|archived|unreleased)\s(?:version|release)
    | ^\W*(?:update[ds]?|correction|editor['’]s\snote)\b[^:.]{{0,30}}:.*\b{_STATE}""",
    _FLAGS,
)
# Further down, these are about one function or one product of many.
_AT_THE_TOP = re.compile(
    rf"""{_IS}{_STATE} | \bdeprecation\s(?:notice|warning) | \bhas\s(?:moved\sto|been\s(?:renamed|replaced))\b
    | ^\W*(?:\w+:\W*)?(?!sunset){_STATE}(?:\W*$|\s?[:.!,—–]|\s(?:since|in\sfavou?r|as\sof|by|on)\b)
    | \b(?:veraltet|eingestellt|obsolète|obsoleto|descontinuado|устарел\w*)\b
    | 已弃用|已废弃|已归档|不再维护|停止维护|非推奨|サポート終了|提供終了""",
    _FLAGS,
)
# A quick first look, since nearly every line has none of these.
_HINT = re.compile(
    r"deprecat|archived|postpon|discontinu|supersed|retir|withdrawn|retracted|obsol|unmaint|abandoned|cancel"
    r"|suspended|delayed|on hold|outdated|of date|sunset|down\b|end.of.|maintenance|no longer|version"
    r"|release|moved|renamed|replaced|veraltet|eingestellt|descontinuado|устарел|弃|归档|维护|推奨|終了"
)
_NOT_A_NOTICE = re.compile(r"\b(?:if|when|once|unless|until|whether)\b[^,]*$|\bbrowser\b", re.IGNORECASE)
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s+[^a-z\d]|$)|[。！？]|$)")
_DATE_START = r"\d{4}|(?:\d\d?(?:st|nd|rd|th)?\W)?[a-z]{3,9}[.,]?\s\d|\d\d?[./]\d"
_ENTRY = re.compile(
    r"(?:\#{1,6}\s(?:[\w.@/-]+[\s@]){0,3}?|version\s|release\s)?\[?v?(?=\d+\.\d)"
    rf"(?P<version>{VERSION.pattern})\]?"
    rf"(?:\W*$|\s\W*(?:released?\b|latest\b|{_DATE_START}).{{0,40}}$)",
    _FLAGS,
)
# What Markdown or reStructuredText puts around a release's name: a link to its diff, or bold or code marks.
_MARKUP = re.compile(r"(?<=\])\([^()\s]*\)|\s<[^<>\s]*>`__?|`|\*\*")
_TITLE = re.compile(r"(?<=[\d\]])[:\s].*")  # What follows a heading's version.
_CHANGELOG = re.compile(r"change ?log|releases?\b|changes|history|what.s new|news|更新", re.IGNORECASE)


def page_notices(text: str, main: Ranges = ()) -> list[str]:
    """Return the sentences which say that a page or its subject is deprecated, archived, postponed or such.

    >>> page_notices("# Acme\\n\\nThis project is no longer maintained. Use Bolt.")
    ['This project is no longer maintained.']
    """
    return [sentence for _, sentence in numbered_notices(text, main)]


def numbered_notices(text: str, main: Ranges = ()) -> list[tuple[int, str]]:
    """Return the first few notices, each with the number of its line."""
    found: dict[str, tuple[int, str]] = {}
    for number, line, is_at_top in _prose_lines(text, main):
        if not _HINT.search(line.lower()):
            continue
        for sentence in _SENTENCE.findall(MARK.sub("", line)):
            match = _ANYWHERE.search(sentence) or (is_at_top and _AT_THE_TOP.search(sentence))
            if match and not _NOT_A_NOTICE.search(sentence, 0, match.end()):
                start = 0 if match.end() < LONGEST_NOTICE else match.start()
                notice = sentence[start : start + LONGEST_NOTICE]
                # A summary at the top is often said again below.
                found.setdefault(letters_key(notice)[-60:], (number, notice))
    return list(found.values())[:MAX_NOTICES]


def _prose_lines(text: str, main: Ranges) -> Iterator[tuple[int, str, bool]]:
    first_main_line = main[0][0] if main else 0
    # What a release deprecates says nothing of the whole project.
    first_release = min(changelog_entries(text), default=math.inf)
    read, in_code = 0, False
    for number, line in enumerate(text.split("\n")):
        in_code ^= line.startswith("```")
        if not in_code and not line.startswith("|"):
            yield number, line, read < TOP_CHARACTERS and number < first_release
        if number >= first_main_line:
            read += len(line)


def release_of(text: str, passage: str) -> str:
    """Name the one entry of a changelog that has a passage, and its place among the others."""
    entries, lines, wanted = changelog_entries(text), text.split("\n"), letters_key(passage)
    starts = []
    for start, end in pairwise([*sorted(entries), len(lines)]):
        others = (at for at in range(start + 1, end) if 0 < _level(lines[at]) <= _level(lines[start]))
        if wanted in letters_key("".join(lines[start : next(others, end)])):
            starts.append(start)
    if len(starts) != 1:
        return ""
    newer = entries.index(starts[0])
    place = f"{counted(newer, 'release')} on the page came later" if newer else "the newest on the page"
    return f"{_MARKUP.sub('', lines[starts[0]]).lstrip('# ')}; {place}"


@lru_cache(maxsize=4)
def changelog_entries(text: str) -> tuple[int, ...]:
    """Return the lines on which a changelog's entries start, newest first. Other pages have none.

    Previews come after all releases, since they are not what "the latest version" means.
    """
    if not _CHANGELOG.search(text):
        return ()
    bare = (_MARKUP.sub("", line) for line in text.split("\n"))
    lines = {number: line for number, line in enumerate(bare) if len(line) < LONGEST_ENTRY_LINE}
    headings = {number: line for number, line in lines.items() if line.startswith("#")}
    # Where headings name the versions, the other lines that do are a table of contents.
    for candidates, order in ((headings, _version_order), (lines, _version_order), (headings, _date_order)):
        entries = {number: key for number, line in candidates.items() if (key := order(line))}
        if len(set(entries.values())) >= MIN_ENTRIES:
            if order is _version_order:
                # Now that the page is known for a changelog, "## 4.0.0 - The rewrite" is a release too.
                levels = {_level(lines[number]) for number in entries}
                peers = {
                    number: _TITLE.sub("", line)
                    for number, line in headings.items()
                    if _level(line) in levels
                }
                entries |= {number: key for number, line in peers.items() if (key := order(line))}
            return tuple(sorted(entries, key=entries.__getitem__, reverse=True))
    return ()


def _level(line: str) -> int:
    """Return a heading's level, and 0 for any other line."""
    marks = line.partition(" ")[0]
    return 0 if marks.strip("#") else len(marks)


def _version_order(line: str) -> tuple[int, ...]:
    entry = _ENTRY.match(line)
    # A bare "4.5" on a line of its own is more often a rating or a price.
    if not entry or (line[0].isdecimal() and entry["numbers"].count(".") < 2):
        return ()
    version = version_key(entry["version"])
    return (version.stage >= 0, *version.numbers) if version else ()


def _date_order(line: str) -> tuple[int, ...]:
    words = " ".join(re.findall(r"\d+|[a-z]{3,}", line.lower())[:3])
    for layout in ("%Y %m %d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%B %Y"):
        with suppress(ValueError):
            return time.strptime(words, layout)[:3]
    return ()
