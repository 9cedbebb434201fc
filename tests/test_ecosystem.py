"""With the real scikit-learn, LightGBM and XGBoost."""

import pickle

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV

import fastmetrics as fm
from fastmetrics.integrations import lightgbm_metric, xgboost_metric
from tests.support import close, need

RNG = np.random.default_rng(0)
FEATURES, WEIGHTS = RNG.normal(size=(900, 4)), RNG.uniform(0.2, 2, 900)
GRADES = np.digitize(FEATURES[:, 0] + 0.7 * RNG.normal(size=900), [-0.8, 0.2, 1.2])
TRAIN, VALID = slice(600), slice(600, None)
OBJECTIVES = {"binary": (GRADES > 2).astype(int), "multiclass": GRADES, "regression": GRADES}


def test_grid_search_with_text_labels_weights_and_processes():
    labels = np.array(list("wxyz"))[GRADES]
    scores = [
        GridSearchCV(
            LogisticRegression(), {"alpha": [0.001, 1]}, scoring=sk.make_scorer(metric), n_jobs=2
        )
        .fit(FEATURES, labels, sample_weight=WEIGHTS)
        .cv_results_["mean_test_score"]
        for metric in (fm.cohen_kappa, sk.cohen_kappa_score)
    ]
    close(*scores)


def test_tuned_threshold_classifier():
    labels = np.where(GRADES > 2, "ill", "well")
    for ours, theirs, options in [
        (fm.cohen_kappa, sk.cohen_kappa_score, {}),
        (fm.f1, sk.f1_score, {"pos_label": "ill"}),
    ]:
        tuned = [
            TunedThresholdClassifierCV(
                LogisticRegression(), scoring=sk.make_scorer(metric, **options), thresholds=15, cv=2
            ).fit(FEATURES, labels)
            for metric in (ours, theirs)
        ]
        close(*[(model.best_threshold_, model.best_score_) for model in tuned])


def expected_kappa(objective, outputs):
    guess = outputs.argmax(1) if outputs.ndim == 2 else np.rint(outputs).clip(0, 3)
    truth = OBJECTIVES[objective][VALID]
    return sk.cohen_kappa_score(
        truth, guess, weights="quadratic", labels=range(4), sample_weight=WEIGHTS[VALID]
    )


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("native", [False, True])
def test_lightgbm_stops_at_the_highest_kappa(objective, native):
    lightgbm, truth, history = need("lightgbm"), OBJECTIVES[objective], {}
    settings = {
        "objective": objective,
        "metric": "None",
        "verbose": -1,
        "learning_rate": 0.3,
        "n_jobs": 1,
    }
    callbacks = [lightgbm.early_stopping(8, verbose=False), lightgbm.record_evaluation(history)]
    metric = pickle.loads(pickle.dumps(lightgbm_metric("quadratic_weighted_kappa")))
    if native:
        valid = lightgbm.Dataset(FEATURES[VALID], truth[VALID], weight=WEIGHTS[VALID])
        settings |= {"num_class": 4} if objective == "multiclass" else {}
        booster = lightgbm.train(
            settings,
            lightgbm.Dataset(FEATURES[TRAIN], truth[TRAIN]),
            valid_sets=[valid],
            feval=metric,
            callbacks=callbacks,
        )
    else:
        model = (lightgbm.LGBMRegressor if objective == "regression" else lightgbm.LGBMClassifier)(
            **settings
        )
        booster = model.fit(
            FEATURES[TRAIN], truth[TRAIN], eval_X=FEATURES[VALID], eval_y=truth[VALID],
            eval_sample_weight=[WEIGHTS[VALID]], eval_metric=metric, callbacks=callbacks,
        ).booster_  # fmt: skip
    kappas = history["valid_0"]["quadratic_weighted_kappa"]
    assert booster.best_iteration - 1 == np.argmax(kappas)
    close(max(kappas), expected_kappa(objective, booster.predict(FEATURES[VALID])), 1e-6)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("native", [False, True])
def test_xgboost_stops_at_the_highest_kappa(objective, native):
    xgboost, truth, metric = (
        need("xgboost"),
        OBJECTIVES[objective],
        xgboost_metric("quadratic_weighted_kappa"),
    )
    valid = xgboost.DMatrix(FEATURES[VALID], truth[VALID], weight=WEIGHTS[VALID])
    if native:
        name = {
            "binary": "binary:logistic",
            "multiclass": "multi:softprob",
            "regression": "reg:squarederror",
        }[objective]
        settings = {"objective": name, "nthread": 1} | (
            {"num_class": 4} if objective == "multiclass" else {}
        )
        booster = xgboost.train(
            settings, xgboost.DMatrix(FEATURES[TRAIN], truth[TRAIN]), 100, evals=[(valid, "valid")],
            custom_metric=metric, early_stopping_rounds=8, verbose_eval=False,
        )  # fmt: skip
    else:
        kind = xgboost.XGBRegressor if objective == "regression" else xgboost.XGBClassifier
        booster = kind(eval_metric=metric, early_stopping_rounds=8, n_jobs=1).fit(
            FEATURES[TRAIN], truth[TRAIN], eval_set=[(FEATURES[VALID], truth[VALID])],
            sample_weight_eval_set=[WEIGHTS[VALID]], verbose=False,
        ).get_booster()  # fmt: skip
    rounds = range(1, booster.num_boosted_rounds() + 1)
    kappas = [
        expected_kappa(objective, booster.predict(valid, iteration_range=(0, n))) for n in rounds
    ]
    assert booster.best_iteration == np.argmax(kappas)
    close(1 - booster.best_score, max(kappas), 1e-5)


def test_raw_margins_take_thresholds():
    metric = lightgbm_metric("accuracy", thresholds=fm.Thresholds([0], [0, 1]))
    assert metric([0, 1], [-0.2, 0.2]) == ("accuracy", 1, True)


@pytest.mark.parametrize("classes", [[1, 2], [-1, 1], [0, 5], [1, 2, 3], [-1, 0, 1], [10, 20, 40]])
@pytest.mark.filterwarnings("ignore:.*eval_set.*")
def test_lightgbm_classes_that_are_not_numbered_from_zero(classes):
    lightgbm = need("lightgbm")
    truth = np.array(classes)[np.minimum(GRADES, len(classes) - 1)]
    valid = FEATURES[VALID], truth[VALID]
    for evaluation in ({"eval_X": valid[0], "eval_y": valid[1]}, {"eval_set": [valid]}):
        model = lightgbm.LGBMClassifier(n_estimators=15, metric="None", verbose=-1, n_jobs=1)
        model.fit(
            FEATURES[TRAIN], truth[TRAIN], eval_metric=lightgbm_metric("cohen_kappa"), **evaluation
        )
        expected = sk.cohen_kappa_score(valid[1], model.predict(valid[0]))
        assert expected > 0.2
        close(model.evals_result_["valid_0"]["cohen_kappa"][-1], expected)


def test_an_evaluation_set_that_lacks_a_class():
    outputs = np.eye(3)[:2]
    for truth, guess in [([1, 2], outputs), ([0, 1], outputs), ([1, 1, 1], [0.1, 0.2, 0.9])]:
        with pytest.raises(ValueError, match=r"cannot be matched.*labels=range"):
            lightgbm_metric("accuracy")(truth, guess)
    with pytest.raises(ValueError, match="cannot be matched"):  # numbered from 0, or not?
        lightgbm_metric("accuracy", labels=[1, 2, 3])([1, 2], outputs)
    assert lightgbm_metric("accuracy", labels=range(3))([0, 1], outputs)[1] == 1
    assert lightgbm_metric("accuracy", labels=[5, 6, 7])([5, 6], outputs)[1] == 1
    assert lightgbm_metric("accuracy")([0, 2], outputs)[1] == 0.5
    assert xgboost_metric("accuracy")([0, 1], outputs) == 0
    assert lightgbm_metric("recall", labels=[0, 1])([1, 1, 1], [0.1, 0.2, 0.9])[1] == 1 / 3
    close(1 - xgboost_metric("recall")([1, 1, 1], [0.1, 0.2, 0.9]), 1 / 3)


@pytest.mark.parametrize(
    ("truth", "outputs", "labels", "accuracy"),
    [
        ([-1, 1], [0.1, 0.9], None, 1),
        ([1, 2], [1.2, 1.7], None, 1),
        ([0, 0, 0], [0.1, 0.2, 0.9], None, 2 / 3),
        ([2, 2, 2], [0.9, 2.2, 3.1], None, 1 / 3),
        ([1, 2, 3], [0.2, 2.1, 3.9], None, 1),
        ([1, 2, 3], [0.2, 2.1, 3.9], range(5), 1 / 3),
        ([0, 10, 40], [4.0, 24.5, 26.5], [0, 10, 40], 1),
    ],
)
def test_one_output_a_row(truth, outputs, labels, accuracy):
    close(lightgbm_metric("accuracy", labels=labels)(truth, outputs)[1], accuracy)
    close(1 - xgboost_metric("accuracy", labels=labels)(truth, outputs), accuracy)
