import pytest

from deepresearch.model.cell import Cell
from deepresearch.report.ranking import criteria_findings
from deepresearch.report.table import build_table
from report.samples import FIELDS, answered, disputed, judged, money, record, vendors
from support.plans import write_run


def outcome(condition, cell, kind="must"):
    run = write_run(fields=FIELDS, criteria={kind: [condition]})
    assert criteria_findings(run) == []
    record(run, "Acme", **{next(f["name"] for f in FIELDS if condition.startswith(f["name"])): cell})
    return build_table(run).ranking[0].outcome


@pytest.mark.parametrize(
    ("condition", "value", "expected"),
    [
        ("price <= 30 USD per month", money(30), "pass"),
        ("price<=30 USD/month", money(30.5), "fail"),
        ("price ≤ $30/month", money(5), "pass"),
        ("price <= 30 USD per month", money(500, "EUR"), "unknown"),
        ("price <= 30 USD per month", money(1, per="year"), "unknown"),
        ("price <= 30 USD", money(1), "unknown"),
        ("price <= 30 USD per month", {"amount": 0, "currency": "USD"}, "pass"),
        ("price <= 30 USD per month", {"amount": 5, "currency": "USD"}, "unknown"),
        ("memory in 1,000, 16", 1000, "pass"),
        ("memory in 1,000, 16", 1, "fail"),
        ("memory in 8,16", 16, "pass"),
        ('overview = "MIT or later"', "MIT or later", "pass"),
        ('overview in "Acme, Inc.", Bolt', "Acme, Inc.", "pass"),
        ("licence in MIT, Apache-2.0", "Apache-2.0", "pass"),
        ("licence in [mit, Apache-2.0]", "other", "fail"),
        ("licence not in other", "MIT", "pass"),
        ("gpu = yes", True, "pass"),
        ("gpu is true", False, "fail"),
        ("indexes contains HNSW", ["IVF", "hnsw"], "pass"),
        ("indexes contains C", ["C++"], "fail"),
        ("indexes contains HNSW, IVF", ["HNSW"], "fail"),
        ("released >= 2025-01", "2025-01-01", "pass"),
        ("released >= 2025-01", "2025", "pass"),
        ("released >= 2025-06", "2025", "unknown"),
        ("released = 2025-06", "2025", "unknown"),
        ("released <= 2025", "2025-12-31", "pass"),
        ("released >= 2025-01", "2024-12", "fail"),
        ("version >= 3.10", "3.9", "fail"),
        ("version >= 3.10", "v3.10.0", "pass"),
        ("version >= 3.10", "3.10.0-rc1", "fail"),
        ("memory > 8 GB", 16, "pass"),
        ("memory > 8 GB", "unlimited", "pass"),
        ("memory <= 8 GB", "unlimited", "fail"),
        ("memory = unlimited", 16, "fail"),
        ("memory = unlimited", "unlimited", "pass"),
        ("memory >= 0", "none", "fail"),
        ("price <= 30 USD per month", "none", "fail"),
        ("price != none", money(5), "pass"),
        ("price = none", "none", "pass"),
        ("licence in MIT, Apache-2.0", "MIT AND Apache-2.0", "pass"),
        ("licence = MIT", "MIT AND other", "fail"),
        ("licence = MIT", "MIT OR other", "pass"),
        ("licence != other", "MIT AND other", "fail"),
        ("licence != other", "MIT OR other", "pass"),
        ("memory != 8", 8.0, "fail"),
        ("overview contains hosted store", "A hosted store.", "pass"),
    ],
)
def test_conditions_follow_the_type_of_their_field(condition, value, expected):
    assert outcome(condition, answered(value)) == expected


@pytest.mark.parametrize("kind", ["must", "avoid"])
@pytest.mark.parametrize(
    "cell",
    [
        Cell(status="open"),
        Cell(status="not_found", reason="searched"),
        Cell(status="uncertain", value=False),
        Cell(status="imported", value=True),
        disputed(True, False),
        judged(answered(False), "unsupported", "It says nothing of the kind"),
    ],
)
def test_an_unchecked_cell_is_unknown_and_never_a_failure(cell, kind):
    assert outcome("gpu = yes", cell, kind) == "unknown"


def test_an_option_to_avoid_is_escaped_only_by_a_choice():
    assert outcome("licence = other", answered("MIT AND other"), "avoid") == "fail"
    assert outcome("licence = other", answered("MIT OR other"), "avoid") == "pass"


def test_an_outdated_cell_is_unknown():
    vendors()
    run = write_run(fields=[{**FIELDS[2], "description": "Needs a GPU"}], criteria={"must": ["gpu = no"]})
    assert build_table(run).ranking[0].outcome == "unknown"


def test_items_are_ranked_with_their_deciding_cells(cli):
    vendors(criteria={"must": ["price <= 200 USD per month"], "avoid": ["gpu = yes"], "nice": ["memory < 8"]})
    ranking = cli.json("report", "--format", "json")["ranking"]
    assert [(ranked["name"], ranked["outcome"]) for ranked in ranking] == [
        ("Bolt", "unknown"),
        ("Cirrus", "unknown"),
        ("Acme", "fail"),
    ]
    text = cli("report", "--output", "-").out
    assert "fail: [yes](#acme--gpu)" in text
    assert "EUR per month can't be compared with USD per month" in text


@pytest.mark.parametrize(
    "condition",
    [
        "cheap",
        "prize < 3 USD",
        "price <=",
        "price < lots",
        "price < 30",
        "gpu > yes",
        "licence = GPL",
        "memory > 8 TB",
        "overview = MIT or BSD",
        "indexes contains HNSW and IVF",
        "indexes contains",
    ],
)
def test_a_bad_condition_is_a_finding_with_its_line_and_passes_nobody(cli, condition):
    run = vendors(criteria={"must": [condition]})
    [finding] = criteria_findings(run)
    assert (finding.severity, finding.code) == ("error", "bad_criterion")
    assert condition in (run.folder / "outline.yaml").read_text("utf-8").splitlines()[finding.line - 1]
    reply = cli("report", "--format", "json", "--json")
    assert {ranked["outcome"] for ranked in reply.json["ranking"]} == {"unknown"}
    assert f"outline.yaml:{finding.line}" in reply.err
