"""Searching the pages and cells that a project's runs already have."""

from __future__ import annotations

import re
import sqlite3
import unicodedata
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import msgspec

from deepresearch.base.errors import FileError, Finding, UsageError
from deepresearch.base.settings import Settings
from deepresearch.base.sqlite import CACHE_ERRORS, transaction
from deepresearch.base.text import one_line, printable
from deepresearch.base.urls import url_key
from deepresearch.base.words import UNSPACED, without_stop_words
from deepresearch.learn.recall_store import (
    RecallEntry,
    drop_other_runs,
    store_path,
    update_run,
    with_memory_store,
    with_store,
)
from deepresearch.learn.source_counts import skipping
from deepresearch.runs.run import Run, read_page

_MAX_PHRASES = 64
# Korean has spaces, but joins its particles to words.
_STRETCH = re.compile(f"([{UNSPACED}\uac00-\ud7af]+)")
_BREAK = "\u200b"
# SQLite drops signs and keeps private-use characters, so these distinguish C from C++ and C#.
_SIGNS = {"++": "\U0010fffc", "#": "\U0010fffd"}
_SIGN = re.compile(r"\+\+(?<=[A-Za-z]\+\+)|#(?<=\b[A-Za-z]#)")
# Ligatures, and full-width and half-width letters. Folding more would turn 10² into 102 in an excerpt.
_VARIANTS = re.compile("[\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uff9f]+")
_BETWEEN_WORDS = re.compile(r"[\s,;:!?/|()\[\]{}\"“”，；：！？（）。、]+|['’]s\b")

_WAIT_SECONDS = 30
_RANKED = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY bm25(words, 4, 1)"
_EXCERPT = "SELECT snippet(words, 1, '', '', '…', 56) FROM words WHERE words MATCH ? AND rowid = ?"


@dataclass(frozen=True)
class RecallHit:
    kind: str  # page or cell.
    run: str
    item: str
    field: str
    status: str
    value: str
    url: str
    title: str
    fetched_at: str
    private: bool
    excerpt: str


@dataclass(frozen=True)
class RecallResult:
    results: list[RecallHit]
    partial: bool  # Nothing has every word, so these have some.
    findings: list[Finding]


def recall(query: str, project: Path, runs: list[Run], settings: Settings, limit: int = 10) -> RecallResult:
    """Search `runs`, which are all of the project's, as their files stand now."""
    if not query.strip():
        raise UsageError("empty_query", "The query is empty. Give a few words to look for.")
    path = store_path(project, settings)
    try:
        return with_store(path, lambda database: _search(database, query, runs, limit), _WAIT_SECONDS)
    except CACHE_ERRORS as error:
        problem = f"Can't use this cache ({error}), so every run was read afresh."
    try:
        result = with_memory_store(lambda database: _search(database, query, runs, limit))
    except sqlite3.Error as error:
        fix = "Use a Python whose SQLite has FTS5."
        raise FileError("recall_failed", path, None, f"SQLite can't search: {error}. {fix}") from None
    result.findings.append(Finding("warning", "cache_unusable", str(path), None, problem))
    return result


def _search(database: sqlite3.Connection, query: str, runs: list[Run], limit: int) -> RecallResult:
    drop_other_runs(database, runs)
    findings: list[Finding] = []
    for run in runs:
        findings += update_run(database, run)
        _index_text(database, run, findings)
    wanted = _phrases(query)
    hits = _best_hits(database, " AND ".join(wanted), runs, limit) if wanted else []
    if hits or len(wanted) < 2:
        return RecallResult(hits, partial=False, findings=findings)
    hits = _best_hits(database, " OR ".join(wanted), runs, limit)
    return RecallResult(hits, partial=bool(hits), findings=findings)


def _index_text(database: sqlite3.Connection, run: Run, findings: list[Finding]) -> None:
    """Add the text of new entries. A page that can't be read stays waiting, so it is named each time."""
    waiting = ("SELECT id, entry FROM entries WHERE folder = ? AND searchable = 0", (bytes(run.folder),))
    if not database.execute(*waiting).fetchone():
        return
    with transaction(database):
        for number, data in database.execute(*waiting).fetchall():
            entry = msgspec.json.decode(data, type=RecallEntry)
            source = entry.source
            head = (entry.field, entry.value) if entry.field else (source.title, url_key(source.url))
            with skipping(run, findings):
                row = (number, _spaced(" ".join((entry.item, *head))), _spaced(_text(run, entry)))
                database.execute("INSERT INTO words (rowid, head, body) VALUES (?, ?, ?)", row)
                database.execute("UPDATE entries SET searchable = 1 WHERE id = ?", (number,))


def _text(run: Run, entry: RecallEntry) -> str:
    if entry.page_stamp:
        return read_page(run, entry.source.page) or ""
    return entry.text


def _best_hits(database: sqlite3.Connection, match: str, runs: list[Run], limit: int) -> list[RecallHit]:
    """Return the best matches. A page that several runs or items stored comes once."""
    names = {bytes(run.folder): run.name for run in runs}
    best: dict[object, tuple[int, str, RecallEntry]] = {}
    for (number,) in database.execute(_RANKED, (match,)).fetchall():
        for folder, data in database.execute("SELECT folder, entry FROM entries WHERE id = ?", (number,)):
            entry = msgspec.json.decode(data, type=RecallEntry)
            key = number if entry.field else url_key(entry.source.url)
            newer = key in best and entry.source.fetched_at > best[key][2].source.fetched_at
            if folder in names and (newer or key not in best):
                best[key] = (number, names[folder], entry)
        if len(best) >= limit:
            break
    return [_hit(run, entry, _excerpt(database, match, number)) for number, run, entry in best.values()]


def _excerpt(database: sqlite3.Connection, match: str, number: int) -> str:
    return one_line("".join(_unspaced(text) for (text,) in database.execute(_EXCERPT, (match, number))), 600)


def _hit(run: str, entry: RecallEntry, excerpt: str) -> RecallHit:
    return RecallHit(
        "cell" if entry.field else "page",
        run,
        entry.item,
        entry.field,
        entry.status,
        entry.value,
        entry.source.url,
        entry.source.title,
        entry.source.fetched_at,
        entry.source.private,
        excerpt,
    )


def _phrases(query: str) -> list[str]:
    """Return a query as quoted phrases, in which nothing is an operator. Unspaced text goes in pairs."""
    words: list[str] = []
    for word in _BETWEEN_WORDS.split(_folded(printable(query))):
        for part in _STRETCH.split(word):
            words += map("".join, pairwise(part)) if part[1:] and _STRETCH.match(part) else [part]
    words = [word for word in dict.fromkeys(words) if any(map(str.isalnum, word))]
    return [f'"{_spaced(word)}"' for word in without_stop_words(words)[:_MAX_PHRASES]]


def _spaced(text: str) -> str:
    """Make each character of an unspaced script a word, so that a phrase finds any run of them."""
    if not text.isascii():
        text = _STRETCH.sub(lambda stretch: _BREAK.join(["", *stretch[0], ""]), _folded(text))
    return _SIGN.sub(lambda sign: _SIGNS[sign[0]] + _BREAK, text)


def _unspaced(text: str) -> str:
    for sign, stand_in in _SIGNS.items():
        text = text.replace(stand_in, sign)
    return text.replace(_BREAK, "")


def _folded(text: str) -> str:
    narrow = _VARIANTS.sub(lambda variant: unicodedata.normalize("NFKC", variant[0]), text)
    return unicodedata.normalize("NFC", narrow)
