"""Version numbers such as 3.10.2, 3.10-rc.1 and 3.x: finding them in a text, and ordering them."""

from __future__ import annotations

import re
from typing import NamedTuple

VERSION = re.compile(
    r"""(?<!\d) (?<![\d\s]\.) (?<!\d,)                       # Not the end of a longer number.
    (?P<numbers> \d+ (?:\.(?:\d+|x\b))* ) (?!\d|,\d{3}\b)    # 3, 3.10.2 or 3.x, but not the start of 3,000.
    (?P<suffix>
        (?P<stage>
            [-._\ ]? (?:alpha|beta|rc|preview|snapshot) | [-._]? (?:dev|pre|post) | - (?:next|canary)
        ) (?![a-z]) (?:[-._\ ]?\d+)?                         # 3.10-rc.1
      | (?:[-._](?=[ab]\d))? [a-z]\d*\b                      # 1.1.1w or 3.10b2
    )?""",
    re.IGNORECASE | re.VERBOSE,
)
_STAGES = {
    **dict.fromkeys(("dev", "snapshot", "next", "canary"), -4),
    **dict.fromkeys(("alpha", "a"), -3),
    **dict.fromkeys(("beta", "b", "pre", "preview"), -2),
    "rc": -1,
    "post": 1,
}
_DIGITS = re.compile(r"\d{1,18}")


class VersionKey(NamedTuple):
    numbers: tuple[int, ...]  # With no zeros at the end.
    stage: int  # Below 0 for what comes before the release itself.
    stage_number: int


def version_key(text: str) -> VersionKey | None:
    """Order a text's first version: 3.9 < 3.10-rc1 < 3.10 = 3.10.0. None where there is no number."""
    version = VERSION.search(text)
    if not version:
        return None
    numbers = [int(digits) for digits in _DIGITS.findall(version["numbers"])]
    while len(numbers) > 1 and not numbers[-1]:
        numbers.pop()
    suffix = (version["suffix"] or "").lower()
    stage = _STAGES.get(re.sub("[^a-z]", "", suffix), 0)
    count = _DIGITS.search(suffix)
    return VersionKey(tuple(numbers), stage, int(count[0]) if stage and count else 0)


def version_spelling(version: str) -> str:
    """Return what "3.10-RC.1" and "3.10rc1" share. Unlike their keys, 3.10 and 3.10.0 stay apart."""
    return re.sub(r"[-._ ](?=[a-wyz])|(?<=[a-z])[-._ ]", "", version.lower())
