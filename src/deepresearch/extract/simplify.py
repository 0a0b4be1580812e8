"""Rewriting a page's tree as small, shallow HTML that has all of its text.

On a tree that `annotate` has not changed, this is version 1 of the extraction, with which `refresh` checks
older runs. That text must stay the same, so a new rule for icons, prices or struck text goes in `annotate`.
"""

from __future__ import annotations

import re
from html import escape

from lxml import etree
from lxml.html import HtmlElement

from deepresearch.extract.markup import HIDDEN, STRUCK, TAB, UNREAD, YES_OR_NO
from deepresearch.extract.tables import Rows, data_rows, table_html
from deepresearch.extract.text import clean, clean_line, columns_apart
from deepresearch.model.page import hidden_mark, unread_mark

_CURRENCY = "$€£¥₹₩₽"  # The signs that version 1 knew.
_PRICE_END = re.compile(rf"[{_CURRENCY}] ?\d[\d,.]*$")
_SPACE = re.compile(r"\s+")
_MAX_NESTING = 12
_MAX_NUMBERED = 500  # markdownify counts an item's elder siblings anew for each item.
# Class names that strike text out, such as "line-through" and "old-price".
_STRUCK_CLASS = re.compile(
    r"(?:^|\s)(?:(?!no-)(?:[\w-]+-)?(?:line-?through|strike-?through)|strike|"
    r"(?:old|was)[-_]?price|price[-_]+(?:old|was))(?:\s|$)",
    re.IGNORECASE,
)
_HAS_TEXT = etree.XPath(
    "boolean(.//text()[normalize-space(translate(., '\u00a0', ' '))][not(ancestor::svg)])"
)
_ICONS = {
    "✓": re.compile(r"\b(fa|bi|icon|lucide|glyphicon|octicon)-(circle-)?(check|checkmark|tick)\b"),
    "✗": re.compile(r"\b(fa|bi|icon|lucide|glyphicon|octicon)-(circle-)?(times|xmark|x|cross|close)\b"),
}


def _tags(names: str) -> frozenset[str]:
    return frozenset(names.split())


_UNSEEN = _tags(
    "script title meta datalist annotation annotation-xml rt rp noembed noframes desc defs symbol"
)
_HEADINGS = _tags("h1 h2 h3 h4 h5 h6")
_CONTAINERS = _tags("ul ol li blockquote")
_BLOCKS = (
    _HEADINGS
    | _CONTAINERS
    | _tags(
        """p div section article main aside nav header footer form fieldset legend address figure figcaption
    dl dt dd details summary dialog center hr pre table caption tr td th noscript select textarea menu"""
    )
)
_BOXES = _tags("button option label input img svg text mn mi mo")  # Inline, but never part of a word.
_CODE = _tags("code kbd samp tt")
_STRUCK = _tags("del s strike")


def simplify(root: HtmlElement) -> str:
    return _HtmlWriter().write(root)


class _HtmlWriter:
    """Walks without recursion. In a table's cell, everything goes on one line."""

    def __init__(self, cell: HtmlElement | None = None, struck: bool = False, hidden: bool = False) -> None:
        self.cell = cell
        self.only_icons = cell is not None and not _HAS_TEXT(cell)
        self.html: list[str] = []
        self.seen, self.unseen = _InlineText(), _InlineText()
        self.hidden: list[HtmlElement | None] = [None] if hidden else []
        self.last_heading = (1, "")  # Its level and its HTML.
        self.before_tabs: list[tuple[int, str]] = []  # The last heading before each open panel.
        self.heading_to_repeat = ""
        self.containers: list[HtmlElement] = []
        self.heading: HtmlElement | None = None
        self.struck: list[HtmlElement | None] = [None] if struck else []
        self.code_depth = 0
        self.tables: dict[HtmlElement, Rows] = {}
        self.cells: set[HtmlElement] = set()

    @property
    def line(self) -> _InlineText:
        return self.unseen if self.hidden else self.seen

    def write(self, top: HtmlElement) -> str:
        walk = etree.iterwalk(top, events=("start", "end"))
        for event, element in walk:
            if event == "end":
                self._leave(element)
                if element.tail and element is not top:
                    self._add(element.tail)
            elif not self._enter(element):
                walk.skip_subtree()
            elif element.text:
                self._add(element.text)
        if self.cell is not None:
            return self._take_line()
        self._end_line()
        return "".join(self.html)

    def _enter(self, element: HtmlElement) -> bool:
        """Note an element's start. Return whether its content is still to be read."""
        if element.get(HIDDEN) is not None:
            self.hidden.append(element)
            self.unseen.boundary.add("gap")
        tag, boundary = element.tag, self.line.boundary
        if (
            tag in _UNSEEN
            or element in self.cells
            or (tag == "template" and not element.get("shadowrootmode"))
        ):
            return False
        if tab := element.get(TAB):
            self._open_tab(tab)
        if tag in _BLOCKS:
            self._break_line()
        elif tag == "br":
            if "br" in boundary:
                self._break_line()
            self.line.boundary |= {"gap", "br"}
        elif tag in _BOXES or (tag == "a" and "link" in boundary):
            boundary.add("gap")
        elif tag != "wbr":
            boundary.update(("opened", "sup") if tag == "sup" else ("opened",))
        if _is_struck(element):
            self.struck.append(element)
        if tag in _CODE:
            self.code_depth += 1
        if what := element.get(UNREAD):
            if not self.hidden:
                self.line.add_mark(unread_mark(clean_line(what)))
            return False
        if label := self._icon_label(element):
            self._add(f" {label} ")
            return False
        return self._is_on_one_line() or self._open_block(element)

    def _open_tab(self, name: str) -> None:
        """A panel goes under its tab's name, as a heading one level down."""
        self._break_line()
        self.before_tabs.append(self.last_heading)
        self._add(f" {name}: " if self._is_on_one_line() else f"Tab: {name}")
        if not self._is_on_one_line():
            self._write_heading(min(6, self.last_heading[0] + 1))

    def _close_tab(self) -> None:
        self._break_line()
        self.last_heading = self.before_tabs.pop()
        if not self._is_on_one_line():  # What follows the last panel is not that tab's.
            self.heading_to_repeat = self.last_heading[1]

    def _write_heading(self, level: int) -> None:
        if text := self._take_line():
            self.last_heading = (level, f"<unindented><h{level}>{text}</h{level}></unindented>")
            self.heading_to_repeat = ""
            self.html.append(self.last_heading[1])

    def _write_block(self, html: str) -> None:
        self.html.append(self.heading_to_repeat + html)
        self.heading_to_repeat = ""

    def _take_line(self) -> str:
        """Hidden words go to the line's end, so that the rest reads as a reader sees it."""
        unseen = self.unseen.take()
        return f"{self.seen.take()} {hidden_mark(unseen)}".lstrip() if unseen else self.seen.take()

    def _is_on_one_line(self) -> bool:
        return self.cell is not None or self.heading is not None

    def _open_block(self, element: HtmlElement) -> bool:
        tag = element.tag
        if tag in _HEADINGS and _is_one_line(element):
            self.heading = element
        elif tag in _CONTAINERS and len(self.containers) < _MAX_NESTING:
            self.containers.append(element)
            if tag == "ol" and len(element) <= _MAX_NUMBERED:
                start = element.get("start", "")
                self.html.append(f"<ol start={start if re.fullmatch('[0-9]{1,6}', start) else 1}>")
            else:
                self.html.append("<ul>" if tag == "ol" else f"<{tag}>")
        elif tag == "pre":
            self._write_block(_code_block(element, bool(self.hidden)))
            return False
        elif tag == "table" and (rows := data_rows(element)):
            # Its cells are written at its end, after its caption and any stray text.
            self.tables[element] = rows
            self.cells.update(cell for row in rows for cell in row)
        return True

    def _leave(self, element: HtmlElement) -> None:
        if element not in self.cells:
            self._close(element)
        if self.hidden and element is self.hidden[-1]:
            self.hidden.pop()

    def _close(self, element: HtmlElement) -> None:
        tag = element.tag
        if element is self.heading:
            self.heading = None
            self._write_heading(int(tag[1]))
        elif tag in _BLOCKS:
            self._break_line()
        elif tag in _BOXES:
            self.line.boundary.add("gap")
        elif tag != "wbr":
            self.line.boundary.discard("sup")
            self.line.boundary.update(("closed", "link") if tag == "a" else ("closed",))
        if self.containers and element is self.containers[-1]:
            self.containers.pop()
            self.html.append("</ul>" if tag == "ol" and len(element) > _MAX_NUMBERED else f"</{tag}>")
        if rows := self.tables.pop(element, None):
            self._write_block(table_html(rows, _cell_html))
        if self.before_tabs and element.get(TAB):
            self._close_tab()
        if self.struck and element is self.struck[-1]:
            self.struck.pop()
        if tag in _CODE:
            self.code_depth -= 1

    def _add(self, text: str) -> None:
        if text.isspace():
            self.line.boundary.add("space")
            return
        marks: tuple[str, ...] = ("del",) if self.struck else ()
        if self.code_depth:
            marks += ("code",)
        self.line.add(text, marks)

    def _break_line(self) -> None:
        if self._is_on_one_line():
            self.line.boundary.add("gap")
        else:
            self._end_line()

    def _end_line(self) -> None:
        if text := self._take_line():
            bare = self.html and self.html[-1] == "<li>"
            self._write_block(text if bare else f"<p>{text}</p>")

    def _icon_label(self, element: HtmlElement) -> str | None:
        """Return what an icon stands for: any label in a table's cell, and a yes or a no elsewhere."""
        tag = element.tag
        if tag == "math":
            return str(element.get("alttext", ""))
        label = (
            element.get("alt") or element.get("aria-label") or (tag == "svg" and element.findtext("title"))
        )
        if self.cell is None:
            wanted = label and YES_OR_NO.fullmatch(label.strip())
        else:
            label = label or element.get("title")
            if not label and element.get("class") and self.only_icons and not self.line.pieces:
                label = _icon_sign(element.get("class", ""))
            # Beside text, other labels are those of logos and tooltips.
            wanted = label and len(label) <= 100 and (self.only_icons or YES_OR_NO.match(label.strip()))
        return str(label) if wanted and (tag == "svg" or not element.text_content().strip()) else None


class _InlineText:
    """Collects pieces of text, and notes what markup lay between each piece and the next."""

    def __init__(self) -> None:
        self.pieces: list[tuple[str, tuple[str, ...]]] = []
        self.tail = ""
        # What has come since the last text: a tag that "opened" or "closed", a "sup", the end of a "link",
        # a "br", a "space", or a "gap" that the layout makes.
        self.boundary: set[str] = set()

    def add(self, raw: str, marks: tuple[str, ...] = ()) -> None:
        """Add text. `marks` are the tags to keep around it: del, code or both."""
        text = _SPACE.sub(" ", raw if raw.isascii() and raw.isprintable() else clean(raw))
        if text.startswith(" "):
            self.boundary.add("space")
        words = text.strip()
        if not words:
            return
        before = self.pieces[-1][1] if self.pieces else ()
        separator = self._separator(words, "code" in marks and "code" in before) if self.pieces else ""
        if marks != before:
            self.pieces.append((separator, ()))
            self.pieces.append((words, marks))
        else:
            self.pieces.append((separator + words, marks))
        self.tail = (self.tail + separator + words)[-24:]
        self.boundary = {"space"} if text.endswith(" ") else set()

    def add_mark(self, mark: str) -> None:
        """Add a mark of our own, which `add` would take for the page's and respell."""
        self.pieces.append((f" {mark}" if self.pieces else mark, ()))
        self.tail, self.boundary = mark[-24:], {"gap"}

    def take(self) -> str:
        """Return the line as HTML, and start a new one."""
        if not self.pieces:
            return ""
        html: list[str] = []
        open_marks: tuple[str, ...] = ()
        for text, marks in [*self.pieces, ("", ())]:
            if marks != open_marks:
                html += [f"</{tag}>" for tag in reversed(open_marks)] + [f"<{tag}>" for tag in marks]
                open_marks = marks
            html.append(escape(text, quote=False))
        self.pieces, self.tail, self.boundary = [], "", set()
        return "".join(html)

    def _separator(self, text: str, in_code: bool) -> str:
        """Return what to put between the text so far and the next, so that figures don't run together."""
        boundary, left, right = self.boundary, self.tail[-1], text[0]
        apart = boundary - {"space"} and not in_code
        # With only a space, "5" and "100" from two elements would read as 5 100.
        in_sentence = "space" in boundary and "gap" not in boundary and not {"opened", "closed"} <= boundary
        if (
            apart
            and left.isdigit()
            and re.match(r"\d{3}(?!\d)", text)
            and not (in_sentence or "sup" in boundary)
        ):
            return " · "
        if "space" in boundary or "gap" in boundary:
            return " "
        if not apart:
            return ""
        if "sup" in boundary and re.match(r"[-−+]?\d", text):
            if _PRICE_END.search(self.tail) and re.fullmatch(r"\d\d", text):
                return " " if left.isdigit() else ""
            return "" if left in _CURRENCY else "^"
        if left.isdigit() and (right.isdigit() or (right in _CURRENCY and len(text) > 1)):
            return " "
        # Two elements side by side are often two labels, but may be the halves of a word.
        is_long_enough = len(self.pieces[-1][0].strip()) > (0 if left.isdigit() else 1)
        if {"opened", "closed"} <= boundary and is_long_enough and self._starts_new_label(text):
            return " "
        return ""

    def _starts_new_label(self, text: str) -> bool:
        left, right = self.tail[-1], text[0]
        if right.isupper():
            return left.islower() or left.isdigit() or left in ".:!?%)€"
        if right.isdigit() or right in _CURRENCY:
            ends_sentence = left == "." and (right in _CURRENCY or not self.tail[-2:-1].isdigit())
            return left.lower() != left.upper() or left in "%)" or ends_sentence
        return right.islower() and left.isdigit() and len(text) > 2


def _icon_sign(class_names: str) -> str | None:
    return next((sign for sign, pattern in _ICONS.items() if pattern.search(class_names)), None)


def _cell_html(cell: HtmlElement) -> str:
    is_hidden = any(above.get(HIDDEN) is not None for above in cell.iterancestors())
    return _HtmlWriter(cell, _is_struck(cell.getparent()), is_hidden).write(cell)


def _is_one_line(heading: HtmlElement) -> bool:
    """Distinguish a true heading from one that was left open, or wrapped round a whole section."""
    return next(heading.iter("table", "li", "pre"), None) is None and len(heading.text_content().split()) < 60


def _is_struck(element: HtmlElement) -> bool:
    if (
        element.tag in _STRUCK
        or element.get(STRUCK) is not None
        or "line-through" in element.get("style", "")
    ):
        return True
    names = element.get("class", "").lower()
    return ("rike" in names or "through" in names or "price" in names) and bool(_STRUCK_CLASS.search(names))


def _code_block(pre: HtmlElement, is_hidden: bool) -> str:
    pieces: list[str] = []
    for event, element in etree.iterwalk(pre, events=("start", "end")):
        if event == "start":
            if element.text:
                pieces.append(element.text)
        elif element is not pre:
            tail = element.tail or ""
            # Highlighters put each line in a <div>, with or without a line end.
            has_line_end = not pieces or pieces[-1].endswith("\n") or tail.startswith("\n")
            if element.tag == "br" or (element.tag in _BLOCKS and not has_line_end):
                pieces.append("\n")
            if tail:
                pieces.append(tail)
    code = re.sub(r"^([^\S\n]*)```", r"\1` ` `", clean("".join(pieces)).strip("\n"), flags=re.MULTILINE)
    if is_hidden:
        code = re.sub(r"\S.*", lambda line: hidden_mark(line[0]), code)
    return (
        f"<unindented><pre>{escape(columns_apart(code), quote=False)}</pre></unindented>"
        if code.strip()
        else ""
    )
