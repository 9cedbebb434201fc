"""Races of the areas, multi-label data and batched thresholds. Importing this registers them."""

import subprocess
import sys
from functools import partial

import numpy as np
from sklearn import metrics as sk

import fastmetrics as fm
from benchmarks.races import MILLION, Rival, bootstrap, compare, register
from benchmarks.timing import scored, tagged


def rapidstats(rows, call):
    """Time rapidstats apart, since it can crash the interpreter."""
    code = (
        "import polars, rapidstats as rs; from benchmarks.timing import *\n"
        f"t, s = map(polars.Series, scored({rows})); print(*race(lambda: {call}))"
    )
    timed = lambda: float(subprocess.check_output([sys.executable, "-c", code]))  # noqa: E731
    return partial(Rival, "rapidstats", timed, reports_time=True)


def area(ours, name, target):
    truth, scores = scored(MILLION)
    theirs = partial(getattr(sk, f"{name}_score"), truth, scores)
    assert np.isclose(ours(truth, scores), theirs())
    rivals = [
        rapidstats(MILLION, f"rs.metrics.{name}(t, s)")(target),
        Rival("scikit-learn", theirs),
    ]
    return partial(ours, truth, scores), rivals


def area_bootstrap():
    theirs = rapidstats(100_000, "rs.Bootstrap(iterations=1000, seed=0).roc_auc(t, s)")
    return partial(bootstrap, *scored(100_000), metric="auc", n_resamples=1000), [theirs(30)]


def area_board(resamples=2000, timed=20):
    truth, models = scored(100_000, 50)
    sides = []
    for order in np.argsort(models, axis=1):
        is_positive = truth[order]
        sides.append(
            (order[is_positive], order[~is_positive], (~is_positive).cumsum()[is_positive] - 1)
        )

    def loop():
        rng = np.random.default_rng(0)
        for _ in range(timed):
            drawn = np.bincount(rng.integers(0, truth.size, truth.size), minlength=truth.size)
            for positives, negatives, below in sides:
                own, others = drawn[positives], drawn[negatives].cumsum()
                own @ others[below] / (own.sum() * others[-1])

    ours = partial(compare, truth, models, metric="auc", n_resamples=resamples)
    return ours, [Rival("NumPy loop, presorted", loop, 20, resamples / timed)]


def many_labels():
    truth, scores = tagged(100_000, 100)
    guess = scores > 1

    def three_sums():
        return np.mean(2 * (truth & guess).sum(0) / (truth.sum(0) + guess.sum(0)))

    ours = partial(fm.f1, truth, guess, average="macro", multilabel=True)
    assert np.isclose(ours(), three_sums())
    theirs = partial(sk.f1_score, truth, guess, average="macro")
    return ours, [Rival("three NumPy sums", three_sums, 4), Rival("scikit-learn", theirs)]


def many_cuts(multilabel):
    tune = partial(fm.tune_thresholds, metric="f1")
    truth, scores = tagged(100_000, 100) if multilabel else scored(100_000, 100)
    pairs = list(
        zip(truth.T, scores.T, strict=True) if multilabel else ((truth, s) for s in scores)
    )
    loop = Rival("a loop of single calls", lambda: [tune(*pair) for pair in pairs], 1.5)
    return partial(tune, truth, scores, multilabel=multilabel), [loop]


register("AUC, 1M float32 scores", area, fm.roc_auc, "roc_auc", 3)
register("average precision, the same", area, fm.average_precision, "average_precision", None)
register("AUC, bootstrap, 100,000 rows, 1,000 resamples", area_bootstrap)
register("AUC, compare, 50 models x 100,000 rows x 2,000", area_board)
register("multi-label F1, 100,000 x 100 booleans", many_labels)
register("thresholds of 100 models x 100,000 rows", many_cuts, False)
register("thresholds of 100 labels x 100,000 rows", many_cuts, True)
