"""The README, the manual and the help agree with the program."""

import ast
import re
import shlex
import shutil
import textwrap
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from deepresearch.install.known_settings import KNOWN_SETTINGS
from deepresearch.web.search import providers
from support.network import resolve
from support.paths import REPO
from support.site import Reply
from support.written import commands_in, every_command, label, parses

README = REPO / "README.md"
DOCS = sorted(REPO.glob("docs/**/*.md"))
PAGES = [*sorted(REPO.glob("*.md")), *DOCS, REPO / "benchmarks/trial/README.md"]
GENERATED = REPO / "docs/reference/commands.md"
WRITTEN = [page for page in PAGES if page != GENERATED]
COMMANDS = dict(every_command())
# Parsing these would carry them out.
NOT_PARSED = ("deepresearch --install-completion", "deepresearch --help")
OTHER_FLAGS = {"--help", "--help-all", "--version", "--pages", "--verbose", "--allowed"}
# These need a host or a real service, so they are only parsed.
NOT_RUN = re.compile(r"deepresearch (run|ask|merge|academic|paper|fetch https://github|search .*--source)\b")
# The calls whose first or second argument is a code that a user may be shown.
CODE_CALLS = re.compile(
    r"(.*\.)?(Refused|RequestFailed|UsageError|BudgetSpent|FileError|Finding|CellProblem|Doubt"
    r"|add_finding|findings\.add|source\.note|entry\.report|report_skipped)"
)
# Only the messages of these are passed on, inside another error or a tool's reply.
INNER_CODES = {
    *("archive_failed", "no_markdown", "not_archived"),
    *("bad_call", "bad_citation", "model_error", "no_brief"),
}
# The files that the manual's commands read, where the page doesn't show them.
INPUTS = {
    "engines.txt": "Meilisearch\nTypesense\n",
    "questions.yaml": "- {name: licence, description: Licence of the server}\n",
    "more.txt": "Flint\nGarnet\n",
    "more.csv": "name,type,description\nregions,number,Regions offered\n",
}
# The files that a page shows: its name, the file, and the language of the block.
SHOWN_INPUTS = {
    "spreadsheet.md": ("vendors.csv", "csv"),
    "tools.md": ("cells.json", "json"),
    "modules.md": ("draft.md", "markdown"),
}


def text_of(page):
    return page.read_text("utf-8")


def prose(page):
    return re.sub(r"(?s)```.*?```", "", text_of(page))


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text_of(page))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def shell_lines(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("deepresearch ")]


@pytest.fixture
def example(project, new_site, searxng, monkeypatch):
    """A copy of the example in the project, with its invented sites behind a proxy on loopback."""
    shutil.copytree(REPO / "examples/research", project / "research")

    def invented_page(request):
        host = urlsplit(f"//{request.headers['Host']}").hostname
        file = REPO / "examples/invented/web" / f"{host}{request.path}.html"
        return text_of(file) if file.is_file() else Reply("Not found", 404)

    proxy = new_site(allowed=False)
    proxy.fallback = invented_page
    resolve(monkeypatch, {})
    monkeypatch.setenv("HTTP_PROXY", proxy.url(""))
    searxng.results.append({"url": "http://acme.example/pricing", "title": "Pricing", "content": "Plans"})
    return project / "research/vector-databases"


@pytest.mark.parametrize(
    "page", [page for page in [README, *DOCS] if page != GENERATED and shell_lines(page)], ids=label
)
def test_a_pages_commands_run_in_order_against_the_example(page, example, cli):
    for name, content in INPUTS.items():
        Path(name).write_text(content, "utf-8")
    if page.name in SHOWN_INPUTS:
        name, language = SHOWN_INPUTS[page.name]
        Path(name).write_text(blocks(page, language)[0], "utf-8")
    ticket = None
    for line in shell_lines(page):
        if NOT_RUN.match(line):
            assert parses(line), line
            continue
        command, _, input_file = line.partition(" < ")
        words = [ticket if word == "TICKET" else word for word in shlex.split(command, comments=True)[1:]]
        outcome = cli(*words, stdin=text_of(Path(input_file)) if input_file else "")
        assert outcome.status == 0, (line, outcome)
        if words[0] == "next":
            ticket = re.search(r"dr_\S+", outcome.out)[0]


def test_the_spreadsheet_guides_fields_fit_its_sheet(cli):
    guide = REPO / "docs/guides/spreadsheet.md"
    Path("vendors.csv").write_text(blocks(guide, "csv")[0], "utf-8")
    cli.json("new", "--from", "vendors.csv")
    Path("research/vendors/fields.yaml").write_text(blocks(guide, "yaml")[0], "utf-8")
    findings = cli.json("validate", "research/vendors")["findings"]
    assert findings == []
    version = cli.json("report", "vendors", "--format", "json")["items"][0]["cells"]["Version"]
    assert (version["status"], version["value"]) == ("imported", "3.10")


def test_the_documented_python_runs_against_the_example(example):
    names = {}
    exec(blocks(REPO / "docs/reference/scripting.md", "python")[0], names)
    assert len(names["table"]["items"]) == 4
    assert names["findings"] == []


def test_the_architecture_pages_provider_works_as_written(cli, site, monkeypatch):
    page = text_of(REPO / "docs/architecture.md")
    function, row = map(textwrap.dedent, re.findall(r"(?s)```python\n(.*?) *```", page))
    names = dict(vars(providers))
    exec(f"{function}\nadded = {{{row}}}", names)
    monkeypatch.setitem(providers.PROVIDERS, "acme", names["added"]["acme"])
    monkeypatch.setenv("DEEPRESEARCH_ACME_URL", site.url(""))
    monkeypatch.setenv("ACME_API_KEY", "secret")
    site.route("/search", {"results": [{"url": "https://acme.example/", "title": "Acme"}]})
    assert [hit["url"] for hit in cli.json("search", "acme")["results"]] == ["https://acme.example/"]
    assert site.requests[0].headers["Authorization"] == "Bearer secret"


def test_the_architecture_page_has_the_layers_in_order_and_names_code_that_exists():
    page = REPO / "docs/architecture.md"
    layers = tomllib.loads(text_of(REPO / "pyproject.toml"))["tool"]["importlinter"]["contracts"][0]["layers"]
    assert re.findall(r"(?m)^  (\w+)  ", blocks(page, "text")[0]) == layers
    named = re.findall(r"`(\w+)` in `(\w+/[\w/]+\.py)`", prose(page))
    for name, path in named:
        folder = REPO if path.startswith("tests/") else REPO / "src/deepresearch"
        assert re.search(rf"\b{name}\b", text_of(folder / path)), (name, path)
    assert named


def test_the_readmes_table_and_cell_are_from_the_examples_report(example, cli):
    table = re.search(r"(?m)^\| Item .*\n(\|.*\n)+", text_of(README))[0]
    names = {field["label"]: field["name"] for field in cli.json("report", "--format", "json")["fields"]}
    columns = [names[heading] for heading in table.splitlines()[0].strip("| ").split(" | ")[1:]]
    report = cli("report", "--columns", ",".join(columns), "--output", "-").out
    without_links = re.sub(r"\[([^]]+)\]\(#[^)]+\)|<a id=[^>]+></a>", r"\1", report)
    assert table in without_links
    assert blocks(README, "text")[0] in without_links


def test_the_readmes_refusal_is_what_an_agent_gets(example, cli):
    script = yaml.safe_load(text_of(REPO / "examples/invented/agents.yaml"))
    url = "http://acme.example/pricing"
    value, quote = script["Acme Vector"]["invents"][url]["price"]
    (example / "results/acme-vector.json").unlink()
    shutil.rmtree(example / "ledger/acme-vector")
    ticket = cli.json("next")["tickets"][0]["ticket"]
    cli.json("item", "fetch", ticket, url)
    cells = {"price": {"value": value, "evidence": [{"url": url, "quote": quote}]}}
    [refused] = cli.json("item", "record", ticket, stdin={"cells": cells}, status=1)["refused"]
    assert f'"{quote}"' in prose(README)
    assert " ".join(blocks(README, "text")[1].split()) == refused["message"]


@pytest.mark.parametrize("line", sorted({line for page in WRITTEN for line in commands_in(page)}))
def test_a_documented_command_parses(line):
    only_names_it = line.removeprefix("deepresearch ") in COMMANDS
    assert only_names_it or line in NOT_PARSED or parses(line)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_listed_and_has_json_and_an_example_that_parses(name):
    assert f"deepresearch {name}" in text_of(GENERATED)
    assert any("--json" in option.opts for option in COMMANDS[name].params)
    example = re.search(rf"Example: .*(deepresearch {name}\b.*)", COMMANDS[name].help)
    assert example and parses(example[1])


@pytest.mark.parametrize("page", WRITTEN, ids=label)
def test_a_documented_flag_exists(page):
    flags = {flag for command in COMMANDS.values() for one in command.params for flag in one.opts}
    assert set(re.findall(r"`(--[a-z-]+)", prose(page))) - flags - OTHER_FLAGS == set()


@pytest.mark.parametrize("page", PAGES, ids=label)
def test_links_lead_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`\n]+`", "", prose(page))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_pages_named_outside_the_manual_exist():
    folders = ("skills", "agents", "web-search-modules", "src", "scripts", "examples/workflows")
    files = [file for folder in folders for file in (REPO / folder).rglob("*")]
    texts = [text_of(file) for file in files if file.suffix in (".md", ".py", ".yml")]
    named = set(re.findall(r"(?<![\w/])docs/[\w/-]+\.md", "\n".join(texts)))
    assert [name for name in named if not (REPO / name).is_file()] == []


def test_the_readme_names_every_page_and_skill():
    wanted = [*map(label, DOCS), *(f"`/{one.name}" for one in REPO.glob("skills/*"))]
    assert [name for name in wanted if name not in text_of(README)] == []


@pytest.mark.parametrize("page", WRITTEN, ids=label)
def test_documented_scripts_and_source_files_exist(page):
    in_repository = re.findall(
        r"\b((?:scripts|benchmarks|examples|tests|src|docs)/[\w/-]+(?:\.\w+)?)", text_of(page)
    )
    assert [path for path in in_repository if not (REPO / path).exists()] == []
    source = REPO / "src/deepresearch"
    packages = "|".join(folder.name for folder in source.iterdir() if folder.is_dir())
    in_source = re.findall(rf"`((?:{packages})/[\w/.]*)`", text_of(page))
    assert [path for path in in_source if not (source / path).exists()] == []


def test_the_manual_names_every_code():
    codes = {
        argument.value
        for file in REPO.glob("src/deepresearch/**/*.py")
        for call in ast.walk(ast.parse(text_of(file)))
        if isinstance(call, ast.Call) and CODE_CALLS.fullmatch(ast.unparse(call.func))
        for argument in call.args[:2]
        if isinstance(argument, ast.Constant) and re.fullmatch(r"[a-z]+(_[a-z0-9]+)+", str(argument.value))
    }
    assert {"no_run", "struck_out", "stale_report"} <= codes
    manual = "\n".join(map(text_of, DOCS))
    missing = sorted(code for code in codes - INNER_CODES if f"`{code}`" not in manual)
    assert missing == [], "add them to docs/reference/errors.md"


def test_settings_are_documented_and_documented_settings_exist():
    page = text_of(REPO / "docs/reference/settings.md")
    own = [name for name in KNOWN_SETTINGS if not name.endswith(("_url", "_key", "_token"))]
    assert [name for name in own if f"`{name}`" not in page] == []
    manual = "\n".join(map(text_of, PAGES))
    named = {name.lower() for name in re.findall(r"DEEPRESEARCH_([A-Z_]+)", manual)}
    assert named - {"home", "name", "source", "acme_url"} - set(KNOWN_SETTINGS) == set()
