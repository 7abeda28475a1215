"""Reads the caller's frame as if it were an Arrow stream, so that a run can write it to files."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import polars as pl
import pyarrow as pa
from polars.datatypes import unpack_dtypes

from polarfilter.errors import DataError, quoted
from polarfilter.files import sizes, storage
from polarfilter.files.finding import InputFile
from polarfilter.files.read.columnar import BATCH_ROWS, ColumnarSource
from polarfilter.files.read.opening import temporary_file
from polarfilter.options import ReadOptions
from polarfilter.source import HEAD_ROWS, Batch
from polarfilter.unstable import collect_batches
from polarfilter.values.schema import Projection

# Like a pipe, a frame has no stamp, so no later run takes it for the source of an earlier output.
# Its format is the one that an output takes if it names none.
_FILE = InputFile("the frame", storage.STANDARD, "parquet", "frame.parquet")


class FrameSource(ColumnarSource):
    """A Polars frame, lazy or not, a pandas frame, or an Arrow table."""

    def __init__(self, data: Any, options: ReadOptions, projection: Projection) -> None:
        super().__init__(_FILE, options, projection, {})
        with storage.blaming(self.name):
            self.data: pl.LazyFrame | pa.Table = (
                data.lazy() if isinstance(data, pl.DataFrame | pl.LazyFrame) else pa.table(data)
            )
        self.rows = None if isinstance(data, pl.LazyFrame) else len(data)

    def spool(self) -> None:
        """Run a lazy query once, into a file, since a second run of it might give its rows in another order."""
        if self.rows is None:
            with storage.blaming(self.name):
                self.data.sink_ipc(path := temporary_file(self), compression="lz4")
            self.data = pl.scan_ipc(path, glob=False)

    @cached_property
    def stored_schema(self) -> pa.Schema:
        if isinstance(self.data, pa.Table):
            return self.data.schema
        with storage.blaming(self.name):
            schema = self.data.collect_schema()
            for name, dtype in schema.items():
                # Polars would hand over the addresses of objects, and long integers in a form of its own.
                if any(inner in (pl.Object, pl.Int128, pl.UInt128) for inner in unpack_dtypes(dtype)):
                    cause = f"the column {quoted(name)} is {dtype}, which Arrow cannot hold"
                    raise DataError(f"{self.name}: {cause}; cast or drop it, or use apply or split")
            return pl.DataFrame(schema=schema).to_arrow().schema

    def estimated_rows(self) -> int | None:
        return self.rows

    def _row_count(self) -> int:
        return self.rows or 0

    @cached_property
    def head(self) -> list[Batch[Self]]:
        data = self.data
        table = data.slice(0, HEAD_ROWS) if isinstance(data, pa.Table) else data.head(HEAD_ROWS).collect().to_arrow()
        return [self._load(table, 0)] if len(table) else []

    def _tables(self, with_rows: bool) -> Iterator[pa.Table]:
        if isinstance(self.data, pa.Table):
            return sizes.gathered(self.data.to_batches(), BATCH_ROWS // 2)
        return (frame.to_arrow() for frame in collect_batches(self.data, chunk_size=BATCH_ROWS))
