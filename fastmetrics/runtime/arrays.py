"""The few places where NumPy and CuPy arrays must be told apart."""

import ctypes
import sys
from types import ModuleType

import numpy as np

# A NumPy array, or a CuPy array, which has the same interface. NumPy's functions accept both.
type Array = np.ndarray
type Shape = tuple[int, ...]

# NumPy's binary interface puts an array's data pointer straight after Python's object header.
# Reading it there takes a tenth of the time of ``array.ctypes.data``.
_DATA_POINTER_OFFSET = object.__basicsize__
_pointer_at = ctypes.c_ssize_t.from_address


def on_gpu(array: object) -> bool:
    """Whether this is a CuPy array. Other libraries' arrays become those as they are read."""
    return type(array) is not np.ndarray and isinstance(
        array, getattr(sys.modules.get("cupy"), "ndarray", ())
    )


def gpu_of(array: Array) -> int | None:
    return array.device.id if on_gpu(array) else None  # type: ignore[attr-defined]


def cupy() -> ModuleType:
    """Return CuPy, which is loaded by the time any array is on a GPU."""
    return sys.modules["cupy"]


def namespace(array: Array) -> ModuleType:
    """Return the module that creates arrays of this kind."""
    return cupy() if on_gpu(array) else np


def wait_for_gpu() -> None:
    cupy().cuda.get_current_stream().synchronize()


def is_capturing() -> bool:
    """Whether work on the current stream is being recorded in a CUDA graph, and not run."""
    return cupy().cuda.get_current_stream().is_capturing()


def to_host(array: Array) -> np.ndarray:
    return array.get() if on_gpu(array) else array  # type: ignore[attr-defined]


def address(array: Array) -> int:
    if isinstance(array, np.ndarray):
        return _pointer_at(id(array) + _DATA_POINTER_OFFSET).value
    return array.data.ptr


def read_only(array: Array) -> Array:
    """Return an array through which this one cannot be changed. On a GPU that takes a copy."""
    if on_gpu(array):
        return array.copy()
    view = array.view()
    view.flags.writeable = False
    return view


def run_starts(ordered: Array) -> Array:
    """Return the position at which each run of equal values begins."""
    first = namespace(ordered).ones(ordered.size, bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(first)


def divided(top: Array | float, bottom: Array, otherwise: Array | float = 0.0) -> Array:
    """Divide where ``bottom`` is positive."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)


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
