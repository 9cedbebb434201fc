"""Every timed job with its rivals. The ratio table and pytest-benchmark both use it."""

import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch
from scipy import optimize, sparse, stats
from sklearn import metrics as sk
from torchmetrics.classification import MulticlassConfusionMatrix
from torchmetrics.functional.classification import multiclass_cohen_kappa

import fastmetrics as fm
from benchmarks.timing import kappa_of_margins, kappa_of_tables, numpy_kappa, numpy_table, skewed
from fastmetrics.runtime.cores import thread_count

RNG = np.random.default_rng(0)
MILLION = 1_000_000
POOL = ThreadPoolExecutor(thread_count())
bootstrap = partial(fm.bootstrap, metric="cohen_kappa", rng=0, progress=False)
compare = partial(fm.compare, metric="cohen_kappa", rng=0, progress=False)


@dataclass
class Rival:
    name: str
    call: Callable
    target: float | None = None  # our speed over its speed
    scale: float = 1  # it does 1 / scale of a job whose cost is linear, to keep the run short
    reports_time: bool = False  # it runs in a process of its own, and returns its time


RACES = {}


def register(name, function, *arguments, **options):
    RACES[name] = partial(function, *arguments, **options)


def read_only(truth, guess):
    parts = [p for x in (truth, guess) for p in np.array_split(x, thread_count())]
    return lambda: list(POOL.map(np.max, parts))


def rapidstats(rows, call):
    """Time rapidstats apart, since it can crash the interpreter."""
    code = (
        "import polars, rapidstats as rs; from benchmarks.timing import *\n"
        f"t, p = map(polars.Series, skewed({rows}, 2, bool)); print(*race(lambda: {call}))"
    )
    return lambda: float(subprocess.check_output([sys.executable, "-c", code]))


def counting(rows, classes, dtype, target, everyone=False):
    truth, guess = skewed(rows, classes, dtype)
    rivals = [Rival("NumPy", partial(numpy_kappa, truth, guess, classes), target)]
    if dtype is np.int64 and classes <= 100:
        rivals.append(Rival("reading the input", read_only(truth, guess), 1 / 1.3))
        rivals.append(Rival("scikit-learn", partial(sk.cohen_kappa_score, truth, guess), 100))
    if everyone:
        tensors = partial(multiclass_cohen_kappa, *map(torch.from_numpy, (guess, truth)), classes)
        rivals.append(Rival("torchmetrics", tensors))
        rivals.append(Rival("torchmetrics, unchecked", partial(tensors, validate_args=False)))
    if dtype is bool:
        call = rapidstats(rows, "rs.metrics.confusion_matrix(t, p)")
        rivals.append(Rival("rapidstats", call, reports_time=True))
    return partial(fm.cohen_kappa, truth, guess), rivals


def sweep():
    truth, models = skewed(100_000, 10, np.uint8, 1000)
    loop = Rival("NumPy loop", lambda: [numpy_kappa(truth, guess, 10) for guess in models], 8)
    return partial(fm.cohen_kappa, truth, models), [loop]


def wide_frame():
    truth, models = skewed(100, 5, models=5000)
    frame = pd.DataFrame({f"model {number}": own for number, own in enumerate(models)})
    as_array = Rival("ours on its array", partial(fm.cohen_kappa, truth, models), 1 / 3)
    return partial(fm.cohen_kappa, truth, frame), [as_array]


def small():
    data = skewed(100, 5)
    return partial(fm.cohen_kappa, *data), [
        Rival("scikit-learn", partial(sk.cohen_kappa_score, *data), 25)
    ]


def text(hold):
    names = np.array(["negative", "neutral", "positive", "mixed", "off topic"])
    data = [hold(names[codes]) for codes in skewed(MILLION, 5)]
    rival = Rival("scikit-learn", partial(sk.cohen_kappa_score, *data), 20)
    if hold in (pd.Series, pl.Series, pa.array):
        plain = [np.asarray(own).astype(names.dtype) for own in data]
        rival = Rival("scikit-learn, on NumPy text", partial(sk.cohen_kappa_score, *plain), 60)
    if hold is pd.Categorical:
        rival = Rival("its integer codes", partial(fm.cohen_kappa, *(x.codes for x in data)), 0.5)
    return partial(fm.cohen_kappa, *data), [rival]


def stream():
    batches = [tuple(map(torch.from_numpy, skewed(256, 10, seed=seed))) for seed in range(1000)]

    def ours():
        total = 0
        for truth, guess in batches:
            total = total + fm.confusion_matrix(truth, guess)

    def theirs():
        total = MulticlassConfusionMatrix(10, validate_args=False)
        for truth, guess in batches:
            total.update(guess, truth)

    return ours, [Rival("torchmetrics, unchecked", theirs, 2)]


def one_model():
    truth, guess = skewed(MILLION, 5)

    def multinomial():
        shares = numpy_table(truth, guess, 5).ravel() / MILLION
        tables = RNG.multinomial(MILLION, shares, 10_000).reshape(-1, 5, 5)
        return np.quantile(kappa_of_tables(tables), [0.025, 0.975])

    scipy = partial(
        stats.bootstrap, (truth, guess), partial(numpy_kappa, classes=5), paired=True,
        vectorized=False, n_resamples=50, batch=5, method="percentile",
    )  # fmt: skip
    rivals = [Rival("SciPy", scipy, 2000, scale=200), Rival("NumPy multinomial", multinomial, 1.5)]
    return partial(bootstrap, truth, guess, n_resamples=10_000), rivals


def binary_bootstrap():
    call = rapidstats(300_000, "rs.Bootstrap(1000, seed=0).confusion_matrix(t, p)")
    ours = partial(bootstrap, *skewed(300_000, 2, bool), n_resamples=1000)
    return ours, [Rival("rapidstats", call, 300, reports_time=True)]


def imagenet_data():
    path = Path(__file__).parents[2] / "shared/data/imagenet.npz"
    if not path.exists():
        raise FileNotFoundError("the ImageNet predictions are not beside this checkout")
    return [np.load(path)[name].astype(np.int64) for name in ("y_true", "y_pred")]


def imagenet():
    truth, guess = imagenet_data()

    def loop():
        for _ in range(200):
            rows = RNG.integers(0, truth.size, truth.size)
            numpy_kappa(truth[rows], guess[rows], 1000)

    def margins_loop():
        for _ in range(200):
            rows = RNG.integers(0, truth.size, truth.size)
            t, p = truth[rows], guess[rows]
            kappa_of_margins(
                np.count_nonzero(t == p), np.bincount(t, None, 1000), np.bincount(p, None, 1000)
            )

    rivals = [
        Rival("NumPy loop", loop, 10, 10),
        Rival("NumPy loop, margins only", margins_loop, None, 10),
    ]
    return partial(bootstrap, truth, guess, n_resamples=2000), rivals


def unequal_rows(clustered):
    truth, guess = skewed(100_000, 5)
    cells, weights, clusters = (
        truth * 5 + guess,
        RNG.random(100_000),
        RNG.integers(0, 10_000, 100_000),
    )

    def loop():
        for _ in range(200):
            if clustered:
                drawn = np.bincount(RNG.integers(0, 10_000, 10_000), minlength=10_000)
                table = np.bincount(cells, drawn.astype(float)[clusters], 25)
            else:
                rows = RNG.integers(0, 100_000, 100_000)
                table = np.bincount(cells[rows], weights[rows], 25)
            kappa_of_tables(table.reshape(5, 5))

    options = {"clusters": clusters} if clustered else {"sample_weight": weights}
    return partial(bootstrap, truth, guess, n_resamples=2000, **options), [
        Rival("NumPy loop", loop, 5, 10)
    ]


def bca(job, *arguments):
    run = job(*arguments)[0]
    return partial(run, method="bca"), [
        Rival("our percentile", partial(run, method="percentile"), 0.5)
    ]


def paired(classes, accuracy, metric, target):
    truth, models = skewed(100_000, classes, models=100, accuracy=accuracy)
    if classes > 100:  # whole tables would not fit, so the rival keeps three margins
        parts = np.stack([np.where(models == truth, 0, 1), 2 + models], axis=1)
        width = classes + 2
    else:
        parts, width = (truth * classes + models)[:, None], classes**2
    cells = (parts + width * np.arange(100)[:, None, None]).reshape(-1, truth.size).T
    starts = np.arange(truth.size + 1) * cells.shape[1]
    ones = sparse.csr_array((np.ones(cells.size, np.float32), cells.ravel(), starts)).T

    def product():
        """Building the matrix and scoring the tables are not charged to the rival."""
        draws = [
            np.bincount(RNG.integers(0, truth.size, truth.size), minlength=truth.size)
            for _ in range(200)
        ]
        return ones @ np.stack(draws, axis=1, dtype=np.float32)

    def loop():
        for _ in range(20):
            rows = RNG.integers(0, truth.size, truth.size)
            drawn = truth[rows]
            [numpy_kappa(drawn, guess[rows], classes) for guess in models]

    rivals = [Rival("SciPy sparse product", product, target, 10)]
    rivals += [Rival("NumPy loop", loop, 75, 100)] * (target > 1)
    return partial(compare, truth, models, metric=metric, n_resamples=2000), rivals


def many_models():
    truth, models = skewed(100_000, 10, np.uint8, 1000)
    return partial(compare, truth, models), [
        Rival("our 100 models", partial(compare, truth, models[:100]), 1 / 12)
    ]


def by_delta_method():
    given = skewed(100_000, 10, np.uint8, 100)
    resampling = Rival("our 2,000 resamples", partial(compare, *given, n_resamples=2000), 3)
    return partial(compare, *given, method="asymptotic"), [resampling]


def few_models():
    short, long = (skewed(rows, 5, models=3) for rows in (100_000, 10 * MILLION))

    def allowed():
        compare(*short, n_resamples=10_000)
        for _ in range(5):
            fm.cohen_kappa(*long)

    return partial(compare, *long, n_resamples=10_000), [
        Rival("100,000 rows + 5 scorings", allowed, 1)
    ]


def ordinal_cuts():
    truth = skewed(MILLION, 5)[0]
    scores, costs = (
        truth * 0.6 + RNG.normal(0.5, 0.6, MILLION),
        np.subtract.outer(range(5), range(5)) ** 2,
    )

    def loss(cuts):
        table = numpy_table(truth, np.searchsorted(np.sort(cuts), scores), 5)
        return (table * costs).sum() / (table.sum(1) @ costs @ table.sum(0)) * MILLION

    ours = partial(fm.tune_thresholds, truth, scores, metric="quadratic_weighted_kappa")
    theirs = partial(optimize.minimize, loss, [0.5, 1.5, 2.5, 3.5], method="Nelder-Mead")
    assert ours().score >= 1 - theirs().fun - 1e-12
    return ours, [Rival("Nelder-Mead", theirs, 20)]


def binary_cut():
    truth = skewed(MILLION, 2)[0]
    scores = RNG.normal(truth)

    def theirs():
        tn, fp, fn, tp, thresholds = sk.confusion_matrix_at_thresholds(truth, scores)
        return thresholds[np.argmax(tp / (tp + fn) - fp / (fp + tn))]

    return partial(fm.tune_thresholds, truth, scores, metric="informedness"), [
        Rival("scikit-learn", theirs, 2)
    ]


def report():
    data = skewed(MILLION, 5)
    theirs = Rival(
        "scikit-learn", lambda: (sk.classification_report(*data), sk.cohen_kappa_score(*data)), 50
    )
    return lambda: repr(fm.report(*data)), [theirs]


register("kappa, 10M int64 rows, K = 5", counting, 10 * MILLION, 5, np.int64, 5, everyone=True)
register("kappa, 10M int64 rows, K = 100", counting, 10 * MILLION, 100, np.int64, 5)
register("kappa, 10M int64 rows, K = 1,000", counting, 10 * MILLION, 1000, np.int64, 4)
register("kappa, 10M uint8 rows, K = 5", counting, 10 * MILLION, 5, np.uint8, 15)
register("kappa, 10M uint8 rows, K = 16", counting, 10 * MILLION, 16, np.uint8, 15)
register("kappa, 10M uint8 rows, K = 33", counting, 10 * MILLION, 33, np.uint8, 10)
register("kappa, 10M uint8 rows, K = 250", counting, 10 * MILLION, 250, np.uint8, 10)
register("kappa, 10M booleans", counting, 10 * MILLION, 2, bool, 40)
register("kappa, 1,000 models x 100,000 uint8 rows", sweep)
register("kappa, a pandas frame of 5,000 models x 100 rows", wide_frame)
register("kappa, 100 rows", small)
register("kappa, 1M text labels, NumPy", text, np.asarray)
register("kappa, 1M text labels, list", text, np.ndarray.tolist)
register("kappa, 1M text labels, pandas", text, pd.Series)
register("kappa, 1M text labels, Polars", text, pl.Series)
register("kappa, 1M text labels, Arrow", text, pa.array)
register("kappa, 1M text labels, categorical", text, pd.Categorical)
register("stream, 1,000 batches of 256 rows", stream)
register("bootstrap, 1M rows, K = 5, 10,000 resamples", one_model)
register("bootstrap, 300,000 binary rows, 1,000 resamples", binary_bootstrap)
register("bootstrap, ImageNet, 2,000 resamples", imagenet)
register("bootstrap, 100,000 weighted rows, 2,000 resamples", unequal_rows, False)
register("bootstrap, 10,000 clusters, 2,000 resamples", unequal_rows, True)
register("BCa, 1M rows", bca, one_model)
register("BCa, ImageNet", bca, imagenet)
register("BCa, weighted rows", bca, unequal_rows, False)
register("BCa, clusters", bca, unequal_rows, True)
register("compare, 100 models x 100,000 rows x 2,000", paired, 10, 0.8, "cohen_kappa", 15)
register("compare, the same, 80% wrong", paired, 10, 0.2, "cohen_kappa", 1)
register("compare, the same, K = 1,000", paired, 1000, 0.8, "cohen_kappa", 1)
register("compare, the same, quadratic kappa", paired, 10, 0.8, "quadratic_weighted_kappa", 1)
register("compare, 100 models x 100,000 rows, asymptotic", by_delta_method)
register("compare, 1,000 models x 100,000 rows x 9,999", many_models)
register("compare, 3 models x 10M rows x 10,000", few_models)
register("thresholds, 1M rows, 5 grades", ordinal_cuts)
register("thresholds, 1M rows, 2 classes", binary_cut)
register("report, 1M rows", report)
