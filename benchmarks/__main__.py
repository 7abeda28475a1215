"""Prints each benchmark as a Markdown table. A ratio is the fastest peer's time over ours."""

import argparse
import statistics
from pathlib import Path

from benchmarks import breadth, clusters, limits
from benchmarks.harness import OURS, Bench, command, header, ms, row
from benchmarks.workloads import WORKLOADS

RACES = {str(number): workload for number, workload in WORKLOADS.items()} | {
    "dask": clusters.dask,
    "spark": clusters.spark,
}
TABLES = {
    table.__name__: table
    for table in (
        limits.small,
        limits.startup,
        limits.lists,
        limits.growth,
        limits.files,
        limits.workbench,
        breadth.breadth,
        breadth.interfaces,
    )
}


def race(bench, names, cold):
    """Returns the ratio of each row, by its name."""
    header("Workload", OURS, "fastest peer", "its time", "ratio", "target", *["cold command"] * cold)
    ratios, headline = {}, []
    for name in names:
        for at, found in enumerate(RACES[name](bench)):
            times = found.run(bench.repeats)
            ours, peer = times.pop(OURS), min(times, key=times.get)
            ratio = times[peer] / ours
            whole = [ms(command("run", *found.command)[0]) if found.command else ""] if cold else []
            row(
                found.name,
                ms(ours),
                peer,
                ms(times[peer]),
                f"{ratio:.2f}",
                f"{found.target:g}" + " (missed)" * (ratio < found.target),
                *whole,
            )
            ratios[found.name] = ratio
            headline += [ratio] * (at == 0 and name in map(str, range(3, 12)))
    if len(headline) == 9:
        print(f"\nGeometric mean of the first rows of workloads 3 to 11: {statistics.geometric_mean(headline):.2f}")
    return ratios


def draw(ratios, path):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(8, 1 + len(ratios) / 4), layout="constrained")
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color="#3b82d6")
    axes.bar_label(bars, [f"{ratio:.2f}x" for ratio in ratios.values()], padding=3)
    axes.axvline(1, color="#555", linewidth=1)
    axes.set(xscale="log", xlim=(0.25, 35), xlabel="times as fast as the peer of that row")
    axes.set_xticks([0.5, 1, 2, 5, 10, 20], ["0.5", "1", "2", "5", "10", "20"])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join([*RACES, *TABLES])}; by default 1 to 12"
    )
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--varied", action="store_true", help="other data: accents, longer names, other networks")
    parser.add_argument("--cold", action="store_true", help="also time each workload through a new process")
    parser.add_argument("--chart", help="draw the ratios in this image file")
    parser.add_argument("--folder", type=Path, default=Path(__file__).with_name(".data"), help="for generated data")
    arguments = parser.parse_args()
    names = arguments.names or list(map(str, WORKLOADS))
    if unknown := set(names) - {*RACES, *TABLES}:
        parser.error(f"unknown benchmark: {', '.join(unknown)}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments.rows, arguments.varied, arguments.folder, arguments.repeats)
    if races := [name for name in names if name in RACES]:
        ratios = race(bench, races, arguments.cold)
        if arguments.chart:
            draw(ratios, arguments.chart)
    for name in names:
        if name in TABLES:
            TABLES[name](bench)


if __name__ == "__main__":
    main()
