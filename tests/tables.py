"""What the tests of file formats share."""

from pathlib import Path

import polars as pl

import polarfilter as pf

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


def filtered(content, rules=LARGE, name="in.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    suffix = Path(name).suffix
    rules.run(name, f"kept{suffix}", f"rejected{suffix}", **options)
    return Path(f"kept{suffix}").read_bytes()
