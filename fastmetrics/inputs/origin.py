"""Where an input came from, so that work can be done there and results can go back there."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmetrics.inputs.torch_memory import as_cupy, new_tensor
from fastmetrics.runtime.arrays import Array, cupy, on_gpu

ON_HOST = nullcontext()
# PyTorch calls this stream 0, which CuPy can be set to read as each thread's own stream.
_LEGACY_DEFAULT_STREAM = 1


class Origin(NamedTuple):
    library: Literal["cupy", "torch", "jax"]
    gpu: int | None = None
    device: Any = None  # the library's own name for the device

    def wrap(self, result: Array) -> Any:
        """Hand over a result in this library. One on the host is copied."""
        module, on_host = sys.modules[self.library], not on_gpu(result)
        if on_host:
            result = np.array(result, order="C")
        if self.library == "cupy":
            with module.cuda.Device(self.gpu):
                return module.asarray(result)
        if self.library == "torch":
            if on_host:
                return module.from_numpy(result).to(self.device, non_blocking=True)
            # PyTorch can keep a tensor safe across streams only if the memory is its own.
            tensor = new_tensor(result.shape, result.dtype, self.device)
            as_cupy(tensor, result.dtype, self.gpu)[...] = result
            return tensor
        dtype = module.dtypes.canonicalize_dtype(result.dtype)
        narrowed = result.astype(dtype, copy=False)
        if dtype.kind == "i" and dtype != result.dtype and (narrowed != result).any():
            raise OverflowError("These integers do not fit JAX's int32; set jax_enable_x64.")
        return (
            module.device_put(narrowed, self.device)
            if on_host
            else module.numpy.from_dlpack(narrowed)
        )


class _Stream(NamedTuple):
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


@lru_cache(256)
def _as_cupy_stream(gpu: int, handle: int) -> AbstractContextManager[object]:
    return cupy().cuda.Stream.from_external(_Stream(handle or _LEGACY_DEFAULT_STREAM))


class _OnGpu:
    """Makes a GPU the current one and, for tensors, PyTorch's stream on it the current stream."""

    def __init__(self, origin: Origin, gpu: int) -> None:
        self._origin, self._gpu, self._device = origin, gpu, cupy().cuda.Device(gpu)
        self._stream: AbstractContextManager[object] = ON_HOST

    def __enter__(self) -> None:
        self._device.__enter__()
        if self._origin.library == "torch":
            stream = sys.modules["torch"].cuda.current_stream(self._gpu)
            self._stream = _as_cupy_stream(self._gpu, stream.cuda_stream)
            self._stream.__enter__()

    def __exit__(self, *error: object) -> None:
        self._stream.__exit__(None, None, None)
        self._device.__exit__(None, None, None)


def working_on(origin: Origin | None) -> AbstractContextManager[object]:
    """Put the work within on the caller's device and stream. Each public call does so once."""
    return ON_HOST if origin is None or origin.gpu is None else _OnGpu(origin, origin.gpu)


def common_origin(origins: Iterable[Origin | None]) -> Origin | None:
    """Return the first origin on a GPU, or else the first that there is."""
    known = [origin for origin in origins if origin is not None]
    on_gpus = [origin for origin in known if origin.gpu is not None]
    gpus = {origin.gpu: None for origin in on_gpus}
    if len(gpus) > 1:
        raise ValueError(f"The inputs are on different GPUs, {list(gpus)}; move them to one.")
    return (on_gpus or known or [None])[0]  # type: ignore[list-item]


def deliver(result: Array, origin: Origin | None) -> Any:
    """Give a result the type that the user's inputs call for."""
    if result.ndim == 0 and (origin is None or origin.gpu is None):
        return result.item()
    return result if origin is None else origin.wrap(result)
