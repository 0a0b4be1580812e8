"""Lists typed as plain lines or as bullets, or as some of each."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from deepresearch.base.errors import FileError
from deepresearch.base.prices import CURRENCY_SIGNS
from deepresearch.base.text import one_line
from deepresearch.formats.foreign_results import urls_in
from deepresearch.formats.markdown import LINK, link_address
from deepresearch.formats.new_entries import EntryKind, NewEntry
from deepresearch.formats.table_files import InputFile, refuse_long_list, visible

_BULLET = re.compile(r"\s*(?:[-*+•–]|(\d{1,4})[.)])\s+(?:\[[ xX]\]\s+)?(.*)")
_BEFORE_DESCRIPTION = re.compile(r":\s+|：|\s+[-–—]\s+|\t+")
_HEADING = re.compile(r"(#+)\s+(.*)")
_COMPANY_ENDING = re.compile(r"\b(inc|ltd|co|corp|llc|plc|\w\.\w)\.$", re.IGNORECASE)


@dataclass(frozen=True)
class _Line:
    number: int
    indent: int
    whole: str
    text: str  # Without its bullet.
    is_bullet: bool
    count: int | None  # The 2 of "2. Acme".

    def is_under(self, other: _Line) -> bool:
        """One space may be a slip, unless a bullet follows it and the line above has none."""
        return self.indent > other.indent + (0 if self.is_bullet and not other.is_bullet else 1)

    @property
    def is_label(self) -> bool:
        return self.text.rstrip("*").endswith(":")

    @property
    def is_prose(self) -> bool:
        name = _BEFORE_DESCRIPTION.split(self.text)[0]
        is_sentence = " " in name and name.endswith((".", "!")) and not _COMPANY_ENDING.search(name)
        return is_sentence or len(name.split()) > 7

    @property
    def may_be_a_name(self) -> bool:
        return (
            not self.text[0].islower()
            and len(self.text.split()) <= 2
            and not re.search(f"[:{CURRENCY_SIGNS}]", self.text)
        )


def line_entries(source: InputFile, kind: EntryKind) -> list[NewEntry]:
    """Read a name from each line. Indented lines are notes, and a `##` heading is a category."""
    lines = _lines(source)
    margin = min((line.indent for line in lines if not _is_heading(line)), default=0)
    lines = _without_prose(source, _with_numbers_in_names(lines, margin))
    entries: list[NewEntry] = []
    heads: list[_Line] = []
    details: list[list[_Line]] = []  # For each entry, the lines under it.
    grouped: NewEntry = {}
    follows_label = False  # The line after a label is an entry, however far it is indented.
    for line, after in zip(lines, [*lines[1:], None], strict=False):
        is_nested = bool(heads) and not follows_label and line.is_under(heads[-1])
        heads_bullets = not line.is_bullet and after and after.is_bullet and not after.is_under(line)
        if heading := _is_heading(line):
            grouped = {"category": heading[2]} if len(heading[1]) > 1 else {}
            follows_label = True
        elif is_nested:
            details[-1].append(line)
        elif line.is_label or (heads_bullets and re.fullmatch(r"\*\*[^*]+\*\*", line.text)):
            # One plain label at the top only introduces the list.
            is_title = (
                not line.is_bullet and sum(other.is_label for other in lines[:200]) == 1 and not entries
            )
            grouped = {} if is_title else {"category": line.text.strip("*:")}
            follows_label = True
        elif heads_bullets:
            fix = "End a heading with a colon. Give a name a bullet, or indent the notes under it."
            raise _ambiguous(source, line, f"has no bullet, and the next line has one. {fix}")
        else:
            entries.append({**_line_entry(line.text, kind), **grouped})
            refuse_long_list(source, kind, len(entries))
            heads.append(line)
            details.append([])
            follows_label = False
    _refuse_doubtful_notes(source, heads, details, entries)
    for entry, more in zip(entries, details, strict=True):
        if more:
            entry["description"] = "; ".join(
                filter(None, [entry.get("description"), *(n.text for n in more)])
            )
    return entries


def _lines(source: InputFile) -> list[_Line]:
    lines: list[_Line] = []
    for number, raw in enumerate(source.text.split("\n"), 1):
        whole = visible(raw)
        bullet = _BULLET.fullmatch(whole)
        if not (bullet[2] if bullet else whole).strip("-=`*"):
            if whole.startswith("===") and lines and lines[-1].number == number - 1:
                lines.pop()  # It underlines a title.
            continue
        spaced = raw.expandtabs(4)
        indent = len(spaced) - len(spaced.lstrip())
        count = int(bullet[1]) if bullet and bullet[1] else None
        lines.append(_Line(number, indent, whole, bullet[2] if bullet else whole, bool(bullet), count))
    return lines


def _is_heading(line: _Line) -> re.Match[str] | None:
    return None if line.is_bullet else _HEADING.fullmatch(line.text)


def _with_numbers_in_names(lines: list[_Line], margin: int) -> list[_Line]:
    """Among plain names, the 1. of `1. FC Köln` is part of the name, unless the numbers count up."""
    outer = [line for line in lines if line.indent <= margin + 1 and not _is_heading(line)]
    counts = [line.count for line in outer if line.count is not None]
    names = [line for line in outer if not (line.is_bullet or line.is_label or line.is_prose)]
    counts_up = len(counts) > 1 and counts[1] == counts[0] + 1 and len(counts) > len(names)
    if not names or counts_up:
        return lines
    return [
        replace(line, text=line.whole, is_bullet=False)
        if line.count is not None and line.indent <= margin + 1
        else line
        for line in lines
    ]


def _without_prose(source: InputFile, lines: list[_Line]) -> list[_Line]:
    """Where bullets hold the names, leave out the title above them and the sentences around them."""
    bullets = [line for line in lines if line.is_bullet]
    if not bullets:
        return lines
    margin = min(line.indent for line in bullets)
    plain = [
        line
        for line in lines
        if not (line.is_bullet or line.is_label or _is_heading(line)) and line.indent <= margin + 1
    ]
    skipped = [line for line in plain if line.is_prose]
    others = [line for line in plain if not line.is_prose]
    if len(others) == 1 and others[0].number < bullets[0].number and len(bullets) > 1:
        are_notes = bullets[0].is_under(others[0]) and not all(line.may_be_a_name for line in bullets)
        skipped += [] if are_notes else others
    for line in skipped:
        problem = (
            f'"{one_line(line.text, 60)}" has no bullet, so it is left out. If it is a name, give it one.'
        )
        source.note("line_skipped", line.number, problem)
    numbers = {line.number for line in skipped}
    return [line for line in lines if line.number not in numbers]


def _refuse_doubtful_notes(
    source: InputFile, heads: list[_Line], details: list[list[_Line]], entries: list[NewEntry]
) -> None:
    """Refuse indented lines that may be names, under a category or with a stray indent."""
    notes = [line for lines in details for line in lines]
    are_bare = all(entry.keys() <= {"name", "category"} for entry in entries)
    if notes and all(details) and are_bare and all(line.may_be_a_name for line in notes):
        fix = "If it is, end its line with a colon. If not, write Name: description on one line."
        raise _ambiguous(source, heads[0], f"has lines under it, so it may be a category. {fix}")
    for line in (line for line in notes if line.may_be_a_name and not line.is_bullet):
        problem = f'"{line.text}" is indented, so it is read as a note. If it is a name, unindent it.'
        source.note("ambiguous_list", line.number, problem)


def _ambiguous(source: InputFile, line: _Line, problem: str) -> FileError:
    return FileError("ambiguous_list", source.path, line.number, f'"{one_line(line.text, 60)}" {problem}')


def _line_entry(line: str, kind: EntryKind) -> NewEntry:
    """Read `Name`, `Name: description`, `Name - description` or `[Name](url)`."""
    url = ""
    if kind == "items" and (link := LINK.search(line)):
        line, url = line.replace(link[0], link[1]), link_address(link)
    elif kind == "items" and (urls := urls_in(line[1:])):  # An address at the very start is the name.
        url = urls[0]
        line = re.sub(r"\s*(\({0}\)|<{0}>|{0})(\.$)?".format(re.escape(url)), "", line).rstrip(" \t:,-–—")
    line = re.sub(r"\*\*|`", "", line)
    name, description = [*_BEFORE_DESCRIPTION.split(line, maxsplit=1), ""][:2]
    if len(name) > 2 and name[0] == name[-1] and name[0] in "\"'":
        name = name[1:-1]
    entry = {"name": name.strip(), "description": description.strip(), "url": url}
    return {key: value for key, value in entry.items() if value}
