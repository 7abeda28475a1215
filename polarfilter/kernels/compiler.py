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

dispatchers: dict[Callable[..., Any], Dispatcher] = {}
_lock = threading.Lock()


def compiled[Kernel: Callable[..., Any]](kernel: Kernel) -> Kernel:
    """The machine-code form of a kernel, which may call the other functions that its module has or imports.

    Ask `loader.ready` first, or the call will compile it.
    """
    if kernel not in dispatchers:
        with _lock:
            _register_helpers(kernel.__module__)
            dispatchers.setdefault(kernel, numba.njit(kernel, nogil=True))
    return cast(Kernel, dispatchers[kernel])


def _register_helpers(module: str) -> None:
    """Let kernels call the functions of a module, and of the modules of its package that it takes functions from."""
    package, modules = module.partition(".")[0], [module]
    for name in modules:
        for function in filter(inspect.isfunction, list(vars(sys.modules[name]).values())):
            if function.__module__.partition(".")[0] == package:
                _register(function)
                if function.__module__ not in modules:
                    modules.append(function.__module__)


@cache
def _register(function: Callable[..., Any]) -> None:
    register_jitable(forceinline=function.__name__.startswith("_"))(function)
