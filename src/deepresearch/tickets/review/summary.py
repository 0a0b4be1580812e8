"""Criticising summary.md, and writing or fixing it one passage at a time."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from deepresearch.base.errors import Refused
from deepresearch.base.files import write_atomic
from deepresearch.base.json_files import FORMAT, read_json, readable_json
from deepresearch.base.text import one_line, printable
from deepresearch.report.summary import check_summary
from deepresearch.report.table import SUMMARY, build_table, read_summary
from deepresearch.runs.ledger import Recorded
from deepresearch.runs.run import Run
from deepresearch.tickets.outcomes import Outcomes
from deepresearch.tickets.reply import ToolReply
from deepresearch.tickets.session import TicketSession

OWNER = "_summary"
_CRITIQUE = "critique.json"
MAX_SUMMARY_BYTES = 7000
MAX_CRITICISMS = 10
MAX_PASSAGE = 500
_MAX_GROWTH = 250  # How far a patch may reach past its passage, and how much longer it may come out.
_MAX_PARAGRAPH = 1200


class Criticism(Struct, frozen=True):
    passage: str
    problem: str


class _Critique(Struct):
    format: int
    criticisms: list[Criticism]


def open_criticisms(run: Run) -> list[Criticism]:
    """Return the criticisms that no patch has answered, and whose passage is still in the summary."""
    fix = "Delete the file, and review again."
    critique = read_json(run.path(_CRITIQUE), _Critique, code="bad_critique", fix=fix)
    if not critique:
        return []
    summary = one_line(read_summary(run))
    return [criticism for criticism in critique.criticisms if criticism.passage in summary]


def record_criticisms(session: TicketSession, verdicts: Sequence[Mapping[str, Any]]) -> ToolReply:
    """A critic's item_verdict. A new criticism of a passage replaces an earlier one."""
    given = [_criticism(entry) for entry in session.without_token(verdicts)[: 2 * MAX_CRITICISMS]]
    outcomes = Outcomes("passage")
    with session.ledger() as attempt:
        summary = read_summary(session.run)
        by_passage = {criticism.passage: criticism for criticism in open_criticisms(session.run)}

        def accept(criticism: Criticism) -> str:
            _require_usable(criticism, summary, len(by_passage))
            by_passage.pop(criticism.passage, None)
            by_passage[criticism.passage] = criticism
            return _label(criticism)

        outcomes.accept_each(given, accept, _label)
        if outcomes.accepted:
            _save_criticisms(session.run, list(by_passage.values()))
        outcomes.note_accepted(attempt)
    return outcomes.reply()


def append_paragraph(session: TicketSession, old: str, new: str) -> ToolReply:
    """A writer's item_patch: add a paragraph to the end of the summary."""
    new = printable(session.without_token(new)).strip()
    with session.ledger() as attempt:
        before = read_summary(session.run)
        _save_summary(session.run, before, _appended(before, old, new))
        attempt.add(Recorded((one_line(new, 60),)))
    return ToolReply({"patched": True, "open": 0}, "Saved.")


def replace_passage(session: TicketSession, old: str, new: str) -> ToolReply:
    """An editor's item_patch: replace a passage that was criticised."""
    new = printable(session.without_token(new)).strip()
    with session.ledger() as attempt:
        before = read_summary(session.run)
        after, unanswered = _replaced(before, one_line(old), new, open_criticisms(session.run))
        _save_summary(session.run, before, after)
        _save_criticisms(session.run, unanswered)
        attempt.add(Recorded((one_line(new or old, 60),)))
    return ToolReply(
        {"patched": True, "open": len(unanswered)}, f"Saved. Criticisms left: {len(unanswered)}."
    )


def _criticism(entry: Mapping[str, Any]) -> Criticism:
    def text(key: str) -> str:
        return one_line(printable(str(entry.get(key) or "")))

    return Criticism(text("passage"), text("problem"))


def _label(criticism: Criticism) -> str:
    return one_line(criticism.passage, 60)


def _require_usable(given: Criticism, summary: str, count: int) -> None:
    if count >= MAX_CRITICISMS:
        raise Refused("too_many", f"A summary takes {MAX_CRITICISMS} criticisms at a time. Finish now.")
    if not 0 < len(given.problem) <= MAX_PASSAGE or not 0 < len(given.passage) <= MAX_PASSAGE:
        raise Refused(
            "bad_verdict", f'Give {{"passage", "problem"}}, each of at most {MAX_PASSAGE} characters.'
        )
    _span_of(given.passage, summary)


def _span_of(passage: str, summary: str) -> tuple[int, int]:
    """Find a passage that appears once and within one paragraph, however its lines are wrapped."""
    gap = r"(?:[^\S\n]++\n?+|\n)[^\S\n]*+"
    spans = [match.span() for match in re.finditer(gap.join(map(re.escape, passage.split())), summary)]
    if not passage or len(spans) != 1:
        problem = "appears more than once" if passage and spans else "is not in one paragraph of the summary"
        raise Refused(
            "passage_not_found", f"That passage {problem}. Copy its exact words, enough to be unique."
        )
    return spans[0]


def _replaced(summary: str, old: str, new: str, criticisms: list[Criticism]) -> tuple[str, list[Criticism]]:
    start, end = _span_of(old, summary)
    answered = [criticism for criticism in criticisms if criticism.passage in old or old in criticism.passage]
    if not answered:
        raise Refused(
            "not_criticised", "No open criticism is about that passage. Change only what was criticised."
        )
    reach = sum(len(criticism.passage) for criticism in answered) + _MAX_GROWTH
    if len(old) > reach or len(new) > len(old) + _MAX_GROWTH or "\n\n" in new:
        raise Refused(
            "patch_too_large", "A patch fixes one passage, and stays about its size. Make it smaller."
        )
    unanswered = [criticism for criticism in criticisms if criticism not in answered]
    return summary[:start] + new + summary[end:], unanswered


def _appended(summary: str, old: str, new: str) -> str:
    after = f"{summary.rstrip()}\n\n{new}".strip() + "\n"
    if old.strip() or not 0 < len(new) <= _MAX_PARAGRAPH:
        raise Refused(
            "bad_patch", f'Leave `old` as "", and give a paragraph of up to {_MAX_PARAGRAPH} characters.'
        )
    if len(after.encode()) > MAX_SUMMARY_BYTES:
        raise Refused("too_long", "The summary is long enough. Finish now.")
    if "[[" not in new:
        raise Refused("no_citation", "Cite the cell behind each claim as [[Item: field]].")
    return after


def _save_summary(run: Run, before: str, after: str) -> None:
    """Write the summary, unless the change brings a new error into it."""
    table = build_table(run)
    known = {finding.message for finding in check_summary(table, before)}
    for finding in check_summary(table, after):
        if finding.severity == "error" and finding.message not in known:
            raise Refused(finding.code, f"{finding.message} Nothing was changed.")
    write_atomic(run.path(SUMMARY), after)


def _save_criticisms(run: Run, criticisms: list[Criticism]) -> None:
    path = run.path(_CRITIQUE)
    if criticisms:
        write_atomic(path, readable_json(_Critique(FORMAT, criticisms)))
    else:
        path.unlink(missing_ok=True)
