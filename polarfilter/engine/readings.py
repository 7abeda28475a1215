"""Counts the values that rules could not read, so that no rule is silently idle."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from polarfilter.conditions.field import FieldTest
from polarfilter.engine.chunk import LONGEST_SHOWN, Chunk
from polarfilter.engine.tally import Tally
from polarfilter.errors import DataError, Fault, quoted
from polarfilter.files.cells import ambiguity
from polarfilter.rules import Rule, RuleSet
from polarfilter.values.exprs import or_false
from polarfilter.values.paths import Path
from polarfilter.values.scope import Scope
from polarfilter.values.value import Value

IDLE_FROM = 100


def readings(rule: Rule) -> dict[str, FieldTest]:
    """The rule's number, date and address tests, one for each field, by a key such as "number:amount"."""
    tests = [leaf for leaf in rule.leaves() if isinstance(leaf, FieldTest) and leaf.reading]
    alone = [
        one
        for test in tests
        for one in (
            [test]
            if len(test.field) == 1 or test.join is not None
            else [test.changed(field=(name,)) for name in test.field]
        )
    ]
    return {f"{test.reading}:{test.label}": test for test in alone}


def paths_of(rule: Rule) -> list[Path]:
    return list(
        dict.fromkeys(
            path for leaf in rule.leaves() for path in getattr(leaf, "paths", sorted(leaf.wanted().paths, key=str))
        )
    )


def _scalars(value: Value, test: FieldTest) -> Iterator[Value]:
    """The single values in a field; those of a list, one to a row."""
    for part in value.parts():
        if part.kind == "list" and (test.each or test.list_mode != "whole"):
            yield from _scalars(replace(part.item(), expr=part.as_list().explode()), test)
        elif part.kind != "null":
            yield part


class Survey:
    def __init__(self, rules: RuleSet, scope: Scope) -> None:
        tests = {key: test for rule in rules.rules for key, test in readings(rule).items()}
        self.fields = (
            {path.name: path.column in scope.layout.by_name for path in rules.wanted.paths}
            if scope.layout.records
            else {}
        )
        self.fields |= {
            path.name: True
            for path in rules.wanted.paths
            if not scope.layout.records and scope.value(path).kind != "null"
        }
        self.parts = [
            (key, test, value, self._unreadable(test, value))
            for key, test in tests.items()
            for _, field in test.values(scope)
            for value in _scalars(field, test)
        ]

    @staticmethod
    def _unreadable(test: FieldTest, value: Value) -> pl.Expr | None:
        """The values that the test cannot read, or None if it reads all of this type."""
        if test.is_plain(value) or value.dtype.is_temporal():
            return None
        return value.expr.is_not_null() & or_false(test.reads(value)).ne_missing(True)

    def refuse_ambiguous(self, chunk: Chunk) -> None:
        """For callers that need no counts. Only a file has options that could settle a spelling."""
        if chunk.file:
            self.count(chunk, Tally())

    def count(self, chunk: Chunk, tally: Tally) -> None:
        tally.seen = dict(self.fields) if chunk.view.height else {}
        for key, test, value, unreadable in self.parts:
            present = value.expr.is_not_null().alias("present")
            found = chunk.view.select(present, *([] if unreadable is None else [unreadable.alias("wrong")]))
            tally.read[key] += int(found["present"].sum())
            if unreadable is None or not (wrong := found["wrong"]).any():
                continue
            if (text := value.text()) is None:
                texts = pl.repeat(value.kind, int(wrong.sum()), eager=True)
            else:
                texts = chunk.view.select(text.filter(wrong)).to_series()
            tally.read[key] -= len(texts)
            # Blank text is no value.
            filled = texts.filter(texts.str.strip_chars() != "")
            if len(filled):
                tally.unreadable[key] += len(filled)
                tally.examples.setdefault(key, filled[0][:LONGEST_SHOWN])
            if chunk.file:
                _refuse_ambiguous(texts, wrong, test, value, chunk)


def _refuse_ambiguous(texts: pl.Series, wrong: pl.Series, test: FieldTest, value: Value, chunk: Chunk) -> None:
    as_people_write = value.untyped if test.reading == "number" else getattr(test, "dates", None) == "native"
    doubt = ambiguity(test.reading, value.spelling) if as_people_write else None
    if doubt and (found := texts.str.contains(doubt.pattern)).any():
        at = found.arg_true()[0]
        row = f", row {chunk.numbers().filter(wrong)[at]} (from 0)" if len(wrong) == chunk.view.height else ""
        raise DataError(f"{chunk.file}{row}: {quoted(texts[at])} in {quoted(test.label)} is ambiguous: {doubt.advice}")


def idle(rule: Rule, tally: Tally, missing_is_null: bool, least: int = IDLE_FROM) -> Iterator[str]:
    """The ways in which a rule had nothing to work on."""
    for path in paths_of(rule):
        if tally.seen.get(path.name) is False and not missing_is_null:
            yield f"the field {quoted(path.name)} occurs in no record; if that is right, give --missing null"
    for key, test in readings(rule).items():
        if tally.unreadable[key] >= least and not tally.read[key]:
            article = "an" if test.reading == "address" else "a"
            values = f"{tally.unreadable[key]:,} values of {quoted(test.label)}"
            yield f"none of the {values} reads as {article} {test.reading}; the first is {quoted(tally.examples[key])}"


def idle_faults(rules: RuleSet, tally: Tally, missing_is_null: bool, least: int = IDLE_FROM) -> list[Fault]:
    if all(tally.seen.values()) and not tally.unreadable:
        return []
    return [
        Fault(f"rule {quoted(name)}: {message}", (), rule.place)
        for rule, name in zip(rules.rules, rules.names, strict=True)
        if not rule.lenient and rule.mode == "reject"
        for message in idle(rule, tally, missing_is_null, least)
    ]
