"""Finds the values of JSON records that hold no list or object. It gives up on all else, valid or not.

A function that scans returns where its token ends, or -1.
"""

import numpy as np
from numpy import uint64 as U
from numpy.typing import NDArray

from polarfilter.kernels.compiler import compiled
from polarfilter.kernels.words import Bytes, load, load_some, string_view, trailing_zeros

type Offsets = NDArray[np.int64]

NULL, TEXT, ESCAPED, INTEGER, FLOAT, BOOLEAN, LONG = (1 << bit for bit in range(7))
_SHORT = 15  # A float holds any number of so many characters, if it has no exponent. Others are also LONG.

_QUOTE, _BACKSLASH, _COLON, _COMMA, _OPEN, _CLOSE, _MINUS, _PLUS, _POINT, _ZERO, _NINE, _E, _U = b'"\\:,{}-+.09eu'
_SPACES, _ESCAPES, _HEX_DIGITS = (
    np.isin(np.arange(256), list(members)) for members in (b" \t\r\n", b'"\\/bfnrt', b"0123456789abcdefABCDEF")
)
_NULL, _TRUE, _FALSE = (U(int.from_bytes(word, "little")) for word in (b"null", b"true", b"false"))
_EACH = U(0x0101010101010101)


def _byte(data: Bytes, at: int, end: int) -> int:
    return np.int64(data[U(at)]).item() if at < end else 0


def _after_spaces(data: Bytes, at: int, end: int) -> int:
    while _SPACES[_byte(data, at, end)]:
        at += 1
    return at


def _below(word: U, limit: int) -> U:
    """The top bit is set in the first byte that is below a limit, and in none before it."""
    return (word - _EACH * U(limit)) & ~word & _EACH * U(128)


def _text(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Scans from an opening quote, and also returns the kind of text."""
    kind, at = TEXT, at + 1
    while at < end:
        word = load(data, at) if at + 8 <= len(data) else load_some(data, at, len(data) - at)
        stops = _below(word ^ _EACH * U(_QUOTE), 1) | _below(word ^ _EACH * U(_BACKSLASH), 1) | _below(word, 32)
        if not stops:
            at += 8
            continue
        at += trailing_zeros(stops) >> 3
        if _byte(data, at, end) != _BACKSLASH:
            return (at + 1 if _byte(data, at, end) == _QUOTE else -1), kind
        is_valid = _ESCAPES[_byte(data, at + 1, end)]
        if _byte(data, at + 1, end) == _U:
            is_valid = np.True_
            for digit in range(at + 2, at + 6):
                is_valid &= _HEX_DIGITS[_byte(data, digit, end)]
        kind, at = ESCAPED, at + 2 if is_valid else end
    return -1, kind


def _digits(data: Bytes, start: int, end: int) -> int:
    at = start
    while _ZERO <= _byte(data, at, end) <= _NINE:
        at += 1
    return at if at > start else -1


def _number(data: Bytes, start: int, end: int) -> tuple[int, int]:
    kind, at = INTEGER, start + (_byte(data, start, end) == _MINUS)
    at = at + 1 if _byte(data, at, end) == _ZERO else _digits(data, at, end)
    if at > 0 and _byte(data, at, end) == _POINT:
        kind, at = FLOAT, _digits(data, at + 1, end)
    if at > 0 and _byte(data, at, end) | 32 == _E:
        sign = _byte(data, at + 1, end)
        kind, at = FLOAT | LONG, _digits(data, at + 1 + ((sign == _MINUS) | (sign == _PLUS)), end)
    return at, kind | LONG if at - start > _SHORT else kind


def _value(data: Bytes, at: int, end: int) -> tuple[int, int]:
    first = _byte(data, at, end)
    if first == _QUOTE:
        return _text(data, at, end)
    if first <= _NINE:
        return _number(data, at, end)
    word = load_some(data, at, min(5, end - at))
    if word == _FALSE:
        return at + 5, BOOLEAN
    word &= U(0xFFFFFFFF)
    return (at + 4, NULL) if word == _NULL else (at + 4 if word == _TRUE else -1, BOOLEAN)


def _is_key(data: Bytes, at: int, end: int, keys: Bytes, start: int, length: int) -> bool:
    for done in range(0, length, 8):
        if at + length > end or load_some(data, at + done, length - done) != load_some(
            keys, start + done, length - done
        ):
            return False
    return True


def _column(data: Bytes, at: int, end: int, keys: Bytes, edges: Offsets, previous: int) -> int:
    """Which of the keys starts here, or -1. The one after the previous is the likeliest."""
    column = previous
    for _ in range(len(edges) - 1):
        column = column + 1 if column + 2 < len(edges) else 0
        if _is_key(data, at, end, keys, edges[U(column)], edges[U(column + 1)] - edges[U(column)]):
            return column
    return -1


def read(
    data: Bytes, ends: Offsets, keys: Bytes, edges: Offsets, allows_others: bool, kinds: Bytes, views: NDArray[U]
) -> bool:
    """Note the kind and the view of each record's value for each key, in arrays of zeros with a line for each key.

    The keys are quoted, and lie between `edges`. The view of a text includes its quotes only if it is ESCAPED.
    """
    end, column = 0, -1
    for row in range(len(ends)):
        at, end = _after_spaces(data, end, ends[row]), ends[row]
        opener = _OPEN
        while _byte(data, at, end) == opener:
            opener, at = _COMMA, _after_spaces(data, at + 1, end)
            own = _column(data, at, end, keys, edges, column)
            if own >= 0:
                column, at = own, at + edges[U(own + 1)] - edges[U(own)]
            else:
                at, kind = _text(data, at, end) if allows_others and _byte(data, at, end) == _QUOTE else (-1, 0)
                if at < 0 or kind == ESCAPED:  # An escape might spell one of the keys.
                    return False
            at = _after_spaces(data, at, end)
            if _byte(data, at, end) != _COLON:
                return False
            start = _after_spaces(data, at + 1, end)
            at, kind = _value(data, start, end)
            if at < 0 or (own >= 0 and kinds[U(own), U(row)]):
                return False
            if own >= 0:
                quotes = np.int64(kind == TEXT).item()
                kinds[U(own), U(row)] = kind
                head, rest = string_view(data, start + quotes, at - start - 2 * quotes)
                views[U(own), U(2 * row)], views[U(own), U(2 * row + 1)] = head, rest
            at = _after_spaces(data, at, end)
        if opener == _OPEN or _byte(data, at, end) != _CLOSE or _after_spaces(data, at + 1, end) < end:
            return False
    return True


def warm_up() -> None:
    data, offsets = np.frombuffer(bytes(8), np.uint8), np.zeros(1, np.int64)
    compiled(read)(data, offsets, data, offsets, False, np.zeros((1, 1), np.uint8), np.zeros((1, 2), U))
