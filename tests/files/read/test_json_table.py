"""The kernel for flat records against Python's parser, and against Arrow's."""

import json
import random

import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

from polarfilter.files.read import json_table
from polarfilter.kernels import loader

SCHEMA = {
    "id": pl.Int64(),
    "é": pl.String(),
    "a long key of many words": pl.Float64(),
    "": pl.Boolean(),
    "n": pl.Null(),
}
VALUES = {
    pl.Int64(): ["0", "-0", "7", "-12", "9223372036854775807"],
    pl.String(): [
        '""',
        '"a"',
        '"twelve bytes"',
        '"thirteen byte"',
        '"日本, {x}: [y]"',
        r'"\"\\\/\n\u00e9\ud83d\ude00"',
    ],
    pl.Float64(): ["1", "-0.0", "1.5e3", "2E-2", "1e+2", "0.30000000000000004", "9007199254740993"],
    pl.Boolean(): ["true", "false"],
    pl.Null(): [],
}
OTHERS = [value for values in VALUES.values() for value in values]


@pytest.fixture(autouse=True)
def _kernels():
    with loader.forcing(True):
        yield


def record(rng, other_keys):
    members = [(key, rng.choice([*VALUES[dtype], "null"])) for key, dtype in SCHEMA.items() if rng.random() < 0.9]
    members += [(key, rng.choice(OTHERS)) for key in ("i", "idx") if other_keys == "ignore"]
    if rng.random() < 0.3:
        rng.shuffle(members)
    space = rng.choice(["", "", " ", "\t "])
    inside = f"{space},{space}".join(f'"{key}"{space}:{space}{value}' for key, value in members or [("id", "1")])
    return f"{{{space}{inside}{space}}}".ljust(24) + rng.choice(["\n", "\r\n"])


def read(by, lines, other_keys):
    return by(pa.array([line.encode() for line in lines], pa.large_binary()), SCHEMA, other_keys)


@pytest.mark.parametrize("other_keys", ["ignore", "error"])
@pytest.mark.parametrize("seed", range(5))
def test_flat_records_are_read_as_by_arrow(seed, other_keys):
    rng = random.Random(seed)
    lines = [record(rng, other_keys) for _ in range(200)]
    lines[-1] = lines[-1].rstrip()
    ours, theirs = (read(by, lines, other_keys) for by in (json_table._by_kernel, json_table._by_arrow))
    assert not ours.has_short_numbers
    ours = ours.table
    assert_frame_equal(ours, theirs, check_exact=True)
    assert ours.write_csv() == theirs.write_csv()  # with the sign of each zero


@pytest.mark.parametrize("seed", range(5))
def test_a_damaged_record_is_read_rightly_or_not_at_all(seed):
    rng, taken = random.Random(seed), 0
    for _ in range(1500):
        other_keys = rng.choice(["ignore", "error"])
        line = record(rng, other_keys)
        at = rng.randrange(len(line))
        damage = rng.choice([*'"\\{}[],:0-+.eEu \t\x01', "", '"id":1,', r"\ud83d", r'"\u0069d":1,'])
        line = line[:at] + damage + line[rng.choice([at, at + 1, at + 1, len(line)]) :]
        if (flat := read(json_table._by_kernel, [line], other_keys)) is not None:
            pairs = json.loads(line, object_pairs_hook=list)
            own = [(key, value) for key, value in pairs if key in SCHEMA or other_keys == "error"]
            assert len(own) == len(dict(own))
            expected = {key: float(value) if " " in key and value is not None else value for key, value in own}
            assert flat.table.row(0, named=True) == dict.fromkeys(SCHEMA) | expected
            taken += 1
    assert 100 < taken < 1000


def test_a_whole_negative_zero_among_floats_is_left_to_the_parsers():
    assert read(json_table._by_kernel, ['{"a long key of many words": -0}\n'], "error") is None
