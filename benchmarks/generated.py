"""Researched runs of any size. Each item has an invented page of about 15 KB, and real tickets fill it."""

from __future__ import annotations

import random
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import yaml

from deepresearch.base.clock import stamp
from deepresearch.base.settings import load_settings
from deepresearch.model.page import Page
from deepresearch.runs.ledger import Fetch, Fetched
from deepresearch.runs.run import Run
from deepresearch.tickets.issue import TicketOptions, issue_tickets
from deepresearch.tickets.page_store import store_page
from deepresearch.tickets.session import Ticket, TicketSession
from deepresearch.tickets.tools import item_finish, item_record

_PROSE = "Teams store index query and replicate their records across regions while the service scales backups"
_TYPES = ("text", "number", "money", "version", "boolean")
FIELDS = [{"name": f"fact_{n}", "description": f"Fact {n}", "type": _TYPES[n % 5]} for n in range(20)]


def plan(folder: Path, items: int) -> list[Ticket]:
    """Write a plan, and return a ticket for each item."""
    folder.mkdir(parents=True)
    files = {
        "outline.yaml": {"topic": folder.name, "items": [{"name": f"Vendor {n}"} for n in range(items)]},
        "fields.yaml": {"field_categories": [{"category": "Facts", "fields": FIELDS}]},
    }
    for name, content in files.items():
        (folder / name).write_text(yaml.safe_dump(content, sort_keys=False), "utf-8")
    options = TicketOptions(count=items, shard=(1, 1))  # A shard leaves the index alone.
    return issue_tickets(Run(folder), options, load_settings()).tickets


def store_invented_page(token: str) -> dict[str, object]:
    """Store the item's page as a fetch would, and return the cells that it supports."""
    session = TicketSession(token, load_settings())
    chance = random.Random(f"{session.run.name} {session.item.name}")
    url = f"https://{session.item.id}.example/{chance.randrange(20)}"
    paragraphs, cells = [f"# {session.item.name}"], {}
    for field in FIELDS:
        value, words = _fact(field["type"], chance.randrange(2, 9000))
        quote = f"The {chance.choice(_PROSE.split())} tier {words}"
        filler = (" ".join(chance.choices(_PROSE.split(), k=20)).capitalize() + "." for _ in range(5))
        paragraphs.append(" ".join([f"{quote}.", *filler]))
        cells[field["name"]] = {"value": value, "evidence": [{"url": url, "quote": quote}]}
    source = store_page(session.run, Page(url=url, text="\n\n".join(paragraphs), fetched_at=stamp()))
    with session.ledger() as attempt:
        attempt.add(Fetch(1, url))
        attempt.add(Fetched(url, source, slot=1))
    return cells


def _fact(kind: str, number: int) -> tuple[object, str]:
    return {
        "text": (f"{number} regions", f"runs in {number} regions"),
        "number": (number, f"holds {number:,} collections"),
        "money": ({"amount": number, "currency": "USD", "per": "month"}, f"costs ${number:,} a month"),
        "version": (f"3.{number}", f"needs version 3.{number}"),
        "boolean": (True, f"supports backups of {number} shards"),
    }[kind]


def research(tickets: list[Ticket]) -> None:
    with ProcessPoolExecutor() as pool:
        list(pool.map(_research_one, [ticket.ticket for ticket in tickets], chunksize=50))


def _research_one(token: str) -> None:
    if (reply := item_record(token, store_invented_page(token))).status:
        raise RuntimeError(reply.text)
    item_finish(token)
