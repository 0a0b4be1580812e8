"""The skills, agents and manifests agree with the program and with what hosts accept."""

import fnmatch
import json
import re
import runpy
import tomllib

import pytest
import yaml

from deepresearch import __version__
from deepresearch.hosts.claude import Claude
from deepresearch.hosts.host import Setup
from support.paths import REPO
from support.written import commands_in, label, parses

SKILLS = sorted((REPO / "skills").glob("*/SKILL.md"))
AGENTS = sorted((REPO / "agents").glob("*.md"))
TEXTS = [*sorted((REPO / "skills").glob("*/**/*.md")), *AGENTS]
SERVER_PREFIXES = ("mcp__dr__", "mcp__plugin_deepresearch_dr__", "dr/")


def front_matter(path):
    return yaml.safe_load(path.read_text("utf-8").split("---\n")[1])


COMMANDS = sorted({command for path in TEXTS for command in commands_in(path)})


def has_rule(kind, command):
    rules = [entry.value for entry in Claude().permissions(Setup()).entries if entry.keys[-1] == kind]
    patterns = [rule.removeprefix("Bash(").removesuffix(")") for rule in rules]
    patterns = [each for p in patterns for each in (p.removesuffix(":*"), p.replace(":*", " *"))]
    return any(fnmatch.fnmatchcase(command, pattern) for pattern in patterns)


def is_allowed(command):
    return has_rule("allow", command) and not has_rule("ask", command)


def test_the_bundle_has_the_main_skills_and_they_name_commands():
    names = {"research", "research-plan", "research-add-items", "research-add-fields", "research-deep"}
    assert names | {"research-report"} <= {path.parent.name for path in SKILLS}
    assert [path.parent.name for path in SKILLS if not commands_in(path)] == ["research-plan"]


@pytest.mark.parametrize("skill", SKILLS, ids=label)
def test_agentskills_accepts_the_skill(skill):
    skills_ref = pytest.importorskip("skills_ref.cli", reason="needs skills-ref, from the `test` extra")
    assert skills_ref.main(["validate", str(skill.parent)], standalone_mode=False) is None


@pytest.mark.parametrize("skill", SKILLS, ids=label)
def test_a_skill_has_what_agentskills_does_not_check(skill):
    text = skill.read_text("utf-8")
    assert not set("<>") & set(front_matter(skill)["description"])
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (skill.parent / link).is_file()
    assert not any("$" in command for command in commands_in(skill)), "a clean shell has no variables"
    if commands_in(skill):
        assert "the ticket `probe`" in text, "APM and the plugin put no program on the path"


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_that_a_skill_names_exists_and_parses(line):
    assert parses(line)


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_that_a_skill_names_is_allowed_unless_a_person_must_agree(line):
    assert is_allowed(line) or has_rule("ask", line)


@pytest.mark.parametrize(
    "words", ["set", "install", "uninstall", "attach", "documents", "run", "ask", "harvest"]
)
def test_no_rule_allows_a_command_that_speaks_for_the_user(words):
    assert has_rule("ask", f"deepresearch {words} --promote x")


@pytest.mark.parametrize("agent", AGENTS, ids=label)
def test_an_agent_names_each_tool_in_every_hosts_spelling_and_no_shell(agent):
    facts = front_matter(agent)
    assert facts["name"] == agent.stem
    tools = {name.strip() for name in facts["tools"].split(",")}
    item_tools = {name.removeprefix("dr/") for name in tools if name.startswith("dr/")}
    assert item_tools and all(tool.startswith("item_") for tool in item_tools)
    ours = {prefix + tool for prefix in SERVER_PREFIXES for tool in item_tools}
    assert ours <= tools
    assert all("search" in name.lower() and agent.stem.endswith("-host") for name in tools - ours)


def test_the_manifests_give_the_programs_version_and_one_server():
    plugin = json.loads((REPO / ".claude-plugin/plugin.json").read_text("utf-8"))
    apm = yaml.safe_load((REPO / "apm.yml").read_text("utf-8"))
    pi = json.loads((REPO / "package.json").read_text("utf-8"))
    assert plugin["version"] == apm["version"] == pi["version"] == __version__
    (server,) = apm["dependencies"]["mcp"]
    for key in ("command", "args", "alwaysLoad"):
        assert server[key] == plugin["mcpServers"][server["name"]][key]


def test_the_generated_files_are_current():
    files = runpy.run_path(str(REPO / "scripts/write_generated.py"))["generated_files"]()
    stale = [
        path.name for path, text in files.items() if not path.exists() or path.read_text("utf-8") != text
    ]
    assert not stale and set(REPO.glob(".apm/agents/*")) <= set(files), "run scripts/write_generated.py"


def test_every_dependency_is_pinned():
    project = tomllib.loads((REPO / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = project["dependencies"] + [
        name for extra in project["optional-dependencies"].values() for name in extra
    ]
    pinned = set(re.findall(r"(?m)^([\w-]+)==", (REPO / "constraints.txt").read_text("utf-8")))
    assert {re.match(r"[\w-]+", name)[0].lower() for name in wanted} - {project["name"]} <= pinned
