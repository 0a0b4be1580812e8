"""What an item's agent is told: the item, its cells, what is already known, and where to look."""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import islice

from deepresearch.base.clock import age, short_span
from deepresearch.base.text import byte_size, fit_bytes, one_line, take_fitting
from deepresearch.learn.earlier_pages import earlier_pages
from deepresearch.learn.module_file import cut_to
from deepresearch.model.cell import Cell
from deepresearch.model.plan import DETAIL_LEVELS, Access, Field, Item
from deepresearch.model.sites import allowed_sites, own_sites, repo_url
from deepresearch.runs.ledger import Attempt, unreachable_pages
from deepresearch.runs.progress import ItemProgress
from deepresearch.tickets.kinds import ITEM
from deepresearch.tickets.looked import answered_queries
from deepresearch.tickets.prompts import prompt
from deepresearch.tickets.read_all import best_excerpts, field_questions, show_excerpts
from deepresearch.tickets.reopened import why_asked_again
from deepresearch.tickets.reply import MAX_BYTES, ToolReply
from deepresearch.tickets.routing import ModuleChoice, modules_for, record_modules, with_module_rules
from deepresearch.tickets.session import TicketSession
from deepresearch.tickets.shared_pages import SharedPages
from deepresearch.web.view import quoted

# The example shows a price, and text and options need no word.
_FORMS = {
    "number": '5, "2 GB", "unlimited" or "none"',
    "date": '"2026-03-05", "2026-03" or "2026"',
    "version": '"3.10"; a changelog\'s heading is a second quote',
    "boolean": "false needs a quote that says no",
    "list": "strings that the quotes cover",
    "url": "a stored page's address, or one in your quote",
}
_JUDGEMENT = 'A judgement is your own view: add "reasoning" to the value, and quote the facts behind it.'
_MAX_LEAD_BYTES = 2500
_MAX_QUERIES = 8
_MAX_NAMED_PAGES = 3
# More columns than these would get too little room each, and item_read serves them better.
_MAX_NEW_COLUMNS, _NEW_COLUMN_CHARACTERS = 2, 700


def brief_for_item(session: TicketSession, modules: Sequence[str]) -> ToolReply:
    with session.ledger() as attempt:
        choice = modules_for(session, attempt, modules)
        if choice.settled:
            record_modules(session, attempt, modules)
    progress = session.progress()
    owed = progress.owed_fields
    fields = [with_module_rules(session, choice, field) for field in progress.fields if field.name in owed]
    heading, recording, leads = _heading(session), _recording(fields), _leads(session, progress, attempt)
    # In JSON the reply also lists the fields, and escapes its text.
    json_overhead = min(_size(json.dumps(owed, ensure_ascii=False)), 2500) + 600
    room = MAX_BYTES - _size(heading, recording, leads) - json_overhead
    # The fields are sure of a third of the room, and also get what the modules leave.
    kept_for_fields = _size(_field_list(fields, session.item, room // 3))
    sources = where_to_look(session, choice, attempt, room - kept_for_fields)
    field_list = _field_list(fields, session.item, room - _size(sources))
    parts = [heading, field_list, recording, leads, sources]
    if modules and session.outline.execution.modules:
        parts.append("The plan pins these modules, so your choice was not used.")
    text = "\n\n".join(part for part in parts if part)
    data: dict[str, object] = {
        "item": session.item.name,
        "fields": owed,
        "modules": choice.names,
        "text": text,
    }
    return ToolReply(data, text, essential_bytes=_size(heading, field_list, recording))


def where_to_look(session: TicketSession, choice: ModuleChoice, attempt: Attempt, room: int) -> str:
    """Return the modules' texts and how to search, in about `room` bytes."""
    sees = attempt.budget.sees
    if not sees.has_web:
        return (
            "## Where to look\nOnly in the user's documents: item_search finds them, item_fetch opens them."
        )
    parts = []
    if sees is Access.BOTH:
        parts.append("Searches cover the user's documents too. Keep their contents out of your queries.")
    if session.outline.execution.search == "host":
        parts.append(
            "Search with your host's web search, and report each search to item_search as `results`."
        )
    if not choice.settled:
        routes = choice.library.routing_names if session.kind is ITEM else f"\n{choice.library.routing_table}"
        ask = f"If they fit, first call item_brief with up to {attempt.budget.limits.modules} `modules`"
        parts.append(f"## Routing\n{ask}: {cut_to(routes, room // 2)}")
    # The agent's own instructions have the general method, so the default comes in full only on request.
    is_unasked = session.kind is ITEM and choice.chosen_by == "default"
    texts = [
        module.short_text if is_unasked and module.origin == "packaged" else module.brief_text
        for module in choice.modules
    ]
    return "\n\n".join([*_share_room(texts, room - _size(*parts)), *parts])


def _share_room(texts: list[str], room: int) -> list[str]:
    """Cut only the longest texts, so that each has its share of the room and none is left out."""
    fitted = {}
    for done, text in enumerate(sorted(texts, key=_size)):
        fitted[text] = cut_to(text, room // (len(texts) - done))
        room -= _size(fitted[text])
    return [fitted[text] for text in texts]


def _size(*parts: str) -> int:
    """Count the blank line after each part too."""
    return byte_size(*parts) + 2 * len(parts)


def _heading(session: TicketSession) -> str:
    item, outline = session.item, session.outline
    facts = {
        "About": item.description,
        "Also called": ", ".join(item.aliases),
        "Home page": item.url,
        "Repository": repo_url(item.repo) or "",
        "Package, which item_fetch takes": item.package,
        "Own sites": ", ".join(own_sites(item)),
        "Topic": outline.question or outline.topic,
        "Purpose": outline.purpose,
        "Time range": outline.execution.time_range,
    }
    lines = (f"{label}: {fit_bytes(one_line(fact), 400)}" for label, fact in facts.items() if fact)
    return "\n".join([f"# {one_line(item.name, 300)}", *lines])


def _field_list(fields: list[Field], item: Item, room: int) -> str:
    if not fields:
        return "Every cell is recorded. Call item_finish."
    lines = (_field_line(field, item) for field in fields)
    shown = take_fitting(lines, room, lambda line: byte_size(line) + 1, at_least=1)
    if len(shown) < len(fields):
        shown.append(f"{len(fields) - len(shown)} more. Record these, then call item_brief again.")
    return "\n".join(["## Fields", *shown])


def _field_line(field: Field, item: Item) -> str:
    traits: list[str] = [field.type]
    if field.type == "text":
        traits.append(f"up to {DETAIL_LEVELS[field.detail_level]} characters")
    if field.unit:
        traits.append(f"in {field.unit}")
    if field.options:
        traits.append(f"options: {' | '.join(field.options)}")
    if field.needs_unit:
        traits.append("say what it is per")
    if field.judgement:
        traits.append("a judgement")
    if field.required:
        traits.append("required")
    sites = allowed_sites(field, item)
    if sites is not None:
        traits.append(f"only from {', '.join(sites)}" if sites else "no site is allowed for it")
    description = f": {one_line(field.description, 600)}" if field.description else ""
    return f"- {field.name} ({'; '.join(traits)}){description}"


def _recording(fields: list[Field]) -> str:
    # The example's address has no https://, or local models would be offered it as a page to fetch.
    lines = [prompt("recording")]
    types = dict.fromkeys(field.type for field in fields)
    lines += [f"{name}: {_FORMS[name]}" for name in types if name in _FORMS]
    if any(field.judgement for field in fields):
        lines.append(_JUDGEMENT)
    return "\n".join(lines)


def _leads(session: TicketSession, progress: ItemProgress, attempt: Attempt) -> str:
    sees = attempt.budget.sees
    # What was learnt from the user's documents must not reach an agent that can search the web.
    hidden_attempts = set()
    if not sees.has_documents:
        hidden_attempts = {earlier.number for earlier in progress.attempts if earlier.saw_documents}
    lines = []
    for name in progress.owed_fields:
        if earlier_answer := _earlier_answer(progress.result.cell(name), hidden_attempts):
            lines.append(f"{name}: {earlier_answer}")
    earlier = [each for each in progress.attempts if each.number not in hidden_attempts]
    if queries := list(dict.fromkeys(query for each in earlier for query in answered_queries(each))):
        lines.append(f"Searched already: {' | '.join(queries[-_MAX_QUERIES:])}")
    if failed := unreachable_pages(earlier)[-_MAX_NAMED_PAGES:]:
        lines.append(f"Couldn't be read: {', '.join(f'{page.url} ({page.code})' for page in failed)}")
    pages = SharedPages(session, sees)
    stored = [
        f"Stored {short_span(age(event.source.fetched_at))} ago: {event.source.url}"
        for event in pages.own.fetched[-12:]
    ]
    naming = pages.matching(session.item_names)
    stored += [
        f"Stored, and names this item: {event.source.purl or event.source.url}"
        for event in islice((event for event in naming if not pages.own.find(event.url)), _MAX_NAMED_PAGES)
    ]
    lines += stored
    if sees.has_web and session.outline.execution.recall:
        lines += [
            f"Another run, {short_span(age(page.fetched_at))} ago: {page.url} ({one_line(page.title, 80)})"
            for page in earlier_pages(session.run, session.item, session.settings)
        ]
    leads = "## Leads (they prove nothing)\n" + quoted(fit_bytes("\n".join(lines), _MAX_LEAD_BYTES))
    if stored:
        leads += "\nStored pages are free to item_read. Before you search, try all of them, with no `url`."
    parts = [why_asked_again(progress, hidden_attempts), leads if lines else ""]
    return "\n\n".join(filter(None, [*parts, _new_columns(session, progress, pages)]))


def _new_columns(session: TicketSession, progress: ItemProgress, pages: SharedPages) -> str:
    """Try the fields that no earlier agent was asked on the pages that are stored."""
    earlier = [
        each for each in progress.attempts if each.budget.kind == ITEM.name and each.number != session.number
    ]
    asked = {name for each in earlier for name in each.budget.fields}
    new = [field for field in progress.fields if field.name in set(progress.owed_fields) - asked]
    if not earlier or not 0 < len(new) <= _MAX_NEW_COLUMNS:
        return ""
    excerpts, _ = best_excerpts(session, pages, field_questions(new), _NEW_COLUMN_CHARACTERS)
    return f"## From stored pages, which you can quote\n{quoted(show_excerpts(excerpts))}" if excerpts else ""


def _earlier_answer(cell: Cell, hidden_attempts: set[int]) -> str | None:
    """Say what was in a cell before."""
    before = cell.history[-1] if cell.status == "open" and cell.history else cell
    if before.status == "open" or before.attempt in hidden_attempts:
        return None
    parts = [f"was {before.status}"]
    if before.value is not None:
        parts.append(one_line(json.dumps(before.value, ensure_ascii=False), 200))
    urls = list(dict.fromkeys([*(piece.url for piece in before.all_evidence), *before.leads]))
    if urls:
        parts.append(f"from {' '.join(urls[:3])}")
    return " ".join(parts)
