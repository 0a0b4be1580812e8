"""Showing plans: `list` and `plan`."""

from __future__ import annotations

import dataclasses
from typing import Annotated

import typer

from deepresearch.base.errors import DeepResearchError, FileError
from deepresearch.base.settings import load_settings
from deepresearch.base.text import one_line
from deepresearch.cli.options import AsJson, Root, RunArgument, runs_in
from deepresearch.cli.output import error_data, show, show_warning, warn_of
from deepresearch.model.plan import Field, Item, Limits, limits_for, model_on
from deepresearch.runs.run import Run, find_run
from deepresearch.runs.size import plan_size, planned_columns

app = typer.Typer()

_LONG_LIST = 15


@app.command("list")
def list_runs(root: Root = None, as_json: AsJson = False) -> None:
    """List the runs, each with its topic, size and status.

    Example: deepresearch list
    """
    from deepresearch.learn.overview import overview

    rows, lines = [], []
    for run in runs_in(root, load_settings()):
        row: dict[str, object] = {"name": run.name, "folder": run.folder}
        try:
            summary = overview(run)
            size = {key: getattr(summary.size, key) for key in ("items", "fields", "cells")}
            rows.append(row | {"topic": run.outline.topic, **size, "status": summary.status})
            topic = one_line(run.outline.topic, 80)
            lines.append((run.name, summary.status, f"{summary.size.shape}  {topic}"))
        except DeepResearchError as error:
            rows.append(row | {"status": "unreadable", "error": error_data(error)})
            lines.append((run.name, "unreadable", error.message))
    width = max((len(name) for name, _, _ in lines), default=0)
    text = "\n".join(f"{name:{width}}  {status:11}  {rest}" for name, status, rest in lines)
    show({"runs": rows}, text or 'No runs yet. Start one with `deepresearch new "TOPIC"`.', as_json)


@app.command()
def plan(
    run_name: RunArgument = None,
    depth: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="Show what it could spend at this depth.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a run's items, fields and criteria, and what it is likely to cost.

    Example: deepresearch plan vector-databases
    """
    from deepresearch.hosts.table import host_around
    from deepresearch.tickets.estimate import estimate

    settings = load_settings()
    run = find_run(run_name, settings)
    limits = limits_for(run.outline.execution, depth)
    cost, advice = estimate(run, depth, settings), _advice(run)
    overview = _plan_text(run, limits, host_around(settings.environ))
    text = "\n".join([overview, *([cost.text] if plan_size(run).cells else []), *advice])
    show({**plan_data(run, limits), "estimate": cost, "advice": advice}, text, as_json)
    _warn_about_plan(run, limits)


def add_command(run: Run, kind: str) -> str:
    return run.command(f"add {kind} NAME --run")


def entry_data(entry: Item | Field) -> dict[str, object]:
    data = {key.name: getattr(entry, key.name) for key in dataclasses.fields(entry) if key.name != "line"}
    if isinstance(entry, Field):
        data["from"] = data.pop("fact")
    return data


def plan_data(run: Run, limits: Limits) -> dict[str, object]:
    size = plan_size(run, limits)
    return {
        "run": run.name,
        "folder": run.folder,
        "topic": run.outline.topic,
        "purpose": run.outline.purpose,
        "parent": run.outline.parent,
        "items": [entry_data(item) for item in run.items],
        "fields": [entry_data(field) for field in planned_columns(run)],
        "criteria": _criteria(run),
        "execution": dataclasses.asdict(run.outline.execution),
        "limits": limits,
        "cells": size.cells,
        "searches": size.searches,
        "fetches": size.fetches,
        "warnings": size.warnings,
    }


def _plan_text(run: Run, limits: Limits, host: str) -> str:
    outline, execution = run.outline, run.outline.execution
    lines = [f"{outline.topic} ({run.name})"]
    if outline.purpose.strip():
        lines.append(one_line(outline.purpose, 300))
    lines += ["", "Items"]
    lines += [
        _entry_line(item.name, item.description, item.url, item.repo, item.package) for item in run.items
    ]
    category = None
    for field in planned_columns(run):
        if field.category != category:
            category = field.category
            lines += ["", f"Fields: {category}" if category else "Fields"]
        lines.append(_entry_line(f"{field.name} ({_field_rules(field)})", field.description))
    if criteria := [(kind, text) for kind, texts in _criteria(run).items() for text in texts]:
        lines += ["", "Criteria", *(_entry_line(f"{kind}:", text) for kind, text in criteria)]
    roles = vars(execution.models).items()
    models = ", ".join(f"{role}: {model}" for role, model in roles if model_on(host, model))
    screening = "must-haves come first, and an item that fails one gets no more work"
    if execution.find:
        screening += f"; it stops once {execution.find} have passed"
    settings = {
        "Depth": f"{limits.depth} (searches {limits.searches}, fetches {limits.fetches} for each item)",
        "Agents": f"{execution.batch_size} at once, items for each: {execution.items_per_agent}",
        "Models": models and f"{models} (any other role has the host's own)",
        "Review": "a second reader checks each cell" if execution.review else "",
        "Screening": screening if outline.is_screened else "",
        "Modules": ", ".join(execution.modules),
        "Time range": execution.time_range,
    }
    lines += ["", *(f"{name}: {value}" for name, value in settings.items() if value)]
    return "\n".join([*lines, "", plan_size(run, limits).sentence])


def _criteria(run: Run) -> dict[str, list[str]]:
    """Return the criteria in words, by their kind."""
    texts: dict[str, list[str]] = {"must": [], "avoid": [], "nice": [], "prefer": []}
    for criterion in run.outline.criteria:
        texts[criterion.kind].append(criterion.condition)
    for preference in run.outline.preferences:
        what = preference.condition or f"{preference.best} {preference.field_name}"
        texts["prefer"].append(f"{what} (weight {preference.weight:g})")
    return texts


def _advice(run: Run) -> list[str]:
    """Say what would make a long plan cheaper."""
    outline, advice = run.outline, []
    if (outline.execution.screen or outline.execution.find) and not outline.must_haves:
        advice.append("Screening does nothing until `criteria` has a condition under `must` or `avoid`.")
    if len(run.items) > _LONG_LIST:
        if not outline.is_screened:
            advice.append(
                "The list is long. With must-haves in `criteria`, `screen: true` under `execution` "
                "ends the work on each item that fails one."
            )
        command = run.command("run", "--max-cost", "5")
        advice.append(
            f"For a plan this large, `{command}` sends less than a session, within a cap in dollars."
        )
    return advice


def _entry_line(name: str, *details: str) -> str:
    return "  " + "  ".join([name, *(one_line(detail, 100) for detail in details if detail)])


def _field_rules(field: Field) -> str:
    rules = [f"{field.type} in {field.unit}" if field.unit else field.type]
    if field.options:
        rules.append(" | ".join(field.options))
    if field.fact:
        rules.append(f"looked up as {field.fact}, with no agent")
    if field.manual:
        rules.append("yours, never shown to an agent")
    if field.required:
        rules.append("required")
    if field.judgement:
        rules.append("judgement")
    if field.sources:
        rules.append(f"from {' or '.join(field.sources)}")
    return ", ".join(rules)


def _warn_about_plan(run: Run, limits: Limits) -> None:
    """Say now what `next` would say only after the plan was approved."""
    from deepresearch.tickets.issue import plan_warnings

    findings, warnings = list(run.outline.findings), []
    try:
        findings += run.field_set.findings
    except FileError as error:
        warnings.append(f"{error.message} Or use `{add_command(run, 'field')}`.")
    else:
        try:
            warnings += plan_warnings(run, limits)
        except DeepResearchError as error:  # Such as a module that is missing.
            warnings += [*plan_size(run, limits).warnings, error.message]
    if not run.items:
        warnings.append(f"There are no items yet. Add one with `{add_command(run, 'item')}`.")
    warn_of(findings)
    for warning in warnings:
        show_warning(warning)
