"""CSV as people save it."""

import csv
import gzip
import io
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


@pytest.fixture(autouse=True, params=["small", "large", "kernel"])
def either_parser(request, monkeypatch):
    """Run each test as on a small file, on one whose cells are found, and on one that pays for kernels."""
    if request.param != "small":
        monkeypatch.setattr(csv_text, "_WORTH_COUNTING", 0)
    with loader.forcing(request.param == "kernel"):
        yield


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


def test_a_stray_separator_in_one_column_makes_no_title():
    Path("in.csv").write_text("Name\nAnn\nBob, Jr.\nCy, Sr.\n")
    with pytest.raises(pf.DataError, match=r"in\.csv:3: this line has 2 cells"):
        EVERYTHING.run("in.csv")
    with pytest.raises(pf.DataError, match="leaves no header"):
        EVERYTHING.run("in.csv", skip_rows=9)


def test_any_character_can_be_the_separator():
    assert filtered("id0amount\n1012\n203\n", separator="0") == b"id0amount\n1012\n"


def test_an_empty_last_cell_without_a_line_end_is_null():
    Path("in.csv").write_text('a,b\n"x",y\n"x",')
    assert EVERYTHING.apply("in.csv").collect()["b"].to_list() == ["y", None]
