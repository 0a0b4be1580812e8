"""Measure what the extractor keeps of labelled pages, and how often the shown passages hold the answer.

    python benchmarks/extraction.py [SET_DIR]

SET_DIR holds truth.jsonl and pages/<id>.html.gz, and is ../shared/real-pages by default.
The exit status is 1 if a figure misses its goal.
"""

from __future__ import annotations

import argparse
import gzip
import json
import random
import re
import sys
import time
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

from lxml import html

from deepresearch.base.errors import RequestFailed
from deepresearch.extract.document import read_document
from deepresearch.model.page import Page
from deepresearch.web.view import show_excerpt, show_page

DEFAULT_SET = Path(__file__).resolve().parents[2] / "shared" / "real-pages"


def letters(text: str) -> str:
    """Return what the set's own scorer compares: letters and digits, case-folded."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def noisy_question(snippet: str, others: list[str], chance: random.Random) -> str:
    """Return 2 random words of a snippet and 3 of the page's other snippets."""
    own, noise = re.findall(r"\w+", snippet), re.findall(r"\w+", " ".join(others))
    return " ".join(chance.sample(own, min(2, len(own))) + chance.sample(noise, min(3, len(noise))))


def table_rows(data: bytes) -> list[list[str]]:
    """Return, straight from the HTML, each row with text in two cells or more and no table inside."""
    root: Any = html.fromstring(
        data.decode("utf-8", "replace").encode(), parser=html.HTMLParser(encoding="utf-8")
    )
    seen = ".//text()[not(ancestor::script or ancestor::style or ancestor::svg or ancestor::template)]"
    rows = (
        [letters("".join(cell.xpath(seen))) for cell in row.xpath("td|th")]
        for row in root.xpath("//tr[not(.//table)]")
    )
    filled = ([cell for cell in row if cell] for row in rows)
    return [cells for cells in filled if len(cells) > 1]


def count_stored(page: Page, data: bytes, snippets: list[str], tally: Counter[str]) -> None:
    stored = letters(page.text)
    tally["kept"] += sum(letters(snippet) in stored for snippet in snippets)
    lines = [letters(line) for line in page.text.split("\n") if line.startswith("|")]
    for cells in table_rows(data):
        tally["rows"] += 1
        tally["whole rows"] += any(all(cell in line for cell in cells) for line in lines)


def count_shown(page: Page, snippets: list[str], chance: random.Random, tally: Counter[str]) -> None:
    for at, snippet in enumerate(snippets):
        question = noisy_question(snippet, snippets[:at] + snippets[at + 1 :], chance)
        shown, excerpt = (
            show_page(page, question),
            str(show_excerpt(page, question, is_first=True).data["text"]),
        )
        tally["in excerpt"] += letters(snippet) in letters(excerpt)
        tally["excerpted"] += len(excerpt)
        passages = str(shown.data["text"])
        tally["found"] += letters(snippet) in letters(passages)
        tally["shown"] += len(passages)
        tally["replied"] += len(shown.text)
        tally["stored"] += len(page.text)
        tally["longest"] = max(tally["longest"], len(shown.text))


def measure(folder: Path, seed: int) -> Counter[str]:
    tally: Counter[str] = Counter()
    chance = random.Random(seed)
    for line in (folder / "truth.jsonl").read_text("utf-8").splitlines():
        truth = json.loads(line)
        snippets = [snippet for snippet in truth["with"] if letters(snippet)]
        data = gzip.decompress((folder / "pages" / f"{truth['id']}.html.gz").read_bytes())
        tally.update(pages=1, snippets=len(snippets))
        started = time.process_time()
        try:
            page = read_document(data, truth["url"], "text/html")
        except RequestFailed as failure:
            print(f"{truth['id']}: {failure.message}", file=sys.stderr)
            tally["refused"] += 1
            continue
        tally["microseconds"] += round((time.process_time() - started) * 1e6)
        count_stored(page, data, snippets, tally)
        count_shown(page, snippets, chance, tally)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure extraction and passage ranking.")
    parser.add_argument("set_dir", nargs="?", type=Path, default=DEFAULT_SET)
    parser.add_argument("--seed", type=int, default=1, help="for the noisy questions")
    arguments = parser.parse_args()
    if not (arguments.set_dir / "truth.jsonl").is_file():
        parser.error(f"{arguments.set_dir} has no truth.jsonl. Name the folder of labelled pages.")
    tally = measure(arguments.set_dir, arguments.seed)

    def share(part: str, whole: str) -> float:
        return tally[part] / max(1, tally[whole])

    kept, answered, shown = share("kept", "snippets"), share("found", "snippets"), share("shown", "stored")
    figures = [
        ("Snippets in the stored text", f"{kept:.1%}", "at least 98%", kept >= 0.98),
        ("Snippets shown for a noisy question", f"{answered:.1%}", "at least 95%", answered >= 0.95),
        ("Longest reply, in characters", f"{tally['longest']:,}", "at most 6,000", tally["longest"] <= 6000),
        ("Page text shown, of that stored", f"{shown:.1%}", "at most a third", shown <= 1 / 3),
        ("  with headers and links", f"{share('replied', 'stored'):.1%}", "", True),
        ("Snippets in an agent's first reply", f"{share('in excerpt', 'snippets'):.1%}", "", True),
        ("Page text in that reply", f"{share('excerpted', 'stored'):.1%}", "", True),
        (f"Table rows on one line, of {tally['rows']:,}", f"{share('whole rows', 'rows'):.1%}", "", True),
        ("Pages taken for blocks or errors", str(tally["refused"]), "none", not tally["refused"]),
        ("CPU for a page, in ms", f"{share('microseconds', 'pages') / 1000:.0f}", "", True),
    ]
    print(f"{tally['pages']} pages, {tally['snippets']} snippets, seed {arguments.seed}")
    for name, value, goal, met in figures:
        print(f"{name:<38}{value:>7}  {goal}{'' if met else '  MISSED'}".rstrip())
    return 0 if all(met for *_, met in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
