"""The report as JSON, for scripts."""

from __future__ import annotations

import json
from typing import Any

import msgspec

from deepresearch.base.json_files import FORMAT
from deepresearch.report.cells import ReportCell, text_with_caveat
from deepresearch.report.decision import reasons
from deepresearch.report.ranking import RankedItem
from deepresearch.report.rows import Row
from deepresearch.report.table import Table, data_digest
from deepresearch.report.values import field_label

_BOOKKEEPING = ("attempt", "definition", "seal", "verdict", "history", "doubts")


def render_json(table: Table) -> bytes:
    """The text is ASCII, so no locale and no terminal can misread it. Each item takes one line."""
    head = {
        "format": FORMAT,
        "digest": data_digest(table),
        "topic": table.outline.topic,
        "question": table.outline.question,
        "summary": table.summary,
        "counts": table.counts,
        "trust": table.trust_counts,
        "ranking": [_ranked_item(ranked) for ranked in table.ranking],
        "could_change_winner": decisive_data(table),
        "problems": table.problems,
        "fields": [
            {
                key: getattr(field, key)
                for key in ("name", "description", "category", "type", "unit", "required")
            }
            | {"label": field_label(field)}
            for field in table.fields
        ],
    }
    items = ",\n".join(_dumps(_item(row)) for row in table.rows)
    return f'{_dumps(head)[:-1]}, "items": [\n{items}\n]}}\n'.encode()


def _dumps(data: object) -> str:
    # The pass through msgspec turns NaN, which JSON lacks, into null.
    return json.dumps(msgspec.json.decode(msgspec.json.encode(data)))


def _ranked_item(ranked: RankedItem) -> dict[str, Any]:
    criteria = [
        {
            "kind": result.criterion.kind,
            "condition": result.criterion.condition,
            "outcome": result.outcome,
            "field": result.entry and result.entry.field.name,
            "why": result.why or "",
            "caveat": result.entry.cell.caveat if result.entry else "",
        }
        for result in ranked.results
    ]
    preferences = [
        {
            "preference": part.wording,
            "field": part.entry and part.entry.field.name,
            "weight": part.preference.weight,
            "low": part.low,
            "high": part.high,
            "why": part.why or "",
        }
        for part in ranked.parts
    ]
    return {
        "id": ranked.row.item.id,
        "name": ranked.row.item.name,
        "outcome": ranked.outcome,
        "criteria": criteria,
        "rank": ranked.rank,
        "tied": ranked.tied,
        "score": ranked.score,
        "score_range": ranked.score_range,
        "reasons": reasons(ranked),
        "preferences": preferences,
    }


def decisive_data(table: Table) -> list[dict[str, Any]]:
    return [
        {"id": row.item.id, "name": row.item.name, "field": entry.field.name, "unknown": unknown, "why": why}
        for row, entry, unknown, why in table.decisive
    ]


def _item(row: Row) -> dict[str, Any]:
    return {
        "id": row.item.id,
        "name": row.item.name,
        "cells": {entry.field.name: _cell(entry) for entry in row.all_entries},
        "undeclared": [entry.field.name for entry in row.extras],
        "sources": row.sources,
        "unreachable": [page._asdict() for page in row.unreachable],
    }


def _cell(entry: ReportCell) -> dict[str, Any]:
    cell, earlier = entry.cell, entry.earlier
    stored = msgspec.to_builtins(msgspec.structs.replace(cell, history=()))
    shown: dict[str, Any] = {
        "status": cell.status,
        "value": None,
        "evidence": [],
        "text": entry.exported,
        "marks": entry.marks,
        "trust": entry.trust,
        "doubts": cell.open_doubts,
    }
    shown |= {key: value for key, value in stored.items() if key not in _BOOKKEEPING}
    if entry.gap:
        shown["gap"] = entry.gap_reason
    if "outdated" in entry.marks:
        shown["outdated"] = True
    if cell.standing_verdict:
        shown["verdict"] = cell.standing_verdict
    if entry.contradicted:
        shown["your_value"] = entry.contradicted
    if earlier:
        shown["earlier"] = {
            "status": earlier.status,
            "value": earlier.value,
            "text": text_with_caveat(entry.field, earlier),
            "evidence": earlier.all_evidence,
        }
    return shown
