"""What limits the gain from more cores. Run: python -m benchmarks.threads

Kernels release the GIL, so the share of a call that is spent outside them bounds the share that
holds it. It is an upper bound, because NumPy's larger operations release it too.
"""

import cProfile
import os
import pstats
from functools import partial
from threading import Event

import fastmetrics as fm
from benchmarks.timing import duration, race, scored, skewed
from fastmetrics.runtime.cores import thread_count
from fastmetrics.runtime.threads import map_tasks

KERNEL_CALLERS = ("call", "resample_curves")


def share_outside_kernels(call):
    with cProfile.Profile() as profile:
        call()
    stats = pstats.Stats(profile)
    inside = sum(
        figures[2]
        for (_, _, name), figures in stats.stats.items()
        if name in KERNEL_CALLERS or name.startswith("<built-in method fastmetrics")
    )
    return 1 - inside / stats.total_tt


def with_threads(count, call):
    os.environ["NUMBA_NUM_THREADS"] = str(count)
    call()


def wake_one():
    """The first task waits for the second, so a helper must run."""
    has_run = Event()
    map_tasks(lambda task: has_run.set() if task else has_run.wait(), [0, 1], 2)


if __name__ == "__main__":
    bootstrap = partial(fm.bootstrap, n_resamples=2000, progress=False)
    jobs = {
        "kappa, 1M int64 rows": partial(fm.cohen_kappa, *skewed(10**6, 10)),
        "kappa, 10M int64 rows": partial(fm.cohen_kappa, *skewed(10**7, 10)),
        "bootstrap, 50,000 rows, K = 1,000": partial(
            bootstrap, *skewed(50_000, 1000), metric="kappa"
        ),
        "bootstrap of the AUC, 100,000 rows": partial(bootstrap, *scored(100_000), metric="auc"),
        "compare, 100 models x 100,000 rows": partial(
            fm.compare,
            *skewed(100_000, 10, models=100),
            metric="kappa",
            n_resamples=2000,
            progress=False,
        ),
    }
    counts = [count for count in (1, 2, 4, 8, 16, 32, 64) if count <= thread_count()]
    print(f"Waking a thread and waiting for it takes {duration(*race(wake_one, seconds=0.5))}.\n")
    print(
        "| Job | Outside kernels |", *(f"{count} thread{'s' * (count > 1)} |" for count in counts)
    )
    print("|---|--:|" + "--:|" * len(counts))
    for name, call in jobs.items():
        times = race(*(partial(with_threads, count, call) for count in counts))
        share = share_outside_kernels(partial(with_threads, 1, call))
        print(f"| {name} | {share:.0%} |", *(f"{duration(own)} |" for own in times))
