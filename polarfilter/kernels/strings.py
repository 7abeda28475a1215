"""A column of text as plain arrays, for kernels to index."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from polarfilter.kernels.compiler import compiled
from polarfilter.unstable import string_views

Array = NDArray[Any]
LONGEST_HEAD = 128
BLOCK = 1024  # rows that a kernel takes at a time, so that its scratch arrays stay in the cache
_PADDING = np.zeros(LONGEST_HEAD, np.uint8)


class Strings(NamedTuple):
    """Text `i` is `data[starts[i] : starts[i] + lengths[i]]`."""

    data: Array
    starts: Array
    lengths: Array


def utf8(texts: pl.Series) -> Strings:
    """The bytes of texts that hold no null. They are padded, so that `heads` can read past the end of any."""
    array = string_views(texts.rechunk())
    _, views, *buffers = array.buffers()
    if sum(map(len, buffers)) > 256 * len(texts):
        # A slice still refers to the buffers of its whole column, so copying each text is cheaper.
        array = texts.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        offsets = np.frombuffer(array.buffers()[1], np.int64)[array.offset :][: len(texts) + 1]
        return Strings(
            np.concatenate([np.frombuffer(array.buffers()[2], np.uint8), _PADDING]),
            offsets[:-1].copy(),
            np.diff(offsets),
        )
    views = np.frombuffer(views, np.uint8)[16 * array.offset :][: 16 * len(texts)]
    parts = [views, *(np.frombuffer(buffer, np.uint8) for buffer in buffers)]
    bases = np.cumsum([len(part) for part in parts])
    data = np.concatenate([*parts, _PADDING], out=_pooled(int(bases[-1]) + len(_PADDING)))
    starts, lengths = _pooled(16 * len(texts)).view(np.int64).reshape(2, -1)
    compiled(locate)(data[: len(views)].view(np.uint32).reshape(-1, 4), bases, starts, lengths)
    return Strings(data, starts, lengths)


def _pooled(size: int) -> Array:
    """Bytes from Arrow's pool. NumPy's would go back to the system after each batch, and fault in again."""
    return np.frombuffer(pa.allocate_buffer(size), np.uint8)


def locate(views: Array, bases: Array, starts: Array, lengths: Array) -> None:
    """Read Arrow string views: a length, then either the text itself or its buffer and offset."""
    for row in range(len(starts)):
        length, buffer, offset = views[row, 0], views[row, 2], views[row, 3]
        outside = (12 - np.int64(length)) >> 63  # All ones or none: a branch here would be guessed wrong.
        elsewhere = bases[np.uint64(buffer & outside)] + offset
        starts[row], lengths[row] = elsewhere & outside | (16 * row + 4) & ~outside, length


def heads(data: Array, starts: Array, lengths: Array, count: int, filler: int) -> Array:
    """The first `count` 8-byte words of each text, filled up with a byte.

    Texts differ in length, so a loop over their bytes mispredicts. A loop over these words vectorises across rows.
    """
    words = np.empty((count, len(starts)), np.uint64)
    filled = np.uint64(filler) * np.uint64(0x0101010101010101)
    for at in range(count):
        line = words[at]
        for row in range(len(starts)):
            start, word = np.uint64(starts[row] + 8 * at), np.uint64(0)
            for byte in range(8):
                word |= np.uint64(data[start + np.uint64(byte)]) << np.uint64(8 * byte)
            line[row] = word
        for row in range(len(starts)):
            left = lengths[row] - 8 * at
            beyond = np.uint64(0) if left >= 8 else ~np.uint64(0) << np.uint64(8 * max(left, 0))
            line[row] = line[row] & ~beyond | filled & beyond
    return words


def code_points(texts: pl.Series) -> Strings:
    """The characters of texts that hold no null."""
    lengths = texts.str.len_chars().cast(pl.Int64).to_numpy(writable=True)
    data = np.frombuffer(texts.str.join("").item().encode("utf-32-le"), np.int32)
    return Strings(data, np.cumsum(lengths) - lengths, lengths)
