"""Files as they really come: each format read, and written back unchanged."""

import csv
import gzip
import io
import json
import random
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import polarfilter as pf
from polarfilter.files import text

pytestmark = pytest.mark.usefixtures("here")

EVERYTHING = pf.Filter()
LARGE = pf.Filter(pf.keep(pf.field("amount").range(">10"), name="large"))
FRAME = pl.DataFrame(
    {"id": [1, 2, 3], "name": ['a, "b"\nc', "", None], "amount": [12.5, 3.0, 40.0], "ok": [True, False, None]}
)
WRITERS = {
    "parquet": "write_parquet",
    "arrow": "write_ipc",
    "csv": "write_csv",
    "jsonl": "write_ndjson",
    "json": "write_json",
}
READERS = {
    "parquet": pl.read_parquet,
    "arrow": pl.read_ipc,
    "csv": pl.read_csv,
    "jsonl": pl.read_ndjson,
    "json": pl.read_json,
}
READERS |= {"tsv": lambda path: pl.read_csv(path, separator="\t"), "csv.gz": pl.read_csv, "jsonl.zst": pl.read_ndjson}
SHARED = sorted((Path(__file__).parents[2] / "shared/data/parquet-testing").glob("*.parquet"))


def filtered(content, rules=LARGE, name="in.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    suffix = Path(name).suffix
    rules.run(name, f"kept{suffix}", f"rejected{suffix}", **options)
    return Path(f"kept{suffix}").read_bytes()


@pytest.mark.parametrize("target", READERS)
@pytest.mark.parametrize("source", READERS)
def test_any_pairing_of_formats(source, target):
    FRAME.write_parquet("start.parquet")
    if source in WRITERS:
        getattr(FRAME, WRITERS[source])(f"in.{source}")
    else:
        EVERYTHING.run("start.parquet", f"in.{source}")
    LARGE.run(f"in.{source}", f"kept.{target}", f"rejected.{target}")
    assert READERS[target](f"kept.{target}").to_dicts() == FRAME[[0, 2]].to_dicts()
    assert READERS[target](f"rejected.{target}").to_dicts() == [FRAME.row(1, named=True) | {"_rejected_by": "large"}]


@pytest.mark.parametrize("target", ["parquet", "arrow", "csv"])
@pytest.mark.parametrize("source", ["parquet", "arrow", "csv"])
@pytest.mark.parametrize("rows", [FRAME.clear(), FRAME[1]], ids=["none in", "none kept"])
def test_an_empty_output_has_its_columns(rows, source, target):
    getattr(rows, WRITERS[source])(f"in.{source}")
    LARGE.run(f"in.{source}", f"kept.{target}")
    kept = READERS[target](f"kept.{target}")
    assert (kept.columns, kept.height) == (FRAME.columns, 0)


def test_cells_are_never_rewritten():
    content = 'zip,price,big,a,b\r\n00501,1.50,1e3,"",\r\n"10001",2,3,5" pipe,"x\r\ny"\r\n00599,,,,'
    assert filtered(content, EVERYTHING) == content.encode()
    assert (
        filtered(content, pf.Filter(pf.drop(pf.field("zip").starts_with("005"), name="z")))
        == b'zip,price,big,a,b\r\n"10001",2,3,5" pipe,"x\r\ny"\r\n'
    )
    assert (
        Path("rejected.csv").read_bytes()
        == b'zip,price,big,a,b,_rejected_by\r\n00501,1.50,1e3,"",,z\r\n00599,,,,,z\r\n'
    )
    EVERYTHING.run("in.csv", "out.parquet")
    assert pl.read_parquet("out.parquet").rows()[:2] == [
        ("00501", 1.5, 1000.0, "", None),
        ("10001", 2.0, 3.0, '5" pipe', "x\r\ny"),
    ]


def test_types_fit_the_whole_file(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 4096)
    last = "1.5,x,12345678901234567890,0.12345678901234567891,+1555,2024-02-30,2024-03-01,2024-03-01T10:00:00Z\n"
    Path("in.csv").write_text("a,b,c,d,e,f,g,h\n" + "1,1,1,1,1,2024-01-01,,\n" * 5000 + last)
    EVERYTHING.run("in.csv", "out.parquet")
    assert pl.read_parquet("out.parquet").row(-1) == (
        1.5,
        *last.split(",")[1:6],
        date(2024, 3, 1),
        datetime(2024, 3, 1, 10, tzinfo=UTC),
    )


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        (pf.field("a").equals(5), "5.0 5 05"),
        (pf.field("a").equals("5"), "5"),
        (pf.field("a").equals(True), "TRUE"),
        (pf.field("a").is_null(), ""),
        (pf.sql("b < c"), "5.0 5"),
        (pf.sql("a > 4.5"), "5.0 5 05"),
    ],
)
def test_a_cell_has_no_type(condition, kept):
    lines = (
        filtered("a,b,c\n5.0,9,10\n5,9,10\n05,10,9\nTRUE,10,9\n,10,9\n", pf.Filter(pf.keep(condition)))
        .decode()
        .splitlines()
    )
    assert [line.split(",")[0] for line in lines[1:]] == kept.split(" ")


@pytest.mark.parametrize(
    ("content", "kept", "options"),
    [
        ("\ufeffid,amount\r\n1,12.5\r\n2,3\r\n", "\ufeffid,amount\r\n1,12.5\r\n", {}),
        ("id,amount\r1,12.5\r2,3\r", "id,amount\r1,12.5\r", {}),
        ("id;amount\n1;12,5\n2;3,25\n3;1.234\n4;9,999\n", "id;amount\n1;12,5\n3;1.234\n", {}),
        ('id,amount\n1,"1,234.50"\n2,"1,234"\n3,1.234\n', 'id,amount\n1,"1,234.50"\n2,"1,234"\n', {}),
        ("id;amount\n1;1,234\n2;11\n", "id;amount\n2;11\n", {"decimal_comma": True}),
        ("id;amount\n1;1,234\n2;1\n", "id;amount\n1;1,234\n", {"decimal_comma": False}),
        ("id;amount\n1;1.234\n2;3\n", "id;amount\n1;1.234\n", {"decimal_comma": True}),
        ("id;amount\n1;1.234\n2;12.5\n", "id;amount\n2;12.5\n", {}),
        ("id\tamount\n1\t12.5\n2\t3\n", "id\tamount\n1\t12.5\n", {}),
        ("\n\nid,amount\n\n1,12.5\n  \n2,3\n\n", "id,amount\n1,12.5\n", {}),
        ("Orders, March\n,,\nid,x,amount\n1,a,12.5\n2,b,3\n", "id,x,amount\n1,a,12.5\n", {}),
        ("sep=;\nid;amount\n1;12\n2;3\n", "id;amount\n1;12\n", {}),
        ("a,b\nid,amount\n1,12\n2,3\n", "id,amount\n1,12\n", {"skip_rows": 1}),
        ("id , amount \n1, 12.5 \n2, 3\n", "id , amount \n1, 12.5 \n", {}),
        ("id,amount,,\n1,12,,\n2,3,,\n", "id,amount,,\n1,12,,\n", {}),
        ("# by a, b, c\n# more\nid,amount\n1,12\n2,3\n", "id,amount\n1,12\n", {}),
        ('id, amount\n"1, a", "12"\n2, "3"\n', 'id, amount\n"1, a", "12"\n', {}),
        ("amount\n12\n\n3\n", "amount\n12\n", {}),
        ("id:amount\n1:12\n2:3\n", "id:amount\n1:12\n", {"separator": ":"}),
        ("né,amount\né,12\nx,3\n", "né,amount\né,12\n", {"encoding": "cp1252"}),
        ("né\tamount\r\né\t12\r\nx\t3\r\n", "né\tamount\r\né\t12\r\n", {"encoding": "utf-16"}),
    ],
)
def test_csv_as_people_save_it(content, kept, options):
    encoding = options.get("encoding", "utf-8")
    assert filtered(content.encode(encoding), name="IN.CSV", **options) == kept.encode(encoding)


def test_the_summary_names_the_title_and_unreadable_values():
    Path("in.csv").write_text("Orders\nid,amount\n1,n/a\n2,NA\n3,12\n")
    report = LARGE.run("in.csv", null_values=["NA"])
    assert report.rules[0].unreadable == 1
    assert 'passed over 1 title line: "Orders"' in str(report)
    assert 'such as "n/a"' in str(report)


def test_a_data_row_is_never_taken_for_the_header():
    assert (
        filtered("id,kind\n1,amount\n2,x\n", pf.Filter(pf.drop(pf.field("amount").equals(1))), missing="null")
        == b"id,kind\n1,amount\n2,x\n"
    )


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["03/04/2024", "25/03/2024"], {}),
        (["04/03/2024", "03/25/2024"], {}),
        (["3 April 2024", "25.03.2024"], {}),
        (["03/04/24", "04/03/24"], {"date_format": "%d/%m/%y"}),
    ],
)
def test_spellings_of_dates(cells, options):
    april = pf.Filter(pf.keep(pf.field("day").between("2024-04-01", "2024-04-30")))
    assert filtered("day\n" + "\n".join(cells), april, **options).decode().splitlines() == ["day", cells[0]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.csv", "id,amount\n1,12\n\n2\n", "in.csv:4: this line has 1 cell and"),
        ("in.csv", 'id,amount\n"a\nb",12\n2,3,4\n', "in.csv:4: this line has 3 cells"),
        ("in.csv", 'id,amount\n1,"12\n2,3\n', "in.csv:2: a quote opens here"),
        ("in.csv", 'id,amount\n"1,12\n"2",3\n', "in.csv:2: text follows a closing quote"),
        ("in.csv", 'id,amount\n1,"1,234"\n', "--decimal-comma"),
        ("in.csv", "id;amount\n1;1.234\n2;15\n", '"1.234" in "amount" is ambiguous.*--decimal-comma'),
        ("in.csv", "id,amount,amount\n1,2,3\n", "two columns"),
        ("in.csv", "id,amount\n1,12\né,3\n".encode("cp1252"), "in.csv:3: the text is not UTF-8.*--encoding"),
        ("in.csv", "id,amount\n".encode("utf-16"), "--encoding"),
        ("in.jsonl", '{"amount": 1}\n\n{"amount": \n', "in.jsonl:3: invalid JSON"),
        ("in.jsonl", '{"amount": 1}\n' * 999 + "null\n", "in.jsonl:1000: a record must be a JSON object"),
        ("in.jsonl", '{"amount": 1}\n' * 999 + "{}{}\n", "in.jsonl:1000: invalid JSON"),
        ("in.json", '[{"amount": 1},\n{"amount": 2}', "in.json:2: invalid JSON"),
        ("in.csv", "id,amount\n1,12\r2,3\n", "in.csv:2: this line ends differently"),
        ("in.json", '{\n  "amount": 1\n}', "in.json:1: .*one to a line"),
        ("in.jsonl", '{"amount": 1}\n'.encode("utf-16-le"), "--encoding"),
        ("in.parquet", "not Parquet", "in.parquet: "),
    ],
)
def test_bad_files_name_the_cause_and_the_place(name, content, message, here):
    with pytest.raises(pf.DataError, match=message):
        filtered(content, name=name)
    assert [path.name for path in here.iterdir()] == [name]


def test_an_ambiguous_date_names_the_option():
    with pytest.raises(pf.DataError, match=r'row 1 .*"03/04/2024".*--date-format'):
        filtered("day\n2024-01-01\n03/04/2024\n", pf.Filter(pf.keep(pf.field("day").between("2024-04-01", None))))


def random_records(rng, end):
    """Three cells to a record. Only some seeds put a quote or a CR where Polars' parser cannot be trusted."""
    alphabet, always_quote = rng.choice(['ab,"\n é', 'x^,"\r\n\ufeff', "ab "]), rng.random() < 0.6

    def cell():
        content = "".join(rng.choices(alphabet, k=rng.randrange(6)))
        needs_quotes = content.startswith('"') or set(',\r\n"' if always_quote else ",\r\n") & set(content)
        return '"' + content.replace('"', '""') + '"' if needs_quotes or rng.random() < 0.3 else content

    return [f"{cell()},{rng.randrange(20)},{cell()}{end}" for _ in range(60)]


@pytest.mark.parametrize("seed", range(40))
def test_records_are_cut_where_the_csv_module_cuts_them(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(text, "BLOCK_BYTES", rng.randint(20, 400))
    monkeypatch.setattr(text, "_STRETCH", 64)
    end = rng.choice(["\n", "\r\n"])
    header, records = f"a,amount,b{end}", random_records(rng, end)
    # Blocks of a compressed file end anywhere; those of a plain one, at a line end.
    name, pack = rng.choice([("in.csv", bytes), ("in.csv.gz", gzip.compress)])
    Path(name).write_bytes(pack((header + "".join(records)).encode()))
    LARGE.run(name, "kept.csv")
    kept = [record for record in records if int(next(csv.reader(io.StringIO(record, newline="")))[1]) > 10]
    assert Path("kept.csv").read_bytes().decode() == header + "".join(kept)
    cells = [[cell or "" for cell in row] for row in EVERYTHING.apply(name).select("a", "b").collect().rows()]
    assert cells == [row[::2] for row in csv.reader(io.StringIO("".join(records), newline=""))]


@pytest.mark.parametrize("seed", range(15))
def test_a_long_line_and_a_short_one_do_not_cancel_out(seed):
    rng = random.Random(seed)
    records, at = random_records(rng, "\n"), rng.randrange(35, 59)
    records[at : at + 2] = ['1,2,"3,",4\n', '",5",6\n']
    line = 2 + "".join(records[:at]).count("\n")
    with pytest.raises(pf.DataError, match=f"in.csv:{line}: this line has 4 cells"):
        filtered("a,amount,b\n" + "".join(records))


@pytest.mark.parametrize("seed", range(10))
def test_json_arrays_are_cut_at_any_block_size(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(text, "BLOCK_BYTES", rng.randint(8, 100))
    records = [
        {"amount": rng.randrange(20), "t": ["".join(rng.choices('],{"é\n ', k=4)), {}]}
        for _ in range(rng.randrange(30))
    ]
    content = json.dumps(records, indent=rng.choice([None, 2]), ensure_ascii=False)
    assert json.loads(filtered(content, name="in.json")) == [record for record in records if record["amount"] > 10]


def test_csv_files_are_joined_by_name():
    Path("a.csv").write_text("id,amount\n1,12.50")
    Path("b.csv.gz").write_bytes(gzip.compress(b'amount;id;note\n013;2;""\n'))
    LARGE.run(["a.csv", "b.csv.gz"], "kept.csv")
    assert Path("kept.csv").read_text() == 'id,amount,note\n1,12.50,\n2,013,""\n'


def test_a_late_key_is_seen_and_kept(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 10_000)
    Path("in.jsonl").write_text('{"id": 1}\n' * 4999 + '{"id": 2.5, "amount": 11, "o": {"k": [1]}}\n')
    LARGE.run("in.jsonl", "kept.parquet")
    assert pl.read_parquet("kept.parquet").to_dicts() == [{"id": 2.5, "amount": 11, "o": {"k": [1]}}]


def test_mixed_json_is_judged_value_by_value():
    lines = [
        '{"amount":11}\r\n',
        '{ "amount" : 1.250e1, "t": "\\u00e9\\ud800" }\n',
        '{"amount": "x"}\n',
        '{"amount": [1, 20]}\n',
        "{}",
    ]
    assert filtered("".join(lines), name="in.jsonl").decode() == lines[0] + lines[1] + lines[3]
    assert Path("rejected.jsonl").read_text() == '{"amount": "x","_rejected_by":"large"}\n{"_rejected_by":"large"}\n'
    Path("in.jsonl").write_text('{"a": 1}\n{"a": "1"}\n{"a": null}\n')
    assert EVERYTHING.apply("in.jsonl").collect()["a"].to_list() == ["1", '"1"', None]


def test_large_integers_beside_floats_stay_exact():
    rules = pf.Filter(pf.keep(pf.field("a").equals(2**53 + 1)))
    content = '{"a": 0.5}\n' * 500 + '{"a": 9007199254740992}\n{"a": 9007199254740993}\n'
    assert filtered(content, rules, name="in.jsonl") == b'{"a": 9007199254740993}\n'


def test_nan_and_nested_values_in_text_formats():
    pl.DataFrame({"x": [float("nan"), -float("inf"), None], "l": [[1], None, []]}).write_parquet("in.parquet")
    EVERYTHING.run("in.parquet", "out.jsonl")
    EVERYTHING.run("in.parquet", "out.csv")
    assert Path("out.jsonl").read_text() == '{"x":NaN,"l":[1]}\n{"x":-Infinity,"l":null}\n{"x":null,"l":[]}\n'
    assert Path("out.csv").read_text() == "x,l\nNaN,[1]\n-inf,\n,[]\n"


@pytest.mark.parametrize("order", [["a.parquet", "b.parquet"], ["b.parquet", "a.parquet"]])
def test_parquet_files_are_joined_by_name(order):
    pl.DataFrame({"amount": pl.Series([11], dtype=pl.Int32)}).write_parquet("a.parquet")
    pl.DataFrame({"note": ["x", "y"], "amount": [12, 13]}).write_parquet("b.parquet")
    rules = pf.Filter(*LARGE.rules, pf.drop(pf.field("note").equals("y")))
    rules.run(order, "kept.parquet")
    for kept in (pl.read_parquet("kept.parquet"), rules.apply(order).collect()):
        assert kept.sort("amount").select("amount", "note").rows() == [(11, None), (12, "x")]
    pl.DataFrame({"amount": ["x"]}).write_parquet("c.parquet")
    with pytest.raises(pf.DataError, match=r'c\.parquet: the column "amount"'):
        rules.run([*order, "c.parquet"], "kept.parquet")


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


def test_a_workbook_with_a_title():
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet("Orders")
        for at, cells in enumerate(
            [[], ["Orders in March"], [], ["zip", " amount ", "id"], ["00501", 12.123456789012, 1], ["10001", 3, 2]]
        ):
            sheet.write_row(at, 0, cells)
        book.add_worksheet("Empty")
    report = LARGE.run("in.xlsx", "kept.parquet")
    assert pl.read_parquet("kept.parquet").rows() == [("00501", 12.123456789012, 1)]
    assert report.titles == {"in.xlsx": ["Orders in March"]}


def test_a_rule_name_is_no_formula_in_a_spreadsheet():
    filtered("amount\n1\n", pf.Filter(pf.keep(pf.field("amount").range(">10"), name="=1+1")))
    assert Path("rejected.csv").read_text() == "amount,_rejected_by\n1,'=1+1\n"


def workbook(rows):
    with xlsxwriter.Workbook("in.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for at, cells in enumerate(rows):
            sheet.write_row(at, 0, cells)
    return "in.xlsx"


@pytest.mark.parametrize(
    ("cells", "read"),
    [
        ([1, "NA"], ["1", "NA"]),
        ([5, True], ["5", "true"]),
        ([1.5e-12, "x"], ["1.5e-12", "x"]),
        ([1, 1e20], [1.0, 1e20]),
        ([date(2024, 1, 2), "null"], ["2024-01-02 00:00:00", "null"]),
        ([date(2024, 1, 2), None], [date(2024, 1, 2), None]),
        ([time(1, 2), time(3, 4)], [time(1, 2), time(3, 4)]),
        ([None, None], [None, None]),
    ],
)
def test_no_cell_of_a_workbook_is_lost(cells, read):
    path = workbook([["id", "cell"], [1, cells[0]], [], [2, cells[1]]])
    assert EVERYTHING.apply(path).collect().rows() == list(zip([1, 2], read, strict=True))


def test_null_values_and_skipped_rows_in_a_workbook():
    path = workbook([["amount"], [12], ["NA"]])
    assert LARGE.run(path).rules[0].unreadable == 1
    EVERYTHING.run(path, "kept.parquet", null_values=["NA"])
    assert pl.read_parquet("kept.parquet").rows() == [(12,), (None,)]
    with pytest.raises(pf.DataError, match="--skip-rows 9 leaves no header"):
        LARGE.run(path, skip_rows=9)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ('id, "name"\n1, Ann\n2, "Lee, \n""Bo"""\n3, \n,  x\n', ["Ann", 'Lee, \n"Bo"', None, " x"]),
        ("id,name\n1, Ann\n", [" Ann"]),
        ("id, name\n1, Ann\n2,Bo\n", [" Ann", "Bo"]),
        ("name,id\n\ufeffAnn,1\n", ["\ufeffAnn"]),
    ],
)
def test_a_space_after_every_separator_is_part_of_it(content, names):
    assert filtered(content, EVERYTHING) == content.encode()
    assert EVERYTHING.apply("in.csv").collect()["name"].to_list() == names


def test_a_typographic_minus():
    cell = "\N{MINUS SIGN}1,5"
    assert (
        filtered(f"a;b\n{cell};x\n2;y\n", pf.Filter(pf.keep(pf.field("a").equals(-1.5)))).decode() == f"a;b\n{cell};x\n"
    )


@pytest.mark.parametrize(
    ("sql", "rejected", "kept"),
    [
        ("a >= '2024-03-01'", "31.01.2024", "04.03.2024"),
        ("a >= DATE '2024-03-01'", "31/01/2024", "04/03/2024"),
        ("a >= '2024-03-01'", "2024-03-01T00:30:00+02:00", "2024-03-04T00:00:00+02:00"),
        ("a LIKE '04.%'", "31.01.2024", "04.03.2024"),
        ("a > b", "9", "1 234"),
        ("a > 10", "+9 ", "30 "),
        ("a = '007'", "07", "007"),
    ],
)
def test_sql_reads_cells_as_people_spell_them(sql, rejected, kept):
    assert filtered(f"a;b\n{rejected};10\n{kept};10\n", pf.Filter(pf.keep(pf.sql(sql)))).decode() == f"a;b\n{kept};10\n"


@pytest.mark.parametrize(("cell", "option"), [("1,234", "--decimal-comma"), ("03/04/2024", "--date-format")])
def test_sql_refuses_ambiguous_cells(cell, option):
    with pytest.raises(pf.DataError, match=f'in.csv: "{cell}" in "a" is ambiguous.*{option}'):
        filtered(f"a;b\n{cell};1\n", pf.Filter(pf.keep(pf.sql("a > b"))))


def test_a_date_format_needs_directives():
    with pytest.raises(pf.RuleError, match="%d/%m/%Y"):
        filtered("amount\n1\n", date_format="DD/MM/YYYY")


@pytest.mark.parametrize("name", ["", "*", "^a$"])
@pytest.mark.parametrize("source", ["parquet", "jsonl"])
def test_odd_column_names_survive_conversion(source, name):
    frame = pl.DataFrame({"amount": [12, 1], name: [1.5, 2.5]})
    getattr(frame, WRITERS[source])(f"in.{source}")
    for steps in ([f"in.{source}", "kept.parquet"], [f"in.{source}", "between.csv", "kept.parquet"])[: 1 + bool(name)]:
        for start, end in pairwise(steps):
            LARGE.run(start, end)
        assert pq.read_table("kept.parquet").to_pylist() == [{"amount": 12, name: 1.5}]


def test_csv_cells_give_way_to_the_types_of_other_files():
    Path("a.csv").write_text("amount,day,count\n11,2024-01-01,\n")
    Path("b.jsonl").write_text('{"amount": 12, "day": "2024-01-02", "count": 3}\n')
    LARGE.run(["a.csv", "b.jsonl"], "kept.parquet")
    assert pl.read_parquet("kept.parquet").rows() == [(11, "2024-01-01", None), (12, "2024-01-02", 3)]


def test_joining_never_rounds_an_integer():
    pl.DataFrame({"amount": [2**53 + 1]}).write_parquet("a.parquet")
    pl.DataFrame({"amount": [12.5]}).write_parquet("b.parquet")
    with pytest.raises(pf.DataError, match=r"a\.parquet: a value does not fit"):
        LARGE.apply(["a.parquet", "b.parquet"]).collect()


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


def test_a_nested_nan_is_not_turned_into_null():
    pl.DataFrame({"scores": [[{"x": float("nan")}]]}).write_parquet("in.parquet")
    with pytest.raises(pf.DataError, match=r'in\.parquet: the column "scores" holds a nested NaN'):
        EVERYTHING.run("in.parquet", "out.jsonl")


def test_an_array_in_a_json_lines_file():
    assert filtered('[{"amount": 11},\n {"amount": 1}]', name="in.jsonl") == b'{"amount": 11}\n'


def stored(name, values, dtype=None):
    pq.write_table(pa.table({"x": pa.array(values, dtype)}), name)
    return name


@pytest.mark.parametrize("output", ["kept.parquet", "kept.arrow"])
def test_enums_with_other_categories_are_joined_whole(output):
    for name, values in (("a", ["x", "y"]), ("b", ["z", "x"])):
        pl.DataFrame({"e": pl.Series(values, dtype=pl.Enum(values))}).write_parquet(f"{name}.parquet")
    EVERYTHING.run("?.parquet", output)
    written = (pl.read_ipc if output.endswith("arrow") else pl.read_parquet)(output)
    assert written["e"].to_list() == EVERYTHING.apply("?.parquet").collect()["e"].to_list() == ["x", "y", "z", "x"]


def test_a_decimal_too_wide_for_polars_keeps_its_digits():
    digits = ["12345678901234567890.123456789", "100", "0", "-1.5", "1E-30"]
    stored("in.parquet", list(map(Decimal, digits)), pa.decimal256(76, 38))
    EVERYTHING.run("in.parquet", "kept.csv")
    assert Path("kept.csv").read_text().split() == ["x", *digits]
    assert pf.Filter(pf.keep(pf.field("x").range("<1"))).apply("in.parquet").collect()["x"].to_list() == digits[2:]


def test_decimals_join_integers_but_not_floats():
    decimals = stored("a.parquet", [Decimal("1.5")])
    EVERYTHING.run([decimals, stored("b.parquet", [2**63 - 1])], "kept.parquet")
    assert pl.read_parquet("kept.parquet")["x"].to_list() == [Decimal("1.5"), 2**63 - 1]
    with pytest.raises(pf.DataError, match=r'c\.parquet: the column "x" is double here'):
        EVERYTHING.run([decimals, stored("c.parquet", [0.5])], "kept.parquet")


@pytest.mark.parametrize(
    ("files", "entry"),
    [
        ([([uuid.UUID(int=7).bytes], pa.uuid())], str(uuid.UUID(int=7))),
        ([([0.1], pa.float32()), ([0.1], pa.float64())], 0.1),
        ([([date(2024, 3, 1)], pa.date64())], "2024-03-01"),
    ],
)
def test_a_path_is_judged_as_a_run_judges_it(files, entry):
    paths = [stored(f"{at}.parquet", *file) for at, file in enumerate(files)]
    rules = pf.Filter(pf.keep(pf.field("x").equals(entry)))
    assert rules.run(paths, "kept.parquet").kept == rules.apply(paths).collect().height == len(files)


def test_a_stray_separator_in_one_column_makes_no_title():
    Path("in.csv").write_text("Name\nAnn\nBob, Jr.\nCy, Sr.\n")
    with pytest.raises(pf.DataError, match=r"in\.csv:3: this line has 2 cells"):
        EVERYTHING.run("in.csv")
    with pytest.raises(pf.DataError, match="leaves no header"):
        EVERYTHING.run("in.csv", skip_rows=9)


def test_an_entry_that_is_no_number_is_refused_with_its_line():
    Path("ids.txt").write_text("1\n2.5\n2x\n")
    rules = pf.Filter(pf.drop(pf.field("id").equals({"file": "ids.txt"})))
    with pytest.raises(pf.RuleError, match=r'ids\.txt:3: "2x" is not a number'):
        rules.apply(FRAME)


@pytest.mark.parametrize("sql", ["day < current_date", "at > day + interval '1 hour'"])
def test_sql_reads_dates_in_json_as_in_csv(sql):
    Path("in.jsonl").write_text('{"day": "2024-03-01", "at": "2024-03-01T10:00:00"}\n')
    Path("in.csv").write_text("day,at\n2024-03-01,2024-03-01T10:00:00\n")
    assert [pf.Filter(pf.keep(pf.sql(sql))).run(name).kept for name in ("in.jsonl", "in.csv")] == [1, 1]


def test_sql_is_false_on_the_json_values_that_it_does_not_fit():
    assert pf.Filter(pf.keep(pf.sql("a like 'x%'"))).apply([{"a": "x1"}, {"a": True}]) == [{"a": "x1"}]


def test_a_mistyped_where_is_refused_on_json_too():
    Path("in.jsonl").write_text('{"n": 1}\n')
    assert EVERYTHING.run("in.jsonl", where="n = 2").rows == 0
    with pytest.raises(pf.RuleError, match='"m" occurs in no record'):
        EVERYTHING.run("in.jsonl", "kept.jsonl", where="m = 1")
    assert not Path("kept.jsonl").exists()
