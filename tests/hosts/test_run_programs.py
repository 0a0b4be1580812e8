"""`run` on stand-ins for a host's program, which misbehave."""

import json
import sys

import pytest

from support.researcher import Shop, error_of, events_of

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
RECORD = json.dumps({"cells": {"price": {"status": "not_applicable", "note": "It is not for sale."}}})
TOKENS = {"input_tokens": 100, "output_tokens": 10}


@pytest.fixture
def run_on(cli, site, tmp_path, monkeypatch):
    """Run with a `claude` that may record its cell, prints what it is given, and exits."""

    def run_on(out="", err="", status=0, records=True, flags=()):
        folder = tmp_path / "bin"
        folder.mkdir()
        for name, text in {"out": out, "err": err, "cells": RECORD}.items():
            (folder / name).write_text(text, "utf-8")
        record = f'"{sys.executable}" -m deepresearch item record "$ticket" < cells > /dev/null'
        lines = ["#!/bin/sh", f'cd "{folder}"', "ticket=$(grep -oE 'dr_[A-Za-z0-9]{16}')"]
        lines += [record if records else "", "cat out", "cat err >&2", f"exit {status}"]
        (folder / "claude").write_text("\n".join(lines), "utf-8")
        (folder / "claude").chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}:/usr/bin:/bin")
        Shop(site).plan("Acme")
        return cli("run", "--host", "claude", "--json", *flags)

    return run_on


def result(**keys):
    return json.dumps({"type": "result", "subtype": "success", "usage": TOKENS, **keys})


def test_work_on_disk_counts_whatever_the_exit_status_and_the_noise(cli, run_on):
    noise = ["\x00\x1b[2J", "[]", '{"type": 3}', '{"a":' * 100_000, "x" * 1_000_000]
    outcome = run_on("\n".join([*noise, result(total_cost_usd=2)]), status=1)
    assert outcome.status == 0 and len(events_of(outcome, "launch")) == 1
    usage = cli.json("status")["items"][0]["usage"]
    assert (usage["input_tokens"], usage["output_tokens"], usage["cost_usd"]) == (100, 10, 2)
    assert cli("check").status == 0


def test_the_model_that_was_asked_for_is_noted_where_the_host_names_none(run_on):
    outcome = run_on(result(total_cost_usd=2), flags=("--model", "small"))
    assert events_of(outcome, "end")[0]["usage"]["model"] == "small"


@pytest.mark.parametrize("cost", ["0.5", float("nan"), -1, None, 0])
def test_a_cost_that_is_no_amount_is_unknown(run_on, cost):
    totals = events_of(run_on(result(total_cost_usd=cost)), "finish")[0]["totals"]
    assert (totals["cells_done"], totals["tokens"], totals["cost_usd"]) == (1, 110, None)


@pytest.mark.parametrize(
    "how",
    [
        {"out": "\x1b[31mNo\x1b[0m quota\n", "status": 1},
        {"out": result(result="No quota", is_error=True)},
        {"out": result(result="No quota")},
        {"err": "No quota\n"},
        {"err": "Error: No quota\n" + "    at send (cli.js:1)\n" * 9 + "\nNode.js v22\n", "status": 1},
    ],
)
def test_the_cause_is_named_wherever_the_host_says_it(cli, run_on, how):
    error = error_of(run_on(records=False, **how))
    assert error["code"] == "agents_failing" and "No quota" in error["message"]
    assert cli.json("status")["cells"]["open"] == 1
