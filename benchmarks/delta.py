"""A Delta table filtered into a new one, as whole commands."""

import shutil

import polars as pl

import polarfilter as pf
from benchmarks.harness import OURS, header, ms, row
from benchmarks.unique import orders

KEPT = "import sys, polars as pl; kept = pl.scan_delta(sys.argv[1]).filter(pl.col('amount') >= 5)"
LEVEL = "import deltalake; level = {'writer_properties': deltalake.WriterProperties(compression='ZSTD(1)')}"
# Both write zstd. Polars' own writer takes no level here: given one, it hands the rows to `deltalake`.
PEERS = {
    "sink_delta": f"{KEPT}; kept.sink_delta(sys.argv[2])",
    "at level 1": f"{KEPT}; {LEVEL}; kept.sink_delta(sys.argv[2], delta_write_options=level)",
}


def delta(bench):
    source = bench.cached(f"orders-{bench.rows}.delta", pl.scan_parquet(orders(bench, bench.rows, 0)).sink_delta)
    pf.Filter(pf.keep(pf.field("amount").range(">=5"))).save(rules := bench.out / "rules.yaml")
    output = bench.out / "kept"
    commands = {OURS: ("-m", "polarfilter", "run", rules, source, "-o", output, "--output-format", "delta")}
    commands |= {name: ("-c", script, source, output) for name, script in PEERS.items()}
    usages, digests = {name: [] for name in commands}, set()
    for _ in range(bench.repeats):
        for name, arguments in commands.items():
            usages[name].append(bench.python(*arguments))
            digests.add(pl.scan_delta(output).select(pl.struct(pl.all()).hash().sum()).collect().item())
            shutil.rmtree(output)
    assert len(digests) == 1, "they keep other rows"
    ours, *peers = map(min, usages.values())
    header("Rows", *commands, "ratio", "peak MB")
    row(
        f"{bench.rows:,}",
        *(ms(usage.wall) for usage in (ours, *peers)),
        f"{min(peers).wall / ours.wall:.2f}",
        " / ".join(f"{usage.memory / 1e6:,.0f}" for usage in (ours, *peers)),
    )
