"""Reads JSON records. Each record keeps its bytes, and only the keys that rules read are converted."""

import json
import secrets
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import cached_property, partial
from itertools import chain, repeat, starmap
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from pydantic_core import from_json

from polarfilter.errors import DataError
from polarfilter.files import text
from polarfilter.files.read.json_document import is_half_a_record
from polarfilter.files.read.json_layout import Layout
from polarfilter.files.read.json_table import JsonRows, OtherKeys, read_table
from polarfilter.files.read.source import BadLine
from polarfilter.files.read.untyped import BatchEvidence, Evidence, TypeInference, UntypedSource
from polarfilter.files.text import RawRows
from polarfilter.source import Batch, Loader
from polarfilter.threads import in_order
from polarfilter.values import records, shapes
from polarfilter.values.callbacks import spread
from polarfilter.values.exprs import frame_of
from polarfilter.values.numbers import EXACT_FLOATS
from polarfilter.values.paths import ABSENT, Path, as_index
from polarfilter.values.schema import Schema

MOST_COLUMNS = 50_000
MOST_EMPTY_CELLS = 50_000_000  # in a table that is also emptier than _SPARSEST allows
_SPARSEST = 1000  # cells for each that is filled
_BATCH_CELLS = 2**23
_EMPTY_BYTES = 256  # enough for an archive of nothing
_SAMPLE = 64
_FEW_KEYS = 8
_MARK = secrets.token_hex()
_LONG_INTEGER = r"[:,\[]\s*-?[0-9]{16}"
# This may also match inside a text, which costs only time.
_LONG_NUMBER = r"[:,\[]\s*-?(?:[0-9.]{17,}(?:[eE][+-]?[0-9]+)?|[0-9.]+[eE][+-]?[0-9]{3,})"


@dataclass(frozen=True)
class _RecordEvidence(BatchEvidence):
    """With how many records there were, and at most how many values."""

    source: JsonSource
    rows: int
    filled: int


class _RecordInference(TypeInference["JsonSource"]):
    """Refuses records whose table would be far larger than they are."""

    rows = filled = 0

    def examine(self, source: JsonSource, rows: JsonRows) -> _RecordEvidence:
        return _RecordEvidence(source._evidence(rows, self.shapes), source, len(rows), _most_values(rows))

    def add(self, evidence: _RecordEvidence) -> None:
        super().add(evidence)
        self.rows, self.filled = self.rows + evidence.rows, self.filled + evidence.filled
        evidence.source._check_size(self.rows, _width(self.shapes), self.filled)


class JsonSource(UntypedSource):
    """A file of JSON records, in any `Layout`."""

    schema = Schema(records=True)
    formats = ("jsonl", "json")
    inference = _RecordInference
    _layout: Layout | None = None
    _pipe: tuple[bytes, Iterator[bytes]] | None = None

    def _text(self) -> Iterator[bytes]:
        """The blocks without a byte-order mark. The first is blank only if the whole file is."""
        blocks = self._blocks()
        first = text.first_filled(blocks)
        self.has_bom = first.startswith(text.BOM)
        yield first.removeprefix(text.BOM)
        yield from blocks

    def _start(self) -> tuple[bytes, Iterator[bytes]]:
        """The first block and the others. A pipe cannot be opened again."""
        if self._pipe:
            return self._pipe
        blocks = self._text()
        started = next(blocks), blocks
        self._pipe = None if self.file.stamp else started
        return started

    @cached_property
    def is_empty(self) -> bool:  # type: ignore[override]
        may_be_empty = self.file.stamp is None or self.file.stamp.size <= _EMPTY_BYTES
        return may_be_empty and not self._start()[0].strip()

    def _records(self) -> Iterator[tuple[Any, Sequence[int]]]:
        """The records as they were written, a block at a time, with the number of each one's line."""
        first, others = self._start()
        held = [first]  # with what has been read of a pipe to learn its layout
        if self._layout is None:
            ahead = self._text() if self.file.stamp else chain([first], _held(others, held))
            self._layout = Layout.of(self.file, first, ahead, self.options.records, self.projection.paths)
        return self._layout.cut(chain(held, others), self.name)

    def loaders(self, with_rows: bool, with_columns: bool = True) -> Iterator[Loader[Self]]:
        start = read = 0
        for lines, numbers in self._records():
            sound, read = self.sound(read, len(lines)), read + len(lines)
            if sound is not None:
                lines, numbers = lines.take(np.array(sound, np.intp)), [numbers[at] for at in sound]
            # Each record of a table takes room for every key of every other.
            step = max(1, _BATCH_CELLS // _width(self.evidence) if self.evidence else len(lines))
            for at in range(0, len(lines), step):
                rows = JsonRows(lines[at : at + step], numbers[at : at + step])
                yield partial(self._load, rows, start + at, with_columns)
            start += len(lines)

    def _blocks(self) -> Iterator[bytes]:
        return text.blocks(self.file, self.options.encoding)

    def _load(self, rows: JsonRows, start: int, with_columns: bool) -> Batch[Self]:
        for _, bad in () if text.are_utf8(rows.records) else self._bad_lines(rows):
            raise bad.error(self.name)
        if not with_columns:
            return Batch(self, pl.DataFrame(), self.schema, rows, start)
        if self.has_assumed_types and self.evidence and (schema := _readable(self.evidence)):
            rows = rows.with_parsed(schema)
        columns = self._regular(rows) if len(rows) > 4 * _SAMPLE and not self.projection.record else None
        if columns is None:
            columns = records.frame(self.decode(rows), self.projection)
        return Batch(self, columns, Schema.of(columns.schema, records=True), rows, start)

    def screen(self) -> Iterator[tuple[int, dict[int, BadLine]]]:
        def screened(rows: JsonRows) -> tuple[int, dict[int, BadLine]]:
            is_sound = text.are_utf8(rows.records) and read_table(rows, {_MARK: pl.Null()}, "ignore") is not None
            return len(rows), {} if is_sound else dict(self._bad_lines(rows))

        return in_order(screened, starmap(JsonRows, self._records()))

    def _bad_lines(self, rows: JsonRows) -> Iterator[tuple[int, BadLine]]:
        for at, (line, number) in enumerate(zip(rows.records.to_pylist(), rows.lines, strict=True)):
            try:
                _decoded(line)
            except ValueError as error:
                yield at, BadLine.of(number, str(error), line)

    def lacks(self, paths: Collection[Path]) -> set[Path] | None:
        """The first records usually show every field, so the whole file is read only if they do not."""
        lacking, is_empty = set(paths), True
        for load in self.loaders(with_rows=True, with_columns=False) if self.file.stamp else ():
            rows, is_empty = load().rows, False
            for most in (_SAMPLE, None):
                records = self.decode(rows, most)
                lacking = {path for path in lacking if all(path.pick(record) is ABSENT for record in records)}
                if not lacking:
                    return lacking
        return None if is_empty else lacking

    def have_key(self, rows: JsonRows, name: str) -> pl.Series | None:
        return pl.Series([name in record for record in self.decode(rows)]) if _may_have_key(rows, name) else None

    def decode(self, rows: JsonRows, most: int | None = None, exact: bool = False) -> list[dict[str, Any]]:
        """If `exact`, a number whose digits a float cannot hold is a Decimal."""
        decoded = []
        for line, number in zip(rows.records[:most].to_pylist(), chain(rows.lines, repeat(0)), strict=False):
            try:
                decoded.append(_decoded(line, exact))
            except ValueError as error:
                raise BadLine.of(number, str(error), line).error(self.name) from None
        return decoded

    def _regular(self, rows: JsonRows) -> pl.DataFrame | None:
        """The rule columns by Arrow's parser, if each field keeps the type that it has in the first records."""
        sample = self.decode(rows, _SAMPLE)
        keys, globs = _members(sample) if self.projection.globs else {}, self.projection.globs
        if globs:  # A later record might have a key that matches, so the parser has to confirm that none is new.
            rows = replace(rows, parsed=_read_as(rows, keys, "error"))
            if rows.parsed is None or not all(glob.is_in(keys) for glob in globs):
                return None
        paths = sorted(self.projection.expanded(keys).paths - globs, key=str)
        examples = []
        for path in paths:
            into_list = any(as_index(step) is not None or step == "length" for step in path.steps[1:])
            if into_list or (path.steps != (path.name,) and _may_have_key(rows, path.name)):
                return None
            values = [value for record in sample if (value := path.pick(record)) is not ABSENT and value is not None]
            for step in reversed(path.steps):
                values = [{step: value} for value in values or [""]]
            examples += values
        table = _read_as(rows, _members(examples), "ignore")
        if table is None:
            return None
        columns = {}
        for path in paths:
            field = table[path.steps[0]]
            for step in path.steps[1:]:
                field = field.struct.unnest().get_column(step)
            inner = field.explode() if field.dtype == pl.List else field
            rounded = inner.dtype.is_float() and (inner.abs() >= EXACT_FLOATS).any()
            if rounded or inner.dtype.is_nested() or field.null_count() == len(field):
                return None
            columns[path.column] = field
        table = frame_of(columns, height=len(rows))
        return table.with_columns(**self._key_columns(rows, table, keys)) if globs else table

    def _key_columns(self, rows: JsonRows, table: pl.DataFrame, keys: Collection[str]) -> dict[str, pl.Series]:
        """Arrow's parser reads an absent key as null, so the records with a null are decoded to tell which it is."""
        has_null = table.select(pl.any_horizontal(pl.all().is_null())).to_series()
        columns = records.key_columns(self.decode(rows.select(has_null)), keys, self.projection.globs)
        return {name: spread(values.cast(pl.Boolean), has_null).fill_null(True) for name, values in columns.items()}

    def _evidence(self, rows: JsonRows, known: Evidence) -> Evidence:
        """Arrow's parser confirms that records fit what is known, far faster than they can be looked through."""
        long = _with_long_numbers(rows)
        exact = _floats_would_round(long)
        if not exact and not long.str.contains(_LONG_INTEGER).any():
            table = rows.parsed
            if (
                table is None
                and len(rows) * _width(expected := known or _members(self.decode(rows, _SAMPLE))) <= _BATCH_CELLS
            ):
                table = _read_as(rows, expected, "error")
            if table is not None:
                return {values.name: shapes.of_column(values) for values in table}
        members = shapes.by_key(self.decode(rows, exact=exact))
        self._check_size(len(rows), len(members), _most_values(rows))
        return {key: shapes.of_values(values) for key, values in members.items()}

    def _check_size(self, rows: int, columns: int, filled: int) -> None:
        if columns > MOST_COLUMNS:
            excess = f"{MOST_COLUMNS:,} columns"
        elif rows * columns > max(MOST_EMPTY_CELLS + filled, _SPARSEST * filled):
            excess = f"{MOST_EMPTY_CELLS:,} empty cells"
        else:
            return
        raise DataError(
            f"{self.file.name}: the records have {columns:,} different keys, so a table of them would have more than "
            f"{excess}; write JSON Lines"
        )

    @property
    def as_text(self) -> set[str]:
        """The keys that no single type fits."""
        return {key for key, dtype in self.dtypes(self.evidence or {}).items() if dtype is None}

    def typed(self, rows: JsonRows, schema: pl.Schema) -> pl.DataFrame:
        """A key that no single type fits becomes the JSON text of each value, which loses nothing."""
        as_text = self.as_text
        # Arrow's parser refuses some numbers that a Decimal holds.
        has_decimals = "Decimal" in repr(schema)
        if not as_text and not has_decimals and (table := read_table(rows, schema, "ignore")) is not None:
            return table
        decoded = self.decode(rows, exact=_floats_would_round(_with_long_numbers(rows)))
        columns = {}
        for key, dtype in schema.items():
            values = [record.get(key) for record in decoded]
            if key in as_text:
                values = [None if value is None else _json_text(value) for value in values]
            elif has_decimals:
                values = [_with_decimals(value, dtype) for value in values]
            try:
                columns[key] = pl.Series(pa.array(values, pl.Series(dtype=dtype).to_arrow().type))
            except UnicodeError:
                raise DataError(
                    f'{self.file.name}: "{key}" holds half a surrogate pair, which only JSON can store'
                ) from None
        return frame_of(columns, height=len(rows))


def _held(blocks: Iterator[bytes], held: list[bytes]) -> Iterator[bytes]:
    for block in blocks:
        held.append(block)
        yield block


def _decoded(line: bytes, exact: bool = False) -> dict[str, Any]:
    """Raises ValueError, with the cause, for a line that is no record."""
    try:
        record = _decoded_slowly(line, exact) if exact else from_json(line)
    except ValueError:
        record = _decoded_slowly(line, exact)
    if type(record) is not dict:
        raise ValueError("a record must be a JSON object")
    return record


def _decoded_slowly(line: bytes, exact: bool) -> Any:
    """The standard parser also takes half a surrogate pair, which JavaScript writes when it cuts a text."""
    try:
        return json.loads(line.decode(), parse_float=_exact_number if exact else None)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        if line.strip() == b"{" and line.endswith(b"\n"):
            cause = "in a file that begins with a record to a line, no record can take several"
        elif is_half_a_record(line):
            cause = "the line is cut off in the middle of its record"
        elif fault := text.encoding_fault(line):
            raise ValueError(fault) from None
        elif b"\0" in line[:4]:
            cause = text.HOLDS_NUL
        raise ValueError(f"invalid JSON: {cause}") from None


def _may_have_key(rows: RawRows, name: str) -> bool:
    return text.as_lines(rows.records).str.contains(json.dumps(name, ensure_ascii=False), literal=True).any()


def _exact_number(numeral: str) -> float | Decimal:
    rounded = float(numeral)
    try:
        return rounded if Decimal(repr(rounded)) == Decimal(numeral) else Decimal(numeral)
    except InvalidOperation:
        raise ValueError(f"the exponent of {numeral[:40]} is too large") from None


def _with_long_numbers(rows: JsonRows) -> pl.Series:
    """The records that may hold a number whose digits a parser would lose."""
    if rows.has_short_numbers:
        return pl.Series(dtype=pl.String)
    lines = text.as_lines(rows.records)
    if rows.parsed is not None:
        floats = {name: dtype for name, dtype in rows.parsed.schema.items() if "Float" in repr(dtype)}
        if not floats:
            return lines.clear()
        if len(floats) <= _FEW_KEYS and not any(dtype.is_nested() for dtype in floats.values()):
            # To look only after some keys is faster, but an escape can spell a key in other ways.
            keys = "|".join(map(pl.escape_regex, floats))
            after_key = lines.str.contains(rf'"(?:{keys})"\s*:\s*-?[0-9.]*(?:[0-9.]{{16}}|[eE])')
            lines = lines.filter(after_key | lines.str.contains("\\", literal=True))
    return lines.filter(lines.str.contains(f"{_LONG_INTEGER}|{_LONG_NUMBER}"))


def _floats_would_round(lines: pl.Series) -> bool:
    long = lines.str.extract_all(_LONG_NUMBER).explode().drop_nulls()
    return not shapes.floats_hold(long.str.strip_chars_start(":,[ \t\r"))


def _json_text(value: Any) -> str:
    """The standard encoder cannot write a Decimal as a number, so those are marked and then unquoted."""
    encoded = json.dumps(value, ensure_ascii=False, default=lambda number: f"{_MARK}{number}{_MARK}")
    return encoded.replace(f'"{_MARK}', "").replace(f'{_MARK}"', "")


def _with_decimals(value: Any, dtype: object) -> Any:
    """With a Decimal wherever the type has one. A float stands for the digits that it prints as."""
    if value is None:
        return None
    if isinstance(dtype, pl.List):
        return [_with_decimals(item, dtype.inner) for item in value]
    if isinstance(dtype, pl.Struct):
        return {field.name: _with_decimals(value.get(field.name), field.dtype) for field in dtype.fields}
    return Decimal(str(value)) if dtype == pl.Decimal else value


def _most_values(rows: RawRows) -> int:
    if rows.parsed is not None and not any(dtype.is_nested() for dtype in rows.parsed.dtypes):
        return sum(values.count() for values in rows.parsed)
    # A colon follows each key.
    view = np.frombuffer(text.joined(rows.records), np.uint8)
    return int(sum(map(np.count_nonzero, text.masks(view, ord(":")))))


def _width(evidence: Evidence) -> int:
    return max(1, sum(map(shapes.width, evidence.values())))


def _members(records: Sequence[dict[str, Any]]) -> Evidence:
    return {key: shapes.of_values(values) for key, values in shapes.by_key(records).items()}


def _readable(members: Evidence) -> dict[str, pl.DataType] | None:
    schema = shapes.schema_of(members)
    return schema if schema and "Decimal" not in repr(schema) else None


def _read_as(rows: RawRows, members: Evidence, other_keys: OtherKeys) -> pl.DataFrame | None:
    """The records as a table, or None if any of them does not have this shape."""
    return read_table(rows, schema, other_keys) if (schema := _readable(members)) else None
