"""`fuzzy`, and the choice of who scores: RapidFuzz, a Polars formula, or a kernel."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Annotated, Literal, Self

import polars as pl
from pydantic import Field
lazy import numpy as np

from polarfilter.conditions.likeness import formulas, lengths
from polarfilter.conditions.likeness.agreeing import AgreeingTest
from polarfilter.conditions.likeness.scored import TOLERANCE, Matches, Pairs, Scores
from polarfilter.kernels import loader
from polarfilter.kernels.compiler import compiled
from polarfilter.values.callbacks import evaluate
from polarfilter.values.exprs import either
from polarfilter.values.scope import Scope
from polarfilter.values.texts import normalized
from polarfilter.values.value import Value
lazy from polarfilter.conditions.likeness.watchlist import Watchlist
lazy from polarfilter.kernels import alignment, strings

Algorithm = Literal[
    "levenshtein", "damerau_levenshtein", "jaro", "jaro_winkler", "token_sort", "token_set",
    "simmetrics_jaro", "simmetrics_jaro_winkler", "simmetrics_needleman_wunsch", "simmetrics_smith_waterman",
    "simmetrics_gotoh", "simmetrics_windowed_gotoh", "simmetrics_monge_elkan", "simmetrics_qgrams",
    "simmetrics_length_deviation", "simmetrics_mean_length", "simmetrics_block", "simmetrics_euclidean",
    "simmetrics_cosine", "simmetrics_dice", "simmetrics_jaccard", "simmetrics_overlap", "simmetrics_matching",
]  # fmt: skip
# In the order of the numbers that `kernels.alignment` gives them.
_KERNELS = [
    f"simmetrics_{name}"
    for name in ("jaro", "jaro_winkler", "needleman_wunsch", "gotoh", "windowed_gotoh", "monge_elkan")
]
_MOST_NATIVE_ENTRIES = 8


class Fuzzy(AgreeingTest):
    """The text scores at least `threshold` against an entry.

    With `normalize`, case and accents do not count, punctuation is a space, and a text with no letter or digit matches
    nothing.
    """

    key = "fuzzy"
    threshold: Annotated[float, Field(ge=0, le=1)]
    algorithm: Algorithm = "levenshtein"
    normalize: bool = True

    nanoseconds = 300
    highest = 1

    @property
    def lowest(self) -> float:
        return self.threshold

    @property
    def composes(self) -> bool:
        return not self.normalize

    def as_lenient(self) -> Self:
        return super().as_lenient().changed()  # Any watchlist that it has built would still compose.

    @property
    def is_costly(self) -> bool:
        """The bound on a short list is faster than finding the distinct values."""
        return len(self.entries) > 20 or self.algorithm.startswith(("simmetrics", "token")) or self.threshold < 0.7

    @cached_property
    def _listed(self) -> pl.DataFrame:
        """The `text` of each entry that can match, as it is compared, and its `position` in the list."""
        texts = normalized(self.entries.texts).replace("", None) if self.normalize else self.entries.texts
        return texts.to_frame("text").with_row_index("position").drop_nulls()

    @property
    def _texts(self) -> pl.Series:
        return self._listed["text"]

    @cached_property
    def _watchlist(self) -> Watchlist | None:
        """None for the algorithms that RapidFuzz lacks."""
        if self.algorithm in formulas.FORMULAS or self.algorithm in _KERNELS or self._texts.is_empty():
            return None
        return Watchlist(self._texts, self.algorithm, self.normalize, self.composes and not self._lenient)

    def as_compared(self, value: Value) -> Value:
        """A watchlist composes accents itself, since its bound reads every byte anyway."""
        return value if self.composes and self._watchlist else super().as_compared(value)

    def _longest_match(self, lowest: float) -> int | None:
        longest_entry = self._listed.select(pl.col("text").str.len_chars().max().fill_null(0)).item()
        return lengths.longest_match(self.algorithm, longest_entry, lowest)

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        text = value.text()
        native = self.algorithm in formulas.FORMULAS and not self.normalize and not self.agree
        if text is None or not native or len(self.entries) > _MOST_NATIVE_ENTRIES:
            return super().test(value, scope)
        if (longest := self._longest_match(self.threshold)) is not None:
            text = pl.when(text.str.len_bytes() > lengths.LONG_TEXT).then(text.str.head(longest + 1)).otherwise(text)
        return either(
            formulas.score(self.algorithm, text, entry) >= self.threshold - TOLERANCE for entry in self._texts
        )

    def matches(self, texts: pl.Series) -> pl.Series:
        if self._watchlist is None or self.threshold <= TOLERANCE:
            return super().matches(texts)
        return self._watchlist.matches(texts, self.threshold)

    def pairs(self, texts: pl.Series, lowest: float, every: bool = True) -> Iterator[Pairs]:
        pairs = self._watchlist.pairs(texts, lowest, every) if self._watchlist else self._entry_by_entry(texts, lowest)
        # A text with nothing left scores 0, so only that threshold needs to be told.
        can_match = np.ones(len(texts), np.bool_)
        if self.normalize and lowest <= TOLERANCE:
            can_match = (normalized(texts) != "").to_numpy()
        positions = self._listed["position"].cast(pl.Int64).to_numpy()
        for rows, entries, scores in pairs:
            kept = can_match[rows]
            yield rows[kept], positions[entries[kept]], scores[kept]

    def closest(self, texts: pl.Series, lowest: float, earliest: bool = False) -> Matches:
        return Matches.of(len(texts), self.pairs(texts, lowest, every=earliest), earliest)

    def _entry_by_entry(self, texts: pl.Series, lowest: float) -> Iterator[Pairs]:
        texts = lengths.shortened(texts, self._longest_match(lowest), self.normalize)
        score = self._scorer(normalized(texts) if self.normalize else texts)
        for at, entry in enumerate(self._texts):
            scores = score(entry)
            rows = np.flatnonzero(scores >= lowest - TOLERANCE)
            yield rows, np.full(len(rows), at), scores[rows]

    def _scorer(self, texts: pl.Series) -> Callable[[str], Scores]:
        """A function from one entry to the score of every text."""
        if self.algorithm not in _KERNELS:
            return lambda entry: evaluate(texts, lambda text: formulas.score(self.algorithm, text, entry)).to_numpy()
        points = strings.code_points(texts)
        cells = len(points.data) * int(self._texts.str.len_chars().sum())
        ready = loader.ready("polarfilter.kernels.alignment", len(texts), cells * 3e-6 / len(texts))
        kernel = compiled(alignment.scores) if ready else alignment.scores
        number = _KERNELS.index(self.algorithm)
        return lambda entry: kernel(points, strings.code_points(pl.Series([entry])).data, number)
