"""Places IPv4 texts among the edges of a long table of ranges."""

import numpy as np

from polarfilter.kernels.strings import Array, Strings

NOT_IPV4 = -1
BUCKET_BITS = 14


def buckets(edges: Array) -> Array:
    """For each run of 2**14 addresses, how many edges lie before it."""
    return np.searchsorted(edges, np.arange(2 ** (32 - BUCKET_BITS) + 1) << BUCKET_BITS).astype(np.int32)


def _digit(data: Array, at: int) -> int:
    """A digit's value, or above 9 for any other byte."""
    return int(np.int64(data[np.uint64(at)])) - 48 & 255


def _address(data: Array, start: int, length: int) -> int:
    # Written without branches on the bytes, as the widths of the parts cannot be predicted.
    address, at, end, good = 0, start, start + length, True
    for part in range(4):
        first, second, third = _digit(data, at), _digit(data, at + 1), _digit(data, at + 2)
        two = (second <= 9) & (at + 1 < end)
        three = two & (third <= 9) & (at + 2 < end)
        number = first + two * (9 * first + second)
        number += three * (9 * number + third)
        at += 1 + two + three
        good &= (
            (first <= 9)
            & (number <= 255)
            & ((first > 0) | (not two))
            & (at == end if part == 3 else data[np.uint64(at)] == 46)
        )
        address, at = address << 8 | number, at + 1
    return address if good else NOT_IPV4


def segments(texts: Strings, edges: Array, before: Array) -> Array:
    """How many edges lie at or below each address, or NOT_IPV4."""
    data, starts, lengths = texts
    addresses = np.empty(len(starts), np.int64)
    for row in range(len(starts)):
        addresses[row] = _address(data, starts[row], lengths[row])
    # A second loop lets the processor overlap the cache misses of several rows.
    found = np.full(len(starts), NOT_IPV4, np.int32)
    for row, address in enumerate(addresses):
        if address != NOT_IPV4:
            low, high = before[address >> BUCKET_BITS], before[(address >> BUCKET_BITS) + 1]
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if edges[middle] <= address else (low, middle)
            found[row] = low
    return found
