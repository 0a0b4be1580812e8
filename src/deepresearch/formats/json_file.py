"""Reading a result's JSON within limits, with every error given its line."""

from __future__ import annotations

import json
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from deepresearch.base.errors import FileError
from deepresearch.base.files import MAX_FILE_BYTES, read_text

MAX_DEPTH = 50
MAX_VALUES = 1_000_000
_OUR_OPENING = re.compile(rb'\{\s*"format": ?\d+,\s*"id": ?"')
_RETYPED_FORMAT = re.compile(r'"format"\s*:\s*("\d|\d+\.0)')
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def read_json_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    text = read_text(path, limit)
    check_size(text, path)
    return text


def check_size(text: str, path: Path) -> None:
    """Refuse text that is small on disk and would be huge in memory."""
    if text.count(",") + text.count("[") + text.count("{") > MAX_VALUES:
        problem = f"The result has more than {MAX_VALUES:,} values. Split or trim it."
        raise FileError("too_large", path, None, problem)


def parse_json(text: str, path: Path) -> Any:
    """Return data that can be written again. What models write and JSON forbids, like NaN, becomes text."""
    try:
        data = json.loads(
            text,
            strict=False,
            object_pairs_hook=without_repeats,
            parse_constant=str,
            parse_int=lambda digits: int(digits) if len(digits) < 19 else digits,
            parse_float=lambda digits: float(digits) if math.isfinite(float(digits)) else digits,
        )
    except json.JSONDecodeError as error:
        problem = f"This is not valid JSON ({error.msg}). Fix it, restore it from git, or delete it."
        raise FileError("bad_result", path, error.lineno, problem) from None
    except RecursionError:
        raise too_deep(path) from None
    check_depth(data, path)
    if re.search(r"\\u[dD][89a-fA-F]", text):
        return json.loads(_HALF_CHARACTER.sub("\ufffd", json.dumps(data, ensure_ascii=False)))
    return data


def without_repeats(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    """Make a dict that loses no value: a key that comes again is numbered."""
    kept: dict[str, Any] = {}
    for position, (key, value) in enumerate(entries, 1):
        kept[f"{key} ({position})" if key in kept else key] = value
    return kept


def check_depth(data: object, path: Path) -> None:
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        collections = [value for value in level if isinstance(value, dict | list)]
        if not collections:
            return
        level = [
            inner for value in collections for inner in (value.values() if isinstance(value, dict) else value)
        ]
    raise too_deep(path)


def too_deep(path: Path, line: int | None = None) -> FileError:
    return FileError("too_deep", path, line, f"This is nested more than {MAX_DEPTH} levels deep. Flatten it.")


def has_our_mark(path: Path) -> bool:
    """Tell whether this program wrote a result. A file that is missing or unreadable has no mark."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            if _OUR_OPENING.match(file.read(40)):
                return True
        # An editor may have sorted the keys or changed the encoding.
        text = read_json_text(path)
        data = json.loads(with_plain_format(text)) if '"format"' in text or '"seal"' in text else None
    except (OSError, FileError, ValueError, RecursionError):
        return False
    if not isinstance(data, dict):
        return False
    if type(data.get("format")) is int:
        return "cells" in data or data.keys() <= {"format", "id", "name"}
    # With the mark spoilt or deleted, the seals still show whose file this is.
    cells = data.get("cells")
    return isinstance(cells, dict) and any(
        isinstance(cell, dict) and "seal" in cell for cell in cells.values()
    )


def with_plain_format(text: str) -> str:
    """Return a result whose mark was retyped as "1" or 1.0 with the mark as this program writes it."""
    if _OUR_OPENING.match(text[:40].encode()) or not _RETYPED_FORMAT.search(text):
        return text
    data = None
    with suppress(ValueError):
        data = json.loads(text)
    if not isinstance(data, dict) or not (mark := re.fullmatch(r"(\d{1,9})(\.0)?", str(data.get("format")))):
        return text
    return json.dumps(data | {"format": int(mark[1])}, ensure_ascii=False)
