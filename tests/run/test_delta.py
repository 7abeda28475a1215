"""Delta tables as inputs and outputs. `deltalake` writes the inputs, and reads the outputs back."""

import json
import os
import struct
import zlib
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import polarfilter as pf

deltalake = pytest.importorskip("deltalake")
pytestmark = pytest.mark.usefixtures("here")

LARGE = pf.Filter(pf.keep(pf.field("n").range(">1"), name="large"))
MAPPED = {"delta.columnMapping.mode": "name"}


def write(name, columns, **options):
    deltalake.write_deltalake(name, pa.table(columns), **{"mode": "append"} | options)


def log(name, *actions):
    """Commit by hand what `deltalake` does not write."""
    version = deltalake.DeltaTable(name).version() + 1
    Path(f"{name}/_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def logged(name, kind, version=0):
    lines = Path(f"{name}/_delta_log/{version:020}.json").read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}}


def delete(name, positions):
    """Give the table's first file a deletion vector, which is a Roaring bitmap."""
    bitmap = struct.pack(
        f"<IQIIIHHI{len(positions)}H", 1681511377, 1, 0, 12346, 1, 0, len(positions) - 1, 16, *positions
    )
    path = Path(name, f"deletion_vector_{len(positions)}.bin").absolute()
    path.write_bytes(b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    vector = {"storageType": "p", "pathOrInlineDv": path.as_uri(), "offset": 1, "sizeInBytes": len(bitmap)}
    added = logged(name, "add")
    removed = {"path": added["path"], "dataChange": True}
    added |= {"deletionVector": vector | {"cardinality": len(positions)}}
    log(name, protocol("deletionVectors"), {"remove": removed}, {"add": added})


def numbers(rows):
    return sorted(rows.lazy().collect()["n"])


class TestReading:
    def test_only_the_current_version_is_read(self, cli):
        write("t", {"n": [7, 8]})
        write("t", {"n": [1, 2]}, mode="overwrite")
        write("t", {"n": [3, 4]})
        deltalake.DeltaTable("t").delete("n = 4")
        assert list(map(numbers, LARGE.split("t"))) == [[2, 3], [1]]
        assert LARGE.report("t/").rows == 3
        assert LARGE.why("t").height == 1
        assert pf.suggest("t")
        LARGE.save("rules.yaml")
        assert cli("run", "rules.yaml", "t", "-o", "-", "--output-format", "csv").stdout == "n\n2\n3\n"

    @pytest.mark.parametrize("configuration", [{}, MAPPED])
    @pytest.mark.parametrize(
        "values",
        [
            ["007", "a b/%20ü=#", None],
            pa.array([1, -2, None], pa.int16()),
            [date(2024, 3, 1), date(1, 1, 1), None],
            [datetime(2024, 3, 1, 1, 2, 3, 4, UTC), None, None],
            [datetime(2024, 3, 1, 1, 2, 3, 4), None, None],
            [Decimal("1.50"), Decimal("2.00"), None],
            [True, False, None],
        ],
    )
    def test_partition_values_keep_their_type_and_place(self, values, configuration):
        columns = {"key": values, "n": [2, 3, 4], "nested": [{"a": [{"b": 1}]}, None, {"a": None}]}
        write("shop=1/t", columns, partition_by="key", configuration=configuration)
        expected = pl.DataFrame(pa.table(columns))
        LARGE.run("shop=1/t", "kept.parquet")
        for kept in (LARGE.apply("shop=1/t").collect(), pl.read_parquet("kept.parquet")):
            assert (kept.schema, kept.sort("n").rows()) == (expected.schema, expected.rows())

    def test_older_files_lack_later_columns(self):
        write("t", {"n": [2], "s": [{"a": 1}]})
        write("t", {"n": [3], "s": [{"a": 2, "b": "x"}], "later": [5]}, schema_mode="merge")
        assert LARGE.apply("t").collect().rows() == [(2, {"a": 1, "b": None}, None), (3, {"a": 2, "b": "x"}, 5)]
        assert pf.Filter(pf.keep(pf.field("later").range(">0"))).run("t", "out/").kept == 1

    def test_where_opens_no_other_partition(self):
        write("t", {"n": [2, 3, 4], "day": [date(2024, 3, day) for day in (1, 2, 2)]}, partition_by="day")
        next(Path("t/day=2024-03-01").iterdir()).unlink()
        assert numbers(LARGE.apply("t", where="day > '2024-03-01' AND n < 4")) == [3]
        with pytest.raises(pf.DataError, match="day=2024-03-01"):
            LARGE.run("t")

    def test_a_renamed_and_a_dropped_column(self):
        write("t", {"old": [1, 2], "n": [8, 9]}, configuration=MAPPED)
        metadata = logged("t", "metaData")
        schema = json.loads(metadata["schemaString"])
        schema["fields"] = [schema["fields"][0] | {"name": "n"}]
        log("t", {"metaData": metadata | {"schemaString": json.dumps(schema)}})
        assert LARGE.apply("t").collect().to_dicts() == [{"n": 2}]

    @pytest.mark.parametrize("name", ["t", "a b/ü"])
    def test_deleted_rows_are_not_read(self, name):
        write(name, {"n": range(300_000), "key": ["a b%"] * 300_000}, partition_by="key")
        assert LARGE.run(name, "out/").kept == 299_998
        delete(name, [0, 2, 4])
        kept, rejected = LARGE.split(name)
        assert (numbers(kept), numbers(rejected)) == ([3, *range(5, 300_000)], [1])
        assert LARGE.run(name, "out/", resume=True).kept == 299_996

    def test_an_empty_table_has_its_columns(self):
        deltalake.DeltaTable.create("t", pa.schema({"n": pa.int32()}))
        LARGE.run("t", "kept.parquet")
        assert pl.read_parquet("kept.parquet").schema == LARGE.apply("t").collect().schema == {"n": pl.Int32}
        LARGE.run("t", "out/")
        write("t", {"n": pa.array([2], pa.int32())})
        assert LARGE.run("t", "out/", resume=True).kept == 1

    def test_a_folder_follows_the_log_and_not_the_files(self):
        write("t", {"n": [2]})
        write("t", {"n": [3]})
        LARGE.run("t", "out/")
        deltalake.DeltaTable("t").optimize.compact()
        with pytest.raises(pf.RuleError, match="may be back"):
            LARGE.run("t", "out/", resume=True)
        LARGE.run("t", "out/", resume=True, gone="delete")
        assert numbers(pl.scan_parquet("out/*.parquet")) == [2, 3]

    @pytest.mark.parametrize(
        ("source", "message"),
        [
            ("lake", "lake/t: this is a Delta table"),
            ("lake/t/k=1", "lake/t: this is a Delta table"),
            ("lake/t/*/*.parquet", "lake/t: this is a Delta table"),
            (["lake/t", "lake/t"], "only input"),
        ],
    )
    def test_a_table_is_read_whole_and_alone(self, source, message):
        write("lake/t", {"n": [2], "k": [1]}, partition_by="k")
        with pytest.raises(pf.DataError, match=message):
            LARGE.run(source)

    def test_an_unknown_feature_is_named(self):
        write("t", {"n": [2]})
        log("t", protocol("timeCrystals"))
        with pytest.raises(pf.DataError, match="timeCrystals"):
            LARGE.run("t")

    def test_the_extra_is_named(self, monkeypatch):
        write("t", {"n": [2]})
        monkeypatch.setattr("polarfilter.files.delta.find_spec", lambda name: None)
        with pytest.raises(pf.DataError, match=r"polarfilter\[delta\]"):
            LARGE.run("t")

    def test_in_s3(self, bucket):
        columns = {"n": [1, 2], "k": ["a b"] * 2}
        write(bucket / "t", columns, partition_by="k", storage_options={"allow_http": "true"})
        assert LARGE.apply(bucket / "t").collect().rows() == [(2, "a b")]


def read(name):
    return pa.table(deltalake.DeltaTable(name).scan().read_all())


def held(*names):
    return [sorted(read(name)["n"].to_pylist()) for name in names]


def land(name, *values):
    Path("in").mkdir(exist_ok=True)
    pl.DataFrame({"n": values}).write_csv(f"in/{name}.csv")


def append(rules=LARGE, **options):
    defaults = {"output_format": "delta", "delta_mode": "append", "resume": True}
    return rules.run("in", "kept", "rejected", **defaults | options)


def tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


class TestWriting:
    def test_each_run_is_one_commit(self):
        land("a", 1, 2)
        land("b", 3)
        LARGE.run("in", "kept", "rejected", output_format="delta")
        assert read("rejected").to_pylist() == [{"n": 1, "_rejected_by": "large"}]
        with pytest.raises(pf.RuleError, match="--delta-mode append or overwrite"):
            LARGE.run("in", "kept")
        LARGE.run("in", "kept", "rejected.csv", delta_mode="append", compression="lz4")
        assert held("kept") == [[2, 2, 3, 3]]
        LARGE.run(pl.DataFrame({"n": [5], "other": ["x"]}), "kept/", delta_mode="overwrite")
        assert read("kept").to_pylist() == [{"n": 5, "other": "x"}]
        assert deltalake.DeltaTable("kept").version() == 2
        assert logged("kept", "commitInfo")["polarfilter.sources"] == [os.path.abspath(f"in/{n}.csv") for n in "ab"]

    @pytest.mark.parametrize(("given", "codec"), [(None, "ZSTD"), ("snappy", "SNAPPY"), ("gzip", "GZIP")])
    def test_the_codec_is_that_of_any_parquet_output(self, given, codec):
        LARGE.run(pl.DataFrame({"n": [1, 2]}), "kept", output_format="delta", compression=given)
        [path] = Path("kept").glob("*.parquet")
        assert parquet.read_metadata(path).row_group(0).column(0).compression == codec

    def test_rows_stay_in_order(self):
        LARGE.run(pl.DataFrame({"n": range(400_000)}), "kept", output_format="delta")
        assert LARGE.apply("kept").collect()["n"].to_list() == list(range(2, 400_000))

    def test_a_stopped_run_changes_nothing(self):
        land("a", *[2] * 100)
        append()
        land("b", 1, 3)
        before = tree()
        with pytest.raises(pf.TooManyRejected):
            append(max_rejected=0.1)
        with pytest.raises(pf.TooManyRejected):
            LARGE.run("in", "new", output_format="delta", max_rejected=0)
        assert tree() == before
        assert not Path("new").exists()

    def test_resume_appends_only_new_sources(self):
        land("a", 1, 2)
        append()
        before = tree()
        assert append().resumed == 1
        assert tree() == before
        for table in map(deltalake.DeltaTable, ("kept", "rejected")):
            table.create_checkpoint()
            table.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
        land("b", 0, 3)
        assert append().rows == 2
        assert held("kept", "rejected") == [[2, 3], [0, 1]]

    @pytest.mark.parametrize(
        ("change", "options", "message"),
        [
            (lambda: land("a", 1, 2, 3), {}, "has changed"),
            (lambda: os.rename("in/a.csv", "in/b.csv"), {}, "may be back"),
            (lambda: os.rename("kept", "old"), {}, "but not in kept"),
            (lambda: None, {"where": "n > 0"}, "another --where"),
        ],
    )
    def test_resume_neither_doubles_nor_passes_over_rows(self, change, options, message):
        land("a", 1, 2)
        append()
        change()
        with pytest.raises(pf.RuleError, match=message):
            append(**options)
        append(**options, delta_mode="overwrite")
        assert held("rejected") == [[1]]

    def test_a_compacted_source_is_not_appended_again(self):
        write("in", {"n": [2]})
        append()
        write("in", {"n": [3]})
        append()
        assert held("kept") == [[2, 3]]
        deltalake.DeltaTable("in").optimize.compact()
        with pytest.raises(pf.RuleError, match="may be back"):
            append()

    def test_unique_knows_the_rows_of_the_table(self):
        land("a", 1, 2)
        append(pf.Filter(pf.unique("n")))
        os.remove("in/a.csv")
        land("b", 2, 3, 3)
        append(pf.Filter(pf.unique("n")), gone="keep")
        assert held("kept", "rejected") == [[1, 2, 3], [2, 3]]

    def test_retry(self):
        land("a", 0, 1, 2)
        append(provenance=True)
        pf.Filter(pf.keep(pf.field("n").range(">0"))).run("rejected", "kept", retry=True, delta_mode="append")
        assert held("kept") == [[1, 2]]

    def test_retried_rows_may_repeat_those_of_the_table(self):
        land("a", 1, 2, 2)
        append(pf.Filter(*LARGE.rules, pf.unique("n")))
        pf.Filter(pf.unique("n")).run("rejected", "kept", retry=True, resume=True, delta_mode="append")
        assert held("kept") == [[1, 2]]

    @pytest.mark.parametrize("is_first_run", [True, False])
    @pytest.mark.parametrize(("commits", "after"), [(0, False), (0, True), (1, False), (1, True)])
    def test_a_run_that_dies_around_a_commit(self, commits, after, is_first_run, monkeypatch):
        """The next run has other rules, so the rows would not add up if it judged them again for one table."""
        land("a", 0, 5)
        if not is_first_run:
            append()
        land("b", 1, 2)
        commit, calls = deltalake.write_deltalake, iter(range(2))

        def dying(*arguments, **options):
            is_last = next(calls) == commits
            if after or not is_last:
                commit(*arguments, **options)
            if is_last:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(deltalake, "write_deltalake", dying)
            with pytest.raises(KeyboardInterrupt):
                append()
        append(pf.Filter(pf.keep(pf.field("n").range(">2"))))
        assert held("kept", "rejected") == ([[2, 5], [0, 1]] if commits or after else [[5], [0, 1, 2]])
        assert [len(os.listdir(f"{name}/_polarfilter")) for name in ("kept", "rejected")] == [1, 1]

    @pytest.mark.parametrize(
        ("value", "dtype", "stored"),
        [
            (255, pa.uint8(), "short"),
            (2**64 - 1, pa.uint64(), "decimal(20,0)"),
            (1.5, pa.float16(), "float"),
            ("a", pa.dictionary(pa.int8(), pa.string()), "string"),
            (None, pa.null(), "string"),
            (b"ab", pa.binary(2), "binary"),
            (datetime(2024, 3, 1, 0, 0, 0, 1), pa.timestamp("ns"), "timestamp_ntz"),
            (datetime(2024, 3, 1, tzinfo=UTC), pa.timestamp("ms", "Asia/Tokyo"), "timestamp"),
            ([{"a": 2**32 - 1}], pa.list_(pa.struct({"a": pa.uint32()}), 1), "long"),
            ([("a", 255)], pa.map_(pa.string(), pa.uint8()), "short"),
        ],
    )
    def test_types_are_widened(self, value, dtype, stored):
        parquet.write_table(pa.table({"n": [2], "x": pa.array([value], dtype)}), "in.parquet")
        for _ in range(2):
            LARGE.run("in.parquet", "kept", output_format="delta", delta_mode="append")
        assert read("kept")["x"].to_pylist() == [value] * 2
        assert f'"{stored}"' in deltalake.DeltaTable("kept").schema().fields[1].to_json()

    @pytest.mark.parametrize(
        "values",
        [
            [time(1)],
            [[timedelta(1)]],
            [Decimal(10**40)],
            pa.array([1], pa.timestamp("ns")),
            pa.array([[1]], pa.list_(pa.timestamp("ns", "UTC"))),
        ],
    )
    def test_what_delta_cannot_hold_is_refused_before_any_commit(self, values):
        parquet.write_table(pa.table({"n": [1], "x": values}), "in.parquet")
        with pytest.raises(pf.DataError, match='the column "x"'):
            LARGE.run("in.parquet", "kept", "rejected", output_format="delta")
        assert os.listdir() == ["in.parquet"]

    @pytest.mark.parametrize(
        ("existing", "new", "fits"),
        [
            ([1.5], [2], True),
            ([1], [2.0], True),
            ([Decimal("1.50")], [2], True),
            ([1], pa.array([None], pa.string()), True),
            ([{"a": 1, "b": 1}], [{"a": 2, "b": None}], True),
            (pa.array([{"a": 1}], pa.struct([pa.field("a", pa.int64(), nullable=False)])), [{"a": 2}], True),
            (pa.array([{"a": 1}], pa.struct([pa.field("a", pa.int64(), nullable=False)])), [{"a": None}], False),
            ([1], [2.5], False),
            ([Decimal("1.5")], [0.25], False),
            ([1], ["007"], False),
            ([1.5], [2**53 + 1], False),
            (pa.array([1], pa.float32()), [0.1], False),
            (pa.array([1], pa.int8()), [300], False),
            ([Decimal("1.5")], [Decimal("1.55")], False),
            ([date(2024, 3, 1)], [datetime(2024, 3, 1, 12)], False),
            ([datetime(2024, 3, 1, tzinfo=UTC)], [datetime(2024, 3, 1)], False),
            ([{"a": 1}], [{"a": 2, "b": 3}], False),
        ],
    )
    def test_appended_values_must_fit_exactly(self, existing, new, fits):
        write("kept", {"x": existing, "n": [0], "absent": [1]})
        rows = pa.table({"n": [2], "x": new})
        if fits:
            LARGE.run(rows, "kept", delta_mode="append")
            assert rows.to_pylist()[0] | {"absent": None} in read("kept").to_pylist()
        else:
            with pytest.raises(pf.DataError, match='kept: the column "x"'):
                LARGE.run(rows, "kept", delta_mode="append")

    def test_cells_take_the_types_of_the_table(self):
        write("kept", {"n": [0], "code": ["x"], "price": [Decimal("10.25")], "day": ["soon"]})
        Path("in/day=2024-03-01").mkdir(parents=True)
        Path("in/day=2024-03-01/a.csv").write_text("n,code,price\n2,1.50,19.99\n")
        append()
        assert LARGE.apply("kept").collect().rows() == [(2, "1.50", Decimal("19.99"), "2024-03-01")]

    def test_a_rejected_cell_does_not_keep_the_others_from_their_column(self):
        write("kept", {"n": [5.5]})
        write("rejected", {"n": ["?"], "_rejected_by": ["large"]})
        land("a", "2.50", "none", "1.0")
        append()
        assert held("kept", "rejected") == [[2.5, 5.5], ["1.0", "?", "none"]]

    def test_a_generated_column_is_worked_out(self):
        twice = deltalake.Field("twice", "long", metadata={"delta.generationExpression": "n * 2"})
        deltalake.DeltaTable.create("kept", deltalake.Schema([deltalake.Field("n", "long"), twice]))
        land("a", 2)
        append()
        assert read("kept").to_pylist() == [{"n": 2, "twice": 4}]

    def test_names_that_differ_only_in_case_are_refused(self):
        with pytest.raises(pf.DataError, match="'N'"):
            LARGE.run(pl.DataFrame({"n": [2], "N": [1]}), "kept", output_format="delta")

    @pytest.mark.parametrize("configuration", [{}, MAPPED])
    @pytest.mark.parametrize("mode", ["append", "overwrite"])
    def test_a_table_keeps_its_partitions_and_constraints(self, mode, configuration):
        write("kept", {"n": [5], "k": ["a"]}, partition_by="k", configuration=configuration)
        deltalake.DeltaTable("kept").alter.add_constraint({"small": "n < 9"})
        for columns, message in [
            ({"n": [9], "k": ["b"]}, "failed validation"),
            ({"n": [2], "k": [""]}, "empty text"),
        ]:
            with pytest.raises(pf.DataError, match=message):
                LARGE.run(pa.table(columns), "kept", delta_mode=mode)
        LARGE.run(pa.table({"n": [2], "k": ["b"]}), "kept", delta_mode=mode)
        assert numbers(LARGE.apply("kept", where="k = 'b'")) == [2]
        assert deltalake.DeltaTable("kept").metadata().partition_columns == ["k"]

    @pytest.mark.parametrize(
        ("source", "output", "options", "message"),
        [
            ("t", "t", {"delta_mode": "overwrite"}, "is the input"),
            ("t", "t/inner", {"output_format": "delta"}, "inside the input"),
            ("in", "t/inner", {"output_format": "delta"}, "Delta table"),
            ("in", "in/new", {"output_format": "delta"}, "inside the input"),
            ("t", "in", {"output_format": "delta"}, "not a Delta table"),
            ("in", "-", {"output_format": "delta"}, "standard output"),
            ("in", "out/", {"delta_mode": "append"}, "only for"),
            ("in", "t", {"delta_mode": "append", "gone": "delete", "resume": True}, "--gone"),
            ("in", "t", {"delta_mode": "append", "rejected": "out/", "resume": True}, "--resume"),
            ("in", "t", {"delta_mode": "append"}, 'no column "n"'),
        ],
    )
    def test_mistakes(self, source, output, options, message):
        land("a", 2)
        write("t", {"n" if source == "t" else "other": [2]})
        before = tree()
        with pytest.raises(pf.PolarfilterError, match=message):
            LARGE.run(source, output, **options)
        assert tree() == before

    @pytest.mark.parametrize("name", ["a b/ü", "100%", "a%20b", "a#b?"])
    def test_odd_names(self, name):
        land("a", 1, 2)
        LARGE.run("in", name, output_format="delta")
        assert numbers(LARGE.apply(name)) == [2]
        assert len(os.listdir()) == 2

    def test_in_s3(self, bucket):
        for name, values in {"a": (1, 2), "b": (0, 3)}.items():
            land(name, *values)
            LARGE.run("in", bucket / "a b", bucket / "r", output_format="delta", delta_mode="append", resume=True)
        assert numbers(LARGE.apply(bucket / "a b")) == [2, 3]
        assert numbers(LARGE.split(bucket / "r", reason_column="again")[1]) == [0, 1]
