"""Tests for literal text."""

from functools import cached_property
from typing import ClassVar

import polars as pl

from polarfilter.conditions.accents import AccentTest
from polarfilter.conditions.parts import Parts, parts_of
from polarfilter.conditions.textset import TextSet, Where
from polarfilter.values import texts
from polarfilter.values.callbacks import evaluate
from polarfilter.values.scope import Scope
from polarfilter.values.value import Value
lazy from polarfilter.conditions.whole_words import WholeWords


class LiteralTest(AccentTest):
    """A test that looks for its entries, as they are written, in one part of the text."""

    where: ClassVar[Where]
    ends_inside: ClassVar[bool] = False  # whether more of the text can follow a match
    ignore_case: bool = False

    @cached_property
    def _texts(self) -> pl.Series:
        return evaluate(self.entries.texts, texts.fold) if self.ignore_case else self.entries.texts

    @cached_property
    def _set(self) -> TextSet | Parts | WholeWords:
        return TextSet.of(self._texts, self.where)

    def cost(self, scope: Scope) -> float:
        return super().cost(scope) * (1 + 3 * self.ignore_case + (len(self.entries) > 1))

    @property
    def composes(self) -> bool:
        return not self.entries.is_ascii

    @cached_property
    def looks_again(self) -> bool:
        """Of ASCII, only these characters compose with a mark that follows them."""
        return self.ends_inside and bool(self.entries.texts.str.contains(r"[A-Za-z<=>]\z").any())

    def matches(self, value: Value, scope: Scope) -> pl.Expr | None:
        return self._set.matches(value, value.text(self.ignore_case))

    def find(self, value: Value, scope: Scope) -> pl.Expr | None:
        value = value if self.composes else value.composed()
        return self._set.find(value, value.text(self.ignore_case))


class StartsWith(LiteralTest):
    """The text starts with an entry."""

    key = "starts_with"
    where = "start"
    ends_inside = True
    nanoseconds = 8


class EndsWith(LiteralTest):
    """The text ends with an entry."""

    key = "ends_with"
    where = "end"
    nanoseconds = 10


class Contains(LiteralTest):
    """An entry occurs in the text. With `whole_words`, it neither starts nor ends inside a word."""

    key = "contains"
    where = "anywhere"
    ends_inside = True
    nanoseconds = 30
    whole_words: bool = False

    @cached_property
    def _set(self) -> TextSet | WholeWords:
        return WholeWords(self._texts) if self.whole_words else TextSet.of(self._texts, self.where)


class PartOf(LiteralTest):
    """The text is not empty, and occurs in an entry."""

    key = "part_of"

    @cached_property
    def _set(self) -> TextSet | Parts:
        return parts_of(self._texts)
