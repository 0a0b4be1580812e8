"""Cutting a page's text into pieces and passages, and joining chosen pieces again."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from deepresearch.model.page import DATA_HEADING

GAP = "[…]"
PASSAGE_CHARACTERS = 250
LONGEST_LINE = 440
LONGEST_ROW = 2000

_HEADING = re.compile(r"(#{1,6}) ")
_PAGE_MARK = "<!-- page "
_LIST_ITEM = re.compile(r" *(?:[-*+]|\d{1,3}[.)]) ")
_INTRODUCES = re.compile(r"[:：]\**$|^\**\w[^.]{0,40}$")  # As "Not included:" and "Cons" do.
_RULE = re.compile(r"\|?( ?:?-{3,}:? ?\|)+")
_SENTENCE_END = re.compile(r"[.!?;]\s|[。！？；]")


@dataclass(frozen=True)
class Piece:
    """A line, or a part of a long one."""

    text: str
    line: int
    needs: tuple[int, ...]  # The pieces that it is shown with, since it means something else without them.
    is_heading: bool


class _Above:
    """What stands over the next line: its PDF page, its release, headings, list and table header."""

    def __init__(self, text: str) -> None:
        self.page: tuple[int, ...] = ()
        self.release: tuple[int, ...] = ()  # One that is no heading.
        self.headings: dict[int, int] = {}  # By level.
        self.list_items: dict[int, int] = {}  # By indent. The line that introduces the list has -1.
        self.header: tuple[int, ...] = ()
        # A page's only headline stands over everything, and so tells nothing of a section.
        self._top_level = 1 + (len(re.findall(r"^# ", text.partition(DATA_HEADING)[0], re.MULTILINE)) == 1)

    def needs(self) -> tuple[int, ...]:
        return (*self.page, *self.release, *self.headings.values(), *self.list_items.values(), *self.header)

    def close(self, line: str, level: int, is_release: bool) -> None:
        """Forget what a line ends. `level` is that of a heading, and else 0."""
        if not line.startswith("|"):
            self.header = ()
        if line.startswith(_PAGE_MARK):
            self.page = ()
        if level:
            self.headings = {
                over: at for over, at in self.headings.items() if self._top_level <= over < level
            }
        elif is_release:
            self.release, self.headings = (), {}
        if _LIST_ITEM.match(line) or line.startswith(" "):
            self.list_items = {over: at for over, at in self.list_items.items() if over < _indent(line)}
        elif line:
            self.list_items = {}

    def open(self, line: str, level: int, is_release: bool, pieces: range) -> None:
        """Note what a line begins."""
        if level:
            self.headings[level] = pieces[0]
        elif is_release:
            self.release = (pieces[0],)
        elif line.startswith(_PAGE_MARK):
            self.page = (pieces[0],)
        elif line.startswith("|") and pieces[0] and _RULE.fullmatch(line):
            self.header = (pieces[0] - 1, pieces[0])
        elif _LIST_ITEM.match(line):
            self.list_items[_indent(line)] = pieces[0]
        elif not line.startswith(" ") and _INTRODUCES.search(line):
            self.list_items[-1] = pieces[-1]


def cut_into_pieces(text: str, limit: int, release_lines: set[int]) -> Iterator[Piece]:
    """Yield pieces that are short enough for several to fit in `limit`."""
    longest, longest_row = min(LONGEST_LINE, max(20, limit // 3)), min(LONGEST_ROW, limit // 3)
    above, count, in_code = _Above(text), 0, False
    for number, line in enumerate(text.split("\n")):
        in_code ^= line.startswith("```")
        heading = None if in_code or len(line) > longest else _HEADING.match(line)
        level, is_release = len(heading[1]) if heading else 0, number in release_lines
        above.close(line, level, is_release)
        if line.strip():
            parts = list(_split(line, longest_row if line.startswith("|") else longest))
            yield from (Piece(part, number, above.needs(), bool(heading)) for part in parts)
            above.open(line, level, is_release, range(count, count + len(parts)))
            count += len(parts)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _split(line: str, longest: int) -> Iterator[str]:
    """Cut a line after sentences where it has them, and else between words."""
    start = 0
    while len(line) - start > max(1, longest):
        low, high = start + longest // 3, start + longest
        ends = [end.end() for end in _SENTENCE_END.finditer(line, low, high)]
        cut = ends[-1] if ends else line.rfind(" ", low, high) + 1 or max(high, start + 1)
        yield line[start:cut]
        start = cut
    yield line[start:]


def group_into_passages(pieces: list[Piece]) -> Iterator[range]:
    start = size = 0
    for at, piece in enumerate(pieces):
        opens_section = piece.text.startswith(("#", _PAGE_MARK)) and size > PASSAGE_CHARACTERS / 4
        if size and (opens_section or (size + len(piece.text) > PASSAGE_CHARACTERS and size > 80)):
            yield range(start, at)
            start, size = at, 0
        size += len(piece.text) + 2
    yield range(start, len(pieces))


def line_ends(pieces: list[Piece], at: int) -> str:
    """Return what parts a piece from the one before it."""
    return "\n" * min(2, pieces[at].line - pieces[at - 1].line) if at else ""


def joined(pieces: list[Piece], chosen: list[int]) -> str:
    parts = []
    for before, at in zip([-1, *chosen], chosen, strict=False):
        if at != before + 1:
            in_table = before in pieces[at].needs or pieces[before].needs == pieces[at].needs
            parts.append(f"\n{GAP}\n" if in_table and pieces[at].text[0] == "|" else f"\n\n{GAP}\n\n")
        else:
            parts.append(line_ends(pieces, at))
        parts.append(pieces[at].text)
    if chosen and chosen[-1] != len(pieces) - 1:
        parts.append(f"\n\n{GAP}")
    return "".join(parts).lstrip("\n")
