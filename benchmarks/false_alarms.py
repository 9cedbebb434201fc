"""Is a leaderboard true? Run: python -m benchmarks.false_alarms [PART ...]

Each model sees a signal of plus or minus its skill, each row's own difficulty, and noise of its
own, and predicts by the sign. The two noises have a variance of 1, so true scores are known.
"""

import argparse
from functools import partial

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

import fastmetrics as fm
from benchmarks.populations import GRADES, binary, nominal, ordinal

RESAMPLES = 999


def predictions(rows, rng, skills, positives=0.3, shared=0.8, clusters=None):
    """Errors are correlated among models. With clusters, each model also suits some better."""
    truth, noise = rng.random(rows) < positives, rng.normal(size=(len(skills), rows))
    if clusters is not None:
        suits = rng.normal(size=(len(skills), clusters.max() + 1))[:, clusters]
        noise = 0.5 * suits + 0.75**0.5 * noise
    margin = skills[:, None] + shared * rng.normal(size=rows) + (1 - shared**2) ** 0.5 * noise
    return truth, (margin > 0) == truth


def true_scores(metric, skills, positives):
    tables = [binary(positives, right, right) for right in ndtr(skills)]
    return getattr(fm, metric)(fm.ConfusionMatrix(tables))


def alarms(trials, draw, **options):
    """Return the share of trials with any p under 0.05, and how often each model was kept."""
    rng, alarmed, kept = np.random.default_rng(0), [], []
    for trial in range(trials):
        board = fm.compare(*draw(rng), n_resamples=RESAMPLES, rng=trial, **options)
        alarmed.append((board.p_value < 0.05).any())
        kept.append(board.could_be_best[np.argsort(board.model)])
    return np.mean(alarmed), np.mean(kept, axis=0)


def study(rows, baseline, trials, metric="cohen_kappa", positives=0.3, clusters=None, **options):
    clusters = None if clusters is None else np.arange(rows) % clusters
    draw = partial(predictions, rows, skills=np.ones(20), positives=positives, clusters=clusters)
    return alarms(trials, draw, metric=metric, baseline=baseline, clusters=clusters, **options)


def equal(trials):
    print("| Twenty equal models | Any p < 0.05 | With a fixed baseline | Kept in the running |")
    print("|---|--:|--:|--:|")
    for name, rows, options in [
        ("200 rows", 200, {}),
        ("2,000 rows", 2000, {}),
        ("2,000 rows, 1% positives, informedness", 2000, {"metric": "informedness", "positives": 0.01}),
        *((f"{n} clusters of 50", 50 * n, {"clusters": n}) for n in (5, 10, 20, 50)),
        *((f"{n} clusters of 500", 500 * n, {"clusters": n}) for n in (5, 12)),
        ("200 rows, asymptotic", 200, {"method": "asymptotic"}),
        ("2,000 rows, asymptotic", 2000, {"method": "asymptotic"}),
        ("10 clusters of 50, asymptotic", 500, {"method": "asymptotic", "clusters": 10}),
    ]:  # fmt: skip
        (free, kept), (fixed, _) = (study(rows, own, trials, **options) for own in (None, 0))
        print(f"| {name} | {free:.1%} | {fixed:.1%} | {kept.mean():.1%} |", flush=True)


def run_study(methods, runs, trials, luck=0.1, uneven=1.0, rows=1000, **options):
    """Each run's skill strays by chance; for the last method, ``uneven`` times as far as the first."""
    spread = np.repeat(luck * np.geomspace(1, uneven, methods), runs)

    def draw(rng):
        right = (ndtr(1) + 0.24 * spread * rng.normal(size=spread.size)).clip(0.01, 0.99)
        return predictions(rows, rng, ndtri(right))

    runs_of = np.repeat(np.arange(methods), runs)
    return alarms(trials, draw, metric="accuracy", runs_of=runs_of, **options)


def runs(trials):
    print("| Equal methods | Runs of each | Any p < 0.05 | Some far steadier | No luck in runs |")
    print("|--:|--:|--:|--:|--:|")
    for methods, count in [(2, 3), (2, 5), (5, 5), (10, 5), (3, 3), (10, 3), (2, 2), (10, 2)]:
        found = [
            run_study(methods, count, trials, **options)[0]
            for options in ({}, {"luck": 0.03, "uneven": 6}, {"luck": 0})
        ]
        print(f"| {methods} | {count} | {' | '.join(f'{x:.1%}' for x in found)} |", flush=True)


def grades(trials, rows=200):
    """Quadratic kappa trades its power against models that differ only in rare wild misses."""
    close = ordinal(GRADES, 0.25)
    wild = 0.995 * close + 0.005 * nominal(GRADES, 0)

    def lead_over_wild(blur):
        return np.subtract(
            *fm.quadratic_weighted_kappa(fm.ConfusionMatrix([ordinal(GRADES, blur), wild]))
        )

    def draw(tables, rng):
        truth = rng.choice(len(close), rows, p=close.sum(1))
        edges = [(cells / cells.sum(1, keepdims=True)).cumsum(1)[truth, :-1] for cells in tables]
        return truth, [(rng.random((rows, 1)) > own).sum(1) for own in edges]

    print(
        "| Quadratic kappa, two models, 200 rows | p < 0.05, smoothed | percentile |\n|---|--:|--:|"
    )
    for name, tables in [
        ("Equal, but one makes 0.5% wild misses", (ordinal(GRADES, brentq(lead_over_wild, 0.2, 1)), wild)),
        ("One misses by a grade in 3% of rows, and the other in 16%", (close, ordinal(GRADES, 0.46))),
    ]:  # fmt: skip
        found = [
            alarms(trials, partial(draw, tables), metric="qwk", method=method)[0]
            for method in ("smoothed", "percentile")
        ]
        print(f"| {name} | {found[0]:.1%} | {found[1]:.1%} |", flush=True)


def winner_study(
    models, rows, spread, trials, metric="cohen_kappa", positives=0.3, shared=0.6, skill=1.0
):
    """Return the top model's coverage, and the bias of its estimate and of its corrected score."""
    rng, found = np.random.default_rng(0), []
    for trial in range(trials):
        skills = skill + spread * rng.normal(size=models)
        data = predictions(rows, rng, skills, positives, shared)
        top = next(iter(fm.compare(*data, metric=metric, n_resamples=RESAMPLES, rng=trial)))
        (truth,) = true_scores(metric, skills[[top.model]], positives)
        found.append((top.low <= truth <= top.high, top.estimate - truth, top.corrected - truth))
    return np.mean(found, axis=0)


def winners(trials):
    print("| Sweep | Top model's interval holds | Bias of `estimate` | Bias of `corrected` |")
    print("|---|--:|--:|--:|")
    few = {"metric": "informedness", "positives": 0.05}
    for models, rows, spread, note, options in [
        (3, 500, 0, "", {}), (20, 500, 0, "", {}), (200, 500, 0, "", {}),
        (20, 500, 0.05, "", {}), (200, 500, 0.05, "", {}), (200, 500, 0.2, "", {}),
        (50, 5000, 0.02, "", {}), (50, 100, 0, "", {}),
        (50, 500, 0, ", 98% right", {"skill": 2.05}),
        (20, 500, 0, ", informedness, 25 positives", few),
        (200, 500, 0, ", informedness, 25 positives", few),
    ]:  # fmt: skip
        holds, plain, corrected = winner_study(models, rows, spread, trials // 2, **options)
        name = f"{models} models, {f'skills spread by {spread}' if spread else 'equal'}, {rows:,} rows{note}"
        print(f"| {name} | {holds:.1%} | {plain:+.3f} | {corrected:+.3f} |", flush=True)


def random(trials, count=30):
    """Draw each sweep's size, rows, metric, skill, spread and correlation."""
    rng, found = np.random.default_rng(1), []
    for _ in range(count):
        models, rows = int(3 * 67 ** rng.random()), int(200 * 15 ** rng.random())
        metric = str(rng.choice(["cohen_kappa", "informedness", "f1", "accuracy"]))
        about = metric, rng.uniform(0.1, 0.5), rng.uniform(0, 0.9), rng.uniform(0.4, 1.8)
        found.append(winner_study(models, rows, rng.choice([0, 0.03, 0.1]), trials // 4, *about))
    holds, plain, corrected = np.transpose(found)
    print(
        f"In {count} random sweeps the top interval held in a median {np.median(holds):.1%}, and at "
        f"least {holds.min():.1%}. The largest bias was {abs(plain).max():.3f} for the estimate, and "
        f"{abs(corrected).max():.3f} once corrected."
    )


PARTS = {part.__name__: part for part in (equal, grades, runs, winners, random)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {list(PARTS)}; by default, all")
    parser.add_argument("--trials", type=int, default=2000)
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.trials)
