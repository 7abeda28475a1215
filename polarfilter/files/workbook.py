"""Reads one sheet of an Excel workbook."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import polars as pl

from polarfilter.errors import DataError, quoted, suggest
from polarfilter.files import storage
from polarfilter.files.columnar import ColumnarSource
from polarfilter.files.header import LONGEST_TITLE, SAMPLE_ROWS, column_names, header_row, spellings
from polarfilter.values.layout import Column, Layout


class WorkbookSource(ColumnarSource):
    @cached_property
    def _sheet(self) -> pl.DataFrame:
        try:
            import fastexcel
        except ImportError:
            raise DataError(
                f"{self.file.name}: reading a workbook needs the xlsx extra: pip install fastexcel"
            ) from None
        data = storage.read_bytes(self.file.path)
        try:
            book = fastexcel.read_excel(data)
            name = self._choose(
                [name for name in book.sheet_names if book.load_sheet(name, header_row=None, n_rows=1).height]
            )
            top = book.load_sheet(
                name,
                header_row=None,
                skip_rows=0,
                n_rows=LONGEST_TITLE + (self.options.skip_rows or 0),
                dtypes="string",
            )
            rows = [[cell or "" for cell in row] for row in top.to_polars().rows()]
            at = (
                (header_row(rows, self.wanted.names) or (0, 0))[0]
                if self.options.skip_rows is None
                else self.options.skip_rows
            )
            self.title = [" ".join(filter(None, row)) for row in rows[:at] if any(row)]
            frame = pl.read_excel(
                data,
                sheet_name=name,
                read_options={"header_row": at},
                infer_schema_length=None,
                drop_empty_cols=False,
                raise_if_empty=False,
            )
        except fastexcel.FastExcelError as error:
            raise DataError(f"{self.file.name}: {str(error).splitlines()[0]}") from None
        frame.columns = list(column_names(rows[at], self.wanted.names, self.file.name))
        return (
            frame.with_columns(pl.col(pl.String).replace(list(self.options.null_values), None))
            if self.options.null_values
            else frame
        )

    def _choose(self, sheets: list[str]) -> str:
        wanted = self.options.sheet
        if wanted is not None and wanted not in sheets:
            raise DataError(f"{self.file.name}: no sheet {quoted(wanted)}{suggest(wanted, sheets)}")
        if wanted is None and len(sheets) != 1:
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
