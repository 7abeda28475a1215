"""The batch loop: read, judge, and write kept and rejected rows, in bounded memory."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from polarfilter.adapters.files import Reader
from polarfilter.engine.judge import Judge
from polarfilter.engine.tally import Tally
from polarfilter.engine.verdict import Counting, Verdict
from polarfilter.files import storage
from polarfilter.files.columnar import ParquetSource
from polarfilter.files.dataset import Dataset
from polarfilter.files.output import Target
from polarfilter.files.source import Piece, Source, in_order
from polarfilter.files.writer import Writer

PROVENANCE = {"_source_file": pl.String(), "_source_row": pl.Int64()}
Watcher = Callable[[Tally], None]


class Sink(NamedTuple):
    """An open output."""

    name: str
    writer: Writer


@dataclass(frozen=True)
class Job:
    """What is the same for every file of a run."""

    judge: Judge
    reader: Reader
    detailed: bool = False
    provenance: bool = False

    def added(self, kept: bool) -> pl.Schema:
        """The columns that an output gains."""
        return (
            pl.Schema()
            if kept
            else pl.Schema(
                {self.judge.reason_column: self.judge.reason_dtype, **(PROVENANCE if self.provenance else {})}
            )
        )

    def open(self, stack: ExitStack, target: Target, dataset: Dataset, keys: bool, kept: bool) -> Sink:
        return Sink(target.name, stack.enter_context(target.opened(target.writer(dataset, keys, self.added(kept)))))

    def filter(
        self, dataset: Dataset, keys: bool, kept: Target | Sink | None, rejected: Target | Sink | None, watch: Watcher
    ) -> Tally:
        """Filter every file of a dataset into targets, which are opened and closed here, or into open sinks."""
        counting = Counting(self.detailed)
        known: dict[tuple[int, int], Verdict] = {}
        source = dataset.sources[0]
        with ExitStack() as stack:
            if isinstance(rejected, Target):
                rejected = self.open(stack, rejected, dataset, keys, kept=False)
            if (
                isinstance(kept, Target)
                and isinstance(source, ParquetSource)
                and self._could_copy(dataset, keys, source, kept)
            ):
                known = self._until_a_rejection(source, counting)
                if all(not verdict.tally.first for verdict in known.values()):
                    with storage.blaming(kept.name):
                        storage.copy(source.file.path, str(kept.path))
                    for _, verdict in sorted(known.items()):
                        counting.total.add(verdict.tally)
                    watch(counting.total)
                    return counting.total
            if isinstance(kept, Target):
                kept = self.open(stack, kept, dataset, keys, kept=True)
            self._pump(dataset.sources, kept, rejected, counting, known, watch)
        return counting.total.add(
            Tally(titles={source.file.name: source.title for source in dataset.sources if source.title})
        )

    def _could_copy(self, dataset: Dataset, keys: bool, source: ParquetSource, kept: Target) -> bool:
        """Whether the input file itself would do as the output, if no row were rejected."""
        alone = (
            len(dataset.sources) == 1
            and source.groups is None
            and not (keys and dataset.partitions)
            and not self.reader.where
        )
        return (
            alone
            and kept.format == "parquet"
            and isinstance(kept.path, str)
            and (not kept.compression or source.codecs() == {kept.compression})
        )

    def _until_a_rejection(self, source: ParquetSource, counting: Counting) -> dict[tuple[int, int], Verdict]:
        """Judge from the rules' columns alone. The verdicts are kept, so no row is judged twice."""
        known = {}

        def judge(piece: Piece) -> bool:
            _, chunk = self.reader.load(source, piece)
            with storage.blaming(source.file.name):
                verdict = known[piece.start, piece.size] = counting.judge(self.judge.plan(chunk.layout), chunk)
            return bool(verdict.tally.first)

        pieces = source.views()
        # The first piece usually settles it, so nothing is read ahead of that.
        with suppress(StopIteration):
            if not judge(next(pieces)):
                with closing(in_order(judge, pieces)) as outcomes:
                    any(outcomes)
        return known

    def _pump(
        self,
        sources: Iterable[Source],
        kept: Sink | None,
        rejected: Sink | None,
        counting: Counting,
        known: dict[tuple[int, int], Verdict],
        watch: Watcher,
    ) -> None:
        def work(task: tuple[Source, Piece]) -> tuple[Tally, list[tuple[Sink, Any]]]:
            source, piece = task
            rows, chunk = self.reader.load(source, piece)
            encoded = []
            with storage.blaming(source.file.name):
                plan = self.judge.plan(chunk.layout)
                place = (piece.start, piece.size)
                mask, first, tally = known.pop(place) if place in known else counting.judge(plan, chunk)
                if kept and len(first) < len(rows):
                    chosen = rows.filter(mask) if len(first) else rows
                    encoded.append((kept, kept.writer.encode(source, chosen, pl.DataFrame(height=len(chosen)))))
                if rejected and len(first):
                    every = self.judge.reasons == "all"
                    failed = chunk.filter(~mask) if every or self.provenance else chunk
                    added = plan.reasons(failed.view, every, first).to_frame(self.judge.reason_column)
                    if self.provenance:
                        added = added.with_columns(_source_file=pl.lit(source.file.name), _source_row=failed.numbers())
                    encoded.append((rejected, rejected.writer.encode(source, rows.filter(~mask), added)))
            return tally, encoded

        def pieces(source: Source) -> Iterable[Piece]:
            return (
                source.views() if isinstance(source, ParquetSource) and not kept and not rejected else source.pieces()
            )

        with closing(in_order(work, ((source, piece) for source in sources for piece in pieces(source)))) as results:
            for tally, encoded in results:
                for sink, data in encoded:
                    with storage.blaming(sink.name):
                        sink.writer.write(data)
                counting.total.add(tally)
                watch(tally)
