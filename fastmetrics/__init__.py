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
from fastmetrics.reports import Report, interpret_kappa, report
from fastmetrics.runtime.alerts import UndefinedMetricWarning
from fastmetrics.thresholds.cuts import Thresholds
from fastmetrics.thresholds.sweep import confusion_matrix_at_thresholds
from fastmetrics.thresholds.tuning import tune_thresholds

__all__ = [
    "Accumulator",
    "ConfusionMatrix",
    "Interval",
    "Intervals",
    "Leaderboard",
    "Leaderboards",
    "Report",
    "ScoreView",
    "Standing",
    "Thresholds",
    "UndefinedMetricWarning",
    "accuracy",
    "asymptotic_interval",
    "balanced_accuracy",
    "bootstrap",
    "cohen_kappa",
    "compare",
    "compare_groups",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "f1",
    "from_scores",
    "informedness",
    "interpret_kappa",
    "jaccard",
    "make_metric",
    "markedness",
    "matthews_corrcoef",
    "negative_predictive_value",
    "precision",
    "quadratic_weighted_kappa",
    "recall",
    "report",
    "scott_pi",
    "specificity",
    "tune_thresholds",
]
