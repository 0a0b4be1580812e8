"""Choosing the passages of a page that best fit a question."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, zip_longest

from deepresearch.base.text import one_line
from deepresearch.web.notices import Ranges, changelog_entries, numbered_notices
from deepresearch.web.pieces import (
    GAP,
    LONGEST_LINE,
    PASSAGE_CHARACTERS,
    Piece,
    cut_into_pieces,
    group_into_passages,
    joined,
    line_ends,
)
from deepresearch.web.ranking import ASKING, Bm25, other_spellings, telling_words, terms, with_other_terms

_GAP_SIZE = len(f"\n\n{GAP}\n\n")
LINE_END_CHARACTERS = 200
MENU_WEIGHT = 0.85
NAMED_WEIGHT = 1.3  # For a passage that names the item in question, or stands under a heading that does.
NEIGHBOUR_WEIGHT = 0.2
HEADING_WEIGHT = 0.4  # What a term counts for when it is only in a passage's heading or table header.
PAIR_WEIGHT = 0.4  # What two words of a question add by standing side by side in a passage.
REACH = 2  # How many passages away a match still counts.
OPENING_CHARACTERS = 200
HEADLINE_LINES = 8  # How far above the main content its headline may stand.
SHORT_CHARACTERS = 2200  # Up to here any match is shown. Past it, only those that are good beside the best.
# A question is sharp when its best passage has most of its words, and at least two that are fairly rare.
SHARP_SHARE, SHARP_RARITY = 0.8, 1.5
GOOD_SHARE, SHARP_GOOD_SHARE = 0.15, 0.4  # A good passage's score, as a share of the best.
MISSING_WEIGHT = 0.5  # A word that the page lacks may be there under another name, which leaves a doubt.


@dataclass(frozen=True)
class Ranking:
    question: str
    scores: dict[int, float]  # Of the passages that match, best first, as a share of the best score.
    piece_weights: list[float]  # How much of the question each piece has.
    named: set[int]  # The pieces that name the item in question, or stand under its name.
    absent: list[str]
    is_sharp: bool = False

    @property
    def is_weak(self) -> bool:
        """Whether the page lacks half of the question's words, so that a match may be chance."""
        return 2 * len(self.absent) >= len(telling_words(self.question))

    def above(self, share: float, sharp_share: float) -> list[int]:
        least = sharp_share if self.is_sharp else share
        return [at for at, score in self.scores.items() if score >= least]


class Choice:
    """A page cut up, the pieces chosen so far, and the room that is left for more."""

    def __init__(self, text: str, limit: int, main: Ranges, lead: bool, title: str) -> None:
        self.text, self.main = text, main
        releases = changelog_entries(text)
        release_lines = set(releases)
        self.pieces = list(cut_into_pieces(text, limit, release_lines))
        self.passages = list(group_into_passages(self.pieces))
        main_lines = {line for start, end in main for line in range(start, end)}
        self.is_main = [
            not main or any(self.pieces[at].line in main_lines for at in passage) for passage in self.passages
        ]
        self._entries = releases if lead else ()
        # Moving the newest entry to the front may open three more gaps.
        self.limit = limit - 3 * _GAP_SIZE if self._entries else limit
        self.chosen: set[int] = set()
        self.size = len(GAP) + 2
        self._seen: set[str] = set()
        self._newest = self._newest_entry()
        # Among several products' changelogs, an entry that is moved would stand under another's name.
        parents = {piece.needs for piece in self.pieces if piece.line in release_lines}
        self.moved = set(self._newest) if len(parents) == 1 else set()
        if lead:
            self._add_lead(title)

    @cached_property
    def own_terms(self) -> list[list[str]]:
        """The terms of each piece, as they stand in it."""
        return [terms(piece.text) for piece in self.pieces]

    def rankings(self, question: str, names: Sequence[str] = ()) -> list[Ranking]:
        """Rank the passages for each line of a question, which is about the thing that has these names."""
        lines = [line.strip() for line in question.splitlines() if line.strip()]
        if not lines:
            return []
        piece_terms = [
            with_other_terms(piece.text, own) for piece, own in zip(self.pieces, self.own_terms, strict=True)
        ]
        named: set[int] = set()
        if names:
            # As a word of the question, the name would match every mention of the thing.
            name = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)", re.IGNORECASE)
            rests = [one_line(name.sub(" ", line)) for line in lines]
            lines = [
                rest if set(terms(rest)) - ASKING else line for rest, line in zip(rests, lines, strict=True)
            ]
            naming = {at for at, piece in enumerate(self.pieces) if name.search(piece.text)}
            named = naming | {at for at, piece in enumerate(self.pieces) if naming.intersection(piece.needs)}
        return [_ranking(self, piece_terms, named, line) for line in lines]

    def add(self, wanted: Sequence[int], limit: int, *, once: bool = False) -> bool:
        """Add pieces, with those that they are shown with, unless the whole would pass `limit`."""
        pieces, chosen = self.pieces, self.chosen
        if once and self.has(wanted):
            return True
        new = {need for at in wanted for need in (at, *pieces[at].needs)} - chosen
        cost = 0
        for at in new:
            is_joined = at == 0 or at - 1 in new or at - 1 in chosen
            cost += len(pieces[at].text) + (len(line_ends(pieces, at)) if is_joined else _GAP_SIZE)
            if at + 1 in chosen:  # It closes a gap.
                cost -= _GAP_SIZE - len(line_ends(pieces, at + 1))
        if self.size + cost > min(limit, self.limit):
            return False
        chosen |= new
        self._seen.add(self._words(wanted))
        self.size += cost
        return True

    def has(self, wanted: Sequence[int]) -> bool:
        """Tell whether pieces are chosen, here or elsewhere. Pages repeat their menus and banners."""
        return self.chosen.issuperset(wanted) or self._words(wanted) in self._seen

    def add_start(self) -> None:
        """Fill the room from the start of the main content."""
        for at in sorted(range(len(self.passages)), key=lambda at: not self.is_main[at]):
            if not self.add(self.passages[at], self.limit) and self.chosen:
                break

    def shown(self) -> str:
        """Return the chosen pieces in page order, but with a changelog's newest entry before its others."""
        first_entry, moved = min(self._entries, default=0), self.moved
        order = sorted(self.chosen, key=lambda at: (self.pieces[at].line >= first_entry, at not in moved, at))
        return joined(self.pieces, order)

    def _words(self, wanted: Sequence[int]) -> str:
        return "".join(self.pieces[at].text for at in (*self.pieces[wanted[0]].needs, *wanted))

    def _newest_entry(self) -> list[int]:
        if not self._entries:
            return []
        start = self._entries[0]
        end = min((line for line in self._entries if line > start), default=math.inf)
        return [at for at, piece in enumerate(self.pieces) if start <= piece.line < end]

    def _add_lead(self, title: str) -> None:
        pieces = self.pieces
        for line, notice in numbered_notices(self.text, self.main):
            parts = [at for at, piece in enumerate(pieces) if piece.line == line]
            around = [at for at in parts if notice[:30] in pieces[at].text or notice[-30:] in pieces[at].text]
            self.add(around or parts[:1], self.limit // 2)
        start, end = self._opening_line(title), min(self._entries, default=math.inf)
        opening = [at for at, piece in enumerate(pieces) if start <= piece.line < end]
        for run in (self._newest, opening):
            enough = self.size + OPENING_CHARACTERS
            for at in run:
                if self.size >= enough or not self.add([at], min(enough + LONGEST_LINE, self.limit // 2)):
                    break

    def _opening_line(self, title: str) -> int:
        """The main content is known by its long lines, which may miss the headline or start at a banner."""
        start, titled = self.main[0][0] if self.main else 0, set(terms(title))
        headlines = [piece for piece in self.pieces if piece.text.startswith("# ")]
        for piece in headlines:
            words = terms(piece.text)
            if len(words) > 1 and titled.issuperset(words):
                return piece.line
        return max(
            (piece.line for piece in headlines if 0 < start - piece.line <= HEADLINE_LINES), default=start
        )


def best_passages(
    text: str, question: str, limit: int, main: Ranges = (), *, lead: bool = False, title: str = ""
) -> str:
    """Return at most `limit` characters that best fit a question, in page order, with […] for each gap.

    Each line of `question` is a question of its own, and they take turns. Where the page has no word of
    any, the start of its main content is returned. `lead` adds what a reader must see whatever the
    question: the page's notices, its opening, and a changelog's newest entry.
    """
    if len(text) <= min(limit, SHORT_CHARACTERS) or not text.strip():
        return text[:limit]
    choice = Choice(text, limit, main, lead, title)
    rankings = choice.rankings(question)
    is_sharp = len(rankings) == 1 and rankings[0].is_sharp
    if len(text) <= limit and not is_sharp:
        return text
    good = {at for ranking in rankings for at in ranking.above(GOOD_SHARE, SHARP_GOOD_SHARE)}
    turns = [at for turn in zip_longest(*(ranking.scores for ranking in rankings)) for at in turn]
    for at in dict.fromkeys(at for at in turns if at is not None):
        passage = _with_line_end(choice.pieces, choice.passages[at])
        choice.add(passage, limit if at in good else SHORT_CHARACTERS, once=True)
        if limit - choice.size < 100:
            break
    if not turns:
        choice.add_start()
    return choice.shown() or text[:limit]


def _with_line_end(pieces: list[Piece], passage: range) -> range:
    """Add the rest of a passage's last line where that is short, since it often ends the thought."""
    rest = [
        piece for piece in pieces[passage.stop : passage.stop + 2] if piece.line == pieces[passage[-1]].line
    ]
    is_short = len(rest) == 1 and len(rest[0].text) < LINE_END_CHARACTERS
    return range(passage.start, passage.stop + is_short)


def _ranking(choice: Choice, piece_terms: list[list[str]], named: set[int], question: str) -> Ranking:
    """Rank by BM25. A passage gains from its headings and header, and a little from its neighbours.

    After the best passage, those with the words that it lacks are preferred to those that repeat it.
    """
    pieces, passages, wanted = choice.pieces, choice.passages, set(terms(question))
    hits = _hits(pieces, piece_terms, question)
    counts = [Counter(term for at in passage for term in hits[at]) for passage in passages]
    scorer = Bm25(counts)
    absent = [word for word in telling_words(question) if scorer.rarity.keys().isdisjoint(terms(word))]
    if not scorer.rarity:
        return Ranking(question, {}, [], named, absent)
    lengths = [max(0.5, sum(len(pieces[at].text) for at in each) / PASSAGE_CHARACTERS) for each in passages]
    bonuses = _pair_bonuses(passages, piece_terms, hits, lengths, question)
    repeats, weights = [], []
    for passage, count, is_main in zip(passages, counts, choice.is_main, strict=True):
        above = {term for at in passage for need in pieces[at].needs for term in hits[need]}
        repeats.append({**dict.fromkeys(above, HEADING_WEIGHT), **count})
        # A name after the match may well start the next item's section.
        last_match = max((at for at in passage if hits[at]), default=passage.start)
        is_named = not named.isdisjoint(range(passage.start, last_match + 1))
        weights.append((1 if is_main else MENU_WEIGHT) * (NAMED_WEIGHT if is_named else 1))

    def scored(stressed: Container[str] = ()) -> list[float]:
        own = [
            scorer.score(found, length, stressed) + bonus
            for found, length, bonus in zip(repeats, lengths, bonuses, strict=True)
        ]
        return [score * weight for score, weight in zip(_with_neighbours(own), weights, strict=True)]

    best, best_score = max(enumerate(scored()), key=lambda pair: pair[1])
    scores = scored(stressed=wanted - ASKING - repeats[best].keys())
    order = sorted((at for at, score in enumerate(scores) if score), key=lambda at: (at != best, -scores[at]))
    return Ranking(
        question,
        scores={at: scores[at] / best_score for at in order},
        piece_weights=[math.fsum(scorer.rarity[term] for term in set(hit)) for hit in hits],
        named=named,
        absent=absent,
        is_sharp=_is_sharp(wanted - ASKING, repeats[best], scorer, len(passages)),
    )


def _hits(pieces: list[Piece], piece_terms: list[list[str]], question: str) -> list[list[str]]:
    """Return the question's terms in each piece. A word that the page lacks may be spelt otherwise there."""
    wanted = set(terms(question))
    hits = [[term for term in found if term in wanted] for found in piece_terms]
    seen = {term for hit in hits for term in hit}
    for word in telling_words(question):
        if seen.isdisjoint(terms(word)) and (spelling := other_spellings(word)):
            for piece, hit in zip(pieces, hits, strict=True):
                hit += terms(word) if spelling.search(piece.text) else []
    return hits


def _pair_bonuses(
    passages: list[range],
    piece_terms: list[list[str]],
    hits: list[list[str]],
    lengths: list[float],
    question: str,
) -> list[float]:
    """Score each passage for the words that stand side by side in it as they do in the question."""
    wanted = set(pairwise(term for term in terms(question) if term not in ASKING))
    counts = [
        Counter(
            " ".join(pair)
            for at in passage
            if len(hits[at]) > 1
            for pair in wanted.intersection(pairwise(piece_terms[at]))
        )
        for passage in passages
    ]
    scorer = Bm25(counts)
    return [PAIR_WEIGHT * scorer.score(count, length) for count, length in zip(counts, lengths, strict=True)]


def _is_sharp(wanted: set[str], in_best: Container[str], scorer: Bm25, passage_count: int) -> bool:
    rarest = math.log(1 + passage_count)
    weights = {term: scorer.rarity.get(term, MISSING_WEIGHT * rarest) for term in wanted}
    covered = math.fsum(weight for term, weight in weights.items() if term in in_best)
    return covered > max(SHARP_SHARE * math.fsum(weights.values()), SHARP_RARITY * rarest)


def _with_neighbours(own: list[float]) -> list[float]:
    near = own
    for _ in range(REACH):
        padded = [0.0, *near, 0.0]
        near = [score + NEIGHBOUR_WEIGHT * max(padded[at], padded[at + 2]) for at, score in enumerate(own)]
    return near
