"""Words as a search compares them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"  # Scripts without spaces between words.
_STOP_WORD = re.compile("(?i)a|an|and|are|do|does|for|how|in|is|not|of|on|or|the|to|what|which|who|with")
_ENGLISH_ENDING = re.compile(r"(?<=[a-z]{3})(?:ations?|ings?|ies|ied|ed|es|(?<![ip])ly|(?<!s)s|e|y)$")
_DOUBLED_LETTER = re.compile(r"(?<=[a-z]{2})([bdgmnprt])\1(?=(?:ed|ing)$)")  # As in "dropped".
_RUSSIAN_ENDING = re.compile(r"(?<=[а-я]{4})(?:ами|ями|ов|ах|ом|[аеиоуыья]{1,2})$")


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Return a word, given in lower case, without its accents and its ending.

    >>> stem("licences"), stem("licensed"), stem("monthly"), stem("gpus")
    ('licens', 'licens', 'month', 'gpu')
    """
    if not word.isascii():
        word = _RUSSIAN_ENDING.sub("", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)))
    word = _DOUBLED_LETTER.sub(r"\1", word)
    return _ENGLISH_ENDING.sub("", word).replace("licenc", "licens")


def without_stop_words(words: Sequence[str]) -> list[str]:
    """Drop the words that any English text has, unless a query has no others."""
    return [word for word in words if not _STOP_WORD.fullmatch(word)] or list(words)
