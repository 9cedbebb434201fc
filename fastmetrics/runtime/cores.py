"""How many threads a call may use."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def thread_count() -> int:
    """Return the cores this process may use, within its CPU quota and the caps it was given."""
    affinity = getattr(os, "sched_getaffinity", None)
    limits = [len(affinity(0)) if affinity else os.cpu_count() or 1, *_quotas()]
    for variable in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):  # joblib and Dask set these
        cap = os.environ.get(variable, "").partition(",")[0].strip()
        if cap.isdigit() and int(cap):
            limits.append(int(cap))
    return min(limits)


def threads_for(work: int, per_thread: int) -> int:
    """Return how many threads finish some work soonest. Each of two needs ``per_thread`` of it.

    The caller wakes them one after another, so T threads take ``work / T`` plus a time that grows
    with T. That is least where T is a square root.
    """
    wanted = math.isqrt(2 * (work // per_thread))
    return 1 if wanted < 2 else min(wanted, thread_count())


@cache
def _quotas() -> list[int]:
    """Return, in cores, each CPU quota on this process's control group or on one above it."""
    groups = [Path("/")]
    with suppress(OSError):
        groups += [Path(line.split(":", 2)[2]) for line in _OWN_CGROUPS.read_text().splitlines()]
    quotas = []
    for group in {str(above).lstrip("/") for own in groups for above in (own, *own.parents)}:
        version_2 = [_CGROUPS / group / "cpu.max"]
        version_1 = [_CGROUPS / "cpu" / group / f"cpu.cfs_{x}_us" for x in ("quota", "period")]
        for files in (version_2, version_1):
            with suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas
