"""What research.py does once .venv is there: the example plan, or with no network a rehearsal."""

import argparse
import shutil
import sys
from pathlib import Path

from environment import REPO, call_through_signals

from deepresearch.base.errors import DeepResearchError, RequestFailed
from deepresearch.base.settings import load_settings
from deepresearch.base.text import counted
from deepresearch.hosts.choose import host_for_plan
from deepresearch.model.sites import repo_url
from deepresearch.report.table import build_table
from deepresearch.report.terminal import print_table
from deepresearch.report.write import write_report
from deepresearch.runner.launch import NoHost
from deepresearch.runs.progress import run_progress
from deepresearch.runs.run import Run
from deepresearch.tickets.estimate import estimate
from deepresearch.web.fetch import fetch_facts

PLAN = REPO / "examples/plans/http-clients"
REHEARSAL = Path("rehearsal/vector-databases")
RUN = [sys.executable, "-P", "-m", "deepresearch", "run"]


def main(arguments):
    if "--help" in arguments:
        return call_through_signals([*RUN, "--help"])
    settings, folder = load_settings(), Path("research", PLAN.name)
    if not (folder / "outline.yaml").exists():
        if reason := why_offline(settings):
            return rehearse(reason)
        shutil.copytree(PLAN, folder, dirs_exist_ok=True)
    run = Run(folder)
    options = read_options(arguments)
    host = host_for_plan(run, options.host, options.model, options.url, options.context, settings)
    if not isinstance(host, NoHost) and not may_spend(run, host, options.depth, settings):
        host = NoHost("Run this again, and answer y.")
    if isinstance(host, NoHost):
        say_what_an_agent_would_add(run, host.reason)
        facts = [f"--field={field.name}" for field in run.fields if field.fact]
        arguments = [*arguments, "--host=none", *facts]
    status = call_through_signals([*RUN, folder, *arguments])
    if status != 2:
        write_page(Run(folder))
    return status


def why_offline(settings):
    """Return why neither of the two services that the plan needs can be reached, or None."""
    item, message = Run(PLAN).items[0], None
    for address in (repo_url(item.repo), item.package):
        try:
            fetch_facts(address, settings)
        except RequestFailed as failure:
            if failure.code != "unreachable":
                return None
            message = failure.message
        else:
            return None
    return message


def rehearse(reason):
    print(f"There seems to be no network. {reason}\n")
    print("So this is a rehearsal: the vendors are invented, their sites are served from this machine, and")
    print("the agents follow a script. The budgets, the check of each quote and the report are real.\n")
    sys.stdout.flush()
    status = call_through_signals(
        [sys.executable, REPO / "examples/invented/build.py", "--rehearse", REHEARSAL.parent]
    )
    if not status:
        print_table(build_table(Run(REHEARSAL)))
        write_page(Run(REHEARSAL))
        print("That was a rehearsal. With a network, this command compares five real libraries.")
    return status


def read_options(arguments):
    """Return the options of `run` that decide which host it uses, and what that may spend."""
    parser = argparse.ArgumentParser(allow_abbrev=False, add_help=False)
    for flag in ("--host", "--model", "--url", "--depth"):
        parser.add_argument(flag)
    parser.add_argument("--context", type=int)
    return parser.parse_known_args(arguments)[0]


def may_spend(run, host, depth, settings):
    items = [progress for progress in run_progress(run) if progress.open_fields]
    if not items or not (sys.stdin.isatty() and sys.stdout.isatty()):
        return True
    print(f"Found {host.title}. It would start {counted(len(items), 'agent')}, which spend its tokens.")
    print(estimate(run, depth, settings).text.splitlines()[0])
    print("Without them, only the columns that need no model are filled.")
    try:
        return input("Start the agents? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def say_what_an_agent_would_add(run, how_to_get_one):
    still_open = {name for progress in run_progress(run) for name in progress.open_fields}
    if fields := [field for field in run.fields if field.name in still_open and not field.fact]:
        print("An agent would add:")
        for field in fields:
            print(f"  {field.name}: {field.description}")
        print(f"{how_to_get_one}\n")
    print("Looking up the columns that need no model, on GitHub and ecosyste.ms.", flush=True)


def write_page(run):
    path = write_report(run, "html")
    print(f"The report, with the quote behind each cell: {path.resolve()}")


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except DeepResearchError as error:
        print(error.message, file=sys.stderr)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        sys.exit(130)
