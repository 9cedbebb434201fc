"""How often do intervals hold with few positives? Run: python -m benchmarks.few_positives

Scores are normal, and the positives' may be more spread out. Each population is drawn with 10
and with 30 expected positives. Its true value is that of a sample with 100,000.
"""

import argparse
import warnings
from functools import partial
from itertools import product

import numpy as np
from scipy.special import ndtri

import fastmetrics as fm

RATIOS = ["positive_likelihood_ratio", "negative_likelihood_ratio", "diagnostic_odds_ratio"]


def areas(auc, spread, share, positives, rng):
    truth = rng.random(round(positives / share)) < share
    noise = rng.normal(size=truth.size)
    return truth, np.where(truth, ndtri(auc) * np.hypot(1, spread) + spread * noise, noise)


def calls(recall, specificity, positives, rng):
    truth = rng.random(5 * positives) < 0.2
    return truth, rng.random(truth.size) < np.where(truth, recall, 1 - specificity)


def tags(recall, labels, positives, rng):
    """Half of the errors fall on whole rows."""
    truth = rng.random((5 * positives, labels)) < 0.2
    errs = (rng.random(truth.shape) < (1 - recall) / 2) | (
        rng.random((len(truth), 1)) < (1 - recall) / 2
    )
    return truth, truth ^ (errs & (truth | (rng.random(truth.shape) < 0.2)))


AREAS = [partial(areas, *own) for own in product([0.7, 0.9, 0.99], [1, 2], [0.2, 0.05])]
CALLS = [partial(calls, *own) for own in product([0.6, 0.9, 0.99], [0.8, 0.95, 0.995])]
TAGS = [partial(tags, *own) for own in product([0.7, 0.98], [3, 20])]
F1 = {f"multi-label F1, {own}": partial(fm.f1, average=own) for own in ("macro", "micro")}
STUDIES = [
    (AREAS, {name: getattr(fm, name) for name in ("roc_auc", "average_precision")}, {}),
    (CALLS, {name: getattr(fm, name) for name in [*RATIOS, "geometric_mean"]}, {}),
    (TAGS, F1, {"multilabel": True}),
]


def coverage(draw, positives, metrics, options, trials):
    """Return that of the default and of the large-sample interval, as (2, metrics)."""
    rng, held = np.random.default_rng(0), []
    everything = draw(100_000, rng)
    truth = [metric(*everything, **options) for metric in metrics.values()]
    for seed in range(trials):
        rows = draw(positives, rng)
        both = (
            fm.bootstrap(*rows, metric=metrics, n_resamples=999, rng=seed, **options),
            fm.asymptotic_interval(*rows, metric=metrics, **options),
        )
        held.append(
            [
                [
                    np.nan if np.isnan(x.estimate) else x.low <= value <= x.high
                    for x, value in zip(own.values(), truth, strict=True)
                ]
                for own in both
            ]
        )
    return np.nanmean(held, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    warnings.simplefilter("ignore", fm.UndefinedMetricWarning)
    print("| Metric | Populations | Default: median | Least | Large-sample: median | Least |")
    print("|---|--:|--:|--:|--:|--:|")
    for draws, metrics, options in STUDIES:
        found = np.array(
            [coverage(*own, metrics, options, trials) for own in product(draws, [10, 30])]
        )
        for name, by_method in zip(metrics, found.T, strict=True):
            figures = " | ".join(f"{np.median(own):.1%} | {own.min():.1%}" for own in by_method)
            print(f"| {name} | {len(found)} | {figures} |", flush=True)
