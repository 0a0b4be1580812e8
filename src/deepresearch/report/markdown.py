"""report.md: a comparison's table with its evidence, or the brief for a single question."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from deepresearch.base.errors import UsageError, file_and_line
from deepresearch.base.json_files import FORMAT
from deepresearch.base.text import counted, digest, unix_lines
from deepresearch.base.urls import host_of, url_key
from deepresearch.model.cell import Evidence
from deepresearch.model.plan import FieldSet
from deepresearch.report.cells import ReportCell, provenance
from deepresearch.report.escape import block, inline, label, link, web_link
from deepresearch.report.markdown_tables import (
    comparison_blocks,
    criteria_blocks,
    in_brackets,
    item_link,
    legend_blocks,
    ranking_blocks,
)
from deepresearch.report.rows import Row
from deepresearch.report.summary_markup import cited_cell, parse_summary, to_markdown
from deepresearch.report.table import Table, data_digest
from deepresearch.report.values import category_label, value_outline, written_value

# A report's last line. `data` shows when the report is behind, and `text` when a person has edited it.
_STAMP = re.compile(r"\n<!-- deepresearch report, format \d+, data (?P<data>\w+), text (?P<text>\w+) -->")
_CiteQuote = Callable[[Evidence], str]


class ReportStamp(NamedTuple):
    data: str  # The digest of the data that the report was made from.
    edited: bool


def render_markdown(table: Table, columns: Sequence[str] = ()) -> bytes:
    """`columns` names the fields of a comparison's first table."""
    blocks = _brief(table) if table.outline.question else _comparison(table, columns)
    text = "\n\n".join(filter(None, blocks))
    stamp = f"deepresearch report, format {FORMAT}, data {data_digest(table)}, text {digest(text, 8)}"
    return f"{text}\n\n<!-- {stamp} -->\n".encode()


def stamp_in(report: str) -> ReportStamp | None:
    """Return what a report says of itself, or None if this program didn't write it."""
    report = unix_lines(report)
    stamp = _STAMP.search(report)
    if not stamp:
        return None
    if len(_STAMP.findall(report)) > 1:
        return ReportStamp("merged", edited=False)  # Git joined two reports, and still has both.
    text = report.replace(stamp[0], "").strip()
    return ReportStamp(stamp["data"], edited=digest(text, 8) != stamp["text"])


def _comparison(table: Table, columns: Sequence[str]) -> Iterator[str]:
    """Yield the report's blocks."""
    first = list(dict.fromkeys(map(FieldSet(table.fields).field, columns))) or table.first_columns
    yield f"# {label(table.outline.topic)}"
    yield block(table.outline.purpose)
    yield _coverage(table)
    yield from _files_left_out(table)
    yield from _summary(table, _cell_link)
    yield from ranking_blocks(table)
    yield from comparison_blocks(table, first)
    yield from legend_blocks(table)
    yield from criteria_blocks(table)
    if table.rows:
        yield "## Items"
    for row in table.rows:
        yield from _item(row)
    yield from _gaps(table)
    yield from _unreachable(table)


def _brief(table: Table) -> Iterator[str]:
    """Yield the brief's blocks."""
    sources = _NumberedSources()
    question = table.outline.question
    yield f"# {label(table.outline.topic)}"
    if label(question) != label(table.outline.topic):
        yield f"> {block(question)}"
    yield from _files_left_out(table)
    yield from _summary(table, sources.of_cell)
    for row in table.rows:
        yield f"{_anchor(row.anchor)}\n\n## {label(row.label)}"
        yield block(row.item.description)
        for entry in row.all_entries:
            yield "\n".join(_cell_lines(entry, sources.of_quote))
        yield from _listed_sources(row)
    yield from _gaps(table)
    yield "## Sources"
    yield "\n".join(sources.lines()) or "None yet."
    yield from legend_blocks(table)
    yield from _unreachable(table)


def _coverage(table: Table) -> str:
    size = f"{counted(len(table.rows), 'item')} by {counted(len(table.fields), 'field')}"
    counts = ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in table.counts.items())
    trust = ", ".join(f"{count:,} {trust}" for trust, count in table.trust_counts.items())
    return (f"{size}: {counts}." if counts else f"{size}.") + (f" Of the answers: {trust}." if trust else "")


def _files_left_out(table: Table) -> Iterator[str]:
    if table.problems:
        yield "**These files are left out of this report:**"
        yield "\n".join(
            f"- {block(file_and_line(problem.file, problem.line))}: {inline(problem.message)}"
            for problem in table.problems
        )


def _summary(table: Table, cite: Callable[[Row, ReportCell], str]) -> Iterator[str]:
    def citation(text: str) -> str:
        try:
            return cite(*cited_cell(table, text))
        except UsageError:
            return f"{label(f'[[{text}]]')} *(no such cell)*"

    if table.summary.strip():
        yield "## Summary"
        yield to_markdown(parse_summary(table.summary), citation)


def _cell_link(row: Row, entry: ReportCell) -> str:
    gap = f" *({entry.gap})*" if entry.gap else ""
    return f"([{label(row.label)}: {label(entry.label)}](#{entry.anchor}){gap}{_cautions(entry)})"


def _cautions(entry: ReportCell) -> str:
    caveat = f" ({label(entry.cell.caveat)})" if entry.cell.caveat else ""
    return caveat + in_brackets(entry.warnings)


def _item(row: Row) -> Iterator[str]:
    yield f"{_anchor(row.anchor)}\n\n### {label(row.label)}"
    about = [block(row.item.description), link("", row.item.url) if row.item.url else ""]
    yield " · ".join(filter(None, about))
    categories: dict[str, list[ReportCell]] = {}
    for entry in row.all_entries:
        categories.setdefault(entry.field.category, []).append(entry)
    for category, entries in categories.items():
        if category or len(categories) > 1:
            yield f"#### {label(category_label(category))}"
        yield "\n".join(line for entry in entries for line in _cell_lines(entry, _source))
    yield from _listed_sources(row)


def _listed_sources(row: Row) -> Iterator[str]:
    if row.sources:
        yield "Sources that the imported result lists, none of them checked:"
        yield "\n".join(f"- {_address(url)}" for url in row.sources)


def _address(url: str) -> str:
    return link("", url) if web_link(url) else block(url)


def _anchor(anchor: str) -> str:
    return f'<a id="{anchor}"></a>'


def _cell_lines(entry: ReportCell, cite: _CiteQuote) -> Iterator[str]:
    """Yield a cell as a list item, with its evidence and remarks nested under it."""
    cell, outline = entry.cell, value_outline(entry.field, entry.cell.value)
    if entry.gap:
        answer = f"*{entry.gap}* ({inline(entry.gap_reason)})"
    elif outline:
        answer = inline(entry.qualifier)  # The value follows as a nested list.
    else:
        answer = inline(entry.shown) or "(empty)"
    remark = " *(the agent's summary of the quotes below)*" if entry.is_summary else ""
    trust = f" · *{entry.trust}*" if entry.trust else ""
    line = f"- {_anchor(entry.anchor)}**{label(entry.label)}**: {answer}".rstrip()
    yield line + in_brackets(entry.marks) + remark + trust
    yield from (f"  {'  ' * depth}- {block(text) or '(empty)'}" for depth, text in outline)
    yield from (f"  - {_quoted(piece, cite)}" for piece in cell.evidence)
    for candidate in cell.candidates:
        yield f"  - Candidate: {inline(written_value(entry.field, candidate.value))}"
        yield from (f"    - {_quoted(piece, cite)}" for piece in candidate.evidence)
    yield from (f"  - {name}: {inline(text)}" for name, text in entry.remarks)
    if cell.leads:
        yield f"  - Unchecked leads: {', '.join(link('', url) for url in cell.leads)}"


def _quoted(piece: Evidence, cite: _CiteQuote) -> str:
    heading = f"Under “{inline(piece.heading)}”: " if piece.heading else ""
    return f"{heading}“{inline(piece.quote)}” {cite(piece)}"


def _source(piece: Evidence) -> str:
    name = piece.title or (host_of(piece.url) if web_link(piece.url) else "")
    return f"— {', '.join(filter(None, [link(name, piece.url), inline(provenance(piece))]))}"


def _gaps(table: Table) -> Iterator[str]:
    lines = []
    for row in table.rows:
        for (gap, reason), entries in row.gaps.items():
            names = [entry.label for entry in entries]
            fields = "every field" if len(names) == len(table.fields) > 3 else inline(", ".join(names))
            lines.append(f"- {item_link(row)}, {fields}: {gap} ({inline(reason)})")
    yield "## Gaps"
    yield "\n".join(lines) or "None."


def _unreachable(table: Table) -> Iterator[str]:
    lines = [
        f"- {_address(page.url)}, for {label(row.label)}: {inline(page.cause)}"
        for row in table.rows
        for page in row.unreachable
    ]
    yield "## Unreachable sources"
    yield "\n".join(lines) or "None."


class _NumberedSources:
    """Numbers each page once, in the order that the brief first cites it."""

    def __init__(self) -> None:
        self.numbered: dict[str, tuple[int, Evidence]] = {}

    def number(self, piece: Evidence) -> int:
        return self.numbered.setdefault(url_key(piece.url), (len(self.numbered) + 1, piece))[0]

    def of_quote(self, piece: Evidence) -> str:
        number = self.number(piece)
        return f"[[{number}]](#source-{number}) {inline(provenance(piece))}".rstrip()

    def of_cell(self, row: Row, entry: ReportCell) -> str:
        numbers = sorted({self.number(piece) for piece in entry.cell.all_evidence})
        if not numbers:
            return _cell_link(row, entry)
        links = "".join(f"[[{number}]](#{entry.anchor})" for number in numbers)
        return links + _cautions(entry)

    def lines(self) -> Iterator[str]:
        for number, piece in self.numbered.values():
            name = link(piece.title, piece.url)
            retracted = ", retracted paper" if piece.retracted else ""
            yield f"{number}. {_anchor(f'source-{number}')}{name}{retracted}"
