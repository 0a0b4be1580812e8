"""Adding, changing, renaming and dropping items."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from deepresearch.base.errors import Refused, UsageError
from deepresearch.base.text import name_key
from deepresearch.formats.ids import safe_id
from deepresearch.formats.new_entries import NewEntry, clean_name, item_entry
from deepresearch.model.plan import Item
from deepresearch.runs.edit.citations import rename_in_citations
from deepresearch.runs.edit.draft import PlanDraft, commit, editing
from deepresearch.runs.edit.locations import locate, rename_entry, set_entry_keys, shaped_like
from deepresearch.runs.results import read_result, result_path, write_result
from deepresearch.runs.run import Run


def add_items(run: Run, items: Iterable[Mapping[str, Any]]) -> tuple[Item, ...]:
    """Add all of the items or none, and return them as the plan now has them."""
    with editing(run) as (current, draft):
        added = draft_items(draft, current.items, items)
        commit(draft, current)
    return added


def update_item(run: Run, item: Item, **keys: Any) -> Item:
    """Set keys such as `url` or `sites`. The item keeps its name and its id."""
    with editing(run) as (current, draft):
        position = _position(current, item)
        changes = item_entry({"name": item.name, **keys})
        del changes["name"]
        set_entry_keys(draft.outline, locate(draft.outline, current.items[position]), changes)
        after = _keep_ids(draft, current.items)
        _expect_only(draft, current.items, after, position, current.items[position].name)
        commit(draft, current)
    return after[position]


def rename_item(run: Run, old: str, new: str) -> Item:
    """Rename an item. Its id is written into the outline, so its results and ledgers stay its own."""
    new = clean_name(new, "The item")
    with editing(run) as (current, draft):
        item = current.outline.item(old)
        position = _position(current, item)
        for other in current.items:
            if other is not item and name_key(new) in map(name_key, (other.name, *other.aliases)):
                raise Refused("duplicate_item", f'"{new}" is a duplicate of the item "{other.name}".')
        location = locate(draft.outline, item)
        if location.shape == "record" and location.key.lower() in ("id", "item_id"):
            set_entry_keys(draft.outline, location, {"name": new})
        else:
            rename_entry(draft.outline, location, new)
        after = _keep_ids(draft, current.items)
        _expect_only(draft, current.items, after, position, new)
        draft.refuse_new_problems(current)
        # Another tool's result may be tied to the item by its old name alone, so it is filed by id first.
        with current.lock(item.id):
            result = read_result(current, item)
            if result.cells or result_path(current, item).exists():
                write_result(current, after[position], result)
        draft.save()
        if sum(other.name == item.name for other in current.items) == 1:
            rename_in_citations(current, item=(item.name, new))
    return after[position]


def drop_item(run: Run, name: str) -> Item:
    """Take an item out of the outline. Its result and its ledgers stay on disk."""
    with editing(run) as (current, draft):
        item = current.outline.item(name)
        kept = tuple(other for other in current.items if other is not item)
        draft.outline.remove(locate(draft.outline, item).path)
        if _keep_ids(draft, kept) != kept:
            raise draft.outline.refusal(item.line)
        commit(draft, current)
    return item


def draft_items(
    draft: PlanDraft, before: Sequence[Item], items: Iterable[Mapping[str, Any]]
) -> tuple[Item, ...]:
    entries = [item_entry(item) for item in items]
    if not entries:
        return ()
    _refuse_duplicates(before, entries)
    document = draft.outline
    if before:
        neighbour = locate(document, before[-1])
        document.extend(neighbour.parent, shaped_like(document, neighbour, entries))
    elif key := document.root.spelling("items"):
        document.extend((key,), entries)
    else:
        document.put(("items",), entries)
    after = draft.read_outline().items
    if [item.name for item in after] != [item.name for item in before] + [entry["name"] for entry in entries]:
        raise document.refusal()
    return _keep_ids(draft, before)[len(before) :]


def _refuse_duplicates(before: Sequence[Item], entries: Sequence[NewEntry]) -> None:
    owners: dict[str, str] = {
        name_key(name): item.name for item in before for name in (*item.aliases, item.name)
    }
    ids = {item.id.casefold(): item.name for item in before}
    for entry in entries:
        names = [entry["name"], *entry.get("aliases", ())]
        if "id" in entry:
            entry["id"] = safe_id(entry["id"])
            if owner := ids.get(entry["id"].casefold()):
                problem = f'The id "{entry["id"]}" belongs to "{owner}". Choose another.'
                raise Refused("duplicate_item", f"{problem} Nothing was changed.")
            ids[entry["id"].casefold()] = entry["name"]
        elif clash := next((name for name in names if name_key(name) in owners), None):
            problem = f'"{clash}" is a duplicate of the item "{owners[name_key(clash)]}".'
            fix = "If it is another thing, give it an id of its own (--id). Nothing was changed."
            raise Refused("duplicate_item", f"{problem} {fix}")
        owners |= {name_key(name): entry["name"] for name in names}


def _keep_ids(draft: PlanDraft, kept: Sequence[Item]) -> tuple[Item, ...]:
    """Write down each id that the edit would change, since results are found by it. Return the items."""
    for _ in range(3):
        items = draft.read_outline().items
        moved = [(now, was) for now, was in zip(items, kept, strict=False) if now.id != was.id]
        if not moved and len(items) >= len(kept):
            return items
        for now, was in reversed(moved):  # From the bottom, so that the lines above stay true.
            set_entry_keys(draft.outline, locate(draft.outline, now), {"id": was.id})
    raise draft.outline.refusal()


def _position(run: Run, item: Item) -> int:
    for position, other in enumerate(run.items):
        if other.id == item.id:
            return position
    raise UsageError("unknown_item", f'The item "{item.name}" is no longer in the outline.')


def _expect_only(
    draft: PlanDraft, before: Sequence[Item], after: Sequence[Item], position: int, name: str
) -> None:
    """Refuse unless the item at this position has the name, and every other item is as it was."""
    others_changed = [*before[:position], *before[position + 1 :]] != [
        *after[:position],
        *after[position + 1 :],
    ]
    if others_changed or after[position].name != name:
        raise draft.outline.refusal(before[position].line)
