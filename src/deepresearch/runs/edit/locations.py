"""Finding an item or a field in a YAML file of any layout, and writing new ones in the same layout."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from deepresearch.base.text import one_line
from deepresearch.formats.new_entries import NewEntry
from deepresearch.formats.yaml_edit import KeyPath, Node, YamlDocument
from deepresearch.model.plan import Field, Item

# Lists that mention names without defining them.
_MENTIONS = {"aliases", "options", "sites", "sources", "columns", "uncertain", "modules"}


@dataclass(frozen=True)
class EntryLocation:
    """An entry is a `record` (`name: x`), a `word` (`- x`), `keyed` (`x: …`) or a `pair` (`- x: …`)."""

    shape: Literal["record", "word", "keyed", "pair"]
    path: KeyPath
    key: str = ""  # The key whose value is the name, or which is the name itself.

    @property
    def parent(self) -> KeyPath:
        return self.path[:-1]


def locate(document: YamlDocument, entry: Item | Field) -> EntryLocation:
    """Return the location of that name which is nearest to the line where the reader met the entry."""
    ranked = []
    for line, rank, location in _occurrences(document.root, entry.name):
        is_mention = location.shape == "word" and set(location.parent[-1:]) & _MENTIONS
        if location.path and not is_mention:
            ranked.append((abs(line - (entry.line or 0)), rank, location))
    if not ranked:
        raise document.refusal(entry.line)
    return min(ranked, key=lambda candidate: candidate[:2])[-1]


def rename_entry(document: YamlDocument, location: EntryLocation, new: str) -> None:
    if location.shape == "word":
        document.put(location.path, new)
    elif location.shape == "record":
        document.put((*location.path, location.key), new)
    elif location.shape == "pair":
        document.rename_key((*location.path, location.key), new)
    else:
        document.rename_key(location.path, new)


def set_entry_keys(document: YamlDocument, location: EntryLocation, keys: Mapping[str, Any]) -> None:
    """Give an entry these keys. One that was only a name, or a name and a description, becomes a mapping."""
    path = (*location.path, location.key) if location.shape == "pair" else location.path
    node = document.root.at(path)
    if node.kind == "mapping":
        for key, value in keys.items():
            document.put((*path, document.root.at(path).spelling(key) or key), value)
    elif location.shape == "word":
        document.put(path, {"name": node.text, **keys})
    else:
        described = {} if node.is_blank else {"description": node.data()}
        if location.shape == "pair":
            document.put(location.path, {"name": location.key, **described, **keys})
        else:
            document.put(path, {**described, **keys})


def shaped_like(
    document: YamlDocument, neighbour: EntryLocation, entries: Sequence[NewEntry]
) -> list[Any] | dict[str, Any]:
    """Return entries in the form of a neighbour, ready to be added to the list or mapping that it is in."""
    if document.root.at(neighbour.parent).kind == "mapping":
        return {entry["name"]: {key: entry[key] for key in entry if key != "name"} for entry in entries}
    if neighbour.shape == "word":
        return [entry["name"] if len(entry) == 1 else entry for entry in entries]
    name_label = neighbour.key if neighbour.shape == "record" and "name" in neighbour.key.lower() else "name"
    return [{name_label if key == "name" else key: entry[key] for key in entry} for entry in entries]


def _occurrences(root: Node, name: str) -> Iterator[tuple[int, int, EntryLocation]]:
    """Yield each place where a name is written, with its line and a rank: the lowest is the likeliest."""
    for path, node in root.walk():
        in_list = bool(path) and isinstance(path[-1], int)
        if node.kind == "scalar" and in_list and one_line(node.text) == name:
            yield node.line, 1, EntryLocation("word", path)
        if node.kind != "mapping":
            continue
        for key, value in node.members.items():
            if value.kind == "scalar" and one_line(value.text) == name:
                for line in (node.line, value.line):
                    yield line, _rank_of_key(key), EntryLocation("record", path, key)
            if one_line(key) != name:
                continue
            if in_list and len(node.members) == 1:
                yield node.key(key).line, 2, EntryLocation("pair", path, key)
            else:
                yield node.key(key).line, 2, EntryLocation("keyed", (*path, key), key)


def _rank_of_key(key: str) -> int:
    if key.lower() == "name":
        return 0
    return 1 if "name" in key.lower() else 3
