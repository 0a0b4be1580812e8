"""The figures in a summary's sentence that come from the table as a whole: counts of rows, and criteria."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from deepresearch.base.prices import CURRENCY_SIGNS
from deepresearch.base.words import stem
from deepresearch.report.summary_markup import Cited
from deepresearch.report.table import Table

_NUMBER_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""".split()  # noqa: SIM905
_NUMBER = rf"(?a:\d{{1,5}}|{'|'.join(_NUMBER_WORDS)})"
_COUNT = re.compile(rf"(?<![\w{CURRENCY_SIGNS}.,/-]){_NUMBER}(?![\w%/-]|[.,]\d)", re.IGNORECASE)
_ROW_NOUNS = """item row option candidate alternative choice product vendor provider service tool library
    package project entry other competitor contender"""
# What follows a count that has no noun: "three are free", "of the six, two fail".
_NO_NOUN = re.compile(
    r"\s*(?:$|[,.;:!?)—]|(?:are|is|were|was|have|has|had|do|does|don|doesn|can|cannot|pass|passes|fail|fails"
    r"|meet|meets|miss|misses|lack|lacks|offer|offers|support|supports|cost|charge|use|uses|need|remain"
    r"|qualify|publish|compared|that|which|with|without|here|also|all)\b)",
    re.IGNORECASE,
)
_OF_THE_ROWS = re.compile(rf" (?:out )?of (?:them\b|these\b|those\b|the\b|(?={_NUMBER}\b))", re.IGNORECASE)
_PART_OF = re.compile(rf"\b(?:{_NUMBER}|none|each|most) (?:out )?of (?:the |these )?$", re.IGNORECASE)
# Without one of these, "it has 3." would pass as a count of rows.
_POINTS_TO_ROWS = re.compile(
    r"(?:^|[,;:]|\b(?:all|the|these|those|other|only|remaining|of|and|but|while|top|just))\s*$", re.IGNORECASE
)
_ABOUT_A_CRITERION = re.compile(
    r"[<>≤≥]|\b(?:criteri|must|require|budget|limit|ceiling|threshold|target|minimum|maximum|exceed|qualif)"
    r"|\b(?:fail(?:s|ed)?|pass(?:es|ed)?|meets?|met|miss(?:es|ed)?|cap|over|under|above|below|within"
    r"|(?:more|less|fewer) than|at (?:least|most)|rul\w+ (?:\w+ )?out)\b",
    re.IGNORECASE,
)


def without_row_counts(table: Table, sentence: str, cells: Sequence[Cited]) -> str:
    """Take out the numbers that count the table's rows, as in "three of the five libraries", if they fit."""
    counts = _row_counts(table, cells)
    nouns = {stem(word) for word in re.findall(r"\w{3,}", f"{_ROW_NOUNS} {table.outline.topic}".casefold())}

    def counts_rows(number: re.Match[str]) -> bool:
        before, after = sentence[: number.start()], sentence[number.end() :]
        if _value(number[0]) == len(table.rows) and _PART_OF.search(before):
            return True
        next_words = re.match(r" ([\w-]+)(?: ([\w-]+))?", after.casefold())
        # The noun may follow one adjective, but "3 regions per service" counts regions.
        first, second = next_words.groups("") if next_words else ("", "")
        if stem(first) in nouns or (stem(second) in nouns and not first.endswith("s")):
            return True
        return bool(_OF_THE_ROWS.match(after) or (_POINTS_TO_ROWS.search(before) and _NO_NOUN.match(after)))

    def replacement(number: re.Match[str]) -> str:
        return "some" if _value(number[0]) in counts and counts_rows(number) else number[0]

    return _COUNT.sub(replacement, sentence)


def criteria_texts(table: Table, sentence: str, cells: Sequence[Cited]) -> list[str]:
    """Return the conditions whose figures a sentence may repeat: "over the $30 limit", not "it costs $30"."""
    if not table.ranking or not _ABOUT_A_CRITERION.search(sentence):
        return []
    names = {entry.field.name for _, entry in cells}
    return [
        result.criterion.condition
        for result in table.ranking[0].results
        if not names or (result.entry and result.entry.field.name in names)
    ]


def _row_counts(table: Table, cells: Sequence[Cited]) -> set[int]:
    """Return the counts that a sentence can mean: of the cited rows, or those with one value or outcome."""
    names = {entry.field.name for _, entry in cells} or {field.name for field in table.fields}
    groups: Counter[object] = Counter(("outcome", ranked.outcome) for ranked in table.ranking)
    for ranked in table.ranking:
        groups.update((result.criterion, result.outcome) for result in ranked.results)
    for row in table.rows:
        for entry in (row.entries[name] for name in names):
            values = entry.cell.value if isinstance(entry.cell.value, list) else [entry.text]
            groups.update({(entry.field.name, str(value)) for value in values})
    sizes = {*groups.values(), len({row.item.id for row, _ in cells})}
    total = len(table.rows)
    return {total, *sizes, *(total - size for size in sizes)}


def _value(number: str) -> int:
    return int(number) if number.isdecimal() else _NUMBER_WORDS.index(number.casefold())
