"""Read CuPy, PyTorch and JAX arrays without a copy."""

import sys
from typing import Any

import numpy as np

from fastmetrics.inputs.column import Column
from fastmetrics.inputs.origin import Origin
from fastmetrics.inputs.sequences import read_numpy
from fastmetrics.runtime.arrays import from_bfloat_bits

_TORCH_ON_HOST = Origin("torch", None, "cpu")


def _from_gpu(data: Any, argument: str, origin: Origin, bfloat: bool) -> Column:
    try:
        import cupy
    except ImportError:
        raise ImportError(
            f"{argument} is on a GPU, where fastmetrics needs CuPy: `pip install cupy-cuda12x` or "
            "`pip install cupy-cuda13x`, whichever matches your CUDA version."
        ) from None
    with cupy.cuda.Device(origin.gpu):
        # DLPack orders the producer's stream before CuPy's current one.
        values = data if origin.library == "cupy" else cupy.from_dlpack(data)
        if bfloat:
            values = from_bfloat_bits(values)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{argument} has dtype {values.dtype}; pass real numbers or booleans.")
    boolean = values.dtype.kind == "b"
    return Column(values, argument, boolean=boolean, origin=origin, widened_bfloat=bfloat)


def read_cupy(data: Any, argument: str) -> Column:
    import cupy

    values = cupy.asarray(data) if not isinstance(data, cupy.ndarray) else data
    origin = Origin("cupy", values.device.id)
    return _from_gpu(values, argument, origin, values.dtype.name == "bfloat16")


def read_torch(data: Any, argument: str) -> Column:
    if not data.is_cpu:
        return _read_device_tensor(data.detach(), argument)
    try:
        column = read_numpy(data.numpy(), argument)
    except (TypeError, RuntimeError):  # it has a gradient or a sign bit, or is bfloat16
        plain, bfloat = _without_bfloat(data.detach().resolve_neg())
        values = plain.numpy()
        column = Column(values.view("V2"), argument) if bfloat else read_numpy(values, argument)
    column.origin = _TORCH_ON_HOST
    return column


def _without_bfloat(tensor: Any) -> tuple[Any, bool]:
    torch = sys.modules["torch"]
    bfloat = tensor.dtype is torch.bfloat16
    return tensor.view(torch.int16) if bfloat else tensor, bfloat


def _read_device_tensor(data: Any, argument: str) -> Column:
    if not data.is_cuda:
        raise TypeError(f"{argument} is on {data.device}, which has no back end; pass .cpu().")
    plain, bfloat = _without_bfloat(data)
    return _from_gpu(plain, argument, Origin("torch", data.device.index, data.device), bfloat)


def read_jax(data: Any, argument: str) -> Column:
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
    return _from_gpu(data.view(np.int16) if bfloat else data, argument, origin, bfloat)
