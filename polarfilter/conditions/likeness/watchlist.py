"""Scores texts against a list with RapidFuzz, after a cheap bound has ruled most pairs out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from rapidfuzz import distance, fuzz, process

from polarfilter.conditions.likeness import lengths
from polarfilter.conditions.likeness.bound import Bound
from polarfilter.conditions.likeness.scored import TOLERANCE, Pairs
from polarfilter.kernels import letters, loader
from polarfilter.kernels.strings import Array
from polarfilter.threads import thread_count
from polarfilter.values.callbacks import evaluate
from polarfilter.values.texts import composed, normalized

_FEW = 16
_MOST_PAIRS = 8_000_000


class Scorer(NamedTuple):
    """One of RapidFuzz's functions, and what bounds it."""

    function: Any
    # How many characters texts of lengths a and b must share to score t, if their initials are the same or not.
    least: Callable[[float, Array, Array, bool], Array] | None = None
    scale: int = 1
    options: dict[str, Any] | None = None


def _edits(t: float, a: Array, b: Array, same: bool) -> Array:
    return t * np.maximum(a, b)


def _jaro(t: float, a: Array, b: Array, same: bool) -> Array:
    return np.asarray((3 * t - 1) * a * b / np.maximum(a + b, 1))


SCORERS = {
    "levenshtein": Scorer(distance.Levenshtein.normalized_similarity, _edits),
    "damerau_levenshtein": Scorer(distance.DamerauLevenshtein.normalized_similarity, _edits),
    "jaro": Scorer(distance.Jaro.normalized_similarity, _jaro),
    # A shared prefix closes at most 0.4 of the gap to 1.
    "jaro_winkler": Scorer(
        distance.JaroWinkler.normalized_similarity,
        lambda t, a, b, same: _jaro((t - 0.4) / 0.6 if same else t, a, b, same),
    ),
    "token_sort": Scorer(fuzz.token_sort_ratio, lambda t, a, b, same: t * (a + b) / 2, 100),
    "token_set": Scorer(fuzz.token_set_ratio, None, 100),
    "simmetrics_smith_waterman": Scorer(distance.SmithWaterman.normalized_similarity, options={"weights": (2, -4, -1)}),
}


@dataclass(frozen=True, eq=False)
class Watchlist:
    """The entries of a `fuzzy` test, of which there is at least one, and their algorithm."""

    entries: pl.Series  # already normalised, if the texts are to be
    algorithm: str
    normalize: bool
    compose: bool  # the accents of texts that are not normalised

    @property
    def _scorer(self) -> Scorer:
        return SCORERS[self.algorithm]

    @cached_property
    def _matcher(self) -> process.Matcher:
        return process.Matcher(self.entries.to_list(), scorer=self._scorer.function, scorer_kwargs=self._scorer.options)

    @cached_property
    def _listed(self) -> Array:
        return self.entries.to_numpy()

    @staticmethod
    def _prepared(texts: pl.Series, normalize: bool) -> list[str]:
        return (normalized(texts) if normalize else texts).to_list()

    def _is_worth_bounding(self, rows: int, cutoff: float) -> bool:
        if not self._scorer.least or cutoff < 0.6 - TOLERANCE or self._longest > letters.LONGEST:
            return False
        if rows <= _FEW and cutoff not in self._bounds:
            return False
        per_row = 1.5e-7 * (1 + self.normalize) + 3e-9 * len(self.entries)
        return loader.ready("polarfilter.kernels.letters", rows, per_row)

    def pairs(self, texts: pl.Series, lowest: float, every: bool) -> Iterator[Pairs]:
        """Pairs that reach `lowest`, scaled to 1: `every` one, or else at least the best of each row."""
        cutoff = max(lowest - TOLERANCE, 0)
        score = self._bounded if self._is_worth_bounding(len(texts), cutoff) else self._against_all
        for rows, entries, scores in score(texts, cutoff, every, self._reading):
            reached = scores >= cutoff * self._scorer.scale
            yield rows[reached], entries[reached], scores[reached] / self._scorer.scale

    def matches(self, texts: pl.Series, lowest: float) -> pl.Series:
        matched = np.zeros(len(texts), np.bool_)
        for rows, _, _ in self.pairs(texts, lowest, every=False):
            matched[rows] = True
        return pl.Series(matched)

    def _shortened(self, texts: pl.Series, cutoff: float) -> pl.Series:
        return lengths.shortened(texts, lengths.longest_match(self.algorithm, self._longest, cutoff), self.normalize)

    def _against_all(self, texts: pl.Series, cutoff: float, every: bool, reading: int) -> Iterator[Pairs]:
        normalize = reading == letters.NORMALIZED
        if self.compose and reading != letters.AS_WRITTEN:
            texts = evaluate(texts, composed)
        # RapidFuzz's cutoff is less precise than its scores, so it is given some slack.
        loose = max(cutoff - 1e-6, 0) * self._scorer.scale
        is_long = texts.str.len_bytes().to_numpy() > max(lengths.LONG_TEXT, self._longest)
        if not is_long.any():
            yield from self._as_queries(texts, loose, every, normalize)
            return
        short, long = np.flatnonzero(~is_long), np.flatnonzero(is_long)
        yield from _at(short, self._as_queries(texts.gather(short), loose, every, normalize))
        yield from _at(long, self._as_choices(self._shortened(texts.gather(long), cutoff), loose, normalize))

    def _as_queries(self, texts: pl.Series, cutoff: float, every: bool, normalize: bool) -> Iterator[Pairs]:
        step = _MOST_PAIRS // len(self.entries) + 1
        search = self._matcher.within if every else self._matcher.best
        for start in range(0, len(texts), step):
            queries = self._prepared(texts.slice(start, step), normalize)
            workers = thread_count() if len(queries) > _FEW else 1
            ends, entries, scores = search(queries, score_cutoff=cutoff, workers=workers)
            yield np.repeat(np.arange(start, start + len(queries)), np.diff(ends)), entries, scores

    def _as_choices(self, texts: pl.Series, cutoff: float, normalize: bool) -> Iterator[Pairs]:
        """RapidFuzz's table for a query takes 32 bytes a character or more, so long texts trade places with entries."""
        step = _MOST_PAIRS // len(self.entries) + 1
        for start in range(0, len(texts), step):
            choices = self._prepared(texts.slice(start, step), normalize)
            matcher = process.Matcher(choices, scorer=self._scorer.function, scorer_kwargs=self._scorer.options)
            scores = matcher.all(self._listed, score_cutoff=cutoff, dtype=np.float64, workers=thread_count()).T
            rows, entries = np.nonzero(scores >= cutoff)
            yield start + rows, entries, scores[rows, entries]

    @cached_property
    def _longest(self) -> int:
        return int(self.entries.str.len_bytes().to_numpy().max())

    @cached_property
    def _bounds(self) -> dict[float, Bound]:
        return {}

    def _bound(self, cutoff: float) -> Bound:
        if cutoff not in self._bounds:
            assert self._scorer.least
            entries = self.entries
            if self._reading == letters.WORDS:
                entries = pl.Series([" ".join(entry.split()) for entry in entries])
            self._bounds[cutoff] = Bound(entries, partial(self._scorer.least, cutoff))
        return self._bounds[cutoff]

    @property
    def _reading(self) -> int:
        if self.normalize:
            return letters.NORMALIZED
        if self.algorithm == "token_sort":
            return letters.WORDS
        return letters.COMPOSED if self.compose else letters.AS_WRITTEN

    def _bounded(self, texts: pl.Series, cutoff: float, every: bool, reading: int) -> Iterator[Pairs]:
        rows, entries, unbounded, unread = self._bound(cutoff).candidates(texts, reading)
        if len(rows):
            ours, theirs = self._prepared(texts[rows], reading == letters.NORMALIZED), self._listed[entries]
            yield rows, entries, process.cpdist(ours, theirs, scorer=self._scorer.function, dtype=np.float64)
        if len(unbounded):
            yield from _at(unbounded, self._against_all(texts[unbounded], cutoff, every, reading))
        if len(unread):
            yield from _at(unread, self._read_first(texts[unread], cutoff, every, reading))

    def _read_first(self, texts: pl.Series, cutoff: float, every: bool, reading: int) -> Iterator[Pairs]:
        """The pairs of texts whose reading takes more of Unicode than the bound knows."""
        if reading == letters.WORDS:
            return self._against_all(texts, cutoff, every, reading)
        read = normalized(self._shortened(texts, cutoff)) if self.normalize else evaluate(texts, composed)
        return self._bounded(read, cutoff, every, letters.AS_WRITTEN)


def _at(rows: Array, pairs: Iterator[Pairs]) -> Iterator[Pairs]:
    """The pairs found among some rows, numbered as in the whole."""
    return ((rows[among], entries, scores) for among, entries, scores in pairs)
