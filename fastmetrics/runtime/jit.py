"""Compile a kernel on first use, for exactly one signature, and cache it on disk."""

from collections.abc import Callable, Sequence
from functools import cache, wraps
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numba
from numba import types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.typing import Signature

Kernel = Callable[..., Any]  # Numba, and not mypy, checks a kernel's types

# Numba notices a change in a kernel's own file only, and kernels inline code from these too.
_INLINED = (
    "runtime/bitsets.py",
    "runtime/heights.py",
    "runtime/intrinsics.py",
    "runtime/limits.py",
    "counts/margins.py",
    "backends/protocol.py",
    "backends/cpu/loaders.py",
    "backends/cpu/tiles.py",
    "backends/cpu/hashing.py",
    "backends/cpu/bit_masks.py",
    "backends/cpu/random_streams.py",
)


def reads(dtype: types.Type, ndim: int = 1, layout: str = "C") -> types.Array:
    """The type of an array argument that the kernel leaves unchanged."""
    return types.Array(dtype, ndim, layout, readonly=True)


def writes(dtype: types.Type, ndim: int = 1) -> types.Array:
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
    function: Kernel, signature: Sequence[types.Type], variant: str = "", *, allocates: bool = False
) -> Dispatcher:
    """Compile ``function`` now. One that allocates no array compiles and is called sooner."""
    options = {"nogil": True, "no_cfunc_wrapper": True, "_nrt": allocates}
    return _compiled(numba.njit, function, tuple(signature), variant, options)


def compile_callback(function: Kernel, signature: Signature, variant: str) -> CFunc:
    """Compile a function that kernels call by its address."""
    return _compiled(numba.cfunc, function, signature, variant, {})


def unchecked(compiled: Dispatcher) -> Kernel:
    """Return a kernel's entry point, for callers that are sure of their arguments' types."""
    return compiled.get_overload(compiled.signatures[0])


def _compiled[Compiled](
    build: Callable[..., Callable[[Kernel], Compiled]],
    function: Kernel,
    signature: object,
    variant: str,
    options: dict[str, bool],
) -> Compiled:
    # One cache file per variant and processor: processes that add different entries to a shared
    # cache index at the same moment can leave it pointing at each other's machine code.
    function.__qualname__ = f"{function.__name__}_{variant}_{_build_tag()}"
    try:
        return build(signature, cache=True, error_model="numpy", **options)(function)
    except (RuntimeError, OSError):  # no folder is writable
        return build(signature, error_model="numpy", **options)(function)


def kernel(*argument_types: types.Type, allocates: bool = False) -> Callable[[Kernel], Kernel]:
    """Decorate a plain-loop function that is compiled when first called."""

    def decorate(function: Kernel) -> Kernel:
        compiled: Kernel | None = None

        @wraps(function)
        def call(*arguments: object) -> object:
            nonlocal compiled
            if compiled is None:
                compiled = compile_kernel(function, argument_types, allocates=allocates)
            return compiled(*arguments)

        return call

    return decorate
