"""Loose comparison of wording, for telling what a label or a clause is about."""

from __future__ import annotations

import re
from functools import lru_cache

from deepresearch.base.words import stem
from deepresearch.gate.quotes import Span
from deepresearch.gate.typography import SPACELESS, fold_case
from deepresearch.model.plan import Field

_TERM = re.compile(rf"[{SPACELESS}]|\d+(?:\.\d+)*|(?i:non-)?[^\W\d_{SPACELESS}]+(?:\+\+|#)?")
_FILLER = """a an the of in on at to for from by with as and or is are was were be been it its this that there
    do does did can could has have had will what which who when where how many much any you your we our they
    their per than if whether s answer value amount number support offer provide include available
    year ended ending end fiscal plan tier"""
# Not the comma of "1,000" or of "March 5, 2026".
_CLAUSE_BREAK = re.compile(
    r"[;|\n。，；]|(?<!\d), |, (?!\d{4}\b)|(?<=[.!?]) (?![a-z\d])| [-–—] "
    r"| (?=(?:but|while|whereas|although|though|however|so|because|and) )"
)
_LIST_LINK = re.compile(r"(?:, | (?=and ))(?!(?:but|not|no|while|so|though|with|without) )")
_NAME = r"(?!(?i:yes|no|not)\b)[^\W\d][\w+#./-]*(?: [A-Z][\w+#./-]*)?"
_NAMES = re.compile(rf"(?:and |or )?{_NAME}(?: n?or {_NAME})?(?: yet)?\.?")


@lru_cache(maxsize=256)
def terms_at(text: str) -> tuple[tuple[str, Span], ...]:
    """Return each word without its case and its ending, and each number without a closing ".0"."""
    return tuple(
        (re.sub(r"(?:\.0)+$", "", stem(fold_case(word[0]))), word.span()) for word in _TERM.finditer(text)
    )


@lru_cache(maxsize=4096)
def terms(text: str) -> tuple[str, ...]:
    return tuple(term for term, _ in terms_at(text))


@lru_cache(maxsize=4096)
def key_terms(text: str) -> frozenset[str]:
    return frozenset(terms(text)).difference(terms(_FILLER))


def wording_of(field: Field) -> str:
    return f"{field.name.replace('_', ' ')}. {field.description}"


@lru_cache(maxsize=1024)
def spans_of(phrase: str, text: str) -> tuple[Span, ...]:
    """Return where a text has a phrase's words in a row, however they are spaced."""
    wanted, found = terms(phrase), terms_at(text)
    # "Node.js" and "NodeJS" lose different endings.
    spellings = {"".join(wanted), "".join(terms("".join(_TERM.findall(phrase))))}
    spans = []
    for first, (_, (start, _)) in enumerate(found):
        seen = ""
        for term, (_, end) in found[first : first + len(wanted) + 2]:
            seen += term
            if seen in spellings:
                spans.append((start, end))
                break
            if not any(spelling.startswith(seen) for spelling in spellings):
                break
    return tuple(spans)


@lru_cache(maxsize=64)
def clauses(text: str) -> tuple[Span, ...]:
    """Cut a text into clauses. The names of "doesn't support A, B or C" stay in one."""
    edges = [0, *(at for cut in _CLAUSE_BREAK.finditer(text) for at in cut.span()), len(text)]
    spans: list[Span] = []
    only_names = False  # Whether the last clause has nothing else yet, as in "A, B and C are planned".
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        is_name = bool(_NAMES.fullmatch(text, start, end))
        continues = spans and _LIST_LINK.match(text, spans[-1][1])
        if continues and (is_name or only_names):
            spans[-1], only_names = (spans[-1][0], end), only_names and is_name
        else:
            spans.append((start, end))
            only_names = is_name
    return tuple(spans)


def overlap(a: Span, b: Span) -> int:
    return max(min(a[1], b[1]) - max(a[0], b[0]), 0)
