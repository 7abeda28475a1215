"""Reads Parquet: by Polars where that alters nothing, and otherwise by Arrow."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate, islice, pairwise, starmap
from typing import Any, Self

import polars as pl
import pyarrow as pa
lazy from pyarrow import compute, parquet

from polarfilter import pages
from polarfilter.errors import DataError, quoted
from polarfilter.files import arrow, footer, sizes, storage
from polarfilter.files.read import checksums
from polarfilter.files.read.columnar import BATCH_ROWS, ColumnarSource, Table
from polarfilter.options import Format
from polarfilter.pages.spec import Encoding, Type
from polarfilter.unstable import collect_batches
lazy from polarfilter.files.read.untyped import Typing


class ParquetSource(ColumnarSource):
    """A Parquet file, or some of its row groups."""

    groups: range | None = None  # the row groups to read, if not all

    def parts(self, rows: int) -> Sequence[range | None]:
        if self.estimated_rows() < 2 * rows:
            return [None]
        ends, gathered = [0], 0
        for at, count in enumerate(counts := self.row_counts(), 1):
            gathered += count
            if gathered >= rows or at == len(counts):
                ends.append(at)
                gathered = 0
        return list(starmap(range, pairwise(ends)))

    def restrict(self, groups: range | None, typing: Typing | None) -> None:
        if groups is not None:
            self.groups, self.first_row = groups, sum(self.row_counts()[: groups.start])

    def _open(self, **options: Any) -> parquet.ParquetReader:
        """`ParquetFile` would import the libraries of every file system."""
        reader = parquet.ParquetReader()
        defaults = {"page_checksum_verification": True, "pre_buffer": True, "arrow_extensions_enabled": True}
        reader.open(self.file.open_random(), **defaults | options)
        return reader

    @cached_property
    def _footer(self) -> tuple[parquet.FileMetaData, pa.Schema]:
        with self._reading():
            file = self._open()
            groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
            if file.metadata.num_rows > sum(group.num_rows for group in groups):
                raise ValueError("its row groups have fewer rows than the footer gives")
            return file.metadata, file.schema_arrow

    @property
    def metadata(self) -> parquet.FileMetaData:
        return self._footer[0]

    @cached_property
    def stored_schema(self) -> pa.Schema:
        return self._schema_in(self._int96_unit)

    def _schema_in(self, int96_unit: str | None) -> pa.Schema:
        schema = self._footer[1]
        if int96_unit == "us":
            schema = self._open(coerce_int96_timestamp_unit="us", metadata=self.metadata).schema_arrow
        written = {key: value for key, value in (self.metadata.metadata or {}).items() if key != b"ARROW:schema"}
        return schema.with_metadata((schema.metadata or {}) | written)

    @classmethod
    def arrow_schemas(cls, sources: Sequence[Self]) -> list[pa.Schema]:
        """If the INT96 timestamps of one file overflow nanoseconds, all are joined in microseconds."""
        if all(source._int96_unit != "us" for source in sources):
            return super().arrow_schemas(sources)
        return [
            source._renamed(source._schema_in("us")) if source._int96_unit == "ns" else source.arrow_schema
            for source in sources
        ]

    @cached_property
    def _int96_unit(self) -> str | None:
        """The unit in which INT96 timestamps must be read. Spark's 9999-12-31 overflows nanoseconds."""
        with self._reading():
            leaves = [at for at, leaf in enumerate(self.metadata.schema) if leaf.physical_type == "INT96"]
            if not leaves:
                return None
            with self._naming_the_column():
                milliseconds = (moments for leaf in leaves for moments in self._int96(leaf, "ms"))
                if not any((moments.abs() >= 2**63 // 10**6).any() for moments in milliseconds):
                    return "ns"
                for leaf in leaves:
                    self._refuse_nanoseconds(leaf)
                return "us"

    def _int96(self, leaf: int, unit: str) -> Iterator[pl.Series]:
        reader = self._open(coerce_int96_timestamp_unit=unit, metadata=self.metadata)
        for batch in reader.iter_batches(BATCH_ROWS, range(self.metadata.num_row_groups), [leaf]):
            yield _innermost(pl.Series(batch.column(0)))

    def _refuse_nanoseconds(self, leaf: int) -> None:
        for coarse, fine in zip(self._int96(leaf, "us"), self._int96(leaf, "ns"), strict=True):
            if ((coarse.abs() < 2**63 // 1000) & (fine % 1000 != 0)).any():
                name = quoted(self.metadata.schema.column(leaf).path)
                raise DataError(
                    f"{self.file.name}: the column {name} has nanoseconds, which would be lost, since the file also "
                    "has timestamps outside the years 1677 to 2262"
                )

    @cached_property
    def stored_columns(self) -> list[footer.StoredColumn]:
        with self._reading(), self.file.open_random() as file:
            columns = footer.read_columns(file)
            if len(columns) != len(self._footer[1]):
                raise ValueError("the schema miscounts its columns")
            return columns

    @cached_property
    def sorting_columns(self) -> tuple[parquet.SortingColumn, ...]:
        """The order that the rows of every row group are said to have."""
        orders = {self.metadata.row_group(at).sorting_columns for at in range(self.metadata.num_row_groups)}
        return tuple(orders.pop()) if len(orders) == 1 else ()

    def _row_count(self) -> int:
        return sum(self.row_counts())

    def row_counts(self) -> list[int]:
        return [self.metadata.row_group(at).num_rows for at in range(self.metadata.num_row_groups)]

    def estimated_rows(self) -> int:
        return int(self.metadata.num_rows)

    def _row_groups(self) -> Iterator[tuple[int, list[footer.ColumnChunk]]]:
        """Those that are to be read, with their positions."""
        groups = self.groups or range(self.metadata.num_row_groups)
        with self._reading(), self.file.open_random() as file:
            every_group = enumerate(footer.read_row_groups(file, self.metadata.num_columns))
            yield from islice(every_group, groups.start, groups.stop)

    @cached_property
    def _first_chunks(self) -> list[footer.ColumnChunk]:
        return next((chunks for _, chunks in self._row_groups() if any(chunk.value_count for chunk in chunks)), [])

    def can_be_copied(self, format: Format, compression: str | None) -> bool:
        """Not with a named `RangeIndex`, which the rewritten files beside the copy would have as a column."""
        if format != "parquet" or self.groups is not None or self.range_index or self.is_renamed:
            return False
        return not compression or {chunk.codec for chunk in self._first_chunks} == {compression}

    def _leaves(self, names: Sequence[str] | None) -> list[int]:
        """The positions of the leaves of the named columns, or of all. A dotted path would be ambiguous."""
        if names is None:
            return list(range(self.metadata.num_columns))
        owners = [column.name for column in self.stored_columns for _ in column.leaves()]
        return [at for at, owner in enumerate(owners) if owner in names]

    @cached_property
    def _has_checksums(self) -> bool:
        """A writer gives them to every column or to none."""
        with self.file.open_random() as file:
            return any(checksums.has_checksums(file, chunk) for chunk in self._first_chunks[:1])

    def verify(self, names: Sequence[str] | None = None) -> None:
        with self._reading():
            if not self._has_checksums:
                return
            leaves = self._leaves(names)
            with self.file.open_random() as file:
                for _, chunks in self._row_groups():
                    for leaf in leaves:
                        if not checksums.is_sound(file, chunks[leaf]):
                            name = quoted(self.metadata.schema.column(leaf).path)
                            raise DataError(f"{self.file.name}: the column {name} is damaged: a checksum is wrong")

    @contextmanager
    def _naming_the_column(self) -> Iterator[None]:
        """Arrow checks checksums as it reads, but does not say whose is wrong."""
        try:
            yield
        except OSError:
            self.verify()
            raise

    def _polars_misreads(self) -> bool:
        split = any(
            Encoding.BYTE_STREAM_SPLIT in chunk.encodings and chunk.physical == Type.FIXED_LEN_BYTE_ARRAY
            for chunk in self._first_chunks
        )
        # Polars trusts the total in the footer, which some writers leave at 0.
        miscounted = sum(self.row_counts()) != self.metadata.num_rows
        odd_types = any(arrow.has_odd_offset(dtype) or "decimal256" in str(dtype) for dtype in self.arrow_schema.types)
        # It takes a UUID for bytes, and a date that was a date64 for a time.
        uuids = any(isinstance(field.type, pa.UuidType) for field in self.arrow_schema if field.name in self.names)
        # It knows nothing of pandas' index, and reads INT96 only as nanoseconds.
        incomplete = self.range_index is not None or self._int96_unit == "us"
        return split or miscounted or odd_types or uuids or incomplete or self._had_date64()

    def _had_date64(self) -> bool:
        stored = (self.metadata.metadata or {}).get(b"ARROW:schema")
        if not stored or not any("date32" in str(dtype) for dtype in self.arrow_schema.types):
            return False
        return any("date64" in str(field.type) for field in pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))))

    @property
    def scan_key(self) -> object:
        """Polars keeps an Enum's categories in its field's metadata."""
        return self.arrow_schema.remove_metadata().serialize(), self.is_renamed

    def scan(self, others: Sequence[Self]) -> pl.LazyFrame | None:
        paths = [source.file.path for source in (self, *others)]
        with self._reading():
            if self.is_renamed or not all(map(storage.polars_can_scan, paths)) or self._polars_misreads():
                return None
        scan = pl.scan_parquet(paths, glob=False, hive_partitioning=False)
        try:
            scan.collect_schema()
        except pl.exceptions.PolarsError, pl.exceptions.PanicException:
            return None
        return scan

    @cached_property
    def _faithful_scan(self) -> pl.LazyFrame | None:
        """A scan whose rows can be written back unchanged."""
        simple = not storage.is_remote(self.file.path) and not self._int96_unit and not self.sorting_columns
        return self.scan([]) if simple and all(map(arrow.polars_keeps, self.arrow_schema)) else None

    def _tables(self, with_rows: bool) -> Iterator[Table]:
        stored = self.stored_schema.names
        names = (
            None if with_rows else [name for name in stored if self.renames.get(name, name) in self.names] or stored[:1]
        )
        scan = self._faithful_scan if self.groups is None else None
        yield from self._by_arrow(names) if scan is None else self._by_polars(scan, names)

    def _by_arrow(self, names: list[str] | None) -> Iterator[pa.Table]:
        file = self._open(coerce_int96_timestamp_unit=self._int96_unit, metadata=self.metadata, buffer_size=2**20)
        leaves = self._leaves(names)
        # Arrow cannot read one batch of nested dictionaries across row groups, and `sorting_columns` hold only in one.
        for group, chunks in self._row_groups():
            with self._naming_the_column():
                batches = file.iter_batches(self._batch_rows(group, chunks, leaves), [group], leaves)
                rows = 0
                for table in sizes.gathered(map(self._validated, batches), BATCH_ROWS // 2):
                    rows += len(table)
                    yield table
            if leaves and rows != self.metadata.row_group(group).num_rows:
                raise ValueError(f"row group {group} does not have the number of rows that the footer gives")

    def _batch_rows(self, group: int, chunks: list[footer.ColumnChunk], leaves: list[int]) -> int:
        """As many rows of a group as fit in a batch, were each text the longest in its column's dictionary."""
        described = self.metadata.row_group(group)
        size, most = 1, BATCH_ROWS
        for leaf in leaves:
            chunk = chunks[leaf]
            size += chunk.uncompressed_size
            if chunk.physical == Type.FIXED_LEN_BYTE_ARRAY:
                size += chunk.value_count * self.metadata.schema.column(leaf).length
            elif chunk.physical != Type.BYTE_ARRAY or chunk.value_count * chunk.uncompressed_size < 2**24:
                size += chunk.value_count * 8
            elif Encoding.DELTA_BYTE_ARRAY in chunk.encodings:
                most = 512  # Texts may share a prefix, and only decoding tells how long it is.
            elif chunk.encodings & {Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY}:
                size += chunk.value_count * self._longest_text(group, leaf)
        return int(max(1, min(most, described.num_rows * sizes.BATCH_BYTES // max(size, 1))))

    def _longest_text(self, group: int, leaf: int) -> int:
        """The first value comes with its whole dictionary, unless it is null."""
        file = self._open(
            metadata=self.metadata,
            read_dictionary=[leaf],
            arrow_extensions_enabled=False,
            pre_buffer=False,
            buffer_size=2**16,
        )
        for batch in file.iter_batches(64, [group], [leaf], use_threads=False):
            texts = _leaf_values(batch.column(0))
            if not arrow.is_bytes(texts.type):
                break
            if len(texts):
                return int(compute.max(sizes.lengths(texts)).as_py() or 0)
        return 0

    def _by_polars(self, scan: pl.LazyFrame, names: list[str] | None) -> Iterator[pl.DataFrame]:
        self.verify(names)
        scan = scan if names is None else scan.select(pl.nth(self.arrow_schema.names.index(name)) for name in names)
        # Polars reads ahead of a slow consumer, so it is given the file in slices.
        start = size = 0
        for group, end in enumerate(accumulate(self.row_counts())):
            rows = end - start
            size += self.metadata.row_group(group).total_byte_size
            if rows >= 4 * BATCH_ROWS or size >= 4 * sizes.BATCH_BYTES or end == self.metadata.num_rows:
                for frame in self._collected(scan.slice(start, rows), rows, narrow=names is not None):
                    start += len(frame)
                    yield frame
                if start != end:
                    raise ValueError(f"row group {group} does not have the number of rows that the footer gives")
                size = 0

    def _collected(self, part: pl.LazyFrame, rows: int, narrow: bool) -> Iterable[pl.DataFrame]:
        """Polars decodes a whole row group ahead, even in batches. A slice decodes only its own pages, but fetches
        whole column chunks, so slices suit a few columns of a file whose pages are known to be small.
        """
        step = 8 * BATCH_ROWS
        if rows <= step:
            return [part.collect()]
        if narrow and rows > 4 * step and self._has_small_pages:
            return (part.slice(start, step).collect() for start in range(0, rows, step))
        return collect_batches(part)

    @cached_property
    def _has_small_pages(self) -> bool:
        return pages.Reader.open(self.file.path, self.name) is not None


def _leaf_values(values: pa.Array) -> pa.Array:
    """The values, or else the dictionary, of the one leaf column that was read."""
    if isinstance(values, pa.ExtensionArray):
        return _leaf_values(values.storage)
    if isinstance(values, pa.DictionaryArray):
        return values.dictionary
    if isinstance(values, pa.StructArray):
        return _leaf_values(values.field(0))
    return _leaf_values(values.values) if values.type.num_fields else values


def _innermost(values: pl.Series) -> pl.Series:
    """The numbers of the one leaf column that was read."""
    values = values.to_physical()
    if values.dtype == pl.Struct:
        return _innermost(values.struct.unnest().to_series(-1))
    return _innermost(values.explode()) if values.dtype.is_nested() else values
