"""Reads one file of a Delta table as the table's rows."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import polars as pl
import pyarrow as pa

from polarfilter.files import arrow
from polarfilter.files.delta import DeltaFile
from polarfilter.files.finding import InputFile
from polarfilter.files.read.columnar import ColumnarSource, Table
from polarfilter.files.read.parquet import ParquetSource
from polarfilter.options import ReadOptions
from polarfilter.values.exprs import column
from polarfilter.values.schema import Projection

_PHYSICAL_NAME = b"delta.columnMapping.physicalName"


class ParquetColumns(ParquetSource):
    """A Parquet file that is read for its columns as they are stored, and not for any rules."""

    range_index = None

    def __init__(self, file: InputFile) -> None:
        super().__init__(file, ReadOptions(), Projection(), {})

    def read(self, names: list[str]) -> Iterator[Table]:
        """The tables have at least these columns."""
        self.names = names
        with self._reading():
            yield from self._tables(with_rows=names == self.stored_schema.names)


def plain(field: pa.Field, physical: bool = False) -> pa.Field:
    """A field of a table without metadata at any depth, and perhaps with the names that the files use."""
    dtype = field.type
    if pa.types.is_struct(dtype):
        dtype = pa.struct([plain(inner, physical) for inner in dtype])
    elif pa.types.is_map(dtype):
        dtype = pa.map_(plain(dtype.key_field, physical), plain(dtype.item_field, physical))
    elif pa.types.is_list(dtype):
        dtype = pa.list_(plain(dtype.value_field, physical))
    name = (field.metadata or {}).get(_PHYSICAL_NAME) if physical else None
    return pa.field(name or field.name, dtype, field.nullable)


class DeltaSource(ColumnarSource):
    """Its rows have the table's columns and types, with the partition values, and without those that were deleted."""

    file: DeltaFile

    @cached_property
    def stored_schema(self) -> pa.Schema:
        return pa.schema(map(plain, self.file.schema))

    @cached_property
    def _parquet(self) -> ParquetColumns:
        return ParquetColumns(self.file)

    @cached_property
    def _physical(self) -> dict[str, pa.Field]:
        """The columns that are read from the file, by their names in the table. Delta ignores the case of a name."""
        names = {name.lower(): name for name in self._parquet.stored_schema.names}
        fields = {field.name: plain(field, self.file.is_mapped) for field in self.file.schema}
        return {
            name: field.with_name(names[field.name.lower()])
            for name, field in fields.items()
            if field.name.lower() in names and name not in self.file.partition_values
        }

    def _constant(self, field: pa.Field) -> pa.Scalar:
        """The value of a column that is not in the file: a partition's, or null for one that was added later."""
        return self.file.partition_values.get(field.name, pa.nulls(1, field.type)[0])

    @property
    def _size(self) -> int:
        return self.file.stamp.size if self.file.stamp else 0

    def _row_count(self) -> int:
        deleted = self.file.undeleted.false_count if self.file.undeleted else 0
        return self._parquet.estimated_rows() - deleted if self._size else 0

    def estimated_rows(self) -> int:
        """A guess, since a file that `resume` skips should not be opened."""
        return self._size // 20

    def _tables(self, with_rows: bool) -> Iterator[Table]:
        if not self._size:
            return
        fields = [field for field in self.stored_schema if with_rows or field.name in self.names]
        fields = fields or [self.stored_schema.field(0)]
        wanted = {self._physical[field.name].name for field in fields if field.name in self._physical}
        start = 0
        for stored in self._parquet.read([name for name in self._parquet.stored_schema.names if name in wanted]):
            if isinstance(stored, pl.DataFrame) and (exprs := self._selection(stored.schema, fields)):
                table = stored.with_columns(exprs).select(column(field.name) for field in fields)
            else:
                table = self._by_arrow(stored.to_arrow() if isinstance(stored, pl.DataFrame) else stored, fields)
            if self.file.undeleted:
                mask = pl.Series(self.file.undeleted[start : start + len(stored)])
                table = self.select(table, mask.extend_constant(True, len(stored) - len(mask)))
            start += len(stored)
            yield table

    def _selection(self, stored: pl.Schema, fields: Sequence[pa.Field]) -> list[pl.Expr] | None:
        """The fields from Polars' frame of the file, unless one needs another type."""
        dtypes, exprs = arrow.visible_schema(self.stored_schema, [field.name for field in fields]), []
        for field in fields:
            physical = self._physical.get(field.name)
            if physical is None:
                exprs.append(pl.lit(pl.Series(field.name, pa.repeat(self._constant(field), 1))).first())
            elif stored[physical.name] == dtypes[field.name] and physical.type == field.type:
                exprs.append(column(physical.name).alias(field.name))
            else:
                return None
        return exprs if all(map(arrow.polars_keeps, fields)) and not self.is_renamed else None

    def _by_arrow(self, stored: pa.Table, fields: Sequence[pa.Field]) -> pa.Table:
        columns = []
        for field in fields:
            if physical := self._physical.get(field.name):
                chunks = stored[physical.name].cast(physical.type).chunks
                columns.append(pa.chunked_array([chunk.view(field.type) for chunk in chunks], field.type))
            else:
                columns.append(pa.repeat(self._constant(field), len(stored)))
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))

    def verify(self, names: Sequence[str] | None = None) -> None:
        self._parquet.verify(names and [self._physical[name].name for name in names if name in self._physical])

    @property
    def scan_key(self) -> object:
        return self.file.path

    def scan(self, others: Sequence[Self]) -> pl.LazyFrame | None:
        scan = self._parquet.scan([]) if self._size and not self.file.undeleted else None
        exprs = None if scan is None else self._selection(scan.collect_schema(), list(self.stored_schema))
        if scan is None or exprs is None:
            return None
        return scan.with_columns(exprs).select(map(column, self.stored_schema.names))
