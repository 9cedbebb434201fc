"""Cut points that turn scores into labels."""

from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from fastmetrics import stored
from fastmetrics.backends import as_doubles
from fastmetrics.display.names import distinct_texts
from fastmetrics.display.sheets import Columns, Displayed, Sheet, excerpt
from fastmetrics.inputs.containers import read_whole
from fastmetrics.inputs.keys import as_numbers, numbers_on_host
from fastmetrics.inputs.origin import deliver, working_on
from fastmetrics.inputs.scores import may_be_rounded
from fastmetrics.inputs.sequences import too_close_for_floats
from fastmetrics.labels.values import read_labels
from fastmetrics.runtime.arrays import namespace, on_gpu, read_only
from fastmetrics.runtime.hints import ArrayLike, Label


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Thresholds(Displayed):
    """K - 1 cuts between K labels. A score equal to a cut goes up.

    Parameters
    ----------
    cuts : array-like of shape (K - 1,)
        Finite and not decreasing. Between equal cuts, a label goes unpredicted.
    labels : sequence of length K
        From that of the lowest scores to that of the highest.
    score : float, optional
        The in-sample optimum, which `tune_thresholds` fills in.

    Examples
    --------
    >>> fm.Thresholds([0.3, 0.7], ["low", "mid", "high"]).predict([0.1, 0.7]).tolist()
    ['low', 'high']
    """

    cuts: NDArray[np.float64]
    labels: np.ndarray
    score: float | None

    def __init__(self, cuts: ArrayLike, labels: ArrayLike, score: float | None = None) -> None:
        column = read_whole(cuts, "cuts")
        cuts = numbers_on_host(column).astype(np.float64)
        with working_on(column.origin):
            if (rounded := may_be_rounded(column)) is not None and rounded.any():
                raise too_close_for_floats("cuts")
        labels = read_labels(labels)
        if cuts.shape != (labels.size - 1,):
            raise ValueError(
                f"{labels.size} labels need {labels.size - 1} cuts, not {cuts.tolist()}."
            )
        if not np.isfinite(cuts).all() or (cuts[1:] < cuts[:-1]).any():
            raise ValueError(f"cuts must be finite and must not decrease, unlike {cuts.tolist()}.")
        object.__setattr__(self, "cuts", read_only(cuts))
        object.__setattr__(self, "labels", read_only(labels))
        object.__setattr__(self, "score", score)

    @overload
    def predict(self, y_score: float) -> Label: ...

    @overload
    def predict(self, y_score: ArrayLike) -> np.ndarray: ...

    def predict(self, y_score: float | ArrayLike) -> Label | np.ndarray:
        """Return the label of each score, in the scores' shape and, for numbers, their library."""
        column = read_whole(y_score, "y_score")
        numeric = self.labels.dtype != object
        if on_gpu(column.values) and not numeric:
            raise TypeError("A GPU cannot hold text labels; use Thresholds(cuts, range(K)) there.")
        with working_on(column.origin):
            scores = as_doubles(as_numbers(column))
            if np.isnan(scores).any():
                raise ValueError(
                    "y_score has a missing value, which has no label; drop or fill it."
                )
            xp = namespace(scores)
            steps = np.searchsorted(xp.asarray(self.cuts), scores.ravel(), side="right")
            if (rounded := may_be_rounded(column)) is not None:
                on_a_cut = steps != np.searchsorted(xp.asarray(self.cuts), scores.ravel())
                if (rounded.ravel() & on_a_cut).any():
                    raise too_close_for_floats("y_score")
            labels = xp.asarray(self.labels).take(steps).reshape(scores.shape)
            return deliver(labels, column.origin if numeric else None)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Thresholds):
            return NotImplemented
        mine, theirs = ((x.cuts.tolist(), x.labels.tolist(), x.score) for x in (self, other))
        return mine == theirs

    def __reduce__(self) -> tuple[Any, ...]:
        return Thresholds, (self.cuts, self.labels, self.score)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-ready form to store, which `from_dict` rebuilds."""
        writer = stored.LabelWriter()
        fields = {"cuts": self.cuts.tolist(), "labels": writer.labels(self.labels)}
        score = None if self.score is None else stored.encode_numbers(self.score)
        return writer.header("Thresholds") | fields | {"score": score}

    @staticmethod
    def from_dict(form: dict[str, Any]) -> "Thresholds":
        """Rebuild thresholds from their `to_dict`."""
        with stored.opening(form, "Thresholds"):
            score = None if form["score"] is None else float(form["score"])
            return Thresholds(form["cuts"], stored.decode_labels(form["labels"]), score)

    def _columns(self) -> Columns:
        edges = np.r_[-np.inf, self.cuts, np.inf]
        return {"label": self.labels, "from": edges[:-1], "below": edges[1:]}

    def _sheets(self) -> list[Sheet]:
        labels, low, high = (column.tolist() for column in self._columns().values())
        names = distinct_texts(labels)
        rows = [
            ["…"] * 3 if i is None else [names[i], f"{low[i]:.6g}", f"{high[i]:.6g}"]
            for i in excerpt(len(labels))
        ]
        title = "Thresholds" + ("" if self.score is None else f", in-sample score {self.score:.4f}")
        return [Sheet(title, list(self._columns()), rows)]
