"""A page as it was read."""

from __future__ import annotations

import re

from msgspec import Struct

# What a reader of the page doesn't see, and what we couldn't read. A page's own text never has ⟦ or ⟧.
MARK = re.compile(r"⟦(?P<kind>hidden|unread): (?P<text>[^⟦⟧\n]*)⟧")
DATA_HEADING = "# Data in the page's code"  # Opens the section that we add to a page's own text.
# Raised when the same bytes give other text. Two texts of a page compare only if they share a version.
EXTRACTION = 2


class Link(Struct, frozen=True, array_like=True):
    url: str
    text: str


class Fact(Struct, frozen=True, array_like=True):
    """A value that an API gave, and the line of the page's text that states it."""

    value: str | int | bool
    line: str
    synced: str = ""  # The day on which a mirror last saw it, where a mirror gave it.


class Page(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`text` is Markdown without link targets or images, and it is all that a quote can come from.

    Blank lines part its blocks. A paragraph, a heading, a list item and a table row each take one line,
    and a table is a header row, a `| --- |` rule and its rows. Code sits in ``` fences. Each page of a
    PDF follows a line such as `<!-- page 3 -->`.
    """

    url: str  # After redirects.
    text: str
    fetched_at: str  # When the server sent it, which is earlier than now for a cached page.
    title: str = ""
    published: str = ""
    rung: str = "http"  # http, api, markdown, browser, crwl, firecrawl, wayback, document or attached.
    route: str = ""  # The address that gave the text, where that is an API's and not `url`.
    purl: str = ""  # The package URL that fetches a package's record again.
    facts: dict[str, Fact] = {}  # By the names that a field's `from` takes, such as "repo.stars".
    partial: bool = False  # A failure left a part of it out, as its text says.
    archived_at: str = ""  # The date of an archive's copy.
    private: bool = False  # From a private host or the user's documents.
    doi: str = ""
    links: tuple[Link, ...] = ()
    main: tuple[tuple[int, int], ...] = ()  # Half-open ranges of lines that are content and not menus.
    extraction: int = 1  # The version of the extraction that made `text`.
    # Signs of content that only a browser would show: shell, counter, frame, icon, placeholder or style.
    missing: tuple[str, ...] = ()
    earlier_text: str = ""  # What version 1 makes of the same bytes, where that was asked for.


def hidden_mark(text: str) -> str:
    """Mark one line's worth of text that a reader doesn't see, so that it can't pass as plain evidence."""
    return f"⟦hidden: {text}⟧"


def unread_mark(what: str) -> str:
    """Stand in for something that couldn't be read, such as an icon, so that it doesn't look absent."""
    return f"⟦unread: {what}⟧"


def without_mark_brackets(text: str) -> str:
    """Respell a page's own ⟦ and ⟧, so that it can neither forge a mark nor end one."""
    return text.replace("⟦", "[[").replace("⟧", "]]")


def without_sync_dates(text: str) -> str:
    """Drop a mirror's dates before two copies are compared, since they move while the facts stay."""
    return re.sub(r" \(ecosyste\.ms, synced \d{4}-\d\d-\d\d\)", "", text)
