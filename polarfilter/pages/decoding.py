"""From the pages of a column chunk to a `Column`. Damage raises ValueError."""

import zlib
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from polarfilter.kernels.compiler import compiled
from polarfilter.pages import codecs, kernels, values
from polarfilter.pages.column import Column
from polarfilter.pages.headers import ABSENT, Page
from polarfilter.pages.kernels import Bytes, Ints
from polarfilter.pages.schema import Leaf
from polarfilter.pages.spec import Encoding, PageType, Type
from polarfilter.pages.values import Section, ints, one_run

_INDEXED = (Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY)


class _Body(NamedTuple):
    """Where a decompressed data page has its definition levels, and its values."""

    levels: Section
    encoding: int
    start: int
    end: int


def decode(leaf: Leaf, codec: int, pages: Sequence[tuple[Page, memoryview]]) -> Column:
    """The rows of these pages, each given with its stored bytes. A dictionary page comes first."""
    if (size := sum(page.size for page, _ in pages)) >= 2**31:
        raise ValueError("its pages are far larger than the footer says")
    data = values.padded(size)
    view = data.data
    plain, bodies = [], []
    end = 0
    for page, stored in pages:
        start, end = end, end + page.size
        _decompress(page, codec, stored, view[start:end])
        if page.is_dictionary:
            plain.append(Section(start, end, page.length))
        else:
            bodies.append(_body(leaf, page, view, start, end))
    entries = plain[0].length if plain else 0
    levels, counts = _levels(leaf, data, [body.levels for body in bodies])
    if leaf.type == Type.BOOLEAN:
        indices, held = _booleans(data, bodies, counts), values.Fixed(np.array([0, 1], np.uint8).view("V1"))
        return Column(leaf, _codes(leaf, levels, indices), held, unique=True)
    plain += [
        Section(body.start, body.end, count)
        for body, count in zip(bodies, counts, strict=True)
        if body.encoding == Encoding.PLAIN
    ]
    stored_values = values.read(leaf, data, plain)
    codes = _codes(leaf, levels, _indices(data, bodies, counts, entries))
    return Column(leaf, codes, stored_values, unique=len(stored_values) == entries, has_nulls=levels is not None)


def _decompress(page: Page, codec: int, stored: memoryview, into: memoryview) -> None:
    if page.checksum != ABSENT and zlib.crc32(stored) != page.checksum % 2**32:
        raise ValueError("a page does not match its checksum")
    if size := page.levels_end:
        into[:size] = stored[:size]
        stored, into = stored[size:], into[size:]
    codecs.decompress(codec if page.is_compressed else codecs.UNCOMPRESSED, stored, into)


def _body(leaf: Leaf, page: Page, data: memoryview, start: int, end: int) -> _Body:
    first, last = start + page.levels_start, start + page.levels_end
    if page.type == PageType.DATA_PAGE and leaf.max_level:
        first = start + 4
        last = first + int.from_bytes(data[start:first], "little")
        if last > end:
            raise ValueError("a page's levels are damaged")
    if page.encoding not in (Encoding.PLAIN, *((Encoding.RLE,) if leaf.type == Type.BOOLEAN else _INDEXED)):
        raise ValueError("a page has an encoding that the footer does not list")
    return _Body(Section(first, last, page.length, leaf.max_level.bit_length()), page.encoding, last, end)


def _unpack(data: Bytes, sections: list[Section], numbers: Ints, limit: int) -> None:
    """Fill `numbers` from RLE sections. The other kernels rely on their being below `limit`."""
    if not compiled(kernels.unpack)(data, np.array(sections, np.int64).reshape(-1, 4), numbers, limit):
        raise ValueError("a page's levels or dictionary indices are damaged")


def _levels(leaf: Leaf, data: Bytes, sections: list[Section]) -> tuple[Ints | None, list[int]]:
    """Each row's definition level, or None if no row is null; and the number of values in each page."""
    counts = [section.length for section in sections]
    view, full = data.data, {count: one_run(count, leaf.max_level) for count in set(counts)}
    if not leaf.max_level or all(view[start:end] == full[count] for start, end, count, _ in sections):
        return None, counts
    levels, present = ints(sum(counts)), np.array(counts, np.int64)
    _unpack(data, sections, levels, leaf.max_level + 1)
    compiled(kernels.count_values)(levels, leaf.max_level, present)
    return levels, present.tolist()


def _indices(data: Bytes, bodies: list[_Body], counts: list[int], entries: int) -> Ints:
    """The place of each value among the dictionary's entries, which PLAIN values follow. The last is spare."""
    indices = ints(sum(counts) + 1)
    view, done, listed = data.data, 0, entries
    for is_plain, pages in groupby(zip(bodies, counts, strict=True), lambda page: page[0].encoding == Encoding.PLAIN):
        # The bit width stands before the indices.
        sections = [Section(body.start + 1, body.end, count, view[body.start]) for body, count in pages if count]
        count = sum(section.length for section in sections)
        if is_plain:
            indices[done : done + count] = np.arange(listed, listed + count, dtype=np.int32)
            listed += count
        else:
            _unpack(data, sections, indices[done : done + count], entries)
        done += count
    return indices


def _booleans(data: Bytes, bodies: list[_Body], counts: list[int]) -> Ints:
    """Each boolean as 0 or 1. The last is spare."""
    bits = ints(sum(counts) + 1)
    done = 0
    for body, count in zip(bodies, counts, strict=True):
        if body.encoding == Encoding.PLAIN:
            # Too short a page does not fit, which NumPy reports as a ValueError.
            bits[done : done + count] = np.unpackbits(data[body.start : body.end], bitorder="little")[:count]
        elif count:
            _unpack(data, [Section(body.start + 4, body.end, count, 1)], bits[done : done + count], 2)
        done += count
    return bits


def _codes(leaf: Leaf, levels: Ints | None, indices: Ints) -> Ints:
    if levels is None:
        return indices[:-1]
    compiled(kernels.spread)(levels, leaf.max_level, indices)
    return levels
