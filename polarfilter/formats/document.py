"""A rule document as plain data, with the line of each part, and the faults found in it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from polarfilter.conditions.base import NEVER, Condition
from polarfilter.conditions.catalog import TESTS
from polarfilter.errors import Fault, Location, RuleError, quoted, unknown

LARGEST_FILE = 16 * 2**20
DEEPEST = 100


@dataclass
class Document:
    data: Any
    name: str = ""
    lines: dict[Location, int] = field(default_factory=dict)
    folder: Path | None = None
    faults: list[tuple[int, Fault]] = field(default_factory=list)

    def line(self, location: Location) -> int:
        return next(
            (self.lines[location[:end]] for end in range(len(location), -1, -1) if location[:end] in self.lines), 1
        )

    def place(self, location: Location) -> str:
        """As in `rules.yaml:7: rules[2].keep`."""
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).lstrip(".")
        return ": ".join(filter(None, [self.name and f"{self.name}:{self.line(location)}", path]))

    def fault(self, location: Location, message: str) -> Condition:
        """Note a fault, and return a stand-in so that reading can go on to find the others."""
        self.faults.append((self.line(location), Fault(message, location, self.place(location))))
        return NEVER

    def raise_faults(self) -> None:
        if self.faults:
            raise RuleError(*dict.fromkeys(fault for _, fault in sorted(self.faults, key=lambda found: found[0])))

    def test(self, key: str, given: dict[str, Any], location: Location, blame: Location | None = None) -> Condition:
        """A native test. A foreign format names the key to `blame`, since the native keys are not in its document."""
        try:
            return (
                TESTS[key]
                .build(given, self.folder)
                .placed(self.place((*location, "field") if blame is None and "field" in given else location))
            )
        except RuleError as error:
            for fault in error.faults:
                self.fault((*location, *fault.location) if blame is None else blame, fault.message)
            return NEVER

    def members(self, given: Any, known: list[str], location: Location) -> dict[str, tuple[Any, Location]]:
        """An object's values and their locations, under the `known` spellings. Case and underscores do not count."""
        if not isinstance(given, Mapping):
            self.fault(location, f"expected an object with {', '.join(known[:3])}, not {quoted(given)}")
            return {}
        spellings, found = {loose(name): name for name in known}, {}
        for key, value in given.items():
            name = spellings.get(loose(key))
            if name is None or name in found:
                self.fault(
                    (*location, key),
                    f"{quoted(key)} is given twice" if name else unknown("key", key, known),
                )
            else:
                found[name] = (value, (*location, key))
        return found


def loose(key: object) -> str:
    return str(key).replace("_", "").lower()


def dotted(name: str) -> dict[str, str]:
    """The option for a name in which only dots are steps, if a native path would read it otherwise."""
    return {"path": "dotted"} if re.search(r"[.\[\]]", name) else {}


def check_depth(data: Any, name: str) -> None:
    level = [data]
    for _ in range(DEEPEST + 1):
        members = (
            member
            for node in level
            for member in (
                node.values() if isinstance(node, Mapping) else node if isinstance(node, list | tuple) else ()
            )
        )
        level = list({id(member): member for member in members if isinstance(member, Mapping | list | tuple)}.values())
        if not level:
            return
    raise too_deep(name)


def too_deep(place: str) -> RuleError:
    return RuleError(Fault(f"the rules are nested more than {DEEPEST} levels deep", (), place))


_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{},\n]|[^\s\[\]{},:"]+')


def json_lines(text: str, name: str) -> dict[Location, int]:
    """The line of each key and item of valid JSON. A key that is given twice is refused."""
    lines: dict[Location, int] = {}
    path: list[Any] = []  # None stands for an object's key that is yet to come
    line = 1
    for token in _JSON_TOKEN.findall(text):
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
