"""Hands kernels, which are plain Python functions, to Numba."""

import inspect
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, cast

lazy import numba
lazy from numba.core.dispatcher import Dispatcher
lazy from numba.extending import register_jitable

# The functions of these modules take arrays and integers, make no array, and return nothing but integers. So their
# machine code needs no part of Numba, which is slow to import.
STANDALONE = {
    *(f"polarfilter.kernels.{name}" for name in ("flat_json", "offsets", "words")),
    *(f"polarfilter.pages.{name}" for name in ("headers", "kernels")),
}

dispatchers: dict[Callable[..., Any], Dispatcher] = {}
linked: dict[Callable[..., Any], Callable[..., Any]] = {}  # the standalone kernels that came from the cache
_lock = threading.Lock()


def compiled[Kernel: Callable[..., Any]](kernel: Kernel) -> Kernel:
    """The machine-code form of a kernel, which may call the other functions that its module has or imports.

    Ask `loader.ready` first, or the call will compile it.
    """
    if kernel in linked:
        return cast(Kernel, linked[kernel])
    if kernel not in dispatchers:
        with _lock:
            _register_helpers(kernel.__module__)
            dispatchers.setdefault(kernel, numba.njit(kernel, nogil=True, _nrt=kernel.__module__ not in STANDALONE))
    return cast(Kernel, dispatchers[kernel])


def _register_helpers(module: str) -> None:
    """Let kernels call the functions of a module, and of the modules of its package that it takes functions from."""
    package, modules = module.partition(".")[0], [module]
    for name in modules:
        # Unlike `vars`, this carries out lazy imports, in which Numba would find no type.
        for _, function in inspect.getmembers(sys.modules[name], inspect.isfunction):
            if function.__module__.partition(".")[0] == package:
                _register(function)
                if function.__module__ not in modules:
                    modules.append(function.__module__)


@cache
def _register(function: Callable[..., Any]) -> None:
    is_standalone = function.__module__ in STANDALONE
    register_jitable(forceinline=is_standalone or function.__name__.startswith("_"), _nrt=not is_standalone)(function)
