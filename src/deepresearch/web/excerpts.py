"""The few lines of a page that answer a question, for a reader who can ask again."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile

from deepresearch.base.words import UNSPACED
from deepresearch.model.page import Page
from deepresearch.web.passages import Choice, Ranking
from deepresearch.web.pieces import Piece
from deepresearch.web.ranking import terms

MAX_CHARACTERS = 4000  # So many fit in a reply in any script.
MAX_QUESTIONS = 24  # Each line of a question ranks the whole page, and more answers than these wouldn't fit.
# A close match's score as a share of the best: for most questions, and for a sharp one.
CLOSE_SHARE, SHARP_CLOSE_SHARE = 0.55, 0.7
MATCHES = 6  # In an excerpt. Two lines of a question get half as many each, and more lines a third.
WEAK_MATCHES_SHARE = 0.3  # Of those, for a line whose words the page mostly lacks.
CORE_SHARE = 0.6  # A piece in a passage's core has this much of the words of its best piece.
LABEL_CHARACTERS = 60  # A line shorter than this is taken for a label, whose value stands beside it.
AFTER_LABEL_CHARACTERS, AFTER_HEADING_CHARACTERS = 160, 400
WRAPPED_CHARACTERS = 200  # How far an excerpt follows a paragraph that is wrapped over several lines.
ROWS_UNDER_HEADER = 3
FOOTNOTE_REACH = 60  # In pieces.
COPIED_WORDS = 3  # Fewer words than these may stand on a page in a question's order by chance.
AROUND_CHARACTERS = 2000  # For the text around words that were copied from the page.

_ITEM_START = re.compile(r"\s*(?:[-*+|#]|\d+[.)] )")
_QUALIFIES = re.compile(
    r"\W*(?:however|but|except|unless|only|note|warning|this (?:is|does) not)\b", re.IGNORECASE
)
_FOOTNOTE_MARK = re.compile(r"[\w%)]\\?(\*+|[†‡¹²³])(?!\S)")


@dataclass(frozen=True)
class Excerpt:
    text: str = ""
    has_match: bool = False
    starts_with_newest: bool = False  # Of a changelog's releases.
    left_out: int = 0  # How many close matches are not shown.
    unanswered: Sequence[str] = ()  # The lines of the question that no one passage answers.
    absent: Sequence[str] = ()  # The words of the question that the page has nowhere.


def excerpt(
    page: Page,
    question: str,
    room: int,
    *,
    names: Sequence[str] = (),
    matches: int = MATCHES,
    lead: bool = False,
    wide: bool = False,
    around_copies: bool = False,
) -> Excerpt:
    """Return the close matches for a question about the item with these names.

    The lead, and the best match for each line of the question, may take more than `room`. A match is cut
    to its core, unless `wide` asks for the text around it too. `around_copies` adds much more around a line
    of the question that is copied from the page.
    """
    if not page.text.strip():
        return Excerpt()
    choice = Choice(page.text, MAX_CHARACTERS, page.main, lead, page.title)
    lines = [line for line in question.splitlines() if line.strip()]
    rankings = choice.rankings("\n".join(lines[:MAX_QUESTIONS]), names)
    each = math.ceil(matches / min(len(rankings) or 1, 3))
    queues = []
    for ranking in rankings:
        close = ranking.above(CLOSE_SHARE, SHARP_CLOSE_SHARE)
        if ranking.is_weak:
            del close[math.ceil(each * WEAK_MATCHES_SHARE) :]
        queues.append([_core(choice.pieces, choice.passages[at], ranking) for at in close])
    for turn in range(each):
        for core in (cores[turn] for cores in queues if turn < len(cores)):
            choice.add(core, room if turn else MAX_CHARACTERS, once=True)
    for core in (core for cores in queues for core in cores[:each]) if wide else ():
        choice.add(range(max(0, core[0] - 1), min(core[-1] + 3, len(choice.pieces))), room)
    places = _copied_places(choice.own_terms, lines[:MAX_QUESTIONS]) if around_copies else []
    for place in places:
        _add_around(choice, place, AROUND_CHARACTERS // len(places))
    return Excerpt(
        text=choice.shown(),
        has_match=any(queues),
        starts_with_newest=bool(choice.moved),
        left_out=len(lines[MAX_QUESTIONS:]) + sum(not choice.has(core) for cores in queues for core in cores),
        unanswered=[ranking.question for ranking in rankings if not ranking.is_sharp],
        absent=_absent_words(page, rankings),
    )


def _copied_places(own_terms: list[list[str]], lines: list[str]) -> list[int]:
    """Return the piece in which each line starts, for the lines that stand in just one place on the page."""

    def spaced(words: list[str]) -> str:
        return "".join(f" {word} " for word in words)

    wanted = [spaced(words) for words in map(terms, lines) if len(words) >= COPIED_WORDS]
    keys = [spaced(words) for words in own_terms]
    whole, ends = "".join(keys), list(accumulate(map(len, keys)))
    return [bisect_right(ends, whole.index(key)) for key in wanted if whole.count(key) == 1]


def _add_around(choice: Choice, place: int, room: int) -> None:
    """Add a piece and its neighbours, with half of the room on each side, and no gaps among them."""
    for side in (range(place, -1, -1), range(place, len(choice.pieces))):
        limit = choice.size + room // 2
        for at in side:
            if not choice.add([at], MAX_CHARACTERS if at == place else limit):
                break


def _absent_words(page: Page, rankings: list[Ranking]) -> list[str]:
    """Leave out what stands inside a longer word, and the pairs of characters that are no words."""
    folded = page.text.casefold()
    words = dict.fromkeys(word for ranking in rankings for word in ranking.absent)
    return [word for word in words if word.casefold() not in folded and not re.match(f"[{UNSPACED}]", word)]


def _core(pieces: list[Piece], passage: range, ranking: Ranking) -> list[int]:
    """Return the pieces of a passage that match, with the others that they can't be read without."""
    most = max(ranking.piece_weights[at] for at in passage)
    matching = [at for at in passage if ranking.piece_weights[at] >= CORE_SHARE * most]
    span = range(_start(pieces, matching[0]), _stop(pieces, matching[-1]))
    return [*span, *_rows_under(pieces, matching[-1], ranking.named), *_footnotes(pieces, span)]


def _start(pieces: list[Piece], first: int) -> int:
    """Go back to the start of a match's paragraph, and over the labels before it."""
    start = first
    while start and _continues(pieces, start) and _size(pieces[start - 1 : first]) <= WRAPPED_CHARACTERS:
        start -= 1
    paragraph = start
    while start and not pieces[start].is_heading and _size(pieces[start - 1 : paragraph]) <= LABEL_CHARACTERS:
        if not _is_label(pieces[start - 1]):
            break
        start -= 1
    return start


def _stop(pieces: list[Piece], last: int) -> int:
    """Go on to the end of a match's paragraph, and over what it introduces or what takes it back."""
    stop = last + 1
    while stop < len(pieces) and _continues(pieces, stop):
        if _size(pieces[last + 1 : stop + 1]) > WRAPPED_CHARACTERS:
            break
        stop += 1
    paragraph = stop
    if _is_label(pieces[last]) or pieces[stop - 1].text.rstrip().endswith((":", "?", "：", "？")):
        room = AFTER_HEADING_CHARACTERS if pieces[last].is_heading else AFTER_LABEL_CHARACTERS
        while stop < len(pieces) and (stop == paragraph or _size(pieces[paragraph : stop + 1]) <= room):
            if pieces[stop].is_heading and not pieces[stop - 1].is_heading:
                break
            stop += 1
    return stop + (stop < len(pieces) and bool(_QUALIFIES.match(pieces[stop].text)))


def _rows_under(pieces: list[Piece], header: int, named: set[int]) -> list[int]:
    """Where the match is a table's header, return the item's rows, or else the first few."""
    if not pieces[header].text.startswith("|"):
        return []
    rows = list(takewhile(lambda at: header in pieces[at].needs, range(header + 2, len(pieces))))
    return ([at for at in rows if at in named] or rows)[:ROWS_UNDER_HEADER]


def _footnotes(pieces: list[Piece], span: range) -> Iterator[int]:
    below = range(span.stop, min(span.stop + FOOTNOTE_REACH, len(pieces)))
    for mark in dict.fromkeys(mark for at in span for mark in _FOOTNOTE_MARK.findall(pieces[at].text)):
        yield from [at for at in below if pieces[at].text.replace("\\", "").startswith(mark)][:1]


def _size(pieces: list[Piece]) -> int:
    return sum(len(piece.text) + 2 for piece in pieces)


def _is_label(piece: Piece) -> bool:
    is_whole = piece.text.startswith("|") or re.search(r"\w\.(?: \(.*\))?\s*$", piece.text)
    return piece.is_heading or (len(piece.text) < LABEL_CHARACTERS and not is_whole)


def _continues(pieces: list[Piece], at: int) -> bool:
    """Tell whether a piece goes on with the paragraph or list item before it."""
    lines_down = pieces[at].line - pieces[at - 1].line
    return lines_down == 0 or (lines_down == 1 and not _ITEM_START.match(pieces[at].text))
