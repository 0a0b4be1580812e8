"""Testing a module: which sites had a run's answers, and whether a second run does better."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from deepresearch.base.errors import UsageError
from deepresearch.base.text import command_line
from deepresearch.base.urls import covers
from deepresearch.formats.new_entries import as_entry
from deepresearch.learn.modules import load_library
from deepresearch.model.cell import SETTLED
from deepresearch.model.plan import Execution
from deepresearch.model.sites import site_of
from deepresearch.report.screening import Screen
from deepresearch.runs.edit import create_run
from deepresearch.runs.ledger import Attempt, Fetched, FetchFailed, Search, Searched, read_attempts
from deepresearch.runs.progress import run_progress
from deepresearch.runs.run import Run
from deepresearch.tickets.discover.proposals import OWNER
from deepresearch.tickets.kinds import SOURCES


@dataclass(frozen=True)
class SiteRow:
    site: str
    cells: int
    ways: list[str]  # What a `sources` ticket tried there, and how it went.


@dataclass(frozen=True)
class Score:
    run: str
    modules: tuple[str, ...]
    answered: int
    open: int  # Without the cells of items that screening holds back.
    cells: int
    searches: int
    fetches: int


def source_tally(run: Run) -> list[SiteRow]:
    """Return the sites that the run's cells cite, the most cited first."""
    counts: Counter[str] = Counter()
    for progress in run_progress(run):
        for field in run.fields:
            evidence = progress.result.cell(field.name).all_evidence
            counts.update(sorted({site_of(piece.url) for piece in evidence if piece.rung != "document"}))
    trials = [attempt for attempt in read_attempts(run, OWNER) if attempt.budget.goal == SOURCES.goal]
    return [
        SiteRow(site, cells, [way for trial in trials for way in _ways(site, trial)])
        for site, cells in counts.most_common()
    ]


def rerun_with(run: Run, module: str) -> Run:
    """Make a run with the same questions and budget, pinned to a module."""
    name = load_library(run.project).module(module).name
    outline, execution = run.outline, run.outline.execution
    criteria: dict[str, list[str]] = {}
    for criterion in outline.criteria:
        criteria.setdefault(criterion.kind, []).append(criterion.condition)
    keys = {key: value for key, value in vars(execution).items() if value != getattr(Execution(), key)}
    keys.pop("session_batch", None)  # It follows from `batch_size`, and is no key of the file.
    keys |= {
        "modules": [name],
        "recall": False,  # Pages that the first run found would flatter the module.
        "review": bool(execution.review),
        "models": {role: model or "inherit" for role, model in vars(execution.models).items()},
    }
    return create_run(
        run.folder.parent,
        outline.topic,
        name=f"{run.name}-with-{name}",
        items=map(as_entry, run.items),
        fields=map(as_entry, run.all_fields),
        parent=run.name,
        purpose=outline.purpose,
        criteria=criteria,
        execution=keys,
    )


def score(run: Run) -> Score:
    all_progress = run_progress(run)
    screen = Screen(run, all_progress)
    counts = sum((progress.counts for progress in all_progress), Counter[str]())
    attempts = [attempt for progress in all_progress for attempt in progress.attempts]
    return Score(
        run.name,
        run.outline.execution.modules,
        answered=sum(counts[status] for status in SETTLED if status != "corrected"),
        open=sum(len(progress.open_fields) for progress in all_progress if not screen.why_held(progress)),
        cells=counts.total(),
        searches=sum(attempt.searches for attempt in attempts),
        fetches=sum(attempt.fetches for attempt in attempts),
    )


def second_wins(first: Score, second: Score) -> bool:
    """More answers win; with as many, fewer fetches do."""
    if first.cells != second.cells:
        sizes = f"{first.run} has {first.cells} cells and {second.run} has {second.cells}"
        command = command_line("compare", first.run, "--with", "MODULE")
        raise UsageError("unlike_runs", f"{sizes}. Make the second with `{command}`.")
    return (second.answered, -second.fetches) > (first.answered, -first.fetches)


def _ways(site: str, trial: Attempt) -> list[str]:
    result_counts = {done.slot: len(done.urls) for done in trial.of(Searched)}
    searches = [
        f"search with site={aimed}: {result_counts[search.slot]} results"
        for search in trial.of(Search)
        for aimed in search.sites
        if covers(site, aimed) and search.slot in result_counts
    ]
    read = [f"fetch {event.url}: read" for event in trial.of(Fetched) if covers(site, event.url)]
    failed = [
        f"fetch {event.url}: {event.code}" for event in trial.of(FetchFailed) if covers(site, event.url)
    ]
    return searches + read + failed
