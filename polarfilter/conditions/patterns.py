"""`regex`: on Polars' engine where it can, and otherwise on a backtracking one, against the clock."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Literal, NamedTuple

import polars as pl

from polarfilter.conditions import regex_backtracking, regex_literals, regex_syntax
from polarfilter.conditions.accents import AccentTest, gains_no_match
from polarfilter.errors import Fault, quoted
from polarfilter.values import javascript
from polarfilter.values.exprs import either, first_true
from polarfilter.values.scope import Scope
from polarfilter.values.value import Value

_LONGEST_UNION = 4000
# Each of these takes as much room as a long text. With some fifty in one union, Polars is ten times as slow.
_UNICODE_CLASS, _CLASS_LENGTH = re.compile(r"\\[wWpP]"), 120
_MOST_TO_EXAMINE = 8
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?+(?:\\.|[^\[\]\\])++\]", re.DOTALL)
_VERBOSE = re.compile(r"\(\?[a-zA-Z]*x")


class Pattern(NamedTuple):
    """A pattern in the syntax of the engine that will run it."""

    text: str
    native: bool  # whether Polars can run it


def runs_in_polars(pattern: str) -> bool:
    return _accepted([pattern])[0]


def _can_be_joined(pattern: str) -> bool:
    """Whether a pattern plainly ends all that it begins, so that it cannot reach into its neighbours in a union."""
    bare, depth = _ESCAPE_OR_CLASS.sub("", pattern), 0
    for mark in re.findall(r"[()\[\\]", bare):
        depth += 1 if mark == "(" else -1
        if depth < 0 or mark in "[\\":
            return False
    return depth == 0 and not _VERBOSE.search(bare)


def _accepted(patterns: list[str]) -> list[bool]:
    """Whether Polars runs each pattern. It compiles those of one query side by side."""
    tests = [pl.col("text").str.contains(pattern, strict=False).alias(str(at)) for at, pattern in enumerate(patterns)]
    return [test.item() is not None for test in pl.DataFrame({"text": [""]}).select(tests)]


def _unions(patterns: list[str], flags: str) -> tuple[list[str], set[str]]:
    """As few patterns as Polars runs fast, which together match the same texts; and those that it refuses."""
    groups: list[list[str]] = []
    alone, length = [], _LONGEST_UNION
    for pattern in dict.fromkeys(patterns):
        size = len(pattern) + _CLASS_LENGTH * len(_UNICODE_CLASS.findall(pattern))
        if not _can_be_joined(pattern):
            alone.append([pattern])
        elif (length := length + size + 5) > _LONGEST_UNION:
            groups.append([pattern])
            length = size
        else:
            groups[-1].append(pattern)
    groups += alone
    unions, refused = [], set()
    while groups:
        texts = [flags + ("|".join(map("(?:{})".format, group)) if len(group) > 1 else group[0]) for group in groups]
        halves = []
        for group, text, is_accepted in zip(groups, texts, _accepted(texts), strict=True):
            if is_accepted:
                unions.append(text)
            elif len(group) == 1:
                refused.add(group[0])
            else:
                halves += [group[: len(group) // 2], group[len(group) // 2 :]]
        groups = halves
    return unions, refused


class Regex(AccentTest):
    """A pattern is found in the text. With `syntax: javascript`, patterns are literals such as `/^a/i`.

    With `syntax: python_fallback`, a pattern that Polars refuses has the syntax of Python's `regex` package.
    """

    key = "regex"
    has_text_entries = False
    ignore_case: bool = False
    syntax: Literal["native", "javascript", "python_fallback"] = "native"

    @cached_property
    def looks_again(self) -> bool:
        if self.syntax == "javascript" or len(self.entries) > _MOST_TO_EXAMINE or self._backtracks:
            return False
        return all(map(gains_no_match, self.entries.texts))

    @property
    def composes(self) -> bool:
        return not self.looks_again

    @property
    def _flags(self) -> str:
        return "(?i)" if self.ignore_case else ""

    def _for_polars(self, written: str) -> str:
        return regex_literals.translate(written)[0] if self.syntax == "javascript" else written

    def _for_backtracking(self, written: str) -> str:
        if self.syntax == "native":
            return regex_syntax.translate(self._flags + written)
        return self._flags + (regex_literals.translate(written)[1] if self.syntax == "javascript" else written)

    @cached_property
    def _joined(self) -> tuple[list[str], set[str]]:
        """Unions are tried first, since to compile each entry of a long list would take many times as long."""
        patterns = []
        for written in self.entries.texts.to_list():
            with suppress(ValueError):  # `faults` reports it.
                patterns.append(self._for_polars(written))
        return _unions(patterns, self._flags)

    def _compile(self, written: str) -> Pattern:
        _, refused = self._joined
        if (native := self._for_polars(written)) not in refused:
            return Pattern(self._flags + native, True)
        fallback = self._for_backtracking(written)
        regex_backtracking.compiled(fallback)
        return Pattern(fallback, False)

    @cached_property
    def _patterns(self) -> list[Pattern]:
        return list(map(self._compile, self.entries.texts.to_list()))

    def faults(self) -> Iterator[Fault]:
        def wrong() -> Iterator[tuple[int, str]]:
            for at, written in enumerate(self.entries.texts.to_list()):
                try:
                    self._compile(written)
                except ValueError as error:
                    yield at, f"{quoted(written)} is not a valid regex: {error}"

        return self.entries.faults(wrong(), self.key)

    @property
    def _backtracks(self) -> bool:
        _, refused = self._joined
        return bool(refused)

    def cost(self, scope: Scope) -> float:
        return super().cost(scope) * (50 if self._backtracks else 3)

    def text(self, value: Value) -> pl.Expr | None:
        return javascript.text_of(value) if self.syntax == "javascript" else value.text()

    def _contains(self, value: Value, text: pl.Expr, pattern: Pattern, scope: Scope) -> pl.Expr:
        if pattern.native:
            return text.str.contains(pattern.text)
        rule = scope.owners.get(id(self), self.describe())
        return value.batched(text, partial(regex_backtracking.search, pattern=pattern.text, rule=rule), pl.Boolean())

    def matches(self, value: Value, scope: Scope) -> pl.Expr | None:
        if (text := self.text(value)) is None:
            return None
        unions, refused = self._joined
        patterns = self._patterns if refused else []
        others = [self._contains(value, text, pattern, scope) for pattern in patterns if not pattern.native]
        return either([*map(text.str.contains, unions), *others])

    def find(self, value: Value, scope: Scope) -> pl.Expr | None:
        value = value if self.composes else value.composed()
        if (text := self.text(value)) is None:
            return None
        return first_true(self._contains(value, text, pattern, scope) for pattern in self._patterns)

    def merge_key(self) -> str | None:
        # A runaway must be able to name its rule.
        return None if self._backtracks else super().merge_key()
