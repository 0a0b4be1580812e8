"""Setting a project up: `install`, `doctor` and `uninstall`."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deepresearch.base.errors import DeepResearchError
from deepresearch.base.settings import load_settings
from deepresearch.base.text import counted
from deepresearch.cli.options import AsJson
from deepresearch.cli.output import finding_line, findings_total, show, show_findings, warn, warn_of
from deepresearch.runs.run import project_of

if TYPE_CHECKING:
    from deepresearch.install.apply import InstallChanges

app = typer.Typer()

Targets = Annotated[
    list[str] | None,
    typer.Option(
        "--target", metavar="HOST", help="claude, copilot, pi, opencode, codex or all. May be repeated."
    ),
]


@app.command()
def install(
    target: Targets = None,
    allow_only: Annotated[
        bool, typer.Option("--allow-only", help="Add only the allow rules, beside a plugin or APM install.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Set this project up for Claude Code, Copilot, Pi, OpenCode or Codex.

    It writes the skills, the agents, the MCP server's entry and the rules that allow its tools. Without
    --target it does so for the hosts that it finds, or else for claude and copilot.

    It never overwrites a file of your own, and names each one that it skips. It ends with what `doctor`
    finds. Run it again after an upgrade.

    In a terminal it offers to save a contact, which Wikipedia and the SEC want from a program.

    Example: deepresearch install --target claude
    """
    from deepresearch.install import apply

    changes = apply.install(project_of(Path.cwd()), target or (), allow_only=allow_only)
    _show_changes(changes, "Installed", [] if as_json else _verdict(changes, allow_only), as_json)
    if not as_json and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
        try:
            _offer_contact()
        except DeepResearchError as error:
            # The install itself has worked.
            warn(f"No contact was saved. {error.message}")


@app.command()
def doctor(
    probe: Annotated[
        bool, typer.Option("--probe", help="Also send one small search to each provider in use.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Say what is missing and how to fix it.

    An error in its list is something that will stop a run.

    Example: deepresearch doctor --probe
    """
    from deepresearch.install.doctor import diagnose

    show_findings(diagnose(project_of(Path.cwd()), load_settings(), probe=probe), as_json)


@app.command()
def uninstall(target: Targets = None, as_json: AsJson = False) -> None:
    """Remove what `install` wrote. Your research, your own files and those that you edited stay.

    Example: deepresearch uninstall --target copilot
    """
    from deepresearch.install import apply

    _show_changes(apply.uninstall(project_of(Path.cwd()), target or ()), "Uninstalled", [], as_json)


def _verdict(changes: InstallChanges, allow_only: bool) -> list[str]:
    """Return what `doctor` finds wrong, and what to type next."""
    from deepresearch.hosts.table import HOSTS
    from deepresearch.install.doctor import diagnose

    try:
        findings = diagnose(changes.project, load_settings())
    except DeepResearchError as error:
        return [f"`doctor` could not run. {error.message}"]
    lines = [finding_line(finding) for finding in findings if finding.severity != "info"]
    lines.append(f"`doctor` finds {findings_total(findings)}")
    if any(finding.severity == "error" for finding in findings):
        lines.append("Fix the errors first, since they will stop a run.")
    start = "Restart" if allow_only else "Start"
    for host in (HOSTS[name] for name in changes.targets):
        lines.append(f"{start} {host.title} there, trust the folder, and type {host.first_command} TOPIC.")
    return lines


def _show_changes(changes: InstallChanges, action: str, next_steps: list[str], as_json: bool) -> None:
    warn_of(changes.findings)
    outcome = f"wrote {counted(len(changes.written), 'file')}, removed {len(changes.removed)}"
    if not changes.written and not changes.removed:
        outcome = "nothing changed"
    lines = [f"{action} for {', '.join(changes.targets)} in {changes.project}: {outcome}."]
    if not changes.targets and not changes.removed:
        lines = [f"`install` wrote nothing to remove in {changes.project}."]
    if changes.findings:
        lines.append(f"Skipped: {', '.join(dict.fromkeys(finding.file for finding in changes.findings))}")
    show(changes, "\n".join(lines + next_steps), as_json)


def _offer_contact() -> None:
    from deepresearch.base.urls import is_web_url
    from deepresearch.web.http import fits_header

    settings = load_settings()
    if settings.text("contact") or not settings.switch("web", True):
        return
    print("\nWikipedia and the SEC turn away a program that gives no contact.")
    print("One that you give here goes to every site and service that is asked, in the User-Agent.")
    while True:
        try:
            contact = input("Your email address or URL, or Enter to skip: ").strip()
        except (EOFError, KeyboardInterrupt):
            print()
            return
        if not contact:
            return
        if fits_header(contact) and (re.search(r"\S@\S+\.\S", contact) or is_web_url(contact)):
            break
        warn("Write it like you@acme.example or https://acme.example/, in ASCII.")
    from deepresearch.formats.yaml_edit import save_setting

    save_setting("contact", contact, settings)
    print(f"Saved as `contact` in {settings.config_file}.")
