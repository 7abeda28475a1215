"""The argument of a test that takes one value, a list of them, or a file of them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, time
from decimal import Decimal
from functools import cached_property, partial
from ipaddress import IPv4Network, IPv6Network
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Self

import polars as pl
from pydantic import GetPydanticSchema, ValidationInfo, WithJsonSchema
from pydantic_core import core_schema

from polarfilter.errors import Fault, RuleError, plural, quoted
from polarfilter.values.callbacks import evaluate
from polarfilter.values.texts import composed
from polarfilter.values.transforms import Steps, described, transform_text
lazy from polarfilter.conditions.list_file import ListFile
lazy from polarfilter.files.lists import LineParser

Scalar = str | int | float | bool
type _ListFile = ListFile  # A dataclass would import what its annotations name.
MOST_FAULTS = 20
_NUMERAL = r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?$"


class Bare(str):
    """Text that YAML would take for a number or boolean and then spell differently, such as 0123 or 1.10.

    It stays as typed until the column's type tells which was meant.
    """

    __slots__ = ()


def scalar(value: Any) -> Scalar:
    """A value as a rule file can hold it."""
    if type(value).__module__ == "numpy":
        value = value.item()
    if type(value).__module__ == "ipaddress":
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal) and value.is_finite():
        if value == int(value):
            return int(value)
        return float(value) if Decimal(repr(float(value))) == value else str(value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        raise ValueError("null and NaN match nothing; test for null with is_null, or quote the text")
    if not isinstance(value, Scalar):
        raise ValueError(f"expected text, a number, a boolean or a date, not {quoted(value)}")
    return value


def _scalars(values: Sequence[Any]) -> tuple[Scalar, ...]:
    kinds = set(map(type, values))
    scalars = tuple(values if kinds <= {str, int} else map(scalar, values))
    try:
        "".join(values if kinds == {str} else map(str, scalars)).encode()
    except UnicodeEncodeError:
        raise ValueError("an entry holds half of a surrogate pair") from None
    return scalars


def plain_text(value: Scalar) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(value).lower()
    return str(pl.Series([value]).cast(pl.String).item()).removesuffix(".0")


def _texts(cells: Sequence[Any]) -> pl.Series:
    """Cells of any type as text. NaN is null."""
    if not set(map(type, cells)) <= {str, type(None)}:
        cells = [None if cell is None or cell != cell else plain_text(scalar(cell)) for cell in cells]
    return pl.Series(cells, dtype=pl.String)


@dataclass(frozen=True, eq=False)
class Entries:
    """The entries of a test, and what their list says of each."""

    values: tuple[Scalar, ...]
    file: _ListFile | None = None
    lines: Mapping[str, pl.Series] = frozendict()  # by file, the line or row of each of its entries
    ids: pl.Series | None = None
    columns: Mapping[str, pl.Series] = frozendict()  # those that `with_columns` was asked for, as text
    parts: tuple[Entries, ...] = ()  # of a composite key, one for each column
    join: str | None = None  # what stands between the columns of an entry, if they are one text
    written: Entries | None = None  # what is shown and saved, if these have been `transformed`
    composes: bool = True  # whether `texts` has its accents composed

    @classmethod
    def read(
        cls, file: ListFile, join: str | None, parse: LineParser | None = None, further: Sequence[str] = ()
    ) -> Entries:
        names = [*further, *filter(None, [file.id])]
        rows = file.read(names, join is not None, parse)
        cells = [list(chain.from_iterable(parts)) for parts in zip(*(one.cells for one in rows), strict=True)]
        own = cells[: len(cells) - len(names)]
        columns = dict(zip(names, map(_texts, cells[len(own) :]), strict=True))
        lines = {one.path: one.lines for one in rows}
        parts: tuple[Entries, ...] = ()
        if len(own) > 1:
            parts = tuple(cls(_scalars(column), file, lines) for column in own if join is None)
            texts = [pl.lit(_texts(column)) for column in own]
            joined = pl.concat_str(texts, separator=", " if join is None else join, ignore_nulls=True)
            own = [pl.select(joined).to_series().to_list()]
        ids = columns[file.id] if file.id else None
        return cls(_scalars(own[0]), file, lines, ids, {name: columns[name] for name in further}, parts, join)

    def with_columns(self, names: Sequence[str]) -> Entries:
        """The list read again, with more of its `columns`, row for row with the entries. Raises ValueError."""
        if self.file is None:
            raise ValueError("only a list file has more columns; write the entries as {file: ..., column: ...}")
        if self.written is None:
            return Entries.read(self.file, self.join, further=names)
        written = self.written.with_columns(names)
        return replace(self, columns=written.columns, written=written)

    def transformed(self, steps: Steps, key: str) -> Entries:
        """After the steps that the field takes, but for `extract`: an entry is already the part that is wanted."""
        if self.parts:
            return replace(self, parts=tuple(part.transformed(steps, key) for part in self.parts), written=self)
        steps = tuple(step for step in steps if isinstance(step, str))
        texts = evaluate(self.texts, partial(transform_text, steps=steps)).fill_null("").to_list()
        pairs = zip(self.values, texts, strict=True)
        values = tuple(text if isinstance(entry, str) and text != entry else entry for entry, text in pairs)
        emptied = (
            (at, f"nothing is left of {quoted(entry)} after {described(steps)}; remove the entry or the step")
            for at, entry in enumerate(self.values)
            if values[at] == "" != entry
        )
        if faults := list(self.faults(emptied, key)):
            raise RuleError(*faults)
        return replace(self, values=values, written=self)

    @property
    def as_written(self) -> Entries:
        return self if self.written is None else self.written

    @classmethod
    def concat(cls, lists: Sequence[Entries]) -> Entries:
        values = tuple(chain.from_iterable(entries.values for entries in lists))
        merged = cls(values, composes=all(entries.composes for entries in lists))
        if all(entries.ids is None for entries in lists):
            return merged
        ids = (entries.texts.clear(len(entries)) if entries.ids is None else entries.ids for entries in lists)
        return replace(merged, ids=pl.concat(ids))

    @classmethod
    def of(cls, given: Any, info: ValidationInfo, parse: LineParser | None, composite: bool) -> Entries:
        if isinstance(given, Entries):
            return given
        if isinstance(given, Mapping):
            file, join = ListFile.of(given, info.context), info.data.get("join")
            if len(file.column) > 1 and join is None:
                if not composite:
                    raise ValueError("several columns need `join`; only for equals are they a composite key")
                if len(fields := info.data.get("field", file.column)) != len(file.column):
                    needed = f"a key of {len(file.column)} columns needs as many fields, or `join`"
                    raise ValueError(f"{needed}, and the test has {plural(len(fields), 'field')}")
            return cls.read(file, join, parse)
        if hasattr(given, "to_list") or hasattr(given, "to_pylist"):
            return cls(_scalars(pl.Series(given).drop_nulls().to_list()))
        if isinstance(given, Iterable) and not isinstance(given, str | bytes | IPv4Network | IPv6Network):
            return cls(_scalars(sorted(given, key=repr) if isinstance(given, set | frozenset) else list(given)))
        return cls(_scalars([given]))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def kinds(self) -> set[type]:
        return set(map(type, self.values))

    @cached_property
    def is_ascii(self) -> bool:
        return self.stored_texts.str.len_bytes().sum() == self.stored_texts.str.len_chars().sum()

    @cached_property
    def texts(self) -> pl.Series:
        return evaluate(self.stored_texts, composed) if self.composes and not self.is_ascii else self.stored_texts

    def uncomposed(self) -> Self:
        return replace(self, composes=False, parts=tuple(part.uncomposed() for part in self.parts))

    @cached_property
    def stored_texts(self) -> pl.Series:
        return pl.Series(self.values if self.kinds <= {str} else list(map(plain_text, self.values)), dtype=pl.String)

    @cached_property
    def are_numerals(self) -> bool:
        """Whether these are the texts of a file, which cannot quote them, and each is a number rather than a code."""
        return self.file is not None and self.kinds == {str} and self.texts.str.contains(_NUMERAL).all()

    def faults(self, problems: Iterable[tuple[int, str]], key: str) -> Iterator[Fault]:
        """Place what is wrong with some entries at their lines."""
        for count, (at, message) in enumerate(problems):
            if count == MOST_FAULTS:
                yield Fault("more entries of this list are wrong too", (key,))
                return
            if self.file:
                yield Fault(f"{self._place(at)}: {message}", (key,))
            else:
                yield Fault(message, (key, at))

    def _place(self, at: int) -> str:
        for path, lines in self.lines.items():
            if at < len(lines):
                return f"{path}:{lines[at]}"
            at -= len(lines)
        raise IndexError(at)

    def describe(self) -> str:
        if self.written is not None:
            return self.written.describe()
        if self.file:
            return self.file.describe()
        shown = ", ".join(quoted(value) if isinstance(value, str) else plain_text(value) for value in self.values[:3])
        return shown if len(self) == 1 else f"[{shown}{f' and {len(self) - 3:,} more' * (len(self) > 3)}]"

    def to_document(self, folder: Path | None) -> Any:
        if self.written is not None:
            return self.written.to_document(folder)
        if self.file and folder is not None:
            return self.file.to_document(folder)
        entries = self.values[0] if len(self) == 1 else list(self.values)
        further = [*(list(part.values) for part in self.parts), *map(pl.Series.to_list, self.columns.values())]
        return [entries, *further] if further else entries


_ONE = {"type": ["string", "number", "boolean"]}
_SCHEMA = {"anyOf": [_ONE, {"type": "array", "items": _ONE}, {"title": "list file"}]}


def validator(parse: LineParser | None = None, composite: bool = False) -> GetPydanticSchema:
    """For a test that can `parse` the lines of the lists that are published for it, or that takes a `composite` key."""
    read = partial(Entries.of, parse=parse, composite=composite)
    # A `PlainValidator` would also work out how to serialise every field of `Entries`.
    return GetPydanticSchema(lambda *_: core_schema.with_info_plain_validator_function(read))


ENTRIES_SCHEMA = WithJsonSchema(_SCHEMA)
EntriesArgument = Annotated[Entries, validator(), ENTRIES_SCHEMA]
