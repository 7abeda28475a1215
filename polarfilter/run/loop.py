"""From a source to its sinks: each batch is read, judged, counted and encoded on any core, and written in order."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from typing import Any, BinaryIO

import polars as pl

from polarfilter.adapters.files import Files
from polarfilter.engine.counting import count
from polarfilter.engine.counts import Counts
from polarfilter.engine.plan import Plan
from polarfilter.engine.result import Result, evaluate, reason_dtype
from polarfilter.files import storage
from polarfilter.files.read.source import FileSource
from polarfilter.files.write.opening import open_sink
from polarfilter.files.write.sink import Selection, Sink
from polarfilter.options import PROVENANCE, RunOptions
from polarfilter.rules import Rules
from polarfilter.run.outputs import Output
from polarfilter.source import Batch
from polarfilter.unstable import without_columns
lazy from polarfilter.files.read.assumed_types import AssumedTypes
lazy from polarfilter.files.write.paged import paged_sources

# Reading so few rows whole costs less than reading the rules' columns first, and then perhaps all.
_FEW_ROWS = 10_000

type Watcher = Callable[[Counts], None]
type Places = Mapping[Output, str | BinaryIO]  # where each output is written until it is published
type Encoded = list[tuple[Sink, Any]]  # what each sink is to write of a batch
type Judged = dict[tuple[int, int], tuple[Plan, pl.Series, Counts]]  # by the start and size of a batch


def sink_for(output: Output, place: str | BinaryIO, files: Files, options: RunOptions) -> AbstractContextManager[Sink]:
    added = pl.Schema()
    if not output.kept:
        added[options.reason_column] = reason_dtype(options.reasons)
        added.update(zip(PROVENANCE if options.provenance else (), (pl.String(), pl.Int64()), strict=False))
    compression = output.compression_for(options.compression)
    return open_sink(output.name, place, output.format_for(files.sources[0].file), files, added, compression)


def filter_files(
    files: Files, rules: Rules, options: RunOptions, places: Places, watch: Watcher, shared: Mapping[Output, Sink] = {}
) -> Counts:
    """Filter the files into a new sink at each of the `places`, and into the `shared` ones that are open already.

    Text that is converted gets the types of its first records, and is written again if later ones need others.
    """
    first = files.sources[0]
    converts = any(first.is_converted_to(output.format_for(first.file)) for output in places)
    can_go_back = not shared and all(isinstance(place, str) for place in places.values())
    if converts and can_go_back and (assumed := AssumedTypes.of(files)):
        watched = Counts()

        def noted(counts: Counts) -> None:
            watched.add(counts)
            watch(counts)

        total = assumed.attempt(files, lambda typed: _one_pass(typed, rules, options, places, noted, shared, assumed))
        if total is not None:
            return total
        watch(watched.undone())
    return _one_pass(files, rules, options, places, watch, shared)


def _one_pass(
    files: Files,
    rules: Rules,
    options: RunOptions,
    places: Places,
    watch: Watcher,
    shared: Mapping[Output, Sink],
    assumed: AssumedTypes | None = None,
) -> Counts:
    """Each batch goes through `work` on any thread, and is then written here.

    The rest are short cuts: a file that loses no row is copied, and Parquet is split by its pages.
    """
    total = Counts(titles=files.titles)
    judged: Judged = {}
    sinks, first = dict(shared), files.sources[0].file

    def work(batch: Batch[FileSource]) -> tuple[Counts, Encoded]:
        if (batch.start, batch.rows_read) in judged:
            plan, mask, counts = judged.pop((batch.start, batch.rows_read))
            result = Result(plan, batch, mask)
        else:
            result = evaluate(rules, batch, options, counted=True)
            counts = count(result, bool(options.report), total)
        return counts, _encode(result, counts, sinks, options)

    formats = {output.format_for(first) for output in places}
    paged = paged_sources(files.sources) if formats == {first.format} == {"parquet"} and not shared else None
    files = replace(files, sources=paged) if paged else files

    copied, whole = False, None
    for output, place in places.items():
        format = output.format_for(first)
        if output.kept and isinstance(place, str) and files.can_be_copied(format, options.compression):
            judged, whole = _until_a_rejection(files, rules, options, bool(paged))
            copied = not any(counts.rejected for _, _, counts in judged.values())
            if copied:
                _copy(files, output, place)

    with ExitStack() as stack:
        for output, place in places.items():
            if not (copied and output.kept):
                sinks[output] = stack.enter_context(sink_for(output, place, files, options))
        done = assumed.map_batches(files, work) if assumed else files.map_batches(work, bool(sinks))
        if copied:
            done = ((counts, []) for _, _, counts in judged.values())
        elif whole:
            done = ((counts, _encode(whole, counts, sinks, options)) for _, _, counts in judged.values())
        for counts, encoded in stack.enter_context(closing(done)):
            for sink, data in encoded:
                with storage.blaming(sink.name):
                    sink.write(data)
            total.add(counts)
            watch(counts)
    total.footers = files.footers
    return total


def _encode(result: Result, counts: Counts, sinks: Mapping[Output, Sink], options: RunOptions) -> Encoded:
    selections = []
    for output, sink in sinks.items():
        if output.kept and counts.rejected < counts.rows:
            selections.append(Selection(sink, result.mask, without_columns(counts.rows - counts.rejected)))
        elif not output.kept and counts.rejected:
            selections.append(Selection(sink, ~result.mask, _added(result, options)))
    return selections[0].sink.encode_all(result.batch, selections) if selections else []


def _copy(files: Files, output: Output, place: str) -> None:
    [source] = files.sources
    source.verify()
    with storage.blaming(output.name):
        source.file.copy_to(place)


def _until_a_rejection(files: Files, rules: Rules, options: RunOptions, is_paged: bool) -> tuple[Judged, Result | None]:
    """Judge from the rules' columns alone, since a file that loses no row need only be copied.

    A file that is one batch, small or of pages, comes back as a result with its rows, and need not be read again.
    """
    judged: Judged = {}
    with_rows, whole = files.estimated_rows() <= _FEW_ROWS, None
    so_far = Counts()

    def work(batch: Batch[FileSource]) -> tuple[Result, Counts]:
        result = evaluate(rules, batch, options, counted=True)
        counts = count(result, bool(options.report), so_far)
        # Noted here, so that the batches under way at the first rejection are not judged again.
        judged[batch.start, batch.rows_read] = result.plan, result.mask, counts
        return result, counts

    with closing(files.map_batches(work, with_rows)) as done:
        for result, counts in done:
            whole = result if with_rows or (is_paged and result.batch.rows_read == files.estimated_rows()) else None
            if so_far.add(counts).rejected and not with_rows:
                break
    return dict(sorted(judged.items())), whole if len(judged) == 1 else None


def _added(result: Result, options: RunOptions) -> pl.DataFrame:
    """The columns that the rejected rows gain."""
    added = result.reasons(options.reasons).to_frame(options.reason_column)
    if not options.provenance:
        return added
    name = os.fsencode(str(result.batch.source.name)).decode(errors="backslashreplace")
    return added.with_columns(_source_file=pl.lit(name), _source_row=result.rejected.positions() + result.batch.start)
