"""The list of commands, and the one place where errors become messages and exit statuses."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from deepresearch.base.errors import DeepResearchError, FileError, did_you_mean
from deepresearch.base.version import __version__
from deepresearch.cli.help import usage_error, write_help
from deepresearch.cli.options import add_run_option
from deepresearch.cli.output import show_error, showing_encoding_warnings

# What `--help` lists: the commands that a person types, in the order that they need them.
COMMON_COMMANDS = "install doctor new add plan run status report check set redo refresh ask list"

# What `--help-all` lists. Under each heading are the files of this package and their commands.
ALL_COMMANDS = {
    "Set up": {"install": "install doctor uninstall"},
    "Plan": {"plan_edits": "new add rename drop", "plan": "plan list"},
    "Grow a plan with an agent's help": {"discover": "discover proposals accept catalog question compare"},
    "Research": {"run": "run ask", "status": "status"},
    "Report": {"report": "report summary"},
    "Keep a table true": {"audit": "validate check set redo refresh diff merge"},
    "Read the web and your own documents": {"web": "fetch search academic paper attach documents"},
    "Learn across runs": {"learn": "recall modules harvest index"},
    "For skills and agents": {"tickets": "next review mcp", "item": "item"},
}
_FILE_OF_COMMAND = {
    name: file for files in ALL_COMMANDS.values() for file, names in files.items() for name in names.split()
}


class _LazyCommands(TyperGroup):
    """Loads only the command that is called, since agents start this program hundreds of times a run."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_FILE_OF_COMMAND)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _FILE_OF_COMMAND:
            return None
        module = import_module(f"deepresearch.cli.{_FILE_OF_COMMAND[cmd_name]}")
        command = typer.main.get_group(module.app).commands[cmd_name]
        _prepare(command, ctx)
        return command

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _avoid_pydantic(self, ctx)
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name = args[0]
        if name not in _FILE_OF_COMMAND and not name.startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f'There is no command "{name}".{_what_was_meant(name)}')
        return super().resolve_command(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        if ctx.params.get("help_all"):
            headings = {heading: " ".join(files.values()).split() for heading, files in ALL_COMMANDS.items()}
        else:
            headings = {"Commands": COMMON_COMMANDS.split()}
        write_help(ctx, formatter, headings)


app = typer.Typer(cls=_LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    help_all: Annotated[bool, typer.Option("--help-all", help="List every command.")] = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Fill a table of items by fields, with a checked quote behind every answer.

    Run `deepresearch install`, then type /research TOPIC in Claude Code or /research-plan TOPIC in Copilot.

    Every command takes --json, and --help for its options and an example. `deepresearch --help-all` lists
    every command, with those that skills and agents use.
    """
    if version:
        print(f"deepresearch {__version__}")
        raise typer.Exit
    if help_all or context.invoked_subcommand is None:
        print(context.get_help())
        raise typer.Exit


def dispatch(arguments: list[str]) -> int:
    """Carry out a command, and return its exit status."""
    failure: DeepResearchError
    try:
        with showing_encoding_warnings():
            status = typer.main.get_command(app).main(arguments, "deepresearch", standalone_mode=False)
        if sys.stdout and not sys.stdout.closed:
            sys.stdout.flush()  # Here, where a failure can still be reported.
        return status if isinstance(status, int) else 0
    except typer.Abort:
        raise KeyboardInterrupt from None
    except typer.TyperException as error:
        failure = usage_error(error)
    except DeepResearchError as error:
        failure = error
    except BrokenPipeError:
        raise
    except OSError as error:
        problem = f"{error.strerror or error}. Check the path, its permissions and the free space."
        failure = FileError("system_error", error.filename or "deepresearch", None, problem)
    show_error(failure, as_json="--json" in arguments)
    return failure.exit_status


def _what_was_meant(word: str) -> str:
    if word.lstrip("/").startswith("research"):
        return " Slash commands are typed in Claude Code or Copilot. In a terminal, use `new` and `run`."
    return did_you_mean(word, [*_FILE_OF_COMMAND, "--version"])


def _prepare(command: Any, ctx: Any) -> None:
    """Give a command and its subcommands what all commands have in common."""
    command.format_help = write_help
    add_run_option(command)
    if ctx:
        _avoid_pydantic(command, ctx)
    for subcommand in getattr(command, "commands", {}).values():
        _prepare(subcommand, ctx)


def _avoid_pydantic(command: Any, ctx: Any) -> None:
    """Typer loads pydantic even to convert text to text, which makes a short command half as slow again."""
    for parameter in command.get_params(ctx):
        # These are Typer's internals. A version without them is only slower.
        if hasattr(parameter, "get_runtime_param") and hasattr(parameter, "type_descriptor"):
            converter = _PlainValueConverter(parameter)
            parameter.get_runtime_param = lambda converter=converter: converter


class _PlainValueConverter:
    """Passes on text and missing values as they are, and leaves every other value to Typer."""

    def __init__(self, parameter: Any) -> None:
        self.typer_converter = parameter.get_runtime_param
        self.annotation = parameter.type_descriptor.annotation
        self.takes_many = parameter.multiple or parameter.nargs == -1

    def coerce(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        if value is None:
            return () if self.takes_many else None
        if self.annotation is str and isinstance(value, str):
            return value
        if self.annotation == list[str] and isinstance(value, list | tuple):
            return list(value)
        return self.typer_converter().coerce(value, *args, **kwargs)
