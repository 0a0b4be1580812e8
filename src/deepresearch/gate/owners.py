"""Which item of the plan a place on a page is about."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from urllib.parse import unquote

from msgspec import Struct

from deepresearch.base.urls import covers, host_of, path_of
from deepresearch.gate.places import Place
from deepresearch.gate.quotes import Span
from deepresearch.gate.terms import key_terms, spans_of, terms
from deepresearch.model.cell import Evidence
from deepresearch.model.plan import Item
from deepresearch.model.sites import own_sites

# A name that opens a clause is its subject, unlike the one in "faster than Acme".
_OPENS_CLAUSE = re.compile(r"(?:^|[\n.,;:(] ?|\b(?:while|whereas|but|and|that) )(?:the )?\Z", re.IGNORECASE)
_COMPARED_WITH = re.compile(r"\b(?:unlike|than|instead of|compared (?:to|with)|(?:it|them) over) \Z", re.I)
_TITLE_BREAK = re.compile(r" [-–—|·] |: |/")


class ItemIndex(Struct, frozen=True):
    """A plan's items, with what points to each worked out once, so that a long plan is quick to search."""

    items: tuple[Item, ...] = ()
    # Each with its item's position.
    names: tuple[tuple[str, int], ...] = ()
    addresses: tuple[tuple[str, int], ...] = ()  # Hosts and packages.

    @classmethod
    def of(cls, items: Sequence[Item]) -> ItemIndex:
        names, addresses = [], []
        for at, item in enumerate(items):
            names += [("".join(terms(name)), at) for name in (item.name, *item.aliases)]
            hosts = [site.partition("/")[0] for site in _addresses_of(item)]
            addresses += [(address, at) for address in (*hosts, *filter(None, [item.package]))]
        return cls(tuple(items), tuple(names), tuple(addresses))

    def others_near(self, evidence: Sequence[Evidence], own: Item) -> list[Item]:
        """Return the few other items that may own any of this evidence."""
        texts = (f"{piece.context} {piece.heading} {piece.title} {unquote(piece.url)}" for piece in evidence)
        joined = "".join(terms(" ".join(texts)))
        near = {at for name, at in self.names if name in joined}
        for piece in evidence:
            where = f"{host_of(piece.url)} {piece.purl}"
            hosted = {self.items[at]: at for address, at in self.addresses if address in where}
            if others := [item for item in hosted if item.id != own.id]:
                near.update(hosted[item] for item in _owners_of_address(piece, others))
        return [self.items[at] for at in sorted(near) if self.items[at].id != own.id]


def other_owner(place: Place, item: Item, others: Sequence[Item]) -> tuple[str, Item] | None:
    """Return the nearest thing that gives a place to another item, such as "column", and that item."""
    for what, owners in _owners(place, item, [item, *others]) if others else ():
        if owners:
            return None if item in owners else (what, owners[0])
    return None


def is_only_compared(place: Place, item: Item) -> bool:
    """Return whether a sentence names an item only to set something else against it."""
    context = place.evidence.context
    starts = [span[0] for span, _ in mentions(context, [item])]
    return bool(starts) and all(_COMPARED_WITH.search(context, max(at - 20, 0), at) for at in starts)


def _owners(place: Place, item: Item, items: Sequence[Item]) -> Iterator[tuple[str, list[Item]]]:
    """Yield who is named by each thing around a place, from the nearest to the farthest."""
    evidence = place.evidence
    if place.row:
        column, row = (_named_by_label(label, items) for label in place.labels)
        yield "column" if column else "row", column + row
    else:
        yield "sentence", _subjects(place, items)
    if mentions(evidence.context if not place.row else " ".join(place.labels), [item]):
        yield "sentence", [item]
    for heading in reversed(place.headings):
        yield "section", _named_by_label(heading, items)
    by_address = _owners_of_address(evidence, items)
    if len(by_address) == 1:
        yield "page", by_address
    for label in (unquote(path_of(evidence.url)), evidence.title):
        yield "page", [owner for part in _TITLE_BREAK.split(label) for owner in _named_by_label(part, items)]
    yield "page", by_address


def mentions(text: str, items: Sequence[Item]) -> list[tuple[Span, Item]]:
    """Return each name in a text, in order. "Acme Cloud" is no mention of an item called Acme."""
    found = [
        (span, item) for item in items for name in (item.name, *item.aliases) for span in spans_of(name, text)
    ]
    longest = [
        (span, item)
        for span, item in found
        if not any(other != span and other[0] <= span[0] and span[1] <= other[1] for other, _ in found)
    ]
    return sorted(longest, key=lambda mention: mention[0])


def _named_by_label(label: str, items: Sequence[Item]) -> list[Item]:
    """A label has to be mostly names: "Requests per second" is not about an item called requests."""
    named = mentions(label, items)
    names = key_terms(" ".join(label[slice(*span)] for span, _ in named))
    is_about_them = len(key_terms(label) - names) <= 1 and not re.search(r"\b(?:per|from|with|to)\b", label)
    return [item for _, item in named] if is_about_them else []


def _subjects(place: Place, items: Sequence[Item]) -> list[Item]:
    context, (start, end) = place.evidence.context, place.span
    subjects = [
        (at, item)
        for (at, after), item in mentions(context, items)
        if _OPENS_CLAUSE.search(context, max(at - 20, 0), at)
        and (at < end if place.is_whole_quote else after <= start)
        # "Requests are retried" is not about an item called requests.
        and not (item.name.islower() and context[at].isupper() and item.name.endswith("s"))
    ]
    if place.is_whole_quote:
        return [item for at, item in subjects if at >= start] or [item for _, item in subjects[-1:]]
    # In "Acme and Bolt cost $5", both are the subject.
    return [
        item for at, item in subjects if at == subjects[-1][0] or _is_listed(context[at : subjects[-1][0]])
    ]


def _is_listed(text: str) -> bool:
    return bool(re.fullmatch(r"(?:[^\s,]+(?: [A-Z\d][^\s,]*)*(?:, and |, | and ))++", text))


@lru_cache(maxsize=4096)
def _addresses_of(item: Item) -> tuple[str, ...]:
    return (*own_sites(item), *([host_of(item.url) + path_of(item.url)] if item.url else []))


def _owners_of_address(evidence: Evidence, items: Sequence[Item]) -> list[Item]:
    """Return the items whose own addresses come closest to a page's."""
    host = host_of(evidence.url)

    def closeness(item: Item) -> int:
        if item.package and evidence.purl.partition("@")[0] == item.package:
            return len(evidence.url) + 1
        near = (site for site in _addresses_of(item) if site.partition("/")[0] in host)
        return max((len(site) for site in near if covers(site, evidence.url)), default=0)

    scores = [closeness(item) for item in items]
    best = max(scores)
    return [item for item, score in zip(items, scores, strict=True) if best and score == best]
