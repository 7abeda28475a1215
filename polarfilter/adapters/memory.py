"""Data in memory that is not a Polars frame."""

from collections.abc import Iterable
from itertools import compress
from typing import Any

import polars as pl

from polarfilter.adapters.table import EagerTable
from polarfilter.engine.judge import Judge
from polarfilter.errors import DataError, quoted
from polarfilter.values import records
from polarfilter.values.exprs import frame_of
from polarfilter.values.layout import Layout, Wanted


class Values(EagerTable):
    """A Series, or a list of plain values. Their one field is `value`, and they get no reason column."""

    def __init__(self, data: Any, wanted: Wanted) -> None:
        super().__init__(data, wanted)
        self.view = (data if isinstance(data, pl.Series) else records.series(data)).to_frame("value")
        self.layout = Layout.of(self.view.schema)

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

        return rows.append_column(
            reasons.name,
            reasons.rechunk().to_arrow().cast(pa.list_(pa.string()) if reasons.dtype == pl.List else pa.string()),
        )


class Pandas(EagerTable):
    def __init__(self, data: Any, wanted: Wanted) -> None:
        super().__init__(data, wanted)
        names = list(map(str, data.columns))
        read = wanted.among(names)
        if repeated := [name for name in read if names.count(name) > 1]:
            raise DataError(f"two columns are named {quoted(repeated[0])}")
        self.view = frame_of(
            {name: _from_pandas(name, data.iloc[:, names.index(name)]) for name in read}, height=len(data)
        )
        self.layout = Layout.of(dict.fromkeys(names, pl.Null()) | dict(self.view.schema))

    def select(self, mask: pl.Series) -> Any:
        return self.data.take(mask.arg_true().to_numpy())

    def with_reasons(self, rows: Any, reasons: pl.Series) -> Any:
        import pandas

        values = pandas.Series(reasons.to_list(), dtype=object) if reasons.dtype == pl.List else reasons.to_pandas()
        rows[reasons.name] = values.set_axis(rows.index)
        return rows


def _from_pandas(name: str, values: Any) -> pl.Series:
    """To pandas, NaN is a missing value."""
    import pyarrow as pa

    from polarfilter.files import arrow

    if values.dtype != object:
        try:
            return arrow.series(name, pa.array(values, from_pandas=True))
        except (pa.ArrowException, TypeError):  # Sparse, complex, or categories of several types.
            values = values.astype(object)
    return records.series(values.where(values.notna(), None).tolist())
