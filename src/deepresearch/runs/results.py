"""results/<id>.json: the cells of one item."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from deepresearch.base.clock import stamp
from deepresearch.base.errors import FileError
from deepresearch.base.files import MAX_FILE_BYTES, write_atomic
from deepresearch.base.json_files import FORMAT, readable_json, require_known_format
from deepresearch.formats.foreign_results import ListedSource, cells_of, sources_in, unreachable_in
from deepresearch.formats.json_file import (
    check_depth,
    check_size,
    has_our_mark,
    parse_json,
    read_json_text,
    too_deep,
    with_plain_format,
)
from deepresearch.model.cell import OPEN, Cell
from deepresearch.model.plan import Field, Item
from deepresearch.runs.foreign_files import replacing_foreign_file, scan_results
from deepresearch.runs.ledger import refresh_times
from deepresearch.runs.renamed_fields import new_names, orphans
from deepresearch.runs.run import Run

HOW_TO_FIX = "Fix the file, restore it from git, or delete it."


class Result(Struct, kw_only=True, omit_defaults=True):
    format: int
    id: str
    name: str
    cells: dict[str, Cell]  # May hold names that fields.yaml doesn't declare.
    imported: Any = None  # Everything that another tool's file held, as it was.

    @classmethod
    def empty(cls, item: Item) -> Result:
        return cls(format=FORMAT, id=item.id, name=item.name, cells={})

    def cell(self, name: str) -> Cell:
        return self.cells.get(name, OPEN)

    def put(self, field: Field, cell: Cell) -> None:
        """Make `cell` the field's current one. What stood there moves into its history."""
        previous = self.cells.get(field.name)
        history = previous.versions if previous else ()
        self.cells[field.name] = structs.replace(
            cell, recorded_at=stamp(), definition=field.definition, seal=cell.current_seal, history=history
        )

    def reopen(self, field: Field, why: str) -> None:
        self.put(field, Cell(status="open", reason=why))


def read_result(run: Run, item: Item) -> Result:
    """Return an item's result, which has no cells if nothing was recorded. A bad file is a FileError.

    Where the item has no file of ours, another tool's is read in its place, and left as it is.
    """
    path = result_path(run, item)
    if has_our_mark(path):
        result = _with_refresh_times(run, item, read_own_result(path))
        if renamed := new_names(result.cells, _columns(run)):
            result.cells = {renamed.get(name, name): cell for name, cell in result.cells.items()}
        return result
    data = _foreign_data(run, item, path)
    cells = cells_of(data, run.all_fields) if data else {}
    return Result(format=FORMAT, id=item.id, name=item.name, cells=cells, imported=data)


def read_own_result(path: Path) -> Result:
    """Read a result that this program wrote."""
    text = read_json_text(path)
    try:
        result = msgspec.json.decode(with_plain_format(text), type=Result)
    except msgspec.DecodeError as error:
        data = parse_json(text, path)  # This knows the line, if the error is in the syntax.
        require_known_format(data.get("format"), path)
        raise FileError("bad_result", path, None, f"{error}. {HOW_TO_FIX}") from None
    except RecursionError:
        raise too_deep(path) from None
    require_known_format(result.format, path)
    check_depth(result.imported, path)
    for name, cell in result.cells.items():
        for bad_text, problem in _cell_problems(cell, path):
            line = text.count("\n", 0, max(0, text.find(bad_text))) + 1
            raise FileError("bad_result", path, line, f'In the cell "{name}", {problem}. {HOW_TO_FIX}')
    return result


def write_result(run: Run, item: Item, result: Result) -> None:
    """Save a result. Keep `run.lock(item.id)` from before reading it until now."""
    result.id, result.name = item.id, item.name
    path = result_path(run, item)
    content = result_bytes(_without_refresh_times(run, item, result) if run.is_in_git else result)
    # What couldn't be read again must not replace what can.
    check_size(content.decode(), path)
    if len(content) > MAX_FILE_BYTES:
        problem = (
            f"The result would pass {MAX_FILE_BYTES:,} bytes. Split the run's fields among several runs."
        )
        raise FileError("too_large", path, None, problem)
    if has_our_mark(path):
        write_atomic(path, content)
    else:
        with replacing_foreign_file(run, item, path, result.imported):
            write_atomic(path, content)


def result_bytes(result: Result) -> bytes:
    return readable_json(result)


def _with_refresh_times(run: Run, item: Item, result: Result) -> Result:
    confirmed, reopened = refresh_times(run, item.id)
    for name, cell in result.cells.items() if confirmed or reopened else ():
        if cell.status == "open":
            if not cell.recorded_at and _is_moment(at := reopened.get(name, "")):
                result.cells[name] = structs.replace(cell, recorded_at=at)
        elif _is_moment(at := confirmed.get(cell.claim, "")) and at >= max(
            cell.confirmed_at, cell.recorded_at
        ):
            result.cells[name] = structs.replace(cell, confirmed_at=at)
    return result


def _without_refresh_times(run: Run, item: Item, result: Result) -> Result:
    """Leave out the times that the ledgers have, so that two branches' refreshes write the same lines."""
    confirmed, reopened = refresh_times(run, item.id)
    cells = dict(result.cells)
    for name, cell in result.cells.items():
        if cell.status == "open" and reopened.get(name) == cell.recorded_at:
            cells[name] = structs.replace(cell, recorded_at="")
        elif cell.confirmed_at and confirmed.get(cell.claim) == cell.confirmed_at:
            cells[name] = structs.replace(cell, confirmed_at="")
    return structs.replace(result, cells=cells)


def result_path(run: Run, item: Item) -> Path:
    return run.path("results", f"{item.id}.json")


def stray_results(run: Run) -> list[Path]:
    """Return the result files that no item shows: they match none, or their item has a better file."""
    files = scan_results(run)
    own_ids = {item.id for item in run.items if has_our_mark(run.folder / "results" / f"{item.id}.json")}
    own_names = {f"{item_id}.json".casefold() for item_id in own_ids}
    ours = [
        path for path in files.ours if path.name.casefold() not in own_names or path.parent.name != "results"
    ]
    superseded = [file for item_id, file in files.matched.items() if item_id in own_ids]
    foreign = [file.path for file in (*files.unmatched, *superseded) if _is_still_foreign(file.path)]
    return sorted(ours + files.folders + foreign)


def shared_cells(run: Run, result: Result) -> dict[str, Cell]:
    """Return the cells that an agent may come across: all but those of the user's own columns."""
    columns = _columns(run)
    private = {field.name for field in columns if field.manual}
    # Once a field has left the plan, nothing says whether it was the user's own, unless an agent filled it.
    private.update(name for name in orphans(result.cells, columns) if not result.cells[name].attempt)
    return {name: cell for name, cell in result.cells.items() if name not in private}


def listed_sources(result: Result) -> list[ListedSource]:
    """Return the addresses that another tool's file gave. They were never fetched, and prove nothing."""
    return sources_in(result.imported, result.cells)


def listed_unreachable(result: Result) -> list[tuple[str, str]]:
    """Return the addresses that another tool's file says it couldn't read, each with the reason."""
    return unreachable_in(result.imported)


def _columns(run: Run) -> tuple[Field, ...]:
    try:
        return run.all_fields
    except FileError:  # The error is the plan's, and not this item's.
        return ()


def _foreign_data(run: Run, item: Item, own_path: Path) -> dict[str, Any] | None:
    """Return what another tool wrote about an item, in a result file or in fields.yaml."""
    files = scan_results(run)
    if matched := files.matched.get(item.id):
        if matched.error:
            raise matched.error
        return matched.data
    for file in files.unmatched:
        # A damaged file in the item's own place may have been its result.
        if file.error and file.path == own_path and own_path.exists():
            raise file.error
    try:
        return run.field_set.answers.get(item.id)
    except FileError:  # The error is the plan's, and not this item's.
        return None


def _cell_problems(cell: Cell, path: Path) -> Iterator[tuple[str, str]]:
    """Yield the bad text and what is wrong with it, for what the types alone let through."""
    for version in (cell, *cell.history):
        for value in (version.value, *(candidate.value for candidate in version.candidates)):
            if isinstance(value, dict | list):
                check_depth(value, path)
        if version is not cell and version.history:
            yield '"history"', "an earlier value has a history of its own"
        moments = [version.recorded_at, version.confirmed_at, version.verdict.at if version.verdict else ""]
        for evidence in version.all_evidence:
            moments += evidence.fetched_at, evidence.archived_at
        for moment in moments:
            if moment and not _is_moment(moment):
                yield f'"{moment}"', f'"{moment[:80]}" is not a time like 2026-03-05T09:30:00Z'


@lru_cache(maxsize=1024)
def _is_moment(text: str) -> bool:
    try:
        return 1000 < datetime.fromisoformat(text).year < 9000  # Sums with other years can overflow.
    except ValueError:
        return False


def _is_still_foreign(path: Path) -> bool:
    """Since the scan, a writer may have moved the file away or put ours in its place."""
    return path.is_symlink() or (path.exists() and not has_our_mark(path))
