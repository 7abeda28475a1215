"""From the pages of a column chunk to a `Column`. Damage raises ValueError."""

import zlib
from itertools import groupby, starmap
from typing import NamedTuple

import numpy as np

from polarfilter.kernels.compiler import compiled
from polarfilter.pages import codecs, kernels, values
from polarfilter.pages.column import Column
from polarfilter.pages.headers import ABSENT, Pages
from polarfilter.pages.kernels import Bytes, Ints, Longs
from polarfilter.pages.schema import Leaf
from polarfilter.pages.spec import Encoding, PageType, Type
from polarfilter.pages.values import Section, ints

_INDEXED = (Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY)


class _Bodies(NamedTuple):
    """Where each decompressed data page has its values, how many they are, and how they are encoded."""

    start: Longs
    end: Longs
    length: Longs
    encoding: Longs


def decode(leaf: Leaf, codec: int, stored: Bytes, pages: Pages) -> Column:
    """The rows of some pages, whose bodies lie in `stored`."""
    ends = np.cumsum(pages.size)
    starts = ends - pages.size
    if ends[-1] >= 2**31:
        raise ValueError("its pages are far larger than the footer says")
    data = values.padded(int(ends[-1]))
    _decompress(pages, codec, stored.data, data.data)
    plain = []
    if pages.type[0] == PageType.DICTIONARY_PAGE:
        if pages.encoding[0] not in (Encoding.PLAIN, *_INDEXED):
            raise ValueError("a dictionary page is damaged")
        plain = [Section(0, int(ends[0]), int(pages.length[0]))]
        pages, starts, ends = pages.select(slice(1, None)), starts[1:], ends[1:]
    if not set(pages.encoding.tolist()) <= {
        Encoding.PLAIN,
        *([Encoding.RLE] if leaf.type == Type.BOOLEAN else _INDEXED),
    }:
        raise ValueError("a page has an encoding that the footer does not list")
    entries = plain[0].length if plain else 0
    levels, bodies = _levels(leaf, data, pages, starts, ends)
    if leaf.type == Type.BOOLEAN:
        indices, held = _booleans(data, bodies), values.Fixed(np.array([0, 1], np.uint8).view("V1"))
        return Column(leaf, _codes(leaf, levels, indices), held, unique=True)
    plain += starmap(Section, np.column_stack(bodies[:3])[bodies.encoding == Encoding.PLAIN].tolist())
    stored_values = values.read(leaf, data, plain)
    codes = _codes(leaf, levels, _indices(data, bodies, entries))
    return Column(leaf, codes, stored_values, unique=len(stored_values) == entries, has_nulls=levels is not None)


def _decompress(pages: Pages, codec: int, stored: memoryview, data: memoryview) -> None:
    at = 0
    needed = (pages.start, pages.end, pages.size, pages.checksum, pages.levels_end, pages.is_compressed)
    for start, end, size, checksum, levels, is_compressed in np.column_stack(needed).tolist():
        if checksum != ABSENT and zlib.crc32(stored[start:end]) != checksum % 2**32:
            raise ValueError("a page does not match its checksum")
        if levels:
            data[at : at + levels] = stored[start : start + levels]
        own_codec = codec if is_compressed else codecs.UNCOMPRESSED
        codecs.decompress(own_codec, stored[start + levels : end], data[at + levels : at + size])
        at += size


def _unpack(data: Bytes, sections: Longs, numbers: Ints, limit: int) -> None:
    """Fill `numbers` from RLE sections. The other kernels rely on their being below `limit`."""
    if not compiled(kernels.unpack)(data, sections, numbers, limit):
        raise ValueError("a page's levels or dictionary indices are damaged")


def _levels(leaf: Leaf, data: Bytes, pages: Pages, starts: Longs, ends: Longs) -> tuple[Ints | None, _Bodies]:
    """Each row's definition level, or None if no row is null; and what follows the levels of each page."""
    first, last, counts = starts + pages.levels_start, starts + pages.levels_end, pages.length.copy()
    if not leaf.max_level:
        return None, _Bodies(last, ends, counts, pages.encoding)
    # In a page of version 1, their size stands before them.
    has_size, sizes = pages.type == PageType.DATA_PAGE, data[starts[:, None] + np.arange(4)].view("<u4")[:, 0]
    first, last = np.where(has_size, [starts + 4, starts + 4 + sizes], [first, last])
    if (last > ends).any():
        raise ValueError("a page's levels are damaged")
    levels, sections = None, np.column_stack([first, last, counts, np.full_like(first, leaf.max_level.bit_length())])
    if not compiled(kernels.are_single_runs)(data, sections, leaf.max_level):
        _unpack(data, sections, levels := ints(int(counts.sum())), leaf.max_level + 1)
        compiled(kernels.count_values)(levels, leaf.max_level, counts)
    return levels, _Bodies(last, ends, counts, pages.encoding)


def _indices(data: Bytes, bodies: _Bodies, entries: int) -> Ints:
    """The place of each value among the dictionary's entries, which PLAIN values follow. The last is spare."""
    indices = ints(int(bodies.length.sum()) + 1)
    # The bit width stands before the indices.
    sections = np.column_stack([bodies.start + 1, bodies.end, bodies.length, data[bodies.start]])
    at, done, listed = 0, 0, entries
    for is_plain, run in groupby((bodies.encoding == Encoding.PLAIN).tolist()):
        own = sections[at : (at := at + len(list(run)))]
        count = int(own[:, 2].sum())
        if is_plain:
            indices[done : done + count] = np.arange(listed, listed + count, dtype=np.int32)
            listed += count
        else:
            _unpack(data, own[own[:, 2] > 0], indices[done : done + count], entries)
        done += count
    return indices


def _booleans(data: Bytes, bodies: _Bodies) -> Ints:
    """Each boolean as 0 or 1. The last is spare."""
    bits = ints(int(bodies.length.sum()) + 1)
    done = 0
    for start, end, count, encoding in np.column_stack(bodies).tolist():
        if encoding == Encoding.PLAIN:
            # Too short a page does not fit, which NumPy reports as a ValueError.
            bits[done : done + count] = np.unpackbits(data[start:end], bitorder="little")[:count]
        elif count:
            _unpack(data, np.array([[start + 4, end, count, 1]]), bits[done : done + count], 2)
        done += count
    return bits


def _codes(leaf: Leaf, levels: Ints | None, indices: Ints) -> Ints:
    if levels is None:
        return indices[:-1]
    compiled(kernels.spread)(levels, leaf.max_level, indices)
    return levels
