"""Rules out pairs of texts that share too few characters to reach a fuzzy threshold.

A character's class is the low five bits of its first byte, so the two cases of an ASCII letter share one. A signature
has two bits for each class but 0: seen once, and seen twice. A bit that one text has and the other lacks is a
character that cannot be matched.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint32, uint64

from polarfilter.kernels.strings import BLOCK, LONGEST_HEAD, Array, Strings, heads

LONGEST = LONGEST_HEAD
SIFTED, CROWDED, NOT_PLAIN = range(3)
_ONES, _TOPS = uint64(0x0101010101010101), uint64(0x8080808080808080)


class Signed(NamedTuple):
    signatures: Array
    lengths: Array  # in characters; above LONGEST where a text has no signature
    initials: Array
    plain: Array  # surely printable ASCII with single inner spaces, which normalising only upper-cases


def _count(bits: uint64) -> int:
    # LLVM recognises this idiom, and emits the processor's own population count.
    bits -= (bits >> uint64(1)) & uint64(0x5555555555555555)
    bits = (bits & uint64(0x3333333333333333)) + ((bits >> uint64(2)) & uint64(0x3333333333333333))
    bits = (bits + (bits >> uint64(4))) & uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((bits * _ONES) >> uint64(56)))


def _one(seen: tuple[uint32, uint32], byte: uint32) -> tuple[uint32, uint32]:
    bit = uint32(uint32(1) << uint32(byte & uint32(31)))
    return uint32(seen[0] | bit), uint32(seen[1] | seen[0] & bit)


def _four(seen: tuple[uint32, uint32], half: uint32) -> tuple[uint32, uint32]:
    # Spelled out, because a loop here would keep the one over rows from vectorising.
    return _one(_one(_one(_one(seen, half), half >> uint32(8)), half >> uint32(16)), half >> uint32(24))


def _above(word: uint64, limit: int) -> uint64:
    """The top bit of each ASCII byte that is above a limit."""
    return word + _ONES * uint64(127 - limit) & _TOPS


def sign(data: Array, starts: Array, sizes: Array) -> Signed:
    rows, longest = len(sizes), 1
    for size in sizes:
        longest = max(longest, size)
    words = heads(data, starts, sizes, (min(longest, LONGEST) + 7) // 8, 64)  # 64 is @, of class 0.
    once, twice, lengths = np.zeros(rows, uint32), np.zeros(rows, uint32), sizes.copy()
    odd, after_space = np.zeros(rows, uint64), np.full(rows, 0x80, uint64)
    for at in range(len(words)):
        line = words[at]
        for row in range(rows):
            word = line[row]
            spaces, classless = (
                _above(word ^ _ONES * uint64(32), 0) ^ _TOPS,
                _above(word & _ONES * uint64(31), 0) ^ _TOPS,
            )
            unprintable = word & _TOPS | _above(word, 126) | _above(word, 31) ^ _TOPS
            odd[row] |= unprintable | (spaces << uint64(8) | after_space[row]) & classless
            after_space[row] = spaces >> uint64(56)
        for row in range(rows):
            continuing = line[row] & ~(line[row] << uint64(1)) & _TOPS
            lengths[row] -= _count(continuing)
            word = line[row] & ~((continuing << uint64(1)) - (continuing >> uint64(7)))
            once[row], twice[row] = _four(_four((once[row], twice[row]), uint32(word)), uint32(word >> uint64(32)))
    signatures, initials, plain = np.empty(rows, uint64), np.empty(rows, np.uint8), np.empty(rows, np.bool_)
    for row in range(rows):
        signatures[row] = (uint64(twice[row]) << uint64(32) | uint64(once[row])) & ~uint64(1 << 32 | 1)
        initials[row], plain[row] = words[0, row] & uint64(31), odd[row] | after_space[row] == 0
        lengths[row] = lengths[row] if sizes[row] <= LONGEST else LONGEST + 1
    return Signed(signatures, lengths, initials, plain)


def unaccented(data: Array, starts: Array, sizes: Array, bases: Array) -> Strings:
    """The texts with each two-byte character replaced by its ASCII letter in `bases`, where it has one."""
    written, lengths = np.zeros(sizes.sum() + LONGEST_HEAD, np.uint8), np.empty_like(sizes)
    places, to = np.empty_like(starts), 0
    for row in range(len(starts)):
        at, places[row] = starts[row], to
        while at < starts[row] + sizes[row]:
            byte = data[uint64(at)]
            base = bases[uint64((byte & 31) << 6 | data[uint64(at + 1)] & 63)] if byte >> 5 == 6 else 0
            written[uint64(to)] = base if base else byte
            at, to = at + (2 if base else 1), to + 1
        lengths[row] = to - places[row]
    return Strings(written, places, lengths)


class Sieve(NamedTuple):
    """A list's signatures, arranged for one threshold. Its entries are sorted by length."""

    entries: Signed
    least: Array  # [same initial, a, b]: how many characters texts of lengths a and b must share
    windows: Array  # [a]: the first entry of a feasible length, the end of those, and how many bits one may lack
    lacking: Array  # [block of 64 entries, signature bit]: which of the entries lack that bit


def sieve(entries: Signed, least: Array) -> Sieve:
    windows = np.zeros((LONGEST + 1, 3), np.int64)
    for length, needs in enumerate(least[1][:, entries.lengths]):
        if len(feasible := np.flatnonzero(needs <= np.minimum(length, entries.lengths))):
            windows[length] = feasible[0], feasible[-1] + 1, length - needs[feasible].min()
    padded = np.pad(entries.signatures, (0, -len(entries.signatures) % 64)).reshape(-1, 1, 64)
    lacking = np.packbits(padded >> np.arange(64, dtype=uint64)[:, None] & uint64(1) == 0, axis=2, bitorder="little")
    return Sieve(entries, least, windows, lacking.view(uint64).reshape(-1, 64))


def _lowest(bits: uint64) -> int:
    return _count(~bits & (bits - uint64(1)))


def _survivors(signature: uint64, lacking: Array, block: int, spare: int) -> uint64:
    """Which of 64 entries lack at most `spare` of a signature's bits: 64 three-bit counters run side by side."""
    ones, twos, fours = uint64((spare & 1) - 1), uint64((spare >> 1 & 1) - 1), uint64((spare >> 2 & 1) - 1)
    overflowed = uint64(0)
    while signature:
        carry = lacking[uint64(block), uint64(_lowest(signature))]
        ones, carry = ones ^ carry, ones & carry
        twos, carry = twos ^ carry, twos & carry
        fours, overflowed = fours ^ carry, overflowed | fours & carry
        signature &= signature - uint64(1)
    return ~overflowed


def candidates(texts: Strings, listed: Sieve, most: int, only_plain: bool) -> tuple[Array, Array, Array]:
    """The rows and entries of the pairs that might match, and for each row whether it was SIFTED.

    It is CROWDED instead if it has more than `most` such entries, or with `only_plain`, may be NOT_PLAIN.
    """
    (their_signatures, their_lengths, their_initials, _), least, windows, lacking = listed
    rows = np.empty(len(texts.starts) * (most + 1), np.int32)
    partners, outcomes, pairs = np.empty_like(rows), np.empty(len(texts.starts), np.uint8), 0
    for first in range(0, len(outcomes), BLOCK):
        signatures, lengths, initials, plain = sign(
            texts.data, texts.starts[first : first + BLOCK], texts.lengths[first : first + BLOCK]
        )
        for row in range(len(lengths)):
            signature, length, before = signatures[row], min(lengths[row], LONGEST), pairs
            start, end, spare = windows[uint64(length), 0], windows[uint64(length), 1], windows[uint64(length), 2]
            for block in range(start >> 6, (end + 63) >> 6):
                left = ~uint64(0) >> uint64(max(64 * block + 64 - end, 0))
                if spare <= 7 and len(their_lengths) > 8:
                    left &= _survivors(signature, lacking, block, spare)
                while left and pairs - before <= most:
                    entry, left = uint64(64 * block + _lowest(left)), left & (left - uint64(1))
                    theirs, other = their_signatures[entry], their_lengths[entry]
                    shared = _count(signature & theirs) + min(length - _count(signature), other - _count(theirs))
                    if shared >= least[uint64(initials[row] == their_initials[entry]), uint64(length), uint64(other)]:
                        rows[pairs], partners[pairs] = first + row, entry
                        pairs += 1
            crowded = (pairs - before > most) | (lengths[row] > LONGEST)
            outcome = NOT_PLAIN if only_plain and not plain[row] else CROWDED if crowded else SIFTED
            outcomes[uint64(first + row)], pairs = outcome, pairs if outcome == SIFTED else before
    return rows[:pairs], partners[:pairs], outcomes
