"""A seeded differential fuzzer of the public API against the naive twin. --fuzz sets its length."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests import naive
from tests.support import close, need

pl, pa = need("polars"), need("pyarrow")
SHARDS = 4


def hold(values, rng):
    """Put labels in a random container that can hold them exactly."""
    holders = [list, partial(np.array, dtype=object), pd.Categorical, pl.Series, pa.array]
    present = [value for value in values if value is not None]
    if present and not isinstance(present[0], str):
        for dtype in ["u1", "i1", ">i2", "u4", "i8", "f2", "f4", "f8"]:
            floating = dtype[0] == "f"
            bound = {"f2": 2**11, "f4": 2**24, "f8": 2**53}.get(dtype)
            low, high = (-bound, bound) if floating else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            if (
                (floating or len(present) == len(values))
                and low <= min(present)
                and max(present) <= high
            ):
                holders += [
                    partial(np.array, dtype=dtype),
                    lambda x, d=dtype: np.repeat(np.array(x[::-1], d), 2)[::-2],
                ]
    return holders[rng.integers(len(holders))](values)


def one_case(seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    rows, size = pick(1, 2, 5, 30, 30, 257, 1100, 2500), pick(1, 2, 2, 3, 6, 17, 40)
    start, step = pick(0, 0, -3, 250, -(2**40)), pick(1, 1, 1, 3, 10**9)
    alphabet = [start + step * i for i in range(size + 1)]
    text = rng.random() < 0.2
    alphabet = [f"{'x' * (i % 11)}{i}" for i in range(size + 1)] if text else alphabet
    shares, gaps = rng.dirichlet(np.full(size + 1, pick(0.1, 1))), pick(0, 0, 0.2)
    codes = rng.choice(size + 1, (pick(2, 2, 4), rows), p=shares)
    codes[1:] = np.where(rng.random(codes[1:].shape) < pick(0, 0.6, 1), codes[0], codes[1:])
    truth, *models = [[None if rng.random() < gaps else alphabet[c] for c in row] for row in codes]
    weights = pick(None, None, rng.choice([0, 0.5, 1, 1e3], rows), rng.lognormal(size=rows))
    ignore, groups = pick(None, None, pick(*alphabet)), rng.integers(0, 3, rows)
    options = {"sample_weight": weights, "ignore": ignore, "labels": pick(None, None, alphabet)}
    options["nan_policy"] = "omit" if gaps else pick("raise", "omit")
    given = hold(truth, rng), {str(m): hold(model, rng) for m, model in enumerate(models)}
    counts = [naive.cells(truth, model, weights, ignore) for model in models]

    cm = fm.confusion_matrix(*given, **options)
    labels = cm.labels.tolist()
    assert set(labels) >= {label for c in counts for pair in c for label in pair}
    close(cm.counts, np.reshape([naive.table(c, labels) for c in counts], cm.shape))
    name, average = pick(*naive.PER_CLASS), pick("macro", "weighted", "micro", None)
    metric = partial(getattr(fm, name), average=average)
    expected = [naive.averaged(name, c, average, labels) for c in counts]
    close(metric(*given, **options), expected, 1e-9)
    close(fm.cohen_kappa(*given, **options), [naive.kappa(c) for c in counts], 1e-9)
    if not text and ignore is None:
        power = pick(1, 2)
        close(
            fm.cohen_kappa(cm, weights=["linear", "quadratic"][power - 1]),
            [naive.kappa(c, power) for c in counts],
            1e-8,
        )
    grouped = fm.confusion_matrix(*given, by=hold((groups * step).tolist(), rng), **options)
    close(grouped.counts.sum(1), cm.counts)
    assert fm.ConfusionMatrix.from_dict(grouped.to_dict()) == grouped
    assert repr(fm.report(cm))

    resampling = pick({}, {"stratify": True}, {"by": groups}, {"clusters": np.arange(rows) // 2})
    if (
        "clusters" in resampling
        and len(
            {
                r // 2
                for r in range(rows)
                for m in models
                if naive.cells([truth[r]], [m[r]], None, ignore)
            }
        )
        < 2
    ):
        return
    method = pick("smoothed", "smoothed", "percentile", "bca")
    found = fm.bootstrap(
        *given,
        metric={"m": metric, "n": lambda cm: cm.n},
        n_resamples=20,
        method=method,
        rng=seed,
        **options,
        **resampling,
    )
    source = grouped if "by" in resampling else cm
    close(found["m"].estimate, metric(source), 1e-9)
    assert not (abs(found["m"].distribution) > 1 + 1e-9).any()
    assert not (found["m"].low > found["m"].high).any()
    if weights is None and not gaps and "clusters" not in resampling and source.n.any():
        assert (found["n"].distribution == source.n[..., None]).all()
    error = fm.asymptotic_interval(*given, metric=metric, **options).standard_error
    assert (np.isnan(error) == np.isnan(np.array(expected, float))).all()


@pytest.mark.parametrize("shard", range(SHARDS))
def test_fuzz(request, shard):
    for seed in range(shard, request.config.getoption("--fuzz"), SHARDS):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            try:
                one_case(seed)
            except Exception as error:
                error.add_note(f"one_case({seed})")
                raise
