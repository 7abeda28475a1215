"""Reads CSV and TSV. Each record keeps its bytes, and only the cells that rules read are parsed."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from polarfilter.errors import DataError, plural, quoted
from polarfilter.files import cells, text
from polarfilter.files.finding import InputFile
from polarfilter.files.options import ReadOptions
from polarfilter.files.read.header import SAMPLE_ROWS, find_header, rows_of, spellings, unpadded
from polarfilter.files.read.source import Batch, Piece, pieces_of
from polarfilter.files.read.untyped import Evidence, UntypedSource
from polarfilter.files.text import RawRows
from polarfilter.files.threads import in_order
from polarfilter.values import numbers
from polarfilter.values.exprs import column
from polarfilter.values.layout import Column, Layout, Spelling, Wanted

_HEAD_BYTES = 2**19
_QUOTE = ord('"')


class DelimitedSource(UntypedSource):
    def __init__(self, file: InputFile, options: ReadOptions, wanted: Wanted) -> None:
        super().__init__(file, options, wanted)
        blocks = self._blocks()
        first = next(blocks, b"")
        # A pipe cannot be opened again.
        self._started = chain([first], blocks) if file.stamp is None else None
        self.has_bom = first.startswith(text.BOM)
        head = text.decode(first[:_HEAD_BYTES], file.name, final=False).removeprefix("\ufeff")
        if "\0" in head[:4]:
            raise DataError(
                f"{file.name}:1: the text is not UTF-8; name its encoding with --encoding, such as utf-16-le"
            )
        self.header = find_header(head, "\t" if file.format == "tsv" else ",", options, wanted.names, file.name)
        self.title = [line for line in self.header.above.splitlines() if line.strip(" \t" + self.header.separator)]
        self.line_end = next(iter(re.findall(r"\r\n$|\r$", self.header.text)), "\n")
        self._spellings = self._find_spellings(head[len(self.header.above + self.header.text) :])

    def _blocks(self) -> Iterator[bytes]:
        return text.blocks(self.file.path, self.options.encoding, self.file.name)

    def _unpadded(self, records: str) -> str:
        return unpadded(pl.Series([records]), self.header.separator).item() if self.header.padded else records

    def _find_spellings(self, body: str) -> dict[str, Spelling]:
        names, separator = self.header.names, self.header.separator
        body = self._unpadded(body)
        comma = '"[ +-]?[0-9.]+,[0-9]' if separator == "," else ",[0-9]"
        day = r"\b[0-9]{1,2}[/-][0-9]{1,2}[/-][0-9]{4}"
        dotted = r"[0-9]\.[0-9]{3}\b" if separator == ";" else r"[^0-9.][0-9]{1,3}(?:\.[0-9]{3}){2}[^0-9.]"
        # Most files have no cell whose spelling is in doubt, and one search spares them the sample.
        doubtful = pl.Series([body]).str.contains(f"{comma}|{day}|{dotted}").item()
        sample = [row for row, _ in rows_of(body, separator, SAMPLE_ROWS * doubtful) if len(row) == len(names)]
        columns = {name: {row[at] for row in sample} for at, name in enumerate(names)}
        found = spellings(columns, self.options, separator)
        # Semicolons suggest a country where a point groups thousands, and no number in the file says either way.
        if separator == ";" and all(spelling.decimal_comma is None for spelling in found.values()):
            for name in self.wanted.among(list(names)):
                if cell := min(filter(re.compile(numbers.DOTTED_THOUSAND).match, columns[name]), default=None):
                    raise DataError(
                        f"{self.file.name}: {quoted(cell)} in {quoted(name)} is ambiguous: its point may mark "
                        "thousands or decimals; give --decimal-comma or --no-decimal-comma"
                    )
        return found

    @cached_property
    def layout(self) -> Layout:
        return Layout(
            tuple(Column(name, pl.String(), self._spellings[name], untyped=True) for name in self.header.names)
        )

    def pieces(self) -> Iterator[Piece]:
        names = self.wanted.among(list(self.header.names))
        spaces = b"\r\n" + (b" \t".replace(self.header.separator.encode(), b"") if len(self.header.names) > 1 else b"")
        start = 0
        for records, line in self._records():
            filled = text.not_blank(records, spaces)
            size = len(records if filled is None else filled)
            if size:
                yield Piece(start, size, partial(self._load, records, filled, line, names))
            start += size

    def _records(self) -> Iterator[tuple[Any, int]]:
        """Whole records, a block at a time, with the number of the line on which the first begins."""
        above = (self.header.above + self.header.text).encode()
        line_end = self.line_end[-1].encode()
        skip, line, rest = len(above) + len(text.BOM) * self.has_bom, 1 + above.count(line_end), b""
        for block in chain(self._started or self._blocks(), [None]):
            data, skip = (rest + (block or b""))[skip:], 0
            view = np.frombuffer(data, np.uint8)
            breaks = ends = np.flatnonzero(view == ord(line_end)) + 1
            if b'"' in data:
                quotes = self._quotes(data, line)
                ends = breaks[np.searchsorted(quotes, breaks) % 2 == 0]
                if len(quotes) % 2 and (block is None or len(data) - quotes[-1] > text.LONGEST_RECORD):
                    where = line + data.count(line_end, 0, quotes[-1])
                    raise DataError(f"{self.file.name}:{where}: a quote opens here and is never closed")
            done = int(ends[-1]) if len(ends) else 0
            if len(data) - done > 2 * text.LONGEST_RECORD:
                raise DataError(f"{self.file.name}:{line}: a record is longer than {text.LONGEST_RECORD >> 19} MB")
            if block is None and done < len(data):
                ends = np.append(ends, len(data))
            if len(ends):
                yield text.cut(data, ends), line
            line, rest = line + int(np.searchsorted(breaks, done, side="right")), data[done:]

    def _quotes(self, data: bytes, line: int) -> NDArray[np.intp]:
        """Where quoted cells open and close, by turns. A quote inside an unquoted cell, as in `5" pipe`, is text."""
        view = np.frombuffer(data + b"\n", np.uint8)
        borders = np.zeros(256, np.bool_)
        borders[list(b'"\r\n' + self.header.separator.encode())] = True
        quotes = np.flatnonzero(view == _QUOTE)
        if not borders[view[quotes[::2] - 1]].all():
            separator = re.escape(self.header.separator.encode())
            opening = rb"(?<![^\r\n%b])" % separator + (rb"|(?<=%b )" % separator if self.header.padded else b"")
            cell = rb'(?:%b)"[^"]*+(?:""[^"]*+)*+(")?' % opening
            found = [at for match in re.finditer(cell, data) for at in (match.start(), match.start(1)) if at >= 0]
            quotes = np.array(found, np.intp)
        if len(stray := np.flatnonzero(~borders[view[quotes[1::2] + 1]])):
            where = line + data.count(self.line_end[-1].encode(), 0, quotes[2 * stray[0]])
            raise DataError(
                f'{self.file.name}:{where}: text follows a closing quote; inside a quoted cell, write " as ""'
            )
        return quotes

    def _load(self, records: Any, filled: NDArray[np.intp] | None, line: int, names: list[str]) -> Batch:
        text.check_utf8(records, self.file.name, line)
        rows = RawRows(records if filled is None else records.take(filled))
        try:
            view = self.parse(rows, names)
        except pa.ArrowInvalid:
            view = None
        if view is None or view.height != len(rows):
            raise self._ragged(records, line)
        return Batch(rows, view, self.layout)

    def parse(self, rows: RawRows, names: Sequence[str], nulls: bool = True) -> pl.DataFrame:
        """Some of the cells, as text. Polars would pad a short line, and miss a long one."""
        if not len(rows):
            return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        data, names = text.joined(rows.records), list(names or self.header.names[:1])
        if self.header.padded:
            data = text.concatenated(unpadded(text.as_lines(rows.records), self.header.separator))
        if bytes(data[:3]) == text.BOM:  # Arrow would take it out of the cell.
            data = pa.py_buffer(b"\n" + bytes(data))
        table = csv.read_csv(
            data,
            csv.ReadOptions(column_names=self.header.names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=self.header.separator, newlines_in_values=True),
            csv.ConvertOptions(
                check_utf8=False,
                include_columns=names,
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        frame = pl.DataFrame(table)
        if nulls and self.options.null_values:
            frame = frame.select(pl.all().replace(list(self.options.null_values), None))
        return frame

    def _ragged(self, records: Any, line: int) -> DataError:
        width = len(self.header.names)
        for record in map(bytes.decode, records.to_pylist()):
            found = [len(row) for row, _ in rows_of(self._unpadded(record), self.header.separator, 2)]
            if len(found) > 1 and record.strip():
                return DataError(f"{self.file.name}:{line}: this line ends differently from the header: CR and LF mix")
            if found not in ([], [width]) and record.strip():
                return DataError(
                    f"{self.file.name}:{line}: this line has {plural(found[0], 'cell')} and the header has {width}; "
                    "if the header was misread, give --separator or --skip-rows"
                )
            line += record.count(self.line_end[-1])
        return DataError(f"{self.file.name}: a line before line {line} does not have the header's {width} cells")

    @classmethod
    def sql_types(cls, sources: Sequence[Self], names: Collection[str]) -> dict[str, pl.DataType]:
        """The types in which SQL sees these columns, in all the files."""
        return {name: cells.best(fits) for name, fits in cls._fits(sources, cells.readable, names).items()}

    @classmethod
    def _fits(
        cls,
        sources: Sequence[Self],
        fit: Callable[[pl.Series, Spelling], cells.Fits],
        names: Collection[str] | None = None,
    ) -> dict[str, cells.Fits]:
        fits: dict[str, cells.Fits] = {
            name: None for source in sources for name in source.header.names if names is None or name in names
        }

        def survey(task: tuple[Self, Piece]) -> dict[str, cells.Fits]:
            source, piece = task
            unsettled = [name for name in source.header.names if fits.get(name, []) != []]
            frame = source.parse(piece.load().rows, unsettled)  # type: ignore[arg-type]
            try:
                return {name: fit(frame.get_column(name), source._spellings[name]) for name in unsettled}
            except ValueError as error:
                raise DataError(f"{source.file.name}: {error}") from None

        for found in in_order(survey, pieces_of(sources) if fits else ()):
            fits.update({name: cells.narrow([fits[name], types]) for name, types in found.items()})
        return fits

    @classmethod
    def gather(cls, sources: Sequence[Self]) -> Evidence:
        return dict(cls._fits(sources, cells.fitting))

    @classmethod
    def pooled(cls, found: Sequence[Evidence]) -> Evidence:
        names = dict.fromkeys(chain.from_iterable(found))
        return {name: cells.narrow(evidence.get(name) for evidence in found) for name in names}

    def dtypes(self, evidence: Evidence) -> dict[str, pl.DataType | None]:
        """A column without a single cell is Null, so that it gives way to the type of any other file."""
        return {name: pl.Null() if evidence[name] is None else cells.best(evidence[name]) for name in self.header.names}

    def table(self, rows: RawRows, schema: pl.Schema) -> pl.DataFrame:
        frame = self.parse(rows, self.header.names)
        return frame.select(
            cells.typed(column(name), schema[name], self._spellings[name]).alias(name) for name in self.header.names
        )
