"""Compile a kernel on first use, for exactly one signature, and cache it on disk."""

from collections.abc import Callable
from functools import cache, wraps
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numba
from numba import types
from numba.core.registry import cpu_target

Kernel = Callable[..., Any]

# Numba notices a change in a kernel's own file only, and kernels inline code from these too.
_INLINED = (
    "runtime/intrinsics.py",
    "runtime/limits.py",
    "backends/protocol.py",
    "backends/cpu/tiles.py",
    "backends/cpu/hashing.py",
    "backends/cpu/sampling.py",
)


def reads(dtype: Any, ndim: int = 1, layout: str = "C") -> Any:
    """The type of an array argument that the kernel leaves unchanged."""
    return types.Array(dtype, ndim, layout, readonly=True)


def writes(dtype: Any, ndim: int = 1) -> Any:
    return types.Array(dtype, ndim, "C")


@cache
def _build_tag() -> str:
    """Name all that the machine code depends on, besides the kernel's own file."""
    package = Path(__file__).parents[1]
    sources = b"".join(path.read_bytes() for name in _INLINED for path in package.glob(name))
    processor_and_features = cpu_target.target_context.codegen().magic_tuple()
    compiler = numba.__version__, processor_and_features, bool(numba.config.BOUNDSCHECK)
    return blake2b(sources + repr(compiler).encode(), digest_size=8).hexdigest()


def compile_kernel(
    function: Kernel, signature: Any, variant: str = "", *, callback: bool = False
) -> Any:
    """Compile ``function`` now; a ``callback`` is called from other kernels by its address."""
    # One cache file per variant and processor: processes that add different entries to a shared
    # cache index at the same moment can leave it pointing at each other's machine code.
    function.__qualname__ = f"{function.__name__}_{variant}_{_build_tag()}"
    options: dict[str, Any] = {"error_model": "numpy"}
    if callback:
        build = numba.cfunc
    else:
        build = numba.njit
        options |= {"nogil": True, "no_cfunc_wrapper": True}
    try:
        return build(signature, cache=True, **options)(function)
    except (RuntimeError, OSError):  # no folder is writable
        return build(signature, **options)(function)


def kernel(*argument_types: Any) -> Callable[[Kernel], Kernel]:
    """Decorate a plain-loop function that is compiled when first called."""

    def decorate(function: Kernel) -> Kernel:
        compiled: Kernel | None = None

        @wraps(function)
        def call(*arguments: Any) -> Any:
            nonlocal compiled
            if compiled is None:
                compiled = compile_kernel(function, argument_types)
            return compiled(*arguments)

        return call

    return decorate
