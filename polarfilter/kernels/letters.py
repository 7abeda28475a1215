"""Rules out pairs of texts that share too few characters to reach a fuzzy threshold.

A character's class is the low five bits of its first byte, so the two cases of an ASCII letter share one. A signature
has two bits for each class but 0: seen once, and seen twice. A bit that one text has and the other lacks is a
character that cannot be matched.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy import uint32, uint64

from polarfilter.kernels.compiler import compiled
from polarfilter.kernels.strings import BLOCK, LONGEST_HEAD, Array, Strings, heads, utf8

LONGEST = LONGEST_HEAD
# How a text is read: whole; whole, with its accents composed; as its words with one space between them; or as words of
# only letters and digits.
AS_WRITTEN, COMPOSED, WORDS, NORMALIZED = range(4)
# What became of a row: its candidates are listed; it is too long or has too many; or that reading takes Unicode.
BOUNDED, UNBOUNDED, UNREAD = range(3)
_FEW = 8
_ONES, _TOPS = uint64(0x0101010101010101), uint64(0x8080808080808080)


class Signatures(NamedTuple):
    """What the bound knows of each of some texts."""

    bits: Array
    lengths: Array  # in characters; above LONGEST where a text has no signature
    initials: Array
    unread: Array


def _count(bits: uint64) -> int:
    # LLVM recognises this idiom, and emits the processor's own population count.
    bits -= (bits >> uint64(1)) & uint64(0x5555555555555555)
    bits = (bits & uint64(0x3333333333333333)) + ((bits >> uint64(2)) & uint64(0x3333333333333333))
    bits = (bits + (bits >> uint64(4))) & uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((bits * _ONES) >> uint64(56)))


def _one(seen: tuple[uint32, uint32], byte: uint32) -> tuple[uint32, uint32]:
    # Numba's operators would widen these to 64 bits, and NumPy's functions do not.
    bit = np.left_shift(uint32(1), np.bitwise_and(byte, uint32(31)))
    return np.bitwise_or(seen[0], bit), np.bitwise_or(seen[1], np.bitwise_and(seen[0], bit))


def _four(seen: tuple[uint32, uint32], half: uint32) -> tuple[uint32, uint32]:
    # Spelled out, because a loop here would keep the one over rows from vectorising.
    seen = _one(_one(seen, half), np.right_shift(half, uint32(8)))
    return _one(_one(seen, np.right_shift(half, uint32(16))), np.right_shift(half, uint32(24)))


def _above(word: uint64, limit: int) -> uint64:
    """The top bit of each ASCII byte that is above a limit."""
    return word + _ONES * uint64(127 - limit) & _TOPS


def _word_bytes(word: uint64, reading: int) -> uint64:
    """The top bit of each ASCII byte that belongs to a word."""
    lower = word | _ONES * uint64(32)
    alphanumeric = _above(word, 47) & ~_above(word, 57) | _above(lower, 96) & ~_above(lower, 122)
    return alphanumeric if reading == NORMALIZED else _above(word, 32)


def _keep_words(words: Array, reading: int, lengths: Array, unread: Array) -> None:
    """Blank what lies between words, and count it as one space. Only printable ASCII that starts a word is read."""
    rows = len(lengths)
    counts, previous, odd = np.zeros(rows, uint64), np.zeros(rows, uint64), np.zeros(rows, uint64)
    for at in range(len(words)):
        line = words[at]
        for row in range(rows):
            word = line[row]
            inside = _word_bytes(word, reading)
            initials = inside & ~(inside << uint64(8) | previous[row])
            counts[row] += (inside >> uint64(7)) + (initials >> uint64(7))
            odd[row] |= word & _TOPS | _above(word, 31) ^ _TOPS
            previous[row] = inside >> uint64(56)
            line[row] = word & inside - (inside >> uint64(7))
    for row in range(rows):
        lengths[row] = max(np.int64(counts[row] * _ONES >> uint64(56)) - 1, 0)
        unread[row] = (odd[row] != 0) | (words[0, row] & uint64(255) == 0)


def _drop_continuations(line: Array, reading: int, lengths: Array, unread: Array) -> None:
    """Only the first byte of a character counts. Composing changes nothing below U+0300, whose first byte is 0xCC."""
    combined = uint64(0)
    for row in range(len(line)):
        combined |= line[row]
    for row in range(len(line) if combined & _TOPS else 0):
        word = line[row]
        continuing = word & ~(word << uint64(1)) & _TOPS
        lengths[row] -= _count(continuing)
        unread[row] |= (reading == COMPOSED) & (word & _above(word & ~_TOPS, 0xCB - 128) != 0)
        line[row] = word & ~((continuing << uint64(1)) - (continuing >> uint64(7)))


def sign(data: Array, starts: Array, sizes: Array, reading: int) -> Signatures:
    rows, longest = len(sizes), 1
    for row in range(rows):
        longest = max(longest, sizes[row])
    words = heads(data, starts, sizes, (min(longest, LONGEST) + 7) // 8, 32)  # 32 is a space, of class 0.
    lengths, unread = sizes.copy(), np.zeros(rows, np.bool_)
    if reading >= WORDS:
        _keep_words(words, reading, lengths, unread)
    # Each half of a word is counted on its own, since vectors hold twice as many of those.
    once, twice = np.zeros(2 * rows, uint32), np.zeros(2 * rows, uint32)
    for at in range(len(words)):
        _drop_continuations(words[at], reading, lengths, unread)
        halves = words[at].view(uint32)
        for half in range(2 * rows):
            once[half], twice[half] = _four((once[half], twice[half]), halves[half])
    bits, initials = np.empty(rows, uint64), np.empty(rows, np.uint8)
    onces, twices = once.view(uint64), twice.view(uint64)
    for row in range(rows):
        seen, again = onces[row], twices[row]
        repeated = (again | again >> uint64(32) | seen & seen >> uint64(32)) << uint64(32)
        bits[row] = (repeated | (seen | seen >> uint64(32)) & uint64(0xFFFFFFFF)) & ~uint64(1 << 32 | 1)
        initials[row] = words[0, row] & uint64(31)
        lengths[row] = lengths[row] if sizes[row] <= LONGEST else LONGEST + 1
    return Signatures(bits, lengths, initials, unread)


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


class Index(NamedTuple):
    """A list's signatures, arranged for one threshold. Its entries are sorted by length."""

    entries: Signatures
    least: Array  # [same initial, a, b]: how many characters texts of lengths a and b must share
    windows: Array  # [a]: the first entry of a feasible length, the end of those, and how many bits one may lack
    lacking: Array  # [block of 64 entries, signature bit]: which of the entries lack that bit


def index_of(entries: Signatures, least: Array) -> Index:
    windows = np.zeros((LONGEST + 1, 3), np.int64)
    for length, needs in enumerate(least[1][:, entries.lengths]):
        if len(feasible := np.flatnonzero(needs <= np.minimum(length, entries.lengths))):
            windows[length] = feasible[0], feasible[-1] + 1, length - needs[feasible].min()
    padded = np.pad(entries.bits | uint64(1), (0, -len(entries.bits) % 64)).reshape(-1, 1, 64)
    lacking = np.packbits(padded >> np.arange(64, dtype=uint64)[:, None] & uint64(1) == 0, axis=2, bitorder="little")
    return Index(entries, least, windows, lacking.view(uint64).reshape(-1, 64))


def _lowest(bits: uint64) -> int:
    return _count(~bits & (bits - uint64(1)))


def _list_bits(signature: uint64, places: Array) -> int:
    """Write the places of a signature's bits in pairs, and count the pairs. No entry lacks bit 0, which fills up."""
    pairs = (_count(signature) + 1) // 2
    for pair in range(pairs):
        for side in range(2):
            places[pair, side], signature = _lowest(signature) & 63, signature & (signature - uint64(1))
    return pairs


def _near_entries(places: Array, pairs: int, lacking: Array, block: int, spare: int) -> uint64:
    """Which of 64 entries lack at most `spare` of some bits: 64 three-bit counters run side by side."""
    ones, twos, fours = uint64((spare & 1) - 1), uint64((spare >> 1 & 1) - 1), uint64((spare >> 2 & 1) - 1)
    overflowed = uint64(0)
    for pair in range(pairs):
        first, second = lacking[uint64(block), places[pair, 0]], lacking[uint64(block), places[pair, 1]]
        ones, carry = ones ^ first ^ second, first & second | ones & (first ^ second)
        twos, carry = twos ^ carry, twos & carry
        fours, overflowed = fours ^ carry, overflowed | fours & carry
    return ~overflowed


def _shared(signature: uint64, length: int, theirs: uint64, their_length: int) -> int:
    """The most characters that two texts can have in common."""
    return _count(signature & theirs) + min(length - _count(signature), their_length - _count(theirs))


def _may_match(texts: Signatures, index: Index) -> Array:
    """The rows worth a closer look. Against a few entries, trying every pair costs less than branching on each."""
    signatures, lengths, initials, _ = texts
    entries = index.entries
    if len(entries.lengths) > _FEW:
        return np.ones(len(lengths), np.bool_)
    possible, needed = np.zeros(len(lengths), np.bool_), np.empty_like(lengths)
    for entry in range(len(entries.lengths)):
        theirs, other, initial = entries.bits[entry], entries.lengths[entry], entries.initials[entry]
        least = index.least[:, :, other].copy()
        for row in range(len(lengths)):  # A look-up would keep the next loop from vectorising.
            needed[row] = least[uint64(initials[row] == initial), uint64(min(lengths[row], LONGEST))]
        for row in range(len(lengths)):
            possible[row] |= _shared(signatures[row], lengths[row], theirs, other) >= needed[row]
    return possible


def candidates(texts: Strings, index: Index, most: int, reading: int) -> tuple[Array, Array, Array]:
    """The rows and entries of the pairs that might match, and what became of each row. A row may have `most` pairs."""
    (their_signatures, their_lengths, their_initials, _), least, windows, lacking = index
    rows = np.empty(len(texts.starts) * (most + 1), np.int32)
    partners, outcomes, pairs = np.empty_like(rows), np.empty(len(texts.starts), np.uint8), 0
    places = np.empty((32, 2), np.uint8)
    for first in range(0, len(outcomes), BLOCK):
        signed = sign(texts.data, texts.starts[first : first + BLOCK], texts.lengths[first : first + BLOCK], reading)
        signatures, lengths, initials, unread = signed
        here, possible = outcomes[first : first + BLOCK], _may_match(signed, index)
        for at in range(len(here)):
            here[at] = UNREAD if unread[at] else UNBOUNDED if lengths[at] > LONGEST else BOUNDED
            possible[at] &= here[at] == BOUNDED
        for row in np.flatnonzero(possible):
            signature, length, before = signatures[row], lengths[row], pairs
            start, end, spare = windows[uint64(length), 0], windows[uint64(length), 1], windows[uint64(length), 2]
            listed = _list_bits(signature, places)
            for block in range(start >> 6, (end + 63) >> 6):
                left = ~uint64(0) >> uint64(max(64 * block + 64 - end, 0))
                if spare <= 7 and len(their_lengths) > _FEW:
                    left &= _near_entries(places, listed, lacking, block, spare)
                while left and pairs - before <= most:
                    entry, left = uint64(64 * block + _lowest(left)), left & (left - uint64(1))
                    other, same = their_lengths[entry], initials[row] == their_initials[entry]
                    needed = least[uint64(same), uint64(length), uint64(other)]
                    if _shared(signature, length, their_signatures[entry], other) >= needed:
                        rows[pairs], partners[pairs] = first + row, entry
                        pairs += 1
            if pairs - before > most:
                here[row], pairs = UNBOUNDED, before
    return rows[:pairs], partners[:pairs], outcomes


def warm_up() -> None:
    texts = utf8(pl.Series(["a"]))
    index = index_of(compiled(sign)(*texts, AS_WRITTEN), np.zeros((2, LONGEST + 1, 2), np.int64))
    compiled(candidates)(texts, index, 1, AS_WRITTEN)
    compiled(unaccented)(*texts, np.zeros(2048, np.uint8))
