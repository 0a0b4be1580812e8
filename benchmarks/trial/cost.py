"""Compare what a trial's agents spent with the estimate that each plan gets before any ledger exists.

python benchmarks/trial/cost.py DIR RUN...
"""

from __future__ import annotations

import argparse
import heapq
import json
import math
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from deepresearch.base.settings import load_settings
from deepresearch.runs.run import Run
from deepresearch.tickets.estimate import Estimate, estimate

CHARACTERS_PER_TOKEN = 4
# What Claude Code sends before a subagent's first turn, as benchmarks/session.py counts it.
OPENING_CHARACTERS = 7250
Call = dict[str, Any]


def first_estimate(run: Run) -> Estimate:
    with tempfile.TemporaryDirectory() as root:
        folder = Path(root, "research", run.name)
        folder.mkdir(parents=True)
        for file in run.folder.glob("*.yaml"):
            shutil.copy(file, folder)
        return estimate(Run(folder), None, load_settings())


def tokens(calls: list[Call]) -> float:
    """Count each call as a request of its own, which sends all that came before it again."""
    conversation = total = OPENING_CHARACTERS
    for call in calls:
        written = len(json.dumps(call["arguments"])) + len(call["stdin"])
        conversation += written + len(call["reply"])
        total += written + conversation
    return total / CHARACTERS_PER_TOKEN


def minutes(agents: list[list[Call]], workers: int) -> float:
    """Return how long agents would take if each started as soon as one of the workers was free."""
    free_at = [0.0] * workers
    for calls in agents:
        # The log has no time for the turn before the first call, or for the one after the last.
        seconds = (calls[-1]["at"] - calls[0]["at"]) * (len(calls) + 1) / max(1, len(calls) - 1)
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return max(free_at) / 60


def compared(spent: float, ends: tuple[float, float]) -> str:
    low, high = ends
    return f"{spent:,.1f} against {low:,} to {high:,}: {spent / math.sqrt(low * high):.2f} of its middle"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dir", type=Path)
    parser.add_argument("runs", nargs="+")
    arguments = parser.parse_args()
    for name in arguments.runs:
        log = arguments.dir / "calls" / f"{name}.jsonl"
        if not log.is_file():
            parser.error(f"{log} doesn't exist. Name a run that agents have worked on.")
        stages: dict[str, dict[str, list[Call]]] = defaultdict(lambda: defaultdict(list))
        for call in map(json.loads, log.read_bytes().splitlines()):
            stages[call["kind"]][call["agent"]].append(call)
        run = Run(arguments.dir / "research" / name)
        expected, workers = first_estimate(run), run.outline.execution.batch_size
        spent_tokens = sum(tokens(calls) for agents in stages.values() for calls in agents.values())
        spent_minutes = sum(minutes(list(agents.values()), workers) for agents in stages.values())
        print(name)
        print(f"  tokens   {compared(spent_tokens, expected.tokens)}")
        print(f"  minutes  {compared(spent_minutes, expected.minutes)}")


if __name__ == "__main__":
    main()
