"""Several input files read as one table, with their partition keys as fields."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl
import pyarrow as pa

from polarfilter.errors import DataError
from polarfilter.files import arrow, cells, storage
from polarfilter.files.columnar import ColumnarSource, IpcSource, ParquetSource
from polarfilter.files.delimited import DelimitedSource
from polarfilter.files.finding import InputFile
from polarfilter.files.json_records import JsonSource
from polarfilter.files.options import Format, ReadOptions
from polarfilter.files.source import Batch, Source
from polarfilter.files.workbook import WorkbookSource
from polarfilter.values.exprs import column, frame_of
from polarfilter.values.layout import Column, Layout, Spelling, Wanted

_READERS: dict[Format, type[Source]] = {
    "parquet": ParquetSource,
    "arrow": IpcSource,
    "csv": DelimitedSource,
    "tsv": DelimitedSource,
    "jsonl": JsonSource,
    "json": JsonSource,
    "xlsx": WorkbookSource,
}


def open_source(file: InputFile, options: ReadOptions, wanted: Wanted) -> Source:
    return _READERS[file.format](file, options, wanted)


def reads_alike(a: Format, b: Format) -> bool:
    return _READERS[a] is _READERS[b]


@contextmanager
def spooled(file: InputFile) -> Iterator[InputFile]:
    """A pipe's contents as a file, for formats and jobs that must seek or read twice."""
    with tempfile.NamedTemporaryFile(prefix="polarfilter-") as copy:
        with storage.blaming(file.name):
            if file.path == storage.STANDARD:
                shutil.copyfileobj(sys.stdin.buffer, copy)
            else:
                with storage.open_stream(file.path) as pipe:
                    shutil.copyfileobj(pipe, copy)
            copy.flush()
        yield replace(file, path=copy.name, stamp=storage.stamp(copy.name))


def partition_table(files: Sequence[InputFile]) -> pl.DataFrame:
    """One row for each file, and a column of text for each key."""
    found = [file.partitions for file in files]
    keys = dict.fromkeys(key for partitions in found for key in partitions)
    return frame_of(
        {key: pl.Series([row.get(key) for row in found], dtype=pl.String) for key in keys}, height=len(files)
    )


def partition_columns(table: pl.DataFrame, options: ReadOptions) -> tuple[Column, ...]:
    spelling = Spelling(date_format=options.date_format)
    return tuple(
        Column(keys.name, pl.String(), spelling, True, cells.best(cells.fitting(keys)), True) for keys in table
    )


@dataclass(frozen=True)
class Whole:
    """What only the input as a whole can tell about one of its files."""

    partitions: tuple[Column, ...] = ()
    fitted: dict[str, pl.DataType] = field(default_factory=dict)

    def layout(self, layout: Layout) -> Layout:
        """A column in the file wins over a partition key of the same name."""
        if not self.partitions and not self.fitted:
            return layout
        own = [found._replace(fitted=self.fitted.get(found.name)) for found in layout.columns]
        return Layout((*own, *(key for key in self.partitions if key.name not in layout.by_name)), layout.records)

    def complete(self, batch: Batch, file: InputFile) -> Batch:
        values = file.partitions if self.partitions else {}
        keys = [
            pl.lit(values.get(key.name), pl.String).alias(key.name)
            for key in self.partitions
            if key.name not in batch.layout.by_name
        ]
        return Batch(batch.rows, batch.view.with_columns(keys) if keys else batch.view, self.layout(batch.layout))


class Dataset:
    def __init__(self, sources: Sequence[Source], partitions: tuple[Column, ...] = ()) -> None:
        self.sources, self.partitions = sources, partitions

    @cached_property
    def whole(self) -> Whole:
        delimited = [source for source in self.sources if isinstance(source, DelimitedSource)]
        typed = delimited[0].wanted.typed if delimited else ()
        return Whole(self.partitions, DelimitedSource.types(delimited, typed) if typed else {})

    def layouts(self) -> list[Layout]:
        """The distinct layouts of the files that have columns, each with the columns of the others as nulls."""
        found = list(
            dict.fromkeys(self.whole.layout(source.layout) for source in self.sources if source.layout.columns)
        )
        names = dict.fromkeys(name for layout in found for name in layout.by_name)
        return [
            Layout((*layout.columns, *(Column(name, pl.Null()) for name in names if name not in layout.by_name)))
            for layout in found
        ]

    @cached_property
    def schema(self) -> Any:
        """The Arrow schema that holds the rows of every file."""
        schemas: dict[Source, Any] = {}
        for reader in dict.fromkeys(_READERS[source.file.format] for source in self.sources):
            alike = [source for source in self.sources if type(source) is reader]
            schemas.update(zip(alike, reader.schemas(alike), strict=True))
        # CSV cells have no type of their own: they stay text if other files hold text, or none holds anything.
        if delimited := [source for source in self.sources if isinstance(source, DelimitedSource)]:
            filled = [found for schema in schemas.values() for found in schema if found.type != pa.null()]
            typed = {found.name for found in filled} - {found.name for found in filled if arrow.is_text(found.type)}
            for source in delimited:
                schemas[source] = pa.schema(
                    [found if found.name in typed else found.with_type(pa.large_string()) for found in schemas[source]]
                )
        self._own = {source: schemas[source] for source in self.sources}
        return arrow.unify(list(self._own.values()), [source.file.name for source in self.sources])

    @cached_property
    def polars_schema(self) -> pl.Schema:
        return arrow.visible_schema(self.schema, self.schema.names)

    def table(self, source: Source, rows: Any) -> Any:
        """Rows with their types, as a Polars frame or an Arrow table."""
        if isinstance(source, ColumnarSource):
            return source.table(rows, pl.Schema())
        return source.table(rows, arrow.visible_schema(self._own[source], self._own[source].names))

    def frame(self, source: Source, rows: Any) -> pl.DataFrame:
        """Rows in the Polars form of `schema`."""
        schema, table = self.polars_schema, self.table(source, rows)
        frame = table if isinstance(table, pl.DataFrame) else arrow.frame(table, table.schema.names)
        if frame.schema == schema:
            return frame
        if any(frame.schema.get(name, dtype) != dtype for name, dtype in schema.items()):
            try:
                return arrow.frame(arrow.conform(frame.to_arrow(), self.schema), self.schema.names)
            except ValueError as error:
                raise DataError(
                    f"{source.file.name}: a value does not fit the types of the other files: {error}"
                ) from None
        return frame.with_columns(
            pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in frame.schema
        ).select(map(column, schema))

    def keys(self, file: InputFile, names: Sequence[str], typed: bool = True) -> list[pl.Expr]:
        """The named partition keys of a file, as columns for an output."""
        values = file.partitions
        texts = [(key, pl.lit(values.get(key.name), pl.String)) for key in self.partitions if key.name in names]
        return [
            (cells.typed(text, key.fitted) if typed and key.fitted is not None else text).alias(key.name)
            for key, text in texts
        ]
