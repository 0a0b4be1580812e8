"""The arguments and options that several commands share, and how they are read."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperArgument

from deepresearch.base.errors import DeepResearchError, UsageError
from deepresearch.base.settings import Settings, load_settings
from deepresearch.model.plan import Item, in_shard, parse_shard
from deepresearch.runs.run import Run, find_runs, project_runs, runs_under

if TYPE_CHECKING:
    from deepresearch.tickets.issue import TicketOptions

_RUN_HELP = "A run's name or folder. Optional where there is one run."
# How help spells a first argument that names a run.
_RUN_PLACEHOLDERS = ("RUN", "PATH")


def _complete_run_name(incomplete: str) -> list[str]:
    try:
        return [run.name for run in project_runs(load_settings()) if run.name.startswith(incomplete)]
    except (DeepResearchError, OSError):
        return []  # An error has no place in the shell's completions.


Browser = Annotated[
    bool, typer.Option("--browser", help="Read it in a browser, even if it doesn't seem to need one.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RunArgument = Annotated[
    str | None, typer.Argument(metavar="RUN", help=_RUN_HELP, autocompletion=_complete_run_name)
]
RunOption = Annotated[str | None, typer.Option("--run", help=_RUN_HELP, autocompletion=_complete_run_name)]
Root = Annotated[
    Path | None, typer.Option("--root", metavar="DIR", help="The folder of runs, if it is not research/.")
]

# The options of the commands that issue tickets.
Count = Annotated[
    int | None, typer.Option(min=0, help="How many tickets. Default: the outline's batch_size.")
]
Depth = Annotated[str | None, typer.Option(metavar="LEVEL", help="quick, standard or deep.")]
Searches = Annotated[int | None, typer.Option(min=0, help="Searches for each ticket, whatever the depth.")]
Fetches = Annotated[int | None, typer.Option(min=0, help="Fetches for each ticket, whatever the depth.")]
Reclaim = Annotated[
    bool, typer.Option("--reclaim", help="Take back unfinished tickets. What they spent stays spent.")
]
Retry = Annotated[bool, typer.Option("--retry", help="Try again the items that were set aside as failing.")]
Imported = Annotated[bool, typer.Option("--imported", help="Also find quotes for imported values.")]
Outdated = Annotated[bool, typer.Option("--outdated", help="Also redo cells whose field has been redefined.")]
Web = Annotated[
    bool, typer.Option("--web", help="In a run with documents, research the open cells on the web.")
]
OnlyItems = Annotated[
    list[str] | None, typer.Option("--item", metavar="NAME", help="Only this item. May be repeated.")
]
OnlyFields = Annotated[
    list[str] | None, typer.Option("--field", metavar="NAME", help="Only this field. May be repeated.")
]
Shard = Annotated[str | None, typer.Option(metavar="K/N", help="Only the Kth of N parts of the items.")]


def item_filter(run: Run, names: list[str] | None, shard: str | None) -> Callable[[Item], bool]:
    """Read `--item` and `--shard`."""
    ids = {run.outline.item(name).id for name in names or ()}
    part, parts = (1, 1) if shard is None else parse_shard(shard)
    return lambda item: (not ids or item.id in ids) and in_shard(item, part, parts)


def narrowed(
    options: TicketOptions, run: Run, items: list[str] | None, fields: list[str] | None, shard: str | None
) -> TicketOptions:
    """Add `--item`, `--field` and `--shard` to the options for tickets."""
    return replace(
        options,
        only=item_filter(run, items, shard),
        fields=tuple(run.field_set.research_field(name).name for name in fields or ()),
        shard=None if shard is None else parse_shard(shard),
    )


def add_run_option(command: Any) -> None:
    """Let `--run RUN` stand for a command's first argument, where that argument names a run."""
    arguments = [parameter for parameter in command.params if isinstance(parameter, TyperArgument)]
    if not arguments or arguments[0].metavar not in _RUN_PLACEHOLDERS:
        return
    names = [argument.name for argument in arguments]
    call_command = command.callback

    def call_with_run(run_option: str | None, **values: Any) -> Any:
        if run_option is not None and run_option != values[names[0]]:
            words = [values[name] for name in names if values[name] is not None]
            values.update(zip(names, with_run_first(words, run_option, len(names)), strict=False))
        return call_command(**values)

    command.params.insert(0, _run_option(f"Another way to give {arguments[0].metavar}."))
    command.callback = call_with_run


def with_run_first(words: list[str], run_option: str, full_count: int) -> list[str]:
    """Return a command's arguments with the run of `--run` in front.

    With `full_count` arguments the first is a run already, and then the two must be the same run.
    """
    if len(words) < full_count:
        return [run_option, *words]

    def folders(name: str) -> list[Path]:
        return [run.folder for run in find_runs(name, load_settings())]

    if words[0] != run_option and folders(words[0]) != folders(run_option):
        raise UsageError("usage", f'"{words[0]}" and --run "{run_option}" are different runs. Give only one.')
    return words


def _run_option(description: str) -> Any:
    """Return a new `--run` option. Typer makes options only from a function's parameters."""
    template = typer.Typer(add_completion=False)

    @template.command()
    def _(run_option: RunOption = None) -> None: ...

    option: Any = typer.main.get_command(template).params[0]
    option.help = description
    return option


def require_root(root: Path | None) -> None:
    if root and not root.is_dir():
        raise UsageError("no_root", f"There is no folder {root}. Give the folder that has the runs.")


def runs_in(root: Path | None, settings: Settings) -> list[Run]:
    """Return the runs under `--root`, or without it those of the project."""
    require_root(root)
    return runs_under(root) if root else project_runs(settings)
