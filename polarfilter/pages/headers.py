"""The headers of a column chunk's pages. A large file has very many, so a kernel reads them in place of `thrift`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polarfilter.kernels.compiler import compiled
from polarfilter.pages.spec import DataPageHeader, DataPageHeaderV2, Encoding, PageHeader, PageType
from polarfilter.pages.thrift import BINARY, BOOL, DOUBLE, FALSE, I8, I16, I64, STRUCT

type Longs = NDArray[np.int64]

ABSENT = -(2**63)

# The kernel notes the numbers of a header by their field ids, and after them those of the struct inside it.
_IDS = 9
START, FIELDS = 0, 2 * _IDS  # No field has the id 0.
_INNER = _IDS  # the place of that struct's own id
_TYPE, _STORED_SIZE = PageHeader.TYPE >> 8, PageHeader.COMPRESSED_PAGE_SIZE >> 8
_COUNT = _INNER + (DataPageHeader.NUM_VALUES >> 8)
_DICTIONARY_PAGE, _INDEX_PAGE = PageType.DICTIONARY_PAGE, PageType.INDEX_PAGE
_DETAILS = {
    PageType.DATA_PAGE: PageHeader.DATA_PAGE_HEADER,
    PageType.DICTIONARY_PAGE: PageHeader.DICTIONARY_PAGE_HEADER,
    PageType.DATA_PAGE_V2: PageHeader.DATA_PAGE_HEADER_V2,
}
_KNOWN = {(page_type, details >> 8) for page_type, details in _DETAILS.items()}


class Pages(NamedTuple):
    """Where the body of each page lies in its chunk, and what its header says. A dictionary comes first."""

    start: Longs
    end: Longs
    type: Longs
    size: Longs  # once decompressed
    checksum: Longs  # or ABSENT
    length: Longs  # its rows, or the entries of a dictionary
    encoding: Longs
    # A version 2 page starts with its levels, which are never compressed.
    levels_start: Longs
    levels_end: Longs
    is_compressed: Longs

    def select(self, which: slice | NDArray[np.bool_]) -> Pages:
        return Pages(*(values[which] for values in self))

    @property
    def rows(self) -> Longs:
        return np.where(self.type == PageType.DICTIONARY_PAGE, 0, self.length)


def list_pages(chunk: NDArray[np.uint8], size: int, rows: int, has_levels: bool) -> Pages:
    """The dictionary and the pages with rows, in the first `size` bytes of a padded array. ValueError if damaged."""
    headers = np.empty((128, FIELDS), np.int64)
    while (count := compiled(read_headers)(chunk, size, rows, headers)) > len(headers):
        headers = np.empty((count, FIELDS), np.int64)
    fields = headers[: max(count, 0)].T
    start, types, sizes, stored_sizes, checksums = fields[:5]
    is_known = _KNOWN.issuperset(zip(types.tolist(), fields[_INNER].tolist(), strict=True))
    if count < 0 or not is_known or (sizes >> 31).any():
        raise ValueError("a page's header is damaged")

    def detail(of_version_2: int, otherwise: Longs | int) -> Longs:
        return np.where(types == PageType.DATA_PAGE_V2, fields[_INNER + (of_version_2 >> 8)], otherwise)

    encodings = detail(DataPageHeaderV2.ENCODING, fields[_INNER + (DataPageHeader.ENCODING >> 8)])
    levels_start = detail(DataPageHeaderV2.REPETITION_LEVELS_BYTE_LENGTH, 0)
    levels_size = detail(DataPageHeaderV2.DEFINITION_LEVELS_BYTE_LENGTH, 0)
    levels_end = levels_start + levels_size
    is_damaged = ((levels_start | levels_size) >> 31 != 0) | (levels_end > np.minimum(sizes, stored_sizes))
    if has_levels:
        level_encodings = fields[_INNER + (DataPageHeader.DEFINITION_LEVEL_ENCODING >> 8)]
        is_damaged |= (types == PageType.DATA_PAGE) & (level_encodings != Encoding.RLE)
    if is_damaged.any():
        raise ValueError("a page's levels are damaged")
    is_compressed = detail(DataPageHeaderV2.IS_COMPRESSED, 1)  # ABSENT means that it is.
    return Pages(
        start,
        start + stored_sizes,
        types,
        sizes,
        checksums,
        fields[_COUNT],
        encodings,
        levels_start,
        levels_end,
        is_compressed,
    )


def read_varint(data: NDArray[np.uint8], at: int) -> tuple[int, int]:
    """A number of at most ten bytes, and where it ends."""
    number = 0
    for shift in range(0, 64, 7):
        byte = data[np.uint64(at)]
        number, at = number | (byte & 127) << shift, at + 1
        if byte < 128:
            break
    return number, at


def _signed(number: int) -> int:
    return number >> 1 ^ -(number & 1)


def _read_header(data: NDArray[np.uint8], at: int, end: int, fields: Longs) -> int:
    """Returns where the header ends, which is past `end` if it is damaged. The format has no list in it."""
    fields[:] = ABSENT
    depth = field_id = 0
    while at < end:
        kind, step = data[at] & 15, data[at] >> 4
        at += 1
        if not kind:
            if not depth:
                return at
            depth -= 1
            field_id = fields[_INNER] if depth == 0 else _IDS  # Statistics are the last field of their struct.
            continue
        field_id += step
        if not step:
            number, at = read_varint(data, at)
            field_id = _signed(number)
        value = ABSENT
        if kind == STRUCT:
            if not depth:
                fields[_INNER] = field_id
            depth, field_id = depth + 1, 0
        elif BOOL <= kind <= FALSE:
            value = FALSE - kind
        elif I16 <= kind <= I64:
            number, at = read_varint(data, at)
            value = _signed(number)
        elif kind == BINARY:
            number, at = read_varint(data, at)
            at += number if 0 <= number <= end else end
        else:
            at += 1 if kind == I8 else 8 if kind == DOUBLE else end
        if value != ABSENT and depth < 2 and 0 < field_id < _IDS:
            fields[depth * _IDS + field_id] = value
    return end + 1


def read_headers(data: NDArray[np.uint8], end: int, rows: int, headers: Longs) -> int:
    """Fill in a line of `headers` for each page, while there is room. Returns how many pages, or -1 if damaged."""
    at = count = 0
    while rows:
        fields = headers[min(count, len(headers) - 1)]
        start = _read_header(data, at, end, fields)
        if not 0 <= fields[_STORED_SIZE] <= end - start:
            return -1
        fields[START], at = start, start + fields[_STORED_SIZE]
        if fields[_TYPE] == _DICTIONARY_PAGE:
            if count or not 0 <= fields[_COUNT] < 2**31:
                return -1
            count += 1
        elif fields[_TYPE] != _INDEX_PAGE and fields[_COUNT]:
            if not 0 < fields[_COUNT] <= rows:
                return -1
            rows, count = rows - fields[_COUNT], count + 1
    return count
