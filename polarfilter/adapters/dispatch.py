"""Chooses the adapter for the data, without importing any library that the caller has not."""

import os
from collections.abc import Mapping
from typing import Any

import polars as pl

from polarfilter.adapters import frames, memory
from polarfilter.adapters.dask import Dask
from polarfilter.adapters.pandas import Pandas, PandasSeries
from polarfilter.adapters.spark import Spark
from polarfilter.adapters.table import Table
from polarfilter.errors import DataError
from polarfilter.values.layout import Wanted


def _are_paths(items: Any, wanted: Wanted) -> bool:
    """A list of texts is paths if they all name table files that exist, or if the rules do not read `value`."""
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        return False
    from polarfilter.files.options import split_name

    if isinstance(items[0], os.PathLike):
        return True
    if "value" in wanted.names:
        return all(split_name(item)[1] and os.path.isfile(item) for item in items)
    return all(split_name(item)[1] or os.path.exists(item) or item.startswith("s3://") for item in items)


def adapt(data: Any, wanted: Wanted, reading: dict[str, Any]) -> Table:
    if isinstance(data, str | os.PathLike) or (isinstance(data, list | tuple) and _are_paths(data, wanted)):
        from polarfilter.adapters.files import Files
        from polarfilter.files.options import ReadOptions

        options = ReadOptions(**{key: value for key, value in reading.items() if key != "where"})
        return Files(data, wanted, options, reading.get("where"))
    if reading:
        raise TypeError(f"unexpected argument {next(iter(reading))!r}; the options for reading apply only to files")
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return frames.Frame(data, wanted) if isinstance(data, pl.DataFrame) else frames.Lazy(data, wanted)
    if isinstance(data, list | tuple) and all(issubclass(kind, Mapping) for kind in set(map(type, data))):
        return memory.Records(data, wanted)
    if isinstance(data, pl.Series | list | tuple):
        return memory.Values(data, wanted)
    kinds = {(kind.__module__.split(".")[0], kind.__name__) for kind in type(data).__mro__}
    if kinds & {("pyarrow", "Table"), ("pyarrow", "RecordBatch")}:
        return memory.Arrow(data, wanted)
    if ("pyarrow", "Dataset") in kinds:
        return frames.Lazy(pl.scan_pyarrow_dataset(data), wanted)
    if ("pandas", "DataFrame") in kinds:
        return Pandas(data, wanted)
    if ("pandas", "Series") in kinds:
        return PandasSeries(data, wanted)
    if ("dask", "DataFrame") in kinds:
        return Dask(data, wanted)
    if ("pyspark", "DataFrame") in kinds:
        return Spark(data, wanted)
    raise DataError(
        f"cannot filter a {type(data).__name__}; give a frame, an Arrow table, a list of dicts or values, or a path"
    )
