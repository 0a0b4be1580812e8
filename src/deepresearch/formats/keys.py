"""One mapping of a plan or a module, read by key. Any usual spelling is taken, and errors are findings."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

from yaml import MappingNode, Node

from deepresearch.base.errors import Finding, did_you_mean
from deepresearch.base.json_files import require_known_format
from deepresearch.base.text import name_key, one_line, printable
from deepresearch.base.urls import is_plain_word, is_site
from deepresearch.formats.yaml_file import Pair, children, is_blank, is_collection, line_of, pairs, text_of
from deepresearch.model.plan import PRIMARY

SWITCHES = {
    **dict.fromkeys(("true", "yes", "y", "on", "1", "required", "是"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0", "optional", "recommended", "conditional", "否"), False),
}
# Keys of other tools that are a letter or two from one of ours, and are not typos.
_OTHER_WORDS = frozenset(
    ("model", "models", "optional", "scores", "present", "patent", "creator", "requires", "questions",
     "topics", "sizes", "cites", "formats", "filters", "repos", "packages")
)  # fmt: skip
# What people write in place of a site, which is not the name of a host on their network.
_KINDS_OF_SOURCE = frozenset(
    (PRIMARY, "secondary", "official", "vendor", "first-party", "third-party", "independent", "own", "any",
     "all", "none", "tbd", "unknown", "web", "website", "homepage", "docs", "documentation", "news", "blog",
     "review", "forum", "community", "paper", "academic", "github", "wikipedia", "reddit")
)  # fmt: skip


@dataclass
class FindingList:
    """The findings of one file."""

    file: Path
    # An ordered set, since an alias repeats the findings of what it stands for.
    _findings: dict[Finding, None] = field(default_factory=dict)

    def add(self, severity: Literal["error", "warning", "info"], code: str, line: int, message: str) -> None:
        finding = Finding(severity, code, str(self.file), line, one_line(printable(message), 600))
        self._findings[finding] = None

    @property
    def by_line(self) -> tuple[Finding, ...]:
        return tuple(sorted(self._findings, key=lambda finding: finding.line or 0))


class KnownKeys:
    """The keys of one kind of mapping. Each is given as its name, then the names that other tools use."""

    def __init__(self, *, enforced: Iterable[str] = (), other: Iterable[str] = ()) -> None:
        """A mistake in an `enforced` key changes what is researched or accepted, so it is an error."""
        self.enforced = {names.split()[0] for names in enforced}
        self.meanings = {
            folded(name): (names.split()[0], rank)
            for names in (*enforced, *other)
            for rank, name in enumerate(names.split())
        }
        self._nearest: dict[str, str | None] = {}

    def meaning(self, written: str) -> str | None:
        """Return our name for a key, or None if it is unknown."""
        known = self.meanings.get(folded(written))
        return known[0] if known else None

    def nearest(self, written: str) -> str | None:
        """Return the key that an unknown one seems to be a typo for, if any."""
        if written not in self._nearest:
            ours = (name for name, rank in self.meanings.values() if rank == 0)
            self._nearest[written] = next((name for name in ours if _is_typo(written, name)), None)
        return self._nearest[written]


class PlanMapping:
    """A mapping whose values are asked for by our names. What is wrong with one goes to `findings`."""

    def __init__(self, node: Node | None, keys: KnownKeys, findings: FindingList) -> None:
        self.keys, self.findings = keys, findings
        self.line = line_of(node) if node else 1
        self.unknown: list[Pair] = []
        self._known: dict[str, list[Pair]] = {}
        written = pairs(node)
        for pair in written:
            if name := keys.meaning(pair.key):
                self._add(name, pair)
            else:
                self.unknown.append(pair)
        self.unknown = [pair for pair in self.unknown if not self._accept_typo(pair)]
        if isinstance(node, MappingNode) and node.flow_style:
            self._check_commas(written)

    def report(self, name: str, code: str, problem: str, line: int | None = None) -> None:
        severity: Literal["error", "warning"] = "error" if name in self.keys.enforced else "warning"
        self.findings.add(severity, code, line or self.line_of(name), problem)

    def __contains__(self, name: str) -> bool:
        return name in self._known

    def every(self, name: str) -> list[Pair]:
        return self._known.get(name, [])

    def node(self, name: str) -> Node | None:
        return next((pair.value for pair in self.every(name) if not is_blank(pair.value)), None)

    def line_of(self, name: str) -> int:
        return self._known[name][0].line if name in self._known else self.line

    def text(self, name: str) -> str:
        return printable(text_of(self.node(name)))

    def keyword(self, name: str) -> str:
        """Read a word from a fixed set, typed in any case or width."""
        return name_key(self.text(name))

    def texts(self, name: str) -> tuple[str, ...]:
        """Read a list, which may be written as one text with commas."""
        return tuple(dict.fromkeys(_list_of(self.node(name))))

    def switch(self, name: str) -> bool:
        word = self.keyword(name) or "no"
        if word not in SWITCHES:
            self.report(name, "bad_value", f'{name} can\'t be "{word}". Write true or false.')
        return SWITCHES.get(word, False)

    def number(self, name: str, minimum: int) -> int | None:
        text = self.text(name)
        digits = re.fullmatch(r"(\d{1,6})(\.0+)?", text)
        if digits and int(digits[1]) >= minimum:
            return int(digits[1])
        if text:
            problem = f'{name} can\'t be "{text}". Write a whole number from {minimum} to 999999.'
            self.report(name, "bad_value", problem)
        return None

    def choice(self, name: str, choices: Iterable[str], default: str) -> str:
        word = self.keyword(name) or default
        if word in choices:
            return word
        problem = f'There is no {name} "{word}".{did_you_mean(word, choices)} Use {", ".join(choices)}.'
        self.report(name, f"unknown_{name}", problem)
        return default

    def accepts_site(self, name: str, text: str) -> bool:
        """Tell whether an entry under `name` is a site. A plain word may be, and gets a warning if so."""
        if not is_site(text):
            return False
        if not is_plain_word(text):
            return True
        word = text.lower().rstrip(".")
        if not re.fullmatch(r"[a-z][a-z0-9-]+(/.*)?", word) or _is_kind_of_source(word.partition("/")[0]):
            return False
        problem = f'"{text}" is read as a host on your own network. If it is one, write http://{text}.'
        self.findings.add("warning", "plain_site", self.line_of(name), problem)
        return True

    def check_format(self) -> None:
        written = self.text("format")
        if re.fullmatch(r"\d{1,9}", written):
            require_known_format(int(written), self.findings.file, self.line_of("format"))

    def _add(self, name: str, pair: Pair) -> None:
        same = self._known.setdefault(name, [])
        if first := next((other for other in same if folded(other.key) == folded(pair.key)), None):
            problem = f'"{pair.key}" is given twice, here and on line {first.line}. Keep one, or join them.'
            self.report(name, "duplicate_key", problem, pair.line)
            if not is_collection(pair.value) or len(same) > 20:
                return
        same.append(pair)
        same.sort(key=lambda other: self.keys.meanings[folded(other.key)][1])

    def _accept_typo(self, pair: Pair) -> bool:
        name = self.keys.nearest(pair.key)
        # Beside a name, `names` or `game` is some other key.
        if not name or (name in self._known and (name == "name" or name not in self.keys.enforced)):
            return False
        if name == "from" and not text_of(pair.value).lower().startswith(("repo.", "package.")):
            return False  # Such as `form: table`.
        # In other tools' files, these two hold prose.
        if folded(pair.key) in ("source", "site") and not any(
            is_address(word) or word.lower() == PRIMARY for word in _list_of(pair.value)
        ):
            return False
        self.report(name, "unknown_key", f'There is no key "{pair.key}". Did you mean "{name}"?', pair.line)
        self._known.setdefault(name, [pair])
        return True

    def _check_commas(self, written: list[Pair]) -> None:
        name = None
        for pair in written:
            if name and pair.value.value == "" and not self.keys.meaning(pair.key):
                problem = (
                    f'Inside braces a comma ends a value, so "{pair.key}" is not part of {name}. '
                    "Put text in quotes, and a list in [brackets]."
                )
                self.report(name, "stray_comma", problem, pair.line)
            else:
                name = self.keys.meaning(pair.key)


@lru_cache(maxsize=4096)
def folded(key: str) -> str:
    """Return one spelling for `Detail Level`, `detail-level` and `detail_level`."""
    return re.sub(r"[\s_-]+", "", key.casefold())


def as_name(text: str) -> str:
    """Return a name as it is shown and compared."""
    return one_line(printable(text))


def split_at_commas(text: str) -> list[str]:
    """Split a list, but not the figure in `under 1,000, more`."""
    thousands = r"\d{3}" if ", " in text else r"0\d\d"
    return re.split(rf"[，、]|(?<!\d),|,(?!{thousands}(?!\d))", text)


def split_list(text: str) -> list[str]:
    """Return the entries of a list that a plan gives as one text."""
    words = (as_name(word) for part in re.split(r"[;\n]", text) for word in split_at_commas(part))
    return [word for word in words if word]


def is_address(text: str) -> bool:
    """Tell whether text can only be meant as a site, which a plain word such as `unknown` is not."""
    return is_site(text) and not is_plain_word(text)


def _is_kind_of_source(word: str) -> bool:
    is_listed = not _KINDS_OF_SOURCE.isdisjoint((word.removesuffix("s"), word, *word.split("-")))
    return is_listed or word in SWITCHES or _is_typo(word, PRIMARY)


def _is_typo(written: str, name: str) -> bool:
    typed, right = folded(written), folded(name)
    if abs(len(typed) - len(right)) > 2 or len(right) < 3 or typed in _OTHER_WORDS:
        return False
    if re.match(rf"{name}[_ -]", written):  # Such as description_zh.
        return False
    from rapidfuzz.distance import OSA

    return OSA.distance(typed, right) <= (2 if len(right) > 5 and typed[:1] == right[0] else 1)


def _list_of(node: Node | None) -> list[str]:
    if not is_collection(node):
        return split_list(text_of(node))
    words = [pair.key for pair in pairs(node)] or [text_of(child) for child in children(node)]
    return [word for word in map(as_name, words) if word]
