"""Printing results, warnings and errors, for people or as JSON."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import typer

from deepresearch.base.encoding import encoding_warnings
from deepresearch.base.errors import DeepResearchError, Finding, file_and_line
from deepresearch.base.text import counted, json_safe, printable


def show(data: object, text: str, as_json: bool) -> None:
    """Print a command's result. `data` may contain dataclasses, structs and paths."""
    if as_json:
        show_json(data)
    else:
        print(printable(text))


def show_json(data: object) -> None:
    import msgspec

    plain = msgspec.to_builtins(data, enc_hook=os.fspath)
    print(json_safe(json.dumps(plain, ensure_ascii=False)), flush=True)


def show_error(error: DeepResearchError, as_json: bool) -> None:
    if as_json:
        show_json({"error": error_data(error), **error.details()})
    else:
        warn(f"error: {error.message}")


def show_findings(findings: Sequence[Finding], as_json: bool) -> None:
    """Print findings as a command's result, and exit with status 1 if any is an error."""
    show({"findings": findings}, "\n".join([*map(finding_line, findings), findings_total(findings)]), as_json)
    if any(finding.severity == "error" for finding in findings):
        raise typer.Exit(1)


def findings_total(findings: Sequence[Finding]) -> str:
    errors = sum(finding.severity == "error" for finding in findings)
    warnings = sum(finding.severity == "warning" for finding in findings)
    return f"{counted(errors, 'error')}, {counted(warnings, 'warning')}."


def warn(message: str) -> None:
    print(printable(message), file=sys.stderr)


def show_warning(message: str) -> None:
    warn(f"warning: {message}")


def warn_of(findings: Iterable[Finding]) -> None:
    for finding in findings:
        warn(finding_line(finding))


@contextmanager
def showing_encoding_warnings() -> Iterator[None]:
    """Name on stderr each file that a command read and that was not UTF-8, even if the command fails."""
    with encoding_warnings() as warnings:
        try:
            yield
        finally:
            warn_of(warnings)


def error_data(error: DeepResearchError) -> dict[str, str]:
    return {"code": error.code, "message": error.message}


def finding_line(finding: Finding) -> str:
    place = file_and_line(finding.file, finding.line)
    return f"{place}: {finding.severity}: {finding.message} [{finding.code}]"
