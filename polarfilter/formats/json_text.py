"""JSON to plain data, with the line of each part."""

import json
import re
from decimal import Decimal
from typing import Any

from polarfilter.conditions.entries import Bare
from polarfilter.errors import Fault, Location, RuleError, quoted
from polarfilter.formats.document import DEEPEST, too_deep

_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{},\n]|[^\s\[\]{},:"]+')


def parse(text: str, name: str) -> tuple[Any, dict[Location, int]]:
    """The data, and the line of each key and item. Raises ValueError if this is not JSON."""
    try:
        return json.loads(text, parse_float=_number), _lines(text, name)
    except RecursionError:
        raise too_deep(name) from None


def _number(text: str) -> float | Bare:
    """A number that a float would round stays as it was typed."""
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Bare(text)


def _lines(text: str, name: str) -> dict[Location, int]:
    """For valid JSON. A key that is given twice is refused."""
    lines: dict[Location, int] = {}
    path: list[Any] = []  # None stands for an object's key that is yet to come
    line = 1
    for token in _TOKEN.findall(text):
        if token == "\n":
            line += 1
        elif token in "]}":
            path.pop()
        elif token == ",":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
        elif path and path[-1] is None:
            path[-1] = json.loads(token)
            if tuple(path) in lines:
                raise RuleError(Fault(f"{quoted(path[-1])} is given twice", tuple(path), f"{name}:{line}"))
            lines[tuple(path)] = line
        else:
            lines.setdefault(tuple(path), line)
            if token in "[{":
                path.append(0 if token == "[" else None)
            if len(path) > DEEPEST:
                raise too_deep(f"{name}:{line}")
    return lines
