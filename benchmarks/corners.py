"""Hunt for slow corners: a seeded sample of function x container x size x classes x option.

Run: python -m benchmarks.corners [--cells N] [--seed S]. It prints the worst cells first.
"""

import argparse
import itertools
import random
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch
from sklearn import metrics as sk
from torchmetrics.functional.classification import multiclass_confusion_matrix

import fastmetrics as fm
from benchmarks.timing import duration, kappa_of_tables, numpy_table, race, ratio, skewed

NAMES = np.array([f"class {number:03}" for number in range(1000)])
NUMBERS = {
    "list": np.ndarray.tolist,
    **{
        f"NumPy {name}": partial(np.asarray, dtype=name)
        for name in ("bool", "uint8", "int16", "int32", "int64", "float32", "float64")
    },
    "NumPy strided": lambda x: np.repeat(x, 2)[::2],
    "NumPy Fortran, 4 models": np.asarray,
    "pandas": pd.Series,
    "pandas nullable": partial(pd.Series, dtype="Int64"),
    "Polars": pl.Series,
    "Arrow": pa.array,
    "PyTorch": torch.from_numpy,
}
TEXT = {
    "list of text": np.ndarray.tolist,
    "NumPy text": np.asarray,
    "pandas text": pd.Series,
    "pandas categorical": partial(pd.Series, dtype="category"),
    "Polars text": pl.Series,
    "Polars categorical": partial(pl.Series, dtype=pl.Categorical),
    "Arrow text": pa.array,
}
MACRO = {"average": "macro"}
# Where scikit-learn lacks a metric, it is charged only for the table that the metric needs.
FUNCTIONS = {
    **{
        name: (getattr(fm, name), sk.confusion_matrix)
        for name in ("confusion_matrix", "informedness", "markedness", "scott_pi")
    },
    **{
        name: (partial(getattr(fm, name), **MACRO), sk.confusion_matrix)
        for name in ("specificity", "negative_predictive_value")
    },
    **{
        name: (partial(getattr(fm, name), **MACRO), partial(getattr(sk, f"{name}_score"), **MACRO))
        for name in ("precision", "recall", "f1", "jaccard")
    },
    **{
        name: (getattr(fm, name), getattr(sk, f"{name}_score"))
        for name in ("accuracy", "balanced_accuracy", "cohen_kappa")
    },
    "matthews_corrcoef": (fm.matthews_corrcoef, sk.matthews_corrcoef),
    "quadratic_weighted_kappa": (
        fm.quadratic_weighted_kappa,
        partial(sk.cohen_kappa_score, weights="quadratic"),
    ),
    "report": (fm.report, sk.classification_report),
    "asymptotic_interval": (
        partial(fm.asymptotic_interval, metric="cohen_kappa"),
        sk.cohen_kappa_score,
    ),
}
# scikit-learn stands for a resampling loop: it is charged one scoring for each resample.
RESAMPLES = 99
RESAMPLING = {
    function.__name__: (
        partial(function, metric="cohen_kappa", n_resamples=RESAMPLES),
        sk.cohen_kappa_score,
    )
    for function in (fm.bootstrap, fm.compare)
}
SWEEPS = {
    "confusion_matrix_at_thresholds": (
        fm.confusion_matrix_at_thresholds,
        sk.confusion_matrix_at_thresholds,
    ),
    "tune_thresholds": (
        partial(fm.tune_thresholds, metric="informedness"),
        sk.confusion_matrix_at_thresholds,
    ),
}
FUNCTIONS |= RESAMPLING | SWEEPS
OPTIONS = ["", "", "sample_weight", "ignore", "nan_policy", "by", "labels"]


def possible(function, container, rows, classes, option):
    widest = {"NumPy bool": 2, "NumPy uint8": 256}.get(container, 1000)
    needs_order = (
        function == "quadratic_weighted_kappa" and container in TEXT and option != "labels"
    )
    takes_by = function in ("confusion_matrix", "report", "asymptotic_interval", "bootstrap")
    if function in SWEEPS and (classes > 2 or "Fortran" in container):
        return False
    odd_ignore = option == "ignore" and (classes == 2 or function == "quadratic_weighted_kappa")
    return classes <= widest and not needs_order and not odd_ignore and (option != "by" or takes_by)


def measure(function, container, rows, classes, option, seed):
    """Return our time, the fastest library's, and unchecked NumPy's where it applies."""
    fortran, text = "Fortran" in container, container in TEXT
    codes = skewed(rows, classes, seed=seed)
    names = NAMES[:classes] if text else np.arange(classes)
    truth, guess = ((NUMBERS | TEXT)[container](names[x]) for x in codes)
    rng = np.random.default_rng(seed)
    values = {"sample_weight": rng.random(rows), "ignore": names[-1].item(), "nan_policy": "omit"}
    values |= {"by": rng.integers(0, 5, rows), "labels": names.tolist()}
    options = {option: values[option]} if option else {}
    models = np.asfortranarray([guess] * 4) if fortran else [guess]
    ours, theirs = FUNCTIONS[function]
    if function in SWEEPS:
        guess = rng.normal(codes[0])
        models = [guess]
        ours, theirs = (partial(call, pos_label=names[1].item()) for call in (ours, theirs))
    weights = options.get("sample_weight")
    # Rivals that lack an option are let off it. Above a million rows they do a share of the work.
    share = slice(rows // (100 if text else 10) if rows > 10**6 else rows)
    scale, part = rows / share.stop, None if weights is None else weights[share]
    calls = [
        partial(ours, truth, models if fortran else guess, **options),
        lambda: [theirs(truth[share], m[share], sample_weight=part) for m in models],
    ]
    scale *= RESAMPLES if function in RESAMPLING else 1
    counts_only = function not in [*RESAMPLING, *SWEEPS, "report", "asymptotic_interval"]
    if container == "PyTorch" and weights is None and counts_only:
        calls.append(partial(multiclass_confusion_matrix, guess[share], truth[share], classes))
    own, *libraries = race(*calls, seconds=0.2, rounds=2)
    if not (isinstance(truth, np.ndarray) and not text and rows >= 10_000 and counts_only):
        return own, min(libraries) * scale, None

    def by_hand():
        for model in models:
            t, p = (x.astype(np.intp) if x.dtype.kind == "f" else x for x in (truth, model))
            if option == "by":
                np.bincount((values["by"] * classes + t) * classes + p, minlength=5 * classes**2)
            else:
                kappa_of_tables(numpy_table(t, p, classes, weights))

    return own, min(libraries) * scale, race(by_hand, seconds=0.1, rounds=2)[0]


def show(title, results):
    print(f"\n| Cell | Ours | {title} | Ratio |\n|---|--:|--:|--:|")
    for (function, container, rows, classes, option), own, theirs in results:
        name = (
            f"`{function}`, {container}, {rows:,} rows, K = {classes:,}"
            + f", `{option}=`" * bool(option)
        )
        print(f"| {name} | {duration(own)} | {duration(theirs)} | {ratio(theirs / own)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--worst", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    sizes = [100, 100, 10_000, 100_000, 100_000, 10_000_000]
    every = itertools.product(FUNCTIONS, NUMBERS | TEXT, sizes, [2, 10, 1000], OPTIONS)
    cells = random.Random(arguments.seed).sample(
        [c for c in every if possible(*c)], arguments.cells
    )
    timed = [(cell, measure(*cell, arguments.seed)) for cell in cells]
    for place, title, goal in ((1, "Fastest library", 2), (2, "Unchecked NumPy", 1)):
        results = [(cell, times[0], times[place]) for cell, times in timed if times[place]]
        results.sort(key=lambda result: result[2] / result[1])
        ratios = np.array([theirs / own for _, own, theirs in results])
        print(
            f"\n{title}: median {ratio(np.median(ratios))}; {(ratios >= goal).sum()} of {ratios.size} cells reach {goal}x."
        )
        show(title, results[: arguments.worst])
