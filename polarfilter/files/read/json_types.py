"""The column types that hold a stream of JSON values."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import polars as pl

from polarfilter.values.numbers import EXACT_FLOATS

_WIDEST_STRUCT = 1000
_DEEPEST = 32
_TYPES: dict[frozenset[type], type[pl.DataType]] = {
    frozenset(): pl.Null,
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
}


@dataclass
class Shape:
    """What the values seen at one place have in common."""

    kinds: set[type] = field(default_factory=set)
    largest: int = 0
    items: "Shape | None" = None
    members: dict[str, "Shape"] = field(default_factory=dict)

    def add(self, values: Sequence[Any], depth: int = 0) -> "Shape":
        kinds = set(map(type, values)) - {type(None)}
        self.kinds |= kinds
        if depth > _DEEPEST or (depth and len(self.members) > _WIDEST_STRUCT):
            self.kinds.add(object)
            return self
        if int in kinds:
            self.largest = max(self.largest, *(x if x >= 0 else ~x for x in values if type(x) is int))
        if list in kinds:
            self.items = (self.items or Shape()).add(
                list(chain.from_iterable(x for x in values if type(x) is list)), depth + 1
            )
        if dict in kinds:
            by_key = defaultdict(list)
            for key, member in chain.from_iterable(x.items() for x in values if type(x) is dict):
                by_key[key].append(member)
            for key, members in by_key.items():
                self.members.setdefault(key, Shape()).add(members, depth + 1)
        return self

    def dtype(self) -> pl.DataType | None:
        """None where no single type would keep every value."""
        if self.kinds == {list}:
            inner = (self.items or Shape()).dtype()
            return None if inner is None else pl.List(inner)
        if self.kinds == {dict}:
            fields = {key: dtype for key, member in self.members.items() if (dtype := member.dtype()) is not None}
            return pl.Struct(fields) if 0 < len(fields) == len(self.members) else None
        found = _TYPES.get(frozenset(self.kinds))
        return found() if found and self.largest < (EXACT_FLOATS if float in self.kinds else 2**63) else None
