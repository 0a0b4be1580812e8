"""proposals.json: what discover agents suggested, and moving the chosen proposals into the plan."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
from msgspec import Struct

from deepresearch.base.errors import UsageError
from deepresearch.base.files import write_atomic
from deepresearch.base.json_files import FORMAT, read_json, readable_json
from deepresearch.base.text import letters_key
from deepresearch.base.urls import url_key
from deepresearch.model.cell import Evidence
from deepresearch.model.plan import Item
from deepresearch.runs.edit import add_fields, add_items, update_item
from deepresearch.runs.run import Run
from deepresearch.runs.size import planned_columns

_FILE = "proposals.json"
OWNER = "_discover"


class ProposedItem(Struct, omit_defaults=True):
    name: str
    description: str = ""
    url: str = ""
    sites: tuple[str, ...] = ()
    category: str = ""
    aliases: tuple[str, ...] = ()
    repo: str = ""
    package: str = ""
    evidence: tuple[Evidence, ...] = ()

    def shares_a_name(self, other: ProposedItem | Item) -> bool:
        mine = {proposal_key(name) for name in (self.name, *self.aliases)}
        return any(proposal_key(name) in mine for name in (other.name, *other.aliases))

    def is_form_of(self, other: ProposedItem) -> bool:
        """Acme and Acme DB with one home page are one. A maker's other products may share it too."""
        shorter, longer = sorted((proposal_key(self.name), proposal_key(other.name)), key=len)
        return bool(self.url) and url_key(self.url) == url_key(other.url) and shorter in longer

    def absorb(self, other: ProposedItem) -> None:
        names = {proposal_key(name): name for name in (other.name, *other.aliases, *self.aliases)}
        self.aliases = tuple(name for key, name in names.items() if key != proposal_key(self.name))
        self.sites = tuple(dict.fromkeys(self.sites + other.sites))
        self.evidence = tuple(dict.fromkeys(self.evidence + other.evidence))
        self.description = self.description or other.description
        self.url = self.url or other.url
        self.repo = self.repo or other.repo
        self.package = self.package or other.package
        self.category = self.category or other.category


class ProposedField(Struct, omit_defaults=True):
    name: str
    description: str
    type: Literal["text", "number", "money", "date", "version", "boolean", "enum", "list", "url"] = "text"
    unit: str = ""
    options: tuple[str, ...] = ()
    category: str = ""


class Category(Struct, omit_defaults=True):
    name: str
    urls: tuple[str, ...] = ()  # The pages that list its members.


class Proposals(Struct):
    format: int
    items: list[ProposedItem] = []
    fields: list[ProposedField] = []
    categories: list[Category] = []

    def merge_item(self, item: ProposedItem, by_home_page: bool) -> None:
        same = [
            known
            for known in self.items
            if item.shares_a_name(known) or (by_home_page and item.is_form_of(known))
        ]
        if not same:
            self.items.append(item)
            return
        # A new alias can show that two earlier entries were one thing.
        for other in (*same[1:], item):
            same[0].absorb(other)
        self.items = [known for known in self.items if not any(known is other for other in same[1:])]

    def merge_field(self, field: ProposedField) -> None:
        if all(proposal_key(known.name) != proposal_key(field.name) for known in self.fields):
            self.fields.append(field)

    def merge_category(self, category: Category) -> str:
        """Add a category or its pages, and return the name that it goes by."""
        for known in self.categories:
            if proposal_key(known.name) == proposal_key(category.name):
                known.urls = tuple(dict.fromkeys(known.urls + category.urls))
                return known.name
        self.categories.append(category)
        return category.name


@dataclass(frozen=True)
class PendingProposal:
    number: int  # Stays the same while others are accepted.
    kind: str  # item, field, or sites: addresses for an item that the plan already has.
    name: str
    keys: dict[str, Any]  # What would be written into the plan.
    item_id: str = ""


def read_proposals(run: Run) -> Proposals:
    fix = "Restore the file from git, or delete it."
    return read_json(run.path(_FILE), Proposals, code="bad_proposals", fix=fix) or Proposals(FORMAT)


def write_proposals(run: Run, proposals: Proposals) -> None:
    """The caller has taken `run.lock(OWNER)`."""
    write_atomic(run.path(_FILE), readable_json(proposals))


def pending(run: Run) -> list[PendingProposal]:
    """Return the proposals that would change the plan."""
    proposals, changes = read_proposals(run), []
    for number, proposed in enumerate(proposals.items, 1):
        known = next((item for item in run.items if proposed.shares_a_name(item)), None)
        if not known:
            changes.append(PendingProposal(number, "item", proposed.name, _keys(proposed)))
        elif keys := _new_sites(proposed, known):
            changes.append(PendingProposal(number, "sites", known.name, keys, known.id))
    planned = {proposal_key(field.name) for field in planned_columns(run)}
    for number, field in enumerate(proposals.fields, len(proposals.items) + 1):
        if proposal_key(field.name) not in planned:
            changes.append(PendingProposal(number, "field", field.name, _keys(field)))
    return changes


def pending_items(run: Run) -> dict[int, str]:
    """Return the names of the proposed items that the plan lacks, by their numbers."""
    return {proposal.number: proposal.name for proposal in pending(run) if proposal.kind == "item"}


def accept(run: Run, numbers: Collection[int] | None) -> list[PendingProposal]:
    """Add the numbered proposals to the plan, or all of them for None."""
    offered = pending(run)
    if unknown := sorted(set(numbers or ()) - {proposal.number for proposal in offered}):
        raise UsageError(
            "unknown_proposal", f"Proposal {unknown[0]} is not on offer. See `{run.command('proposals')}`."
        )
    chosen = [proposal for proposal in offered if numbers is None or proposal.number in numbers]
    for kind, add in (("item", add_items), ("field", add_fields)):
        if entries := [proposal.keys for proposal in chosen if proposal.kind == kind]:
            add(run.reloaded(), entries)
    for proposal in chosen:
        if proposal.kind == "sites":
            current = run.reloaded()
            item = next(item for item in current.items if item.id == proposal.item_id)
            update_item(current, item, **proposal.keys)
    return chosen


def proposal_key(name: str) -> str:
    """Spellings of one name share a key. `+` and `#` count, so that C, C++ and C# don't."""
    return letters_key(name, keep="+#.").rstrip(".") or name


def _keys(proposal: msgspec.Struct) -> dict[str, Any]:
    plain = msgspec.json.decode(msgspec.json.encode(proposal))
    return {key: value for key, value in plain.items() if key != "evidence"}


def _new_sites(proposed: ProposedItem, known: Item) -> dict[str, Any]:
    keys: dict[str, Any] = {
        key: getattr(proposed, key)
        for key in ("url", "repo", "package")
        if getattr(proposed, key) and not getattr(known, key)
    }
    if set(proposed.sites) - set(known.sites):
        keys["sites"] = list(dict.fromkeys(known.sites + proposed.sites))
    return keys
