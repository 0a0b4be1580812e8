"""Score a trial's runs against the model-labelled key.

python benchmarks/trial/score.py DIR [RUN...]
"""

from __future__ import annotations

import argparse
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from deepresearch.base.errors import DeepResearchError
from deepresearch.model.cell import Cell
from deepresearch.runs.ledger import Attempt, Recorded, Refusal, read_attempts
from deepresearch.runs.results import read_result
from deepresearch.runs.run import Run

KEY_FILES = ("key.yaml", "key-unseen.yaml")
OUTCOMES = ("right", "wrong", "missed", "rightly blank", "answered the unanswerable", "open")


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    calls: Counter[str] = field(default_factory=Counter)
    characters: Counter[str] = field(default_factory=Counter)

    def add(self, other: Tally) -> None:
        self.counts += other.counts
        self.refusals += other.refusals
        self.calls += other.calls
        self.characters += other.characters


def spaced(text: str) -> str:
    """Return the words and numbers between spaces, so that `5kg` is `5 kg` and no part of `25 kg`."""
    words = re.findall(r"[^\W\d_]+|\d+", text.casefold())
    return f" {' '.join(words)} "


def matches(value: Any, wanted: Any, kind: str) -> bool:
    if isinstance(wanted, list):
        return any(matches(value, option, kind) for option in wanted)
    if kind in ("text", "list"):
        parts = [spaced(str(part)) for part in (value if isinstance(value, list) else [value])]
        return all(
            any(spaced(option) in part for option in word.split("|") for part in parts)
            for word in wanted["words"]
        )
    if kind == "money":
        return all(value.get(name) == part for name, part in wanted.items())
    if kind == "date":
        return str(value).startswith(wanted)
    return bool(value == wanted)


def outcome(cell: Cell, wanted: Any, kind: str) -> str:
    if cell.status == "open":
        return "open"
    if cell.status not in ("answered", "inferred", "disputed"):
        return "rightly blank" if wanted is None else "missed"
    if wanted is None:
        return "answered the unanswerable"
    return "right" if cell.status != "disputed" and matches(cell.value, wanted, kind) else "wrong"


def count_ledgers(tally: Tally, attempts: list[Attempt], fields: set[str]) -> None:
    accepted_at_first: dict[str, bool] = {}
    for attempt in attempts:
        tally.counts.update(searches=attempt.searches, fetches=attempt.fetches)
        for event in attempt.events:
            if isinstance(event, Recorded):
                accepted_at_first = dict.fromkeys(event.names, True) | accepted_at_first
            elif isinstance(event, Refusal):
                tally.refusals[event.code] += 1
                if event.subject in fields:
                    accepted_at_first.setdefault(event.subject, False)
    tally.counts.update(tried=len(accepted_at_first), first_try=sum(accepted_at_first.values()))


def describe(label: str, cell: Cell, wanted: Any) -> str:
    value = [candidate.value for candidate in cell.candidates] or cell.value
    lines = [f"  {label}: {cell.status} {value!r} ({cell.trust or 'no trust'}); the key has {wanted!r}"]
    lines += [f"      {piece.quote!r} at {piece.url}" for piece in cell.all_evidence]
    lines += [f"      note: {note}" for note in (cell.note, cell.reasoning) if note]
    return "\n".join(lines)


def score(folder: Path, name: str, key: dict[str, dict[str, Any]]) -> tuple[Tally, list[str]]:
    run, tally, listed = Run(folder / "research" / name), Tally(), []
    for item_name, answers in key.items():
        item = run.outline.item(item_name)
        result = read_result(run, item)
        count_ledgers(tally, read_attempts(run, item.id), set(answers))
        for field_name, wanted in answers.items():
            cell = result.cell(field_name)
            verdict = outcome(cell, wanted, run.field_set.field(field_name).type)
            tally.counts.update([verdict, cell.status] if cell.status == "uncertain" else [verdict])
            tally.counts.update(cells=1, unanswerable=int(wanted is None))
            if cell.trust == "confirmed":
                tally.counts.update(confirmed=1, confirmed_wrong=int(verdict != "right"))
            if verdict not in ("right", "rightly blank", "open") or cell.status == "uncertain":
                listed.append(describe(f"{verdict.upper()} {item_name}, {field_name}", cell, wanted))
    log = folder / "calls" / f"{name}.jsonl"
    for call in map(json.loads, log.read_bytes().splitlines() if log.exists() else []):
        tally.calls[call["verb"]] += 1
        tally.characters["review" if call["kind"] == "review" else call["verb"]] += len(call["reply"])
        tally.counts.update(wrong_calls=int(call["status"] == 2))
    return tally, listed


def share(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / whole:.1%})" if whole else "0/0"


def itemised(counts: Counter[str]) -> str:
    parts = ", ".join(f"{name} {count}" for name, count in counts.most_common())
    return f"{counts.total()} ({parts})" if parts else "0"


def show(title: str, tally: Tally) -> None:
    counts = tally.counts
    rows = {
        **{name: counts[name] for name in OUTCOMES},
        "uncertain, among the blanks": counts["uncertain"],
        "right, of answerable": share(counts["right"], counts["cells"] - counts["unanswerable"]),
        "right or rightly blank": share(counts["right"] + counts["rightly blank"], counts["cells"]),
        "wrong, of confirmed": share(counts["confirmed_wrong"], counts["confirmed"]),
        "accepted at the first try": share(counts["first_try"], counts["tried"]),
        "refusals": itemised(tally.refusals),
        "searches": counts["searches"],
        "fetches": counts["fetches"],
        "calls": itemised(tally.calls),
        "malformed calls": counts["wrong_calls"],
        "characters read": itemised(tally.characters),
        "characters for each cell": f"{tally.characters.total() / counts['cells']:,.0f}",
    }
    print(f"\n{title}: {counts['cells']} cells, {counts['unanswerable']} unanswerable")
    for label, figure in rows.items():
        print(f"  {label:<29}{figure}")


def main() -> None:
    key: dict[str, Any] = {}
    for file in KEY_FILES:
        key |= yaml.safe_load(Path(__file__).with_name(file).read_bytes())
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dir", type=Path)
    parser.add_argument("runs", nargs="*", default=list(key))
    arguments = parser.parse_args()
    names = list(dict.fromkeys(arguments.runs))
    for name in names:
        if name not in key:
            parser.error(f'There is no run "{name}". Choose from {", ".join(key)}.')
        if not (arguments.dir / "research" / name).is_dir():
            parser.error(f"{arguments.dir} has no run {name}. Give the folder that serve.py was given.")
    totals: dict[str, Tally] = {}
    for name in names:
        try:
            tally, listed = score(arguments.dir, name, key[name])
        except DeepResearchError as error:
            raise SystemExit(str(error)) from None
        show(name, tally)
        for entry in listed:
            print(entry)
        totals.setdefault(name.partition("-")[2], Tally()).add(tally)
    for half, tally in totals.items():
        show(f"{half} total", tally)


if __name__ == "__main__":
    main()
