"""The user's own documents: their consent, and searching and opening the files like pages."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import structs

from deepresearch.base.clock import stamp
from deepresearch.base.errors import FileError, Refused, RequestFailed
from deepresearch.base.files import confined, read_bytes, write_atomic
from deepresearch.base.json_files import FORMAT, read_disposable_json
from deepresearch.base.settings import Settings
from deepresearch.base.text import digest, listed, one_line
from deepresearch.extract.earlier import lacks_earlier_text
from deepresearch.model.page import EXTRACTION, Page
from deepresearch.model.plan import OUTLINE, Access
from deepresearch.runs.run import Run

# Searching and reading are slow to load, and `next` needs only the consent, so they are imported where used.
if TYPE_CHECKING:
    from deepresearch.web.search import SearchReply


DOCUMENT = "doc://"
WARNING = "Quotes from these documents go to the model, and land in results/ and the report."
_SUFFIXES = (
    *(".md", ".markdown", ".txt", ".text", ".rst", ".html", ".htm", ".mhtml", ".mht"),
    *(".pdf", ".docx", ".xlsx", ".xlsm", ".pptx"),
)
_MAX_HITS = 10


@dataclass(frozen=True)
class UnreadFile:
    file: str
    reason: str


class _Extract(msgspec.Struct, frozen=True):
    format: int
    version: tuple[int, int]  # The file's time and size.
    page: Page


def access_for(run: Run, settings: Settings, web: bool) -> Access:
    """Return what a new ticket may read."""
    web_is_on = settings.switch("web", default=True)
    if run.outline.documents and not web:
        _require_agreed(run, run.outline.documents, settings)
        return Access.BOTH if web_is_on and settings.switch("documents_with_web") else Access.DOCUMENTS
    if not web_is_on:
        fix = f"Set DEEPRESEARCH_WEB=on, or name folders under `documents` in {OUTLINE}."
        raise Refused("web_off", f"The web is turned off, so agents would have nothing to read. {fix}")
    return Access.WEB


def set_agreement(run: Run, settings: Settings, agreed: bool) -> None:
    """Consent is kept with the user, since a run's folder may come from a stranger."""
    for name in run.outline.documents:
        path = _consent_path(run, name, settings)
        if agreed:
            consent = {"format": FORMAT, "folder": str(_folder(run, name)), "at": stamp()}
            write_atomic(path, msgspec.json.encode(consent))
        else:
            path.unlink(missing_ok=True)


def is_agreed(run: Run, name: str, settings: Settings) -> bool:
    return _consent_path(run, name, settings).exists()


def document_files(run: Run, name: str) -> list[Path]:
    """Return the files of a kind that is read, in one named folder."""
    return [path for path, problem in _listing(run, name).items() if not problem]


def unread_documents(run: Run, name: str, settings: Settings) -> list[UnreadFile]:
    """Return each file in one named folder that agents can't read, with the reason."""
    unread = []
    for path, problem in _listing(run, name).items():
        if not problem:
            try:
                _extracted(path, _address(run, path), settings)
            except RequestFailed as failure:
                problem = failure.message
        if problem:
            unread.append(UnreadFile(path.relative_to(run.project).as_posix(), problem))
    return unread


def _listing(run: Run, name: str) -> dict[Path, str]:
    """Return a folder's files, each with any reason not to open it. Hidden files don't count."""
    top = _folder(run, name)
    paths = {}
    for parent, folders, files in os.walk(top):
        # A run's results and pages are not the user's documents.
        folders[:] = sorted(
            folder
            for folder in folders
            if not folder.startswith(".") and not Path(parent, folder, OUTLINE).exists()
        )
        for file in sorted(files):
            path = Path(parent, file)
            if file.startswith((".", "~$")):  # The second is Office's lock on a file that is open.
                continue
            if not Path(os.path.realpath(path)).is_relative_to(top) or not path.exists():
                paths[path] = "It is a link to something that isn't in the folder."
            elif not file.lower().endswith(_SUFFIXES):
                paths[path] = "Files of this kind are not read. Save it as PDF, DOCX, XLSX, PPTX or text."
            else:
                paths[path] = ""
    return paths


def _address(run: Run, path: Path) -> str:
    return DOCUMENT + path.relative_to(run.project).as_posix()


def open_document(run: Run, names: Sequence[str], url: str, settings: Settings) -> Page:
    path = _paths_by_url(run, names, settings).get(url)
    if not path:
        raise RequestFailed("not_found", "There is no such document. Use an address from a search.")
    return structs.replace(_extracted(path, url, settings), fetched_at=stamp())


def search_documents(run: Run, names: Sequence[str], query: str, settings: Settings) -> SearchReply:
    from deepresearch.web.passages import best_passages
    from deepresearch.web.ranking import score_texts
    from deepresearch.web.search import Hit, SearchReply

    pages, notes = [], []
    for url, path in _paths_by_url(run, names, settings).items():
        try:
            pages.append(_extracted(path, url, settings))
        except RequestFailed as failure:
            notes.append(f"{url} was not searched. {failure.message}")
    others = [path.name for name in names for path, problem in _listing(run, name).items() if problem]
    if others:
        notes.append(f"These files can't be read, and were not searched: {listed(others)}.")
    scores = score_texts((f"{page.url} {page.title} {page.text}" for page in pages), query)
    best = sorted(zip(scores, pages, strict=True), key=lambda pair: -pair[0])[:_MAX_HITS]
    hits = (
        Hit(page.url, page.title, one_line(best_passages(page.text, query, 900), 500))
        for score, page in best
        if score
    )
    return SearchReply(tuple(hits), notes=tuple(notes))


def _paths_by_url(run: Run, names: Sequence[str], settings: Settings) -> dict[str, Path]:
    _require_agreed(run, names, settings)
    paths = (path for name in names for path in document_files(run, name))
    return {_address(run, path): path for path in paths}


def _extracted(path: Path, url: str, settings: Settings) -> Page:
    from deepresearch.web.extraction import read_in_time

    stat = path.stat()
    version = (stat.st_mtime_ns, stat.st_size)
    cached = settings.cache_dir / "documents" / f"{digest(f'{path} {url} {EXTRACTION}')}.json"
    extract = read_disposable_json(cached, _Extract)
    if extract and extract.version == version and not lacks_earlier_text(extract.page):
        return extract.page
    try:
        page = read_in_time(read_bytes(path), url, "", settings)
    except FileError as error:
        raise RequestFailed(error.code, error.finding.message) from None
    page = structs.replace(
        page, url=url, title=page.title or path.name, rung="document", private=True, links=()
    )
    write_atomic(cached, msgspec.json.encode(_Extract(FORMAT, version, page)))
    return page


def _require_agreed(run: Run, names: Sequence[str], settings: Settings) -> None:
    if missing := [name for name in names if not is_agreed(run, name, settings)]:
        raise Refused(
            "documents_not_agreed",
            f"The outline names the user's documents ({', '.join(missing)}). {WARNING} To allow that, "
            f"the user runs `{run.command('documents', '--agree')}`. To use the web alone, add --web.",
        )


def _folder(run: Run, name: str) -> Path:
    folder = confined(run.project / name, run.project).resolve()
    if not folder.is_dir():
        problem = f'`documents` names "{name}", which is not a folder in {run.project}. Fix or remove it.'
        raise FileError("missing_documents", run.folder / OUTLINE, None, problem)
    return folder


def _consent_path(run: Run, name: str, settings: Settings) -> Path:
    return settings.state_dir / "consent" / f"{digest(f'{run.folder} {_folder(run, name)}')}.json"
