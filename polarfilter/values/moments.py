"""The dates, times and durations that rules name."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl

from polarfilter.values.intervals import Interval

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


_UNITS: dict[str, Decimal | int] = {
    "ms|msecs?|milliseconds?|": Decimal("0.001"),
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
    "d|days?": 86_400,
    "w|weeks?": 7 * 86_400,
    "y|yrs?|years?": 31_557_600,
}


def duration(text: str) -> Decimal | None:
    """The seconds in a duration such as `1.5 days`."""
    if match := re.fullmatch(r"(-?(?:[0-9]*\.)?[0-9]+) *([a-z]*)", text.lower()):
        return next((Decimal(match[1]) * size for unit, size in _UNITS.items() if re.fullmatch(unit, match[2])), None)
    return None


def parse(text: str) -> date | time | Decimal | None:
    """A rule's ISO date, time or both; or for `now-1week`, the seconds from now."""
    if match := re.fullmatch(r"now(?: *([+-]) *(.+))?", text):
        seconds = duration(match[2] or "0")
        return -seconds if seconds is not None and match[1] == "-" else seconds
    for shape, kind in ((r"\d{4}-\d\d-\d\d", date), (r"\d{4}-\d\d-\d\d[T ].+", datetime), (r"\d\d:[\d:.]+", time)):
        if re.fullmatch(shape, text):
            try:
                return kind.fromisoformat(text)
            except ValueError:
                return None
    return None


def span(moment: date | time | Decimal, dtype: pl.DataType, now: datetime) -> Interval:
    """The seconds that a rule's moment covers in a column: an instant, or a date's whole day in the column's zone."""
    name = getattr(dtype, "time_zone", None)
    zone: tzinfo = ZoneInfo(name) if name else UTC
    if isinstance(moment, Decimal):
        point = _seconds(now) + moment
    elif isinstance(moment, time):
        point = _seconds(datetime.combine(EPOCH, moment, UTC))
    elif isinstance(moment, datetime):
        point = _seconds(moment if moment.tzinfo else moment.replace(tzinfo=zone))
    else:
        last = _seconds(datetime.combine(moment, time.max.replace(fold=1), zone)) + Decimal("0.000000999")
        return Interval(_seconds(datetime.combine(moment, time.min, zone)), last)
    return Interval(point, point)


def _seconds(instant: datetime) -> Decimal:
    return Decimal((instant - EPOCH) // timedelta(microseconds=1)).scaleb(-6)
