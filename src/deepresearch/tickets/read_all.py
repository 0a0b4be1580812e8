"""item_read with no address: the best passages of all the run's pages at once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from deepresearch.base.errors import UsageError
from deepresearch.base.text import byte_size, counted, fit_bytes, one_line, take_fitting
from deepresearch.gate.terms import key_terms
from deepresearch.model.cell import Source
from deepresearch.model.plan import Field
from deepresearch.runs.ledger import Read
from deepresearch.tickets.page_store import open_page
from deepresearch.tickets.reply import ToolReply
from deepresearch.tickets.session import TicketSession
from deepresearch.tickets.shared_pages import SharedPages
from deepresearch.web.excerpts import excerpt
from deepresearch.web.notices import page_notices
from deepresearch.web.ranking import score_texts, telling_words
from deepresearch.web.view import excerpt_room, quoted

_MATCHES_EACH = 2
_MAX_SHOWN = 5
_MAX_BYTES = 7000  # The JSON has each passage twice.
_MAX_CANDIDATES = 12  # Of the pages that name the item, and again of the rest.
_UNRELATED_WEIGHT = 0.5  # For a page that another row stored and that doesn't name the item.
_GOOD_SHARE = 0.55  # Of the best page's score.


@dataclass(frozen=True)
class PageExcerpt:
    source: Source
    text: str
    is_related: bool

    @property
    def shown(self) -> str:
        source = self.source
        remarks = [
            one_line(source.title, 60),
            "" if self.is_related else "doesn't name this item",
            "RETRACTED" if source.retracted else "",
            f"archived {source.archived_at[:10]}" if source.archived_at else "",
        ]
        about = "; ".join(filter(None, remarks))
        address = fit_bytes(source.purl or source.url, 500)
        return f"Page: {address}{f' ({about})' if about else ''}\n{self.text}"


def read_all_pages(session: TicketSession, question: str | None) -> ToolReply:
    if not question:
        raise UsageError("bad_input", "Give a `question` to look for in all stored pages, or a page's `url`.")
    pages = SharedPages(session, session.attempt().budget.sees)
    excerpts, total = best_excerpts(session, pages, question, excerpt_room(question))
    if total or pages.own.fetched:
        session.note(Read("", one_line(session.without_token(question), 600)))
    if excerpts:
        head = f"The best passages of {len(excerpts)} of {counted(total, 'stored page')} that matched."
        text = f"{head} You can quote them.\n{quoted(show_excerpts(excerpts))}"
    else:
        text = "No stored page has those words. Try others, or search."
    found = [{"url": each.source.url, "title": each.source.title, "text": each.text} for each in excerpts]
    return ToolReply({"pages": found, "text": text}, text)


def field_questions(fields: Iterable[Field]) -> str:
    """Give each field a line, so that they take turns. Words such as "whether it" would match anywhere."""
    texts = (f"{field.name.replace('_', ' ')} {field.description}" for field in fields)
    return "\n".join(" ".join(filter(key_terms, text.split())) or text for text in map(one_line, texts))


def show_excerpts(excerpts: list[PageExcerpt]) -> str:
    return "\n\n".join(excerpt.shown for excerpt in excerpts)


def best_excerpts(
    session: TicketSession, pages: SharedPages, question: str, room: int
) -> tuple[list[PageExcerpt], int]:
    """Return passages of about `room` characters in all, and how many pages were found to match."""
    words = telling_words(question)
    names = session.item_names
    related, others = {event.source.page: event.source for event in pages.own.fetched}, {}
    if names:
        for event in islice(pages.matching(names, words), _MAX_CANDIDATES):
            related.setdefault(event.source.page, event.source)
        others = {event.source.page: event.source for event in islice(pages.matching(words), _MAX_CANDIDATES)}
    opened = [
        (source, page) for source in (others | related).values() if (page := open_page(session.run, source))
    ]
    samples = [excerpt(page, question, room, names=names, matches=_MATCHES_EACH).text for _, page in opened]
    scores = [
        score * (1 if source.page in related else _UNRELATED_WEIGHT)
        for (source, _), score in zip(opened, score_texts(samples, " ".join(words)), strict=True)
    ]
    order = sorted((at for at, score in enumerate(scores) if score), key=lambda at: -scores[at])
    good = [at for at in order if scores[at] >= _GOOD_SHARE * scores[order[0]]]
    excerpts = []
    for at in good[:_MAX_SHOWN]:
        source, page = opened[at]
        matches = _MATCHES_EACH if source.page in related else 1
        text = excerpt(page, question, room, names=names, matches=matches).text
        notices = [one_line(notice, 200) for notice in page_notices(page.text, page.main)]
        lines = [*(notice for notice in notices if notice not in text), text]
        excerpts.append(PageExcerpt(source, "\n".join(lines), source.page in related))
        room -= len(text)
        if room <= 0:
            break
    return take_fitting(excerpts, _MAX_BYTES, lambda each: byte_size(each.shown), at_least=1), len(order)
