"""A metric that is added as the architecture guide says works everywhere, on both back ends."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm
from fastmetrics.metrics import register
from tests.support import ROOT, close, rows_of, skewed
from tests.test_docs import blocks

NAME = "mean_likelihood_ratio"


@pytest.fixture(autouse=True)
def added(monkeypatch):
    monkeypatch.setattr(register, "_REGISTER", dict(register._REGISTER))
    (code,) = blocks(ROOT / "docs/architecture.md", "python")
    names = {}
    exec(code, names)
    return names


def by_hand(truth, guess):
    ratios = [np.mean(guess[truth == k] == k) / np.mean(guess[truth != k] == k) for k in set(truth)]
    return stats.gmean(ratios)


def test_batches(backend, added):
    truth, models = skewed(900, 4, models=6)
    scores = added[NAME](backend.put(truth), backend.put(models.reshape(2, 3, -1)))
    close(backend.get(scores).ravel(), [by_hand(truth, guess) for guess in models])


def test_intervals_agree_with_resampling_by_hand(backend):
    truth, guess = skewed(1500, 3, accuracy=0.8)
    rng = np.random.default_rng(0)
    drawn = [by_hand(truth[rows], guess[rows]) for rows in rng.integers(0, 1500, (1500, 1500))]
    low, high = np.quantile(drawn, [0.025, 0.975])
    assert low > 5
    given = backend.put(truth), backend.put(guess)
    intervals = [fm.asymptotic_interval(*given, metric=NAME)] + [
        fm.bootstrap(*given, metric=NAME, method=method, rng=0)
        for method in ("smoothed", "percentile", "basic", "bca")
    ]
    for interval in intervals:
        close(float(interval.estimate), by_hand(truth, guess))
        ends = np.array([low, high])
        if interval.method == "basic":
            ends = 2 * by_hand(truth, guess) - ends[::-1]
        close([float(interval.low), float(interval.high)], ends, 0.05)
        close(float(interval.standard_error), np.std(drawn), 0.15)


def test_infinite_resamples_count(backend):
    truth, guess = map(backend.put, rows_of([[49, 1], [2, 28]]))
    interval = fm.bootstrap(truth, guess, metric=NAME, rng=0)
    assert np.isinf(backend.get(interval.distribution)).mean() > 0.3
    assert int(interval.n_undefined) == 0
    assert 3 < float(interval.low) < float(interval.estimate) < float(interval.high)


@pytest.mark.parametrize("greater_is_better", [True, False])
def test_comparisons_follow_its_direction(backend, added, greater_is_better):
    metric = added[f"_{NAME}"]()
    entry = register._REGISTER[NAME]
    directed = replace(metric, greater_is_better=greater_is_better)
    register._REGISTER[NAME] = entry._replace(define=lambda: directed)
    truth, (good, twin) = skewed(2000, 3, models=2, accuracy=0.8)
    poor = np.where(np.arange(2000) % 3, good, good[::-1])
    models = {"poor": poor, "good": good, "twin": twin, "perfect": truth}
    held = {name: backend.put(guess) for name, guess in models.items()}
    board = fm.compare(backend.put(truth), held, metric=NAME, n_resamples=500, rng=0)
    best, worst = ("perfect", "poor") if greater_is_better else ("poor", "perfect")
    assert (board.model[0], board.model[-1]) == (best, worst)
    assert backend.get(board.could_be_best).tolist() == [True, False, False, False]

    board = fm.compare(
        backend.put(truth), held, metric=NAME, baseline="good", rng=0, n_resamples=500
    )
    found = board.to_frame().set_index("model")
    close(found.difference["poor"], by_hand(truth, poor) - by_hand(truth, good))
    assert (
        found.difference_low["poor"] < found.difference["poor"] < found.difference_high["poor"] < 0
    )
    assert found.difference_low["twin"] < 0 < found.difference_high["twin"]
    assert found.difference_low["perfect"] > 0
    assert found.p_value["poor"] < 0.05 < found.p_value["twin"]
