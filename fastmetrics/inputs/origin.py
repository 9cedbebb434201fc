"""Where an input came from, so that results can go back there."""

import sys
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmetrics.runtime.arrays import Array, on_gpu


class Origin(NamedTuple):
    library: Literal["cupy", "torch", "jax"]
    gpu: int | None = None
    device: Any = None  # the library's own name for the device

    def wrap(self, result: Array) -> Any:
        """Hand over a host array by copy, or a CuPy array as it is, in this library."""
        module, on_host = sys.modules[self.library], not on_gpu(result)
        if on_host:
            result = np.array(result, order="C")
        if self.library == "cupy":
            with module.cuda.Device(self.gpu):
                return module.asarray(result)
        if self.library == "torch":
            if on_host:
                return module.from_numpy(result).to(self.device, non_blocking=True)
            return module.from_dlpack(result)
        dtype = module.dtypes.canonicalize_dtype(result.dtype)
        narrowed = result.astype(dtype, copy=False)
        if dtype.kind == "i" and dtype != result.dtype and (narrowed != result).any():
            raise OverflowError("These integers do not fit JAX's int32; set jax_enable_x64.")
        return (
            module.device_put(narrowed, self.device)
            if on_host
            else module.numpy.from_dlpack(narrowed)
        )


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
