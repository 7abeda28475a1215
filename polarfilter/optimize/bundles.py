"""Merges rules that differ only in their entries, and remembers which rule each entry came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from polarfilter.conditions.base import AllOf, Condition, Not
from polarfilter.conditions.field import FieldTest
from polarfilter.conditions.listed import ListTest
from polarfilter.optimize.passes import simplify
from polarfilter.rules import Rule


@dataclass(frozen=True)
class Bundle:
    """Rules that are tested as one."""

    numbers: list[int]  # their places in the filter
    breaks: list[Condition]
    unless: Condition | None

    @cached_property
    def merged(self) -> Condition:
        first = self.breaks[0]
        return first.merged(self.breaks) if isinstance(first, FieldTest) and len(self.breaks) > 1 else first  # type: ignore[arg-type]

    @cached_property
    def fails(self) -> Condition:
        return self.merged if self.unless is None else simplify(AllOf((self.merged, Not(self.unless))))


def bundle(rules: Sequence[Rule]) -> list[Bundle]:
    """The rules that reject rows, in the order of each bundle's first."""
    found: dict[object, Bundle] = {}
    for number, rule in enumerate(rules):
        if rule.mode == "reject":
            test = simplify(rule.breaks)
            empty = isinstance(test, ListTest) and not test.entries.values
            likeness = test.merge_key() if isinstance(test, FieldTest) and not empty else None
            into = found.setdefault((likeness, rule.unless) if likeness else number, Bundle([], [], rule.unless))
            into.numbers.append(number)
            into.breaks.append(test)
    return list(found.values())
