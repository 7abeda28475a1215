"""Rules out pairs of texts that share too few characters to reach a fuzzy threshold.

A signature has two bits for each of 32 classes of character: seen once, and seen twice. A bit that one text has
and the other lacks is a character that cannot be matched.
"""

from typing import NamedTuple

import numpy as np

from polarfilter.kernels.strings import Array, Strings

LONGEST = 127

_UNUSUAL, _SPACE = 1 << 32, 1 << 33
# A character has the class of its first byte; the bytes that continue it have none.
_BITS = np.array(
    [(byte >> 6 != 2) << byte % 32 | _UNUSUAL * (not 32 <= byte <= 126) | _SPACE * (byte == 32) for byte in range(256)]
)


class Signed(NamedTuple):
    signatures: Array
    lengths: Array  # in characters
    initials: Array
    plain: Array  # printable ASCII with single inner spaces, which normalising only upper-cases


def _count(bits: np.uint64) -> int:
    # LLVM recognises this idiom, and emits the processor's own population count.
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56)))


def sign(texts: Strings) -> Signed:
    """Signatures, in which the two cases of an ASCII letter share a class."""
    data, starts, sizes = texts
    rows = len(starts)
    signatures, lengths = np.empty(rows, np.uint64), sizes.copy()
    initials, plain = np.empty(rows, np.uint8), np.empty(rows, np.bool_)
    for row in range(rows):
        start, size = starts[row], sizes[row]
        once = twice = spaces = 0
        previous = _SPACE
        # Whole runs of 8 bytes, with those past the end masked out, spare most mispredicted branches.
        for run in range(0, max(size, 16), 8):
            for at in range(8):
                bits = _BITS[data[np.uint64(start + run + at)]] & (run + at - size) >> 63
                twice |= once & bits
                once |= bits
                spaces |= previous & bits
                previous = bits
        if once & _UNUSUAL:
            for at in range(start, start + size):
                lengths[row] -= data[at] >> 6 == 2
        signatures[row] = np.uint64(twice << 32 | once & 0xFFFFFFFF)
        initials[row] = data[np.uint64(start)] & 31
        plain[row] = (once & _UNUSUAL | spaces & _SPACE == 0) & (data[np.uint64(start + max(size - 1, 0))] != 32)
    return Signed(signatures, lengths, initials, plain)


def candidates(texts: Signed, entries: Signed, groups: Array, least: Array, most: int) -> tuple[Array, Array, Array]:
    """The rows and entries of the pairs that might match, and the rows that have more than `most` such entries.

    Entries are sorted by length, and `groups` gives where each length starts. `least[same initial, a, b]` is how
    many characters texts of lengths a and b must share.
    """
    rows = np.empty(len(texts.lengths) * (most + 1), np.int32)
    partners = np.empty_like(rows)
    crowded = np.zeros(len(texts.lengths), np.bool_)
    signatures, initials = entries.signatures, entries.initials
    weights = np.array([_count(signature) for signature in signatures])
    pairs = 0
    for row, length in enumerate(texts.lengths):
        signature, first = texts.signatures[row], pairs
        weight = _count(signature)
        crowded[row] = length > LONGEST
        for group in range(len(groups) - 1):
            low, high = groups[group], groups[group + 1]
            other = entries.lengths[low]
            if crowded[row] or least[1, length, other] > min(length, other):
                continue
            # Nearly always no entry comes close, and this loop, which vectorises, is the only one to run.
            closest = 0
            for entry in range(np.uint64(low), np.uint64(high)):
                closest = max(closest, _count(signature & signatures[entry]))
            if length - weight + closest < least[1, length, other]:
                continue
            for entry in range(low, high):
                shared = _count(signature & signatures[entry]) + min(length - weight, other - weights[entry])
                if shared >= least[int(texts.initials[row] == initials[entry]), length, other]:
                    rows[pairs], partners[pairs] = row, entry
                    pairs += 1
                    if pairs - first > most:
                        pairs, crowded[row] = first, True
                        break
    return rows[:pairs], partners[:pairs], crowded
