"""Dask and Spark frames. Each worker runs the same plan on its own partitions."""

import json
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from itertools import chain
from types import SimpleNamespace
from typing import Any

from polarfilter.adapters.memory import Arrow, Pandas
from polarfilter.adapters.table import EagerTable, Table
from polarfilter.engine.chunk import Chunk
from polarfilter.engine.judge import Judge
from polarfilter.engine.tally import Tally
from polarfilter.values.layout import Layout

_SPARK_ROWS = 100_000
_unpacked: dict[str, Any] = {}


@dataclass(frozen=True)
class Parcel:
    """Something that a worker unpickles once, however many tasks it runs, so that indexes are built once too."""

    key: str
    content: bytes

    @classmethod
    def of(cls, thing: Any) -> "Parcel":
        content = pickle.dumps(thing)
        return cls(sha256(content).hexdigest(), content)

    def open(self) -> Any:
        if (thing := _unpacked.get(self.key)) is None:
            thing = pickle.loads(self.content)
            if len(_unpacked) >= 4:
                _unpacked.clear()
            _unpacked[self.key] = thing
        return thing


def _part(adapter: type[EagerTable], data: Any, parcel: Parcel, which: str) -> Any:
    judge: Judge = parcel.open()
    table = adapter(data, judge.rules.wanted)
    return (
        table.apply(judge) if which == "kept" else table.split(judge)[1] if which == "rejected" else table.tally(judge)
    )


def _in_sequence(tallies: Iterator[Tally]) -> Tally:
    """Add up partitions, each of which numbered its rows from 0."""
    total = Tally()
    for tally in tallies:
        for sample in (sample for samples in tally.samples.values() for sample in samples):
            sample["row"] += total.rows
        total.add(tally)
    return total


class Cluster(Table):
    adapter: type[EagerTable]

    @property
    def empty(self) -> Any:
        raise NotImplementedError

    def local_parts(self) -> Iterator[Any]:
        raise NotImplementedError

    def mapped(self, judge: Judge, which: str) -> Any:
        raise NotImplementedError

    def layouts(self) -> list[Layout]:
        return self.adapter(self.empty, self.wanted).layouts()

    def chunks(self) -> Iterator[Chunk]:
        start = 0
        for part in self.local_parts():
            table = self.adapter(part, self.wanted)
            yield Chunk(table.view, table.layout, start)
            start += table.view.height

    def apply(self, judge: Judge) -> Any:
        return self.mapped(judge, "kept")

    def split(self, judge: Judge) -> tuple[Any, Any]:
        judge.check_reason_column(self.data.columns)
        return self.apply(judge), self.mapped(judge, "rejected")


def _dask_part(data: Any, parcel: Parcel, which: str) -> Any:
    return _part(Pandas, data, parcel, which)


class Dask(Cluster):
    adapter = Pandas

    @property
    def empty(self) -> Any:
        return self.data._meta

    def local_parts(self) -> Iterator[Any]:
        return (part.compute() for part in self.data.partitions)

    def _shared(self, judge: Judge) -> Any:
        """One node of the graph, so that long lists travel to each worker once."""
        import dask

        parcel = Parcel.of(judge)
        return dask.delayed(parcel, name=f"polarfilter-{parcel.key}", traverse=False)

    def mapped(self, judge: Judge, which: str) -> Any:
        empty = self.empty if which == "kept" else Pandas(self.empty, self.wanted).split(judge)[1]
        return self.data.map_partitions(_dask_part, self._shared(judge), which, meta=empty)

    def tally(self, judge: Judge) -> Tally:
        import dask

        shared = self._shared(judge)
        return _in_sequence(
            dask.compute(*(dask.delayed(_dask_part)(part, shared, "tally") for part in self.data.to_delayed()))
        )


def _spark_parts(batches: Iterator[Any], shared: Any, which: str) -> Iterator[Any]:
    """Spark sends 10,000 rows at a time, too few for a plan to run at full speed."""
    import pyarrow as pa

    pending: list[Any] = []
    for batch in chain(batches, [None]):
        pending += [] if batch is None else [batch]
        if pending and (batch is None or sum(map(len, pending)) >= _SPARK_ROWS):
            result = _part(Arrow, pa.Table.from_batches(pending), shared.value, which)
            yield from (
                [pa.record_batch({"tally": [json.dumps(result.to_json())]})]
                if which == "tally"
                else result.to_batches()
            )
            pending = []


class Spark(Cluster):
    adapter = Arrow

    @cached_property
    def empty(self) -> Any:
        from pyspark.sql.pandas.types import to_arrow_schema

        zone = self.data.sparkSession.conf.get("spark.sql.session.timeZone")
        return to_arrow_schema(self.data.schema, timezone=zone).empty_table()

    def _read_columns(self) -> Any:
        names = self.wanted.among(self.data.columns) or self.data.columns[:1]
        return self.data.select(*(f"`{name.replace('`', '``')}`" for name in names))

    def local_parts(self) -> Iterator[Any]:
        yield self._read_columns().toArrow()

    def _work(self, judge: Judge, which: str) -> Any:
        parcel = Parcel.of(judge)
        # Spark Connect has no broadcast variables; there the parcel travels with the function.
        context = (
            getattr(self.data.sparkSession, "_sc", None) if ".connect." not in type(self.data).__module__ else None
        )
        return partial(
            _spark_parts, shared=context.broadcast(parcel) if context else SimpleNamespace(value=parcel), which=which
        )

    def mapped(self, judge: Judge, which: str) -> Any:
        from pyspark.sql import types

        reason = types.ArrayType(types.StringType()) if judge.reasons == "all" else types.StringType()
        added = [types.StructField(judge.reason_column, reason)] if which == "rejected" else []
        return self.data.mapInArrow(self._work(judge, which), types.StructType([*self.data.schema.fields, *added]))

    def tally(self, judge: Judge) -> Tally:
        rows = self._read_columns().mapInArrow(self._work(judge, "tally"), "tally string").collect()
        return _in_sequence(Tally.from_json(json.loads(row.tally)) for row in rows)
