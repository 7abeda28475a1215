"""Calls a kernel's machine code without importing Numba, by the convention in its `core/callconv.py`.

The first two arguments are places for the result and for an exception. An array follows as the fields of a struct.
"""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding as llvm
from numpy.typing import NDArray

_RETURNED = (0, -2)  # the statuses for a result, and for None


@cache
def processor() -> dict[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}


def _machine() -> llvm.TargetMachine:
    settings = processor()
    return llvm.Target.from_default_triple().create_target_machine(**settings, opt=3, jit=True)


class _Array(NamedTuple):
    """What a kernel was compiled to take."""

    dtype: np.dtype[Any]
    ndim: int
    is_written: bool

    def describes(self, array: NDArray[Any]) -> bool:
        flags = array.flags
        is_alike = array.dtype == self.dtype and array.ndim == self.ndim
        return is_alike and flags.c_contiguous and (flags.writeable or not self.is_written)


@dataclass
class Standalone:
    """A kernel's object code, and what it takes. `Standalone.of` makes it of what Numba has compiled."""

    symbol: str
    code: bytes
    arrays: Sequence[_Array | None]  # None for an integer
    results: int | None  # how many, if they are a tuple

    @classmethod
    def of(cls, overload: Any) -> Standalone:
        module, symbol = llvm.parse_assembly(overload.library.get_llvm_str()), overload.fndesc.mangled_name
        # The wrapper for Python is what calls Numba, and it goes once nothing outside can reach it.
        for value in (*module.functions, *module.global_variables):
            if value.name != symbol and not value.is_declaration and not value.name.startswith("llvm."):
                value.linkage = "internal"
        machine, passes = _machine(), llvm.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        arrays = [
            _Array(np.dtype(argument.dtype.name), argument.ndim, argument.mutable)
            if hasattr(argument, "ndim")
            else None
            for argument in overload.signature.args
        ]
        return cls(symbol, machine.emit_object(module), arrays, getattr(overload.signature.return_type, "count", None))

    def link(self) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(self.code))
        self._engine.finalize_object()
        words = 2 + sum(5 + 2 * array.ndim if array else 1 for array in self.arrays)
        prototype = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * words)
        self._function = prototype(self._engine.get_function_address(self.symbol))

    def __call__(self, *arguments: Any) -> Any:
        words = []
        for argument, array in zip(arguments, self.arrays, strict=True):
            if array is None:
                words.append(int(argument))
                continue
            if not array.describes(argument):
                raise TypeError(f"{self.symbol} was not compiled for such an array")
            words += (0, 0, argument.size, argument.itemsize, argument.ctypes.data, *argument.shape, *argument.strides)
        results = (ctypes.c_int64 * (1 + (self.results or 1)))()
        if self._function(results, ctypes.byref(results, ctypes.sizeof(results) - 8), *words) not in _RETURNED:
            raise RuntimeError(f"{self.symbol} has failed")
        return tuple(results[: self.results]) if self.results else results[0]
