"""A field of every row, and the ways to read it. Conditions are written against this alone."""

import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Protocol

import polars as pl

from polarfilter.options import NUMBERED_DATES
from polarfilter.unstable import ext_storage
from polarfilter.values import callbacks, dates, numbers, texts
from polarfilter.values.exprs import balanced, either, every, member, or_null
from polarfilter.values.paths import Syntax, as_index
from polarfilter.values.records import is_mixed
from polarfilter.values.schema import PLAIN, Spelling

Kind = Literal["null", "text", "number", "boolean", "time", "list", "object", "mixed", "other"]
BOOLEANS = {"true": True, "false": False}
_BOOLEAN_WORDS = BOOLEANS | dict.fromkeys(("t", "yes", "y", "1"), True) | dict.fromkeys(("f", "no", "n", "0"), False)


class Context(Protocol):
    gate: pl.Expr | None

    def share(self, key: tuple[str, str], build: Callable[[], pl.Expr]) -> pl.Expr: ...


@dataclass(frozen=True, eq=False)
class Value:
    """An expression with its type. Every reading is null where the value is null or cannot be read that way."""

    expr: pl.Expr
    dtype: pl.DataType
    label: str = ""
    spelling: Spelling = PLAIN
    untyped: bool = False
    context: Context | None = None  # None inside a list, where nothing can be shared or skipped
    original: Value | None = None  # the row's own value, if this is what `transform` made of it
    present: pl.Expr | None = None  # which JSON records have this key, if a glob picked it and some do not
    lenient: bool = False  # read without the spellings that foreign formats do not know, such as `yes` and `$5`

    @property
    def kind(self) -> Kind:
        dtype = self.dtype
        if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Binary):
            return "text"
        if dtype.is_numeric():
            return "number"
        if dtype.is_temporal():
            return "time"
        if dtype in (pl.Struct, pl.Map):
            return "mixed" if is_mixed(dtype) else "object"
        if dtype in (pl.List, pl.Array):
            return "list"
        return "null" if dtype == pl.Null else "boolean" if dtype == pl.Boolean else "other"

    def derive(self, step: str, expr: pl.Expr, dtype: Any) -> Value:
        dtype = dtype() if isinstance(dtype, type) else dtype
        expr, dtype = ext_storage(expr, dtype)
        return replace(self, expr=expr, dtype=dtype, label=f"{self.label}\0{step}", untyped=False)

    def shared(self, reading: str, build: Callable[[], pl.Expr]) -> pl.Expr:
        """A costly reading, computed once for all the rules that ask for it."""
        key = (self.label, f"lenient {reading}" if self.lenient else reading)
        return self.context.share(key, build) if self.context else build()

    def batched(
        self, text: pl.Expr, function: callbacks.BatchFunction, dtype: pl.DataType, costly: bool = True
    ) -> pl.Expr:
        """Hand a reading of this value to a callback. What it gives for rows that are decided does not count."""
        return self.gated(text, partial(callbacks.over, function=function, dtype=dtype, costly=costly), dtype, costly)

    def gated(self, text: pl.Expr, callback: callbacks.BatchFunction, dtype: pl.DataType, costly: bool) -> pl.Expr:
        """A callback that is `costly` sees only the undecided rows."""
        if self.context is None or self.context.gate is None:
            return text.map_batches(callback, dtype, is_elementwise=True)
        gated = partial(callbacks.undecided, callback=callback, costly=costly)
        return pl.struct(text=text, gate=self.context.gate).map_batches(gated, dtype, is_elementwise=True)

    # Structure

    def parts(self) -> list[Value]:
        """The value once for each type that it takes; a row is null in all of them but one."""
        return list(self.members().values()) if self.kind == "mixed" else [self]

    def is_null(self) -> pl.Expr:
        return every([part.expr.is_null() for part in self.parts()])

    def is_present(self) -> pl.Expr:
        return pl.lit(True) if self.present is None else self.present

    def members(self) -> dict[str, Value]:
        """The fields of a struct."""
        fields = dict(self.dtype.to_schema()) if isinstance(self.dtype, pl.Struct) else {}
        return {name: self.derive(name, member(self.expr, list(fields), name), dtype) for name, dtype in fields.items()}

    def entries(self) -> Value:
        """A map as a list of structs with `key` and `value`."""
        assert isinstance(self.dtype, pl.Map)
        entry = pl.Struct({"key": self.dtype.key, "value": self.dtype.value})
        return self.derive("entries", self.expr.map.entries(), pl.List(entry))

    def as_list(self) -> pl.Expr:
        return self.expr.arr.to_list() if self.dtype == pl.Array else self.expr

    def item(self) -> Value:
        """A list's items, as they are named inside `each_item`."""
        assert isinstance(self.dtype, pl.List | pl.Array)
        return replace(self.derive("item", pl.element(), self.dtype.inner), context=None)

    def each_item(self, result: pl.Expr) -> pl.Expr:
        """A list of one result for each item."""
        # The first term gives a result that is a constant the length of the list.
        return self.as_list().list.eval(pl.when(pl.element().is_null() | True).then(result))

    def count_members(self, weigh: Callable[[pl.Expr, Value], pl.Expr]) -> pl.Expr:
        """The sum of `weigh(key, member)` over the members of an object that are not null."""
        if self.dtype == pl.Map:
            entries = self.entries()
            key, member = entries.item().members().values()
            weight = pl.when(~member.is_null()).then(weigh(or_null(key.text()), member).cast(pl.Int64))
            return entries.each_item(weight).list.sum()
        terms = [
            pl.when(~member.is_null()).then(weigh(pl.lit(name), member).cast(pl.Int64)).otherwise(0)
            for name, member in self.members().items()
        ]
        return pl.when(self.expr.is_not_null()).then(balanced(operator.add, terms or [pl.lit(0)]))

    def at(self, index: int) -> Value | None:
        for part in self.parts():
            if part.kind == "list":
                return part.derive(f"[{index}]", part.as_list().list.get(index, null_on_oob=True), part.item().dtype)
        return None

    def key(self, name: str) -> Value | None:
        for part in self.parts():
            if isinstance(part.dtype, pl.Map) and part.dtype.key == pl.String:
                return part.derive(name, part.expr.map.get(pl.lit(name)), part.dtype.value)
            if part.kind == "object":
                return part.members().get(name)
        return None

    def step(self, step: str, syntax: Syntax) -> Value | None:
        """One step of a path, or None where it cannot apply."""
        index, keyed = as_index(step), self.key(step)
        if keyed or syntax == "dotted":
            return keyed
        if syntax == "javascript" and self.kind == "text":
            units = self.plain().str.replace_all(r"[\U00010000-\U0010ffff]", "\ufffd\ufffd")
            if index is not None:
                return self.derive(step, units.str.slice(index, 1).replace("", None), pl.String)
            return self.derive(step, units.str.len_chars(), pl.UInt32) if step == "length" else None
        if syntax == "javascript" and self.kind == "list" and step == "length":
            return self.derive(step, self.as_list().list.len(), pl.UInt32)
        if index is None and syntax == "native" and self.kind == "list" and (inner := self.item().step(step, syntax)):
            return self.derive(step, self.each_item(inner.expr), pl.List(inner.dtype))
        return None if index is None else self.at(index)

    def only(self, kinds: Collection[str]) -> list[Value]:
        """The value as JSON would hold it, if that is one of these kinds. Dates are text; a cell is what is asked."""
        if self.untyped and "text" not in kinds:
            as_numbers = self.numbers(exact=True) if "number" in kinds else []
            return [*as_numbers, self.boolean()] if "boolean" in kinds else as_numbers
        if self.kind == "time" or self.untyped:
            return [self.derive("text", self.plain(), pl.String)] if "text" in kinds else []
        return [self] if self.kind in kinds else []

    # Readings

    def plain(self) -> pl.Expr:
        """The text of a value that has one."""
        if self.dtype == pl.String:
            return self.expr
        return self.shared("text", lambda: texts.plain(self.expr, self.dtype))

    def text(self, ignore_case: bool = False) -> pl.Expr | None:
        """The text of a single value of any type; None for lists and objects."""
        if self.kind == "mixed":
            of_parts = [text for part in self.parts() if (text := part.text(ignore_case)) is not None]
            return pl.coalesce(of_parts) if of_parts else None
        if self.kind not in ("text", "number", "boolean", "time"):
            return None
        return self.shared("folded", lambda: texts.fold(self.plain())) if ignore_case else self.plain()

    def composed(self) -> Value:
        """The value with its accents composed, so that both ways to store `é` are one text."""
        if self.kind != "text" or self.lenient:
            return self
        text = self.shared("composed", lambda: texts.composed(self.plain()))
        return replace(self.derive("composed", text, pl.String), untyped=self.untyped)

    def numbers(self, exact: bool) -> list[Value]:
        """The value as a number. If `exact`, whole numbers in text come apart from the rest, and skip floats."""
        if self.kind != "text":
            return [self] if self.kind == "number" else []
        floats = self.shared("float", lambda: self._number(pl.Float64()))
        if not exact:
            return [self.derive("float", floats, pl.Float64)]
        whole = self.shared("whole", lambda: self._number(pl.Int128()))
        return [
            self.derive("whole", whole, pl.Int128),
            self.derive("rest", pl.when(whole.is_null()).then(floats), pl.Float64),
        ]

    def is_number(self) -> pl.Expr | None:
        """Whether each value reads as a number."""
        return either(number.expr.is_not_null() for number in self.numbers(exact=False))

    def _number(self, dtype: pl.DataType) -> pl.Expr:
        return numbers.read_cell(self.plain(), dtype, self.spelling.decimal_comma, amounts=not self.lenient)

    def percentage(self) -> Value | None:
        """Text such as `12%` as a share of one."""
        if self.kind != "text":
            return None
        share = self.shared("percentage", lambda: numbers.read_percentage(self.plain(), self.spelling.decimal_comma))
        return self.derive("percentage", share, pl.Float64)

    def boolean(self, words: bool = True) -> Value:
        """Text as a boolean: true or false in any case, and with `words` also t, yes, y, 1 and their opposites."""
        lowered = self.plain().str.strip_chars().str.to_lowercase()
        known = _BOOLEAN_WORDS if words and not self.lenient else BOOLEANS
        return self.derive("boolean", lowered.replace_strict(known, default=None), pl.Boolean)

    def instant(self) -> Value | None:
        """The value as a date, or a date and time. A number is one only under a date format."""
        date_format = self.spelling.date_format
        if self.kind == "number" and date_format in NUMBERED_DATES:
            return self.derive("instant", dates.read_number(self.expr.cast(pl.Float64), date_format), dates.INSTANT)
        if self.kind == "text" or (self.kind == "number" and date_format and not self.lenient):
            instant = self.shared("instant", lambda: dates.read(self.plain(), self.spelling))
            return self.derive("instant", instant, dates.INSTANT)
        return self if self.dtype in (pl.Date, pl.Datetime) else None

    def time_of_day(self) -> Value | None:
        if self.kind == "text":
            return self.derive("time", self.shared("time", lambda: dates.read_time(self.plain())), pl.Time)
        return self if self.dtype == pl.Time else None


NULL = Value(pl.lit(None), pl.Null())
