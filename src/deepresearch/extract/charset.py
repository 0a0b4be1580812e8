"""Decoding a page whose server or markup names a code page."""

from __future__ import annotations

import re
from contextlib import suppress

from deepresearch.base.encoding import decode_page

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w-]{1,20})""", re.IGNORECASE)
_META_CHARSET = re.compile(rb"<meta\s[^<>]{0,200}?charset[^<>]{1,40}", re.IGNORECASE)
# Servers say Latin-1 and Windows-1252 by default, but these labels are meant.
_CODE_PAGE = re.compile(r"iso-?8859-([2-9]|1[03-6])|windows-125[013-8]|koi8-[ru]", re.IGNORECASE)


def decode_text(data: bytes, content_type: str) -> str:
    """A few words don't tell one code page from another, so its label is believed, wherever it stands."""
    label = _CHARSET.search(content_type)
    if not label and (meta := _META_CHARSET.search(data)):
        label = _CHARSET.search(meta[0].decode("latin-1"))
    if label and _CODE_PAGE.fullmatch(label[1]) and "\ufffd" in data.decode("utf-8", "replace"):
        with suppress(UnicodeError, LookupError):
            return data.decode(label[1])
    return decode_page(data, content_type)


def earlier_decoding(data: bytes, content_type: str, text: str) -> str:
    """Version 1 missed a code page that is named late, and mostly took it for Windows-1252."""
    meta = None if _CHARSET.search(content_type) else _META_CHARSET.search(data)
    is_missed = meta and meta.start() > 4096 and _CODE_PAGE.search(meta[0].decode("latin-1"))
    return data.decode("cp1252", "replace") if is_missed and text.encode() != data else text
