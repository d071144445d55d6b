"""How every Numba kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _KernelCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import its whole compiler and SciPy, which takes longer than loading
        all of the kernels. Compiled code needs only the runtime."""
        rtsys.initialize(target_context)
        # Half of the loading would go to listing every symbol, to check that one of them is there.
        # Numba's lock is held, so no other code sees the engine without that list.
        engine = vars(target_context.codegen()._engine)
        engine.update(_load_defined_symbols=lambda module: None, is_symbol_defined=lambda _: True)
        try:
            with self._guard_against_spurious_io_errors():
                return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        finally:
            del engine["_load_defined_symbols"], engine["is_symbol_defined"]


def kernel(function: Function) -> Function:
    """Cached on disk, and free of the interpreter lock so that threads run it side by side."""
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # a read-only container has nowhere to keep a cache
        compiled._cache = _KernelCache(function)  # type: ignore[no-untyped-call]
    return cast(Function, compiled)
