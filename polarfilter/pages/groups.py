"""Splits a slice into row groups or into rows that wait for others to share one."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
lazy from pyarrow import parquet

from polarfilter.pages import codecs, encoding, footer, thrift, values
from polarfilter.pages.column import Column
from polarfilter.pages.encoding import Chunk
from polarfilter.pages.kernels import Bytes, Ints
from polarfilter.pages.reader import Slice
from polarfilter.pages.schema import Leaf
from polarfilter.pages.spec import ColumnChunk, ColumnMetaData, FileMetaData, RowGroup, Type
from polarfilter.pages.thrift import Struct

type Part = Encoded | Waiting

GROUP_ROWS = 100_000
FEW_ROWS = 10_000


class Output(NamedTuple):
    """Which rows of a slice go to a file, the columns that they gain there, and that file's codec."""

    rows: Ints  # their positions
    added: pa.Table
    compression: str


@dataclass
class Encoded:
    """A row group, ready to be written."""

    rows: int
    chunks: list[Chunk]
    sorting: list[Struct] = field(default_factory=list)


class _Stored(NamedTuple):
    """The codes of one column, and the values that they use, encoded PLAIN."""

    codes: Ints
    plain: Bytes
    length: int


@dataclass
class Waiting:
    """A few rows that are not encoded yet."""

    rows: int
    columns: list[_Stored]
    added: pa.Table

    @property
    def nbytes(self) -> int:
        return sum(column.codes.nbytes + column.plain.nbytes for column in self.columns)


def split(rows: Slice, outputs: Sequence[Output]) -> list[Part]:
    """The part of a slice for each output, from one reading of its pages. Damage raises DataError."""
    picks = [output.rows for output in outputs]
    if any(chosen.view(np.uint32).max(initial=0) >= len(rows) for chosen in picks):
        raise IndexError("a position lies outside the slice")
    # Most of a fair-sized row group stays one. Sorted rows never wait, as they would be sorted no longer.
    fewest = 1 if rows.sorting else min(max(len(rows) // 2, FEW_ROWS), GROUP_ROWS)
    parts: list[Part] = [
        Encoded(len(chosen), [], rows.sorting) if len(chosen) >= fewest else Waiting(len(chosen), [], output.added)
        for chosen, output in zip(picks, outputs, strict=True)
    ]
    for column in map(Column.compacted, rows.columns()):
        for part, chosen, output in zip(parts, picks, outputs, strict=True):
            if isinstance(part, Encoded):
                part.chunks.append(encoding.encode(column, chosen, output.compression))
            elif part.rows:
                codes, used = column.choose(chosen)
                part.columns.append(_Stored(codes, column.values.plain(used), len(used)))
    for part, output in zip(parts, outputs, strict=True):
        if isinstance(part, Encoded):
            part.chunks += _added_chunks(output.added, output.compression)
    return parts


def merge(leaves: Sequence[Leaf], parts: Sequence[Waiting], compression: str) -> Encoded:
    """One row group of the rows that waited."""
    rows = np.arange(sum(part.rows for part in parts), dtype=np.int32)
    chunks = [
        encoding.encode(_concatenated(leaf, [part.columns[at] for part in parts]).compacted(), rows, compression)
        for at, leaf in enumerate(leaves)
    ]
    return Encoded(len(rows), chunks + _added_chunks(pa.concat_tables(part.added for part in parts), compression))


def _concatenated(leaf: Leaf, parts: Sequence[_Stored]) -> Column:
    codes, count = [], 0
    for part in parts:
        codes.append(np.where(part.codes < 0, part.codes, part.codes + count))
        count += part.length
    data = values.joined([part.plain for part in parts])
    section = values.Section(0, sum(len(part.plain) for part in parts), count)
    # Booleans never get a dictionary, so their repeats need no removing.
    return Column(leaf, np.concatenate(codes), values.read(leaf, data, [section]), unique=leaf.type == Type.BOOLEAN)


def added_file(added: pa.Table, compression: str) -> tuple[bytes, Struct]:
    """Arrow encodes the added columns, as a file of one row group. Returns that file and its footer."""
    file = io.BytesIO()
    parquet.write_table(
        added,
        file,
        row_group_size=max(len(added), 1),
        compression="none" if compression == "uncompressed" else compression,
        compression_level=codecs.LEVELS.get(compression),
        # A row number never repeats.
        use_dictionary=[field.name for field in added.schema if not pa.types.is_integer(field.type)],
        data_page_version="1.0",
        store_schema=False,
    )
    return file.getvalue(), thrift.decode(footer.read(file))[0]


def _added_chunks(added: pa.Table, compression: str) -> list[Chunk]:
    if not added.num_columns:
        return []
    file, described = added_file(added, compression)
    [group] = described[FileMetaData.ROW_GROUPS]
    chunks = []
    for chunk in group[RowGroup.COLUMNS]:
        metadata = chunk[ColumnChunk.META_DATA]
        start = footer.chunk_start(metadata)
        stored = file[start : start + metadata[ColumnMetaData.TOTAL_COMPRESSED_SIZE]]
        chunks.append(Chunk([stored], footer.moved(metadata, -start)))
    return chunks
