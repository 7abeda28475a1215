"""Tests of a field against a list of entries."""

from collections.abc import Iterator, Sequence
from typing import Self

import polars as pl

from polarfilter.conditions.entries import Entries, EntriesArgument
from polarfilter.conditions.field import FieldTest
from polarfilter.errors import Fault
from polarfilter.values.exprs import first_true, least
from polarfilter.values.scope import Scope
from polarfilter.values.value import Value


class ListTest(FieldTest):
    """A test that is true where any of its entries matches."""

    argument = "entries"
    entries: EntriesArgument

    def as_lenient(self) -> Self:
        test = super().as_lenient()
        return test if self.entries.is_ascii else test.changed(entries=self.entries.uncomposed())

    def find(self, value: Value, scope: Scope) -> pl.Expr | None:
        """The position of the first entry that matches a single value."""
        singles = (Entries((entry,), composes=self.entries.composes) for entry in self.entries.values)
        return first_true(self.changed(entries=one).test(value, scope) for one in singles)

    def first_entry(self, value: Value, scope: Scope, each: bool = False) -> pl.Expr:
        """`find`, over the parts and items of any value."""
        positions: list[pl.Expr | None] = []
        for part in value.parts():
            if part.kind == "list" and (each or self.list_mode in ("any", "all")):
                positions.append(part.each_item(self.first_entry(part.item(), scope)).list.min())
            elif part.kind == "list" and self.list_mode == "joined":
                positions.append(self.find(self.as_one_text(part), scope))
            else:
                positions += [self.find(seen, scope) for seen in self.seen(part)]
        return least(positions)

    def misfits(self, scope: Scope, missing_is_null: bool, lenient: bool) -> Iterator[Fault]:
        return super().misfits(scope, missing_is_null, lenient or not self.entries.values)

    def merge_key(self) -> str | None:
        return self._likeness()

    def merged(self, tests: Sequence[Self]) -> Self:
        return self.changed(entries=Entries.concat([test.entries for test in tests]))
