"""How often do 95% intervals hold the true value? Run: python -m benchmarks.coverage [PART ...]

The ideal width is 3.92 standard deviations of the estimate over the simulated test sets.
"""

import argparse
import warnings

import numpy as np

import fastmetrics as fm
from benchmarks.populations import POPULATIONS, random_population

METHODS = ("smoothed", "percentile", "bca")


def interval_of(population, rng, method, resamples, seed):
    *rows, options = population.draw(population.cells, population.rows, rng)
    options |= {
        "metric": population.metric,
        "method": method,
        "labels": range(len(population.cells)),
    }
    if method in ("delta", "score"):
        return fm.asymptotic_interval(*rows, **options)
    return fm.bootstrap(*rows, n_resamples=resamples, rng=seed, **options)


def study(population, trials, methods=METHODS, resamples=999):
    """Return each method's coverage, and its mean width over the ideal one."""
    truth, results = population.metric(fm.ConfusionMatrix(population.cells)), {}
    for method in methods:
        rng = np.random.default_rng(0)
        with warnings.catch_warnings(action="ignore"):
            found = [interval_of(population, rng, method, resamples, n) for n in range(trials)]
            estimate, low, high = np.moveaxis([(x.estimate, x.low, x.high) for x in found], 1, 0)
            ideal = 3.92 * np.nanstd(estimate, axis=0).mean()
            holds = (low <= truth) & (truth <= high)
            results[method] = holds[~np.isnan(estimate)].mean(), np.nanmean(high - low) / ideal
    return results


def named(trials, words):
    print("| Population | smoothed | its width | percentile | its width | BCa |")
    print("|---|--:|--:|--:|--:|--:|")
    for population in POPULATIONS:
        if words in population.name:
            smoothed, percentile, bca = study(population, trials).values()
            figures = f"{smoothed[0]:.1%} | {smoothed[1]:.2f} | {percentile[0]:.1%} | {percentile[1]:.2f} | {bca[0]:.1%}"
            print(f"| {population.name} | {figures.replace('nan', '')} |", flush=True)


def random(trials, words, count=100):
    print("| Method | Median coverage | Least | Populations under 93% | Median width | Widest |")
    print("|---|--:|--:|--:|--:|--:|")
    for method in ("smoothed", "percentile", "delta"):
        found = [
            study(random_population(seed), trials // 2, [method])[method] for seed in range(count)
        ]
        coverage, width = np.transpose(found)
        figures = f"{np.median(coverage):.1%} | {coverage.min():.1%} | {(coverage < 0.93).sum()} of {count}"
        print(f"| {method} | {figures} | {np.median(width):.2f} | {width.max():.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="named or random; by default, both")
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--words", default="", help="choose named populations by these")
    arguments = parser.parse_args()
    for part in (named, random):
        if part.__name__ in arguments.parts or not arguments.parts:
            part(arguments.trials, arguments.words)
