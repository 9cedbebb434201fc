"""An accumulator holds the table of all its batches, however they came."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmetrics as fm
from fastmetrics.tables import running
from tests.support import close, need, skewed


def fed(total, put, truth, guess, sizes, **per_row):
    cuts = np.cumsum([0, *sizes])
    assert cuts[-1] == len(truth)
    for part in map(slice, cuts, cuts[1:]):
        own = {name: put(values[part]) for name, values in per_row.items()}
        total.update(put(truth[part]), put(guess[part]), **own)
    return total.compute()


def same(found, wanted):
    assert found.labels.tolist() == wanted.labels.tolist()
    assert found.labels.dtype == wanted.labels.dtype
    assert found.shape == wanted.shape
    found, wanted = found.to_frame(), wanted.to_frame()
    assert found.drop(columns="count").equals(wanted.drop(columns="count"))
    assert found["count"].dtype == wanted["count"].dtype
    close(found["count"], wanted["count"])


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("option", ["none", "sample_weight", "by"])
@pytest.mark.parametrize(
    "labels",
    [np.arange(5), np.arange(300), np.arange(9000), np.array([9, -4, 2, 3]), np.arange(3) * 10**12],
    ids=["few", "hundreds", "too many for bins", "with gaps", "far apart"],
)
def test_batches_add_up(backend, labels, option, declared):
    truth, guess = (labels[codes] for codes in skewed(11_000, labels.size))
    truth[::11] = guess[::13] = -100
    rng, options = (
        np.random.default_rng(0),
        {"labels": labels if declared else None, "ignore": -100},
    )
    per_row = {"sample_weight": rng.random(11_000), "by": rng.integers(0, 3, 11_000)}
    per_row = {name: values for name, values in per_row.items() if name == option}
    total = fm.Accumulator(**options)
    wanted = fm.confusion_matrix(truth, guess, **options, **per_row)
    for _ in range(2):
        same(
            fed(total, backend.put, truth, guess, [3, 0, 256, 256, 485, 10_000], **per_row), wanted
        )
        total.reset()


@given(
    st.lists(st.lists(st.tuples(*[st.integers(-40, 300)] * 2), max_size=6), min_size=1, max_size=9)
)
def test_labels_that_keep_arriving(batches):
    total, pairs = fm.Accumulator(), np.empty((0, 2), int)
    for batch in batches:
        batch = np.array(batch, int).reshape(-1, 2)
        total.update(*batch.T)
        pairs = np.concatenate([pairs, batch])
        assert total.compute() == fm.confusion_matrix(*pairs.T)


def test_masks_and_their_logits(backend):
    rng, total = np.random.default_rng(0), fm.Accumulator(ignore=255)
    logits, masks = (
        rng.normal(size=(45, 19, 8, 24)).astype("f2"),
        rng.integers(0, 19, (45, 8, 24), "u1"),
    )
    masks[:, 0] = 255
    for part in (slice(20), slice(20, 40), slice(40, 45)):
        total.update(
            backend.put(masks[part]), fm.from_scores(backend.put(logits[part]), class_axis=1)
        )
    wanted = fm.confusion_matrix(masks, logits.argmax(1), ignore=255, axis=(0, 1, 2))
    assert total.compute() == wanted


@pytest.mark.parametrize("labels", [None, range(4)])
def test_named_models_in_any_order(backend, labels):
    truth, (a, b) = skewed(600, 4, models=2)
    total, put = fm.Accumulator(labels), backend.put
    total.update(put(truth[:200]), {"a": put(a[:200]), "b": put(b[:200])})
    total.update(put(truth[200:400]), {"b": put(b[200:400]), "a": put(a[200:400])})
    total.update(put(truth[400:]), {"a": put(a[400:].astype("u1")), "b": put(b[400:])})
    assert total.compute() == fm.confusion_matrix(truth, {"a": a, "b": b})


@pytest.mark.parametrize("labels", [None, ["dog", "cat", "emu"]])
def test_text_and_other_containers(labels):
    pd, names = need("pandas"), np.array(["dog", "cat", "emu"])
    truth, guess = (names[codes] for codes in skewed(500, 3))
    total = fm.Accumulator(labels)
    holders = [np.asarray, list, pd.Series, pd.Categorical, need("polars").Series]
    for hold, rows in zip(holders, np.split(np.arange(500), 5), strict=True):
        total.update(hold(truth[rows]), hold(guess[rows]))
    assert total.compute() == fm.confusion_matrix(truth, guess, labels=labels)


def test_booleans_stay_booleans_and_weights_may_come_late():
    total = fm.Accumulator()
    for _ in range(3):
        total.update([True, False], [True, True])
    assert total.compute().labels.dtype == bool
    total.update([True], [False], sample_weight=[0.5])
    assert total.compute().counts.tolist() == [[0, 3], [0.5, 3]]


def test_weights_do_not_drift():
    total, one = fm.Accumulator([0]), np.zeros(4000, int)
    for _ in range(500):
        total.update(one, one, sample_weight=np.full(4000, 0.1))
    close(total.compute().n, 200_000, 1e-15)


BAD = [
    ([0, 5], [0, 1], {}, "y_true holds 5, which is not in labels"),
    ([0, 1], [0, 2], {}, "y_pred holds 2, which is not in labels"),
    ([0, 1], [0, np.nan], {}, "y_pred has a missing value"),
    ([0, 1], [0, 0.5], {}, "fm.from_scores"),
    ([0, 1], [0, 1], {"sample_weight": [1, -1]}, "sample_weight holds"),
]


@pytest.mark.parametrize("rows", [1, 300, 200_000])
@pytest.mark.parametrize(("truth", "guess", "options", "words"), BAD)
def test_a_bad_batch_on_the_host_raises_and_adds_nothing(truth, guess, options, words, rows):
    total = fm.Accumulator([0, 1, 3])
    total.update([3], [1])
    before = total.compute()
    options = {name: np.repeat(values, [rows, 1]) for name, values in options.items()}
    with pytest.raises(ValueError, match=words):
        total.update(np.repeat(truth, [rows, 1]), np.repeat(guess, [rows, 1]), **options)
    assert total.compute() == before


@pytest.mark.parametrize("labels", [[0, 1, 3], range(2), [0, 1, *range(10, 9000)]])
@pytest.mark.parametrize(("truth", "guess", "options", "words"), BAD)
def test_a_bad_batch_on_a_gpu_is_raised_by_compute(cupy, truth, guess, options, words, labels):
    total, good = fm.Accumulator(labels), cupy.asarray([0, 1])
    total.update(cupy.asarray(truth), cupy.asarray(guess), **options)
    total.update(good, good)
    for _ in range(2):
        with pytest.raises(ValueError, match=words):
            total.compute()
    total.reset()
    total.update(good, good)
    assert total.compute() == fm.confusion_matrix([0, 1], [0, 1], labels=labels)


@pytest.mark.parametrize("labels", [None, range(3)])
@pytest.mark.parametrize(
    ("batch", "options", "words"),
    [
        (([0, 1], {"a": [0, 1]}), {}, "dict of models"),
        (([0, 1], [0, 1]), {"by": [1, 2]}, "by="),
        ((["a", "b"], ["a", "b"]), {}, "text|not in labels"),
        (([0, 1], [[0, 1], [1, 1], [2, 2]]), {}, "y_true's shape"),
        (([[0, 1, 2], [1, 1, 1]], [[0, 1, 2]]), {}, "does not fit"),
    ],
)
def test_a_batch_unlike_the_others_is_refused(labels, batch, options, words):
    total = fm.Accumulator(labels)
    total.update([0, 1], [1, 1])
    for _ in range(2):
        with pytest.raises((ValueError, TypeError), match=words):
            total.update(*batch, **options)
    assert total.compute() == fm.confusion_matrix([0, 1], [1, 1], labels=labels)


def test_missing_values_can_be_omitted(backend):
    total = fm.Accumulator(range(2))
    total.update(backend.put(np.array([0, np.nan, 1])), backend.put(np.ones(3)), nan_policy="omit")
    assert np.asarray(total.compute()).tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("classes", [3, 300])
def test_results_and_copies_are_apart_from_later_updates(backend, classes):
    truth, guess = map(backend.put, skewed(100, classes))
    total = fm.Accumulator(range(classes), ignore=-1)
    total.update(truth, guess)
    first, copies = total.compute(), [pickle.loads(pickle.dumps(total)), copy.deepcopy(total)]
    total.update(truth, guess)
    twice = total.compute()
    total.reset()
    assert first == fm.confusion_matrix(truth, guess, labels=range(classes))
    for other in copies:
        other.update(truth, guess)
        assert other.compute() == twice == first + first


def test_before_any_batch_and_after_a_reset(backend):
    total = fm.Accumulator(["a", "b"])
    assert total.compute().counts.tolist() == [[0, 0], [0, 0]]
    total = fm.Accumulator()
    for classes in (5, 2):
        total.reset()
        assert total.compute().shape == (0, 0)
        scores = fm.from_scores(backend.put(np.eye(classes)), class_axis=1)
        total.update(backend.put(np.arange(classes)), {f"of {classes}": scores})
        assert total.compute().shape == (1, classes, classes)


def test_piles_of_cells_are_merged_on_the_way(backend, monkeypatch):
    monkeypatch.setattr(running, "_FEWEST_MERGED_ON_HOST", 1000)
    monkeypatch.setattr(running, "_FEWEST_MERGED_ON_GPU", 1000)
    truth, guess = skewed(6000, 5)
    total = fm.Accumulator(range(10_000))
    found = fed(total, backend.put, truth, guess, [100] * 60)
    assert found == fm.confusion_matrix(truth, guess, labels=range(10_000))
    (kept,) = total._sum._running.values()
    assert len(kept.totals.piles) < 10


def test_threads_share_one():
    truth, guess = skewed(256, 5)
    total = fm.Accumulator()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: total.update(truth, guess), range(2000)))
    assert np.array_equal(total.compute(), 2000 * fm.confusion_matrix(truth, guess).counts)


def test_dask_batches():
    da, (truth, guess) = need("dask.array"), skewed(600, 4)
    total = fm.Accumulator(range(5))
    total.update(da.from_array(truth.reshape(20, 30), 7), guess.reshape(20, 30))
    total.update(truth, guess)
    assert np.array_equal(
        total.compute(), 2 * fm.confusion_matrix(truth, guess, labels=range(5)).counts
    )


def test_tensors_give_tensors():
    torch, total = need("torch"), fm.Accumulator(range(2))
    total.update(
        torch.tensor([[0], [1]]), fm.from_scores(torch.tensor([[0.2], [0.9]]), threshold=0.5)
    )
    assert torch.equal(total.compute().counts, torch.eye(2, dtype=torch.int64))
