"""Reads one sheet of an Excel workbook."""

import logging
from collections.abc import Iterator
from datetime import date, time
from functools import cached_property
from typing import Any

import polars as pl

from polarfilter.errors import DataError, quoted, suggest
from polarfilter.files import storage
from polarfilter.files.read.columnar import ColumnarSource
from polarfilter.files.read.header import LONGEST_TITLE, SAMPLE_ROWS, column_names, header_row, spellings
from polarfilter.values.layout import Column, Layout
from polarfilter.values.numbers import EXACT_FLOATS

_NO_DAY = date(1899, 12, 31)  # the day of a cell that holds only a time

# fastexcel warns of every empty column.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


class WorkbookSource(ColumnarSource):
    @cached_property
    def _sheet(self) -> pl.DataFrame:
        try:
            import fastexcel
        except ImportError:
            raise DataError(
                f"{self.file.name}: reading a workbook needs the xlsx extra: pip install fastexcel"
            ) from None
        try:
            return self._read(fastexcel.read_excel(storage.read_bytes(self.file.path)))
        except fastexcel.FastExcelError as error:
            cause = str(error).splitlines()[0].removeprefix("calamine error: ")
            raise DataError(f"{self.file.name}: cannot be read as a workbook: {cause}") from None

    def _read(self, book: Any) -> pl.DataFrame:
        sheets = [name for name in book.sheet_names if book.load_sheet(name, header_row=None, n_rows=1).height]
        if not sheets:
            return pl.DataFrame()
        sheet, skipped = self._choose(sheets), self.options.skip_rows

        def load(skip: int, **options: Any) -> pl.DataFrame:
            found = book.load_sheet(sheet, header_row=None, skip_rows=skip, schema_sample_rows=None, **options)
            return pl.DataFrame(found.to_polars())

        texts = load(0, dtypes="string")
        rows = [[cell or "" for cell in row] for row in texts.head(LONGEST_TITLE + (skipped or 0)).rows()]
        at = (header_row(rows, self.wanted.names) or (0, 0))[0] if skipped is None else skipped
        if at >= len(rows):
            raise DataError(f"{self.file.name}: --skip-rows {at} leaves no header; the sheet has {len(rows)} rows")
        self.title = [" ".join(filter(None, row)) for row in rows[:at] if any(row)]
        names, texts = column_names(rows[at], self.wanted.names, self.file.name), texts[at + 1 :]
        if texts.is_empty():
            return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        filled = texts.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        if self.options.null_values:
            texts = texts.select(pl.all().replace(list(self.options.null_values), None))
        columns = map(_faithful, load(at + 1), texts, load(at + 1, dtypes="float"))
        return pl.DataFrame(dict(zip(names, columns, strict=True))).filter(filled)

    def _choose(self, sheets: list[str]) -> str:
        wanted = self.options.sheet
        if wanted is not None and wanted not in sheets:
            raise DataError(f"{self.file.name}: no sheet {quoted(wanted)}{suggest(wanted, sheets)}")
        if wanted is None and len(sheets) > 1:
            raise DataError(
                f"{self.file.name}: {len(sheets)} sheets hold data; name one with --sheet: {', '.join(sheets)}"
            )
        return wanted or sheets[0]

    @cached_property
    def schema(self) -> Any:
        return self._sheet.clear().to_arrow().schema

    @cached_property
    def layout(self) -> Layout:
        texts = self._sheet.select(pl.col(pl.String)).head(SAMPLE_ROWS)
        found = spellings({values.name: set(values.drop_nulls()) for values in texts}, self.options)
        return Layout(
            tuple(
                Column(name, dtype, found[name], untyped=True) if name in found else Column(name, dtype)
                for name, dtype in self._sheet.schema.items()
            )
        )

    def _tables(self) -> Iterator[Any]:
        yield self._sheet


def _faithful(values: pl.Series, texts: pl.Series, floats: pl.Series) -> pl.Series:
    """A column in its own type if that holds every cell, and otherwise as text.

    In a column of numbers fastexcel reads `n/a` as null and TRUE as 1; in one of text it rounds to nine decimals.
    """
    values, numbers = values.set(texts.is_null(), None), texts.cast(pl.Float64, strict=False)
    held = (numbers if values.dtype.is_numeric() else values).count()
    if values.dtype in (pl.String, pl.Null) or held < texts.count():
        return floats.cast(pl.String).zip_with((floats != numbers).fill_null(False), texts)
    if values.dtype.is_float() and ((values == values.round()) & (values.abs() <= EXACT_FLOATS)).all():
        return values.cast(pl.Int64)
    if values.dtype == pl.Datetime and (values.dt.date() == _NO_DAY).all():
        return values.dt.time()
    if values.dtype == pl.Datetime and (values.dt.time() == time.min).all():
        return values.dt.date()
    return values
