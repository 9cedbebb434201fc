"""How often do intervals on ratings hold the true value? Run: python -m benchmarks.rater_coverage

Each rater sees an item's true class, or errs. The true value is that of a million items.
"""

import argparse
import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np

import fastmetrics as fm

NOMINAL = ["fleiss_kappa", "conger_kappa", "gwet_ac", "brennan_prediger", "krippendorff_alpha"]
ALPHAS = {
    level: partial(fm.krippendorff_alpha, level=level) for level in ("ordinal", "interval", "ratio")
}
GRADED = ALPHAS | {name: partial(getattr(fm, name), weights="quadratic") for name in NOMINAL[:4]}


@dataclass
class Panel:
    name: str
    items: int
    raters: int
    shares: list | None  # of the classes; None for measurements
    errs: float  # the chance of an error; for measurements, the noise
    missing: float = 0
    near: float = 0  # the share of errors that are one grade off, and not anywhere
    hard: float = 1  # all errors fall on this share of the items
    cluster: int = 1  # so many items share their class and whether they are hard

    def draw(self, items, rng):
        shape, clusters = (items, self.raters), items // self.cluster
        if self.shares is None:
            table = np.exp((rng.normal(size=(items, 1)) + self.errs * rng.normal(size=shape)) / 4)
        else:
            size = len(self.shares)
            truth = rng.choice(size, (clusters, 1), p=self.shares).repeat(self.cluster, 0)
            is_hard = (rng.random((clusters, 1)) < self.hard).repeat(self.cluster, 0)
            close = (truth + rng.choice([-1, 1], shape)).clip(0, size - 1)
            wrong = np.where(
                rng.random(shape) < self.near, close, (truth + rng.integers(1, size, shape)) % size
            )
            table = 1.0 + np.where(
                rng.random(shape) < is_hard * self.errs / self.hard, wrong, truth
            )
        return np.where(rng.random(shape) < self.missing, np.nan, table)


GRADES = [0.45, 0.3, 0.15, 0.07, 0.03]
PANELS = [
    Panel("30 items, 3 raters", 30, 3, [0.5, 0.3, 0.2], 0.2),
    Panel("30 items, agreement by chance alone", 30, 3, [0.5, 0.5], 0.5, 0.5),
    Panel("30 items, 2% errors", 30, 3, [0.5, 0.5], 0.02),
    Panel(
        "30 items, 6 raters, a class of 5%, 2% errors, half missing", 30, 6, [0.95, 0.05], 0.02, 0.5
    ),
    Panel(
        "30 items, 3 raters, a class of 10%, 5% errors, half missing", 30, 3, [0.9, 0.1], 0.05, 0.5
    ),
    Panel(
        "30 items, 10 raters, errors on a tenth of them", 30, 10, [0.7, 0.25, 0.05], 0.05, 0, 0, 0.1
    ),
    Panel("30 items, 20 raters, a class of 5%", 30, 20, [0.95, 0.05], 0.1, 0.5),
    Panel("100 items, a class of 2%, 1% errors, half missing", 100, 4, [0.98, 0.02], 0.01, 0.5),
    Panel("1,000 items, 5 raters, half missing", 1000, 5, [0.8, 0.15, 0.05], 0.1, 0.5),
    Panel(
        "20 clusters of 10, errors in a fifth of them", 200, 3, [0.7, 0.3], 0.06, 0.2, 0, 0.2, 10
    ),
    Panel("30 items, close grades, half missing", 30, 4, GRADES, 0.2, 0.5, 1),
    Panel("30 items, grades with wild misses", 30, 3, GRADES, 0.3, 0, 0.9),
    Panel("200 items, grades with rare wild misses", 200, 2, GRADES, 0.3, 0, 0.97),
    Panel("30 measurements, half missing", 30, 4, None, 0.5, 0.5),
    Panel("200 close measurements", 200, 2, None, 0.1),
]


def study(panel, trials):
    """Return each metric's coverage, and its mean width over the ideal one."""
    rng, is_graded = np.random.default_rng(0), panel.near or panel.shares is None
    labels = None if panel.shares is None else range(1, len(panel.shares) + 1)
    metrics = (
        {name: getattr(fm, name) for name in NOMINAL}
        if not is_graded
        else GRADED
        if labels
        else ALPHAS
    )
    everything = fm.Ratings(panel.draw(10**6 if labels else 10**5, rng), labels)
    truth = np.array([metric(everything) for metric in metrics.values()])
    clusters = np.arange(panel.items) // panel.cluster if panel.cluster > 1 else None
    found = []
    for seed in range(trials):
        ratings = fm.Ratings(panel.draw(panel.items, rng), labels)
        intervals = fm.bootstrap(
            ratings, metric=metrics, clusters=clusters, n_resamples=999, rng=seed
        )
        found.append([(own.estimate, own.low, own.high) for own in intervals.values()])
    estimate, low, high = np.moveaxis(found, 2, 0)
    coverage = ((low <= truth) & (truth <= high)).sum(0) / (estimate == estimate).sum(0)
    return coverage, np.nanmean(high - low, 0) / (3.92 * np.nanstd(estimate, 0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    warnings.simplefilter("ignore", fm.UndefinedMetricWarning)
    print("| Panel | Coverage, over the coefficients | Width |\n|---|--:|--:|")
    for panel in PANELS:
        coverage, width = study(panel, trials)
        figures = (
            f"{coverage.min():.1%} to {coverage.max():.1%} | {width.min():.1f} to {width.max():.1f}"
        )
        print(f"| {panel.name} | {figures} |", flush=True)
