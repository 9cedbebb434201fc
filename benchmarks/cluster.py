"""Dask, on two local workers of 1 GB each. Run: python -m benchmarks.cluster"""

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import fastmetrics as fm
from benchmarks.timing import duration, race, ratio

BLOCK = 5_000_000


def block(seed):
    """Stands in for reading a file: five skewed classes, as int64."""
    noise = np.random.default_rng(seed).integers(0, 256, (2, BLOCK), np.uint8)
    truth = np.minimum(noise[0] // 24, noise[1] // 52)
    return np.stack([truth, np.where(noise[1] % 5, truth, noise[0] % 5)], dtype=np.int64)


def arrays(rows):
    parts = [dask.delayed(block)(seed) for seed in range(rows // BLOCK)]
    both = da.concatenate([da.from_delayed(part, (2, BLOCK), np.int64) for part in parts], axis=1)
    return both[0], both[1]


def peak_megabytes():
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def streamed(client, rows):
    truth, guess = arrays(rows)
    (ours,) = race(lambda: fm.cohen_kappa(truth, guess))
    memory = max(client.run(peak_megabytes).values())
    (theirs,) = race(lambda: dask.compute(truth.sum(), guess.sum()))
    figures = f"{duration(ours)} | summing them | {duration(theirs)} | {ratio(theirs / ours)}"
    print(f"| {rows:,} rows, streamed; a worker peaks at {memory} MB | {figures} |", flush=True)


if __name__ == "__main__":
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    print("| Kappa of | Ours | Rival | Its time | Ratio |\n|---|--:|---|--:|--:|")
    with (
        LocalCluster(n_workers=2, memory_limit="1GB", **options) as cluster,
        Client(cluster) as client,
    ):
        for rows in (10**8, 10**9):
            streamed(client, rows)
    with LocalCluster(n_workers=2, memory_limit="4GB", **options) as cluster, Client(cluster):
        truth, guess = dask.persist(*arrays(10**8))
        wait([truth, guess])
        ours, theirs = race(
            lambda: fm.cohen_kappa(truth, guess),
            lambda: da.bincount(truth * 5 + guess, minlength=25).compute(),
            seconds=8,
        )
        figures = f"{duration(ours)} | `da.bincount` | {duration(theirs)} | {ratio(theirs / ours)}"
        print(f"| 100,000,000 rows, persisted | {figures} |")
