"""Reading a run's fields, from a file in which another tool's model may have written answers instead."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from yaml import MappingNode, Node

from deepresearch.base.errors import FileError
from deepresearch.base.files import confined
from deepresearch.base.text import letters_key
from deepresearch.formats.field_layouts import (
    MAX_FIELDS,
    TOP_KEYS,
    defined_fields,
    has_format,
    is_definition,
    is_group,
    outline_fields,
)
from deepresearch.formats.foreign_results import DOUBT_KEYS
from deepresearch.formats.keys import FindingList, PlanMapping, as_name, folded
from deepresearch.formats.outline import read_outline
from deepresearch.formats.yaml_file import children, pairs, plain, text_of
from deepresearch.formats.yaml_slips import read_plan_file
from deepresearch.model.plan import FIELDS, OUTLINE, Field, FieldSet

_NAME_KEYS = ("name", "item", "itemname", "id", "itemid", "名称")
_HOW_TO_DEFINE = 'List them under "fields:", each like "- {name: price, description: Cheapest paid plan}".'


def read_fields(folder: Path) -> FieldSet:
    path = confined(fields_file(folder), folder)
    root, findings = read_plan_file(path)
    top = PlanMapping(root, TOP_KEYS, findings)
    top.check_format()
    is_ours = has_format(root)
    records = {} if is_ours or path.name == OUTLINE else _answer_records(root, folder)
    if path.name == OUTLINE:
        fields = outline_fields(top)
        if not fields:
            raise FileError("missing_file", folder / FIELDS, None, f"The run has no fields. {_HOW_TO_DEFINE}")
    elif records:
        rest = _without_records(set(records.values()), root)
        fields = defined_fields(rest, PlanMapping(rest, TOP_KEYS, findings)) or _from_records(
            records.values(), findings
        )
    else:
        fields = defined_fields(root, top) or _from_answers(root, findings)
    if not is_ours:
        fields = _without_doubt_lists(fields, findings)
    return FieldSet(fields, findings.by_line, {item_id: plain(record) for item_id, record in records.items()})


def fields_file(folder: Path) -> Path:
    """Return the file that the fields are read from, and that their lines count in."""
    return folder / (FIELDS if (folder / FIELDS).exists() or not (folder / OUTLINE).exists() else OUTLINE)


def _without_doubt_lists(fields: tuple[Field, ...], findings: FindingList) -> tuple[Field, ...]:
    """Leave out the list of doubts, which other tools' models often declare as a field."""
    questions = tuple(field for field in fields if letters_key(field.name) not in DOUBT_KEYS)
    if not questions:
        raise FileError(
            "no_fields", findings.file, 1, f"This file defines no field to research. {_HOW_TO_DEFINE}"
        )
    for field in set(fields).difference(questions):
        problem = f'"{field.name}" is read as another tool\'s list of doubts, and is not researched.'
        findings.add("info", "bookkeeping_field", field.line or 1, problem)
    return questions


def _answer_records(root: Node, folder: Path) -> dict[str, Node]:
    """Return, by item id, the records that exactly one item's name or id heads."""
    records = list(_records(root, ""))
    if not records:
        return {}
    try:
        items = read_outline(folder).items
    except FileError:
        return {}
    owners: dict[str, set[str]] = {}
    for item in items:
        for name in (item.name, item.id, *item.aliases):
            owners.setdefault(letters_key(name), set()).add(item.id)
    by_item_id: dict[str, Node] = {}
    for names, record in records:
        for name in names:
            item_ids = owners.get(letters_key(name), set())
            if len(item_ids) == 1:
                by_item_id.setdefault(min(item_ids), record)
                break
    # One match may be a category or a field that happens to have an item's name.
    return by_item_id if len(by_item_id) >= min(2, len(items)) else {}


def _records(node: Node, key: str) -> Iterator[tuple[list[str], Node]]:
    """Yield each mapping that is no definition, with the names that it goes by."""
    keyed = pairs(node)
    names = [key, *(text_of(pair.value) for pair in keyed if folded(pair.key) in _NAME_KEYS)]
    if len(keyed) > 1 and any(names) and not is_definition(node) and not _lists_fields(node):
        yield [name for name in names if name], node
    for pair in keyed:
        if folded(pair.key) != "fieldcategories":
            yield from _records(pair.value, pair.key)
    for child in children(node):
        yield from _records(child, "")


def _lists_fields(node: Node) -> bool:
    return is_group(node) or all(is_definition(pair.value) for pair in pairs(node))


def _without_records(records: set[Node], root: Node) -> Node:
    """Return the top of a file, less each key that holds one of the records."""
    entries = root.value if isinstance(root, MappingNode) else ()
    return MappingNode(
        root.tag, [entry for entry in entries if not _contains_record(entry[1], records)], root.start_mark
    )


def _contains_record(node: Node, records: set[Node]) -> bool:
    inner = children(node) or [pair.value for pair in pairs(node)]
    return node in records or any(_contains_record(child, records) for child in inner)


def _from_records(records: Iterable[Node], findings: FindingList) -> tuple[Field, ...]:
    """Where the file holds the items' answers and no definitions, their keys serve to show them."""
    problem = (
        "This file holds answers, and defines no field. They are shown as imported for items with no result. "
        "To research, define each field with `deepresearch add field NAME`. The answers are kept."
    )
    findings.add("error", "no_fields", 1, problem)
    fields: dict[str, Field] = {}
    for pair in (pair for record in records for pair in pairs(record) if as_name(pair.key)):
        fields.setdefault(as_name(pair.key).casefold(), Field(as_name(pair.key), line=pair.line))
    return tuple(fields.values())[:MAX_FIELDS]


def _from_answers(root: Node, findings: FindingList) -> tuple[Field, ...]:
    """Where the file's answers are no item's, their keys still serve to show the results beside it."""
    fields = _shared_keys(root)
    problem = f"This file defines no field. {_HOW_TO_DEFINE}"
    if fields:
        problem = (
            "This file holds answers that name no item of the outline, so they are not imported. "
            f"It defines no field. {_HOW_TO_DEFINE}"
        )
    if not fields or not any(findings.file.parent.glob("results/*.json")):
        for cause in findings.by_line:
            if cause.severity == "error":
                raise FileError("no_fields", findings.file, cause.line, f"{problem} {cause.message}")
        raise FileError("no_fields", findings.file, 1, problem)
    findings.add("error", "no_fields", 1, problem)
    return fields[:MAX_FIELDS]


def _shared_keys(node: Node) -> tuple[Field, ...]:
    """Return the keys of the first set of like records."""
    inner = children(node) or [pair.value for pair in pairs(node)]
    records = [{as_name(pair.key): pair.line for pair in pairs(child)} for child in inner if pairs(child)]
    if len(records) > 1:
        shared = [key for key in records[0] if key and all(key in record for record in records)]
        if len(shared) > 1:
            return tuple(Field(key, line=records[0][key]) for key in shared)
    for child in inner:
        if fields := _shared_keys(child):
            return fields
    return ()
