"""Asking for a page's text as version 1 of the extraction made it, beside today's.

`refresh` looks for an older run's quotes in that text, so that a better extraction is not taken for a
change. The request is kept in the context, because it must reach a reader through any fallback.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from msgspec.structs import replace

from deepresearch.model.page import Page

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
