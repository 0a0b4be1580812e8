"""Redo the sum behind a computed value."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal, DecimalException
from typing import Any

from deepresearch.base.errors import Refused
from deepresearch.base.prices import CURRENCY_SIGNS
from deepresearch.gate.amounts import Amount
from deepresearch.gate.conversion import rounds_to
from deepresearch.gate.figures import QuotedFigures, quoted_in
from deepresearch.gate.units import PERCENT
from deepresearch.gate.values import figure_of
from deepresearch.model.cell import Evidence
from deepresearch.model.field_types import field_type
from deepresearch.model.plan import Field

_MAX_FORMULA = 300

_SPELLINGS = str.maketrans({"×": "*", "x": "*", "÷": "/", "−": "-", "^": "**", "\n": " ", "\t": " "})
_CURRENCY_SIGN = re.compile(f"[{CURRENCY_SIGNS}]")
_ARITHMETIC = re.compile(r"[0-9.eE_+\-*/() ]+")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_OPERATORS: dict[type, Callable[[Decimal, Decimal], Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_EXAMPLE = 'Use only numbers, + - * / ^ and brackets, as in "0.04 * 730".'


def check_formula(
    field: Field, value: Any, formula: str, assumptions: Mapping[str, str], evidence: Sequence[Evidence]
) -> None:
    """Raise Refused unless each figure is quoted or assumed, one at least is quoted, and the sum is right."""
    if field_type(field.type).compared_as != "amount" or isinstance(value, str):
        raise Refused(
            "bad_formula",
            f'Only a number or a price can have a formula. For "{field.name}", give "reasoning".',
        )
    if len(formula) > _MAX_FORMULA:
        raise Refused("too_long", f"A formula has at most {_MAX_FORMULA} characters. Shorten it.")
    formula, equals, shown_result = formula.partition("=")
    result, figures = _evaluate(formula)
    if len(figures) < 2:
        raise Refused("bad_formula", "The formula computes nothing. Drop it, and record the quoted value.")
    quoted = quoted_in(evidence)
    assumed = {figure for key in assumptions for figure in _figures_in(key)}
    unquoted = [figure for figure in dict.fromkeys(figures) if not _quoted_amounts(figure, quoted)]
    if unexplained := [f"{figure:f}" for figure in unquoted if figure not in assumed]:
        fix = f'Quote it or, if it is well known, add "assumptions": {{"{unexplained[0]}": "what it is"}}.'
        raise Refused(
            "value_not_in_quote", f"No quote contains the formula's {', '.join(unexplained)}. {fix}"
        )
    if set(unquoted) == set(figures):
        fix = 'Quote the figure that you start from, or record the value with "status": "uncertain".'
        raise Refused("value_not_in_quote", f"None of the formula's figures is in a quote. {fix}")
    if field.type == "money":
        _check_currency(value["currency"], figures, assumptions, quoted)
    claims = [figure_of(value)]
    if equals:
        claims.append(_evaluate(shown_result)[0])
    for claimed in claims:
        if not rounds_to(result, claimed):
            problem = f"{formula.strip()} comes to {float(result):.10g}, not {claimed:f}."
            raise Refused("wrong_sum", f"{problem} Correct the value or the formula.")


def formula_figures(formula: str) -> list[Decimal]:
    return _evaluate(formula.partition("=")[0])[1]


def _evaluate(formula: str) -> tuple[Decimal, list[Decimal]]:
    source = _THOUSANDS.sub("", _CURRENCY_SIGN.sub("", formula).translate(_SPELLINGS)).strip()
    figures: list[Decimal] = []

    def walk(node: ast.expr) -> Decimal:
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            figures.append(Decimal(source[node.col_offset : node.end_col_offset]))
            if abs(figures[-1].adjusted()) > 30:
                raise OverflowError
            return figures[-1]
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
            return -walk(node.operand) if isinstance(node.op, ast.USub) else walk(node.operand)
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)](walk(node.left), walk(node.right))
        raise SyntaxError

    try:
        if not _ARITHMETIC.fullmatch(source):
            raise SyntaxError
        result = walk(ast.parse(source, mode="eval").body)
        if not result.is_finite():
            raise OverflowError
    except (SyntaxError, RecursionError, MemoryError):  # The parser raises the last for deep brackets.
        raise Refused("bad_formula", f"The formula is not plain arithmetic. {_EXAMPLE}") from None
    except (DecimalException, OverflowError):
        raise Refused("bad_formula", "The formula divides by zero or grows too large. Correct it.") from None
    return result, figures


def _figures_in(key: str) -> list[Decimal]:
    return [abs(value) for amount in QuotedFigures([(key, key)]).amounts for value in amount.values]


def _quoted_amounts(figure: Decimal, quoted: QuotedFigures) -> list[Amount]:
    """Return the quoted amounts that a figure may stand for. A formula writes its signs as operators."""
    return [
        amount
        for amount in quoted.amounts
        for value in map(abs, amount.values)
        if not amount.in_name and (figure == value or (amount.unit == PERCENT and figure * 100 == value))
    ]


def _check_currency(
    code: str, figures: list[Decimal], assumptions: Mapping[str, str], quoted: QuotedFigures
) -> None:
    used = {
        currency
        for figure in figures
        for amount in _quoted_amounts(figure, quoted)
        for currency in amount.currencies
    }
    explained = QuotedFigures((text, text) for text in assumptions.values())
    converted = explained.names_currency([code], beside_a_number=True) or any(
        "exchange" in text.lower() for text in assumptions.values()
    )
    if code not in used and not converted and not quoted.names_currency([code]):
        fix = f'Use the quote\'s currency, or explain the rate in "assumptions" as "exchange rate to {code}".'
        raise Refused("value_not_in_quote", f"No figure of the formula is quoted in {code}. {fix}")
