"""Reading the Markdown that a site offers in place of a page whose text comes from JavaScript."""

from __future__ import annotations

import re

from httpx import URL
from msgspec.structs import replace

from deepresearch.base.encoding import decode_page
from deepresearch.base.errors import RequestFailed
from deepresearch.base.urls import url_key
from deepresearch.model.page import Page
from deepresearch.web.download import Download
from deepresearch.web.extraction import read_markdown
from deepresearch.web.guard import Guard
from deepresearch.web.http import HttpResponse

_ACCEPT_MARKDOWN = "text/markdown, text/plain;q=0.8, */*;q=0.1"
# A static server may know no type for a .md file.
_MARKDOWN_TYPES = ("text/markdown", "text/x-markdown", "text/plain", "application/octet-stream", "")
_NOT_MARKDOWN = re.compile(r'\s*(<!doctype|<html|<\?xml|\{\s*")', re.IGNORECASE)
_FRONT_MATTER = re.compile(r"---\r?\n([\w-]+:.*?)\r?\n---\r?\n", re.DOTALL)
# These rule out one address. After any other failure, the next would fare no better.
_ADDRESS_FAILURES = ("robots_disallowed", "private_address", "too_large", "bad_url", "bad_scheme")


def read_site_markdown(url: URL, guard: Guard) -> Page:
    """Ask for Markdown at the page's own address, and then at the usual addresses beside it."""
    if url.fragment:
        raise RequestFailed("no_markdown", "A server can't tell which page follows a #.")
    download = Download(guard, may_retry=False)
    response = download.get(url, accept=_ACCEPT_MARKDOWN)
    if url_key(str(response.url)) not in _spellings(url):
        url = response.url  # The page has moved, and is cited where it is now.
    if page := _markdown_page(response, url, download):
        return page
    for address in _addresses_beside(url):
        download.end_turn()
        try:
            if page := _markdown_page(download.get(address, accept=_ACCEPT_MARKDOWN), url, download):
                return page
        except RequestFailed as failure:
            if failure.code not in _ADDRESS_FAILURES:
                raise
    raise RequestFailed("no_markdown", "The site offers none for this page.")


def _addresses_beside(url: URL) -> list[URL]:
    path, mark, query = url.raw_path.decode().partition("?")
    path = path.rstrip("/")
    if not path:
        paths = ["/index.md"]
    elif path.endswith(".html"):
        paths = [f"{path.removesuffix('.html')}.md", f"{path}.md"]
    else:
        paths = [f"{path}.md", f"{path}/index.md"]
    return [url.copy_with(raw_path=f"{other}{mark}{query}".encode()) for other in paths]


def _spellings(url: URL) -> set[str]:
    return {url_key(str(address)) for address in (url, *_addresses_beside(url))}


def _markdown_page(response: HttpResponse, url: URL, download: Download) -> Page | None:
    """Return the page at `url` from a reply, or None if the reply is anything else."""
    content_type = response.headers.get("content-type", "")
    if response.status != 200 or content_type.partition(";")[0].strip().lower() not in _MARKDOWN_TYPES:
        return None
    # Some sites send every unknown address to their home page or to llms.txt.
    if url_key(str(response.url)) not in _spellings(url):
        return None
    text = decode_page(response.body, content_type)
    if _NOT_MARKDOWN.match(text):
        return None
    title, text = _split_front_matter(text)
    try:
        page = read_markdown(text, str(response.url), title, download.settings, download.deadline)
    except RequestFailed as failure:
        if failure.code == "timeout":
            raise
        return None
    return replace(page, url=str(url), rung="markdown", route=str(response.url))


def _split_front_matter(text: str) -> tuple[str, str]:
    """Return the title in any front matter, and the rest of the text, which is what a reader sees."""
    front = _FRONT_MATTER.match(text)
    if not front:
        return "", text
    line = re.search(r"^title:(.+)", front[1], re.MULTILINE)
    title = line[1].strip().strip("\"'") if line else ""
    return title, text[front.end() :]
