"""Reads only the rules' columns of a Parquet file, and leaves its rows in their pages."""

from collections.abc import Iterator
from functools import partial
from typing import Self

import polars as pl
import pyarrow as pa
from pyarrow import types

from polarfilter import pages
from polarfilter.files import arrow, sizes, storage
from polarfilter.files.read.columnar import BATCH_ROWS
from polarfilter.files.read.parquet import ParquetSource
from polarfilter.pages.schema import Leaf
from polarfilter.pages.spec import Type
from polarfilter.source import Batch, Loader
from polarfilter.values.exprs import frame_of

FEWEST_ROWS = 30_000  # in an average row group. Below that, the work for each column chunk outweighs the gain.
_ENOUGH_BYTES = sizes.BATCH_BYTES // 8
_NUMBERS = (Type.INT32, Type.INT64, Type.FLOAT, Type.DOUBLE)


class PagedSource(ParquetSource):
    """A Parquet file whose batches have `pages.Slice`s for rows. Only a `PagedSink` can take those."""

    def __init__(self, source: ParquetSource, reader: pages.Reader, scan: pl.LazyFrame) -> None:
        vars(self).update(vars(source))
        self.reader = reader
        positions = {leaf.name: at for at, leaf in enumerate(reader.leaves) if len(leaf.path) == 1}
        # Rules get these columns from the pages that will be split. Polars reads any others a second time.
        self.flat = {
            name: positions[name]
            for name in self.names
            if name in positions and _is_flat(self.arrow_schema.field(name).type, reader.leaves[positions[name]])
        }
        self.scanned = [name for name in self.names if name not in self.flat]
        self.others = scan.select(pl.nth(self.arrow_schema.names.index(name)) for name in self.scanned)

    @classmethod
    def of(cls, source: ParquetSource) -> Self | None:
        """None for a file that is better decoded, or must be."""
        if storage.is_remote(source.file.path) or source.groups is not None:
            return None
        if source.metadata.num_rows < FEWEST_ROWS * source.metadata.num_row_groups:
            return None
        # Readers take the categories of such a column, and their order, from its dictionary.
        if any("dictionary<" in str(dtype) for dtype in source.arrow_schema.types):
            return None
        if not all(arrow.polars_keeps(field) for field in source.arrow_schema if field.name in source.names):
            return None
        reader = pages.Reader.open(source.file.path, source.name)
        scan = source.scan([]) if reader else None
        return None if reader is None or scan is None else cls(source, reader, scan)

    def loaders(self, with_rows: bool) -> Iterator[Loader[Self]]:
        slices: list[pages.Slice] = []
        for rows in self.reader.slices():
            slices.append(rows)
            if sum(map(len, slices)) >= 4 * BATCH_ROWS or sum(one.nbytes for one in slices) >= _ENOUGH_BYTES:
                yield partial(self._load_slices, slices)
                slices = []
        if slices:
            yield partial(self._load_slices, slices)

    def _load_slices(self, slices: list[pages.Slice]) -> Batch[Self]:
        start, count = slices[0].first_row, sum(map(len, slices))
        held = zip(*(rows.hold(list(self.flat.values())) for rows in slices), strict=True)
        columns = {
            name: pl.concat([_series(part, self.arrow_schema.field(name).type) for part in parts])
            for name, parts in zip(self.flat, held, strict=True)
        }
        if self.scanned:
            # Polars ignores checksums, and some damage makes it abort, so it gets only pages that have been decoded.
            for rows in slices:
                rows.hold(self._leaves(self.scanned))
            with self._reading():
                others = self.others.slice(start, count).collect()
                if len(others) != count:
                    raise ValueError("a row group does not have the number of rows that the footer gives")
            columns |= others.to_dict()
        return Batch(self, frame_of({name: columns[name] for name in self.names}, count), self.schema, slices, start)


def _is_flat(dtype: pa.DataType, leaf: Leaf) -> bool:
    """Whether a column's stored values are those of its type, bit for bit."""
    if leaf.type == Type.BYTE_ARRAY:
        return arrow.is_bytes(dtype) and arrow.is_text(dtype) == leaf.is_text
    is_number = any(is_kind(dtype) for is_kind in (types.is_integer, types.is_floating, types.is_temporal))
    return is_number and leaf.type in _NUMBERS and dtype.byte_width == leaf.width


def _series(column: pages.Column, dtype: pa.DataType) -> pl.Series:
    if arrow.is_bytes(dtype):
        dtype = pa.string_view() if arrow.is_text(dtype) else pa.binary_view()
    return arrow.unconverted(column.to_arrow(dtype))
