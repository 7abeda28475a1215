"""The loops over single values.

Only `read_headers`, `unpack` and `locate` meet a file's bytes unchecked, and they test every bound. Every array of
bytes ends in PADDING spare ones, since bytes move in words.
"""

import numpy as np
from numpy import uint64 as U
from numpy.typing import NDArray

from polarfilter.kernels.compiler import compiled
from polarfilter.kernels.words import load, load_some, string_view
from polarfilter.pages.headers import FIELDS, read_headers, read_varint

type Bytes = NDArray[np.uint8]
type Ints = NDArray[np.int32]
type Longs = NDArray[np.int64]

PADDING = 32
_BLOCK = 64  # Where so many rows hold no null, they are copied together.
_UNSEEN = 2**31 - 1


def _store(data: Bytes, at: int, word: U) -> None:
    for byte in range(8):
        data[U(at) + U(byte)] = word >> U(8 * byte)


def _bits(data: Bytes, at: int, skipped: int) -> U:
    return load(data, at + (skipped >> 3)) >> U(skipped & 7)


def _length(data: Bytes, start: int) -> int:
    """The length that stands before a byte array."""
    return np.int64(load(data, start) & U(0xFFFFFFFF)).item()


def _unpack_groups(data: Bytes, at: int, width: int, groups: int, numbers: Ints, done: int) -> None:
    """Groups of eight start on a byte. Four numbers of up to 16 bits lie in one word."""
    mask, bits = U((1 << width) - 1), U(width)
    if width > 16:
        for step in range(8 * groups):
            numbers[U(done + step)] = _bits(data, at, step * width) & mask
        return
    for group in range(groups):
        for half in range(2):
            word = _bits(data, at + group * width, 4 * half * width)
            for step in range(4):
                numbers[U(done + 8 * group + 4 * half + step)] = word & mask
                word >>= bits


def _greatest(numbers: Ints, start: int, stop: int) -> int:
    greatest = np.uint32(0)
    for at in range(start, stop):
        greatest = max(greatest, np.uint32(numbers[U(at)]))
    return np.int64(greatest).item()


def unpack(data: Bytes, sections: Longs, numbers: Ints, limit: int) -> bool:
    """Decode sections of the RLE and bit-packing hybrid, each a start, end, count and bit width.

    False if they are damaged, or if a number is not below `limit`.
    """
    done = 0
    for section in range(len(sections)):
        at, end, count, width = sections[section, 0], sections[section, 1], sections[section, 2], sections[section, 3]
        stop = done + count
        if not (0 <= at <= end <= len(data) - PADDING and 0 <= width <= 32 and done <= stop <= len(numbers)):
            return False
        mask = U((1 << width) - 1)
        while done < stop:
            header, at = read_varint(data, at)
            if at > end or not 0 <= header < 2**35:
                return False
            if header & 1:
                run = min(8 * (header >> 1), stop - done)
                if at + (run * width + 7 >> 3) > end:
                    return False
                _unpack_groups(data, at, width, run >> 3, numbers, done)
                for step in range(run & ~7, run):
                    numbers[U(done + step)] = _bits(data, at, step * width) & mask
                at = min(at + (header >> 1) * width, end)
            else:
                run, size = min(header >> 1, stop - done), width + 7 >> 3
                repeated = load(data, at) & U((1 << 8 * size) - 1)
                at += size
                if at > end:
                    return False
                for step in range(run):
                    numbers[U(done + step)] = repeated
            done += run
        if count and _greatest(numbers, stop - count, stop) >= limit:
            return False
    return done == len(numbers)


def _varint(data: Bytes, at: int, number: int) -> int:
    while number > 127:
        data[U(at)] = number & 127 | 128
        at, number = at + 1, number >> 7
    data[U(at)] = number
    return at + 1


def _run(numbers: Ints, start: int) -> int:
    """How many numbers from here on are the same."""
    end = start
    while end + 16 <= len(numbers):
        differences = 0
        for step in range(16):
            differences |= numbers[U(end + step)] ^ numbers[U(start)]
        if differences:
            break
        end += 16
    while end < len(numbers) and numbers[U(end)] == numbers[U(start)]:
        end += 1
    return end - start


def _pack_group(numbers: Ints, start: int, last: int, width: int, data: Bytes, at: int) -> None:
    """Pack eight numbers, two at a time. The one at `start + last` stands in for any after it."""
    word = U(0)
    for step in range(0, 8, 2):
        first, second = U(numbers[U(start + min(step, last))]), U(numbers[U(start + min(step + 1, last))])
        bit = step * width
        word |= (first | second << U(width)) << U(bit & 7)
        _store(data, at + (bit >> 3), word)
        word >>= U((bit & 7) + 2 * width & ~7)


def _pack_narrow_group(numbers: Ints, start: int, width: int, data: Bytes, at: int) -> None:
    """Pack eight numbers of up to 16 bits, four at a time. With an odd width, both fours have half of one byte."""
    low = high = U(0)
    for step in range(3, -1, -1):
        low = low << U(width) | U(np.uint32(numbers[U(start + step)]))
        high = high << U(width) | U(np.uint32(numbers[U(start + 4 + step)]))
    _store(data, at, low)
    _store(data, at + (width >> 1), high << U(4 * (width & 1)) | low >> U(4 * width - 4) & U(15 * (width & 1)))


def _may_start_run(numbers: Ints, start: int, length: int) -> bool:
    """With few distinct numbers, one comparison would often hold by chance, and the branch be guessed wrong."""
    differences = numbers[U(start)] ^ numbers[U(start + length - 1)]
    for step in (2, 4, 6):
        differences |= numbers[U(start)] ^ numbers[U(start + step)]
    return bool(differences == 0)


def pack(numbers: Ints, width: int, data: Bytes) -> int:
    """Encode as the hybrid, up to 28 bits wide, and return the size. `data` needs `width + 1` bytes for 8 numbers."""
    count, at, start = len(numbers), 0, 0
    shortest = max(8, 64 // width)  # A shorter run saves less than its header and the next one cost.
    while start < count:
        end, run = start, 0
        while end < count:
            if end + shortest <= count and _may_start_run(numbers, end, shortest):
                run = _run(numbers, end)
                if run >= shortest:
                    break
            end, run = end + 8, 0
        if end > start:
            at = _varint(data, at, (end - start) // 8 << 1 | 1)
            for group in range(start, min(end, count - 7), 8):
                if width <= 16:
                    _pack_narrow_group(numbers, group, width, data, at)
                else:
                    _pack_group(numbers, group, 7, width, data, at)
                at += width
            if end > count:
                _pack_group(numbers, end - 8, count - end + 7, width, data, at)
                at += width
        if run:
            at = _varint(data, at, run << 1)
            _store(data, at, U(numbers[U(end)]))
            at += width + 7 >> 3
        start = end + run
    return at


def are_single_runs(data: Bytes, sections: Longs, level: int) -> bool:
    """Whether each section is one run of this level, as it is in most pages without nulls."""
    for section in range(len(sections)):
        header, at = read_varint(data, sections[section, 0])
        if header != sections[section, 2] << 1 or at >= sections[section, 1] or data[U(at)] != level:
            return False
    return True


def count_values(levels: Ints, max_level: int, counts: Longs) -> None:
    """Replace the number of rows in each page with the number that are not null."""
    done = 0
    for page in range(len(counts)):
        present = np.int32(0)
        for row in range(done, done + counts[page]):
            present += np.int32(levels[U(row)] == np.int32(max_level))
        done, counts[page] = done + counts[page], present


def _all_equal(numbers: Ints, start: int, number: int) -> bool:
    differences = np.int32(0)
    for step in range(_BLOCK):
        differences |= numbers[U(start + step)] ^ np.int32(number)
    return bool(differences == 0)


def spread(levels: Ints, max_level: int, indices: Ints) -> None:
    """Turn each row's definition level into its code. `indices` has one for each value, and one to spare."""
    done = 0
    for start in range(0, len(levels), _BLOCK):
        if start + _BLOCK <= len(levels) and _all_equal(levels, start, max_level):
            for step in range(_BLOCK):
                levels[U(start + step)] = indices[U(done + step)]
            done += _BLOCK
            continue
        for row in range(start, min(start + _BLOCK, len(levels))):
            missing = levels[U(row)] - max_level
            index = indices[U(done)]
            levels[U(row)] = missing if missing else index
            done += missing == 0


def separate(codes: Ints, max_level: int, levels: Ints, indices: Ints) -> int:
    """The reverse of `spread`. Returns the number of values."""
    for row in range(len(codes)):
        levels[row] = max_level + min(codes[row], 0)
    done = 0
    for start in range(0, len(codes), _BLOCK):
        if start + _BLOCK <= len(codes) and _all_equal(levels, start, max_level):
            for step in range(_BLOCK):
                indices[U(done + step)] = codes[U(start + step)]
            done += _BLOCK
            continue
        for row in range(start, min(start + _BLOCK, len(codes))):
            indices[U(done)] = codes[U(row)]
            done += codes[U(row)] >= 0
    return done


def renumber(codes: Ints, rows: Ints, max_level: int, numbers: Ints, chosen: Ints, used: Ints) -> int:
    """Put the codes of some rows in `chosen`, numbered by first use, and list in `used` what each number was.

    `numbers` is scratch space, with a place for each code. Returns how many values are used.
    """
    for place in range(len(numbers)):
        numbers[place] = place - max_level if place < max_level else _UNSEEN
    count = 0
    for at in range(len(rows)):
        code = codes[np.uint32(rows[at])]
        number = numbers[U(code + max_level)]
        if number == _UNSEEN:
            number = numbers[U(code + max_level)] = np.int32(count)
            used[U(count)] = code
            count += 1
        chosen[at] = number
    return count


def look_up(places: Ints, codes: Ints, changed: Ints) -> None:
    """Replace each code but those of nulls with what `places` has for it. NumPy's `take` is several times slower."""
    for at in range(len(codes)):
        code = codes[at]
        changed[at] = code if code < 0 else places[U(code)]


def expand(words: Ints, width: int, codes: Ints, expanded: Ints) -> None:
    """The value of each row, of 1, 2 or 4 words. A null gets the first value."""
    if width == 1:
        for at in range(len(codes)):
            expanded[at] = words[np.uint32(max(codes[at], 0))]
        return
    longs, expanded_longs = words.view(np.int64), expanded.view(np.int64)
    if width == 2:
        for at in range(len(codes)):
            expanded_longs[at] = longs[np.uint32(max(codes[at], 0))]
        return
    for at in range(len(codes)):
        place = U(2 * max(codes[at], 0))
        expanded_longs[U(2 * at)], expanded_longs[U(2 * at + 1)] = longs[place], longs[place + U(1)]


def locate(data: Bytes, at: int, end: int, starts: Longs) -> int:
    """Find as many byte arrays as `starts` holds. Returns where they end, which is past `end` if they are damaged."""
    for value in range(len(starts)):
        if at + 4 > end:
            return end + 1
        starts[value] = at
        at += 4 + _length(data, at)
    return at


def measure(data: Bytes, starts: Longs, picks: Ints) -> int:
    """The bytes that these byte arrays take, with their lengths."""
    size = 4 * len(picks)
    for at in range(len(picks)):
        size += _length(data, starts[np.uint32(picks[at])])
    return size


def gather(data: Bytes, starts: Longs, picks: Ints, gathered: Bytes) -> None:
    """Copy byte arrays with their lengths. Blocks of one size keep the branch predictable for short ones."""
    at = 0
    for pick in range(len(picks)):
        start = starts[np.uint32(picks[pick])]
        size = 4 + _length(data, start)
        for block in range(0, size, PADDING):
            for word in range(0, PADDING, 8):
                _store(gathered, at + block + word, load(data, start + block + word))
        at += size


def view(data: Bytes, starts: Longs, views: NDArray[U]) -> None:
    for at in range(len(starts)):
        views[2 * at], views[2 * at + 1] = string_view(data, starts[at] + 4, _length(data, starts[at]))


def _hash(data: Bytes, start: int, size: int, seed: U) -> U:
    hashed = seed
    for at in range(0, size, 8):
        hashed = (hashed ^ load_some(data, start + at, size - at)) * (seed | U(1))
        hashed ^= hashed >> U(29)
    return hashed * U(0x9E3779B97F4A7C15)


def _are_equal(data: Bytes, first: int, second: int, size: int) -> bool:
    for at in range(0, size, 8):
        if load_some(data, first + at, size - at) != load_some(data, second + at, size - at):
            return False
    return True


def deduplicate(data: Bytes, starts: Longs, width: int, seed: U, slots: Ints, places: Ints, distinct: Longs) -> int:
    """List where the first of equal values starts, and the place of each value in that list. Returns its length.

    Byte arrays have the `width` 0. `slots` is scratch space, of a power of two above the number of values.
    """
    slots[:] = -1
    last, count = U(len(slots) - 1), 0
    for at in range(len(starts)):
        places[at] = _hash(data, starts[at], width or 4 + _length(data, starts[at]), seed) >> U(32) & last
    for at in range(len(starts)):
        slot, size = U(places[at]), width or 4 + _length(data, starts[at])
        while slots[slot] >= 0 and not _are_equal(data, starts[at], distinct[np.uint32(slots[slot])], size):
            slot = slot + U(1) & last
        if slots[slot] < 0:
            slots[slot], distinct[U(count)] = count, starts[at]
            count += 1
        places[at] = slots[slot]
    return count


def _sort_key(data: Bytes, at: int, left: int) -> U:
    """Up to eight bytes as a number that sorts as they do."""
    word = U(0)
    for byte in range(8):
        word |= U(data[U(at) + U(byte)]) << U(56 - 8 * byte)
    return word if left >= 8 else word & ~(U(2**64 - 1) >> U(8 * left))


def _precedes(data: Bytes, first: int, second: int) -> bool:
    first_length, second_length = _length(data, first), _length(data, second)
    common = min(first_length, second_length)
    for at in range(0, common, 8):
        one, other = _sort_key(data, first + 4 + at, common - at), _sort_key(data, second + 4 + at, common - at)
        if one != other:
            return bool(one < other)
    return first_length < second_length


def extremes(data: Bytes, starts: Longs, picks: Ints) -> tuple[int, int]:
    """Where the least and the greatest of these byte arrays start."""
    least = greatest = starts[np.uint32(picks[0])]
    low = high = _sort_key(data, least + 4, _length(data, least))
    for at in range(len(picks)):
        start = starts[np.uint32(picks[at])]
        head = _sort_key(data, start + 4, _length(data, start))
        if head <= low and _precedes(data, start, least):
            least, low = start, head
        elif head >= high and _precedes(data, greatest, start):
            greatest, high = start, head
    return least, greatest


def warm_up() -> None:
    data, starts, one = np.zeros(2 * PADDING, np.uint8), np.zeros(1, np.int64), np.zeros(1, np.int32)
    compiled(read_headers)(data, 0, 0, np.zeros((1, FIELDS), np.int64))
    compiled(unpack)(data, np.zeros((1, 4), np.int64), one, 1)
    compiled(are_single_runs)(data, np.zeros((1, 4), np.int64), 0)
    compiled(count_values)(one, 0, starts.copy())
    compiled(pack)(one, 1, data.copy())
    compiled(spread)(one.copy(), 0, one)
    compiled(separate)(one, 0, one, one)
    compiled(renumber)(one, np.frombuffer(bytes(4), np.int32), 0, one.copy(), one, one)
    compiled(look_up)(one, one, one)
    compiled(expand)(one, 1, one, one)
    compiled(locate)(data, 0, 4, starts)
    compiled(measure)(data, starts, one)
    compiled(gather)(data, starts, one, data.copy())
    compiled(view)(data, starts, np.zeros(2, U))
    compiled(deduplicate)(data, starts, 0, U(1), np.zeros(2, np.int32), one.copy(), starts.copy())
    compiled(extremes)(data, starts, one)
