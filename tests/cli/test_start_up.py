import subprocess
import sys
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import polarfilter as pf
from polarfilter.files import arrow

HEAVY = {"boto3", "jinja2", "numba", "pandas", "phonenumbers", "pyarrow.fs", "rapidfuzz", "regex", "rich", "sqlglot"}
UNUSED = {
    "polars.sql",
    "polarfilter.conditions.likeness.fuzzy",
    "polarfilter.conditions.list_file",
    "polarfilter.conditions.valid",
    "polarfilter.run.mirror",
}
RULES = "rules:\n  - keep: {field: n, range: '>1'}\n  - drop: {field: text, starts_with: z}\n"
ROWS = pl.DataFrame({"n": [1, 2, 3], "text": ["x", "y", "z"]})


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def imported(*arguments):
    lines = python("-X", "importtime", "-m", "polarfilter", *arguments).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time:")}


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["run", "--help"]])
def test_help_does_not_import_polars(arguments):
    assert imported(*arguments) & {"argparse", "polars", "pydantic"} <= {"argparse"}


@pytest.mark.parametrize(
    ("format", "unused"), [("parquet", "pyarrow.compute"), ("csv", "pyarrow.parquet"), ("csv", "pyarrow.compute")]
)
def test_a_small_job_imports_only_what_it_needs(here, format, unused):
    Path("rules.yaml").write_text(RULES)
    getattr(ROWS, f"write_{format}")(f"in.{format}")
    modules = imported("run", "rules.yaml", f"in.{format}", "-o", f"kept.{format}", "--rejected", f"rejected.{format}")
    assert "polars" in modules
    assert not modules & {*HEAVY, *UNUSED, unused}
    assert getattr(pl, f"read_{format}")(f"kept.{format}").equals(ROWS[1])


def test_a_delta_table_needs_no_pandas(here):
    pytest.importorskip("deltalake")
    Path("rules.yaml").write_text(RULES)
    ROWS.write_delta("in", delta_write_options={"partition_by": "text"})
    assert "pandas" not in imported("run", "rules.yaml", "in", "-o", "kept", "--output-format", "delta")


@pytest.mark.parametrize(
    "dtype",
    [
        *map(
            pa.type_for_alias, ["int8", "uint64", "float32", "bool", "string", "large_binary", "string_view", "date32"]
        ),
        *(pa.timestamp("ms", zone) for zone in (None, "UTC", "Europe/Paris")),
        pa.decimal128(20, 3),
    ],
    ids=str,
)
def test_types_read_from_the_schema_are_those_of_the_rows(dtype):
    table = pa.table({"a": pa.nulls(1, dtype)})
    assert arrow.visible_schema(table.schema, ["a"]) == arrow.frame(table, ["a"]).schema


def test_the_library_leaves_the_imports_of_its_host_alone():
    script = "import sys, polarfilter as pf; pf.Filter().apply([1]); print(sys.get_lazy_imports(), sys.get_lazy_imports_filter())"  # noqa: E501
    assert python("-c", script).stdout.split() == ["normal", "None"]
    assert python("-X", "lazy_imports=all", "-c", script).stdout.split() == ["all", "None"]


@pytest.mark.parametrize(
    "call",
    [
        ["-m", "polarfilter", "run", "rules.yaml", "in.csv", "-o", "kept.parquet"],
        ["-c", "import polarfilter; polarfilter.load('rules.yaml').run('in.csv', 'kept.parquet')"],
    ],
)
def test_every_import_may_be_lazy(here, call):
    text = pf.field("text")
    refused = text.valid("phone") | text.fuzzy("xxxx", 0.9) | text.sounds_like("Smith") | text.regex("(?=z)z")
    pf.Filter(pf.keep(pf.sql("n > 1")), pf.drop(refused | text.in_network("10.0.0.0/8"))).save("rules.yaml")
    ROWS.write_csv("in.csv")
    python("-X", "lazy_imports=all", *call)
    assert pl.read_parquet("kept.parquet").equals(ROWS[1])


def test_other_libraries_work_beside_the_lazy_ones(here, bucket):
    Path("rules.yaml").write_text(RULES)
    with xlsxwriter.Workbook("in.xlsx") as book:
        ROWS.write_excel(book)
    python("-m", "polarfilter", "run", "rules.yaml", "in.xlsx", "-o", bucket / "a.parquet", "--report", "report.html")
    python("-m", "polarfilter", "run", "rules.yaml", bucket / "a.parquet", "-o", "kept.jsonl", "--progress")
    assert pl.read_ndjson("kept.jsonl").equals(ROWS[1])
    assert "starts_with" in Path("report.html").read_text()
