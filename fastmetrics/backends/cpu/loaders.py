"""Widen a tile of any dtype, stride or byte order to int64 keys or float64 weights.

Counting kernels call these by address, so they compile once, not once per pair of dtypes.
"""

from functools import cache

import numba
import numpy as np
from numba import float32, float64, int32, int64, uint32
from numba.core.ccallback import CFunc

from fastmetrics.backends.protocol import IRREGULAR, MISSING
from fastmetrics.runtime.intrinsics import array_at, read, reinterpret, swap_bytes
from fastmetrics.runtime.jit import compile_callback

TILE = 256  # rows
_ALIVE: list[CFunc] = []


@cache
def loader_address(dtype: np.dtype, for_weights: bool) -> int:
    width, swapped = dtype.itemsize, not dtype.isnative
    is_bool, is_bfloat, is_float = dtype.kind == "b", dtype.kind == "V", dtype.kind in "fV"
    is_half, is_uint64 = dtype.kind == "f" and width == 2, dtype.kind == "u" and width == 8
    is_single_weight = for_weights and dtype.kind == "f" and width == 4
    # Subnormal floats are built from integers, since PyTorch can set a thread to read them as 0.
    as_bits = is_bool or is_bfloat or is_half or is_single_weight
    stored = np.dtype(f"u{width}" if as_bits else dtype.newbyteorder("=")).type
    wide = np.float64 if for_weights else np.int64

    def load(source: int, stride: int, count: int, target: int) -> None:
        def widen(offset: int) -> float:
            raw = read(source, offset, stored)
            native = swap_bytes(raw) if swapped else raw
            if is_bool:
                value = int64(native != 0)
            elif is_half:
                bits = ((native & 0x7FFF) << 13) + ((127 - 15) << 23)
                special = 0x7F800000 if native & 0x7C00 == 0x7C00 else 0
                normal = reinterpret(uint32(bits | special), float32)
                size = normal if native & 0x7C00 else float32(native & 0x3FF) * float32(2.0**-24)
                value = -size if native & 0x8000 else size
            elif is_bfloat or is_single_weight:
                bits = uint32(native << 16 if is_bfloat else native)
                tiny = float64(int32(bits & 0x7FFFFF)) * 2.0**-149
                signed = -tiny if bits >> 31 else tiny
                value = float64(reinterpret(bits, float32)) if bits & 0x7F800000 else signed
            else:
                value = native
            if for_weights:
                return float64(value)
            if is_float:
                whole = int64(value if abs(value) < 2.0**63 else 0.0)
                odd = MISSING if value != value else IRREGULAR
                return whole if float64(whole) == value else odd
            if is_uint64:
                return IRREGULAR if int64(value) < 0 else int64(value)
            return int64(value)

        out = array_at(target, count, wide)
        if stride == width:  # a constant stride lets this loop use vector loads
            for row in range(count):
                out[row] = widen(row * width)
        else:
            for row in range(count):
                out[row] = widen(row * stride)

    signature = numba.void(int64, int64, int64, int64)
    loader = compile_callback(load, signature, f"{dtype.kind}{width}_{swapped:d}{for_weights:d}")
    _ALIVE.append(loader)
    return loader.address
