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
_RULE = re.compile(r"\|?( ?:?-{3,}:? ?\|)+")
_SENTENCE_END = re.compile(r"[.!?;]\s|[。！？；]")


@dataclass(frozen=True)
class Piece:
    """A line, or a part of a long one."""

    text: str
    line: int
    needs: tuple[int, ...]  # The pieces that it is shown with: its page, release, headings and table header.

    @property
    def is_heading(self) -> bool:
        return self.text.startswith("#")


def cut_into_pieces(text: str, limit: int, release_lines: set[int]) -> Iterator[Piece]:
    """Yield pieces that are short enough for several to fit in `limit`."""
    longest = min(LONGEST_LINE, max(20, limit // 3))
    count, in_code = 0, False
    above: dict[str, tuple[int, ...]] = {"page": (), "release": (), "header": ()}
    headings: dict[int, int] = {}  # The open ones, by level.
    has_one_headline = len(re.findall(r"^# ", text.partition(DATA_HEADING)[0], re.MULTILINE)) == 1
    for number, line in enumerate(text.split("\n")):
        is_row = line.startswith("|")
        if not is_row:
            above["header"] = ()
        in_code ^= line.startswith("```")
        heading = None if in_code or len(line) > longest else _HEADING.match(line)
        if number in release_lines:
            above["release"], headings = (), {}
        if heading:
            # A page's only headline stands over everything, and so tells nothing of a section.
            levels = range(1 + has_one_headline, len(heading[1]))
            headings = {level: at for level, at in headings.items() if level in levels}
        if line.startswith("<!-- page "):
            above["page"] = ()
        start, needs = count, (*above["page"], *above["release"], *headings.values(), *above["header"])
        for part in _split(line, min(LONGEST_ROW, limit // 3) if is_row else longest) if line.strip() else ():
            yield Piece(part, number, needs)
            count += 1
        if number in release_lines:
            above["release"] = (start,)
        elif heading:
            headings[len(heading[1])] = start
        elif line.startswith("<!-- page "):
            above["page"] = (start,)
        elif is_row and start and _RULE.fullmatch(line):
            above["header"] = (start - 1, start)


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
        opens_section = piece.text.startswith(("#", "<!-- page ")) and size > PASSAGE_CHARACTERS / 4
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
