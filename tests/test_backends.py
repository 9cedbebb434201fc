"""The back-end contract: the same tests, through the public API, on Numba and on CUDA."""

import numpy as np
import pytest

import fastmetrics as fm
from tests import naive
from tests.support import close, skewed

DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def check(backend, truth, guess, view=lambda x: x, weights=None, **options):
    """Compare the table, and the route that counts only margins, with the naive twin."""
    on_backend = [view(backend.put(x)) for x in (truth, guess)]
    if weights is not None:
        options["sample_weight"], weights = view(backend.put(weights)), view(weights)
    counts = naive.cells(view(truth).tolist(), view(guess).tolist(), weights, options.get("ignore"))
    cm = fm.confusion_matrix(*on_backend, **options)
    form, labels = cm.to_dict()["cells"], cm.labels.tolist()
    found = {
        (labels[t], labels[p]): n
        for t, p, n in zip(form["true"], form["predicted"], form["count"], strict=True)
    }
    assert found == pytest.approx(dict(+counts), rel=1e-13)
    assert "labels" in options or labels == sorted({label for pair in counts for label in pair})
    close(float(fm.matthews_corrcoef(*on_backend, **options)), naive.matthews(counts))


@pytest.mark.parametrize("true_type", DTYPES)
def test_every_pair_of_dtypes(backend, true_type):
    for predicted_type in DTYPES:
        truth, guess = skewed(1100, 2 if "?" in (true_type, predicted_type) else 7)
        shift = 0 if {"?", "u"} & {true_type[0], predicted_type[0]} else -3
        check(backend, (truth + shift).astype(true_type), (guess + shift).astype(predicted_type))


@pytest.mark.parametrize("dtype", [">i2", ">u4", ">i8", ">f2", ">f8"])
def test_foreign_byte_order(backend, dtype):
    truth, guess = skewed(700, 5)
    weights = np.arange(700) % 9
    expected = fm.confusion_matrix(truth, guess, sample_weight=weights).counts
    cm = fm.confusion_matrix(
        backend.put(truth), guess.astype(dtype), sample_weight=weights.astype(dtype)
    )
    close(backend.get(cm.counts), expected)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f4"])
@pytest.mark.parametrize(
    "part", [slice(1, None), slice(7, -2), slice(None, None, 3), slice(None, None, -1)]
)
def test_unaligned_and_strided_views(backend, dtype, part):
    truth, guess = skewed(3300, 5, dtype=dtype)
    check(backend, truth, guess, lambda x: x[part])
    shifted = fm.accuracy(backend.put(truth)[3:], backend.put(guess)[:-3])
    close(float(shifted), np.mean(truth[3:] == guess[:-3]))


def test_items_at_odd_addresses():
    truth, guess = skewed(200_000, 5)
    odd = np.frombuffer(b"\0" + truth.tobytes(), np.int64, offset=1)
    assert fm.accuracy(odd, guess) == np.mean(truth == guess)
    assert fm.accuracy(odd[:99], guess[:99]) == np.mean(truth[:99] == guess[:99])


@pytest.mark.parametrize("rows", [9, 15, 16, 17, 255, 256, 257, 1023, 1024, 1025, 8191, 8193])
@pytest.mark.parametrize(("dtype", "classes"), [("u1", 2), ("u1", 11), ("u1", 30), ("f8", 3)])
def test_sizes_around_tiles(backend, rows, dtype, classes):
    check(backend, *skewed(rows, classes, dtype=dtype, accuracy=0.4))


@pytest.mark.parametrize("classes", [2, 103, 104, 111, 600, 4200, 20_000])
@pytest.mark.parametrize("weighted", [False, True])
def test_any_number_of_classes(backend, classes, weighted):
    weights = np.random.default_rng(0).integers(0, 9, 12_000) / 8 if weighted else None
    truth, guess = skewed(12_000, classes, accuracy=0.3)
    check(backend, truth, guess, weights=weights)
    check(backend, truth, guess, weights=weights, labels=range(classes))


@pytest.mark.parametrize(
    ("dtype", "labels"),
    [
        ("i8", [-(10**15), -1, 7, 10**15]),
        ("i8", [-(2**63), 0, 2**63 - 1]),
        ("i8", [2**63 - 2, 2**63 - 1]),
        ("u8", [0, 2**63, 2**64 - 1]),
        ("f8", [-(2.0**70), 3.0, 2.0**63]),
        ("i1", [-128, 0, 127]),
        ("u1", [254, 255]),
        ("i8", list(range(0, 10**9, 10**5))),
    ],
)
def test_sparse_and_extreme_labels(backend, dtype, labels):
    truth, guess = (
        np.array(labels, dtype)[codes] for codes in skewed(9000, len(labels), accuracy=0.1)
    )
    check(backend, truth, guess)
    check(backend, truth, guess, labels=labels[::-1])


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
@pytest.mark.parametrize("stray", [2, 40, 200])
def test_a_label_seen_only_at_the_very_end(backend, dtype, stray):
    truth, guess = skewed(20_002, 2, dtype=dtype)
    guess[-1] = stray
    check(backend, truth, guess)
    with pytest.raises(ValueError, match=f"holds {stray}"):
        fm.accuracy(backend.put(truth), backend.put(guess), labels=[0, 1])
    check(backend, truth[:-1], guess[:-1], labels=[0, 1])


@pytest.mark.parametrize(
    ("dtype", "void"), [("u1", 255), ("u1", 0), ("i1", -100), ("i8", -100), ("f8", 2)]
)
@pytest.mark.parametrize("classes", [4, 21])
def test_ignore(backend, dtype, void, classes):
    truth, guess = skewed(5000, classes, dtype=dtype)
    truth[::7] = void
    check(backend, truth, guess, ignore=void)
    guess[1], guess[7] = void, 99  # a kept row is wrong, and an ignored one is not looked at
    check(backend, truth, guess, ignore=void, labels=range(classes))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_missing_and_fractional_values(backend, dtype):
    truth, guess = skewed(2000, 4, dtype=dtype)
    truth[1500::9] = guess[1234::11] = np.nan
    check(backend, truth, guess, nan_policy="omit")
    with pytest.raises(ValueError, match="missing value in row"):
        fm.accuracy(backend.put(truth), backend.put(guess))
    check(backend, truth / 2, guess / 2, nan_policy="omit", labels=[0, 0.5, 1, 1.5])
    with pytest.raises(ValueError, match="from_scores"):
        fm.accuracy(backend.put(truth), backend.put(guess / 2), nan_policy="omit")


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_bad_weights(backend, bad):
    weights = np.ones(900)
    weights[777] = bad
    with pytest.raises(ValueError, match="sample_weight"):
        fm.accuracy(*map(backend.put, skewed(900, 3)), sample_weight=backend.put(weights))


def test_every_half_precision_weight(backend):
    weights = np.arange(0x7C00, dtype=np.uint16).view(np.float16)
    labels = backend.put(np.arange(weights.size))
    cm = fm.confusion_matrix(labels, labels, sample_weight=backend.put(weights))
    assert np.array_equal(backend.get(cm.tp), weights)


def test_any_nonzero_byte_is_true(backend):
    truth, guess = skewed(140_000, 2, dtype="u1")
    flags = backend.put(truth * np.uint8(254)).view(bool)
    assert float(fm.accuracy(flags, backend.put(guess))) == np.mean(truth == guess)


@pytest.mark.parametrize(
    "layout", [lambda x: x, lambda x: x.transpose(2, 0, 1).copy().transpose(1, 2, 0)]
)
@pytest.mark.parametrize(("dtype", "classes"), [("u1", 3), ("i8", 3), ("i2", 300)])
def test_batches_and_groups(backend, layout, dtype, classes):
    truth, models = skewed(1501, classes, models=6, dtype=dtype)
    groups = np.array([10**12, -5, 0])[np.arange(1501) % 3]
    given = backend.put(truth), layout(backend.put(models.reshape(2, 3, -1)))
    expected = [naive.matthews(naive.cells(truth.tolist(), guess)) for guess in models.tolist()]
    close(backend.get(fm.matthews_corrcoef(*given)), np.reshape(expected, (2, 3)))
    cm = fm.confusion_matrix(*given, by=backend.put(groups))
    assert cm.groups.tolist() == [-5, 0, 10**12]
    for place, group in enumerate(cm.groups):
        chosen = groups == group
        alone = fm.confusion_matrix(truth[chosen], models[4, chosen], labels=cm.labels)
        assert cm[1, 1, place] == alone


@pytest.mark.parametrize("axis", [(0, 1, 2), (1, 2), (0, 2), 0, -1])
@pytest.mark.parametrize("last", [5, 70])
def test_sample_axes(backend, axis, last):
    truth, guess = (x.reshape(3, 4, last) for x in skewed(12 * last, 4))
    weights = np.arange(1.0, 4.0).reshape(3, 1, 1)
    expected = (weights * (truth == guess)).sum(axis) / (weights + 0 * truth).sum(axis)
    given = [backend.put(x) for x in (truth, guess)]
    close(backend.get(fm.accuracy(*given, axis=axis, sample_weight=backend.put(weights))), expected)
    if axis == (1, 2):
        close(
            backend.get(fm.accuracy(given[0][:1], given[1], axis=axis)),
            (truth[:1] == guess).mean(axis),
        )


def test_mixed_containers(backend):
    truth, guess = skewed(500, 3)
    names = np.array(["x", "y"])[np.arange(500) % 2]
    models = {
        "a": backend.put(guess.astype("u1")),
        "b": guess.tolist(),
        "c": backend.put(guess * 1.0),
    }
    cm = fm.confusion_matrix(truth, models, by=names)
    assert cm == fm.confusion_matrix(truth, dict.fromkeys("abc", guess), by=names)
    assert backend.get(fm.quadratic_weighted_kappa(cm)).shape == (3, 2)


def test_sums_of_weights_do_not_drift(backend):
    rows = 300_000
    labels = backend.put(np.zeros(rows, np.uint8))
    for options in ({}, {"labels": range(200)}, {"labels": range(9000)}):
        cm = fm.confusion_matrix(labels, labels, sample_weight=np.full(rows, 0.1), **options)
        close(float(cm.n), rows / 10, 1e-12 if backend.name == "cuda" else 1e-14)


@pytest.mark.parametrize(
    ("dtype", "low", "classes"), [("u1", 0, 250), ("i1", -60, 100), ("u1", 3, 25)]
)
@pytest.mark.parametrize("rows", [5003, 600_003])
def test_bytes_of_many_classes(dtype, low, classes, rows):
    wide = [own + low for own in skewed(rows, classes)]
    narrow = [own.astype(dtype) for own in wide]
    for options in (
        {},
        {"ignore": low + 1},
        {"ignore": -1000},
        {"labels": range(low, low + classes)},
    ):
        assert fm.confusion_matrix(*narrow, **options) == fm.confusion_matrix(*wide, **options)
        close(fm.cohen_kappa(*narrow, **options), fm.cohen_kappa(*wide, **options))
    with pytest.raises(ValueError, match="not in labels"):
        fm.cohen_kappa(*narrow, labels=range(low + 1, low + classes))
