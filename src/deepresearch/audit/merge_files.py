"""Three-way merges of a result, a plan and the proposals, by what they mean and not by their lines."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import structs

from deepresearch.base.encoding import decode_file
from deepresearch.base.errors import FileError, Refused
from deepresearch.base.files import SavedText
from deepresearch.base.git import git
from deepresearch.base.json_files import readable_json, require_known_format
from deepresearch.base.text import name_key, one_line
from deepresearch.formats.yaml_edit import KeyPath, Node, YamlDocument
from deepresearch.model.cell import Cell
from deepresearch.runs.results import Result, result_bytes
from deepresearch.tickets.discover.proposals import Proposals

T = TypeVar("T", Result, Proposals)
_NAMING_KEYS = ("id", "name", "category", "field")  # What tells one entry of a plan's list from another.


@dataclass(frozen=True)
class Sides:
    """A file in conflict. `base` is empty where each side made the file."""

    base: bytes
    ours: bytes
    theirs: bytes

    def joined(self, folder: Path) -> bytes:
        """Return the text with both sides of each conflict, each side whole."""
        with tempfile.TemporaryDirectory() as name:
            paths = [Path(name, side) for side in ("ours", "base", "theirs")]
            for path in paths:
                path.write_bytes(getattr(self, path.name))
            return git(folder, "merge-file", "--stdout", "--union", "--diff3", *map(str, paths))


def merged_result(sides: Sides, path: Path, renumbered: Mapping[int, int]) -> tuple[bytes, list[str]]:
    """Return the result, and a note on each cell that the two sides gave different values."""
    base = _decoded(sides.base, Result, path).cells if sides.base else {}
    ours, theirs = _decoded(sides.ours, Result, path), _decoded(sides.theirs, Result, path)
    cells, notes = {}, []
    for name in ours.cells | theirs.cells:
        before, our, their = base.get(name), ours.cells.get(name), theirs.cells.get(name)
        if their and their != before:
            their = _renumbered(their, renumbered, before)
        if our and their and before not in (our, their):
            cells[name] = _merged_cell(before, our, their)
            if "open" not in (our.status, their.status) and our.value != their.value:
                kept = one_line(msgspec.json.encode(cells[name].value).decode(), 100)
                notes.append(f"{ours.name}, {name}: {kept} stands. The other side's value is in its history.")
        elif cell := (their if our == before else our if their == before else our or their):
            cells[name] = cell
    return result_bytes(structs.replace(ours, cells=cells, imported=ours.imported or theirs.imported)), notes


def merged_proposals(sides: Sides, path: Path) -> bytes:
    ours, theirs = _decoded(sides.ours, Proposals, path), _decoded(sides.theirs, Proposals, path)
    for item in theirs.items:
        ours.merge_item(item, by_home_page=False)
    for field in theirs.fields:
        ours.merge_field(field)
    for category in theirs.categories:
        ours.merge_category(category)
    return readable_json(ours)


def merged_plan(sides: Sides, path: Path) -> bytes:
    """Make the other side's changes in our file. Two different changes to one value are refused."""

    def document(content: bytes) -> YamlDocument:
        return YamlDocument(SavedText(path, decode_file(content).text))

    merged = document(sides.ours)
    _apply(merged, (), document(sides.base).root if sides.base else None, document(sides.theirs).root)
    # Where joining the lines says the same, it also keeps the other side's comments.
    with suppress(FileError):
        joined = document(content := sides.joined(path.parent))
        if joined.root.data() == merged.root.data() and not _repeats_a_key(joined.root):
            return content
    return merged.file.text.encode()


def _decoded(content: bytes, kind: type[T], path: Path) -> T:
    try:
        data = msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refused("merge_conflict", f"One side is not a file of this program's ({error}).") from None
    require_known_format(data.format, path)
    return data


def _renumbered(cell: Cell, numbers: Mapping[int, int], base: Cell | None) -> Cell:
    """Point what the other side recorded at the new numbers of its ledgers."""
    shared = len(base.versions) if base else 0
    *history, current = (
        structs.replace(version, attempt=numbers[version.attempt])
        if at >= shared and version.attempt and version.attempt in numbers
        else version
        for at, version in enumerate(cell.versions)
    )
    return structs.replace(current, history=tuple(history))


def _merged_cell(base: Cell | None, ours: Cell, theirs: Cell) -> Cell:
    """A correction stands, or else a new value, or else the later change. The rest becomes history."""
    shared = len(base.versions) if base else 0

    def rank(cell: Cell) -> tuple[bool, bool, bool, str]:
        is_new = len(cell.history) >= shared
        return (
            is_new and cell.status == "corrected",
            is_new and cell.status != "open",
            is_new,
            cell.recorded_at,
        )

    other, kept = sorted((theirs, ours), key=rank)
    if other.claim == kept.claim and len(other.history) == len(kept.history):
        if len(kept.history) < shared:  # Neither side recorded it anew, so what each noted holds.
            kept = structs.replace(kept, verdict=kept.verdict or other.verdict)
            for doubt in other.doubts:
                kept = kept if base and doubt in base.doubts else kept.with_doubt(doubt)
        return structs.replace(kept, confirmed_at=max(kept.confirmed_at, other.confirmed_at))
    # `set --undo` goes back one step, so a correction has the other side's value just before it.
    history = (*kept.history, *other.versions[shared:])
    return structs.replace(kept, history=history)


def _apply(ours: YamlDocument, at: KeyPath, base: Node | None, theirs: Node) -> None:
    node = ours.root.at(at)
    if theirs.data() in (node.data(), base.data() if base else None):
        return
    if node.kind == theirs.kind and theirs.kind in ("mapping", "list"):
        _apply_members(ours, at, base if base and base.kind == theirs.kind else None, theirs)
    elif base and node.data() == base.data():
        ours.put(at, _value(theirs))
    else:
        raise _both_changed(node)


def _apply_members(ours: YamlDocument, at: KeyPath, base: Node | None, theirs: Node) -> None:
    before = {name: member for name, (_, member) in _named(base).items()}
    wanted = {name: member for name, (_, member) in _named(theirs).items()}
    for name in before | wanted:
        old, new, mine = before.get(name), wanted.get(name), _named(ours.root.at(at)).get(name)
        if mine and new:
            _apply(ours, (*at, mine[0]), old, new)
        elif new and not old:
            ours.extend(at, {name: _value(new)} if theirs.kind == "mapping" else [_value(new)])
        elif old and (remaining := mine[1] if mine else new):
            if remaining.data() != old.data():  # One side dropped what the other changed.
                raise _both_changed(remaining)
            if mine:
                ours.remove((*at, mine[0]))


def _named(node: Node | None) -> dict[str, tuple[str | int, Node]]:
    """Return each member with its key or position, under a name that doesn't change when others move."""
    if node is None:
        return {}
    if node.kind == "mapping":
        return {key: (key, member) for key, member in node.members.items()}
    named = {}
    for position, member in node.members.items():
        key = member.spelling(*_NAMING_KEYS)
        name = name_key(member.members[key].text) if key else str(member.data())
        named[f"{name} {position}" if name in named else name] = (position, member)
    return named


def _value(node: Node) -> Any:
    """Return a node's data, with the plain words that are not text kept so."""
    if node.kind == "mapping":
        return {key: _value(member) for key, member in node.members.items()}
    if node.kind == "list":
        return list(map(_value, node.children))
    if node.kind == "alias":
        raise Refused("merge_conflict", f"The other side's line {node.line} has an alias. Merge it by hand.")
    if not node.quote and re.fullmatch(r"true|false|0|[1-9]\d{0,8}", node.text):
        return msgspec.json.decode(node.text)
    return node.data()


def _repeats_a_key(root: Node) -> bool:
    mappings = (node for _, node in root.walk() if node.kind == "mapping")
    return any(2 * len(node.members) != len(node.children) for node in mappings)


def _both_changed(node: Node) -> Refused:
    return Refused(
        "merge_conflict", f"The two sides changed the entry near line {node.line} in different ways."
    )
