"""Timed jobs that start from a model's scores, or add a loop's batches."""

from functools import partial

import numpy as np
import torch
from torchmetrics.classification import MulticlassConfusionMatrix

import fastmetrics as fm
from benchmarks.races import RNG, Rival, read_only, register
from benchmarks.timing import skewed
from fastmetrics.integrations import TorchMetric

STEPS = 200


def scores(shape, target):
    logits, classes = RNG.standard_normal(shape, np.float32), shape[1]
    truth = skewed(logits.size // classes, classes)[0].reshape(shape[0], *shape[2:])
    true, scored = torch.from_numpy(truth), torch.from_numpy(logits)

    def ours():
        view = fm.from_scores(logits, class_axis=1)
        return fm.cohen_kappa(truth, view, axis=tuple(range(truth.ndim)))

    return ours, [
        Rival("NumPy", lambda: np.bincount((truth * classes + logits.argmax(1)).ravel()), target),
        # On a CPU, PyTorch's max is quicker than its argmax.
        Rival(
            "PyTorch", lambda: (true * classes + scored.max(1).indices).ravel().bincount(), target
        ),
        Rival("reading the input", read_only(truth.ravel(), logits.ravel().view(np.int64))),
    ]


def updates(classes, with_scores, make=fm.Accumulator, target=2):
    batches = [list(map(torch.from_numpy, skewed(256, classes, seed=seed))) for seed in range(8)]
    if with_scores:
        batches = [(truth, torch.randn(256, classes)) for truth, _ in batches]
    batches *= STEPS // len(batches)
    decide = partial(fm.from_scores, class_axis=1) if with_scores else None

    def accumulate(total):
        for truth, preds in batches:
            total.update(truth, decide(preds) if decide else preds)

    def as_torchmetrics(metric):
        for truth, preds in batches:
            metric.update(preds, truth)

    if make is TorchMetric:
        ours = partial(as_torchmetrics, TorchMetric("cohen_kappa", num_classes=classes))
    else:
        ours = partial(accumulate, make())
    theirs = partial(as_torchmetrics, MulticlassConfusionMatrix(classes, validate_args=False))
    return ours, [Rival("torchmetrics, unchecked", theirs, target)]


for shape in [(10**7, 2), (4 * 10**6, 10), (2 * 10**6, 20), (4, 19, 512, 1024), (50_000, 1000)]:
    register(f"kappa, float32 scores {shape}", scores, shape, 1.5 if shape[1] > 20 else 4)
for with_scores in (False, True):
    job = f"{STEPS} updates of 256 {'rows of scores' if with_scores else 'labels'}"
    for classes in (2, 100, 1000):
        register(f"{job}, K = {classes:,}", updates, classes, with_scores)
    register(f"{job}, K = 100, `TorchMetric`", updates, 100, with_scores, TorchMetric, None)
