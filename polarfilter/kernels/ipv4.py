"""Places IPv4 texts among the edges of a long table of ranges."""

import numpy as np

from polarfilter.kernels.strings import Array, Strings

NOT_IPV4 = -1
BUCKET_BITS = 14


def buckets(edges: Array) -> Array:
    """For each run of 2**14 addresses, how many edges lie before it."""
    return np.searchsorted(edges, np.arange(2 ** (32 - BUCKET_BITS) + 1) << BUCKET_BITS).astype(np.int32)


def _address(data: Array, start: int, length: int) -> int:
    # Written without branches on the bytes, as the widths of the parts cannot be predicted.
    address = part = digits = dots = 0
    bad = length < 7 or length > 15
    for at in range(start, start + min(length, 15)):
        digit = int(np.int64(data[np.uint64(at)])) - 48
        dot = digit == -2
        bad |= (dot & (digits == 0)) | ((not dot) & ((digit < 0) | (digit > 9) | ((digits == 1) & (part == 0))))
        address = (address << 8 | part) if dot else address
        part = 0 if dot else part * 10 + digit
        digits = 0 if dot else digits + 1
        dots += dot
        bad |= part > 255
    return NOT_IPV4 if bad or dots != 3 or digits == 0 else address << 8 | part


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
