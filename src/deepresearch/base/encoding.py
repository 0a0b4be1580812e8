"""Turning bytes into text, for pages and for users' files."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from deepresearch.base.errors import Finding

# The encodings that a user's file may have, each with the Python codec that writes it. A plan has too few
# accents to choose among code pages of one byte: with Windows-1250 here, São Paulo would be Săo Paulo.
_FILE_CODECS = {
    "UTF-8": "utf-8",
    "UTF-8-SIG": "utf-8-sig",
    "UTF-16LE": "utf-16",
    "UTF-16BE": "utf-16",
    "windows-1252": "cp1252",
    "GBK": "gb18030",
    "Shift_JIS": "cp932",
    "EUC-KR": "cp949",
    "Big5": "big5hkscs",
}
_collectors: list[list[Finding]] = []


class DecodedText(NamedTuple):
    text: str  # With no byte-order mark.
    encoding: str  # The name of a Python codec.


def decode_page(data: bytes, content_type: str = "") -> str:
    """Return a page's text as a browser reads it: by its mark, its header, its markup or its letters."""
    from w3lib.encoding import html_to_unicode

    return html_to_unicode(content_type, data)[1]


def decode_file(data: bytes) -> DecodedText:
    from turbohtml.detect import Detection, detect

    # The domain says which code page is the likeliest. Without a Western one, "5 µs" would pass for Chinese.
    found = detect(data, Detection(allowed=frozenset(_FILE_CODECS), tld="fr"))
    text = data.decode(found.codec or "utf-8", "replace").removeprefix("\ufeff")
    # Plain ASCII fits many encodings, and a file that is written again must stay UTF-8.
    return DecodedText(text, "utf-8" if data.isascii() else _FILE_CODECS[found.encoding or "UTF-8"])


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
