"""Decides whether a job uses kernels. Both ways give the same answer, so only time is at stake.

Kernels come by module. Such a module has a function `warm_up()`, which calls each of them through `compiled`, on a
tiny input of the types that jobs will pass. Another process runs that function and saves the machine code, so a job
neither shares its interpreter with the compiler nor waits for it at exit.
"""

import os
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
lazy import subprocess

from polarfilter.kernels.compiler import STANDALONE
lazy from polarfilter.kernels import cache

SMALL_SECONDS = 0.001  # A call that saves less never counts, however many there are.
LOADING_SECONDS = 0.25  # Nearly all of it goes to Numba itself, so a second module takes a tenth.
STANDALONE_SECONDS = 0.05  # to load a module that needs no Numba
COMPILING_SECONDS = 8.0

_lock = threading.Lock()
_forced: bool | None = None
_expected_rows: list[int] = []  # of the jobs under way
_forgone: defaultdict[str, float] = defaultdict(float)  # what each module would have saved so far
_loaded: set[str] = set()
_sought: set[str] = set()  # in the cache, though they would not pay for compiling
_postponed: set[str] = set()  # not in the cache, and to be compiled once the job is over
_compilers: dict[str, subprocess.Popen[bytes]] = {}
_unavailable: set[str] = set()  # neither in the cache, nor to be had from another process


@contextmanager
def expecting(rows: int) -> Iterator[None]:
    """Announce about how many rows a job has, so that its first batch can tell whether kernels will pay.

    It holds for the whole process, because callbacks run on Polars' threads.
    """
    _expected_rows.append(rows)
    try:
        yield
    finally:
        with _lock:
            _expected_rows.remove(rows)
            while _postponed and not _expected_rows:
                _start_compiler(_postponed.pop(), urgent=False)


@contextmanager
def forcing(kernels: bool) -> Iterator[None]:
    """Always use kernels, waiting for the compiler if need be, or never. This is for tests and benchmarks."""
    global _forced
    before, _forced = _forced, kernels
    try:
        yield
    finally:
        _forced = before


def ready(module: str, rows: int, per_row: float, per_call: float = 0.0) -> bool:
    """Whether to call a module's kernels now, which would save so many seconds for each row and for this call.

    They are loaded once they will pay: by the rows that the job announced, or else by the calls made so far. If they
    would pay but are not in the cache, the answer is no while they are compiled for later batches or the next job.
    """
    if _forced is False:
        return False
    if module in _loaded:
        return True
    saving = rows * per_row + per_call
    with _lock:
        if _forced or saving >= COMPILING_SECONDS:
            _wait_for(module)
            return True
        announced = max(_expected_rows, default=0) * per_row
        if max(saving, announced) < SMALL_SECONDS:
            return False
        _forgone[module] += saving
        gain = max(_forgone[module], announced)
        if gain >= (LOADING_SECONDS / 10 if _loaded - STANDALONE else LOADING_SECONDS):
            _load_or_order(module, urgent=gain >= COMPILING_SECONDS)
        elif module in STANDALONE and module not in _sought and gain >= STANDALONE_SECONDS:
            _sought.add(module)
            _load(module)
        return module in _loaded


def _load_or_order(module: str, urgent: bool) -> None:
    compiler = _compilers.get(module)
    if module in _unavailable or (compiler and compiler.returncode is None):
        return
    if module not in _postponed and _load(module):
        return
    if compiler:
        _unavailable.add(module)
    elif urgent or not _expected_rows:
        _start_compiler(module, urgent)
    else:
        # This job is too short to gain, and under a CPU quota even a patient compiler would slow it.
        _postponed.add(module)


def _wait_for(module: str) -> None:
    if _load(module):
        return
    _start_compiler(module, urgent=True)
    if module in _compilers:
        _compilers[module].wait()
    # If there is still nothing to load, Numba compiles each kernel here, at its first call.
    _load(module)
    _loaded.add(module)


def _load(module: str) -> bool:
    if module not in _loaded and cache.load(module):
        _loaded.add(module)
    return module in _loaded


def _start_compiler(module: str, urgent: bool) -> None:
    _postponed.discard(module)
    if module in _compilers:
        return
    # The executable of a frozen program is that program, and not Python.
    if cache.writable_folder() is None or getattr(sys, "frozen", False):
        _unavailable.add(module)
        return
    try:
        compiler = subprocess.Popen(
            [sys.executable, "-P", "-m", "polarfilter.kernels", module],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
    except OSError:
        _unavailable.add(module)
        return
    if not urgent and sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, compiler.pid, 19)
    _compilers[module] = compiler
    threading.Thread(target=compiler.wait, daemon=True).start()
