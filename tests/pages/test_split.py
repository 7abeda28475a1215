import datetime as dt
import decimal
import io
import random
from itertools import product
from pathlib import Path

import duckdb
import fastparquet
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from polarfilter import DataError, pages
from polarfilter.kernels import compiler, loader
from polarfilter.pages import encoding, footer, groups, headers, kernels, reader, thrift
from polarfilter.pages.spec import ColumnChunk, ColumnMetaData, DataPageHeader, PageHeader, RowGroup

SHARED = sorted((Path(__file__).parents[3] / "shared/data/parquet-testing").glob("*.parquet"))
CODECS = ["zstd", "snappy", "gzip", "brotli", "lz4", "uncompressed"]
NOTHING = pa.table({})

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:fastparquet")


@pytest.fixture(autouse=True)
def _kernels(here):
    with loader.forcing(True):
        loader.ready(kernels.__name__, 1, 1)


def split(paths, mask, compression="zstd", added=NOTHING):
    """Write the rows of the mask to kept.parquet, and the others, with `added`, to rejected.parquet."""
    readers = [pages.Reader.open(str(path), str(path)) for path in paths]
    with open("kept.parquet", "wb") as kept, open("rejected.parquet", "wb") as rejected:
        writers = [
            pages.Writer(kept, readers[0], NOTHING.schema, compression),
            pages.Writer(rejected, readers[0], added.schema, compression),
        ]
        start = 0
        for rows in (rows for file in readers for rows in file.slices()):
            own = mask[start : start + len(rows)]
            gained = added.slice(start, len(rows)).filter(~own) if added.num_columns else added
            chosen, others = (np.flatnonzero(side).astype(np.int32) for side in (own, ~own))
            outputs = [pages.Output(chosen, NOTHING, compression), pages.Output(others, gained, compression)]
            for writer, part in zip(writers, pages.split(rows, outputs), strict=True):
                writer.write(part)
            start += len(rows)
        for writer in writers:
            writer.finish({})
    return {"kept.parquet": mask, "rejected.parquet": ~mask}


def random_table(rng, rows):
    def numbers(low, high, dtype=np.int64):
        pool = rng.integers(low, high, rng.choice([1, 3, 40, 700, 4 * rows]), dtype, endpoint=True)
        return np.repeat(rng.choice(pool, rows), rng.choice([1, 1, 9, 70]))[:rows]

    def nulls():
        return np.repeat(rng.random(rows) < rng.choice([0, 0, 0.02, 0.5, 1]), rng.choice([1, 1, 80]))[:rows]

    stems = ["", "a", "é日本", "https://example.org/", "z" * 130, "\0"]
    texts = [stems[n % 6] + str(n // 6) * (n % 5) for n in numbers(0, 10**6).tolist()]
    columns = {
        "flag": (numbers(0, 1) == 1, pa.bool_()),
        "small": (numbers(-128, 127), pa.int8()),
        "long": (numbers(-(2**63), 2**63 - 1), pa.int64()),
        "u32": (numbers(0, 2**32 - 1), pa.uint32()),
        "u64": (numbers(0, 2**64 - 1, np.uint64), pa.uint64()),
        "single": (numbers(-9, 9) / 4, pa.float32()),
        "double": (numbers(-(10**9), 10**9) / 7, pa.float64()),
        "text": (texts, pa.string()),
        "bytes": ([text.encode("utf-16") for text in texts], pa.binary()),
        "fixed": ([n.to_bytes(3) for n in numbers(0, 2**24 - 1).tolist()], pa.binary(3)),
        "money": ([decimal.Decimal(n).scaleb(-2) for n in numbers(-(10**9), 10**9).tolist()], pa.decimal128(20, 2)),
        "moment": (numbers(0, 10**15), pa.timestamp("us")),
    }
    arrays = {name: pa.array(values, dtype, mask=nulls()) for name, (values, dtype) in columns.items()}
    arrays["pair"] = pa.StructArray.from_arrays([arrays["long"], arrays["text"]], ["a", "b"], mask=pa.array(nulls()))
    table = pa.table(arrays)
    return table.append_column(pa.field("row", pa.int32(), nullable=False), pa.array(np.arange(rows, dtype=np.int32)))


def by_arrow(table, path, choose):
    pq.write_table(
        table,
        path,
        compression=choose([*CODECS[:-1], "none"]),
        data_page_version=choose(["1.0", "2.0"]),
        use_dictionary=choose([True, True, False]),
        dictionary_pagesize_limit=choose([None, 300]),
        row_group_size=choose([None, 700]),
        data_page_size=choose([None, 200]),
        write_batch_size=choose([None, 37]),
        use_deprecated_int96_timestamps=choose([False, True]),
        write_page_checksum=choose([False, True]),
        store_schema=False,
    )


def by_polars(table, path, choose):
    options = {"row_group_size": choose([None, 700]), "data_page_size": choose([None, 200])}
    pl.DataFrame(table).write_parquet(path, compression=choose(CODECS), **options)


def by_duckdb(table, path, choose):
    duckdb.from_arrow(table).to_parquet(path, compression=choose(["zstd", "snappy", "gzip", "uncompressed"]))


def by_fastparquet(table, path, choose):
    frame = table.select(["row", "double", "text", "moment", "flag"]).drop_null().to_pandas()
    frame.loc[::3, "double"] = None
    fastparquet.write(path, frame, compression=choose([None, "zstd", "snappy"]), row_group_offsets=700)


def assert_statistics(path):
    file = pq.ParquetFile(path)
    for at in range(file.num_row_groups):
        table = file.read_row_group(at).flatten()
        for position, values in enumerate(table.columns):
            chunk = file.metadata.row_group(at).column(position)
            if chunk.physical_type != "INT96":
                assert chunk.statistics.null_count == values.null_count
                assert {"min": chunk.statistics.min, "max": chunk.statistics.max} == pc.min_max(values).as_py()


def assert_read_alike(source, path, mask):
    table = pq.read_table(path)
    table.validate(full=True)
    assert table.equals(pq.read_table(source).cast(table.schema).filter(mask))
    assert pq.ParquetFile(path).schema.equals(pq.ParquetFile(source).schema)
    assert pl.read_parquet(path).equals(pl.read_parquet(source).filter(mask))
    assert duckdb.read_parquet(path).to_arrow_table() == duckdb.read_parquet(source).to_arrow_table().filter(mask)
    plain = [name for name in ("row", "double", "text", "flag", "long", "moment") if name in table.schema.names]
    frame = fastparquet.ParquetFile(io.BytesIO(Path(path).read_bytes())).to_pandas(plain, index=False)
    assert pa.table(frame).cast(table.select(plain).schema).equals(table.select(plain))


@pytest.mark.parametrize(
    ("write", "seed"), [*product([by_arrow], range(24)), *product([by_polars, by_duckdb, by_fastparquet], range(5))]
)
def test_every_reader_finds_the_chosen_rows(write, seed, monkeypatch):
    rng, choose = np.random.default_rng(seed), random.Random(seed).choice
    monkeypatch.setattr(groups, "FEW_ROWS", choose([1, 300, 10_000]))
    monkeypatch.setattr(encoding, "PAGE_ROWS", choose([97, 2**17]))
    write(random_table(rng, choose([1, 9, 1500, 1500, 2100])), "in.parquet", choose)
    assert pages.Reader.open("in.parquet", "in.parquet")
    rows = pq.read_metadata("in.parquet").num_rows
    mask = np.repeat(rng.random(rows) < choose([0, 0.03, 0.5, 0.5, 0.97, 1]), choose([1, 1, 200]))[:rows]
    for path, own in split(["in.parquet"], mask, choose(CODECS)).items():
        assert_read_alike("in.parquet", path, own)
        assert_statistics(path)


@pytest.mark.parametrize("source", SHARED, ids=lambda path: path.stem)
def test_files_of_other_writers(source):
    if not (file := pages.Reader.open(str(source), source.name)):
        described = str(pq.read_metadata(source).to_dict()) + str(pq.ParquetFile(source).schema)
        causes = ("repeated", "DELTA", "BYTE_STREAM", "BIT_PACKED", "LZ4", "UNKNOWN", "impala", "'encodings': ()")
        assert any(cause in described for cause in causes)
        return
    table = pq.ParquetFile(source).read()
    for path, mask in split([source], np.random.default_rng(0).random(file.rows) < 0.7).items():
        # To Polars, a NaN equals itself.
        assert pl.DataFrame(pq.ParquetFile(path).read().cast(table.schema)).equals(pl.DataFrame(table.filter(mask)))
        if source.stem != "int96_from_spark":  # DuckDB refuses its last timestamp.
            assert len(duckdb.read_parquet(path).to_arrow_table()) == mask.sum()


@pytest.mark.parametrize("use_dictionary", [True, False])
@pytest.mark.parametrize("fewest", [1, 10_000])
def test_no_byte_of_the_other_rows_remains(use_dictionary, fewest, monkeypatch):
    monkeypatch.setattr(groups, "FEW_ROWS", fewest)
    mask = np.arange(900) % 3 > 0
    words = [(b"KEEPTHIS" if keep else b"~SECRET~") for keep in mask]
    table = {
        "text": [word.decode() + str(row % 7) for row, word in enumerate(words)],
        "distinct": [word + b"%d" % row for row, word in enumerate(words)],
        "number": np.frombuffer(b"".join(words), np.int64),
    }
    options = {"use_dictionary": use_dictionary, "write_page_index": True, "bloom_filter_options": {"text": True}}
    pq.write_table(pa.table(table), "in.parquet", **options)
    split(["in.parquet"], mask, "uncompressed")
    kept, rejected = Path("kept.parquet").read_bytes(), Path("rejected.parquet").read_bytes()
    assert (b"KEEP" in kept, b"~SEC" in kept, b"KEEP" in rejected, b"~SEC" in rejected) == (True, False, False, True)


@pytest.mark.parametrize(
    ("values", "bounds"),
    [
        (pa.array([0.0, 0.0]), ("-0.0", "0.0")),
        (pa.array([-0.0, -1.0]), ("-1.0", "0.0")),
        (pa.array([1.0, float("nan")]), ("None", "None")),
        (pa.array(["a", "b" * 5000]), ("None", "None")),
        (pa.array(["abcdefgh\0", "abcdefgh", "abcdefgh\0\0"]), ("abcdefgh", "abcdefgh\0\0")),
        (pa.array([dt.date(1900, 1, 1), dt.date(2000, 1, 1)]), ("1900-01-01", "2000-01-01")),
    ],
)
def test_bounds(values, bounds):
    pq.write_table(pa.table({"a": values}), "in.parquet")
    split(["in.parquet"], np.ones(len(values), bool))
    statistics = pq.read_metadata("kept.parquet").row_group(0).column(0).statistics
    assert (str(statistics.min), str(statistics.max)) == bounds


def group_rows(path):
    metadata = pq.read_metadata(path)
    return [metadata.row_group(at).num_rows for at in range(metadata.num_row_groups)]


def test_few_rows_of_many_files_share_a_row_group_and_gain_columns():
    table = pa.table({"n": np.arange(60_000), "word": ["a", "b", None] * 20_000})
    for at in range(3):
        pq.write_table(table.slice(20_000 * at, 20_000), f"{at}.parquet")
    added = pa.table({"reasons": [["x"], ["y", "z"], []] * 20_000, "row": np.arange(60_000)})
    mask = np.arange(60_000) % 100 > 0
    split(["0.parquet", "1.parquet", "2.parquet"], mask, added=added)
    assert (group_rows("kept.parquet"), group_rows("rejected.parquet")) == ([19_800] * 3, [600])
    assert pl.read_parquet("rejected.parquet").equals(pl.DataFrame(table).hstack(pl.DataFrame(added)).filter(~mask))
    assert pq.read_table("kept.parquet") == table.filter(mask)


def test_a_large_row_group_is_cut_into_slices(monkeypatch):
    monkeypatch.setattr(reader, "SLICE_ROWS", 450)
    monkeypatch.setattr(groups, "FEW_ROWS", 1)
    table = random_table(np.random.default_rng(1), 2000)
    pq.write_table(table, "in.parquet")
    assert pages.Reader.open("in.parquet", "") is None  # Its pages are as large as it is.
    pq.write_table(table, "in.parquet", max_rows_per_page=130, dictionary_pagesize_limit=500, store_schema=False)
    for path, mask in split(["in.parquet"], np.arange(2000) % 4 > 0).items():
        assert_read_alike("in.parquet", path, mask)
    assert group_rows("kept.parquet") == [300] * 5


def test_sorted_row_groups_stay_sorted():
    sorting = (pq.SortingColumn(0),)
    pq.write_table(pa.table({"n": [1, 2, 3] * 2}), "in.parquet", row_group_size=3, sorting_columns=sorting)
    split(["in.parquet"], np.array([True, True, False] * 2))
    assert group_rows("kept.parquet") == [2, 2]
    assert pq.read_metadata("kept.parquet").row_group(1).sorting_columns == sorting


@pytest.mark.parametrize("options", [{}, {"use_dictionary": False}, {"dictionary_pagesize_limit": 2000}])
@pytest.mark.parametrize("distinct", [3, 1000, 20_000, 60_000, 10**9])
def test_files_are_about_as_small_as_those_of_polars(options, distinct):
    rng = np.random.default_rng(0)
    numbers = rng.integers(0, distinct, 60_000) * 7919
    frame = pl.DataFrame({"n": numbers, "text": pl.Series(numbers).cast(str), "id": np.arange(60_000)})
    pq.write_table(frame.to_arrow(), "in.parquet", **options)
    for path, mask in split(["in.parquet"], rng.random(60_000) < 0.9).items():
        frame.filter(mask).write_parquet("polars.parquet", compression_level=1)
        assert Path(path).stat().st_size <= 1.15 * Path("polars.parquet").stat().st_size


def test_one_long_text_is_never_spelled_out_for_each_row():
    texts = pa.DictionaryArray.from_arrays([0] * 400 + list(range(1, 601)), ["x" * 10**5, *map(str, range(600))])
    pq.write_table(pa.table({"a": texts}), "in.parquet", store_schema=False)
    split(["in.parquet"], np.ones(1000, bool), "uncompressed")
    assert Path("kept.parquet").stat().st_size < 2 * 10**5


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ({"a": [[1]]}, {}),
        ({"a": [1]}, {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED"}),
        ({"a": [1.0]}, {"use_dictionary": False, "use_byte_stream_split": True}),
    ],
)
def test_the_footer_shows_what_is_not_handled(table, options):
    pq.write_table(pa.table(table), "in.parquet", **options)
    assert pages.Reader.open("in.parquet", "in.parquet") is None


@pytest.mark.parametrize(
    ("options", "damage", "message"),
    [
        ({"write_page_checksum": True}, b"midd1e", "a page does not match its checksum"),
        ({}, b"midd\xffe", "a text is not valid UTF-8"),
        ({"use_dictionary": False}, b"middl\xc3", "a text is not valid UTF-8"),
    ],
)
def test_damage_names_the_file_and_column(options, damage, message):
    pq.write_table(pa.table({"word": ["a", "middle", "z" * 0xA9]}), "in.parquet", compression="none", **options)
    Path("in.parquet").write_bytes(Path("in.parquet").read_bytes().replace(b"middle", damage))
    with pytest.raises(DataError, match=f'in.parquet: cannot read the column "word": {message}'):
        split(["in.parquet"], np.ones(3, bool))


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_file_is_declined_or_refused_or_gives_a_sound_one(seed):
    rng = random.Random(seed)
    table = random_table(np.random.default_rng(seed), 60).select(["flag", "small", "text", "pair"])
    options = {"data_page_version": ["1.0", "2.0"][seed % 2], "compression": ["none", "none", "snappy"][seed % 3]}
    pq.write_table(table, "sound.parquet", max_rows_per_page=25, store_schema=False, write_statistics=False, **options)
    sound, refused = Path("sound.parquet").read_bytes(), 0
    pages_end = len(sound) - 8 - int.from_bytes(sound[-8:-4], "little")
    for _ in range(120):
        damaged, at = bytearray(sound), rng.randrange(len(sound))
        damaged[at] = rng.choice([0, 1, 127, 255, sound[at] ^ 1 << rng.randrange(8)])
        Path("in.parquet").write_bytes(damaged)
        if file := pages.Reader.open("in.parquet", "in.parquet"):
            try:
                split(["in.parquet"], np.arange(file.rows) % 3 > 0)
            except DataError:
                refused += 1
            else:
                if at < pages_end:
                    pq.read_table("kept.parquet").validate(full=True)
    assert refused


@pytest.mark.parametrize("seed", range(8))
def test_the_kernel_reads_page_headers_as_thrift_does(seed):
    choose = random.Random(seed).choice
    choose([by_arrow, by_arrow, by_polars, by_duckdb])(random_table(np.random.default_rng(seed), 1500), "in.pq", choose)
    data, file = Path("in.pq").read_bytes(), pages.Reader.open("in.pq", "in.pq")
    for chunk in file.groups[0][RowGroup.COLUMNS]:
        metadata = chunk[ColumnChunk.META_DATA]
        stored = data[footer.chunk_start(metadata) :][: metadata[ColumnMetaData.TOTAL_COMPRESSED_SIZE]]
        padded, end = np.frombuffer(bytearray(stored) + bytes(kernels.PADDING), np.uint8), 0
        listed = headers.list_pages(padded, len(stored), metadata[ColumnMetaData.NUM_VALUES], False)
        for page in zip(*listed, strict=True):
            header, start = thrift.decode(stored, end)
            end = start + header[PageHeader.COMPRESSED_PAGE_SIZE]
            [details] = (value for value in header.values() if isinstance(value, dict))
            expected = (start, end, header[PageHeader.TYPE], header[PageHeader.UNCOMPRESSED_PAGE_SIZE])
            checksum = header.get(PageHeader.CRC, headers.ABSENT)
            assert page[:6] == (*expected, checksum, details[DataPageHeader.NUM_VALUES])
        assert end == len(stored)


@pytest.mark.parametrize("width", range(1, 29))
def test_packed_numbers_unpack(width):
    rng = np.random.default_rng(width)
    numbers = np.repeat(rng.integers(0, 2**width, 300, np.int32), rng.choice([1, 1, 1, 7, 8, 9, 70], 300))
    data, unpacked = np.zeros(5 * len(numbers), np.uint8), np.empty_like(numbers)
    sections = np.array([[0, compiler.compiled(kernels.pack)(numbers, width, data), len(numbers), width]])
    assert not compiler.compiled(kernels.unpack)(data, sections, unpacked, int(numbers.max()))
    assert compiler.compiled(kernels.unpack)(data, sections, unpacked, int(numbers.max()) + 1)
    assert unpacked.tolist() == numbers.tolist()
