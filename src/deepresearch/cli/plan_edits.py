"""Making and editing a plan: `new`, `add`, `rename` and `drop`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from deepresearch.base.errors import DeepResearchError, Finding, UsageError
from deepresearch.base.files import confined
from deepresearch.base.settings import Settings, load_settings
from deepresearch.base.text import counted, one_line
from deepresearch.cli.options import AsJson, Root, RunOption
from deepresearch.cli.output import show, show_warning, warn_of
from deepresearch.cli.plan import add_command, entry_data, plan_data
from deepresearch.formats.lists import read_list
from deepresearch.formats.spreadsheets import Sheet, read_sheet
from deepresearch.model.plan import FIELD_TYPES, limits_for
from deepresearch.runs import edit
from deepresearch.runs.run import Run, find_root, find_run, project_of
from deepresearch.runs.size import plan_size

app = typer.Typer()
add = typer.Typer(help="Add items or fields to a plan.\n\nExample: deepresearch add item Everest")
rename = typer.Typer(help="Rename an item or a field.\n\nExample: deepresearch rename field price cost")
drop = typer.Typer(help="Take an item or a field out of a plan.\n\nExample: deepresearch drop item Dovetail")
app.add_typer(add, name="add")
app.add_typer(rename, name="rename")
app.add_typer(drop, name="drop")

_LIST_FORMATS = "YAML, JSON, CSV, XLSX, bullets or lines; - is standard input."

Name = Annotated[str, typer.Argument(metavar="NAME")]
Old = Annotated[str, typer.Argument(metavar="OLD")]
New = Annotated[str, typer.Argument(metavar="NEW")]
ListFile = Annotated[Path, typer.Argument(metavar="FILE", help=_LIST_FORMATS)]
Category = Annotated[str, typer.Option(help="The heading to put it under.")]


@app.command()
def new(
    topic: Annotated[str, typer.Argument(metavar="TOPIC", help="Optional with --from or --lead.")] = "",
    name: Annotated[str | None, typer.Option(help="The folder's name. By default, from the topic.")] = None,
    purpose: Annotated[str, typer.Option(help="What the research is for.")] = "",
    items: Annotated[Path | None, typer.Option(metavar="FILE", help=f"The items: {_LIST_FORMATS}")] = None,
    fields: Annotated[Path | None, typer.Option(metavar="FILE", help=f"The fields: {_LIST_FORMATS}")] = None,
    sheet: Annotated[
        Path | None,
        typer.Option("--from", metavar="SHEET", help="A table with items down the side, fields on top."),
    ] = None,
    sheet_name: Annotated[
        str, typer.Option("--sheet", metavar="NAME", help="Which sheet of the workbook to read.")
    ] = "",
    manual: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column of your own, which no agent sees. May be repeated."),
    ] = None,
    lead: Annotated[str, typer.Option(help="The lead in INDEX.md that this run follows.")] = "",
    parent: Annotated[str, typer.Option(metavar="RUN", help="The run that this one comes from.")] = "",
    root: Root = None,
    depth: Annotated[str, typer.Option(metavar="LEVEL", help="quick, standard or deep.")] = "standard",
    time_range: Annotated[str, typer.Option(help='How recent sources must be: "last 12 months".')] = "",
    module: Annotated[
        list[str] | None, typer.Option(help="A search module that every agent uses. May be repeated.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Start a run: a folder with the plan for one table.

    Example: deepresearch new "Vector databases" --items items.csv --fields fields.yaml
    """
    from deepresearch.learn.index import find_lead, follow_lead

    if [items, fields, sheet].count(Path("-")) > 1:
        raise UsageError("usage", "Only one list can come from standard input. Put the other in a file.")
    if (sheet_name or manual) and not sheet:
        raise UsageError("usage", "--sheet and --manual are about a spreadsheet. Name it with --from.")
    settings = load_settings()
    folder = _root_for_new_run(root, settings)
    if parent:
        parent = find_run(str(folder / parent) if (folder / parent).is_dir() else parent, settings).name
    followed = find_lead(folder, lead, parent) if lead else None
    listed_fields = _read_list(fields, "fields") if fields else []
    table = Sheet("", [], listed_fields, [])
    if sheet:
        table = read_sheet(sheet, sheet_name, manual or (), listed_fields)
        warn_of(table.notes)
    typed_modules = [name.strip() for names in module or () for name in names.split(",")]
    modules = _module_names(typed_modules, project_of(folder))
    run = edit.create_run(
        folder,
        topic or (followed.text if followed else table.title),
        name=name,
        items=[*table.items, *(_read_list(items, "items") if items else ())],
        fields=table.fields,
        values=table.values,
        purpose=purpose,
        parent=followed.run if followed else parent,
        execution={"depth": depth, "time_range": time_range, "modules": modules},
    )
    if followed:
        follow_lead(run, followed.text)
    text = f"Created {run.folder}."
    imported = sum(map(len, table.values))
    if imported:
        text += f" Kept {counted(imported, 'value')} from the sheet as imported, with no quote."
    if not (items or fields or sheet):
        text += f" Fill it with `{add_command(run, 'item')}` and `{add_command(run, 'field')}`."
    data = plan_data(run, limits_for(run.outline.execution))
    show_plan_change(run, text, {**data, "imported": imported, "findings": table.notes}, as_json)


@add.command("item")
def add_item(
    name: Name,
    description: Annotated[
        str, typer.Option(help="What it is, so that it isn't taken for another of the same name.")
    ] = "",
    url: Annotated[str, typer.Option(help="Its home page.")] = "",
    site: Annotated[list[str] | None, typer.Option(help="Another site of its own. May be repeated.")] = None,
    alias: Annotated[list[str] | None, typer.Option(help="Another name for it. May be repeated.")] = None,
    repo: Annotated[str, typer.Option(help="OWNER/NAME on GitHub, or its repository's address.")] = "",
    package: Annotated[str, typer.Option(help="Its package URL, such as pkg:pypi/httpx.")] = "",
    category: Category = "",
    item_id: Annotated[
        str, typer.Option("--id", help="The name of its files. Needed where two items share a name.")
    ] = "",
    run_name: RunOption = None,
    as_json: AsJson = False,
) -> None:
    """Add one item.

    Example: deepresearch add item Everest --url https://everest.example/
    """
    entry = {
        "name": name,
        "id": item_id,
        "description": description,
        "url": url,
        "repo": repo,
        "package": package,
        "sites": site,
        "aliases": alias,
        "category": category,
    }
    _add_entries(find_run(run_name, load_settings()), "item", [entry], as_json)


@add.command("field")
def add_field(
    name: Name,
    description: Annotated[str, typer.Option(help="The question that it asks.")] = "",
    kind: Annotated[str, typer.Option("--type", help=f"One of {', '.join(FIELD_TYPES)}.")] = "",
    unit: Annotated[str, typer.Option(help="A number's unit.")] = "",
    options: Annotated[
        list[str] | None, typer.Option("--options", "--option", help="An enum's choices, with commas.")
    ] = None,
    required: Annotated[
        bool, typer.Option("--required", help="Make `check` fail without an answer.")
    ] = False,
    judgement: Annotated[bool, typer.Option("--judgement", help="It asks for an opinion.")] = False,
    manual: Annotated[
        bool, typer.Option("--manual", help="It is your own column, which no agent sees or fills.")
    ] = False,
    detail_level: Annotated[str, typer.Option(help="brief, moderate or detailed.")] = "",
    sources: Annotated[
        list[str] | None, typer.Option("--sources", "--source", help="primary, or sites with commas.")
    ] = None,
    module: Annotated[str, typer.Option(help="A search module to use for this field.")] = "",
    max_age: Annotated[
        str, typer.Option(metavar="SPAN", help="How long an answer stays fresh, such as 30d.")
    ] = "",
    fact: Annotated[
        str, typer.Option("--from", help="A fact that the program looks up itself, such as repo.stars.")
    ] = "",
    category: Category = "",
    run_name: RunOption = None,
    as_json: AsJson = False,
) -> None:
    """Add one field. Only its column is researched next.

    Example: deepresearch add field sso --type boolean --description "Whether it has single sign-on"
    """
    run = find_run(run_name, load_settings())
    if module:
        [module] = _module_names([module], run.project)
    entry = {
        "name": name,
        "description": description,
        "type": kind,
        "unit": unit,
        "options": options[0] if options and len(options) == 1 else options,
        "required": required,
        "judgement": judgement,
        "manual": manual,
        "detail_level": detail_level,
        "sources": ",".join(sources or ()),
        "module": module,
        "max_age": max_age,
        "from": fact,
        "category": category,
    }
    _add_entries(run, "field", [entry], as_json)


@add.command("items")
def add_items(file: ListFile, run_name: RunOption = None, as_json: AsJson = False) -> None:
    """Add all the items of a list, or none if one is refused.

    Example: deepresearch add items vendors.csv
    """
    _add_entries(find_run(run_name, load_settings()), "item", _read_list(file, "items"), as_json)


@add.command("fields")
def add_fields(file: ListFile, run_name: RunOption = None, as_json: AsJson = False) -> None:
    """Add all the fields of a list, or none if one is refused.

    Example: deepresearch add fields questions.yaml
    """
    _add_entries(find_run(run_name, load_settings()), "field", _read_list(file, "fields"), as_json)


@rename.command("item")
def rename_item(old: Old, new: New, run_name: RunOption = None, as_json: AsJson = False) -> None:
    """Rename an item. It keeps its id, and so its results.

    Example: deepresearch rename item "Acme Vector" "Acme DB"
    """
    run = find_run(run_name, load_settings())
    item = edit.rename_item(run, old, new)
    text = f'Renamed "{old}" to "{item.name}". Its id is still {item.id}, so it keeps its results.'
    show_plan_change(run, text, {"renamed": entry_data(item)}, as_json)


@rename.command("field")
def rename_field(old: Old, new: New, run_name: RunOption = None, as_json: AsJson = False) -> None:
    """Rename a field, with its cells and whatever mentions it.

    Example: deepresearch rename field price cost
    """
    run = find_run(run_name, load_settings())
    field = edit.rename_field(run, old, new)
    text = f'Renamed "{old}" to "{field.name}", with its cells.'
    show_plan_change(run, text, {"renamed": entry_data(field)}, as_json)


@drop.command("item")
def drop_item(name: Name, run_name: RunOption = None, as_json: AsJson = False) -> None:
    """Take an item out of the plan. Its results stay on disk.

    Example: deepresearch drop item Dovetail
    """
    run = find_run(run_name, load_settings())
    item = edit.drop_item(run, name)
    text = f'Dropped "{item.name}". Its results are kept; adding it with --id {item.id} brings them back.'
    show_plan_change(run, text, {"dropped": entry_data(item), "results_kept": True}, as_json)


@drop.command("field")
def drop_field(name: Name, run_name: RunOption = None, as_json: AsJson = False) -> None:
    """Take a field out of the plan. Its cells stay in the results.

    Example: deepresearch drop field indexes
    """
    run = find_run(run_name, load_settings())
    field = edit.drop_field(run, name)
    text = f'Dropped "{field.name}". Its cells are kept in the results; adding it again brings them back.'
    show_plan_change(run, text, {"dropped": entry_data(field), "results_kept": True}, as_json)


def show_plan_change(run: Run, text: str, data: dict[str, object], as_json: bool) -> None:
    """Update the index and print the new size. The change is saved, so an error here is only a warning."""
    from deepresearch.learn.index import update_index

    run = run.reloaded()
    try:
        size = plan_size(run)
        text = f"{text}\n{size.sentence}"
        data = {"run": run.name, **data, "size": size}
        for warning in size.warnings:
            show_warning(warning)
        update_index(run)
    except DeepResearchError as error:
        show_warning(f"The plan is saved, but the index is not up to date. {error.message}")
    show(data, text, as_json)


def _add_entries(run: Run, kind: str, entries: list[dict[str, Any]], as_json: bool) -> None:
    added = edit.add_items(run, entries) if kind == "item" else edit.add_fields(run, entries)
    names = one_line(", ".join(entry.name for entry in added), 300)
    text = f"Added {counted(len(added), kind)}: {names}"
    show_plan_change(run, text, {"added": [entry_data(entry) for entry in added]}, as_json)


def _read_list(path: Path, kind: Literal["items", "fields"]) -> list[dict[str, Any]]:
    notes: list[Finding] = []
    entries = read_list(path, kind, notes)
    warn_of(notes)
    return entries


def _root_for_new_run(root: Path | None, settings: Settings) -> Path:
    """A root that the user names may be anywhere. One that is merely found must be in the project."""
    if root or settings.text("root"):
        return (root or find_root(settings)).resolve()
    return confined(find_root(settings), project_of(Path.cwd()))


def _module_names(typed: list[str], project: Path) -> list[str]:
    """Return modules' names as their library spells them. An unknown one is an error."""
    if not typed:
        return []
    from deepresearch.learn.modules import load_library

    library = load_library(project)
    return [library.module(name).name for name in typed]
