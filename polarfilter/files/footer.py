"""A Parquet footer, whose schema says more than Arrow's types can."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from polarfilter.errors import DataError, quoted
from polarfilter.pages import footer, schema, spec, thrift
from polarfilter.pages.schema import Leaf
from polarfilter.pages.spec import (
    ColumnMetaData,
    ConvertedType,
    FileMetaData,
    LogicalType,
    Repetition,
    RowGroup,
    SchemaElement,
    TimeType,
    Type,
)
from polarfilter.pages.thrift import Struct

_UNKNOWN_TO_ARROW = {LogicalType.VARIANT, LogicalType.GEOMETRY, LogicalType.GEOGRAPHY}


def _beyond_arrow(element: Struct) -> bool:
    """Whether an element has an annotation that its Arrow type does not show."""
    logical = element.get(SchemaElement.LOGICAL_TYPE, {})
    if LogicalType.TIME in logical:
        return bool(logical[LogicalType.TIME].get(TimeType.IS_ADJUSTED_TO_UTC))
    is_interval = element.get(SchemaElement.CONVERTED_TYPE) == ConvertedType.INTERVAL
    return is_interval or not _UNKNOWN_TO_ARROW.isdisjoint(logical)


def _layout(leaf: Leaf) -> object:
    """Equal for leaves whose pages are interchangeable."""
    physical = (Type.FIXED_LEN_BYTE_ARRAY, leaf.width) if leaf.type == Type.INT96 else leaf.physical
    return physical, leaf.max_level, leaf.max_repetition


def _sorts_unlike_bytes(leaf: Leaf) -> bool:
    if leaf.type not in (Type.BYTE_ARRAY, Type.FIXED_LEN_BYTE_ARRAY):
        return leaf.type == Type.INT96
    return leaf.precision > 0 or _beyond_arrow(leaf.element)


@dataclass(frozen=True)
class StoredColumn:
    """A top-level column: its own schema element, then all that are nested in it, depth first."""

    elements: list[Struct]

    @property
    def name(self) -> str:
        return str(self.elements[0][SchemaElement.NAME].decode())

    @property
    def annotations(self) -> list[object]:
        """Those that only this schema shows."""
        return [element.get(SchemaElement.LOGICAL_TYPE) for element in self.elements if _beyond_arrow(element)]

    @property
    def is_repeated(self) -> bool:
        return self.elements[0].get(SchemaElement.REPETITION_TYPE) == Repetition.REPEATED

    def nullable(self) -> StoredColumn:
        first, *nested = self.elements
        return StoredColumn([first | {SchemaElement.REPETITION_TYPE: Repetition.OPTIONAL}, *nested])

    def leaves(self) -> list[Leaf]:
        return schema.leaves([{SchemaElement.NUM_CHILDREN: 1}, *self.elements])


class ColumnChunk(NamedTuple):
    """One leaf in one row group. PyArrow's own class for this aborts the process on some damaged footers."""

    physical: int
    encodings: set[int]
    codec: str
    value_count: int
    start: int
    compressed_size: int
    uncompressed_size: int

    @classmethod
    def of(cls, described: Struct) -> ColumnChunk:
        return cls(
            physical=described[ColumnMetaData.TYPE],
            encodings=set(described.get(ColumnMetaData.ENCODINGS, [])),
            codec=spec.CODECS[described[ColumnMetaData.CODEC]],
            value_count=described[ColumnMetaData.NUM_VALUES],
            start=footer.chunk_start(described),
            compressed_size=described[ColumnMetaData.TOTAL_COMPRESSED_SIZE],
            uncompressed_size=described[ColumnMetaData.TOTAL_UNCOMPRESSED_SIZE],
        )


def _columns(encoded: bytes) -> list[StoredColumn]:
    columns: list[StoredColumn] = []
    awaited = 0
    for element in list(thrift.structs(encoded, FileMetaData.SCHEMA))[1:]:
        if not awaited:
            columns.append(StoredColumn([]))
            awaited = 1
        columns[-1].elements.append(element)
        awaited += element.get(SchemaElement.NUM_CHILDREN, 0) - 1
    return columns


def read_columns(file: pa.NativeFile) -> list[StoredColumn]:
    return _columns(footer.read(file))


def read_row_groups(file: pa.NativeFile, leaf_count: int) -> Iterator[list[ColumnChunk]]:
    """One at a time, since most callers need only the first."""
    encoded = footer.read(file)
    for group in thrift.structs(encoded, FileMetaData.ROW_GROUPS):
        try:
            chunks = [ColumnChunk.of(chunk[spec.ColumnChunk.META_DATA]) for chunk in group.get(RowGroup.COLUMNS, [])]
        except KeyError:
            raise ValueError("the footer describes a column wrongly") from None
        if len(chunks) != leaf_count:
            raise ValueError("a row group does not have the columns of the schema")
        # Arrow would stop at that number of rows, and drop the rest in silence.
        if all(chunk.value_count > group.get(RowGroup.NUM_ROWS, 0) for chunk in chunks) and _has_flat_leaf(encoded):
            raise ValueError("a row group has more rows than the footer gives")
        yield chunks


def _has_flat_leaf(encoded: bytes) -> bool:
    """Whether some leaf is in no list, and so has one value for each row."""
    return any(not leaf.max_repetition for column in _columns(encoded) for leaf in column.leaves())


def with_columns(tail: bytes, wanted: Mapping[int, StoredColumn]) -> bytes:
    """The end of a file, with the columns at some positions described as `wanted`."""
    start = len(tail) - footer.size(tail)
    written = _columns(tail[start:])
    columns = [wanted.get(position, column) for position, column in enumerate(written)]
    if columns == written:
        return tail
    for column, own in zip(columns, written, strict=True):
        if list(map(_layout, column.leaves())) != list(map(_layout, own.leaves())):
            raise DataError(f"the column {quoted(column.name)} cannot be written with the Parquet type that it has")
    metadata, _ = thrift.decode(tail, start)
    metadata[FileMetaData.SCHEMA][1:] = [element for column in columns for element in column.elements]
    leaves, own_leaves = ([leaf for column in side for leaf in column.leaves()] for side in (columns, written))
    for group in metadata.get(FileMetaData.ROW_GROUPS, []):
        for chunk, leaf, own_leaf in zip(group[RowGroup.COLUMNS], leaves, own_leaves, strict=True):
            described = chunk[spec.ColumnChunk.META_DATA]
            described |= {ColumnMetaData.TYPE: leaf.type, ColumnMetaData.PATH_IN_SCHEMA: leaf.path}
            if _sorts_unlike_bytes(leaf) and not _sorts_unlike_bytes(own_leaf):
                # Readers would skip rows by a wrong minimum and maximum.
                described.pop(ColumnMetaData.STATISTICS, None)
    return tail[:start] + footer.encode(metadata)
