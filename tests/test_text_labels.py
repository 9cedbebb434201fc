"""Text as spreadsheets and language models write it: spellings, gaps and sentences of tags."""

import re

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests.holders import ROUTES, TEXT_HOLDERS, pa, pl
from tests.support import close, need

SPELLINGS = [
    ("yes", "Yes"),
    ("no", "no "),
    ("no", "\ufeffno"),
    ("not sure", "not\u00a0 sure"),
    ("1", "1.0"),
    ("7", "007"),
    ("2", "2.000000e+00"),
    ("yes", "\uff59\uff45\uff53"),
    ("yes", "yes."),
    ("是", "是。"),
    ("yes", '"yes"'),
    ("caf\u00e9", "cafe\u0301"),
    ("TRUE", "True"),
]
MISSING_MARKS = ["", "  ", "\u3000", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "null", "<NA>"]
DIFFERENT = [
    ["A", "A+", "A-"],
    ["C", "C++", "C#"],
    ["1", "-1", "10", "1.5", "15"],
    [".", ",", "...", "``", "''", ":"],
    ["B-PER", "I-PER", "O"],
    ["None", "Na", "Nan", "none of these"],
    ["1e3", "1000", "0e1", "0e2"],
    ["12345678901234567890123456789012345", "12345678901234567890123456789012346"],
    ["resume", "résumé"],
]


@pytest.mark.parametrize(("one", "other"), SPELLINGS)
def test_two_spellings_are_refused_unless_declared(one, other):
    for truth, guess in [([one, "x"], [other, "x"]), ([one, other], ["x", one])]:
        with pytest.raises(ValueError, match="spellings") as caught:
            fm.cohen_kappa(truth, guess)
        assert repr(one) in str(caught.value)
        assert repr(other) in str(caught.value)
    assert fm.accuracy([one, "x"], [other, "x"], labels=[one, other, "x"]) == 0.5


@pytest.mark.parametrize("labels", DIFFERENT)
def test_labels_that_only_look_alike_still_score(labels):
    assert fm.confusion_matrix(labels, labels).labels.tolist() == sorted(labels)


@pytest.mark.parametrize("hold", TEXT_HOLDERS.values(), ids=TEXT_HOLDERS)
def test_spellings_in_every_container(hold):
    truth, guess = ["yes", "no", "no", "Yes"], ["yes", "no", "no", "Yes"]
    with pytest.raises(ValueError, match="'Yes' and 'yes'"):
        fm.accuracy(hold(truth), hold(guess))


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_spellings_in_every_function(route):
    truth, guess = ["yes", "no", "Yes", "no"], ["yes", "no", "no", "no"]
    with pytest.raises(ValueError, match="'Yes' and 'yes'"):
        route(truth, guess)
    assert route(truth, guess, labels=["no", "yes", "Yes"]) == 0.75


def test_only_one_declaration_of_both_keeps_spellings_apart():
    both = pd.Categorical(["a", "A"], ["a", "A"], ordered=True)
    assert fm.accuracy(both, ["a", "a"]) == 0.5
    declared = fm.confusion_matrix(["a"], ["A"], labels=["a", "A"])
    assert (declared + fm.confusion_matrix(["a", "b"], ["a", "b"])).n == 3
    for refused in (
        lambda: fm.accuracy(pd.Categorical(["a", "b"], ordered=True), ["A", "b"]),
        lambda: fm.ConfusionMatrix([[1]], ["a"]) + fm.ConfusionMatrix([[1]], ["A"]),
        lambda: fm.ConfusionMatrix(pd.crosstab(pd.Series(["a", "b"]), pd.Series(["A", "b"]))),
        lambda: fm.accuracy(["a", "UNK", "unk"], ["a", "a", "a"], ignore="unk"),
        lambda: fm.tune_thresholds(["a", "A"], [0, 1], metric="f1", pos_label="a"),
    ):
        with pytest.raises(ValueError, match="spellings"):
            refused()


def test_a_spelling_that_never_counts_does_no_harm():
    unused = pd.Categorical(["a", "b"], ["a", "b", "A"])
    assert fm.accuracy(unused, unused) == 1
    assert fm.accuracy(["a", "b", "pad"], ["a", "b", "A"], ignore="pad") == 1


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_sides_that_share_no_label(route):
    truth, guess = ["pos", "neg"] * 10, ["LABEL_1", "LABEL_0"] * 10
    with pytest.raises(ValueError, match=r"share no label.*'neg'.*'LABEL_0'"):
        route(truth, guess)
    assert route(truth, guess, labels=["pos", "neg", "LABEL_0", "LABEL_1"]) == 0


@pytest.mark.parametrize("hold", TEXT_HOLDERS.values(), ids=TEXT_HOLDERS)
def test_no_shared_label_in_every_container(hold):
    truth = hold(["yes", "no"] * 10)
    with pytest.raises(ValueError, match=r"'yes\.'|'no\.'"):
        fm.cohen_kappa(hold(["yes.", "no."] * 10), truth)
    models = {"fine": truth, "raw": hold(["1", "0"] * 10)}
    with pytest.raises(ValueError, match="of 'raw' share no label"):
        fm.confusion_matrix(truth, models, by=np.arange(20) // 2)
    with pytest.raises(ValueError, match="share no label"):
        fm.accuracy(truth, models["raw"], sample_weight=[0.1] * 20)


def test_honest_data_without_a_shared_label_still_scores():
    names = np.array([f"class {number}" for number in range(1000)])
    assert fm.accuracy(names[:32], names[32:64]) == 0
    assert fm.accuracy(["cat"] * 50, ["dog", "fox"] * 25) == 0
    assert fm.cohen_kappa(["cat", "dog"] * 25, ["abstain"] * 50) == 0
    assert fm.accuracy([3, 4] * 50, [7, 9] * 50) == 0
    assert fm.accuracy(["yes", "no"] * 50, ["yes", *names[:99]]) == 0.01
    # One block of a Dask array is not the whole.
    lazy = TEXT_HOLDERS["dask"]
    assert fm.accuracy(lazy(["a", "b"] * 40), lazy(["c", "d"] * 20 + ["a", "b"] * 20)) == 0.5


def test_free_text_that_never_matches():
    with pytest.raises(ValueError, match="share no label"):
        fm.accuracy(["yes", "no"] * 50, [f"Answer number {row}" for row in range(100)])


@pytest.mark.parametrize("mark", MISSING_MARKS)
@pytest.mark.parametrize("hold", TEXT_HOLDERS.values(), ids=TEXT_HOLDERS)
def test_text_that_marks_a_gap(hold, mark):
    truth, guess = hold(["a", "b", "a", "b", mark, mark]), hold(["a", "b", "b", "a", mark, mark])
    assert fm.cohen_kappa(truth, guess, nan_policy="omit") == 0
    assert fm.cohen_kappa(truth, guess, nan_policy="omit", labels=["a", "b"]) == 0
    with pytest.raises(ValueError, match=f"missing value.*{re.escape(repr(mark))}.*labels="):
        fm.cohen_kappa(truth, guess)
    close(fm.cohen_kappa(truth, guess, labels=["a", "b", mark], nan_policy="omit"), 0.5)


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_gaps_in_every_function(route):
    assert route(["a", "b", "NA", "a"], ["a", "a", "NA", ""], nan_policy="omit") == 0.5


def test_where_a_mark_is_no_gap():
    countries = ["NA", "ZA", "NA"]
    assert fm.confusion_matrix([0, 1, 1], [0, 1, 0], by=["", "NA", "na"]).groups.size == 3
    assert fm.confusion_matrix(pd.Categorical(countries, ordered=True), countries).n == 3
    assert fm.accuracy(["NA", "a", "a"], ["a", "a", "NA"], ignore="NA") == 0.5
    assert fm.accuracy([0, 1, "NA"], [0, 0, ""], nan_policy="omit") == 0.5


@pytest.mark.parametrize(
    "hold",
    [
        list,
        pd.Series,
        lambda x: pd.Series(map(tuple, x)),
        lambda x: pd.Series(map(tuple, x)).astype("category"),
        lambda x: pd.Series(map(np.array, x)),
        pl.Series,
        pa.array,
    ],
)
def test_sentences_of_tags(hold):
    truth, guess = [["O", "PER"], ["O", "O", "LOC"]], [["O", "O"], ["O", "O", "LOC"]]
    with pytest.raises(ValueError, match=r"flatten.*explode.*clusters="):
        fm.accuracy(hold(truth), hold(guess))
    truth, guess = pd.Series(truth).explode(), pd.Series(guess).explode()
    assert fm.bootstrap(truth, guess, metric="accuracy", clusters=truth.index).estimate == 0.8


def test_tuples_that_are_labels():
    pairs = pd.Series([("dog", 1), ("cat", np.int64(2))])
    assert fm.accuracy(pairs, pairs[::-1].to_numpy()) == 0
    paths = pd.Series([("plant",), ("animal", "dog")])
    assert fm.accuracy(paths, paths, labels=paths) == 1
    assert fm.confusion_matrix([0, 1], [0, 1], by=paths).groups.size == 2
    with pytest.raises(ValueError, match="flatten"):
        fm.confusion_matrix(paths[:1], paths[:1]) + fm.confusion_matrix(paths[1:], paths[1:])


@pytest.mark.parametrize("classes", [4, 5000])
def test_long_columns_of_text_are_numbered_in_parts(classes):
    polars, arrow = map(need, ["polars", "pyarrow"])
    names = np.array(
        [None, "é", "a", *(f"{'long ' * (n % 9)}label {n}" for n in range(classes - 3))], object
    )
    codes = np.random.default_rng(0).integers(0, classes, (2, 150_001))
    expected = fm.cohen_kappa(*np.where(codes, codes, np.nan)[:, 7:], nan_policy="omit")
    for hold in (
        polars.Series, arrow.array, pd.Series, lambda x: np.array([own or "" for own in x]),
        lambda x: arrow.chunked_array([x[:99], x[99:]], arrow.string_view()),
    ):  # fmt: skip
        columns = [hold(names[own].tolist())[7:] for own in codes]
        close(fm.cohen_kappa(*columns, nan_policy="omit"), expected)
