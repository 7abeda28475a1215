"""Files, folders and globs: found, checked against the rules, and read chunk by chunk."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from polarfilter.adapters.table import Table
from polarfilter.builder import sql
from polarfilter.conditions.base import AllOf
from polarfilter.conditions.sql import Sql
from polarfilter.engine.chunk import Chunk
from polarfilter.engine.judge import Engine, Judge
from polarfilter.engine.tally import Tally
from polarfilter.errors import DataError
from polarfilter.files import cells, finding, storage
from polarfilter.files.columnar import ColumnarSource
from polarfilter.files.dataset import Dataset, Whole, open_source, partition_columns, partition_table
from polarfilter.files.finding import InputFile
from polarfilter.files.options import ReadOptions
from polarfilter.files.source import Piece, Rows, Source, in_order
from polarfilter.rules import Rule, RuleSet
from polarfilter.values.exprs import column
from polarfilter.values.layout import Column, Layout, Wanted

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class Reader:
    """All that a worker needs to read one of the input's files as part of the whole."""

    options: ReadOptions
    wanted: Wanted
    where: Judge | None = None
    whole: Whole = field(default_factory=Whole)

    def open(self, file: InputFile) -> Source:
        return open_source(file, self.options, self.wanted)

    def load(self, source: Source, piece: Piece) -> tuple[Rows, Chunk]:
        with storage.blaming(source.file.name):
            rows, view, layout = self.whole.complete(piece.load(), source.file)
            chunk = Chunk(view, layout, piece.start, file=source.file.name)
            if self.where is None:
                return rows, chunk
            chosen = self.where.plan(layout).mask(view)
            return rows.filter(chosen), chunk.filter(chosen)


def _chooser(terms: Sequence[Sql]) -> Judge | None:
    return Judge(Engine(RuleSet((Rule("keep", AllOf(tuple(terms)), "--where"),)))) if terms else None


class Files(Table):
    def __init__(self, data: Paths, wanted: Wanted, options: ReadOptions, where: str | None = None) -> None:
        super().__init__(data, wanted)
        self.options = options
        self.roots = [
            finding.root_of(storage.as_path(path)) for path in ([data] if isinstance(data, str | os.PathLike) else data)
        ]
        self.found = self.files = finding.find(self.roots, options)
        keys = partition_table(self.found)
        self.partitions = partition_columns(keys, options)
        condition = None if where is None else sql(where)
        terms = condition.conjuncts() if isinstance(condition, Sql) else []
        by_folder = [term for term in terms if term.names and set(term.names) <= set(keys.columns)]
        self.where = _chooser([term for term in terms if term not in by_folder])
        if pruning := _chooser(by_folder):
            chosen = pruning.checked_plan(Layout(self.partitions)).mask(keys)
            self.files = [file for file, keep in zip(self.found, chosen, strict=True) if keep]
            if not self.files:
                raise DataError(f"found no input file for --where {where}")
        # One file that is named outright comes back with just its own columns.
        self.keeps_keys = len(self.roots) > 1 or self.roots[0].file is None

    @cached_property
    def dataset(self) -> Dataset:
        wanted = self.wanted | self.where.rules.wanted if self.where else self.wanted
        return Dataset([open_source(file, self.options, wanted) for file in self.files], self.partitions)

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.options, self.dataset.sources[0].wanted, self.where, self.dataset.whole)

    def layouts(self) -> list[Layout]:
        layouts = self.dataset.layouts()
        if any(source.layout.records for source in self.dataset.sources):
            # A field that the tables lack may still be in the records.
            absent = [Column(name, pl.Null()) for name in self.reader.wanted.names]
            layouts = [
                Layout((*layout.columns, *(found for found in absent if found.name not in layout.by_name)))
                for layout in layouts
            ]
        if self.where:
            self.where.check(*layouts)
        return layouts

    def loaded(self) -> Iterator[tuple[Source, Piece, Rows, Chunk]]:
        pieces = ((source, piece) for source in self.dataset.sources for piece in source.pieces())
        return in_order(lambda task: (*task, *self.reader.load(*task)), pieces)

    def chunks(self) -> Iterator[Chunk]:
        return (chunk for *_, chunk in self.loaded())

    def numbered_rows(self) -> Iterator[tuple[Source, Rows, Chunk, pl.Series]]:
        before = 0
        for source, piece, rows, chunk in self.loaded():
            yield source, rows, chunk, chunk.numbers() + (before - piece.start)
            before += piece.size

    def numbered(self) -> Iterator[tuple[Chunk, pl.Series]]:
        return ((chunk, numbers) for _, _, chunk, numbers in self.numbered_rows())

    def tally(self, judge: Judge) -> Tally:
        return (
            super()
            .tally(judge)
            .add(Tally(titles={source.file.name: source.title for source in self.dataset.sources if source.title}))
        )

    def apply(self, judge: Judge) -> pl.LazyFrame:
        return self._lazy(judge, kept=True)

    def split(self, judge: Judge) -> tuple[pl.LazyFrame, pl.LazyFrame]:
        judge.check_reason_column([*self.dataset.schema.names, *(key.name for key in self.partitions)])
        return self._lazy(judge, kept=True), self._lazy(judge, kept=False)

    @cached_property
    def _keys(self) -> dict[str, pl.DataType]:
        return {
            key.name: key.fitted or pl.String() for key in self.partitions if key.name not in self.dataset.schema.names
        }

    def _lazy(self, judge: Judge, kept: bool) -> pl.LazyFrame:
        if (scan := self._scan) is None:
            return self._streamed(judge, kept)
        layout = self.reader.whole.layout(
            self.dataset.sources[0].typed_layout(
                pl.Schema({k: v for k, v in scan.collect_schema().items() if k not in self._keys})
            )
        )
        plan = judge.plan(layout)
        scan = self.where.plan(layout).kept(scan) if self.where else scan
        frame = plan.kept(scan) if kept else plan.rejected(scan, judge.reason_column, judge.reasons == "all")
        if not self.keeps_keys:
            return (
                frame.select(column(name) for name in frame.collect_schema() if name not in self._keys)
                if self._keys
                else frame
            )
        return frame.with_columns(cells.typed(column(name), dtype).alias(name) for name, dtype in self._keys.items())

    @cached_property
    def _scan(self) -> pl.LazyFrame | None:
        """Polars' own scans, with partition keys as text, if it can read every file."""
        sources = [source for source in self.dataset.sources if isinstance(source, ColumnarSource)]
        if len(sources) < len(self.dataset.sources):
            return None
        scans, keys = [], self._keys
        for (_, _, values), alike in groupby(
            sources, lambda source: (source.file.format, source.schema, source.file.partitions)
        ):
            first, *others = alike
            if (scan := first.scan([source.file.path for source in others])) is None:
                return None
            scans.append(scan.with_columns(pl.lit(values.get(name), pl.String).alias(name) for name in keys))
        if len(scans) == 1:
            return scans[0]
        # Polars would round large integers to fit the floats of another file.
        held = {found for scan in scans for found in scan.collect_schema().items()}
        if {name for name, dtype in held if dtype.is_float()} & {name for name, dtype in held if dtype.is_integer()}:
            return None
        return pl.concat(scans, how="diagonal_relaxed").select(map(column, [*self.dataset.schema.names, *keys]))

    def _streamed(self, judge: Judge, kept: bool) -> pl.LazyFrame:
        """Rules judge cells and records as they were written; only then do they get their types."""
        keys = self._keys if self.keeps_keys else {}
        schema = {**self.dataset.polars_schema, **keys, **({} if kept else {judge.reason_column: judge.reason_dtype})}

        def one(task: tuple[Source, Piece]) -> pl.DataFrame:
            source, piece = task
            rows, chunk = self.reader.load(source, piece)
            plan = judge.plan(chunk.layout)
            plan.survey.refuse_ambiguous(chunk)
            mask = plan.mask(chunk.view)
            frame = self.dataset.frame(source, rows.filter(mask if kept else ~mask)).with_columns(
                self.dataset.keys(source.file, list(keys))
            )
            return (
                frame
                if kept
                else frame.with_columns(
                    plan.reasons(chunk.view.filter(~mask), judge.reasons == "all").alias(judge.reason_column)
                )
            )

        def frames(
            columns: list[str] | None, predicate: pl.Expr | None, most: int | None, _: Any
        ) -> Iterator[pl.DataFrame]:
            for frame in in_order(
                one, ((source, piece) for source in self.dataset.sources for piece in source.pieces())
            ):
                if most is not None:
                    frame, most = frame.head(most), most - min(most, frame.height)
                frame = frame if predicate is None else frame.filter(predicate)
                yield frame if columns is None else frame.select(map(column, columns))
                if most == 0:
                    return

        return register_io_source(frames, schema=schema)
