"""Writing what a browser showed as ordinary HTML, so that one extractor reads it and a plain copy alike.

What the browser computed is put in the markup: `hidden` on what isn't shown, `<s>` round struck text, table
roles on boxes that stand in a grid, and generated content, shadow roots and frames where they appear.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from html import escape
from typing import Any

from deepresearch.extract.box_grids import Box, find_grid

STYLES = (
    "display",
    "visibility",
    "text-decoration-line",
    "vertical-align",
    "font-size",
    "font-weight",
    "background-image",
    "mask-image",
)
MAX_DEPTH = 150  # What lies deeper is kept at this depth.
MIN_FRAME_PIXELS = 20
MAX_ICON_PIXELS = 48
_ELEMENT, _TEXT = 1, 3
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_DROPPED = {"style", "noscript", "template", "::marker"}
# These have no box for what is inside them, although a reader sees it or can open it.
_OPAQUE = {"head", "select", "svg", "math", "textarea", "script", "canvas", "object", "video", "audio"}
_ICON_GLYPH = re.compile("[\ue000-\uf8ff\U000f0000-\U0010ffff]")
_NAME = re.compile(r"[a-z][\w:.-]*", re.IGNORECASE)


def read_snapshot(snapshot: Mapping[str, Any], frames: Mapping[int, Box], number: int = 0) -> Box:
    """Return the tree in a reply to DOMSnapshot.captureSnapshot. `frames` has more trees, by their owners."""
    strings = [*snapshot["strings"], ""]  # An absent string has the index -1.
    document = snapshot["documents"][number]
    nodes = document["nodes"]
    inner = dict(zip(*(nodes["contentDocumentIndex"][key] for key in ("index", "value")), strict=True))
    checked, selected = set(nodes["inputChecked"]["index"]), set(nodes["optionSelected"]["index"])
    boxes: list[Box] = []
    holders: list[tuple[Box, int]] = []  # For each node, the box that takes its children, and its depth.
    for at, parent in enumerate(nodes["parentIndex"]):
        kind, pairs = nodes["nodeType"][at], [strings[index] for index in nodes["attributes"][at]]
        box = Box(
            tag=strings[nodes["nodeName"][at]].lower() if kind == _ELEMENT else "",
            text=strings[nodes["nodeValue"][at]] if kind == _TEXT else "",
            attributes=dict(zip(pairs[::2], pairs[1::2], strict=True)),
        )
        for name, is_on in (("checked", at in checked), ("selected", at in selected)):
            box.attributes.pop(name, None)
            box.attributes |= {name: ""} if is_on else {}
        box.frame = (
            read_snapshot(snapshot, {}, inner[at]) if at in inner else frames.get(nodes["backendNodeId"][at])
        )
        holder, depth = holders[parent] if parent >= 0 else (box, 0)
        if parent >= 0 and kind in (_ELEMENT, _TEXT):
            holder.children.append(box)
        boxes.append(box)
        holders.append((box, depth + 1) if depth < MAX_DEPTH else (holder, depth))
    _add_layout(boxes, document["layout"], strings)
    for box in reversed(boxes):
        box.children.sort(key=lambda child: (child.tag == "::after") - (child.tag == "::before"))
        box.is_shown = box.is_shown or any(child.is_shown for child in box.children)
        own = _ICON_GLYPH.sub("", box.text).strip()
        box.letters = len(own) + sum(child.letters for child in box.children if child.is_shown)
    boxes[0].attributes["url"] = strings[document["documentURL"]]
    return boxes[0]


def _add_layout(boxes: list[Box], layout: Mapping[str, Any], strings: list[str]) -> None:
    columns = (layout[key] for key in ("nodeIndex", "styles", "bounds", "text"))
    for at, styles, (left, top, width, height), text in zip(*columns, strict=True):
        box = boxes[at]
        if box.tag.startswith("::"):
            box.text += strings[text]
        if box.style:
            continue
        box.style = dict(zip(STYLES, (strings[index] for index in styles), strict=False))
        box.left, box.top, box.right, box.bottom = left, top, left + width, top + height
        is_too_small = not box.tag and box.style.get("font-size") == "0px"
        is_far_off = min(box.right, box.bottom) < -3000
        box.is_shown = box.style.get("visibility", "visible") == "visible" and not (
            is_too_small or is_far_off
        )


def rendered_html(document: Box) -> str:
    html = _children(document, True)
    # An icon font's glyph is no text, so it stays in a style sheet, where the extractor may know it.
    codes = sorted(set(re.findall(r"\bglyph_([\da-f]{4,6})\b", html)))
    rules = "".join(f'.glyph_{code}::before {{content: "\\{code}"}}' for code in codes)
    return f"<!doctype html>{html}<style>{rules}</style>"


def _children(box: Box, marks_hidden: bool) -> str:
    """`marks_hidden` is off inside what is already hidden, and where having no box says nothing."""
    if box.tag == "details" and "open" not in box.attributes:
        marks_hidden = False
    return "".join(_html(child, marks_hidden and box.tag not in _OPAQUE) for child in box.children)


def _html(box: Box, marks_hidden: bool) -> str:
    is_hidden = marks_hidden and not box.is_shown and box.tag not in _OPAQUE - {"svg", "select"}
    if box.tag in _DROPPED:
        return ""
    if box.tag.startswith("::"):
        # A first letter is still in its element's text.
        is_content = box.tag in ("::before", "::after") and box.is_shown
        text = _decorated(box, escape(_ICON_GLYPH.sub("", box.text)))
        return text + _picture_html(box, {}) if is_content else ""
    if not box.tag:
        return f"<span hidden>{escape(box.text)}</span>" if is_hidden and box.letters else escape(box.text)
    if box.tag == "script":
        return f"<script{_attributes(box.attributes)}>{_script_text(box)}</script>"
    attributes = dict(box.attributes)
    if marks_hidden:
        attributes.pop("hidden", None)
        attributes |= {"hidden": ""} if is_hidden and box.tag not in ("br", "wbr", "source") else {}
        if box.is_shown and re.search("hid|none", attributes.get("class", "") + attributes.get("style", "")):
            attributes["style"] = "display: block"  # So that its class isn't taken to hide it.
    generated = "".join(child.text for child in box.children if child.tag.startswith("::") and child.is_shown)
    if glyph := _ICON_GLYPH.search(generated):
        attributes["class"] = f"{attributes.get('class', '')} glyph_{ord(glyph[0]):x}"
    picture = _picture_html(box, attributes)
    if picture and box.tag in ("span", "i", "div"):
        return picture
    tag = box.tag if _NAME.fullmatch(box.tag) and box.tag != "slot" else "span"
    if tag in _VOID:
        return f"<{tag}{_attributes(attributes)}>"
    if body := _frame_body(box):
        return f"<div>{_children(body, marks_hidden)}</div>"
    marks_hidden = marks_hidden and not is_hidden
    content = _grid_html(box) if marks_hidden else ""
    content = _decorated(box, content or _children(box, marks_hidden)) + picture
    return f"<{tag}{_attributes(attributes)}>{content}</{tag}>"


def _picture_html(box: Box, attributes: Mapping[str, str]) -> str:
    """Return an <img> for an empty box in which a style sheet draws an icon, and else nothing."""
    drawn = re.search(
        r'url\("(.*?)"\)', box.style.get("mask-image", "") + box.style.get("background-image", "")
    )
    is_small = box.bottom - box.top <= MAX_ICON_PIXELS or box.tag == "td"
    if not drawn or not is_small or not box.is_shown or box.letters or box.parts:
        return ""
    return f"<img{_attributes({**attributes, 'src': drawn[1][:2000]})}>"


def _script_text(script: Box) -> str:
    return re.sub(r"(?i)</(?=script)", r"<\\/", "".join(child.text for child in script.children))


def _attributes(attributes: Mapping[str, str]) -> str:
    return "".join(f' {name}="{escape(text)}"' for name, text in attributes.items() if _NAME.fullmatch(name))


def _decorated(box: Box, content: str) -> str:
    if not box.letters or box.tag in ("table", "tbody", "tr", "ul", "ol", "html"):
        return content
    if box.is_struck and box.tag not in ("s", "del", "strike"):
        content = f"<s>{content}</s>"
    if box.style.get("vertical-align") == "super" and box.tag != "sup":
        content = f"<sup>{content}</sup>"
    return content


def _frame_body(box: Box) -> Box | None:
    """Return the body of a frame that is on show and has text."""
    if (
        not box.frame
        or not box.is_shown
        or min(box.right - box.left, box.bottom - box.top) < MIN_FRAME_PIXELS
    ):
        return None
    if box.frame.attributes["url"].startswith("chrome-error:"):
        return None
    parts = (part for root in box.frame.children for part in root.children)
    return next((part for part in parts if part.tag == "body" and part.letters), None)


def _grid_html(box: Box) -> str:
    """Return a box's content as a table, or nothing if it doesn't stand in a grid."""
    if not (grid := find_grid(box)):
        return ""
    lines = []
    for number, row in enumerate(grid.rows):
        role = "cell" if number else "columnheader"
        cells = (
            f'<div role="{role}" colspan="{span}">{_html(cell, True) if cell else ""}</div>'
            for cell, span in row
        )
        lines.append(f'<div role="row">{"".join(cells)}</div>')
    before, after = ("".join(_html(part, True) for part in parts) for parts in (grid.before, grid.after))
    return f'{before}<div role="table">{"".join(lines)}</div>{after}'
