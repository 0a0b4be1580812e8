"""Asking for a page's text as version 1 of the extraction made it, beside today's.

`refresh` looks for an older run's quotes in that text, so that a better extraction is not taken for a
change. The request is kept in the context, because it must reach a reader through any fallback.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from msgspec.structs import replace

from deepresearch.model.page import Page

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w-]{1,20})""", re.IGNORECASE)
_META_CHARSET = re.compile(rb"<meta\s[^<>]{0,200}?charset[^<>]{1,40}", re.IGNORECASE)
_CODE_PAGE = re.compile(r"iso-?8859-([2-9]|1[03-6])|windows-125[013-8]|koi8-[ru]", re.IGNORECASE)
_wanted: ContextVar[bool] = ContextVar("earlier_text", default=False)


@contextmanager
def with_earlier_text(is_wanted: bool = True) -> Iterator[None]:
    """Inside this block, a page of HTML, Markdown or PDF comes with its `earlier_text`."""
    token = _wanted.set(is_wanted)
    try:
        yield
    finally:
        _wanted.reset(token)


def lacks_earlier_text(page: Page) -> bool:
    return _wanted.get() and page.extraction > 1 and not page.earlier_text


def add_earlier_text(page: Page, read: Callable[[], str]) -> Page:
    return replace(page, earlier_text=read()) if lacks_earlier_text(page) else page


def earlier_decoding(data: bytes, content_type: str, text: str) -> str:
    """Version 1 missed a code page that is named late, and mostly took it for Windows-1252."""
    meta = None if _CHARSET.search(content_type) else _META_CHARSET.search(data)
    is_missed = meta and meta.start() > 4096 and _CODE_PAGE.search(meta[0].decode("latin-1"))
    return data.decode("cp1252", "replace") if is_missed and text.encode() != data else text
