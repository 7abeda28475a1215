"""Chooses the adapter for the data, without importing any library that the caller has not."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from polarfilter.adapters.adapter import Adapter
from polarfilter.errors import DataError
from polarfilter.options import Options
from polarfilter.unstable import scan_pyarrow_dataset
from polarfilter.values.schema import Projection
lazy from polarfilter.adapters import frames, memory
lazy from polarfilter.adapters.dask import Dask
lazy from polarfilter.adapters.files import Files
lazy from polarfilter.adapters.pandas import Pandas, PandasSeries
lazy from polarfilter.adapters.spark import Spark
lazy from polarfilter.files import storage
lazy from polarfilter.files.formats import split_name

_FRAMES = {"polars.DataFrame", "polars.LazyFrame", "pandas.DataFrame", "pyarrow.Table", "pyarrow.RecordBatch"}


def adapt(data: Any, projection: Projection, options: Options) -> Adapter:
    if isinstance(data, str | os.PathLike) or (isinstance(data, list | tuple) and _are_paths(data, projection)):
        return Files.find(data, projection, options)
    for name, option in options.given().items():
        if option.formats:
            raise TypeError(f"unexpected argument {name!r}; the options for reading apply only to files")
    for kind in _kinds(data):
        if adapter := _adapter_of(kind):
            return adapter(data, projection)
    raise DataError(
        f"cannot filter a {type(data).__name__}; give a frame, an Arrow table, a list of dicts or values, or a path"
    )


def is_frame(source: object) -> bool:
    """Whether the source of a run is a frame, and not paths. A run takes no other data."""
    if not _FRAMES.isdisjoint(_kinds(source)):
        return True
    are_dicts = isinstance(source, list) and any(isinstance(item, Mapping) for item in source)
    if are_dicts or hasattr(source, "columns") or hasattr(source, "to_frame"):
        kinds = "paths, a Polars or pandas frame, or an Arrow table"
        given = "list of dicts" if are_dicts else type(source).__name__
        raise DataError(f"run takes {kinds}, not a {given}; use apply or split")
    return False


def _kinds(data: object) -> list[str]:
    return [f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(data).__mro__]


def _adapter_of(kind: str) -> Callable[[Any, Projection], Adapter] | None:
    match kind:
        case "polars.DataFrame":
            return frames.Frame
        case "polars.LazyFrame":
            return frames.Lazy
        case "pyarrow.Dataset":
            return lambda data, projection: frames.Lazy(scan_pyarrow_dataset(data), projection)
        case "builtins.list" | "builtins.tuple" | "polars.Series":
            return _of_items
        case "pyarrow.Table" | "pyarrow.RecordBatch":
            return memory.Arrow
        case "pandas.DataFrame":
            return Pandas
        case "pandas.Series":
            return PandasSeries
        case "dask.DataFrame":
            return Dask
        case "pyspark.DataFrame":
            return Spark
    return None


def _of_items(items: Any, projection: Projection) -> Adapter:
    are_records = not isinstance(items, pl.Series) and all(issubclass(kind, Mapping) for kind in set(map(type, items)))
    return memory.Records(items, projection) if are_records else memory.Values(items, projection)


def _are_paths(items: Sequence[Any], projection: Projection) -> bool:
    """A list of texts is paths if they all name table files that exist, or if the rules do not read `value`."""
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        return False
    if isinstance(items[0], os.PathLike):
        return True
    if "value" in projection.names:
        return all(split_name(item)[1] and os.path.isfile(item) for item in items)
    return all(split_name(item)[1] or os.path.exists(item) or storage.is_remote(item) for item in items)
