"""The part of report.md that a reader decides from: the ranking, and every field in tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import ceil

from deepresearch.model.plan import Field
from deepresearch.report.cells import CONFIRMED_SIGN, TRUST_CAUTION, TRUST_KEY, ReportCell
from deepresearch.report.decision import headline, reasons
from deepresearch.report.escape import block, inline, label
from deepresearch.report.ranking import RANKING_RULE, SCORING_RULE, CriterionResult
from deepresearch.report.rows import Row
from deepresearch.report.scores import PartScore
from deepresearch.report.table import Table
from deepresearch.report.values import category_label, field_label

_MAX_COLUMNS = 6
_MAX_CELL_TEXT = 60  # Characters.
_MAX_DECISIVE = 20


def ranking_blocks(table: Table) -> Iterator[str]:
    ranking, cells = table.ranking, table.decisive
    if not ranking:
        return
    yield "## Ranking"
    yield block(headline(ranking))
    yield "\n".join(
        f"- **Rank {item.rank_text}: {item_link(item.row)}**"
        + (f", score {item.score_text}. " if item.parts else ". ")
        + inline(" ".join(reasons(item)))
        for item in ranking
    )
    if not cells:
        yield "No unknown or unconfirmed cell could change the winner."
        return
    yield "These cells could change the winner:"
    lines = [
        f"- [{label(cell.row.label)}: {label(cell.entry.label)}](#{cell.entry.anchor}) ({inline(cell.why)})"
        for cell in cells[:_MAX_DECISIVE]
    ]
    if len(cells) > _MAX_DECISIVE:
        lines.append(f"- and {len(cells) - _MAX_DECISIVE:,} more")
    yield "\n".join(lines)


def comparison_blocks(table: Table, first: Sequence[Field]) -> Iterator[str]:
    """Yield a table of the `first` fields, if any, and then every field by its category."""
    yield "## Comparison"
    rows = table.rows_by_rank
    if not rows:
        yield "The outline has no items yet."
        return
    order = "The rows are in order of rank. " if table.ranking else ""
    yield f"{order}Each answer links to its evidence. {table.dash_note}".rstrip()
    categories: dict[str, list[Field]] = {}
    for field in table.fields:
        if field.category or field not in first:
            categories.setdefault(field.category, []).append(field)
    if first:
        yield _field_table(rows, first)
        yield _descriptions([field for field in first if not field.category])
    for category, fields in categories.items():
        if category or first or len(categories) > 1:
            yield f"### {label(category_label(category))}"
        size = ceil(len(fields) / ceil(len(fields) / _MAX_COLUMNS))
        for start in range(0, len(fields), size):
            yield _field_table(rows, fields[start : start + size])
            yield _descriptions(fields[start : start + size])


def criteria_blocks(table: Table) -> Iterator[str]:
    ranking = table.ranking
    if not ranking:
        return
    yield "## Criteria"
    if table.outline.criteria:
        header = [label(result.heading) for result in ranking[0].results]
        rows = [
            [item_link(item.row), f"**{item.outcome}**", *map(_judgement_cell, item.results)]
            for item in ranking
        ]
        yield _markdown_table(["Item", "Outcome", *header], rows)
        yield RANKING_RULE
    if table.outline.preferences:
        header = [label(part.heading) for part in ranking[0].parts]
        rows = [
            [item_link(item.row), item.rank_text, f"**{item.score_text}**", *map(_judgement_cell, item.parts)]
            for item in ranking
        ]
        yield _markdown_table(["Item", "Rank", "Score", *header], rows)
        yield SCORING_RULE


def legend_blocks(table: Table) -> Iterator[str]:
    if table.trust_counts:
        yield TRUST_CAUTION if table.outline.question else f"{TRUST_KEY} {TRUST_CAUTION}"
    yield "\n".join(f"- *{word}*: {meaning}" for word, meaning in table.legend.items())


def item_link(row: Row) -> str:
    return f"[{label(row.label)}](#{row.anchor})"


def in_brackets(words: Sequence[str]) -> str:
    return f" *({', '.join(words)})*" if words else ""


def _field_table(rows: Sequence[Row], fields: Sequence[Field]) -> str:
    cells = [[item_link(row), *(_table_cell(row.entries[field.name]) for field in fields)] for row in rows]
    return _markdown_table(["Item", *(label(field_label(field)) for field in fields)], cells)


def _descriptions(fields: Sequence[Field]) -> str:
    return "\n".join(
        f"- {block(field_label(field))}: {inline(field.description)}"
        for field in fields
        if field.description not in ("", field_label(field))
    )


def _markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def _table_cell(entry: ReportCell) -> str:
    if entry.gap:
        return f"[*{entry.gap_text}*](#{entry.anchor}){in_brackets(entry.warnings)}"
    value = f"[{label(entry.written, _MAX_CELL_TEXT) or '(empty)'}](#{entry.anchor})"
    limits = f" ({label(entry.qualifier)})" if entry.qualifier else ""
    sign = f" {CONFIRMED_SIGN}" if entry.trust == "confirmed" else ""
    return value + limits + sign + in_brackets(entry.warnings)


def _judgement_cell(one: CriterionResult | PartScore) -> str:
    if not one.entry:
        return f"{one.grade}: {one.why}"
    # The table's own text for a gap or a weak value already says why it decides nothing.
    why = f" ({label(one.why)})" if one.why and not one.entry.weakness else ""
    return f"{one.grade}: {_table_cell(one.entry)}{why}"
