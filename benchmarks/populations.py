"""Populations whose true scores are known: a table of cell probabilities, and a way to draw rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

import fastmetrics as fm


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


def draw_bad_clusters(size, correlation, even, cells, rows, rng):
    """Each cluster has its own rate of errors, from a beta distribution, on top of an even one."""
    cluster, mean = np.arange(rows) // size, (1 - np.trace(cells) - even) / (1 - even)
    rates = rng.beta(*np.array([mean, 1 - mean]) * (1 / correlation - 1), cluster[-1] + 1)
    truth = rng.random(rows) < cells[1].sum()
    wrong = rng.random(rows) < even + (1 - even) * rates[cluster]
    return truth * 1, (truth ^ wrong) * 1, {"clusters": cluster}


def likelihood_ratio(cm):
    with np.errstate(divide="ignore", invalid="ignore"):
        return fm.recall(cm) / (1 - fm.specificity(cm))


@dataclass
class Population:
    name: str
    metric: Callable
    cells: np.ndarray
    rows: int
    draw: Callable = field(default=draw_rows)


QWK, MACRO_F1 = fm.quadratic_weighted_kappa, partial(fm.f1, average="macro")
RARE, EVEN, GRADES = binary(0.01, 0.9, 0.95), [1] * 100, [5, 4, 3, 2, 1]
WILD = 0.99 * ordinal(GRADES, 0.35) + 0.01 * nominal(GRADES, 0)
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
    *(
        Population(
            f"{count} clusters of 100, 97% right, correlation {correlation}{note}, kappa",
            fm.cohen_kappa,
            binary(0.3, 0.97, 0.97),
            100 * count,
            partial(draw_bad_clusters, 100, correlation, even),
        )
        for count, correlation, even, note in [
            (20, 0.1, 0, ""),
            (20, 0.3, 0, ""),
            (20, 0.6, 0, ""),
            (50, 0.6, 0, ""),
            (20, 0.6, 0.01, ", 1% wrong in all"),
        ]
    ),
    Population(
        "150 rows, your own likelihood ratio", likelihood_ratio, binary(1 / 3, 0.9, 0.96), 150
    ),
    *(
        Population(f"5 grades, {rows} close rows, 1% wild misses, quadratic kappa", QWK, WILD, rows)
        for rows in (200, 600, 1500)
    ),
    Population("5 grades, 200 closer rows, quadratic kappa", QWK, ordinal(GRADES, 0.31), 200),
    Population("5 grades, 100 closer rows, quadratic kappa", QWK, ordinal(GRADES, 0.31), 100),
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


def random_population(seed):
    """Draw the classes, their shares, the model, the metric and the number of rows."""
    rng = np.random.default_rng(seed)
    size = int(rng.choice([2, 2, 3, 5, 10]))
    shares = rng.dirichlet(np.full(size, rng.choice([1.0, 5.0]))) + 0.02
    rows = int(max(30 * 100 ** rng.random(), 8 * shares.sum() / shares.min()))
    metrics = [fm.cohen_kappa, fm.informedness, fm.matthews_corrcoef, fm.accuracy, MACRO_F1]
    if size > 2 and rng.random() < 0.3:
        cells, metrics = ordinal(shares, rng.uniform(0.25, 1.2)), [QWK]
    else:
        recalls = 1 - 0.6 * 50 ** -rng.random() * rng.uniform(0.5, 1, (size, 1))
        errors = rng.dirichlet(np.ones(size), size) * (1 - np.eye(size))
        rates = recalls * np.eye(size) + (1 - recalls) * errors / errors.sum(1, keepdims=True)
        cells = rates * (shares / shares.sum())[:, None]
    return Population(f"random {seed}", metrics[rng.integers(len(metrics))], cells, rows)
