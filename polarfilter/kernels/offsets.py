"""Finds bytes in a block of text, and makes Arrow's views of what lies between them."""

import numpy as np
from numpy import uint64 as U
from numpy.typing import NDArray

from polarfilter.kernels.compiler import compiled
from polarfilter.kernels.words import Bytes, count_ones, load, string_view, trailing_zeros

type Offsets = NDArray[np.int64]

_STRETCH = 4096
FLAGS = _STRETCH + 64


def find(data: Bytes, one: int, two: int, three: int, flags: Bytes, offsets: Offsets) -> int:
    """List where any of three bytes occurs, and return how often. -1 unless `offsets` has 64 places to spare.

    `flags` is scratch space, of FLAGS bytes.
    """
    done = 0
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
                bits |= load(flags, at + 8 * step) * U(0x0102040810204080) >> U(56) << U(8 * step)
            ones = count_ones(bits)
            # A branch for each bit would be guessed wrong. What is written past the last is overwritten later.
            for first in range(0, max(ones, 1), 8):
                for step in range(8):
                    offsets[U(done + first + step)] = start + at + trailing_zeros(bits)
                    bits &= bits - U(1)
            done += ones
    return done


def view(data: Bytes, starts: Offsets, ends: Offsets, views: NDArray[U]) -> None:
    for at in range(len(starts)):
        views[2 * at], views[2 * at + 1] = string_view(data, starts[at], ends[at] - starts[at])


def warm_up() -> None:
    data, offsets = np.frombuffer(bytes(8), np.uint8), np.zeros(128, np.int64)
    compiled(find)(data, 0, 0, 0, np.empty(FLAGS, np.uint8), offsets)
    compiled(view)(data, offsets, offsets, np.zeros(256, U))
