"""See a CUDA tensor's memory as a CuPy array. DLPack takes longer, and trips over streams."""

import sys
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.runtime.arrays import Array, Shape, cupy

if TYPE_CHECKING:
    from torch import Tensor, device


def as_cupy(tensor: "Tensor", dtype: np.dtype, gpu: int | None) -> Array:
    """The view keeps the tensor alive. Work on it must go on PyTorch's current stream."""
    xp, shape = cupy(), tensor.shape
    strides, span = [], dtype.itemsize
    for length, step in zip(shape, tensor.stride(), strict=True):
        strides.append(step * dtype.itemsize)
        span += (length - 1) * strides[-1]
    memory = xp.cuda.UnownedMemory(tensor.data_ptr(), 0 if 0 in shape else span, tensor, gpu)
    return xp.ndarray(shape, dtype, xp.cuda.MemoryPointer(memory, 0), tuple(strides))


def new_tensor(shape: Shape, dtype: np.dtype, place: "device") -> "Tensor":
    torch = sys.modules["torch"]
    return torch.empty(shape, dtype=getattr(torch, dtype.name), device=place)
