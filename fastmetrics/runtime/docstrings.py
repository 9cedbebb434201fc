"""Docstring text that many public functions share."""

import re
import textwrap
from collections.abc import Callable

_SHARED = {
    "inputs": """
y_true : array-like of shape (N,), or ConfusionMatrix
    The true labels, or a table in place of both inputs.
y_pred : array-like of shape (N,) or (..., N), dict or data frame
    The predictions of one model or of many.
""",
    "inputs_or_ratings": """
y_true : array-like of shape (N,), ConfusionMatrix or Ratings
    The true labels; or, in place of both inputs, a table or the ratings of many raters. The rows
    of ratings are their items.
y_pred : array-like of shape (N,) or (..., N), dict or data frame
    The predictions of one model or of many.
""",
    "scored_inputs": """
y_true : array-like of shape (N,)
    The true labels.
y_score : array-like of shape (N,) or (..., N), dict or data frame
    Numbers that are higher for the positive class, of one model or of many. For a score for each
    class, pass ``from_scores(probabilities, class_axis=...)``.
average : {"auto", "macro", "weighted", "micro", "binary", None}
    How to combine the curves of each class against the rest. "auto" is "binary" for two classes,
    and otherwise "macro". A single score has just the positive class's curve to average.
""",
    "row_options": """
labels : sequence, optional
    The classes, in order. Any other value is then an error.
sample_weight : array-like of shape (N,), optional
    Finite weights that are not negative.
ignore : label, optional
    Drop the rows whose true label is this.
nan_policy : {"raise", "omit"}
    Refuse missing values, or drop their rows.
axis : int or tuple of int, optional
    The sample axes. Required when `y_true` has several dimensions.
""",
    "ratings": """
ratings : Ratings, array-like of shape (items, raters), data frame or dict of columns
    Missing ratings are None or NaN. For two raters, this may also be the first one's ratings, or a
    `ConfusionMatrix`.
y_pred : array-like of shape (N,) or (..., N), dict or data frame, optional
    The second of two raters, or several models that each take that place.
""",
    "rater_weights": """
weights : {None, "linear", "quadratic"} or array-like of shape (K, K)
    The cost of each disagreement: 1; the distance between the grades; its square; or a symmetric
    matrix, in the order of the labels.
""",
    "rating_options": """
labels : sequence, optional
    The classes, in order, with any that nobody chose. Any other rating is then an error.
sample_weight : array-like of shape (items,), optional
    Finite weights that are not negative. Krippendorff's alpha takes none.
ignore : label, optional
    Take this rating for a missing one. With `y_pred`, drop the items that the first rater gave it.
nan_policy : {"raise", "omit"}
    With `y_pred`, "omit" drops the items that lack a rating, which several models need.
axis : int or tuple of int, optional
    With `y_pred`, the axes of the items.
""",
    "average": """
average : {"macro", "weighted", "micro", "binary", None}
    The mean over the classes in the truth, plain or weighted by their size; the value of
    the pooled counts; that of the positive class; or one value per class.
""",
    "pos_label": """
pos_label : label, optional
    The positive class. It is 1 for labels within {0, 1} or {-1, 1}, and otherwise required.
""",
    "classes": """
classes : sequence, optional
    Average over these classes only, while every row still counts. This is scikit-learn's `labels`.
""",
    "multilabel": """
multilabel : bool
    Take `y_true` as (N, L) zeros and ones, in an array, a data frame or a SciPy sparse matrix, and
    each model likewise. The L labels then take the place of the classes.
""",
    "by": """
by : array-like of shape (N,), or a data frame or dict of such, optional
    Gives one result per group, as a last batch axis. Several columns make groups that are tuples.
""",
    "metric": """
metric : str or callable
    A metric's name, the metric, or any function from a batched `ConfusionMatrix` to an array.
    For such a function higher is better, unless `make_metric` says otherwise.
""",
    "metric_options": """
**metric_options
    ``average=``, ``pos_label=``, ``classes=``, ``weights=`` or ``level=``. Each goes to the
    metrics that take it, and is an error if none does.
""",
    "resampling": """
n_resamples : int
    How many resamples to draw.
confidence_level : float
    Between 0 and 1.
method : {"smoothed", "percentile", "basic", "bca"}
    The default also covers when classes are rare or errors are few.
clusters : array-like of shape (N,), optional
    Resample whole clusters, such as patients or documents.
stratify : bool
    Keep the size of each true class.
rng : int or numpy.random.Generator, optional
    The source of randomness, as in SciPy.
progress : bool
    Show a bar, on a terminal or in a notebook, once the work passes two seconds.
""",
    "thresholds": """
thresholds : Thresholds, optional
    How to turn one output a row into a class. By default a probability is cut at 0.5, and a
    grade is rounded. Several outputs a row give the class of the largest.
labels : sequence, optional
    The model's classes or grades, for an evaluation set that lacks some of them.
""",
    "score": """
Returns
-------
float or array
    A float for one score from host data; otherwise an array of the input's library, on its
    device. NaN, with an `UndefinedMetricWarning`, where the test set cannot answer.
""",
}


def documented[Function: Callable[..., object]](function: Function) -> Function:
    """Replace each line such as ``{inputs}`` in a docstring by the shared text."""
    function.__doc__ = re.sub(
        r"(?m)^( *)\{(\w+)\}$",
        lambda line: textwrap.indent(_SHARED[line[2]].strip(), line[1]),
        function.__doc__ or "",
    )
    return function
