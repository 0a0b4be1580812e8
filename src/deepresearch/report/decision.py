"""What a ranking means for a choice: who wins, why each item stands there, and what could change it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from heapq import nlargest
from typing import NamedTuple

from deepresearch.base.text import counted, listed, one_line
from deepresearch.report.cells import ReportCell
from deepresearch.report.conditions import Judgement
from deepresearch.report.ranking import RankedItem, Standing
from deepresearch.report.rows import Row
from deepresearch.report.scores import PartScore

_OUT: Standing = (0, 0, 0)  # An item that fails can't win, whatever its score.
_MAX_VALUE = 80  # Characters.
_UNMET = {
    ("must", "fail"): "Fails",
    ("avoid", "fail"): "Fails to avoid",
    ("must", "unknown"): "Not known to meet",
    ("avoid", "unknown"): "Not known to avoid",
}


class DecisiveCell(NamedTuple):
    """A cell that is unknown or unconfirmed, and on which first place depends."""

    row: Row
    entry: ReportCell
    unknown: bool
    why: str  # Such as "not found", "doubted" or "quoted, not confirmed".


def headline(ranking: Sequence[RankedItem]) -> str:
    """Say in a sentence who comes first."""
    first = [item for item in ranking if item.rank == 1 and item.outcome != "fail"]
    if not first:
        return "Every item fails the criteria." if ranking else ""
    names = listed((item.row.label for item in first), 5)
    verb = "tie for first place" if len(first) > 1 else "ranks first"
    scores = {item.score_text for item in first}
    score = f", with a score of {scores.pop()} out of 100" if first[0].parts and len(scores) == 1 else ""
    caution = " No item is yet known to pass the criteria." if first[0].outcome == "unknown" else ""
    return f"{names} {verb}{score}.{caution}"


def reasons(item: RankedItem) -> list[str]:
    """Say why an item stands where it does, in sentences. None of them depends on the weights."""
    said = [
        f"{_UNMET[result.criterion.kind, result.outcome]} “{result.wording}”: {_value(result)}."
        for result in item.unmet
    ]
    if item.required and item.outcome == "pass":
        limited = [_named(result) for result in item.required if result.entry and result.entry.cell.caveat]
        said.append(
            "Meets every requirement" + (f", with a caveat on {listed(limited)}." if limited else ".")
        )
    groups: dict[str, list[str]] = {name: [] for name in ("Strong", "Middling", "Weak", "Unknown")}
    for part in item.parts:
        groups[_strength(part)].append(_named(part))
    said += [f"{name} on {', '.join(dict.fromkeys(parts))}." for name, parts in groups.items() if parts]
    if nice := item.nice:
        had = ", ".join(_named(result) for result in nice if result.outcome == "pass")
        said.append(f"Has {item.nice_count} of {counted(len(nice), 'nice-to-have')}{had and f': {had}'}.")
        if unknown := [_named(result) for result in nice if result.outcome == "unknown"]:
            said.append(f"May have {', '.join(unknown)}.")
    return said


def decisive_cells(ranking: Sequence[RankedItem]) -> list[DecisiveCell]:
    """Return the cells that are worth more research: the unknown ones, then the unconfirmed ones.

    Unknown cells count if the way they all turn out could move their item into or out of first place.
    An unconfirmed cell counts if that one cell being wrong could.
    """
    unknown = [_unknown_cells(item) for item in ranking]
    best = [_supposing(item, names, good=True) for item, names in zip(ranking, unknown, strict=True)]
    worst = [
        _supposing(_if_beaten(item), names, good=False) for item, names in zip(ranking, unknown, strict=True)
    ]
    rival_at_best, rival_at_worst = _best_of_the_others(best), _best_of_the_others(worst)
    rival_now = _best_of_the_others([_supposing(item, (), good=True) for item in ranking])
    cells = []
    for at, item in enumerate(ranking):
        is_open = best[at] != _OUT and best[at] >= rival_at_worst(at) and worst[at] <= rival_at_best(at)
        for name, entry in _entries(item).items():
            high, low = _supposing(item, [name], good=True), _supposing(item, [name], good=False)
            decides_alone = high != low and low <= rival_now(at) <= high
            if name in unknown[at]:
                # Beside scores, a nice-to-have only breaks an exact tie.
                has_weight = high[:2] != low[:2] or not item.parts
                if decides_alone or (is_open and has_weight):
                    cells.append(DecisiveCell(item.row, entry, True, unknown[at][name]))
            elif decides_alone and entry.trust == "quoted":
                cells.append(DecisiveCell(item.row, entry, False, "quoted, not confirmed"))
    return sorted(cells, key=lambda cell: not cell.unknown)


def _entries(item: RankedItem) -> dict[str, ReportCell]:
    return {one.entry.field.name: one.entry for one in item.judgements if one.entry}


def _unknown_cells(item: RankedItem) -> dict[str, str]:
    return {one.entry.field.name: one.why for one in item.judgements if one.entry and one.why}


def _supposing(item: RankedItem, names: Collection[str], good: bool) -> Standing:
    """Return where an item would stand if these fields turned out as well, or as badly, as they can."""
    results = tuple(
        replace(result, outcome="pass" if good else "fail")
        if result.entry and result.entry.field.name in names
        else result
        for result in item.results
    )
    parts = tuple(
        replace(part, low=int(good), high=int(good))
        if part.entry and part.entry.field.name in names
        else part
        for part in item.parts
    )
    supposed = RankedItem(item.row, results, parts)
    return _OUT if supposed.outcome == "fail" else supposed.standing


def _if_beaten(item: RankedItem) -> RankedItem:
    """The only known value would become the worst if a rival's turned out better."""
    parts = (replace(part, low=0, high=0) if part.provisional else part for part in item.parts)
    return replace(item, parts=tuple(parts))


def _best_of_the_others(standings: Sequence[Standing]) -> Callable[[int], Standing]:
    top_two = nlargest(2, range(len(standings)), key=standings.__getitem__)
    return lambda own: next((standings[at] for at in top_two if at != own), _OUT)


def _strength(part: PartScore) -> str:
    if part.why:
        return "Unknown"
    return "Strong" if part.low >= 2 / 3 else "Middling" if part.low > 1 / 3 else "Weak"


def _named(one: Judgement) -> str:
    return f"{one.entry.label if one.entry else one.wording} ({_value(one)})"


def _value(one: Judgement) -> str:
    entry = one.entry
    said = [one_line(entry.written, _MAX_VALUE), entry.qualifier, one.why] if entry else [one.why]
    return "; ".join(filter(None, said))
