"""The words of a text as ranking counts them, and BM25."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence

from deepresearch.base.prices import PRICE
from deepresearch.base.words import UNSPACED, stem

K1, B = 1.2, 0.5  # BM25's usual constants, for repeats and for length.
UNANSWERED_WEIGHT = 1.4  # For a word that the best passage lacks, so that the others add to it.
_SHORTEST_PREFIX = 4

_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"  # Accents, and the Indic scripts with their vowel signs.
_PAIRED = f"{UNSPACED}\uac00-\ud7af"  # Korean has spaces, but joins its particles to words.
_DOTTED = r"(?<![^\W_v])\d+(?:\.\d+)+"  # 3.7 is one word, and no match for 3.6 or 7.3.
_WORD = rf"(?:[^\W_{_PAIRED}]|[{_MARKS}])+(?:\+\+|#)?"
_TERM = re.compile(rf"([{_PAIRED}]+)|(?:v(?={_DOTTED}))?({_DOTTED}|{_WORD})")
_LETTERS_WITH_DIGITS = re.compile(r"\b(?:([A-Za-z]{2,}?)v?(\d+(?:\.\d+)*)|(\d+(?:\.\d+)?)([A-Za-z]+))\b")
_POSTAL_ADDRESS = re.compile(
    r"\d \w+(?: \w+){0,2} (?:Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Drive|Lane|Way)\b"
    r"|[a-z],? [A-Z]{2},? \d{5}\b|\b[A-Z]{1,2}\d\w? \d[A-Z]{2}\b|(?:[Ss]traße|[Ss]tr\.) \d"
)
_PHONE_NUMBER = re.compile(r"\+\d[\d ().-]{8,}\d|(?<![\d-])\(?\d{3}\)?[ .-]\d{3}[.-]\d{4}\b")
# Values that a page seldom labels, and the stems by which a question asks for them.
_UNLABELLED = (
    (PRICE, ("pric", "cost", "cheap", "cheapest", "fee", "paid", "价格", "料金", "価格")),
    (_POSTAL_ADDRESS, ("address", "headquarter", "town", "cit")),
    (_PHONE_NUMBER, ("phon", "telephon")),
)
# The stems of words that make a question, and that its answer has no reason to use.
_ASKING_WORDS = (
    "what which who when where why how man many much do doe does did is are was were can the a an of"
)
ASKING = set(_ASKING_WORDS.split())


class Bm25:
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


def score_texts(texts: Iterable[str], question: str) -> list[float]:
    """Return how well each whole text fits a question, by BM25. A text with none of its words gets 0."""
    wanted = set(terms(question))
    counts = [Counter(term for term in page_terms(text) if term in wanted) for text in texts]
    scorer = Bm25(counts)
    return [scorer.score(count) for count in counts]


def mentions(text: str, question: str) -> bool:
    """Tell whether a text has anything that ranking would count for a question."""
    wanted = set(terms(question))
    # Line by line, because the first match usually comes early in a long page.
    return any(not wanted.isdisjoint(page_terms(line)) for line in text.split("\n"))


def other_spellings(word: str) -> re.Pattern[str] | None:
    """Match a word with punctuation inside it, as in Wi-Fi and 10,000, or as the start of a longer one."""
    if re.match(f"[{_PAIRED}]", word):
        return re.compile(word)
    if len(word) < _SHORTEST_PREFIX or not word.isalnum():
        return None
    end = r"(?![\d,.]*\d)" if word[-1].isdecimal() else ""
    return re.compile(rf"(?<![\w,.]){'[-.,]?'.join(word)}{end}", re.IGNORECASE)


def telling_words(question: str) -> list[str]:
    """Return a question's words as they were written, without those that only make it a question."""
    words: list[str] = []
    for run, word in _TERM.findall(question):
        words += terms(run) if run else [word]
    return [word for word in words if not ASKING.issuperset(terms(word))] or words


def terms(text: str) -> list[str]:
    """Return the words of a text, folded and lightly stemmed. Unspaced scripts give character pairs."""
    words = []
    for run, word in _TERM.findall(unicodedata.normalize("NFKC", text).casefold()):
        if word:
            words.append(stem(word))
        else:
            words += [run[at : at + 2] for at in range(max(1, len(run) - 1))]
    return words


def page_terms(text: str) -> list[str]:
    return with_other_terms(text, terms(text))


def with_other_terms(text: str, own: list[str]) -> list[str]:
    """Return a text's own terms, followed by others under which a question may ask for it."""
    found = list(own)
    for joined in _LETTERS_WITH_DIGITS.findall(text):  # TLSv1.2 answers for TLS 1.2, and 2kg for 2 kg.
        found += [term for term in terms(" ".join(joined)) if term not in found]
    for parts in [term.split(".") for term in found if "." in term]:
        # 3.40.1 answers for 3.40, and for each of its numbers.
        found += [*(".".join(parts[:count]) for count in range(2, len(parts))), *parts]
    for shape, words in _UNLABELLED:
        if shape.search(text):
            found += words
    return found
