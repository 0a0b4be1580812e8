import csv
import io
import random

import pytest
from msgspec import structs
from openpyxl import load_workbook

from deepresearch.model.cell import Cell, Doubt
from deepresearch.report.decision import headline
from deepresearch.report.table import build_table
from deepresearch.report.write import render
from report.samples import FIELDS, answered, judged, money, record
from support.plans import write_run

CHEAP = {"field": "price", "best": "low", "weight": 3}
GPU = {"if": "gpu = yes", "weight": 2}


def compared(criteria, **items):
    """Each item maps its fields to values or to cells."""
    run = write_run(items=list(items), fields=FIELDS, criteria=criteria)
    for name, cells in items.items():
        record(
            run, name, **{key: one if isinstance(one, Cell) else answered(one) for key, one in cells.items()}
        )
    return build_table(run)


def scores(table):
    return [(item.row.label, item.rank_text, item.score_text) for item in table.ranking]


def decisive(table):
    return {(cell.row.label, cell.entry.field.name) for cell in table.decisive}


def confirmed(value):
    return judged(answered(value), "supported", "It says so.")


def test_a_score_is_a_weighted_mean_and_an_unknown_cell_gives_a_range():
    table = compared(
        {"prefer": [CHEAP, GPU]},
        Dear={"price": money(50), "gpu": True},
        Middle={"price": money(20), "gpu": True},
        Unknown={"gpu": True},
        Cheap={"price": money(10), "gpu": False},
    )
    assert scores(table) == [
        ("Middle", "1", "85"),
        ("Unknown", "2", "40 to 100"),
        ("Cheap", "3", "60"),
        ("Dear", "4", "40"),
    ]


def test_ties_share_a_rank_with_or_without_preferences():
    items = {"Last": {"gpu": False}, "B": {"gpu": True}, "A": {"gpu": True}}
    for criteria in ({"prefer": [GPU]}, {"nice": ["gpu = yes"]}, {"must": ["gpu = yes"]}):
        ranking = compared(criteria, **items).ranking
        assert [(item.row.label, item.rank) for item in ranking] == [("B", 1), ("A", 1), ("Last", 3)]
        assert headline(ranking).startswith("B, A tie for first place")


def test_an_item_that_fails_comes_last_and_does_not_stretch_the_scale():
    table = compared(
        {"must": ["gpu = yes"], "prefer": [CHEAP]},
        Out={"price": money(1), "gpu": False},
        Far={"price": money(9000), "gpu": False},
        A={"price": money(20), "gpu": True},
        B={"price": money(10), "gpu": True},
    )
    assert scores(table) == [("B", "1", "100"), ("A", "2", "0"), ("Out", "3", "100"), ("Far", "4", "0")]


@pytest.mark.parametrize(
    ("field", "best", "values", "expected"),
    [
        ("memory", "high", ["unlimited", 30, 10, "none"], ["100", "50", "0", "0"]),
        ("memory", "low", ["unlimited", 0], ["0", "100"]),
        ("memory", "high", [4, 4], ["100", "100"]),
        ("version", "high", ["3.10", "3.9", "3.10-rc1"], ["100", "0", "50"]),
        ("released", "high", ["2024-07-01", "2024", "2026-01"], ["0", "0", "100"]),
        ("gpu", "low", [True, False], ["0", "100"]),
        ("price", "low", [money(10), money(30), money(240, per="year")], ["100", "0", "50"]),
        (
            "price",
            "low",
            [money(10), money(20), money(1, "EUR"), money(0, "EUR")],
            ["50", "0", "0 to 100", "100"],
        ),
        ("price", "low", [money(10), money(20), money(5, per="user/month")], ["100", "0", "0 to 100"]),
        (
            "price",
            "low",
            [money(n, per=f"{size} tokens") for n, size in [(1, "1M"), (3, "1M"), (0.002, "1K")]],
            ["100", "0", "50"],
        ),
    ],
)
def test_each_type_is_scaled_from_its_worst_value_to_its_best(field, best, values, expected):
    items = {f"Item{at}": {field: value} for at, value in enumerate(values)}
    ranked = sorted(scores(compared({"prefer": [{"field": field, "best": best}]}, **items)))
    assert [score for _, _, score in ranked] == expected


def test_a_doubted_cell_is_unknown_until_a_reader_confirms_it():
    doubted = structs.replace(answered(True), doubts=(Doubt("negated", "The quote says not."),))
    table = compared(
        {"prefer": [GPU]}, Doubted={"gpu": doubted}, Read={"gpu": judged(doubted, "supported", "Yes.")}
    )
    assert scores(table) == [("Read", "1", "100"), ("Doubted", "2", "0 to 100")]


def test_only_cells_that_could_change_the_winner_are_named():
    table = compared(
        {"must": ["licence = MIT"], "prefer": [CHEAP, GPU]},
        Leader={"price": confirmed(money(20)), "gpu": confirmed(True), "licence": "MIT"},
        Rival={"gpu": confirmed(True), "licence": confirmed("MIT")},
        Hopeless={"price": confirmed(money(50)), "licence": "MIT"},
        Cheap={"price": confirmed(money(10)), "gpu": confirmed(False), "licence": confirmed("MIT")},
        Out={"licence": confirmed("other")},
    )
    assert decisive(table) == {("Rival", "price"), ("Leader", "licence")}


def test_unknown_cells_that_matter_only_together_are_all_named():
    table = compared(
        {"must": ["gpu = yes", "licence = MIT"], "nice": ["memory > 1"]},
        Leader={"gpu": confirmed(True), "licence": confirmed("MIT"), "memory": confirmed(1)},
        Blank={},
    )
    assert decisive(table) == {("Blank", "gpu"), ("Blank", "licence"), ("Blank", "memory")}


def test_the_only_known_value_may_yet_be_beaten():
    table = compared(
        {"prefer": [CHEAP, GPU]},
        Known={"price": confirmed(money(20)), "gpu": confirmed(True)},
        Other={"gpu": confirmed(False)},
    )
    assert decisive(table) == {("Other", "price")}


def test_filling_in_the_cells_that_are_not_named_never_changes_who_can_win():
    rng = random.Random(3)
    criteria = {"must": ["memory > 1"], "prefer": [GPU, {"if": "licence = MIT", "weight": 3}]}
    choices = {"memory": [1, 2, 2], "gpu": [True, False], "licence": ["MIT", "other"]}

    def winners(run_name, items):
        run = write_run(run_name, list(items), FIELDS, criteria=criteria)
        for name, values in items.items():
            record(run, name, **{field: confirmed(value) for field, value in values.items()})
        table = build_table(run)
        return {item.row.label for item in table.ranking if item.rank == 1 and item.outcome != "fail"}, table

    def drawn():
        return {name: {field: rng.choice(values) for field, values in choices.items()} for name in "ABC"}

    for trial in range(15):
        truth, other = drawn(), drawn()
        known = {name: {f: v for f, v in row.items() if rng.random() < 0.7} for name, row in truth.items()}
        named = decisive(winners(f"known{trial}", known)[1])
        for name, row in truth.items():
            other[name] |= {f: v for f, v in row.items() if f in known[name] or (name, f) in named}
        assert winners(f"true{trial}", truth)[0] == winners(f"other{trial}", other)[0]


def test_every_format_gives_the_rank_the_score_and_the_reasons(cli):
    beta = structs.replace(answered(True), caveat="in beta")
    table = compared(
        {"must": ["gpu = yes"], "prefer": [CHEAP, GPU]},
        Dear={"price": money(50), "gpu": True},
        Cheap={"price": money(10), "gpu": beta},
        Unknown={"gpu": True},
    )
    why = (
        "Meets every requirement, with a caveat on GPU (yes; in beta). "
        "Strong on Price ($10/month), GPU (yes; in beta)."
    )
    assert f"**Rank 1: [Cheap](#about-cheap)**, score 100. {why}" in render(table, "md").decode()
    rows = {row["item"]: row for row in csv.DictReader(io.StringIO(render(table, "csv").decode("utf-8-sig")))}
    assert (rows["Cheap"]["rank"], rows["Cheap"]["reasons"]) == ("1", why)
    assert [rows["Unknown"][key] for key in ("lowest score", "score", "highest score")] == [
        "40.0",
        "70.0",
        "100.0",
    ]
    header, first, *_ = load_workbook(io.BytesIO(render(table, "xlsx")))["Comparison"].values
    cheap = dict(zip(header, first, strict=True))
    assert [cheap[key] for key in ("item", "rank", "score", "reasons")] == ["Cheap", 1, 100, why]
    unknown = cli.json("report", "--format", "json")["ranking"][1]
    assert (unknown["rank"], unknown["score"], unknown["score_range"]) == (2, 70, [40, 100])
    named = cli.json("report")["could_change_winner"][0]
    assert (named["id"], named["field"], named["unknown"]) == ("unknown", "price", True)


def test_a_field_called_score_keeps_its_own_column():
    run = write_run(fields=[{"name": "score", "type": "number"}], criteria={"prefer": ["score > 1"]})
    record(run, "Acme", score=answered(7))
    [row] = csv.DictReader(io.StringIO(render(build_table(run), "csv").decode("utf-8-sig")))
    assert (row["score"], row["overall score"]) == ("7", "100.0")


@pytest.mark.parametrize(
    ("preference", "advice"),
    [
        ({"field": "price"}, "best: low"),
        ({"field": "prize", "best": "low"}, 'Did you mean "price"'),
        ({"field": "overview", "best": "low"}, "no low or high end"),
        ({"field": "price", "best": "low", "if": "gpu = yes"}, "either"),
        ({**GPU, "weight": -1}, "Write a number"),
        ({**GPU, "weight": "nan"}, "Write a number"),
        ({**GPU, "importance": 2}, 'no key "importance"'),
        ({"if": "gpu"}, "a comparison and a value"),
    ],
)
def test_a_bad_preference_is_an_error_that_says_how_to_write_it(cli, preference, advice):
    write_run(fields=FIELDS, criteria={"prefer": [preference]})
    findings = cli.json("validate", status=1)["findings"]
    assert any(advice in finding["message"] and finding["line"] for finding in findings)
    assert cli("report").status == 0


def test_renaming_a_field_carries_its_preferences(cli):
    run = write_run(
        fields=[{"name": "low", "type": "number"}], criteria={"prefer": [{"field": "low", "best": "low"}]}
    )
    cli.json("rename", "field", "low", "floor")
    [preference] = run.reloaded().outline.preferences
    assert (preference.field_name, preference.best) == ("floor", "low")
