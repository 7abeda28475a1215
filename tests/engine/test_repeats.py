"""`unique`."""

import json
import os
import pickle
import random
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import permutations
from pathlib import Path

import polars as pl
import pytest
import reference
from tables import WRITERS

import polarfilter as pf
from polarfilter.engine import repeats

pytestmark = pytest.mark.usefixtures("here")

SCHEMA = {"id": pl.Int64, "a": pl.String, "b": pl.Int64, "at": pl.Int64}


def random_case(rng):
    rows = [
        {
            "id": at,
            "a": rng.choice(["x", "X ", "y", "007", "7", "", None]),
            "b": rng.choice([1, 2, 2**60, 2**60 + 1, None]),
            "at": rng.choice([9, 10, -1, 2**60, 2**60 + 1, None]),
        }
        for at in range(60)
    ]
    written = [{"drop": {"field": "id", "equals": rng.sample(range(60), 15)}}]
    for _ in range(rng.randint(1, 2)):
        test = {"field": rng.choice(["a", "b", ["a", "b"]]), "keep": rng.choice(["first", "last", "none"])}
        test |= {"order_by": rng.choice(["at", ["b", "at"]])} if test["keep"] != "none" and rng.random() < 0.6 else {}
        test |= {"transform": ["trim", "lower"]} if rng.random() < 0.3 else {}
        written.insert(rng.randint(0, len(written)), {"unique": test})
    return rows, [rule | {"name": f"r{at}"} for at, rule in enumerate(written)]


@pytest.mark.parametrize("seed", range(16))
def test_every_way_in_agrees_with_the_reference(seed, monkeypatch, validator):
    if seed % 2:
        monkeypatch.setattr(repeats, "_UNDIVIDED_ROWS", 1)
        if seed > 1:  # Each partition costs a query, however few its rows.
            monkeypatch.setattr(repeats, "_PARTITIONS", 4)
    rows, written = random_case(random.Random(seed))
    rules, frame, failed = pf.load(written), pl.DataFrame(rows, SCHEMA), reference.failed_in(written, rows)
    kept = [at for at, names in enumerate(failed) if not names]
    rejected = [(at, names[0]) for at, names in enumerate(failed) if names]
    Path("in").mkdir()
    formats = [list(WRITERS)[(seed + at * (seed > 7)) % len(WRITERS)] for at in range(3)]
    for at, (part, format) in enumerate(zip(frame.iter_slices(20), formats, strict=True)):
        getattr(part, WRITERS[format])(f"in/{at}.{format}")

    for data in (frame, frame.lazy(), frame.to_arrow(), rows, "in"):
        passed, others = (
            pl.DataFrame(part) if data is rows or hasattr(part, "to_batches") else part for part in rules.split(data)
        )
        assert passed.lazy().collect()["id"].to_list() == kept
        assert others.lazy().collect().select("id", "_rejected_by").rows() == rejected
        assert rules.why(data).select("row", "rule").rows() == rejected
        assert {rule.name: rule.rejected for rule in rules.report(data).rules if rule.rejected} == Counter(
            dict(rejected).values()
        )
    assert frame.filter(rules.expr(frame.schema))["id"].to_list() == kept
    rules.run("in", "out/", "rejected.parquet", output_format="parquet")
    rules.run("in", "kept.parquet")
    assert [pl.read_parquet(path, columns=["id"])["id"].to_list() for path in ("out/*.parquet", "kept.parquet")] == [
        kept
    ] * 2
    assert pl.read_parquet("rejected.parquet").select("id", "_rejected_by").rows() == rejected

    rules.save("rules.json")
    validator.validate(json.loads(Path("rules.json").read_text()))
    assert pf.load("rules.json") == pickle.loads(pickle.dumps(rules)) == rules


@pytest.mark.parametrize(
    ("values", "latest"),
    [
        (["9", "10", "n/a", None], 1),
        (["25/03/2024", "01/04/2024", "2024-03-30"], 1),
        (["b", "c", "", "a"], 1),
        ([2.5, float("nan"), 1.0], 0),
        ([date(2024, 1, 2), None, date(2024, 1, 1)], 0),
        (pl.Series([2**60 + 1, 2**60]).cast(pl.Datetime("ns")), 0),
        ([datetime(9999, 1, 1), datetime(2024, 1, 1)], 0),
        ([None, None], 1),
    ],
)
def test_the_order_of_any_type(values, latest):
    frame = pl.DataFrame({"at": values}).with_columns(key=1, id=pl.int_range(pl.len()))
    assert pf.Filter(pf.unique("key", keep="last", order_by="at")).apply(frame)["id"].to_list() == [latest]


def test_explain_shows_the_pass_that_a_warning_takes():
    explained = pf.Filter(pf.unique("k", name="once", mode="warn")).explain([{"k": 1}])
    assert "an extra pass over the input:\n  unique k (once)" in explained


def test_whole_rows():
    rows = [{"a": 1, "b": [1]}, {"b": [1.0], "a": 1}, {"a": "1", "b": [1]}, {"a": None}, {}, {"b": 1}, {"a": 1}]
    rules = pf.Filter(pf.unique())
    assert rules.apply(rows) == [rows[at] for at in (0, 2, 3, 5, 6)]
    frame = pl.DataFrame({"a": [1, 1, None, None, 2, None], "b": [None, None, 1, 1, 1, None]})
    assert rules.apply(frame).equals(frame.unique(maintain_order=True))
    for name, text in {
        "day=1/a.csv": "a,b\n1,2\n2,1\n",
        "day=1/b.csv": "b,a\n2,1\n",
        "day=2/a.csv": "a,b\n1,2\n",
    }.items():
        os.makedirs(f"in/{os.path.dirname(name)}", exist_ok=True)
        Path("in", name).write_text(text)
    assert rules.apply("in").collect().rows() == [(1, 2, 1), (2, 1, 1), (1, 2, 2)]


NOON = pl.Series([datetime(2024, 1, 1, 12, tzinfo=UTC)])


@pytest.mark.parametrize("fields", [("k",), ()])
@pytest.mark.parametrize(
    ("files", "kept"),
    [
        ({"a.parquet": [b"\xff", b"\xfe", b"\xff"]}, 2),
        ({"a.parquet": [b"\xff", b"\xfe", b"a"], "b.csv": ["a"]}, 3),
        ({"a.parquet": [0.0, -0.0], "b.jsonl": [0]}, 1),
        ({"a.parquet": NOON, "b.parquet": NOON.dt.convert_time_zone("Asia/Tokyo")}, 1),
        ({"a.parquet": [1.5], "b.csv": ["1.50", "007", "7", "12345678901234567891", "12345678901234567892"]}, 5),
        ({"a.parquet": pl.Series([1.5], dtype=pl.Float32), "b.csv": ["16777216", "16777217"]}, 3),
        ({"a.parquet": [Decimal("1.20")], "b.csv": ["1.200", "1.231", "1.232"]}, 3),
        (
            {"a.parquet": NOON.dt.cast_time_unit("ms"), "b.csv": ["2024-01-01 12:00:00Z", "2024-01-01T12:00:00.0001Z"]},
            2,
        ),
        ({"a.jsonl": [1, 2], "b.csv": ["1", "01"]}, 3),
    ],
)
def test_keys_are_equal_only_if_their_values_are(files, kept, fields):
    for name, values in files.items():
        getattr(pl.DataFrame({"k": values}), WRITERS[name.partition(".")[2]])(name)
    assert pf.Filter(pf.unique(*fields)).report(list(files)).kept == kept


@pytest.mark.parametrize("fields", [(), ("small", "at", "price")])
@pytest.mark.parametrize(("source", "output"), list(permutations(["csv", "jsonl", "parquet"], 2)))
def test_a_row_repeats_its_converted_self(source, output, fields):
    frame = pl.DataFrame({"small": [1e-7], "at": NOON, "price": [Decimal("1.50")], "paid": [True]})
    os.mkdir("in")
    getattr(frame, WRITERS[source])(f"in/a.{source}")
    rules = pf.Filter(pf.unique(*fields))
    rules.run("in", "out/", output_format=output)
    os.rename(f"in/a.{source}", f"in/b.{source}")
    assert rules.run("in", "out/", output_format=output, gone="keep").kept == 0


def test_dates_of_digits_alone_are_ordered_by_their_format():
    frame = pl.DataFrame({"k": 1, "at": ["01022024", "31122023"]})
    rules = pf.Filter(pf.unique("k", keep="last", order_by="at"))
    assert rules.apply(frame, date_format="%d%m%Y")["at"].to_list() == ["01022024"]


def test_why_explain_compare_and_warn():
    frame = pl.DataFrame({"k": ["a", "b", "a", "a"], "n": [0, 1, 2, 3]})
    rules = pf.Filter(pf.unique("k", name="once"), pf.keep(pf.field("n").range(">0"), name="positive"))
    assert rules.why(frame).filter(rule="once").select("row", "field", "value", "matched").rows() == [
        (3, "k", "a", "row 2")
    ]
    assert "unique k (once)" in rules.explain(frame)
    changes = pf.Filter(rules.rules[0]).compare(rules, frame).to_frame().rows()
    assert changes == [("newly kept", "once", 1), ("newly rejected", "positive", 1)]
    report = pf.Filter(pf.unique("k", mode="warn")).report(frame)
    assert (report.kept, report.rules[0].fails) == (4, 2)
    assert rules.apply(frame.clear()).is_empty()
    assert rules.apply(frame.lazy()).filter(pl.col("n") > 2).collect().is_empty()


def test_rows_that_where_passes_over_are_no_twins():
    Path("in.csv").write_text("k,n\na,1\na,2\na,3\n")
    pf.Filter(pf.unique("k")).run("in.csv", "kept.csv", where="n > 1")
    assert Path("kept.csv").read_text() == "k,n\na,2\n"


@pytest.mark.parametrize(("keep", "resumed", "kept"), [("first", 2, [1, 2, 3]), ("last", 1, [2, 3, 4])])
def test_it_spans_the_files_that_resume_skips(keep, resumed, kept):
    rules = pf.Filter(pf.unique("k", keep=keep))
    os.mkdir("in")
    for name, text in {"a": "x,1\ny,2", "b": "z,3", "c": "x,4"}.items():
        Path(f"in/{name}.csv").write_text(f"k,n\n{text}\n")
        report = rules.run("in", "out/", resume=True)
    assert (report.resumed, pl.read_csv("out/*.csv", infer_schema=False)["n"].cast(int).to_list()) == (resumed, kept)


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize(
    ("rule", "kept"),
    [(pf.unique("k"), [3]), (pf.unique("k", keep="last", order_by="n"), [3, 9]), (pf.unique("k", keep="none"), [3])],
)
def test_the_kept_rows_of_gone_sources_come_first_and_stay(rule, kept, format):
    os.mkdir("in")
    Path("in/z.csv").write_text("k,n\n1.50,5\n2.25,5\n")
    pf.Filter(rule).run("in", "out/", output_format=format)
    before = Path(f"out/z.{format}").read_bytes()
    os.remove("in/z.csv")
    Path("in/a.csv").write_text("k,n\n1.50,1\n7.5,3\n2.25,9\n")
    pf.Filter(rule).run("in", "out/", output_format=format, gone="keep")
    assert pf.Filter().apply(f"out/a.{format}").collect()["n"].to_list() == kept
    assert Path(f"out/z.{format}").read_bytes() == before


@pytest.mark.parametrize("format", [None, "tsv", "jsonl"])
@pytest.mark.parametrize(
    ("extension", "text", "options"),
    [
        ("csv", "a,N\n", {"columns": "k,n"}),
        ("csv", "k:n\na:N\n", {"separator": ":"}),
        ("csv", "k,n\né,N\n", {"encoding": "cp1252"}),
        ("csv", "k,n\né,N\n", {"encoding": "utf-16"}),
        ("csv", '# note\nk,n\n"#a",N\n', {"comment": "#"}),
        ("csv", 'k,n\n"a\\"b\\\\",N\n', {"escape": "\\"}),
        ("json", '[{"k": "é", "n": N}]', {"encoding": "cp1252"}),
        ("json", '{"rows": [{"k": "a", "n": N}], "others": [{"k": "b"}]}', {"records": "rows"}),
    ],
)
def test_the_kept_rows_of_gone_sources_are_read_as_they_were_written(extension, text, options, format):
    os.mkdir("in")
    for night in "12":
        source = Path(f"in/{night}.{extension}")
        source.write_text(text.replace("N", night), options.get("encoding"))
        report = pf.Filter(pf.unique("k")).run("in", "out/", output_format=format, gone="keep", **options)
        source.unlink()
    assert (report.kept, report.rejected) == (0, 1)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"unique": "k"}, r"rules\[0\].unique: unique takes an object"),
        ({"unique": {"field": "k", "keep": "latest"}}, 'the closest is "last"'),
        ({"unique": {"field": "k", "keep": "none", "order_by": "k"}}, "nothing to order"),
        ({"unique": {"fields": "k"}}, 'the closest is "field"'),
        ({"unique": {}, "drop": {"field": "k", "is_null": True}}, "exactly one"),
        ({"unique": {"field": "kk"}}, 'no column "kk"'),
        ({"unique": {"field": "k", "order_by": "tags"}}, "has no order"),
        ({"unique": {"field": "k", "order_by": "at"}}, r'unique\.order_by: no column "at"'),
    ],
)
def test_faults(rule, message):
    with pytest.raises(pf.RuleError, match=message):
        pf.load({"rules": [rule]}).check(pl.DataFrame({"k": [1], "tags": [[1]]}))


def test_a_key_is_the_same_however_its_accents_are_stored():
    frame = pl.DataFrame({"name": ["Jos\u00e9", "Jose\u0301", "Jose"]})
    assert pf.Filter(pf.unique("name")).apply(frame)["name"].to_list() == ["Jos\u00e9", "Jose"]


def test_keys_whose_hashes_nearly_agree_are_told_apart():
    keys = pl.DataFrame({"low": [64, 65, 64, 65, 64, 999], "high": [1, 1, 2, 1, 1, 1], "row": range(6)})
    suspects = repeats._sorted_suspects(keys)
    assert suspects.group_by("key", maintain_order=True).agg("row")["row"].to_list() == [[0, 4], [2], [1, 3]]


def test_a_lazy_query_whose_order_varies_is_run_once():
    shuffled = pl.LazyFrame({"k": [1, 1, 1, 2, 3, 4, 5, 6] * 5}).map_batches(
        lambda rows: rows.sample(fraction=1, shuffle=True)
    )
    rules = pf.Filter(pf.unique("k"))
    assert rules.why(shuffled)["value"].value_counts().sort("value")["count"].to_list() == [14, 4, 4, 4, 4, 4]
    rules.run(shuffled, "kept.parquet")
    assert sorted(pl.read_parquet("kept.parquet")["k"]) == [1, 2, 3, 4, 5, 6]


def test_times_of_day_in_text_are_ordered_by_the_clock():
    frame = pl.DataFrame({"k": [1, 1], "at": ["10:00", "9:00"]})
    assert pf.Filter(pf.unique("k", keep="last", order_by="at")).apply(frame)["at"].to_list() == ["10:00"]
