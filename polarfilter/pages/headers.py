"""The headers of a column chunk's pages. A large file has very many, so a kernel reads them in place of `thrift`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polarfilter.kernels.compiler import compiled
from polarfilter.pages.spec import DataPageHeader, DataPageHeaderV2, Encoding, PageHeader, PageType
from polarfilter.pages.thrift import BINARY, BOOL, DOUBLE, FALSE, I8, I16, I64, STRUCT

ABSENT = -(2**63)

# The kernel notes the numbers of a header by their field ids, and after them those of the struct inside it.
_IDS = 9
START, FIELDS = 0, 2 * _IDS  # No field has the id 0.
_INNER = _IDS  # the place of that struct's own id
_TYPE, _STORED_SIZE = PageHeader.TYPE >> 8, PageHeader.COMPRESSED_PAGE_SIZE >> 8
_COUNT = _INNER + (DataPageHeader.NUM_VALUES >> 8)
_DICTIONARY_PAGE, _INDEX_PAGE = PageType.DICTIONARY_PAGE, PageType.INDEX_PAGE
_DETAILS = {
    PageType.DATA_PAGE: PageHeader.DATA_PAGE_HEADER >> 8,
    PageType.DICTIONARY_PAGE: PageHeader.DICTIONARY_PAGE_HEADER >> 8,
    PageType.DATA_PAGE_V2: PageHeader.DATA_PAGE_HEADER_V2 >> 8,
}


class Page(NamedTuple):
    """Where a page's body lies in its chunk, and what its header says."""

    start: int
    end: int
    type: int
    size: int  # once decompressed
    checksum: int  # or ABSENT
    first_row: int
    length: int  # its rows, or the entries of a dictionary
    encoding: int
    # A version 2 page starts with its levels, which are never compressed.
    levels_start: int
    levels_end: int
    is_compressed: int

    @property
    def is_dictionary(self) -> bool:
        return self.type == PageType.DICTIONARY_PAGE


def list_pages(chunk: NDArray[np.uint8], size: int, rows: int, has_levels: bool) -> list[Page]:
    """The dictionary and the pages with rows, in the first `size` bytes of a padded array. ValueError if damaged."""
    headers = np.empty((128, FIELDS), np.int64)
    while (count := compiled(read_headers)(chunk, size, rows, headers)) > len(headers):
        headers = np.empty((count, FIELDS), np.int64)
    if count < 0:
        raise ValueError("a page's header is damaged")
    pages, first_row = [], 0
    for header in headers[:count].tolist():
        pages.append(page := _page(header, first_row, has_levels))
        first_row += 0 if page.is_dictionary else page.length
    return pages


def _page(header: list[int], first_row: int, has_levels: bool) -> Page:
    start, page_type, size, stored_size, checksum = header[:5]
    details = header[_INNER:]
    if _DETAILS.get(page_type) != details[0] or not 0 <= size < 2**31:
        raise ValueError("a page's header is damaged")
    encoding, levels_start, levels_end, is_compressed = details[DataPageHeader.ENCODING >> 8], 0, 0, 1
    if page_type == PageType.DATA_PAGE_V2:
        encoding = details[DataPageHeaderV2.ENCODING >> 8]
        levels_start = details[DataPageHeaderV2.REPETITION_LEVELS_BYTE_LENGTH >> 8]
        levels_end = levels_start + details[DataPageHeaderV2.DEFINITION_LEVELS_BYTE_LENGTH >> 8]
        is_compressed = details[DataPageHeaderV2.IS_COMPRESSED >> 8]  # ABSENT means that it is.
        if not 0 <= levels_start <= levels_end <= min(size, stored_size):
            raise ValueError("a page's levels have an impossible size")
    elif page_type == PageType.DICTIONARY_PAGE:
        if encoding not in (Encoding.PLAIN, Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY):
            raise ValueError("a dictionary page is damaged")
    elif has_levels and details[DataPageHeader.DEFINITION_LEVEL_ENCODING >> 8] != Encoding.RLE:
        raise ValueError("a page's levels are damaged")
    place = start, start + stored_size
    return Page(
        *place, page_type, size, checksum, first_row, header[_COUNT], encoding, levels_start, levels_end, is_compressed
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


def _read_header(data: NDArray[np.uint8], at: int, end: int, fields: NDArray[np.int64]) -> int:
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


def read_headers(data: NDArray[np.uint8], end: int, rows: int, headers: NDArray[np.int64]) -> int:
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
