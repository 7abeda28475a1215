"""When kernels are loaded and compiled, and what the cache survives. Each job is a process of its own."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from polarfilter import kernels

KERNEL = """
from polarfilter.kernels.compiler import compiled
from toy.helper import step

def advance(n):
    return step(n)

def warm_up():
    compiled(advance)(0)
"""
PRELUDE = """
import sys
from polarfilter.kernels import loader
from polarfilter.kernels.compiler import compiled
from toy.kernel import advance

def ready(rows):
    return loader.ready("toy.kernel", rows, 1e-6)

def result():
    '''What the kernel gives, and whether this process had to compile it.'''
    return compiled(advance)(1), bool(compiled(advance).stats.cache_misses)
"""


@pytest.fixture
def job(here):
    """Runs a script beside a copy of the kernels' package, and gives the words that it prints."""
    shutil.copytree(Path(kernels.__file__).parent, "polarfilter/kernels", ignore=shutil.ignore_patterns("__pycache__"))
    Path("toy").mkdir()
    Path("polarfilter/__init__.py").touch()
    Path("toy/kernel.py").write_text(KERNEL)
    Path("toy/helper.py").write_text("def step(n): return n + 1")
    environment = os.environ | {"XDG_CACHE_HOME": str(here / "home"), "NUMBA_CACHE_DIR": ""}
    return lambda script: subprocess.check_output(
        [sys.executable, "-W", "error", "-c", PRELUDE + script], env=environment, text=True, stderr=subprocess.STDOUT
    ).split()


def cached():
    return list(Path().rglob("*.kernels"))


LARGE_CALL = "print(ready(10**9), *result())"


def test_small_calls_never_load_or_compile(job):
    script = "print(any(ready(100) for _ in range(200_000)), 'numba' in sys.modules, bool(loader._compilers))"
    assert job(script) == ["False", "False", "False"]


def test_a_job_does_not_wait_for_the_compiler_and_the_next_one_gains(job):
    Path("toy/kernel.py").write_text(
        KERNEL + "    import os, time\n    while not os.path.exists('go'): time.sleep(0.02)"
    )
    announced = "with loader.expecting(10**8): print(ready(10), 'numba' in sys.modules)"
    try:
        assert job(announced) == ["False", "False"]
        assert not cached()
    finally:
        Path("go").touch()
    deadline = time.monotonic() + 120
    while not cached() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert job(announced) == ["True", "True"]
    assert job("with loader.expecting(10**5): print(ready(10**4))") == ["False"]
    assert job("print(*(ready(10**5) for _ in range(4)))") == ["False", "False", "True", "True"]


def test_a_short_job_has_its_kernels_compiled_after_it(job):
    script = "with loader.expecting(10**6): print(ready(10), len(loader._compilers))\nprint(len(loader._compilers))"
    assert job(script + "\nloader._compilers['toy.kernel'].kill()") == ["False", "0", "1"]


def test_a_query_of_unknown_size_comes_to_use_kernels(job):
    script = (
        "import os, time\nos.setpriority = lambda *_: None\nwhile not ready(10**4): time.sleep(0.01)\nprint(*result())"
    )
    assert job(script) == ["2", "False"]


def test_a_stale_or_damaged_cache_is_built_again(job):
    assert job(LARGE_CALL) == ["True", "2", "False"]
    [path] = cached()
    content = path.read_bytes()
    middle = len(content) // 2
    for damaged in (b"", content[:middle], content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]):
        path.write_bytes(damaged)
        assert job("from polarfilter.kernels import cache; print(cache.load('toy.kernel'))") == ["False"]
    path.write_bytes(content)
    Path("toy/helper.py").write_text("def step(n): return n + 10")
    assert job(LARGE_CALL) == ["True", "11", "False"]
    assert cached() == [path]


@pytest.mark.parametrize(("blocked", "compiled_by_the_job"), [([], "False"), (["home"], "True")])
def test_an_install_that_cannot_be_written(job, blocked, compiled_by_the_job):
    # Permissions do not stop root, so a file stands where each cache folder would go.
    for name in ("polarfilter/kernels/__pycache__", *blocked):
        Path(name).touch()
    assert job(LARGE_CALL) == ["True", "2", compiled_by_the_job]


def test_a_job_with_lazy_imports_can_compile(job):
    for name in ("polarfilter/kernels/__pycache__", "home"):
        Path(name).touch()
    Path("toy/kernel.py").write_text(KERNEL.replace("from toy", "lazy from toy"))
    assert job(LARGE_CALL) == ["True", "2", "True"]


def test_kernels_need_no_call_that_windows_lacks(job):
    script = """
import os, types
sys.modules["fcntl"] = None
del os.setpriority
from polarfilter.kernels import cache
# Only our own modules are told, since the libraries would look for the rest of Windows.
cache.sys = loader.sys = types.SimpleNamespace(**vars(sys) | {"platform": "win32"})
cache.build("toy.kernel")
loader._start_compiler("toy.kernel", urgent=False)
print(loader._compilers["toy.kernel"].wait(), cache.load("toy.kernel"))
"""
    assert job(script) == ["0", "True"]
