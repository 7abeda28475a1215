"""Delimited text that is not standard CSV."""

import gzip
import random
from pathlib import Path

import polars as pl
import pytest
from tables import EVERYTHING, LARGE, filtered

import polarfilter as pf
from polarfilter.files import text
from polarfilter.files.read import csv_text
from polarfilter.kernels import loader

pytestmark = pytest.mark.usefixtures("here")
ESCAPED, COMMENTED, NAMED = {"escape": "\\"}, {"comment": "#"}, {"columns": ["a", "b"]}


@pytest.fixture(autouse=True, params=["small", "large", "kernel"])
def either_parser(request, monkeypatch):
    if request.param != "small":
        monkeypatch.setattr(csv_text, "_WORTH_COUNTING", 0)
    with loader.forcing(request.param == "kernel"):
        yield


def cells(content, name="in.csv", **options):
    Path(name).write_bytes(content.encode())
    frame = EVERYTHING.apply(name, **options).collect()
    assert frame.columns == ["a", "b"]
    return [cell for row in frame.cast(pl.String).rows() for cell in row]


@pytest.mark.parametrize(
    ("content", "expected", "options"),
    [
        ('a\tb\nx\t"so\ny\tz\nw\tend"\n', ["x", '"so', "y", "z", "w", 'end"'], {}),
        ('a\tb\n"so\tend"\n"q"\t"r" s\n', ['"so', 'end"', "q", '"r" s'], {}),
        ('a\tb\n\t"\n', [None, '"'], {}),
        ('a\tb\nx\t"one\ntwo"\n"t\tu"\t"open', ["x", "one\ntwo", "t\tu", '"open'], {}),
        ("x,y\nz,w", ["x", "y", "z", "w"], NAMED),
        ("x;y, z\r\nv;w", ["x", "y, z", "v", "w"], NAMED),
        ("A, B\nx, y\n", ["x", "y"], NAMED),
        ("p,q\nx,y\n", ["x", "y"], NAMED | {"skip_rows": 1}),
        ("#a,b\nx,y,\n", ["x", "y"], NAMED | COMMENTED),
        ('# "so, on\na,b\n#,"\nx,"y\n# z"\nw,#\n#', ["x", "y\n# z", "w", "#"], COMMENTED),
        ("a,b\r//c\rx,/\r", ["x", "/"], {"comment": "//"}),
        ('a,b\n"\\"x\\", y","z\\\\"\n', ['"x", y', "z\\"], ESCAPED),
        ('a,b\nx\\,y,C:\\temp\none\\\ntwo,"""q"\n', ["x,y", "C:\\temp", "one\ntwo", '"q'], ESCAPED),
        ("a,b\nx,\\N\n", ["x", None], ESCAPED | {"null_values": ["\\N"]}),
        ('a,b\n"C:\\",y\n', ["C:\\", "y"], {}),
        ("a,b\nx,y\n\n(1 row affected)\n\nCompletion time: noon\n", ["x", "y"], {}),
        ("Orders\n\na;b\nx;y\nTotal rows: 1", ["x", "y"], {}),
        ("a,b\nx,y\n\nSource: census\n", ["x", "y"], {}),
        ('a,b\nx,"y"\x1a', ["x", "y"], {}),
        ("a,b\r\nx,y\r\n\x1a\r\n", ["x", "y"], {}),
        ("a;b\r\nx;y;\r\nz;;", ["x", "y", "z", None], {}),
        ("a,b,\nx,y\n", ["x", "y"], {}),
        ("a  ,b  \n---,---\nx  ,  y\n   ,z z\n", ["x", "y", None, "z z"], {}),
        ('a     ,b\n" x"  ,"y, "  \n', [" x", "y, "], {}),
        ("a | b\nlong | y\n", ["long", "y"], {}),
        ("a,    b\nlong, y\n", ["long", "y"], {}),
        ("a,b\nx   ,y\nlong,z\n", ["x", "y", "long", "z"], {}),
        ("a,b\r\nx,red  \r\nlong,green\r\n", ["x", "red", "long", "green"], {}),
        ('a\tb\n"so\tend"\n', ['"so', 'end"'], {}),
        ("a,b\nx,  y\nz,w \n", ["x", "  y", "z", "w "], {}),
        ("a,b\nx ,y\nlong,z\n", ["x ", "y", "long", "z"], {}),
    ],
)
def test_cells(content, expected, options):
    assert cells(content, **options) == expected
    EVERYTHING.run("in.csv", "kept.csv", **options)
    assert cells(Path("kept.csv").read_bytes().decode(), **options | {"skip_rows": None}) == expected


@pytest.mark.parametrize(
    ("content", "kept", "rejected", "options"),
    [
        ("id,amount\n1,12,\n2,3,\n", "id,amount\n1,12,\n", "id,amount,_rejected_by\n2,3,large\n", {}),
        ("id,amount,\n1,12\n2,3\n", "id,amount,\n1,12\n", "id,amount,_rejected_by\n2,3,large\n", {}),
        ("id,AMOUNT\n1,12\n2,3\n(2 rows)\n", "id,AMOUNT\n1,12\n", "id,AMOUNT,_rejected_by\n2,3,large\n", {}),
        ("1;12\r\n2;3", "n;amount\r\n1;12\r\n", "n;amount;_rejected_by\r\n2;3;large\r\n", {"columns": "n,amount"}),
        ("amount,n\n12,1\n3,2\n", "amount,n\n12,1\n", "amount,n,_rejected_by\n3,2,large\n", {"columns": "n,amount"}),
    ],
)
def test_records_keep_their_bytes(content, kept, rejected, options):
    assert filtered(content, **options) == kept.encode()
    assert Path("rejected.csv").read_bytes() == rejected.encode()


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        ("id,amount\n1,12\nAnn Le", "in.csv:3: this line has 1 cell.*--malformed", {}),
        ("id,amount\n1,12\n\nby a, b, c\n", "in.csv:4: this line has 3 cells", {}),
        ("id,amount\n1,12\n(1 row)\n2,13\n", "in.csv:3: this line has 1 cell", {}),
        ("id,amount\n1,12\n# note\n2,13\n", "in.csv:3: .*--comment '#'", {}),
        ("id,amount\n1,12,\n2,13\n", "in.csv:2: this line has 3 cells", {}),
        ("id,amount\na\\,b,12\n", "in.csv:2: .*--escape", {}),
        ('id,amount\n"a\\"",12\n', "in.csv:2: .*--escape", {}),
        ("1,12,x\n", "in.csv:1: this line has 3 cells and --columns names 2", {"columns": "id,amount"}),
        ("1;1,5\n", "--separator", {"columns": "id,amount"}),
        ("1,12\n", "in.csv: if the file has no header.*--columns", {}),
        ("id,amount\n", "a name of its own", {"columns": "a,A"}),
        ("id,amount\n", "one ASCII character", {"escape": '"'}),
    ],
)
def test_errors(content, message, options):
    with pytest.raises(pf.PolarfilterError, match=message):
        filtered(content, **options)


def test_the_summary_names_a_footer():
    Path("in.csv").write_text("amount\n12\n(1 row)\n")
    for report in (LARGE.run("in.csv"), LARGE.report("in.csv")):
        assert (report.rows, report.footers) == (1, {"in.csv": ["(1 row)"]})
        assert 'passed over 1 footer line: "(1 row)"' in str(report)


def test_a_column_in_another_case_keeps_its_name():
    Path("in.csv").write_text("ID,AMOUNT\n1,12\n2,3\n3,9\n")
    rules = pf.Filter(pf.keep(pf.field("amount").range(">5")), pf.keep(pf.sql("amount > 10 AND id < 9")))
    assert rules.apply("in.csv").collect().to_dicts() == [{"ID": 1, "AMOUNT": 12}]
    assert rules.why("in.csv").height == 3


def test_parts_in_different_layouts_make_one_table():
    Path("a.csv").write_text("id,amount\n1,12,\n")
    Path("b.csv").write_text("id,amount\n2,13\n")
    LARGE.run(["a.csv", "b.csv"], "kept.csv")
    assert Path("kept.csv").read_text() == "id,amount\n1,12\n2,13\n"


def test_a_list_takes_the_same_options():
    Path("list.csv").write_text('# hosts\n1,"a\\"b"\n2,c\n')
    entries = {"file": "list.csv", "columns": ["id", "host"], "column": "host", "comment": "#", "escape": "\\"}
    rules = pf.load({"rules": [{"drop": {"field": "value", "equals": entries}}]})
    assert rules.apply(['a"b', "c", "d"]) == ["d"]


@pytest.mark.parametrize("seed", range(12))
def test_blocks_may_end_anywhere(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(text, "BLOCK_BYTES", rng.randint(60, 200))
    name, options, written = rng.choice(
        [
            ("in.tsv.gz", {}, {'"so': '"so', 'x"': 'x"', '"q" r': '"q" r', '"q"': "q", "w": "w"}),
            ("in.csv.gz", ESCAPED | COMMENTED, {'"\\"\n#"': '"\n#', "x\\,\\\\": "x,\\", '5"': '5"', "w": "w"}),
        ]
    )
    separator, comment = (",", '#,"\n') if options else ("\t", "")
    rows = [rng.choices(list(written), k=2) for _ in range(80)]
    lines = [separator.join(row) + "\n" + comment * rng.randrange(2) for row in [["a", "b"], *rows]]
    Path(name).write_bytes(gzip.compress("".join([*lines, "\n(80 rows)\n\x1a"]).encode()))
    EVERYTHING.run(name, "kept.parquet", **options)
    assert pl.read_parquet("kept.parquet").rows() == [tuple(map(written.get, row)) for row in rows]
