"""The JSON files that this program writes. Any of them may be missing, damaged or newer."""

from __future__ import annotations

from pathlib import Path
from typing import TypeVar

import msgspec

from deepresearch.base.errors import FileError
from deepresearch.base.files import read_text

T = TypeVar("T")

FORMAT = 1  # Every file that the program writes is marked with this.


class _Marked(msgspec.Struct):
    format: object = None


def read_json(path: Path, kind: type[T], *, code: str, fix: str) -> T | None:
    """Return a file's contents, or None if there is no file. A damaged one raises `code`, with `fix`."""
    if not path.exists():
        return None
    text = read_text(path)
    try:
        require_known_format(msgspec.json.decode(text, type=_Marked).format, path)
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise FileError(code, path, None, f"This file is damaged ({error}). {fix}") from None


def read_disposable_json(path: Path, kind: type[T]) -> T | None:
    """Read a cache, or a note of this machine's. One that can't be read counts as missing."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def readable_json(value: object) -> bytes:
    """Return JSON for a file that people read, and that git compares line by line."""
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def require_known_format(written: object, path: Path, line: int | None = None, newest: int = FORMAT) -> None:
    if isinstance(written, int) and written > newest:
        problem = f"A newer deepresearch wrote this (format {written}). Upgrade to read it."
        raise FileError("newer_format", path, line, problem)
