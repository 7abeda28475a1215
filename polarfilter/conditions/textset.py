"""A list of literal texts, and the fastest way to look for them."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, get_args

import polars as pl

from polarfilter.kernels import loader
from polarfilter.kernels.compiler import compiled
from polarfilter.unstable import extract_many
from polarfilter.values.callbacks import evaluate
from polarfilter.values.exprs import either, is_among, least, or_false, position
from polarfilter.values.value import Value
lazy from polarfilter.conditions.stems import Occurrences, Stems
lazy from polarfilter.kernels import lookup, strings

Where = Literal["whole", "start", "end", "anywhere"]
_WHERE = get_args(Where)  # in the order of the numbers that `kernels.lookup` gives them

# Past these sizes Polars spends its time building a set again for each batch, or its regex outgrows its cache.
LONGEST_SET = 2000
LONGEST_REGEX = 8000
_MOST_SIZES_OF_A_STEM = 3
_MOST_BYTES_TO_HASH = 16_000_000  # More text than this holds nearly every stem, and repays a whole automaton.


@dataclass(frozen=True, eq=False)
class TextSet:
    """Texts, and `where` in a value to look for them."""

    texts: pl.Series
    numbers: pl.Series  # the position in the rule's list that each text stands for, ascending
    where: Where

    @classmethod
    def of(cls, texts: pl.Series, where: Where, numbers: pl.Series | None = None) -> TextSet:
        """Null texts match nothing."""
        present = texts.is_not_null()
        return cls(texts.filter(present), present.arg_true() if numbers is None else numbers.filter(present), where)

    @cached_property
    def _by_size(self) -> list[tuple[int, pl.Series, pl.Series]]:
        table = pl.DataFrame({"size": self.texts.str.len_chars(), "text": self.texts, "number": self.numbers})
        return [(part["size"][0], part["text"], part["number"]) for part in table.partition_by("size")]

    @cached_property
    def _empty(self) -> int | None:
        """The empty text starts, ends and occurs in every other."""
        empty = self.numbers.filter(self.texts == "")
        return empty[0] if len(empty) and self.where != "whole" else None

    @property
    def _needs_no_regex(self) -> bool:
        return self.where == "whole" or (self.where != "anywhere" and len(self._by_size) <= 2)

    def matches(self, value: Value, text: pl.Expr | None) -> pl.Expr | None:
        if text is None or self.texts.is_empty():
            return None
        if self._empty is not None:
            return text.is_not_null()
        if len(self.texts) == 1 and self.where != "whole":
            return self._matches_one(text, self.texts[0])
        if len(self.texts) <= LONGEST_SET and self._needs_no_regex:
            return self._matches(text)
        if len(self.texts) <= LONGEST_SET and self.texts.str.len_bytes().sum() <= LONGEST_REGEX:
            return self._matches_regex(text)
        return value.batched(text, partial(self._search, earliest=False), pl.Boolean(), costly=False)

    def _matches_one(self, text: pl.Expr, entry: str) -> pl.Expr:
        if self.where == "anywhere":
            return text.str.contains(entry, literal=True)
        return text.str.starts_with(entry) if self.where == "start" else text.str.ends_with(entry)

    def _matches_regex(self, text: pl.Expr) -> pl.Expr:
        choices = "|".join(self.texts.str.escape_regex())
        matched = text.str.contains({"start": f"^(?:{choices})", "end": f"(?:{choices})$"}.get(self.where, choices))
        # A regex of many long texts is slow, but if their first characters tell them apart, few rows need it.
        if self.where != "anywhere" and (shortest := min(size for size, *_ in self._by_size)) >= 8:
            stem, stems = self._cut(text, shortest), evaluate(self.texts, partial(self._cut, size=shortest))
            if stems.n_unique() >= 20:
                by_size = self._matches_by_stem(text, stem, stems)
                matched = matched if by_size is None else by_size
                return pl.when(is_among(stem, stems.unique())).then(matched).otherwise(False)
        return matched

    def _matches_by_stem(self, text: pl.Expr, stem: pl.Expr, stems: pl.Series) -> pl.Expr | None:
        """Cut each value to the sizes of the texts that have its stem. None if some stem has many sizes."""
        table = pl.DataFrame({"stem": stems, "size": self.texts.str.len_chars()}).unique(maintain_order=True)
        turns = table.with_columns(turn=pl.int_range(pl.len()).over("stem")).partition_by("turn")
        if len(turns) > _MOST_SIZES_OF_A_STEM:
            return None
        return either(is_among(self._cut(text, position(stem, one["stem"], one["size"])), self.texts) for one in turns)

    def find(self, value: Value, text: pl.Expr | None) -> pl.Expr | None:
        if text is None or self.texts.is_empty():
            return None
        if len(self.texts) > LONGEST_SET:
            entry = value.batched(text, partial(self._search, earliest=True), pl.UInt32(), costly=False)
        else:
            entry = self._find(text)
        return entry if self._empty is None else least([entry, pl.when(text.is_not_null()).then(self._empty)])

    def _cut(self, text: pl.Expr, size: int | pl.Expr) -> pl.Expr:
        return text.str.head(size) if self.where == "start" else text.str.tail(size)

    def _matches(self, text: pl.Expr) -> pl.Expr:
        if self.where == "whole":
            return is_among(text, self.texts)
        if self.where == "anywhere":
            return text.str.contains_any(pl.lit(self.texts).implode())
        return or_false(either(is_among(self._cut(text, size), texts) for size, texts, _ in self._by_size))

    def _find(self, text: pl.Expr) -> pl.Expr:
        if self.where == "whole":
            return position(text, self.texts, self.numbers)
        if self.where == "anywhere":
            occurring = extract_many(text, pl.lit(self.texts.unique()).implode())
            return occurring.list.eval(position(pl.element(), self.texts, self.numbers)).list.min()
        return least(position(self._cut(text, size), texts, numbers) for size, texts, numbers in self._by_size)

    @cached_property
    def _index(self) -> lookup.Index:
        return compiled(lookup.build)(strings.utf8(self.texts), _WHERE.index(self.where))

    @cached_property
    def _stems(self) -> Stems:
        return Stems(self.texts)

    def _narrowed(self, texts: pl.Series) -> TextSet:
        """Without most of the entries that these texts lack. An automaton takes microseconds for each entry."""
        if self.where != "anywhere" or texts.estimated_size() > _MOST_BYTES_TO_HASH:
            return self
        possible = Occurrences(texts, tuple(self._stems.by_size)).may_hold(self._stems)
        possible[0] = True  # A set is never empty.
        return TextSet(self.texts.filter(possible), self.numbers.filter(possible), self.where)

    def _search(self, texts: pl.Series, earliest: bool) -> pl.Series:
        if self.where == "anywhere":
            per_row = 2e-8 * texts.estimated_size() / len(texts)
        else:
            per_row = 5e-8 if self.where == "whole" else 5e-7
        if not loader.ready("polarfilter.kernels.lookup", len(texts), per_row, per_call=len(self.texts) * 5e-8):
            narrowed = self._narrowed(texts)
            return evaluate(texts, narrowed._find if earliest else narrowed._matches)
        search = compiled(lookup.search)
        entries = pl.Series(search(strings.utf8(texts), self._index, _WHERE.index(self.where), earliest))
        return self.numbers.gather(entries.set(entries < 0, None)) if earliest else entries >= 0
