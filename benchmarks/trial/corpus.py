"""The trial's real pages, and a keyword search over them that knows nothing of the answers."""

from __future__ import annotations

import gzip
import json
import re
import sqlite3
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

from lxml import etree, html

from deepresearch.base.urls import covers

# Each package's folder under /usr/share/doc, and the part of it that is searched.
PACKAGES = {
    "postgresql-doc-15": ("postgresql-doc-15/html", ""),
    "sqlite3-doc": ("sqlite3", ""),
    "python3.11-doc": ("python3.11/html", ""),
    "git-doc": ("git-doc", ""),
    "apache2-doc": ("apache2-doc/manual", "en/"),
    "postfix-doc": ("postfix/html", ""),
}
# For the hard jobs. Some of these pages and libraries only compete in search.
HARD_PAGES = {
    "0704": ("hard", "/local-seo-tools/"),
    "0410": ("hard", "/actions/pricing-changes/"),
    "0054": ("pages", "/best-interstate-moving-companies/"),
    "0198": ("pages", "/reviews/best-audiobook-subscriptions/"),
    "0637": ("pages", "/collections/headphones"),
    "0660": ("pages", "/shop/"),
    "3027": ("pages", "/c/headlamps"),
}
LIBRARIES = (
    "aiohttp-3.14.5",
    "httpx-0.29.0",
    "niquests-3.21.6",
    "requests-2.34.2",
    "urllib3-2.8.1",
    "attrs-26.1.0",
    "cattrs-26.2.1",
    "marshmallow-4.4.0",
    "charset_normalizer-3.5.3",
    "itsdangerous-2.2.0",
    "pyjwt-2.15.1",
    "whenever-0.11.1",
)
RESULTS = 10
_SITE = re.compile(r"site:([^\s()]+)")


@dataclass(frozen=True)
class Manual:
    folder: Path
    home: str

    def pages(self) -> Iterator[tuple[str, bytes]]:
        for file in sorted((self.folder / self.home).rglob("*.html")):
            yield "/" + quote(file.relative_to(self.folder).as_posix()), file.read_bytes()


@dataclass(frozen=True)
class SavedPage:
    """A site of one page, kept at the path that it had on the web."""

    file: Path
    path: str

    def body(self) -> bytes:
        return gzip.decompress(self.file.read_bytes())

    def pages(self) -> Iterator[tuple[str, bytes]]:
        yield self.path, self.body()


@dataclass(frozen=True)
class Library:
    """A source package's README and changelog as plain text, with a front page that links to them."""

    folder: Path

    def pages(self) -> Iterator[tuple[str, bytes]]:
        names = ("README.*", "CHANGE*.*", "HISTORY.*")
        files = [file for name in names for file in sorted(self.folder.glob(name))]
        links = "".join(f'<li><a href="/{file.name}">{file.name}</a></li>' for file in files)
        title = self.folder.name.partition("-")[0]
        yield (
            "/",
            f"<title>{title}</title><h1>{title}</h1><p>The project's files.</p><ul>{links}</ul>".encode(),
        )
        for file in files:
            yield f"/{file.name}", file.read_bytes()


def is_plain_text(path: str) -> bool:
    return path.endswith((".md", ".rst"))


def find_sites(saved: Path, sources: Path) -> dict[str, Manual | SavedPage | Library]:
    """Return the sites by package name or page id, or stop and name all that is missing."""
    manuals = {name: Manual(Path("/usr/share/doc", top), home) for name, (top, home) in PACKAGES.items()}
    absent = [
        name for name, manual in manuals.items() if not (manual.folder / manual.home / "index.html").is_file()
    ]
    problems = []
    if absent:
        problems.append(
            f"Manuals are missing. Run: apt-get install --no-install-recommends {' '.join(absent)}"
        )
    if not (saved / "truth.jsonl").is_file():
        problems.append(f"{saved} has no truth.jsonl. Name the folder of saved pages with --pages.")
    libraries = {name: Library(sources / name) for name in LIBRARIES}
    if unpacked := [name for name, library in libraries.items() if not library.folder.is_dir()]:
        problems.append(f"Unpack these source packages in {sources}: {', '.join(unpacked)}.")
    if problems:
        raise SystemExit("\n".join(problems))
    rows = map(json.loads, (saved / "truth.jsonl").read_bytes().splitlines())
    shops = {
        row["id"]: SavedPage(saved / "pages" / f"{row['id']}.html.gz", urlsplit(row["url"]).path or "/")
        for row in rows
        if row["type"] in ("product", "service")
    }
    for name, (folder, path) in HARD_PAGES.items():
        shops[name] = SavedPage(saved / folder / f"{name}.html.gz", path)
    if lost := [str(shop.file) for shop in shops.values() if not shop.file.is_file()]:
        raise SystemExit(f"Saved pages are missing: {', '.join(lost)}")
    return {**manuals, **shops, **libraries}


class Index:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.create_function("covers", 2, lambda sites, url: any(covers(s, url) for s in sites.split()))
        self._db.execute("CREATE VIRTUAL TABLE pages USING fts5(url UNINDEXED, title, body, tokenize=porter)")

    def add(self, url: str, page: bytes, site_name: str) -> None:
        if is_plain_text(url):
            title, text = f"{site_name.partition('-')[0]} {url.rpartition('/')[2]}", page.decode()
        else:
            tree = html.document_fromstring(page, html.HTMLParser(encoding="utf-8"))
            title = " ".join((tree.findtext(".//title") or url).split())
            etree.strip_elements(tree, "head", "script", "style", "svg", with_tail=False)
            text = " ".join(map(str, tree.itertext()))
        body = " ".join(text.split())
        self._db.execute("INSERT INTO pages VALUES (?, ?, ?)", (url, title, body))

    def search(self, query: str) -> list[dict[str, str]]:
        """Rank by BM25: first the pages that have every word, then those that have any."""
        sites = " ".join(_SITE.findall(query))
        words = [f'"{word}"' for word in re.findall(r"\w+(?:\.\w+)*", _SITE.sub("", query)) if word != "OR"]
        results: dict[str, dict[str, str]] = {}
        with self._lock:
            for joiner in (" AND ", " OR ") if words else ():
                rows = self._db.execute(
                    "SELECT url, title, snippet(pages, 2, '', '', '…', 32) FROM pages"
                    " WHERE pages MATCH :words AND rank MATCH 'bm25(0, 5, 1)'"
                    " AND (:sites = '' OR covers(:sites, url)) ORDER BY rank LIMIT :limit",
                    {"words": joiner.join(words), "sites": sites, "limit": RESULTS},
                )
                for url, title, snippet in rows:
                    results.setdefault(url, {"url": url, "title": title, "content": snippet})
        return list(results.values())[:RESULTS]
