"""The text of INDEX.md, in sections that can be changed without touching a person's own words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from deepresearch.base.files import SavedText, confined, locked, write_atomic
from deepresearch.base.text import letters_key, one_line, printable
from deepresearch.formats.markdown import LINK, link_address
from deepresearch.learn.overview import RUN_STATUSES
from deepresearch.model.plan import OUTLINE
from deepresearch.runs.run import INDEX

_NEW_INDEX = """\
# Research index

<!-- deepresearch, format 1. Write anywhere in this file: the program keeps what you write. -->
"""
_GITATTRIBUTES = """\
# deepresearch, format 1
# Where two branches change these at one place, keep both. `deepresearch merge` then tidies them.
/INDEX.md merge=union
/*/report.md merge=union
"""
LEADS = re.compile(r"\s*(\*\*|#{2,6}\s*)leads\b", re.IGNORECASE)
_RUN_MARK = re.compile(r"<!--\s*run:\s*(\S+)\s*-->")
_HEADING = re.compile(r" {0,3}(#{1,6})\s")
_PURPOSE_MARK = re.compile(r".*<!--\s*purpose \w{6}\s*-->")
_FENCE = re.compile(r"\s*(```|~~~)")
_BULLET = re.compile(r"(\s*)[-*+]\s+(.*)")


@dataclass(eq=False)
class Section:
    """A heading and the lines under it. Each line keeps its own carriage return, if any."""

    lines: list[str]
    line: int = 0

    @property
    def heading(self) -> str:
        return self.lines[0].strip().lstrip("#").strip() if self.level else ""

    @property
    def level(self) -> int:
        heading = _HEADING.match(self.lines[0]) if self.lines else None
        return len(heading[1]) if heading else 0

    def has(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.match, self.lines))

    @property
    def title(self) -> str:
        return plain_text(self.heading)

    @property
    def anchor(self) -> str:
        """The address that GitHub gives the heading."""
        return "#" + re.sub(r"[^\w -]", "", self.title.lower()).replace(" ", "-")

    @property
    def is_map(self) -> bool:
        return self.heading.lower() == "map"

    @property
    def facts_at(self) -> int | None:
        """Where the line of date, size, depth and status is. Having one makes a section a run's."""
        marked = (at for at, line in enumerate(self.lines) if _RUN_MARK.search(line))
        bare = (at for at, line in enumerate(self.lines) if _is_facts(line))
        return None if self.is_map else next(marked, None) or next(bare, None)

    @property
    def marked_run(self) -> str | None:
        """The run that a `run_mark` in the section names."""
        for line in self.lines:
            if mark := _RUN_MARK.search(line):
                return unquote(mark[1])
        return None

    @property
    def end(self) -> int:
        """The position after the last line that says anything."""
        filled = [at for at, line in enumerate(self.lines) if line.strip("-* \t\r")]
        return max(filled, default=-1) + 1


class IndexFile:
    """A root's INDEX.md. Use `editing_index` to change it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.file = SavedText.read(confined(root / INDEX, root))
        text = self.file.text if self.file.text.strip() else _NEW_INDEX
        self._break = "\r" if self.file.newline == "\r" else "\n"
        self._ending = self.file.newline.removesuffix(self._break)
        self.folders = sorted(path.parent.name for path in root.glob(f"*/{OUTLINE}"))
        self.sections: list[Section] = []
        for block in _blocks(text.split(self._break)):
            if self.sections and self._continues(self.sections[-1], block):
                self.sections[-1].lines += block.lines
            else:
                self.sections.append(block)

    def _continues(self, section: Section, block: Section) -> bool:
        """Return whether a heading belongs to the section above: people nest runs, and subdivide them."""
        if block.facts_at:
            awaits_facts = not section.facts_at and (self._folder_of(section) or section.has(_PURPOSE_MARK))
            return bool(awaits_facts) and block.level > section.level
        if block.level > max(section.level, 2):
            return True
        has_its_leads = section.facts_at and not section.has(LEADS) and block.has(LEADS)
        return bool(has_its_leads) and not self._folder_of(block)

    def _folder_of(self, section: Section) -> str | None:
        """Return the folder that a heading names, perhaps before a remark."""
        for title in (section.title, _without_remark(section.title)):
            alike = [name for name in self.folders if letters_key(name) == letters_key(title)]
            if title in alike:
                return title
            if len(alike) == 1:
                return alike[0]
        return None

    def run_of(self, section: Section) -> str:
        """Return the name of the run that a section is about. Other tools' headings take some matching."""
        if name := section.marked_run or self._folder_of(section):
            return name
        own_lines = (
            line for line in section.lines if not re.match(r"\W*(\[.\]|spawned)", line, re.IGNORECASE)
        )
        linked = {_folder_in(link) for line in own_lines for link in LINK.finditer(line)} & set(self.folders)
        return linked.pop() if len(linked) == 1 and section.facts_at else section.title

    def runs(self) -> dict[str, Section]:
        """Return each run's section, by the run's name."""
        runs: dict[str, Section] = {}
        for section in self.sections:
            if section.facts_at or (not section.is_map and section.title in self.folders):
                name = self.run_of(section)
                if name not in runs or (section.marked_run and not runs[name].marked_run):
                    runs[name] = section
        return runs

    def link(self, name: str) -> str:
        section = self.runs().get(name)
        shared = section and sum(other.anchor == section.anchor for other in self.sections) > 1
        return f"[{escaped(name)}]({section.anchor if section and not shared else quote(name) + '/'})"

    def replace(self, section: Section, at: int, text: str) -> None:
        section.lines[at] = text + ("\r" if section.lines[at].endswith("\r") else "")

    def insert(self, section: Section, at: int, *texts: str) -> None:
        """Add lines. Where they end the file, its last line gains the line end that it lacked."""
        added = [text + self._ending for text in texts]
        if section is self.sections[-1] and at == len(section.lines):
            section.lines[-1] += self._ending
            added.append("")
        section.lines[at:at] = added

    def add_paragraph(self, section: Section, at: int, *texts: str) -> None:
        """Add lines with a blank one on each side."""
        before = [""] if at and section.lines[at - 1].strip() else []
        following = section.lines[at].strip() if at < len(section.lines) else section is not self.sections[-1]
        self.insert(section, at, *before, *texts, *([""] if following else []))

    def add_section(self, at: int, heading: str) -> Section:
        above = self.sections[at - 1]
        if at == len(self.sections):
            if above.lines[-1]:
                above.lines[-1] += self._ending
            else:
                above.lines.pop()
        if above.lines and above.lines[-1].strip():
            above.lines.append(self._ending)
        section = Section([f"## {heading}{self._ending}", "" if at == len(self.sections) else self._ending])
        self.sections.insert(at, section)
        return section

    def save(self) -> None:
        self.file.text = self._break.join(line for section in self.sections for line in section.lines)
        self.file.save()


@contextmanager
def editing_index(root: Path) -> Iterator[IndexFile]:
    """Yield a root's index under its lock, and save it if it changed."""
    state = confined(root / ".state", root)
    if not (ignore := confined(state / ".gitignore", root)).exists():
        write_atomic(ignore, "# deepresearch, format 1\n*\n")
    if not (attributes := confined(root / ".gitattributes", root)).exists():
        write_atomic(attributes, _GITATTRIBUTES)
    with locked(confined(state / "index.lock", root)):
        index = IndexFile(root)
        yield index
        index.save()


def place_on_map(index: IndexFile, name: str, parent: str, move: bool) -> None:
    """Give a run a bullet under its parent's. One that it has is moved there only if `move` is set."""
    section = next((other for other in index.sections if other.is_map), None)
    if section is None:
        first_run = min(index.sections.index(other) for other in index.runs().values())
        section = index.add_section(first_run, "Map")
    if parent in index.folders and parent != name:
        place_on_map(index, parent, "", move=False)
    own = _branch(index, section, name)
    above = _branch(index, section, parent) if parent else None
    if own:
        is_apart_from_parent = above and above.start not in own and own.start not in above
        if not (move and is_apart_from_parent):
            return
    lines = [f"- {index.link(name)}"]
    if not own:
        # Git's merge of two new indexes leaves one side's bullets at the end of the other's last run.
        for other in index.runs().values():
            other.lines[:] = [line for line in other.lines if line.strip() != lines[0]]
    if own:
        margin = _indent(section.lines[own.start])
        lines = [line.removesuffix("\r").removeprefix(margin) for line in section.lines[own.start : own.stop]]
        del section.lines[own.start : own.stop]
        above = _branch(index, section, parent)
    bullets = [at for at, line in enumerate(section.lines) if _BULLET.match(line)]
    if above:
        margin = _indent(section.lines[above.start]) + "  "
        index.insert(section, above.stop, *(margin + line for line in lines))
    elif bullets:
        index.insert(section, _span(section, bullets[-1]).stop, *lines)
    else:
        index.add_paragraph(section, section.end, *lines)


def run_mark(name: str) -> str:
    return f"<!-- run: {quote(name)} -->"


def escaped(text: str) -> str:
    """Put text on one line that opens no tag, comment or link."""
    return re.sub(r"[\\\[\]]", r"\\\g<0>", one_line(printable(text))).replace("<", "&lt;")


def plain_text(markdown: str) -> str:
    """Return the words of a line of Markdown, without links, comments or emphasis."""
    text = LINK.sub(r"\1", re.sub(r"<!--.*?-->|\*\*|`", "", markdown))
    return one_line(re.sub(r"\\(.)", r"\1", text).replace("&lt;", "<"))


def _blocks(lines: list[str]) -> list[Section]:
    """Cut a text at every heading."""
    # A fence that is never closed hides nothing, or it would hide every section that we add after it.
    fences = [at for at, line in enumerate(lines) if _FENCE.match(line)]
    hidden = {at for start, end in zip(fences[::2], fences[1::2], strict=False) for at in range(start, end)}
    sections = [Section([], 1)]
    for at, line in enumerate(lines):
        if _HEADING.match(line) and at not in hidden:
            sections.append(Section([], at + 1))
        sections[-1].lines.append(line)
    return sections


def _folder_in(link: re.Match[str]) -> str:
    return unquote(link_address(link)).removeprefix("./").split("/")[0]


def _is_facts(line: str) -> bool:
    italic = re.match(r"\s*[*_](?![* ])", line)
    return bool(italic and re.search(r"[·•|]", line) and any(word in line.lower() for word in RUN_STATUSES))


def _without_remark(label: str) -> str:
    return re.split(r"\s[—–(-]|:\s", label)[0]


def _branch(index: IndexFile, section: Section, name: str) -> range | None:
    """Return the lines of a run's bullet and of all that is nested under it."""
    own = index.runs().get(name)
    titles = {name, own.title} if own else {name}
    alike = None
    for at, line in enumerate(section.lines):
        if not (bullet := _BULLET.match(line)):
            continue
        link = LINK.search(bullet[2])
        label = plain_text(link[1] if link else _without_remark(bullet[2])).rstrip("/")
        if label in titles:
            return _span(section, at)
        target = _folder_in(link) if link else ""
        similar = target in (name, own and own.anchor) or letters_key(label) in map(letters_key, titles)
        if similar and label not in index.folders:
            alike = alike or _span(section, at)
    return alike


def _span(section: Section, start: int) -> range:
    """Return the lines of a bullet and those indented under it."""
    depth = len(_indent(section.lines[start]))
    for stop, line in enumerate(section.lines[start + 1 :], start + 1):
        if not line.strip() or len(_indent(line)) <= depth:
            return range(start, stop)
    return range(start, len(section.lines))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
