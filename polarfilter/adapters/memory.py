"""Plain values, dicts and Arrow tables."""

from collections.abc import Iterable
from itertools import compress
from typing import Any

import polars as pl

from polarfilter.adapters.table import EagerTable
from polarfilter.engine.judge import Judge
from polarfilter.values import records
from polarfilter.values.layout import Layout, Wanted


class Values(EagerTable):
    """A Series, or a list of plain values. Their one field is `value`, and they get no reason column."""

    def __init__(self, data: Any, wanted: Wanted) -> None:
        super().__init__(data, wanted)
        self.view = self.column().to_frame("value")
        self.layout = Layout.of(self.view.schema)

    def column(self) -> pl.Series:
        return self.data if isinstance(self.data, pl.Series) else records.series(self.data)

    def select(self, mask: pl.Series) -> Any:
        return self.data.filter(mask) if isinstance(self.data, pl.Series) else list(compress(self.data, mask.to_list()))

    def with_reasons(self, rows: Any, reasons: pl.Series) -> Any:
        return rows

    def split(self, judge: Judge) -> tuple[Any, Any]:
        mask = judge.plan(self.layout).mask(self.view)
        return self.select(mask), self.select(~mask)


class Records(EagerTable):
    def __init__(self, data: Any, wanted: Wanted) -> None:
        super().__init__(data, wanted)
        self.view = records.frame(data, wanted)
        self.layout = Layout.of(self.view.schema, records=True)

    def columns(self) -> Iterable[object]:
        return set().union(*self.data)

    def select(self, mask: pl.Series) -> list[Any]:
        return list(compress(self.data, mask.to_list()))

    def with_reasons(self, rows: list[Any], reasons: pl.Series) -> list[Any]:
        name = reasons.name
        return [{**row, name: reason} for row, reason in zip(rows, reasons.to_list(), strict=True)]


class Arrow(EagerTable):
    def __init__(self, data: Any, wanted: Wanted) -> None:
        from polarfilter.files import arrow

        super().__init__(data, wanted)
        self.view = arrow.frame(data, wanted.among(data.schema.names))
        self.layout = Layout.of(dict.fromkeys(data.schema.names, pl.Null()) | dict(self.view.schema))

    def select(self, mask: pl.Series) -> Any:
        from polarfilter.files import arrow

        return arrow.select(self.data, mask)

    def with_reasons(self, rows: Any, reasons: pl.Series) -> Any:
        import pyarrow as pa

        dtype = pa.list_(pa.string()) if reasons.dtype == pl.List else pa.string()
        return rows.append_column(reasons.name, reasons.rechunk().to_arrow().cast(dtype))
