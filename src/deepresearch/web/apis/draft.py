"""Writing an API's records as a page's text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from deepresearch.base.clock import stamp
from deepresearch.base.text import one_line
from deepresearch.extract.markdown import with_emoji
from deepresearch.extract.text import FENCE, clean_line, plain_text, web_links, without_page_marks
from deepresearch.model.page import Fact, Link, Page
from deepresearch.web.lenient_json import LenientJson, day


@dataclass
class PageDraft:
    """A page that is being written. Each line is a paragraph, so that a quote's context is that line."""

    url: str
    title: str
    route: str
    purl: str = ""
    published: str = ""
    # The day of the mirror's record that the next lines come from: "" if unknown, and None for no mirror.
    synced: str | None = None
    partial: bool = False
    fetched_at: str = field(default_factory=stamp)
    blocks: list[str] = field(default_factory=list)
    facts: dict[str, Fact] = field(default_factory=dict)
    links: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def continuing(cls, page: Page) -> PageDraft:
        """Start from a page, which keeps its date."""
        draft = cls(page.url, page.title, page.route, partial=page.partial, fetched_at=page.fetched_at)
        draft.blocks = page.text.split("\n\n")[1:]
        draft.facts = dict(page.facts)
        draft.links = [(link.url, link.text) for link in page.links]
        return draft

    def line(self, text: str) -> None:
        self.blocks.append(_tidy(text))

    def dated_line(self, text: str) -> None:
        """State something that changes. A mirror's line ends in a note that `without_sync_dates` removes."""
        when = f"synced {self.synced}" if self.synced else "sync date unknown"
        self.line(text if self.synced is None else f"{text} (ecosyste.ms, {when})")

    def fact(self, name: str, value: str | int | bool | None, text: str) -> None:
        """State a fact, unless the service didn't give it."""
        if value is not None and value != "":
            self.dated_line(text)
            value = _tidy(value) if isinstance(value, str) else value
            self.facts[name] = Fact(value, self.blocks[-1], self.synced or "")

    def version(self, name: str, value: str, text: str) -> None:
        """State a version. A tag such as "nightly" is worth a line, but can't fill a column of versions."""
        if any(map(str.isdecimal, value)):
            self.fact(name, value, text)
        elif value:
            self.dated_line(text)

    def heading(self, text: str) -> None:
        self.line(f"## {text}")

    def link(self, url: str, text: str) -> None:
        self.links.append((url, text))

    def gap(self, text: str) -> None:
        """Say what a failure left out. The page is then soon read again."""
        self.line(text)
        self.partial = True

    def markdown(self, body: str, base: str = "", *, keep_breaks: bool = True) -> None:
        """Add Markdown as GitHub shows it. It keeps the line breaks of a comment, but not of a file."""
        from markdown_it import MarkdownIt

        renderer = MarkdownIt("commonmark", {"breaks": keep_breaks}).enable(["table", "strikethrough"])
        self.html(renderer.render(with_emoji(body)), base)

    def html(self, body: str, base: str = "") -> None:
        """Add what someone wrote. Its relative links start from `base`."""
        from deepresearch.extract.html_text import html_text

        if body.strip():
            self._section(*html_text(body, base or self.url))

    def plain(self, text: str, base: str) -> None:
        self._section(*plain_text(text, base))

    def _section(self, text: str, links: tuple[Link, ...]) -> None:
        self.blocks.append(_as_section(text))
        self.links += [(link.url, link.text) for link in links]

    def page(self) -> Page:
        title = _tidy(self.title)
        return Page(
            url=self.url,
            text="\n\n".join([f"# {title}", *filter(None, self.blocks)]),
            fetched_at=self.fetched_at,
            title=one_line(title, 200),
            published=self.published,
            rung="api",
            route=self.route,
            purl=self.purl,
            facts=self.facts,
            partial=self.partial,
            links=web_links(self.url, self.links),
        )


def on_day(moment: LenientJson) -> str:
    """Return " on DATE" to end a phrase with, or "" where the date is unknown."""
    return f" on {day(moment)}" if day(moment) else ""


def _tidy(text: str) -> str:
    return without_page_marks(clean_line(text))


def _as_section(text: str) -> str:
    """Keep a text under our heading: it can't open another author's section, or leave a code fence open."""
    pieces = FENCE.split(text)
    for at in range(0, len(pieces), 4):
        pieces[at] = re.sub(
            r"^ {0,3}(#{1,6})(?=\s)", lambda marks: f"##{marks[1]}"[:6], pieces[at], flags=re.MULTILINE
        )
    is_open = len(pieces) % 4 == 3
    return "".join(pieces) + ("\n```" if is_open else "")
