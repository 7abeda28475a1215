"""A Parquet file's footer: whether this package can filter the file, and the slices in which it does."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from io import BufferedReader

lazy import numpy as np

from polarfilter.errors import DataError, quoted
from polarfilter.pages import codecs, footer, schema, thrift
from polarfilter.pages.schema import Leaf
from polarfilter.pages.spec import (
    ColumnChunk,
    ColumnMetaData,
    Encoding,
    FileMetaData,
    PageEncodingStats,
    PageType,
    RowGroup,
    Type,
)
from polarfilter.pages.thrift import Struct
lazy from polarfilter.pages import decoding, headers, values
lazy from polarfilter.pages.column import Column
lazy from polarfilter.pages.headers import Pages
lazy from polarfilter.pages.kernels import Bytes

# A larger row group is cut into slices, so that memory does not grow with it.
SLICE_ROWS = 2**20  # as many as PyArrow puts in a row group
SLICE_BYTES = 2**26
LARGEST_CHUNK = 2**28

_ENCODINGS = {Encoding.PLAIN, Encoding.PLAIN_DICTIONARY, Encoding.RLE, Encoding.BIT_PACKED, Encoding.RLE_DICTIONARY}
_MALFORMED = (EOFError, LookupError, RecursionError, StopIteration)


class Reader:
    """The footer of a local file. `name` is what errors call the file."""

    def __init__(self, path: str, name: str, metadata: Struct) -> None:
        self.path, self.name = path, name
        self.schema: list[Struct] = metadata[FileMetaData.SCHEMA]
        self.leaves = schema.leaves(self.schema)
        self.groups: list[Struct] = metadata.get(FileMetaData.ROW_GROUPS, [])

    @classmethod
    def open(cls, path: str, name: str) -> Reader | None:
        """None unless the footer is sound, and tells of nothing that this package does not handle."""
        try:
            with open(path, "rb") as file:
                metadata, _ = thrift.decode(footer.read(file))
                size = file.tell()
            reader = cls(path, name, metadata)
            # Without the total, a row group that damage has made empty would be passed over.
            adds_up = reader.rows == metadata[FileMetaData.NUM_ROWS]
            handled = adds_up and FileMetaData.ENCRYPTION_ALGORITHM not in metadata and reader._is_handled(size)
        except (OSError, ValueError, *_MALFORMED):
            return None
        return reader if handled else None

    def _is_handled(self, file_size: int) -> bool:
        if not self.leaves or not all(map(_is_handled_leaf, self.leaves)):
            return False
        return all(
            _is_handled_chunk(leaf, chunk, group, file_size)
            for group in self.groups
            if group[RowGroup.NUM_ROWS]
            for leaf, chunk in zip(self.leaves, group[RowGroup.COLUMNS], strict=True)
        )

    @property
    def rows(self) -> int:
        return sum(group[RowGroup.NUM_ROWS] for group in self.groups)

    @property
    def nbytes(self) -> int:
        """The size of its pages, once decompressed."""
        return sum(_uncompressed_size(group) for group in self.groups if group[RowGroup.NUM_ROWS])

    def matches(self, other: Reader) -> bool:
        """Whether the rows of both can stand in one file. The root's name is of no account."""
        return self.schema[1:] == other.schema[1:]

    def slices(self) -> Iterator[Slice]:
        first_row = 0
        for struct in self.groups:
            if rows := struct[RowGroup.NUM_ROWS]:
                group = _Group(self, struct, first_row)
                count = math.ceil(max(rows / SLICE_ROWS, _uncompressed_size(struct) / SLICE_BYTES))
                step = math.ceil(rows / count)
                for start in range(0, rows, step):
                    yield Slice(group, range(start, min(start + step, rows)))
                first_row += rows


def _is_handled_leaf(leaf: Leaf) -> bool:
    known = Type.BOOLEAN <= leaf.type <= Type.FIXED_LEN_BYTE_ARRAY
    shallow = not leaf.max_repetition and leaf.max_level < 128
    return known and shallow and (leaf.type == Type.BYTE_ARRAY or 0 < leaf.width < 2**24)


def _is_handled_chunk(leaf: Leaf, chunk: Struct, group: Struct, file_size: int) -> bool:
    metadata, rows = chunk[ColumnChunk.META_DATA], group[RowGroup.NUM_ROWS]
    encodings = set(metadata[ColumnMetaData.ENCODINGS])
    start, size = footer.chunk_start(metadata), metadata[ColumnMetaData.TOTAL_COMPRESSED_SIZE]
    # BIT_PACKED is often listed for levels that do not exist, but only early writers used it for those that do.
    old_levels = leaf.max_level and Encoding.BIT_PACKED in encodings and Encoding.RLE not in encodings
    indexed_booleans = leaf.type == Type.BOOLEAN and encodings & {Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY}
    return (
        not (chunk.get(ColumnChunk.FILE_PATH) or old_levels or indexed_booleans)
        and set() < encodings <= _ENCODINGS
        and metadata[ColumnMetaData.CODEC] in codecs.IDS.values()
        and metadata[ColumnMetaData.TYPE] == leaf.type
        and metadata[ColumnMetaData.NUM_VALUES] == rows > 0
        and 0 < start < start + size <= file_size
        and size <= LARGEST_CHUNK
        and _has_small_pages(metadata)
    )


def _has_small_pages(metadata: Struct) -> bool:
    """A page is decoded whole, so none may be much larger than a slice. Some writers make one page of a chunk."""
    counts = metadata.get(ColumnMetaData.ENCODING_STATS, [])
    pages = sum(
        count[PageEncodingStats.COUNT]
        for count in counts
        if count[PageEncodingStats.PAGE_TYPE] != PageType.DICTIONARY_PAGE
    )
    rows, size = metadata[ColumnMetaData.NUM_VALUES], metadata[ColumnMetaData.TOTAL_UNCOMPRESSED_SIZE]
    return bool(max(rows / SLICE_ROWS, size / SLICE_BYTES) <= max(pages, 1))


def _uncompressed_size(group: Struct) -> int:
    chunks = (chunk[ColumnChunk.META_DATA] for chunk in group[RowGroup.COLUMNS])
    return sum(metadata[ColumnMetaData.TOTAL_UNCOMPRESSED_SIZE] for metadata in chunks)


class _Group:
    """A row group, and the pages of its chunks once a slice has listed them."""

    def __init__(self, reader: Reader, struct: Struct, first_row: int) -> None:
        self.reader, self.struct, self.first_row = reader, struct, first_row
        self.pages: dict[int, Pages] = {}
        self.lock = threading.Lock()

    def _stored_pages(self, file: BufferedReader, at: int, rows: range) -> tuple[Bytes, Pages, int]:
        """The bytes of a column's dictionary and of its pages with any of these rows; those pages; their first row."""
        leaf, metadata = self.reader.leaves[at], self.struct[RowGroup.COLUMNS][at][ColumnChunk.META_DATA]
        size, row_count = metadata[ColumnMetaData.TOTAL_COMPRESSED_SIZE], self.struct[RowGroup.NUM_ROWS]

        def read(start: int, end: int) -> Bytes:
            data = values.padded(end - start)
            file.seek(footer.chunk_start(metadata) + start)
            if file.readinto(data.data[: end - start]) < end - start:
                raise ValueError("the file is cut short")
            return data

        list_pages = partial(headers.list_pages, size=size, rows=row_count, has_levels=bool(leaf.max_level))
        if len(rows) == row_count:
            return (chunk := read(0, size)), list_pages(chunk), 0
        with self.lock:
            if at not in self.pages:
                self.pages[at] = list_pages(read(0, size))
        pages = self.pages[at]
        ends = np.cumsum(pages.rows)
        is_needed = (rows.start < ends) & (ends - pages.rows < rows.stop)
        first_row = int((ends - pages.rows)[is_needed][0])
        pages = pages.select(is_needed | (pages.type == PageType.DICTIONARY_PAGE))
        bodies = [read(start, end)[: end - start] for start, end in zip(pages.start, pages.end, strict=True)]
        edges = np.cumsum([0, *map(len, bodies)])
        return values.joined(bodies), pages._replace(start=edges[:-1], end=edges[1:]), first_row

    def column(self, file: BufferedReader, at: int, rows: range) -> Column:
        stored, pages, first_row = self._stored_pages(file, at, rows)
        codec = self.struct[RowGroup.COLUMNS][at][ColumnChunk.META_DATA][ColumnMetaData.CODEC]
        column = decoding.decode(self.reader.leaves[at], codec, stored, pages)
        column.codes = column.codes[rows.start - first_row : rows.stop - first_row]
        return column


@dataclass(frozen=True)
class Slice:
    """Consecutive rows of one row group, counted from its start. They are all of it, unless it is very large."""

    group: _Group
    rows: range

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def first_row(self) -> int:
        """The number of its first row in the file."""
        return self.group.first_row + self.rows.start

    @property
    def nbytes(self) -> int:
        """About the size of its pages, once decompressed."""
        return int(_uncompressed_size(self.group.struct) * len(self) / self.group.struct[RowGroup.NUM_ROWS])

    @cached_property
    def sorting(self) -> list[Struct]:
        return list(self.group.struct.get(RowGroup.SORTING_COLUMNS, []))

    @cached_property
    def _held(self) -> dict[int, Column]:
        return {}

    def hold(self, positions: Sequence[int]) -> list[Column]:
        """Some columns, which are then not read again when the slice is split."""
        columns = list(self.columns(positions))
        self._held.update(zip(positions, columns, strict=True))
        return columns

    def columns(self, positions: Sequence[int] | None = None) -> Iterator[Column]:
        """One at a time, so that only one is in memory."""
        reader = self.group.reader
        with _blaming(reader.name), open(reader.path, "rb") as file:
            for at in range(len(reader.leaves)) if positions is None else positions:
                with _blaming(f"{reader.name}: cannot read the column {quoted(reader.leaves[at].name)}"):
                    column = self._held.pop(at, None) or self.group.column(file, at, self.rows)
                yield column


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"{place}: {error.strerror}") from None
    except ValueError as error:
        raise DataError(f"{place}: {error}") from None
    except MemoryError:
        raise DataError(f"{place}: its pages claim more memory than there is") from None
