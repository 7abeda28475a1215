"""Thrift's compact protocol, as far as Parquet uses it.

A struct is a dict, whose keys hold each field's id and type. So a struct is written back as it was read, unknown
fields included, and a field of the wrong type is simply absent.

>>> name, sizes = key(1, BINARY), key(2, LIST, I32)
>>> decode(encode({name: b"a", sizes: [-1, 300]})) == ({name: b"a", sizes: [-1, 300]}, 9)
True
"""

from collections.abc import Iterator
from typing import Any

type Struct = dict[int, Any]

BOOL, FALSE, I8, I16, I32, I64, DOUBLE, BINARY, LIST = range(1, 10)
STRUCT = 12


def key(field_id: int, kind: int, element: int = 0) -> int:
    return field_id << 8 | element << 4 | kind


def decode(data: bytes, at: int = 0) -> tuple[Struct, int]:
    """The struct that starts here, and where it ends. Too few bytes raise EOFError, and bad ones ValueError."""
    try:
        return _struct(data, at)
    except IndexError:
        raise EOFError("the metadata is cut short") from None


def structs(data: bytes, field: int) -> Iterator[Struct]:
    """The items of one list in the struct that `data` starts with, decoded as they are asked for."""
    try:
        _, at = _struct(data, 0, field >> 8)
        size, at = _list_size(data, at)
    except IndexError:
        raise EOFError("the metadata is cut short") from None
    for _ in range(size):
        item, at = decode(data, at)
        yield item


def _struct(data: bytes, at: int, until: int | None = None) -> tuple[Struct, int]:
    """With `until`, it ends where the list with that id begins."""
    struct: Struct = {}
    field_id = 0
    while header := data[at]:
        at += 1
        kind = header & 15
        if header > 15:
            field_id += header >> 4
        else:
            field_id, at = _value(data, at, I16)
        if I16 <= kind <= I64:  # Most fields are small numbers, so calls are spared.
            number = data[at]
            at += 1
            if number > 127:
                number, at = _varint(data, at - 1)
            struct[field_id << 8 | kind] = number >> 1 ^ -(number & 1)
        elif BOOL <= kind <= FALSE:
            struct[field_id << 8 | BOOL] = kind == BOOL
        elif kind == LIST:
            if field_id == until:
                return struct, at
            element = data[at] & 15
            struct[key(field_id, LIST, element)], at = _list(data, at, element)
        else:
            struct[field_id << 8 | kind], at = _value(data, at, kind)
    if until:
        raise ValueError("the metadata lacks a list")
    return struct, at + 1


def _value(data: bytes, at: int, kind: int) -> tuple[Any, int]:
    if I16 <= kind <= I64:
        number, at = _varint(data, at)
        return number >> 1 ^ -(number & 1), at
    if kind == STRUCT:
        return _struct(data, at)
    if kind == BINARY:
        size, at = _varint(data, at)
    elif BOOL <= kind <= DOUBLE:  # Nothing here needs these as numbers.
        size = 8 if kind == DOUBLE else 1
    else:
        raise ValueError(f"the metadata has a field of the unknown type {kind}")
    if at + size > len(data):
        raise IndexError("a value runs past the end")
    return data[at : at + size], at + size


def _list_size(data: bytes, at: int) -> tuple[int, int]:
    size = data[at] >> 4
    return (size, at + 1) if size < 15 else _varint(data, at + 1)


def _list(data: bytes, at: int, element: int) -> tuple[list[Any], int]:
    size, at = _list_size(data, at)
    values = []
    for _ in range(size):
        value, at = _value(data, at, element)
        values.append(value)
    return values, at


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := data[at]) > 127:
        number |= (byte & 127) << shift
        shift += 7
        at += 1
        if shift > 63:
            raise ValueError("the metadata has too long a number")
    return number | byte << shift, at + 1


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def encode(struct: Struct) -> bytes:
    """The bytes of a struct. A struct inside it may be given as bytes already."""
    parts = []
    previous = 0
    for field, value in sorted(struct.items()):
        field_id, element, kind = field >> 8, field >> 4 & 15, field & 15
        written = FALSE if kind == BOOL and not value else kind
        if 0 < field_id - previous < 16:
            parts.append(bytes([field_id - previous << 4 | written]))
        else:
            parts.append(bytes([written]) + _encoded(field_id, I16))
        if kind == LIST:
            size = len(value)
            parts.append(bytes([size << 4 | element]) if size < 15 else bytes([0xF0 | element]) + varint(size))
            parts.extend(_encoded(item, element) for item in value)
        elif kind != BOOL:
            parts.append(_encoded(value, kind))
        previous = field_id
    return b"".join(parts) + b"\0"


def _encoded(value: Any, kind: int) -> bytes:
    if I16 <= kind <= I64:
        return varint(value << 1 ^ value >> 63)
    if kind == BINARY:
        return varint(len(value)) + bytes(value)
    return encode(value) if isinstance(value, dict) else bytes(value)
