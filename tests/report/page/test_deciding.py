"""Ranks, weights, the plot and items side by side."""

import random
from dataclasses import replace

from deepresearch.report.decision import decisive_cells, headline, reasons
from deepresearch.report.table import build_table
from report.page.reader import shortlist
from report.samples import answered, random_run, record
from support.plans import write_run


def standings(reader):
    return list(zip(reader.items, reader.texts("#grid .rank"), reader.texts("#grid .score"), strict=True))


def test_the_page_says_who_wins_why_and_what_could_change_it(view):
    run = shortlist()
    ranking, reader = build_table(run).ranking, view(run)
    assert reader.text("#headline") == headline(ranking)
    assert reader.texts("#leaders .reasons") == [" ".join(reasons(item)) for item in ranking[:4]]
    assert " to " in dict(zip(reader.items, reader.texts("#grid .score"), strict=True))["Echo"]
    reader.page.click("#all-leaders")
    assert "Fails “Hybrid search = yes”" in reader.texts("#leaders .reasons")[4]
    assert reader.page.locator("#grid .decisive").count() == len(decisive_cells(ranking))
    reader.page.locator("#decisive").get_by_text("Echo: Price").click()
    assert reader.card.get_attribute("id") == "echo--price"


def test_equal_items_are_shown_as_tied(view):
    run = write_run(
        items="ABC", fields=[{"name": "sso", "type": "boolean"}], criteria={"must": ["sso = yes"]}
    )
    for name in "ABC":
        record(run, name, sso=answered(name != "A"))
    reader = view(run)
    assert (reader.items, reader.texts("#grid .rank")) == (["B", "C", "A"], ["1 (tie)", "1 (tie)", "3"])
    assert "tie for first place" in reader.text("#headline")


def test_moving_a_weight_changes_the_order_until_it_is_reset(view):
    reader = view(shortlist())
    before = standings(reader)
    assert before[0][0] == "Cirrus"
    reader.page.get_by_label("Price, lower is better").press("Home")
    assert reader.items[0] == reader.texts("#leaders .name a")[0] == "Delta"
    assert reader.text("#headline") == "With your weights, Delta ranks first."
    assert "original weights" in reader.text("#decisive")
    reader.page.reload()
    assert reader.items[0] == "Delta"
    reader.page.click("#reset-weights")
    assert standings(reader) == before


def test_the_page_and_the_program_give_the_same_ranks_and_scores_for_any_weights(view):
    prefer = [
        {"field": "price", "best": "low", "weight": 0.1},
        {"field": "memory", "best": "high", "weight": 2.5},
        {"field": "released", "best": "high"},
        {"if": "licence = MIT", "weight": 3},
    ]
    criteria = {"must": ["version >= 1.0"], "nice": ["gpu = yes"], "prefer": prefer}
    run = random_run(30, 8, criteria=criteria)
    table, reader, rng = build_table(run), view(run), random.Random(1)
    tried = [[0.1, 2.5, 1, 3], [0, 0, 0, 0], [0, 0, 0, 1]]
    for weights in tried + [[rng.randrange(61) / 10 for _ in prefer] for _ in range(6)]:
        for slider, weight in zip(reader.page.get_by_role("slider").all(), weights, strict=True):
            slider.fill(f"{weight:g}")
        moved = zip(table.outline.preferences, weights, strict=True)
        outline = replace(table.outline, preferences=tuple(replace(one, weight=w) for one, w in moved))
        expected = replace(table, outline=outline).ranking
        assert standings(reader) == [(item.row.label, item.rank_text, item.score_text) for item in expected]


def test_the_plot_marks_the_items_that_nothing_beats_on_both(view):
    reader = view(shortlist())
    assert sorted(reader.texts("#plot .unbeaten text")) == ["Acme", "Cirrus", "Delta"]
    assert reader.texts("#plot .point:not(.unbeaten) text") == ["Bolt (fails)"]
    assert "unit: Echo." in reader.text("#plot-note")
    assert "unlimited" in reader.texts("#plot .axes text")
    reader.page.select_option("#y-best", "low")
    assert reader.texts("#plot .unbeaten text") == ["Cirrus"]
    reader.page.select_option("#y", label="Score")
    assert reader.text("#unbeaten").endswith("both: Cirrus.")
    reader.page.click("#plot .unbeaten circle")
    assert reader.card.get_attribute("id") == "about-cirrus"


def test_two_to_four_items_stand_side_by_side_with_a_switch_for_differences(view):
    reader = view(shortlist())
    reader.pick("Acme", "Bolt")
    assert reader.texts("#compare thead span") == ["Acme", "Bolt"]
    assert "Licence" in reader.texts("#compare tbody th")
    assert "Enterprise only" in reader.text("#compare")
    reader.page.get_by_label("Differences only").click()
    assert reader.texts("#compare tbody th")[-3:] == ["Price", "Largest vector", "Hybrid search"]
    reader.pick("Cirrus", "Delta", "Echo")
    assert reader.texts("#compare thead span") == ["Acme", "Bolt", "Cirrus", "Delta"]
    assert "At most 4" in reader.text("#count")
    reader.page.get_by_label("Remove Bolt").click()
    reader.page.select_option("#add-item", label="Echo")
    reader.page.reload()
    assert reader.texts("#compare thead span") == ["Acme", "Cirrus", "Delta", "Echo"]


def test_values_are_whole_side_by_side(view):
    run, long = write_run(items=["A", "B"], fields=["notes"]), "It is long. " * 60
    for name in "AB":
        record(run, name, notes=answered(long + name))
    reader = view(run, "#differences=only")
    reader.page.click("#to-compare")
    assert reader.texts("#compare .value") == [f"{long}A", f"{long}B"]


def test_trust_caveats_doubts_and_headings_are_plain_to_see(view):
    reader = view(shortlist())
    assert reader.texts(".tally button") == ["1 confirmed", "17 quoted", "1 doubted", "1 not found"]
    assert reader.cell("acme--price").get_by_role("img", name="confirmed").is_visible()
    assert "Enterprise only" in reader.cell("acme--hybrid_search").inner_text()
    assert "doubted" in reader.cell("echo--licence").inner_text()
    reader.cell("echo--licence").click()
    assert reader.texts(".doubt") == ["The quote is struck out on its page."]
    reader.cell("acme--price").click()
    assert reader.texts(".heading") == ["Pricing > Teams"]
    assert reader.texts(".description") == ["Cheapest paid plan"]
    assert "proved" not in reader.page.content()
