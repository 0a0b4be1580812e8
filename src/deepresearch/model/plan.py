"""A plan: its items and fields, and what one agent may spend and read for an item."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from functools import cached_property
from typing import Any

from msgspec import Struct, structs

from deepresearch.base.clock import parse_span
from deepresearch.base.errors import Finding, UsageError, did_you_mean
from deepresearch.base.text import digest, one_line
from deepresearch.model.field_types import TYPES

OUTLINE = "outline.yaml"
FIELDS = "fields.yaml"
FIELD_TYPES = tuple(TYPES)
# The limit on a text answer's characters, by detail level.
DETAIL_LEVELS = {"brief": 300, "moderate": 1000, "detailed": 3000}
PRIMARY = "primary"
# What a field's `from` may name, and the type of each value.
FACT_TYPES = {
    "repo.stars": "number",
    "repo.forks": "number",
    "repo.archived": "boolean",
    "repo.pushed": "date",
    "repo.licence": "text",
    "repo.language": "text",
    "repo.release": "version",
    "package.version": "version",
    "package.released": "date",
    "package.licence": "text",
    "package.downloads": "number",
    "package.dependents": "number",
}
_CLAUDE_CODE_MODELS = ("haiku", "sonnet", "opus", "fable")
_SHARD = re.compile(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*")


@dataclass(frozen=True)
class Field:
    name: str
    description: str = ""
    category: str = ""
    type: str = "text"
    unit: str = ""
    options: tuple[str, ...] = ()
    required: bool = False
    detail_level: str = "moderate"
    judgement: bool = False
    sources: tuple[str, ...] = ()  # Sites, where PRIMARY stands for the item's own. Empty allows any.
    module: str = ""
    max_age: str = ""  # A span that `clock.parse_span` reads.
    fact: str = ""  # The plan's `from`: a key of FACT_TYPES, which the program looks up with no agent.
    label: str = ""  # Its heading in reports.
    described_by_label: bool = False  # It has no description of its own, so agents are given the label.
    manual: bool = False  # The user's own column, which no agent sees or fills.
    needs_unit: bool = False  # Set by a module's rule: a price must say what it is per.
    line: int | None = field(default=None, compare=False)

    @cached_property
    def definition(self) -> str:
        """A digest of what the field asks. Cells keep it, so the parts and their order are a file format."""
        return self._digest_with("" if self.described_by_label else self.description)

    @cached_property
    def full_definition(self) -> str:
        """The same, counting a label that stands in for the description, as the first release did."""
        return self._digest_with(self.description)

    def _digest_with(self, description: str) -> str:
        asked = [
            one_line(description),
            self.type,
            self.unit,
            sorted(self.options),
            self.judgement,
            sorted(self.sources),
        ]
        if self.fact:
            asked.append(self.fact)
        return digest(json.dumps(asked), 12)


@dataclass(frozen=True)
class Item:
    id: str  # Safe as a file name everywhere, unique whatever the case, and never starting with "_" or ".".
    name: str
    description: str = ""
    url: str = ""
    sites: tuple[str, ...] = ()
    category: str = ""
    aliases: tuple[str, ...] = ()
    repo: str = ""  # As written: OWNER/NAME on GitHub, or a repository's address.
    package: str = ""  # A package URL, such as pkg:pypi/httpx.
    line: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Models:
    """Each role's model, as the host names it. Empty means the session's own, or the host's default."""

    research: str = ""  # Also for the scout and other discover tickets.
    review: str = ""  # Also for the summary.
    redo: str = ""  # For cells that failed review.


def model_on(host: str, model: str) -> str | None:
    """Return the model to ask a host for. Claude Code's short names mean nothing to the others."""
    is_foreign = host not in ("", "claude") and model.lower() in _CLAUDE_CODE_MODELS
    return None if is_foreign else model or None


@dataclass(frozen=True)
class Execution:
    depth: str = "standard"
    searches: int | None = None
    fetches: int | None = None
    batch_size: int = 4
    items_per_agent: int = 1
    modules: tuple[str, ...] = ()
    time_range: str = ""
    search: str = "providers"  # Or "host": the agent uses its host's web search and reports the results.
    recall: bool = True  # Whether briefs list what other runs read about an item.
    # Whether a second reader confirms each cell without being asked. None in a plan from before blind review.
    review: bool | None = None
    models: Models = Models()
    screen: bool = False  # Whether must-haves come first, and an item that fails one gets no more work.
    find: int | None = None  # Screen, and stop once this many items have passed.
    # Agents that a session launches in one turn. It follows `batch_size` where the plan sets that.
    session_batch: int = field(default=20, compare=False)


@dataclass(frozen=True)
class Criterion:
    """One line of an outline's `criteria`, such as `price <= 30 USD per month` under `must`."""

    kind: str  # must, nice or avoid.
    condition: str
    line: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Preference:
    """One entry of `criteria.prefer`: a field and its best end, or else a condition."""

    weight: float = 1
    field_name: str = ""
    best: str = ""  # low or high.
    condition: str = ""
    line: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Outline:
    topic: str
    items: tuple[Item, ...] = ()
    execution: Execution = Execution()
    purpose: str = ""
    created: str = ""
    question: str = ""  # Set where the run answers one question and its items are the sub-questions.
    parent: str = ""  # The run whose lead this one follows.
    columns: tuple[str, ...] = ()  # The fields of the report's first table.
    criteria: tuple[Criterion, ...] = ()
    preferences: tuple[Preference, ...] = ()
    documents: tuple[str, ...] = ()  # Folders of the user's own files, relative to the project.
    findings: tuple[Finding, ...] = field(default=(), compare=False)  # Problems that didn't stop the reading.

    @property
    def must_haves(self) -> tuple[Criterion, ...]:
        """The criteria that an item can fail."""
        return tuple(criterion for criterion in self.criteria if criterion.kind != "nice")

    @property
    def is_screened(self) -> bool:
        return bool(self.must_haves and (self.execution.screen or self.execution.find))

    def item(self, wanted: str) -> Item:
        """Find an item by its id or its name."""
        key = wanted.strip().casefold()
        matches = (
            [item for item in self.items if item.name == wanted]
            or [item for item in self.items if item.id == wanted]
            or [item for item in self.items if key in (item.name.casefold(), item.id.casefold())]
        )
        if len(matches) > 1:
            ids = ", ".join(item.id for item in matches)
            raise UsageError("ambiguous_item", f'Several items are called "{wanted}". Give an id: {ids}.')
        if not matches:
            hint = did_you_mean(wanted, (item.name for item in self.items)) or " See outline.yaml."
            raise UsageError("unknown_item", f'There is no item "{wanted}".{hint}')
        return matches[0]


@dataclass(frozen=True)
class FieldSet:
    fields: tuple[Field, ...] = ()
    findings: tuple[Finding, ...] = field(default=(), compare=False)  # Problems that didn't stop the reading.
    # By item id, the answers that another tool's model wrote into the fields file.
    answers: dict[str, dict[str, Any]] = field(default_factory=dict, compare=False)

    def field(self, wanted: str) -> Field:
        key = wanted.strip().casefold()
        matches = [field for field in self.fields if field.name == wanted] or [
            field for field in self.fields if field.name.casefold() == key
        ]
        if not matches:
            hint = did_you_mean(wanted, (field.name for field in self.fields)) or " See fields.yaml."
            raise UsageError("unknown_field", f'There is no field "{wanted}".{hint}')
        return matches[0]

    def research_field(self, wanted: str) -> Field:
        """Find a field that agents may work on."""
        found = self.field(wanted)
        if found.manual:
            problem = f'"{found.name}" is your own column, which is never researched.'
            raise UsageError("manual_field", f'{problem} Fill it with `set`, or delete its "manual: true".')
        return found


class Access(StrEnum):
    """What a ticket's agent may read. Ledgers keep the values."""

    WEB = "web"
    DOCUMENTS = "documents"
    BOTH = "both"

    @property
    def has_web(self) -> bool:
        return self is not Access.DOCUMENTS

    @property
    def has_documents(self) -> bool:
        return self is not Access.WEB


class Limits(Struct, frozen=True):
    depth: str
    searches: int
    fetches: int
    link_depth: int
    modules: int

    def exceeds(self, other: Limits) -> bool:
        return self.searches > other.searches or self.fetches > other.fetches


DEPTHS = {
    "quick": Limits("quick", searches=3, fetches=4, link_depth=1, modules=1),
    "standard": Limits("standard", searches=8, fetches=12, link_depth=1, modules=2),
    "deep": Limits("deep", searches=20, fetches=30, link_depth=2, modules=3),
}
# How many times a question's sub-questions are chosen: once at the start, and then from the findings.
QUESTION_ROUNDS = {"quick": 1, "standard": 2, "deep": 4}


def limits_for(
    execution: Execution, depth: str | None = None, searches: int | None = None, fetches: int | None = None
) -> Limits:
    """Explicit numbers win, then the named depth, then the outline, then the default."""
    level = (depth or execution.depth).strip().lower()
    if level not in DEPTHS:
        raise UsageError("unknown_depth", f'There is no depth "{level}". Use {", ".join(DEPTHS)}.')
    limits = DEPTHS[level]
    if not depth:
        limits = _with_counts(limits, execution.searches, execution.fetches)
    return _with_counts(limits, searches, fetches)


def _with_counts(limits: Limits, searches: int | None, fetches: int | None) -> Limits:
    return structs.replace(
        limits,
        searches=limits.searches if searches is None else searches,
        fetches=limits.fetches if fetches is None else fetches,
    )


def shortest_max_age(fields: Iterable[Field]) -> timedelta | None:
    """A cached page must be young enough for the most demanding field."""
    return min((parse_span(field.max_age) for field in fields if field.max_age), default=None)


def parse_shard(text: str) -> tuple[int, int]:
    """Read `K/N`, the Kth of N shards, counted from 1."""
    match = _SHARD.fullmatch(text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        fix = "Write K/N with K from 1 to N, such as 2/4."
        raise UsageError("bad_shard", f'"{one_line(text, 40)}" is not a shard. {fix}')
    return int(match[1]), int(match[2])


def in_shard(item: Item, shard: int, shard_count: int) -> bool:
    """Go by a digest of the id, so that adding, moving or renaming an item moves no other."""
    return int(digest(item.id, 16), 16) % shard_count == shard - 1
