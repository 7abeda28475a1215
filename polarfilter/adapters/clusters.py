"""Dask and Spark frames. Each worker runs the same plan on its own partitions."""

import json
import pickle
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from hashlib import sha256
from types import SimpleNamespace
from typing import Any, Self

from polarfilter.adapters.memory import Arrow, Pandas
from polarfilter.adapters.table import EagerTable, Table
from polarfilter.engine.chunk import Chunk
from polarfilter.engine.judge import Judge
from polarfilter.engine.tally import Tally
from polarfilter.values.layout import Layout

# Spark sends 10,000 rows at a time, too few for a plan to run at full speed.
_SPARK_ROWS = 100_000
_SPARK_BYTES = 2**26

Work = Callable[[EagerTable, Judge], Any]


@dataclass(frozen=True)
class Parcel:
    """Something that a worker unpickles once, however many tasks it runs, so that indexes are built once too."""

    key: str
    content: bytes = field(compare=False, repr=False)

    @classmethod
    def of(cls, thing: Any) -> Self:
        content = pickle.dumps(thing)
        return cls(sha256(content).hexdigest(), content)


@lru_cache(4)
def unpack(parcel: Parcel) -> Any:
    return pickle.loads(parcel.content)


def _kept(table: EagerTable, judge: Judge) -> Any:
    return table.apply(judge)


def _rejected(table: EagerTable, judge: Judge) -> Any:
    return table.split(judge)[1]


def _counted(table: EagerTable, judge: Judge) -> Tally:
    return table.tally(judge)


def _in_sequence(tallies: Iterable[Tally]) -> Tally:
    """Add up partitions, each of which numbered its rows from 0."""
    total = Tally()
    for tally in tallies:
        for samples in tally.samples.values():
            for sample in samples:
                sample["row"] += total.rows
        total.add(tally)
    return total


class Cluster(Table):
    """A frame whose partitions are tables of one `adapter`."""

    adapter: type[EagerTable]

    @abstractmethod
    def _empty(self) -> Any:
        """A partition with no rows."""

    @abstractmethod
    def _fetched(self) -> Iterator[Any]:
        """The columns that rules read, brought to this process."""

    @abstractmethod
    def _mapped(self, work: Work, judge: Judge) -> Any: ...

    @cached_property
    def _read(self) -> list[int]:
        """The positions of the columns that rules read. One is needed in any case, to count rows by."""
        names = list(map(str, self.data.columns))
        read = set(self.wanted.among(names) or names[:1])
        return [at for at, name in enumerate(names) if name in read]

    def layouts(self) -> list[Layout]:
        return self.adapter(self._empty(), self.wanted).layouts()

    def chunks(self) -> Iterator[Chunk]:
        start = 0
        for part in self._fetched():
            table = self.adapter(part, self.wanted)
            yield Chunk(table.view, table.layout, start)
            start += table.view.height

    def apply(self, judge: Judge) -> Any:
        return self._mapped(_kept, judge)

    def split(self, judge: Judge) -> tuple[Any, Any]:
        judge.check_reason_column(self.data.columns)
        return self._mapped(_kept, judge), self._mapped(_rejected, judge)


class Dask(Cluster):
    adapter = Pandas

    def _empty(self) -> Any:
        return self.data._meta

    def _narrow(self) -> Any:
        return self.data[list(dict.fromkeys(self.data.columns[self._read]))]

    def _fetched(self) -> Iterator[Any]:
        return (part.compute() for part in self._narrow().to_delayed())

    @staticmethod
    def _shared(judge: Judge) -> Any:
        """One node of the graph, so that long lists travel to each worker once."""
        import dask

        parcel = Parcel.of(judge)
        return dask.delayed(parcel, name=f"polarfilter-{parcel.key}", traverse=False)

    def _mapped(self, work: Work, judge: Judge) -> Any:
        empty = work(Pandas(self._empty(), self.wanted), judge)
        return self.data.map_partitions(_on_dask, work, self._shared(judge), meta=empty)

    def tally(self, judge: Judge) -> Tally:
        import dask

        shared, task = self._shared(judge), dask.delayed(_on_dask)
        return _in_sequence(dask.compute(*(task(part, _counted, shared) for part in self._narrow().to_delayed())))


def _on_dask(part: Any, work: Work, parcel: Parcel) -> Any:
    judge = unpack(parcel)
    return work(Pandas(part, judge.rules.wanted), judge)


class Spark(Cluster):
    adapter = Arrow

    def _empty(self) -> Any:
        from pyspark.sql.pandas.types import to_arrow_schema

        zone = self.data.sparkSession.conf.get("spark.sql.session.timeZone")
        return to_arrow_schema(self.data.schema, timezone=zone).empty_table()

    def _columns(self, positions: Iterable[int]) -> tuple[Any, list[str]]:
        """Some columns under plain names, and their true ones."""
        names, chosen = self.data.columns, list(positions)
        plain = _plain(len(names))
        return self.data.toDF(*plain).select([plain[at] for at in chosen]), [names[at] for at in chosen]

    def _fetched(self) -> Iterator[Any]:
        frame, names = self._columns(self._read)
        yield frame.toArrow().rename_columns(names)

    def _shared(self, judge: Judge) -> Any:
        parcel = Parcel.of(judge)
        # Spark Connect has no broadcast variables; there the parcel travels with the function.
        if ".connect." in type(self.data).__module__:
            return SimpleNamespace(value=parcel)
        return self.data.sparkSession.sparkContext.broadcast(parcel)

    def _mapped(self, work: Work, judge: Judge) -> Any:
        from pyspark.sql import types

        reason = types.ArrayType(types.StringType()) if judge.reasons == "all" else types.StringType()
        frame, names = self._columns(range(len(self.data.columns)))
        added = [judge.reason_column] if work is _rejected else []
        schema = types.StructType(frame.schema.fields + [types.StructField(f"c{len(names)}", reason)] * len(added))
        return frame.mapInArrow(partial(_on_spark, names, work, self._shared(judge)), schema).toDF(*names, *added)

    def tally(self, judge: Judge) -> Tally:
        frame, names = self._columns(self._read)
        rows = frame.mapInArrow(partial(_on_spark, names, _tally_row, self._shared(judge)), "c0 string").collect()
        return _in_sequence(Tally.from_json(json.loads(row[0])) for row in rows)


def _plain(count: int) -> list[str]:
    """Names that Spark takes literally. It parses dots, ignores case, and cannot pass two columns of one name."""
    return [f"c{at}" for at in range(count)]


def _tally_row(table: EagerTable, judge: Judge) -> Any:
    import pyarrow as pa

    return pa.table({"tally": [json.dumps(table.tally(judge).to_json())]})


def _on_spark(names: list[str], work: Work, shared: Any, batches: Iterator[Any]) -> Iterator[Any]:
    import pyarrow as pa

    judge = unpack(shared.value)
    for group in _grouped(batches):
        table = pa.Table.from_batches(group).rename_columns(names)
        result = work(Arrow(table, judge.rules.wanted), judge)
        yield from result.rename_columns(_plain(result.num_columns)).to_batches()


def _grouped(batches: Iterator[Any]) -> Iterator[list[Any]]:
    group: list[Any] = []
    rows = size = 0
    for batch in batches:
        group.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= _SPARK_ROWS or size >= _SPARK_BYTES:
            yield group
            group, rows, size = [], 0, 0
    if group:
        yield group
