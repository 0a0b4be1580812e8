"""One search module, and reading it from `<name>.md`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from yaml import MappingNode, Node

from deepresearch.base.errors import FileError, did_you_mean
from deepresearch.base.json_files import FORMAT
from deepresearch.base.text import byte_size, fit_bytes, one_line, printable
from deepresearch.base.urls import host_of, is_purl, is_site, is_web_url, path_of, url_key
from deepresearch.formats.keys import FindingList, KnownKeys, PlanMapping
from deepresearch.formats.yaml_file import compose_text, entries_of, is_collection, line_of, text_of
from deepresearch.model.plan import FIELD_TYPES, PRIMARY
from deepresearch.model.sites import site_of

MAX_FILE_BYTES = 64 * 1024
MAX_BRIEF_BYTES = 9000  # The item, its fields and its leads must fit the same reply.
_CUT = "\n[cut for length]"
_KEYS = KnownKeys(
    enforced=("format", "extends", "promoted", "sources source", "rules"), other=("name", "description")
)
_PLACE_KEYS = KnownKeys(enforced=("for", "site", "source", "fetch", "query"))
_RULE_KEYS = KnownKeys(enforced=("types", "sources", "needs_unit"))
_FENCE = re.compile(r"\s*---[ \t]*\n")
FRONT_MATTER = re.compile(_FENCE.pattern + r"(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_SERVICES = re.compile(
    r"github|github-issues|hackernews|academic|stackexchange(:\S+)?|discourse:\S.*", re.IGNORECASE
)


@dataclass(frozen=True)
class Module:
    """Advice to an agent on where to search for one kind of question."""

    name: str
    file: Path
    prose: str
    origin: str = "local"  # packaged, local, extended (local on top of packaged) or replaced.
    extends: str = ""
    extends_line: int | None = None
    promoted: tuple[str, ...] = ()  # Addresses have a scheme, and sites don't.
    sources: tuple[ModulePlace, ...] = ()
    rules: ModuleRules | None = None
    unused: tuple[str, ...] = ()  # Keys of the front matter that mean nothing here.

    @property
    def sites(self) -> tuple[str, ...]:
        return tuple(site for site in self._sites_of(self.sources) if site != PRIMARY)

    @property
    def leading_sites(self) -> tuple[str, ...]:
        """The sites, `primary` among them, that the module ranks above an open search."""
        return self._sites_of(
            takewhile(lambda place: place.site or place.source or place.fetch, self.sources)
        )

    def _sites_of(self, places: Iterable[ModulePlace]) -> tuple[str, ...]:
        # An address names a site up to its first <placeholder>.
        named = [*self.promoted, *(place.site or place.fetch.partition("<")[0] for place in places)]
        sites = (site_of(entry) if is_web_url(entry) else entry for entry in named)
        return tuple(dict.fromkeys(filter(is_site, sites)))

    @property
    def full_text(self) -> str:
        parts = [f"## Module {self.name}"]
        if self.promoted:
            parts.append("These answered earlier runs of this project, so try them first:")
            parts += [
                f"- fetch {entry}" if is_web_url(entry) else f"- site={entry}" for entry in self.promoted
            ]
        if self.sources:
            parts.append("Sources, most authoritative first:")
            parts += [f"{rank}. {place.line}" for rank, place in enumerate(self.sources, 1)]
        return printable("\n".join([*parts, self.prose]).strip())

    @property
    def short_text(self) -> str:
        """The two best sources, for an agent that has not asked for the module."""
        return "\n".join([f"## Module {self.name}", *(place.line for place in self.sources[:2])])

    @property
    def brief_text(self) -> str:
        return cut_to(self.full_text, MAX_BRIEF_BYTES)


@dataclass(frozen=True)
class ModulePlace:
    """One of a module's sources: what it is good for, and the arguments that query it."""

    good_for: str = ""
    site: str = ""
    source: str = ""
    fetch: str = ""
    query: str = ""

    @property
    def line(self) -> str:
        site = "<the item's own site>" if self.site == PRIMARY else self.site
        ways = (("site=", site), ("source=", self.source), ("fetch ", self.fetch), ("query: ", self.query))
        how = " ".join(label + value for label, value in ways if value)
        return f"{self.good_for} [{how}]".strip()


@dataclass(frozen=True)
class ModuleRules:
    """What the program enforces on a field that pins the module, or that has one of `types`."""

    types: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    needs_unit: bool = False


def parse_module(name: str, text: str, file: Path) -> Module:
    """Read a module's text, with or without front matter. An error is a FileError with its line."""
    if match := FRONT_MATTER.match(text):
        # Blank lines stand in for what is above, so that YAML counts the lines of the file.
        root = compose_text("\n" * text.count("\n", 0, match.start(1)) + match[1], file)
        module = _read_front_matter(name, root, printable(text[match.end() :]).strip(), file)
    elif _FENCE.match(text):
        raise FileError("bad_module", file, 1, "The front matter never ends. Put a line of --- after it.")
    else:
        module = Module(name, file, printable(text).strip())
    if not (module.prose or module.sources or module.promoted or module.extends or module.rules):
        raise FileError("bad_module", file, 1, "This module is empty. List its sources, or delete the file.")
    return module


def source_key(source: str) -> tuple[str, str]:
    """Return a source's kind, url or site, and one spelling for it."""
    return ("url", url_key(source)) if is_web_url(source) else ("site", url_key(source).lower())


def cut_to(text: str, max_bytes: int) -> str:
    """Return text that fits, and that says so if it was cut."""
    return text if byte_size(text) <= max_bytes else fit_bytes(text, max_bytes - len(_CUT)) + _CUT


def _read_front_matter(name: str, root: Node, prose: str, file: Path) -> Module:
    findings = FindingList(file)
    top = _mapping(root, _KEYS, findings)
    if (top.number("format", minimum=1) or FORMAT) > FORMAT:
        problem = f'This is format "{top.text("format")}". Upgrade deepresearch to read it.'
        raise FileError("bad_module", file, top.line_of("format"), problem)
    places = (node for pair in top.every("sources") for node in entries_of(pair.value))
    module = Module(
        name,
        file,
        prose,
        extends=top.keyword("extends"),
        extends_line=top.line_of("extends") if "extends" in top else None,
        promoted=tuple(dict.fromkeys(_address(node, findings) for node in entries_of(top.node("promoted")))),
        sources=tuple(_place(node, findings) for node in places),
        rules=_rules(_mapping(top.node("rules"), _RULE_KEYS, findings)) if "rules" in top else None,
        unused=tuple(pair.key.lower() for pair in top.unknown),
    )
    for finding in findings.by_line:
        if finding.severity == "error":
            raise FileError("bad_module", file, finding.line, finding.message)
    return module


def _mapping(node: Node | None, keys: KnownKeys, findings: FindingList) -> PlanMapping:
    entry, choices = PlanMapping(node, keys, findings), ", ".join(sorted(keys.enforced))
    if node and not isinstance(node, MappingNode):
        problem = f"Write this as `key: value` pairs, with keys from {choices}."
        findings.add("error", "bad_value", entry.line, problem)
    # People head any Markdown file with keys of their own, so those are allowed at the top.
    for pair in entry.unknown if keys is not _KEYS else ():
        findings.add("error", "unknown_key", pair.line, f'There is no key "{pair.key}". Use {choices}.')
    return entry


def _place(node: Node, findings: FindingList) -> ModulePlace:
    if not is_collection(node):
        address = _address(node, findings)
        return ModulePlace(fetch=address) if is_web_url(address) else ModulePlace(site=address)
    entry = _mapping(node, _PLACE_KEYS, findings)
    good_for, site, source, fetch, query = (
        one_line(entry.text(key), 2000) for key in ("for", "site", "source", "fetch", "query")
    )
    if not (site or source or fetch or query or entry.unknown):
        problem = "This source has no way to query it. Give site, source, fetch or query."
        entry.report("site", "bad_value", problem)
    if source and not _SERVICES.fullmatch(source):
        choices = "github, github-issues, stackexchange[:SITE], hackernews, discourse:URL or academic"
        entry.report("source", "bad_value", f'There is no source "{source}". Use {choices}.')
    if fetch and not (is_web_url(fetch) or is_purl(fetch)):
        entry.report("fetch", "bad_value", f'"{fetch}" is not an address. Start it with https:// or pkg:.')
    return ModulePlace(good_for, site and _site(site, entry.line_of("site"), findings), source, fetch, query)


def _rules(entry: PlanMapping) -> ModuleRules:
    types = tuple(kind.lower() for kind in entry.texts("types"))
    for kind in (kind for kind in types if kind not in FIELD_TYPES):
        hint = did_you_mean(kind, FIELD_TYPES) or f" Use {', '.join(FIELD_TYPES)}."
        entry.report("types", "unknown_type", f'There is no type "{kind}".{hint}')
    sites = tuple(_site(site, entry.line_of("sources"), entry.findings) for site in entry.texts("sources"))
    return ModuleRules(types, sites, entry.switch("needs_unit"))


def _address(node: Node, findings: FindingList) -> str:
    text = one_line(text_of(node), 2000)
    return text if is_web_url(text) else _site(text, line_of(node), findings)


def _site(text: str, line: int, findings: FindingList) -> str:
    if not is_site(text):
        problem = f'"{text}" is not a site. Write it like acme.example or github.com/acme.'
        findings.add("error", "bad_site", line, problem)
    return host_of(text) + path_of(text)
