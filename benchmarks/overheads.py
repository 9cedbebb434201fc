"""Jobs whose time goes into planning a call, or into anything but the rows themselves."""

from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torchmetrics.functional.classification import (
    multiclass_cohen_kappa,
    multiclass_confusion_matrix,
)

import fastmetrics as fm
from benchmarks.races import MILLION, RNG, Rival, bootstrap, register
from benchmarks.timing import kappa_of_tables, numpy_kappa, numpy_table, skewed

BATCHES = 500  # so many that the labels of one have left every cache before it returns


def in_turn(function, batches):
    """Call the function on a different batch each time, as a real loop does."""
    upcoming = cycle(batches)
    return lambda: function(*next(upcoming))


def small_batches(rows, classes):
    return [skewed(rows, classes, seed=seed) for seed in range(BATCHES)]


def small_option(rows, classes=5, option=None):
    batches, options = small_batches(rows, classes), {}
    if option == "weights":
        options = {"sample_weight": RNG.random(rows)}
    elif option == "ignore":
        batches = [(np.where(RNG.random(rows) < 0.1, -1, t), p) for t, p in batches]
        options = {"ignore": -1}
    plain = in_turn(fm.cohen_kappa, small_batches(rows, 5))
    return in_turn(partial(fm.cohen_kappa, **options), batches), [
        Rival("our 5 plain classes", plain, 1 / 3)
    ]


def tensors(ours, theirs, classes):
    batches = [tuple(map(torch.from_numpy, batch)) for batch in small_batches(256, classes)]
    unchecked = in_turn(lambda t, p: theirs(p, t, classes, validate_args=False), batches)
    return in_turn(ours, batches), [Rival("torchmetrics, unchecked", unchecked, 2)]


def ten_thousand(option):
    rows, classes = 10_000, 10
    truth, guess = skewed(rows, classes)
    weights, groups = RNG.random(rows), RNG.integers(0, 5, rows)
    strided = [np.repeat(x, 2)[::2] for x in (truth, guess)]
    masks = [x.reshape(100, 100) for x in (truth, guess)]
    models = np.asfortranarray([guess] * 4)
    kappa = partial(fm.cohen_kappa, truth, guess)

    def without_last_class():
        kept = truth != classes - 1
        return numpy_kappa(truth[kept], guess[kept], classes)

    ours, theirs = {
        "plain": (kappa, partial(numpy_kappa, truth, guess, classes)),
        "strided, weights": (
            partial(fm.cohen_kappa, *strided, sample_weight=weights),
            partial(numpy_kappa, *strided, classes, weights),
        ),
        "`ignore=`": (partial(kappa, ignore=classes - 1), without_last_class),
        "two axes": (
            partial(fm.cohen_kappa, *masks, axis=(0, 1)),
            lambda: numpy_kappa(masks[0].ravel(), masks[1].ravel(), classes),
        ),
        "4 Fortran models": (
            partial(fm.cohen_kappa, truth, models),
            lambda: [numpy_kappa(truth, model, classes) for model in models],
        ),
        "`by=`": (
            lambda: fm.cohen_kappa(fm.confusion_matrix(truth, guess, by=groups)),
            lambda: kappa_of_tables(
                np.bincount((groups * classes + truth) * classes + guess).reshape(5, classes, -1)
            ),
        ),
        "table": (
            partial(fm.confusion_matrix, truth, guess),
            partial(numpy_table, truth, guess, classes),
        ),
    }[option]
    return ours, [Rival("NumPy", theirs, 1)]


def summing(classes, groups):
    def table(seed):
        by = None if groups is None else RNG.integers(0, groups, 4096)
        return fm.confusion_matrix(*skewed(4096, classes, seed=seed), by=by)

    tables = [table(seed) for seed in range(1000)]
    tenth = Rival("our 100 tables", lambda: sum(tables[:100]).shape, 1 / 12)
    return lambda: sum(tables).shape, [tenth]


def rare_positives():
    truth, guess = RNG.random((2, 5 * MILLION)) < 1e-4
    easy = Rival(
        "our even classes", partial(fm.cohen_kappa, *skewed(5 * MILLION, 2, "u1")), 1 / 1.5
    )
    return partial(fm.cohen_kappa, truth.view("u1"), guess.view("u1")), [easy]


def spaced(function, dtype, classes):
    truth, guess = skewed(5 * MILLION, classes, dtype)
    easy = Rival("our labels from 0", partial(function, truth, guess), 1 / 3)
    return partial(function, truth * 100, guess * 100), [easy]


def few_weights():
    data, weights = skewed(MILLION, 5), RNG.choice([0.5, 1, 2.5, 4], MILLION)
    unweighted = Rival("our unweighted", partial(bootstrap, *data), 1 / 5)
    return partial(bootstrap, *data, sample_weight=weights), [unweighted]


def by_times(hold):
    data = skewed(MILLION, 5)
    days = pd.Series(pd.date_range("2024-01-01", periods=365)[RNG.integers(0, 365, MILLION)])
    naive = Rival("our naive dates", partial(fm.confusion_matrix, *data, by=days), 1 / 2)
    return partial(fm.confusion_matrix, *data, by=hold(days)), [naive]


def by_name():
    names = np.array([f"site {number}" for number in range(10_000)])
    cm = fm.confusion_matrix(*skewed(100_000, 5), by=np.resize(names, 100_000))
    names = cm.groups.tolist()
    return lambda: [cm[name] for name in names], [Rival("`list(cm)`", partial(list, cm), 1 / 2)]


for rows in (100, 1000):
    register(f"kappa, {rows:,} rows, weights", small_option, rows, option="weights")
    register(f"kappa, {rows:,} rows, `ignore=-1`", small_option, rows, option="ignore")
    register(f"kappa, {rows:,} rows, K = 100", small_option, rows, 100)
for classes in (2, 100, 1000):
    size = f"tensors of 256 rows, K = {classes:,}"
    register(f"kappa, {size}", tensors, fm.cohen_kappa, multiclass_cohen_kappa, classes)
    register(f"table, {size}", tensors, fm.confusion_matrix, multiclass_confusion_matrix, classes)
for option in ("plain", "strided, weights", "`ignore=`", "two axes", "4 Fortran models", "`by=`"):
    register(f"kappa, 10,000 rows, {option}", ten_thousand, option)
register("table, 10,000 rows", ten_thousand, "table")
register("`sum` of 1,000 tables, K = 1,000", summing, 1000, None)
register("`sum` of 1,000 tables, 10,000 groups", summing, 5, 10_000)
register("kappa, 5M bytes, 0.01% positives", rare_positives)
register("kappa, 5M bytes, labels 0, 100, 200", spaced, fm.cohen_kappa, np.uint8, 3)
register("table, 5M int64 rows, 100 labels spaced by 100", spaced, fm.confusion_matrix, int, 100)
register("bootstrap, 1M rows of 4 distinct weights", few_weights)
register("table, 1M rows by zoned times", by_times, lambda days: days.dt.tz_localize("Asia/Tokyo"))
register("table, 1M rows by periods", by_times, lambda days: days.dt.to_period("D"))
register("table, 1M rows by Arrow dates", by_times, lambda days: pa.array(days).cast("date32"))
register("`cm[name]` for each of 10,000 groups", by_name)
