"""Parquet and Arrow keep their types and metadata."""

from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import EVERYTHING, FRAME, LARGE, READERS, WRITERS

import polarfilter as pf

pytestmark = pytest.mark.usefixtures("here")


SHARED = sorted((Path(__file__).parents[2] / "shared/data/parquet-testing").glob("*.parquet"))


@pytest.mark.parametrize("target", ["parquet", "arrow"])
@pytest.mark.parametrize("index", [None, pd.Index(["p", "q", "r"], name="key")])
@pytest.mark.parametrize(
    "other", [[1, 2, 3], pd.Categorical(list("bab"), list("cba"), ordered=True)], ids=["polars", "arrow"]
)
def test_metadata_is_kept_unless_filtering_makes_it_false(other, index, target):
    frame = pd.DataFrame({"amount": [11, 1, 12], "other": other}, index=index)
    table = pa.Table.from_pandas(frame)
    schema = table.schema.set(0, pa.field("amount", pa.int64(), nullable=False, metadata={"unit": "EUR"}))
    pq.write_table(
        table.cast(schema.with_metadata(schema.metadata | {b"owner": b"sales"})), "in.parquet", row_group_size=2
    )
    LARGE.run("in.parquet", f"kept.{target}")
    kept = pq.read_table("kept.parquet") if target == "parquet" else pa.ipc.open_file("kept.arrow").read_all()
    assert kept.schema.equals(pq.read_schema("in.parquet"))
    assert (kept.schema.metadata[b"owner"], kept.schema.field(0).metadata) == (b"sales", {b"unit": b"EUR"})
    assert b'"range"' not in kept.schema.metadata[b"pandas"]
    pd.testing.assert_frame_equal(
        kept.to_pandas(), frame.iloc[[0, 2]] if index is not None else frame.iloc[[0, 2]].reset_index(drop=True)
    )


def test_far_dates_from_spark_do_not_overflow():
    pq.write_table(
        pa.table({"amount": [11, 1], "until": [datetime(9999, 12, 31)] * 2}),
        "in.parquet",
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    LARGE.run("in.parquet", "kept.parquet")
    assert pq.read_table("kept.parquet")["until"].to_pylist() == [datetime(9999, 12, 31)]


@pytest.mark.parametrize(
    "path",
    SHARED or [pytest.param(None, marks=pytest.mark.skip("the shared data is absent"))],
    ids=lambda path: path and path.name,
)
def test_parquet_from_many_writers(path):
    expected = pq.read_table(path)
    # Given twice under two names, a file is rewritten and not copied.
    Path("again.parquet").write_bytes(path.read_bytes())
    for inputs in ([path], [path, "again.parquet"])[: 1 if "int96" in path.name else 2]:
        EVERYTHING.run(inputs, "kept.parquet")
        kept = pq.read_table("kept.parquet")
        assert kept.schema.equals(expected.schema)
        for ours, theirs in zip(kept.slice(len(kept) - len(expected)).columns, expected.columns, strict=True):
            assert ours.equals(theirs) or repr(ours.to_pylist()) == repr(theirs.to_pylist())
        assert len(kept) == len(expected) * len(inputs)
    assert len(EVERYTHING.apply(path).collect()) == len(expected)


@pytest.mark.parametrize("codec", ["snappy", "gzip", "uncompressed"])
def test_the_codec_can_be_chosen(codec):
    FRAME.write_parquet("in.parquet")
    EVERYTHING.run("in.parquet", "out.parquet", compression=codec)
    assert pq.read_metadata("out.parquet").row_group(0).column(0).compression == codec.upper()


@pytest.mark.parametrize("dtype", [pl.Categorical(), pl.Enum(["z", "b", "a"])], ids=["categorical", "enum"])
@pytest.mark.parametrize("target", ["parquet", "arrow"])
@pytest.mark.parametrize("source", ["parquet", "arrow"])
def test_categories_from_polars(source, target, dtype):
    frame = FRAME.with_columns(kind=pl.Series(["a", "b", None], dtype=dtype))
    getattr(frame, WRITERS[source])(f"in.{source}")
    LARGE.run(f"in.{source}", f"kept.{target}")
    kept = READERS[target](f"kept.{target}")
    assert (kept.schema, kept.rows()) == (frame.schema, frame[[0, 2]].rows())


def test_a_zone_that_is_an_offset_of_half_an_hour():
    moments = pa.array([datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (18, 19)], pa.timestamp("us", "+05:30"))
    pq.write_table(pa.table({"at": moments}), "in.parquet")
    rules = pf.Filter(pf.keep(pf.field("at").between("2024-01-02", None)))
    rules.run("in.parquet", "kept.parquet", "rejected.csv")
    assert pq.read_table("kept.parquet") == pa.table({"at": moments[1:]})
    assert "2024-01-01T23:30:00.000000+0530" in Path("rejected.csv").read_text()
    assert len(rules.apply("in.parquet").collect()) == 1
