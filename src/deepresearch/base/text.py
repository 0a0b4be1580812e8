"""Small things that every layer does with text."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

# Control codes other than tab and newline, the marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Drop whatever could drive a terminal or disguise a line."""
    return _UNSAFE.sub("", text)


def json_safe(json_text: str) -> str:
    """Spell the same characters as escapes, which keeps JSON both exact and safe to print."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", json_text)


def xml_safe(text: str) -> str:
    """Drop what `printable` drops, and the two other characters that XML forbids."""
    return re.sub("[\ufffe\uffff]", "", printable(text))


def fit_bytes(text: str, limit: int) -> str:
    """Return the start of a text that takes at most `limit` bytes of UTF-8."""
    return text.encode("utf-8", "replace")[: max(limit, 0)].decode("utf-8", "ignore")


def byte_size(*texts: str) -> int:
    return sum(len(text.encode("utf-8", "replace")) for text in texts)


def take_fitting(entries: Iterable[T], room: int, size: Callable[[T], int], at_least: int = 0) -> list[T]:
    """Return the first entries whose sizes together fit in `room`, and `at_least` so many in any case."""
    taken: list[T] = []
    for entry in entries:
        room -= size(entry)
        if room < 0 and len(taken) >= at_least:
            break
        taken.append(entry)
    return taken


def name_key(name: str) -> str:
    """Return what spellings of a name share when they differ in case, width or spacing."""
    return one_line(unicodedata.normalize("NFKC", name)).casefold()


def letters_key(name: str, keep: str = "") -> str:
    """Return a name's letters and digits alone, with any signs in `keep`. A name with none stays as it is."""
    return "".join(char for char in name_key(name) if char.isalnum() or char in keep) or name


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def digest(text: str, length: int = 32) -> str:
    """Return the start of the text's SHA-256, whatever its line ends."""
    return hashlib.sha256(unix_lines(text).encode("utf-8", "replace")).hexdigest()[:length]


def one_line(text: str, limit: int | None = None) -> str:
    """Put text on one line, cut with an ellipsis to `limit` characters."""
    line = " ".join(text.split())
    return line if limit is None or len(line) <= limit else line[: limit - 1].rstrip() + "…"


def command_line(*words: str) -> str:
    """Return a `deepresearch` command that can be pasted into this system's shell."""
    if os.name != "nt":
        return shlex.join(["deepresearch", *words])
    return " ".join(
        word if re.fullmatch(r"[\w./\\:=-]+", word) else f'"{word}"' for word in ("deepresearch", *words)
    )


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def listed(names: Iterable[str], limit: int = 10) -> str:
    """Join names with commas, each once, and count those past the limit."""
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - limit:,} more" if len(unique) > limit else ""
    return ", ".join(unique[:limit]) + more
