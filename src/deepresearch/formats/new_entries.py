"""New items and fields, in the form that a plan gives them. The plan's reader judges their values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

from deepresearch.base.errors import UsageError
from deepresearch.base.text import name_key, printable
from deepresearch.formats.field_definition import FIELD_KEYS
from deepresearch.formats.field_layouts import given_values
from deepresearch.formats.keys import SWITCHES, KnownKeys, as_name, split_at_commas
from deepresearch.formats.outline import ITEM_KEYS
from deepresearch.model.plan import PRIMARY, Field, Item

EntryKind = Literal["items", "fields"]
NewEntry = dict[str, Any]

_LISTS = ("sites", "aliases", "options", "values", "sources")
_SWITCH_KEYS = {"required", "judgement", "manual"}
_TEXTS = (
    *("name", "id", "description", "url", "repo", "package", "category"),
    *("type", "unit", "detail_level", "module", "max_age", "from"),
)
_TRUTH = SWITCHES | {"x": True}  # In a table, a cross ticks a box.
# What people write at the top of a column, beside the keys that a plan may have.
_HEADINGS = {
    "items": KnownKeys(
        other=(
            "name names items product products product_name tool tools vendor vendors company companies 产品",
            "url link 官网 网址",
            "repo github",
            "aliases also_known_as",
        )
    ),
    "fields": KnownKeys(other=("name names fields", "description summary")),
}


def item_entry(given: Mapping[str, Any]) -> NewEntry:
    entry = tidied(given)
    if re.fullmatch(r"[\w-]+(\.[\w-]+)+(:\d+)?(/\S*)?", entry.get("url", "")):
        entry["url"] = f"https://{entry['url']}"
    return {"name": clean_name(entry.pop("name", None), "An item"), **entry}


def field_entry(given: Mapping[str, Any]) -> NewEntry:
    entry = tidied(given)
    if "options" in entry:
        entry.setdefault("type", "enum")
    if entry.get("sources") == [PRIMARY]:
        entry["sources"] = PRIMARY
    for key in _SWITCH_KEYS & entry.keys():
        entry[key] = _TRUTH.get(str(entry[key]).lower(), entry[key])
        if entry[key] is False:
            del entry[key]
    return {"name": clean_name(entry.pop("name", None), "A field"), **entry}


def as_entry(planned: Item | Field) -> NewEntry:
    """Return the keys from which a plan would read this item or field."""
    entry = given_values(replace(planned, line=None))
    if entry.pop("described_by_label", False):
        del entry["description"]
    return {"from" if key == "fact" else key: value for key, value in entry.items()}


def known_key(heading: str, kind: EntryKind) -> str | None:
    """Return the key that a column's heading stands for."""
    written = name_key(heading).strip(" :*#")
    key = _HEADINGS[kind].meaning(written) or (ITEM_KEYS if kind == "items" else FIELD_KEYS).meaning(written)
    # A column such as Title or Key may be all that names the fields.
    return None if kind == "fields" and key in ("id", "label") else key


def clean_name(name: object, what: str) -> str:
    cleaned = as_name(name) if isinstance(name, str) else ""
    if not cleaned:
        raise UsageError("no_name", f"{what} has no name. Give it one.")
    return cleaned


def tidied(given: Mapping[str, Any]) -> NewEntry:
    """Return the keys that have a value, each in the form that a plan gives it."""
    entry: NewEntry = {}
    for key, value in given.items():
        if key in _LISTS and isinstance(value, str):
            value = re.split(r"[;|\n]", value) if re.search(r"[;|\n]", value) else split_at_commas(value)
        if key in _LISTS and isinstance(value, Iterable):
            parts = (as_name(str(part)) for part in value)
            value = list(dict.fromkeys(part for part in parts if part))
        elif key in _TEXTS and isinstance(value, list | tuple | Mapping) and value:
            raise UsageError("wrong_type", f'The {key} of "{given.get("name")}" must be one piece of text.')
        elif (key in _TEXTS and value is not None) or isinstance(value, str):
            value = printable(str(value)).strip()
        if value is not None and value not in ("", [], (), {}):
            entry[key] = value
    return entry
