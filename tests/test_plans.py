"""A cached plan makes a call light, and never changes what it returns."""

import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics.backends.cpu.counter import BinCounter
from fastmetrics.inputs import plans
from fastmetrics.runtime.arrays import address
from fastmetrics.runtime.memo import Memo
from tests.support import close, skewed
from tests.test_backends import check


@pytest.mark.parametrize("classes", [5, 100])
def test_a_warm_call_is_short(classes):
    truth, guess = skewed(100, classes)
    fm.informedness(truth, guess)
    entered, made = [], set()

    def note(frame, event, _):
        if event == "call" and frame.f_globals["__name__"].startswith("fastmetrics"):
            entered.append(frame.f_code.co_qualname)
            if frame.f_code.co_name == "__init__":
                made.add(type(frame.f_locals["self"]).__name__)

    sys.setprofile(note)
    try:
        fm.informedness(truth, guess)
    finally:
        sys.setprofile(None)
    assert 10 < len(entered) <= 45, entered
    assert made == {"Column", "Rows", "RawCounts", "Margins", "Table", "Tally"}


def test_addresses_are_read_right():
    whole = np.arange(24.0).reshape(4, 6)
    for array in (whole, whole[1:, ::-2], whole.T[2], np.broadcast_to(whole[3, 1:2], 9)):
        assert address(array) == array.ctypes.data


def test_options_that_python_finds_equal_are_told_apart():
    truth = np.array([0, 1, 1])
    for labels in ([0, 1], [False, True], (1, 0), range(2), np.array([True, False]), [0.0, 1.0]):
        expected = np.array(labels).astype(bool if isinstance(labels[0], bool | np.bool_) else int)
        found = fm.confusion_matrix(truth, truth, labels=labels).labels
        assert (found.dtype, found.tolist()) == (expected.dtype, expected.tolist())
    for ignore in (1, True, 0, np.array(1), np.array(0)):
        assert fm.confusion_matrix(truth, truth, ignore=ignore).n == np.sum(truth != ignore)


@pytest.mark.parametrize("hold", [list, np.array])
def test_labels_that_change_between_calls(hold):
    labels = hold([0, 1, 2])
    before = fm.confusion_matrix([0, 1], [0, 0], labels=labels)
    labels[0], labels[2] = 2, 0
    assert fm.confusion_matrix([0, 1], [0, 0], labels=labels).tp.tolist() == [0, 0, 1]
    assert before.labels.tolist() == [0, 1, 2]


def test_the_same_codes_under_other_categories():
    def table(categories, codes=(0, 1, 1), **options):
        column = pd.Categorical.from_codes(codes, categories, **options)
        return fm.confusion_matrix(column, column, nan_policy="omit")

    assert table(["a", "b"]).tp.tolist() == [1, 2]
    assert table(["b", "a"]).tp.tolist() == [2, 1]
    assert table(["b", "a"], ordered=True).tp.tolist() == [1, 2]
    assert table(["a", "b"], (0, 1, -1)).tp.tolist() == [1, 1]
    assert table([0, 1]).labels.dtype == np.int64
    assert table([False, True]).labels.dtype == bool


@pytest.mark.filterwarnings("ignore:The score is undefined")  # for the single class
@pytest.mark.parametrize("rows", [300, 6000])
def test_a_remembered_window_changes_nothing(backend, rows):
    spaces = [range(3), range(90), range(3), range(-5, 0), range(0, 9000, 100), range(2000), [7]]
    for seed, labels in enumerate(map(np.array, spaces * 2)):
        check(backend, *(labels[codes] for codes in skewed(rows, labels.size, seed=seed)))


def test_a_loop_pays_for_a_miss_once_and_does_not_keep_a_wide_window(monkeypatch):
    spans, count = [], BinCounter.count

    def noted(counter, *arguments):
        spans.append(counter.job.encodings[-1].span)
        return count(counter, *arguments)

    monkeypatch.setattr(BinCounter, "count", noted)
    for seed, classes in enumerate([100, 100, 100, 3, 3]):
        fm.accuracy(*skewed(5000, classes, seed=seed))
    assert spans == [32, 104, 104, 104, 104, 32]


def test_sums_of_weights_repeat_to_the_last_digit():
    truth, guess = skewed(600_000, 7)
    weights = np.random.default_rng(0).lognormal(size=truth.size)
    first = fm.confusion_matrix(truth, guess, sample_weight=weights)
    fm.confusion_matrix(truth * 20, guess, sample_weight=weights)
    assert all(fm.confusion_matrix(truth, guess, sample_weight=weights) == first for _ in range(5))


def test_caches_stay_small():
    for number in range(600):
        fm.accuracy([0, 1], [0, 1], ignore=number + 2)
    assert 0 < len(plans._PLANS) < 300
    memo = Memo()
    assert memo.keep("huge", "value", 10**6) == "value"
    assert not memo


@pytest.mark.parametrize(
    "labels",
    [[0, 100, 200], [3, 255], [-128, 0, 127], range(17), range(33), range(40), range(0, 250, 10)],
)
@pytest.mark.parametrize("options", [{}, {"ignore": 0}])
def test_any_bytes(labels, options):
    labels = np.array(labels, "i1" if labels[0] < 0 else "u1")
    truth, guess = (labels[np.sort(codes)] for codes in skewed(20_011, labels.size))
    check(SimpleNamespace(put=np.asarray), truth, guess[::-1].copy(), **options)


def test_categoricals_of_bytes_with_gaps():
    truth, guess = skewed(9000, 4, dtype="i1")
    truth[::11], guess[::13] = -1, -1
    kept, names = (truth >= 0) & (guess >= 0), np.array(list("abcd"))
    given = pd.Categorical.from_codes(truth, names), pd.Categorical.from_codes(guess, names[::-1])
    expected = fm.confusion_matrix(names[truth[kept]], names[::-1][guess[kept]])
    assert fm.confusion_matrix(*given, nan_policy="omit") == expected
    close(fm.cohen_kappa(*given, nan_policy="omit"), fm.cohen_kappa(expected))


@pytest.mark.parametrize(("truth", "metric"), [([1, 1], fm.informedness), ([1, 1], fm.roc_auc)])
def test_warnings_point_at_the_users_line(truth, metric):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        metric(truth, truth)
    assert [warning.filename for warning in caught] == [__file__]
