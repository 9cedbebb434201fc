"""Time public calls on a GPU beside their peers. Run: python -m benchmarks.gpu [PART ...]

Every timed call ends with a wait for the device, and every result is first checked against its
peer's. Classes are skewed, and predictions are 80% right.
"""

import argparse
import itertools
from dataclasses import astuple
from functools import cache, partial

import cupy
import numpy as np
import torch
from torchmetrics.classification import MulticlassConfusionMatrix
from torchmetrics.functional.classification import (
    multiclass_cohen_kappa,
    multiclass_confusion_matrix,
)

import fastmetrics as fm
from benchmarks.timing import duration, race, ratio
from fastmetrics.backends.cuda.launch import TUNING
from fastmetrics.inputs import plans

BYTES, INT64 = torch.uint8, torch.int64


def timed(*calls, seconds=0.6):
    def finished(call):
        call()
        torch.cuda.synchronize()

    return race(*(partial(finished, call) for call in calls), seconds=seconds, rounds=2)


@cache
def copy_bandwidth():
    """The bytes that a device copy reads and writes in a second."""
    source = torch.randint(256, (2**31,), dtype=BYTES, device="cuda")
    return 2 * source.nbytes / timed(partial(torch.empty_like(source).copy_, source))[0]


def skewed(rows, classes, dtype=INT64, models=None):
    shares = torch.arange(1, classes + 1, device="cuda") ** -1.3
    edges = shares.cumsum(0) / shares.sum()
    truth = torch.searchsorted(edges, torch.rand(rows, device="cuda"))
    truth = truth.clamp_(max=classes - 1).to(dtype)
    guess = torch.randint(classes, (models or 1, rows), dtype=dtype, device="cuda")
    for own in guess:
        torch.where(torch.rand(rows, device="cuda") < 0.8, truth, own, out=own)
    return truth, guess if models else guess[0]


def their_kappa(truth, guess, classes):
    return multiclass_cohen_kappa(guess, truth, classes, validate_args=False)


def their_table(truth, guess, classes):
    return multiclass_confusion_matrix(guess, truth, classes, validate_args=False)


def bincount_kappa(truth, guess, classes, weights=None):
    """From the margins alone, where torchmetrics' table would not fit or takes no weights."""
    truth, guess = truth.long(), guess.long()
    support, predicted = (torch.bincount(x, weights, classes).double() for x in (truth, guess))
    right = (truth == guess).sum() if weights is None else weights[truth == guess].double().sum()
    chance = support @ predicted / support.sum()
    return (right - chance) / (support.sum() - chance)


def show(job, ours, peer, inputs=(), figure=lambda result: result):
    found, expected = (torch.as_tensor(x, device="cuda").double() for x in (figure(ours()), peer()))
    assert torch.allclose(found, expected, atol=2e-3), job  # torchmetrics works in float32
    own, theirs = timed(ours, peer)
    share = f"{sum(x.nbytes for x in inputs) / own / copy_bandwidth():.0%}" if inputs else ""
    print(f"| {job} | {duration(own)} | {duration(theirs)} | {ratio(theirs / own)} | {share} |")


def kappa(rows, classes, dtype=INT64, peer=their_kappa, library=None):
    given = skewed(rows, classes, dtype)
    ours = partial(fm.cohen_kappa, *(map(cupy.from_dlpack, given) if library else given))
    kind = "bytes" if dtype == BYTES else f"{str(dtype).removeprefix('torch.')} rows"
    job = f"Kappa, {rows:,} {kind}, K = {classes:,}" + (f", as {library}" if library else "")
    show(job, ours, partial(peer, *given, classes), given if rows >= 10**7 else ())


def table(rows, classes):
    given = skewed(rows, classes)
    occurring = torch.cat(given).unique() if rows < 10**7 else torch.arange(classes, device="cuda")

    def in_full(cm):
        counts = torch.zeros((classes, classes), dtype=INT64, device="cuda")
        counts[occurring[:, None], occurring] = cm.counts
        return counts

    ours, peer = partial(fm.confusion_matrix, *given), partial(their_table, *given, classes)
    job = f"Table, {rows:,} int64 rows, K = {classes:,}"
    show(job, ours, peer, given if rows >= 10**7 else (), in_full)


def small(scale):
    for rows, classes in itertools.product([256, 10_000, 10**6, 10**7], [2, 10, 1000]):
        kappa(rows, classes)
    kappa(256, 10, library="CuPy arrays")
    table(256, 10)
    table(256, 1000)


def large(scale):
    for dtype, classes in itertools.product([INT64, BYTES], [5, 100]):
        kappa(int(500e6 * scale), classes, dtype)
    rows = int(200e6 * scale)
    kappa(rows, 1000)
    for classes in (10, 200, 1000):
        table(rows, classes)
    kappa(10**7, 50_000, peer=bincount_kappa)


def options(scale):
    """Inputs that the kernels were not tuned on."""
    rows = int(200e6 * scale)
    kappa(rows, 250, BYTES)
    kappa(rows, 1000, torch.int16)
    kappa(rows, 10, torch.float32, bincount_kappa)
    for classes, dtype in [(10, torch.float32), (10, torch.float64), (100, torch.float32)]:
        given, weights = skewed(rows, classes), torch.rand(rows, dtype=dtype, device="cuda")
        ours = partial(fm.cohen_kappa, *given, sample_weight=weights)
        job = (
            f"Kappa, {rows:,} rows with {str(dtype).removeprefix('torch.')} weights, K = {classes}"
        )
        show(
            job, ours, partial(bincount_kappa, *given, classes, weights.double()), [*given, weights]
        )
    truth, guess = skewed(rows, 19)
    masks = truth.to(BYTES).masked_fill_(torch.rand(rows, device="cuda") < 0.1, 255)
    peer = partial(multiclass_cohen_kappa, guess, masks, 19, ignore_index=255, validate_args=False)
    ours = partial(fm.cohen_kappa, masks, guess, ignore=255)
    show(f"Kappa, {rows:,} byte masks with `ignore=255`, K = 19", ours, peer, [masks, guess])
    spaced = truth * 10**6, guess * 10**6
    ours, peer = partial(fm.cohen_kappa, *spaced), partial(their_kappa, truth, guess, 19)
    show(f"Kappa, {rows:,} rows, 19 labels a million apart", ours, peer, spaced)
    groups = torch.randint(50, (rows,), dtype=BYTES, device="cuda")
    show(
        f"Tables, {rows:,} rows in 50 groups, K = 19",
        partial(fm.confusion_matrix, truth, guess, by=groups),
        lambda: torch.bincount((groups.long() * 19 + truth) * 19 + guess).view(50, 19, 19),
        [truth, guess, groups],
        lambda cm: cm.counts,
    )


def product_bootstrap(truth, models, classes, resamples):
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
            predicted = (models[:, None, part] == labels).flatten(0, 1).float()
            tables[label].addmm_(predicted, weights.T)
    tables = tables.view(classes, len(models), classes, resamples).double()
    chance = (tables.sum(2).transpose(0, 1) * tables.sum(0)).sum(1) / rows
    return (tables.diagonal(0, 0, 2).sum(-1) - chance) / (rows - chance)


def kappa_of_models(rows):
    truth, models = skewed(rows, 10, BYTES, 1000)
    show(
        f"Kappa, 1,000 models x {rows:,} bytes, K = 10",
        partial(fm.cohen_kappa, truth, models),
        lambda: torch.stack([their_kappa(truth, guess, 10) for guess in models]),
        [truth, models],
    )


def comparison(rows, count, classes):
    truth, models = skewed(rows, classes, BYTES, count)
    show(
        f"`compare`, {count:,} models x {rows:,} bytes, K = {classes}, 1,000 resamples",
        partial(fm.compare, truth, models, metric="cohen_kappa", n_resamples=1000),
        lambda: product_bootstrap(truth, models, classes, 1000).mean(1),
        figure=lambda board: board.estimate[np.argsort(board.model)],
    )


def sweeps(scale):
    rows = int(1e6 * scale)
    torch.backends.cuda.matmul.allow_tf32 = True  # exact here: the factors are small integers
    kappa_of_models(rows)
    kappa_of_models(rows + 3)
    for count, classes in [(1000, 10), (1000, 2), (100, 100)]:
        comparison(rows, count, classes)


def scores(scale):
    for shape, dtype in [
        ((8, 19, 2**21), torch.float16), ((16, 150, 2**18), torch.float16),
        ((16, 21, 513, 513), torch.bfloat16), ((40 * 10**6, 2), torch.float32),
        ((20 * 10**6, 10), torch.float32), ((20 * 10**6, 10), torch.float16),
        ((4 * 10**6, 100), torch.float32), ((500_000, 1000), torch.float16),
        ((16_384, 50_257), torch.bfloat16),
    ]:  # fmt: skip
        shape = (max(int(shape[0] * scale), 1), *shape[1:])
        logits = torch.randn(shape, dtype=dtype, device="cuda")
        truth = logits.roll(1, -1 if len(shape) > 2 else 0).argmax(1)
        truth = truth.to(BYTES if len(shape) > 2 else INT64)

        def ours(truth=truth, logits=logits):
            view = fm.from_scores(logits, class_axis=1)
            return fm.cohen_kappa(truth, view, axis=tuple(range(truth.ndim)))

        def peer(truth=truth, logits=logits):
            return bincount_kappa(truth.ravel(), logits.argmax(1).ravel(), logits.shape[1])

        show(
            f"Kappa, {str(dtype).removeprefix('torch.')} scores {shape}",
            ours,
            peer,
            [truth, logits],
        )


def update(classes, with_scores, steps=100):
    truth, guess = skewed(256, classes)
    preds = torch.randn(256, classes, device="cuda") if with_scores else guess
    total = fm.Accumulator(range(classes))
    theirs = MulticlassConfusionMatrix(classes, validate_args=False).cuda()

    def ours():
        total.reset()
        for _ in range(steps):
            total.update(truth, fm.from_scores(preds, class_axis=1) if with_scores else preds)
        return total

    def peer():
        theirs.reset()
        for _ in range(steps):
            theirs.update(preds, truth)
        return theirs.confmat

    job = f"{steps} updates of 256 {'rows of scores' if with_scores else 'labels'}, K = {classes:,}"
    show(job, ours, peer, figure=lambda total: total.compute().counts)


def updates(scale):
    for with_scores, classes in itertools.product([False, True], [2, 100, 1000]):
        update(classes, with_scores)


def tuning(scale):
    """Sweep the launch parameters, for a card that they were not chosen on."""
    defaults, rows = astuple(TUNING), int(200e6 * scale)
    settings = [(1024, 1, 192), (1024, 1, 96), (1024, 2, 96), (512, 2, 96), (512, 4, 48)]
    for job, function, given in [
        ("Kappa, bytes, K = 100", fm.cohen_kappa, skewed(rows, 100, BYTES)),
        ("Kappa, int64, K = 10", fm.cohen_kappa, skewed(rows, 10)),
        ("Table, int64, K = 1,000", fm.confusion_matrix, skewed(rows, 1000)),
    ]:
        for threads, blocks, kilobytes in settings:
            TUNING.__init__(threads, blocks, kilobytes << 10)
            plans._PLANS.clear()
            (own,) = timed(partial(function, *given), seconds=0.05)
            print(
                f"| {job}; {threads} threads, {blocks} blocks, {kilobytes} KB | {duration(own)} |"
            )
    TUNING.__init__(*defaults)


PARTS = {part.__name__: part for part in (small, large, options, sweeps, scores, updates, tuning)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {list(PARTS)}; by default, all but tuning"
    )
    parser.add_argument("--scale", type=float, default=1, help="lower it for a card under 80 GB")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()} copies {copy_bandwidth() / 1e12:.2f} TB/s.\n")
    print("| Job | Ours | Peer | Ratio | Of copy bandwidth |\n|---|--:|--:|--:|--:|")
    for name in arguments.parts or list(PARTS)[:-1]:
        PARTS[name](arguments.scale)
        cupy.get_default_memory_pool().free_all_blocks()
        torch.cuda.empty_cache()
