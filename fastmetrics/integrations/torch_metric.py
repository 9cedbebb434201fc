"""Any metric as a torchmetrics ``Metric``, whose table is a tensor that kernels add to in place."""

from math import inf, isqrt, log, nextafter
from typing import cast

import numpy as np
import torch
import torchmetrics

from fastmetrics.backends import REPORT_WORDS, culprit_in
from fastmetrics.backends.protocol import Adder, Encoding, Totals
from fastmetrics.confusion import ConfusionMatrix, wrap
from fastmetrics.deciding import from_scores
from fastmetrics.inputs.containers import read_column
from fastmetrics.inputs.origin import working_on
from fastmetrics.inputs.plans import declare
from fastmetrics.inputs.rows import Rows, read_rows
from fastmetrics.metrics.calls import score
from fastmetrics.metrics.register import (
    MetricLike,
    SeveralMetrics,
    are_several,
    of_tables,
    resolve_metrics,
)
from fastmetrics.runtime.alerts import expecting_nan
from fastmetrics.runtime.hints import ArrayLike
from fastmetrics.runtime.limits import MAX_DENSE_CELLS
from fastmetrics.runtime.memo import Memo
from fastmetrics.tables.from_rows import count_table
from fastmetrics.tables.running import Running, job_for, late_error, prepare_adder

_BASE_OPTIONS = (
    "compute_on_cpu", "compute_with_cache", "dist_sync_fn", "dist_sync_on_step",
    "distributed_available_fn", "process_group", "sync_on_compute",
)  # fmt: skip
# Whether one score a row is a probability or a logit shows only once all rows are in. So two
# classes have a table for each reading, and two that show any score below 0 or above 1.
_DECIDED, _AS_PROBABILITIES, _AS_LOGITS, _FROM_ZERO, _ABOVE_ONE = range(5)
_SIGN_BIT = -(2**63)


class TorchMetric(torchmetrics.Metric):
    """A ``torchmetrics.Metric`` for one or several of fastmetrics' metrics, which share a table.

    Call it as ``(preds, target)``. ``preds`` holds labels; or a score for each class along axis 1;
    or, for two classes, one float a row. Those floats are probabilities, unless any since the last
    reset lies outside [0, 1]: then all are logits, and ``sigmoid(preds) >= threshold`` is positive.

    Parameters
    ----------
    metric : str, callable, or a list or dict of them
        A list or a dict makes the result a dict.
    num_classes : int
        The classes are 0 to ``num_classes - 1``.
    ignore_index : int, optional
        Drop the rows whose target is this.
    threshold : float
        The probability from which a row is positive. One outside (0, 1) cuts the scores as given.
    **metric_options
        Such as ``average=``. Each goes to the metrics that take it. The options of
        ``torchmetrics.Metric``, such as ``sync_on_compute=``, are taken too.

    Examples
    --------
    >>> import torch
    >>> from fastmetrics.integrations import TorchMetric
    >>> kappa = TorchMetric("cohen_kappa", num_classes=2)
    >>> kappa.update(torch.tensor([[2.0, 1.0], [0.0, 1.0]]), torch.tensor([0, 1]))
    >>> kappa.compute()
    tensor(1., dtype=torch.float64)
    """

    is_differentiable = False
    full_state_update = False

    def __init__(
        self,
        metric: MetricLike | SeveralMetrics,
        *,
        num_classes: int,
        ignore_index: int | None = None,
        threshold: float = 0.5,
        **metric_options: object,
    ) -> None:
        super().__init__(**{k: metric_options.pop(k) for k in _BASE_OPTIONS if k in metric_options})
        if not 2 <= num_classes < isqrt(MAX_DENSE_CELLS):
            raise ValueError(
                f"num_classes must be from 2 to {isqrt(MAX_DENSE_CELLS) - 1:,}, not {num_classes}. "
                "fm.Accumulator takes more."
            )
        self._given, self._options = metric, metric_options
        of_tables(resolve_metrics(metric, metric_options))
        self.num_classes, self.ignore_index, self.threshold = num_classes, ignore_index, threshold
        self._declaration = declare(np.arange(num_classes))
        self._encoding = Encoding(0, num_classes, None, ignore_index, closed=True)
        self._prepared = _Prepared()

        # MetricCollection shares a state among metrics whose first batch happened to give equal
        # ones of the same name. So the name says how the rows are counted.
        self._counts_name = f"counts_{ignore_index}_{float(threshold).hex()}".replace(".", "_")
        shape = _ABOVE_ONE + 1 if num_classes == 2 else 1, self._encoding.size, self._encoding.size
        self.add_state(self._counts_name, torch.zeros(shape, dtype=torch.int64), "sum")
        self.add_state("report", torch.zeros(REPORT_WORDS, dtype=torch.int64), _unsigned_maximum)

    @property
    def higher_is_better(self) -> bool | None:
        """The metrics' direction, or None if they differ in it."""
        directions = {m.greater_is_better for m in resolve_metrics(self._given, self._options)}
        return directions.pop() if len(directions) == 1 else None

    def update(self, preds: torch.Tensor, target: torch.Tensor) -> None:
        """Add a batch. On a GPU this does not wait, and `compute` raises for a bad value."""
        rows = self._read(preds, target)
        plan, counts = rows.plan, getattr(self, self._counts_name)
        if plan.gpu != (counts.device.index if counts.is_cuda else None):
            raise RuntimeError(
                f"The batch is on {preds.device} but the metric is on {counts.device}; move the "
                "metric with .to(device)."
            )
        adders, key = self._prepared.adders, (plan, rows.samples.bit_length())
        with working_on(plan.origin):
            adder = adders.get(key) or adders.keep(
                key, prepare_adder(plan, job_for(rows, self._encoding), dense=True), 0
            )
            totals = self._prepared.totals(counts, self.report, bool(rows.batch))
            if not adder.add(rows.runs(), rows.sample_shape[-1], totals):
                count_table(rows)  # this raises, and names the value
                raise RuntimeError("The input changed while it was being read.")

    def _read(self, preds: torch.Tensor, target: torch.Tensor) -> Rows:
        y_pred: ArrayLike = preds
        if preds.ndim == target.ndim + 1 > 1 and preds.shape[1] == 1:
            y_pred = preds = preds.squeeze(1)
        if preds.ndim > target.ndim:
            if preds.ndim != target.ndim + 1 or preds.shape[1:2] != (self.num_classes,):
                raise ValueError(
                    f"preds has shape {tuple(preds.shape)} and target {tuple(target.shape)}. "
                    f"Scores need their {self.num_classes} classes on axis 1, as from "
                    ".movedim(-1, 1)."
                )
            y_pred = from_scores(preds, class_axis=1)
        elif self.num_classes == 2 and preds.is_floating_point():
            cut = self.threshold
            cuts = cut, log(cut / (1 - cut)) if 0 < cut < 1 else cut, 0, nextafter(1, inf)
            y_pred = [from_scores(preds, threshold=cut) for cut in cuts]
        rows = read_rows(target, y_pred, self._declaration, None, self.ignore_index, "raise", ...)
        if len(rows.batch) > isinstance(y_pred, list):
            raise ValueError(
                f"preds has shape {tuple(preds.shape)} but target {tuple(target.shape)}."
            )
        return rows

    def forward(
        self, preds: torch.Tensor, target: torch.Tensor
    ) -> torch.Tensor | dict[str, torch.Tensor]:
        """Add a batch, and return its own score, which is a quiet NaN where it has none."""
        with expecting_nan():
            return super().forward(preds, target)

    def confusion_matrix(self) -> ConfusionMatrix:
        """Return the table of this process's rows so far, on the host."""
        tables = getattr(self, self._counts_name).cpu().numpy()
        counts = tables[_DECIDED]
        if len(tables) > 1:
            predicted, keys = tables.sum(1), self._encoding.keys_of(np.arange(self._encoding.size))
            are_logits = (
                predicted[_FROM_ZERO, keys == 0].any() or predicted[_ABOVE_ONE, keys == 1].any()
            )
            counts = counts + tables[_AS_LOGITS if are_logits else _AS_PROBABILITIES]
        nothing = np.empty(0, np.int64)
        rows = read_rows(nothing, nothing, self._declaration, None, self.ignore_index)
        if culprit := culprit_in(self.report.tolist()):
            raise late_error(rows.plan, culprit)
        totals = Totals(counts.ravel(), [], nothing)
        job = job_for(rows, self._encoding)
        return wrap(Running(rows.plan, job, None, totals, int(counts.sum())).table())

    def compute(self) -> torch.Tensor | dict[str, torch.Tensor]:
        """Return the score of all processes' rows, in float64; for several metrics, a dict."""
        table = self.confusion_matrix()
        scores = {
            metric.name: torch.tensor(score(metric, table), dtype=torch.float64, device=self.device)
            for metric in resolve_metrics(self._given, self._options)
        }
        return scores if are_several(self._given) else next(iter(scores.values()))


class _Prepared:
    """What updates reuse. It points into this process's memory, so a copy starts afresh."""

    def __init__(self) -> None:
        self.adders: Memo[Adder] = Memo()
        self._tensors: tuple[object, object, bool] = None, None, False
        self._totals: Totals | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Prepared, ()

    def totals(self, counts: torch.Tensor, report: torch.Tensor, cut: bool) -> Totals:
        """See the states as arrays. torchmetrics replaces them whenever it resets or merges."""
        last = self._tensors
        if last[0] is not counts or last[1] is not report or last[2] != cut:
            if not (counts.is_contiguous() and counts.dtype is report.dtype is torch.int64):
                raise TypeError("The states of a TorchMetric must stay contiguous int64 tensors.")
            bins = counts[_AS_PROBABILITIES if cut else _DECIDED :].view(-1)
            self._totals = Totals(
                read_column(bins, "counts").values, [], read_column(report, "report").values
            )
            self._tensors = counts, report, cut
        return cast(Totals, self._totals)


def _unsigned_maximum(reports: torch.Tensor) -> torch.Tensor:
    return (reports ^ _SIGN_BIT).amax(0) ^ _SIGN_BIT
