"""What a reviewer or an editor is told."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from deepresearch.base.text import byte_size, fit_bytes, one_line, take_fitting
from deepresearch.model.cell import SETTLED
from deepresearch.report.cells import GAPS, ReportCell
from deepresearch.report.summary import citation_weakness, is_citable
from deepresearch.report.table import build_table, read_summary
from deepresearch.report.values import value_text
from deepresearch.runs.run import Run
from deepresearch.tickets.kinds import EDIT_SUMMARY, REVIEW_BLIND
from deepresearch.tickets.prompts import prompt
from deepresearch.tickets.reply import MAX_BYTES, ToolReply
from deepresearch.tickets.review.cell_text import BlindCells, plain_text
from deepresearch.tickets.review.cells import locate
from deepresearch.tickets.review.summary import open_criticisms
from deepresearch.tickets.session import TicketSession
from deepresearch.web.view import quoted

_MAX_CRITICISM_BYTES = 4500


def brief_for_cells(session: TicketSession, modules: Sequence[str]) -> ToolReply:
    text_of = BlindCells(session.run).text if session.kind is REVIEW_BLIND else plain_text
    sections = []
    for number, ref in enumerate(session.attempt().budget.fields, 1):
        if located := locate(session.run, ref):
            sections.append(f"## Cell {number}\n{text_of(*located)}")
    cells = quoted("\n\n".join(sections)) if sections else "Every cell has changed since. Call item_finish."
    return _reply(session, [*_opening(session), cells])


def brief_for_summary(session: TicketSession, modules: Sequence[str]) -> ToolReply:
    summary = read_summary(session.run)
    parts = _opening(session)
    if summary.strip():
        parts.append(f"## Summary\n{quoted(summary)}")
    if session.kind is EDIT_SUMMARY:
        lines = [f'"{criticism.passage}": {criticism.problem}' for criticism in open_criticisms(session.run)]
        parts.append("## Criticisms\n" + quoted(fit_bytes("\n".join(lines), _MAX_CRITICISM_BYTES)))
    room = MAX_BYTES - byte_size("\n\n".join(parts)) - 400
    return _reply(session, [*parts, _cell_list(session.run, summary, room)])


def citable_cells(run: Run) -> list[dict[str, str]]:
    """Return every cell with its citation, and what a summary may say of it."""
    table = build_table(run)
    outcomes: dict[str, list[str]] = defaultdict(list)
    for result in (result for ranked in table.ranking for result in ranked.results):
        if result.entry:
            criterion = f"{result.criterion.kind} {result.criterion.condition}"
            outcomes[result.entry.anchor].append(f"{criterion}: {result.outcome}")
    return [
        {
            "citation": f"[[{row.label}: {name}]]",
            "status": entry.cell.status,
            "value": _citable_value(entry),
            "caveat": entry.cell.caveat,
            "trust": entry.cell.trust or "",
            "weakness": citation_weakness(entry) or "",
            "doubts": " ".join(doubt.message for doubt in entry.cell.open_doubts),
            "criteria": "; ".join(outcomes[entry.anchor]),
        }
        for row in table.rows
        for name, entry in row.entries.items()
        if not entry.field.manual
    ]


def _citable_value(entry: ReportCell) -> str:
    is_usable = entry.cell.status in SETTLED and is_citable(entry)
    return one_line(value_text(entry.field, entry.cell.value)) if is_usable else ""


def cell_line(cell: dict[str, str]) -> str:
    if cell["status"] in GAPS:
        parts = [f"({cell['weakness']}: cite it only as a gap)"]
    elif not cell["value"]:
        parts = [f"({cell['weakness']}: do not cite)"]
    else:
        caveat = cell["caveat"] and f"(caveat: {cell['caveat']})"
        standing = cell["weakness"] or cell["trust"] or cell["status"]
        parts = [cell["value"], caveat, f"[{standing}]", one_line(cell["doubts"], 200)]
    return " ".join(filter(None, [cell["citation"], *parts, cell["criteria"] and f"[{cell['criteria']}]"]))


def _opening(session: TicketSession) -> list[str]:
    title = one_line(session.outline.question or session.outline.topic, 500)
    return [f"# {title}", prompt(f"review-{session.kind.goal}")]


def _cell_list(run: Run, summary: str, room: int) -> str:
    """List as many cells as fit, starting with those that the summary cites."""
    cells = sorted(citable_cells(run), key=lambda cell: cell["citation"] not in summary)
    lines = take_fitting(map(cell_line, cells), room, lambda line: byte_size(line) + 4)
    extent = "" if len(lines) == len(cells) else f" ({len(lines)} of {len(cells)})"
    return f"## Cells{extent}\n" + quoted("\n".join(lines))


def _reply(session: TicketSession, parts: list[str]) -> ToolReply:
    text = "\n\n".join(parts)
    return ToolReply({"goal": session.kind.goal, "text": text}, text)
