"""Cutting a page into passages, and choosing those that best fit a question."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from deepresearch.base.prices import PRICE
from deepresearch.base.words import UNSPACED, stem
from deepresearch.web.notices import Ranges, changelog_entries, numbered_notices

GAP = "[…]"
_GAP_SIZE = len(f"\n\n{GAP}\n\n")
PASSAGE_CHARACTERS = 250
LONGEST_LINE = 440
LINE_END_CHARACTERS = 200
LONGEST_ROW = 2000
MENU_WEIGHT = 0.85
NEIGHBOUR_WEIGHT = 0.2
HEADING_WEIGHT = 0.4  # What a term counts for when it is only in a passage's heading or table header.
REACH = 2  # How many passages away a match still counts.
UNANSWERED_WEIGHT = 1.4  # For a word that the best passage lacks, so that the others add to it.
OPENING_CHARACTERS = 200
HEADLINE_LINES = 8  # How far above the main content its headline may stand.
SHORT_CHARACTERS = 2200  # Up to here any match is shown. Past it, only those that are good beside the best.
# A question is sharp when its best passage has most of its words, and at least two that are fairly rare.
SHARP_SHARE, SHARP_RARITY = 0.8, 1.5
GOOD_SHARE, SHARP_GOOD_SHARE = 0.15, 0.4  # A good passage's score, as a share of the best.
MISSING_WEIGHT = 0.5  # A word that the page lacks may be there under another name, which leaves a doubt.
K1, B = 1.2, 0.5  # BM25's usual constants, for repeats and for length.

_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"  # Accents, and the Indic scripts with their vowel signs.
_PAIRED = f"{UNSPACED}\uac00-\ud7af"  # Korean has spaces, but joins its particles to words.
_TERM = re.compile(rf"([{_PAIRED}]+)|((?:[^\W_{_PAIRED}]|[{_MARKS}])+(?:\+\+|#)?)")
_RULE = re.compile(r"\|?( ?:?-{3,}:? ?\|)+")
_SENTENCE_END = re.compile(r"[.!?;]\s|[。！？；]")
_PRICE_TERMS = {"pric", "cost", "cheap", "cheapest", "fee", "paid", "价格", "料金", "価格"}
# The stems of words that make a question, and that its answer has no reason to use.
_ASKING_WORDS = (
    "what which who when where why how man many much do doe does did is are was were can the a an of"
)
_ASKING = set(_ASKING_WORDS.split())


@dataclass(frozen=True)
class _Piece:
    """A line, or a part of a long one."""

    text: str
    line: int
    needs: tuple[int, ...]  # The pieces that it is shown with: its page, release, heading and table header.


@dataclass(frozen=True)
class _Ranking:
    order: list[int]  # The passages that match a question, best first.
    is_sharp: bool
    good: set[int]


class _Bm25:
    """Scores a text among several, from how often each of them has each of the wanted terms."""

    def __init__(self, counts: Sequence[Counter[str]]) -> None:
        spread = Counter(term for count in counts for term in count)
        self.rarity = {term: math.log(1 + (len(counts) - n + 0.5) / (n + 0.5)) for term, n in spread.items()}

    def score(
        self, repeats: Mapping[str, float], relative_length: float = 1.0, stressed: Container[str] = ()
    ) -> float:
        damping = K1 * (1 - B + B * relative_length)
        return math.fsum(
            self.rarity[term] * (UNANSWERED_WEIGHT if term in stressed else 1) * n * (K1 + 1) / (n + damping)
            for term, n in repeats.items()
        )


class _Choice:
    """The pieces chosen so far, and the room that is left for more."""

    def __init__(self, pieces: list[_Piece], limit: int) -> None:
        self.pieces = pieces
        self.chosen: set[int] = set()
        self.limit = limit
        self.size = len(GAP) + 2
        self._seen: set[str] = set()

    def add(self, wanted: Sequence[int], limit: int, *, once: bool = False) -> bool:
        """Add pieces, with those that they are shown with, unless the whole would pass `limit`."""
        pieces, chosen = self.pieces, self.chosen
        words = "".join(pieces[at].text for at in (*pieces[wanted[0]].needs, *wanted))
        if once and words in self._seen:  # Pages repeat their menus and banners.
            return True
        new = {need for at in wanted for need in (at, *pieces[at].needs)} - chosen
        cost = 0
        for at in new:
            is_joined = at == 0 or at - 1 in new or at - 1 in chosen
            cost += len(pieces[at].text) + (len(_line_ends(pieces, at)) if is_joined else _GAP_SIZE)
            if at + 1 in chosen:  # It closes a gap.
                cost -= _GAP_SIZE - len(_line_ends(pieces, at + 1))
        if self.size + cost > min(limit, self.limit):
            return False
        chosen |= new
        self._seen.add(words)
        self.size += cost
        return True


def best_passages(text: str, question: str, limit: int, main: Ranges = (), *, lead: bool = False) -> str:
    """Return at most `limit` characters that best fit a question, in page order, with […] for each gap.

    Each line of `question` is a question of its own, and they take turns. Where the page has no word of
    any, the start of its main content is returned. `lead` adds what a reader must see whatever the
    question: the page's notices, its opening, and a changelog's newest entry.
    """
    if len(text) <= min(limit, SHORT_CHARACTERS):
        return text
    releases = changelog_entries(text)
    pieces = list(_pieces(text, min(LONGEST_LINE, max(20, limit // 3)), limit, set(releases)))
    if not pieces:
        return text[:limit]
    passages = list(_passages(pieces))
    main_lines = {line for start, end in main for line in range(start, end)}
    is_main = [not main or any(pieces[at].line in main_lines for at in passage) for passage in passages]
    piece_terms = [_counted_terms(piece.text) for piece in pieces] if question.strip() else []
    rankings = [
        _ranking(pieces, passages, piece_terms, is_main, line)
        for line in question.splitlines()
        if line.strip()
    ]
    is_sharp = len(rankings) == 1 and rankings[0].is_sharp
    if len(text) <= limit and not is_sharp:
        return text
    entries = releases if lead else []
    # Moving the newest entry to the front may open three more gaps.
    choice = _Choice(pieces, limit - 3 * _GAP_SIZE if entries else limit)
    newest = _entry(pieces, entries) if entries else []
    if lead:
        _add_lead(choice, text, main, newest, min(entries, default=None))
    turns = [
        at for turn in zip_longest(*(ranking.order for ranking in rankings)) for at in turn if at is not None
    ]
    for at in dict.fromkeys(turns):
        is_good = any(at in ranking.good for ranking in rankings)
        choice.add(_with_line_end(pieces, passages[at]), limit if is_good else SHORT_CHARACTERS, once=True)
        if limit - choice.size < 100:
            break
    if not turns:
        for at in sorted(range(len(passages)), key=lambda at: not is_main[at]):
            if not choice.add(passages[at], limit) and choice.chosen:
                break
    return _joined(pieces, _in_order(choice, newest, entries)) or text[:limit]


def _with_line_end(pieces: list[_Piece], passage: range) -> range:
    """Add the rest of a passage's last line where that is short, since it often ends the thought."""
    rest = [
        piece for piece in pieces[passage.stop : passage.stop + 2] if piece.line == pieces[passage[-1]].line
    ]
    is_short = len(rest) == 1 and len(rest[0].text) < LINE_END_CHARACTERS
    return range(passage.start, passage.stop + is_short)


def _entry(pieces: list[_Piece], entries: list[int]) -> list[int]:
    """Return the pieces of the first of a changelog's entries."""
    end = min((line for line in entries if line > entries[0]), default=math.inf)
    return [at for at, piece in enumerate(pieces) if entries[0] <= piece.line < end]


def _add_lead(choice: _Choice, text: str, main: Ranges, newest: list[int], first_entry: int | None) -> None:
    pieces = choice.pieces
    for line, notice in numbered_notices(text, main):
        parts = [at for at, piece in enumerate(pieces) if piece.line == line]
        around = [at for at in parts if notice[:30] in pieces[at].text or notice[-30:] in pieces[at].text]
        choice.add(around or parts[:1], choice.limit // 2)
    start = main[0][0] if main else 0
    # The main content is known by its long lines, which may leave out the headline and a short line below.
    above = [piece for piece in pieces if start - HEADLINE_LINES <= piece.line < start]
    start = next((piece.line for piece in reversed(above) if piece.text.startswith("# ")), start)
    opening = [at for at, piece in enumerate(pieces) if piece.line >= start]
    if first_entry is not None:
        opening = [at for at in opening if pieces[at].line < first_entry]
    for run in (newest, opening):
        enough = choice.size + OPENING_CHARACTERS
        for at in run:
            if choice.size >= enough or not choice.add([at], min(enough + LONGEST_LINE, choice.limit // 2)):
                break


def _in_order(choice: _Choice, newest: list[int], entries: list[int]) -> list[int]:
    """Return the chosen pieces in page order, but with a changelog's newest entry before its others."""
    first_entry, moved = min(entries, default=0), set(newest)
    return sorted(choice.chosen, key=lambda at: (choice.pieces[at].line >= first_entry, at not in moved, at))


def score_texts(texts: Iterable[str], question: str) -> list[float]:
    """Return how well each whole text fits a question, by BM25. A text with none of its words gets 0."""
    wanted = set(terms(question))
    counts = [Counter(term for term in terms(text) if term in wanted) for text in texts]
    scorer = _Bm25(counts)
    return [scorer.score(count) for count in counts]


def mentions(text: str, question: str) -> bool:
    """Tell whether a text has anything that ranking would count for a question."""
    wanted = set(terms(question))
    # Line by line, because the first match usually comes early in a long page.
    return any(not wanted.isdisjoint(_counted_terms(line)) for line in text.split("\n"))


def telling_words(question: str) -> list[str]:
    """Return a question's words as they were written, without those that only make it a question."""
    words: list[str] = []
    for run, word in _TERM.findall(question):
        words += terms(run) if run else [word]
    return [word for word in words if not _ASKING.issuperset(terms(word))] or words


def terms(text: str) -> list[str]:
    """Return the words of a text, folded and lightly stemmed. Unspaced scripts give character pairs."""
    words = []
    for run, word in _TERM.findall(unicodedata.normalize("NFKC", text).casefold()):
        if word:
            words.append(stem(word))
        else:
            words += [run[at : at + 2] for at in range(max(1, len(run) - 1))]
    return words


def _pieces(text: str, longest: int, limit: int, release_lines: set[int]) -> Iterator[_Piece]:
    count, in_code = 0, False
    above: dict[str, tuple[int, ...]] = {"page": (), "release": (), "heading": (), "header": ()}
    for number, line in enumerate(text.split("\n")):
        is_row = line.startswith("|")
        if not is_row:
            above["header"] = ()
        in_code ^= line.startswith("```")
        is_heading = not in_code and len(line) <= longest and re.match(r"#{1,6} ", line)
        if number in release_lines:
            above["release"] = above["heading"] = ()
        if is_heading:
            above["heading"] = ()
        if line.startswith("<!-- page "):
            above["page"] = ()
        start, needs = count, (*above["page"], *above["release"], *above["heading"], *above["header"])
        for part in _split(line, min(LONGEST_ROW, limit // 3) if is_row else longest) if line.strip() else ():
            yield _Piece(part, number, needs)
            count += 1
        if number in release_lines:
            above["release"] = (start,)
        elif is_heading:
            above["heading"] = (start,)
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


def _passages(pieces: list[_Piece]) -> Iterator[range]:
    start = size = 0
    for at, piece in enumerate(pieces):
        opens_section = piece.text.startswith(("#", "<!-- page ")) and size > PASSAGE_CHARACTERS / 4
        if size and (opens_section or (size + len(piece.text) > PASSAGE_CHARACTERS and size > 80)):
            yield range(start, at)
            start, size = at, 0
        size += len(piece.text) + 2
    yield range(start, len(pieces))


def _counted_terms(text: str) -> list[str]:
    # A pricing table seldom says "price".
    return terms(text) + (list(_PRICE_TERMS) if PRICE.search(text) else [])


def _ranking(
    pieces: list[_Piece],
    passages: list[range],
    piece_terms: list[list[str]],
    is_main: list[bool],
    question: str,
) -> _Ranking:
    """Rank by BM25. A passage gains from its heading and header, and a little from its neighbours.

    After the best passage, those with the words that it lacks are preferred to those that repeat it.
    """
    wanted = set(terms(question))
    hits = [[term for term in found if term in wanted] for found in piece_terms]
    counts = [Counter(term for at in passage for term in hits[at]) for passage in passages]
    scorer = _Bm25(counts)
    repeats, lengths = [], []
    for passage, count in zip(passages, counts, strict=True):
        above = {term for at in passage for need in pieces[at].needs for term in hits[need]}
        repeats.append({**dict.fromkeys(above, HEADING_WEIGHT), **count})
        lengths.append(max(0.5, sum(len(pieces[at].text) for at in passage) / PASSAGE_CHARACTERS))

    def scored(stressed: Container[str] = ()) -> list[float]:
        own = [scorer.score(found, length, stressed) for found, length in zip(repeats, lengths, strict=True)]
        near = zip(_with_neighbours(own), is_main, strict=True)
        return [score if inside else score * MENU_WEIGHT for score, inside in near]

    scores = scored()
    if not (best_score := max(scores)):
        return _Ranking([], False, set())
    best = scores.index(best_score)
    scores = scored(wanted - _ASKING - repeats[best].keys())
    order = sorted((at for at, score in enumerate(scores) if score), key=lambda at: (at != best, -scores[at]))
    rarest = math.log(1 + len(passages))
    weights = {term: scorer.rarity.get(term, MISSING_WEIGHT * rarest) for term in wanted - _ASKING}
    covered = math.fsum(weights.get(term, 0) for term in repeats[best])
    is_sharp = covered > max(SHARP_SHARE * math.fsum(weights.values()), SHARP_RARITY * rarest)
    floor = best_score * (SHARP_GOOD_SHARE if is_sharp else GOOD_SHARE)
    return _Ranking(order, is_sharp, {at for at in order if scores[at] >= floor})


def _with_neighbours(own: list[float]) -> list[float]:
    near = own
    for _ in range(REACH):
        padded = [0.0, *near, 0.0]
        near = [score + NEIGHBOUR_WEIGHT * max(padded[at], padded[at + 2]) for at, score in enumerate(own)]
    return near


def _line_ends(pieces: list[_Piece], at: int) -> str:
    """Return what parts a piece from the one before it."""
    return "\n" * min(2, pieces[at].line - pieces[at - 1].line) if at else ""


def _joined(pieces: list[_Piece], chosen: list[int]) -> str:
    parts = []
    for before, at in zip([-1, *chosen], chosen, strict=False):
        if at != before + 1:
            in_table = before in pieces[at].needs or pieces[before].needs == pieces[at].needs
            parts.append(f"\n{GAP}\n" if in_table and pieces[at].text[0] == "|" else f"\n\n{GAP}\n\n")
        else:
            parts.append(_line_ends(pieces, at))
        parts.append(pieces[at].text)
    if chosen and chosen[-1] != len(pieces) - 1:
        parts.append(f"\n\n{GAP}")
    return "".join(parts).lstrip("\n")
