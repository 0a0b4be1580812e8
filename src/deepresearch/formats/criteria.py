"""Reading an outline's `criteria`."""

from __future__ import annotations

import re

from yaml import MappingNode, Node

from deepresearch.formats.keys import FindingList, KnownKeys, PlanMapping, as_name
from deepresearch.formats.yaml_file import entries_of, line_of, text_of
from deepresearch.model.plan import Criterion, Preference

_KINDS = ("must", "nice", "avoid")
_KEYS = KnownKeys(enforced=(*_KINDS, "prefer"))
_PREFERENCE_KEYS = KnownKeys(enforced=("field", "best", "if", "weight"))
_WEIGHT = re.compile(r"[0-9]{1,6}(?:\.[0-9]{1,6})?|\.[0-9]{1,6}")
_SHAPES = 'Write "{field: price, best: low, weight: 3}" or "{if: sso = yes, weight: 2}".'


def read_criteria(top: PlanMapping) -> tuple[tuple[Criterion, ...], tuple[Preference, ...]]:
    node = top.node("criteria")
    entry = PlanMapping(node, _KEYS, top.findings)
    advice = 'Put each condition under "must:", "nice:", "avoid:" or "prefer:".'
    if node and not any(kind in entry for kind in _KEYS.enforced):
        top.findings.add(
            "warning", "bad_criteria", top.line_of("criteria"), f"These are not applied. {advice}"
        )
        return (), ()
    for pair in entry.unknown:
        top.findings.add("error", "bad_criteria", pair.line, f'There is no kind "{pair.key}". {advice}')
    criteria = tuple(
        Criterion(kind, as_name(text_of(condition)), line_of(condition))
        for kind in _KINDS
        for condition in entries_of(entry.node(kind))
    )
    preferences = (_preference(child, top.findings) for child in entries_of(entry.node("prefer")))
    return criteria, tuple(filter(None, preferences))


def _preference(node: Node, findings: FindingList) -> Preference | None:
    if not isinstance(node, MappingNode):
        return Preference(condition=as_name(text_of(node)), line=line_of(node))
    entry = PlanMapping(node, _PREFERENCE_KEYS, findings)
    name, condition = as_name(entry.text("field")), as_name(entry.text("if"))
    best, weight = entry.keyword("best"), entry.text("weight") or "1"
    if entry.unknown:
        problem = f'A preference has no key "{entry.unknown[0].key}". {_SHAPES}'
    elif bool(name) == bool(condition) or (condition and best):
        problem = f'A preference has either "field" and "best", or "if". {_SHAPES}'
    elif name and best not in ("low", "high"):
        problem = f'Say which end of {name} is better. Write "best: low" or "best: high".'
    elif not _WEIGHT.fullmatch(weight):
        problem = f'weight can\'t be "{weight}". Write a number from 0 to 999999, such as 2 or 0.5.'
    else:
        return Preference(float(weight) if "." in weight else int(weight), name, best, condition, entry.line)
    findings.add("error", "bad_criteria", entry.line, problem)
    return None
