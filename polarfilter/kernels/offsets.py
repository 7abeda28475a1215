"""Finds bytes in a block of text, and makes Arrow's views of what lies between them."""

import numpy as np
from numpy import uint64 as U
from numpy.typing import NDArray

from polarfilter.kernels.compiler import compiled

type Bytes = NDArray[np.uint8]
type Offsets = NDArray[np.int64]

_STRETCH = 4096


def _word(data: Bytes, at: int) -> U:
    """Eight bytes, lowest first. LLVM makes one instruction of this."""
    word = U(0)
    for byte in range(8):
        word |= U(data[U(at) + U(byte)]) << U(8 * byte)
    return word


def find(data: Bytes, one: int, two: int, three: int, offsets: Offsets) -> int:
    """List where any of three bytes occurs, and return how often. -1 unless `offsets` has 64 places to spare."""
    flags, done = np.zeros(_STRETCH + 64, np.uint8), 0
    for start in range(0, len(data), _STRETCH):
        size = min(_STRETCH, len(data) - start)
        for at in range(size):
            byte = data[U(start + at)]
            flags[at] = (byte == np.uint8(one)) | (byte == np.uint8(two)) | (byte == np.uint8(three))
        flags[size : size + 64] = 0
        for at in range(0, size, 64):
            if done + 64 > len(offsets):
                return -1
            bits = U(0)
            for step in range(8):  # The product has a bit for each of eight flags in its highest byte.
                bits |= _word(flags, at + 8 * step) * U(0x0102040810204080) >> U(56) << U(8 * step)
            ones = _ones(bits)
            # A branch for each bit would be guessed wrong. What is written past the last is overwritten later.
            for first in range(0, max(ones, 1), 8):
                for step in range(8):
                    offsets[U(done + first + step)] = start + at + _ones(~bits & bits - U(1))
                    bits &= bits - U(1)
            done += ones
    return done


def _ones(bits: U) -> int:
    """LLVM makes one instruction of this."""
    ones = 0
    while bits:
        bits, ones = bits & bits - U(1), ones + 1
    return ones


def _head(data: Bytes, at: int, length: int) -> U:
    """Up to eight bytes, of at least eight in all."""
    within = min(at, len(data) - 8)
    word = _word(data, within) >> U(8 * (at - within) & 63)
    return word if length >= 8 else word & (U(1) << U(8 * max(length, 0))) - U(1)


def view(data: Bytes, starts: Offsets, ends: Offsets, views: NDArray[U]) -> None:
    """Arrow's view of each text: its length, and then either itself, or its first four bytes and its place."""
    for at in range(len(starts)):
        start, length = starts[at], ends[at] - starts[at]
        views[2 * at] = U(length) | _head(data, start, length) << U(32)
        views[2 * at + 1] = U(start) << U(32) if length > 12 else _head(data, start + 4, length - 4)


def warm_up() -> None:
    data, offsets = np.frombuffer(bytes(8), np.uint8), np.zeros(128, np.int64)
    compiled(find)(data, 0, 0, 0, offsets)
    compiled(view)(data, offsets, offsets, np.zeros(256, U))
