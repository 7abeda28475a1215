"""The kept or rejected rows of some files, as a lazy frame."""

from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import groupby
from typing import Any, cast

import polars as pl

from polarfilter.adapters.frames import Lazy
from polarfilter.engine.result import evaluate, reason_dtype
from polarfilter.errors import DataError, RuleError
from polarfilter.files import cells, storage
from polarfilter.files.read.source import FileSource
from polarfilter.options import Options, SplitOptions
from polarfilter.rules import Rules
from polarfilter.source import Batch
from polarfilter.unstable import collect_batches, register_io_source
from polarfilter.values.exprs import column
from polarfilter.values.schema import Schema
lazy from polarfilter.adapters.files import Files
lazy from polarfilter.files.read.assumed_types import AssumedTypes

# The rows of so much text may wait in memory for a lazy frame to be collected.
_MOST_HELD_BYTES = 2**28


def lazy_rows(files: Files, rules: Rules, options: Options, kept: bool) -> pl.LazyFrame:
    """Polars' own scan where it can read every file, so that it can skip columns and row groups."""
    # Before the schema is asked for, or text would be read twice.
    held, where = _filtered_ahead(files, rules, options, kept), files.where
    keys = files.key_types(files.arrow_schema.names)
    # One scan would fill with nulls the columns that a file lacks, and a glob would pick those too.
    picked = {rules.projection.expanded(source.schema.by_name).names for source in files.sources}
    scan = _scan(files, list(keys)) if len(picked) == 1 else None
    if scan is None:
        return _streamed(files, rules, options, kept, held)
    schema = files.completed(
        Schema.of({name: dtype for name, dtype in scan.collect_schema().items() if name not in keys})
    )
    if where:
        scan = Lazy(scan, where.projection, schema).apply(where, options)
    lazy = Lazy(scan, rules.projection, schema)
    frame = lazy.apply(rules, options) if kept else lazy.rejected(rules, cast(SplitOptions, options))
    frame = _guarded(frame, files, picked.pop() | (where.projection.names if where else set()))
    if files.keeps_keys or not keys:
        return frame.with_columns(cells.typed(column(key), dtype).alias(key) for key, dtype in keys.items())
    return frame.select(column(name) for name in frame.collect_schema() if name not in keys)


def _scan(files: Files, keys: list[str]) -> pl.LazyFrame | None:
    """The files with their partition keys as text."""
    scans = []
    for _, (first, *others) in groupby(files.sources, lambda source: (source.scan_key, source.file.partitions)):
        if (scan := first.scan(others)) is None:
            return None
        scans.append(scan.with_columns(files.keys(first.file, keys, typed=False)))
    if len(scans) == 1:
        return scans[0]
    # To join two types of one column, Polars might round values, and rules would not see them as stored.
    typed = {(name, dtype) for scan in scans for name, dtype in scan.collect_schema().items() if dtype != pl.Null}
    if len(typed) > len(dict(typed)):
        return None
    return pl.concat(scans, how="diagonal_relaxed").select(map(column, [*files.arrow_schema.names, *keys]))


def _guarded(query: pl.LazyFrame, files: Files, read: Collection[str]) -> pl.LazyFrame:
    """A query on the scan of some files, for which damage is a `DataError`. Columns and rows are still pruned."""

    def frames(
        names: list[str] | None, predicate: pl.Expr | None, most: int | None, _: object
    ) -> Iterator[pl.DataFrame]:
        for source in files.sources:
            source.verify(None if names is None else [*names, *read])
        pruned = query if most is None else query.head(most)
        pruned = pruned if predicate is None else pruned.filter(predicate)
        try:
            yield from collect_batches(pruned if names is None else pruned.select(map(column, names)))
        except pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError:
            files.refuse_if_changed()
            # Polars does not say which file failed, nor whether the fault lies in the query.
            for source in files.sources:
                with storage.blaming(source.name):
                    scan = source.scan([])
                    for _ in source.loaders(with_rows=True) if scan is None else collect_batches(scan):
                        pass
            raise
        files.refuse_if_changed()

    return register_io_source(frames, schema=query.collect_schema(), is_pure=True)


def _added_keys(files: Files) -> dict[str, pl.DataType]:
    return files.key_types(files.arrow_schema.names) if files.keeps_keys else {}


def _rows(files: Files, rules: Rules, options: Any, kept: bool, batch: Batch[FileSource]) -> pl.DataFrame:
    """Rules judge cells and records as they were written; only then do they get their types."""
    result = evaluate(rules, batch, options)
    frame = files.frame(batch.source, batch.select(result.mask if kept else ~result.mask))
    frame = frame.with_columns(files.keys(batch.source.file, list(_added_keys(files))))
    return frame if kept else frame.with_columns(result.reasons(options.reasons).alias(options.reason_column))


def _filtered_ahead(files: Files, rules: Rules, options: Options, kept: bool) -> list[pl.DataFrame]:
    """Text must be read now for its types. That pass also gives the rows, or an empty list if it cannot."""
    size = sum(source.file.stamp[0] for source in files.sources if source.file.stamp)
    if rules.unique or size > _MOST_HELD_BYTES or not files.sources[0].formats:
        return []
    assumed = AssumedTypes.of(files)
    if assumed is None:
        return []

    def job(typed: Files) -> list[pl.DataFrame]:
        def work(batch: Batch[FileSource]) -> tuple[pl.DataFrame, int]:
            return _rows(typed, rules, options, kept, batch), batch.rows.records.nbytes

        frames, read = [], 0
        # A fault that only the rules meet is left for whoever collects that row.
        with suppress(DataError, RuleError), closing(assumed.map_batches(typed, work)) as outcomes:
            for frame, size in outcomes:
                frames.append(frame)
                read += max(size, 4 * frame.height * frame.width)
                if read > _MOST_HELD_BYTES:  # It was compressed, or most cells are empty.
                    return []
            return frames
        return []

    return assumed.attempt(files, job) or []


def _streamed(files: Files, rules: Rules, options: Any, kept: bool, held: list[pl.DataFrame]) -> pl.LazyFrame:
    """Any rows that are `held` go to the first query, and later ones read the files."""

    def frames(
        columns: list[str] | None, predicate: pl.Expr | None, most: int | None, _: Any
    ) -> Iterator[pl.DataFrame]:
        files.refuse_if_changed()
        files.mark_repeats(rules, options)
        ready, held[:] = held[:], []
        for frame in ready or files.map_batches(partial(_rows, files, rules, options, kept), with_rows=True):
            if most is not None:
                frame, most = frame.head(most), most - min(most, frame.height)
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if columns is None else frame.select(map(column, columns))
            if most == 0:
                return

    added = {} if kept else {options.reason_column: reason_dtype(options.reasons)}
    return register_io_source(frames, schema={**files.polars_schema, **_added_keys(files), **added})
