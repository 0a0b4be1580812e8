"""Telling a table's entries from its other rows: the header, units, sections, totals and footnotes."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import pairwise

from deepresearch.base.errors import FileError
from deepresearch.base.prices import CURRENCY_SIGNS
from deepresearch.base.text import name_key, one_line
from deepresearch.formats.new_entries import EntryKind, known_key
from deepresearch.formats.table_files import UNSAVED_FORMULA, InputFile, SheetRow

_ROWS_ABOVE_A_HEADER = 20
_TOTALS = re.compile(
    r"((grand|sub)[ -]?)?totals?( \(.*\)| for .*)?:?"
    r"|(sum|average|avg\.?|mean|median|summe|gesamt|合计|总计):?",
    re.IGNORECASE,
)
_FOOTNOTE_LABEL = re.compile(
    r"(data )?(sources?|notes?|nb|legend|key|disclaimer|quellen?|stand|来源|数据来源|注)\s*[:：]",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(
    r"[*†‡©¹²³]|(last (updated|checked|modified)|updated|as of)\b.*\d"
    r"|(data|generated|exported|compiled|prepared) (on|by|at|from)\b"
    r"|(all )?(prices|figures|amounts|values) (are|in|as|exclude|include)\b",
    re.IGNORECASE,
)
_MARKED_SECTION = re.compile(r"(?:[-=–—#*]{2,}|[#–—] )\s*(.+?)[\s=–—#*-]*|\[(.+)\]|(.+?)\s*[:：]")
_KINDS_OF_THING = "vendors|tools|providers|options|suppliers|companies|platforms|databases|alternatives"
_GROUP_WORD = (
    rf"{_KINDS_OF_THING}|products|services|solutions|candidates|competitors|others?"
    r"|open.source|commercial|proprietary|(self.)?hosted"
    r"|managed|cloud|saas|on.prem\w*|enterprise|free|paid|shortlist\w*|(tier|section|group|category)( \w)?"
)
_HAS_GROUP_WORD = re.compile(rf"\b({_GROUP_WORD})\b", re.IGNORECASE)
# "Google Cloud" has such a word too. These labels have no others, or end in one such as "vendors".
_ONLY_A_GROUP = re.compile(rf"(({_GROUP_WORD})\W*)+|.+ ({_KINDS_OF_THING})", re.IGNORECASE)
_USUAL_UNIT = re.compile(rf"[{CURRENCY_SIGNS}%]|\b(USD|EUR|GBP|[KMGT]B|ms|per|yes/no)\b")
_UNIT_LABEL = re.compile(r"\(?(units?|einheit|单位)\)?:?", re.IGNORECASE)


@dataclass
class Body:
    """What stands under a header."""

    rows: list[SheetRow]  # The entries, with merged cells filled in.
    units: dict[int, str] = field(default_factory=dict)  # By column.
    sections: dict[int, str] = field(default_factory=dict)  # The section of each entry, by its line.


def named_header(rows: list[SheetRow], kind: EntryKind, min_cells: int) -> int | None:
    """Return the position of the first row that calls a column `name`, or the like."""
    widest = widest_header(rows) or 0
    for index, row in enumerate(rows[:_ROWS_ABOVE_A_HEADER]):
        keys = [known_key(text, kind) for text in row.cells.values()]
        # Under the first full row, "name" may well be an entry.
        plausible = index <= widest or min_cells == 1 or len(set(keys) - {None}) > 1
        # Unless that row only groups the headings below it.
        plausible |= index == widest + 1 and len(row.cells.keys() - rows[widest].cells.keys()) > 1
        if "name" in keys and len(keys) >= min_cells and plausible:
            return index
    return None


def widest_header(rows: list[SheetRow]) -> int | None:
    """Return the position of the first row that spans most of the table. Titles above it are narrower."""
    first = min((column for row in rows for column in row.cells), default=0)
    spans = [len(row.cells.keys() - {first}) for row in rows[:_ROWS_ABOVE_A_HEADER]]
    return next((index for index, span in enumerate(spans) if span * 2 > max(spans)), None)


def split_at_header(rows: list[SheetRow], index: int) -> tuple[SheetRow, list[SheetRow]]:
    """Return the header and the rows below. A heading that is merged downwards makes a header of two rows."""
    header, below = rows[index], rows[index + 1 :]
    first = min(header.cells)
    if below and below[0].merged.get(first) == header.cells[first]:
        header, below = below[0], below[1:]
    above = rows[rows.index(header) - 1].cells if header is not rows[0] else {}
    from_above = {column: text for column, text in header.merged.items() if above.get(column) == text}
    header = replace(header, cells=dict(sorted((from_above | header.cells).items())))
    return header, [row for row in below if row.cells != header.cells]


def read_body(
    source: InputFile, header: SheetRow, rows: list[SheetRow], name_column: int, names: Collection[str]
) -> Body:
    """Sort the rows under a header. Each one that is not taken for an entry gets a note in `source`."""
    rows = list(rows)
    body = Body(rows)
    if len(rows) > 1 and _gives_units(rows[0], rows[1:], name_column):
        units = rows.pop(0)
        body.units = {
            column: text.strip("()[]") for column, text in units.cells.items() if column != name_column
        }
        source.note("row_skipped", units.line, "This row is read as the units of its columns.")
    known = {row.line for row in rows if name_key(row.cells.get(name_column, "")) in names}
    while len(rows) > 1 and rows[-1].line not in known and _ends_with_footnote(rows):
        source.note(
            "row_skipped", rows[-1].line, f"{_quoted(rows.pop())} is read as a footnote, and left out."
        )
    rows = _without_totals(source, rows, known)
    headings = _section_rows(source, rows, name_column, known) if len(header.cells) > 1 else {}
    body.rows, section = [], ""
    for row in rows:
        if row.line in headings:
            section = headings[row.line]
            source.note(
                "row_skipped", row.line, f"{_quoted(row)} is read as the category of the rows below it."
            )
            continue
        merged = {column: text for column, text in row.merged.items() if column in header.cells}
        body.rows.append(replace(row, cells=dict(sorted((merged | row.cells).items()))))
        if section:
            body.sections[row.line] = section
    return body


def figure_in(text: str) -> float | None:
    """Return the number in a cell such as `$1,200.50` or `1.200,50 €`, or None if it has none or several."""
    figures = re.findall(r"-?\d(?:[\d,.' ]*\d)?", text)
    if len(figures) != 1 or len(figures[0]) > 30:
        return None
    whole, fraction = re.fullmatch(r"(.*?)(?:[.,](\d{1,2}|\d{4,}))?", figures[0]).groups()  # type: ignore[union-attr]
    return float(f"{re.sub(r'[^-0-9]', '', whole) or 0}.{fraction or 0}")


def _label(row: SheetRow) -> str:
    return next(iter(row.cells.values()))


def _quoted(row: SheetRow) -> str:
    return f'"{one_line(_label(row), 60)}"'


def _gives_units(row: SheetRow, below: list[SheetRow], name_column: int) -> bool:
    if name_column in row.cells:
        return len(row.cells) > 1 and bool(_UNIT_LABEL.fullmatch(row.cells[name_column]))
    if min(row.cells) < name_column:
        return False
    # A unit is short and is no figure, and the values under it are.
    values = [other.cells[column] for other in below for column in row.cells if column in other.cells]
    looks_like_units = all(len(text) <= 30 and not re.match(r"\W*\d", text) for text in row.cells.values())
    figures = sum(any(map(str.isdecimal, value)) for value in values)
    text = " ".join(row.cells.values())
    return (
        looks_like_units
        and "://" not in text
        and (2 * figures >= len(values) or bool(_USUAL_UNIT.search(text)))
    )


def _ends_with_footnote(rows: list[SheetRow]) -> bool:
    label = _label(rows[-1])
    if _FOOTNOTE_LABEL.match(label):
        return len(rows[-1].cells) <= 2
    # A paper's title is long too, but neither stands apart nor ends like a sentence.
    stands_apart = rows[-1].line > rows[-2].line + 1 or label.endswith(".") or bool(rows[-1].merged)
    is_sentence = stands_apart and len(label.split()) > max(4, 2 * len(_label(rows[0]).split()))
    return len(rows[-1].cells) == 1 and (is_sentence or bool(_FOOTNOTE.match(label)))


def _without_totals(source: InputFile, rows: list[SheetRow], known: set[int]) -> list[SheetRow]:
    """Leave out rows of totals. Total is also a company, so that word alone must have the sums to match."""
    kept: list[SheetRow] = []
    since_last = 0
    for row in rows:
        label, *figures = row.cells.values()
        has_only_figures = figures and not re.search(r"[^\W\d]{4}", "".join(figures))
        if row.line in known or not (kept and figures and _TOTALS.fullmatch(label)):
            kept.append(row)
        elif (
            _adds_up(row, kept)
            or _adds_up(row, kept[since_last:])
            or (has_only_figures and label.casefold() != "total")
        ):
            source.note("row_skipped", row.line, f"{_quoted(row)} is read as a row of totals, and left out.")
            since_last = len(kept)
        else:
            problem = f"{_quoted(row)} is read as an item, since its figures are not the sums of those above."
            source.note("ambiguous_row", row.line, f"{problem} If it is a row of totals, drop that item.")
            kept.append(row)
    return kept


def _adds_up(row: SheetRow, above: list[SheetRow]) -> bool:
    for column, text in list(row.cells.items())[1:]:
        parts = [figure_in(other.cells.get(column, "")) for other in above]
        figures, total = [part for part in parts if part is not None], figure_in(text)
        if text == UNSAVED_FORMULA or (
            total and figures and math.isclose(total, sum(figures), abs_tol=0.011)
        ):
            return True
    return False


def _section_rows(
    source: InputFile, rows: list[SheetRow], name_column: int, known: set[int]
) -> dict[int, str]:
    """Return the rows that head a section, by line. An item with no values yet looks much the same."""
    bare = [row for row, _ in pairwise(rows) if len(row.cells) == 1 and min(row.cells) <= name_column]
    bare = [row for row in bare if row.line not in known]
    few_are_bold = 2 * sum(row.is_emphasised for row in rows) <= len(rows)
    headings = {}
    for row in bare:
        marked = _MARKED_SECTION.fullmatch(_label(row))
        stands_apart = name_column not in row.cells and name_column not in row.merged
        is_wide = _label(row) in row.merged.values()
        if marked:
            headings[row.line] = next(filter(None, marked.groups()))
        elif not _label(row).isdecimal() and (
            is_wide or stands_apart or (row.is_emphasised and few_are_bold)
        ):
            headings[row.line] = _label(row)
    return headings or {row.line: _label(row) for row in _unmarked_sections(source, rows, bare)}


def _unmarked_sections(source: InputFile, rows: list[SheetRow], bare: list[SheetRow]) -> list[SheetRow]:
    """Find sections by where they stand: the first is under the header, and each has rows of its own."""
    if not bare or bare[0] is not rows[0]:
        return []
    groups = [row for row in bare if len(_label(row)) < 60 and _ONLY_A_GROUP.fullmatch(_label(row))]
    plain_groups = groups if groups[:1] == bare[:1] and (len(groups) > 1 or " " in _label(bare[0])) else []
    if len(bare) < 2:
        return plain_groups
    bare_lines = {row.line for row in bare}
    following = {row.line: after for row, after in pairwise(rows)}
    after_a_gap = [rows[0], *(row for before, row in pairwise(rows) if row.line > before.line + 1)]
    are_spaced = 1 < len(after_a_gap) <= len(rows) / 2 and all(row.line in bare_lines for row in after_a_gap)
    candidates = after_a_gap if are_spaced else bare
    head_filled_rows = all(len(following[row.line].cells) > 1 for row in candidates)
    few_are_capitals = 2 * sum(_label(row).isupper() for row in rows) <= len(rows)

    def names_a_group(row: SheetRow) -> bool:
        label = _label(row)
        return bool(_HAS_GROUP_WORD.search(label)) or (
            few_are_capitals and label.isupper() and len(label) > 4
        )

    if (are_spaced and head_filled_rows) or (
        (are_spaced or head_filled_rows) and all(map(names_a_group, candidates))
    ):
        return candidates
    if not plain_groups and head_filled_rows and len(rows[-1].cells) > 1:
        problem = (
            f"{_quoted(bare[0])} and {_quoted(bare[1])} have no values, unlike the rows below them, "
            "so they may be headings. End a heading with a colon, and put ? in a cell of an item."
        )
        if len(rows) >= 3 * len(bare):
            raise FileError("ambiguous_row", source.path, bare[0].line, problem)
        source.note("ambiguous_row", bare[0].line, f"{problem} They are read as items.")
    return plain_groups
