import subprocess
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import polarfilter as pf
from polarfilter.adapters.files import Files
from polarfilter.files.read import paged
from polarfilter.files.write.paged import paged_sources
from polarfilter.kernels import loader
from polarfilter.options import Options
from polarfilter.pages import footer, groups, thrift
from polarfilter.pages.spec import DataPageHeader, FileMetaData, PageHeader, RowGroup

pytestmark = pytest.mark.usefixtures("here")

RULES = {
    "rules": [
        {"name": "large", "keep": {"field": "n", "range": ">=30"}},
        {"name": "named", "drop": {"field": "word", "equals": "b"}},
    ]
}
TABLE = pa.table(
    {
        "n": np.arange(300) * 7 % 100,
        "word": ["a", "b", None, "é", "c"] * 60,
        "at": pa.array([datetime(2020, 1, 1 + row % 28) for row in range(300)], pa.timestamp("ms", "Asia/Tokyo")),
        "pair": [{"x": row, "y": None} if row % 9 else None for row in range(300)],
    },
    metadata={"owner": "finance"},
)


@pytest.fixture(autouse=True, params=[1, 10_000], ids=["encoded", "waiting"])
def _small_files_too(request, monkeypatch):
    monkeypatch.setattr(paged, "FEWEST_ROWS", 1)
    monkeypatch.setattr(groups, "FEW_ROWS", request.param)


def run(source, name, kernels, rules=RULES, suffix=".parquet", **options):
    with loader.forcing(kernels):
        report = pf.load(rules).run(source, f"{name}/kept{suffix}", rejected=f"{name}/rejected{suffix}", **options)
    files = sorted(Path(name).rglob("[!._]*.parquet"))
    return (report.kept, report.rejected), {file.relative_to(name): pq.ParquetFile(file) for file in files}


def assert_as_without_pages(source, by_pages=True, **options):
    counts, files = run(source, "pages", True, **options)
    expected_counts, expected_files = run(source, "decoded", False, **options)
    assert (counts, files.keys()) == (expected_counts, expected_files.keys())
    for name, file in files.items():
        assert (file.metadata.created_by == "polarfilter") == by_pages
        assert file.read().equals(expected_files[name].read())
        assert (file.schema_arrow.metadata or {}) == (expected_files[name].schema_arrow.metadata or {})
        assert pl.read_parquet(Path("pages", name)).equals(pl.read_parquet(Path("decoded", name)))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"reasons": "all", "provenance": True},
        {"where": "n < 80", "provenance": True},
        {"compression": "lz4"},
        {"compression": "uncompressed"},
        {"rules": {"rules": [{"keep": {"field": "n", "range": ">1000"}}]}},
    ],
    ids=str,
)
def test_one_file(options):
    pq.write_table(TABLE, "in.parquet", row_group_size=70)
    assert_as_without_pages("in.parquet", **options)


@pytest.mark.parametrize("suffix", [".parquet", "/"])
@pytest.mark.parametrize("rules", [RULES, {"rules": [{"keep": {"field": "day", "range": ">1"}}]}])
def test_partitions(suffix, rules):
    for day in (1, 2):
        Path(f"in/day={day}").mkdir(parents=True)
        pq.write_table(TABLE.slice(100 * day), f"in/day={day}/a.parquet", row_group_size=70)
    assert_as_without_pages("in", suffix=suffix, rules=rules, compression="gzip")


def test_int96_stays():
    pq.write_table(TABLE, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert_as_without_pages("in.parquet")
    assert pq.ParquetFile("pages/rejected.parquet").schema.column(2).physical_type == "INT96"


def test_pandas_finds_its_index():
    frame = TABLE.drop_columns("pair").to_pandas().set_index("at")
    frame.to_parquet("in.parquet")
    assert_as_without_pages("in.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("pages/kept.parquet"), frame[(frame.n >= 30) & (frame.word != "b")])


@pytest.mark.parametrize(
    "tables",
    [
        [TABLE.append_column("tags", [[["a"]] * 300])],
        [TABLE.append_column("kind", TABLE["word"].dictionary_encode())],
        [TABLE, TABLE.drop_columns("at")],
    ],
    ids=["lists", "categories", "two schemas"],
)
def test_other_files_are_decoded(tables):
    for at, table in enumerate(tables):
        pq.write_table(table, f"{at}.parquet")
    assert_as_without_pages("*.parquet", by_pages=False)


@pytest.mark.parametrize(
    ("column", "damage"), [("n", (77).to_bytes(8, "little")), ("pair.x", (298).to_bytes(8, "little"))]
)
def test_a_wrong_checksum_stops_the_run(column, damage):
    pq.write_table(TABLE, "in.parquet", compression="none", write_page_checksum=True, write_statistics=False)
    Path("in.parquet").write_bytes(Path("in.parquet").read_bytes().replace(damage, bytes(8), 1))
    with pytest.raises(pf.DataError, match=f'^in.parquet: .*column "{column}".*checksum'):
        run("in.parquet", "pages", True)
    assert not list(Path().rglob("kept*"))


@pytest.mark.parametrize("kernels", [False, True])
@pytest.mark.parametrize("rows", [0, 99])
@pytest.mark.parametrize("table", [TABLE, pa.table({"n": [[1]] * 300, "word": [["a"]] * 300})], ids=["flat", "lists"])
def test_a_row_group_that_is_said_to_be_shorter_stops_the_run(table, rows, kernels):
    pq.write_table(table, "in.parquet", row_group_size=100)
    content = Path("in.parquet").read_bytes()
    metadata, _ = thrift.decode(content, start := len(content) - footer.size(content))
    metadata[FileMetaData.ROW_GROUPS][1][RowGroup.NUM_ROWS] = rows
    Path("in.parquet").write_bytes(content[:start] + footer.encode(metadata))
    with pytest.raises(pf.DataError, match=r"^in\.parquet: the file is damaged"):
        run("in.parquet", "out", kernels)


def test_polars_gets_no_damaged_page():
    pq.write_table(pa.table({"pair": [{"x": row} for row in range(300)]}), "in.parquet", compression="none")
    content = Path("in.parquet").read_bytes()
    start = pq.read_metadata("in.parquet").row_group(0).column(0).dictionary_page_offset
    header, end = thrift.decode(content, start)
    header[PageHeader.DICTIONARY_PAGE_HEADER][DataPageHeader.NUM_VALUES] = -100
    assert len(thrift.encode(header)) == end - start
    Path("in.parquet").write_bytes(content[:start] + thrift.encode(header) + content[end:])
    with pytest.raises(pf.DataError, match=r'"pair\.x": a page\'s header is damaged'):
        run("in.parquet", "pages", True, rules={"rules": [{"keep": {"field": "pair.x", "range": ">9"}}]})


def test_a_small_job_loads_no_kernel():
    pq.write_table(pa.concat_tables([TABLE] * 200), "in.parquet")
    script = f"import sys, polarfilter as pf; pf.load({RULES}).run('in.parquet', 'out.parquet'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"numba", "polarfilter.pages.kernels"}.isdisjoint(modules)


def test_a_large_row_group_is_read_in_slices(monkeypatch):
    monkeypatch.setattr("polarfilter.files.read.parquet.BATCH_ROWS", 4)
    monkeypatch.setattr("polarfilter.pages.reader.SLICE_ROWS", 70)
    pq.write_table(TABLE, "in.parquet", max_rows_per_page=30)
    assert_as_without_pages("in.parquet", provenance=True)
    assert pf.load(RULES).report("in.parquet").kept == pf.load(RULES).report(TABLE).kept


@pytest.mark.parametrize("seed", range(6))
def test_rules_see_the_columns_that_polars_reads(seed, monkeypatch):
    monkeypatch.setattr("polarfilter.pages.reader.SLICE_ROWS", 170)
    rng = np.random.default_rng(seed)
    numbers = rng.choice(rng.integers(-(2**63), 2**63, rng.choice([3, 1000])), 400)
    texts = [f"{'é' * (number % 9)}{number}"[: number % 23] for number in numbers.tolist()]
    kinds = [pa.int8(), pa.uint16(), pa.int32(), pa.uint32(), pa.int64(), pa.uint64(), pa.float32(), pa.float64()]
    columns = [(numbers.astype(dtype.to_pandas_dtype()), dtype) for dtype in kinds]
    columns += [(texts, dtype) for dtype in (pa.string(), pa.large_string(), pa.string_view(), pa.binary())]
    columns += [(numbers % 10**12, pa.timestamp(*kind)) for kind in (["ms"], ["us", "UTC"], ["ns", "Asia/Tokyo"])]
    columns += [((numbers % 9999).astype(np.int32), pa.date32()), (numbers > 0, pa.bool_())]
    table = pa.table(
        {
            str(dtype): pa.array(values, dtype, mask=rng.random(400) < rng.choice([0, 0.3, 1]))
            for values, dtype in columns
        }
    )
    pq.write_table(table, "in.parquet", use_dictionary=bool(seed % 2), max_rows_per_page=60)
    rules = pf.Filter(*(pf.drop(pf.field(name).is_null()) for name in table.schema.names))
    files = Files.find("in.parquet", rules._rules.projection, Options())
    with loader.forcing(True):
        [source] = paged_sources(files.sources)
        assert source.scanned == ["int8", "uint16", "bool"]
        assert_frame_equal(pl.concat(load().columns for load in source.loaders(True)), pl.read_parquet("in.parquet"))
