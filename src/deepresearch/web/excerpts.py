"""The few lines of a page that answer a question, for a reader who can ask again."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from deepresearch.model.page import Page
from deepresearch.web.passages import Choice, Ranking
from deepresearch.web.pieces import Piece

# A close match's score as a share of the best: for most questions, and for a sharp one.
CLOSE_SHARE, SHARP_CLOSE_SHARE = 0.55, 0.7
ROWS_UNDER_HEADER = 3
MATCHES = 6  # In an excerpt. Two lines of a question get half as many each, and more lines a third.
CORE_SHARE = 0.6  # A piece in a passage's core has this much of the words of its best piece.
LABEL_CHARACTERS = 60  # A line shorter than this is taken for a label, whose value stands beside it.
AFTER_LABEL_CHARACTERS = 160
WRAPPED_CHARACTERS = 200  # How far an excerpt follows a paragraph that is wrapped over several lines.

_ITEM_START = re.compile(r"\s*(?:[-*+|#]|\d+[.)] )")


@dataclass(frozen=True)
class Excerpt:
    text: str
    has_match: bool
    left_out: int  # How many close matches are not shown.
    unanswered: list[str]  # The lines of the question that no one passage answers.
    absent: list[str]  # The words of the question that the page has nowhere.


def excerpt(
    page: Page,
    question: str,
    limit: int,
    *,
    names: Sequence[str] = (),
    matches: int = MATCHES,
    lead: bool = False,
) -> Excerpt:
    """Like `best_passages`, but with only close matches, and only their core. `names` are the item's."""
    if not page.text.strip():
        return Excerpt("", False, 0, [], [])
    choice = Choice(page.text, limit, page.main, lead, page.title)
    rankings = choice.rankings(question, names)
    each = math.ceil(matches / min(len(rankings) or 1, 3))
    close = [
        [_core(choice, at, ranking) for at in ranking.above(CLOSE_SHARE, SHARP_CLOSE_SHARE)]
        for ranking in rankings
    ]
    for turn in range(each):
        for ranking, cores in zip(rankings, close, strict=True):
            if turn < min(len(cores), math.ceil(each / 3) if ranking.is_weak else each):
                choice.add(cores[turn], limit, once=True)
    left_out = sum(
        not choice.has(core)
        for ranking, cores in zip(rankings, close, strict=True)
        for core in cores
        if not ranking.is_weak
    )
    unanswered = [ranking.question for ranking in rankings if not ranking.is_sharp]
    # A word may also stand inside a longer one, and what is called absent must be so.
    folded = page.text.casefold()
    absent = [word for ranking in rankings for word in ranking.absent if word.casefold() not in folded]
    return Excerpt(choice.shown(), any(close), left_out, unanswered, list(dict.fromkeys(absent)))


def _core(page: Choice, number: int, ranking: Ranking) -> list[int]:
    """Return the pieces of a passage that match, with the neighbours that they can't be read without."""
    pieces, passage, weights = page.pieces, page.passages[number], ranking.piece_weights
    most = max(weights[at] for at in passage)
    matching = [at for at in passage if weights[at] >= CORE_SHARE * most]
    first, last = matching[0], matching[-1]
    start, stop = first, last + 1

    def size(low: int, high: int) -> int:
        return sum(len(piece.text) + 2 for piece in pieces[low:high])

    while start and _continues(pieces, start) and size(start - 1, first) <= WRAPPED_CHARACTERS:
        start -= 1
    while stop < len(pieces) and _continues(pieces, stop) and size(last + 1, stop + 1) <= WRAPPED_CHARACTERS:
        stop += 1
    if _is_label(pieces[first]):
        while start and not pieces[start].is_heading and size(start - 1, first) <= LABEL_CHARACTERS:
            start -= 1
    if _is_label(pieces[last]) or pieces[stop - 1].text.rstrip().endswith(":"):
        end = stop
        while stop < len(pieces) and (stop == end or size(end, stop + 1) <= AFTER_LABEL_CHARACTERS):
            if pieces[stop].is_heading and not pieces[stop - 1].is_heading:
                break
            stop += 1
    return [*range(start, stop), *_rows_under(pieces, last, ranking.named)]


def _rows_under(pieces: list[Piece], header: int, named: set[int]) -> list[int]:
    """Where the match is a table's header, return the item's rows, or else the first few."""
    if not pieces[header].text.startswith("|"):
        return []
    rows = list(takewhile(lambda at: header in pieces[at].needs, range(header + 2, len(pieces))))
    return ([at for at in rows if at in named] or rows)[:ROWS_UNDER_HEADER]


def _is_label(piece: Piece) -> bool:
    is_whole = piece.text.startswith("|") or re.search(r"\w\.(?: \(.*\))?\s*$", piece.text)
    return piece.is_heading or (len(piece.text) < LABEL_CHARACTERS and not is_whole)


def _continues(pieces: list[Piece], at: int) -> bool:
    """Tell whether a piece goes on with the paragraph or list item before it."""
    lines_down = pieces[at].line - pieces[at - 1].line
    return lines_down == 0 or (lines_down == 1 and not _ITEM_START.match(pieces[at].text))
