"""A seeded differential fuzzer of the public API against the naive twin. --fuzz sets its length."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests import naive
from tests.support import close, need

pl, pa, dask, da = map(need, ["polars", "pyarrow", "dask", "dask.array"])
PLACES = ["containers", "arrays", "containers", "cuda", "containers", "arrays", "dask"]
EXACT_FLOATS = {"f2": 2**11, "f4": 2**24, "f8": 2**53}
SHARDS = 4


def numeric_dtypes(values):
    """List the dtypes that hold these labels exactly."""
    present = [value for value in values if value is not None]
    if not present or isinstance(present[0], str):
        return []
    ranges = {dtype: (-bound, bound) for dtype, bound in EXACT_FLOATS.items()}
    if len(present) == len(values):
        ranges |= {d: (np.iinfo(d).min, np.iinfo(d).max) for d in ("u1", "i1", "i2", "u4", "i8")}
    return [d for d, (low, high) in ranges.items() if low <= min(present) and max(present) <= high]


def hold(values, rng, place):
    """Put labels in a random container of the host, or of the GPU or Dask where they fit one."""

    def pick(choices):
        return choices[rng.integers(len(choices))]

    arrays = []
    for dtype in numeric_dtypes(values):
        plain = np.array(values, dtype)
        arrays += [plain, np.repeat(plain[::-1], 2)[::-2]]
    if place == "dask":
        array = pick([*arrays, np.array(values, object)])
        return da.from_array(
            array, chunks=int(rng.integers(len(values) // 3, len(values) + 1)) or 1
        )
    if arrays and place != "containers":
        return (sys.modules["cupy"].asarray if place == "cuda" else np.asarray)(pick(arrays))
    swapped = [array.astype(array.dtype.newbyteorder()) for array in arrays[:1]]
    holders = [list, partial(np.array, dtype=object), pd.Categorical, pl.Series, pa.array]
    return pick([*arrays, *swapped, *(holder(values) for holder in holders)])


def on_host(result):
    return np.asarray(result.get() if hasattr(result, "get") else result)


def one_case(seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    place = PLACES[seed // SHARDS % len(PLACES)]
    rows, size = pick(1, 2, 5, 30, 30, 257, 1100, 2500), pick(1, 2, 2, 3, 6, 17, 40)
    start, step = pick(0, 0, -3, 250, -(2**40)), pick(1, 1, 1, 3, 10**9)
    alphabet = [start + step * i for i in range(size + 1)]
    text = place in ("containers", "dask") and rng.random() < 0.3
    alphabet = [f"{'x' * (i % 11)}{i}" for i in range(size + 1)] if text else alphabet
    shares, gaps = rng.dirichlet(np.full(size + 1, pick(0.1, 1))), pick(0, 0, 0.2)
    codes = rng.choice(size + 1, (pick(2, 2, 4), rows), p=shares)
    codes[1:] = np.where(rng.random(codes[1:].shape) < pick(0, 0.6, 1), codes[0], codes[1:])
    truth, *models = [[None if rng.random() < gaps else alphabet[c] for c in row] for row in codes]
    weights = pick(None, None, rng.choice([0, 0.5, 1, 999.5], rows), rng.lognormal(size=rows))
    ignore, groups = pick(None, None, pick(*alphabet)), rng.integers(0, 3, rows)
    options = {"sample_weight": weights, "ignore": ignore, "labels": pick(None, None, alphabet)}
    options["nan_policy"] = "omit" if gaps else pick("raise", "omit")
    held = [hold(column, rng, place) for column in (truth, *models)]
    given = (
        held[0],
        {f"model {name}": column for name, column in zip("abc", held[1:], strict=False)},
    )
    counts = [naive.cells(truth, model, weights, ignore) for model in models]

    cm = fm.confusion_matrix(*given, **options)
    labels = cm.labels.tolist()
    assert set(labels) >= {label for c in counts for pair in c for label in pair}
    close(on_host(cm.counts), np.reshape([naive.table(c, labels) for c in counts], cm.shape))
    name, average = pick(*naive.PER_CLASS), pick("macro", "weighted", "micro", None)
    metric = partial(getattr(fm, name), average=average)
    expected = np.array([naive.averaged(name, c, average, labels) for c in counts], float)
    close(on_host(metric(*given, **options)), expected, 1e-9)
    kappas = [naive.kappa(c) for c in counts]
    close(on_host(fm.cohen_kappa(*given, **options)), kappas, 1e-9)
    close(on_host(fm.cohen_kappa(*held[:2], **options)), kappas[0], 1e-9)
    if not text and ignore is None:
        power = pick(1, 2)
        weighted = fm.cohen_kappa(*given, weights=["linear", "quadratic"][power - 1], **options)
        close(on_host(weighted), [naive.kappa(c, power) for c in counts], 1e-8)
    grouped = fm.confusion_matrix(*given, by=hold((groups * step).tolist(), rng, place), **options)
    close(on_host(grouped.counts).sum(1), on_host(cm.counts))
    assert fm.ConfusionMatrix.from_dict(grouped.to_dict()) == grouped
    assert repr(fm.report(cm))

    error = on_host(fm.asymptotic_interval(*given, metric=metric, **options).standard_error)
    assert (np.isnan(error) == np.isnan(expected)).all()

    resampling = pick({}, {"stratify": True}, {"by": groups}, {"clusters": np.arange(rows) // 2})
    kept = [
        r for r in range(rows) if any(naive.cells([truth[r]], [m[r]], None, ignore) for m in models)
    ]
    if "clusters" in resampling and len({row // 2 for row in kept}) < 2:
        return
    method = pick("smoothed", "smoothed", "percentile", "bca")
    metrics = {"score": metric, "n": lambda cm: cm.n}
    found = fm.bootstrap(
        *given, metric=metrics, n_resamples=20, method=method, rng=seed, **options, **resampling
    )
    source = grouped if "by" in resampling else cm
    check_interval(found["score"], on_host(metric(source)), method)
    if weights is None and not gaps and "clusters" not in resampling and on_host(source.n).any():
        assert (on_host(found["n"].distribution) == on_host(source.n)[..., None]).all()
    # With plenty of rows, most resamples of a class that has plenty too must define its score.
    if (
        rows >= 257
        and weights is None
        and average in ("weighted", "micro")
        and "by" not in resampling
    ):
        for model, cells in enumerate(counts):
            if sorted([0, 0, *naive.sizes(cells, 0).values()])[-2] >= 20:
                assert on_host(found["score"].n_undefined)[model] == 0


def check_interval(interval, expected, method):
    estimate, low, high, resamples = (
        on_host(getattr(interval, name)) for name in ("estimate", "low", "high", "distribution")
    )
    close(estimate, expected, 1e-9)
    assert not (abs(resamples) > 1 + 1e-9).any()
    has_ends = ~np.isnan(estimate) & (~np.isnan(resamples).all(-1) | (method == "smoothed"))
    assert (low[has_ends] <= high[has_ends]).all()
    assert np.isnan(low[~has_ends]).all()
    if method == "smoothed":
        assert ((low <= estimate + 1e-12) & (estimate <= high + 1e-12))[has_ends].all()


@pytest.mark.parametrize("shard", range(SHARDS))
def test_fuzz(request, shard, cupy):
    for seed in range(shard, request.config.getoption("--fuzz"), SHARDS):
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),
            dask.config.set(scheduler="synchronous"),
        ):
            try:
                one_case(seed)
            except Exception as error:
                error.add_note(f"one_case({seed})")
                raise
