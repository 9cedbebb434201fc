"""The Numba back end."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from fastmetrics.backends.cpu import counting, resampling
from fastmetrics.backends.cpu.byte_kernels import suits_bytes
from fastmetrics.backends.protocol import Job
from fastmetrics.runtime.arrays import Array, to_host


class CpuBackend:
    count = staticmethod(counting.count)
    encode = staticmethod(counting.encode)
    resample = staticmethod(resampling.resample)
    add_rows = staticmethod(resampling.add_rows)

    def prefers_margins(self, job: Job) -> bool:
        return suits_bytes(job, margins=True)

    def activate(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def asarray(self, array: Array) -> Array:
        return to_host(array)
