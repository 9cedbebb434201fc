"""Informedness, markedness, kappa and their relatives, at memory speed."""

from fastmetrics.confusion import ConfusionMatrix, confusion_matrix
from fastmetrics.metrics.agreement import cohen_kappa, quadratic_weighted_kappa, scott_pi
from fastmetrics.metrics.correlation import informedness, markedness, matthews_corrcoef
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
from fastmetrics.runtime.alerts import UndefinedMetricWarning
