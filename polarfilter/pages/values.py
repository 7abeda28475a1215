"""Values as Parquet's PLAIN encoding stores them. Those of one size and byte arrays answer the same calls."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from polarfilter.kernels.compiler import compiled
from polarfilter.pages import kernels
from polarfilter.pages.kernels import PADDING, Bytes, Ints, Longs
from polarfilter.pages.schema import Leaf
from polarfilter.pages.spec import Type

type Values = Fixed | ByteArrays

_CUT_SHORT = "a page holds fewer values than it should"
_SEED = np.uint64(int.from_bytes(os.urandom(8)))  # so that no file can be made of texts whose hashes collide


class Section(NamedTuple):
    """Where some encoded numbers or values lie among decompressed pages, and how many they are."""

    start: int
    end: int
    length: int
    bit_width: int = 0


class Bounds(NamedTuple):
    least: bytes
    greatest: bytes


def padded(size: int) -> Bytes:
    """Room for bytes. Arrow's pool reuses its memory, whereas NumPy would ask the system for each large array."""
    return np.frombuffer(pa.allocate_buffer(size + PADDING), np.uint8)


def ints(count: int) -> Ints:
    return np.frombuffer(pa.allocate_buffer(4 * count), np.int32)


def longs(count: int) -> Longs:
    return ints(2 * count).view(np.int64)


@dataclass
class Fixed:
    """Values of one size."""

    array: NDArray[np.void]

    @classmethod
    def read(cls, leaf: Leaf, data: Bytes, sections: Sequence[Section]) -> Self:
        parts = [data[:0]]
        for start, end, count, _ in sections:
            if count * leaf.width > end - start:
                raise ValueError(_CUT_SHORT)
            parts.append(data[start : start + count * leaf.width])
        return cls(np.concatenate(parts).view(f"V{leaf.width}"))

    def __len__(self) -> int:
        return len(self.array)

    @property
    def nbytes(self) -> int:
        return self.array.nbytes

    def size(self, picks: Ints) -> int:
        return len(picks) * self.array.itemsize

    def plain(self, picks: Ints) -> Bytes:
        return self.array.take(picks).view(np.uint8)

    def take(self, picks: Ints) -> Self:
        return type(self)(self.array.take(picks))

    def distinct(self) -> tuple[Self, Ints]:
        """Each value once, and the place of every value among those."""
        width = self.array.itemsize
        starts, places = _distinct(joined([self.array.view(np.uint8)]), np.arange(0, self.nbytes, width), width)
        return type(self)(self.array.take(starts // width)), places

    def buffers(self) -> list[Ints]:
        """As Arrow holds the values."""
        return [self.array.view(np.int32)]

    def bounds(self, picks: Ints, order: str) -> Bounds | None:
        """None if a NaN is among them: some readers rank it above every number, and would skip it wrongly."""
        values = self.array.take(picks)
        if order in ("bytes", "decimal"):
            keys = values.view(np.uint8).copy()
            if order == "decimal":
                keys[:: values.itemsize] ^= 128  # Two's complement sorts as bytes once its sign is flipped.
            texts = keys.view(f"S{values.itemsize}")
            return Bounds(values[texts.argmin()].tobytes(), values[texts.argmax()].tobytes())
        numbers = values.view(order)
        bounds = np.array([numbers.min(), numbers.max()])
        if np.isnan(bounds).any():
            return None
        if order.startswith("f"):
            bounds = np.where(bounds == 0, np.array([-0.0, 0.0], order), bounds)
        return Bounds(bounds[0].tobytes(), bounds[1].tobytes())


@dataclass
class ByteArrays:
    """Texts or binary values. Each begins at one of `starts`, with its length in four bytes."""

    data: Bytes
    starts: Longs

    @classmethod
    def read(cls, leaf: Leaf, data: Bytes, sections: Sequence[Section]) -> Self:
        if any(4 * count > end - start for start, end, count, _ in sections):
            raise ValueError(_CUT_SHORT)
        starts = longs(sum(section.length for section in sections))
        done = 0
        for start, end, count, _ in sections:
            own_starts = starts[done : done + count]
            own_end = compiled(kernels.locate)(data, start, end, own_starts)
            if own_end > end:
                raise ValueError(_CUT_SHORT)
            if leaf.is_text and data[start:own_end].max(initial=0) > 127:
                _check_utf8(data, own_starts, own_end)
            done += count
        return cls(data, starts)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def size(self, picks: Ints) -> int:
        return compiled(kernels.measure)(self.data, self.starts, picks)

    def plain(self, picks: Ints) -> Bytes:
        gathered = padded(self.size(picks))
        compiled(kernels.gather)(self.data, self.starts, picks, gathered)
        return gathered[:-PADDING]

    def take(self, picks: Ints) -> Self:
        return type(self)(self.data, self.starts.take(picks))

    def distinct(self) -> tuple[Self, Ints]:
        """Each value once, and the place of every value among those."""
        starts, places = _distinct(self.data, self.starts, 0)
        return type(self)(self.data, starts), places

    def buffers(self) -> list[Ints]:
        """As Arrow holds the values: a view of each, and the bytes that views refer to."""
        views = ints(4 * len(self))
        compiled(kernels.view)(self.data, self.starts, views.view(np.uint64))
        return [views, self.data[: len(self.data) & ~3].view(np.int32)]

    def bounds(self, picks: Ints, order: str) -> Bounds | None:
        if order != "bytes":
            return None
        return Bounds(*map(self._value_at, compiled(kernels.extremes)(self.data, self.starts, picks)))

    def _value_at(self, start: int) -> bytes:
        length = int.from_bytes(self.data[start : start + 4].tobytes(), "little")
        return self.data[start + 4 : start + 4 + length].tobytes()


def read(leaf: Leaf, data: Bytes, sections: Sequence[Section]) -> Values:
    """The values in PLAIN sections of `data`. ValueError if they are damaged."""
    return (ByteArrays if leaf.type == Type.BYTE_ARRAY else Fixed).read(leaf, data, sections)


def joined(parts: Sequence[Bytes]) -> Bytes:
    return np.concatenate([*parts, np.zeros(PADDING, np.uint8)])


def _distinct(data: Bytes, starts: Longs, width: int) -> tuple[Longs, Ints]:
    slots, places, distinct = ints(2 << len(starts).bit_length()), ints(len(starts)), longs(len(starts))
    count = compiled(kernels.deduplicate)(data, starts, width, _SEED, slots, places, distinct)
    return distinct[:count], places


def _check_utf8(data: Bytes, starts: Longs, end: int) -> None:
    """Arrow is shown each length as a null, and each text as a string."""
    offsets = np.append(np.column_stack([starts, starts + 4]), end)
    validity = b"\xaa" * (len(starts) // 4 + 1)
    buffers = [pa.py_buffer(part) for part in (validity, offsets, data)]
    try:
        pa.Array.from_buffers(pa.large_string(), 2 * len(starts), buffers).validate(full=True)
    except pa.ArrowInvalid:
        raise ValueError("a text is not valid UTF-8") from None
