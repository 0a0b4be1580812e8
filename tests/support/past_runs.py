"""Runs that have already been researched, written with the program's own writers."""

from deepresearch.model.cell import Cell, Evidence, Source
from deepresearch.model.plan import Access
from deepresearch.runs.ledger import Fetched, FetchFailed, start_attempt
from deepresearch.runs.results import read_result, write_result
from deepresearch.runs.run import write_page

TEXT = "Starter costs $25 a month."


def fetched(run, url, text=TEXT, item=0, answers=None, value="yes", status="answered", sees="web", **about):
    """Store a page for an item and, if `answers` names a field, a cell that quotes all of it."""
    item = run.items[item]
    about = {"url": url, "page": write_page(run, text), "fetched_at": "2026-03-05T09:30:00Z", **about}
    start_attempt(run, item.id, "item", sees=Access(sees)).add(Fetched(url, Source(**about), slot=1))
    if answers:
        result = read_result(run, item)
        evidence = Evidence(**about, quote=text, context=text)
        result.put(run.field_set.field(answers), Cell(status=status, value=value, evidence=(evidence,)))
        write_result(run, item, result)
    return run


def failed(run, url, message="The server answered 403."):
    start_attempt(run, run.items[0].id, "item").add(FetchFailed(url, "blocked", message, slot=1))
    return run
