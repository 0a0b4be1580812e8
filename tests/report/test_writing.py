import os
import shutil
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pytest

from deepresearch.model.cell import Cell
from deepresearch.report.table import build_table, data_digest
from deepresearch.report.write import FORMATS, read_stamp, write_report
from deepresearch.runs.ledger import FetchFailed, Search, Usage
from deepresearch.runs.run import Run, write_page
from report.samples import FIELDS, answered, judged, log, money, record, vendors
from support.cli import process
from support.folders import write_folder
from support.plans import write_run


def report_is_current(run):
    stamp = read_stamp(run.folder / "report.md")
    return bool(stamp) and stamp.data == data_digest(build_table(run))


def test_the_command_writes_report_md_and_indexes_the_run(cli):
    run = vendors()
    assert cli.json("report")["file"] == str(run.folder / "report.md")
    assert report_is_current(run)
    assert "demo" in Path("research/INDEX.md").read_text("utf-8")


def test_printing_changes_no_file(cli, project):
    vendors()
    before = sorted(project.rglob("*"))
    assert cli("report", "--output", "-").out.startswith("# Vector databases")
    assert cli.json("report", "--output", "-")["text"].startswith("# Vector databases")
    assert cli("report", "--format", "json", "--output", "-").json == cli.json("report", "--format", "json")
    assert sorted(project.rglob("*")) == before


def test_json_has_every_field_of_every_item(cli):
    vendors()
    data = cli.json("report", "--format", "json")
    names = [field["name"] for field in FIELDS]
    assert [field["name"] for field in data["fields"]] == names
    assert [list(item["cells"]) for item in data["items"]] == [names] * 3
    price, gpu = data["items"][0]["cells"]["price"], data["items"][2]["cells"]["gpu"]
    assert (price["status"], price["value"]) == ("answered", money(25))
    assert price["evidence"][0]["context"] == "Starter costs $25 a month, billed yearly."
    assert (gpu["status"], gpu["value"], gpu["evidence"]) == ("open", None, [])


def test_the_format_follows_the_output_and_a_wrong_one_is_named(cli):
    vendors()
    assert cli.json("report", "--output", "out/table.HTML")["format"] == "html"
    assert Path("out/table.HTML").read_text("utf-8").startswith("<!doctype html>")
    assert cli.json("report", "--format", "pdf", status=2)["error"]["code"] == "unknown_format"
    assert "is a folder" in cli.json("report", "--output", "out", status=2)["error"]["message"]


@pytest.mark.skipif(os.name == "nt", reason="needs named pipes and links")
def test_a_pipe_or_a_link_is_written_through_and_not_replaced(cli):
    write_run()
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        cli.json("report", "--output", "pipe")
        assert pipe.read().startswith(b"# Vector databases")
    Path("link.md").symlink_to("real.md")
    cli.json("report", "--output", "link.md")
    assert Path("real.md").read_text("utf-8").startswith("# Vector databases")


@pytest.mark.parametrize("format", FORMATS)
def test_the_same_data_gives_the_same_bytes_elsewhere(format):
    run = vendors(criteria={"must": ["gpu = yes"]})
    (run.folder / "results" / "cirrus.json").write_text("{", "utf-8")
    copy = shutil.copytree(run.folder, Path("elsewhere", "demo"))
    assert process("report", copy, "--format", format).status == 0
    assert write_report(Run(run.folder), format).read_bytes() == (copy / f"report.{format}").read_bytes()


@pytest.mark.parametrize("format", ["md", "html", "json"])
def test_bad_and_stray_files_are_named_while_the_rest_renders(cli, format):
    run = vendors()
    (run.folder / "results" / "bolt.json").write_text('{"format": 1, "cel', "utf-8")
    (run.folder / "results" / "zeppelin.json").write_text('{"price": 1}', "utf-8")
    outcome = cli("report", "--format", format, "--output", "-")
    assert outcome.status == 0
    for name in ("bolt.json", "zeppelin.json"):
        assert f"results/{name}" in outcome.out
        assert name in outcome.err
    assert "matches no single item" in outcome.out
    assert "$25/month" in outcome.out or "25 USD per month" in outcome.out


def test_a_report_by_someone_else_is_kept(cli):
    run = vendors()
    path = run.folder / "report.md"
    path.write_text("# Mine", "utf-8")
    assert report_is_current(run) is False
    assert "report.backup.md" in cli("report").err
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert cli.json("report")["backup"] is None
    path.write_bytes(path.read_bytes() + b"My own remark")
    cli("report")
    assert (run.folder / "report.backup.md").read_text("utf-8") == "# Mine"
    assert (run.folder / "report.backup-2.md").read_text("utf-8").endswith("My own remark")


CHANGES = {
    "value": lambda run: record(run, "Cirrus", gpu=answered(True)),
    "quote": lambda run: record(run, "Acme", version=answered("3.10", "Get 3.10")),
    "verdict": lambda run: record(
        run, "Acme", gpu=judged(answered(True, "Runs on GPUs"), "unsupported", "No")
    ),
    "gap": lambda run: record(run, "Bolt", indexes=Cell(status="not_found", reason="searched")),
    "unreachable page": lambda run: log(run, "Acme", FetchFailed("https://acme.example/x", "gone", "404")),
    "summary": lambda run: (run.folder / "summary.md").write_text("Acme wins.", "utf-8"),
    "plan": lambda run: write_run(items=["Acme", "Bolt", "Cirrus", "Delta"], fields=FIELDS),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_report_is_behind_once_its_data_changes(change):
    run = vendors()
    write_report(run)
    CHANGES[change](run)
    assert report_is_current(Run(run.folder)) is False


def test_a_report_stays_current_through_what_it_does_not_show(cli):
    run = vendors()
    (run.folder / "summary.md").write_text("Acme\nwins.\n", "utf-8")
    write_page(run, "Starter costs $25 a month")
    cli("report", "--columns", "gpu")
    shutil.rmtree(run.folder / "pages")
    log(run, "Acme", Search(1, "acme price"), Usage("claude", 3.0))
    for path in run.folder.rglob("*.*"):
        if path.is_file():
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n").replace(b"## Gaps", b"## Holes"))
    assert report_is_current(Run(run.folder))


@pytest.mark.parametrize("format", ["md", "html", "json"])
@pytest.mark.parametrize(
    "gap", [Cell(status="not_found", reason="searched"), Cell(status="not_applicable", note="Gone")]
)
def test_a_gap_shows_the_value_that_it_replaced(cli, format, gap):
    run = write_folder(results={"birch.json": {"name": "Birch", "licence": "Zlib, probably"}})
    record(run, "Birch", licence=gap)
    assert "Zlib, probably" in cli("report", "--format", format, "--output", "-").out


def test_an_earlier_value_says_that_it_was_rejected(cli):
    run = vendors()
    record(run, "Cirrus", version=judged(answered("7.7"), "unsupported", "No"))
    record(run, "Cirrus", version=Cell(status="not_found", reason="searched"))
    assert "Earlier value: 7.7 (answered, rejected)" in cli("report", "--output", "-").out


@pytest.mark.parametrize("place", [("Bolt", "indexes"), ("Cirrus", "indexes")])
def test_an_undone_correction_leaves_the_report_as_it_was(cli, place):
    vendors()
    before = cli("report", "--output", "-").out
    cli.json("set", *place, "flat", "--why", "A typo")
    cli.json("set", *place, "--undo")
    assert cli("report", "--output", "-").out == before


def test_a_dropped_field_leaves_the_report_and_comes_back_with_its_field(cli):
    fields = vendors().folder / "fields.yaml"
    plan, before = fields.read_bytes(), cli("report", "--output", "-").out
    cli.json("drop", "field", "indexes")
    assert "HNSW" not in cli("report", "--output", "-").out
    fields.write_bytes(plan)
    assert cli("report", "--output", "-").out == before


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_is_written_when_a_result_file_is_damaged(format):
    run = vendors()
    run.path("results/bolt.json").write_text("{", "utf-8")
    content = write_report(Run(run.folder), format).read_bytes()
    if format == "xlsx":
        with ZipFile(BytesIO(content)) as book:
            content = b"".join(map(book.read, book.namelist()))
    assert format == "csv" or b"results/bolt.json" in content
    assert (b"its result file can't be read" if format == "json" else b"unreadable") in content
