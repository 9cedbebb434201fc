"""The coefficients of many raters: their values, their forms of input, and what they refuse."""

import json
import pickle
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import fastmetrics as fm
from tests import naive_raters
from tests.support import close, need, outside_data, rated, skewed

FAMILY = ["fleiss_kappa", "conger_kappa", "gwet_ac", "brennan_prediger"]
LEVELS = ["nominal", "ordinal", "interval", "ratio"]
EVERY = [
    *(partial(getattr(fm, name), weights=kind) for name in FAMILY for kind in (None, "linear")),
    partial(fm.fleiss_kappa, weights="quadratic"),
    *(partial(fm.krippendorff_alpha, level=level) for level in LEVELS),
]
PUBLISHED = {
    "fleiss": fm.fleiss_kappa,
    "scott": fm.fleiss_kappa,
    "conger": fm.conger_kappa,
    "gwet": fm.gwet_ac,
    "brennan_prediger": fm.brennan_prediger,
    "alpha": fm.krippendorff_alpha,
    **{f"alpha_{level}": partial(fm.krippendorff_alpha, level=level) for level in LEVELS},
}


def long_form(table):
    item, rater = np.nonzero(table == table)
    order = np.random.default_rng(0).permutation(item.size)
    return item[order], rater[order], table[item, rater][order]


def with_none(table):
    return [[None if x != x else x for x in row] for row in table.tolist()]


def test_published_values_and_standard_errors():
    forms = {
        "ratings": fm.Ratings,
        "counts_item_by_class": fm.Ratings.from_counts,
        "table": fm.ConfusionMatrix,
    }
    checked = 0
    for case in json.loads(outside_data("published_raters_and_ratios.json").read_text()):
        ((form, data),) = case["data"].items()
        for key, expected in case["expected"].items():
            if metric := PUBLISHED.get(key.removesuffix("_se")):
                interval = fm.asymptotic_interval(forms[form](data), metric=metric)
                close(interval.estimate, metric(forms[form](data)))
                found = interval.standard_error if key.endswith("_se") else interval.estimate
                assert abs(found - expected) <= 0.51 * 10 ** -case["digits"][key], (
                    case["name"],
                    key,
                )
                checked += 1
    assert checked == 31


def test_real_ratings_against_other_libraries():
    frame = need("pandas").read_csv(outside_data("convabuse_severity.csv"), index_col="item")
    for level in LEVELS:
        theirs = need("krippendorff").alpha(frame.to_numpy().T, level_of_measurement=level)
        close(fm.krippendorff_alpha(frame, level=level), theirs)
    thrice = frame[frame.count(axis=1) == 3]  # statsmodels needs as many ratings of every item
    counts = np.stack([(thrice == grade).sum(axis=1) for grade in range(5)], axis=1)
    theirs = need("statsmodels.stats.inter_rater").fleiss_kappa
    close(fm.fleiss_kappa(thrice), theirs(counts))
    close(fm.brennan_prediger(thrice), theirs(counts, method="randolph"))
    with pytest.raises(ValueError, match=r"column 'item'.*ids"):
        fm.krippendorff_alpha(frame.reset_index())


@st.composite
def tables(draw):
    labels = sorted(
        draw(st.sets(st.integers(0, 40), min_size=2, max_size=draw(st.sampled_from([4, 40]))))
    )
    raters = draw(st.integers(2, 5))
    row = st.lists(st.none() | st.sampled_from(labels), min_size=raters, max_size=raters)
    table = draw(st.lists(row, min_size=1, max_size=10))
    assume(any(row.count(None) <= raters - 2 for row in table))
    return table, labels


@given(tables(), st.sampled_from([None, "linear", "quadratic"]), st.sampled_from(LEVELS))
def test_against_the_naive_twin(case, kind, level):
    table, labels = case
    with warnings.catch_warnings(action="ignore", category=fm.UndefinedMetricWarning):
        for name in FAMILY:
            expected = naive_raters.gwet_family(name, table, labels, kind)
            close(getattr(fm, name)(table, weights=kind, labels=labels), expected, 1e-10)
        found = fm.krippendorff_alpha(table, level=level, labels=labels)
        close(found, naive_raters.alpha(table, level), 1e-10)


@pytest.mark.parametrize("classes", [4, 70])
def test_every_form_gives_one_value_on_both_back_ends(backend, classes):
    table = rated(90, 5, classes)
    labels = range(classes)
    counts = (table[..., None] == np.arange(classes)).sum(1)
    forms = [
        fm.Ratings(backend.put(table), labels),
        fm.Ratings(backend.put(np.asfortranarray(table, np.float32)), labels),
        fm.Ratings(
            {name: backend.put(own) for name, own in zip("abcde", table.T, strict=True)}, labels
        ),
        fm.Ratings.from_long(*map(backend.put, long_form(table)), labels),
    ]
    for metric in EVERY:
        if metric.func is fm.krippendorff_alpha:
            expected = naive_raters.alpha(with_none(table[:25]), metric.keywords["level"])
            close(metric(table[:25]), expected)
        else:
            arguments = with_none(table), list(labels), metric.keywords["weights"]
            close(
                metric(table, labels=labels),
                naive_raters.gwet_family(metric.func.__name__, *arguments),
            )
        anonymous = [fm.Ratings.from_counts(backend.put(counts))] * (
            metric.func is not fm.conger_kappa
        )
        for ratings in forms + anonymous:
            close(backend.get(metric(ratings)), metric(table, labels=labels))


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_two_complete_raters_give_scotts_pi_and_cohens_kappa(weights):
    pair = skewed(300, 5)
    ratings = np.stack(pair, axis=1)
    close(fm.fleiss_kappa(ratings, weights=weights), fm.scott_pi(*pair, weights=weights))
    close(fm.conger_kappa(ratings, weights=weights), fm.cohen_kappa(*pair, weights=weights))


@pytest.mark.parametrize("metric", EVERY)
def test_two_raters_as_rows_a_table_or_a_batch(metric):
    truth, models = skewed(200, 4, models=3)
    each = [metric(np.stack([truth, own], axis=1)) for own in models]
    close(metric(truth, models), each)
    close(metric(fm.confusion_matrix(truth, models)), each)
    gappy = rated(80, 2, 4)
    close(metric(*gappy.T), metric(gappy))
    close(fm.bootstrap(*gappy.T, metric=metric, n_resamples=9).estimate, metric(gappy))
    complete = gappy[~np.isnan(gappy).any(1)]
    close(metric(*gappy.T, nan_policy="omit"), metric(complete))


def test_text_in_every_container():
    pandas, polars, arrow = map(need, ["pandas", "polars", "pyarrow"])
    table, words = rated(60, 3, 3), ["low", "mid", "high"]
    columns = {
        f"r{n}": [words[int(x)] if x == x else None for x in own] for n, own in enumerate(table.T)
    }
    marked = {name: [x or "N/A" for x in own] for name, own in columns.items()}
    frame = pandas.DataFrame(columns)
    long = frame.reset_index().melt("index")
    for given_ in (
        columns, marked, frame, frame.astype("category"), polars.DataFrame(columns),
        arrow.table(columns), frame.to_numpy(), frame.to_numpy().tolist(),
        fm.Ratings.from_long(long["index"].astype(str), long["variable"], long["value"]),
    ):  # fmt: skip
        close(fm.conger_kappa(given_), fm.conger_kappa(table))
        close(
            fm.gwet_ac(given_, weights="linear", labels=words), fm.gwet_ac(table, weights="linear")
        )
        with pytest.raises(ValueError, match="no declared order"):
            fm.krippendorff_alpha(given_, level="ordinal")
    ordered = frame.astype(pandas.CategoricalDtype(words, ordered=True))
    close(*(fm.krippendorff_alpha(own, level="ordinal") for own in (ordered, table)))
    crosstab = pandas.crosstab(long["index"], long["value"])
    close(
        fm.fleiss_kappa(fm.Ratings.from_counts(crosstab, words), weights="linear"),
        fm.fleiss_kappa(table, weights="linear"),
    )
    with pytest.raises(ValueError, match="no declared order"):
        fm.fleiss_kappa(fm.Ratings.from_counts(crosstab), weights="linear")
    with pytest.raises(ValueError, match="sum of the others"):
        fm.Ratings.from_counts(pandas.crosstab(long["index"], long["value"], margins=True))


def test_tensors_and_marks_for_gaps():
    table = rated(50, 4, 3)
    expected = fm.gwet_ac(table)
    close(fm.gwet_ac(need("torch").from_numpy(table).bfloat16()), expected)
    close(fm.gwet_ac(np.ma.masked_invalid(table)), expected)
    marked = np.nan_to_num(table, nan=-1).astype(np.int8)
    close(fm.gwet_ac(marked, ignore=-1), expected)
    close(fm.gwet_ac(fm.Ratings(marked), ignore=-1, labels=range(3)), expected)
    close(fm.gwet_ac(table * 10**12), expected)


def test_weights_of_items_stand_for_repeats():
    table, repeats = rated(40, 3, 3), np.arange(40) % 3
    for name in FAMILY:
        metric = getattr(fm, name)
        close(metric(table, sample_weight=repeats), metric(table.repeat(repeats, axis=0)))


@pytest.mark.parametrize("level", LEVELS[1:])
def test_measurements(level):
    rng = np.random.default_rng(0)
    table = np.exp(rng.normal(size=(350, 1)) * 3 + rng.normal(size=(350, 2)))
    table[:5] = 0
    values = table.ravel()
    if level == "ordinal":
        values = need("scipy.stats").rankdata(values)
    sums = values[:, None] + values if level == "ratio" else 1.0
    distances = ((values[:, None] - values) / np.where(sums, sums, 1)) ** 2
    observed = distances[np.arange(0, 700, 2), np.arange(1, 700, 2)].mean()
    expected = 1 - observed / (distances.sum() / (700 * 699))
    with warnings.catch_warnings(action="error"):
        close(fm.krippendorff_alpha(table, level=level), expected)
        close(fm.krippendorff_alpha(*table.T, level=level), expected)
        close(fm.krippendorff_alpha(table * 1e-200, level=level), expected)


def test_whole_measurements_may_have_outliers():
    table = [[1, 2], [3, 3], [4, 5], [470, 500]]
    close(fm.krippendorff_alpha(table, level="interval"), naive_raters.alpha(table, "interval"))


def test_many_distinct_values_take_linear_memory():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(50_000, 1)) + rng.normal(size=(50_000, 2))
    fm.krippendorff_alpha(table[:3000], level="interval")
    tracemalloc.start()
    found = fm.krippendorff_alpha(table + 1e6, level="interval")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50 * table.nbytes
    close(found, 1 - np.mean(np.diff(table) ** 2) / (2 * table.var(ddof=1)), 1e-9)


COUNTS = [[0, 0, 6], [3, 3, 0], [1, 4, 1], [2, 0, 4], [6, 0, 0]]
SPLIT = {"ann": ["yes", "no"] * 9, "bo": ["yes", "no"] * 9, "judge": ["pos", "neg"] * 9}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: fm.Ratings.from_long(["a", "b", "a"], ["x", "x", "x"], [1, 2, 1]),
            "'x' rated the item 'a'",
        ),
        (
            lambda: fm.Ratings.from_long([1, None], ["x", "y"], [1, 2]),
            "item has a missing value in row 1",
        ),
        (lambda: fm.Ratings.from_long([1, 1], ["x", "y"], [1]), "rating has 1 values"),
        (lambda: fm.Ratings.from_long([1, 2], ["x", "x"], [1, 2]), "one rater"),
        (lambda: fm.Ratings.from_long([], [], []), "no ratings"),
        (lambda: fm.fleiss_kappa([[1], [2]]), "one rater"),
        (lambda: fm.fleiss_kappa([1, 2, 3]), "items x raters"),
        (lambda: fm.fleiss_kappa([[1, 2], [1]]), "differ in length"),
        (lambda: fm.fleiss_kappa([[1, None], [None, 2]]), "No item was rated twice"),
        (lambda: fm.bootstrap([[None, None]] * 2, metric="gwet_ac"), "No item was rated twice"),
        (lambda: fm.pairwise([[1, None], [None, 2]], metric="kappa"), "No item was rated twice"),
        (lambda: fm.fleiss_kappa(COUNTS), "from_counts"),
        (lambda: fm.fleiss_kappa(rated(50, 3, 3).T), "transpose"),
        (lambda: fm.krippendorff_alpha([[1, 2], [3, 99], [4, 4]], level="interval"), "grade 99"),
        (lambda: fm.conger_kappa(fm.Ratings.from_counts(COUNTS)), "who gave each rating"),
        (lambda: fm.pairwise(fm.Ratings.from_counts(COUNTS), metric="kappa"), "who gave each"),
        (lambda: fm.Ratings.from_counts([[0.5, 0.5]]), "whole numbers"),
        (lambda: fm.fleiss_kappa([[0.3, 0.4], [1, 1]]), 'level="interval"'),
        (lambda: fm.fleiss_kappa([[1, 2], [3, 3]], labels=[1, 2]), "hold 3"),
        (lambda: fm.fleiss_kappa([["yes", "Yes"], ["no", "no"]]), "'Yes'"),
        (lambda: fm.fleiss_kappa(SPLIT), "'judge' shares no label"),
        (lambda: fm.fleiss_kappa({"a": [1, 2], "b": ["x", "y"]}), "one type"),
        (lambda: fm.krippendorff_alpha([[-1, 1], [2, 2]], level="ratio"), "true zero"),
        (lambda: fm.krippendorff_alpha([[1, 1], [2, 2]], level="scale"), "level must be"),
        (
            lambda: fm.krippendorff_alpha([[1, 1], [2, 2]], sample_weight=[1, 0.5]),
            "no sample weights",
        ),
        (
            lambda: fm.krippendorff_alpha([1, 2], [1, 2], sample_weight=[1, 0.5]),
            "no sample weights",
        ),
        (lambda: fm.gwet_ac([[0, 1]], weights=[[0, 1], [2, 0]], labels=[0, 1]), "symmetric"),
        (lambda: fm.gwet_ac([0, 1], [[0, 1], [0, 2]]), "some models only"),
        (lambda: fm.gwet_ac(fm.Ratings([["a", "NA"]]), labels=["a", "NA"]), "pass labels= there"),
        (lambda: fm.gwet_ac(need("dask.array").ones((4, 2))), "Dask"),
        (lambda: fm.bootstrap(fm.Ratings([[1, 2]]), metric="kappa"), "conger_kappa"),
        (lambda: fm.compare(fm.Ratings([[1, 2]]), metric="gwet_ac"), "fm.pairwise"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_declared_labels_overrule_the_suspicion_of_counts():
    close(fm.krippendorff_alpha(COUNTS, labels=range(7)), naive_raters.alpha(COUNTS, "nominal"))


def test_one_class_is_undefined_unless_others_were_on_offer():
    with pytest.warns(fm.UndefinedMetricWarning, match="one class"):
        assert np.isnan(fm.fleiss_kappa([[1, 1], [1, 1]]))
    with pytest.warns(fm.UndefinedMetricWarning):
        assert np.isnan(fm.gwet_ac([[1, 1], [1, 1]]))
    assert fm.gwet_ac([[1, 1], [1, 1]], labels=[0, 1]) == 1


def test_ratings_keep_a_copy_and_travel(backend):
    table = rated(30, 3, 3)
    given_ = backend.put(table.copy())
    ratings = fm.Ratings(given_)
    given_[...] = 0
    close(fm.conger_kappa(pickle.loads(pickle.dumps(ratings))), fm.conger_kappa(table))
    assert repr(ratings).startswith(f"{ratings.n_ratings} ratings of 30 items by 3 raters")
    frame = ratings.to_frame()
    close(fm.conger_kappa(fm.Ratings.from_long(*frame.T.to_numpy())), fm.conger_kappa(table))


@pytest.mark.parametrize(("raters", "classes"), [(4, 3), (40, 60)])
def test_pairwise(backend, raters, classes):
    table = rated(120, raters, classes)
    table[60:, 0] = table[:60, 1] = np.nan
    found = fm.pairwise(backend.put(table), metric="recall", average="macro")
    estimate, n = backend.get(found.estimate), backend.get(found.n)
    assert np.isnan(estimate[0, 1])
    for first, second in [(0, 2), (2, 0), (1, 3), (3, 2), (2, 2)]:
        both = table[~np.isnan(table[:, [first, second]]).any(1)]
        close(estimate[first, second], fm.recall(both[:, first], both[:, second], average="macro"))
        assert n[first, second] == len(both)
    assert len(found.to_frame()) == raters * (raters - 1) - 2


def test_pairwise_shows_names_as_text():
    names = ["<b>ann</b>", r"$\bad$", "cy"]
    found = fm.pairwise(dict(zip(names, rated(50, 3, 3).T, strict=True)), metric="qwk")
    assert "<b>" not in found._repr_html_()
    assert json.loads(json.dumps(found.to_dict()))["raters"] == names
    ax = found.plot()
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_xticklabels()] == names
    assert len(ax.texts) == 6


def test_report(backend):
    table, site = rated(80, 4, 3), np.array(["north", "south"])[np.arange(80) % 2]
    table[::2, 3] = np.nan
    found = fm.report(fm.Ratings(backend.put(table)), by=site, ordinal=True)
    north = table[::2]
    close(found.overall["conger_kappa"][0], fm.conger_kappa(north))
    close(found.overall["quadratic_gwet_ac"][0], fm.gwet_ac(north, weights="quadratic"))
    close(found.overall["ordinal_alpha"][0], fm.krippendorff_alpha(north, level="ordinal"))
    close(found.overall["observed_agreement"][0], 1 / 3 + 2 / 3 * fm.brennan_prediger(north))
    assert found.counts["raters"].tolist() == [3, 4]
    assert found.counts["ratings"][0] == (north == north).sum()
    assert len(found.to_frame()) == 2 * 12
    anonymous = fm.report(fm.Ratings.from_counts(COUNTS))
    assert "conger_kappa" not in repr(anonymous)
    assert json.loads(json.dumps(anonymous.to_dict()))["counts"]["ratings"] == 30
