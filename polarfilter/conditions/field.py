"""Tests of a field: their common options, and how they reach into lists and mixed JSON."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path as Folder
from typing import Annotated, Any, ClassVar, Literal, Self

import polars as pl
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, ValidationError

from polarfilter.conditions.base import Condition
from polarfilter.conditions.entries import Entries, EntriesArgument
from polarfilter.errors import Fault, RuleError, quoted, suggest
from polarfilter.values.callbacks import built_once
from polarfilter.values.exprs import either, least, or_false, or_null
from polarfilter.values.layout import Wanted
from polarfilter.values.paths import Path, Syntax
from polarfilter.values.scope import NoColumn, NoStep, Scope
from polarfilter.values.value import NULL, Value

Lists = Literal["any", "all", "whole", "joined", "refuse"]
JsonKind = Literal["text", "number", "boolean", "list", "object"]
SCALARS: tuple[JsonKind, ...] = ("text", "number", "boolean")


def _several(given: Any) -> Any:
    return (given,) if isinstance(given, str | int | float) else given


Names = Annotated[tuple[str, ...], BeforeValidator(_several, json_schema_input_type=str | list[str])]


class Test(Condition, BaseModel):
    """A condition that a rule file writes as `key: argument`, with its options beside it."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True, ignored_types=(built_once,)
    )

    key: ClassVar[str]
    argument: ClassVar[str]  # the field that holds what follows the key
    _place: str = PrivateAttr("")

    __eq__ = Condition.__eq__
    __hash__ = Condition.__hash__
    __repr__ = __str__ = Condition.__repr__

    @classmethod
    def build(cls, given: dict[str, Any], folder: Folder | None = None) -> Self:
        """Make the test from its keys in a rule file. Every fault is raised at once."""
        known = [cls.key if name == cls.argument else name for name in cls.model_fields]
        faults = [Fault(f"unknown key {quoted(key)}{suggest(key, known)}", (key,)) for key in given if key not in known]
        try:
            test = cls.model_validate(
                {cls.argument if key == cls.key else key: given[key] for key in given if key in known}, context=folder
            )
        except ValidationError as error:
            guessed = " ".join(fault.message for fault in faults)
            found = (
                cls._fault(detail)
                for detail in error.errors()
                if detail["type"] != "missing" or quoted(detail["loc"][-1]) not in guessed
            )
            raise RuleError(*faults, *found) from None
        if faults := [*faults, *test.faults()]:
            raise RuleError(*faults)
        return test

    @classmethod
    def _fault(cls, detail: Any) -> Fault:
        name = cls.key if detail["loc"][0] == cls.argument else detail["loc"][0]
        if detail["type"] == "missing":
            return Fault(f"{cls.key} needs {quoted(detail['loc'][-1])}")
        if detail["type"] == "value_error":
            return Fault(str(detail["ctx"]["error"]), (name,))
        if detail["type"] == "literal_error":
            choices = detail["ctx"]["expected"].split("'")[1::2]
            return Fault(f"unknown {name} {quoted(detail['input'])}{suggest(detail['input'], choices)}", (name,))
        return Fault(f"{name} {detail['msg'].removeprefix('Input ')}, not {quoted(detail['input'])}", (name,))

    def faults(self) -> Iterator[Fault]:
        """What is wrong with the arguments, beyond their types."""
        return iter(())

    def placed(self, place: str) -> Self:
        self._place = place
        return self

    def changed(self, **fields: Any) -> Self:
        """A copy with other fields, and none of the indexes built from these."""
        return self.model_construct(**{name: getattr(self, name) for name in type(self).model_fields} | fields).placed(
            self._place
        )

    def __getstate__(self) -> dict[Any, Any]:
        return BaseModel.__getstate__(self.changed())

    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults, the test's own first."""
        fields = sorted(type(self).model_fields.items(), key=lambda item: item[0] in FieldTest.model_fields)
        given = (
            (name, getattr(self, name), field.default) for name, field in fields if name not in (self.argument, "field")
        )
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value, default in given
            if repr(value) != repr(default)
        }

    def to_document(self, folder: Folder | None) -> dict[str, Any]:
        argument = getattr(self, self.argument)
        if isinstance(argument, Entries | Condition):
            argument = argument.to_document(folder)
        return {self.key: list(argument) if isinstance(argument, tuple) else argument, **self.options()}

    def describe(self) -> str:
        argument = getattr(self, self.argument)
        if isinstance(argument, Entries | Condition):
            shown = argument.describe()
        else:
            shown = argument if isinstance(argument, str) else json.dumps(argument, ensure_ascii=False)
        # How the field is reached is detail; these words are also a rule's default name.
        options = ", ".join(
            f"{name} {value}".removesuffix(" True").replace(" False", " false")
            for name, value in self.options().items()
            if name not in FieldTest.model_fields
        )
        return f"{self.key} {shown}" + f" ({options})" * bool(options)


class FieldTest(Test):
    """A test of one field, or of any of several. A subclass writes `test` for a single value."""

    field: Names
    join: str | None = None
    path: Syntax = "native"
    item: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    each: bool = False
    lists: Lists | None = None
    only: (
        Annotated[tuple[JsonKind, ...], BeforeValidator(_several, json_schema_input_type=JsonKind | list[JsonKind])]
        | None
    ) = None

    nanoseconds: ClassVar[float] = 20
    judges_lists: ClassVar[bool] = False

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        """The outcome for a value of one type, never true on null. None if no value of the type can pass."""
        raise NotImplementedError

    @property
    def passes_null(self) -> bool:
        return False

    @property
    def list_mode(self) -> Lists:
        return self.lists or ("whole" if self.judges_lists else "any")

    @property
    def reading(self) -> str | None:
        """What the test must read a value as, if some values cannot be: number, date or address."""
        return None

    def reads(self, value: Value) -> pl.Expr | None:
        """Whether each value can be read that way."""
        return None

    def is_plain(self, value: Value) -> bool:
        """Whether the test only compares this column, so that it is cheap, and null just where the value is."""
        return False

    def objection(self, value: Value) -> str | None:
        """Why the test, although it could run on this column, should not."""
        return None

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        return tuple(Path(name, self.path) for name in self.field)

    def wanted(self) -> Wanted:
        return Wanted(frozenset(self.paths))

    def values(self, scope: Scope) -> list[tuple[str, Value]]:
        """Each value to test, with the name of its field."""
        found = [(path.name, scope.value(path)) for path in self.paths]
        if self.item is not None:
            found = [(name, value.at(self.item) or NULL) for name, value in found]
        if self.join is None or not found:
            return found
        texts = [or_null(value.text()) for _, value in found]
        joined = pl.when(or_false(either(text.is_not_null() for text in texts))).then(
            pl.concat_str(texts, separator=self.join, ignore_nulls=True)
        )
        label = repr([self.join, *(value.label for _, value in found)])
        return [
            (
                ", ".join(self.field),
                Value(scope.share((label, "joined"), lambda: joined), pl.String(), label, context=scope),
            )
        ]

    def expr(self, scope: Scope) -> pl.Expr:
        return or_false(either(self.holds(value, scope, self.each) for _, value in self.values(scope)))

    def _comparison(self, scope: Scope) -> tuple[pl.Expr, pl.Expr] | None:
        """A plain test, and its column.

        Polars can weigh these against row-group statistics, which it cannot do through `fill_null`.
        """
        values = [value for _, value in self.values(scope)] if self.join is None and self.only is None else []
        if len(values) == 1 and self.is_plain(values[0]) and (found := self.holds(values[0], scope)) is not None:
            return found, values[0].expr
        return None

    def total(self, scope: Scope) -> pl.Expr:
        plain = self._comparison(scope)
        return super().total(scope) if plain is None else plain[0] & plain[1].is_not_null()

    def negated(self, scope: Scope) -> pl.Expr:
        plain = self._comparison(scope)
        return super().negated(scope) if plain is None else ~plain[0] | plain[1].is_null()

    def cost(self, scope: Scope) -> float:
        if self.join is not None:
            return 50 + self.nanoseconds
        return sum(
            1 if self.is_plain(value) else self.nanoseconds * (3 if value.dtype.is_nested() else 1)
            for _, value in self.values(scope)
        )

    def holds(self, value: Value, scope: Scope, each: bool = False) -> pl.Expr | None:
        found = [
            self._any_item(part, scope) if each and part.kind == "list" else self._part(part, scope)
            for part in value.parts()
        ]
        return either([*found, value.is_null() if self.passes_null else None])

    def _any_item(self, value: Value, scope: Scope) -> pl.Expr | None:
        found = self.holds(value.item(), scope)
        return None if found is None else value.each_item(found).list.any()

    def _part(self, value: Value, scope: Scope) -> pl.Expr | None:
        mode = self.list_mode
        if mode == "refuse" and value.kind in ("list", "object"):
            raise RuleError(
                Fault(
                    f"{quoted(', '.join(self.field))} holds lists or objects, which this rule cannot test",
                    (),
                    self._place,
                )
            )
        if value.kind != "list" or mode == "whole":
            return self._single(value, scope)
        if mode == "any":
            return self._any_item(value, scope)
        if mode == "joined":
            return self.test(value.derive("joined", self.joined(value), pl.String), scope)
        item = value.item()
        found = either(self._single(part, scope) for part in item.parts())
        if found is None:
            return None
        outcomes = value.each_item(pl.when(~item.is_null()).then(found.fill_null(False))).list
        return outcomes.any() & outcomes.all()

    def _single(self, value: Value, scope: Scope) -> pl.Expr | None:
        return either(self.test(seen, scope) for seen in self.seen(value))

    def seen(self, value: Value) -> list[Value]:
        return [] if value.kind == "null" else [value] if self.only is None else value.only(self.only)

    def text(self, value: Value) -> pl.Expr | None:
        return value.text()

    def joined(self, value: Value) -> pl.Expr:
        """A list's items with commas between, as JavaScript prints it."""
        texts = [
            self.joined(part) if part.kind == "list" else or_null(self.text(part)) for part in value.item().parts()
        ]
        return value.each_item(pl.coalesce(*texts, pl.lit(""))).list.join(",")

    def misfits(self, scope: Scope, missing_is_null: bool, lenient: bool) -> Iterator[Fault]:
        for path in self.paths:
            try:
                value = scope.find(path)
            except (NoColumn, NoStep) as error:
                if not missing_is_null and not (lenient and isinstance(error, NoStep)):
                    yield Fault(str(error), (), self._place)
                continue
            if self.join is not None and value.kind != "null" and value.text() is None:
                yield Fault(f"{quoted(path.name)} is {value.dtype}, which has no text to join", (), self._place)
        for name, value in self.values(scope):
            innermost = value
            while innermost.kind == "list" and self.list_mode != "whole":
                innermost = innermost.item()
            never = self.holds(value, scope, self.each) is None and innermost.kind not in ("null", "mixed")
            if not lenient and (why := self.objection(innermost) or (never and f"{self.describe()} can never be true")):
                yield Fault(
                    f"{why}: {quoted(name)} is {'a column of cells' if value.untyped else value.dtype}", (), self._place
                )

    def describe(self) -> str:
        return f"{(' + ' if self.join is not None else ' or ').join(self.field)} {super().describe()}"

    def to_document(self, folder: Folder | None) -> dict[str, Any]:
        return {"field": self.field[0] if len(self.field) == 1 else list(self.field), **super().to_document(folder)}

    def merge_key(self) -> str | None:
        """Equal for the tests that `merged` can make one of."""
        return None

    def merged(self, tests: Sequence[Self]) -> Self:
        """One test that is true where any of these is."""
        raise NotImplementedError

    def _likeness(self) -> str | None:
        return None if self.list_mode == "all" else repr((self.key, self.field, self.options()))


class ListTest(FieldTest):
    """A test that is true where any of its entries matches."""

    argument = "entries"
    entries: EntriesArgument

    def find(self, value: Value, scope: Scope) -> pl.Expr | None:
        """The position of the first entry that matches a single value."""
        alone = (self.changed(entries=Entries((entry,))).test(value, scope) for entry in self.entries.values)
        return least(pl.when(found).then(at) for at, found in enumerate(alone) if found is not None)

    def first_entry(self, value: Value, scope: Scope, each: bool = False) -> pl.Expr:
        """`find`, over the parts and items of any value."""
        found: list[pl.Expr | None] = []
        for part in value.parts():
            if part.kind == "list" and (each or self.list_mode in ("any", "all")):
                found.append(part.each_item(self.first_entry(part.item(), scope)).list.min())
            elif part.kind == "list" and self.list_mode == "joined":
                found.append(self.find(part.derive("joined", self.joined(part), pl.String), scope))
            else:
                found += [self.find(seen, scope) for seen in self.seen(part)]
        return least(found)

    def misfits(self, scope: Scope, missing_is_null: bool, lenient: bool) -> Iterator[Fault]:
        return super().misfits(scope, missing_is_null, lenient or not self.entries.values)

    def merge_key(self) -> str | None:
        return self._likeness()

    def merged(self, tests: Sequence[Self]) -> Self:
        return self.changed(entries=Entries(tuple(value for test in tests for value in test.entries.values)))
