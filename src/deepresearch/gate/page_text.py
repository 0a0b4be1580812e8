"""A stored page as readable text: its paragraphs, table rows, sentences and page numbers."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from deepresearch.base.prices import CURRENCY, CURRENCY_SIGNS
from deepresearch.base.text import one_line
from deepresearch.gate.typography import WORD, Words, tidy, without_emphasis
from deepresearch.model.page import MARK

# How far a context runs on each side of its quote, in characters.
_MAX_SENTENCE_CONTEXT = 600
_MAX_ROW_CONTEXT = 2000
_MAX_HEADING = 150
HEADING_SEPARATOR = " > "

# "> 5" is left alone, since it may well mean "more than five".
LINE_MARK = re.compile(rf"^(?:(?:#{{1,6}}|[-+*]|>(?! [{CURRENCY_SIGNS}]?\d)) )+", re.MULTILINE)
_LIST_NUMBER = re.compile(r"^\d{1,3}[.)](?= )", re.MULTILINE)
_OWN_BLOCK = re.compile(r"(?:> )*(?:#{1,6}|[-+*•]|\d{1,3}[.)]) ")
_STRUCK = re.compile(r"(?<!~)~~(?!~)[^\n]+?~~")
_HEADING = re.compile(r"(#{1,6}) (.+)")
_LEAD_IN = re.compile(r"\*\*[^*]+\*\*|.+[:：]")
_LEAD_IN_LEVEL = 7
_PAGE_MARK = re.compile(r"<!-- page (\d{1,6}) -->")
_FENCE = re.compile(r"```+[\w+-]*")
_RULE = re.compile(r"[|: ]*---[-|: ]*")
_SENTENCE_END = re.compile(r"""[.!?]["'”’)\]]*\s|[。！？।؟]["”」』）]*\s?""")
_ABBREVIATION = re.compile(
    r"(?:\b(?:[^\W\d]|vs|inc|ltd|co|corp|no|nr|dr|mrs?|prof|st|fig|approx|ca|incl|excl|bzw|inkl|zzgl|mio|mrd|rs"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec|ver|тыс|млн|руб)|^\d{1,3})$",
    re.IGNORECASE | re.MULTILINE,
)
_DAY_THEN_MONTH = re.compile(r"(?<=\b\d)\. \w+\.? \d{4}|(?<=\b\d\d)\. \w+\.? \d{4}")
_LONE_CURRENCY = re.compile(rf"^[A-Z]{{0,2}}[{CURRENCY_SIGNS}]\n\Z", re.MULTILINE)
_LONE_RATE = re.compile(
    rf"(?<=[\d{CURRENCY_SIGNS}])(?:\n(?!\$){CURRENCY}$(?!\n\d))?"  # A currency on a line of its own,
    r"(?:\n(?:/|[Pp]er |a (?:month|year)|monthly$|[mb]illion).{0,60}$)?",  # then a rate or a scale.
    re.MULTILINE,
)


def marked_spans(text: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yield the kind and the span of each stretch that is "struck", "hidden" or "unread"."""
    yield from (("struck", struck.span()) for struck in _STRUCK.finditer(text))
    yield from ((mark["kind"], mark.span()) for mark in MARK.finditer(text))


def without_unread(text: str) -> str:
    """Blank what stands in for something unread, since it proves nothing. Offsets stay the same."""
    return MARK.sub(lambda mark: " " * len(mark[0]) if mark["kind"] == "unread" else mark[0], text)


@dataclass
class TextBlock:
    """A paragraph, a heading, a list item or a table row."""

    start: int
    end: int
    page_number: int | None
    header: TextBlock | None = None  # For a table row; a header row is its own.
    headings: tuple[str, ...] = ()  # Those above it, outermost first.


class _HeadingTracker:
    """Follows a page's headings, block by block."""

    def __init__(self) -> None:
        self._by_level: dict[int, str] = {}

    def above(self, line: str, raw: str, *, is_entry: bool, in_code: bool) -> tuple[str, ...]:
        """Return the headings above a block. A bold line, or one that ends in a colon, heads its list."""
        heading = None if in_code else _HEADING.fullmatch(line)
        if is_entry and not heading:
            return tuple(self._by_level.values())
        level = len(heading[1]) if heading else _LEAD_IN_LEVEL
        self._by_level = {outer: text for outer, text in self._by_level.items() if outer < level}
        above = tuple(self._by_level.values())
        if heading or (not in_code and len(line) <= _MAX_HEADING and _LEAD_IN.fullmatch(raw)):
            self._by_level[level] = one_line(heading[2] if heading else line.rstrip(":："), _MAX_HEADING)
        return above


class PageText:
    """A page's text without its Markdown emphasis, cut into blocks."""

    def __init__(self, markdown: str) -> None:
        self.blocks: list[TextBlock] = []
        lines: list[str] = []
        outline = _HeadingTracker()
        at, page_number, header, in_code, in_paragraph = 0, None, None, False, False
        for raw in tidy(markdown).split("\n"):
            line = raw.strip()
            if page_mark := _PAGE_MARK.fullmatch(line):
                page_number, line = int(page_mark[1]), ""
            elif _FENCE.fullmatch(line):
                in_code, line = not in_code, ""
            elif _RULE.fullmatch(line):
                continue
            if not line.strip("> "):
                header, in_paragraph = None, False
                continue
            is_row = not in_code and line.startswith("|") and line.endswith("|")
            stands_alone = is_row or (not in_code and bool(_OWN_BLOCK.match(line)))
            if is_row:
                line = line[1:-1].strip()
            if not in_code:
                line = without_emphasis(line)
            if is_row and not line.strip("| "):
                # A list of names and values has a blank header, and its first pair heads nothing.
                header = header or TextBlock(at, at, page_number)
                continue
            if in_paragraph and not stands_alone:
                self.blocks[-1].end = at + len(line)
            else:
                headings = outline.above(line, raw.strip(), is_entry=stands_alone, in_code=in_code)
                block = TextBlock(at, at + len(line), page_number, headings=headings)
                header = block.header = (header or block) if is_row else None
                self.blocks.append(block)
            in_paragraph = not is_row and (in_code or not line.startswith("#"))
            lines.append(line)
            at += len(line) + 1
        self.text = "\n".join(lines)
        self._starts = [block.start for block in self.blocks]

    @cached_property
    def words(self) -> Words:
        return Words(self.text)

    @cached_property
    def unnumbered(self) -> Words | None:
        """The words without the numbers of numbered lists, which a quote may leave out."""
        blanked, count = _LIST_NUMBER.subn(lambda number: " " * len(number[0]), self.text)
        return Words(blanked) if count else None

    def block_at(self, at: int) -> TextBlock:
        return self.blocks[bisect_right(self._starts, at) - 1]

    def row_labels(self, row: str) -> list[str]:
        """Return the first cell of each row of the table that has this row."""
        at = self.text.find(row.strip())
        header = self.block_at(at).header if at >= 0 else None
        rows = [block for block in self.blocks if header and block.header is header and block is not header]
        return [self.text[block.start : block.end].partition("|")[0].strip() for block in rows]

    def headings_beside(self, headings: Sequence[str]) -> list[tuple[str, ...]]:
        """Return each heading that shares a parent with one of these. Each comes with those above it."""
        paths = dict.fromkeys(block.headings for block in self.blocks if block.headings)
        return [path for path in paths if path[:-1] == tuple(headings[: len(path) - 1])]

    def excerpt(self, start: int, end: int) -> str:
        """Return a stretch of the text without the marks that start its lines."""
        mark = LINE_MARK.match(self.text, self.text.rfind("\n", 0, start) + 1)
        first, newline, rest = self.text[max(start, mark.end() if mark else 0) : end].partition("\n")
        return (first + newline + LINE_MARK.sub("", rest)).strip()

    def context(self, start: int, end: int) -> str:
        """Return the whole sentences, or the whole table rows under their header, around a stretch."""
        first, last = self.block_at(start), self.block_at(end - 1)
        left, right = self._context_start(first, start), self._context_end(last, end)
        # A pricing card often gives "$", "25" and "per month" a block each.
        if left == first.start and (sign := _LONE_CURRENCY.search(self.text, max(left - 6, 0), left)):
            left = sign.start()
        if right == last.end and not last.header and (rate := _LONE_RATE.match(self.text, right)):
            right = rate.end()
        # One sentence of a struck or hidden paragraph would look like plain text.
        for _, (low, high) in marked_spans(self.text[first.start : last.end]):
            if first.start + low < end and start < first.start + high:
                left, right = min(left, first.start + low), max(right, first.start + high)
        body = self.excerpt(left, right)
        if (header := first.header) and header is not first and header.end > header.start:
            return f"{self.excerpt(header.start, min(header.end, header.start + _MAX_ROW_CONTEXT))}\n{body}"
        return body

    def _context_start(self, block: TextBlock, start: int) -> int:
        limit = max(block.start, start - (_MAX_ROW_CONTEXT if block.header else _MAX_SENTENCE_CONTEXT))
        if not block.header and (ends := self._sentence_ends(limit, start)):
            return ends[-1]
        word = WORD.search(self.text, limit, start) if limit > block.start else None
        return word.end() if word else limit

    def _context_end(self, block: TextBlock, end: int) -> int:
        limit = min(block.end, end + (_MAX_ROW_CONTEXT if block.header else _MAX_SENTENCE_CONTEXT))
        ends = [] if block.header else self._sentence_ends(max(end - 4, block.start), limit)
        if later := [at for at in ends if at >= end]:
            return later[0]
        return limit if limit == block.end else max(self.text.rfind(" ", end, limit), limit - 40)

    def _sentence_ends(self, start: int, end: int) -> list[int]:
        stops = _SENTENCE_END.finditer(self.text, start, end)
        return [stop.end() for stop in stops if stop[0][0] != "." or self._is_full_stop(stop)]

    def _is_full_stop(self, dot: re.Match[str]) -> bool:
        """Return whether a dot ends a sentence, unlike those of "approx. 5" and "5. März 2026"."""
        return not (
            self.text[dot.end() : dot.end() + 1].islower()
            or _ABBREVIATION.search(self.text, max(dot.start() - 7, 0), dot.start())
            or _DAY_THEN_MONTH.match(self.text, dot.start())
        )
