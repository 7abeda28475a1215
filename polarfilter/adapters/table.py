"""What a filter needs of any data."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from polarfilter.engine.chunk import Chunk
from polarfilter.engine.judge import Judge
from polarfilter.engine.reasons import reasons
from polarfilter.engine.tally import Tally
from polarfilter.engine.verdict import Counting
from polarfilter.values.layout import Layout, Wanted

CHUNK_ROWS = 1_000_000


class Table(ABC):
    def __init__(self, data: Any, wanted: Wanted) -> None:
        self.data, self.wanted = data, wanted

    @abstractmethod
    def layouts(self) -> list[Layout]:
        """What the rules must fit."""

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]: ...

    @abstractmethod
    def apply(self, judge: Judge) -> Any: ...

    @abstractmethod
    def split(self, judge: Judge) -> tuple[Any, Any]: ...

    def numbered(self) -> Iterator[tuple[Chunk, pl.Series]]:
        """Each chunk, with the numbers of its rows in the whole table."""
        return ((chunk, chunk.numbers()) for chunk in self.chunks())

    def tally(self, judge: Judge) -> Tally:
        counting = Counting(detailed=True)
        for chunk in self.chunks():
            counting.total.add(counting.judge(judge.plan(chunk.layout), chunk).tally)
        return counting.total


class EagerTable(Table):
    """Data in memory. The caller's own rows are selected by a mask."""

    view: pl.DataFrame
    layout: Layout

    @abstractmethod
    def select(self, mask: pl.Series) -> Any: ...

    @abstractmethod
    def with_reasons(self, rows: Any, reasons: pl.Series) -> Any: ...

    def columns(self) -> Iterable[object]:
        return self.layout.by_name

    def layouts(self) -> list[Layout]:
        return [self.layout]

    def chunks(self) -> Iterator[Chunk]:
        return (
            Chunk(self.view.slice(start, CHUNK_ROWS), self.layout, start)
            for start in range(0, self.view.height, CHUNK_ROWS)
        )

    def apply(self, judge: Judge) -> Any:
        return self.select(judge.plan(self.layout).mask(self.view))

    def split(self, judge: Judge) -> tuple[Any, Any]:
        judge.check_reason_column(self.columns())
        plan = judge.plan(self.layout)
        mask = plan.mask(self.view)
        why = reasons(plan, plan.narrowed(self.view).filter(~mask), judge.all_failed)
        return self.select(mask), self.with_reasons(self.select(~mask), why.alias(judge.reason_column))
