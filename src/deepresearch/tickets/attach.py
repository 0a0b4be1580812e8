"""Pages that nothing could fetch: which are waiting, and storing the copies that a person saved."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from deepresearch.base.clock import stamp
from deepresearch.base.errors import FileError, RequestFailed, UsageError
from deepresearch.base.files import read_bytes
from deepresearch.base.settings import Settings
from deepresearch.base.urls import is_web_url, url_key
from deepresearch.extract.saved_pages import saved_addresses
from deepresearch.model.cell import UNANSWERED
from deepresearch.model.plan import Item
from deepresearch.runs.ledger import AttemptKind, Fetched, read_attempts, start_attempt, unreachable_pages
from deepresearch.runs.progress import ItemProgress
from deepresearch.runs.results import read_result, write_result
from deepresearch.runs.run import Run
from deepresearch.tickets.documents import UnreadFile
from deepresearch.tickets.page_store import store_page

# The failures that a person with a browser may get past.
_BROWSER_MAY_PASS = ("blocked", "login_required", "robots_disallowed", "blank_page")


@dataclass(frozen=True)
class Attached:
    item: str
    reopened: list[str]
    url: str


@dataclass(frozen=True)
class WalledPage:
    url: str
    code: str
    items: list[str]


def attach(run: Run, url: str, file: Path, item_names: Sequence[str], settings: Settings) -> list[Attached]:
    """Store the copy for the named items, or those that failed to fetch it."""
    if not is_web_url(url):
        raise UsageError("bad_url", f'"{url}" is not an http or https address. Give the page\'s own address.')
    items = [run.outline.item(name) for name in item_names] or [
        item for item, failed in _failed_addresses(run) if url_key(failed) == url_key(url)
    ]
    if not items:
        raise UsageError("no_item", "No item failed to fetch that address. Say which it is for with --item.")
    return _store(run, read_bytes(file), [(item, url) for item in items], settings)


def attach_saved(
    run: Run, place: str, item_names: Sequence[str], settings: Settings
) -> tuple[list[Attached], list[UnreadFile]]:
    """Store each page in a folder, or one file, under the address inside it. Also return those left out."""
    named = [run.outline.item(name) for name in item_names]
    failed = [(item, url) for item, url in _failed_addresses(run) if not named or item in named]
    attached: list[Attached] = []
    skipped = []
    for file in _saved_files(place):
        try:
            data = read_bytes(file)
            wanted = _wanted_by(saved_addresses(data), failed, named)
            if earlier := {url for _, url in wanted} & {copy.url for copy in attached}:
                raise UsageError("duplicate", f"A newer file is a copy of {min(earlier)} too.")
            attached += _store(run, data, wanted, settings)
        except (RequestFailed, UsageError, FileError) as error:
            reason = error.finding.message if isinstance(error, FileError) else error.message
            skipped.append(UnreadFile(str(file), reason))
    return attached, skipped


def walled_pages(all_progress: Sequence[ItemProgress]) -> list[WalledPage]:
    """Return the pages that turned agents away, and that an item with a gap could still use."""
    pages: dict[str, WalledPage] = {}
    for progress in all_progress:
        statuses = {progress.result.cell(field.name).status for field in progress.fields}
        if statuses.isdisjoint(("open", *UNANSWERED)):
            continue
        for failure in unreachable_pages(progress.attempts):
            if failure.code in _BROWSER_MAY_PASS and is_web_url(failure.url):
                page = pages.setdefault(url_key(failure.url), WalledPage(failure.url, failure.code, []))
                page.items.append(progress.item.name)
    return list(pages.values())


def _saved_files(place: str) -> list[Path]:
    """Return a folder's files, newest first. The folders inside it have the pages' pictures and scripts."""
    path = Path(place)
    if is_web_url(place) or not path.exists():
        raise UsageError(
            "usage", f'There is no folder "{place}". Give one, or an address and its saved file.'
        )
    files = [file for file in path.iterdir() if not file.name.startswith(".")] if path.is_dir() else [path]
    if not (files := [file for file in files if file.is_file()]):
        raise UsageError("usage", f'"{place}" has no files. Save the pages into it first.')
    return sorted(files, key=lambda file: (-file.stat().st_mtime, file.name))


def _failed_addresses(run: Run) -> list[tuple[Item, str]]:
    return [(item, page.url) for item in run.items for page in unreachable_pages(read_attempts(run, item.id))]


def _wanted_by(
    addresses: list[str], failed: list[tuple[Item, str]], named: list[Item]
) -> list[tuple[Item, str]]:
    """Return the items that a saved page is for, each with the address that it asked for."""
    if not addresses:
        fix = "Save it as a single file (MHTML), or give its address: `deepresearch attach URL FILE`."
        raise UsageError("no_address", f"It doesn't say where it was saved from. {fix}")
    for address in addresses:
        # A login or a bot check often adds a query of its own to the address.
        for key in (url_key(address), url_key(address.partition("?")[0])):
            if wanted := [(item, url) for item, url in failed if url_key(url) == key]:
                return wanted
    if not named:
        raise UsageError(
            "no_item", f"No item is waiting for {addresses[0]}. Say which it is for with --item."
        )
    return [(item, addresses[0]) for item in named]


def _store(run: Run, data: bytes, wanted: list[tuple[Item, str]], settings: Settings) -> list[Attached]:
    from deepresearch.web.extraction import read_in_time  # `status` needs no reader, and they load slowly.

    # Private, because a page saved by hand may come from behind a login.
    page = structs.replace(
        read_in_time(data, wanted[0][1], "", settings), rung="attached", private=True, fetched_at=stamp()
    )
    attached = []
    for item, url in wanted:
        with run.lock(item.id):
            start_attempt(run, item.id, AttemptKind.ATTACH).add(Fetched(url, store_page(run, page)))
            attached.append(Attached(item.name, _reopen_gaps(run, item, url), url))
    return attached


def _reopen_gaps(run: Run, item: Item, url: str) -> list[str]:
    result = read_result(run, item)
    gaps = [field for field in run.fields if result.cell(field.name).status in UNANSWERED]
    for field in gaps:
        result.reopen(field, f"A person supplied a copy of {url}.")
    if gaps:
        write_result(run, item, result)
    return [field.name for field in gaps]
