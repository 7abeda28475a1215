"""Reads CSV and TSV. Each record keeps its bytes, and only the cells that rules read are parsed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa

from polarfilter.errors import DataError, quoted
from polarfilter.files import cells as cell_types
from polarfilter.files import text
from polarfilter.files.finding import InputFile
from polarfilter.files.read.csv_text import Block, CsvRows, CsvText
from polarfilter.files.read.dialect import rows_of
from polarfilter.files.read.header import Header, aliases, find_header
from polarfilter.files.read.marks import Mark, NumberStyle, SpellingCheck
from polarfilter.files.read.quotes import Offsets
from polarfilter.files.read.source import BadLine
from polarfilter.files.read.untyped import BatchEvidence, Evidence, TypeInference, UntypedSource
from polarfilter.options import ReadOptions
from polarfilter.source import HEAD_ROWS, Batch, Loader
from polarfilter.threads import in_order
from polarfilter.values import numbers, shapes
from polarfilter.values.callbacks import evaluate
from polarfilter.values.exprs import column
from polarfilter.values.schema import Column, Projection, Schema, Spelling
from polarfilter.values.shapes import Shape
from polarfilter.values.spellings import COMMA_OPTIONS, spellings

_HEAD_BYTES = 2**19


@dataclass(frozen=True)
class _CellEvidence(BatchEvidence):
    """With the decimal marks of each column of numbers."""

    source: DelimitedSource
    marks: dict[str, set[Mark]]


class _CellInference(TypeInference["DelimitedSource"]):
    """A column holds numbers only if, in each file, its decimal marks have one reading."""

    def __init__(self, sources: Sequence[DelimitedSource]) -> None:
        super().__init__(sources)
        self.marks: dict[tuple[DelimitedSource, str], set[Mark]] = defaultdict(set)

    def examine(self, source: DelimitedSource, rows: CsvRows) -> _CellEvidence:
        unsettled = [name for name in source.header.names if "str" not in self.shapes[name]["kinds"]]
        evidence = _CellEvidence({}, source, {})
        for name, texts in source._columns(rows, unsettled).items():
            evidence.shapes[name], evidence.marks[name] = source._shape(texts)
        return evidence

    def add(self, evidence: _CellEvidence) -> None:
        super().add(evidence)
        for name, marks in evidence.marks.items():
            self.marks[evidence.source, name] |= marks

    def evidence(self) -> Evidence:
        texts = {name for name, shape in self.shapes.items() if "str" in shape["kinds"]}
        for (source, name), marks in self.marks.items():
            if not source._style.agrees(marks, source._spellings[name]):
                texts.add(name)
        return self.shapes | dict.fromkeys(texts, shapes.TEXT)

    def types(self, evidence: Evidence) -> list[tuple[str, pl.DataType]]:
        return [(name, cell_types.best(shape)) for name, shape in evidence.items()]


class DelimitedSource(UntypedSource):
    """A CSV or TSV file, with its header and the spelling of each column."""

    formats = ("csv", "tsv")
    inference = _CellInference
    header: Header

    def __init__(
        self, file: InputFile, options: ReadOptions, projection: Projection, renames: Mapping[str, str]
    ) -> None:
        super().__init__(file, options, projection, renames)
        blocks = self._blocks()
        first = text.first_filled(blocks)
        # A pipe cannot be opened again.
        self._started = chain([first], blocks) if file.stamp is None else None
        self.has_bom = first.startswith(text.BOM)
        self.is_empty = not first.removeprefix(text.BOM).lstrip()
        line_end = first.find(b"\n", len(first) - len(first.removeprefix(text.BOM).lstrip()) + _HEAD_BYTES)
        head_bytes = first if line_end < 0 else first[: line_end + 1]
        if file.malformed is None:
            text.decode(head_bytes, file.name, final=False)
        head = head_bytes.removeprefix(text.BOM).decode(errors="replace")
        if "\0" in head[:4]:
            raise DataError(f"{file.name}:1: {text.HOLDS_NUL}")
        header = find_header(head, "\t" if file.format == "tsv" else ",", options, projection, file.name)
        if not first.startswith(header.preamble.encode(), len(text.BOM) * self.has_bom):
            text.decode(head_bytes, file.name)  # Only records can be set aside for their encoding.
        self.header = replace(header, names=tuple(renames.get(name, name) for name in header.names))
        self.title = self.header.title
        self._aliases = aliases(
            self.header.names, projection.names - projection.exact - file.partitions.keys(), self.name
        )
        self._text = CsvText(self.header, file.name)
        self._spellings = self._find_spellings(head[len(self.header.preamble) :])
        self._spellings |= {alias: self._spellings[name] for alias, name in self._aliases.items()}
        self._style = NumberStyle(options.decimal_comma, self.header.separator == ";")
        self._spelling_check = SpellingCheck(file.name, self._spellings, self._style)

    @cached_property
    def _parsed(self) -> frozenset[str]:
        return self.projection.expanded(self.header.names).parsed

    def _blocks(self) -> Iterator[bytes]:
        return text.blocks(self.file, self.options.encoding)

    def _find_spellings(self, body: str) -> dict[str, Spelling]:
        names, separator = self.header.names, self.header.separator
        dialect = self.header.dialect
        body = dialect.blanked(body)
        comma = '"[^"0-9,]{0,5}[0-9.]+,[0-9]' if separator == "," else ",[0-9]"
        day = r"\b[0-9]{1,2}[/-][0-9]{1,2}[/-][0-9]{4}"
        dotted = r"[0-9]\.[0-9]{3}\b" if separator == ";" else r"[^0-9.][0-9]{1,3}(?:\.[0-9]{3}){2}[^0-9.]"
        # Most files have no cell whose spelling is in doubt, and one search spares them the sample.
        doubtful = pl.Series([body]).str.contains(f"{comma}|{day}|{dotted}").item()
        if doubtful and (not dialect.is_standard or separator == "\t"):
            lines = pl.Series(body.splitlines(keepends=True)[: 2 * HEAD_ROWS])
            body = "".join(dialect.standard(lines, len(names)))
        sample = [row for row, _ in rows_of(body, separator, HEAD_ROWS * doubtful) if len(row) == len(names)]
        columns = {name: {row[at] for row in sample} for at, name in enumerate(names)}
        spelled = spellings(columns, self.options, separator)
        # Semicolons suggest a country where a point groups thousands, and no number in the file says either way.
        if separator == ";" and all(spelling.decimal_comma is None for spelling in spelled.values()):
            for name in [*self.projection.among(list(names)), *self._aliases.values()]:
                if cell := min(filter(re.compile(numbers.DOTTED_THOUSAND).match, columns[name]), default=None):
                    raise DataError(
                        f"{self.file.name}: {quoted(cell)} in {quoted(name)} is ambiguous: its point may mark "
                        f"thousands or decimals; give {COMMA_OPTIONS}"
                    )
        return spelled

    @cached_property
    def schema(self) -> Schema:
        return Schema(
            tuple(Column(name, pl.String(), self._spellings[name], untyped=True) for name in self.header.names)
        )

    @cached_property
    def rule_schema(self) -> Schema:
        columns = self.schema.by_name
        return Schema(
            (*columns.values(), *(columns[name]._replace(name=alias) for alias, name in self._aliases.items()))
        )

    def loaders(self, with_rows: bool, with_columns: bool = True) -> Iterator[Loader[Self]]:
        names = (self.projection.among(list(self.rule_schema.by_name)) or self.header.names[:1]) if with_columns else ()
        start = 0
        for block, filled in self._filled_blocks():
            yield partial(self._load, block, filled, names, start)
            start += len(block.records if filled is None else filled)

    def _filled_blocks(self) -> Iterator[tuple[Block, Offsets | None]]:
        """Each block that has rows, with their positions."""
        start = 0
        for block in self._text.blocks(self._started or self._blocks(), len(text.BOM) * self.has_bom):
            self.footer = block.footer or self.footer
            if not len(block.records):
                continue
            filled = self._text.filled(block)
            count = len(block.records if filled is None else filled)
            if (sound := self.sound(start, count)) is not None:
                filled = np.array(sound, np.intp) if filled is None else filled[sound]
            start += count
            if filled is None or len(filled):
                yield block, filled

    def screen(self) -> Iterator[tuple[int, dict[int, BadLine]]]:
        def screened(filled_block: tuple[Block, Offsets | None]) -> tuple[int, dict[int, BadLine]]:
            block, filled = filled_block
            is_sound = self._parsed_batch(block, filled, (), 0) is not None
            count = len(block.records if filled is None else filled)
            return count, {} if is_sound else dict(self._text.bad_lines(block, filled))

        return in_order(screened, self._filled_blocks())

    def _load(self, block: Block, filled: Offsets | None, names: Sequence[str], start: int) -> Batch[Self]:
        if (batch := self._parsed_batch(block, filled, names, start)) is not None:
            return batch
        for _, bad in self._text.bad_lines(block, filled):
            raise bad.error(self.name)
        raise DataError(f"{self.name}: a line from line {block.line} on does not have the header's number of cells")

    def _parsed_batch(
        self, block: Block, filled: Offsets | None, names: Sequence[str], start: int
    ) -> Batch[Self] | None:
        """None if a record cannot be parsed."""
        rows = self._text.rows(block, filled)
        is_misquoted = block.faults and (filled is None or np.isin(list(block.faults), filled).any())
        if is_misquoted or not text.are_utf8(rows.records):
            return None
        if rows.ends and not names:
            return Batch(self, pl.DataFrame(), self.schema, rows, start)
        with suppress(pa.ArrowInvalid):
            if self.has_assumed_types:
                rows = replace(rows, parsed=self.cells(rows))
            if (columns := self.parse(rows, names)).height == len(rows):
                self._spelling_check.see(columns.select(column(name) for name in names if name in self._parsed))
                return Batch(self, columns, self.rule_schema, rows, start)
        return None

    def parse(self, rows: CsvRows, names: Sequence[str], nulls: bool = True) -> pl.DataFrame:
        """Some of the cells, as text."""
        own = {name: self._aliases.get(name, name) for name in names or self.header.names[:1]}
        frame = self._text.cells(rows, list(dict.fromkeys(own.values())))
        if self._aliases:
            frame = pl.DataFrame({name: frame.get_column(label) for name, label in own.items()})
        if nulls and self.options.null_values:
            return frame.select(pl.all().replace(list(self.options.null_values), None))
        return frame

    @classmethod
    def sql_types(cls, sources: Sequence[Self], names: Collection[str]) -> dict[str, pl.DataType]:
        """The types in which SQL sees these columns, in all the files."""
        fits: dict[str, cell_types.Fits] = {
            name: None for source in sources for name in source.rule_schema.by_name if name in names
        }

        def readable(source: Self, rows: CsvRows) -> dict[str, cell_types.Fits]:
            unsettled = [name for name in source.rule_schema.by_name if fits.get(name, []) != []]
            try:
                return {
                    name: cell_types.readable(texts, source._spellings[name])
                    for name, texts in source._columns(rows, unsettled).items()
                }
            except ValueError as error:
                raise DataError(f"{source.file.name}: {error}") from None

        for batch in cls.map_rows(sources if fits else (), readable):
            fits.update({name: cell_types.narrow([fits[name], types]) for name, types in batch.items()})
        return {name: types[0] if types else pl.String() for name, types in fits.items()}

    def _columns(self, rows: CsvRows, names: Sequence[str]) -> dict[str, pl.Series]:
        frame = self.parse(rows, names)
        return {name: frame.get_column(name) for name in names}

    def _shape(self, texts: pl.Series) -> tuple[Shape, set[Mark]]:
        spelling = self._spellings[texts.name]
        if self._style.is_plain:
            return cell_types.fitting(texts, spelling), set()
        respelled = cell_types.fitting(evaluate(texts, self._style.plain), spelling)
        if shapes.is_number(respelled):
            return respelled, self._style.marks(texts)
        return cell_types.fitting(texts, spelling), set()

    def cells(self, rows: CsvRows) -> pl.DataFrame:
        return self.parse(rows, self.header.names, nulls=False)

    def typed(self, rows: CsvRows, schema: pl.Schema) -> pl.DataFrame:
        def converted(name: str) -> pl.Expr:
            texts = self._style.plain(column(name)) if schema[name].is_numeric() else column(name)
            return cell_types.converted(texts, schema[name], self._spellings[name]).alias(name)

        return self.parse(rows, self.header.names).select(map(converted, self.header.names))
