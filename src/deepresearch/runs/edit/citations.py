"""Keeping what mentions an item or a field in step with its name."""

from __future__ import annotations

import re

from deepresearch.base.files import SavedText
from deepresearch.base.text import name_key
from deepresearch.formats.keys import split_list
from deepresearch.formats.markdown import CITATION
from deepresearch.formats.yaml_edit import KeyPath, Node, YamlDocument
from deepresearch.runs.run import Run

Renaming = tuple[str, str]  # The old name and the new.


def rename_in_citations(run: Run, item: Renaming | None = None, field: Renaming | None = None) -> None:
    """Rewrite the `[[Item: field]]` citations of summary.md."""

    def renamed(citation: re.Match[str]) -> str:
        inside = citation[1]
        # Names may hold colons too, so every colon is tried as the one that parts them.
        for colon in re.finditer(r":\s*", inside):
            left, right = inside[: colon.start()], inside[colon.end() :]
            if item and name_key(left) == name_key(item[0]) and ":" not in right:
                return f"[[{item[1]}{colon[0]}{right}]]"
            if field and name_key(right) == name_key(field[0]):
                return f"[[{left}{colon[0]}{field[1]}]]"
        return citation[0]

    summary = SavedText.read(run.path("summary.md"))
    if summary.text:
        summary.text = CITATION.sub(renamed, summary.text)
        summary.save()


def replace_column(outline: YamlDocument, old: str, new: str | None) -> None:
    """Rename one of an outline's `columns`, or take it out."""
    for key_path, node in reversed(_scalars(outline, "columns")):
        in_list = len(key_path) > 1
        names = [node.text] if in_list else split_list(node.text)
        changed = [new if name_key(name) == name_key(old) else name for name in names]
        if changed == [None] and in_list:
            outline.remove(key_path)
        elif changed != names:
            outline.put(key_path, ", ".join(filter(None, changed)))


def criteria_about(outline: YamlDocument, name: str, names: list[str]) -> list[tuple[KeyPath, re.Match[str]]]:
    """Return the criteria that start with this field, and not with a longer one among `names`."""
    any_name = "|".join(map(re.escape, sorted({name, *names}, key=len, reverse=True)))
    subject = re.compile(rf"\s*({any_name})(?![\w-])", re.IGNORECASE)
    matches = (
        (key_path, subject.match(node.text))
        for key_path, node in _scalars(outline, "criteria")
        if key_path[-1] not in ("best", "weight")
    )
    return [
        (key_path, match) for key_path, match in matches if match and name_key(match[1]) == name_key(name)
    ]


def rename_in_outline(outline: YamlDocument, old: str, new: str, names: list[str]) -> None:
    """Rename a field in an outline's `columns` and `criteria`."""
    replace_column(outline, old, new)
    for key_path, match in criteria_about(outline, old, names):
        outline.put(key_path, match.string[: match.start(1)] + new + match.string[match.end(1) :])


def _scalars(outline: YamlDocument, key: str) -> list[tuple[KeyPath, Node]]:
    written = outline.root.spelling(key)
    nodes = outline.root.members[written].walk((written,)) if written else ()
    return [(key_path, node) for key_path, node in nodes if node.kind == "scalar"]
