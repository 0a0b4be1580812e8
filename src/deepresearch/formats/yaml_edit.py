"""Changing a YAML file by splicing its text, so that comments and layout stay."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from deepresearch.base.errors import FileError, Refused, file_and_line
from deepresearch.base.files import SavedText
from deepresearch.base.settings import Settings
from deepresearch.formats.keys import folded
from deepresearch.formats.yaml_file import LOADER, compose_text, with_plain_spaces

KeyPath = tuple[str | int, ...]  # The keys and positions that lead from the top to a node.
_WORDS = re.compile(r"[^\W\d_]([\w ./+()'&%-]*[\w./+)%])?")
_NOT_TEXT = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
_COMMENT_LINE = re.compile(r"(?:\r\n?|\n)( *)#[^\r\n]*")
_LINE_END = re.compile(r"\r\n?|\n")
_COMMA = re.compile(r"(\s|#[^\r\n]*+)*+,[ \t]*")


@dataclass(eq=False)
class Node:
    kind: Literal["scalar", "alias", "list", "mapping"]
    start: int
    end: int  # Just past its last character, before any comment or line end.
    line: int
    text: str = ""
    flow: bool = False
    quote: str = ""  # A scalar's style: a quote mark, | or >.
    children: list[Node] = field(default_factory=list)  # A mapping's keys and values, in turn.

    @property
    def members(self) -> dict[Any, Node]:
        """What the node contains, by position or by key. Of two equal keys, the later one counts."""
        if self.kind == "mapping":
            return {
                key.text: value for key, value in zip(self.children[::2], self.children[1::2], strict=True)
            }
        return dict(enumerate(self.children))

    @property
    def is_blank(self) -> bool:
        return self.kind == "scalar" and not self.quote and self.text.lower() in ("", "~", "null")

    def key(self, name: str | int) -> Node:
        return next(key for key in self.children[-2::-2] if key.text == name)

    def spelling(self, *names: str) -> str | None:
        """Return the first of these keys that a mapping has, in the case that the file gives it."""
        own = {folded(key): key for key in self.members} if self.kind == "mapping" else {}
        return next((own[name] for name in map(folded, names) if name in own), None)

    def at(self, key_path: KeyPath) -> Node:
        return self.members[key_path[0]].at(key_path[1:]) if key_path else self

    def walk(self, key_path: KeyPath = ()) -> Iterator[tuple[KeyPath, Node]]:
        yield key_path, self
        for step, member in self.members.items():
            yield from member.walk((*key_path, step))

    def data(self) -> Any:
        if self.kind == "mapping":
            return {key: value.data() for key, value in self.members.items()}
        if self.kind == "list":
            return [child.data() for child in self.children]
        # A block of text at the very end of a file gains a line end when anything follows it.
        return self.text.rstrip("\n")


class YamlDocument:
    """Each change is parsed again, and refused unless the data differs in just the intended way."""

    def __init__(self, file: SavedText) -> None:
        self.file = file
        compose_text(file.text, file.path)  # It names the line and the fix for any error.
        self.root = _parse(self._text)

    @property
    def _text(self) -> str:
        """The text as the reader sees it, with every character at the position that it has in the file."""
        return with_plain_spaces(self.file.text)

    def refusal(self, line: int | None = None) -> Refused:
        problem = (
            "This change can't be made safely in the way that the file is laid out (anchors, aliases or "
            "repeated keys, perhaps), so nothing was changed. Make it by hand."
        )
        return Refused("unsafe_edit", f"{file_and_line(self.file.path, line)}: {problem}")

    def extend(self, key_path: KeyPath, added: Sequence[object] | Mapping[str, object]) -> None:
        """Add entries to the end of a list, or new keys to the end of a mapping."""
        node = self.root.at(key_path)
        if key_path and not node.children and (node.flow or node.is_blank):
            self.put(key_path, added)
            return
        if node.kind != ("mapping" if isinstance(added, Mapping) else "list"):
            raise self.refusal(node.line)
        with self._verified(key_path) as data:
            if isinstance(added, Mapping):
                data.update(_as_read(added))
            else:
                data.extend(_as_read(added))
            if node.flow:
                self._extend_flow(node, added)
            else:
                self._extend_block(node, added)

    def put(self, key_path: KeyPath, value: Any) -> None:
        """Set a value. The last key of its path may be a new one."""
        parent = self.root.at(key_path[:-1])
        if key_path[-1] not in parent.members:
            self.extend(key_path[:-1], {str(key_path[-1]): value})
            return
        node = parent.members[key_path[-1]]
        if node.data() == _as_read(value):
            return
        with self._verified(key_path[:-1]) as data:
            data[key_path[-1]] = _as_read(value)
            self._replace(parent, key_path[-1], value)

    def rename_key(self, key_path: KeyPath, new: str) -> None:
        key = self.root.at(key_path[:-1]).key(key_path[-1])
        with self._verified(key_path[:-1]) as data:
            data[new] = data.pop(key_path[-1])
            self._splice(key.start, key.end, _scalar(new, key.quote))

    def remove(self, key_path: KeyPath) -> None:
        """Remove an entry with the comments inside it. Those above it stay."""
        parent, step = self.root.at(key_path[:-1]), key_path[-1]
        node = parent.members[step]
        start = parent.key(step).start if parent.kind == "mapping" else node.start
        if len(parent.members) == 1 and not parent.flow and len(key_path) > 1:
            self.put(key_path[:-1], {} if parent.kind == "mapping" else [])
            return
        with self._verified(key_path[:-1]) as data:
            del data[step]
            if parent.flow:
                self._remove_flow(start, node.end)
            else:
                self._remove_lines(self._dash(node) if parent.kind == "list" else start, node.end)

    @contextmanager
    def _verified(self, key_path: KeyPath) -> Iterator[Any]:
        """Yield the data at `key_path`, to be changed as the text is. The two must then agree."""
        expected = part = self.root.data()
        for step in key_path:
            part = part[step]
        line = self.root.at(key_path).line
        yield part
        try:
            self.root = _parse(self._text)
        except yaml.YAMLError:
            raise self.refusal(line) from None
        if self.root.data() != expected:
            raise self.refusal(line)

    def _replace(self, parent: Node, step: str | int, value: Any) -> None:
        node, text = parent.members[step], self._text
        written = _scalar(value, node.quote) if isinstance(value, str) else _inline(value)
        under_key = parent.kind == "mapping" and not parent.flow
        if under_key and (node.children and not node.flow):
            key = parent.key(step)
            first = self._dash(node.children[0]) if node.kind == "list" else node.children[0].start
            self._remove_lines(first, node.end)
            colon = text.index(":", key.end) + 1
            self._splice(colon, colon, f" {written}")
        elif under_key and _needs_block(value):
            lines = _indented(_block(value), self._column(parent.key(step).start) + 2)
            self._add_lines(self._line_end(node.end), lines)
            self._splice(len(text[: node.start].rstrip(" \t")), node.end, "")
        else:
            self._splice(node.start, node.end, f" {written}" if node.start == node.end else written)

    def _extend_block(self, node: Node, added: Any) -> None:
        if not node.children:
            self._add_lines(len(self.file.text.rstrip("\r\n")), _block(added))
            return
        last = node.children[-1]
        column = self._column(self._dash(last) if node.kind == "list" else node.children[-2].start)
        one_line_each = node.kind == "list" and last.flow
        lines = [f"- {_inline(member)}" for member in added] if one_line_each else _block(added)
        self._add_lines(self._entry_end(last.end, column), _indented(lines, column))

    def _extend_flow(self, node: Node, added: Any) -> None:
        entries = _inline(added)[1:-1]
        if not node.children:
            self._splice(node.end - 1, node.end - 1, entries)
            return
        last = node.children[-1]
        line_end = self._line_end(last.end)
        if line_end >= node.end:
            self._splice(last.end, last.end, f", {entries}")
            return
        # The bracket closes on a later line, so a comment after the last entry keeps its place.
        first = node.children[-2] if node.kind == "mapping" else last
        comma = _COMMA.match(self._text, last.end)
        line = " " * self._column(first.start) + entries + ("," if comma else "")
        self._add_lines(line_end, [line])
        self._splice(last.end, last.end, "" if comma else ",")

    def _remove_flow(self, start: int, end: int) -> None:
        text = self._text
        comma = _COMMA.match(text, end)
        end = comma.end() if comma else end
        before, after = text[start - self._column(start) : start], text[end : self._line_end(end)]
        if not before.strip() and after.strip()[:1] in ("", "#"):
            self._remove_lines(start, end)
            return
        if not comma and before.rstrip().endswith(","):
            start -= len(before) - len(before.rstrip()) + 1
        self._splice(start, end, "")

    def _remove_lines(self, start: int, end: int) -> None:
        text, column = self.file.text, self._column(start)
        start, end = start - column, self._entry_end(end, column)
        if line_end := _LINE_END.match(text, end):
            self._splice(start, line_end.end(), "")
            return
        self._splice(len(text[:start].removesuffix("\n").removesuffix("\r")), end, "")

    def _add_lines(self, line_end: int, lines: list[str]) -> None:
        self._splice(line_end, line_end, "".join(self.file.newline + line for line in lines))

    def _splice(self, start: int, end: int, new: str) -> None:
        self.file.text = self.file.text[:start] + new + self.file.text[end:]

    def _column(self, at: int) -> int:
        return at - max(self.file.text.rfind(end, 0, at) for end in "\r\n") - 1

    def _line_end(self, at: int) -> int:
        line_end = _LINE_END.search(self.file.text, at)
        return line_end.start() if line_end else len(self.file.text)

    def _entry_end(self, at: int, column: int) -> int:
        """Return the end of an entry's last line, counting the comments that are indented under it."""
        at = self._line_end(at)
        while (comment := _COMMENT_LINE.match(self._text, at)) and len(comment[1]) > column:
            at = comment.end()
        return at

    def _dash(self, entry: Node) -> int:
        """Return where the dash of a list's entry is. It may be on an earlier line."""
        at = entry.start
        while at > 0:
            start = at - self._column(at)
            if dash := re.match(r" *-(?!\S)", self._text[start:at]):
                return start + dash.end() - 1
            at = start - 1
        raise self.refusal(entry.line)


def save_setting(name: str, value: str, settings: Settings) -> None:
    """Set one key of the config file, whose other lines and comments stay as they are."""
    file = SavedText.read(settings.config_file.resolve())  # It may be a link into the user's dotfiles.
    if not file.text.strip():
        file.text = "# The settings of deepresearch.\n"
    document = YamlDocument(file)
    document.put((name,), value)
    try:
        compose_text(file.text, file.path)
    except FileError:  # The old value had an anchor that another setting uses.
        raise document.refusal() from None
    file.save()


def _parse(text: str) -> Node:
    """Return the first document. Aliases are not followed, since their text is only their name."""
    stack = [Node("list", 0, 0, 0)]
    events: Iterator[Any] = yaml.parse(text, LOADER)
    for event in events:
        start, end, line = event.start_mark.index, event.end_mark.index, event.start_mark.line + 1
        if isinstance(event, yaml.ScalarEvent):
            if event.style in ("|", ">"):
                end = start + len(text[start:end].rstrip())
            stack[-1].children.append(Node("scalar", start, end, line, event.value, quote=event.style or ""))
        elif isinstance(event, yaml.AliasEvent):
            stack[-1].children.append(Node("alias", start, end, line, f"*{event.anchor}"))
        elif isinstance(event, yaml.CollectionStartEvent):
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = Node("list" if is_list else "mapping", start, end, line, flow=bool(event.flow_style))
            stack[-1].children.append(node)
            stack.append(node)
        elif isinstance(event, yaml.CollectionEndEvent):
            node = stack.pop()
            node.end = end if node.flow else node.children[-1].end
    documents = (node for node in stack[0].children if not node.is_blank)
    return next(documents, Node("mapping", len(text), len(text), 1))


def _scalar(value: object, quote: str = "") -> str:
    if not isinstance(value, str):
        return str(value).lower()
    if quote == "'" and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    if quote != '"' and _WORDS.fullmatch(value) and value.lower() not in _NOT_TEXT:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=2**30).rstrip("\n")


def _inline(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_scalar(key)}: {_inline(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return _scalar(value)


def _block(value: object) -> list[str]:
    """Return the lines of a mapping or a list. Lists of plain values inside it stay on one line."""
    lines: list[str] = []
    if isinstance(value, Mapping):
        for key, member in value.items():
            if _needs_block(member):
                lines += [f"{_scalar(key)}:", *_indented(_block(member), 2)]
            else:
                lines.append(f"{_scalar(key)}: {_inline(member)}")
    elif isinstance(value, list | tuple):
        for member in value:
            first, *rest = _block(member) if _needs_block(member) else [_inline(member)]
            lines += [f"- {first}", *_indented(rest, 2)]
    return lines


def _needs_block(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(isinstance(member, Mapping) for member in value)
    return isinstance(value, Mapping) and bool(value)


def _indented(lines: list[str], columns: int) -> list[str]:
    return [" " * columns + line for line in lines]


def _as_read(value: object) -> object:
    """Return what `Node.data` gives for a value once it is written."""
    if isinstance(value, Mapping):
        return {key: _as_read(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_as_read(member) for member in value]
    return with_plain_spaces(value).rstrip("\n") if isinstance(value, str) else _scalar(value)
