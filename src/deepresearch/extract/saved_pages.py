"""Pages that a browser saved: reading a single-file save (MHTML), and finding the address inside a save."""

from __future__ import annotations

import re
from html import escape, unescape
from typing import TYPE_CHECKING

from deepresearch.base.errors import RequestFailed
from deepresearch.base.urls import is_web_url
from deepresearch.extract.charset import decode_text

if TYPE_CHECKING:
    from email.message import Message

_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?\s*((?:[\w-]+:.*\n(?:[ \t].*\n)*)+)")
_MULTIPART = re.compile(rb"^content-type:\s*multipart/related", re.IGNORECASE | re.MULTILINE)
_REFERENCE = re.compile(r"""<(link|iframe)\b[^<>]*?\s(?:href|src)=["']([^"'<>]+)["'][^<>]*>""", re.IGNORECASE)
_MAX_FRAME_DEPTH = 2
# What browsers and the SingleFile extension write at the top, and then what a page says of itself.
_ADDRESSES = (
    r"<!--\s*saved from url=\(\d+\)(\S+?)\s*-->",
    r"Page saved with SingleFile\s+url:\s*(\S+)",
    r"""<link\b(?=[^<>]*\brel=["']?canonical\b)[^<>]*\bhref=["']?([^"'\s<>]+)""",
    r"""<meta\b(?=[^<>]*=["']?og:url\b)[^<>]*\bcontent=["']?([^"'\s<>]+)""",
)


def is_mhtml(data: bytes) -> bool:
    headers = _HEADERS.match(data[:8192])
    return bool(headers and _MULTIPART.search(headers[1]))


def mhtml_page(data: bytes) -> str:
    """Return the HTML in a single-file save, with its style sheets and frames in their places."""
    parts = list(_message(data).walk())
    by_name = {name: part for part in parts for name in _names(part)}

    def whole(part: Message, depth: int) -> str:
        def inline(tag: re.Match[str]) -> str:
            # Each is used once, so that the page is no larger than the file.
            target = by_name.pop(unescape(tag[2]), None)
            kind = (tag[1].lower(), target.get_content_type()) if target else None
            if target and kind == ("link", "text/css"):
                return f"<style>{_text(target).replace('</', '< /')}</style>"
            if target and kind == ("iframe", "text/html") and depth < _MAX_FRAME_DEPTH:
                return f'<iframe srcdoc="{escape(whole(target, depth + 1))}"{tag[0][len("<iframe") :]}'
            return tag[0]

        # Chromium has its own name for the attribute that makes a shadow root.
        return _REFERENCE.sub(inline, _text(part)).replace(" shadowmode=", " shadowrootmode=")

    page = next((part for part in parts if part.get_content_type() == "text/html"), None)
    if page is None:
        raise RequestFailed("bad_document", "This MHTML file has no page in it. Save the page again.")
    return whole(page, 0)


def saved_addresses(data: bytes) -> list[str]:
    """Return the addresses that a saved page gives as its own, the surest first."""
    found, html = [], data
    if is_mhtml(data):
        message = _message(data)
        pages = [part for part in message.walk() if part.get_content_type() == "text/html"]
        found.append("".join(str(message.get("Snapshot-Content-Location", "")).split()))
        found += _names(pages[0]) if pages else []
        html = _text(pages[0]).encode() if pages else b""
    text = html.decode("utf-8", "replace")
    matches = (re.search(pattern, text, re.IGNORECASE) for pattern in _ADDRESSES)
    found += [unescape(match[1]) for match in matches if match]
    return [address for address in dict.fromkeys(found) if is_web_url(address)]


def _message(data: bytes) -> Message:
    import email

    try:
        return email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip())
    except RecursionError:
        raise RequestFailed("bad_document", "This MHTML file is damaged. Save the page again.") from None


def _names(part: Message) -> list[str]:
    location, identifier = (str(part.get(name, "")) for name in ("Content-Location", "Content-ID"))
    return ["".join(location.split()), f"cid:{identifier.strip('<> ')}"]


def _text(part: Message) -> str:
    body = part.get_payload(decode=True)
    return decode_text(body, str(part.get("Content-Type", ""))) if isinstance(body, bytes) else ""
