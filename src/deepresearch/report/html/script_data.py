"""What the script needs besides the page's own text. script/table.js reads it."""

from __future__ import annotations

import math
from typing import Any

from deepresearch.base.prices import CURRENCY_SIGNS
from deepresearch.model.answers import options_of
from deepresearch.model.field_types import field_type
from deepresearch.report.cells import ReportCell
from deepresearch.report.html.columns import Column
from deepresearch.report.html.layout import Layout
from deepresearch.report.ranking import OUTCOMES, RankedItem
from deepresearch.report.sheets import csv_rows
from deepresearch.report.table import Table
from deepresearch.report.values import value_text

_Json = dict[str, Any]


def script_data(table: Table, layout: Layout) -> _Json:
    csv_header, *csv_lines = csv_rows(table)
    plan_places = {row.anchor: place for place, row in enumerate(table.rows)}
    parts = table.ranking[0].parts if table.ranking else ()
    best_ends = {part.entry.field.name: part.preference.best for part in parts if part.entry}
    bars = [column.bars for column in layout.columns]
    return {
        "outcomes": OUTCOMES,
        "preferences": [{"wording": part.wording, "weight": part.preference.weight} for part in parts],
        "csvHeader": csv_header,
        "columns": [_column(column, best_ends.get(column.field.name)) for column in layout.columns],
        "rows": [
            {
                "anchor": row.anchor,
                "label": row.label,
                "planPlace": plan_places[row.anchor],
                "csv": csv_lines[plan_places[row.anchor]],
                "cells": [
                    _cell(row.entries[column.field.name], column, column_bars, layout)
                    for column, column_bars in zip(layout.columns, bars, strict=True)
                ],
                **(_standing(table.ranked[row.anchor]) if table.ranking else {}),
            }
            for row in table.rows_by_rank
        ],
    }


def _standing(item: RankedItem) -> _Json:
    parts = [{"low": part.low, "high": part.high} for part in item.parts]
    return {"outcome": item.outcome, "niceCount": item.nice_count, "parts": parts}


def _column(column: Column, best: str | None) -> _Json:
    field = column.field
    is_price = field.type == "money" or column.unit in tuple(CURRENCY_SIGNS)
    return {
        "name": field.name,
        "label": column.label,
        "type": field.type,
        "comparedAs": field_type(field.type).compared_as,
        "unit": column.unit,
        "isNumeric": column.is_numeric,
        "best": best or ("low" if is_price else "high"),
    }


def _cell(entry: ReportCell, column: Column, bars: dict[str, int], layout: Layout) -> _Json:
    """What a cell lacks is left out, since a large table has tens of thousands."""
    anchor = entry.anchor
    amount, own = column.amounts.get(anchor), column.quantities.get(anchor)
    data = {
        "kinds": layout.kinds[anchor],
        "order": column.order.get(anchor),
        "isWeak": True if entry.weakness else None,
        "amount": "Infinity" if amount == math.inf else amount,  # JSON has no such number.
        "own": own._asdict() if own and own.unit != column.unit else None,
        "bar": bars.get(anchor),
        "plain": entry.text if entry.text != entry.written else None,
        "members": _members(entry),
    }
    return {key: value for key, value in data.items() if value is not None}


def _members(entry: ReportCell) -> list[str] | None:
    """The entries of a list, or the options that an answer joins, where there are several."""
    field, value = entry.field, entry.cell.value
    if field.type == "enum" and isinstance(value, str):
        value = list(options_of(field, value).names)
    if isinstance(value, list) and len(value) > 1:
        return [value_text(field, member) for member in value]
    return None
