"""Shared data, and fair timing: contenders take turns, and must agree before any is timed."""

import subprocess
import sys
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from benchmarks.data import Generator

OURS = "polarfilter"


@dataclass(frozen=True)
class Bench:
    rows: int
    varied: bool
    folder: Path
    repeats: int

    def generator(self, seed):
        return Generator(seed + 100 * self.varied, self.varied)

    def file(self, suffix="parquet", rows=None):
        rows = rows or self.rows
        path = self.folder / f"{'varied' if self.varied else 'plain'}-{rows}.{suffix}"
        if not path.exists():
            self.generator(0).write(path.with_stem("partial"), rows)
            path.with_stem("partial").rename(path)
        return path

    def scan(self):
        return pl.scan_parquet(self.file())

    @cached_property
    def out(self):
        (self.folder / "out").mkdir(exist_ok=True)
        return self.folder / "out"


@dataclass
class Race:
    """Each contender returns what it found, or with `outcome`, writes files from which that is read."""

    name: str
    target: float
    contenders: dict
    outcome: object = None
    command: list = field(default_factory=list)  # the same job through the command line

    def run(self, repeats):
        """The best time of each contender."""
        found = {}
        for name, contender in self.contenders.items():
            result = contender()
            found[name] = self.outcome(result) if self.outcome else result
        assert all(result == found[OURS] for result in found.values()), f"{self.name}: the results differ: {found}"
        times = {name: [] for name in self.contenders}
        for _ in range(repeats):
            for name, contender in self.contenders.items():
                # A slow peer is timed once.
                if name == OURS or not times[name] or min(times[name]) < 6:
                    times[name].append(seconds(contender))
        return {name: min(taken) for name, taken in times.items()}


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def best(function, repeats=3):
    return min(seconds(function) for _ in range(repeats))


def command(*arguments):
    """Run the command in a new process. Returns its seconds, and its peak memory in bytes."""
    script = (
        "import atexit, runpy, sys;"
        "atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]));"
        "runpy.run_module('polarfilter', run_name='__main__')"
    )
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start, int(done.stdout) * 1024


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def ms(taken):
    return f"{taken * 1000:,.0f} ms" if taken >= 0.01 else f"{taken * 1000:.2f} ms"
