"""Text files as blocks of UTF-8, and records as they were written."""

import codecs
import os
import sys
from collections.abc import Buffer, Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import chain
from operator import or_
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from polarfilter.errors import DataError
from polarfilter.files import arrow, compression, storage
from polarfilter.files.finding import InputFile
from polarfilter.files.formats import split_name
from polarfilter.kernels import loader
from polarfilter.kernels.compiler import compiled
from polarfilter.options import flag
lazy from polarfilter.kernels import offsets

BLOCK_BYTES = 2**23
LONGEST_RECORD = 2**27
_STRETCH = 2**19
_KERNELS = "polarfilter.kernels.offsets"
_SECONDS_SAVED = (1e-8, 7e-8)  # for a hundred bytes, in finding lines and in finding cells
BOM = codecs.BOM_UTF8
_NOT_UTF8 = f"the text is not UTF-8; name its encoding with {flag('encoding')}, such as cp1252 or utf-16"
HOLDS_NUL = f"the text is not UTF-8; name its encoding with {flag('encoding')}, such as utf-16-le"


@dataclass(frozen=True)
class RawRows:
    """Records as they were written, line ends included. A selection of them is copied only once it is read."""

    whole: Any
    which: pl.Series | None = field(default=None, kw_only=True)  # a mask or positions
    parsed: pl.DataFrame | None = field(default=None, kw_only=True)  # every column of `whole`, if that has been read

    def __len__(self) -> int:
        if self.which is None:
            return len(self.whole)
        return int(self.which.sum()) if self.which.dtype == pl.Boolean else len(self.which)

    @cached_property
    def records(self) -> Any:
        if self.which is None:
            return self.whole
        return _contiguous(self.selected(arrow.unconverted(self.whole).to_frame()).to_series())

    def select(self, which: pl.Series) -> Self:
        """Some rows of a whole batch."""
        return replace(self, which=which)

    filter = __getitem__ = select

    def selected(self, columns: pl.DataFrame) -> pl.DataFrame:
        """These rows, of columns that have a value for each record of `whole`."""
        if self.which is None:
            return columns
        return columns.filter(self.which) if self.which.dtype == pl.Boolean else columns[self.which]


def blocks(file: InputFile, encoding: str | None) -> Iterator[bytes]:
    """A file's text, decompressed, in UTF-8."""
    path, name = file.path, file.name
    with storage.blaming(name), ExitStack() as stack:
        codec = split_name(name)[2]
        if path == storage.STANDARD:
            stream: Any = sys.stdin.buffer
        else:
            stream = stack.enter_context(file.open_random() if codec == "zip" else file.open_stream())
        if codec:
            stream = stack.enter_context(compression.reading(stream, name))
        on_disk = not codec and path != storage.STANDARD and os.path.isfile(path)
        raw = iter(lambda: stream.read(_to_a_line_end(stream) if on_disk else BLOCK_BYTES), b"")
        if start := next(raw, b""):
            compression.refuse_if_compressed(start, name)
            raw = chain([start], raw)
        try:
            yield from raw if is_utf8(encoding) else (text.encode() for text in codecs.iterdecode(raw, str(encoding)))
        except UnicodeError as error:
            raise DataError(f"{name}: the text is not {encoding} ({error}); give another {flag('encoding')}") from None


def first_filled(blocks: Iterator[bytes]) -> bytes:
    """The blocks up to the first that holds more than blank lines, as one."""
    taken = []
    for block in blocks:
        taken.append(block)
        if block.removeprefix(BOM).lstrip():
            break
    return b"".join(taken)


def _to_a_line_end(file: Any) -> int:
    """The size of the next block. If no record straddles two, a reader need not copy them together."""
    start = file.tell()
    file.seek(start + BLOCK_BYTES)
    more = len(file.readline(2**16))
    file.seek(start)
    return BLOCK_BYTES + more


def in_parts(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """With blocks of mostly blank lines cut small, since each line of a block costs several offsets."""
    for block in blocks:
        sample = block[::1021]
        if 4 * (sample.count(b"\n") + sample.count(b"\r")) > len(sample) > 1000:
            yield from (block[start : start + _STRETCH] for start in range(0, len(block), _STRETCH))
        else:
            yield block


def masks(view: NDArray[np.uint8], byte: int) -> Iterator[NDArray[np.bool_]]:
    """Where a byte occurs, in stretches that stay in the cache."""
    return (view[start : start + _STRETCH] == byte for start in range(0, len(view) + 1, _STRETCH))


def offsets_of(sought: bytes, data: Buffer) -> NDArray[np.intp]:
    """Where any of up to three bytes occurs."""
    view = read_only(data)
    if loader.ready(_KERNELS, len(view) // 100, _SECONDS_SAVED[len(sought) > 1]):
        one, two, three = (3 * sought)[:3]
        flags = np.empty(offsets.FLAGS, np.uint8)
        room = len(view) // (4 if len(sought) > 1 else 32) + 64
        while (count := compiled(offsets.find)(view, one, two, three, flags, listed := pooled(room))) < 0:
            room *= 4
        return listed[:count]
    stretches = (reduce(or_, each) for each in zip(*(masks(view, byte) for byte in sought), strict=True))
    return np.concatenate([np.flatnonzero(mask) + at * _STRETCH for at, mask in enumerate(stretches)])


def between(data: pa.Buffer, starts: NDArray[np.intp], ends: NDArray[np.intp], present: NDArray[np.bool_]) -> pl.Series:
    """The texts between some offsets, which ascend. They are views of the same bytes, and null unless `present`."""
    if len(data) >= 8 and loader.ready(_KERNELS, 0, 0):
        compiled(offsets.view)(read_only(data), starts, ends, views := pooled(2 * len(starts)).view(np.uint64))
        return viewed(data, views, present)
    # What lies between the texts is taken for null, and then dropped.
    validity = pa.py_buffer(np.packbits(np.column_stack([present, np.zeros_like(present)]), bitorder="little"))
    buffers = [validity, pa.py_buffer(np.column_stack([starts, ends])), data]
    return _series(pa.large_string(), 2 * len(starts) - 1, buffers).gather_every(2)


def viewed(data: pa.Buffer, views: NDArray[np.uint64], present: NDArray[np.bool_]) -> pl.Series:
    validity = None if present.all() else pa.py_buffer(np.packbits(present, bitorder="little"))
    return _series(pa.string_view(), len(present), [validity, pa.py_buffer(views), data])


def _series(dtype: pa.DataType, length: int, buffers: list[pa.Buffer | None]) -> pl.Series:
    return arrow.unconverted(pa.Array.from_buffers(dtype, length, buffers))


def read_only(data: Buffer) -> NDArray[np.uint8]:
    """A kernel would be compiled again for bytes that can be changed."""
    return np.frombuffer(memoryview(data).toreadonly(), np.uint8)


def pooled(count: int) -> NDArray[np.int64]:
    """Arrow's pool reuses its memory, whereas NumPy would ask the system for each large array."""
    return np.frombuffer(pa.allocate_buffer(8 * count), np.int64)


def counter(view: NDArray[np.uint8], byte: int) -> Callable[[NDArray[np.intp]], NDArray[np.intp]]:
    """A function from offsets to how often a byte occurs before each. Counting bits is faster than listing them."""
    bits = np.concatenate([np.packbits(mask, bitorder="little") for mask in masks(view, byte)])
    words = np.append(bits, np.zeros(8 - len(bits) % 8, np.uint8)).view("<u8")
    totals = np.cumsum(np.bitwise_count(words), dtype=np.intp)
    return lambda at: totals[at >> 6] - np.bitwise_count(words[at >> 6] >> (at & 63).astype(np.uint64))


def is_utf8(encoding: str | None) -> bool:
    return codecs.lookup(encoding or "utf-8").name in ("utf-8", "utf-8-sig")


def decode(data: bytes, name: str, first_line: int = 1, final: bool = True) -> str:
    try:
        return codecs.utf_8_decode(data, "strict", final)[0]
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise DataError(f"{name}:{line}: {_NOT_UTF8}") from None


def encoding_fault(record: bytes) -> str | None:
    try:
        record.decode()
    except UnicodeDecodeError:
        return _NOT_UTF8
    return None


def cut(data: bytes, ends: NDArray[Any]) -> Any:
    """The records that end at these offsets, as an Arrow array over the same bytes."""
    offsets = np.concatenate([[0], ends]).astype(np.int64, copy=False)
    return pa.Array.from_buffers(pa.large_binary(), len(ends), [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def joined(records: Any) -> Any:
    """The bytes of the records, end to end, without a copy."""
    if not len(records):
        return pa.py_buffer(b"")
    offsets = np.frombuffer(records.buffers()[1], np.int64)[records.offset :]
    return records.buffers()[2][int(offsets[0]) : int(offsets[len(records)])]


def starts(records: Any) -> NDArray[np.int64]:
    """Where each record begins in `joined`."""
    offsets = np.frombuffer(records.buffers()[1], np.int64)[records.offset :][: len(records)]
    return offsets - offsets[:1]


def as_lines(records: Any) -> pl.Series:
    return arrow.unconverted(records.view(pa.large_string()))


def concatenated(lines: pl.Series) -> Any:
    return joined(_contiguous(lines))


def _contiguous(lines: pl.Series) -> Any:
    return lines.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


def are_utf8(records: Any) -> bool:
    if np.frombuffer(joined(records), np.uint8).max(initial=0) < 0x80:
        return True
    try:
        records.view(pa.large_string()).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def not_blank(records: Any, spaces: bytes) -> NDArray[np.intp] | None:
    """The positions of the records that hold more than `spaces`, or None if all do."""
    view, firsts = np.frombuffer(joined(records), np.uint8), starts(records)
    is_text = np.ones(256, np.bool_)
    is_text[list(spaces)] = False
    if is_text[view[firsts]].all():
        return None
    filled = np.logical_or.reduceat(is_text[view], firsts)
    return None if filled.all() else np.flatnonzero(filled)
