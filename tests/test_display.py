"""Reports, and how every result prints, converts and plots."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import classification_report
from wcwidth import wcswidth

import fastmetrics as fm
from tests.support import close, need, rows_of, skewed

AWKWARD = np.array(["<b>", "$x$", "猫猫", "$\\bad{$", "two\nlines"])


def results(labels):
    truth, models = skewed(20 * len(labels), len(labels), models=len(labels))
    truth, named = labels[truth], dict(zip(labels.tolist(), labels[models], strict=True))
    guess, few = labels[models[0]], {"n_resamples": 20, "rng": 0}
    return [
        fm.confusion_matrix(truth, guess),
        fm.confusion_matrix(truth, named, by=np.arange(truth.size) % 2),
        fm.report(truth, guess),
        fm.report(truth, named, by=np.arange(truth.size) % 2),
        fm.bootstrap(truth, guess, metric=partial(fm.f1, average=None), **few),
        fm.asymptotic_interval(truth, named, metric="cohen_kappa"),
        fm.compare(truth, named, metric="accuracy", **few),
        fm.Thresholds(range(len(labels) - 1), labels),
    ]


@pytest.mark.parametrize("labels", [AWKWARD, np.arange(150)], ids=["awkward", "many"])
def test_every_result_prints_and_converts(labels):
    need("polars")
    for result in results(labels):
        text, page = repr(result), result._repr_html_()
        assert len(text.splitlines()) < 40
        assert max(map(wcswidth, text.splitlines())) < 140
        assert "<b>" not in page
        assert "$x$" not in page
        assert labels is not AWKWARD or "&lt;b&gt;" in page
        json.dumps(result.to_dict(), allow_nan=False)
        frames = result.to_frame(), result.to_frame("polars")
        assert frames[0].shape == frames[1].shape
        assert len(frames[0]) >= len(labels)


def test_wide_characters_line_up():
    lines = repr(fm.confusion_matrix(AWKWARD, AWKWARD)).splitlines()[1:]
    assert len(lines) == 6
    assert len(set(map(wcswidth, lines))) == 1


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize(
    "labels", [AWKWARD, np.arange(2), np.arange(250)], ids=["awkward", "two", "many"]
)
def test_plots_draw(labels):
    pyplot = need("matplotlib.pyplot")
    table, batch, _, _, per_class, by_model, board, _ = results(labels)
    single = fm.bootstrap(table, metric="accuracy", n_resamples=99)
    for draw in (
        table.plot,
        partial(table.plot, normalize="true"),
        per_class.plot,
        by_model.plot,
        board.plot,
        single.plot,
    ):
        axes = draw()
        axes.figure.canvas.draw()
        ticks = {tick.get_text() for tick in axes.get_yticklabels()}
        assert labels is not AWKWARD or draw == single.plot or "$\\bad{$" in ticks
        pyplot.close(axes.figure)
    with pytest.raises(ValueError, match="pick one"):
        batch.plot()


def test_frames_are_long():
    cm = fm.confusion_matrix(list("aab"), {"m": list("abb")}, by=[7, 7, 8])
    assert cm.to_frame().to_numpy().tolist() == [
        ["m", 7, "a", "a", 1],
        ["m", 7, "a", "b", 1],
        ["m", 8, "b", "b", 1],
    ]
    assert list(cm.to_frame()) == ["model", "group", "true", "predicted", "count"]
    interval = fm.bootstrap(cm, metric=partial(fm.recall, average=None), n_resamples=9).to_frame()
    assert list(interval) == ["model", "group", "label", "metric", "estimate", "low", "high"]
    close(interval.estimate, [0.5, np.nan, np.nan, 1])


def test_report_matches_scikit_learn():
    truth, guess = skewed(500, 4)
    expected, frame = (
        classification_report(truth, guess, output_dict=True),
        fm.report(truth, guess).to_frame(),
    )
    assert list(frame) == ["label", "metric", "estimate"]
    for ours, theirs in [("precision", "precision"), ("f1", "f1-score"), ("support", "support")]:
        close(
            frame[frame.metric == ours].estimate,
            [expected[str(label)][theirs] for label in range(4)],
        )
    overall = frame.set_index("metric").estimate
    close(overall["recall_macro"], expected["macro avg"]["recall"])
    close(overall["f1_weighted"], expected["weighted avg"]["f1-score"])
    close(overall["majority_accuracy"], np.mean(truth == 0))


def test_report_says_what_to_read():
    lazy, even = (repr(fm.report(*rows_of(t))) for t in ([[1000, 0], [100, 0]], [[39, 1], [1, 9]]))
    assert "kappa (none)" in lazy
    assert "read kappa rather than accuracy" in lazy
    assert "read kappa" not in even
    assert "quadratic" not in even
    grades = pd.Categorical(list("bac"), list("cab"), ordered=True)
    assert "quadratic" in repr(fm.report(grades, grades))
    assert "quadratic" in repr(fm.report([0, 1, 2], [0, 1, 1], ordinal=True))
    with pytest.warns(fm.UndefinedMetricWarning) as caught:
        assert "undefined" in repr(fm.report([1], [1]))
    assert len(caught) == 1


def test_kappa_bands():
    values = [-0.3, 0, 0.01, 0.2, 0.21, 0.4, 0.2 * 3, 0.8, 0.81, 1]
    bands = (
        ["none"] * 2
        + ["slight"] * 2
        + ["fair"] * 2
        + ["moderate", "substantial"]
        + ["almost perfect"] * 2
    )
    assert list(map(fm.interpret_kappa, values)) == fm.interpret_kappa(values).tolist() == bands
    with pytest.raises(ValueError, match="above 1"):
        fm.interpret_kappa(45)
