"""Reading JSON whose shape nobody promised."""

from __future__ import annotations

import html
import json
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime

from deepresearch.base.text import one_line, printable

_TAG = re.compile(r"</?([a-zA-Z][\w:-]*)(?:\s[^<>]*)?/?>")
_INLINE = {"a", "b", "code", "em", "i", "italic", "mark", "sc", "scp", "span", "strong", "sub", "sup"}


@dataclass(frozen=True)
class LenientJson:
    """A JSON value in which whatever is absent, null or of another type reads as empty.

    >>> LenientJson({"a": [{"b": 1}]})["a"][0]["b"].text, LenientJson({"a": None})["a"]["b"].text
    ('1', '')
    """

    value: object

    def __getitem__(self, step: str | int) -> LenientJson:
        if isinstance(self.value, dict):
            return LenientJson(self.value.get(step))
        if isinstance(self.value, list) and isinstance(step, int) and step < len(self.value):
            return LenientJson(self.value[step])
        return LenientJson(None)

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def rows(self) -> list[LenientJson]:
        return [LenientJson(row) for row in self.value] if isinstance(self.value, list) else []

    @property
    def text(self) -> str:
        readable = isinstance(self.value, str | int | float) and not isinstance(self.value, bool)
        return one_line(printable(str(self.value))) if readable else ""

    @property
    def raw(self) -> str:
        """A string as it was sent, with its line breaks."""
        return self.value if isinstance(self.value, str) else ""

    @property
    def plain(self) -> str:
        """The text of a piece of HTML or JATS."""
        bare = _TAG.sub(lambda tag: "" if tag[1].rpartition(":")[2].lower() in _INLINE else " ", self.text)
        # int() refuses the thousands of digits that a broken character reference can have.
        return one_line(printable(html.unescape(re.sub(r"&#\d{9,};?", "", bare))))

    @property
    def number(self) -> int | None:
        whole = self.text.partition(".")[0]
        return int(whole) if whole.isdecimal() and len(whole) < 16 else None


def parse_json(text: str | bytes) -> LenientJson:
    """Return a text as JSON, which reads as empty where it isn't JSON."""
    try:
        return LenientJson(json.loads(text))
    except (ValueError, RecursionError):
        return LenientJson(None)


def day(moment: LenientJson) -> str:
    """Return the date of an ISO time or an epoch, or "" if it is neither.

    >>> day(LenientJson("2026-03-04T05:06:07Z")), day(LenientJson(86400)), day(LenientJson("soon"))
    ('2026-03-04', '1970-01-02', '')
    """
    try:
        if re.match(r"\d{4}-", moment.text):
            return date.fromisoformat(moment.text[:10]).isoformat()
        return datetime.fromtimestamp(moment.number, UTC).date().isoformat() if moment.number else ""
    except (ValueError, OverflowError, OSError):
        return ""
