"""Scores texts against a list with RapidFuzz, after a cheap bound has ruled most pairs out."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from rapidfuzz import distance, fuzz, process

from polarfilter.conditions.likeness.scored import TOLERANCE, Matches
from polarfilter.kernels import letters, strings
from polarfilter.kernels.loader import compiled, earned
from polarfilter.values import texts as forms
from polarfilter.values.callbacks import built_once

Pairs = tuple[Any, Any, Any]  # rows, entries and scores; all the pairs of a row come together

_FEW = 16
_MOST_PAIRS = 8_000_000


class Scorer(NamedTuple):
    function: Any
    # How many characters texts of lengths a and b must share to score t, if their initials are the same or not.
    least: Callable[[float, Any, Any, bool], Any] | None = None
    scale: int = 1
    options: dict[str, Any] | None = None


def _edits(t: float, a: Any, b: Any, same: bool) -> Any:
    return t * np.maximum(a, b)


def _jaro(t: float, a: Any, b: Any, same: bool) -> Any:
    return (3 * t - 1) * a * b / np.maximum(a + b, 1)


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


@cache
def _base_letters() -> Any:
    """For each code point of up to two bytes, the ASCII letter that it normalises to, or 0."""
    normal = forms.normalized(pl.Series([f"A{chr(code)}A" for code in range(2048)]))
    return np.array([ord(text[1]) if re.fullmatch("A[A-Z]A", text) else 0 for text in normal], np.uint8)


@dataclass(frozen=True, eq=False)
class Watchlist:
    entries: pl.Series  # already normalised, if the texts are to be
    algorithm: str
    normalize: bool

    @property
    def _scorer(self) -> Scorer:
        return SCORERS[self.algorithm]

    @built_once
    def _matcher(self) -> Any:
        return process.Matcher(self.entries.to_list(), scorer=self._scorer.function, scorer_kwargs=self._scorer.options)

    @built_once
    def _listed(self) -> Any:
        return self.entries.to_numpy()

    @staticmethod
    def _prepared(texts: pl.Series, normalize: bool) -> list[str]:
        return (forms.normalized(texts) if normalize else texts).to_list()

    def closest(self, texts: pl.Series, lowest: float, earliest: bool) -> Matches:
        cutoff = max(lowest - TOLERANCE, 0)
        work = len(texts) * (1.5e-7 * (1 + self.normalize) + 3e-9 * len(self.entries))
        bounded = self._scorer.least and lowest >= 0.6 and self._longest <= letters.LONGEST
        if bounded and len(texts) > _FEW and earned(work):
            pairs = self._bounded(texts, cutoff, earliest, self.normalize)
        else:
            pairs = self._against_all(texts, np.arange(len(texts)), cutoff, earliest, self.normalize)
        found = Matches(np.full(len(texts), -1, np.int32), np.empty(len(texts)))
        for rows, entries, scores in pairs:
            order = np.flatnonzero(scores >= cutoff * self._scorer.scale)
            order = order[np.lexsort((entries[order], *([] if earliest else [-scores[order]]), rows[order]))]
            chosen = order[np.diff(rows[order], prepend=-1) != 0]
            found.entries[rows[chosen]], found.scores[rows[chosen]] = (
                entries[chosen],
                scores[chosen] / self._scorer.scale,
            )
        return found

    def _against_all(
        self, texts: pl.Series, rows: Any, cutoff: float, earliest: bool, normalize: bool
    ) -> Iterator[Pairs]:
        step = _MOST_PAIRS // len(self.entries) + 1
        search = self._matcher.within if earliest else self._matcher.best
        # RapidFuzz's cutoff is less precise than its scores, so it is given some slack.
        loose = max(cutoff - 1e-6, 0) * self._scorer.scale
        for start in range(0, len(rows), step):
            queries = self._prepared(texts.slice(start, step), normalize)
            ends, entries, scores = search(queries, score_cutoff=loose, workers=-1 if len(queries) > _FEW else 1)
            yield np.repeat(rows[start : start + step], np.diff(ends)), entries, scores

    @built_once
    def _longest(self) -> int:
        return int(self.entries.str.len_bytes().to_numpy().max())

    @built_once
    def _sieves(self) -> dict[float, tuple[Any, letters.Sieve]]:
        return {}

    def _sieve(self, cutoff: float) -> tuple[Any, letters.Sieve]:
        """The order of the entries by length, and their sieve in that order."""
        if cutoff not in self._sieves:
            assert self._scorer.least
            entries = (
                pl.Series([" ".join(entry.split()) for entry in self.entries])
                if self.algorithm == "token_sort"
                else self.entries
            )
            order = entries.str.len_chars().arg_sort().to_numpy()
            a, b = np.indices((letters.LONGEST + 1, self._longest + 1))
            least = np.ceil([self._scorer.least(cutoff, a, b, same) - 1e-6 for same in (False, True)]).astype(np.int64)
            self._sieves[cutoff] = (
                order,
                letters.sieve(compiled(letters.sign)(*strings.utf8(entries.gather(order))), least),
            )
        return self._sieves[cutoff]

    def _bounded(self, texts: pl.Series, cutoff: float, earliest: bool, normalize: bool) -> Iterator[Pairs]:
        order, sieve = self._sieve(cutoff)
        # Past this many candidates, RapidFuzz scores the whole list faster than it scores them pair by pair.
        most = min(len(self.entries) // 50 + 1, 100)
        # Normalising, and sorting words, change the length of a text unless it is plain.
        only_plain = normalize or self.algorithm == "token_sort"
        data, starts, sizes = encoded = strings.utf8(texts)
        rows, partners, outcomes = compiled(letters.candidates)(encoded, sieve, most, only_plain)
        if normalize and len(odd := np.flatnonzero(outcomes == letters.NOT_PLAIN)):
            # Most such texts only have accents, and a table strips those far faster than Unicode's algorithm.
            bare = compiled(letters.unaccented)(data, starts[odd], sizes[odd], _base_letters())
            more, their_partners, outcomes[odd] = compiled(letters.candidates)(bare, sieve, most, only_plain)
            rows, partners = np.concatenate([rows, odd[more]]), np.concatenate([partners, their_partners])
        if len(rows):
            ours, theirs = self._prepared(texts.gather(rows), normalize), self._listed[order[partners]]
            yield rows, order[partners], process.cpdist(ours, theirs, scorer=self._scorer.function, dtype=np.float64)
        if normalize and len(odd := np.flatnonzero(outcomes == letters.NOT_PLAIN)):
            for rows, *scored in self._bounded(forms.normalized(texts.gather(odd)), cutoff, earliest, False):
                yield odd[rows], scored[0], scored[1]
        if len(others := np.flatnonzero(outcomes == letters.CROWDED if normalize else outcomes)):
            yield from self._against_all(texts.gather(others), others, cutoff, earliest, normalize)
