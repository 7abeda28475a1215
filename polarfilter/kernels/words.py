"""Bytes, eight at a time, for kernels to call. LLVM makes one instruction of most of these loops."""

import numpy as np
from numpy import uint64 as U
from numpy.typing import NDArray

type Bytes = NDArray[np.uint8]


def load(data: Bytes, at: int) -> U:
    """Eight bytes, lowest first. Positions are unsigned, which spares Numba its test for a negative index."""
    word = U(0)
    for byte in range(8):
        word |= U(data[U(at) + U(byte)]) << U(8 * byte)
    return word


def load_some(data: Bytes, at: int, count: int) -> U:
    """Up to eight bytes, even at the end of the data, which must have eight in all."""
    within = min(at, len(data) - 8)
    word = load(data, within) >> U(8 * (at - within) & 63)
    return word if count >= 8 else word & (U(1) << U(8 * max(count, 0))) - U(1)


def count_ones(bits: U) -> int:
    ones = 0
    while bits:
        bits, ones = bits & bits - U(1), ones + 1
    return ones


def trailing_zeros(bits: U) -> int:
    return count_ones(~bits & bits - U(1))


def string_view(data: Bytes, start: int, length: int) -> tuple[U, U]:
    """Arrow's view of a text: its length, and then either itself, or its first four bytes and its place."""
    rest = U(start) << U(32) if length > 12 else load_some(data, start + 4, length - 4)
    return U(length) | load_some(data, start, length) << U(32), rest
