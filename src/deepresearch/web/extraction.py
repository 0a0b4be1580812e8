"""Turning a document into a page within the limits of a fetch."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable
from concurrent.futures import wait

from msgspec.structs import replace

from deepresearch.base.errors import RequestFailed
from deepresearch.base.settings import Settings, variable
from deepresearch.extract.document import read_document
from deepresearch.extract.error_pages import check_text
from deepresearch.extract.text import clean_line
from deepresearch.model.page import Page
from deepresearch.web.concurrent_calls import in_background
from deepresearch.web.http import limits

# A document that arrives at the last moment still gets this long, which also covers loading its reader.
MIN_SECONDS = 3.0


def read_in_time(
    data: bytes, url: str, content_type: str, settings: Settings, deadline: float | None = None
) -> Page:
    """Read a document by `deadline`, on the monotonic clock, or else in the time that one fetch may take."""
    seconds, max_bytes = limits(settings)
    deadline = deadline or time.monotonic() + seconds
    return in_time(lambda: read_document(data, url, content_type, max_bytes=max_bytes), deadline)


def read_markdown(text: str, url: str, title: str, settings: Settings, deadline: float | None = None) -> Page:
    """Read Markdown that stands for a web page. `title` is the page's own, if that came apart from it."""
    page = read_in_time(text.encode(), url, "text/markdown; charset=utf-8", settings, deadline)
    page = replace(page, title=clean_line(title, 200) or page.title)
    check_text(page.title, page.text)
    return page


def in_time(read: Callable[[], Page], deadline: float) -> Page:
    outcome, thread = in_background(read)
    if wait([outcome], max(MIN_SECONDS, deadline - time.monotonic())).done:
        return outcome.result()
    # A thread that was only left behind would keep a core busy. A process for each page would be slow.
    stop = ctypes.py_object(SystemExit)  # No `except Exception` in a library can hold it back.
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), stop)
    thread.join(1)
    fix = f"Use a smaller document, or raise {variable('fetch_seconds')}."
    raise RequestFailed("timeout", f"Its text could not be extracted in time. {fix}")
