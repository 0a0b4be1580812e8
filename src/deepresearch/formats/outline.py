"""Reading outline.yaml, however its items are listed."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from deepresearch.base.errors import FileError
from deepresearch.base.files import confined
from deepresearch.base.urls import is_purl
from deepresearch.formats.criteria import read_criteria
from deepresearch.formats.ids import with_ids
from deepresearch.formats.keys import FindingList, KnownKeys, PlanMapping, as_name, folded, is_address
from deepresearch.formats.yaml_file import (
    Pair,
    children,
    is_blank,
    is_collection,
    line_of,
    pairs,
    text_of,
)
from deepresearch.formats.yaml_slips import read_plan_file
from deepresearch.model.plan import DEPTHS, OUTLINE, Execution, Item, Models, Outline
from deepresearch.model.sites import repo_url

MAX_ITEMS = 20_000
MAX_NAME = 2_000
ITEM_KEYS = KnownKeys(
    enforced=("name item_name item 名称 名稱", "id item_id", "sites"),
    other=(
        "description desc note notes summary hint 描述 说明",
        "url official_url homepage website uri urls",
        "category group 类别 分类",
        "aliases alias aka",
        "repo repository",
        "package purl",
    ),
)
_OTHER_NAME = re.compile(r"name(en|zh|cn)|(en|zh|cn|english|chinese|short|full)name|slug|[中英]文名称?")
_GROUP_KEYS = KnownKeys(enforced=("items",), other=("category group name title id",))
OUTLINE_KEYS = KnownKeys(
    enforced=(
        "items research_items item_list 调研对象 研究对象",
        "execution execution_config",
        "criteria",
        "documents",
    ),
    other=(
        "format",
        "topic research_topic title 主题",
        "purpose goal objective description",
        "created created_at generated_at",
        "question",
        "parent",
        "columns",
        "time_range time_range_for_search",
        "output_dir",
    ),
)
_EXECUTION_KEYS = KnownKeys(
    enforced=("depth", "searches", "fetches", "modules module", "search", "review", "screen"),
    other=("batch_size", "items_per_agent", "time_range", "recall", "models", "find", "output_dir"),
)
_ROLE_KEYS = KnownKeys(enforced=("research", "review", "redo"))
# A name reaches a host's command line, so it can't look like a flag or hold a shell's signs.
_MODEL_NAME = re.compile(r"\w[\w.:/@+\[\]-]{0,199}")
_NOT_A_REPO = "is not a repository. Write OWNER/NAME for GitHub, or the repository's address."
_NOT_A_PACKAGE = "is not a package URL. Write it like pkg:pypi/httpx or pkg:npm/react."


def read_outline(folder: Path) -> Outline:
    top = _read_top(folder)
    findings = top.findings
    parts = [pair for pair in top.unknown if folded(pair.key) in ("chapters", "sections")]
    if parts and "items" not in top:
        problem = (
            f"This outlines a document: it has {parts[0].key} and no items. "
            'List the things to compare under "items:".'
        )
        raise FileError("no_items", findings.file, parts[0].line, problem)
    if not top.text("topic"):
        findings.add(
            "warning", "missing_topic", 1, 'There is no topic. Add a line such as "topic: Databases".'
        )
    if top.node("items") and not is_collection(top.node("items")):
        top.report("items", "bad_value", 'items must be a list. Put each on its own line, after "- name: ".')
    criteria, preferences = read_criteria(top)
    return Outline(
        topic=as_name(top.text("topic")) or folder.name,
        items=with_ids(read_items([pair.value for pair in top.every("items")], findings), folder),
        execution=_execution(top),
        purpose=top.text("purpose"),
        created=top.text("created"),
        question=top.text("question"),
        parent=top.text("parent"),
        columns=top.texts("columns"),
        criteria=criteria,
        preferences=preferences,
        documents=top.texts("documents"),
        findings=findings.by_line,
    )


def read_output_dir(folder: Path) -> str:
    """Return where another tool was told to put the results, as it was written."""
    top = _read_top(folder)
    execution = PlanMapping(top.node("execution"), _EXECUTION_KEYS, top.findings)
    return execution.text("output_dir") or top.text("output_dir")


def read_items(nodes: list[Node], findings: FindingList) -> list[Item]:
    """Return the items with their ids as written. A repeat is reported, and left out."""
    items: dict[tuple[str, str], Item] = {}
    by_id: dict[str, Item] = {}
    for count, item in enumerate((item for node in nodes for item in _items_under(node, "", findings)), 1):
        line = item.line or 1
        if count > MAX_ITEMS:
            problem = f"There are more than {MAX_ITEMS:,} items. Split them among several runs."
            raise FileError("too_many_items", findings.file, line, problem)
        if max(len(item.name), len(item.id)) > MAX_NAME:
            problem = (
                f'This name or id has more than {MAX_NAME:,} characters. Move the rest to "description".'
            )
            raise FileError("too_large", findings.file, line, problem)
        if not item.name:
            findings.add("error", "missing_name", line, 'This item has no name. Add "name: …", or delete it.')
            continue
        first = items.setdefault((item.id, item.name), item)
        if first is not item:
            problem = f'"{item.name}" is on line {first.line} too. Delete one, or give each its own id.'
            findings.add("error", "duplicate_item", line, problem)
        elif item.id and by_id.setdefault(item.id, item) is not item:
            problem = f'The id "{item.id}" is on line {by_id[item.id].line} too. Give each item its own.'
            findings.add("error", "duplicate_id", line, problem)
    return list(items.values())


def _read_top(folder: Path) -> PlanMapping:
    path = confined(folder / OUTLINE, folder)
    root, findings = read_plan_file(path)
    if not pairs(root):
        problem = 'This is not an outline. Give it a line "topic: …" and a list under "items:".'
        raise FileError("bad_outline", path, line_of(root), problem)
    top = PlanMapping(root, OUTLINE_KEYS, findings)
    top.check_format()
    return top


def _execution(top: PlanMapping) -> Execution:
    node = top.node("execution")
    if node and not isinstance(node, MappingNode):
        top.report(
            "execution",
            "bad_value",
            'execution must be a mapping of keys. Write it like "execution: {depth: deep}".',
        )
    for pair in top.unknown:
        name, value = _EXECUTION_KEYS.meaning(pair.key), text_of(pair.value).casefold()
        if name:
            # Other tools use these words at the top too, with values that aren't ours.
            is_ours = name in _EXECUTION_KEYS.enforced and (value in (*DEPTHS, "host") or value.isdecimal())
            problem = f'"{pair.key}" does nothing here. Indent it under "execution:".'
            top.findings.add("error" if is_ours else "warning", "misplaced_key", pair.line, problem)
    entry, defaults = PlanMapping(node, _EXECUTION_KEYS, top.findings), Execution()
    batch_size = entry.number("batch_size", minimum=1)
    return Execution(
        depth=entry.choice("depth", DEPTHS, defaults.depth),
        searches=entry.number("searches", minimum=0),
        fetches=entry.number("fetches", minimum=0),
        batch_size=batch_size or defaults.batch_size,
        items_per_agent=entry.number("items_per_agent", minimum=1) or defaults.items_per_agent,
        modules=tuple(name for name in entry.texts("modules") if name != "auto"),
        time_range=entry.text("time_range") or top.text("time_range"),
        search=entry.choice("search", ("providers", "host"), defaults.search),
        recall=entry.switch("recall") if "recall" in entry else defaults.recall,
        review=entry.switch("review") if "review" in entry else None,
        models=_models(entry),
        screen=entry.switch("screen"),
        find=entry.number("find", minimum=1),
        session_batch=batch_size or defaults.session_batch,
    )


def _models(execution: PlanMapping) -> Models:
    node = execution.node("models")
    roles = PlanMapping(node, _ROLE_KEYS, execution.findings)
    if roles.unknown or (node and not isinstance(node, MappingNode)):
        problem = 'The roles are research, review and redo. Write it like "models: {research: sonnet}".'
        execution.report("models", "bad_value", problem)
    names = {}
    for role in _ROLE_KEYS.enforced:
        name = roles.text(role)
        if name and not _MODEL_NAME.fullmatch(name):
            roles.report(role, "bad_value", f'"{name}" is not a model\'s name. Write one, or inherit.')
        elif name.casefold() != "inherit":
            names[role] = name
    return Models(**names)


def _items_under(node: Node, category: str, findings: FindingList) -> Iterator[Item]:
    if isinstance(node, MappingNode) and any(ITEM_KEYS.meaning(pair.key) == "name" for pair in pairs(node)):
        yield _item(PlanMapping(node, ITEM_KEYS, findings), category)  # One item, with its dash forgotten.
        return
    for pair in pairs(node):
        yield from _keyed_items(pair, category, findings)
    entries: dict[Node, PlanMapping] = {
        child: PlanMapping(child, ITEM_KEYS, findings)
        for child in children(node)[: MAX_ITEMS + 1]
        if isinstance(child, MappingNode) and not _is_group(child)
    }
    naming_key = _naming_key([entry for entry in entries.values() if "name" not in entry])
    for child in children(node):
        if isinstance(child, ScalarNode):
            if child.value.strip():
                yield Item("", as_name(child.value), category=category, line=line_of(child))
        elif _is_group(child):
            yield from _group_items(child, category, findings)
        elif isinstance(child, SequenceNode):
            yield from _items_under(child, category, findings)
        else:
            yield from _listed_items(
                entries.get(child) or PlanMapping(child, ITEM_KEYS, findings), naming_key, category, findings
            )


def _listed_items(
    entry: PlanMapping, naming_key: str | None, category: str, findings: FindingList
) -> Iterator[Item]:
    candidates = _possible_names(entry)
    name = next((text_of(pair.value) for pair in candidates if folded(pair.key) == naming_key), "")
    if name or "name" in entry or "id" in entry or len(candidates) != 1:
        yield _item(entry, category, name)
    elif is_collection(candidates[0].value):
        yield from _keyed_items(candidates[0], category, findings)
    else:  # `- Acme: the database`
        pair = candidates[0]
        item = _item(entry, category, pair.key)
        yield replace(item, description=item.description or as_name(text_of(pair.value)))


def _keyed_items(pair: Pair, category: str, findings: FindingList) -> Iterator[Item]:
    """Read a key that is a group's name, an item's name or, where a name is inside, an item's id."""
    if isinstance(pair.value, SequenceNode):
        yield from _items_under(pair.value, as_name(pair.key), findings)
    elif _is_group(pair.value):
        yield from _group_items(pair.value, as_name(pair.key), findings)
    elif isinstance(pair.value, MappingNode):
        entry = PlanMapping(pair.value, ITEM_KEYS, findings)
        item = _item(entry, category, pair.key)
        yield replace(item, id=item.id or (as_name(pair.key) if "name" in entry else ""), line=pair.line)
    else:
        description = "" if is_blank(pair.value) else as_name(text_of(pair.value))
        yield Item("", as_name(pair.key), description, category=category, line=pair.line)


def _is_group(node: Node) -> bool:
    return any(folded(pair.key) == "items" and is_collection(pair.value) for pair in pairs(node))


def _group_items(node: Node, category: str, findings: FindingList) -> Iterator[Item]:
    group = PlanMapping(node, _GROUP_KEYS, findings)
    for pair in group.every("items"):
        yield from _items_under(pair.value, as_name(group.text("category")) or category, findings)


def _possible_names(entry: PlanMapping) -> list[Pair]:
    """Return the keys that may name an item with no `name`, in the order that they were written."""
    return sorted(
        [*entry.unknown, *entry.every("repo"), *entry.every("package")],
        key=lambda pair: pair.value.start_mark.index,
    )


def _naming_key(nameless: list[PlanMapping]) -> str | None:
    """Choose the key that names items with no `name`: one that says so, or else one that tells them apart."""
    values: dict[str, set[str]] = defaultdict(set)
    for pair in (pair for entry in nameless for pair in _possible_names(entry)):
        if isinstance(pair.value, ScalarNode) and not is_blank(pair.value):
            values[folded(pair.key)].add(pair.value.value)
    if name_like := [key for key in values if key.endswith(("name", "title", "label", "名称"))]:
        return max(name_like, key=lambda key: (len(values[key]), key.endswith("name")))
    distinct = (key for key, seen in values.items() if len(seen) == len(nameless) > 1)
    return next((key for key in distinct if not all(text.isdecimal() for text in values[key])), None)


def _is_other_name(pair: Pair) -> bool:
    is_text = isinstance(pair.value, ScalarNode) and not is_blank(pair.value)
    return is_text and bool(_OTHER_NAME.fullmatch(folded(pair.key)))


def _item(entry: PlanMapping, category: str, other_name: str = "") -> Item:
    named = entry.every("name")
    if named and is_collection(named[0].value) and named[0].value.value:
        entry.report("name", "bad_value", "A name is one text. Put it in quotes.")
    # An item may be called null.
    name = entry.text("name") or (text_of(named[0].value) if named else other_name) or entry.text("id")
    urls = entry.texts("url") if is_collection(entry.node("url")) else entry.text("url").split()[:1]
    if urls and not is_address(urls[0]):
        entry.report(
            "url", "bad_url", f'"{entry.text("url")}" is not an address. Write https://acme.example/.'
        )
    others = [as_name(text_of(pair.value)) for pair in entry.unknown if _is_other_name(pair)]
    return Item(
        id=as_name(entry.text("id")),
        name=as_name(name),
        description=entry.text("description"),
        url=next((url for url in urls if is_address(url)), ""),
        sites=_sites(entry),
        category=as_name(entry.text("category")) or category,
        aliases=(*entry.texts("aliases"), *(other for other in others if other != other_name)),
        repo=_checked(entry, "repo", repo_url, _NOT_A_REPO),
        package=_checked(entry, "package", is_purl, _NOT_A_PACKAGE),
        line=entry.line,
    )


def _sites(entry: PlanMapping) -> tuple[str, ...]:
    sites = []
    for site in entry.texts("sites"):
        if entry.accepts_site("sites", site):
            sites.append(site)
        else:
            entry.report("sites", "bad_site", f'"{site}" is not a site. Write it like docs.acme.example.')
    return tuple(sites)


def _checked(entry: PlanMapping, key: str, is_valid: Callable[[str], object], problem: str) -> str:
    text = entry.text(key)
    if text and not is_valid(text):
        entry.report(key, f"bad_{key}", f'"{text}" {problem}')
        return ""
    return text
