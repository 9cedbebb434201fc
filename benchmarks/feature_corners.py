"""Slow corners beyond plain labels: every job x container x size.

Run: python -m benchmarks.feature_corners [WORD...]. It prints the worst cells first. Each rival gets
the container that suits it best, and is not charged for the conversion, except from lists.
"""

import argparse
import warnings
from functools import partial
from itertools import product

import evalica
import krippendorff
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch
from sklearn import metrics as sk
from torchmetrics import classification
from torchmetrics.functional import classification as tm

import fastmetrics as fm
from benchmarks.timing import duration, panel, race, ratio, scored, skewed, tagged

SIZES = {"small": 150, "medium": 23_000, "large": 1_300_000}
CLASSES = 6


def columns(array):
    return {f"c{number}": own.copy() for number, own in enumerate(array.T)}


CONTAINERS = {
    "NumPy": np.asarray,
    "list": np.ndarray.tolist,
    "pandas": lambda x: pd.Series(x) if x.ndim == 1 else pd.DataFrame(x),
    "Polars": lambda x: pl.Series(x) if x.ndim == 1 else pl.DataFrame(columns(x)),
    "Arrow": lambda x: pa.array(x) if x.ndim == 1 else pa.table(columns(x)),
    "PyTorch": torch.from_numpy,
}


def class_scores(rows):
    truth, _ = skewed(rows, CLASSES)
    logits = np.eye(CLASSES)[truth] + np.random.default_rng(0).normal(size=(rows, CLASSES))
    return truth, torch.from_numpy(logits).float().softmax(1).numpy()


def tensors(*arrays):
    return [torch.from_numpy(own) for own in arrays]


def from_scores(truth, scores):
    return fm.cohen_kappa(truth, fm.from_scores(scores, class_axis=1, labels=range(CLASSES)))


def kappa_from_scores(rows):
    truth, scores = given = class_scores(rows)
    theirs = partial(tm.multiclass_cohen_kappa, *tensors(scores, truth), CLASSES)
    return from_scores, given, lambda t, s: sk.cohen_kappa_score(t, np.argmax(s, 1)), theirs


def update(rows):
    given, total = skewed(rows, CLASSES), classification.MulticlassConfusionMatrix(CLASSES)
    theirs = partial(total.update, *tensors(*given[::-1]))
    return fm.Accumulator(labels=range(CLASSES)).update, given, sk.confusion_matrix, theirs


def area(ours, scikit, theirs, rows):
    truth, scores = scored(rows)
    return ours, (truth, scores), scikit, partial(theirs, *tensors(scores, truth * 1))


def area_of_classes(rows):
    def ours(truth, scores):
        return fm.roc_auc(truth, fm.from_scores(scores, class_axis=1, labels=range(CLASSES)))

    truth, scores = given = class_scores(rows)
    theirs = partial(tm.multiclass_auroc, *tensors(scores, truth), CLASSES)
    return ours, given, partial(sk.roc_auc_score, multi_class="ovr"), theirs


def many_labels(rows):
    truth, scores = tagged(rows, CLASSES)
    theirs = partial(tm.multilabel_f1_score, *tensors((scores > 1) * 1, truth * 1), CLASSES)
    ours = partial(fm.f1, average="macro", multilabel=True)
    return ours, (truth, scores > 1), partial(sk.f1_score, average="macro"), theirs


def raters(rows):
    table = panel(rows, 4, CLASSES)

    def theirs(table):
        return krippendorff.alpha(np.transpose(table), level_of_measurement="nominal")

    return fm.krippendorff_alpha, (table,), theirs, partial(evalica.alpha, pd.DataFrame(table.T))


JOBS = {
    "kappa from scores": kappa_from_scores,
    "an accumulator's update": update,
    "AUC": partial(area, fm.roc_auc, sk.roc_auc_score, tm.binary_auroc),
    "average precision": partial(
        area, fm.average_precision, sk.average_precision_score, tm.binary_average_precision
    ),
    "AUC of each class": area_of_classes,
    "multi-label F1": many_labels,
    "alpha": raters,
}


def measure(job, rows):
    """Yield each container's time, and the quickest rival's."""
    ours, given, takes_lists, other = JOBS[job](rows)
    for name, hold in CONTAINERS.items():
        held = [hold(own) for own in given]
        rivals = (
            [partial(takes_lists, *held)]
            if name == "list"
            else [partial(takes_lists, *given), other]
        )
        own, *theirs = race(partial(ours, *held), *rivals, seconds=0.1, rounds=1)
        yield f"{job}, {name}, {rows:,} rows", own, min(theirs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--worst", type=int, default=8)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cells = [
        cell
        for job, size in product(JOBS, SIZES)
        if all(word in f"{job} {size}" for word in arguments.words)
        for cell in measure(job, SIZES[size])
    ]
    cells.sort(key=lambda cell: cell[2] / cell[1])
    ratios = np.array([theirs / own for _, own, theirs in cells])
    print(
        f"Median {ratio(np.median(ratios))}; {(ratios >= 2).sum()} of {ratios.size} cells reach 2x.\n"
    )
    print("| Cell | Ours | Fastest library | Ratio |\n|---|--:|--:|--:|")
    for name, own, theirs in cells[: arguments.worst]:
        print(f"| {name} | {duration(own)} | {duration(theirs)} | {ratio(theirs / own)} |")
