"""Read CuPy, PyTorch and JAX arrays without a copy."""

import re
import sys
from functools import cache
from math import gcd
from types import ModuleType
from typing import Any

import numpy as np

from fastmetrics.inputs.column import Column
from fastmetrics.inputs.origin import Origin, working_on
from fastmetrics.inputs.sequences import read_numpy
from fastmetrics.inputs.torch_memory import as_cupy
from fastmetrics.runtime.arrays import Array, address, from_bfloat_bits, gpu_of, on_gpu

_TORCH_ON_HOST = Origin("torch", None, "cpu")


def _load_cupy(argument: str) -> ModuleType:
    try:
        import cupy
    except ImportError:
        raise ImportError(
            f"{argument} is on a GPU, where fastmetrics needs CuPy: `pip install cupy-cuda12x` or "
            "`pip install cupy-cuda13x`, whichever matches your CUDA version."
        ) from None
    return cupy


def _gpu_column(values: Array, argument: str, origin: Origin, bfloat: bool, widens: bool) -> Column:
    """CuPy has no arithmetic for bfloat16, so that is widened, or else left as its bits."""
    if bfloat:
        with working_on(origin):
            values = from_bfloat_bits(values) if widens else values
    kind = values.dtype.kind
    if kind not in "biuf" and not bfloat:
        raise _not_real(argument, values.dtype)
    return Column(values, argument, boolean=kind == "b", origin=origin, was_bfloat=bfloat)


def _not_real(argument: str, dtype: object) -> TypeError:
    return TypeError(f"{argument} has dtype {dtype}; pass real numbers or booleans.")


def read_cupy(data: Any, argument: str, widens: bool = True) -> Column:
    values = data if on_gpu(data) else _load_cupy(argument).asarray(data)
    if gcd(address(values), *values.strides) % values.itemsize:  # it would crash any kernel
        raise ValueError(f"The items of {argument} are not aligned in the GPU's memory.")
    bfloat = values.dtype.kind == "V" and values.dtype.name == "bfloat16"
    return _gpu_column(values, argument, Origin("cupy", gpu_of(values)), bfloat, widens)


def read_torch(data: Any, argument: str, widens: bool = True) -> Column:
    if not data.is_cpu:
        return _read_device_tensor(data, argument, widens)
    try:
        column = read_numpy(data.numpy(), argument)
    except (TypeError, RuntimeError):  # it has a gradient or a sign bit, or is bfloat16
        _check_plain(data, argument)
        torch, plain = sys.modules["torch"], data.detach().resolve_neg()
        if plain.dtype is torch.bfloat16:
            column = Column(plain.view(torch.int16).numpy().view("V2"), argument)
        else:
            column = read_numpy(plain.numpy(), argument)
    column.origin = _TORCH_ON_HOST
    return column


def _check_plain(tensor: Any, argument: str) -> None:
    """Refuse a tensor whose values are not simply those in its memory."""
    torch = sys.modules["torch"]
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(
            f"{argument} is a {type(tensor).__name__}, which does not hold its values itself. "
            "Pass a plain tensor, such as a DTensor's .full_tensor() or .to_local()."
        )
    if tensor.layout is not torch.strided:
        raise TypeError(f"{argument} has the layout {tensor.layout}; pass .to_dense().")


def _read_device_tensor(data: Any, argument: str, widens: bool) -> Column:
    _check_plain(data, argument)
    if not data.is_cuda:
        raise TypeError(f"{argument} is on {data.device}, which has no back end; pass .cpu().")
    _load_cupy(argument)
    dtype, device = _numpy_dtype(data.dtype), data.device
    if dtype is None:
        raise _not_real(argument, data.dtype)
    values = as_cupy(data.resolve_neg() if data.is_neg() else data, dtype, device.index)
    if values.size and not address(values):
        raise TypeError(f"{argument} has no memory behind it; pass a tensor that holds values.")
    bfloat = data.dtype is sys.modules["torch"].bfloat16
    return _gpu_column(values, argument, Origin("torch", device.index, device), bfloat, widens)


@cache
def _numpy_dtype(torch_dtype: object) -> np.dtype | None:
    name = str(torch_dtype).removeprefix("torch.").replace("bfloat16", "uint16")
    is_real = re.fullmatch("bool|u?int8|(u?int|float)(16|32|64)", name)
    return np.dtype(name) if is_real else None


def read_jax(data: Any, argument: str, widens: bool = True) -> Column:
    if isinstance(data, sys.modules["jax"].core.Tracer):
        raise TypeError(f"{argument} is being traced by JAX; score it outside jit, vmap and grad.")
    devices = list(data.devices())
    if devices[0].platform == "cpu":
        column = read_numpy(np.asarray(data), argument)
        column.origin = Origin("jax", None, devices[0])
        return column
    if len(devices) > 1 or devices[0].platform != "gpu":
        raise ValueError(f"{argument} is on {devices}; put it on one GPU, or on the host.")
    origin = Origin("jax", devices[0].local_hardware_id, devices[0])
    bfloat = data.dtype.name == "bfloat16"
    cupy = _load_cupy(argument)
    with working_on(origin):  # DLPack orders JAX's stream before CuPy's current one
        values = cupy.from_dlpack(data.view(np.int16) if bfloat else data)
    return _gpu_column(values, argument, origin, bfloat, widens)
