import json
import subprocess
import sys

import pytest
import yaml

from deepresearch.base.errors import FileError
from deepresearch.formats import yaml_file
from support.cli import COMMAND
from support.folders import FIELDS, OUTLINE, write_folder


@pytest.fixture(params=["fastest", "pure"])
def either_parser(request, monkeypatch):
    if request.param == "pure":
        monkeypatch.setattr(yaml_file, "LOADER", yaml.BaseLoader)


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        ("    description: One of: a, b", 'contains ": "'),
        ("    description: @acme on social media", "can't start with @"),
        ("    description: **bold**", "can't start with"),
        ('    description: "Acme" the database', "follows a closing quote"),
        ('    description: "Acme', "left open"),
        ('    description: "C:\\Users\\x"', "single quotes"),
        ("    aliases: [is it?, ?, `b`]", "inside the brackets"),
        ("    aliases: [a, b", "Close the bracket"),
        ("\tdescription: x", "not tabs"),
        ("    description:x", "a space after the key"),
        ("   description: x", "Line this up"),
        ("    description: \x1b[31m", "control code"),
        ("    description: *nowhere", "put it in quotes"),
        ("<<<<<<< ours\n=======\n>>>>>>> theirs", "conflict markers"),
    ],
)
def test_invalid_yaml_gets_its_line_and_likely_fix(mistake, fix, either_parser):
    run = write_folder(f"topic: T\nitems:\n  - name: Acme\n{mistake}\n  - name: Birch\n  - name: Cedar\n")
    with pytest.raises(FileError) as caught:
        _ = run.outline
    assert caught.value.finding.line == 4
    assert fix in caught.value.message


def test_document_marks_are_fine_and_a_second_document_is_not(either_parser):
    assert len(write_folder(f"---\n{OUTLINE}---\n").items) == 2
    with pytest.raises(FileError, match=r"outline\.yaml:6: A second"):
        _ = write_folder(f"{OUTLINE}---\nitems: [Cedar]\n").items


def bomb(first, width=9, height=11):
    levels = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * width)}]" for n in range(1, height + 1))
    return "\n".join([f"a0: &a0 {first}", *levels, f"items: *a{height}"])


PAST_LIMITS = {
    "brackets": ("outline", lambda: "items: " + "[" * 200_000 + "]" * 200_000, "too_deep"),
    "dashes": ("outline", lambda: "items:\n" + "- " * 200_000, "too_deep"),
    "aliases": ("outline", lambda: bomb("[x]"), "too_large"),
    "aliased text": ("outline", lambda: bomb("x" * 1_000_000), "too_large"),
    "alias chain": ("outline", lambda: bomb("x", width=1, height=900), "too_deep"),
    "alias loop": ("outline", lambda: "items: &a [*a]", "invalid_yaml"),
    "bytes": ("outline", lambda: "topic: " + "x" * 9_000_000, "too_large"),
    "items": ("outline", lambda: "items:\n" + "".join(f"- i{n}\n" for n in range(20_001)), "too_many_items"),
    "fields": ("fields", lambda: "fields:\n" + "".join(f"- f{n}\n" for n in range(1_001)), "too_many_fields"),
    "deep result": ("result", lambda: '{"price": ' + "[" * 200_000 + "]" * 200_000 + "}", "too_deep"),
    "wide result": ("result", lambda: '{"price": [' + "[]," * 1_000_000 + "1]}", "too_large"),
    "deep value": ("result", lambda: '{"format": 1, "id": "birch", "name": "Birch", "cells": {"price": '
                   '{"status": "uncertain", "value": ' + "[" * 300 + "]" * 300 + "}}}", "too_deep"),
}  # fmt: skip


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("case", PAST_LIMITS)
def test_a_file_past_a_limit_is_refused_within_a_cap_on_memory_and_time(case):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (500_000_000, 500_000_000))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    kind, make, code = PAST_LIMITS[case]
    files = {"outline": OUTLINE, "fields": FIELDS, "result": None, kind: make()}
    write_folder(files["outline"], files["fields"], {"birch.json": files["result"]})
    done = subprocess.run([*COMMAND, "validate", "--json"], capture_output=True, preexec_fn=cap)
    assert (done.returncode, done.stderr) == (1, b"")
    assert code in [finding["code"] for finding in json.loads(done.stdout)["findings"]]
