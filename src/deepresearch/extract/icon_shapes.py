"""Telling from its lines whether an inline SVG is plainly a tick or a cross.

Points are complex numbers, and y grows downwards.
"""

from __future__ import annotations

import re
from cmath import phase
from collections.abc import Iterator
from itertools import islice, pairwise
from math import ceil, degrees

from lxml.html import HtmlElement

from deepresearch.extract.markup import NO, YES
from deepresearch.extract.styles import Styles

_MAX_ELEMENTS, _MAX_PATH_DATA = 24, 4000  # For one icon.
_MAX_DRAWINGS = 150  # Different ones, for one page.
_NOT_DRAWN = {"title", "desc", "metadata", "defs", "symbol", "clippath", "mask", "lineargradient"}
_MOVE = re.compile(r"translate\([^()]*\)|scale\([\d. ]+\)")
_NUMBER = re.compile(r"[-+]?(?:\d*\.)?\d+(?:e[-+]?\d+)?")
# In a class or a symbol's name, these say that a style sheet may turn or hide it, or that it is another sign.
_DOUBTFUL_NAME = re.compile(
    r"rotat|flip|mirror|-scale-|scale-[xy]-\[-|invisible|transparent|opacity-0\b|chevron|arrow|caret|plus",
    re.IGNORECASE,
)
_UNSEEN = re.compile(
    r"(?<![\w-])(opacity|stroke-opacity|fill-opacity): *0*\.?0+ *;|(visibility|color): *(hidden|transparent)"
)
_TURNED = re.compile(r"rotat|matrix|skew|scale\w*\([^)]*-")

Line = list[complex]
Part = tuple[str, str, bool]  # Its path data, the transforms that move it, and whether it is stroked.


class ShapeReader:
    """Reads the icons of one page, each different drawing once."""

    def __init__(self, root: HtmlElement, styles: Styles) -> None:
        self.styles = styles
        self.by_id = {part.get("id"): part for svg in root.iter("svg") for part in svg.iterfind(".//*[@id]")}
        self.known: dict[tuple[Part, ...], str | None] = {}

    def sign(self, svg: HtmlElement) -> str | None:
        if any(map(self._is_in_doubt, islice(svg.iterancestors(), 2))):
            return None
        try:
            parts = tuple(self._parts(svg))
            if parts not in self.known and len(self.known) < _MAX_DRAWINGS:
                self.known[parts] = None
                if parts and sum(len(part[0]) for part in parts) <= _MAX_PATH_DATA:
                    self.known[parts] = _drawn_sign(parts)
        except (ValueError, ArithmeticError, LookupError, AssertionError):  # The library raises them all.
            return None
        return self.known.get(parts)

    def _is_in_doubt(self, element: HtmlElement) -> bool:
        style = self.styles.get(element, {})
        return bool(
            _DOUBTFUL_NAME.search(f"{element.get('class', '')} {element.get('id', '')}")
            or _UNSEEN.search(f"{element.get('style', '')};")
            or _TURNED.search(style.get("transform", ""))
            or "rotate" in style
        )

    def _parts(self, svg: HtmlElement) -> Iterator[Part]:
        """Yield what is drawn. Anything that could change its look unknown to us is a ValueError."""
        waiting: list[tuple[HtmlElement, str, dict[str, str]]] = [(svg, "", {})]
        for _ in range(_MAX_ELEMENTS):
            element, moves, inherited = waiting.pop()
            own = {**element.attrib, **dict(re.findall(r"([\w-]+): *([^;]*)", element.get("style", "")))}
            is_unseen = "none" in own.get("display", "") or _UNSEEN.search(
                "".join(f"{name}:{own.get(name)};" for name in ("opacity", "stroke-opacity", "visibility"))
            )
            is_turned = _MOVE.sub("", own.get("transform", "")).strip(" ,")
            if is_turned or self._is_in_doubt(element) or len(element) > _MAX_ELEMENTS:
                raise ValueError("The drawing may not be what its lines say.")
            moves += own.get("transform", "")
            paint = inherited | {name: own[name] for name in ("fill", "stroke", "class") if name in own}
            children = [child for child in element if child.tag not in _NOT_DRAWN]
            if element.tag == "use":
                children.append(self.by_id[(own.get("href") or own["xlink:href"]).removeprefix("#")])
                moves += f"translate({own.get('x', 0)} {own.get('y', 0)})"
            elif element.tag not in ("svg", "g", "symbol"):
                is_filled = paint.get("fill") not in ("none", "transparent")
                # A class may stroke lines that have no paint of their own.
                may_be_stroked = "class" in paint and not (is_filled and "fill" in paint)
                is_stroked = paint.get("stroke", "" if may_be_stroked else "none") not in (
                    "none",
                    "transparent",
                )
                if (is_stroked or is_filled) and not is_unseen:
                    yield _path_data(element), moves, is_stroked
            if is_unseen and children:
                raise ValueError("A group is unseen.")
            waiting += [(child, moves, paint) for child in children]
            if not waiting:
                return
        raise ValueError("The drawing has too many parts.")


def _path_data(shape: HtmlElement) -> str:
    def numbers(*names: str) -> list[float]:
        return [float(shape.get(name, "0").removesuffix("px")) for name in names]

    if shape.tag == "line":
        return "M{} {}L{} {}".format(*numbers("x1", "y1", "x2", "y2"))
    if shape.tag == "rect":
        x, y, width, height = numbers("x", "y", "width", "height")
        return f"M{x} {y}h{width}v{height}h{-width}z"
    if shape.tag in ("circle", "ellipse"):
        x, y, rx, ry = numbers("cx", "cy", *(("r", "r") if shape.tag == "circle" else ("rx", "ry")))
        return f"M{x - rx} {y}a{rx} {ry} 0 0 0 {2 * rx} 0a{rx} {ry} 0 0 0 {-2 * rx} 0"
    points = shape.get("points", "")
    data = {"path": shape.get("d", ""), "polyline": f"M{points}", "polygon": f"M{points}z"}[shape.tag]
    if len(data) > _MAX_PATH_DATA:
        raise ValueError("The path is too long.")
    return str(data)


def _lines(data: str, moves: str) -> list[Line]:
    from svg.path import Line as Straight
    from svg.path import Move, parse_path

    lines: list[Line] = []
    for segment in parse_path(data):
        if isinstance(segment, Move):
            lines.append([])
        steps = 1 if isinstance(segment, Move | Straight) else 12
        lines[-1] += [segment.point(step / steps) for step in range(1, steps + 1)]
    for move in reversed(_MOVE.findall(moves)):
        x, y, *_ = [*map(float, _NUMBER.findall(move)), 0]
        if move.startswith("scale") and y not in (0, x):
            raise ValueError("The drawing is stretched.")
        factor, shift = (x, 0j) if move.startswith("scale") else (1, complex(x, y))
        lines = [[point * factor + shift for point in line] for line in lines]
    return [line for line in lines if len(line) > 1]


def _drawn_sign(parts: tuple[Part, ...]) -> str | None:
    frames: list[Line] = []
    marks: list[Line] = []
    for data, moves, is_stroked in parts:
        for line in _lines(data, moves):
            drawn = line if is_stroked else [*line, line[0]]
            (frames if _is_circle_or_square(drawn) else marks).append(drawn)
    if not 1 <= len(marks) <= 4:
        return None
    centre, size = _box([point for line in marks for point in line])
    for frame_centre, frame_size in map(_box, frames):
        if abs(frame_centre - centre) > 0.27 * frame_size.real or not 0.2 < size.real / frame_size.real < 1.1:
            return None
    return _mark_sign([[(point - centre) / size.real for point in line] for line in marks])


def _mark_sign(lines: list[Line]) -> str | None:
    """Guess a tick's or a cross's arms from the farthest points, and see whether the lines follow them."""
    length = sum(map(_length, lines))
    if not length < 8:
        return None
    is_outline = all(abs(line[0] - line[-1]) < 0.01 for line in lines)
    width = 2 * sum(map(_area, lines)) / length if is_outline else 0
    if is_outline and not 0.01 < width < 0.25:
        return None
    points = [point for line in lines for point in _spread(line, 0.02)]

    def end(direction: complex, inset: float = 0.5) -> complex:
        reach = [(point / direction).real for point in points]
        least = max(reach) - width / 4
        tip = [point for point, far in zip(points, reach, strict=True) if far >= least]
        return sum(tip) / len(tip) - direction / abs(direction) * width * inset

    def follows(*arms: tuple[complex, complex]) -> bool:
        expected = sum(abs(stop - start) for start, stop in arms)
        expected = 2 * expected + 3.5 * width if is_outline else expected
        along = (point for arm in arms for point in _spread(list(arm), 0.1))
        margin = 0.04 + 0.85 * width
        return (
            0.88 < length / expected < 1.12
            and all(min(_distance(point, *arm) for arm in arms) < margin for point in points)
            and all(min(abs(point - other) for other in points) < margin for point in along)
        )

    top_left, top_right, corner = end(-1 - 1j), end(1 - 1j), end(1j, 0.6)
    short, long = corner - top_left, top_right - corner
    # A chevron's arms are of one length.
    is_tick = (
        1.4 * abs(short) < abs(long) < 4 * abs(short) and _slopes(short, 30, 65) and _slopes(long, -65, -35)
    )
    if is_tick and follows((top_left, corner), (corner, top_right)):
        return YES
    bottom_left, bottom_right = end(-1 + 1j), end(1 + 1j)
    down, up = bottom_right - top_left, top_right - bottom_left
    is_even = abs(top_left + bottom_right - top_right - bottom_left) < 0.1 and abs(abs(down) - abs(up)) < 0.1
    # Two outlines that only come near each other, as in some logos, are no cross.
    is_joined = not is_outline or all(abs(_box(line)[0]) < 0.05 for line in lines)
    is_cross = is_even and is_joined and _slopes(down, 38, 53) and _slopes(up, -53, -38)
    return NO if is_cross and follows((top_left, bottom_right), (bottom_left, top_right)) else None


def _is_circle_or_square(line: Line) -> bool:
    """A square may have round corners, and either may have a gap where a tick passes."""
    centre, size = _box(line)
    if not 0.9 * size.real < size.imag < 1.1 * size.real or not 2.3 < _length(line) / size.real < 4.3:
        return False
    points = [(point - centre) * 2 for point in _spread(line, size.real / 10)]
    offsets = [(abs(point.real) / size.real, abs(point.imag) / size.imag) for point in points]
    # With a power of 2 this is a circle's equation, and with a high one a square's.
    return any(
        all(abs((x**power + y**power) ** (1 / power) - 1) < 0.05 for x, y in offsets)
        for power in (2, 3, 4, 6, 10, 40)
    )


def _slopes(arm: complex, least: int, most: int) -> bool:
    return least < degrees(phase(arm)) < most


def _box(points: Line) -> tuple[complex, complex]:
    """Return the centre and the size of the box round some points."""
    xs, ys = [point.real for point in points], [point.imag for point in points]
    low, high = complex(min(xs), min(ys)), complex(max(xs), max(ys))
    return (low + high) / 2, high - low


def _length(line: Line) -> float:
    return sum(abs(stop - start) for start, stop in pairwise(line))


def _area(outline: Line) -> float:
    return abs(sum((start.conjugate() * stop).imag for start, stop in pairwise(outline))) / 2


def _spread(line: Line, gap: float) -> Line:
    """Return points along a line, no farther apart than the gap."""
    points = line[:1]
    for start, stop in pairwise(line):
        steps = ceil(abs(stop - start) / gap)
        points += [start + (stop - start) * step / steps for step in range(1, steps + 1)]
    return points


def _distance(point: complex, start: complex, stop: complex) -> float:
    share = min(1, max(0, ((point - start) / (stop - start)).real))
    return abs(point - start - (stop - start) * share)
