"""Makes a Parquet file of the parts that `split` returns."""

from collections.abc import Mapping
from typing import BinaryIO

import pyarrow as pa

from polarfilter.pages import footer, groups, schema, thrift
from polarfilter.pages.groups import GROUP_ROWS, Encoded, Part, Waiting
from polarfilter.pages.reader import Reader
from polarfilter.pages.spec import (
    MAGIC,
    ColumnChunk,
    ColumnMetaData,
    ColumnOrder,
    FileMetaData,
    KeyValue,
    RowGroup,
    SchemaElement,
)
from polarfilter.pages.thrift import Struct

# Rows wait until they fill a row group, or reach one of these.
GROUP_BYTES = 2**25
GROUP_PARTS = 1000


class Writer:
    """An unfinished file with the columns of `like`, and then the `added` ones. It has no footer until `finish`."""

    def __init__(self, stream: BinaryIO, like: Reader, added: pa.Schema, compression: str) -> None:
        self.stream, self.leaves, self.compression = stream, like.leaves, compression
        self.schema = _extended(like.schema, added)
        self.waiting: list[Waiting] = []
        self.waiting_rows = self.waiting_bytes = 0
        self.groups: list[bytes] = []
        self.rows = 0
        self.stream.write(MAGIC)
        self.offset = len(MAGIC)

    def write(self, part: Part) -> None:
        if isinstance(part, Encoded):
            self._flush()
            self._write_group(part)
        elif part.rows:
            self.waiting.append(part)
            self.waiting_rows += part.rows
            self.waiting_bytes += part.nbytes
            if self.waiting_rows >= GROUP_ROWS or self.waiting_bytes >= GROUP_BYTES or len(self.waiting) >= GROUP_PARTS:
                self._flush()

    def _flush(self) -> None:
        if self.waiting:
            self._write_group(groups.merge(self.leaves, self.waiting, self.compression))
        self.waiting, self.waiting_rows, self.waiting_bytes = [], 0, 0

    def _write_group(self, group: Encoded) -> None:
        start, columns = self.offset, []
        for buffers, metadata in group.chunks:
            columns.append({ColumnChunk.FILE_OFFSET: 0, ColumnChunk.META_DATA: footer.moved(metadata, self.offset)})
            self.stream.writelines(buffers)
            self.offset += metadata[ColumnMetaData.TOTAL_COMPRESSED_SIZE]
        size = sum(chunk.metadata[ColumnMetaData.TOTAL_UNCOMPRESSED_SIZE] for chunk in group.chunks)
        described: Struct = {
            RowGroup.COLUMNS: columns,
            RowGroup.TOTAL_BYTE_SIZE: size,
            RowGroup.NUM_ROWS: group.rows,
            RowGroup.FILE_OFFSET: start,
            RowGroup.TOTAL_COMPRESSED_SIZE: self.offset - start,
        }
        if group.sorting:
            described[RowGroup.SORTING_COLUMNS] = group.sorting
        self.groups.append(thrift.encode(described))
        self.rows += group.rows

    def finish(self, metadata: Mapping[bytes, bytes]) -> None:
        """Write the footer, with these keys and values."""
        self._flush()
        described: Struct = {
            FileMetaData.VERSION: 1,
            FileMetaData.SCHEMA: self.schema,
            FileMetaData.NUM_ROWS: self.rows,
            FileMetaData.ROW_GROUPS: self.groups,
            FileMetaData.CREATED_BY: b"polarfilter",
            FileMetaData.COLUMN_ORDERS: [{ColumnOrder.TYPE_ORDER: {}} for _ in schema.leaves(self.schema)],
        }
        if metadata:
            pairs = [{KeyValue.KEY: key, KeyValue.VALUE: value} for key, value in metadata.items()]
            described[FileMetaData.KEY_VALUE_METADATA] = pairs
        self.stream.write(footer.encode(described))


def _extended(own: list[Struct], added: pa.Schema) -> list[Struct]:
    if not added:
        return own
    root, *elements = own
    _, described = groups.added_file(pa.Table.from_batches([], added), "uncompressed")
    root = root | {SchemaElement.NUM_CHILDREN: root[SchemaElement.NUM_CHILDREN] + len(added)}
    return [root, *elements, *described[FileMetaData.SCHEMA][1:]]
