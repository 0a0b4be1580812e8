"""Keeping INDEX.md up to date: its runs, and the leads that they opened."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from deepresearch.base.clock import now
from deepresearch.base.errors import FileError, Finding, UsageError, did_you_mean
from deepresearch.base.files import read_text
from deepresearch.base.text import counted, digest, letters_key, one_line
from deepresearch.formats.markdown import CITATION, LINK
from deepresearch.learn.index_file import (
    LEADS,
    IndexFile,
    Section,
    editing_index,
    escaped,
    place_on_map,
    plain_text,
    run_mark,
)
from deepresearch.learn.overview import RUN_STATUSES, RunOverview, overview
from deepresearch.model.plan import DEPTHS
from deepresearch.runs.run import INDEX, Run

_SPAWNED = re.compile(r"\W*spawned from\b", re.IGNORECASE)
_MAX_PURPOSE_CHARACTERS = 300
_MAX_SUMMARY_CHARACTERS = 600
_CHECKBOX = re.compile(r"(\s*(?:[-*+]|\d+[.)])\s+\[)([ xX]?)(\]\s+)(.*)")
_FOLLOWED_BY = " — followed in "


@dataclass(frozen=True)
class Lead:
    run: str
    text: str
    ticked: bool = False
    at: int | None = None  # Its position in the run's section, if it is there yet.


def update_index(run: Run) -> None:
    """Add or refresh a run's section. No other run is read, and a run with no root has no index."""
    if run.root:
        with editing_index(run.root) as index:
            _write_section(index, run)


def update_index_or_warn(run: Run, warn: Callable[[str], None]) -> None:
    """For a command whose own work is saved, and must not fail over the index."""
    try:
        update_index(run)
    except FileError as error:
        warn(f"The index was not updated. {error.message}")


def index_findings(root: Path, runs: Iterable[Run]) -> list[Finding]:
    """Name the runs that the index lacks, and those that it has and the disk hasn't."""
    try:
        index = IndexFile(root)
    except FileError as error:
        return [error.finding]
    file, sections = str(root / INDEX), index.runs()
    findings = []
    for run in runs:
        if run.root == root.resolve() and run.name not in sections:
            message = f'The run "{run.name}" is not in the index. Add it with `deepresearch index`.'
            findings.append(Finding("warning", "not_indexed", file, None, message))
    for name, section in sections.items():
        if name not in index.folders:
            message = f'The index has a run "{name}" that is not on disk. Restore it, or delete its section.'
            findings.append(Finding("warning", "missing_run", file, section.line, message))
    return findings


def add_lead(run: Run, text: str) -> bool:
    """Add a lead to a run's checklist, and return whether it is new there."""
    with editing_index(_root(run)) as index:
        section = _write_section(index, run)
        if any(_is_same_lead(lead.text, text) for lead in _leads(run.name, section)):
            return False
        _append_lead(index, section, text)
    return True


def find_lead(root: Path, text: str, parent: str = "") -> Lead:
    """Find a lead by its words, or by a part that no other has. A named parent may be given a new one."""
    return _find_lead(IndexFile(root), text, parent)


def follow_lead(run: Run, text: str) -> None:
    """Tick the lead that a run follows, and link the run and its parent both ways."""
    root, parent = _root(run), run.outline.parent
    with editing_index(root) as index:
        if parent in index.folders and parent not in index.runs():
            _write_section(index, Run(root / parent, run.project))
        _write_section(index, run)
        lead, section = _find_lead(index, text, parent), index.runs()[parent]
        at = _append_lead(index, section, text) if lead.at is None else lead.at
        line = _CHECKBOX.sub(r"\1x\3\4", section.lines[at].removesuffix("\r"), count=1)
        link = _FOLLOWED_BY + index.link(run.name)
        index.replace(section, at, line if link in line else line.rstrip() + link)


def _write_section(index: IndexFile, run: Run) -> Section:
    run = run.reloaded()  # Read under the lock, so that the last writer has the latest state.
    outline, run_overview = run.outline, overview(run)
    purpose = escaped(one_line(outline.purpose or outline.question or outline.topic, _MAX_PURPOSE_CHARACTERS))
    section = index.runs().get(run.name) or _titled_by_topic(index, outline.topic)
    if section is None:
        heading = f"[{run.name}]({run.name}/)" if run.name.lower() == "map" else escaped(run.name)
        section = index.add_section(len(index.sections), heading)
        index.add_paragraph(section, 1, "**Leads**")
        _write_owned(index, section, "Purpose", purpose, 1)
    else:
        _drop_merged_repeats(section, run.name)
        _write_owned(index, section, "Purpose", purpose, None)
    facts_at = _write_facts(index, section, run, run_overview)
    newly_spawned = bool(outline.parent) and not section.has(_SPAWNED)
    if newly_spawned:
        index.add_paragraph(section, facts_at + 1, f"Spawned from: {index.link(outline.parent)}")
    summary = escaped(_summary_text(run, run_overview))
    if summary and run.path("report.md").is_file():
        summary += f" [Report]({quote(run.name)}/report.md)"
    _write_owned(index, section, "Summary", summary, _before_leads(section))
    place_on_map(index, run.name, outline.parent, move=newly_spawned)
    return section


def _drop_merged_repeats(section: Section, name: str) -> None:
    """Git keeps both sides of a line of ours that two branches changed. Keep the first of each kind."""
    seen, kept = set(), []
    for line in section.lines:
        owned = re.fullmatch(r"(.*)<!-- (purpose|summary) (\w{6}) -->\s*", line)
        kind = owned[2] if owned and owned[3] == digest(one_line(owned[1]), 6) else None
        if line.rstrip().endswith(f"* {run_mark(name)}"):
            kind = "facts"
        if not kind or kind not in seen:
            kept.append(line)
        elif not kept[-1].strip():
            kept.pop()
        seen.add(kind)
    section.lines[:] = kept


def _titled_by_topic(index: IndexFile, topic: str) -> Section | None:
    unclaimed = (
        section
        for name, section in index.runs().items()
        if not section.marked_run and name not in index.folders
    )
    return next((section for section in unclaimed if letters_key(section.title) == letters_key(topic)), None)


def _before_leads(section: Section) -> int:
    return next((at for at, line in enumerate(section.lines) if LEADS.match(line)), section.end)


def _write_owned(index: IndexFile, section: Section, label: str, text: str, new_at: int | None) -> None:
    """Write a line that ends in its own digest. Once a person edits it, it is theirs and stays.

    If the section has no unedited line with this label, one is added at `new_at`, unless that is None.
    """
    content = f"{label}: {text}"
    new_digest = digest(content, 6)
    line = f"{content} <!-- {label.lower()} {new_digest} -->"
    owned = re.compile(rf"(.*?)<!--\s*{label}\s+(\w{{6}})\s*-->(.*)", re.IGNORECASE)
    edited_digests = []
    for at, old_line in enumerate(section.lines):
        if match := owned.match(old_line):
            old_content, old_digest, remark = match.groups()
            if old_digest != digest(one_line(old_content), 6):
                edited_digests.append(old_digest)
                continue
            if old_digest != new_digest:
                index.replace(section, at, (line if text else "") + remark.removesuffix("\r"))
            return
    if text and new_at is not None and new_digest not in edited_digests:
        index.add_paragraph(section, new_at, line)


def _write_facts(index: IndexFile, section: Section, run: Run, run_overview: RunOverview) -> int:
    """Write the line of date, size, depth and status, and return its position.

    Only the parts of the line that are ours change, so that a date or a remark in it stays.
    """
    items, fields = counted(run_overview.size.items, "item"), counted(run_overview.size.fields, "field")
    at = section.facts_at
    if at is None:
        date = escaped(run.outline.created)[:10] or now().date().isoformat()
        facts = f"*{date} · {items} · {fields} · {run_overview.depth} · {run_overview.status}*"
        index.add_paragraph(section, _before_leads(section), f"{facts} {run_mark(run.name)}")
        return section.facts_at or 0
    line = section.lines[at].removesuffix("\r")
    current = {
        r"\d[\d,]*\s+items?": items,
        r"\d[\d,]*\s+fields?": fields,
        "|".join(DEPTHS): run_overview.depth,
        "|".join(RUN_STATUSES): run_overview.status,
    }
    for pattern, text in current.items():
        part = re.compile(
            rf"([·•|][\s*_`]*(?:(?:depth|status):?[\s*_`]*)?)(?:{pattern})(?![^\W_])", re.IGNORECASE
        )
        line = part.sub(rf"\g<1>{text}", line, count=1)
    index.replace(section, at, line if section.marked_run else f"{line} {run_mark(run.name)}")
    return at


def _summary_text(run: Run, run_overview: RunOverview) -> str:
    """Return the start of summary.md as plain text or, failing that, the counts of cells."""
    path = run.path("summary.md")
    text = read_text(path)[: 20 * _MAX_SUMMARY_CHARACTERS] if path.is_file() else ""
    # Drop comments, front matter and citations; then headings, tables and bullets; then the marks of links.
    text = re.sub(rf"<!--.*?-->|\A---\n.*?\n---\n| ?{CITATION.pattern}", "", text, flags=re.DOTALL)
    text = re.sub(r"^\s*(#|\||```).*|^\s*([-*+>]|\d+\.) ", "", text, flags=re.MULTILINE)
    text = re.sub(f"!?{LINK.pattern}", r"\1", text).replace("**", "")
    if text.strip():
        return one_line(text, _MAX_SUMMARY_CHARACTERS)
    if run_overview.status == "outline":
        return ""
    counts = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in run_overview.counts.items())
    return f"{counted(run_overview.size.cells, 'cell')}: {counts}."


def _root(run: Run) -> Path:
    if run.root is None:
        problem = f"{run.folder} is the top of its project, so no {INDEX} lists it."
        raise UsageError("no_index", f"{problem} Move the run into a folder under research/.")
    return run.root


def _leads(name: str, section: Section) -> list[Lead]:
    leads = []
    for at, line in enumerate(section.lines):
        if checkbox := _CHECKBOX.match(line):
            text = plain_text(checkbox[4].split(f"{_FOLLOWED_BY}[")[0])
            leads.append(Lead(name, text, ticked=bool(checkbox[2].strip()), at=at))
    return leads


def _words(text: str) -> str:
    return plain_text(text).casefold().rstrip(".")


def _is_same_lead(lead: str, text: str) -> bool:
    return _words(escaped(lead)) == _words(escaped(text))


def _find_lead(index: IndexFile, text: str, parent: str) -> Lead:
    _refuse_empty(text)
    sections = {name: section for name, section in index.runs().items() if parent in ("", name)}
    if parent and not sections and parent not in index.folders:
        raise UsageError(
            "no_run", f'The parent "{parent}" is not in {index.root}. Name its folder with --root.'
        )
    leads = [lead for name, section in sections.items() for lead in _leads(name, section)]
    matches = [lead for lead in leads if _is_same_lead(lead.text, text)]
    if not matches:
        matches = [lead for lead in leads if _words(text) in lead.text.casefold()]
    matches = [lead for lead in matches if not lead.ticked] or matches
    if len({(lead.run, lead.text) for lead in matches}) > 1:
        choices = "; ".join(f'"{lead.text}" in {lead.run}' for lead in matches[:5])
        raise UsageError("ambiguous_lead", f"Several leads fit: {choices}. Give more of it, or --parent RUN.")
    if not matches and not parent:
        hint = did_you_mean(text, (lead.text for lead in leads))
        problem = f'{index.file.path} has no lead "{text}".{hint} To follow a new one, give --parent RUN too.'
        raise UsageError("unknown_lead", problem)
    return matches[0] if matches else Lead(parent, plain_text(escaped(text)))


def _refuse_empty(text: str) -> None:
    if not _words(text):
        raise UsageError("empty_lead", "A lead needs some words, such as: Pricing of hosted plans.")


def _append_lead(index: IndexFile, section: Section, text: str) -> int:
    """Add an unticked lead to the end of the checklist, and return its position."""
    _refuse_empty(text)
    if not section.has(LEADS):
        index.add_paragraph(section, section.end, "**Leads**")
    heading = next(at for at, line in enumerate(section.lines) if LEADS.match(line))
    boxes = [at for at, line in enumerate(section.lines) if at > heading and _CHECKBOX.match(line)]
    line = f"- [ ] {escaped(text)}"
    if not boxes:
        index.add_paragraph(section, heading + 1, line)
        return heading + 2
    at = boxes[-1] + 1
    while at < len(section.lines) and re.match(r"[ \t]+\S", section.lines[at]):
        at += 1
    index.insert(section, at, line)
    return at
