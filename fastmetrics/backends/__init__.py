"""Pick the back end that owns an array."""

from fastmetrics.backends.cpu import CpuBackend
from fastmetrics.backends.cuda.backend import CudaBackend
from fastmetrics.backends.cuda.survey import REPORT_WORDS as REPORT_WORDS
from fastmetrics.backends.cuda.survey import culprit_in as culprit_in
from fastmetrics.backends.protocol import Backend
from fastmetrics.runtime.arrays import Array, gpu_of, widen_bfloat

CPU: Backend = CpuBackend()


def backend_on(gpu: int | None) -> Backend:
    return CPU if gpu is None else CudaBackend(gpu)


def backend_of(array: Array) -> Backend:
    return backend_on(gpu_of(array))


def as_doubles(array: Array) -> Array:
    """Return numbers of any dtype as float64, where they are."""
    return backend_of(array).as_doubles(widen_bfloat(array))
