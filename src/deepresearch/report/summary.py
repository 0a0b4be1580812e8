"""summary.md: reading it, and checking its citations and figures against the table."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from html import escape
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

from deepresearch.base.errors import FileError, Finding, UsageError
from deepresearch.base.text import name_key, one_line, printable
from deepresearch.gate import signals
from deepresearch.gate.figures import missing_figures
from deepresearch.gate.quotes import find_quote
from deepresearch.model.plan import FieldSet
from deepresearch.report.cells import ReportCell
from deepresearch.report.escape import escape_line, escape_line_start, web_link
from deepresearch.report.ranking import RankedItem, rank
from deepresearch.report.summary_figures import Cited, criteria_texts, without_row_counts
from deepresearch.report.table import SUMMARY, Row, Table, build_table, read_summary
from deepresearch.runs.run import Run

# Turns what stands between a citation's brackets into markup.
Cite = Callable[[str], str]
_CITATION = re.compile(r"\[\[((?:(?!\[\[).){1,1000}?)\]\](?!\])", re.DOTALL)
_RULES = ["heading", "list", "blockquote", "newline", "escape", "entity", "backticks", "emphasis", "link"]
_TAGS = {"bullet_list": "ul", "ordered_list": "ol", "list_item": "li", "paragraph": "p", "heading": "h3"}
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
# In place of a field, these cite an item's outcome under all of the criteria.
_OUTCOME_WORDS = ("criteria", "outcome", "ranking")


@dataclass(frozen=True)
class _Paragraph:
    text: str  # Without markup, with its line ends, and with _CITED for each citation.
    line: int
    citations: dict[int, str]  # By their place in the text.

    def finding(
        self, at: int, code: str, message: str, severity: Literal["error", "warning"] = "error"
    ) -> Finding:
        return Finding(severity, code, SUMMARY, self.line + self.text.count("\n", 0, at), message)


def summary_findings(run: Run, text: str | None = None, *, table: Table | None = None) -> list[Finding]:
    """Check summary.md, or a text that is to replace it."""
    try:
        text = read_summary(run) if text is None else text
    except FileError as error:
        return [error.finding]
    findings = check_summary(table or build_table(run), text) if text.strip() else []
    return [replace(finding, file=str(run.folder / SUMMARY)) for finding in findings]


def check_summary(table: Table, text: str) -> list[Finding]:
    paragraphs = [_paragraph(node) for node in parse_summary(text).walk() if node.type == "inline"]
    ranking = rank(table)
    findings = (
        finding for paragraph in paragraphs for finding in _check_paragraph(table, ranking, paragraph)
    )
    return list(dict.fromkeys(findings))


def cited_cell(table: Table, citation: str) -> Cited:
    """Find the cell that `Item: field` names. Either name may contain a colon.

    A criterion in place of the field names the cell that decides it.
    """
    text = one_line(citation)
    failure = UsageError("bad_citation", "Write a citation as [[Item: field]].")
    for colon in re.finditer("[:：]", text):
        try:
            row = table.row(text[: colon.start()].strip())
        except UsageError as error:
            failure = error if failure.code == "bad_citation" else failure
            continue
        wanted = text[colon.end() :].strip()
        try:
            # Agents review and edit the summary, so it can't cite the user's own columns.
            shared = FieldSet(tuple(field for field in table.fields if not field.manual))
            return row, row.entries[shared.field(wanted).name]
        except UsageError as error:
            if entry := _deciding_cell(table, row, wanted):
                return row, entry
            failure = error
    raise failure


def _deciding_cell(table: Table, row: Row, wanted: str) -> ReportCell | None:
    """Find the cell behind a row's outcome: that of one condition, or the first that holds the row back."""
    ranked = next((ranked for ranked in rank(table) if ranked.row is row), None)
    if not ranked:
        return None
    if wanted.casefold() in _OUTCOME_WORDS:
        entries = [*ranked.deciding, *(result.entry for result in ranked.results)]
    else:
        key = name_key(wanted)
        entries = [result.entry for result in ranked.results if name_key(result.criterion.condition) == key]
    return next((entry for entry in entries if entry and not entry.field.manual), None)


def citation_weakness(entry: ReportCell) -> str | None:
    """Return what a summary must say of a cell that it cites, or why it can't cite it."""
    if entry.cell.trust == "doubted" and entry.cell.status != "disputed" and "retracted" not in entry.marks:
        return "doubted"
    return entry.doubt


def is_citable(entry: ReportCell) -> bool:
    return bool(entry.gap) or citation_weakness(entry) in (None, *_CITABLE_DOUBTS)


def parse_summary(text: str) -> SyntaxTreeNode:
    """Line numbers in the tree are those of the text. A title on the first line is left to the report."""
    root = SyntaxTreeNode(_parser().parse(printable(text)))
    first = root.children[0] if root.children else None
    if first and first.type == "heading" and first.children[0].content.strip().lower() == "summary":
        root.children = root.children[1:]
    return root


def to_markdown(node: SyntaxTreeNode, cite: Cite) -> str:
    parts = [to_markdown(child, cite) for child in node.children]
    inner = "".join(parts)
    match node.type:
        case "root" | "list_item":
            return "\n\n".join(parts)
        case "bullet_list" | "ordered_list":
            lead = "- " if node.type == "bullet_list" else "1. "
            return "\n".join(lead + part.replace("\n", "\n" + " " * len(lead)) for part in parts)
        case "blockquote":
            return "> " + "\n\n".join(parts).replace("\n", "\n> ")
        case "heading":
            return f"### {inner}"
        case "paragraph":
            return escape_line_start(inner)
        case "strong" | "em":
            return f"**{inner}**" if node.type == "strong" else f"*{inner}*"
        case "link":
            target = web_link(str(node.attrs["href"]))
            return f"[{inner}]({target})" if target else inner
        case "citation":
            return cite(node.content)
        case "code_inline":
            return (
                f"{node.markup} {node.content} {node.markup}" if "`" in node.content else f"`{node.content}`"
            )
        case "softbreak" | "hardbreak":
            return " "
        case "text":
            # A "!" just before a link would make an image of it.
            linked = node.next_sibling and node.next_sibling.type in ("link", "citation")
            text = escape_line(printable(node.content).replace("\n", " "))
            return f"{text[:-1]}\\!" if linked and text.endswith("!") else text
    return inner


def to_html(node: SyntaxTreeNode, cite: Cite) -> str:
    inner = "".join(to_html(child, cite) for child in node.children)
    match node.type:
        case "root" | "inline":
            return inner
        case "link":
            target = web_link(str(node.attrs["href"]))
            return (
                f'<a href="{escape(target)}" target="_blank" rel="noreferrer">{inner}</a>'
                if target
                else inner
            )
        case "citation":
            return cite(node.content)
        case "code_inline":
            return f"<code>{escape(node.content)}</code>"
        case "softbreak" | "hardbreak":
            return " "
        case "text":
            return escape(node.content)
    tag = _TAGS.get(node.type, node.tag)
    return f"<{tag}>{inner}</{tag}>"


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("zero").enable(_RULES)
    parser.inline.ruler.before("link", "citation", _citation_rule)
    return parser


def _citation_rule(state: StateInline, silent: bool) -> bool:
    match = _CITATION.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        state.push("citation", "", 0).content = match[1]
    state.pos = match.end()
    return True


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


def _check_paragraph(table: Table, ranking: list[RankedItem], paragraph: _Paragraph) -> Iterator[Finding]:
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
        yield from _check_sentence(table, ranking, paragraph, start, end, own or list(cited.values()), scope)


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
    table: Table,
    ranking: list[RankedItem],
    paragraph: _Paragraph,
    start: int,
    end: int,
    cells: list[Cited],
    scope: str,
) -> Iterator[Finding]:
    sentence = paragraph.text[start:end]
    evidence = [piece for _, entry in cells for piece in entry.cell.all_evidence]
    cited_texts = [*(entry.text for _, entry in cells), *(piece.quote for piece in evidence)]
    cited_texts += [
        text
        for _, entry in cells
        for text in (entry.cell.formula, entry.cell.caveat, entry.cell.original)
        if text
    ]
    cited_texts += criteria_texts(ranking, sentence, cells)
    claims = without_row_counts(table, ranking, _without_names(table, sentence), cells)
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
