"""Whether a line that was added to a page bears on a field. It goes by words and types, with no model."""

from __future__ import annotations

import re
from collections.abc import Iterable

from deepresearch.audit.refresh.added_lines import VERSION, AddedLine
from deepresearch.base.prices import CURRENCY_SIGNS, PRICE
from deepresearch.base.versions import version_key
from deepresearch.model.cell import UNANSWERED, Cell
from deepresearch.model.plan import Field
from deepresearch.web.ranking import terms


def _terms(*texts: str) -> set[str]:
    return {term for text in texts for term in terms(text)}


# Nearly any field and any line may have these.
_COMMON = _terms(
    "a an the and or of to in on at by for from with as is are was were be been it its this that these not "
    "no yes has have can may does do if whether which what who when how many much any all each per we our "
    "you your they their there than up now new also still only other more most one max maximum min minimum "
    "number count name type kind latest last current date support supported offer available include provide "
    "use used product project tool service vendor company page list main none unknown"
)
_LIFE = _terms(
    "status state maintained maintenance maintainer active actively activity archived deprecated alive "
    "abandoned discontinued lifecycle eol development developed health retired unmaintained sunset"
)
_RELEASE = _terms("release version changelog updated")
_NEWEST = _terms("latest last current newest recent stable")
_NOT_NEWEST = _terms("first initial minimum min oldest required since")
_PRICING = _terms("price pricing cost fee")
_BARE_VERSION = re.compile(rf"(?<![{CURRENCY_SIGNS}\d.])\d+\.\d+\b")
_MIN_STEM = 6  # "relicensed" has the stem of "licence", while "blog" says nothing of a log.


class FieldMatcher:
    """`background` is the item's names and the run's topic, whose words tell no field from another."""

    def __init__(self, field: Field, cell: Cell, background: Iterable[str]) -> None:
        self._field, self._cell = field, cell
        ignored = _COMMON | _terms(*background)
        self._asked = _terms(field.name, field.label, field.description)
        self._names = [_terms(name) - _COMMON for name in (field.name, field.label, *field.options)]
        self._words = (self._asked - ignored) | self._names[0]
        self._quotes = [
            {term for term in _terms(piece.quote) - ignored if not term.isdecimal()}
            for piece in cell.all_evidence
        ]

    def bears(self, line: AddedLine) -> bool:
        said = _terms(line.text)
        if self._is_named(line.text, said) or self._is_newer_release(line):
            return True
        if line.is_notice and self._asked & _LIFE:
            return True
        # "- Slack" says nothing by itself, but it stands under "## Integrations".
        is_entry = line.text.startswith(("- ", "|")) and line.heading.startswith("##") and not line.is_revised
        if is_entry and _has_most(_terms(line.heading), self._names[0]):
            return True
        if line.is_revised or line.may_be_menu:
            return False
        if PRICE.search(line.text) and (self._field.type == "money" or self._names[0] & _PRICING):
            return True
        is_like_a_quote = any(_has_most(said, quote, at_least=2) for quote in self._quotes)
        return is_like_a_quote or self._is_gap_word(line.text, said)

    def _is_named(self, text: str, said: set[str]) -> bool:
        said = said | {
            word
            for word in self._words
            if len(word) >= _MIN_STEM and any(term.endswith(word) for term in said)
        }
        if len(said & self._words) >= 2 or any(_has_most(said, name) for name in self._names):
            return True
        return _abbreviates(self._field.name, text) or any(
            _abbreviates(capitals, f"{self._field.name} {self._field.description}")
            for capitals in re.findall(r"\b[A-Z]{3,5}\b", text)
        )

    def _is_gap_word(self, text: str, said: set[str]) -> bool:
        """A gap has no quote to go by, so one word of what it asks will do, if it is long or a name."""
        if self._cell.status not in UNANSWERED:
            return False
        names = _terms(*re.findall(r"\b[A-Z]{2,}\w*|(?<=\w )[A-Z]\w+", text))
        is_terse = len(self._words) <= 2
        return any(is_terse or len(word) >= _MIN_STEM or word in names for word in said & self._words)

    def _is_newer_release(self, line: AddedLine) -> bool:
        asks_version = self._field.type == "version"
        is_about_releases = self._asked & _RELEASE or (asks_version and self._asked & _NEWEST)
        if not is_about_releases or self._asked & _NOT_NEWEST:
            return False
        starts = [match.start(1 if match[1] else 2) for match in VERSION.finditer(line.text)]
        if not starts and re.search(
            r"releas|is out|available|^\W*\d+\.\d+\s*(?:[(:–—-]|$)", line.text, re.IGNORECASE
        ):
            starts = [match.start() for match in _BARE_VERSION.finditer(line.text)]
        stored = version_key(str(self._cell.value)) if asks_version else None
        found = filter(None, (version_key(line.text[start:]) for start in starts))
        return any(not stored or version > stored for version in found)


def _has_most(said: set[str], wanted: set[str], at_least: int = 1) -> bool:
    shared = len(said & wanted)
    return shared >= at_least and 2 * shared > len(wanted)


def _abbreviates(short: str, text: str) -> bool:
    """
    >>> _abbreviates("sso", "Now with single sign-on"), _abbreviates("sso", "See some of it")
    (True, False)
    """
    if not 3 <= len(short) <= 5 or not short.isalpha():
        return False
    # Only the second part of a hyphenated word may be a small one, or any three words would do.
    words = re.findall(r"-[^\W_]+|[^\W_]+", text.lower())
    initials = "".join(
        " " if _terms(word) <= _COMMON and word[0] != "-" else word.lstrip("-")[0] for word in words
    )
    return short.lower() in initials
