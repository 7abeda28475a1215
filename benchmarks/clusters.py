"""What Dask costs against a local run, and our filter on Spark against Spark SQL."""

import os
import shutil
import sys

import polars as pl

import polarfilter as pf
from benchmarks.harness import OURS, Race
from benchmarks.workloads import cleaning_rules, parts, range_table, total


def dask(bench):
    from distributed import Client, LocalCluster

    rules, source, out = cleaning_rules(bench)[0], parts(bench), bench.out / "folder"

    def run(**options):
        shutil.rmtree(out, ignore_errors=True)
        rules.run(source, f"{out}/", **options)

    cores = os.cpu_count()
    with (
        LocalCluster(n_workers=cores, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        contenders = {OURS: lambda: run(executor=client), "a local run": run}
        yield Race("Dask, 40 files", 0.8, contenders, lambda _: total(pl.scan_parquet(out / "*.parquet")))


def spark(bench):
    from pyspark.sql import SparkSession
    from pyspark.sql import functions as f

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
    }
    with SparkSession.builder.master("local[*]").config(map=settings).getOrCreate() as session:
        frame = session.read.parquet(str(bench.file(rows=bench.rows // 5)))
        names, blocks = bench.generator(8).full_names(100).to_list(), bench.generator(4).networks(74_917)
        rules = pf.Filter(
            pf.keep(pf.field("amount").between(5, 1000)),
            pf.drop(pf.field("ip").in_network(blocks)),
            pf.drop(pf.field("name").fuzzy(names, 0.85, normalize=False)),
        )
        # An equi-join on the top 16 bits spares Spark a nested loop over the ranges.
        ranges = (
            range_table(blocks)
            .cast(pl.Int64)
            .with_columns(top=pl.int_ranges(pl.col("first") // 65536, pl.col("last") // 65536 + 1))
            .explode("top")
        )
        ranges = f.broadcast(session.createDataFrame(ranges.to_arrow()))
        number = f.expr("aggregate(split(ip, '[.]'), 0L, (n, part) -> n * 256 + cast(part as long))")

        def is_near(entry):
            most = f.floor(f.greatest(f.length("name"), f.length(entry)) * 0.15 + 1e-9).cast("int")
            return f.when(
                f.abs(f.length("name") - f.length(entry)) <= most,
                f.call_function("levenshtein", f.col("name"), entry, most) >= 0,
            ).otherwise(False)

        def in_sql():
            rows = frame.filter(f.col("amount").between(5, 1000)).withColumn("n", number)
            inside = (f.shiftright("n", 16) == f.col("top")) & f.col("n").between(f.col("first"), f.col("last"))
            return rows.join(ranges, inside, "left_anti").filter(~f.exists(f.lit(names), is_near))

        contenders = {OURS: lambda: rules.apply(frame), "Spark SQL": in_sql}
        summed = {name: lambda make=make: make().agg(f.sum("id")).first()[0] for name, make in contenders.items()}
        yield Race(f"Spark, {bench.rows // 5:,} rows", 2, summed)
