"""Tests of a field: their common options, and how they reach into lists and mixed JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path as Folder
from typing import Annotated, Any, ClassVar, Literal, Self, cast

import polars as pl
from pydantic import BeforeValidator, Field, PrivateAttr, ValidatorFunctionWrapHandler, WithJsonSchema, WrapValidator

from polarfilter.conditions.entries import Entries
from polarfilter.conditions.model import Test
from polarfilter.errors import Fault, RuleError, quoted, suggest
from polarfilter.values import transforms
from polarfilter.values.exprs import either, every, or_false, or_null
from polarfilter.values.paths import Glob, Path, Syntax
from polarfilter.values.schema import Projection
from polarfilter.values.scope import NoColumn, NoStep, Scope
from polarfilter.values.value import NULL, Value
lazy from polarfilter.conditions import measured
lazy from polarfilter.values.measures import MEASURES

Lists = Literal["any", "all", "whole", "joined", "refuse"]
JsonKind = Literal["text", "number", "boolean", "list", "object"]
SCALARS: tuple[JsonKind, ...] = ("text", "number", "boolean")
_SPELLED = ("number", "percentage", "date")
_STEP_NANOSECONDS = 30


class Matching(str):
    """The pattern of a field that is given as `{matching: GLOB}`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"Matching({str(self)!r})"


def _several(given: Any) -> Any:
    return (given,) if isinstance(given, str | int | float | Mapping) else given


def _name_or_pattern(given: object, as_name: ValidatorFunctionWrapHandler) -> str:
    if not isinstance(given, Mapping):
        return str(as_name(given))
    if list(given) != ["matching"] or not isinstance(given["matching"], str) or not given["matching"]:
        raise ValueError(f'a field is a name, or a pattern such as {{matching: "*_email"}}, not {quoted(dict(given))}')
    return Matching(given["matching"])


_MATCHING = {"properties": {"matching": {"type": "string"}}, "required": ["matching"], "additionalProperties": False}
_FIELD = {"anyOf": [{"type": "string"}, {"type": "object", **_MATCHING}]}
Fields = Annotated[
    tuple[Annotated[str, WrapValidator(_name_or_pattern)], ...],
    BeforeValidator(_several),
    WithJsonSchema({"anyOf": [_FIELD, {"type": "array", "items": _FIELD}]}),
]

Measure = Annotated[str, Field(json_schema_extra=lambda schema: schema.update(enum=list(MEASURES)))]
Names = Annotated[tuple[str, ...], BeforeValidator(_several, json_schema_input_type=str | list[str])]
Kinds = Annotated[tuple[JsonKind, ...], BeforeValidator(_several, json_schema_input_type=JsonKind | list[JsonKind])]


class FieldTest(Test):
    """A test of one field, or of any of several. A subclass writes `test` for a single value."""

    field: Fields
    every_field: bool = False
    optional: bool = False
    transform: transforms.Steps = ()
    measure: Measure | None = None
    join: str | None = None
    path: Syntax = "native"
    item: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    each: bool = False
    lists: Lists | None = None
    only: Kinds | None = None
    _lenient: bool = PrivateAttr(False)

    reach = ("every_field", "optional", "transform", "measure", "join", "path", "item", "each", "lists", "only")
    nanoseconds: ClassVar[float] = 20
    judges_lists: ClassVar[bool] = False
    has_text_entries: ClassVar[bool] = True  # and not patterns or networks, which `transform` would spoil

    @classmethod
    def build(cls, given: dict[str, Any], folder: Folder | None = None) -> Self:
        test = super().build(given, folder)
        entries = getattr(test, cls.argument)
        if faults := list(test._conflicts(is_composite=isinstance(entries, Entries) and bool(entries.parts))):
            raise RuleError(*faults)
        if test.measure is not None:
            return cast(Self, measured.with_measure(test))
        if test.transform and isinstance(entries, Entries) and cls.has_text_entries:
            return test.changed(entries=entries.transformed(test.transform, cls.key))
        return test

    def _conflicts(self, is_composite: bool) -> Iterator[Fault]:
        if self.every_field and (self.join is not None or is_composite):
            yield Fault("these fields are tested as one, so every_field has no use", ("every_field",))
        if is_composite and any(isinstance(name, Matching) for name in self.field):
            yield Fault("a composite key needs the name of each field, in the order of the columns", ("field",))
        if self.optional and self.key == "is_null":
            yield Fault("optional lets every null pass, so is_null cannot have it", ("optional",))

    def changed(self, **fields: Any) -> Self:
        test = super().changed(**fields)
        test._lenient = self._lenient
        return test

    def as_lenient(self) -> Self:
        test = self.model_copy()
        test._lenient = True
        return test

    @property
    def composes(self) -> bool:
        """Whether the outcome could depend on how accents are stored, so that the test must see them composed."""
        return False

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
        """What the test must read a value as, if some values cannot be: number, percentage, date or address."""
        return None

    def reads(self, value: Value) -> pl.Expr | None:
        """Whether each value can be read that way."""
        return None

    def follows_spelling(self, value: Value) -> bool:
        """Whether it reads this text as people write numbers or dates, and not as a foreign format does."""
        return self.reading in _SPELLED and (value.untyped or self.only is None)

    def is_plain(self, value: Value) -> bool:
        """Whether the test only compares this column, so that it is cheap, and null just where the value is."""
        return False

    def objection(self, value: Value) -> str | None:
        """Why the test, although it could run on this column, should not."""
        return None

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        return tuple(Glob(str(name)) if isinstance(name, Matching) else Path(name, self.path) for name in self.field)

    @property
    def label(self) -> str:
        return self.labelled(", ".join(self.field))

    def labelled(self, name: str) -> str:
        """A field's name, with the steps that set what this test sees of it apart from what others see."""
        return f"{name} ({transforms.described(self.transform)})" if self.transform else name

    def field_by_field(self) -> list[Self]:
        if len(self.field) == 1 or self.join is not None:
            return [self]
        return [self.changed(field=(name,)) for name in self.field]

    def projection(self) -> Projection:
        parsed = (path.name for path in self.paths if self.reading in _SPELLED)
        return Projection(frozenset(self.paths), parsed=frozenset(parsed))

    def alternatives(self) -> list[tuple[Path, ...]]:
        return [self.paths] if self.join is None and self.paths and not self.every_field else super().alternatives()

    def transformed_fields(self) -> set[object]:
        return {(name, self.transform) for name in self.field if self.transform}

    def _fields(self, scope: Scope) -> list[tuple[str, Value]]:
        """The row's own values. Unlike `values`, this computes nothing."""
        fields = [field for path in self.paths for field in scope.fields(path)]
        if self.item is None:
            return fields
        return [(name, replace(value.at(self.item) or NULL, present=value.present)) for name, value in fields]

    def values(self, scope: Scope) -> list[tuple[str, Value]]:
        fields = self._fields(scope)
        if self.join is not None and fields:
            fields = [(", ".join(self.field), joined_fields([value for _, value in fields], self.join, scope))]
        return [(name, self._as_tested(name, value, scope)) for name, value in fields]

    def _as_tested(self, name: str, value: Value, scope: Scope) -> Value:
        value = replace(value, lenient=True) if self._lenient else value
        if not self.transform:
            return value
        spelling = scope.schema.spellings.get(self.labelled(name), value.spelling)
        return replace(transforms.transform_value(value, self.transform), spelling=spelling, original=value)

    def is_left_empty(self, value: Value, scope: Scope) -> pl.Expr:
        """Where `optional` lets one of the `values` pass. Text from which a step cuts nothing out was not empty."""
        cuts = not transforms.only_tidy(self.transform)
        given = value.original if cuts and value.original else value
        texts = [part.plain() for part in given.parts() if part.kind == "text"]
        return or_false(
            either([given.is_null(), *((text.str.strip_chars() if cuts else text) == "" for text in texts)])
        )

    def outcome(self, value: Value, scope: Scope) -> pl.Expr | None:
        """The outcome for one of the `values`. A key that a record lacks leaves it to the other fields."""
        outcome = either(
            [self.holds(value, scope, self.each), self.is_left_empty(value, scope) if self.optional else None]
        )
        if value.present is None:
            return outcome
        return or_false(outcome) | ~value.present if self.every_field else or_false(outcome) & value.present

    def expr(self, scope: Scope) -> pl.Expr:
        outcomes = [self.outcome(value, scope) for _, value in self.values(scope)]
        return every(list(map(or_false, outcomes))) if self.every_field else or_false(either(outcomes))

    def column(self, scope: Scope) -> Value | None:
        """The one value that the test sees, if no option alters it or lets it pass."""
        if self.join is not None or self.only is not None or self.transform or self.optional:
            return None
        values = [value for _, value in self.values(scope)]
        return values[0] if len(values) == 1 and values[0].present is None else None

    def _comparison(self, scope: Scope) -> tuple[pl.Expr, pl.Expr] | None:
        """A plain test, and its column.

        Polars can weigh these against row-group statistics, which it cannot do through `fill_null`.
        """
        value = self.column(scope)
        if value and self.is_plain(value) and (outcome := self.holds(value, scope)) is not None:
            return outcome, value.expr
        return None

    def total(self, scope: Scope) -> pl.Expr:
        plain = self._comparison(scope)
        return super().total(scope) if plain is None else plain[0] & plain[1].is_not_null()

    def negated(self, scope: Scope) -> pl.Expr:
        plain = self._comparison(scope)
        return super().negated(scope) if plain is None else ~plain[0] | plain[1].is_null()

    def cost(self, scope: Scope) -> float:
        steps = _STEP_NANOSECONDS * len(self.transform)
        if self.join is not None:
            return 50 + steps + self.nanoseconds
        return sum(steps + self.cost_of(value) for _, value in self._fields(scope))

    def cost_of(self, value: Value) -> float:
        return 1 if self.is_plain(value) else self.nanoseconds * (3 if value.dtype.is_nested() else 1)

    def holds(self, value: Value, scope: Scope, each: bool = False) -> pl.Expr | None:
        outcomes = [
            self._any_item(part, scope) if each and part.kind == "list" else self._part(part, scope)
            for part in value.parts()
        ]
        return either([*outcomes, value.is_null() if self.passes_null else None])

    def _any_item(self, value: Value, scope: Scope) -> pl.Expr | None:
        outcome = self.holds(value.item(), scope)
        return None if outcome is None else value.each_item(outcome).list.any()

    def _part(self, value: Value, scope: Scope) -> pl.Expr | None:
        mode = self.list_mode
        if mode == "refuse" and value.kind in ("list", "object"):
            raise RuleError(self.misfit(f"{quoted(self.label)} holds lists or objects, which this rule cannot test"))
        if value.kind != "list" or mode == "whole":
            return self._single(value, scope)
        if mode == "any":
            return self._any_item(value, scope)
        if mode == "joined":
            return self.test(self.as_one_text(value), scope)
        item = value.item()
        outcome = either(self._single(part, scope) for part in item.parts())
        if outcome is None:
            return None
        outcomes = value.each_item(pl.when(~item.is_null()).then(outcome.fill_null(False))).list
        return outcomes.any() & outcomes.all()

    def _single(self, value: Value, scope: Scope) -> pl.Expr | None:
        return either(self.test(seen, scope) for seen in self.seen(value))

    def seen(self, value: Value) -> list[Value]:
        values = [] if value.kind == "null" else [value] if self.only is None else value.only(self.only)
        return list(map(self.as_compared, values))

    def as_compared(self, value: Value) -> Value:
        return value.composed() if self.composes else value

    def text(self, value: Value) -> pl.Expr | None:
        return value.text()

    def joined(self, value: Value) -> pl.Expr:
        """A list's items with commas between, as JavaScript prints it."""
        texts = [
            self.joined(part) if part.kind == "list" else or_null(self.text(part)) for part in value.item().parts()
        ]
        return value.each_item(pl.coalesce(*texts, pl.lit(""))).list.join(",")

    def as_one_text(self, value: Value) -> Value:
        return self.as_compared(value.derive("joined", self.joined(value), pl.String))

    def misfits(self, scope: Scope, missing_is_null: bool, lenient: bool) -> Iterator[Fault]:
        for path in self.paths:
            if not scope.expanded([path]) and not missing_is_null:
                yield self.misfit(f"no column matches {quoted(path.name)}{suggest(path.name, scope.schema.by_name)}")
        for path in scope.expanded(self.paths):
            try:
                value = scope.find(path)
            except (NoColumn, NoStep) as error:
                if not missing_is_null and not (lenient and isinstance(error, NoStep)):
                    yield self.misfit(str(error))
                continue
            if self.join is not None and value.kind != "null" and value.text() is None:
                yield self.misfit(f"{quoted(path.name)} is {value.dtype}, which has no text to join")
        for name, value in self.values(scope):
            if (cause := self._unsuited(value, scope)) and not lenient:
                yield self.misfit(f"{cause}: {quoted(name)} is {'a column of cells' if value.untyped else value.dtype}")

    def _unsuited(self, value: Value, scope: Scope) -> str | None:
        innermost = value
        while innermost.kind == "list" and self.list_mode != "whole":
            innermost = innermost.item()
        if self.transform and innermost.kind in ("object", "other"):
            return "transform needs text"
        never = self.holds(value, scope, self.each) is None and innermost.kind not in ("null", "mixed")
        return self.objection(innermost) or (f"{self.describe()} can never be true" if never else None)

    @property
    def subject(self) -> str:
        """The fields in words, such as "home or work (optional, trim)"."""
        some = "" if self.join is not None else "every " if self.every_field else "any "
        names = (some + name if isinstance(name, Matching) else name for name in self.field)
        fields = (" + " if self.join is not None else " and " if self.every_field else " or ").join(names)
        notes = ", ".join(filter(None, ["optional" * self.optional, transforms.described(self.transform)]))
        return f"{fields} ({notes})" if notes else fields

    def describe(self) -> str:
        measure = f"{self.measure} of " if self.measure else ""
        return f"{measure}{self.subject} {super().describe()}"

    def options(self) -> dict[str, Any]:
        return super().options() | ({"transform": transforms.written(self.transform)} if self.transform else {})

    def to_document(self, folder: Folder | None) -> dict[str, Any]:
        fields = [{"matching": str(name)} if isinstance(name, Matching) else name for name in self.field]
        return {"field": fields[0] if len(fields) == 1 else fields, **super().to_document(folder)}

    def merge_key(self) -> str | None:
        """Equal for the tests that `merged` can make one of."""
        return None

    def merged(self, tests: Sequence[Self]) -> Self:
        """One test that is true where any of these is."""
        raise NotImplementedError

    def _likeness(self) -> str | None:
        # That all items, or all fields, match one of two lists does not mean that they all match the same one.
        if self.list_mode == "all" or self.every_field:
            return None
        return repr((self.key, self.field, self.options(), self._lenient))


def joined_fields(values: list[Value], separator: str, scope: Scope) -> Value:
    """One text, without the nulls; and null if all are."""
    texts = [or_null(value.text()) for value in values]
    filled = or_false(either(text.is_not_null() for text in texts))
    joined = pl.when(filled).then(pl.concat_str(texts, separator=separator, ignore_nulls=True))
    label = repr([separator, *(value.label for value in values)])
    return Value(scope.share((label, "joined"), lambda: joined), pl.String(), label, context=scope)
