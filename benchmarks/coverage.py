"""How often do 95% intervals hold the true value? Run: python -m benchmarks.coverage

Each population is a table of cell probabilities, or a simulator whose table is known. The ideal
width is 3.92 standard deviations of the estimate over the simulated test sets.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

import fastmetrics as fm

METHODS = ("smoothed", "percentile", "bca")


def binary(prevalence, recall, specificity):
    rates = np.array([[specificity, 1 - specificity], [1 - recall, recall]])
    return rates * [[1 - prevalence], [prevalence]]


def nominal(shares, accuracy):
    size = len(shares)
    rates = np.where(np.eye(size), accuracy, (1 - accuracy) / (size - 1))
    return rates * (np.array(shares) / np.sum(shares))[:, None]


def ordinal(shares, blur):
    rates = np.exp(-abs(np.subtract.outer(*[np.arange(len(shares))] * 2)) / blur)
    return rates / rates.sum(1, keepdims=True) * (np.array(shares) / np.sum(shares))[:, None]


def draw_rows(cells, rows, rng):
    return *np.divmod(rng.choice(cells.size, rows, p=cells.ravel()), len(cells)), {}


def draw_strata(cells, rows, rng):
    sizes = np.rint(cells.sum(1) * rows).astype(int)
    counts = rng.multinomial(sizes, cells / cells.sum(1, keepdims=True)).ravel()
    return *np.divmod(np.repeat(np.arange(cells.size), counts), len(cells)), {"stratify": True}


def draw_weighted(sigma, cells, rows, rng):
    return *draw_rows(cells, rows, rng)[:2], {"sample_weight": rng.lognormal(0, sigma, rows)}


def draw_clusters(size, correlation, cells, rows, rng):
    """Each row copies its cluster's own cell with some chance, so the cells keep their shares."""
    cluster = np.arange(rows) // size
    shared = rng.choice(cells.size, cluster[-1] + 1, p=cells.ravel())[cluster]
    own = rng.choice(cells.size, rows, p=cells.ravel())
    cell = np.where(rng.random(rows) < correlation**0.5, shared, own)
    return *np.divmod(cell, len(cells)), {"clusters": cluster}


@dataclass
class Population:
    name: str
    metric: Callable
    cells: np.ndarray
    rows: int
    draw: Callable = field(default=draw_rows)


QWK, MACRO_F1 = fm.quadratic_weighted_kappa, partial(fm.f1, average="macro")
RARE, EVEN, GRADES = binary(0.01, 0.9, 0.95), [1] * 100, [5, 4, 3, 2, 1]
POPULATIONS = [
    Population("10 positives, informedness", fm.informedness, RARE, 1000),
    Population("10 positives, markedness", fm.markedness, binary(0.01, 0.8, 0.998), 1000),
    Population("10 positives, kappa", fm.cohen_kappa, binary(0.01, 0.7, 0.99), 1000),
    Population("10 positives, F1", fm.f1, binary(0.02, 0.8, 0.99), 500),
    Population("5 positives, MCC", fm.matthews_corrcoef, binary(0.025, 0.8, 0.97), 200),
    Population(
        "one rare class in 5, informedness", fm.informedness, nominal([50, 30, 10, 9, 1], 0.88), 800
    ),
    Population("40 rows, 97% right, kappa", fm.cohen_kappa, binary(0.5, 0.97, 0.97), 40),
    Population("1,000 rows, 99.7% right, accuracy", fm.accuracy, nominal([1] * 4, 0.997), 1000),
    Population(
        "10 classes of 10, 97% right, balanced accuracy",
        fm.balanced_accuracy,
        nominal([1] * 10, 0.97),
        100,
    ),
    Population("weak model, 60 rows, kappa", fm.cohen_kappa, nominal([3, 2, 1], 0.4), 60),
    Population("guessing, 200 rows, MCC", fm.matthews_corrcoef, binary(0.1, 0.1, 0.9), 200),
    Population("5 grades, 50 rows, quadratic kappa", QWK, ordinal(GRADES, 0.6), 50),
    Population("5 grades, 200 close rows, quadratic kappa", QWK, ordinal(GRADES, 0.35), 200),
    Population(
        "skewed grades, linear kappa",
        partial(fm.cohen_kappa, weights="linear"),
        ordinal([80, 10, 6, 4], 0.5),
        150,
    ),
    Population("100 classes of 5, macro F1", MACRO_F1, nominal(EVEN, 0.7), 500),
    Population("100 classes of 5, markedness", fm.markedness, nominal(EVEN, 0.7), 500),
    Population("100 classes of 5, informedness", fm.informedness, nominal(EVEN, 0.7), 500),
    Population(
        "100 classes of 10, each recall", partial(fm.recall, average=None), nominal(EVEN, 0.9), 1000
    ),
    Population(
        "100 classes of 10, each markedness",
        partial(fm.markedness, average=None),
        nominal(EVEN, 0.8),
        1000,
    ),
    Population("stratified, 10 positives, informedness", fm.informedness, RARE, 1000, draw_strata),
    Population(
        "stratified, 100 classes of 5, markedness",
        fm.markedness,
        nominal(EVEN, 0.7),
        500,
        draw_strata,
    ),
    Population(
        "stratified, 100 classes of 3, recall",
        fm.balanced_accuracy,
        nominal(EVEN, 0.6),
        300,
        draw_strata,
    ),
    Population(
        "20 clusters of 25, kappa",
        fm.cohen_kappa,
        binary(0.3, 0.85, 0.9),
        500,
        partial(draw_clusters, 25, 0.2),
    ),
    Population(
        "100 clusters of 10, rare, informedness",
        fm.informedness,
        binary(0.05, 0.9, 0.95),
        1000,
        partial(draw_clusters, 10, 0.5),
    ),
    Population(
        "30 loose clusters, 99% right, kappa",
        fm.cohen_kappa,
        binary(0.4, 0.99, 0.99),
        600,
        partial(draw_clusters, 20, 0.02),
    ),
    Population(
        "30 clusters of 300 independent rows, kappa",
        fm.cohen_kappa,
        binary(0.3, 0.85, 0.9),
        9000,
        partial(draw_clusters, 300, 0),
    ),
    Population(
        "2,000 clusters of 5, plentiful, kappa",
        fm.cohen_kappa,
        binary(0.3, 0.85, 0.9),
        10_000,
        partial(draw_clusters, 5, 0.2),
    ),
    Population(
        "20 clusters of 100, a few of them very bad, kappa",
        fm.cohen_kappa,
        binary(0.3, 0.9, 0.9),
        2000,
        partial(draw_clusters, 100, 0.1),
    ),
    Population(
        "weights, 200 rows, kappa",
        fm.cohen_kappa,
        nominal([3, 2, 1], 0.85),
        200,
        partial(draw_weighted, 1.0),
    ),
    Population(
        "weights, 20 positives, informedness",
        fm.informedness,
        RARE,
        2000,
        partial(draw_weighted, 0.7),
    ),
    Population("plentiful, kappa", fm.cohen_kappa, nominal(GRADES, 0.8), 10_000),
    Population("plentiful, quadratic kappa", QWK, ordinal(GRADES, 0.6), 10_000),
    Population(
        "plentiful, 5% positives, informedness", fm.informedness, binary(0.05, 0.8, 0.9), 20_000
    ),
]


def study(population, trials, methods=METHODS, resamples=999):
    """Return each method's coverage, and its mean width over the ideal one."""
    rng = np.random.default_rng(0)
    truth = population.metric(fm.ConfusionMatrix(population.cells))
    found = {method: [] for method in methods}
    with warnings.catch_warnings(action="ignore", category=fm.UndefinedMetricWarning):
        for trial in range(trials):
            y_true, y_pred, options = population.draw(population.cells, population.rows, rng)
            for method in methods:
                interval = fm.bootstrap(
                    y_true,
                    y_pred,
                    metric=population.metric,
                    method=method,
                    rng=trial,
                    n_resamples=resamples,
                    labels=range(len(population.cells)),
                    **options,
                )
                found[method].append((interval.estimate, interval.low, interval.high))
    results = {}
    for method, intervals in found.items():
        estimate, low, high = np.moveaxis(np.array(intervals), 1, 0)
        defined = ~np.isnan(estimate)
        ideal = 3.92 * np.nanstd(estimate, axis=0).mean()
        results[method] = (
            ((low <= truth) & (truth <= high))[defined].mean(),
            np.nanmean(high - low) / ideal,
        )
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    print(
        "| Population | smoothed | its width | percentile | its width | BCa |\n|---|--:|--:|--:|--:|--:|"
    )
    for population in POPULATIONS:
        smoothed, percentile, bca = study(population, trials).values()
        figures = f"{smoothed[0]:.1%} | {smoothed[1]:.2f} | {percentile[0]:.1%} | {percentile[1]:.2f} | {bca[0]:.1%}"
        print(f"| {population.name} | {figures} |", flush=True)
