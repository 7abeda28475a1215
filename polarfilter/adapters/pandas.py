"""pandas frames."""

from typing import Any

import polars as pl

from polarfilter.adapters.table import EagerTable
from polarfilter.errors import DataError, quoted
from polarfilter.values import records
from polarfilter.values.exprs import frame_of
from polarfilter.values.layout import Layout, Wanted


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
