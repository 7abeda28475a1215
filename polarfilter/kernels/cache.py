"""Keeps the machine code of a module's kernels in a file.

Numba's own cache will not do. It misses a change to a helper in another file, runs damaged code, and cannot say whether
it holds a kernel without compiling it. Here a file starts with a digest of its content and of the kernels' sources, so
one that is stale or damaged counts as absent.
"""

import hashlib
import importlib
import importlib.util
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
lazy import fcntl

lazy import numpy as np
lazy from numba.core import serialize
lazy from numba.core.compiler import CompileResult
lazy from numba.core.registry import cpu_target
lazy from numba.core.runtime import rtsys

from polarfilter.kernels.compiler import STANDALONE, compiled, dispatchers, linked
lazy from polarfilter.kernels import standalone

_HERE = Path(__file__).parent
_DIGEST_BYTES = 32
_CHANGE_THE_CODE = ("NUMBA_BOUNDSCHECK", "NUMBA_CPU_", "NUMBA_ENABLE_AVX")


def _folders() -> list[Path]:
    """The places that Numba would choose from, in its order."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "polarfilter")]
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    # A user without a home is left with "~", which is no folder.
    return [folder for folder in (_HERE / "__pycache__", Path(user, "polarfilter")) if folder.is_absolute()]


def writable_folder() -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def _source(module: str) -> str:
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(module)
    return spec.origin


def is_standalone(module: str) -> bool:
    """Only Numba can tell of an index that is out of bounds."""
    return module in STANDALONE and "NUMBA_BOUNDSCHECK" not in os.environ


def _file_name(module: str) -> str:
    """Machine code suits one processor and one set of versions, and several installs may share a folder."""
    # Asking Numba for its version would import it.
    version = Path(_source("numba")).with_name("_version.py").read_bytes()
    chosen = sorted((name, value) for name, value in os.environ.items() if name.startswith(_CHANGE_THE_CODE))
    setting = (standalone.processor(), sys.version, version, np.__version__, chosen, _HERE)
    return f"{module}-{hashlib.sha256(repr(setting).encode()).hexdigest()[:16]}.kernels"


def _digest(module: str, code: bytes) -> bytes:
    """Kernels take their helpers and constants from this folder and from that of their module."""
    digest = hashlib.sha256(code)
    for source in sorted({*_HERE.glob("*.py"), *Path(_source(module)).parent.rglob("*.py")}):
        digest.update(source.read_bytes())
    return digest.digest()


def _read(module: str) -> bytes | None:
    for folder in _folders():
        for path in folder.glob(f"{module}-*.kernels"):
            with suppress(OSError):
                content = path.read_bytes()
                digest, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
                # The name comes last, since it takes LLVM to work out.
                if digest == _digest(module, code) and path.name == _file_name(module):
                    return code
    return None


def load(module: str) -> bool:
    """Give a module's kernels their machine code, if the cache has it."""
    if (code := _read(module)) is None:
        return False
    if is_standalone(module):
        for kernel, machine_code in pickle.loads(code):
            machine_code.link()
            linked[kernel] = machine_code
        return True
    context = cpu_target.target_context
    rtsys.initialize(context)  # Machine code needs only the allocator, and not all that Numba loads to compile.
    for kernel, arguments, state in pickle.loads(code):
        dispatcher = compiled(kernel)
        if arguments not in dispatcher.overloads:
            dispatcher.add_overload(CompileResult._rebuild(context, *state))
    return True


def build(module: str) -> None:
    """Compile a module's kernels into the cache, unless they are there. This process must have loaded none."""
    if (folder := writable_folder()) is None:
        raise OSError("no folder for compiled kernels can be written; name one in NUMBA_CACHE_DIR")
    with open(folder / "kernels.lock", "w") as lock:
        if sys.platform != "win32":
            fcntl.flock(lock, fcntl.LOCK_EX)  # Every worker of a cluster may ask at once.
        if _read(module) is not None:
            return
        dispatchers.clear()
        importlib.import_module(module).warm_up()
        made = [(kernel, *item) for kernel, dispatcher in dispatchers.items() for item in dispatcher.overloads.items()]
        if is_standalone(module):
            code = pickle.dumps([(kernel, standalone.Standalone.of(overload)) for kernel, _, overload in made])
        else:
            code = serialize.dumps([(kernel, arguments, overload._reduce()) for kernel, arguments, overload in made])
        (folder / _file_name(module)).write_bytes(_digest(module, code) + code)
