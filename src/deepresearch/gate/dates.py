"""Read the dates in a text, in the usual orders and languages."""

from __future__ import annotations

import re
from calendar import monthrange
from collections.abc import Iterator
from typing import NamedTuple

from deepresearch.gate.number_words import han_value
from deepresearch.gate.typography import MINUS, WORD

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "jan feb mar apr may jun jul aug sep/sept oct nov dec",
    "januar/jänner februar märz/mär/mrz april mai juni juli august september oktober/okt november"
    " dezember/dez",
    "janvier/janv février/févr mars avril/avr mai juin juillet/juil août septembre octobre novembre"
    " décembre/déc",
    "enero/ene febrero marzo abril/abr mayo junio julio agosto septiembre octubre noviembre diciembre/dic",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "januari februari maart/marts/maret april mei/maj juni juli augustus/augusti september oktober november"
    " desember",
    "stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października listopada grudnia",
    "styczeń luty marzec kwiecień maj czerwiec lipiec sierpień wrzesień październik listopad grudzień",
    "ledna února března dubna května června července srpna září října listopadu prosince",
    "ocak şubat mart nisan mayıs haziran temmuz ağustos eylül ekim kasım aralık",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
    "январь февраль март апрель май июнь июль август сентябрь октябрь ноябрь декабрь",
    "январе феврале марте апреле мае июне июле августе сентябре октябре ноябре декабре",
    "янв фев/февр мар апр май июн июл авг сен/сент окт ноя/нояб дек",
    "ιανουαρίου φεβρουαρίου μαρτίου απριλίου μαΐου ιουνίου ιουλίου αυγούστου σεπτεμβρίου οκτωβρίου νοεμβρίου"
    " δεκεμβρίου",
    "січня лютого березня квітня травня червня липня серпня вересня жовтня листопада грудня",
    "يناير فبراير مارس أبريل/ابريل مايو يونيو يوليو أغسطس سبتمبر أكتوبر نوفمبر ديسمبر",
    "जनवरी फ़रवरी/फरवरी मार्च अप्रैल मई जून जुलाई अगस्त सितंबर अक्टूबर नवंबर दिसंबर",
)
_MONTHS = {
    name: number
    for names in _MONTH_NAMES
    for number, spellings in enumerate(names.split(), 1)
    for name in spellings.split("/")
}
_ORDINAL = r"(?:st|nd|rd|th|er|º|\.)?"
# What may stand around a month's name: "5th of", "5-7", "2026", "the 5th", "12:00 UTC 2026" or "'26".
_DAY_BEFORE = re.compile(
    rf"(?<![\d.,:])(?:(?P<first>\d\d?)\.?(?: ?- ?| and | to ))?(?P<day>\d\d?){_ORDINAL}(?: of | de |[ /-])?$",
    re.IGNORECASE,
)
_YEAR_BEFORE = re.compile(r"(?<![\d.,])(\d{4})[ ,./-]{1,2}$")
_DAY_AFTER = re.compile(
    rf"\.?[ -](?:the )?(\d\d?){_ORDINAL}(?: ?- ?(\d\d?){_ORDINAL})?"
    r"(?!\d|[.:]\d|,\d{3}\b)"
)
_YEAR_AFTER = re.compile(
    r"\.?(?: \d\d:\d\d(?::\d\d)?(?: [A-Z]{3,4})?)?(?:,? ?| of | del? |[/-])(\d{4})(?!\d|[.,:]\d)"
    r"|(?: '|-)(\d\d)\b"
)
_HAN = "[\\d〇零一二三四五六七八九十]"
_NUMERIC = re.compile(
    r"""(?<![\d.])(?:
        # 2026-03-05
          (?P<iso_year>\d{4}) (?P<iso_mark>[-/.]) [ ]? (?P<iso_month>\d\d?)
          (?P=iso_mark) [ ]? (?P<iso_day>\d\d?)
        # 03/05/2026 or 05.03.26, where either of the first two numbers may be the day
        | (?P<first>\d\d?) (?P<mark>[-/.]) [ ]? (?P<second>\d\d?)
          (?P=mark) (?: [ ]? (?P<long_year>\d{4}) | (?P<short_year>\d\d) )
        # 2026-03 or 20260305
        | (?P<year_first>(?:19|20)\d\d)
          (?: [-/.] (?P<month_last>\d\d) | (?P<packed_month>\d\d) (?P<packed_day>\d\d) )
        # 03/2026
        | (?P<month_first>\d\d?) [/.] (?P<year_last>(?:19|20)\d\d)
    )(?!\d|\.\d)""",
    re.VERBOSE,
)
# 2026年3月5日, where the year and the day may be left out.
_EASTERN = re.compile(
    rf"(?<!\d)(?:({_HAN}{{4}}) ?[年년] ?)?({_HAN}{{1,2}}) ?[月월](?: ?({_HAN}{{1,3}}) ?[日号號일])?"
)
_DIGIT = re.compile(_HAN)


class PartialDate(NamedTuple):
    """A date, of which any part may be unknown (0)."""

    year: int
    month: int = 0
    day: int = 0

    @classmethod
    def from_iso(cls, stored: str) -> PartialDate:
        return cls(*map(int, stored.split("-")))

    @property
    def is_real(self) -> bool:
        if not self.month:
            return self.year > 0 and not self.day
        return self.month <= 12 and self.day <= monthrange(self.year or 2000, self.month)[1]

    @property
    def iso(self) -> str:
        return "-".join([f"{self.year:04}", *(f"{part:02}" for part in self[1:] if part)])

    def includes(self, other: PartialDate) -> bool:
        """Return whether this date says all that the other says."""
        return all(theirs in (0, ours) for ours, theirs in zip(self, other, strict=True))


class DateMention(NamedTuple):
    start: int
    end: int
    days: tuple[PartialDate, ...]  # 03/05/2026 has two readings.


def read_dates(text: str) -> list[DateMention]:
    """Return the dates that name a month, in a text from `plain_digits`."""
    if not _DIGIT.search(text):
        return []
    text = text.replace(MINUS, "-")
    dates = []
    for start, end, days in (*_numeric_dates(text), *_eastern_dates(text), *_dates_with_month_names(text)):
        if real := tuple(day for day in dict.fromkeys(days) if day.month and day.is_real):
            dates.append(DateMention(start, end, real))
    return dates


def _numeric_dates(text: str) -> Iterator[DateMention]:
    for match in _NUMERIC.finditer(text):
        days: tuple[PartialDate, ...]
        if match["first"]:
            first, second, dotted = int(match["first"]), int(match["second"]), match["mark"] == "."
            if not (first and second) or (dotted and match["short_year"] and len(match[0]) < 8):
                continue  # 1.2.24 is a version.
            year = int(match["long_year"]) if match["long_year"] else _full_year(match["short_year"])
            days = (PartialDate(year, second, first),)
            if not dotted or second > 12:  # With dots, the day comes first wherever it can.
                days += (PartialDate(year, first, second),)
        else:
            year = int(match["iso_year"] or match["year_first"] or match["year_last"])
            month = int(
                match["iso_month"] or match["month_last"] or match["packed_month"] or match["month_first"]
            )
            days = (PartialDate(year, month, int(match["iso_day"] or match["packed_day"] or 0)),)
        yield DateMention(*match.span(), days)


def _eastern_dates(text: str) -> Iterator[DateMention]:
    if text.isascii():
        return
    for match in _EASTERN.finditer(text):
        year, month, day = (int(han_value(part or "")) for part in match.groups())
        if (year or day) and year < 10_000:
            yield DateMention(*match.span(), (PartialDate(year, month, day),))


def _dates_with_month_names(text: str) -> Iterator[DateMention]:
    for name in WORD.finditer(text):
        month = _MONTHS.get(name[0].lower())
        if not month:
            continue
        start, end = name.span()
        before, after = _DAY_BEFORE.search(text, max(start - 16, 0), start), _DAY_AFTER.match(text, end)
        numbers: tuple[str | None, ...] = ()
        if after and (not before or _YEAR_AFTER.match(text, after.end())):
            numbers, end = after.groups(), after.end()
        elif before:
            numbers, start = before.groups(), before.start()
        year = 0
        if later := _YEAR_AFTER.match(text, end):
            year, end = int(later[1]) if later[1] else _full_year(later[2]), later.end()
        elif earlier := _YEAR_BEFORE.search(text, max(start - 6, 0), start):
            year, start = int(earlier[1]), earlier.start()
        if year or (numbers and name[0] != "may"):
            days = [int(number) for number in numbers if number] or [0]
            yield DateMention(start, end, tuple(PartialDate(year, month, day) for day in days))


def _full_year(digits: str) -> int:
    return int(digits) + (2000 if int(digits) < 70 else 1900)
