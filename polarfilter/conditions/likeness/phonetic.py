"""`sounds_like`, by American Soundex."""

import unicodedata
from collections import defaultdict
from functools import cache, cached_property
from typing import Annotated

import polars as pl
from pydantic import Field
lazy import jellyfish
lazy import numpy as np
lazy from numpy.typing import NDArray

from polarfilter.conditions.likeness.scored import Matches, ScoredTest
from polarfilter.values import texts
from polarfilter.values.callbacks import each, evaluate, over
from polarfilter.values.exprs import position
from polarfilter.values.scope import Scope
from polarfilter.values.value import Value

_DIGITS = {"1": "BFPV", "2": "CGJKQSXZ", "3": "DT", "4": "L", "5": "MN", "6": "R"}
_VOWELS, _SILENT = "AEIOUY", "HW"
_LETTERS = frozenset("".join(_DIGITS.values()) + _VOWELS + _SILENT)
_MOST_WORDS_IN_A_REGEX = 12
_MOST_INITIALS = 3
_MOST_PAIRS = 4_000_000


def codes(values: pl.Series, whole_text: bool = False, most_words: int | None = None) -> pl.Series:
    """The codes of each text's words, up to `most_words`, end to end. A word without an ASCII letter has none.

    >>> codes(pl.Series(["Émile", "Ashcraft", " Lee", "Smith & Sons", "123", "李", ""])).to_list()
    ['E540', 'A261', 'L000', 'S530S520', '', '', '']
    """

    def letters(text: pl.Expr) -> pl.Expr:
        other = "[^A-Za-z]" if whole_text else r"[^A-Za-z\s]"
        bare = pl.when(text.str.len_bytes() == text.str.len_chars()).then(text).otherwise(text.str.normalize("NFD"))
        return bare.str.replace_all(other, "")

    soundex = each(jellyfish.soundex, pl.String())
    cleaned = evaluate(values, letters)
    if whole_text:
        return over(cleaned, soundex, pl.String())
    words = evaluate(cleaned, texts.words)
    if most_words is not None:
        words = words.list.head(most_words)
    distinct = words.explode().drop_nulls().unique()
    code = pl.element().replace_strict(distinct, soundex(distinct), default=None, return_dtype=pl.String)
    return words.list.eval(code).list.join("")


@cache
def _accented() -> dict[str, str]:
    forms: dict[str, str] = defaultdict(str)
    for char in map(chr, [*range(0x41, 0x250), *range(0x1E00, 0x1F00), 0x212A, 0x212B]):
        if (base := unicodedata.normalize("NFD", char)[0]).isascii():
            forms[base.upper()] += char
    return forms


def _spelled(letters: frozenset[str] | str) -> str:
    return "".join(_accented()[letter] for letter in sorted(letters))


def _word_pattern(code: str, space: str) -> str:
    """The words that have this code, from their first letter on. `space` is what ends a word."""

    def run(allowed: str) -> str:
        return f"[^{_spelled(_LETTERS - set(allowed + _SILENT))}{space}]*"

    pattern, vowel = f"[{_spelled(code[0])}]", f"(?:[{_spelled(_VOWELS)}]{run(_VOWELS)})"
    previous = next((letters for letters in _DIGITS.values() if code[0] in letters), "")
    for digit in code[1:]:
        if digit == "0":
            return f"{pattern}{run(previous)}{vowel}?"
        # Neighbours with one digit count once, unless a vowel parts them.
        pattern += f"{run(previous)}{vowel}{'?' * (_DIGITS[digit] != previous)}[{_spelled(_DIGITS[digit])}]"
        previous = _DIGITS[digit]
    return pattern + (r"\S*" if space else "(?s:.*)")


class SoundsLike(ScoredTest):
    """The text has as many words as an entry, and each pair's Soundex codes agree in `min_score` of 4 places.

    With `whole_text`, a text is one word.
    """

    key = "sounds_like"
    min_score: Annotated[int, Field(ge=0, le=4)] = 4
    whole_text: bool = False

    nanoseconds = 200
    highest = 4

    @property
    def lowest(self) -> float:
        return self.min_score

    @cached_property
    def _codes(self) -> pl.Series:
        return codes(self.entries.texts, self.whole_text)

    @cached_property
    def _most_words(self) -> int:
        """A text with more words than this matches no entry, so the rest of them need no codes."""
        return int(self._codes.str.len_bytes().to_numpy().max(initial=0)) // 4

    @cached_property
    def _pattern(self) -> str | None:
        """A few names that must agree in every place are one regex."""
        if self.min_score < 4 or len(self.entries) > 10 * _MOST_WORDS_IN_A_REGEX:
            return None
        names = [[code[at : at + 4] for at in range(0, len(code), 4)] for code in self._codes.unique().sort() if code]
        if not 0 < sum(map(len, names)) <= _MOST_WORDS_IN_A_REGEX:
            return None
        gap, space = f"[^{_spelled(_LETTERS)}]*", "" if self.whole_text else r"\s"
        choices = (rf"{gap}\s{gap}".join(_word_pattern(word, space) for word in name) for name in names)
        return f"^{gap}(?:{'|'.join(choices)}){gap}$"

    def test(self, value: Value, scope: Scope) -> pl.Expr | None:
        if (text := value.text()) is None or self._pattern is None:
            return super().test(value, scope)
        matches, initials = text.str.contains(self._pattern), set(self._codes.str.head(1)) - {""}
        if len(initials) > _MOST_INITIALS:
            return matches
        # Most texts start with another letter, and one byte shows that faster than a regex.
        others = [ord(letter) for other in sorted(_LETTERS - initials) for letter in (other, other.lower())]
        initial = text.cast(pl.Binary).bin.get(0, null_on_oob=True)
        return pl.when(~initial.is_in(others)).then(matches).otherwise(False)

    def closest(self, texts: pl.Series, lowest: float, earliest: bool = False) -> Matches:
        text_codes = codes(texts, self.whole_text, self._most_words + 1)
        if lowest > 3:
            entries = evaluate(text_codes, lambda code: position(code, self._codes.replace("", None)))
            return Matches(entries.cast(pl.Int64).fill_null(-1).to_numpy(), np.full(len(texts), 4.0))
        distinct = text_codes.unique()
        places = evaluate(text_codes, lambda code: position(code, distinct)).to_numpy()
        closest = self._compare(distinct, lowest, earliest)
        return Matches(closest.entries[places], closest.scores[places])

    def _compare(self, text_codes: pl.Series, lowest: float, earliest: bool) -> Matches:
        """The score of a name is that of its worst pair of words, and 0 against a name with more or fewer."""
        entries, scores = np.zeros(len(text_codes), np.int64), np.zeros(len(text_codes))
        sizes, their_sizes = text_codes.str.len_bytes().to_numpy(), self._codes.str.len_bytes().to_numpy()
        for size in set(np.unique(sizes)) & set(np.unique(their_sizes)) - {0}:
            rows, theirs = np.flatnonzero(sizes == size), np.flatnonzero(their_sizes == size)
            listed, step = _characters(self._codes[theirs], size), _MOST_PAIRS // len(theirs) + 1
            for some in np.split(rows, range(step, len(rows), step)):
                table = _scores(_characters(text_codes[some], size), listed)
                best = (table >= lowest if earliest else table).argmax(axis=1)
                entries[some], scores[some] = theirs[best], table[np.arange(len(best)), best]
        if earliest and lowest <= 0:
            entries[:] = 0
        return Matches(np.where(scores >= lowest, entries, -1), scores)


def _characters(codes: pl.Series, size: int) -> NDArray[np.uint8]:
    """Codes of one size as an array of [place, code]."""
    return np.frombuffer("".join(codes.to_list()).encode(), np.uint8).reshape(-1, size).T.copy()


def _scores(ours: NDArray[np.uint8], theirs: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """For each pair of names, the fewest places in which two of their words agree."""
    agree = [a[:, None] == b for a, b in zip(ours, theirs, strict=True)]
    by_word = [np.add.reduce(agree[at : at + 4], dtype=np.uint8) for at in range(0, len(agree), 4)]
    return np.asarray(np.minimum.reduce(by_word))
