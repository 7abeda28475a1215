"""Decides when Numba is worth loading, and compiles kernels."""

import inspect
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

LOADING_SECONDS = 1.0
_spent = 0.0
_lock = threading.Lock()


def earned(seconds: float) -> bool:
    """Whether to use a kernel for work that would take about `seconds` without one.

    A process goes without until it has spent as long as loading Numba takes. So a small job never loads it, and
    a large one loses a second at most. Both ways give the same answer.
    """
    global _spent
    _spent += seconds
    return _spent >= LOADING_SECONDS


def compiled(kernel: Kernel) -> Kernel:
    """The machine-code form of a kernel, which may call the other functions of its module."""
    with _lock:
        return cast(Kernel, _compile(kernel))


@cache
def _compile(kernel: Callable[..., Any]) -> Any:
    import numba

    _register(kernel.__module__)
    try:
        return numba.njit(kernel, nogil=True, cache=True)
    except RuntimeError:  # Numba found no writable folder for its cache.
        return numba.njit(kernel, nogil=True)


@cache
def _register(module: str) -> None:
    from numba.extending import register_jitable

    for _, function in inspect.getmembers(sys.modules[module], inspect.isfunction):
        if function.__module__ == module:
            register_jitable(forceinline=True)(function)
