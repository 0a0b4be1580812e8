"""catalog.md: what an enumeration found and, from its ledger, what it never reached."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from deepresearch.base.errors import UsageError
from deepresearch.base.files import write_atomic
from deepresearch.base.text import counted
from deepresearch.base.urls import url_key
from deepresearch.gate.terms import spans_of
from deepresearch.report.escape import inline, link
from deepresearch.runs.ledger import Attempt, read_attempts, stored_pages, unreachable_pages
from deepresearch.runs.progress import is_claimed
from deepresearch.runs.run import Run
from deepresearch.tickets.discover.proposals import (
    OWNER,
    Proposals,
    ProposedItem,
    accept,
    pending_items,
    read_proposals,
)
from deepresearch.tickets.kinds import ENUMERATE
from deepresearch.tickets.looked import answered_queries

_MARK = "<!-- deepresearch catalog, format 1 -->"


@dataclass(frozen=True)
class Coverage:
    name: str
    state: str  # reached, partly or missed.
    items: int
    reason: str  # Why it was not reached in full.
    unread: tuple[str, ...]

    @property
    def label(self) -> str:
        return {"reached": "", "partly": "Partly reached: ", "missed": "Not reached: "}[self.state]


@dataclass(frozen=True)
class Catalog:
    file: Path
    items: int
    added: int  # To the outline, by this call.
    categories: list[Coverage]
    missed: list[str]


def write_catalog(run: Run) -> Catalog:
    """Write catalog.md, and add the items that have a quote to the outline."""
    attempts = read_attempts(run, OWNER)
    sweeps = [attempt for attempt in attempts if attempt.budget.goal == ENUMERATE.goal]
    if not sweeps:
        fix = f"Start with `{run.command('discover', '--goal', ENUMERATE.goal)}`."
        raise UsageError("not_enumerated", f"Nothing has been enumerated in this run. {fix}")
    proposals = read_proposals(run)
    items = [item for item in proposals.items if item.evidence]
    coverage = _coverages(proposals, attempts)
    path = run.path("catalog.md")
    if path.exists() and not path.read_bytes().startswith(_MARK.encode()):
        raise UsageError("not_ours", f"{path} was not written by deepresearch. Move it, and try again.")
    write_atomic(path, _markdown(run, items, coverage, sweeps))
    names = {item.name for item in items}
    added = accept(run, [number for number, name in pending_items(run).items() if name in names])
    missed = [category.name for category in coverage if category.state == "missed"]
    return Catalog(path, len(items), len(added), coverage, missed)


def unreached_categories(run: Run) -> tuple[str, ...]:
    """Return the categories that were not reached in full. Those that had the fewest agents come first."""
    attempts = read_attempts(run, OWNER)
    coverage = _coverages(read_proposals(run), attempts)
    names = [category.name for category in coverage if category.state != "reached"]
    return tuple(sorted(names, key=lambda name: sum(name in attempt.budget.fields for attempt in attempts)))


def _coverages(proposals: Proposals, attempts: list[Attempt]) -> list[Coverage]:
    """A page that stands for several categories may name some members of each, and shows no more."""
    stored = stored_pages(attempts)
    queries = [query for attempt in attempts for query in answered_queries(attempt)]

    def page_at(url: str) -> str:
        """Addresses that gave the same text are one page."""
        key = url_key(url)
        return stored[key].source.page if key in stored else key

    listings = Counter(page for category in proposals.categories for page in set(map(page_at, category.urls)))
    coverages = []
    for category in proposals.categories:
        name = category.name
        members = sum(item.category == name for item in proposals.items if item.evidence)
        unread = tuple(url for url in category.urls if url_key(url) not in stored)
        own = [url for url in category.urls if listings[page_at(url)] == 1]
        if own and not unread:
            coverages.append(Coverage(name, "reached", members, "", unread))
            continue
        was_searched = any(spans_of(name, query) for query in queries)
        is_started = members or was_searched or any(url not in unread for url in own)
        reason = _why_not_reached(name, unread, attempts)
        if not own:
            reason = f"No page that lists this category alone was found. {reason}"
        coverages.append(Coverage(name, "partly" if is_started else "missed", members, reason, unread))
    return coverages


def _why_not_reached(name: str, unread: tuple[str, ...], attempts: list[Attempt]) -> str:
    keys = set(map(url_key, unread))
    if failures := [failure for failure in unreachable_pages(attempts) if url_key(failure.url) in keys]:
        return f"Its page could not be read. {failures[0].message}"
    sweeps = [attempt for attempt in attempts if attempt.budget.goal == ENUMERATE.goal]
    covering = [sweep for sweep in sweeps if name in sweep.budget.fields or not sweep.budget.fields]
    if not sweeps:
        return "No agent has looked for it."
    last = (covering or sweeps)[-1]
    limits = last.budget.limits
    if last.fetches >= limits.fetches or (not unread and last.searches >= limits.searches):
        return f"The budget ran out ({last.spent})."
    stopped = "has not finished" if is_claimed(last) else "stopped with budget left"
    return f"The agent {stopped} ({last.spent})."


def _markdown(run: Run, items: list[ProposedItem], coverage: list[Coverage], sweeps: list[Attempt]) -> str:
    whole = sum(category.state == "reached" for category in coverage)
    extent = (
        f"Categories reached in full: {whole} of the {len(coverage)} that the sweep knew of."
        if coverage
        else "The sweep named no categories, so how much it missed is unknown."
    )
    if not any(sweep.searches for sweep in sweeps):
        extent += " No search was made, so other lists and categories may exist."
    spent = "; ".join(sweep.spent for sweep in sweeps)
    blocks = [_MARK, f"# Catalogue: {inline(run.outline.topic)}", "## Coverage"]
    blocks.append(f"{counted(len(items), 'item')}, each with a checked quote. {extent} Spent: {spent}.")
    for category in sorted(coverage, key=lambda category: category.state == "missed"):
        blocks.append(f"## {category.label}{inline(category.name)}")
        if category.reason:
            pages = (
                f" Unread: {', '.join(link(url, url) for url in category.unread)}." if category.unread else ""
            )
            blocks.append(f"{inline(category.reason)}{pages} What is absent here may well exist.")
        members = [item for item in items if item.category == category.name]
        if members or category.state == "reached":
            blocks.append("\n".join(map(_entry, members)) or "Its pages were read, and no item was proposed.")
    if uncategorised := [item for item in items if not item.category]:
        blocks += ["## No category", "\n".join(map(_entry, uncategorised))]
    return "\n\n".join(blocks) + "\n"


def _entry(item: ProposedItem) -> str:
    name = link(item.name, item.url) if item.url else inline(item.name)
    aliases = f" (also {inline(', '.join(item.aliases))})" if item.aliases else ""
    about = f": {inline(item.description)}" if item.description else ""
    quotes = (
        f"  - “{inline(piece.quote)}” {link(piece.title or piece.url, piece.url)}"
        for piece in item.evidence[:3]
    )
    return "\n".join([f"- **{name}**{aliases}{about}", *quotes])
