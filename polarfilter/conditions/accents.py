"""Spares most rows the composing of accents, in tests to which that can only take matches away."""

import re

import polars as pl

from polarfilter.conditions.listed import ListTest
from polarfilter.values import texts
from polarfilter.values.exprs import or_false
from polarfilter.values.scope import Scope
from polarfilter.values.value import Value

_ESCAPE = r"\\[ds!-/:;=?@\[-`{-~]"
_REQUIRED, _OPTIONAL = r"(?:\+|\{[1-9][0-9,]*\})\??", r"(?:[*?]|\{0[0-9,]*\})\??"
_PIECE = re.compile(
    rf"(?P<character>[^\\.\[\](){{}}^$|?*+]|{_ESCAPE}|\[(?!\^)(?:[^\\\[\]]|{_ESCAPE})+\])"
    rf"(?:{_REQUIRED}|(?P<optional>{_OPTIONAL}))?"
    r"|(?P<anchor>[$^])"
    r"|(?P<run>(?:\.|\\[wS])[*+]\??)"
    rf"|(?P<group>\((?:\?:)?|\||\)(?:{_REQUIRED}|{_OPTIONAL})?)"
    r"|(?P<unknown>.)",
    re.DOTALL,
)
_MADE_BY_COMPOSING = "K;`"  # from the Kelvin sign, the Greek question mark and the Greek varia


def gains_no_match(pattern: str) -> bool:
    r"""Whether a valid pattern that is found in a composed text is sure to be found in the text as it is stored.

    Digits, spaces and nearly all of ASCII were there before composing. What lies between two of those is all `\w`, or
    all `\S`, in both forms or in neither.

    >>> [gains_no_match(pattern) for pattern in (r"^[a-m]\w+@.*\.org$", "^.{3}$", r"e\b", "é")]
    [True, False, False, False]
    """
    pieces = list(_PIECE.finditer(pattern))
    kinds = [None, *(piece.lastgroup for piece in pieces), None]
    neighbours = {kinds[at + side] for at, kind in enumerate(kinds) if kind == "run" for side in (-1, 1)}
    if not pattern.isascii() or "unknown" in kinds or not neighbours <= {"character", "anchor"}:
        return False
    characters = "|".join({piece["character"] for piece in pieces} - {None})
    return not characters or not pl.Series([_MADE_BY_COMPOSING]).str.contains(characters).item()


class AccentTest(ListTest):
    """A test that, unless it `composes`, judges text as it is stored, and then looks again at the rows that match."""

    @property
    def looks_again(self) -> bool:
        """Whether an accent that follows could undo a match."""
        raise NotImplementedError

    def matches(self, value: Value, scope: Scope) -> pl.Expr | None:
        raise NotImplementedError

    def _is_doubtful(self, value: Value) -> bool:
        return value.kind == "text" and not value.lenient and not self.composes and self.looks_again

    def _still_matches(self, value: Value, scope: Scope) -> pl.Expr:
        text = value.plain()
        several = len(self.entries) > 1
        again = or_false(self.matches(Value(pl.element() if several else texts.composed(text), pl.String()), scope))
        if several:
            # Their test names the text twice, so Polars would compose it for every row, unless it is a list's item.
            again = pl.concat_list(text).list.eval(texts.composed(pl.element())).list.eval(again).list.first()
        return pl.when(texts.is_wide(text)).then(again).otherwise(True)

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        matches = self.matches(value, scope)
        if matches is None or not self._is_doubtful(value):
            return matches
        return pl.when(matches).then(self._still_matches(value, scope)).otherwise(False)

    def in_two_steps(self, scope: Scope) -> tuple[pl.Expr, pl.Expr] | None:
        """The test of a column as it is stored, and the second look at the rows which pass that."""
        value = self.column(scope)
        if value is None or value.dtype != pl.String or not self._is_doubtful(value):
            return None
        return or_false(self.matches(value, scope)), self._still_matches(value, scope)
