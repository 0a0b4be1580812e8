"""What a reviewer is shown of a cell. A blind reader gets only the plan's words and the page's."""

from __future__ import annotations

from collections.abc import Iterator

from deepresearch.base.text import fit_bytes, one_line
from deepresearch.gate.figures import missing_figures
from deepresearch.gate.values import field_unit
from deepresearch.model.cell import Cell, Evidence
from deepresearch.model.page import Page
from deepresearch.model.plan import Field, Item
from deepresearch.model.sites import own_sites
from deepresearch.report.values import value_text
from deepresearch.runs.run import Run
from deepresearch.tickets.page_store import open_page
from deepresearch.tickets.review.readings import is_closed
from deepresearch.web.notices import page_notices, release_of

_MAX_CELL_BYTES = 6000
_MAX_NOTICE_BYTES = 600
_VALUE_FORMS = {
    "boolean": "true or false",
    "number": "a number",
    "money": '{"amount", "currency", "per"}',
    "date": "a date, as exact as the text: YYYY-MM-DD, YYYY-MM or YYYY",
    "version": "a version, as a string",
}


def plain_text(item: Item, field: Field, cell: Cell) -> str:
    """Return a cell for plain review, with its value and all that the researcher said."""
    lines = [_item_line(item), _field_line(field)]
    for value_line, evidence in _claims(field, cell):
        lines.append(value_line)
        for piece in evidence:
            lines += [f"Page: {piece.title} {piece.url}", *_quote_lines(piece)]
    if cell.note:
        lines.append(f"Note: {cell.note}")
    return fit_bytes("\n".join([*lines, *_remarks(cell)]), _MAX_CELL_BYTES)


class BlindCells:
    """Writes the cells of one blind brief. Each item, field and page is described once, to keep it short."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._items: set[str] = set()
        self._fields: set[str] = set()
        self._page_numbers: dict[tuple[str, str], int] = {}

    def text(self, item: Item, field: Field, cell: Cell) -> str:
        is_new_field = field.name not in self._fields
        lines = [
            f"Item: {item.name}" if item.id in self._items else _item_line(item),
            _field_line(field) if is_new_field else f"Field: {field.name}.",
        ]
        self._items.add(item.id)
        self._fields.add(field.name)
        if is_closed(field):
            lines += [
                f"Give: {_value_form(field) if is_new_field else 'as above'}",
                *self._hidden(field, cell),
            ]
        else:
            lines += self._shown(field, cell)
        return fit_bytes("\n".join(lines), _MAX_CELL_BYTES)

    def _hidden(self, field: Field, cell: Cell) -> Iterator[str]:
        if field.judgement:
            yield "This asks for your own judgement of the text."
        if cell.formula:
            yield "Work it out from the text."
        if cell.counted:
            yield "Count what the text names."
        for figure, why in cell.assumptions.items():
            assumption = f"{figure}: {why}"
            if missing_figures(value_text(field, cell.value), [assumption]):
                yield f"Assume {assumption}"
        yield from self._passage_lines(cell.all_evidence)

    def _shown(self, field: Field, cell: Cell) -> Iterator[str]:
        """The note is left out, since it may give away another cell of the same brief."""
        for value_line, evidence in _claims(field, cell):
            yield value_line
            yield from self._passage_lines(evidence)
        yield from _remarks(cell)

    def _passage_lines(self, evidence: tuple[Evidence, ...]) -> Iterator[str]:
        passages = {(piece.url, piece.heading, piece.context): piece for piece in evidence}
        last_url = None
        for piece in passages.values():
            page = open_page(self._run, piece)
            if piece.url != last_url:
                yield from self._page_lines(piece, page)
            last_url = piece.url
            if page and (release := release_of(page.text, piece.context)):
                yield f"Release: {release}"
            if piece.heading:
                yield f"Under: {piece.heading}"
            yield f"Context: {piece.context}"

    def _page_lines(self, piece: Evidence, page: Page | None) -> Iterator[str]:
        key = (piece.url, piece.page)
        if key in self._page_numbers:
            yield f"Page {self._page_numbers[key]}, as above"
            return
        self._page_numbers[key] = len(self._page_numbers) + 1
        yield f"Page {self._page_numbers[key]}: {one_line(f'{piece.title} {piece.url}')}"
        notices = ["This paper has been retracted."] if piece.retracted else []
        notices += page_notices(page.text, page.main) if page else []
        if notices:
            yield f"Notices on it: {fit_bytes(' | '.join(notices), _MAX_NOTICE_BYTES)}"


def _item_line(item: Item) -> str:
    about = "; ".join(part for part in (one_line(item.description, 200), *own_sites(item)) if part)
    return f"Item: {item.name} ({about})" if about else f"Item: {item.name}"


def _field_line(field: Field) -> str:
    return f"Field: {field.name}. {one_line(field.description, 300)}"


def _value_form(field: Field) -> str:
    if field.type == "enum":
        return f"one of: {' | '.join(field.options)}"
    form = _VALUE_FORMS[field.type]
    if field.type == "number" and field_unit(field).unit:
        return f"{form}, in {field.unit}, or a string with the page's own unit"
    return f"{form}, in {field.unit}" if field.unit else form


def _claims(field: Field, cell: Cell) -> list[tuple[str, tuple[Evidence, ...]]]:
    return [
        (f"Disputed value: {value_text(field, candidate.value)}", candidate.evidence)
        for candidate in cell.candidates
    ] or [(f"Value: {value_text(field, cell.value)}", cell.evidence)]


def _quote_lines(piece: Evidence) -> Iterator[str]:
    if piece.heading:
        yield f"Under: {piece.heading}"
    yield f"Quote: {piece.quote}"
    if piece.context.rstrip(".") != piece.quote.rstrip("."):
        yield f"Context: {piece.context}"


def _remarks(cell: Cell) -> list[str]:
    remarks = {
        "Caveat": cell.caveat,
        "Reasoning": cell.reasoning,
        "Formula": cell.formula,
        "Assumptions": cell.assumptions_text,
        "Doubts": " ".join(doubt.message for doubt in cell.open_doubts),
    }
    return [f"{label}: {remark}" for label, remark in remarks.items() if remark]
