"""Moving between Arrow and Polars without changing a type."""

import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import polars as pl
import pyarrow as pa
from pyarrow import types
lazy import pandas
lazy from pyarrow import compute

from polarfilter.errors import DataError, quoted
from polarfilter.files.zones import polars_zone
from polarfilter.values.exprs import frame_of

_REGISTRY = threading.Lock()
_PLAIN_OF_VIEW = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}
_KEPT_BY_POLARS = (
    types.is_integer,
    types.is_float32,
    types.is_float64,
    types.is_boolean,
    types.is_string,
    types.is_large_string,
    types.is_string_view,
    types.is_binary,
    types.is_large_binary,
    types.is_date32,
    types.is_decimal128,
)


def select(table: pa.Table | pa.RecordBatch, which: pl.Series) -> pa.Table | pa.RecordBatch:
    """The rows of a Table or RecordBatch under a mask, or at some positions."""

    def chosen(rows: pa.Table) -> pa.Table:
        return (rows.filter if which.dtype == pl.Boolean else rows.take)(which.rechunk().to_arrow())

    try:
        return chosen(table)
    except pa.ArrowNotImplementedError:  # Arrow cannot select from string views.
        return chosen(table.cast(without_views(table.schema))).cast(table.schema)


def without_views(schema: pa.Schema) -> pa.Schema:
    """Fields that hold no string or binary view stay exactly as they are."""
    return pa.schema([field.with_type(_changed(field.type, _without_views)) for field in schema], schema.metadata)


def _changed(dtype: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Like `retyped`, which also makes every list large, but only if `change` has anything to do."""
    changed = retyped(dtype, change)
    return dtype if changed == retyped(dtype, lambda same: same) else changed


def retyped(dtype: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """A type with `change` applied to it and to everything nested in it."""
    dtype = change(dtype)
    if types.is_struct(dtype):
        return pa.struct([field.with_type(retyped(field.type, change)) for field in dtype])
    if types.is_map(dtype):
        return pa.map_(retyped(dtype.key_type, change), retyped(dtype.item_type, change))
    if types.is_list(dtype) or types.is_large_list(dtype) or types.is_fixed_size_list(dtype):
        return pa.large_list(dtype.value_field.with_type(retyped(dtype.value_type, change)))
    return dtype


def _without_views(dtype: pa.DataType) -> pa.DataType:
    if types.is_dictionary(dtype):
        return pa.dictionary(dtype.index_type, _without_views(dtype.value_type), dtype.ordered)
    return _PLAIN_OF_VIEW.get(dtype.id, dtype)


def decoded(dtype: pa.DataType) -> pa.DataType:
    return _without_views(dtype.value_type if types.is_dictionary(dtype) else dtype)


def is_text(dtype: pa.DataType) -> bool:
    return decoded(dtype) in (pa.string(), pa.large_string())


def is_bytes(dtype: pa.DataType) -> bool:
    """Whether values are text or binary, of any length."""
    return is_text(dtype) or decoded(dtype) in (pa.binary(), pa.large_binary())


def check_names(fields: Iterable[pa.Field]) -> None:
    """Raise `UnicodeDecodeError` now for a name or zone that is not UTF-8, and not wherever it is first used."""
    for field in fields:
        _ = field.name, str(field.type)
        check_names(map(field.type.field, range(field.type.num_fields)))


def has_odd_offset(dtype: pa.DataType) -> bool:
    """Whether a type has a time zone that Polars refuses."""
    return bool(re.search(r"tz=[+-]\d\d:(?!00)", str(dtype)))


def has_nested_categories(dtype: pa.DataType) -> bool:
    """Such as the intervals of `pandas.cut`. Neither Polars nor Parquet takes a dictionary of them."""
    return bool(types.is_dictionary(dtype) and getattr(dtype.value_type, "storage_type", dtype.value_type).num_fields)


def without_dictionary(values: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow's own decoding is a cast, which it lacks for nested values."""
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    return pa.chunked_array([chunk.dictionary.take(chunk.indices) for chunk in chunks], values.type.value_type)


def open_ipc(file: pa.NativeFile) -> pa.RecordBatchFileReader | pa.RecordBatchStreamReader:
    """A file or a stream, which its first bytes tell apart."""
    opener = pa.ipc.open_file if file.read_at(6, 0) == b"ARROW1" else pa.ipc.open_stream
    try:
        file.seek(0)
        return opener(file)
    except TypeError:
        # Once pandas has registered its intervals with Arrow, it fails on a dictionary of them, as `cut` makes.
        with _REGISTRY:
            intervals = pa.array(pandas.arrays.IntervalArray.from_breaks([0, 1])).type
            pa.unregister_extension_type(intervals.extension_name)
            try:
                file.seek(0)
                return opener(file)
            finally:
                pa.register_extension_type(intervals)


def _readable(dtype: pa.DataType) -> pa.DataType:
    if isinstance(dtype, pa.BaseExtensionType):
        return _readable(dtype.storage_type)
    if has_nested_categories(dtype):
        return _readable(dtype.value_type)
    if types.is_decimal(dtype) and not types.is_decimal128(dtype):
        return pa.decimal128(dtype.precision, dtype.scale) if dtype.precision <= 38 else pa.large_string()
    if types.is_date64(dtype):
        return pa.date32()
    if types.is_list_view(dtype) or types.is_large_list_view(dtype):
        return pa.large_list(dtype.value_type)
    if types.is_timestamp(dtype):
        return pa.timestamp(dtype.unit, polars_zone(dtype.tz))
    return dtype


def series(name: str, values: pa.Array | pa.ChunkedArray) -> pl.Series:
    """A column as rules see it. A decimal too wide for Polars is its exact text."""
    if isinstance(values.type, pa.UuidType):
        digits = pl.Series(values.cast(pa.binary(16))).bin.encode("hex")
        return digits.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-").alias(name)
    if types.is_run_end_encoded(values.type):
        values = compute.run_end_decode(values)
    if has_nested_categories(values.type):
        values = without_dictionary(values)
    readable = _changed(values.type, _readable)
    if types.is_union(readable) or types.is_interval(readable) or has_odd_offset(readable):
        raise DataError(f"the column {quoted(name)} has the type {values.type}, which Polars cannot read")
    column = pl.Series(name, values if readable == values.type else values.cast(readable))
    if types.is_decimal(values.type) and values.type.scale > 0 and column.dtype == pl.String:
        return column.str.replace(r"^0E.*", "0").str.replace(r"(\.[0-9]*?[1-9])0*(E|$)|\.0*(E|$)", "${1}${2}${3}")
    return column


def unconverted(values: pa.Array) -> pl.Series:
    """An array of a type that Polars has. Making a Series of it directly would import `pyarrow.compute`."""
    return pl.DataFrame(pa.table([values], ["values"])).to_series()


def frame(table: pa.Table, names: Sequence[str]) -> pl.DataFrame:
    if repeated := [name for name in names if len(table.schema.get_all_field_indices(name)) > 1]:
        raise DataError(f"two columns are named {quoted(repeated[0])}")
    return frame_of({name: series(name, table[name]) for name in names}, height=table.num_rows)


def visible_schema(schema: pa.Schema, names: Sequence[str]) -> pl.Schema:
    """The types of the named columns. The others are never converted, and only their names matter."""
    named = pa.schema([field.remove_metadata() for field in schema if field.name in names])
    dtypes = _polars_types(named.serialize().to_pybytes())
    return pl.Schema({name: dtypes.get(name, pl.Null()) for name in schema.names})


@lru_cache(64)
def _polars_types(serialized: bytes) -> pl.Schema:
    """The files of a folder mostly have the same fields."""
    schema = pa.ipc.read_schema(pa.py_buffer(serialized))
    if len(set(schema.names)) == len(schema) and all(map(_is_plain, schema.types)):
        return pl.Schema(schema)  # Making a frame imports `pyarrow.compute`, which a small job has no other use for.
    return frame(pa.table([pa.nulls(0, field.type) for field in schema], schema.names), schema.names).schema


def _is_plain(dtype: pa.DataType) -> bool:
    if types.is_timestamp(dtype):
        return dtype.unit != "s" and dtype.tz in (None, "UTC")
    return any(is_kept(dtype) for is_kept in _KEPT_BY_POLARS)


def schema_of(dtypes: Mapping[str, Any]) -> pa.Schema:
    """Polars types as an Arrow schema."""
    return pl.DataFrame(schema=dtypes).to_arrow().schema


def polars_keeps(field: pa.Field, top: bool = True) -> bool:
    """Whether a Parquet column passes through Polars unchanged."""
    dtype = field.type
    if not field.name or (not top and (not field.nullable or field.metadata)):
        return False
    if types.is_struct(dtype) or types.is_list(dtype) or types.is_large_list(dtype):
        return dtype.num_fields > 0 and all(polars_keeps(dtype.field(at), top=False) for at in range(dtype.num_fields))
    if types.is_timestamp(dtype):
        return dtype.unit != "s" and (dtype.tz in (None, "UTC") or "/" in dtype.tz)
    return any(is_kept(dtype) for is_kept in _KEPT_BY_POLARS)
