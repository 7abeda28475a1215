"""Text that is converted in one pass gives what two passes give."""

import json
import random
import shutil
from pathlib import Path

import polars as pl
import pytest

import polarfilter as pf
from polarfilter.files import text
from polarfilter.files.read.assumed_types import AssumedTypes

pytestmark = pytest.mark.usefixtures("here")
RULES = pf.Filter(pf.drop(pf.field("n").range("<3"), name="small"))
CELLS = [
    "",
    "7",
    "007",
    "-2.50",
    "1,5",
    "1,234",
    "1.234",
    "9007199254740993",
    "1" * 25,
    "NaN",
    "true",
    "2024-02-29",
    "x",
]
VALUES = [
    "null",
    "7",
    "2.5",
    "9007199254740993",
    "0.12345678901234567891",
    "true",
    '"x"',
    "[]",
    "[1]",
    "[NaN]",
    '{"k":1}',
    '{"j":"x"}',
]


def mostly_one(rng, choices, rows):
    values = [rng.choice(choices)] * rows
    for _ in range(rng.choice([0, 0, 1, 2])):
        values[rng.randrange(rows)] = rng.choice(choices)
    return values


def write_csv(rng, path, rows):
    separator, names = rng.choice(",;"), rng.choice(["ab", "ab", "ba", "ac"])
    columns = [mostly_one(rng, CELLS, rows) for _ in names]
    lines = [["n", *names], *([rng.randrange(10), *cells] for cells in zip(*columns, strict=True))]
    lines += [["ragged"]] * (rng.random() < 0.05)
    path.write_text(
        "".join(
            separator.join(f'"{cell}"' if "," in str(cell) else str(cell) for cell in line) + "\n" for line in lines
        )
    )


def write_jsonl(rng, path, rows):
    columns = zip(*(mostly_one(rng, choices, rows) for choices in (VALUES, VALUES, ["b", "c"])), strict=True)
    lines = [f'{{"n":{rng.randrange(10)},"a":{a},"{key}":{b}}}\n' for a, b, key in columns]
    path.write_text("".join(lines) + "{broken\n" * (rng.random() < 0.05))


def outcome(kept, rejected, **options):
    shutil.rmtree("out", ignore_errors=True)
    try:
        report = RULES.run("in", f"out/{kept}", rejected=f"out/{rejected}", **options)
    except pf.DataError as error:
        return str(error)
    readers = {".parquet": pl.read_parquet, ".arrow": pl.read_ipc}
    written = {}
    for path in Path("out").rglob("*.*"):
        if any(part.startswith(("_", ".")) for part in path.parts):
            continue
        frame = readers[path.suffix](path) if path.suffix in readers else None
        written[path] = path.read_bytes() if frame is None else (frame.schema, repr(frame.rows()))
    return report.rows, report.rejected, written


def applied():
    try:
        lazy = RULES.apply("in")
        return [(lazy.collect_schema(), repr(lazy.collect().rows())) for _ in range(2)]
    except pf.DataError as error:
        return str(error)


@pytest.mark.parametrize("seed", range(30))
def test_one_pass_gives_what_two_give(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(text, "BLOCK_BYTES", rng.choice([60, 200]))
    suffix, write, other = rng.choice([("csv", write_csv, "jsonl"), ("jsonl", write_jsonl, "csv")])
    Path("in").mkdir()
    for at in range(rng.choice([1, 1, 3])):
        write(rng, Path(f"in/{at}.{suffix}"), rng.randint(10, 25))
    outputs = [f"{name}.{rng.choice(['parquet', 'parquet', 'arrow', other, suffix])}" for name in ("kept", "rejected")]
    options = {}
    if rng.random() < 0.3:
        outputs, options = ["kept/", "rejected/"], {"output_format": "parquet"}
    in_one = outcome(*outputs, **options), applied()
    monkeypatch.setattr(AssumedTypes, "of", lambda _: None)
    assert in_one == (outcome(*outputs, **options), applied())


@pytest.mark.parametrize(("last", "dtype"), [(5, pl.Int64), (None, pl.Int64), (0.5, pl.Float64)])
@pytest.mark.parametrize("name", ["in.csv", "in.jsonl"])
@pytest.mark.parametrize("lazily", [False, True])
def test_text_is_read_again_only_for_other_types(lazily, name, last, dtype, monkeypatch):
    values = [*range(2000), last]
    lines = [json.dumps({"n": 5, "a": value}) for value in values]
    cells = ["n,a", *(f"5,{'' if value is None else value}" for value in values)]
    size = Path(name).write_text("\n".join(cells if name == "in.csv" else lines))
    read, blocks = [], text.blocks
    monkeypatch.setattr(text, "BLOCK_BYTES", size // 20)
    monkeypatch.setattr(text, "blocks", lambda *given: (read.append(len(block)) or block for block in blocks(*given)))
    RULES.apply(name).sink_parquet("out.parquet") if lazily else RULES.run(name, "out.parquet")
    assert pl.read_parquet("out.parquet")["a"].equals(pl.Series(values, dtype=dtype), check_dtypes=True)
    assert (sum(read) < 2 * size) == (dtype == pl.Int64)


def test_split_reads_text_once_for_each_side(monkeypatch):
    size = Path("in.jsonl").write_text("".join(f'{{"n":{n}}}\n' for n in range(2000)))
    read, blocks = [], text.blocks
    monkeypatch.setattr(text, "BLOCK_BYTES", size // 20)
    monkeypatch.setattr(text, "blocks", lambda *given: (read.append(len(block)) or block for block in blocks(*given)))
    assert [len(side.collect()) for side in RULES.split("in.jsonl")] == [1997, 3]
    assert sum(read) < 3 * size


@pytest.mark.parametrize("member", ['"a":%s', '"a" : %s', r'"\u0061":%s'])
def test_a_late_long_number_keeps_its_digits(member, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 30)
    Path("in.jsonl").write_text('{"n":5,"a":0.5}\n' * 9 + '{"n":5,%s}\n' % (member % "0.12345678901234567891"))
    assert str(RULES.apply("in.jsonl").collect()["a"][-1]) == "0.12345678901234567891"


@pytest.mark.parametrize("cell", ["+1", "01", "-01", "1 ", " 1", "1_0", "0x1", "1\N{ARABIC-INDIC DIGIT THREE}"])
def test_a_late_code_among_integers_stays_text(cell):
    Path("in.csv").write_text("n,a\n" + "5,1\n" * 9 + f"5,{cell}\n")
    assert RULES.apply("in.csv").collect()["a"].to_list() == ["1"] * 9 + [cell]
