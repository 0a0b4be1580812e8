"""Reading summary.md, finding the cells that it cites, and writing it as safe Markdown or HTML."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

from deepresearch.base.errors import UsageError
from deepresearch.base.text import name_key, one_line, printable
from deepresearch.formats.markdown import CITATION
from deepresearch.model.plan import FieldSet
from deepresearch.report.cells import ReportCell
from deepresearch.report.escape import escape_line, escape_line_start, web_link
from deepresearch.report.rows import Row
from deepresearch.report.table import Table

Cited = tuple[Row, ReportCell]
# Turns what stands between a citation's brackets into markup.
Cite = Callable[[str], str]
_RULES = ["heading", "list", "blockquote", "newline", "escape", "entity", "backticks", "emphasis", "link"]
_TAGS = {"bullet_list": "ul", "ordered_list": "ol", "list_item": "li", "paragraph": "p", "heading": "h3"}
# In place of a field, these cite an item's outcome under all of the criteria.
_OUTCOME_WORDS = ("criteria", "outcome", "ranking")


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
    match = CITATION.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        state.push("citation", "", 0).content = match[1]
    state.pos = match.end()
    return True


def _deciding_cell(table: Table, row: Row, wanted: str) -> ReportCell | None:
    """Find the cell behind a row's outcome: that of one condition, or the first that holds the row back."""
    ranked = table.ranked.get(row.anchor)
    if not ranked:
        return None
    if wanted.casefold() in _OUTCOME_WORDS:
        entries = [result.entry for result in (*ranked.unmet, *ranked.results)]
    else:
        key = name_key(wanted)
        entries = [result.entry for result in ranked.results if name_key(result.criterion.condition) == key]
    return next((entry for entry in entries if entry and not entry.field.manual), None)
