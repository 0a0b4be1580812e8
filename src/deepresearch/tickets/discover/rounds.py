"""A question's later rounds, in which an agent reads the findings and adds the sub-questions they raise."""

from __future__ import annotations

from deepresearch.base.text import fit_bytes, one_line
from deepresearch.model.plan import QUESTION_ROUNDS, Access, limits_for
from deepresearch.report.cells import report_cell
from deepresearch.runs.ledger import Finish, read_attempts
from deepresearch.runs.progress import ItemProgress, is_claimed, run_progress
from deepresearch.runs.run import Run
from deepresearch.tickets.discover.proposals import OWNER
from deepresearch.tickets.kinds import QUESTION
from deepresearch.web.view import quoted

_MAX_FINDINGS_BYTES = 8000


def is_following_up(run: Run) -> bool:
    """Return whether the run is for a question, and has findings."""
    if not run.outline.question or not run.items:
        return False
    return any(progress.cells_done for progress in run_progress(run))


def has_another_round(run: Run, depth: str | None) -> bool:
    """The rounds end at the depth's number, or with one that added nothing."""
    followed = []  # For each round, the ids of the sub-questions that it was shown.
    for attempt in read_attempts(run, OWNER):
        finish = attempt.last(Finish)
        is_finished = finish and not finish.cause and not is_claimed(attempt)
        if attempt.budget.goal == QUESTION.goal and attempt.budget.fields and is_finished:
            followed.append(set(attempt.budget.fields))
    if followed and all(item.id in followed[-1] for item in run.items):
        return False
    return 1 + len(followed) < QUESTION_ROUNDS[limits_for(run.outline.execution, depth).depth]


def findings(run: Run, sees: Access) -> str:
    """Return each sub-question with its answer, or with why it has none."""
    lines = [_finding(progress, sees) for progress in run_progress(run)]
    each = _MAX_FINDINGS_BYTES // max(len(lines), 1)
    return quoted("\n".join(fit_bytes(line, each) for line in lines))


def _finding(progress: ItemProgress, sees: Access) -> str:
    # An agent that can reach the web must not hear what the user's documents say.
    hidden = {
        attempt.number for attempt in progress.attempts if attempt.budget.sees not in (Access.WEB, sees)
    }
    answers = []
    for field in progress.fields:
        entry = report_cell(field, progress.result.cell(field.name), "")
        if sees is not Access.BOTH and entry.cell.attempt in hidden:
            answers.append("(not shown)")
        else:
            answers.append(f"{entry.shown} ({entry.weakness})" if entry.weakness else entry.shown)
    return one_line(f"{progress.item.name} — {'; '.join(answers)}")
