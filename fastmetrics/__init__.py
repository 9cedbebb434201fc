"""Informedness, markedness, kappa and their relatives, at memory speed."""

from fastmetrics.accumulator import Accumulator
from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.deciding import from_scores
from fastmetrics.dispatch import confusion_matrix
from fastmetrics.inference.asymptotic import asymptotic_interval
from fastmetrics.inference.bootstrapping import bootstrap
from fastmetrics.inference.comparison import compare, compare_groups
from fastmetrics.inference.interval import Interval
from fastmetrics.inference.leaderboard import Leaderboard, Standing
from fastmetrics.inference.several import Intervals, Leaderboards
from fastmetrics.inputs.views import ScoreView
from fastmetrics.metrics.agreement import cohen_kappa, quadratic_weighted_kappa, scott_pi
from fastmetrics.metrics.areas import average_precision, roc_auc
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
    geometric_mean,
    jaccard,
    negative_predictive_value,
    precision,
    recall,
    specificity,
)
from fastmetrics.metrics.ratios import (
    diagnostic_odds_ratio,
    negative_likelihood_ratio,
    positive_likelihood_ratio,
)
from fastmetrics.pairs import Pairwise, pairwise
from fastmetrics.raters.ratings import Ratings
from fastmetrics.reports.bands import interpret_kappa
from fastmetrics.reports.figures import report
from fastmetrics.reports.of_raters import AgreementReport
from fastmetrics.reports.result import Report
from fastmetrics.runtime.alerts import UndefinedMetricWarning
from fastmetrics.thresholds.charts import plot_roc, plot_thresholds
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
    "average_precision",
    "balanced_accuracy",
    "bootstrap",
    "brennan_prediger",
    "cohen_kappa",
    "compare",
    "compare_groups",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "conger_kappa",
    "diagnostic_odds_ratio",
    "f1",
    "fleiss_kappa",
    "from_scores",
    "geometric_mean",
    "gwet_ac",
    "informedness",
    "interpret_kappa",
    "jaccard",
    "krippendorff_alpha",
    "make_metric",
    "markedness",
    "matthews_corrcoef",
    "negative_likelihood_ratio",
    "negative_predictive_value",
    "pairwise",
    "plot_roc",
    "plot_thresholds",
    "positive_likelihood_ratio",
    "precision",
    "quadratic_weighted_kappa",
    "recall",
    "report",
    "roc_auc",
    "scott_pi",
    "specificity",
    "tune_thresholds",
]
