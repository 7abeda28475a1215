"""Reads one sheet of an Excel workbook. Each cell has its own type, and a column takes the one that holds them all."""

import io
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import polars as pl

from polarfilter.errors import DataError, quoted, suggest
from polarfilter.files import storage
from polarfilter.files.read.columnar import BATCH_ROWS
from polarfilter.files.read.header import LONGEST_TITLE, SAMPLE_ROWS, column_names, header_row, spellings
from polarfilter.files.read.source import Batch, Piece
from polarfilter.files.read.untyped import Evidence, UntypedSource
from polarfilter.values import texts
from polarfilter.values.exprs import column, frame_of
from polarfilter.values.layout import PLAIN, Column, Layout, Spelling
from polarfilter.values.numbers import EXACT_FLOATS

# By the sorted kinds of a column's cells. Any other mixture is text.
_DTYPES: dict[tuple[str, ...], pl.DataType] = {
    (): pl.Null(),
    ("bool",): pl.Boolean(),
    ("int",): pl.Int64(),
    ("float",): pl.Float64(),
    ("float", "int"): pl.Float64(),
    ("date",): pl.Date(),
    ("datetime",): pl.Datetime("ms"),
    ("date", "datetime"): pl.Datetime("ms"),
    ("time",): pl.Time(),
    ("timedelta",): pl.Duration("ms"),
}


class WorkbookSource(UntypedSource):
    def _rows(self) -> list[list[Any]]:
        try:
            import python_calamine as calamine
        except ImportError:
            advice = "reading a workbook needs the xlsx extra: pip install python-calamine"
            raise DataError(f"{self.file.name}: {advice}") from None
        try:
            book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(storage.read_bytes(self.file.path)))
            load = partial(book.get_sheet_by_name, load_merged_cells=False)
            visible = [
                sheet.name for sheet in book.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible
            ]
            sheets = {name: load(name) for name in self._candidates(book.sheet_names, visible)}
        except calamine.CalamineError as error:
            raise DataError(f"{self.file.name}: cannot be read as a workbook: {error}") from None
        filled = [name for name, sheet in sheets.items() if sheet.height]
        if len(filled) > 1:
            advice = f"name one with --sheet: {', '.join(filled)}"
            raise DataError(f"{self.file.name}: {len(filled)} sheets hold data; {advice}")
        if not filled:
            return []
        sheet = sheets[filled[0]]
        # Rows count from the top of the sheet, for --skip-rows; columns, from the first that is used.
        above: list[list[Any]] = [[]] * (sheet.start or (0, 0))[0]
        return above + sheet.to_python(preserve_errors=True, empty_as_none=True)

    def _candidates(self, names: list[str], visible: list[str]) -> list[str]:
        wanted = self.options.sheet
        if wanted is not None and wanted not in names:
            raise DataError(f"{self.file.name}: no sheet {quoted(wanted)}{suggest(wanted, names)}")
        return visible if wanted is None else [wanted]

    @cached_property
    def _cells(self) -> dict[str, list[Any]]:
        """The cells below the header, by column. A row without any is no record."""
        rows, skipped = self._rows(), self.options.skip_rows
        if not rows:
            return {}
        top = [
            ["" if cell is None else _text(_value(cell)) for cell in row]
            for row in rows[: LONGEST_TITLE + (skipped or 0)]
        ]
        filled = [at for at, row in enumerate(top) if any(row) and at >= (skipped or 0)]
        if not filled:
            raise DataError(
                f"{self.file.name}: --skip-rows {skipped or 0} leaves no header; the sheet has {len(rows)} rows"
            )
        at = (header_row(top, self.wanted.names) or filled)[0] if skipped is None else filled[0]
        self.title = [" ".join(filter(None, row)) for row in top[:at] if any(row)]
        names, nulls = column_names(top[at], self.wanted.names, self.file.name), {None, "", *self.options.null_values}
        records = [row for row in rows[at + 1 :] if any(cell is not None and cell != "" for cell in row)]
        columns = ([_value(row[place]) for row in records] for place in range(len(names)))
        return {
            name: [
                None if cell in nulls or (self.options.null_values and _text(cell) in nulls) else cell for cell in cells
            ]
            for name, cells in zip(names, columns, strict=True)
        }

    @cached_property
    def _kinds(self) -> Evidence:
        kinds = {name: set(map(type, cells)) - {type(None)} for name, cells in self._cells.items()}
        return {name: sorted(kind.__name__ for kind in found) for name, found in kinds.items()}

    @cached_property
    def layout(self) -> Layout:
        dtypes = self.dtypes(self._kinds)
        typed_in = {
            name: {cell for cell in self._cells[name][:SAMPLE_ROWS] if isinstance(cell, str)}
            for name, dtype in dtypes.items()
            if dtype == pl.String
        }
        found = spellings(typed_in, self.options)
        return Layout(
            tuple(
                Column(name, dtype or pl.Null(), found.get(name, PLAIN), name in found)
                for name, dtype in dtypes.items()
            )
        )

    def pieces(self, viewed: bool = True) -> Iterator[Piece]:
        sheet = frame_of([_series(found, self._cells[found.name]) for found in self.layout.columns], height=0)
        for start in range(0, sheet.height, BATCH_ROWS):
            part = sheet.slice(start, BATCH_ROWS)
            yield Piece(start, part.height, partial(Batch, part, part, self.layout))

    @classmethod
    def gather(cls, sources: Sequence[Self]) -> Evidence:
        return cls.pooled([source._kinds for source in sources])

    @classmethod
    def pooled(cls, found: Sequence[Evidence]) -> Evidence:
        names = dict.fromkeys(chain.from_iterable(found))
        return {name: sorted({kind for kinds in found for kind in kinds.get(name, ())}) for name in names}

    def dtypes(self, evidence: Evidence) -> dict[str, pl.DataType | None]:
        return {name: _DTYPES.get(tuple(evidence[name]), pl.String()) for name in self._cells}

    def table(self, rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
        """The types may be wider, to hold the cells of other workbooks too."""
        return rows.select(
            texts.plain(column(name), own) if schema[name] == pl.String else column(name).cast(schema[name])
            for name, own in rows.schema.items()
        )


def _value(cell: Any) -> Any:
    """A workbook holds every number as a float. An error, such as #N/A, is the text that it shows."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) <= EXACT_FLOATS else cell
    return getattr(cell, "value", cell)


def _text(cell: Any, spelling: Spelling = PLAIN) -> str:
    """A number is spelled like the text cells of its column, so that it is read back as it was."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and spelling.decimal_comma:
        return str(cell).replace(".", ",")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' if cell.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)


def _series(found: Column, cells: list[Any]) -> pl.Series:
    if found.dtype == pl.String:
        cells = [None if cell is None else _text(cell, found.spelling) for cell in cells]
    elif found.dtype == pl.Datetime:
        cells = [datetime.combine(cell, time.min) if type(cell) is date else cell for cell in cells]
    return pl.Series(found.name, cells, found.dtype, strict=found.dtype != pl.Float64)
