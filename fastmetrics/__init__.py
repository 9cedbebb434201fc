"""Informedness, markedness, kappa and their relatives, at memory speed."""

from fastmetrics.accumulator import Accumulator
from fastmetrics.confusion import ConfusionMatrix, confusion_matrix
from fastmetrics.deciding import from_scores
from fastmetrics.inference.asymptotic import asymptotic_interval
from fastmetrics.inference.bootstrapping import bootstrap
from fastmetrics.inference.comparison import compare, compare_groups
from fastmetrics.inference.interval import Interval
from fastmetrics.inference.leaderboard import Leaderboard, Standing
from fastmetrics.inference.several import Intervals, Leaderboards
from fastmetrics.inputs.views import ScoreView
from fastmetrics.metrics.agreement import cohen_kappa, quadratic_weighted_kappa, scott_pi
from fastmetrics.metrics.coefficients import (
    brennan_prediger,
    conger_kappa,
    fleiss_kappa,
    gwet_ac,
    krippendorff_alpha,
)
from fastmetrics.metrics.correlation import informedness, markedness, matthews_corrcoef
from fastmetrics.metrics.custom import make_metric
from fastmetrics.metrics.rates import (
    accuracy,
    balanced_accuracy,
    f1,
    jaccard,
    negative_predictive_value,
    precision,
    recall,
    specificity,
)
from fastmetrics.pairs import Pairwise, pairwise
from fastmetrics.rater_report import AgreementReport
from fastmetrics.raters.ratings import Ratings
from fastmetrics.reports import Report, interpret_kappa, report
from fastmetrics.runtime.alerts import UndefinedMetricWarning
from fastmetrics.thresholds.cuts import Thresholds
from fastmetrics.thresholds.sweep import confusion_matrix_at_thresholds
from fastmetrics.thresholds.tuning import tune_thresholds

__all__ = [
    "Accumulator",
    "AgreementReport",
    "ConfusionMatrix",
    "Interval",
    "Intervals",
    "Leaderboard",
    "Leaderboards",
    "Pairwise",
    "Ratings",
    "Report",
    "ScoreView",
    "Standing",
    "Thresholds",
    "UndefinedMetricWarning",
    "accuracy",
    "asymptotic_interval",
    "balanced_accuracy",
    "bootstrap",
    "brennan_prediger",
    "cohen_kappa",
    "compare",
    "compare_groups",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "conger_kappa",
    "f1",
    "fleiss_kappa",
    "from_scores",
    "gwet_ac",
    "informedness",
    "interpret_kappa",
    "jaccard",
    "krippendorff_alpha",
    "make_metric",
    "markedness",
    "matthews_corrcoef",
    "negative_predictive_value",
    "pairwise",
    "precision",
    "quadratic_weighted_kappa",
    "recall",
    "report",
    "scott_pi",
    "specificity",
    "tune_thresholds",
]
