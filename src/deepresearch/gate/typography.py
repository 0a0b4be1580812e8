"""What counts as typography. A text is a row of words and numbers, with signs in the gaps between them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from deepresearch.base.prices import CURRENCY_SIGNS
from deepresearch.base.text import printable, unix_lines

# Thai, Lao, Tibetan, Burmese, Khmer, kana, Han, and Hangul, whose particles join the word before them.
SPACELESS = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u0f40-\u0fbc\u1000-\u103f\u1780-\u17d3\u3005-\u3007\u3041-\u3096"
    "\u30a1-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\uff66-\uff9d\U00020000-\U0003134f"
)
_ACCENTS = "\u3099\u309a\uff9e\uff9f" + "".join(
    mark for mark in map(chr, range(0x300, 0x1E00)) if unicodedata.category(mark).startswith("M")
)
# Python takes superscripts, fractions and circled digits for word characters. Here they are signs.
_ANY_LETTER = rf"[^\W\d_{SPACELESS}²³¹¼-¾\u2070-\u209f\u2150-\u215f\u2460-\u24ff\u2776-\u2793]"
# The common alphabets, to test a neighbouring character. The full class is slow to compile.
LETTER = "(?-i:[A-Za-zÀ-ÖØ-öø-ɏΑ-ӿא-תء-ي])"
ALNUM = rf"(?:{LETTER}|\d)"
MINUS = "−"
WORD = re.compile(
    rf"{_ANY_LETTER}+(?:[{_ACCENTS}]+{_ANY_LETTER}*)*"  # Letters, with their accents.
    rf"|(?:(?<![\w.)\]])\.)?\d+(?:[.,'٫٬]\d+)*"  # A number: 25, 1,299.50 or .5
    rf"|[{SPACELESS}][{_ACCENTS}]*"  # One character of a script that has no spaces.
)
SEPARATOR = "\x1f"  # Between the words of `Words.key`.

_INVISIBLE = re.compile("[\xad\u034f\u061c\u0640\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\ufeff]")
_SPACES = re.compile(r"[^\S\n]{2,}|[^\S\n ]")
_SHAPES = {
    **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F) if chr(wide) != "，"},
    **dict.fromkeys(map(ord, "‐‑‒–—―−﹘﹣⁃"), ord("-")),
    **dict.fromkeys(map(ord, "‘’‚‛′ʼ´‹›"), ord("'")),
    **dict.fromkeys(map(ord, "“”„‟″«»「」『』"), ord('"')),
    **str.maketrans("￥￡￦￠〜µ⁄", "¥£₩¢~μ/"),
}
_WIDE_COMMA = re.compile("(?<=[０-９])，(?=[０-９]{3})")
# A dash that follows a word or an amount joins it to the next, as in GPT-4, 5%-9% and 10元-20元.
_MINUS = re.compile(
    rf"-(?=[{CURRENCY_SIGNS}]?\.?\d)"  # A dash before a number,
    rf"(?<!{ALNUM}-)(?<![)\]%°+.-]-)"  # but not after a word or a closing sign,
    rf"(?<!\d[\w{CURRENCY_SIGNS}]-)(?<!\d\w\w-)"  # or after a number's unit.
)
# A star that multiplies, as in 2*3, a * b and 2**8, and an underscore inside a name. Neither is Markdown.
_TIMES = re.compile(rf"\*(?:(?<={ALNUM}\*)(?={ALNUM})|(?<=\S \*)(?= \S)|(?<=\d\*)(?=\*\d))")
_JOINER = re.compile(rf"_(?<={ALNUM}_)(?={ALNUM})")
_NO_SIGN = re.compile(r"[\s|`*_\\•◦▪·]+|~~")
_SIGN_SHAPES = str.maketrans({"…": "...", "，": ",", "、": ",", "。": ".", '"': "'"})
_DASHES = re.compile("--+")

_ESCAPE = re.compile(r"\\([*_`|#>+.~\[\]()<!&=-])")
_PAIRED_MARKS = re.compile(
    r"(\*\*\*?)(?=[^\s*])([^\n]{1,600}?)(?<=[^\s*])\1"  # **bold**
    r"|(``?)([^`\n]{1,600})\3"  # `code`
    rf"|\*(?<!{ALNUM}\*)(?<!\*\*)(?=[^\s*,)])([^*\n]{{1,600}})(?<=\S)\*(?!{ALNUM})"  # *italics*
)

_INSIDE_A_WORD = re.compile(
    rf"(?<={ALNUM})(?:{ALNUM}|‿)|(?<=‿)"  # Between letters or digits, or beside a name's underscore.
    rf"|(?<={LETTER})(?:\+\+|[+#](?!\w))|(?<={LETTER}\+)\+"  # C++ and C#
    rf"|(?<=n)'t\b|(?<=n')t\b|(?<=\bnon-)\w"  # "can't" and "non-free" must keep their negation.
    r"|(?<=\d)(?::\d|[¼-¾])|(?<=\d:)\d"  # 10:30 and 1½
    rf"|(?<={MINUS})|(?<={MINUS}[{CURRENCY_SIGNS}])",  # After a minus sign.
    re.IGNORECASE,
)
# The space in "1 299", which a run of other numbers, such as "12 345 67", doesn't have.
SPACED_NUMBER = (
    r"(?<![\d.,:/])(?<![A-Za-z]-)(?<!\d )"
    r"(?!\d+ (?:128|256|512) ?GB)"  # A model and its size, as in "Phone 15 256 GB".
    r"[1-9]\d{0,2}(?: \d{3}){1,6}(?!\d| \d|[.,]\d+[.,]\d)"
)
_SPACED_NUMBER = re.compile(rf"(?<![A-Za-z]){SPACED_NUMBER}")


class Words:
    """A tidy text, ready to be searched."""

    def __init__(self, text: str) -> None:
        self.shaped = shape(text)
        self.spans = [word.span() for word in WORD.finditer(self.shaped)]
        joined = SEPARATOR.join([self.shaped[start:end] for start, end in self.spans])
        self.key = f"{SEPARATOR}{fold_case(joined)}{SEPARATOR}"

    def gap(self, index: int) -> str:
        """Return what stands before a word. The gap after the last word has the next index."""
        start = self.spans[index - 1][1] if index else 0
        return self.shaped[start : self.spans[index][0] if index < len(self.spans) else None]


def tidy(text: str) -> str:
    """Drop what can't be seen, compose accents, and make each run of spaces one space."""
    text = _SPACES.sub(" ", unix_lines(text))
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", printable(text)))


def without_emphasis(text: str) -> str:
    """Drop Markdown's escapes, and its marks for bold, italics and code."""
    if "\\" in text:
        text = _ESCAPE.sub(r"\1", text)
    for _ in range(3):  # Code inside italics inside bold.
        if "*" in text or "`" in text:
            text = _PAIRED_MARKS.sub(_unmarked, text)
    return text


def shape(text: str) -> str:
    """Give each character one form, and set apart signs that look like Markdown. Offsets stay the same."""
    if not text.isascii():
        text = _WIDE_COMMA.sub(",", text).translate(_SHAPES)
    return _JOINER.sub("‿", _TIMES.sub("∗", _MINUS.sub(MINUS, text)))


def signs(gap: str) -> str:
    """Return what carries meaning in the shaped text between two words."""
    return "" if gap == " " else _DASHES.sub("-", _NO_SIGN.sub("", gap).translate(_SIGN_SHAPES))


def fold_case(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i").replace("œ", "oe")


def any_of(spellings: Iterable[str]) -> str:
    """Return a pattern for these spellings that tries the longest first."""
    return "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))


def is_edge(shaped: str, at: int) -> bool:
    """Return whether a quote may start or end here without cutting a word or a number."""
    if _INSIDE_A_WORD.match(shaped, at):
        return False
    if not shaped[max(at - 2, 0) : at + 2].replace(" ", "").isdecimal():
        return True
    near = _SPACED_NUMBER.finditer(shaped, max(at - 30, 0), at + 40)
    return not any(number.start() < at < number.end() for number in near)


def _unmarked(marked: re.Match[str]) -> str:
    inner = marked[2] or marked[4] or marked[5]
    text, (start, end) = marked.string, marked.span()
    before, after = text[max(start - 1, 0) : start], text[end : end + 4]
    # The marks may be all that keeps two numbers apart.
    left = " " if before.isdecimal() and inner[0].isdecimal() else ""
    right = " " if inner[-1].isdecimal() and after.lstrip("*`")[:1].isdecimal() else ""
    return left + inner + right
