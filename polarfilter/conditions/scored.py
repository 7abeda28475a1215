"""Tests that score a text against each entry, and match from a threshold up."""

from typing import Any, ClassVar, NamedTuple

import polars as pl

from polarfilter.conditions.field import ListTest
from polarfilter.values.scope import Scope
from polarfilter.values.value import Value

TOLERANCE = 1e-9  # A score equal to the threshold matches, however floats round it.
MATCH = pl.Struct({"entry": pl.UInt32, "score": pl.Float64})


class Matches(NamedTuple):
    """For each text, the position of an entry or -1, and their score. Both are NumPy arrays."""

    entries: Any
    scores: Any

    def to_struct(self) -> pl.Series:
        found = pl.Series(self.entries >= 0)
        entries = pl.Series(self.entries).cast(pl.UInt32, strict=False)
        return pl.DataFrame(
            {"entry": entries, "score": pl.Series(self.scores, dtype=pl.Float64).set(~found, None)}
        ).to_struct()


class ScoredTest(ListTest):
    highest: ClassVar[float]

    @property
    def lowest(self) -> float:
        """The lowest score that matches."""
        raise NotImplementedError

    def closest(self, texts: pl.Series, lowest: float, earliest: bool = False) -> Matches:
        """For each text, the entry with the best score, or the `earliest` entry, of those that reach `lowest`."""
        raise NotImplementedError

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        if (text := value.text()) is None or not self.entries.values:
            return None
        return value.batched(
            text, lambda texts: pl.Series(self.closest(texts, self.lowest).entries >= 0), pl.Boolean(), self.is_costly
        )

    def find(self, value: Value, scope: Scope) -> pl.Expr | None:
        if (text := value.text()) is None or not self.entries.values:
            return None
        return value.batched(
            text, lambda texts: self.closest(texts, self.lowest, True).to_struct().struct["entry"], pl.UInt32()
        )

    @property
    def is_costly(self) -> bool:
        return True

    def cost(self, scope: Scope) -> float:
        return super().cost(scope) * (1 + len(self.entries) / 500)
