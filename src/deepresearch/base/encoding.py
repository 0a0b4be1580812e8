"""Turning bytes into text, for pages and for users' files. chardet names the encoding."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from deepresearch.base.errors import Finding

# ASCII is listed, or chardet would weigh every other encoding for it, which is slow.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# A plan has too few accents to choose among code pages of one byte: with Windows-1251 here, Škoda was Љkoda.
_FILE_ENCODINGS = (*_UNICODE, "cp1252", "gb18030", "cp932", "cp949", "big5hkscs")
# Browsers read each of these as the wider Windows code page.
_NARROWER = frozenset({"shift_jis_2004", "euc_kr", "tis-620"})
_collectors: list[list[Finding]] = []


class DecodedText(NamedTuple):
    text: str  # With no byte-order mark.
    encoding: str  # The name of a Python codec.


def decode_page(data: bytes, content_type: str = "") -> str:
    """Return a page's text. A server that says UTF-8 is believed, so that a stray byte spoils only itself."""
    return _decode(data, _UNICODE if "utf-8" in content_type.lower() else None).text


def decode_file(data: bytes) -> DecodedText:
    return _decode(data, _FILE_ENCODINGS)


@contextmanager
def encoding_warnings() -> Iterator[list[Finding]]:
    """Collect the warnings about files that are not UTF-8. Of nested blocks, the innermost gets them."""
    _collectors.append([])
    try:
        yield _collectors[-1]
    finally:
        _collectors.pop()


def warn_about_encoding(path: Path, message: str) -> None:
    warning = Finding("warning", "not_utf8", str(path), None, message)
    if _collectors and warning not in _collectors[-1]:
        _collectors[-1].append(warning)


def encoding_label(encoding: str) -> str:
    """Return the name under which an editor lists an encoding, such as Windows-1252."""
    return codecs.lookup(encoding).name.upper().replace("CP", "Windows-").removesuffix("-SIG")


def _telling_parts(page: bytes) -> bytes:
    """Drop the plain ASCII of a page's markup, among which its few other words would pass for Latin-1."""
    if b"\0" in page or "\ufffd" not in page.decode("utf-8", "replace"):
        return page
    first, *tags = page.split(b"<")
    return b"<".join([first, *(tag for tag in tags if not tag.isascii() or b"charset" in tag.lower())])


def _decode(data: bytes, encodings: tuple[str, ...] | None) -> DecodedText:
    """Read bytes in one of `encodings`, or with None in any that the web uses."""
    # `chardet.detect` is this function and then a guess at the language, which can't be turned off and
    # would add 0.1 s to every command. The name is private, so pyproject.toml holds chardet to one series.
    from chardet import EncodingEra
    from chardet.pipeline.orchestrator import _run_pipeline_core

    ranked = _run_pipeline_core(
        data if encodings else _telling_parts(data),
        EncodingEra.MODERN_WEB,
        max_bytes=len(data) + 1,
        include_encodings=frozenset(encodings) if encodings else None,
        exclude_encodings=_NARROWER,
        no_match_encoding="utf-8",
    )
    encoding = ranked[0].encoding or "utf-8"  # It names none for binary data, which callers refuse.
    text = data.decode(encoding, "replace")
    # Plain ASCII fits many encodings, and a file that is written again must stay UTF-8.
    return DecodedText(text, "utf-8" if text.encode("utf-8", "replace") == data else encoding)
