"""Checking the citations, figures and quotations of summary.md against the table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from markdown_it.tree import SyntaxTreeNode

from deepresearch.base.errors import FileError, Finding, UsageError
from deepresearch.base.text import one_line
from deepresearch.gate import signals
from deepresearch.gate.figures import missing_figures
from deepresearch.gate.quotes import find_quote
from deepresearch.report.cells import ReportCell
from deepresearch.report.summary_figures import criteria_texts, without_row_counts
from deepresearch.report.summary_markup import Cited, cited_cell, parse_summary
from deepresearch.report.table import SUMMARY, Table, build_table, read_summary
from deepresearch.runs.run import Run

# Stands for a citation while a paragraph is cut into sentences. No summary contains it: it is a control code.
_CITED = "\x01"
_QUOTATION = re.compile(
    r'"([^"]+)"|“([^“”]+)”|„([^„“”]+)[“”]|«([^«»]+)»|「([^「」]+)」'
    # Single marks count only outside words, where they can't be apostrophes.
    r"|(?<!\w)‘([^‘]+?)’(?!\w)"
    r"|(?<![^\s(])'(\w(?:[^']|'(?=\w))*+)'"
)
# A citation just after the full stop belongs to the sentence before it.
_SENTENCE_END = re.compile(rf"""(?:[.!?]["”’)]*+(?=[\s{_CITED}])|[。！？])[\s{_CITED}]*+(?!\d)""")
_ADDRESS = re.compile(r"https?://[^\s\x01]+")
# The summary may point out that sources or readers disagree, or lean on a cell whose question has changed.
_CITABLE_DOUBTS = ("disputed", "doubted", "outdated")
_NEGATION = rf"(?:{signals.NEGATION.pattern}|\bunable\b|\bfail\w*)"
_KNOWING = r"""\b(?:f(?:i|ou)nd|know|sa(?:y|id)|stat|publi|document|list|give|appl|research|read|inform|data
    |source|answer|mention|establish|determin|confirm|verif|disclos|specif|tell|clear|evidence|check)"""
_NEGATED = re.compile(_NEGATION, re.IGNORECASE | re.VERBOSE)
_SAYS_IT_IS_UNKNOWN = re.compile(
    rf"""\bun(?:known|clear|certain|available|readable|reachable|bekannt|\w{{4,}}ed)\b
    | \b(?:missing|gaps?|silent|blocked|blank|n/a|inapplicable|yet\sto|to\sbe|inconnu\w*|desconocid\w*)\b
    | \b(?:is|are|still|left|remains?|stays?)\s(?:an\s)?open\b(?![\s-]source)
    | {_NEGATION}.{{0,80}}{_KNOWING} | \bf(?:i|ou)nd\s{_NEGATION}""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class _Paragraph:
    text: str  # Without markup, with its line ends, and with _CITED for each citation.
    line: int
    citations: dict[int, str]  # By their place in the text.

    def finding(
        self, at: int, code: str, message: str, severity: Literal["error", "warning"] = "error"
    ) -> Finding:
        return Finding(severity, code, SUMMARY, self.line + self.text.count("\n", 0, at), message)


def summary_findings(run: Run, table: Table | None = None) -> list[Finding]:
    try:
        text = read_summary(run)
    except FileError as error:
        return [error.finding]
    findings = check_summary(table or build_table(run), text) if text.strip() else []
    return [replace(finding, file=str(run.folder / SUMMARY)) for finding in findings]


def check_summary(table: Table, text: str) -> list[Finding]:
    paragraphs = [_paragraph(node) for node in parse_summary(text).walk() if node.type == "inline"]
    findings = (finding for paragraph in paragraphs for finding in _check_paragraph(table, paragraph))
    return list(dict.fromkeys(findings))


def citation_weakness(entry: ReportCell) -> str | None:
    """Return what a summary must say of a cell that it cites, or why it can't cite it."""
    if entry.trust == "doubted" and entry.cell.status != "disputed" and "retracted" not in entry.marks:
        return "doubted"
    return entry.weakness


def is_citable(entry: ReportCell) -> bool:
    return bool(entry.gap) or citation_weakness(entry) in (None, *_CITABLE_DOUBTS)


def _paragraph(inline: SyntaxTreeNode) -> _Paragraph:
    text, citations = "", {}
    for node in inline.walk(include_self=False):
        if node.type == "citation":
            citations[len(text)] = node.content
            text += _CITED + "\n" * node.content.count("\n")
        else:
            text += "\n" if node.type.endswith("break") else node.content
    block = inline.parent.parent if inline.parent else None
    if block and block.type == "blockquote" and citations and not _QUOTATION.search(text):
        # Set off and cited, it is a quotation without its marks.
        text, citations = f"“{text}”", {at + 1: citation for at, citation in citations.items()}
    return _Paragraph(text, inline.map[0] + 1 if inline.map else 1, citations)


def _check_paragraph(table: Table, paragraph: _Paragraph) -> Iterator[Finding]:
    cited: dict[int, Cited] = {}
    sentences = list(_sentences(paragraph.text))
    for at, citation in paragraph.citations.items():
        name = f"[[{one_line(citation)}]]"
        try:
            cited[at] = cited_cell(table, citation)
        except UsageError as error:
            yield paragraph.finding(at, "unknown_citation", f"{name} names no cell. {error.message}")
            continue
        sentence = next(paragraph.text[start:end] for start, end in sentences if start <= at < end)
        yield from _check_citation(paragraph, at, name, cited[at][1], sentence)
    for start, end in sentences:
        own = [cell for at, cell in cited.items() if start <= at < end]
        scope = "sentence" if own else "paragraph"
        yield from _check_sentence(table, paragraph, start, end, own or list(cited.values()), scope)


def _check_citation(
    paragraph: _Paragraph, at: int, name: str, entry: ReportCell, sentence: str
) -> Iterator[Finding]:
    """A gap may be cited as a gap. It supports no claim, and not a "no" either."""
    weakness = citation_weakness(entry)
    if not weakness or (entry.gap and _SAYS_IT_IS_UNKNOWN.search(sentence)):
        return
    if entry.gap and not _NEGATED.search(sentence):
        message = f"{name} has no answer ({weakness}). Say that it is not known, or drop the claim."
        yield paragraph.finding(at, "unanswered_citation", message)
    elif is_citable(entry):
        yield paragraph.finding(at, "weak_citation", f"{name} is {weakness}. Say so in the text.", "warning")
    else:
        message = f"{name} has no checked answer ({weakness}). Research the cell, or drop the claim."
        yield paragraph.finding(at, "unanswered_citation", message)


def _sentences(text: str) -> Iterator[tuple[int, int]]:
    quotations = [quotation.span() for quotation in _QUOTATION.finditer(text)]
    stops = [stop.end() for stop in _SENTENCE_END.finditer(text)]
    ends = [stop for stop in stops if not any(opens < stop < closes for opens, closes in quotations)]
    return zip([0, *ends], [*ends, len(text)], strict=True)


def _check_sentence(
    table: Table, paragraph: _Paragraph, start: int, end: int, cells: list[Cited], scope: str
) -> Iterator[Finding]:
    sentence = paragraph.text[start:end]
    evidence = [piece for _, entry in cells for piece in entry.cell.all_evidence]
    cited_texts = [piece.quote for piece in evidence]
    for _, entry in cells:
        cited_texts += filter(None, [entry.text, entry.cell.formula, entry.cell.caveat, entry.cell.original])
    cited_texts += criteria_texts(table, sentence, cells)
    claims = without_row_counts(table, _without_names(table, sentence), cells)
    where = f"in no cell that this {scope} cites"
    for figure in missing_figures(claims, cited_texts):
        message = f"{figure} is {where}. Correct it, or cite its cell as [[Item: field]]."
        yield paragraph.finding(start + max(0, sentence.find(figure)), "figure_not_cited", message)
    sources = [*cited_texts, *(piece.context for piece in evidence)]
    sources += [name for row, entry in cells for name in (row.item.name, entry.field.name)]
    for quotation in _QUOTATION.finditer(sentence):
        # Writers put their own comma or full stop inside the closing mark.
        quoted = one_line(quotation[0][1:-1].replace(_CITED, " ")).rstrip(".,;:!?")
        if quoted and not any(find_quote(quoted, source) for source in sources):
            fix = "Use a cell's exact words, or drop the quotation marks."
            message = f'"{one_line(quoted, 80)}" is {where}. {fix}'
            yield paragraph.finding(start + quotation.start(), "quotation_not_cited", message)


def _without_names(table: Table, sentence: str) -> str:
    """Take out addresses and the names of items and fields, whose digits claim nothing."""
    text = one_line(_ADDRESS.sub(" ", sentence).replace(_CITED, " "))
    names = [name for row in table.rows for name in (row.item.name, *row.item.aliases)]
    headings = [name for field in table.fields for name in (field.name, field.label)]
    names += [name for name in headings if any(map(str.isdecimal, name))]
    for name in sorted(
        (name for name in names if name in text and not name.isdecimal()), key=len, reverse=True
    ):
        text = re.sub(rf"(?<![0-9A-Za-z]){re.escape(name)}(?![0-9A-Za-z]|[.,]\d)", "it", text)
    return text
