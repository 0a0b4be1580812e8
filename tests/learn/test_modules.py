import random
import re
from pathlib import Path

import pytest

from deepresearch.base.errors import FileError, Refused, UsageError
from deepresearch.learn.module_file import MAX_BRIEF_BYTES
from deepresearch.learn.modules import LOCAL, load_library, packaged_modules, route, with_rules
from deepresearch.learn.routing_file import table_rows
from deepresearch.model.plan import DEPTHS, Field
from deepresearch.web.search import check_request
from deepresearch.web.search.sources import read_source
from support.paths import REPO

LAW = """\
---
sources:
  - {for: The law, site: eur-lex.europa.eu}
  - {for: One act, fetch: "https://acts.example/<year>"}
---
Record the date of application.
"""


def put(name, content):
    LOCAL.mkdir(parents=True, exist_ok=True)
    (LOCAL / name).write_bytes(content.encode() if isinstance(content, str) else content)


def routed(project, slots=2, pinned=(), field_pins=(), chosen=()):
    modules = route(load_library(project), pinned=pinned, field_pins=field_pins, chosen=chosen, slots=slots)
    return [module.name for module in modules]


def test_twelve_modules_ship_each_with_a_row(project):
    library = load_library(project)
    assert len(library.modules) == 12
    assert set(library.rows) == set(library.modules)
    assert library.findings == []
    assert len(library.routing_table) < 800
    assert len(library.module("general-web").brief_text) <= 1900


@pytest.mark.parametrize("name", packaged_modules())
def test_a_packaged_module_is_short_and_complete(name):
    module = packaged_modules()[name]
    text = module.file.read_text("utf-8")
    assert len(text) <= 2500
    for part in ("**Use**", "**Not**", "**Blocks.**", "**Record**", "**Can't be known.**"):
        assert part in module.prose
    assert not re.search(r"\btested\b", text)
    assert len(module.sources) >= 4
    for place in module.sources:
        assert place.good_for
        if place.source and "<" not in place.source:
            check_request("words", None, place.source)
    assert all(re.fullmatch(r"[a-z0-9./-]+", site) for site in module.sites)


def test_the_slots_in_routing_md_are_those_of_the_depths():
    rows = [cells for _, cells in table_rows((REPO / "ROUTING.md").read_text("utf-8")) if "slots" in cells]
    assert {row["depth"].strip("`"): int(row["slots"]) for row in rows} == {
        name: limits.modules for name, limits in DEPTHS.items()
    }


def test_the_example_in_the_manual_is_a_valid_module(project):
    manual = (REPO / "docs/reference/modules.md").read_text("utf-8")
    put("eu-law.md", re.search(r"```markdown\n(.*?)```", manual, re.DOTALL)[1])
    assert load_library(project).module("eu-law").rules.sources == ("europa.eu",)


@pytest.mark.parametrize(
    ("asked", "names"),
    [
        ({}, ["general-web"]),
        ({"chosen": ["Pricing", "pricing.md"], "slots": 1}, ["pricing"]),
        ({"chosen": ["chinese-tech"]}, ["general-web", "chinese-tech"]),
        ({"chosen": ["chinese-tech"], "slots": 1}, ["chinese-tech"]),
        ({"pinned": ["pricing", "benchmarks"], "slots": 1}, ["pricing", "benchmarks"]),
        ({"pinned": ["pricing"], "chosen": ["benchmarks"]}, ["pricing"]),
        ({"field_pins": ["pricing"], "chosen": ["benchmarks"], "slots": 1}, ["benchmarks", "pricing"]),
    ],
)
def test_pins_are_used_and_the_choice_or_the_default_fills_the_slots(project, asked, names):
    assert routed(project, **asked) == names


def test_a_choice_beyond_the_slots_is_refused(project):
    with pytest.raises(Refused, match="at most 1"):
        routed(project, slots=1, chosen=["pricing", "benchmarks"])


def test_a_pin_to_a_missing_module_fails_by_name(project):
    with pytest.raises(UsageError, match=r'"pricng".*Did you mean "pricing"'):
        routed(project, pinned=["pricng"])


@pytest.mark.parametrize(
    ("field", "modules", "sources", "needs_unit"),
    [
        (Field("cost", module="pricing"), [], ("primary",), True),
        (Field("cost", type="money"), ["pricing"], ("primary",), True),
        (Field("cost", type="money", sources=("shop.example",)), ["pricing"], ("shop.example",), True),
        (Field("cost", type="money"), ["general-web"], (), False),
        (Field("licence"), ["pricing"], (), False),
        (Field("funding", type="money", module="vendor-landscape"), ["pricing"], (), False),
    ],
)
def test_pricing_binds_fields_that_pin_it_and_money_when_routed(project, field, modules, sources, needs_unit):
    ruled = with_rules(field, load_library(project), modules)
    assert (ruled.sources, ruled.needs_unit) == (sources, needs_unit)


def test_plain_markdown_can_be_pinned_without_a_row(project):
    put("Wine.MD", "# Wine\n\nAsk the grower.\n\n---\n\nThen the merchant.\n")
    assert routed(project, pinned=["wine"]) == ["wine"]
    library = load_library(project)
    assert "Ask the grower." in library.module("wine").brief_text
    assert [finding.severity for finding in library.findings] == ["info"]


def test_a_local_module_wins_a_clash_and_one_that_extends_adds(project):
    put("benchmarks.md", "Only ours.")
    put("pricing.md", "---\nextends: pricing\npromoted: [rates.example]\nsources: [b.example]\n---\nOurs.")
    library = load_library(project)
    assert library.module("benchmarks").brief_text == "## Module benchmarks\nOnly ours."
    pricing, packaged = library.module("pricing"), packaged_modules()["pricing"]
    assert pricing.sites[:2] == ("rates.example", "b.example")
    assert pricing.rules == packaged.rules
    places = [
        pricing.brief_text.index(part) for part in ("rates.example", "b.example", "Ours.", packaged.prose)
    ]
    assert places == sorted(places)


def test_local_rows_add_override_and_change_the_default(project):
    put("law.md", LAW)
    put("ROUTING.md", "| Module | Family | When |\n|-|-|-|\n| law | default | acts |\n| pricing | x | fees |")
    table = load_library(project).routing_table
    assert table.startswith("- Default: law (acts)")
    assert table.count("pricing") == 1
    assert "pricing (fees)" in table
    assert routed(project) == ["law"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_module_reads_the_same_however_it_was_saved(project, encoding):
    text = LAW + "Café rules."
    put("law.md", text)
    clean = load_library(project).module("law")
    put("law.md", ("\n" + text.replace("sources:", "Sources:  ")).replace("\n", "\r\n").encode(encoding))
    assert load_library(project).module("law") == clean


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("---\nformat: 1\nsorces: []\n---\nx", 3, 'Did you mean "sources"'),
        ("---\nsources:\n  - {for: Nothing}\n---\n", 3, "no way to query"),
        ("---\nsources:\n  - {source: reddit}\n---\n", 3, "hackernews"),
        ("---\nsources:\n  - {fetch: 'file:///notes.txt'}\n---\n", 3, "not an address"),
        ("---\nsources:\n  - {site: two words}\n---\n", 3, "not a site"),
        ("---\nsources:\n  - {for: Law, acts, site: a.example}\n---\n", 3, "a comma ends a value"),
        ("---\nsources:\n  - for: Law\n    sight: a.example\n---\n", 4, 'no key "sight"'),
        ("---\nsources: [a.example]\nsources: [b.example]\n---\n", 3, "given twice"),
        ("---\nrules: primary\n---\n", 2, "key: value"),
        ("---\nrules: {needs_unit: maybe}\n---\n", 2, "true or false"),
        ("---\nrules: {types: [mony]}\n---\n", 2, '"money"'),
        ("---\nformat: 1\nname: a: b\n---\n", 3, "not valid YAML"),
        ("---\nformat: 1\nextends: pricng\n---\n", 3, '"pricing"'),
        ("---\nformat: 2\n---\nx", 2, "Upgrade"),
        ("---\nsources: []\n", 1, "never ends"),
        ("\n", 1, "empty"),
        ("x\n<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n", 2, "conflict"),
        ("---\nsources: " + "[" * 9000 + "\n---\n", 2, "nest"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_module_is_a_finding_and_stops_only_its_users(project, text, line, words):
    put("pricing.md", text)
    (finding,) = load_library(project).findings
    assert (finding.severity, Path(finding.file).name, finding.line) == ("error", "pricing.md", line)
    assert words in finding.message
    assert routed(project, chosen=["benchmarks"]) == ["benchmarks"]
    with pytest.raises(FileError, match=f"pricing.md:{line}"):
        routed(project, pinned=["pricing"])


def test_a_bad_row_is_named_and_the_rest_route(project):
    put("ROUTING.md", "| Module | Family | When |\n|---|---|---|\n| gone | x | never |\n| pricing | x | |\n")
    library = load_library(project)
    assert sorted((finding.line, finding.code) for finding in library.findings) == [
        (3, "unknown_module"),
        (4, "bad_route"),
    ]
    assert set(library.rows) == set(packaged_modules())


def test_a_long_module_is_cut_with_a_warning(project):
    put("long.md", "长" * 5000)
    library = load_library(project)
    assert len(library.module("long").brief_text.encode()) <= MAX_BRIEF_BYTES
    assert "module_too_long" in [finding.code for finding in library.findings]


@pytest.mark.parametrize("linked", [LOCAL, LOCAL / "law.md"])
def test_a_link_out_of_the_project_is_neither_read_nor_written(project, tmp_path, cli, linked):
    (outside := tmp_path / "outside").mkdir()
    (outside / "law.md").write_text("Secret.")
    linked.parent.mkdir(exist_ok=True)
    linked.symlink_to(outside / linked.relative_to(LOCAL))
    library = load_library(project)
    assert "law" not in library.modules
    assert [finding.code for finding in library.findings] == ["outside_project"]
    reply = cli.json("harvest", "--promote", "a.example", "--module", "law", status=2)
    assert reply["error"]["code"] == "outside_project"
    assert [path.read_text() for path in outside.iterdir()] == ["Secret."]


def test_damaged_files_give_findings_and_never_an_exception(project):
    chance = random.Random(4)
    texts = {"law.md": packaged_modules()["pricing"].file.read_text("utf-8")[:600] + "\n---\nx"}
    texts["ROUTING.md"] = (REPO / "ROUTING.md").read_text("utf-8")[:700]
    for _ in range(200):
        for name, text in texts.items():
            characters = list(text)
            for _ in range(chance.randint(1, 4)):
                characters[chance.randrange(len(text))] = chance.choice(["", *"[]{}:,-|&*!\"'\n\t\0#?\\`é"])
            put(name, "".join(characters))
        library = load_library(project)
        assert ("law" in library.modules) != ("law" in library.broken)
        assert "benchmarks" in library.routing_table


def test_a_module_is_added_listed_shown_and_removed(cli, project):
    Path("draft.md").write_text(LAW)
    cli.json("modules", "add", "eu-law", "--file", "draft.md", "--when", "acts | dates", "--family", "law")
    first, *rest = cli.json("modules")["modules"]
    assert (first["name"], first["origin"], first["when"]) == ("eu-law", "local", "acts | dates")
    assert {module["origin"] for module in rest} == {"packaged"}
    assert "1. The law [site=eur-lex.europa.eu]" in cli("modules", "show", "eu-law").out
    assert cli.json("modules", "show", "pricing")["rules"]["needs_unit"]
    cli.json("modules", "remove", "eu-law")
    assert "eu-law" not in cli("modules").out
    assert load_library(project).findings == []


@pytest.mark.parametrize(
    ("name", "draft", "code"),
    [
        ("../x", LAW, "bad_module_name"),
        ("routing", LAW, "bad_module_name"),
        ("con", LAW, "bad_module_name"),
        ("new", "---\nsources: [{for: x}]\n---\n", "bad_module"),
        ("law", "Other words.", "module_exists"),
    ],
)
def test_a_refused_add_changes_nothing(cli, name, draft, code):
    put("law.md", LAW)
    Path("draft.md").write_text(draft)
    assert (
        cli("modules", "add", name, "--file", "draft.md", "--when", "x", "--json").json["error"]["code"]
        == code
    )
    assert [path.read_text() for path in LOCAL.iterdir()] == [LAW]


def test_a_table_with_a_row_for_each_family_is_read_and_kept(cli, project):
    for name in ("wine", "beer"):
        put(f"{name}.md", "Ask the maker.")
    put(
        "ROUTING.md",
        "Mine.\n\n| Family | Ask yourself | Modules |\n|---|---|---|\n| Drink | Wet? | `wine`, `beer` |\n",
    )
    Path("draft.md").write_text(LAW)
    cli.json("modules", "add", "law", "--file", "draft.md", "--when", "acts")
    cli.json("modules", "remove", "wine")
    assert load_library(project).routing_table.startswith("- Drink: beer (Wet?)\n- Local: law (acts)\n")
    assert (LOCAL / "ROUTING.md").read_text().startswith("Mine.")


def test_only_a_local_module_can_be_removed_even_a_broken_one(cli, project):
    put("pricing.md", "---\n")
    cli.json("modules", "remove", "pricing")
    assert load_library(project).module("pricing").origin == "packaged"
    assert cli.json("modules", "remove", "pricing", status=1)["error"]["code"] == "packaged_module"


@pytest.mark.parametrize(
    "text",
    [
        "| wine | drink | vintages |",
        "# Mine\n\n| `wine` | vintages |\n",
        "Module | Use it for\n--- | ---\nwine.md | vintages\n",
        "| File | Notes | When to use |\n|:--|--|--:|\n| [wine](wine.md) | x | vintages |\n",
        "| Who | Day |\n|-|-|\n| Ann | 1 |\n\n| Module | Trigger |\n|-|-|\n| wine | vintages |\n",
        "```\n| gone | x | y |\n```\n<!--\n| gone | x | y |\n-->\n| wine | drink | vintages |\n",
        "| Depth | Slots |\n|-|-|\n| quick | 1 |\n| wine | drink | vintages |\n",
        (REPO / "ROUTING.md").read_text("utf-8") + "| wine | drink | vintages |\n",
    ],
    ids=range(8),
)
def test_a_row_routes_however_its_table_is_written_and_outlasts_another_being_added(cli, project, text):
    put("wine.md", "Ask the grower.")
    put("ROUTING.md", text)
    Path("draft.md").write_text(LAW)
    cli.json("modules", "add", "law", "--file", "draft.md", "--when", "acts")
    library = load_library(project)
    assert (library.rows["wine"].when, library.rows["law"].when, library.findings) == ("vintages", "acts", [])


@pytest.mark.parametrize("text", ["- pricing: fees\n", "| Depth | Slots |\n|-|-|\n| quick | 4 |\n"])
def test_routing_that_has_no_effect_is_named(project, text):
    put("ROUTING.md", text)
    assert [(finding.severity, finding.code) for finding in load_library(project).findings] == [
        ("warning", "bad_route")
    ]


def test_a_module_takes_the_spellings_that_a_plan_takes(project):
    put("a.md", "---\nrules: {types: [money, date], needs_unit: true}\nsources: [a.example]\n---\n")
    put("b.md", "---\nRules:\n  Types: money, date\n  Needs unit: on\nSource: a.example\npromoted: ~\n---\n")
    clean, typed = map(load_library(project).module, "ab")
    assert (typed.rules, typed.sources, typed.promoted) == (clean.rules, clean.sources, ())


def test_a_service_may_be_written_with_its_capitals(project):
    put("code.md", "---\nsources:\n  - {for: Code, source: GitHub}\n---\n")
    [place] = load_library(project).module("code").sources
    assert read_source(place.source) == ("github", "")


def test_a_persons_own_front_matter_does_not_stop_a_module(project):
    put("pricing.md", "---\ntitle: Ours\ntags: [a, b]\nsources: [rates.example]\n---\nOurs.")
    library = load_library(project)
    assert library.module("pricing").sites == ("rates.example",)
    assert [(finding.severity, "title, tags" in finding.message) for finding in library.findings] == [
        ("warning", True)
    ]
