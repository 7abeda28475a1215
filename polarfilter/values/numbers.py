"""Reading numbers from text, and comparing a column with exact bounds."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from polarfilter.values.exprs import either

NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,9})?"
INFINITY = Decimal("Infinity")
EXACT_FLOATS = 2**53
EXACT = Context(prec=200, Emax=10**10, Emin=-(10**10))

# `1,234` is a thousand or a little over one; the others can be read one way only.
AMBIGUOUS = r"^\s*[+-]?[1-9][0-9]{0,2},[0-9]{3}\s*$"
COMMA_DECIMAL = (
    r"^\s*[+-]?(?:(?:[0-9]+|[1-9][0-9]{0,2}(?:[.\s'’][0-9]{3})+),[0-9]+(?:[eE][+-]?[0-9]+)?"
    r"|[1-9][0-9]{0,2}(?:\.[0-9]{3}){2,})\s*$"
)
GROUPED = r"^\s*[+-]?[1-9][0-9]{0,2}(?:[,\s'’][0-9]{3})+(?:\.[0-9]+)?\s*$"
DOTTED_THOUSAND = r"^\s*[+-]?[1-9][0-9]{0,2}\.[0-9]{3}\s*$"

_TICKS = {"ms": 10**3, "us": 10**6, "ns": 10**9}


class Interval(NamedTuple):
    """Numbers between two bounds. Dates and times count in seconds."""

    low: Decimal = -INFINITY
    high: Decimal = INFINITY
    low_open: bool = False
    high_open: bool = False

    def __and__(self, other: "Interval") -> "Interval":
        low, low_open = max((self.low, self.low_open), (other.low, other.low_open))
        high, high_closed = min((self.high, not self.high_open), (other.high, not other.high_open))
        return Interval(low, high, low_open, not high_closed)

    def __bool__(self) -> bool:
        return self.low < self.high or (self.low == self.high and not (self.low_open or self.high_open))


def exact(value: object) -> Decimal | None:
    """The number that a rule's value stands for, if any. A float means the digits it was written with."""
    if isinstance(value, str):
        return Decimal(value) if re.fullmatch(NUMBER, value) else None
    return Decimal(repr(value)) if isinstance(value, int | float) and not isinstance(value, bool) else None


def parse_range(text: str) -> list[Interval]:
    """The intervals of a range such as `>=10&<=20|!=3`, in which `&` binds tighter than `|`."""
    return [interval for alternative in text.split("|") for interval in _conjunction(alternative)]


def _conjunction(text: str) -> list[Interval]:
    span, holes = Interval(), set()
    for term in text.split("&"):
        if not (match := re.fullmatch(rf"(>=|<=|==|!=|>|<|=|)\s*({NUMBER})", term.strip())):
            raise ValueError(f'cannot read "{term.strip()[:80]}" as a comparison; write a range like ">=10&<=20"')
        sign, number = match[1], Decimal(match[2])
        if sign == "!=":
            holes.add(number)
        else:
            low, high = -INFINITY if "<" in sign else number, INFINITY if ">" in sign else number
            span &= Interval(low, high, sign == ">", sign == "<")
    edges = [-INFINITY, *sorted(holes), INFINITY]
    gaps = (Interval(low, high, low in holes, high in holes) for low, high in pairwise(edges))
    return [part for gap in gaps if (part := span & gap)]


def respell(text: pl.Expr, decimal_comma: bool | None) -> pl.Expr:
    """A cell's number without its grouping marks, and with a decimal point. Null where that would be a guess."""
    text = text.str.replace("\N{MINUS SIGN}", "-", literal=True)
    as_comma = text.str.replace_all(r"[.\s'’]", "").str.replace(",", ".", literal=True)
    as_point = text.str.replace_all(r"[,\s'’]", "")
    settled = {None: pl.lit(None), True: as_comma, False: as_point}[decimal_comma]
    return (
        pl.when(text.str.contains(f"{AMBIGUOUS}|{DOTTED_THOUSAND}" if decimal_comma else AMBIGUOUS))
        .then(settled)
        .when(text.str.contains(COMMA_DECIMAL))
        .then(as_comma)
        .when(text.str.contains(GROUPED))
        .then(as_point)
        .otherwise(text.str.strip_chars())
    )


def read_cell(text: pl.Expr, dtype: pl.DataType, decimal_comma: bool | None) -> pl.Expr:
    """The number in a cell as people write it: `1.5`, `1,5`, `1.234,50`, ` 1 234 `."""
    respelled = respell(text, decimal_comma).cast(dtype, strict=False)
    if decimal_comma:
        return respelled
    plain = text.cast(dtype, strict=False)
    return pl.when(plain.is_null() & text.is_not_null()).then(respelled).otherwise(plain)


def within(values: pl.Expr, dtype: pl.DataType, intervals: Iterable[Interval]) -> pl.Expr:
    """Whether each value lies in any interval. Bounds are fitted to the type, so no value is ever converted."""
    spans = _joined([span for interval in intervals if (span := _fit(interval, dtype))])
    lowest, highest = _limits(dtype)
    if len(spans) > 8 and (dtype.is_integer() or dtype == pl.Float64):
        after = (lambda x: x + 1) if dtype.is_integer() else (lambda x: math.nextafter(x, math.inf))
        edges = [edge for low, high in spans for edge in (low, *([after(high)] if high < highest else []))]
        if len(set(edges)) == len(edges):
            inside = values.bin_intervals(pl.Series(edges, dtype=dtype), labels=False) % 2 == 1
            return inside & values.is_not_nan() if dtype.is_float() else inside

    def compare(low: Any, high: Any) -> pl.Expr:
        if low == high:
            return values == _literal(low, dtype)
        if low == lowest:
            return values <= _literal(high, dtype)
        # Floats keep their upper bound, even at infinity, because Polars ranks NaN above it.
        if high == highest and not dtype.is_float():
            return values >= _literal(low, dtype)
        return values.is_between(_literal(low, dtype), _literal(high, dtype))

    found = either(compare(*span) for span in spans)
    return values.is_null() & False if found is None else found


def points(numbers: Sequence[Decimal | None], dtype: pl.DataType) -> pl.Series:
    """Each number as a value of the type, or null where the type has no such value."""
    spans = [number is not None and _fit(Interval(number, number), dtype) for number in numbers]
    return _series([span[0] if span else None for span in spans], dtype)


def _joined(spans: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    joined: list[tuple[Any, Any]] = []
    for low, high in sorted(spans):
        if joined and low <= joined[-1][1] + isinstance(low, int):
            joined[-1] = (joined[-1][0], max(high, joined[-1][1]))
        else:
            joined.append((low, high))
    return joined


def _limits(dtype: pl.DataType) -> tuple[Any, Any]:
    if dtype.is_float():
        return -math.inf, math.inf
    if isinstance(dtype, pl.Decimal):
        return 1 - 10 ** (dtype.precision or 38), 10 ** (dtype.precision or 38) - 1
    if dtype == pl.Time:
        return 0, 86_400 * 10**9 - 1
    bits = int(re.sub(r"\D", "", str(dtype))) if dtype.is_integer() else 32 if dtype == pl.Date else 64
    return (0, 2**bits - 1) if dtype.is_unsigned_integer() else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def _ticks(number: Decimal, dtype: pl.DataType) -> Decimal:
    """A bound in the units of the type's integers."""
    if isinstance(dtype, pl.Decimal):
        return number.scaleb(dtype.scale, EXACT)
    if dtype == pl.Date:
        return EXACT.divide(number, 86_400)
    if dtype.is_temporal():
        return EXACT.multiply(number, _TICKS[getattr(dtype, "time_unit", "ns")])
    return number


def _fit(interval: Interval, dtype: pl.DataType) -> tuple[Any, Any] | None:
    """The first and last value of the type that lie in the interval."""
    low: Any
    high: Any
    if dtype.is_float():
        low, high = _float(interval.low, dtype, interval.low_open), _float(interval.high, dtype, -interval.high_open)
    else:
        lowest, highest = _limits(dtype)
        first, last = (min(max(_ticks(x, dtype), Decimal(lowest - 1)), Decimal(highest + 1)) for x in interval[:2])
        low = (
            int(first.to_integral_value(ROUND_FLOOR)) + 1
            if interval.low_open
            else int(first.to_integral_value(ROUND_CEILING))
        )
        high = (
            int(last.to_integral_value(ROUND_CEILING)) - 1
            if interval.high_open
            else int(last.to_integral_value(ROUND_FLOOR))
        )
        low, high = max(low, lowest), min(high, highest)
    return (low, high) if low <= high else None


def _float(number: Decimal, dtype: pl.DataType, step: int) -> float:
    """The type's nearest value, or with `step` the one above or below that."""
    nearest = float(number)
    if dtype == pl.Float64:
        return math.nextafter(nearest, step * math.inf) if step else nearest
    import numpy as np

    narrow = np.float32 if dtype == pl.Float32 else np.float16
    with np.errstate(over="ignore"):
        return float(np.nextafter(narrow(nearest), narrow(step * math.inf)) if step else narrow(nearest))


def _series(ticks: list[Any], dtype: pl.DataType) -> pl.Series:
    if isinstance(dtype, pl.Decimal):
        return pl.Series([None if x is None else Decimal(x).scaleb(-dtype.scale, EXACT) for x in ticks], dtype=dtype)
    return pl.Series(ticks, dtype=pl.Int64).cast(dtype) if dtype.is_temporal() else pl.Series(ticks, dtype=dtype)


def _literal(ticks: Any, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_temporal():
        return pl.lit(ticks, pl.Int64).cast(dtype)
    return (
        pl.lit(_series([ticks], dtype)).first()
        if abs(ticks) >= 2**127 > 0 and dtype.is_integer()
        else pl.lit(_series([ticks], dtype)[0], dtype)
    )
