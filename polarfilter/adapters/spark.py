"""Spark frames."""

import pickle
from collections.abc import Iterable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import polars as pl
lazy import pyarrow as pa
lazy from pyspark.sql import DataFrame, functions, types
lazy from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from polarfilter.adapters.adapter import InMemory
from polarfilter.adapters.clusters import Cluster, Work, keys_of, rejected_rows, with_repeats
from polarfilter.adapters.memory import Arrow
from polarfilter.adapters.pickled import Pickled
from polarfilter.engine.counts import Counts
from polarfilter.options import Options, SplitOptions
from polarfilter.rules import Rules
lazy from polarfilter.files import arrow, sizes

# Spark sends 10,000 rows at a time, too few for a plan to run at full speed.
_GROUP_ROWS = 100_000


class Spark(Cluster):
    """A PySpark DataFrame, which reaches Python as Arrow batches."""

    partition = Arrow

    def empty(self) -> pa.Table:
        zone = self.data.sparkSession.conf.get("spark.sql.session.timeZone")
        return to_arrow_schema(self.data.schema, timezone=zone).empty_table()

    def _columns(self, positions: Iterable[int]) -> tuple[DataFrame, list[str]]:
        """Some columns under plain names, and their true ones."""
        names, chosen = self.data.columns, list(positions)
        plain = _plain(len(names))
        frame = self.data.toDF(*plain).select([plain[at] for at in chosen])
        return frame.toDF(*plain[: len(chosen)]), [names[at] for at in chosen]

    def fetch(self) -> Iterator[pa.Table]:
        frame, names = self._columns(self.read)
        yield frame.toArrow().rename_columns(names)

    def _shared(self, call: Pickled) -> Any:
        # Spark Connect has no broadcast variables; there the rules travel with the function.
        if ".connect." in type(self.data).__module__:
            return SimpleNamespace(value=call)
        return self.data.sparkSession.sparkContext.broadcast(call)

    def map_rows(self, work: Work, rules: Rules, options: Options) -> DataFrame:
        frame, names = self._columns(range(len(self.data.columns)))
        fields, added = list(frame.schema.fields), []
        if isinstance(options, SplitOptions) and work is rejected_rows:
            dtype = types.StringType() if options.reasons == "first" else types.ArrayType(types.StringType())
            fields.append(types.StructField(f"c{len(names)}", dtype))
            added.append(options.reason_column)
        return self._map(frame, names, work, rules, options, types.StructType(fields)).toDF(*names, *added)

    def map_counts(self, rules: Rules, options: Options) -> Iterable[Counts]:
        rows = self._map(*self._columns(self.read), _counts_row, rules, options, "c0 binary").collect()
        return (pickle.loads(row[0]) for row in rows)

    def _map(
        self, frame: DataFrame, names: list[str], work: Work, rules: Rules, options: Options, schema: Any
    ) -> DataFrame:
        shared = self._shared(Pickled.of((rules, options)))
        if rules.unique:
            frame = self._with_repeats(frame, names, rules, options, shared)
        return frame.mapInArrow(partial(_on_spark, names, work, shared), schema)

    def _with_repeats(
        self, frame: DataFrame, names: list[str], rules: Rules, options: Options, shared: Any
    ) -> DataFrame:
        """The rows go to those with equal keys, and are then sorted back, with the findings after their columns."""
        keys = keys_of(self.partition(self.empty(), self.projection), rules, options)
        frame = frame.withColumn("row", functions.monotonically_increasing_id())
        schema = types.StructType([*frame.schema.fields, *from_arrow_schema(_as_arrow(keys).schema)])
        frame = frame.mapInArrow(partial(_with_keys, names, shared), schema)
        for number in rules.unique:
            # Rows that cannot be repeats would all go to one place.
            route = functions.when(frame[f"{number} keyed"], frame[f"{number} low"]).otherwise(frame["row"])
            frame = frame.repartition(route).sortWithinPartitions("row")
            frame = frame.mapInArrow(partial(_settled, len(names) + 1, number, shared), schema)
        return frame.orderBy("row").select(
            *_plain(len(names)), rules.kept_column, *map(rules.repeat_column, rules.unique)
        )


def _as_arrow(keys: pl.DataFrame) -> pa.Table:
    """Spark takes text with 32-bit offsets."""
    table = keys.to_arrow()
    return table.cast(pa.schema([(one.name, pa.string()) if arrow.is_text(one.type) else one for one in table.schema]))


def _beside(table: pa.Table, keys: pl.DataFrame) -> Iterator[pa.RecordBatch]:
    yield from pa.table([*table.columns, *_as_arrow(keys).columns], [*table.schema.names, *keys.columns]).to_batches()


def _with_keys(names: list[str], shared: Any, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for table in sizes.gathered(batches, _GROUP_ROWS):
        yield from _beside(
            table, Spark.on_worker(table.drop_columns("row").rename_columns(names), keys_of, shared.value)
        )


def _settled(width: int, number: int, shared: Any, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    if whole := list(batches):
        table = pa.Table.from_batches(whole)
        keys = pl.DataFrame(table.select(range(width, table.num_columns)))
        yield from _beside(table.select(range(width)), with_repeats(keys, number, shared.value))


def _plain(count: int) -> list[str]:
    """Names that Spark takes literally. It parses dots, ignores case, and cannot pass two columns of one name."""
    return [f"c{at}" for at in range(count)]


def _counts_row(partition: InMemory, rules: Rules, options: Options) -> pa.Table:
    return pa.table({"counts": [pickle.dumps(partition.count(rules, options))]})


def _on_spark(names: list[str], work: Work, shared: Any, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for table in sizes.gathered(batches, _GROUP_ROWS):
        rows, marks = table.select(range(len(names))).rename_columns(names), table.drop_columns(_plain(len(names)))
        done = Spark.on_worker(rows, work, shared.value, pl.DataFrame(marks) if marks.num_columns else None)
        yield from done.rename_columns(_plain(done.num_columns)).to_batches()
