"""Each module's `warm_up` covers the calls that jobs make, so that no job compiles."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import polarfilter as pf
from polarfilter.kernels import compiler, loader
from polarfilter.kernels.__main__ import MODULES
from polarfilter.pages import kernels

VALUE = pf.field("value")
TEXTS = pl.Series("value", [f"{start}{at}" for start in ("10.0.0.", "::", "Jösé ", "李" * 200) for at in range(40)])
NETWORKS = [f"10.0.{at}.0/28" for at in range(50)]


@pytest.mark.parametrize(
    "condition",
    [
        VALUE.in_network(NETWORKS),
        VALUE.in_network([f"::{at}" for at in range(50)]),
        VALUE.contains([f"sé {at}" for at in range(2500)]),
        VALUE.fuzzy("Jose 1", 0.8),
        VALUE.same_name(["Jose 1", "李李", ""]),
        VALUE.same_name("?"),
        VALUE.fuzzy(["Jose 1", "李" * 20], 0.8, algorithm="token_sort", normalize=False),
        VALUE.fuzzy(["Jose 1", ""], 0.8, algorithm="simmetrics_gotoh", normalize=False),
    ],
)
def test_no_job_compiles(condition):
    rules = pf.Filter(pf.drop(condition))
    columns = [TEXTS, TEXTS[:1], TEXTS[41:60], pl.concat([TEXTS, TEXTS.clear(1), TEXTS]), pl.Series("value", [""])]
    with loader.forcing(True):
        for column in [*columns, pl.Series("value", [1, 2**40, None])]:
            rules.why(column.to_frame())
    assert [kernel for kernel, dispatcher in compiler.dispatchers.items() if dispatcher.stats.cache_misses] == []


def test_standalone_kernels_need_no_numba():
    modules = [module for module in MODULES if module in compiler.STANDALONE]
    subprocess.run([sys.executable, "-m", "polarfilter.kernels", *modules], check=True)
    script = (
        f"import sys; from polarfilter.kernels import cache; assert all(map(cache.load, {modules}))\n"
        f"for module in {modules}: sys.modules[module].warm_up()\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "codes",
    [np.zeros(4, np.int64), np.zeros(8, np.int32)[::2], np.zeros((2, 2), np.int32), np.frombuffer(bytes(16), np.int32)],
    ids=["type", "strides", "dimensions", "read-only"],
)
def test_a_standalone_kernel_refuses_other_arrays(codes):
    with loader.forcing(True):
        loader.ready(kernels.__name__, 1, 1)
    with pytest.raises(TypeError, match="not compiled for such an array"):
        compiler.compiled(kernels.look_up)(np.zeros(1, np.int32), np.zeros(4, np.int32), codes)
