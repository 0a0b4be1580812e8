"""Reading a PDF page by page, with the columns and tables that its text alone would lose."""

from __future__ import annotations

import math
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby, pairwise
from typing import NamedTuple

import pypdfium2
from pypdfium2 import PdfPage, PdfTextPage, raw

from deepresearch.base.clock import stamp
from deepresearch.base.errors import RequestFailed
from deepresearch.base.prices import PRICE
from deepresearch.base.text import one_line
from deepresearch.extract.pdf_drawings import Stroke, add_form_values, is_garbled, is_scan, strokes
from deepresearch.extract.pdf_tables import TextRun, with_prose_in_order, with_tables
from deepresearch.extract.text import (
    clean,
    columns_apart,
    rejoin,
    with_cents_joined,
    without_page_marks,
)
from deepresearch.model.page import EXTRACTION, Page, unread_mark

MAX_PAGES = 5000
_WIDE_GAP = 0.75  # In line heights. A space is about 0.25, and 0.6 in a typewriter's font.
_MIN_PROSE_WORDS = 9
_LINES_NEAR_A_TABLE = 6
_WORD = re.compile(r"\S+")
_NUMBERS_MEET = re.compile(r"\d \d")
_NUMBER = re.compile(r"\d[\d,.−–-]*\d")
# A bullet, or a label such as "1.", "(a)", "iv)" or "[12]".
_LIST_MARK = re.compile(r"[^\w$€£¥✓✔✗✘]|\(?(\d{1,3}|[a-zA-Z]|[ivx]+)[.)]|\[\w+\]")
# PDFium is not thread-safe, even for different documents.
_PDFIUM = threading.Lock()
# It joins a word that a line's end split, and leaves one of these in place of the hyphen.
_SPLIT_WORD = re.compile(r"\b(\w+)[\ufffe\x02]\s*(\w+)")
_OWN_DOI = re.compile(r"(?:\bdoi:?\s*|doi\.org/)(10\.\d{4,9}/[^\s\"<>]*[^\s\"<>.,;)])", re.IGNORECASE)
_SCAN = "a picture that fills this page, probably a scan"
_GARBLED = "this page's text, whose font doesn't name its letters"
_MAX_STAMP_LETTERS = 60
_OCR = "Look for another copy, or run OCR on it and add the result with `deepresearch attach`."


class _PageContent(NamedTuple):
    lines: list[str]
    unread: str = ""  # What on it could not be read.


class _CharacterBox(NamedTuple):
    left: float
    right: float
    bottom: float
    height: float


def read_pdf(data: bytes, url: str) -> Page:
    pages, metadata = _pages_and_metadata(data, _page_as_seen)
    _check_readable(pages)
    blocks = _blocks(pages)
    first_line = next((block for block in blocks if not block.startswith(("<!--", "⟦"))), "")
    # Only the metadata is asked for a DOI: one in the text may belong to a paper that this one cites.
    doi = _OWN_DOI.search(clean(" ".join(metadata.values())))
    return Page(
        url=url,
        text="\n\n".join(blocks),
        fetched_at=stamp(),
        title=one_line(clean(metadata.get("Title", "")).strip() or first_line, 200),
        rung="document",
        doi=doi[1].lower() if doi else "",
        extraction=EXTRACTION,
    )


def earlier_pdf_text(data: bytes) -> str:
    """Return what version 1 of the extraction made of a PDF: its text, without what is drawn over it."""

    def read(page: PdfPage, text: PdfTextPage) -> _PageContent:
        return _PageContent(_written(_page_lines(_CharacterReader(text))))

    return "\n\n".join(_blocks(_pages_and_metadata(data, read)[0]))


def _check_readable(pages: list[_PageContent]) -> None:
    if any(map(str.isalnum, "".join(line for page in pages if not page.unread for line in page.lines))):
        return
    if any(page.unread == _GARBLED for page in pages):
        problem = "This PDF's fonts don't say which letters they draw, so its text is garbled."
        raise RequestFailed("garbled_pdf", f"{problem} {_OCR}")
    # Slides have pictures behind their words too, but a scan's stamp is the same on each page.
    lines = [line for page in pages for line in page.lines]
    letters = sum(map(len, {re.sub(r"[\W\d]", "", line) for line in lines}))
    if letters <= _MAX_STAMP_LETTERS and not any(map(PRICE.search, lines)):
        raise RequestFailed(
            "scanned_pdf", f"This PDF has no text, only images: it is probably a scan. {_OCR}"
        )


def _blocks(pages: list[_PageContent]) -> list[str]:
    whole = "\n".join(line for page in pages for line in page.lines)
    compounds = set(re.findall(r"\b\w+-\w+", whole.lower()))
    blocks = []
    for number, page in enumerate(pages, 1):
        lines = [text for line in page.lines if (text := _tidy(line, compounds))]
        paragraphs = (without_page_marks(line).replace("```", "` ` `") for line in rejoin(lines))
        blocks += [f"<!-- page {number} -->", *paragraphs]
        if page.unread:
            blocks.append(unread_mark(page.unread))
    return blocks


def _pages_and_metadata(
    data: bytes, read: Callable[[PdfPage, PdfTextPage], _PageContent]
) -> tuple[list[_PageContent], dict[str, str]]:
    pages = []
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                problem = f"This PDF has over {MAX_PAGES:,} pages. Look for the part that you need."
                raise RequestFailed("too_large", problem)
            if document.get_formtype() == raw.FORMTYPE_ACRO_FORM:
                document.init_forms()
            for number in range(len(document)):
                with closing(document[number]) as page, closing(page.get_textpage()) as text:
                    pages.append(read(page, text))
            try:
                return pages, document.get_metadata_dict()
            except UnicodeError:
                return pages, {}
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise RequestFailed("locked_pdf", "This PDF needs a password. Look for an open copy.") from None
        raise RequestFailed(
            "damaged_pdf", "This PDF is damaged or cut short. Look for another copy."
        ) from None


def _page_as_seen(page: PdfPage, text: PdfTextPage) -> _PageContent:
    reader = _DrawnTextReader(text, strokes(page))
    if is_garbled(text, reader.text):
        return _PageContent([], _GARBLED)
    lines = list(with_prose_in_order(_page_lines(reader)))
    add_form_values(page, lines)
    written = [with_cents_joined(line) for line in _written(lines)]
    return _PageContent(written, _SCAN if is_scan(page, reader.text) else "")


def _page_lines(reader: _CharacterReader) -> list[list[TextRun]]:
    lines: list[list[TextRun]] = []
    for line in re.finditer(r"\S(?:[^\r\n]*\S)?", reader.text):
        near_table = any(len(above) > 1 for above in lines[-_LINES_NEAR_A_TABLE:])
        first, *others = reader.cells(*line.span(), near_table)
        # PDFium may take a cell of one character for a line of its own.
        if lines and _follows(lines[-1][-1], first):
            lines[-1] += [first._replace(is_far=True), *others]
        else:
            lines.append([first, *others])
    return lines


def _written(lines: list[list[TextRun]]) -> list[str]:
    """Return the text of each line. A table takes the place of one line, as Markdown."""
    # Characters past U+FFFF may come in two halves.
    return [line.encode("utf-16", "surrogatepass").decode("utf-16", "ignore") for line in with_tables(lines)]


class _CharacterReader:
    """Cuts a page's lines into cells by where their characters stand. Alone, it gives version 1's text."""

    def __init__(self, page: PdfTextPage) -> None:
        self.page, self.rectangle = page.raw, raw.FS_RECTF()
        self.text: str = page.get_text_range()
        count = page.count_chars()
        if len(self.text) != count:  # Places are asked for by index, so none may be left out.
            codes = (raw.FPDFText_GetUnicode(self.page, at) for at in range(count))
            self.text = "".join(chr(min(code, 0x10FFFF)) for code in codes)
        # A wide table is often set sideways.
        self.turns = round(max(0, raw.FPDFText_GetCharAngle(self.page, self._middle())) * 2 / math.pi) % 4

    def cells(self, start: int, end: int, near_table: bool) -> list[TextRun]:
        """Cut a line wherever a column may begin."""
        prose = sum(word[0].isalpha() for word in self.text[start:end].split())
        is_long = prose >= _MIN_PROSE_WORDS
        # Measuring every word is slow, so a line that looks like prose is measured as one word.
        if is_long and not near_table and not self._may_have_cells(start, end):
            words = [(start, end)]
        else:
            words = [word.span() for word in _WORD.finditer(self.text, start, end)]
        boxes = [(self._box(first), self._box(stop - 1)) for first, stop in words]
        gaps = [max(b.left - a.right, a.left - b.right) for (_, a), (b, _) in pairwise(boxes)]
        height = max(boxes[0][0].height, boxes[-1][1].height)
        # Justified prose has wide gaps too, but they are all alike.
        is_even = prose > 3 and len(gaps) > 3 and max(gaps) < min(min(gaps) * 1.1, height * 1.5)
        far = {
            at
            for at, gap in enumerate(gaps, 1)
            if not is_even and self._is_wide(words[at - 1][1], gap, height)
        }
        cuts = [
            at
            for at in range(1, len(words))
            if at in far or ((far or not is_long) and self._is_set_apart(words[at - 1][1], words[at][0]))
        ]
        if cuts == [1] and _LIST_MARK.fullmatch(self.text, *words[0]):
            cuts = []
        return [
            TextRun(
                self._cell_text(words[first][0], words[stop - 1][1], (start, end)),
                min(box.left for box, _ in boxes[first:stop]),
                max(box.right for _, box in boxes[first:stop]),
                boxes[first][0].bottom,
                height,
                is_far=first in far,
            )
            for first, stop in pairwise([0, *cuts, len(words)])
        ]

    def _may_have_cells(self, start: int, end: int) -> bool:
        return bool(_NUMBERS_MEET.search(self.text, start, end))

    def _cell_text(self, start: int, end: int, line: tuple[int, int]) -> str:
        return "".join(self._with_superscripts_marked(start, end))

    def _is_wide(self, space: int, gap: float, height: float) -> bool:
        if gap > height * _WIDE_GAP or not _NUMBERS_MEET.match(self.text, space - 1):
            return gap > height * _WIDE_GAP
        # Between two numbers, two spaces are enough. The text has only the first of them.
        box = self._box(space)
        return 0 < (box.right - box.left) * 1.9 < gap

    def _is_set_apart(self, end: int, start: int) -> bool:
        """Return whether two words were drawn separately, with no space of their own, as tight cells are."""
        return bool(
            raw.FPDFText_IsGenerated(self.page, end) == 1
            and raw.FPDFText_CountRects(self.page, end - 1, start - end + 2) > 1
        )

    def _with_superscripts_marked(self, start: int, end: int) -> Iterator[str]:
        """Yield a stretch of text, marking where a number rises or falls, so that 10⁶ is not 106."""
        for number in _NUMBER.finditer(self.text, start, end):
            if _rise(self._box(number.start()), self._box(number.end() - 1)):
                for at in range(number.start() + 1, number.end()):
                    if rise := _rise(self._box(at - 1), self._box(at)):
                        is_cents = number.end() - at == 2 and self.text[number.start() - 1] in "$€£"
                        yield self.text[start:at] + ("^" if rise > 0 and not is_cents else " ")
                        start = at
        yield self.text[start:end]

    def _box(self, at: int) -> _CharacterBox:
        box = self.rectangle
        raw.FPDFText_GetLooseCharBox(self.page, at, box)
        left, right, bottom, top = box.left, box.right, box.bottom, box.top
        for _ in range(self.turns):
            left, right, bottom, top = -top, -bottom, left, right
        return _CharacterBox(left, right, bottom, top - bottom)

    def _middle(self) -> int:
        letter = _WORD.search(self.text, len(self.text) // 2)
        return letter.start() if letter else 0


class _DrawnTextReader(_CharacterReader):
    """Also sees the lines through words, and the gap between columns of prose."""

    def __init__(self, page: PdfTextPage, strokes: list[Stroke]) -> None:
        super().__init__(page)
        self.strokes = [] if self.turns else strokes

    def _may_have_cells(self, start: int, end: int) -> bool:
        if super()._may_have_cells(start, end):
            return True
        # Columns are drawn apart, so PDFium has put in the space between them.
        spaces = range(start + (end - start) // 4, end - (end - start) // 4)
        return raw.FPDFText_CountRects(self.page, start, end - start) > 1 and any(
            (after := self._box(at + 1)).left - self._box(at - 1).right > after.height * _WIDE_GAP
            for at in spaces
            if self.text[at] == " "
        )

    def _cell_text(self, start: int, end: int, line: tuple[int, int]) -> str:
        plain = super()._cell_text
        through = self._strokes_through(*line) if self.strokes else []
        if not through:
            return plain(start, end, line)
        pieces = []
        words = _WORD.finditer(self.text, start, end)
        for is_struck, run in groupby(words, lambda word: self._is_struck(word, through)):
            spans = [word.span() for word in run]
            text = plain(spans[0][0], spans[-1][1], line)
            pieces.append(f"~~{text}~~" if is_struck else text)
        return " ".join(pieces)

    def _strokes_through(self, start: int, end: int) -> list[Stroke]:
        """An underline is lower, and the rule of a table or a chart runs on past the text."""
        first, last = self._box(start), self._box(end - 1)
        return [
            stroke
            for stroke in self.strokes
            if first.height * 0.3 < stroke.middle - first.bottom < first.height * 0.7
            and first.left - first.height < stroke.left
            and stroke.right < last.right + first.height
        ]

    def _is_struck(self, word: re.Match[str], strokes: list[Stroke]) -> bool:
        left, right = self._box(word.start()).left, self._box(word.end() - 1).right
        return any(
            min(right, stroke.right) - max(left, stroke.left) > (right - left) * 0.6 for stroke in strokes
        )


def _follows(cell: TextRun, other: TextRun) -> bool:
    return (
        abs(other.bottom - cell.bottom) < cell.height / 5
        and other.left - cell.right > cell.height * _WIDE_GAP
    )


def _rise(before: _CharacterBox, after: _CharacterBox) -> int:
    """Return 1 where small raised type begins, -1 where it ends, and else 0."""
    for sign, large, small in ((1, before, after), (-1, after, before)):
        if 0 < small.height < large.height * 0.9 and 0.2 < (small.bottom - large.bottom) / large.height < 1:
            return sign
    return 0


def _tidy(line: str, compounds: set[str]) -> str:
    rows = (one_line(columns_apart(clean(_join_split_words(row, compounds)))) for row in line.split("\n"))
    return "\n".join(rows)


def _join_split_words(line: str, compounds: set[str]) -> str:
    """Keep the hyphen beside a digit or a capital, and in words that have one elsewhere in the document."""

    def join(split: re.Match[str]) -> str:
        hyphenated = f"{split[1]}-{split[2]}"
        is_one_word = split[1][-1].isalpha() and split[2][0].islower() and hyphenated.lower() not in compounds
        return split[1] + split[2] if is_one_word else hyphenated

    if "\ufffe" not in line and "\x02" not in line:
        return line
    return re.sub("[\ufffe\x02]", "-", _SPLIT_WORD.sub(join, line))
