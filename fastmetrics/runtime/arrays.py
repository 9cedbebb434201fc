"""The few places where NumPy and CuPy arrays must be told apart."""

import sys
from typing import Any, TypeAlias

import numpy as np

# A NumPy or a CuPy array. NumPy's functions accept both, and hand CuPy's to CuPy.
Array: TypeAlias = Any


def on_gpu(array: Array) -> bool:
    return hasattr(type(array), "__cuda_array_interface__")


def cupy() -> Any:
    """Return CuPy, which is loaded by the time any array is on a GPU."""
    return sys.modules["cupy"]


def namespace(array: Array) -> Any:
    """Return the module that creates arrays of this kind."""
    return cupy() if on_gpu(array) else np


def to_host(array: Array) -> np.ndarray:
    return array.get() if on_gpu(array) else array


def address(array: Array) -> int:
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def run_starts(ordered: Array) -> Array:
    """Return the position at which each run of equal values begins."""
    first = namespace(ordered).ones(ordered.size, bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(first)


def from_bfloat_bits(values: Array) -> Array:
    return (values.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


def widen_bfloat(values: Array) -> Array:
    """Turn bfloat16, which travels as raw bytes because NumPy lacks it, into float32."""
    return from_bfloat_bits(values) if values.dtype.kind == "V" else values


def rounded_to(values: np.ndarray, dtype_name: str) -> np.ndarray:
    """Round float64 values to the nearest that a narrower float holds. Other dtypes keep them."""
    if dtype_name not in ("float32", "float16", "bfloat16"):
        return values
    with np.errstate(over="ignore"):
        if dtype_name != "bfloat16":
            return values.astype(dtype_name).astype(np.float64)
        bits = values.astype(np.float32).view(np.uint32)
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return from_bfloat_bits(nearest_even.astype(np.uint16)).astype(np.float64)
