"""What a project learns across its runs: `recall`, `modules`, `harvest` and `index`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deepresearch.base.errors import FileError, Finding, UsageError
from deepresearch.base.settings import load_settings
from deepresearch.base.text import counted, one_line
from deepresearch.cli.options import AsJson, Root, RunOption, require_root, runs_in
from deepresearch.cli.output import show, warn, warn_of
from deepresearch.runs.run import (
    INDEX,
    Run,
    find_root,
    find_run,
    find_runs,
    project_of,
    project_runs,
    runs_under,
)

if TYPE_CHECKING:
    from deepresearch.learn.harvest import Harvest
    from deepresearch.learn.module_file import Module
    from deepresearch.learn.modules import ModuleLibrary
    from deepresearch.learn.recall import RecallHit

app = typer.Typer()
modules = typer.Typer()
app.add_typer(modules, name="modules")

ModuleName = Annotated[str, typer.Argument(metavar="NAME", help="The module's name.")]


@app.command("recall")
def search_runs(
    query: Annotated[list[str], typer.Argument(metavar="QUERY", help="Words to look for, in any language.")],
    limit: Annotated[int, typer.Option(min=1, help="How many results to show at most.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Search the pages and cells of every run in this project. Nothing is fetched.

    Example: deepresearch recall "Acme Vector price"
    """
    from deepresearch.learn.recall import recall
    from deepresearch.web.view import quoted

    settings = load_settings()
    runs = project_runs(settings)
    recalled = recall(" ".join(query), project_of(Path.cwd()), runs, settings, limit)
    warn_of(recalled.findings)
    text = f"Nothing in {counted(len(runs), 'run')} matches."
    if recalled.results:
        text = "Nothing contains every word. These contain some.\n" if recalled.partial else ""
        text += quoted(
            "\n\n".join(_recall_hit_text(rank, hit) for rank, hit in enumerate(recalled.results, 1))
        )
    show(recalled, text, as_json)


@modules.callback(invoke_without_command=True)
def list_modules(context: typer.Context, as_json: AsJson = False) -> None:
    """List the search modules, or show, add or remove one.

    Example: deepresearch modules show pricing
    """
    if context.invoked_subcommand:
        if as_json:
            raise UsageError("usage", f"Put --json after `{context.invoked_subcommand}`.")
        return
    from deepresearch.learn.modules import load_library

    library = load_library(project_of(Path.cwd()))
    warn_of(library.findings)
    names = [name for name in dict.fromkeys([*library.rows, *library.modules]) if name in library.modules]
    entries = [_module_data(library, library.modules[name]) for name in names]
    rows = [("MODULE", "ORIGIN", "FAMILY", "WHEN")]
    for module in entries:
        rows.append((module["name"], module["origin"], module["family"], module["when"] or "where pinned"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    show({"modules": entries, "findings": library.findings}, text, as_json)


@modules.command("show")
def show_module(name: ModuleName, as_json: AsJson = False) -> None:
    """Print a module as an agent sees it.

    Example: deepresearch modules show pricing
    """
    from deepresearch.learn.modules import load_library

    library = load_library(project_of(Path.cwd()))
    module = library.module(name)
    parts = {"promoted": module.promoted, "sources": module.sources, "rules": module.rules}
    show({**_module_data(library, module), **parts, "text": module.brief_text}, module.brief_text, as_json)


@modules.command("add")
def add_local_module(
    name: ModuleName,
    file: Annotated[Path, typer.Option(help="The draft: Markdown, with or without front matter.")],
    when: Annotated[str, typer.Option(help="A few words on the questions that it is for.")],
    family: Annotated[str, typer.Option(help="Its family in the routing table.")] = "",
    as_json: AsJson = False,
) -> None:
    """Check a module, copy it into this project, and give it a routing row.

    Example: deepresearch modules add eu-law --file draft.md --when "EU rules and their dates"
    """
    from deepresearch.learn.local_modules import add_module
    from deepresearch.learn.modules import load_library

    project = project_of(Path.cwd())
    path = add_module(project, name, file, when, family, load_settings())
    library = load_library(project)
    warn_of(library.findings)
    show(_module_data(library, library.module(name)), f"Added {path}, with its routing row.", as_json)


@modules.command("remove")
def remove_local_module(name: ModuleName, as_json: AsJson = False) -> None:
    """Delete a local module and its routing row.

    Example: deepresearch modules remove eu-law
    """
    from deepresearch.learn.local_modules import remove_module

    path = remove_module(project_of(Path.cwd()), name, load_settings())
    show({"removed": path}, f"Removed {path}.", as_json)


@app.command("harvest")
def harvest_sources(
    root: Annotated[Path | None, typer.Argument(metavar="ROOT", help="The folder of runs.")] = None,
    promote: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE", help="Put an address or site first in a module.")
    ] = None,
    module: Annotated[str, typer.Option(metavar="NAME", help="The module for --promote.")] = "",
    dismiss: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE", help="Stop offering an address or site.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the sources that keep answering across runs, and write HARVEST.md.

    Example: deepresearch harvest --promote acme.example --module pricing
    """
    from deepresearch.learn import local_modules
    from deepresearch.learn.harvest import harvest
    from deepresearch.learn.modules import load_library, module_key

    if bool(promote) != bool(module):
        raise UsageError("usage", "--promote SOURCE and --module NAME go together. Give both.")
    require_root(root)
    settings = load_settings()
    if not root:
        root = find_root(settings)
        if not root.is_dir() and runs_under(Path.cwd()):
            root = Path.cwd()
    harvested = harvest(root)
    promoted = [harvested.source(typed) for typed in promote or ()]
    dismissed = [harvested.source(typed) for typed in dismiss or ()]
    lines = []
    for source in promoted:
        file = local_modules.promote(harvested.project, source, module, settings)
        lines.append(f"Promoted {source} in {file}.")
    for source in dismissed:
        file = local_modules.dismiss(harvested.project, source, settings)
        lines.append(f"Dismissed {source} in {file}.")
    if promoted and module_key(module) not in load_library(harvested.project).rows:
        warn(f'No agent will choose "{module}". Name it in a run\'s plan, or add a row to its ROUTING.md.')
    if promoted or dismissed:
        harvested = harvest(root)
    warn_of(harvested.findings)
    data = {**vars(harvested), "promoted": promoted, "dismissed": dismissed}
    show(data, "\n".join([*lines, *_harvest_lines(harvested, root)]), as_json)


@app.command()
def index(
    lead: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Add this to the run's checklist of leads.")
    ] = None,
    run_name: RunOption = None,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Bring INDEX.md up to date, or add a lead to it.

    Example: deepresearch index --lead "Pricing of hosted plans" --run vector-databases
    """
    from deepresearch.learn.index import add_lead, index_findings, update_index

    settings = load_settings()
    wanted = str(root / (run_name or "")) if root else run_name
    if lead is not None:
        run = find_run(wanted, settings)
        added = add_lead(run, lead)
        text = f"Added the lead to {run.name}." if added else f"{run.name} has that lead already."
        show({"run": run.name, "lead": lead, "added": added}, text, as_json)
        return
    indexed: list[Run] = []
    findings: list[Finding] = []
    for run in find_runs(wanted, settings) if run_name else runs_in(root, settings):
        if not run.root:
            continue
        try:
            update_index(run)
            indexed.append(run)
        except FileError as error:
            findings.append(error.finding)
    roots = sorted({run.root for run in indexed if run.root})
    for folder in roots:
        findings += index_findings(folder, indexed)
    findings = list(dict.fromkeys(findings))
    files = [folder / INDEX for folder in roots]
    text = f"{counted(len(indexed), 'run')} up to date in {', '.join(map(str, files))}."
    data = {"files": files, "runs": [run.name for run in indexed], "findings": findings}
    show(data, text if indexed else "No run was indexed.", as_json)
    warn_of(findings)
    if any(finding.severity == "error" for finding in findings):
        raise typer.Exit(1)


def _recall_hit_text(rank: int, hit: RecallHit) -> str:
    value = f" = {hit.value}" if hit.value else ""
    heading = f"{hit.item}: {hit.field} ({hit.status}){value}" if hit.field else hit.title
    origin = [f"run {hit.run}"]
    if hit.fetched_at:
        origin.append(f"fetched {hit.fetched_at[:10]}")
    if hit.private:
        origin.append("private")
    lines = (heading or hit.item, f"{hit.url} [{', '.join(origin)}]", hit.excerpt)
    return f"{rank}. " + "\n   ".join(one_line(line, 600) for line in lines if line)


def _module_data(library: ModuleLibrary, module: Module) -> dict[str, str]:
    row = library.rows.get(module.name)
    route = {"family": row.family if row else "", "when": row.when if row else ""}
    return {"name": module.name, "origin": module.origin, **route, "file": str(module.file)}


def _harvest_lines(harvest: Harvest, root: Path) -> list[str]:
    if not harvest.file:
        return [f"There is no run in {root}, so there is nothing to harvest."]
    lines = []
    for candidate in harvest.candidates:
        counts = f"read in {candidate.runs} runs, supported a field in {candidate.supporting_runs}"
        lines.append(f"{candidate.source} ({candidate.kind}): {counts}")
    for failing in harvest.failing:
        lines.append(f"{failing.source} ({failing.kind}): failed in {failing.runs} runs")
    total = f"{counted(len(harvest.candidates), 'candidate')} from {counted(harvest.runs, 'run')}"
    return [*lines, f"{total}. See {harvest.file}."]
