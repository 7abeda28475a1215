"""Seeded tables for the benchmarks: census names, addresses, URLs, amounts and status codes."""

import ipaddress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import names
import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

SECTIONS = ["shop", "blog", "api", "help", "admin", "news", "cart", "user", "static", "search"]
DOMAINS = ["example.com", "example.org", "example.net", "mail.example", "post.test", "spam.invalid"]
ACCENTS = {"e": "é", "o": "ö", "n": "ñ"}


@cache
def census(kind):
    """Names from the 1990 US census, and the share of people who bear each."""
    files = [path for key, path in names.FILES.items() if key.startswith(kind)]
    rows = [line.split() for path in files for line in Path(path).read_text().splitlines()]
    # The census rounds the share of rare names down to zero.
    shares = np.array([max(float(row[1]), 0.0002) for row in rows])
    return pl.Series([row[0].title() for row in rows]), shares / shares.sum()


@dataclass
class Generator:
    """Columns of random values. `varied` gives other data: accents and longer names."""

    seed: int = 0
    varied: bool = False

    def __post_init__(self):
        self.rng = np.random.default_rng(self.seed)

    def pick(self, values, rows, shares=None):
        return pl.Series(values).gather(self.rng.choice(len(values), rows, p=shares))

    def integers(self, high, rows):
        return pl.Series(self.rng.integers(0, high, rows))

    def names(self, kind, rows):
        values, shares = census(kind)
        if self.varied:
            accented = values.str.replace_many(ACCENTS)
            values = accented.zip_with(self.integers(5, len(values)) == 0, values)
        return self.pick(values, rows, shares)

    def full_names(self, rows):
        parts = ["first", "last", "last"] if self.varied else ["first", "last"]
        columns = [self.names(kind, rows) for kind in parts]
        return pl.select(pl.concat_str(columns, separator=" ")).to_series()

    def ipv4(self, rows):
        parts = [self.integers(256, rows) for _ in range(4)]
        return pl.select(pl.concat_str(parts, separator=".")).to_series()

    def ipv6(self, rows):
        groups = [f"{group:x}" for group in range(65536)]
        parts = [self.pick(groups, rows) for _ in range(4)]
        return pl.select(pl.format("2001:{}:{}::{}:{}", *parts)).to_series()

    def networks(self, count, version=4):
        """CIDR blocks that together hold about a third of the addresses generated above."""
        bits, top = (32, 0) if version == 4 else (48, 0x2001 << 32)
        shortest = min(count.bit_length() + 1, 28) + bits - 32
        lengths = self.rng.integers(shortest, shortest + 4, count).tolist()
        starts = self.rng.integers(0, 2**32, count).tolist()
        address = ipaddress.IPv4Address if version == 4 else ipaddress.IPv6Address
        return [
            f"{address((top | start) >> bits - length << address(0).max_prefixlen - length)}/{length}"
            for start, length in zip(starts, lengths, strict=True)
        ]

    def table(self, rows, first_id=0):
        surname = self.names("last", rows)
        return pl.DataFrame(
            {
                "id": pl.int_range(first_id, first_id + rows, eager=True),
                "name": self.full_names(rows),
                "surname": surname,
                "ip": self.ipv4(rows),
                "url": pl.select(
                    pl.format(
                        "https://host{}.example.com/{}/{}",
                        self.integers(2000, rows),
                        self.pick(SECTIONS, rows),
                        self.integers(10**6, rows),
                    )
                ).to_series(),
                "email": pl.select(
                    pl.format(
                        "{}{}{}{}",
                        surname.str.to_lowercase(),
                        self.integers(1000, rows),
                        self.pick(["@", " at "], rows, [0.99, 0.01]),
                        self.pick(DOMAINS, rows, [0.4, 0.3, 0.15, 0.08, 0.05, 0.02]),
                    )
                ).to_series(),
                "amount": self.rng.lognormal(4, 1, rows).round(2),
                "status": self.pick([200, 301, 404, 500], rows, [0.9, 0.05, 0.04, 0.01]),
                "country": self.pick(["US", "DE", "FR", "JP", "BR", None], rows, [0.5, 0.2, 0.1, 0.1, 0.09, 0.01]),
            }
        )

    def write(self, path, rows, chunk=1_000_000):
        """Write a table of any size in bounded memory, in the format of the path's extension."""
        starts = range(0, rows, chunk)
        frames = (self.table(min(chunk, rows - start), start) for start in starts)
        schema = Generator().table(1).schema
        source = register_io_source(lambda *_: frames, schema=schema)
        {".parquet": source.sink_parquet, ".csv": source.sink_csv, ".jsonl": source.sink_ndjson}[path.suffix](path)
