"""What a page's own style sheets do to its elements, as far as that changes what a reader sees.

Only selectors made of tags, classes, ids and attributes are matched. A browser knows the rest.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from lxml.html import HtmlElement

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_BLOCK_EDGE = re.compile(r"([^{}]*+)([{}]|\Z)")
_DECLARATION = re.compile(
    r"(?<![\w-])(display|visibility|text-decoration|content|font-size|left|top|text-indent|flex-direction"
    r"|grid-template-columns|vertical-align|transform|rotate)(?:-line)?\s*:([^;!]*)(!\s*important)?"
)
_WORTH_READING = re.compile(
    r"display|grid-template|visibility|line-through|(?<!-)content\s*:|font-size:\s*0(?!\.)|text-indent|-\d{4}"
    r"|vertical-align:\s*(?:super|(?:text-)?top)|rotate|scale[x(]+-"
)
_SIMPLE = re.compile(r"""([.#]?)((?:[\w-]|\\.)+)|\[([a-z][a-z\d-]*)(?:=["']?([^\]"']*)["']?)?\]|\*""")
_NAME = re.compile(r"[.#][\w-]+")
_GENERATED = re.compile(r"::?(before|after)$")
_ALWAYS_HOLDS = re.compile(r"@layer.*|@media\s+(only\s+)?(screen|all)|@supports\s*\(.*", re.DOTALL)
_MAX_STEPS = 6
_MAX_COMPARISONS = 300_000  # For one page, so that a huge sheet over a huge page stays quick.
_ANCESTORS = 10  # About how many an element has.
_INLINE = 1_000_000


class _Step(NamedTuple):
    """One element in a selector, such as `li.off`."""

    names: frozenset[str]  # As they are written: "li", ".off", "#plans".
    attributes: tuple[tuple[str, str | None], ...]
    is_child: bool  # Of the step before it, and not just a descendant.


class _Rule(NamedTuple):
    steps: list[_Step]
    weight: int
    declarations: str
    is_generated: bool  # For ::before or ::after.
    is_conditional: bool  # Inside @media or the like.


Styles = dict[HtmlElement, dict[str, str]]


def computed_styles(root: HtmlElement) -> Styles:
    """Return the properties that matter here, for each element that has any."""
    sheets = root.xpath("//style[not(ancestor::noscript or ancestor::template)]")
    names = {
        element: _names(element.tag, element.get("class"), element.get("id"))
        for element in (root.iter() if sheets else ())
    }
    by_name: dict[str, list[HtmlElement]] = defaultdict(list)
    for element, own in names.items():
        for name in own:
            by_name[name].append(element)
    applied: dict[HtmlElement, list[_Rule]] = defaultdict(list)
    room = _MAX_COMPARISONS
    for rule in _rules(sheets, set(by_name)):
        last = rule.steps[-1]
        if last.names:
            candidates = min((by_name[name] for name in last.names), key=len)
        else:
            candidates = (
                root.xpath(f"descendant::*[@{last.attributes[0][0]}]") if last.attributes else list(names)
            )
        room -= (
            len(candidates) * (_ANCESTORS if len(rule.steps) > 1 else 1) + (not last.names) * len(names) // 20
        )
        if room < 0:
            break
        for element in candidates:
            if _matches(element, rule.steps, names):
                applied[element].append(rule)
    for element in root.xpath("descendant::*[@style]"):
        applied[element].append(_Rule([], _INLINE, element.get("style"), False, False))
    return {element: _cascade(rules) for element, rules in applied.items()}


def _cascade(rules: list[_Rule]) -> dict[str, str]:
    declared = []
    for rule in rules:
        for name, written, important in _declarations(rule.declarations):
            value = written.strip()
            # What shows at any width of the screen is seen, so a condition may only reveal.
            reveals = name in ("display", "visibility") and value not in ("none", "hidden")
            if rule.is_generated == (name == "content") and (reveals or not rule.is_conditional):
                declared.append(((bool(important), rule.weight, rule.is_conditional), name, value))
    return {name: value for _, name, value in sorted(declared, key=lambda entry: entry[0])}


@lru_cache(maxsize=4096)
def _declarations(block: str) -> list[tuple[str, str, str]]:
    return _DECLARATION.findall(block.lower())


def _rules(sheets: list[HtmlElement], present: set[str]) -> Iterator[_Rule]:
    for sheet in sheets:
        media = sheet.get("media", "all")
        around = [] if media in ("all", "screen", "") else [f"@media {media}"]
        for text, edge in _BLOCK_EDGE.findall(_COMMENT.sub("", sheet.text or "")):
            if edge == "{":
                around.append(text.rpartition(";")[2].strip())
            elif around:
                selectors = around.pop()
                if _WORTH_READING.search(text.lower()) and all(map(_applies_on_screen, around)):
                    is_conditional = not all(map(_ALWAYS_HOLDS.fullmatch, around))
                    yield from _block_rules(selectors, text, is_conditional, present)


def _applies_on_screen(outer: str) -> bool:
    return outer.startswith("@") and "print" not in outer and "keyframes" not in outer


def _block_rules(
    selectors: str, declarations: str, is_conditional: bool, present: set[str]
) -> Iterator[_Rule]:
    if "(" in selectors:  # Its commas don't part selectors, and no selector with brackets is matched.
        selectors = re.sub(r"\([^()]*\)", "()", selectors)
    for written in selectors.split(","):
        # Most of a site's style sheet is for other pages, and this is the quickest way to see that.
        if "\\" not in written and "[" not in written and not present.issuperset(_NAME.findall(written)):
            continue
        selector, generated = _GENERATED.subn("", written.strip())
        if steps := _steps(selector, present):
            weight = sum({"#": 10_000, ".": 100}.get(name[0], 1) for step in steps for name in step.names)
            weight += 100 * sum(len(step.attributes) for step in steps)
            # A rule for every <div> or <section> only restates the browser's default.
            if weight >= 100 or re.search("none|hidden|line-through|content", declarations):
                yield _Rule(steps, weight, declarations, bool(generated), is_conditional)


def _steps(selector: str, present: set[str]) -> list[_Step]:
    """Return nothing for a selector that isn't understood, or that names something which the page lacks."""
    if ":" in selector.replace("\\:", ""):
        return []
    steps, is_child = [], False
    for part in selector.replace(">", " > ").split():
        if part == ">":
            is_child = True
            continue
        found = list(_SIMPLE.finditer(part))
        names = frozenset(simple[0].replace("\\", "") for simple in found if simple[2])
        if not names <= present or sum(len(simple[0]) for simple in found) != len(part):
            return []
        steps.append(_Step(names, tuple((simple[3], simple[4]) for simple in found if simple[3]), is_child))
        is_child = False
    return steps if len(steps) <= _MAX_STEPS else []


@lru_cache(maxsize=4096)
def _names(tag: str, classes: str | None, identifier: str | None) -> frozenset[str]:
    names = [tag, *(f".{name}" for name in (classes or "").split())]
    return frozenset([*names, f"#{identifier}"] if identifier else names)


def _matches(element: HtmlElement, steps: list[_Step], names: dict[HtmlElement, frozenset[str]]) -> bool:
    def fits(candidate: HtmlElement, step: _Step) -> bool:
        return step.names <= names[candidate] and all(
            name in candidate.attrib if value is None else candidate.get(name) == value
            for name, value in step.attributes
        )

    if not fits(element, steps[-1]):
        return False
    for at in range(len(steps) - 1, 0, -1):
        above = [element.getparent()] if steps[at].is_child else element.iterancestors()
        element = next((other for other in above if other is not None and fits(other, steps[at - 1])), None)
        if element is None:
            return False
    return True
