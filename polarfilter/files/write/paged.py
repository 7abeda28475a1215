"""Writes Parquet from the pages of Parquet inputs, which is about twice as fast as decoding and encoding them."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO, Self, cast

import polars as pl
import pyarrow as pa

from polarfilter import pages
from polarfilter.files import joining
from polarfilter.files.dataset import Dataset
from polarfilter.files.read.paged import PagedSource
from polarfilter.files.read.parquet import ParquetSource
from polarfilter.files.read.source import FileSource
from polarfilter.files.write.parquet import footer_metadata
from polarfilter.files.write.sink import Selection, Sink
from polarfilter.kernels import loader
from polarfilter.options import Format
from polarfilter.source import Batch

_SAVED_A_VALUE, _SAVED_A_BYTE = 4e-9, 4e-10  # seconds


def paged_sources(sources: Sequence[FileSource]) -> list[PagedSource] | None:
    """The same files, to be filtered by pages; or None, unless all can be, into one file, and it will pay."""
    paged: list[PagedSource] = []
    for source in sources:
        one = PagedSource.of(source) if isinstance(source, ParquetSource) else None
        if one is None or (paged and not (one.reader.matches(paged[0].reader) and one.scan_key == paged[0].scan_key)):
            return None
        paged.append(one)
    rows, size = sum(one.reader.rows for one in paged), sum(one.reader.nbytes for one in paged)
    saved = _SAVED_A_VALUE * len(paged[0].reader.leaves) + _SAVED_A_BYTE * size / max(rows, 1)
    return paged if loader.ready(pages.KERNELS, rows, saved) else None


class PagedSink(Sink):
    """Takes the rows of `paged_sources`."""

    def __init__(self, dataset: Dataset, added: pl.Schema, format: Format, compression: str | None) -> None:
        super().__init__(dataset, added, format, compression)
        self.codec = compression or "zstd"
        self.schema = joining.extended(dataset.arrow_schema, self.extra_schema)
        self.gained = pa.schema(list(self.schema)[len(dataset.arrow_schema) :])

    def start(self, stream: BinaryIO) -> None:
        first = self.dataset.sources[0]
        assert isinstance(first, PagedSource)
        self.writer = pages.Writer(stream, first.reader, self.gained, self.codec)

    def encode(self, batch: Batch[FileSource], which: pl.Series, added: pl.DataFrame) -> list[pages.Part]:
        [(_, parts)] = self.encode_all(batch, [Selection(self, which, added)])
        return parts

    @classmethod
    def encode_all(
        cls, batch: Batch[FileSource], selections: Sequence[Selection]
    ) -> list[tuple[Sink, list[pages.Part]]]:
        """The pages are read once for all the sinks, since in such a run every sink is of this class."""
        outputs = [cast(Self, sink)._outputs(batch, mask, added) for sink, mask, added in selections]
        parts = [pages.split(rows, wanted) for rows, *wanted in zip(batch.rows, *outputs, strict=True)]
        return [(selection.sink, [both[at] for both in parts]) for at, selection in enumerate(selections)]

    def _outputs(self, batch: Batch[FileSource], mask: pl.Series, added: pl.DataFrame) -> Iterator[pages.Output]:
        """What this sink wants of each slice."""
        extra = [values.to_arrow() for values in self.extra(batch.source, added)]
        gained, chosen = pa.Table.from_arrays(extra, schema=self.gained), batch.over_rows(mask)
        for rows in batch.rows:
            own = chosen.slice(rows.first_row - batch.start, len(rows)).arg_true().cast(pl.UInt32)
            yield pages.Output(own.to_numpy().view("i4"), gained.slice(0, len(own)), self.codec)
            gained = gained.slice(len(own))

    def write(self, encoded: list[pages.Part]) -> None:
        for part in encoded:
            self.writer.write(part)

    def finish(self) -> None:
        self.writer.finish(footer_metadata(self.dataset, self.schema))
