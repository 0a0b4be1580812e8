"""Tables as plans: a list with a header, or items down the side and fields along the top."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from deepresearch.base.errors import FileError, Finding, Refused, UsageError, did_you_mean, file_and_line
from deepresearch.base.text import name_key, one_line
from deepresearch.base.urls import is_purl
from deepresearch.formats.keys import SWITCHES, is_address
from deepresearch.formats.markdown import LINK, link_address
from deepresearch.formats.new_entries import EntryKind, NewEntry, known_key
from deepresearch.formats.sheet_rows import Body, named_header, read_body, split_at_header, widest_header
from deepresearch.formats.table_files import STDIN, InputFile, SheetRow, read_input_file, refuse_long_list
from deepresearch.model.sites import repo_url

SOURCE_SUFFIX = " (source)"  # Ends the heading of a column that `report --into` adds.
TO_BE_FOUND = ("?", "??", "???", "tbd", "todo", "-", "–", "—")
_COUNTERS = ("#", "no", "no.", "nr", "nr.", "n", "id", "index", "row", "rank")
_NEVER_FIELDS = ("id", "url", "description", "notes", "sites", "aliases")
# Headings of columns that say something about a thing, and don't name it.
_ATTRIBUTE = re.compile(
    r"(.* )?(status|stage|phase|priority|owner|tier|type|kind|group|segment|region|country|date|score|rating"
    r"|state|progress|sector|industry|price|cost|done|checked|selected|shortlist(ed)?|decision|状态)\??"
)
_PRODUCT = re.compile(r"(product|tool|service|offering|model|plan|edition|variant|sku|产品)s?( name)?")
_VARIANT = re.compile(r"tier|version|package|solution|platform|type|region")
_OWN_COLUMN = re.compile(r"(our|my) .+|(internal|private|team) (notes?|comments?|remarks?)")
# What the values of a column must be, if it is to describe items and not be a question.
_FITS: dict[str, Callable[[str], object]] = {
    "url": lambda text: _is_web_address(text.split()[0]),
    "sites": lambda text: all(map(_is_web_address, re.findall(r"[^,;|\s]+", text))),
    "repo": repo_url,
    "package": is_purl,
}


@dataclass(frozen=True)
class Sheet:
    title: str  # What stood above the header, or else the name of the file.
    items: list[NewEntry]
    fields: list[NewEntry]
    values: list[dict[str, str]]  # For each item, the cells that were filled in.
    notes: tuple[Finding, ...] = ()  # What was left out, or could be read in two ways.


@dataclass(frozen=True)
class SheetLayout:
    """Where a table's header, names and entries are."""

    title: str
    header: SheetRow
    body: Body
    name_column: int
    product_column: int | None  # Set where a vendor has several rows, which this column tells apart.

    def name_in(self, row: SheetRow) -> str:
        name = LINK.sub(r"\1", row.cells.get(self.name_column, ""))
        product = "" if self.product_column is None else row.cells.get(self.product_column, "")
        if not name or is_to_be_found(product):
            return name
        return product if name_key(product).startswith(name_key(name)) else f"{name} {product}"


def read_sheet(
    path: Path, sheet: str = "", manual: Collection[str] = (), fields: Sequence[NewEntry] = ()
) -> Sheet:
    """Read a table of items by fields. `manual` has the headings of the user's own columns.

    Each of `fields` defines the column that has its name, or else is added after the columns.
    """
    source = read_input_file(path)
    refuse_long_list(source, "items")
    layout = find_layout(source, source.rows("items", sheet))
    if layout is None:
        problem = "No table was found. Put the items down the first column and the fields along the top."
        raise FileError("bad_table", source.path, None, problem)
    header, rows = layout.header, layout.body.rows
    refuse_long_list(source, "items", len(rows))
    defined = {name_key(entry["name"]): entry for entry in fields}
    own = _own_columns(header, manual)
    filled = {column for row in rows for column in row.cells}
    # A column such as Website or Category that nobody filled in is a question, not a description.
    keys = {
        column: key
        for column, key in _keys(layout, "items").items()
        if column not in own
        and name_key(header.cells[column]) not in defined
        and (column in filled or name_key(header.cells[column]) in _NEVER_FIELDS)
    }
    names = _questions(layout, keys)
    items = _entries(source, layout, keys, "items")
    chosen = header.cells.get(layout.name_column, "")
    rivals = [name for name in names.values() if known_key(name, "items") == "name"]
    if rivals and chosen and known_key(chosen, "items") != "name":
        problem = (
            f'The items are named by "{chosen}". If "{rivals[0]}" names them, change its heading to Name.'
        )
        source.note("ambiguous_column", header.line, problem)
    for column in sorted(own & names.keys()):
        problem = (
            f'"{names[column]}" is kept as your own column (`manual: true`), which no agent sees or fills.'
        )
        source.note("manual_column", header.line, problem)
    for column in (column for column, key in keys.items() if key == "description" and column in filled):
        problem = f'"{header.cells[column]}" describes each item to its agent.'
        source.note("shared_column", header.line, f"{problem} If it is private, start again with --manual.")
    columns = [
        {"name": name}
        | ({"unit": layout.body.units[column]} if _has_value(layout.body.units.get(column, "")) else {})
        | ({"manual": True} if column in own else {})
        | defined.get(name_key(name), {})
        | {"name": name}
        for column, name in names.items()
    ]
    headings = set(map(name_key, names.values()))
    return Sheet(
        title=layout.title or ("" if path == STDIN else path.stem),
        items=items,
        fields=[*columns, *(entry for entry in fields if name_key(entry["name"]) not in headings)],
        values=[
            {name: row.cells[c] for c, name in names.items() if not is_to_be_found(row.cells.get(c, ""))}
            for row in rows
        ],
        notes=tuple(sorted(source.notes, key=lambda note: note.line or 0)),
    )


def table_entries(source: InputFile, kind: EntryKind) -> list[NewEntry]:
    """Return the items or fields that a table lists. Columns that mean nothing here keep their own names."""
    rows = source.rows(kind)
    if len({column for row in rows for column in row.cells}) <= 1:
        index = named_header(rows, kind, min_cells=1)
        # Below the first row, only a blank row above it tells a header from an entry called "name".
        if index and kind == "fields" and rows[index].line == rows[index - 1].line + 1:
            index = None
        return [
            {"name": text} for row in rows[0 if index is None else index + 1 :] for text in row.cells.values()
        ]
    layout = find_layout(source, rows, kind)
    if layout is None or not any(known_key(text, kind) for text in layout.header.cells.values()):
        problem = "The table has several columns and no header. Add a row such as: name, description."
        raise FileError("bad_table", source.path, rows[0].line, problem)
    keys = _keys(layout, kind)
    # Under its own heading, a column of other things would be taken for the key all the same.
    others = {c: name for c, name in _questions(layout, keys).items() if known_key(name, kind) not in _FITS}
    return _entries(source, layout, others | keys, kind)


def find_layout(
    source: InputFile, rows: list[SheetRow], kind: EntryKind = "items", names: Collection[str] = ()
) -> SheetLayout | None:
    """`names` has the `name_key` of each item that is already known, so that its row is never left out."""
    index = named_header(rows, kind, min_cells=2)
    index = widest_header(rows) if index is None else index
    if index is None:
        return None
    header, below = split_at_header(rows, index)
    name_column = _name_column(header, below, kind)
    body = read_body(source, header, below, name_column, names)
    title = one_line(next(iter(rows[0].cells.values()))) if index else ""
    product_column = _product_column(header, body.rows, name_column) if kind == "items" else None
    return SheetLayout(title, header, body, name_column, product_column)


def is_to_be_found(text: str) -> bool:
    return not text or name_key(text) in TO_BE_FOUND


def _is_web_address(text: str) -> bool:
    """With no scheme, `n.a.` and `1.2k` would pass for hosts."""
    return is_address(text) and bool(re.search(r"://|\.[^\W\d]{2}|:\d|(\d+\.){3}\d", text))


def _address_in(text: str) -> str:
    """A table that was written in Markdown gives its addresses as links."""
    return LINK.sub(link_address, text).strip("<>")


def _has_value(text: str) -> bool:
    return not is_to_be_found(text) and name_key(text) not in ("n/a", "none")


def _name_column(header: SheetRow, rows: list[SheetRow], kind: EntryKind) -> int:
    """A column called Name wins, or else the first that names things, as in Database, Vendor, Price."""
    headings = {column: name_key(text) for column, text in header.cells.items()}
    naming = [column for column, text in header.cells.items() if known_key(text, kind) == "name"]
    if exact := [column for column in naming if headings[column].strip(" :*#") == "name"]:
        return exact[0]
    used = sorted({column for row in (header, *rows) for column in row.cells})
    free = [
        column
        for column in used
        if column in naming
        or not (known_key(header.cells.get(column, ""), kind) or _counts_rows(header, rows, column))
    ]
    for column in free:
        if column in naming:
            return column
        heading = headings.get(column, "")
        values = [row.cells.get(column, "") for row in rows if len(row.cells) > 1]
        are_names = any(re.search(r"[^\W\d]{2}", value) for value in values) or not (values and naming)
        # Beside a column such as Company, one that repeats itself or says yes and no is no list of names.
        repeats = len(set(values)) < len(values) and not _PRODUCT.fullmatch(heading)
        is_yes_or_no = all(name_key(value) in SWITCHES for value in values if value)
        if are_names and not (naming and (repeats or is_yes_or_no)) and not _ATTRIBUTE.fullmatch(heading):
            return column
    return (free or used)[0]


def _counts_rows(header: SheetRow, rows: list[SheetRow], column: int) -> bool:
    unnamed = name_key(header.cells.get(column, "#")) in _COUNTERS
    numbers = [row.cells.get(column, "") for row in rows if len(row.cells) > 1] or [
        row.cells.get(column, "") for row in rows
    ]
    # A row of totals has its label in this column.
    return unnamed and all(re.fullmatch(r"\d*\.?|(?i:totals?)", number) for number in numbers)


def _product_column(header: SheetRow, rows: list[SheetRow], name_column: int) -> int | None:
    """Return the column that tells one vendor's rows apart. A vendor written once for them is filled in."""
    columns = [
        c for c, text in header.cells.items() if c != name_column and _PRODUCT.fullmatch(name_key(text))
    ]
    if any(known_key(text, "items") == "id" for text in header.cells.values()):
        return None
    vendor = ""
    for row in rows:
        vendor = row.cells.get(name_column, vendor)
        if vendor and columns and columns[0] > name_column and columns[0] in row.cells:
            row.cells[name_column] = vendor
    names = [name_key(row.cells[name_column]) for row in rows if name_column in row.cells]
    columns += [column for column, text in header.cells.items() if _VARIANT.fullmatch(name_key(text))]
    return columns[0] if columns and len(set(names)) < len(names) else None


def _keys(layout: SheetLayout, kind: EntryKind) -> dict[int, str]:
    """Return the key that each describing column stands for."""
    columns: dict[str, int] = {}
    # A column called "description" outranks one called "notes".
    for column, text in sorted(
        layout.header.cells.items(), key=lambda cell: name_key(cell[1]) != known_key(cell[1], kind)
    ):
        key = known_key(text, kind)
        if key and key != "name" and column != layout.name_column and _describes(layout, column, key):
            columns.setdefault(key, column)
    return {column: key for key, column in columns.items()}


def _describes(layout: SheetLayout, column: int, key: str) -> bool:
    """A column called Sites may as well count factories, and one called GitHub may say yes or no."""
    if key not in _FITS:
        return True
    values = list(filter(_has_value, (_address_in(row.cells.get(column, "")) for row in layout.body.rows)))
    if key in ("repo", "package"):
        return bool(values) and all(map(_FITS[key], values))
    return not values or any(map(_FITS[key], values))


def _own_columns(header: SheetRow, manual: Collection[str]) -> set[int]:
    by_heading = {name_key(text): column for column, text in header.cells.items()}
    for heading in (heading for heading in manual if name_key(heading) not in by_heading):
        hint = did_you_mean(heading, header.cells.values())
        raise UsageError("unknown_field", f'The sheet has no column "{heading}".{hint}')
    named = set(map(name_key, manual))
    return {column for key, column in by_heading.items() if key in named or _OWN_COLUMN.fullmatch(key)}


def _questions(layout: SheetLayout, keys: Collection[int]) -> dict[int, str]:
    """Return the headings of the columns that neither name nor describe an entry."""
    header = layout.header
    source_headings = {text + SOURCE_SUFFIX for text in header.cells.values()}
    return {
        column: one_line(text)
        for column, text in header.cells.items()
        if column not in (*keys, layout.name_column, layout.product_column)
        and text not in source_headings
        and not (column == min(header.cells) and name_key(text) in _COUNTERS)
    }


def _entries(source: InputFile, layout: SheetLayout, keys: dict[int, str], kind: EntryKind) -> list[NewEntry]:
    entries = []
    for row in layout.body.rows:
        _refuse_unlabelled_cells(source, layout, row)
        entry = {"name": layout.name_in(row)}
        link = LINK.search(row.cells[layout.name_column])
        if link and kind == "items" and _is_web_address(link_address(link)):
            entry["url"] = link_address(link)
        for column, key in sorted(keys.items()):
            text = row.cells.get(column, "")
            text = _address_in(text) if key in _FITS else text
            if not text or (key in _FITS and not _has_value(text)):
                continue
            if key in _FITS and not _FITS[key](text):
                problem = f'"{one_line(text, 60)}" under {layout.header.cells[column]} is not an address'
                source.note("bad_url", row.line, f'{problem}, so "{entry["name"]}" has none yet.')
            else:
                entry[key] = text
        if section := layout.body.sections.get(row.line):
            entry.setdefault("category", section)
        entries.append(entry)
    if kind == "items":
        _refuse_repeats(source, layout, entries)
    return entries


def _refuse_unlabelled_cells(source: InputFile, layout: SheetLayout, row: SheetRow) -> None:
    for column, text in row.cells.items():
        # Row numbers stand left of the names, often under no heading.
        is_row_number = column < layout.name_column and text.rstrip(".").isdecimal()
        if column not in layout.header.cells and column != layout.name_column and not is_row_number:
            problem = f'"{one_line(text, 40)}" has no heading above it. Name its column, or clear it.'
            raise FileError("bad_table", source.path, row.line, problem)
    if layout.name_column not in row.cells:
        problem = "This row has values but no name. Give it one, or delete the row."
        heading = layout.header.cells.get(layout.name_column, "")
        if heading and name_key(heading) != "name":
            problem += f' The names are taken from "{heading}". If another column has them, head it Name.'
        raise FileError("bad_table", source.path, row.line, problem)


def _refuse_repeats(source: InputFile, layout: SheetLayout, entries: list[NewEntry]) -> None:
    first_lines: dict[str, int] = {}
    for row, entry in zip(layout.body.rows, entries, strict=True):
        first = first_lines.setdefault(name_key(entry["name"]), row.line)
        if first != row.line and "id" not in entry:
            problem = (
                f'"{entry["name"]}" is a duplicate of the item on line {first}. '
                "Tell them apart in their names or in a column called Product, or delete one."
            )
            raise Refused("duplicate_item", f"{file_and_line(source.path, row.line)}: {problem}")
