"""Side-by-side timing, generated data and hand-written NumPy rivals."""

import time

import numpy as np


def skewed(rows, classes, dtype=np.int64, models=None, accuracy=0.8, seed=0):
    """Class k has a share proportional to 1 / (k + 1)^1.5; errors fall evenly on all classes."""
    rng = np.random.default_rng(seed)
    shares = np.arange(1, classes + 1) ** -1.5
    truth = rng.choice(classes, rows, p=shares / shares.sum()).astype(dtype)
    guess = np.empty((models or 1, rows), dtype)
    for row in guess:
        other = (truth.astype(np.int64) + rng.integers(1, classes, rows)) % classes
        row[:] = np.where(rng.random(rows) < accuracy, truth, other)
    return truth, guess if models else guess[0]


def race(*calls, seconds=2.0, rounds=3):
    """Return each call's best time. They take turns, so that a noisy machine hits all alike."""
    best, spent, repeats = [np.inf] * len(calls), [0.0] * len(calls), []
    calls[0]()  # ours may have kernels to compile, which resources.py times
    for number, call in enumerate(calls):
        start = time.perf_counter()
        call()
        first = time.perf_counter() - start
        if first > 5:  # too long to repeat, and too long for warming up to matter
            best[number], spent[number] = first, np.inf
        repeats.append(1)
    for turn in range(200):
        for number, call in enumerate(calls):
            if spent[number] > seconds / len(calls) and (turn >= rounds or spent[number] > 5):
                continue
            start = time.perf_counter()
            for _ in range(repeats[number]):
                call()
            elapsed = time.perf_counter() - start
            spent[number] += elapsed
            best[number] = min(best[number], elapsed / repeats[number])
            repeats[number] = max(1, int(0.002 / best[number]))
    return best


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def ratio(value):
    return f"{value:,.0f}x" if value >= 20 else f"{value:.2f}x" if value < 2 else f"{value:.1f}x"


def kappa_of_margins(right, actual, called):
    n = actual.sum(-1)
    chance = (actual * called).sum(-1) / n
    return (right - chance) / (n - chance)


def kappa_of_tables(tables):
    return kappa_of_margins(np.trace(tables, axis1=-2, axis2=-1), tables.sum(-1), tables.sum(-2))


def numpy_table(truth, guess, classes, weights=None):
    """The fastest peer: it knows the number of classes, and checks nothing."""
    cells = truth.astype(np.intp, copy=False) * classes + guess
    return np.bincount(cells, weights, classes * classes).reshape(classes, classes)


def numpy_kappa(truth, guess, classes, weights=None):
    return kappa_of_tables(numpy_table(truth, guess, classes, weights))


def panel(items, raters, classes, accuracy=0.8, missing=0.2):
    """Return the ratings of items x raters, with NaN for the gaps."""
    _, table = skewed(items, classes, np.float64, raters, accuracy)
    table[np.random.default_rng(1).random(table.shape) < missing] = np.nan
    return table.T.copy()


def crowd(ratings, classes=5, raters=10_000):
    """Return item, rater and rating in a random order, with ten ratings of each item."""
    rng, items = np.random.default_rng(0), ratings // 10
    _, rating = skewed(items, classes, np.int64, 10)
    rater = (rng.integers(raters, size=items) + 997 * np.arange(10)[:, None]) % raters
    order = rng.permutation(ratings)
    return order % items, rater.ravel()[order], rating.ravel()[order]


def scored(rows, models=None):
    """Return a truth with 30% positives, and float32 scores whose AUC is about 0.85."""
    rng = np.random.default_rng(0)
    truth = rng.random(rows) < 0.3
    noise = rng.standard_normal(rows if models is None else (models, rows), np.float32)
    return truth, noise + np.float32(1.5) * truth


def tagged(rows, labels):
    """Return multi-label truth, in which each label is on 5% of the rows, and float32 scores."""
    rng = np.random.default_rng(0)
    truth = rng.random((rows, labels)) < 0.05
    return truth, rng.standard_normal(truth.shape, np.float32) / 2 + np.float32(1.5) * truth
