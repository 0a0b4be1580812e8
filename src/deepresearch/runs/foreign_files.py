"""The files that other tools left in a run: which item each belongs to, and replacing one safely."""

from __future__ import annotations

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from deepresearch.base.errors import FileError
from deepresearch.base.files import confined, read_bytes, read_text, write_atomic, writing
from deepresearch.formats.foreign_match import ItemMatcher
from deepresearch.formats.json_file import has_our_mark, parse_json, read_json_text
from deepresearch.model.plan import Item
from deepresearch.runs.run import Run

MAX_BYTES = 4 * 1024 * 1024
ORIGINALS = "imported"  # The folder in results/ that keeps files once ours have replaced them.
_SUFFIXES = (".json", ".yaml", ".yml")
_OUR_FOLDERS = ("results", "ledger", "pages")
_MOVED = re.compile(r"~\d+$")


@dataclass
class ForeignFile:
    path: Path
    data: dict[str, Any] = field(default_factory=dict)
    error: FileError | None = None


@dataclass
class ResultFiles:
    ours: list[Path] = field(default_factory=list)
    matched: dict[str, ForeignFile] = field(default_factory=dict)  # By item id.
    unmatched: list[ForeignFile] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)  # Folders of results in results/, which aren't read.


_SCANS: WeakKeyDictionary[Run, ResultFiles] = WeakKeyDictionary()


def scan_results(run: Run) -> ResultFiles:
    """Sort a run's result files, once for each Run. The outline is read only if another tool was here."""
    if run not in _SCANS:
        scan, foreign = ResultFiles(), []
        results, output = run.path("results"), _output_folder(run)
        scan.folders = [
            folder for folder in _folders_in(results) if folder != output and result_files(folder)
        ]
        for path in result_files(results, output):
            if path.suffix == ".json" and not path.is_symlink() and has_our_mark(path):
                scan.ours.append(path)
            else:
                foreign.append(load_foreign(path, run))
        if foreign:
            _match_to_items(foreign, run, scan)
        _SCANS[run] = scan
    return _SCANS[run]


def result_files(*folders: Path | None) -> list[Path]:
    paths = {path for folder in folders if folder and folder.is_dir() for path in folder.iterdir()}
    return sorted(
        (path for path in paths if path.suffix.lower() in _SUFFIXES and path.name[0] != "."), key=str
    )


def load_foreign(path: Path, run: Run) -> ForeignFile:
    try:
        if confined(path, run.folder).suffix.lower() == ".json":
            data = parse_json(read_json_text(path, MAX_BYTES), path)
        else:
            from deepresearch.formats.yaml_file import compose_text, plain  # PyYAML is slow to import.

            data = plain(compose_text(read_text(path, MAX_BYTES), path))
    except FileError as error:
        return ForeignFile(path, error=error)
    if isinstance(data, list) and len(data) == 1:
        data = data[0]
    if not data or not isinstance(data, dict):
        problem = "This result has no fields. Restore it from git, or delete it to research the item again."
        return ForeignFile(path, error=FileError("bad_result", path, 1, problem))
    return ForeignFile(path, data)


@contextmanager
def replacing_foreign_file(run: Run, item: Item, target: Path, imported: object) -> Iterator[None]:
    """Surround the first write of an item's own file. A crash at any point leaves every value on disk.

    The item's old file goes to results/imported/. Any other that has the target's name, in any letter
    case, is renamed in a way that matching ignores.
    """
    scan = scan_results(run)
    if not scan.matched and not scan.unmatched:
        yield
        return
    with run.lock("_import"):
        matched = scan.matched.get(item.id)
        original = _find_again(matched.path, imported, run) if matched and imported else None
        if original:
            write_atomic(_free_name(run.path("results", ORIGINALS, original.name)), read_bytes(original))
        for name in os.listdir(target.parent) if target.parent.is_dir() else []:  # noqa: PTH208
            if name.casefold() == target.name.casefold() and (other := target.parent / name) != original:
                with writing(other):
                    other.rename(_free_name(other))
        yield
        if original and not has_our_mark(original):
            with writing(original):
                original.unlink(missing_ok=True)


def _folders_in(results: Path) -> list[Path]:
    names = next(os.walk(results), ("", [], []))[1]
    folders = (results / name for name in names if name != ORIGINALS and name[0] != ".")
    return [folder for folder in folders if not folder.is_symlink()]


def _output_folder(run: Run) -> Path | None:
    """Return the folder in the run that `output_dir` ends with. Its start is often another machine's."""
    others = (
        entry for entry in run.folder.glob("*") if entry.name not in _OUR_FOLDERS and entry.name[0] != "."
    )
    if not any(path.is_dir() for path in others) and not _folders_in(run.path("results")):
        return None
    from deepresearch.formats.outline import read_output_dir  # PyYAML is slow to import.

    parts = re.split(r"[\\/]", read_output_dir(run.folder))[-8:]
    for start in range(len(parts)):
        tail = [part for part in parts[start:] if part not in ("", ".")]
        if (
            tail
            and tail[0] not in ("ledger", "pages")
            and not any(entry[0] == "." or ":" in entry for entry in tail)
        ):
            folder = run.folder.joinpath(*tail)
            if os.path.isdir(folder):  # noqa: PTH112 - it doesn't raise for a name that is too long.
                return confined(folder, run.folder)
    return None


def _match_to_items(files: list[ForeignFile], run: Run, scan: ResultFiles) -> None:
    """Give each item its best file, where JSON beats YAML. An item whose best files tie gets none."""
    matcher = ItemMatcher(run.items)
    candidates: dict[str, list[tuple[tuple[int, bool], ForeignFile]]] = defaultdict(list)
    for file in files:
        if match := matcher.match(_MOVED.sub("", file.path.stem), file.data):
            candidates[match.item.id].append(((match.rank, file.path.suffix.lower() != ".json"), file))
    for item_id, ranked in candidates.items():
        best = min(rank for rank, _ in ranked)
        best_files = [file for rank, file in ranked if rank == best]
        if len(best_files) == 1:
            scan.matched[item_id] = best_files[0]
    taken = {file.path for file in scan.matched.values()}
    scan.unmatched = [file for file in files if file.path not in taken]


def _find_again(path: Path, imported: object, run: Run) -> Path | None:
    """Find a file again. Since the scan, a writer may have renamed it and put its own in that place."""
    places = chain([path], path.parent.glob(f"{glob.escape(path.stem)}~*"))
    return next((place for place in places if load_foreign(place, run).data == imported), None)


def _free_name(path: Path) -> Path:
    """Return the path or, if it is taken, the first of `name~1`, `name~2` and so on that isn't."""
    numbered = (path.with_stem(f"{path.stem}~{number}") for number in count(1))
    return next(candidate for candidate in chain([path], numbered) if not os.path.lexists(candidate))
