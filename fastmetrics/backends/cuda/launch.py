"""Compile kernels on first use, and check their arguments, which CuPy does not."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from fastmetrics.backends.protocol import BLOCK_BITS, TRACE_WEIGHT
from fastmetrics.runtime.arrays import cupy
from fastmetrics.runtime.limits import MAX_WEIGHT

OPTIONS = ("--std=c++17", "--fmad=false")  # fused multiply-adds would draw other resamples
_INTEGERS = ("u8", "u16", "u32", "u64")
# Each kernel's file and parameters: "n" is an integer, and the rest are dtypes of arrays.
KERNELS = {
    **{f"count_pairs<{t}, {p}>": ("histogram.cu", "i8") for t in _INTEGERS for p in _INTEGERS},
    **{f"count_pairs<{t}, {t}>": ("histogram.cu", "i8") for t in ("float", "double")},
    "count_rows": ("histogram.cu", "i8"),
    "gather_cells": ("histogram.cu", "i8"),
    "encode_rows": ("histogram.cu", "i8 i8"),
    "draw_totals": ("draws.cu", "i8 n f8 i8 n n n n i8"),
    "draw_units": ("draws.cu", "i8 i8 n i8 n n n n u1"),
    "add_segments": ("draws.cu", "i8 n u2 f8 n i8 i8 i8 u1 n n f8"),
    "add_rows": ("draws.cu", "f8 i8 f8 f8 n n"),
}


@dataclass
class Tuning:
    """Launch parameters. They change speed, never results; benchmarks/gpu.py sweeps them."""

    threads: int = 256
    blocks_per_processor: int = 8
    copies: int = 1  # of an unweighted table in shared memory


TUNING = Tuning()


def source(name: str) -> str:
    constants = {"BLOCK_BITS": BLOCK_BITS, "TRACE_WEIGHT": TRACE_WEIGHT, "MAX_WEIGHT": MAX_WEIGHT}
    defines = "".join(f"#define {key} {value!r}\n" for key, value in constants.items())
    parts = ("common.cuh", "keys.cuh", name)
    return defines + "".join(files(__package__).joinpath(p).read_text("utf-8") for p in parts)


@cache
def _function(kernel: str, device: int) -> Any:
    code = source(KERNELS[kernel][0])
    return (
        cupy().RawModule(code=code, options=OPTIONS, name_expressions=[kernel]).get_function(kernel)
    )


@cache
def _processors(device: int) -> int:
    return cupy().cuda.Device(device).attributes["MultiProcessorCount"]


def full_grid(device: int) -> int:
    return _processors(device) * TUNING.blocks_per_processor


def launch(kernel: str, device: int, blocks: int, *arguments: Any, shared_bytes: int = 0) -> None:
    """Run a kernel on the current stream, on at most a full grid; every kernel strides."""
    checked = []
    for argument, kind in zip(arguments, KERNELS[kernel][1].split(), strict=True):
        if kind == "n":
            argument = np.int64(argument)
        elif (argument.dtype, argument.device.id) != (
            np.dtype(kind),
            device,
        ) or not argument.flags.c_contiguous:
            raise TypeError(f"{kernel} needs a contiguous {np.dtype(kind)} array on GPU {device}.")
        checked.append(argument)
    if blocks:
        grid = (min(blocks, full_grid(device)),)
        _function(kernel, device)(grid, (TUNING.threads,), tuple(checked), shared_mem=shared_bytes)


def launch_over(kernel: str, device: int, items: int, *arguments: Any) -> None:
    launch(kernel, device, -(-items // TUNING.threads), *arguments)
