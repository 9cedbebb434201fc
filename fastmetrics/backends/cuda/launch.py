"""Compile each kernel when it is first used, and launch it on the current stream."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple, Protocol

import numpy as np

from fastmetrics.backends import protocol
from fastmetrics.runtime.arrays import cupy
from fastmetrics.runtime.limits import MAX_WEIGHT

OPTIONS = ("--std=c++17", "--fmad=false")  # fused multiply-adds would draw other resamples
MOST_ENCODINGS = 3  # two groupings and the classes
INLINE_COLUMNS = 16  # so many travel in a launch's parameters, and more are uploaded
SORTING_BYTES = 45 << 10
_CONSTANTS = {
    "MOST_ENCODINGS": MOST_ENCODINGS,
    "INLINE_COLUMNS": INLINE_COLUMNS,
    "SORTING_BYTES": SORTING_BYTES,
    "MAX_WEIGHT": MAX_WEIGHT,
    **{
        name: getattr(protocol, name)
        for name in ("BLOCK_BITS", "TRACE_WEIGHT", "TAG_BITS", "HIT", "MISS", "FALSE_ALARM")
    },
}
_ROW_FILES = ("scores.cuh", "keys.cuh", "rows.cuh")
_DRAW_FILES = ("random_streams.cuh", "draws.cu")
# Each kernel's files and parameters. "n" is an integer, "s" a struct, "*" an array of the type in
# the kernel's name, and the rest are dtypes of arrays. The first two get addresses, unchecked.
KERNELS = {
    "count_rows": ((*_ROW_FILES, "bins.cu"), "s s s n n n n"),
    "encode_rows": ((*_ROW_FILES, "cells.cu"), "s s n n n n n"),
    "find_keys": ((*_ROW_FILES, "cells.cu"), "s s n n i8 n i8 n"),
    "list_segments": (("segments.cu",), "s * i8 i8 * f8 i8 i8 u2 f8"),
    "draw_totals": (_DRAW_FILES, "i8 n f8 i8 n n n n i8"),
    "sum_segments": (_DRAW_FILES, "i8 n i8 i8 i8 u2 f8 n n n *"),
    "sum_single_units": (_DRAW_FILES, "i8 n i8 i8 i8 f8 n n f8"),
    "add_rows": (("arrays.cu",), "f8 i8 f8 f8 n n"),
    "largest_leads": (("arrays.cu",), "f4 f4 n n f4"),
    "widen_singles": (("arrays.cu",), "f4 n f8"),
}
_LIGHT_THREADS, _LIGHT_BLOCKS_PER_PROCESSOR = 256, 32


@dataclass
class Tuning:
    """Launch parameters. They change speed, never results; benchmarks/gpu.py can sweep them."""

    threads: int = 1024  # the most in a block
    blocks_per_processor: int = 1
    shared_bytes: int = 192 << 10  # the most that a block of a counting kernel takes
    copies: int = 16  # of each weighted cell in shared memory


TUNING = Tuning()


class Card(NamedTuple):
    processors: int
    shared_bytes: int  # the most that one block can have


class Kernel(Protocol):
    def __call__(
        self, grid: tuple[int, ...], block: tuple[int], arguments: tuple[object, ...], *,
        shared_mem: int,
    ) -> None: ...  # fmt: skip


@cache
def card(device: int) -> Card:
    attributes = cupy().cuda.Device(device).attributes
    return Card(attributes["MultiProcessorCount"], attributes["MaxSharedMemoryPerBlockOptin"])


def source(name: str) -> str:
    """Return the code for a kernel, whose name may end in template arguments."""
    defines = "".join(f"#define {key} {value!r}\n" for key, value in _CONSTANTS.items())
    parts = ("common.cuh", *KERNELS[name.partition("<")[0]][0])
    return defines + "".join(files(__package__).joinpath(p).read_text("utf-8") for p in parts)


@cache
def compiled(name: str, device: int) -> Kernel:
    module = cupy().RawModule(code=source(name), options=OPTIONS, name_expressions=[name])
    kernel = module.get_function(name)
    kernel.max_dynamic_shared_size_bytes = card(device).shared_bytes
    return kernel


def struct(*words: int) -> np.ndarray:
    """Hold int64 words as one value, which CuPy passes to a kernel as it is."""
    return np.array(words, np.int64).view(struct_type(len(words)))


@cache
def struct_type(words: int) -> np.dtype:
    return np.dtype([("words", np.int64, (words,))])


def launch(
    name: str, device: int, grid: tuple[int, ...], threads: int, *arguments: object,
    shared_bytes: int = 0,
) -> None:  # fmt: skip
    """Check the arguments, which CuPy does not, and run a kernel. Every kernel strides."""
    checked = []
    for argument, kind in zip(arguments, KERNELS[name.partition("<")[0]][1].split(), strict=True):
        if kind not in "ns" and not _is_array_of(argument, kind, device):
            raise TypeError(f"{name} needs a contiguous array of {kind} on GPU {device}.")
        checked.append(int(argument) if kind == "n" else argument)  # type: ignore[call-overload]
    if all(grid):
        block = (min(threads, TUNING.threads),)
        compiled(name, device)(grid, block, tuple(checked), shared_mem=shared_bytes)


def _is_array_of(argument: object, kind: str, device: int) -> bool:
    if not isinstance(argument, cupy().ndarray):
        return False
    in_place = argument.device.id == device and argument.flags.c_contiguous
    return in_place and (kind == "*" or argument.dtype == kind)


def light_grid(device: int) -> int:
    """Return enough small blocks to fill the device several times over."""
    return card(device).processors * _LIGHT_BLOCKS_PER_PROCESSOR * TUNING.threads // 1024 + 2


def launch_over(
    name: str, device: int, items: int, *arguments: object, threads: int = _LIGHT_THREADS
) -> None:
    launch(name, device, (min(-(-items // threads), light_grid(device)),), threads, *arguments)
