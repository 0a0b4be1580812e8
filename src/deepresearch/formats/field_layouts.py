"""Finding the fields in a YAML tree, however they are listed and grouped."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from deepresearch.base.errors import FileError
from deepresearch.formats.field_definition import FIELD_KEYS, INHERITED, LEVEL, read_field
from deepresearch.formats.keys import FindingList, KnownKeys, PlanMapping, as_name, folded
from deepresearch.formats.outline import OUTLINE_KEYS
from deepresearch.formats.yaml_file import (
    Pair,
    children,
    is_blank,
    is_collection,
    line_of,
    pairs,
    text_of,
)
from deepresearch.model.plan import PRIMARY, Field, Item

_GROUP_KEYS = KnownKeys(
    enforced=("fields field_list subcategories items 字段 字段列表", *INHERITED),
    other=("category category_name group name title label section id 类别 分类 名称", LEVEL),
)
# Other tools describe a field with these too.
_OTHER_KEYS = ("example", "examples", "format", "default", "priority", "source", "weight", "items")
MAX_FIELDS = 1_000
TOP_KEYS = KnownKeys(
    enforced=(
        "field_categories 字段分类",
        "categories field_groups groups",
        "fields field_definitions research_fields 字段",
    ),
    other=("format",),
)
_NEVER_FIELDS = ("uncertain", "meta", "metadata", "items", "execution", "detaillevels", "notes")


def listed_fields(root: Node, findings: FindingList) -> Sequence[Field]:
    """Return the fields of a list that a user hands in, which may be a whole outline or fields file."""
    lists = [pair.key for pair in pairs(root) if is_collection(pair.value)]
    if "items" in map(OUTLINE_KEYS.meaning, lists):
        return outline_fields(PlanMapping(root, TOP_KEYS, findings))
    if has_format(root) or any(map(TOP_KEYS.meaning, lists)):
        return defined_fields(root, PlanMapping(root, TOP_KEYS, findings))
    return list(_FieldScope(findings).fields(root))


def has_format(root: Node) -> bool:
    """Tell whether a file is marked as this program's own."""
    return any(folded(pair.key) == "format" and text_of(pair.value).isdecimal() for pair in pairs(root))


def outline_fields(top: PlanMapping) -> tuple[Field, ...]:
    """An outline's `categories` group its items, and so are not read."""
    listings = [*top.every("field_categories"), *top.every("fields")]
    return _merged((_FieldScope(top.findings).fields(pair.value) for pair in listings), top.findings)


def defined_fields(root: Node, top: PlanMapping) -> tuple[Field, ...]:
    scope = _FieldScope(top.findings)
    for pair in top.unknown:
        if folded(pair.key) == "sources" and text_of(pair.value).lower() == PRIMARY:
            problem = '"sources" does nothing here. Put it on a field, or on a category.'
            top.findings.add("error", "misplaced_key", pair.line, problem)
    if listings := [pair for key in ("field_categories", "fields", "categories") for pair in top.every(key)]:
        full = [
            pair for pair in listings if not _is_list_of_words(pair.value) or folded(pair.key) == "fields"
        ]
        return _merged((scope.fields(pair.value) for pair in full or top.every("fields")), top.findings)
    if isinstance(root, SequenceNode):
        return _merged([scope.fields(root)], top.findings)
    groups = [
        (key, value)
        for key, value in (root.value if isinstance(root, MappingNode) else ())
        if folded(text_of(key)) not in _NEVER_FIELDS
        and (_has_definitions(value) or (value.value and is_definition(value)))
    ]
    return _merged([scope.fields(MappingNode(root.tag, groups))], top.findings)


def given_values(entry: Item | Field) -> dict[str, Any]:
    """Return the values of an item or a field that are not the defaults."""
    defaults = vars(Item("", "") if isinstance(entry, Item) else Field(""))
    return {key: value for key, value in vars(entry).items() if value != defaults[key]}


@dataclass(frozen=True)
class _FieldScope:
    """Where in a file fields are being read."""

    findings: FindingList
    category: str = ""
    groups: tuple[PlanMapping, ...] = ()

    def fields(self, node: Node | None, *, only_fields: bool = False) -> Iterator[Field]:
        keyed = pairs(node)
        # Among definitions, a bare `description` is their group's.
        grouped = self.category and not only_fields and any(is_collection(pair.value) for pair in keyed)
        for pair in keyed:
            if not (grouped and isinstance(pair.value, ScalarNode) and FIELD_KEYS.meaning(pair.key)):
                yield from self._keyed(pair)
        shorthand = _is_shorthand(children(node))
        for child in children(node):
            if isinstance(child, ScalarNode):
                if child.value.strip():
                    yield self._bare(child.value, "", line_of(child))
            elif is_group(child):
                yield from self._group(child, "")
            elif isinstance(child, SequenceNode):
                yield from self.fields(child)
            elif shorthand and len(child.value) == 1:
                yield from (field for pair in pairs(child) for field in self._keyed(pair))
            else:
                yield from self._listed(PlanMapping(child, FIELD_KEYS, self.findings))

    def _listed(self, entry: PlanMapping) -> Iterator[Field]:
        named = entry.every("name")
        name = text_of(named[0].value) if named and not is_collection(named[0].value) else ""
        key = entry.text("id")
        # With `id: first_release` and `name: First release date`, results use the id.
        if not name or ((not name.isascii() or " " in name) and re.fullmatch(r"[a-z_]{3,}[a-z0-9_]*", key)):
            name = key or entry.text("label")
        if name or len(entry.unknown) != 1:
            yield read_field(entry, name, self.category, self.groups)
        elif is_collection(entry.unknown[0].value):
            yield from self._keyed(entry.unknown[0])
        else:  # `- price: Cheapest plan`, with more keys under it.
            pair = entry.unknown[0]
            field = read_field(entry, pair.key, self.category, self.groups)
            yield replace(field, description=field.description or as_name(text_of(pair.value)))

    def _keyed(self, pair: Pair) -> Iterator[Field]:
        if isinstance(pair.value, ScalarNode):
            yield self._bare(pair.key, "" if is_blank(pair.value) else text_of(pair.value), pair.line)
        elif is_group(pair.value):
            yield from self._group(pair.value, pair.key)
        elif is_definition(pair.value):
            field = read_field(
                PlanMapping(pair.value, FIELD_KEYS, self.findings), pair.key, self.category, self.groups
            )
            yield replace(field, line=pair.line)
        else:
            yield from replace(self, category=as_name(pair.key)).fields(pair.value)

    def _group(self, node: Node, key: str) -> Iterator[Field]:
        group = PlanMapping(node, _GROUP_KEYS, self.findings)
        inside = _FieldScope(
            self.findings, as_name(key or group.text("category")) or self.category, (group, *self.groups)
        )
        for pair in group.every("fields"):
            if is_collection(pair.value):
                yield from inside.fields(pair.value, only_fields=True)
            elif not is_blank(pair.value):
                yield from (inside._bare(name, "", pair.line) for name in group.texts("fields"))

    def _bare(self, name: str, description: str, line: int) -> Field:
        field = read_field(PlanMapping(None, FIELD_KEYS, self.findings), name, self.category, self.groups)
        return replace(field, description=as_name(description), line=line)


def is_definition(node: Node) -> bool:
    """Tell a field's own keys from a group's fields, one of which may be called `description` or `type`."""
    keyed = [pair for pair in pairs(node) if folded(pair.key) != "name"]
    ours = [
        pair for pair in keyed if FIELD_KEYS.meaning(pair.key) and not isinstance(pair.value, MappingNode)
    ]
    if not ours:
        return isinstance(node, MappingNode) and not node.value
    if any(FIELD_KEYS.meaning(pair.key) in ("detail_level", "required") for pair in ours):
        return not any(is_definition(pair.value) for pair in keyed if folded(pair.key) not in _OTHER_KEYS)
    others = sum(folded(pair.key) in _OTHER_KEYS or bool(FIELD_KEYS.nearest(pair.key)) for pair in keyed)
    return 2 * (len(ours) + others) > len(pairs(node))


def _has_definitions(node: Node) -> bool:
    """Tell whether a key that isn't ours is a group of fields. Prose, settings and answers are not."""
    listed = children(node)
    return (
        is_group(node)
        or _is_shorthand(listed)
        or any(is_group(child) or (child.value and is_definition(child)) for child in listed)
        or any(pair.value.value and is_definition(pair.value) for pair in pairs(node))
    )


def is_group(node: Node) -> bool:
    keyed = pairs(node)
    # A field of `type: object` may list its own parts.
    if any(FIELD_KEYS.meaning(pair.key) == "type" for pair in keyed):
        return False
    return any(
        folded(pair.key) == "fields"
        or (
            is_collection(pair.value)
            and "fields" in (_GROUP_KEYS.meaning(pair.key), _GROUP_KEYS.nearest(pair.key))
        )
        for pair in keyed
    )


def _is_shorthand(listed: list[Node]) -> bool:
    """Tell `- name: What it is called` beside `- price: What it costs` from a list of `- name: price`."""
    keys = [pairs(child)[0].key for child in listed if len(pairs(child)) == 1]
    others = [key for key in keys if "name" not in (FIELD_KEYS.meaning(key), FIELD_KEYS.nearest(key))]
    return bool(others) and len(set(keys)) == len(keys) and 2 * len(keys) > len(listed)


def _is_list_of_words(node: Node) -> bool:
    """`categories: [Cost, Speed]` names categories, not fields."""
    return isinstance(node, SequenceNode) and all(isinstance(child.value, str) for child in node.value)


def _merged(listings: Iterable[Iterable[Field]], findings: FindingList) -> tuple[Field, ...]:
    """Join listings. Some files list their fields twice, once by name and once in full."""
    merged: dict[str, Field] = {}
    for listing in listings:
        for key, field in _distinct(listing, findings).items():
            merged[key] = _combined(merged[key], field, findings) if key in merged else field
        _check_count(len(merged), None, findings)
    return tuple(merged.values())


def _distinct(listing: Iterable[Field], findings: FindingList) -> dict[str, Field]:
    fields: dict[str, Field] = {}
    for count, field in enumerate(listing, 1):
        line = field.line or 1
        _check_count(count, line, findings)
        if not field.name:
            findings.add(
                "error", "missing_name", line, 'This field has no name. Add "name: …", or delete it.'
            )
            continue
        first = fields.setdefault(field.name.casefold(), field)
        if first is not field:
            harmless = first.category != field.category and _rules(first) == _rules(field)
            problem = (
                f'"{field.name}" is on line {first.line} too, and that one is used. Rename or delete one.'
            )
            findings.add("warning" if harmless else "error", "duplicate_field", line, problem)
    return fields


def _combined(first: Field, second: Field, findings: FindingList) -> Field:
    first_values, second_values = given_values(first), given_values(second)
    rules_in_both = _rules(first).keys() & first_values.keys() & second_values.keys()
    if any(first_values[key] != second_values[key] for key in rules_in_both):
        problem = f'"{second.name}" has other rules on line {first.line}. Keep one definition.'
        findings.add("error", "duplicate_field", second.line or 1, problem)
    return Field(**(second_values | first_values))


def _rules(field: Field) -> dict[str, object]:
    keys = ("type", "unit", "options", "sources", "judgement", "module", "manual")
    return {key: getattr(field, key) for key in keys}


def _check_count(count: int, line: int | None, findings: FindingList) -> None:
    if count > MAX_FIELDS:
        problem = f"There are more than {MAX_FIELDS:,} fields. Split them among several runs."
        raise FileError("too_many_fields", findings.file, line, problem)
