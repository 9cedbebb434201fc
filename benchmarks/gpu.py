"""Time the CUDA back end, and sweep its launch parameters. Run: python -m benchmarks.gpu"""

import argparse
import itertools
from dataclasses import astuple
from functools import partial

import cupy
import torch
from torchmetrics.functional.classification import multiclass_cohen_kappa

import fastmetrics as fm
from benchmarks.timing import duration, race, ratio, skewed
from fastmetrics.backends.cuda.launch import TUNING


def timed(call, seconds=0.5):
    return race(lambda: (call(), cupy.cuda.Device().synchronize()), seconds=seconds, rounds=2)[0]


def release():
    cupy.get_default_memory_pool().free_all_blocks()
    torch.cuda.empty_cache()


def torchmetrics_kappa(truth, guess, classes):
    return multiclass_cohen_kappa(guess, truth, classes, validate_args=False)


def sweep(call):
    defaults, times = astuple(TUNING), {}
    for setting in itertools.product([128, 256, 512], [2, 4, 8, 16], [1, 8, 32]):
        TUNING.threads, TUNING.blocks_per_processor, TUNING.copies = setting
        times[setting] = timed(call, 0.03)
    TUNING.threads, TUNING.blocks_per_processor, TUNING.copies = defaults
    best = min(times, key=times.get)
    return f"{best}: {duration(times[best])}"


def one_model(rows, dtype, classes):
    base = min(rows, 1_000_000)
    truth, guess = (cupy.tile(cupy.asarray(x), rows // base) for x in skewed(base, classes, dtype))
    ours, target = partial(fm.cohen_kappa, truth, guess), cupy.empty_like(truth)
    # A copy of one input moves as many bytes as reading both.
    own, copy = timed(ours), timed(partial(cupy.copyto, target, truth))
    bincount = timed(lambda: cupy.bincount(truth.astype("i8", copy=False) * classes + guess))
    release()
    theirs = timed(partial(torchmetrics_kappa, *map(torch.from_dlpack, (truth, guess)), classes))
    figures = (
        f"{duration(own)} | {copy / own:.0%} | {ratio(theirs / own)} | {ratio(bincount / own)}"
    )
    print(f"| {truth.size:,} {dtype} rows, K = {classes} | {figures} | {sweep(ours)} |", flush=True)


def torch_bootstrap(truth, models, classes, resamples):
    """Tables as one tensor-core product for each true class, whose rows are made adjacent."""
    rows, order = truth.numel(), truth.argsort()
    sizes = torch.bincount(truth, minlength=classes).tolist()
    picks = torch.randint(rows, (resamples, rows), device="cuda")
    draws = torch.zeros((resamples, rows), dtype=torch.float32, device="cuda")
    draws.scatter_add_(1, picks, torch.ones((), device="cuda").expand_as(picks))
    labels = torch.arange(classes, dtype=models.dtype, device="cuda")[:, None]
    tables = torch.zeros((classes, len(models) * classes, resamples), device="cuda")
    for label, (members, drawn) in enumerate(
        zip(order.split(sizes), draws.split(sizes, 1), strict=True)
    ):
        for part, weights in zip(members.split(65_536), drawn.split(65_536, 1), strict=True):
            called = (models[:, None, part] == labels).flatten(0, 1).float()
            tables[label].addmm_(called, weights.T)
    tables = tables.view(classes, len(models), classes, resamples).double()
    chance = (tables.sum(2).transpose(0, 1) * tables.sum(0)).sum(1) / rows
    return (tables.diagonal(0, 0, 2).sum(-1) - chance) / (rows - chance)


def many_models(rows, count):
    truth, base = skewed(rows, 10, "uint8", 10)
    truth, models = cupy.asarray(truth), cupy.tile(cupy.asarray(base), (count // 10, 1))
    for model in range(10, count):  # make the copies differ
        models[model, model :: count // 7] = model % 10
    t, p = map(torch.from_dlpack, (truth, models))
    torch.backends.cuda.matmul.allow_tf32 = True  # exact here: the factors are small integers
    jobs = {
        "kappa | torchmetrics loop": (
            partial(fm.cohen_kappa, truth, models),
            lambda: [torchmetrics_kappa(t, guess, 10) for guess in p],
        ),
        "compare, 1,000 resamples | PyTorch products": (
            partial(fm.compare, truth, models, metric="cohen_kappa", n_resamples=1000),
            partial(torch_bootstrap, t, p, 10, 1000),
        ),
    }
    print(
        f"\n| {count:,} models x {rows:,} rows | Rival | Ours | Its time | Ratio |\n|---|---|--:|--:|--:|"
    )
    for name, calls in jobs.items():
        own, theirs = map(timed, calls)
        print(f"| {name} | {duration(own)} | {duration(theirs)} | {ratio(theirs / own)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000_000, help="lower it for a small card")
    rows = parser.parse_args().rows
    print(torch.cuda.get_device_name(), "with defaults", TUNING)
    print(
        "| Kappa of | Ours | Of copy bandwidth | Over torchmetrics | Over `cupy.bincount` | Best launch |"
    )
    print("|---|--:|--:|--:|--:|---|")
    for dtype, classes in itertools.product(["int64", "uint8"], [5, 100]):
        one_model(rows, dtype, classes)
        release()
    many_models(rows // 500, 1000)
