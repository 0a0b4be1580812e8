"""Reading YAML within limits, as a tree in which every value is text and knows its line."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from deepresearch.base.errors import FileError
from deepresearch.base.files import read_text
from deepresearch.formats.json_file import MAX_DEPTH, too_deep, without_repeats

_NULLS = ("", "~", "null", "Null", "NULL")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
MAX_BYTES = 8 * 1024 * 1024
MAX_NODES = 500_000  # This and the next count what an alias stands for, each time that it is used.
MAX_CHARACTERS = 2 * MAX_BYTES
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_QUOTE = "Put the whole value in double quotes."
# What a wrong line looks like, and its likely fix. The first that fits is given.
_FIXES = (
    (r"^ *\t", "Indent with spaces, not tabs."),
    (r"^\s*```", "Delete the ``` lines around the YAML."),
    (r"(^\s*-|:)\s+[@`%*!&]", f"A value can't start with @, `, %, *, ! or &. {_QUOTE}"),
    (r'(^\s*-|:)\s+"[^"]*\\[^"\\nt]', "A backslash in double quotes starts an escape. Use single quotes."),
    (
        r"""(^\s*-|:)\s+("[^"]*"|'[^']*')\s*[^\s#,:\]}]""",
        "Text follows a closing quote. Put the whole value in quotes of the other kind.",
    ),
    (r"""^[^"']*(^\s*-|:)\s+("[^"]*|'[^']*)$""", "A quote is left open. Close it."),
    (r"^[^\[{]*?:\s+[^\s\[{\"'].*:(\s|$)", f'The value contains ": ". {_QUOTE}'),
    (r"[\[{][^\]}]*$", "Close the bracket, and put each value inside it in double quotes."),
    (r"[\[{]", "Put each value inside the brackets in double quotes, or the whole value if it is text."),
    (r"^\s*(- )?[\w-]+(:\S|：)", "Put a plain colon and a space after the key."),
)
_GENERAL_FIX = (
    'Line this up with its neighbours, and put any value that contains ": " or " #" in double quotes.'
)


class Pair(NamedTuple):
    key: str
    line: int
    value: Node


def compose(path: Path) -> yaml.Node:
    """Return a file's tree, whose marks count characters of `files.read_text(path)`."""
    return compose_text(read_text(path, MAX_BYTES), path)


def compose_text(text: str, path: Path) -> yaml.Node:
    """Return the tree of text that is, or is about to be, in `path`. No text is an empty mapping."""
    if control := _FORBIDDEN.search(text):
        problem = (
            f"This line contains the control code U+{ord(control[0]):04X}, which YAML forbids. Delete it."
        )
        raise FileError("invalid_yaml", path, text.count("\n", 0, control.start()) + 1, problem)
    text = with_plain_spaces(text)
    try:
        _check_limits(text, path)
        documents = [node for node in yaml.compose_all(text, LOADER) if node.value != ""]
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text, path) from None
    if len(documents) > 1:
        problem = "A second YAML document starts here. Delete the --- line above it."
        raise FileError("invalid_yaml", path, documents[1].start_mark.line + 1, problem)
    if not documents:
        end = yaml.Mark(str(path), len(text), 0, 0, None, 0)
        return yaml.MappingNode("tag:yaml.org,2002:map", [], end, end)
    root: yaml.Node = documents[0]
    return root


def with_plain_spaces(text: str) -> str:
    """Text pasted from a web page has spaces that YAML would take for letters. No position changes."""
    return text.replace("\xa0", " ").replace("\u202f", " ")


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def pairs(node: Node | None) -> list[Pair]:
    """Return a mapping's keys, repeats too, then those that `<<` brings in. Other nodes have none."""
    if not isinstance(node, MappingNode):
        return []
    result = [Pair(text_of(key), line_of(key), value) for key, value in node.value if key.value != "<<"]
    if len(result) < len(node.value):
        taken = {pair.key for pair in result}
        for merged in (value for key, value in node.value if key.value == "<<"):
            for source in children(merged) or [merged]:
                more = [pair for pair in pairs(source) if pair.key not in taken]
                result += more
                taken.update(pair.key for pair in more)
    return result


def children(node: Node | None) -> list[Node]:
    return node.value if isinstance(node, SequenceNode) else []


def entries_of(node: Node | None) -> list[Node]:
    """Return the entries of a list that are not blank. A single entry needs no dash."""
    return [child for child in children(node) or ([node] if node else []) if not is_blank(child)]


def is_collection(node: Node | None) -> bool:
    return isinstance(node, MappingNode | SequenceNode)


def is_blank(node: Node | None) -> bool:
    return node is None or not node.value or (_is_bare(node) and node.value in _NULLS)


def text_of(node: Node | None) -> str:
    """Return a scalar as it was written, or a collection's words in one text."""
    if isinstance(node, ScalarNode):
        return str(node.value).strip()
    return "; ".join([*map(text_of, children(node)), *(f"{p.key}: {text_of(p.value)}" for p in pairs(node))])


def plain(node: Node) -> Any:
    """Return JSON's kinds of data. A scalar stays text unless it would be written back the same way."""
    if isinstance(node, MappingNode):
        return without_repeats([(pair.key, plain(pair.value)) for pair in pairs(node)])
    if isinstance(node, SequenceNode):
        return [plain(child) for child in node.value]
    if not _is_bare(node):
        return node.value
    if node.value in _NULLS:
        return None
    if node.value in ("true", "false"):
        return node.value == "true"
    return int(node.value) if _WHOLE_NUMBER.fullmatch(node.value) else node.value


def _is_bare(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style


def _check_limits(text: str, path: Path) -> None:
    """Go through the events first: building the tree recurses in C, where deep input is a crash."""
    nodes = characters = 0
    opened: list[tuple[str | None, int, int]] = []
    deepest = [0]  # For the top and each open collection, the deepest level reached inside it.
    anchors: dict[str | None, tuple[int, int, int]] = {}  # Nodes, characters and height.
    event: Any
    for event in yaml.parse(text, LOADER):
        line = event.start_mark.line + 1
        if isinstance(event, yaml.ScalarEvent):
            nodes, characters = nodes + 1, characters + len(event.value)
            anchors[event.anchor] = (1, len(event.value), 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes, characters))
            deepest.append(len(opened))
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, nodes_before, characters_before = opened.pop()
            reached = deepest.pop()
            deepest[-1] = max(deepest[-1], reached)
            anchors[anchor] = (nodes - nodes_before, characters - characters_before, reached - len(opened))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                problem = f"*{event.anchor} names no finished &anchor above. If it is text, put it in quotes."
                raise FileError("invalid_yaml", path, line, problem)
            more_nodes, more_characters, height = anchors[event.anchor]
            nodes, characters = nodes + more_nodes, characters + more_characters
            deepest[-1] = max(deepest[-1], len(opened) + height)
        if deepest[-1] > MAX_DEPTH:
            raise too_deep(path, line)
        if nodes > MAX_NODES or characters > MAX_CHARACTERS:
            problem = (
                f"With its aliases written out, the file passes {MAX_NODES:,} values or "
                f"{MAX_CHARACTERS:,} characters here. Split it, or use fewer aliases."
            )
            raise FileError("too_large", path, line, problem)


def _explain(error: yaml.MarkedYAMLError, text: str, path: Path) -> FileError:
    lines = text.rstrip("\n").split("\n")
    noticed = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    if "nesting depth" in (error.problem or ""):  # Newer parsers have a limit too, and may look ahead to it.
        return too_deep(path, noticed + 1)
    line_indexes = [noticed]
    # An open quote, an open bracket or a missing colon is noticed only on a later line.
    if error.context_mark and "block" not in (error.context or ""):
        began = min(error.context_mark.line, noticed)
        line_indexes = [began] if "simple key" in (error.context or "") else [began, noticed]
    if "tab" in (error.problem or ""):
        line_indexes = [noticed]
    problem = f"This is not valid YAML ({error.problem})."
    for index in line_indexes:
        for pattern, fix in _FIXES:
            if re.search(pattern, lines[index][:1000]):
                return FileError("invalid_yaml", path, index + 1, f"{problem} {fix}")
    return FileError("invalid_yaml", path, line_indexes[0] + 1, f"{problem} {_GENERAL_FIX}")
