"""Cuts CSV into records that keep their bytes, and parses their cells."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
lazy from pyarrow import csv

from polarfilter.errors import DataError, plural
from polarfilter.files import text
from polarfilter.files.read.csv_cells import CellEnds
from polarfilter.files.read.dialect import LONGEST_FOOTER, is_footer, may_be_footer, rows_of
from polarfilter.files.read.header import Header
from polarfilter.files.read.quotes import Offsets, find_quotes
from polarfilter.files.read.source import BadLine
from polarfilter.files.text import RawRows
from polarfilter.options import flag

_WORTH_COUNTING = 2**17  # bytes; below that, Arrow parses a block faster than its cells are found


class Block(NamedTuple):
    """Whole records, blank lines included."""

    records: Any
    line: int  # on which the first begins
    quotes: Offsets | None  # where quoted cells open and close, by turns; None if there are other quotes too
    has_returns: bool
    faults: dict[int, str]  # the cause, by the position of a record that is quoted wrongly
    footer: Sequence[str] = ()  # the lines that follow the last record of the file


@dataclass(frozen=True)
class CsvRows(RawRows):
    ends: CellEnds | None = None  # if the records of `whole` are regular
    has_stray_quotes: bool = False


@dataclass(frozen=True)
class CsvText:
    header: Header
    name: str

    def blocks(self, blocks: Iterator[bytes], skip: int) -> Iterator[Block]:
        """The records that follow the header. `skip` is the size of a byte-order mark."""
        above, line_end = self.header.preamble.encode(), self.header.line_end[-1].encode()
        skip, line, rest = skip + len(above), 1 + above.count(line_end), b""
        for block in chain(text.in_parts(blocks), [None]):
            data = rest + block if block is not None else _without_end_mark(rest)
            data, skip = data[skip:], max(0, skip - len(data))
            breaks = ends = text.offsets_of(line_end, data) + 1
            if (unescaped := self._unescaped(data)) is not data:
                ends = text.offsets_of(line_end, unescaped) + 1
            quotes, ends, are_all, faults = find_quotes(unescaped, ends, self.header, block is None)
            done = int(ends[-1]) if len(ends) else 0
            if len(data) - done > 2 * text.LONGEST_RECORD:
                raise DataError(f"{self.name}:{line}: a record is longer than {text.LONGEST_RECORD >> 19} MB")
            if block is None and done < len(data):
                ends = np.append(ends, len(data))
            # Lines that may be a footer wait until it is known whether a row follows.
            footer = self._last_lines(data, ends)
            if block is None and not is_footer(footer):
                footer = []
            ends = ends[: len(ends) - len(footer)]
            done = int(ends[-1]) if len(ends) else 0
            if len(ends) or block is None:
                quotes = quotes[: np.searchsorted(quotes, done)]
                faults = {int(np.searchsorted(ends, at, "right")): cause for at, cause in faults.items() if at < done}
                notes = [note.strip() for note in footer if note.strip() and block is None]
                yield Block(text.cut(data, ends), line, quotes if are_all else None, b"\r" in data, faults, notes)
            line, rest = line + int(np.searchsorted(breaks, done, side="right")), data[done:]

    def _unescaped(self, data: bytes) -> bytes:
        """As many bytes, with no escaped quote, separator or line break."""
        escape = (self.header.dialect.escape or "").encode()
        return re.sub(rb"(?s)%b." % re.escape(escape), b"__", data) if escape and escape in data else data

    def _last_lines(self, data: bytes, ends: Offsets) -> list[str]:
        """The records at the end that are no rows."""
        lines: list[str] = []
        edges = [0, *ends[-LONGEST_FOOTER - 1 :].tolist()][-LONGEST_FOOTER - 1 :]
        for start, end in reversed(list(pairwise(edges))):
            line = data[start:end].decode(errors="replace")
            if not may_be_footer(line, self.header.separator, len(self.header.names)):
                break
            lines.insert(0, line)
        return lines

    def filled(self, block: Block) -> Offsets | None:
        """The positions of the records that are neither blank nor comments; None if that is all."""
        spaces = b" \t".replace(self.header.separator.encode(), b"") if len(self.header.names) > 1 else b""
        filled = text.not_blank(block.records, b"\r\n" + spaces)
        if not (comment := self.header.dialect.comment):
            return filled
        is_row = ~pl.Series(block.records).bin.starts_with(comment.encode()).to_numpy()
        return np.flatnonzero(is_row) if filled is None else filled[is_row[filled]]

    def _lines(self, block: Block) -> Offsets:
        """The line on which each record begins."""
        view = np.frombuffer(text.joined(block.records), np.uint8)
        return block.line + text.counter(view, ord(self.header.line_end[-1]))(text.starts(block.records))

    def rows(self, block: Block, filled: Offsets | None) -> CsvRows:
        records = block.records if filled is None else block.records.take(filled)
        header, ends = self.header, None
        is_plain = block.quotes is not None and header.dialect.is_standard and header.line_end != "\r"
        if is_plain and len(text.joined(records)) > _WORTH_COUNTING:
            has_quotes = block.quotes is not None and len(block.quotes) > 0
            ends = CellEnds.of(records, header.separator, len(header.names), has_quotes, block.has_returns)
        return CsvRows(records, ends, block.quotes is None)

    def cells(self, rows: CsvRows, names: list[str]) -> pl.DataFrame:
        """Some columns, as text. Raises ArrowInvalid if a record has too many or too few cells."""
        if rows.parsed is not None:
            return rows.selected(pl.DataFrame({name: rows.parsed[name] for name in names}))
        if not len(rows):
            return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        if rows.ends:
            positions = {name: at for at, name in enumerate(self.header.names)}
            return rows.selected(pl.DataFrame({name: rows.ends.column(positions[name]) for name in names}))
        is_tabbed = self.header.separator == "\t"
        if self.header.dialect.is_standard and not (is_tabbed and rows.has_stray_quotes):
            try:
                return self._by_arrow(text.joined(rows.records), names)
            except pa.ArrowInvalid:
                if not is_tabbed:  # Otherwise the quotes of two cells may have made one of them.
                    raise
        standard = self.header.dialect.standard(text.as_lines(rows.records), len(self.header.names))
        return self._by_arrow(text.concatenated(standard), names)

    def _by_arrow(self, data: pa.Buffer, names: list[str]) -> pl.DataFrame:
        dialect = self.header.dialect
        # Arrow would take a byte-order mark out of the first cell, and without a line end misread an empty last one.
        if bytes(data[:3]) == text.BOM or bytes(data[-1:]) not in b"\r\n":
            data = pa.py_buffer(b"\n%b\n" % bytes(data))
        table = csv.read_csv(
            data,
            csv.ReadOptions(column_names=self.header.names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=dialect.separator, escape_char=dialect.escape or False, newlines_in_values=True),
            csv.ConvertOptions(
                check_utf8=False,
                include_columns=names,
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        return pl.DataFrame(table)

    def bad_lines(self, block: Block, filled: Offsets | None) -> Iterator[tuple[int, BadLine]]:
        """The records that keep a block from being parsed, each with its position among those that are `filled`."""
        records, lines = block.records.to_pylist(), self._lines(block).tolist()
        decoded = pl.Series([record.decode(errors="replace") for record in records])
        standard = self.header.dialect.standard(decoded, len(self.header.names)).to_list()
        for position, at in enumerate(range(len(records)) if filled is None else filled.tolist()):
            if cause := text.encoding_fault(records[at]) or block.faults.get(at) or self._misfit(standard[at]):
                yield position, BadLine.of(lines[at], cause, records[at])

    def _misfit(self, record: str) -> str | None:
        width, dialect = len(self.header.names), self.header.dialect
        if dialect.escape or '"' in record or "\r" in record[:-2] or "\n" in record[:-1]:
            widths = [len(row) for row, _ in rows_of(record, dialect.separator, 2, dialect.escape) if row]
        else:
            widths = [record.count(dialect.separator) + 1]
        if len(widths) > 1:
            return "this line ends differently from the header: CR and LF mix"
        if widths in ([], [width]):
            return None
        if not dialect.comment and (mark := re.match("#|//", record)):
            advice = f"if it is a comment, give {flag('comment')} '{mark[0]}'"
        elif not dialect.escape and re.search(rf'\\["\r\n{re.escape(dialect.separator)}]', record):
            advice = f"if a backslash escapes what follows it, give {flag('escape')} '\\'"
        else:
            advice = f"if the header was misread, give {flag('separator')} or {flag('skip_rows')}"
        expected = "the header has" if self.header.text else f"{flag('columns')} names"
        return f"this line has {plural(widths[0], 'cell')} and {expected} {width}; {advice}"


def _without_end_mark(data: bytes) -> bytes:
    """DOS ends a file with Ctrl-Z."""
    stripped = data.rstrip(b"\r\n")
    return stripped.rstrip(b"\x1a") if stripped.endswith(b"\x1a") else data
