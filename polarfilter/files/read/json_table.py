"""Reads JSON records as a table whose types are known: by Arrow's parser, or by a kernel if they are flat."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from pydantic_core import from_json
lazy from pyarrow import json as arrow_json

from polarfilter.files import arrow, text
from polarfilter.files.text import RawRows
from polarfilter.kernels import flat_json, loader
from polarfilter.kernels.compiler import compiled
from polarfilter.values.exprs import frame_of

type OtherKeys = Literal["ignore", "error"]

_SECONDS_SAVED = 1.2e-7  # for a hundred bytes
_MOST_KEYS = 200  # The kernel may try each of them for each value.
_KINDS: dict[pl.DataType, int] = {
    pl.Null(): 0,
    pl.String(): flat_json.TEXT | flat_json.ESCAPED,
    pl.Int64(): flat_json.INTEGER | flat_json.LONG,
    pl.Float64(): flat_json.INTEGER | flat_json.FLOAT | flat_json.LONG,
    pl.Boolean(): flat_json.BOOLEAN,
}


@dataclass(frozen=True)
class JsonRows(RawRows):
    lines: Iterable[int]  # for errors, which all show before any record is taken out
    has_short_numbers: bool = False  # whether all are known to be so short that no parser loses a digit

    def with_parsed(self, schema: Mapping[str, pl.DataType]) -> JsonRows:
        """With the whole of each record `parsed`, if all have only these keys and types."""
        if flat := _by_kernel(self.records, schema, "error"):
            return replace(self, parsed=flat.table, has_short_numbers=flat.has_short_numbers)
        return replace(self, parsed=_by_arrow(self.records, schema, "error"))


class _Flat(NamedTuple):
    table: pl.DataFrame
    has_short_numbers: bool


def read_table(rows: RawRows, schema: Mapping[str, pl.DataType], other_keys: OtherKeys) -> pl.DataFrame | None:
    """None unless every record is valid, and its values have these types."""
    if rows.parsed is not None and schema.items() <= rows.parsed.schema.items():
        return rows.selected(frame_of({name: rows.parsed[name] for name in schema}, height=len(rows.whole)))
    if not len(rows):
        return None
    flat = _by_kernel(rows.records, schema, other_keys)
    return flat.table if flat else _by_arrow(rows.records, schema, other_keys)


def _by_arrow(records: Any, schema: Mapping[str, pl.DataType], other_keys: OtherKeys) -> pl.DataFrame | None:
    data = text.joined(records)
    # Arrow would read a line that holds `null` as a record.
    if (np.frombuffer(data, np.uint8)[text.starts(records)] != ord("{")).any():
        return None
    try:
        table = arrow_json.read_json(
            data,
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=arrow.schema_of(schema), unexpected_field_behavior=other_keys),
        )
    except pa.ArrowException:
        return None
    return arrow.frame(table, table.schema.names) if len(table) == len(records) else None


def _by_kernel(records: Any, schema: Mapping[str, pl.DataType], other_keys: OtherKeys) -> _Flat | None:
    """Several times as fast as Arrow's parser, since texts stay where they are."""
    data, cells = text.joined(records), len(records) * len(schema)
    if (
        len(schema) > _MOST_KEYS
        or len(data) < max(8, 4 * cells)
        or not all(dtype in _KINDS for dtype in schema.values())
    ):
        return None
    if not loader.ready(flat_json.__name__, len(data) // 100, _SECONDS_SAVED):
        return None
    keys = [json.dumps(key, ensure_ascii=False).encode() for key in schema]
    kinds, views = np.zeros((len(keys), len(records)), np.uint8), text.pooled(2 * cells).view(np.uint64)
    views[:] = 0
    if not compiled(flat_json.read)(
        text.read_only(data),
        np.append(text.starts(records)[1:], len(data)),
        text.read_only(b"".join(keys) + bytes(8)),
        np.array([*accumulate(map(len, keys), initial=0)]),
        other_keys == "ignore",
        kinds,
        views := views.reshape(len(keys), 2 * len(records)),
    ):
        return None
    with suppress(ValueError):
        columns = (_column(data, *parts) for parts in zip(schema.values(), kinds, views, strict=True))
        table = frame_of(dict(zip(schema, columns, strict=True)), height=len(records))
        return _Flat(table, has_short_numbers=not (kinds & flat_json.LONG).any())
    return None


def _column(data: pa.Buffer, dtype: pl.DataType, kinds: NDArray[np.uint8], views: NDArray[np.uint64]) -> pl.Series:
    """Raises ValueError unless the type holds every value."""
    met = int(np.bitwise_or.reduce(kinds))
    if met & ~(_KINDS[dtype] | flat_json.NULL):
        raise ValueError
    texts = text.viewed(data, views, kinds > flat_json.NULL)
    if met & flat_json.ESCAPED:
        escaped = np.flatnonzero(kinds == flat_json.ESCAPED)
        return texts.scatter(escaped, pl.Series(from_json(f"[{texts.gather(escaped).str.join(',').item()}]")))
    # Arrow's parser keeps this sign and Python's drops it, so it must be read as it would be without a kernel.
    if dtype == pl.Float64 and met & flat_json.INTEGER and (texts == "-0").any():
        raise ValueError
    values = texts == "true" if dtype == pl.Boolean else texts.cast(dtype, strict=False)
    if values.null_count() > texts.null_count() or (dtype == pl.Float64 and values.is_infinite().any()):
        raise ValueError
    return values
