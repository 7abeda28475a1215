"""Every kind of data comes back as the kind that it was."""

import re
import subprocess
import sys
import uuid
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import polarfilter as pf

RULES = pf.Filter(pf.keep(pf.field("n").range(">1"), name="large"), pf.drop(pf.field("t").contains("x"), name="x"))
FRAME = pl.DataFrame({"n": [1, 2, 3, None], "t": ["x", "a", "x", None], "other": [1.5, 2.5, 3.5, 4.5]})


@pytest.mark.parametrize("make", [pa.table, pa.record_batch])
def test_arrow_keeps_its_schema_and_metadata(make):
    columns = {
        "n": pa.array([1, 2, 3, None], pa.int8()),
        "t": pa.array(["x", "a", "x", None]).dictionary_encode(),
        "wide": pa.array([Decimal(1)] * 4, pa.decimal256(50, 2)),
        "view": pa.array(list("abcd"), pa.string_view()),
        "id": pa.array([uuid.UUID(int=at).bytes for at in range(4)], pa.uuid()),
    }
    table = make(columns, metadata={"k": "v"})
    kept, rejected = RULES.split(table)
    assert type(kept) is type(rejected) is type(table)
    assert kept.equals(table.slice(1, 1), check_metadata=True)
    assert rejected["_rejected_by"].to_pylist() == ["large", "x", "large"]
    assert (
        len(pf.Filter(pf.keep(pf.field("id").ends_with("-000000000002") & pf.field("wide").equals(1))).apply(table))
        == 1
    )


def test_pandas_keeps_its_index_and_dtypes():
    frame = pd.DataFrame(
        {
            "n": pd.array([1, 2, 3, None], "Int8"),
            "t": pd.Categorical(["x", "a", "x", None]),
            7: [object(), 1, "a", None],
            "m": [1, "2", 2.5, float("nan")],
        },
        index=["p", "q", "q", "r"],
    )
    before = frame.copy()
    kept, rejected = RULES.split(frame)
    pd.testing.assert_frame_equal(kept, frame.iloc[[1]])
    assert rejected["_rejected_by"].to_dict() == {"p": "large", "q": "x", "r": "large"}
    assert list(pf.Filter(pf.keep(pf.field("m").range(">1") | pf.field("m").is_null())).apply(frame).index) == [
        "q",
        "q",
        "r",
    ]
    assert RULES.split(frame, reasons="all")[1]["_rejected_by"].iloc[0] == ["large", "x"]
    pd.testing.assert_frame_equal(frame, before)


def test_dicts_are_the_same_dicts():
    rows = FRAME.to_dicts()
    kept, rejected = RULES.split(rows, reason_column="why")
    assert kept[0] is rows[1]
    assert rejected[0] == rows[0] | {"why": "large"}
    assert rows == FRAME.to_dicts()


def test_a_series_keeps_its_name():
    kept, rejected = pf.Filter(pf.keep(pf.field("value").range(">1"))).split(FRAME["n"])
    assert (kept.name, kept.to_list(), rejected.to_list()) == ("n", [2, 3], [1, None])


def test_paths_and_datasets_give_lazy_frames(here):
    FRAME.write_parquet("a.parquet")
    FRAME.write_ipc("a.arrow")
    FRAME.write_csv("a.csv")
    FRAME.write_ndjson("a.jsonl")
    for data in (
        "a.parquet",
        here / "a.arrow",
        "*.parquet",
        ["a.parquet"],
        "a.csv",
        "a.jsonl",
        ds.dataset("a.parquet"),
        FRAME.lazy(),
    ):
        kept, rejected = RULES.split(data)
        assert kept.collect().equals(FRAME[1])
        assert rejected.filter(pl.col("other") > 2).select("_rejected_by").head(1).collect().rows() == [("x",)]
    assert RULES.apply(["a.parquet", "a.csv", "a.jsonl"]).collect().equals(FRAME[[1, 1, 1]])


@pytest.mark.parametrize("data", [FRAME, FRAME.lazy(), FRAME.to_dicts(), FRAME.to_arrow(), FRAME.to_pandas()], ids=type)
def test_a_reason_column_never_replaces_data(data):
    with pytest.raises(pf.RuleError, match="already has a column"):
        RULES.split(data, reason_column="other")


@pytest.mark.parametrize("rules", [RULES, pf.Filter()])
@pytest.mark.parametrize("data", [FRAME.clear(), FRAME.clear().to_arrow(), FRAME.clear().to_pandas(), []], ids=type)
def test_no_rows(rules, data):
    assert [len(part) for part in (*rules.split(data), *rules.split(data, reasons="all"), rules.why(data))] == [0] * 5
    assert rules.report(data).rows == 0


@pytest.mark.parametrize("rule", [pf.keep(pf.field("id").range(">=9900")), pf.drop(pf.field("id").between(None, 9899))])
def test_pruning_and_row_group_skipping_still_work(rule, here):
    ids = pl.int_range(10_000, eager=True)
    pl.DataFrame({"id": ids, "ip": "10.0.0.1", "unread": "x"}).write_parquet("a.parquet", row_group_size=100)
    rules = pf.Filter(pf.keep(pf.field("ip").in_network(["10.0.0.0/8", "2001:db8::/32"])), rule)
    plan = rules.apply("a.parquet").select("id").explain()
    assert "PROJECT 2/3 COLUMNS" in plan
    assert re.search(r'SELECTION:.*col\("id"\)', plan)
    assert "python_udf" not in plan
    rules.save("rules.yaml")
    script = (
        "import polars as pl, polarfilter as pf; pl.Config.set_verbose();"
        "rules = pf.load('rules.yaml'); scan = pl.scan_parquet('a.parquet');"
        "rules.apply(scan).collect(); scan.filter(rules.expr(scan.collect_schema())).collect()"
    )
    log = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    assert log.count("reading 1 / 100 row groups") == 2


def test_costly_tests_see_only_undecided_rows(monkeypatch):
    from polarfilter.conditions.likeness.fuzzy import Fuzzy

    seen, closest = [], Fuzzy.closest
    monkeypatch.setattr(
        Fuzzy, "closest", lambda self, texts, *rest: seen.append(len(texts)) or closest(self, texts, *rest)
    )
    frame = pl.DataFrame({"n": pl.int_range(20_000, eager=True)}).with_columns(
        t=pl.format("name {}", "n"), few=(pl.col("n") % 3).cast(pl.String)
    )
    fuzzy, half = pf.field("t").fuzzy("name 5", 0.9), pf.field("n").range("<10000")
    for rules in (pf.Filter(pf.drop(fuzzy), pf.keep(half)), pf.Filter(pf.keep(fuzzy | half))):
        for data in (frame, frame.lazy()):
            seen.clear()
            rules.apply(data).lazy().collect()
            assert sum(seen) == 10_000
    seen.clear()
    pf.Filter(pf.drop(pf.field("few").fuzzy([str(n) for n in range(100)], 0.9))).apply(frame)
    assert set(seen) == {3}


def test_a_small_job_loads_no_heavy_library(here):
    script = (
        "import sys, polarfilter as pf;"
        "rules = [pf.drop(pf.field('value').fuzzy('ab', 0.8, algorithm=a)) for a in ('jaro', 'simmetrics_gotoh')];"
        "pf.Filter(*rules).apply(['ab'] * 100);"
        "print({'numba', 'pandas', 'sqlglot', 'jinja2', 'phonenumbers'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "set()\n"
    )
