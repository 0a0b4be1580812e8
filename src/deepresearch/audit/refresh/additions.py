"""For one item's cells: which pages to watch, and what was added to them since each cell was last checked."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from deepresearch.audit.refresh.added_lines import AddedLine, added_lines, line_digests
from deepresearch.audit.refresh.refetch import PageKey, Refetched, page_key
from deepresearch.audit.refresh.relevance import FieldMatcher
from deepresearch.base.text import one_line
from deepresearch.base.urls import url_key
from deepresearch.gate.owners import mentions
from deepresearch.model.cell import UNANSWERED, Cell, Source
from deepresearch.model.plan import Field, Item
from deepresearch.runs.ledger import Attempt, AttemptKind, Fetched, Lines
from deepresearch.runs.progress import ItemProgress
from deepresearch.runs.run import Run
from deepresearch.tickets.page_store import intact_text, open_page

_MAX_LINES_SHOWN = 5


def watched_pages(progress: ItemProgress, cell: Cell) -> Iterator[Source]:
    """Yield the pages that could speak against a cell which has no quote of an agent's to check."""
    if cell.status == "corrected":
        answered = (earlier for earlier in reversed(cell.history) if earlier.all_evidence)
        yield from next(answered, cell).all_evidence
        yield from cell.all_evidence
    elif cell.status in UNANSWERED:
        for attempt in progress.attempts:
            if attempt.number == cell.attempt:
                yield from (event.source for event in attempt.of(Fetched))


class Additions:
    """Compares an item's new copies with those in its ledgers, as they stood before this refresh."""

    def __init__(
        self, run: Run, item: Item, attempts: Sequence[Attempt], pages: Mapping[PageKey, Refetched]
    ) -> None:
        self._run, self._item, self._attempts, self._pages = run, item, attempts, pages
        self._digests = {event.page: event.digests for attempt in attempts for event in attempt.of(Lines)}
        self._copies: dict[PageKey, list[tuple[Attempt, Fetched]]] = defaultdict(list)
        for attempt in attempts:
            # A lookup's copy of a repository has no README, which would then look added.
            for event in attempt.of(Fetched) if attempt.budget.kind != AttemptKind.LOOKUP else ():
                address, kind = page_key(event.source)
                for name in {address, url_key(event.url)}:
                    self._copies[name, kind].append((attempt, event))
        self._compared: dict[tuple[PageKey, str], list[AddedLine]] = {}
        self.changed: dict[str, dict[str, None]] = {}  # By address, the lines worth reporting.
        self.not_compared: set[str] = set()  # The addresses with no earlier copy to go by.

    def new_digests(self) -> Iterator[Lines]:
        """Yield what the ledger lacks for a later refresh in a clone without pages."""
        copies = {page.copy.page: page.copy for page in self._pages.values() if page.copy}
        for name, copy in copies.items():
            if name not in self._digests:
                yield Lines(name, line_digests(intact_text(self._run, copy) or ""))

    def about(self, field: Field, cell: Cell) -> str | None:
        """Quote the added lines that bear on a cell, or return None if there are none."""
        item = self._item
        matcher = FieldMatcher(field, cell, (item.name, *item.aliases, self._run.outline.topic))
        sentences = []
        for key, page in self._pages.items():
            url, shown = page.cited.url, []
            for line in self._added(key, page, field, cell):
                bears = matcher.bears(line) and not self._is_about_another_item(line)
                if bears or not line.may_be_menu:
                    self.changed.setdefault(url, {})[line.text] = None
                if bears and (page.cited.rung != "document" or self._saw_documents(cell)):
                    shown.append(f'"{one_line(line.text, 200)}"')
            if shown:
                more = len(shown) - _MAX_LINES_SHOWN
                quoted = "; ".join(shown[:_MAX_LINES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
                sentences.append(f"{one_line(url, 200)} now also says: {quoted}")
        return " ".join(sentences) or None

    def _added(self, key: PageKey, page: Refetched, field: Field, cell: Cell) -> list[AddedLine]:
        old = self._last_seen(key, field, cell)
        if not old or not page.copy or old.page == page.copy.page:
            return []
        if (key, old.page) not in self._compared:
            self._compared[key, old.page] = self._compare(old, page, page.copy)
        return self._compared[key, old.page]

    def _compare(self, old: Source, page: Refetched, copy: Source) -> list[AddedLine]:
        old_text, new = intact_text(self._run, old), open_page(self._run, copy)
        digests = self._digests.get(old.page) if old_text is None else line_digests(old_text)
        # Reading a page better, or in a browser, adds nothing to it. So like is compared with like.
        is_alike = old.rung in (copy.rung, "wayback") and (
            old.extraction == copy.extraction or old.rung == "api"
        )
        if new and not is_alike:
            has_same_reading = page.earlier_text and old.extraction == 1 and old.rung in ("http", "document")
            new = structs.replace(new, text=page.earlier_text, main=()) if has_same_reading else None
        if digests is None or not new:
            self.not_compared.add(page.cited.url)
            return []
        return added_lines(digests, new)

    def _last_seen(self, key: PageKey, field: Field, cell: Cell) -> Source | None:
        """Return the newest copy that the cell's author could read, or that a refresh of it compared."""
        copies = self._copies[key]
        for attempt, event in reversed(copies):
            budget = attempt.budget
            is_earlier = attempt.number <= cell.attempt if cell.attempt else event.at <= cell.recorded_at
            was_refreshed = budget.kind == AttemptKind.REFRESH and field.name in (
                budget.fields or [field.name]
            )
            if is_earlier or was_refreshed:
                return event.source
        return copies[0][1].source if copies else None

    def _saw_documents(self, cell: Cell) -> bool:
        """Words from the user's documents must not go on a cell that an agent on the web is told about."""
        return cell.status == "corrected" or any(
            attempt.number == cell.attempt and attempt.budget.sees.has_documents for attempt in self._attempts
        )

    def _is_about_another_item(self, line: AddedLine) -> bool:
        """Several items may cite one page. The line's own names decide, or else those of its heading."""
        for text in (line.text, line.heading):
            folded = text.casefold()
            spelt = [
                item
                for item in self._run.items
                if any(name.casefold() in folded for name in (item.name, *item.aliases))
            ]
            named = mentions(text, spelt)
            if any(item == self._item for _, item in named):
                return False
            # "Imports from Birch" on Acme's page is about Acme, so the other name must come first.
            if any(not re.search(r"\w", text[:start]) for (start, _), _ in named):
                return True
        return False
