"""Tests of order, length and absence."""

import re
from collections.abc import Iterator, Sequence
from datetime import time
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import AfterValidator, PlainValidator, WithJsonSchema

from polarfilter.conditions.entries import Scalar, scalar
from polarfilter.conditions.field import FieldTest
from polarfilter.errors import Fault, quoted
from polarfilter.values import dates, numbers, texts
from polarfilter.values.exprs import either, every
from polarfilter.values.numbers import INFINITY, Interval, within
from polarfilter.values.scope import Scope
from polarfilter.values.value import Value

_LATEST_JAVASCRIPT_DATE = 8.64e15


def _valid_range(text: str) -> str:
    numbers.parse_range(text)
    return str(text)


def _bound(given: Any) -> Scalar | None:
    return None if given is None or given in (float("inf"), float("-inf")) else scalar(given)


def _bounds(given: Any) -> tuple[Scalar | None, ...]:
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise ValueError("between takes [low, high]; write null for an open end")
    return tuple(map(_bound, given))


RangeText = Annotated[str, AfterValidator(_valid_range), WithJsonSchema({"type": ["string", "number"]})]
_PAIR = {"type": "array", "items": {"type": ["string", "number", "null"]}, "minItems": 2, "maxItems": 2}
Bounds = Annotated[tuple[Scalar | None, ...], PlainValidator(_bounds), WithJsonSchema(_PAIR)]


def _numbers_within(value: Value, intervals: list[Interval]) -> pl.Expr | None:
    large = any(numbers.EXACT_FLOATS <= bound.copy_abs() < INFINITY for interval in intervals for bound in interval[:2])
    return either(within(number.expr, number.dtype, intervals) for number in value.numbers(exact=large))


def rounds(number: str) -> bool:
    """Whether a bound that is no 64-bit integer ranks some integer otherwise when both are floats."""
    exact, nearest = Decimal(number), float(number)
    if re.fullmatch("[+-]?[0-9]+", number) and -(2**63) <= exact < 2**64:
        return False
    return abs(nearest) >= numbers.EXACT_FLOATS or (nearest.is_integer() and nearest != exact)


def _term(integers: Value, term: str) -> pl.Expr:
    dtype = pl.Float64() if any(map(rounds, re.findall(numbers.NUMBER, term))) else integers.dtype
    return within(integers.expr.cast(dtype), dtype, numbers.parse_range(term))


class Range(FieldTest):
    """The number lies in a range such as `>=10&<=20`.

    With `strict`, text must be spelled as a JSON number, and only a 64-bit integer bound is compared exactly.
    """

    key = argument = "range"
    range: RangeText
    strict: bool = False

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        intervals = numbers.parse_range(self.range)
        if self.strict and value.kind == "text" and not value.untyped:
            floats = value.numbers(exact=False)[0]
            return within(floats.expr, floats.dtype, intervals) & value.plain().str.contains(
                r"^[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?$"
            )
        if self.strict and value.dtype.is_integer() and any(map(rounds, re.findall(numbers.NUMBER, self.range))):
            return either(every([_term(value, term) for term in terms.split("&")]) for terms in self.range.split("|"))
        return _numbers_within(value, intervals)

    def is_plain(self, value: Value) -> bool:
        return value.kind == "number"

    @property
    def reading(self) -> str | None:
        return "number"

    def reads(self, value: Value) -> pl.Expr | None:
        return value.is_number()

    def merge_key(self) -> str | None:
        return self._likeness()

    def merged(self, tests: Sequence[Self]) -> Self:
        return self.changed(range="|".join(test.range for test in tests))


class Between(FieldTest):
    """The number, date or time lies between two bounds, both included. Null is open; `now-1week` is relative."""

    key = argument = "between"
    between: Bounds
    dates: Literal["native", "javascript"] = "native"

    nanoseconds = 60

    @cached_property
    def _moments(self) -> list[Any]:
        return [dates.parse(bound) if isinstance(bound, str) else None for bound in self.between]

    @property
    def is_relative(self) -> bool:
        return any(isinstance(moment, Decimal) for moment in self._moments)

    @cached_property
    def _kinds(self) -> list[str | None]:
        return [
            "number"
            if numbers.exact(bound) is not None
            else (moment is not None and ("time" if isinstance(moment, time) else "date")) or None
            for bound, moment in zip(self.between, self._moments, strict=True)
            if bound is not None
        ]

    @property
    def reading(self) -> str | None:
        return self._kinds[0] if self._kinds else None

    def faults(self) -> Iterator[Fault]:
        given = [bound for bound in self.between if bound is not None]
        for bound, kind in zip(given, self._kinds, strict=True):
            if kind is None:
                yield Fault(
                    f"{quoted(bound)} is not a number, a date like 2024-03-01, a time like 09:30, or now-1week",
                    (self.key,),
                )
        if not given or (all(self._kinds) and len(set(self._kinds)) > 1):
            yield Fault("between needs one or two bounds of one kind", (self.key,))
        elif (
            all(self._kinds)
            and self.dates == "native"
            and len({isinstance(moment, Decimal) for moment in self._moments}) == 1
        ):
            zones = {getattr(moment, "tzinfo", None) is None for moment in self._moments}
            if len(zones) == 1 and not self._interval(dates.INSTANT, dates.EPOCH):
                yield Fault(f"the low bound {quoted(given[0])} lies above the high bound", (self.key,))

    def _interval(self, dtype: pl.DataType, now: Any) -> Interval:
        spans = []
        for bound, moment in zip(self.between, self._moments, strict=True):
            number = numbers.exact(bound)
            spans.append(
                Interval()
                if bound is None
                else Interval(number, number)
                if number is not None
                else dates.span(moment, dtype, now)
            )
        return Interval(spans[0].low, spans[1].high)

    def _read(self, value: Value) -> Value | None:
        if self.reading == "time":
            return value.time_of_day()
        return javascript_date(value, pairs=True) if self.dates == "javascript" else value.instant()

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        if self.reading == "number":
            return _numbers_within(value, [self._interval(value.dtype, scope.now)])
        read = self._read(value)
        return None if read is None else within(read.expr, read.dtype, [self._interval(read.dtype, scope.now)])

    def is_plain(self, value: Value) -> bool:
        return value.kind == ("number" if self.reading == "number" else "time") and self.dates == "native"

    def reads(self, value: Value) -> pl.Expr | None:
        if self.reading == "number":
            return value.is_number()
        read = self._read(value)
        return None if read is None else read.expr.is_not_null()


def javascript_date(value: Value, pairs: bool = False) -> Value | None:
    """The instant, to the millisecond, in epoch milliseconds, date text, or `[milliseconds, offset]` if `pairs`."""
    found = []
    if value.dtype in (pl.Date, pl.Datetime):
        found.append(value.expr.dt.epoch("ms"))
    if value.kind == "text":
        found.append(value.shared("javascript date", lambda: dates.read_as_javascript(value.plain())).dt.epoch("ms"))
    if value.kind == "list" and pairs:
        first, second = (
            [n for part in (value.at(at) or value).parts() for n in part.only(["number"])] for at in (0, 1)
        )
        if offset := [part.expr.cast(pl.Float64) for part in second]:
            is_pair = (value.as_list().list.len() == 2) & pl.coalesce(offset).is_not_null()
            found += [pl.when(is_pair).then(_epoch(part)) for part in first]
    found += map(_epoch, value.only(["number"]))
    return (
        value.derive("javascript date", pl.coalesce(found).cast(pl.Datetime("ms")), pl.Datetime("ms"))
        if found
        else None
    )


def _epoch(number: Value) -> pl.Expr:
    floats = number.expr.cast(pl.Float64)
    return pl.when((floats == floats.floor()) & (floats.abs() <= _LATEST_JAVASCRIPT_DATE)).then(
        floats.cast(pl.Int64, strict=False)
    )


class Length(FieldTest):
    """The number of a text's characters, or of a list's items, lies in a range.

    `utf16` counts as JavaScript does, and `visible` leaves out a variation selector that follows a character.
    """

    key = argument = "length"
    length: RangeText
    unit: Literal["characters", "utf16", "visible"] = "characters"

    nanoseconds = 8
    judges_lists = True

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        if value.kind == "list":
            count = value.as_list().list.len()
        elif (text := value.text()) is None:
            return None
        else:
            count = texts.utf16_length(text) if self.unit == "utf16" else text.str.len_chars()
            if self.unit == "visible":
                count -= text.str.count_matches(r"[^\ufe0e\ufe0f][\ufe0e\ufe0f]")
        return within(count, pl.UInt32(), numbers.parse_range(self.length))


class IsNull(FieldTest):
    """The value is null or absent; or with false, it is not. NaN, empty text and an empty list are not null."""

    key = argument = "is_null"
    is_null: bool

    nanoseconds = 0.1
    judges_lists = True

    @property
    def passes_null(self) -> bool:
        return self.is_null

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        return None if self.is_null else value.expr.is_not_null()

    def negated(self, scope: Scope) -> pl.Expr:
        return ~self.total(scope)

    def total(self, scope: Scope) -> pl.Expr:
        return (
            self.expr(scope)
            if not self.each and self.only is None and self.list_mode == "whole"
            else super().total(scope)
        )

    def describe(self) -> str:
        return f"{' or '.join(self.field)} is {'null' if self.is_null else 'not null'}"
