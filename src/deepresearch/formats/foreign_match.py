"""Telling which item a file is about, from its name and the names inside it."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from deepresearch.base.text import letters_key
from deepresearch.base.words import UNSPACED
from deepresearch.formats.ids import item_id
from deepresearch.model.plan import Item

_NAME_KEYS = ("name", "item", "itemname", "名称")
_MAX_CANDIDATES = 50  # Words that more items share than this tell nothing, and comparing them is slow.


class ItemMatch(NamedTuple):
    rank: int  # Lower is surer.
    item: Item


class ItemMatcher:
    """A file's match depends on the items and on that file alone, so importing one never moves another."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._index: dict[tuple[str, str], set[Item]] = defaultdict(set)
        self._words = {item: words(item.name) for item in items}
        for item in items:
            keys = [("id", item.id), ("id letters", letters_key(item.id))]
            keys += [("word", word) for word in self._words[item]]
            keys += [("code", _code(item.id))] if item.id != item_id(item.name) else []
            keys += [("within", letters_key(name)) for name in _other_names(item.name)]
            for name in (item.name, *item.aliases):
                keys += [("name", name), ("slug", re.sub(r"[^\w-]", "", name.replace(" ", "_")))]
                keys += [("letters", letters_key(name)), ("spelt", letters_key(_spelt_out(name)))]
                keys += [("main", _main_part(name))]
            for key in keys:
                self._index[key].add(item)

    def match(self, stem: str, data: dict[str, Any]) -> ItemMatch | None:
        names, ids = _inner_names(data)
        short = re.sub(r"^\d{1,3}[_. -]+|[_. -](results?|research|data)$", "", stem, flags=re.IGNORECASE)
        inner = [
            self._find("id", ids),
            self._find("name", names),
            self._find("spelt", (letters_key(_spelt_out(name)) for name in names)),
        ]
        coded = self._led_by_id(stem) or self._led_by_id(short)
        # The first clue that fits any item gives the candidates.
        clues = [
            self._find("letters", [letters_key(stem)]),
            self._find("id letters", [letters_key(stem)]),
            *inner,
            self._find("id letters", map(letters_key, names)),
            self._find("spelt", [letters_key(_spelt_out(stem)), letters_key(short)]),
            self._find("id letters", [letters_key(short)]),
            coded,
            self._find("main", [_main_part(short)]) or self._same_subject(names[0] if names else ""),
        ]
        rank, candidates = next(((n, items) for n, items in enumerate(clues) if items), (len(clues), set()))
        candidates = candidates or self._close(short) or self._close(names[0] if names else "")
        candidates = candidates or self._find("within", map(letters_key, [short, *names[:1]]))
        candidates = candidates or self._find("name", [] if names else _openings(data))
        if rank == 0 and not self._find("slug", [stem]) & candidates:
            rank = 1
        exact = self._find("id", [stem]), self._find("name", [stem, stem.replace("_", " ")])
        for clue in (*inner, *exact, coded):
            if len(candidates) > 1:
                candidates = candidates & clue or candidates
        if len(candidates) > 1:  # One item's name outranks another's alias.
            candidates = {item for item in candidates if letters_key(item.name) == letters_key(stem)}
        return ItemMatch(rank, next(iter(candidates))) if len(candidates) == 1 else None

    def _find(self, kind: str, texts: Iterable[str]) -> set[Item]:
        """Return the items that the first known text stands for."""
        for text in texts:
            if (kind, text) in self._index:
                return self._index[kind, text]
        return set()

    def _same_subject(self, name: str) -> set[Item]:
        """Return the items with this main part, but not `Acme — pricing` for `Acme — security`."""
        subtitle = _subtitle(name)
        subtitles = {item: _subtitle(item.name) for item in self._find("main", [_main_part(name)])}
        return {item for item, other in subtitles.items() if not subtitle or not other or subtitle & other}

    def _led_by_id(self, stem: str) -> set[Item]:
        """Return the items whose own id starts a file's name. A wordy id may start another thing's name."""
        for end in reversed([gap.start() for gap in re.finditer(r"[_ -]|$", stem)]):
            if items := self._find("code", [_code(stem[:end])]):
                numbered = re.fullmatch(r"(item[_ -]?)?[a-z]{0,3}[_ .-]?[\d_.-]+", stem[:end], re.IGNORECASE)
                return {item for item in items if numbered or words(stem[end:]) <= self._words[item]}
        return set()

    def _close(self, name: str) -> set[Item]:
        """Return the items whose names this one shortens, reorders or slightly rewords."""
        wanted = words(name)
        sharing = [self._index.get(("word", word), set()) for word in wanted]
        near = {item for items in sharing if len(items) <= _MAX_CANDIDATES for item in items}
        if whole := {item for item in near if wanted <= self._words[item]}:
            # One word must be the one that the name starts with: summary.json isn't "Pricing summary".
            if len(wanted) == 1 and not any(wanted <= words(item.name.split()[0]) for item in whole):
                return set()
            return {item for item in whole if wanted == self._words[item]} or whole
        shared = {item: len(wanted & self._words[item]) for item in near}
        best = max(shared.values(), default=0)
        leaders = {item for item in near if 2 * shared[item] > best}
        if best < 3 or 3 * best < 2 * len(wanted) or len(leaders) > 1:
            return set()
        # Another number, or one word in place of another (Lite for Pro), names a different thing.
        known = self._words[next(iter(leaders))]
        differs = len(known - wanted) < 2 or any(word[0].isdigit() for word in wanted - known)
        return set() if differs else leaders


def words(text: str) -> frozenset[str]:
    """Return a name's words. Chinese and Japanese, having no spaces, give each pair of characters."""
    text = _spelt_out(unicodedata.normalize("NFKC", text[:300])).casefold()
    spaced = re.findall(rf"\d+(?:[._]\d+)*|[^\W\d_{UNSPACED}]+", text)
    pairs = re.findall(f"(?=([{UNSPACED}]{{2}}))", text)
    return frozenset([*(word.replace("_", ".").removesuffix("s") or word for word in spaced), *pairs])


def _spelt_out(text: str) -> str:
    text = re.sub("plusplus|(?<=(?<![a-z])c)pp(?![a-z])", "++", text, flags=re.IGNORECASE)
    return text.replace("+", " plus ").replace("#", " sharp ")


def _main_part(name: str) -> str:
    """Return a name without what follows it in brackets or after a dash."""
    return letters_key(_spelt_out(re.split(r"[(（]|\s[—–-]\s", name)[0]))


def _subtitle(name: str) -> frozenset[str]:
    return words(" ".join(re.split(r"\s[—–-]\s", name)[1:]))


def _other_names(name: str) -> list[str]:
    """Return the names within a name: `AWS` in `Amazon Web Services (AWS)`, `DingTalk` in `钉钉 DingTalk`."""
    bracketed = [part for part in re.findall(r"[(（]([^()（）]{2,80})[)）]", name) if not part.islower()]
    scripts = re.fullmatch(rf"([{UNSPACED}]+)\W+([ -~]+)|([ -~]+?) ([{UNSPACED}]+)", name[:300])
    by_script = [part for part in scripts.groups() if part] if scripts else []
    return [*bracketed, *by_script]


def _code(text: str) -> str:
    """Return one spelling for `A-01`, `a_1` and `item_A1`."""
    parts = re.findall(r"\d+|[^\W\d_]+", text.casefold())
    return " ".join(part.lstrip("0") or "0" for part in parts).removeprefix("item ")


def _openings(data: dict[str, Any]) -> list[str]:
    """Return what a result opens with: its first value, or the one key that wraps it."""
    key, value = next(iter(data.items()), ("", None))
    if isinstance(value, str):
        return [value.strip()]
    return [key] if len(data) == 1 else []


def _inner_names(data: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Return the names, likeliest first, and the ids that a result gives itself.

    They are at its top or else, where it is nested by category, in the first category that has any.
    """
    for level in (data, *(value for value in data.values() if isinstance(value, dict))):
        texts = {
            letters_key(k): str(v).strip() for k, v in level.items() if type(v) in (str, int) and v != ""
        }
        keys = [*_NAME_KEYS, *(key for key in texts if key.endswith(("name", "名称"))), "title"]
        names = [texts[key] for key in keys if key in texts]
        ids = [texts[key] for key in ("id", "itemid") if key in texts]
        if names or ids:
            return names, ids
    return [], []
