"""Boards are true for their winners, and for clusters, runs, groups and the delta method."""

import json
import pickle
from functools import partial

import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm
from benchmarks import false_alarms
from tests.support import close, need, skewed

compare = partial(fm.compare, metric="accuracy", n_resamples=999, rng=0)
Z = stats.norm.ppf(0.975)


def figures(board):
    return board.to_frame().select_dtypes(float).to_numpy()


def named(models):
    return {f"model {number}": guess for number, guess in enumerate(models)}


@pytest.mark.parametrize(
    ("spread", "options"), [(0, {}), (0.05, {}), (0, {"metric": "informedness", "positives": 0.05})]
)
def test_the_winners_figures_are_true(spread, options):
    holds, plain, corrected = false_alarms.winner_study(30, 500, spread, 120, **options)
    assert holds >= 0.93
    assert plain > 0.04
    assert abs(corrected) < 0.015


def test_ranks_that_are_certain_need_no_correction():
    truth = np.arange(2000) % 2
    models = np.array(
        [np.where(np.arange(2000) < wrong, 1 - truth, truth) for wrong in (50, 400, 900)]
    )
    board = compare(truth, models)
    interval = fm.bootstrap(truth, models, metric="accuracy", n_resamples=999, rng=0)
    assert board.corrected.tolist() == board.estimate.tolist()
    assert [board.low.tolist(), board.high.tolist()] == [
        interval.low.tolist(),
        interval.high.tolist(),
    ]


@pytest.mark.parametrize("greater_is_better", [True, False])
def test_an_interval_is_stretched_towards_the_corrected_score_only(greater_is_better):
    truth, models = skewed(500, 3, models=30)
    metric = fm.make_metric(fm.accuracy, greater_is_better=greater_is_better)
    board = compare(truth, models, metric=metric)
    own = fm.bootstrap(truth, models, metric="accuracy", n_resamples=999, rng=0)[board.model]
    bias = board.estimate - board.corrected
    assert bias[0] * (1 if greater_is_better else -1) > 0.02
    assert bias[0] * bias[-1] < 0
    close(board.low, own.low - bias.clip(0))
    close(board.high, own.high - bias.clip(max=0))


@pytest.mark.parametrize("method", ["smoothed", "percentile", "asymptotic"])
def test_few_clusters_raise_few_alarms(method):
    assert false_alarms.study(3000, None, 200, clusters=5, method=method)[0] <= 0.07


@pytest.mark.parametrize("method", ["smoothed", "percentile", "asymptotic"])
@pytest.mark.parametrize("baseline", [None, 0])
def test_p_values_and_intervals_agree(method, baseline):
    outcomes = set()
    for seed in range(25):
        data = false_alarms.predictions(400, np.random.default_rng(seed), np.linspace(0.6, 1.1, 8))
        clusters = np.arange(400) % 12 if seed % 2 else None
        board = compare(*data, n_resamples=59, method=method, baseline=baseline, clusters=clusters)
        excludes_zero = (board.difference_low > 0) | (board.difference_high < 0)
        assert excludes_zero.tolist() == (board.p_value < 0.05).tolist()
        outcomes |= set(excludes_zero.tolist())
    assert outcomes == {False, True}


@pytest.mark.parametrize("option", ["none", "sample_weight", "clusters", "stratify", "ignore"])
@pytest.mark.parametrize("classes", [4, 1500])
def test_the_delta_method_is_a_paired_z_test(backend, option, classes):
    truth, models = skewed(3000, classes, models=2)
    weights, units, kept = np.ones(3000), np.arange(3000), truth >= (option == "ignore")
    if option == "sample_weight":
        weights = np.random.default_rng(0).lognormal(size=3000)
    if option == "clusters":
        units = units % 15
    options = {"none": {}, "sample_weight": {option: weights}, "clusters": {option: units}}
    options |= {"stratify": {option: True}, "ignore": {option: 0}}
    gain = np.subtract(*(models == truth) * 1.0)
    mean = np.average(gain[kept], weights=weights[kept])
    centre = mean
    if option == "stratify":
        centre = (np.bincount(truth, gain) / np.bincount(truth).clip(1))[truth]
    error = (
        np.sqrt((np.bincount(units, kept * weights * (gain - centre)) ** 2).sum())
        / weights[kept].sum()
    )
    test = (
        stats.t(14, scale=error * (15 / 14) ** 0.5)
        if option == "clusters"
        else stats.norm(0, error)
    )
    board = compare(
        *map(backend.put, (truth, models)), method="asymptotic", baseline=1, **options[option]
    )
    row = board[0]
    close(row.p_value, 2 * test.sf(abs(mean)), 1e-9)
    close([row.difference_low, row.difference_high], mean + np.array(test.interval(0.95)), 1e-9)


@pytest.mark.parametrize("metric", ["qwk", "informedness", lambda cm: fm.f1(cm, average="macro")])
def test_the_delta_method_agrees_with_resamples_of_many_rows(metric):
    truth, models = skewed(20_000, 4, models=6)
    quick = compare(truth, models, metric=metric, method="asymptotic")
    slow = compare(truth, models, metric=metric, method="percentile", n_resamples=4000)
    close(figures(quick)[:, :-1], figures(slow)[:, :-1], 0.002)
    close(quick.p_value, slow.p_value, 0.05)


def test_the_delta_method_on_images_and_on_dask():
    da, (truth, models) = need("dask.array"), skewed(6000, 4, models=3)
    truth[:3000] %= 2
    call = partial(fm.compare, metric="kappa", method="asymptotic")
    wanted = figures(call(truth, models))
    close(figures(call(da.from_array(truth, 1000), da.from_array(models, (3, 1000)))), wanted, 1e-9)
    padded = np.pad(models.reshape(3, 60, 100), [(0, 0), (0, 0), (0, 7)])[..., :100]
    close(figures(call(truth.reshape(1, 60, 100), padded, axis=(1, 2))), wanted, 1e-9)


@pytest.mark.parametrize(("methods", "runs"), [(2, 3), (6, 3), (5, 5)])
def test_equal_methods_seldom_differ(methods, runs):
    assert false_alarms.run_study(methods, runs, 150, rows=500)[0] <= 0.08


@pytest.mark.parametrize("method", ["smoothed", "asymptotic"])
def test_with_rows_aplenty_runs_are_a_welch_test(backend, method):
    skills = np.array([0.4, 0.6, 0.9, 0.5, 1.0, 1.7, 1.2, 1.3, 0.8])
    truth, models = false_alarms.predictions(30_000, np.random.default_rng(0), skills, shared=0.99)
    scores = (models == truth).mean(1)
    welch = stats.ttest_ind(scores[:4], scores[4:], equal_var=False)
    given = backend.put(truth), backend.put(models)
    board = compare(*given, runs_of=list("aaaabbbbb"), method=method, n_resamples=99)
    assert board.model.tolist() == ["b", "a"]
    close([row.estimate for row in board], [scores[4:].mean(), scores[:4].mean()])
    close(board["a"].p_value, welch.pvalue, 0.002)
    close(
        [board["a"].difference_low, board["a"].difference_high], welch.confidence_interval(), 0.003
    )
    own = stats.ttest_1samp(scores[4:], 0).confidence_interval()
    close([board["b"].low, board["b"].high], own, 0.005)


def test_runs_of_by_name_and_with_a_single_run():
    pd, (truth, models) = need("pandas"), skewed(500, 3, models=5)
    in_order = ["a", "b", "a", "b", "rule"]
    by_name = dict(reversed(list(zip(named(models), in_order, strict=True))))
    boards = [
        compare(truth, named(models), runs_of=runs_of, baseline="rule")
        for runs_of in (in_order, by_name, pd.Series(by_name), pd.Series(in_order))
    ]
    assert all(board.to_dict() == boards[0].to_dict() for board in boards)
    assert np.isfinite(figures(boards[0])).all()
    for runs_of, words in [
        (list("ab"), "each of the 5"),
        (list("abcde"), "single run"),
        ({"x": 1}, "model 0"),
    ]:
        with pytest.raises(ValueError, match=words):
            compare(truth, named(models), runs_of=runs_of)


def test_rows_heads_and_the_rows_used(backend):
    truth, models = skewed(300, 3, models=12)
    board = compare(backend.put(truth), named(map(backend.put, models)))
    frame = board.to_frame()
    assert (board.best, board.n) == (frame.model[0], 300)
    assert "dropped" not in repr(board)
    row = board[frame.model[3]]
    assert row == board[3] == list(board)[3]
    assert row._asdict() == {"rank": 4} | frame.iloc[3].to_dict()
    assert "model 3" in board
    with pytest.raises(KeyError, match="forest"):
        board["forest"]
    top = pickle.loads(pickle.dumps(compare(truth, named(models)).head(2)))
    assert "of 12 could be best" in repr(top)
    assert board.head(2).to_frame().equals(frame.head(2))
    assert len(board.head(2).low) == 2


@pytest.mark.parametrize("weights", [None, np.linspace(0, 1, 300)])
@pytest.mark.parametrize("lazy", [False, True])
def test_dropped_rows_are_owned_up_to(weights, lazy):
    truth, models = skewed(300, 3, models=2, dtype=float)
    truth[:10], models[0, 5:20], models[1, 290:] = -1, np.nan, np.nan
    truth = need("dask.array").from_array(truth, 100) if lazy else truth
    board = compare(
        truth, models, ignore=-1, nan_policy="omit", sample_weight=weights, n_resamples=20
    )
    assert board.n == board.to_dict()["n"] == 270
    assert "270 rows were used; 30 were dropped." in repr(board)


@pytest.mark.parametrize("runs_of", [None, [0, 0, 1, 1]])
def test_a_board_for_each_metric_and_group(backend, runs_of):
    truth, models = skewed(900, 3, models=4)
    site = np.array(["north", "south", "south"] * 300)
    call = partial(fm.compare, method="asymptotic", runs_of=runs_of)
    given = backend.put(truth), backend.put(models)
    boards = call(*given, metric=["kappa", "f1"], by=site, average="macro")
    assert list(boards) == [(m, g) for m in ("kappa", "f1") for g in ("north", "south")]
    alone = call(truth[site == "south"], models[:, site == "south"], metric="f1", average="macro")
    close(figures(boards["f1", "south"]), figures(alone), 1e-8)
    frame = boards.to_frame()
    assert list(frame)[:4] == ["metric", "group", "model", "estimate"]
    assert len(frame) == len(boards.to_frame("polars")) == 4 * len(alone)
    assert "by f1 in south" in repr(boards)
    assert json.loads(json.dumps(boards.to_dict()))["boards"][3]["n"] == 600
    resampled = compare(*given, by=site, runs_of=runs_of, n_resamples=400)
    close(
        resampled["north"].to_frame().low,
        call(truth[::3], models[:, ::3], metric="accuracy").low,
        0.03,
    )
    several = compare(*given, metric=["kappa", "accuracy"], runs_of=runs_of, n_resamples=50)
    assert (
        several["accuracy"].to_dict() == compare(*given, runs_of=runs_of, n_resamples=50).to_dict()
    )


def test_groups_are_compared_as_independent_proportions(backend):
    right, sizes = np.array([450, 240]), np.array([500, 300])
    group, truth = np.repeat([7, 9], sizes), np.arange(800) % 2
    is_right = np.concatenate([np.arange(n) < k for k, n in zip(right, sizes, strict=True)])
    given = backend.put(truth), backend.put(np.where(is_right, truth, 1 - truth))
    call = partial(fm.compare_groups, *given, by=group, metric="accuracy")
    error = np.sqrt((right / sizes * (1 - right / sizes) / sizes).sum())
    board = call(method="asymptotic")
    assert (board.best, board.n, next(iter(board.to_frame()))) == (7, 800, "group")
    close([board[9].difference_low, board[9].difference_high], [-0.1 - Z * error, -0.1 + Z * error])
    board = call(baseline=9, rng=0)
    close(board[7].difference_low, 0.1 - Z * error, 0.005)
    assert not board[9].could_be_best


def test_equal_groups_of_unequal_size_seldom_differ():
    rng, group = np.random.default_rng(0), np.repeat(range(5), [12, 30, 100, 300, 1000])
    alarms = [
        fm.compare_groups(
            *false_alarms.predictions(group.size, rng, np.ones(1)), by=group, metric="accuracy",
            n_resamples=399, rng=trial,
        ).p_value.min() < 0.05
        for trial in range(200)
    ]  # fmt: skip
    assert np.mean(alarms) <= 0.07


def test_what_cannot_be_compared():
    truth, models = skewed(100, 3, models=2)
    with pytest.raises(ValueError, match="one model's predictions"):
        fm.compare_groups(truth, models, by=truth % 2, metric="accuracy")
    with pytest.raises(ValueError, match="No rows are left"):
        compare(0 * truth, models, by=truth, ignore=0)
    with pytest.raises(ValueError, match='or "asymptotic"'):
        compare(truth, models, method="delta")
    with pytest.raises(ValueError, match="not among the groups"):
        fm.compare_groups(truth, models[0], by=truth % 2, metric="accuracy", baseline=5)


@pytest.mark.parametrize("method", ["smoothed", "asymptotic"])
def test_a_group_in_which_no_score_is_defined(method):
    truth, models = skewed(200, 2, models=3)
    with pytest.warns(fm.UndefinedMetricWarning):
        boards = compare(
            truth, models, metric="youden", by=np.arange(200) > 0, method=method, baseline=0
        )
    assert np.isnan(figures(boards[False])).all()
    assert np.isfinite(figures(boards[True])).all()


@pytest.mark.parametrize(
    "pattern",
    [
        "checkpoints/imagenet/resnet50_lr={}_weight-decay=0.0001_warmup=500/best.ckpt",
        "averyveryverylongnamewithnomarks{}inittocutitatanywhereatallreally",
        "{}" + " and then a long tail that all of them share",
    ],
)
def test_long_names_stay_distinct(pattern):
    truth, models = skewed(200, 2, models=12)
    board = compare(truth, {pattern.format(f"0.0{n}"): guess for n, guess in enumerate(models)})
    names = [label.get_text() for label in board.plot().get_yticklabels()]
    assert len(set(names)) == 12
    assert max(map(len, names)) <= 32
    for shown in (repr(board), board._repr_html_()):
        assert all(name in shown for name in names)


def test_a_large_board_is_drawn_by_its_top():
    board = compare(*skewed(200, 2, models=200), n_resamples=99)
    assert "top 30 of 200" in board.plot().get_xlabel()
    assert len(board.plot(top=None).get_yticklabels()) == 200
    (lines, *_) = board.plot(top=3, differences=True).collections
    close([segment[0, 0] for segment in lines.get_segments()], board.difference_low[:3])


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
def test_parts_of_results_stay_in_their_library_and_can_be_pickled(library):
    truth, models = map(need(library).asarray, skewed(100, 2, models=3))
    board = compare(truth, models, n_resamples=30)
    interval = fm.bootstrap(truth, models, metric="accuracy", n_resamples=30)
    for part in (board.head(2), interval[:2]):
        assert type(pickle.loads(pickle.dumps(part)).low) is type(truth)
