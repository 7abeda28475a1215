"""PySpark frames, on Spark in local mode."""

import json
import os
import shutil
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest
from people import PEOPLE, REPEATED, RULES, UNIQUE

import polarfilter as pf
from polarfilter.files.read import paged
from polarfilter.kernels import loader

sql = pytest.importorskip("pyspark.sql", reason="needs the spark extra")
if not shutil.which("java") and "JAVA_HOME" not in os.environ:
    pytest.skip("Spark needs Java", allow_module_level=True)

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas:FutureWarning")

SCHEMA = """
    id long not null, small byte, ratio float, price decimal(38, 10), at timestamp, wall timestamp_ntz, day date,
    took interval day to second, raw binary, tags array<string>, counts map<string, array<int>>,
    user struct<name: string not null, seen: array<struct<at: timestamp>>>, nothing void
"""


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "7",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def people(spark):
    return spark.createDataFrame(PEOPLE.rows(), "n long, ip string, name string")


@pytest.fixture(scope="module")
def typed(spark):
    def row(number, at):
        return (
            *(
                number,
                number,
                0.1 * number,
                Decimal("0.1") * number,
                at,
                at.replace(tzinfo=None),
                date(2024, 3, number),
            ),
            *(timedelta(number), b"\xff" * number, [f"t{number}", None], {"b": [number, None], "a": []}),
            *((f"user{number}", [(at,)]), None),
        )

    # In Tokyo the first is on 1 March, and the second on 2 March.
    rows = [row(1, datetime(2024, 3, 1, 14, tzinfo=UTC)), row(2, datetime(2024, 3, 1, 16, tzinfo=UTC))]
    frame = spark.createDataFrame([*rows, (3, *[None] * 12)], SCHEMA)
    return frame.withMetadata("price", {"unit": "EUR"})


def rows(frame):
    return list(map(tuple, frame.collect()))


@pytest.mark.parametrize("reasons", ["first", "all"])
def test_rows_and_reasons_equal_the_local_ones(reasons, people):
    found, expected = (RULES.split(data, reasons=reasons, reason_column="why") for data in (people, PEOPLE))
    assert list(map(rows, found)) == [frame.rows() for frame in expected]
    assert found[1].columns == expected[1].columns


def test_reports_equal_the_local_ones(people):
    assert RULES.report(people).to_dict() == RULES.report(PEOPLE).to_dict()
    assert RULES.why(people).equals(RULES.why(PEOPLE))


def test_a_glob_and_a_lambda(people):
    texts = pf.field(matching="[in]?*", every_field=True, transform="ascii")
    rules = pf.Filter(pf.keep(texts.length(">0")), pf.keep(pf.field("n").passes(lambda n: n % 2 == 0)))
    assert rows(rules.apply(people)) == rules.apply(PEOPLE).rows() != []
    assert rules.why(people).equals(rules.why(PEOPLE))


def test_the_schema_and_the_values_are_kept(typed):
    kept, rejected = pf.Filter(pf.drop(pf.field("id").equals(2), name="two")).split(typed)
    assert kept.schema == typed.schema
    assert rejected.schema.fields[:-1] == typed.schema.fields
    first, second, third = rows(typed)
    assert (rows(kept), rows(rejected)) == ([first, third], [(*second, "two")])


def test_rules_read_every_type(typed):
    conditions = {
        "price": pf.field("price").equals(0.1),
        "ratio": pf.field("ratio").equals(0.1),
        "in the session's zone": pf.field("at").between("2024-03-01", "2024-03-01"),
        "wall": pf.field("wall").between(None, "2024-03-01T15:00:00"),
        "day": pf.field("day").equals("2024-03-01"),
        "list": pf.field("tags").equals("t1"),
        "struct": pf.field("user.name").ends_with("1"),
    }
    rules = pf.Filter(*(pf.drop(condition, name=name) for name, condition in conditions.items()))
    assert rows(rules.split(typed, reasons="all")[1].select("id", "_rejected_by")) == [(1, list(conditions))]


def test_a_name_is_only_a_name(spark):
    frame = spark.createDataFrame([(1, 2, 3, 4, 0), (5, 6, 7, 8, 9)]).toDF("a.b", "c`d", "e", "E", "e")
    rules = pf.Filter(pf.keep(pf.field("a.b", "c`d", "E").equals(8)))
    assert rules.apply(frame).schema == frame.schema
    assert rows(rules.apply(frame)) == [(5, 6, 7, 8, 9)]
    assert rules.report(frame).kept == 1


def test_no_rows_and_no_columns_to_read(people):
    assert rows(RULES.apply(people.limit(0))) == []
    assert RULES.report(people.limit(0)).rows == 0
    assert pf.Filter(pf.keep(pf.field("absent").is_null())).report(people, missing="null").kept == 60


def test_many_batches_keep_their_order(spark):
    rules, key = pf.Filter(pf.drop(pf.field("id").between(2, 249_997))), "spark.sql.execution.arrow.maxRecordsPerBatch"
    spark.conf.set(key, "10000")
    try:
        assert rows(rules.apply(spark.range(250_000, numPartitions=1))) == [(0,), (1,), (249_998,), (249_999,)]
    finally:
        spark.conf.set(key, "7")


def test_no_job_starts_for_faulty_rules_or_before_an_action(spark, people):
    spark.sparkContext.setJobGroup("lazy", "")
    with pytest.raises(pf.RuleError, match='the closest is "name"'):
        pf.Filter(pf.keep(pf.field("nam").is_null())).apply(people)
    with pytest.raises(pf.RuleError, match="in_network"):
        pf.Filter(pf.keep(pf.field("day").in_network("10.0.0.0/8"))).report(spark.sql("select current_date() day"))
    with pytest.raises(pf.RuleError, match="already has a column"):
        RULES.split(people, reason_column="ip")
    kept, _ = RULES.split(people)
    jobs = spark.sparkContext.statusTracker().getJobIdsForGroup
    assert not jobs("lazy")
    assert kept.count() == RULES.report(PEOPLE).kept
    assert jobs("lazy")


@pytest.mark.parametrize("by_pages", [False, True])
def test_a_folder_from_spark_is_filtered_into_folders_that_others_read(by_pages, spark, tmp_path, monkeypatch):
    monkeypatch.setattr(paged, "FEWEST_ROWS", 1)
    source, kept, rejected = (f"{tmp_path}/{name}/" for name in ("in", "kept", "rejected"))
    rows = spark.range(9, numPartitions=1).selectExpr(
        "id",
        "timestamp_micros((id - 4) * 100000000000001) as at",
        "timestamp_ntz'2024-03-01 10:00:00' as wall",
        "cast(id - 4.5 as decimal(7, 2)) as price",
        "cast(id - 4.5 as decimal(30, 2)) as total",
        "named_struct('at', timestamp_seconds(id), 'by', if(id % 2 = 0, null, 'é')) as visit"
        if by_pages
        else "array(named_struct('at', timestamp_seconds(id))) as visits",
        "make_ym_interval(1, cast(id as int)) as term",
        "id div 3 as part",
    )
    rows.write.partitionBy("part").parquet(source)
    # The first partition loses no row, the second loses one, and the third loses all.
    with loader.forcing(by_pages):
        pf.Filter(pf.keep(pf.field("id").range("<5"), name="early")).run(source, kept, rejected)
    writers = {pq.read_metadata(file).created_by for file in tmp_path.glob("rejected/part=2/*.parquet")}
    assert (writers == {"polarfilter"}) == by_pages
    original = spark.read.parquet(source)
    for folder, condition in ((kept, "id < 5"), (rejected, "id >= 5")):
        written = spark.read.parquet(folder)
        assert written.select(original.columns).schema == original.schema
        columns = [name if name != "term" else "string(term)" for name in original.columns]
        assert sorted(written.selectExpr(columns).collect()) == sorted(
            original.where(condition).selectExpr(columns).collect()
        )
        query = f"select {', '.join(map(json.dumps, original.columns))} from '{{}}*/*.parquet' where {{}} order by id"
        expected = duckdb.sql(query.format(source, condition)).fetchall()
        assert duckdb.sql(query.format(folder, "true")).fetchall() == expected
        ours, theirs = (pl.read_parquet(f"{path}*/*.parquet", hive_partitioning=True) for path in (folder, source))
        assert ours.select(theirs.columns).sort("id").equals(theirs.filter(pl.sql_expr(condition)).sort("id"))
    [reason] = set(written.columns) - set(original.columns)
    assert written.select(reason).distinct().collect() == [("early",)]


@pytest.mark.parametrize(("zone", "hours"), [("GMT+8", 8), ("PST", -8), ("UTC+05:30", 5.5), ("Z", 0)])
def test_session_zones_as_java_spells_them(zone, hours, spark):
    session = spark.newSession()
    session.conf.set("spark.sql.session.timeZone", zone)
    midnight = int((datetime(2024, 3, 1, tzinfo=UTC) - timedelta(hours=hours)).timestamp())
    frame = session.range(-1, 1, numPartitions=1).selectExpr("id", f"timestamp_seconds({midnight} + id) as at")
    rules = pf.Filter(pf.keep(pf.field("at").between("2024-03-01T00:00", None)))
    assert [row.id for row in rules.apply(frame).select("id").collect()] == [0]


@pytest.mark.parametrize("rules", UNIQUE)
def test_unique_by_a_shuffle(rules, spark):
    frame = spark.createDataFrame(REPEATED.to_arrow())
    for lazy, expected in zip(rules.split(frame), rules.split(REPEATED), strict=True):
        assert [tuple(row) for row in lazy.collect()] == expected.rows()
    assert rules.report(frame).to_dict() == rules.report(REPEATED).to_dict()
