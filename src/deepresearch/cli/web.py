"""Reading without a ticket (`fetch`, `search`, `academic`, `paper`), and supplying your own sources."""

from __future__ import annotations

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from deepresearch.base.errors import RequestFailed, UsageError
from deepresearch.base.settings import load_settings
from deepresearch.base.text import counted
from deepresearch.cli.options import AsJson, Browser, RunArgument, RunOption
from deepresearch.cli.output import error_data, show, warn
from deepresearch.runs.run import find_run

app = typer.Typer()

_FETCHES_AT_ONCE = 4

Query = Annotated[list[str], typer.Argument(metavar="QUERY", help="What to search for.")]
Since = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help='Nothing older than this: 2025, 2025-03-05, 30d or "last 12 months".'),
]
Limit = Annotated[int, typer.Option(metavar="N", help="How many results to give, at most 50.")]


@app.command("fetch")
def fetch_pages(
    urls: Annotated[
        list[str],
        typer.Argument(
            metavar="URL",
            help="Pages (HTML, PDF, Office files, JSON or text), or package URLs such as pkg:pypi/httpx.",
        ),
    ],
    question: Annotated[
        str | None, typer.Option("--for", metavar="QUESTION", help="Show the passages that fit this best.")
    ] = None,
    part: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Show this part of a long page.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Show the whole text.")] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Ask the server even if the page is cached.")
    ] = False,
    browser: Browser = False,
    as_json: AsJson = False,
) -> None:
    """Read web pages, and show what an agent would see.

    Example: deepresearch fetch https://acme.example/pricing --for "cheapest paid plan"
    """
    from concurrent.futures import ThreadPoolExecutor

    from deepresearch.web.fetch import fetch
    from deepresearch.web.view import PageView, show_page, show_whole_page

    if full and part:
        raise UsageError("usage", "--full shows every part. Give --full or --part, not both.")
    settings = load_settings()

    def read(url: str) -> PageView:
        try:
            page = fetch(url, settings, max_age=timedelta(0) if fresh else None, browser=browser)
            return show_whole_page(page) if full else show_page(page, question, part)
        except (RequestFailed, UsageError) as error:
            # One page may lack a part that the others have.
            if isinstance(error, UsageError) and (error.code != "no_such_part" or len(urls) == 1):
                raise
            if not as_json:
                warn(f"error: {url}: {error.message}")
            return PageView("", {"url": url, "error": error_data(error)})

    distinct = list(dict.fromkeys(urls))
    if len(distinct) == 1:
        views = {urls[0]: read(urls[0])}  # On this thread, Ctrl-C stops it at once.
    else:
        with ThreadPoolExecutor(_FETCHES_AT_ONCE) as pool:
            views = dict(zip(distinct, pool.map(read, distinct), strict=True))
    text = "\n\n".join(page.text for page in views.values() if page.text)
    if text or as_json:
        show({"pages": [views[url].data for url in urls]}, text, as_json)
    if any("error" in page.data for page in views.values()):
        raise typer.Exit(1)


@app.command("search")
def search_web(
    query: Query,
    site: Annotated[
        list[str] | None, typer.Option(help="Only this site, such as github.com/acme. May be repeated.")
    ] = None,
    since: Since = None,
    source: Annotated[
        str | None,
        typer.Option(
            help="In place of the web: github, github-issues, stackexchange, stackexchange:SITE, hackernews, "
            "discourse:URL or academic."
        ),
    ] = None,
    limit: Limit = 10,
    as_json: AsJson = False,
) -> None:
    """Search the web, and show what an agent would see.

    Example: deepresearch search "vector database pricing" --site github.com --since 2025
    """
    from deepresearch.web.search import search, show_results

    reply = search(
        " ".join(query), load_settings(), sites=site or (), since=since, source=source, limit=limit
    )
    show(reply, show_results(reply), as_json)


@app.command()
def academic(query: Query, since: Since = None, limit: Limit = 10, as_json: AsJson = False) -> None:
    """Search arXiv, Crossref, Europe PMC, OpenAlex and Semantic Scholar at once.

    Example: deepresearch academic "approximate nearest neighbour search" --since 2024
    """
    search_web(query, None, since, "academic", limit, as_json)


@app.command("paper")
def look_up_paper(
    id_or_title: Annotated[
        list[str], typer.Argument(metavar="ID", help="A DOI, an arXiv id or a whole title.")
    ],
    as_json: AsJson = False,
) -> None:
    """Find one paper, its open copy, and whether it was retracted.

    Example: deepresearch paper 10.1073/pnas.1414271111
    """
    from deepresearch.web.papers import find_paper, show_paper

    paper = find_paper(" ".join(id_or_title), load_settings())
    show(paper, show_paper(paper), as_json)


@app.command("attach")
def attach_page(
    url: Annotated[
        str,
        typer.Argument(
            metavar="URL", help="The address that the copy was saved from, or a folder of copies."
        ),
    ],
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="HTML, MHTML, PDF, an Office file or text.")
    ] = None,
    run_name: RunOption = None,
    item: Annotated[
        list[str] | None, typer.Option(help="The item that it is for. Default: each that failed to fetch it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Supply a saved copy of an unreachable page. Reports show it as supplied by hand.

    Given only a folder or a file, it matches each saved page by the address inside it.

    Example: deepresearch attach http://dovetail.example/pricing pricing.html --item Dovetail
    """
    from deepresearch.tickets import attach

    settings = load_settings()
    run = find_run(run_name, settings)
    if file is None:
        attached, skipped = attach.attach_saved(run, url, item or (), settings)
    else:
        attached, skipped = attach.attach(run, url, file, item or (), settings), []
    lines, copies = [], []
    for copy in attached:
        # Where the user didn't give the address, they are told which one was matched.
        copies.append({"item": copy.item, "reopened": copy.reopened} | ({} if file else {"url": copy.url}))
        what = "" if file else f"{copy.url} "
        lines.append(f"Stored {what}for {copy.item}. Reopened: {', '.join(copy.reopened) or 'nothing'}.")
    lines += ["The next agent for each can quote it."] if attached else []
    lines += [f"Skipped {unread.file}: {unread.reason}" for unread in skipped]
    show({"attached": copies, "skipped": skipped}, "\n".join(lines), as_json)
    if not attached:
        raise typer.Exit(1)


@app.command()
def documents(
    run_name: RunArgument = None,
    agree: Annotated[
        bool | None, typer.Option("--agree/--revoke", help="Let agents read them, or stop.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the folders of your own documents that a run names, and agree to their use.

    Example: deepresearch documents vector-databases --agree
    """
    from deepresearch.tickets.documents import (
        WARNING,
        document_files,
        is_agreed,
        set_agreement,
        unread_documents,
    )

    settings = load_settings()
    run = find_run(run_name, settings)
    if not run.outline.documents:
        fix = "Add a line such as `documents: [docs]` to its outline.yaml."
        raise UsageError("no_documents", f"The run {run.name} names no documents. {fix}")
    if agree is not None:
        set_agreement(run, settings, agree)
    folders, lines = [], []
    for name in run.outline.documents:
        files, agreed = len(document_files(run, name)), is_agreed(run, name, settings)
        unread = unread_documents(run, name, settings)
        folders.append(
            {"folder": name, "files": files, "agreed": agreed} | ({"unread": unread} if unread else {})
        )
        lines.append(f"{name}: {counted(files, 'file')}, {'agreed' if agreed else 'add --agree to allow'}")
        lines += [f"  Not read: {entry.file}. {entry.reason}" for entry in unread]
    show({"folders": folders, "warning": WARNING}, "\n".join([*lines, WARNING]), as_json)
