"""An output that is a Delta table: its staged rows, its record of sources, and the commit that publishes them."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Self

import polars as pl
import pyarrow as pa
lazy import deltalake

from polarfilter.errors import DataError, RuleError, printable, quoted
from polarfilter.files import storage
from polarfilter.files.delta import blaming_table, location, open_table, storage_options, table_schema
from polarfilter.files.finding import InputFile
from polarfilter.files.read.delta import ParquetColumns, plain
from polarfilter.files.table_formats import is_delta_table
from polarfilter.files.write.delta import exactly, new_schema
from polarfilter.files.write.replacing import ABANDONED_SECONDS, write_whole
from polarfilter.options import RunOptions, flag
from polarfilter.run.outputs import Output

_APPLICATION = "polarfilter"
_GENERATED = b"delta.generationExpression"
_OWN_FOLDER = "_polarfilter"  # Readers and `VACUUM` pass over such a name.


class Appended(NamedTuple):
    """A source whose rows are in a table."""

    stamp: storage.Stamp
    choice: str  # a digest of the `where` and the parameters with which it was read


class Record(NamedTuple):
    """What a table holds once the last of some `runs` is committed.

    The commit names the record by a transaction identifier, which unlike its other notes outlives the log's clean-up.
    """

    runs: list[int]
    sources: dict[str, Appended]
    overwrites: bool = False

    @classmethod
    def read(cls, path: str) -> Self:
        try:
            runs, sources, overwrites = json.loads(storage.read_bytes(path))
            appended = {source: Appended(storage.Stamp(*stamp), choice) for source, (stamp, choice) in sources.items()}
        except ValueError, TypeError, AttributeError:
            raise DataError(f"{path}: this is damaged, or of a later release") from None
        return cls(runs, appended, overwrites)


class Table:
    """A Delta table that `Staging` holds. A run's rows wait in one Parquet file until they are committed."""

    def __init__(self, output: Output, run: int, options: RunOptions) -> None:
        self.output, self.name, self.run, self.options = output, output.name, run, options
        self.path = storage.real(output.name)
        self.folder = f"{self.path}/{_OWN_FOLDER}"
        self.staged = self._rows_of(run)
        self.record = Record([], {})
        self.is_prepared = False  # until its commit begins
        self.keeps_staged = False  # once another table may have this run's commit, which this one must then get too

    def _rows_of(self, run: int) -> str:
        return f"{self.folder}/{run}.rows"

    def _record_of(self, run: int) -> str:
        return f"{self.folder}/{run}.json"

    @contextmanager
    def held(self) -> Iterator[Self]:
        """Keep other runs out, and read the table's state."""
        with blaming_table(self.name):
            storage_options(self.path)
            is_new = not is_delta_table(self.path)
            if is_new and not storage.is_folder(self.folder) and storage.walk(self.path):
                raise DataError(f"{self.name}: this folder has files, and is not a Delta table; choose another")
        with self.output.held(self.staged) as self._is_locked:
            try:
                self._load()
                yield self
            finally:
                if not self.keeps_staged:
                    with suppress(DataError):
                        storage.remove(self.staged)
                        if self.is_prepared:
                            storage.remove(self._record_of(self.run))

    def _load(self) -> None:
        with blaming_table(self.name):
            # A first commit that was killed may have left a log with no version in it.
            exists = deltalake.DeltaTable.is_deltatable(location(self.path), storage_options(self.path))
            self.table = open_table(self.name) if exists else None
            last = self.table.transaction_version(_APPLICATION) if self.table else None
        if self.table and not self.options.delta_mode:
            raise RuleError(f"{self.name}: this Delta table exists; give {flag('delta_mode')} append or overwrite")
        self._present = storage.walk(self.folder)
        if last is None:
            return
        if f"{last}.json" in self._present:
            self.record = Record.read(self._record_of(last))
        elif self.options.resume and self.options.delta_mode == "append":
            raise DataError(f"{self._record_of(last)}: this is missing, so the table's sources are not known")

    def recover(self, decided: set[int]) -> None:
        """Commit the rows of a run that was killed after its commit to another table, and clear what others left."""
        for run in decided.difference(self.record.runs):
            if {f"{run}.rows", f"{run}.json"} <= self._present.keys():
                self.commit(run)
        current = [f"{run}.json" for run in self.record.runs[-1:]]
        for name, stamp in self._present.items():
            if name not in current and (self._is_locked or stamp.modified / 1e9 < time.time() - ABANDONED_SECONDS):
                storage.remove(f"{self.folder}/{name}")

    def text_columns(self) -> list[str]:
        return [field.name for field in table_schema(self.table) if field.type == pa.string()] if self.table else []

    def _schema_with(self, rows: ParquetColumns, overwrites: bool) -> pa.Schema:
        """The table's schema once these rows are in it."""
        with self._naming_the_table():
            new = new_schema(rows.stored_schema)
            if self.table is None:
                return new
            existing = pa.schema(map(plain, table_schema(self.table)))
            if not rows.estimated_rows():
                return existing
            if overwrites:
                is_same = new == new_schema(existing)
                return existing if is_same else new
            for name in new.names:
                if name not in existing.names:
                    raise DataError(f"the table has no column {quoted(name)}; add it, or overwrite the table")
            # `deltalake` works out a generated column that is left out.
            generated = {field.name for field in table_schema(self.table) if _GENERATED in (field.metadata or {})}
            return pa.schema(field for field in existing if field.name in new.names or field.name not in generated)

    @contextmanager
    def _naming_the_table(self) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            raise DataError(f"{self.name}: {error}") from None

    def _partition_keys(self, schema: pa.Schema) -> list[str]:
        return [key for key in self.table.metadata().partition_columns if key in schema.names] if self.table else []

    def _staged_rows(self, run: int) -> ParquetColumns:
        return ParquetColumns(InputFile(self.name, self._rows_of(run), "parquet"))

    def _batches(self, rows: ParquetColumns, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """Some columns of the staged rows, in the table's types."""
        keys = [key for key in self._partition_keys(schema) if schema.field(key).type == pa.string()]
        for read in rows.read([name for name in rows.stored_schema.names if name in schema.names]):
            stored = read.to_arrow() if isinstance(read, pl.DataFrame) else read
            nulls = pa.chunked_array([pa.nulls(len(stored))])
            with self._naming_the_table():
                columns = [
                    exactly(stored[one.name] if one.name in stored.schema.names else nulls, one) for one in schema
                ]
                table = pa.Table.from_arrays(columns, schema=schema)
                for key in keys:
                    if (pl.Series(table[key]) == "").any():
                        raise DataError(f"the partition column {quoted(key)} has empty text, which would become null")
            yield from table.to_batches()

    def prepare(self, sources: Mapping[str, Appended]) -> None:
        """Raise unless the staged rows fit the table, and write the record that their commit will name."""
        overwrites = self.options.delta_mode == "overwrite"
        rows = self._staged_rows(self.run)
        schema, stored = self._schema_with(rows, overwrites), new_schema(rows.stored_schema)
        doubtful = [
            field
            for field in schema
            if field not in list(stored)
            or field.name in self._partition_keys(schema)
            or ("timestamp" in str(field.type) and rows.stored_schema.field(field.name).type != field.type)
        ]
        for _ in self._batches(rows, pa.schema(doubtful)) if doubtful else ():
            pass
        record = Record(
            [*self.record.runs, self.run], {**({} if overwrites else self.record.sources), **sources}, overwrites
        )
        storage.sync([self.staged], self.name)
        write_whole(self._record_of(self.run), json.dumps(record).encode())
        self.is_prepared = True

    def _local_files(self) -> set[str]:
        """Only on a disk do new files need syncing, and `deltalake` does not say which they are."""
        return set() if storage.is_remote(self.path) else {f"{self.path}/{name}" for name in storage.walk(self.path)}

    def commit(self, run: int) -> None:
        self.is_prepared, before = False, self._local_files()
        record, rows = Record.read(self._record_of(run)), self._staged_rows(run)
        schema = self._schema_with(rows, record.overwrites)
        added = [path for path in record.sources if record.overwrites or path not in self.record.sources]
        codec = "lz4_raw" if self.options.compression == "lz4" else self.options.compression or "zstd"
        with blaming_table(self.name):
            settings: dict[str, Any] = {"mode": "error", "storage_options": storage_options(self.path)}
            if self.table:
                settings = {"mode": "overwrite" if record.overwrites else "append"}
                if record.overwrites and schema != pa.schema(map(plain, table_schema(self.table))):
                    settings |= {"schema_mode": "overwrite", "partition_by": self._partition_keys(schema)}
            deltalake.write_deltalake(
                self.table or location(self.path),
                pa.RecordBatchReader.from_batches(schema, self._batches(rows, schema)),
                commit_properties=deltalake.CommitProperties(
                    {"polarfilter.sources": [printable(path) for path in added]},
                    app_transactions=[deltalake.Transaction(_APPLICATION, run)],
                ),
                writer_properties=deltalake.WriterProperties(compression=codec.upper()),
                # More would shuffle the rows.
                session_config=deltalake.SessionConfig().with_target_partitions(1),
                **settings,
            )
        if written := self._local_files() - before:
            storage.sync(written, self.name)
            storage.sync_names(written, self.name)
        self.table = self.table or open_table(self.name)
        for path in (self._rows_of(run), *map(self._record_of, self.record.runs[-1:])):
            storage.remove(path)
        self.record = record
