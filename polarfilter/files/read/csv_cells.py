"""Finds the cells of regular CSV records, several times as fast as a parser, since it copies none of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa

from polarfilter.files import text
from polarfilter.files.read.quotes import Offsets

_QUOTE, _RETURN, _LINE_FEED = b'"\r\n'


@dataclass(frozen=True)
class CellEnds:
    """Where each cell of some records ends in their bytes, with a line for each record."""

    data: pa.Buffer
    ends: Offsets
    has_quotes: bool
    has_doubled_quotes: bool
    has_returns: bool

    @classmethod
    def of(cls, records: Any, separator: str, width: int, has_quotes: bool, has_returns: bool) -> Self | None:
        """None unless each record has `width` cells, and no CR but in its line end. Quotes must be known to pair."""
        data = text.joined(records)
        view, lasts = np.frombuffer(data, np.uint8), np.append(text.starts(records)[1:], len(data)) - 1
        if has_returns:
            line_ends = (view[lasts - 1] == _RETURN) & (view[lasts] == _LINE_FEED)
            if sum(map(np.count_nonzero, text.masks(view, _RETURN))) != np.count_nonzero(line_ends):
                return None
        ends, doubled = text.offsets_of(b"\n" + separator.encode() + b'"' * has_quotes, data), False
        if has_quotes:
            is_quote = view[ends] == _QUOTE
            quotes = ends[is_quote]
            doubled = bool((quotes[2::2] == quotes[1:-1:2] + 1).any())
            ends = ends[~(is_quote | np.logical_xor.accumulate(is_quote))]
        if view[-1] != _LINE_FEED:
            lasts[-1] += 1
            ends = np.append(ends, len(data))
        if not np.array_equal(ends[width - 1 :: width], lasts):
            return None
        return cls(data, ends.reshape(-1, width), has_quotes, doubled, has_returns)

    def column(self, at: int) -> pl.Series:
        """The cells at one position. An empty one is null, unless it is quoted."""
        view = np.frombuffer(self.data, np.uint8)
        starts = (self.ends[:, at - 1] if at else np.append(-1, self.ends[:-1, -1])) + 1
        ends = self.ends[:, at].copy()
        if self.has_returns and at == self.ends.shape[1] - 1:
            ends -= view[ends - 1] == _RETURN
        present = starts < ends
        if self.has_quotes:
            is_quoted = present & (view.take(starts, mode="clip") == _QUOTE)
            starts, ends = starts + is_quoted, ends - is_quoted
        cells = text.between(self.data, starts, ends, present)
        if self.has_doubled_quotes and (escaped := cells.str.contains('"', literal=True)).any():
            return cells.scatter(escaped.arg_true(), cells.filter(escaped).str.replace_all('""', '"', literal=True))
        return cells
