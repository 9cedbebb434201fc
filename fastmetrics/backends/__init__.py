"""Pick the back end that owns an array."""

from fastmetrics.backends.cpu import CpuBackend
from fastmetrics.backends.protocol import Backend
from fastmetrics.runtime.arrays import Array, on_gpu

CPU: Backend = CpuBackend()


def backend_on(gpu: int | None) -> Backend:
    if gpu is None:
        return CPU
    from fastmetrics.backends.cuda import CudaBackend

    return CudaBackend(gpu)


def backend_of(array: Array) -> Backend:
    return backend_on(array.device.id if on_gpu(array) else None)
