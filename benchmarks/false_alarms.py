"""How often do equally good models seem to differ? Run: python -m benchmarks.false_alarms"""

import argparse

import numpy as np

import fastmetrics as fm


def equal_models(rows, rng, models=20, positives=0.3):
    """Models share each row's difficulty, so that their errors are correlated."""
    truth = rng.random(rows) < positives
    signal = np.where(truth, 1.0, -1.0) + 0.8 * rng.normal(size=rows)
    return truth, signal + 0.6 * rng.normal(size=(models, rows)) > 0


def study(rows, baseline, trials, metric="cohen_kappa", positives=0.3, resamples=999):
    """Return the share of trials with any p under 0.05, and how often each model was kept."""
    rng, alarms, kept = np.random.default_rng(0), [], []
    for trial in range(trials):
        data = equal_models(rows, rng, positives=positives)
        board = fm.compare(
            *data, metric=metric, baseline=baseline, n_resamples=resamples, rng=trial
        )
        alarms.append((board.p_value < 0.05).any())
        kept.append(board.could_be_best[np.argsort(board.model)])
    return np.mean(alarms), np.mean(kept, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    print("| Rows | Metric | Baseline | Any p < 0.05 | Kept, on average | Kept, least often |")
    print("|--:|---|---|--:|--:|--:|")
    for rows, metric, positives in [
        (200, "cohen_kappa", 0.3),
        (2000, "cohen_kappa", 0.3),
        (2000, "informedness", 0.01),
    ]:
        for baseline in (None, 0):
            alarms, kept = study(rows, baseline, trials, metric, positives, resamples=1999)
            about = (
                f"{metric}, {positives:.0%} positives | {'none' if baseline is None else 'fixed'}"
            )
            print(
                f"| {rows:,} | {about} | {alarms:.1%} | {kept.mean():.1%} | {kept.min():.1%} |",
                flush=True,
            )
