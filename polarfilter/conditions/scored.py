"""Tests that score a text against each entry, and match from a threshold up."""

from typing import ClassVar

import polars as pl

from polarfilter.conditions.field import ListTest
from polarfilter.values.scope import Scope
from polarfilter.values.value import Value

TOLERANCE = 1e-9  # A score equal to the threshold matches, however floats round it.
MATCH = pl.Struct({"entry": pl.UInt32, "score": pl.Float64})


class ScoredTest(ListTest):
    highest: ClassVar[float]

    @property
    def lowest(self) -> float:
        """The lowest score that matches."""
        raise NotImplementedError

    def closest(self, texts: pl.Series, lowest: float, earliest: bool = False) -> pl.DataFrame:
        """For each text, the `entry` with the best `score`, or the `earliest` entry, of those that reach `lowest`."""
        raise NotImplementedError

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        if (text := value.text()) is None or not self.entries.values:
            return None
        return value.batched(
            text, lambda texts: self.closest(texts, self.lowest)["entry"].is_not_null(), pl.Boolean(), self.is_costly
        )

    def find(self, value: Value, scope: Scope) -> pl.Expr | None:
        if (text := value.text()) is None or not self.entries.values:
            return None
        return value.batched(text, lambda texts: self.closest(texts, self.lowest, earliest=True)["entry"], pl.UInt32())

    @property
    def is_costly(self) -> bool:
        return True

    def cost(self, scope: Scope) -> float:
        return super().cost(scope) * (1 + len(self.entries) / 500)


def pick(pairs: pl.DataFrame, rows: int, earliest: bool) -> pl.DataFrame:
    """From scored pairs of `row` and `entry`, the one that each row keeps."""
    order = ["entry"] if earliest else ["score", "entry"]
    chosen = pairs.sort(order, descending=[name == "score" for name in order]).unique("row", keep="first").sort("row")
    empty = pl.DataFrame(schema=MATCH.to_schema()).clear(rows)
    return pl.DataFrame([values.scatter(chosen["row"], chosen[values.name]) for values in empty])
