"""From some rows of a `Column` to the pages and statistics of a column chunk."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from polarfilter.kernels.compiler import compiled
from polarfilter.pages import codecs, kernels, thrift
from polarfilter.pages.column import Column, looked_up
from polarfilter.pages.kernels import PADDING, Bytes, Ints
from polarfilter.pages.spec import (
    ColumnMetaData,
    DataPageHeader,
    Encoding,
    PageEncodingStats,
    PageHeader,
    PageType,
    Statistics,
    Type,
)
from polarfilter.pages.thrift import Struct
from polarfilter.pages.values import ints, padded

PAGE_ROWS = 2**18
PAGE_BYTES = 2**20
LONGEST_BOUND = 4096  # Arrow's limit


class Chunk(NamedTuple):
    """A column chunk's bytes, and its ColumnMetaData with offsets that count from the first of them."""

    buffers: list[bytes]
    metadata: Struct


def encode(column: Column, rows: Ints, compression: str) -> Chunk:
    """A chunk of these rows, which are at least one. Its pages are of version 1, which every reader takes."""
    leaf, values = column.leaf, column.values
    codes, used = column.choose(rows)
    levels, indices = None, codes
    if column.has_nulls and codes.min() < 0:
        levels, indices = ints(len(codes)), ints(len(codes))
        indices = indices[: compiled(kernels.separate)(codes, leaf.max_level, levels, indices)]

    picks = _plain_picks(column, used, indices)
    indexed = picks is None
    if indexed and not column.unique:  # Some readers take a dictionary for a set of categories.
        return encode(column.deduplicated(), rows, compression)

    pages = _Pages(compression)
    if indexed:
        pages.add(PageType.DICTIONARY_PAGE, Encoding.PLAIN, len(used), values.plain(used))
    data_offset = pages.compressed_size
    bit_width = max((len(used) - 1).bit_length(), 1)
    page_rows = PAGE_ROWS if indexed else min(PAGE_BYTES * len(column.codes) // (values.nbytes + 1) + 1, PAGE_ROWS)
    numbers = indices if picks is None else picks
    for count, head, page_numbers in _cut(leaf.max_level, len(codes), levels, numbers, page_rows):
        if indexed:
            body = _packed(page_numbers, bit_width, head + bytes([bit_width]))
        else:
            plain = values.plain(page_numbers)
            plain = np.packbits(plain, bitorder="little") if leaf.type == Type.BOOLEAN else plain
            body = np.concatenate([np.frombuffer(head, np.uint8), plain], out=padded(len(head) + len(plain))[:-PADDING])
        pages.add(PageType.DATA_PAGE, Encoding.RLE_DICTIONARY if indexed else Encoding.PLAIN, count, body)

    metadata = pages.metadata() | {
        ColumnMetaData.TYPE: leaf.type,
        ColumnMetaData.PATH_IN_SCHEMA: leaf.path,
        ColumnMetaData.NUM_VALUES: len(codes),
        ColumnMetaData.DATA_PAGE_OFFSET: data_offset,
        ColumnMetaData.STATISTICS: _statistics(column, used, len(codes) - len(indices)),
    }
    if indexed:
        metadata[ColumnMetaData.DICTIONARY_PAGE_OFFSET] = 0
    return Chunk(pages.buffers, metadata)


def _plain_picks(column: Column, used: Ints, indices: Ints) -> Ints | None:
    """The place in `values` of each value to write PLAIN, or None if a dictionary is better."""
    if len(used) == len(indices):
        return used
    if column.leaf.type == Type.BOOLEAN:
        return looked_up(used, indices)
    if len(used) < 0.75 * len(indices):  # Polars draws the line at the same share.
        return None
    picks = looked_up(used, indices)
    # A few repeats of one long text are reason enough.
    return None if column.values.size(picks) > 2 * column.values.nbytes else picks


def _cut(
    max_level: int, rows: int, levels: Ints | None, indices: Ints, page_rows: int
) -> Iterator[tuple[int, bytes, Ints]]:
    """For each page: its number of rows, its encoded definition levels, and the indices of its values."""
    done = 0
    for start in range(0, rows, page_rows):
        count = present = min(page_rows, rows - start)
        if levels is None:
            runs = thrift.varint(count << 1) + bytes([max_level])
        else:
            present = int(np.count_nonzero(levels[start : start + count] == max_level))
            runs = _packed(levels[start : start + count], max_level.bit_length()).tobytes()
        head = len(runs).to_bytes(4, "little") + runs if max_level else b""
        yield count, head, indices[done : done + present]
        done += present


def _packed(numbers: Ints, bit_width: int, head: bytes = b"") -> Bytes:
    data = padded(len(head) + (len(numbers) // 8 + 1) * (bit_width + 1) + PADDING)
    data.data[: len(head)] = head
    return data[: len(head) + compiled(kernels.pack)(numbers, bit_width, data[len(head) :])]


def _statistics(column: Column, used: Ints, nulls: int) -> Struct:
    order = column.leaf.order
    statistics: Struct = {Statistics.NULL_COUNT: nulls}
    bounds = column.values.bounds(used, order) if order and len(used) else None
    if not order or not bounds or max(map(len, bounds)) > LONGEST_BOUND:
        return statistics
    statistics |= {
        Statistics.MIN_VALUE: bounds.least,
        Statistics.MAX_VALUE: bounds.greatest,
        Statistics.IS_MIN_VALUE_EXACT: True,
        Statistics.IS_MAX_VALUE_EXACT: True,
    }
    if order.startswith("f"):
        statistics[Statistics.NAN_COUNT] = 0
    if order in ("i4", "i8", "f4", "f8"):  # Older readers know only these fields, which are for signed numbers.
        statistics |= {Statistics.MIN: bounds.least, Statistics.MAX: bounds.greatest}
    return statistics


class _Pages:
    """The compressed pages of one chunk so far, with their headers."""

    def __init__(self, compression: str) -> None:
        self.compression = compression
        self.buffers: list[bytes] = []
        self.compressed_size = self.uncompressed_size = 0
        self.kinds: Counter[tuple[int, int]] = Counter()

    def add(self, page_type: int, encoding: int, count: int, body: Bytes) -> None:
        compressed = codecs.compress(self.compression, body.data)
        details = {DataPageHeader.NUM_VALUES: count, DataPageHeader.ENCODING: encoding}
        header: Struct = {
            PageHeader.TYPE: page_type,
            PageHeader.UNCOMPRESSED_PAGE_SIZE: len(body),
            PageHeader.COMPRESSED_PAGE_SIZE: len(compressed),
        }
        if page_type == PageType.DICTIONARY_PAGE:
            header[PageHeader.DICTIONARY_PAGE_HEADER] = details
        else:
            header[PageHeader.DATA_PAGE_HEADER] = details | {
                DataPageHeader.DEFINITION_LEVEL_ENCODING: Encoding.RLE,
                DataPageHeader.REPETITION_LEVEL_ENCODING: Encoding.RLE,
            }
        head = thrift.encode(header)
        self.buffers += [head, compressed]
        self.compressed_size += len(head) + len(compressed)
        self.uncompressed_size += len(head) + len(body)
        self.kinds[page_type, encoding] += 1

    def metadata(self) -> Struct:
        return {
            ColumnMetaData.ENCODINGS: sorted({Encoding.RLE, *(encoding for _, encoding in self.kinds)}),
            ColumnMetaData.CODEC: codecs.IDS[self.compression],
            ColumnMetaData.TOTAL_UNCOMPRESSED_SIZE: self.uncompressed_size,
            ColumnMetaData.TOTAL_COMPRESSED_SIZE: self.compressed_size,
            ColumnMetaData.ENCODING_STATS: [
                {
                    PageEncodingStats.PAGE_TYPE: page_type,
                    PageEncodingStats.ENCODING: encoding,
                    PageEncodingStats.COUNT: n,
                }
                for (page_type, encoding), n in self.kinds.items()
            ],
        }
