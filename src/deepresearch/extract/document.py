"""Turning bytes into a Page, by their content and not by their name."""

from __future__ import annotations

import re

from deepresearch.base.errors import RequestFailed
from deepresearch.extract.charset import decode_text, earlier_decoding
from deepresearch.extract.earlier import add_earlier_text
from deepresearch.extract.saved_pages import is_mhtml, mhtml_page
from deepresearch.extract.text import plain_text, read_plain
from deepresearch.model.page import Page

MAX_UNPACKED = 25 * 1024 * 1024
# An HTML file starts with one of these tags, after any declaration and comments.
_HTML_START = re.compile(
    r"\s*(?:(?><\?xml.*?>|<!--.*?-->)\s*)*+<(?:(?P<whole>!doctype\s+html|html|head|body)"
    r"|title|meta|link|script|style|div|p|h[1-6]|table|ul|ol|a|b|br|span|main|article|section|pre)[\s>/]",
    re.IGNORECASE | re.DOTALL,
)
_TAG = re.compile(r"<(?:/[a-z][a-z0-9]*>|(?:p|br|li|td|div|meta|script)[\s>/])", re.IGNORECASE)
_PDF_START = re.compile(rb"%PDF-|[^<]{0,1024}?%PDF-\d\.\d\s*[%\d]")  # Some servers put junk before it.
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[\[{"])')
_MARKDOWN_NAME = re.compile(r"\.(md|markdown)($|\?)", re.IGNORECASE)
_MARKDOWN_HEADING = re.compile(r"\n\r?\n#{1,6} \S")
_BINARY = {
    b"PK\x03\x04": "a ZIP file",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office file",
    b"\x1f\x8b": "a compressed file",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"GIF8": "an image",
}
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def read_document(data: bytes, url: str, content_type: str = "", *, max_bytes: int = MAX_UNPACKED) -> Page:
    """Read HTML, MHTML, PDF, an Office file, JSON or text.

    Anything else, and a block page or a blank one, is a RequestFailed.
    """
    # The readers are imported only when needed, because their libraries load slowly.
    if data.startswith(b"PK\x03\x04"):
        from deepresearch.extract.office import read_office

        if page := read_office(data, url, max_bytes):
            return page
    if is_mhtml(data):
        from deepresearch.extract.html import read_html

        return read_html(mhtml_page(data), url)
    if _PDF_START.match(data):
        from deepresearch.extract.pdf import earlier_pdf_text, read_pdf

        return add_earlier_text(read_pdf(data, url), lambda: earlier_pdf_text(data))
    for signature, kind in _BINARY.items():
        if data.startswith(signature):
            raise _unsupported(kind)
    text = decode_text(data, content_type)
    if _is_html(text, url, content_type.lower()):
        from deepresearch.extract.html import read_html
        from deepresearch.extract.html_text import earlier_html_text

        page = read_html(text, url)
        return add_earlier_text(page, lambda: earlier_html_text(earlier_decoding(data, content_type, text)))
    if len(_CONTROL.findall(text[:4096])) > max(4, len(text[:4096]) // 25):
        raise _unsupported("a binary file")
    page = read_plain(text, url, is_markdown=_is_markdown(url, content_type.lower()))
    return add_earlier_text(page, lambda: plain_text(text, url)[0])


def _is_markdown(url: str, content_type: str) -> bool:
    is_named = bool(_MARKDOWN_NAME.search(url))
    return "markdown" in content_type or (is_named and "html" not in content_type)


def _is_html(text: str, url: str, content_type: str) -> bool:
    start = _HTML_START.match(text)
    if start and start["whole"]:
        return True
    # Many a README opens with a line of HTML.
    if _is_markdown(url, content_type) or _JSON_START.match(text):
        return False
    labelled = "html" in content_type or url.lower().endswith((".html", ".htm"))
    if labelled:
        return bool(start or _TAG.search(text))
    return bool(start) and not _MARKDOWN_HEADING.search(text)


def _unsupported(kind: str) -> RequestFailed:
    problem = f"This is {kind}, and only HTML, PDF, DOCX, XLSX, PPTX, JSON and text are read. Look for those."
    return RequestFailed("unsupported_type", problem)
