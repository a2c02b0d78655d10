"""Read numbers and times as people and spreadsheets spell them, and refuse those that could mean two things."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from client_sdk.tables._columns import BLANKS, Column, Hints, TableError, quoted

EARLIEST, LATEST = -2_208_988_800, 7_258_118_400
"""The years 1900 and 2200 in epoch seconds. A time outside them is a placeholder or a slip."""

EPOCH_UNITS = {9: 1, 10: 1, 12: 10**3, 13: 10**3, 15: 10**6, 16: 10**6, 18: 10**9, 19: 10**9}
"""Ticks in a second, by the number of digits in an epoch time."""

MAX_INTEGER = 2**53 - 1
"""Whole numbers pass through floats, which are exact up to here."""

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_ONE_COMMA_GROUP = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[t ]?(\d\d)(\d\d)(\d\d)?(z|[+-][\d:]+)?)?")
_EPOCH = re.compile(r"(\d+|\d{1,3}(?:[,. ]\d{3}){3,})(?:[.,]\d+)?")
_CLOCK = re.compile(
    r"(?:^|\s|(?<=\d)[t_,])(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?m\b\.?)?"
    r"\s*(z\b|utc|gmt)?\s*(?:([+-])(\d\d?)(?::?([0-5]\d))?\b)?"
)
_DATE_NOISE = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(at|of)\b")
_NOT_A_TIME = "is not a date and time; write it like 2024-01-31T18:30:00Z, or as epoch seconds"


@dataclass(frozen=True)
class Spelling:
    """What one cell cannot tell about itself. None and False mean that nothing in the table settles it."""

    day_first: bool | None = None
    zone: tzinfo = UTC
    decimal_comma: bool = False


def find_spelling(times: Iterable[str], numbers: Iterable[str], hints: Hints) -> Spelling:
    """Settle the spelling from the hints, or else from the first of a table's cells that allows only one reading."""
    day_first = hints.day_first
    if day_first is None:
        day_first = next((order for cell in times if (order := _order_of(_tidy(cell))) is not None), None)
    decimal_comma = any(re.search(r"\d,(\d\d?|\d{4,})$", _tidy(cell)) for cell in numbers)
    return Spelling(day_first, _zone(hints.timezone), decimal_comma)


def read_value(cell: str, column: Column, spelling: Spelling) -> str | int | float | None:
    """A cell's value: epoch seconds for a time, None if it is empty and may be. Errors leave the line to the caller."""
    text = cell.strip() if column.kind == "text" else _tidy(cell)
    try:
        if not text or (column.kind != "text" and text in BLANKS):
            if column.required:
                raise TableError("is missing; fill it in or remove the row")
            return None
        if column.kind == "text":
            return text
        return _time(text, spelling) if column.kind == "time" else _number(text, column, spelling)
    except TableError as error:
        subject = f"{column.name} {quoted(cell.strip())}" if text else column.name
        raise TableError(f"{subject} {error}") from None


def _tidy(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'")
    # A leading apostrophe is how spreadsheets mark a value as text.
    return cell.strip().removeprefix("'").lower()


def _zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise TableError(f"--timezone {name!r} is not a time zone; give a name such as Europe/Berlin") from None


def _number(text: str, column: Column, spelling: Spelling) -> float:
    readings = _readings(text.removesuffix("°").rstrip(), spelling)
    if not readings:
        raise TableError("is not a number; write it like 12 or -3.5")
    if column.kind == "integer":
        readings = [int(value) for value in readings if value.is_integer() and abs(value) <= MAX_INTEGER]
        if not readings:
            raise TableError("is not a whole number of at most 15 digits; correct it")
    low = -math.inf if column.low is None else column.low
    high = math.inf if column.high is None else column.high
    fitting = [value for value in readings if low <= value <= high and math.isfinite(value)]
    if not fitting:
        limits = [f"at {word} {limit:g}" for word, limit in (("least", low), ("most", high)) if math.isfinite(limit)]
        raise TableError(f"is out of range; it must be {' and '.join(limits) or 'finite'}")
    if len(fitting) > 1:
        raise TableError(f"could be {fitting[0]:g} or {fitting[1]:g}; write it as one of these")
    return fitting[0]


def _readings(text: str, spelling: Spelling) -> list[float]:
    if _ONE_COMMA_GROUP.fullmatch(text) and not spelling.decimal_comma:
        return [float(text.replace(",", ".")), float(text.replace(",", ""))]
    if _DECIMAL.fullmatch(pointed := text.replace(",", ".")):
        return [float(pointed)]
    if grouped := _GROUPED.fullmatch(text):
        return [float(text.replace(grouped[1], "").replace(",", "."))]
    return []


def _time(text: str, spelling: Spelling) -> int:
    if compact := _COMPACT.fullmatch(text):
        text = "{}-{}-{} {}:{}:{}".format(*compact.groups("00")[:6]) + (compact[7] or "")
    try:
        epoch = _EPOCH.fullmatch(text)
        seconds = _epoch_seconds(re.sub(r"\D", "", epoch[1])) if epoch else _calendar_seconds(text, spelling)
    except TableError:
        raise
    except (ValueError, OverflowError):
        raise TableError(_NOT_A_TIME) from None
    if not EARLIEST <= seconds < LATEST:
        raise TableError("is not between the years 1900 and 2200; correct it")
    return seconds


def _epoch_seconds(digits: str) -> int:
    if len(digits) not in EPOCH_UNITS:
        # Read as seconds, a spreadsheet's day number or a stopwatch's reading would land unnoticed in 1970.
        raise TableError(
            "is not in epoch seconds (9 or 10 digits) or milliseconds (12 or 13); "
            "if it is a spreadsheet's day number, format the column as a date and time"
        )
    return int(digits) // EPOCH_UNITS[len(digits)]


def _calendar_seconds(text: str, spelling: Spelling) -> int:
    day_text, clock = _split(text)
    day = _day(day_text, spelling.day_first)
    hours, minutes, seconds, half, utc, sign, zone_hours, zone_minutes = clock.groups("") if clock else [""] * 8
    hour, minute, second = int(hours or 0), int(minutes or 0), int(seconds or 0)
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half == "p")
    zone = UTC if utc else spelling.zone
    if sign:
        zone = timezone(int(sign + "1") * timedelta(hours=int(zone_hours), minutes=int(zone_minutes or 0)))
    leap = second == 60
    # Where summer time repeats or skips an hour, datetime takes the offset from before the change.
    return int(datetime(day.year, day.month, day.day, hour, minute, second - leap, tzinfo=zone).timestamp()) + leap


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    """Take the clock out. What is left is the date, whose year may have stood after the clock."""
    clock = _CLOCK.search(text)
    return (f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text), clock


def _order_of(text: str) -> bool | None:
    day_first, month_first = _days(_split(text)[0])
    return None if bool(day_first) == bool(month_first) else bool(day_first)


def _day(text: str, day_first: bool | None) -> date:
    if_day_first, if_month_first = _days(text)
    if day_first is None and if_day_first and if_month_first and if_day_first != if_month_first:
        raise TableError(f"could be {if_day_first} or {if_month_first}; pass --day-first or --month-first")
    day = (if_day_first or if_month_first) if day_first is None else if_day_first if day_first else if_month_first
    if day:
        return day
    if if_day_first or if_month_first:
        usual, odd = ("day", "month") if day_first else ("month", "day")
        raise TableError(f"has the {odd} first, but the table is read {usual} first; write all its dates one way")
    if re.search(r"\d.*\s[a-z]{1,3}t\s*(\d{4})?$", text) and not re.search(r"\b(oct|sept)\b\s*\d{4}$", text):
        raise TableError(
            "names its zone by an abbreviation; write an offset like +01:00, or drop it and use --timezone"
        )
    raise TableError(_NOT_A_TIME)


@lru_cache(maxsize=8192)
def _days(text: str) -> tuple[date | None, date | None]:
    """The date if days come before months, and if they come after. Most spellings give the same one twice."""
    parts = re.findall(r"[^\s,./-]+", _DATE_NOISE.sub("", text.strip()))
    if len(parts) != 3:
        return None, None
    first, second, third = parts
    if len(first) == 4 and first.isdigit():
        return (_date(first, second, third),) * 2
    if first.isalpha() or second.isalpha():
        return (_date(third, first, second) if first.isalpha() else _date(third, second, first),) * 2
    if len(third) == 2 and "-" in text:
        return None, None  # 24-01-02 is as likely to begin with its year as to end with it.
    return _date(third, second, first), _date(third, first, second)


def _date(year: str, month: str, day: str) -> date | None:
    named = [number for number, name in enumerate(_MONTHS, 1) if len(month) >= 3 and name.startswith(month)]
    try:
        century = 0 if len(year) != 2 else 2000 if int(year) < 69 else 1900
        return date(century + int(year), named[0] if named else int(month), int(day))
    except (ValueError, OverflowError):
        return None
