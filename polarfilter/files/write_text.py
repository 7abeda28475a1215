"""Writes CSV, TSV, JSON Lines and JSON. Records that came in the same format go out as they were written."""

import codecs
import json
import math
from typing import Any

import polars as pl

from polarfilter.errors import DataError, column_taken, quoted
from polarfilter.files import text
from polarfilter.files.dataset import Dataset
from polarfilter.files.delimited import DelimitedSource
from polarfilter.files.json_records import JsonSource
from polarfilter.files.options import Format
from polarfilter.files.source import Source
from polarfilter.files.writer import Writer
from polarfilter.values import texts
from polarfilter.values.exprs import column


class TextWriter(Writer):
    """Keeps the input's encoding and byte-order mark where the output is of the `original` file's kind."""

    line_end = "\n"

    def __init__(self, dataset: Dataset, keys: bool, added: pl.Schema, original: Source | None) -> None:
        self.original = original
        super().__init__(dataset, keys, added)

    def start(self, stream: Any) -> None:
        self.stream, self.open_line, self.begun = stream, False, False
        encoding = self.original.options.encoding if self.original else None
        self.encoder = None if text.is_utf8(encoding) else codecs.getincrementalencoder(str(encoding))()

    def emit(self, data: Any) -> None:
        if not self.begun and getattr(self.original, "has_bom", False):
            data = text.BOM + bytes(data)
        self.begun = True
        try:
            self.stream.write(self.encoder.encode(bytes(data).decode()) if self.encoder else data)
        except UnicodeEncodeError as error:
            raise DataError(
                f"{quoted(error.object[error.start : error.end])} cannot be written in {error.encoding}"
            ) from None

    def write(self, encoded: Any) -> None:
        if not len(encoded):
            return
        # A file's last record may have no line end, which matters only if more follow.
        if self.open_line:
            self.emit(self.line_end.encode())
        self.emit(encoded)
        self.open_line = bytes(memoryview(encoded)[-1:]) not in b"\r\n"

    def finish(self) -> None:
        pass


class DelimitedWriter(TextWriter):
    def __init__(self, dataset: Dataset, keys: bool, added: pl.Schema, format: Format) -> None:
        delimited = [source for source in dataset.sources if isinstance(source, DelimitedSource)]
        self.cells = delimited if len(delimited) == len(dataset.sources) else []
        first = next((source for source in self.cells if source.header.names), None)
        self.model = first if first and first.file.format == format else None
        self.separator = self.model.header.separator if self.model else "\t" if format == "tsv" else ","
        self.line_end = self.model.line_end if self.model else "\n"
        super().__init__(dataset, keys, added, self.model)
        self.names = self.own_columns()

    def own_columns(self) -> list[str]:
        if self.cells:
            return list(dict.fromkeys(name for source in self.cells for name in source.header.names))
        return list(self.dataset.schema.names)

    def _as_written(self, source: Source | None) -> bool:
        if not self.model or not isinstance(source, DelimitedSource):
            return False
        return (list(source.header.names), source.header.separator, source.line_end) == (
            self.names,
            self.separator,
            self.line_end,
        )

    def start(self, stream: Any) -> None:
        super().start(stream)
        extra = list(self.extra_schema)
        if self.model and self._as_written(self.model):
            self.write(
                self._appended(pl.Series([self.model.header.text]), pl.DataFrame({name: [name] for name in extra}))
            )
        elif self.names or extra:
            self.write(self._csv(pl.DataFrame({name: [name] for name in self.names + extra})))

    def encode(self, source: Source, rows: Any, added: pl.DataFrame) -> Any:
        extra = self.extra(
            source, added.select(map(_inert, added.schema.items())) if added.width else added, typed=False
        )
        if self._as_written(source):
            return self._appended(text.as_lines(rows.records), extra) if extra.width else text.joined(rows.records)
        if self.cells and isinstance(source, DelimitedSource):
            frame = source.parse(rows, source.header.names, nulls=False)
            frame = frame.with_columns(
                pl.lit(None, pl.String).alias(name) for name in self.names if name not in frame.schema
            ).select(map(column, self.names))
        else:
            frame = _flat(self.dataset.frame(source, rows), source)
        return self._csv(frame.hstack(extra.get_columns()))

    def _csv(self, frame: pl.DataFrame) -> bytes:
        # A lone null would make a blank line, which is no record.
        null = '""' if frame.width == 1 else ""
        return frame.write_csv(
            include_header=False, separator=self.separator, line_terminator=self.line_end, null_value=null
        ).encode()

    def _appended(self, lines: pl.Series, extra: pl.DataFrame) -> Any:
        if not extra.width:
            return text.concatenated(lines)
        special = f'^$|["\r\n{pl.escape_regex(self.separator)}]'
        cells = [column(name).cast(pl.String) for name in extra.columns]
        cells = [
            pl.when(cell.str.contains(special))
            .then('"' + cell.str.replace_all('"', '""') + '"')
            .otherwise(cell)
            .fill_null("")
            for cell in cells
        ]
        body = pl.lit(lines.str.strip_chars_end("\r\n"))
        return text.concatenated(
            extra.select(pl.concat_str(body, *cells, separator=self.separator) + self.line_end).to_series()
        )


def _inert(described: tuple[str, pl.DataType]) -> pl.Expr:
    """A cell of our own making, which a spreadsheet must not take for a formula."""
    name, dtype = described
    if dtype.is_numeric():
        return column(name)
    cell = column(name).list.join(";") if dtype == pl.List else column(name)
    formula = cell.str.contains(r"^[=+\-@\t\r]") & cell.cast(pl.Float64, strict=False).is_null()
    return pl.when(formula).then("'" + cell).otherwise(cell).alias(name)


def _textual(frame: pl.DataFrame, source: Source) -> pl.DataFrame:
    """With bytes as the text that they hold."""
    for name, dtype in frame.schema.items():
        holds = f"{source.file.name}: the column {quoted(name)} holds"
        if dtype == pl.Binary:
            try:
                frame = frame.with_columns(column(name).cast(pl.String))
            except pl.exceptions.ComputeError:
                raise DataError(f"{holds} bytes that are not text; write Parquet or Arrow") from None
        elif "Binary" in repr(dtype):
            raise DataError(f"{holds} nested bytes; write Parquet or Arrow")
        elif dtype.is_nested() and _holds_nan(frame.get_column(name)):
            raise DataError(f"{holds} a nested NaN or infinity, which JSON would lose; write Parquet or Arrow")
    return frame


def _holds_nan(values: pl.Series) -> bool:
    if "Float" not in repr(values.dtype):
        return False
    values = values.alias("value")  # Polars takes some names for patterns.
    if values.dtype == pl.Struct:
        return any(map(_holds_nan, values.struct.unnest()))
    return _holds_nan(values.to_physical().explode()) if values.dtype.is_nested() else not values.is_finite().all()


def _flat(frame: pl.DataFrame, source: Source) -> pl.DataFrame:
    """With each nested value as JSON, since a cell holds only text."""
    cells = []
    for name, dtype in (frame := _textual(frame, source)).schema.items():
        values = column(name)
        if dtype.is_nested():
            encoded = pl.struct(v=values).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
            cells.append(pl.when(values.is_not_null()).then(encoded).alias(name))
        elif dtype == pl.Duration:
            cells.append(texts.plain(values, dtype))
        elif isinstance(source, JsonSource) and name in source.as_text:
            cells.append(pl.when(values.str.starts_with('"')).then(values.str.json_path_match("$")).otherwise(values))
    return frame.with_columns(cells)


class JsonLinesWriter(TextWriter):
    def __init__(self, dataset: Dataset, keys: bool, added: pl.Schema, format: Format) -> None:
        first = dataset.sources[0]
        super().__init__(dataset, keys, added, first if isinstance(first, JsonSource) else None)

    def own_columns(self) -> list[str]:
        return [name for source in self.dataset.sources for name in source.layout.by_name]

    def start(self, stream: Any) -> None:
        super().start(stream)
        # JSON records need no common types.
        self.tables = Dataset([source for source in self.dataset.sources if not isinstance(source, JsonSource)])
        if len(self.tables.sources) == len(self.dataset.sources):
            self.tables = self.dataset
        if self.tables.sources:
            self.tables.polars_schema  # noqa: B018  Worked out here, before the threads need it.

    def encode(self, source: Source, rows: Any, added: pl.DataFrame) -> Any:
        extra = self.extra(source, added)
        if not isinstance(source, JsonSource):
            return _json_lines(_textual(self.tables.frame(source, rows), source).hstack(extra.get_columns()))
        if not extra.width:
            return text.joined(rows.records)
        lines = text.as_lines(rows.records)
        closing = pl.when(lines.str.ends_with("\r\n")).then(pl.lit("}\r\n")).otherwise(pl.lit("}\n"))
        opened = pl.lit(lines.str.strip_chars_end().str.strip_suffix("}"))
        empty = pl.lit(lines.str.contains(r"^\s*\{\s*\}"))
        members = []
        for name in extra.columns:
            member = _member(name)
            if lines.str.contains(json.dumps(name, ensure_ascii=False), literal=True).any():
                present = pl.Series([name in record for record in source.decode(rows)])
                if name in self.added and present.any():
                    raise column_taken(name)
                member = pl.when(~present).then(member)
            members.append(member)
        more = pl.concat_str(members, separator=",", ignore_nulls=True)
        comma = pl.when(empty | (more == "")).then(pl.lit("")).otherwise(pl.lit(","))
        return text.concatenated(extra.select(opened + comma + more + closing).to_series())


def _member(name: str) -> pl.Expr:
    """A column as `"name":value`."""
    return pl.struct(column(name)).struct.json_encode().str.strip_prefix("{").str.strip_suffix("}")


def _json_lines(frame: pl.DataFrame) -> bytes:
    """Polars writes NaN and infinity as null. Here they are spelled as Python, Spark and DuckDB read them."""
    odd = [values.name for values in frame if values.dtype.is_float() and _holds_nan(values)]
    if not odd:
        return frame.write_ndjson().encode()
    members = []
    for name in frame.columns:
        member = _member(name)
        if name in odd:
            words = {math.nan: "NaN", math.inf: "Infinity", -math.inf: "-Infinity"}
            word = column(name).cast(pl.Float64).replace_strict(words, default=None)
            member = pl.coalesce(member.str.strip_suffix("null") + word, member)
        members.append(member)
    return bytes(text.concatenated(frame.select("{" + pl.concat_str(members, separator=",") + "}\n").to_series()))


class JsonArrayWriter(JsonLinesWriter):
    def write(self, encoded: Any) -> None:
        if len(encoded):
            elements = bytes(encoded).replace(b"\r\n", b"\n").rstrip(b"\n").replace(b"\n", b",\n")
            self.emit((b",\n" if self.begun else b"[\n") + elements)

    def finish(self) -> None:
        self.emit(b"\n]\n" if self.begun else b"[]\n")
