"""Cut points that turn scores into labels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from fastmetrics import stored
from fastmetrics.display.names import GAP, distinct_texts
from fastmetrics.display.sheets import (
    Columns,
    Displayed,
    Sheet,
    batch_columns,
    column_sheet,
    excerpt,
)
from fastmetrics.inputs.containers import frame_columns, holds_named_columns, read_whole
from fastmetrics.inputs.keys import numbers_on_host
from fastmetrics.inputs.origin import working_on
from fastmetrics.inputs.scores import may_be_rounded
from fastmetrics.inputs.sequences import too_close_for_floats
from fastmetrics.labels.values import positions_by_label, read_labels
from fastmetrics.runtime.arrays import Shape, read_only
from fastmetrics.runtime.hints import ArrayLike, BatchIndex, Label, Scores
from fastmetrics.tables.picking import BatchNames, locate
from fastmetrics.thresholds.predicting import apply_cuts


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Thresholds(Displayed):
    """K - 1 cuts between K labels, or a batch of such. A score equal to a cut goes up.

    A batch is indexed like a table, as ``thresholds["forest", "north"]``.

    Parameters
    ----------
    cuts : array-like of shape (..., K - 1)
        Finite and not decreasing. Between equal cuts, a label goes unpredicted.
    labels : sequence of length K
        From that of the lowest scores to that of the highest.
    score, expected_score : float or array, optional
        The in-sample optimum, and the score to expect on fresh rows, which `tune_thresholds`
        fills in.
    models, groups : sequence, optional
        The names along the first and the last batch axis.
    multilabel : bool
        The last batch axis is that of the labels of multi-label data, or of (group, label) pairs.

    Examples
    --------
    >>> fm.Thresholds([0.3, 0.7], ["low", "mid", "high"]).predict([0.1, 0.7]).tolist()
    ['low', 'high']
    """

    cuts: NDArray[np.float64]
    labels: np.ndarray
    score: Scores | None
    expected_score: Scores | None
    models: np.ndarray | None
    groups: np.ndarray | None
    multilabel: bool

    def __init__(
        self, cuts: ArrayLike, labels: ArrayLike, score: Scores | None = None, *,
        expected_score: Scores | None = None, models: ArrayLike | None = None,
        groups: ArrayLike | None = None, multilabel: bool = False,
    ) -> None:  # fmt: skip
        column = read_whole(cuts, "cuts")
        cuts = numbers_on_host(column).astype(np.float64)
        with working_on(column.origin):
            if (rounded := may_be_rounded(column)) is not None and rounded.any():
                raise too_close_for_floats("cuts")
        labels = read_labels(labels)
        if cuts.shape[-1:] != (labels.size - 1,):
            raise ValueError(
                f"{labels.size} labels need {labels.size - 1} cuts, not {cuts.tolist()}."
            )
        if not np.isfinite(cuts).all() or (cuts[..., 1:] < cuts[..., :-1]).any():
            raise ValueError(f"cuts must be finite and must not decrease, unlike {cuts.tolist()}.")
        batch = cuts.shape[:-1]
        vars(self).update(
            cuts=read_only(cuts), labels=read_only(labels), score=_one_each(score, batch),
            expected_score=_one_each(expected_score, batch), multilabel=bool(multilabel),
            models=_names(models, "models", batch[:1]), groups=_names(groups, "groups", batch[-1:]),
        )  # fmt: skip
        if multilabel and groups is None:
            raise ValueError("multilabel=True needs groups=, to name the labels.")

    @cached_property
    def _axes(self) -> BatchNames:
        return BatchNames(self.models, self.groups)

    def __getitem__(self, key: BatchIndex | tuple[BatchIndex, ...]) -> "Thresholds":
        picked, models, groups = locate(self.cuts.shape[:-1], self._axes, key)
        score, expected = (
            None if x is None else np.ravel(x)[picked] for x in (self.score, self.expected_score)
        )
        return Thresholds(
            self.cuts.reshape(-1, self.labels.size - 1)[picked], self.labels, score,
            expected_score=expected, models=models, groups=groups,
            multilabel=self.multilabel and groups is not None,
        )  # fmt: skip

    def __len__(self) -> int:
        if self.cuts.ndim == 1:
            raise TypeError("This is a single set of thresholds, not a batch of them.")
        return len(self.cuts)

    def __iter__(self) -> Iterator["Thresholds"]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return True

    @overload
    def predict(self, y_score: float) -> Label: ...

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, y_score: Mapping[str, ArrayLike], by: ArrayLike | None = ...
    ) -> dict[Label, np.ndarray]: ...

    @overload
    def predict(self, y_score: ArrayLike, by: ArrayLike | None = ...) -> np.ndarray: ...

    def predict(
        self, y_score: float | ArrayLike, by: ArrayLike | None = None
    ) -> Label | np.ndarray | dict[Label, np.ndarray]:
        """Return the label of each score, in the scores' shape and, for numbers, their library.

        Parameters
        ----------
        y_score : array-like, dict or data frame
            For a batch, shaped as the scores that it was tuned on. Named models give a dict.
        by : array-like of shape (N,), or a data frame or dict of such, optional
            Each row's group, if the thresholds differ by group.
        """
        kind: type = type(y_score)
        if self.models is None or not holds_named_columns(kind):
            return apply_cuts(self.cuts, self.labels, self.groups, self.multilabel, y_score, by)
        known, named = positions_by_label(self.models), frame_columns(y_score)
        for name, _ in named:
            if name not in known:
                raise KeyError(f"No thresholds were tuned for a model named {name!r}.")
        return {name: self[known[name]].predict(scores, by) for name, scores in named}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Thresholds):
            return NotImplemented
        mine, theirs = (
            (
                x.labels.tolist(),
                x.multilabel,
                *(None if n is None else n.tolist() for n in (x.models, x.groups)),
                x._numbers(),
            )
            for x in (self, other)
        )
        return mine == theirs

    def _numbers(self) -> dict[str, object]:
        held = {"cuts": self.cuts, "score": self.score, "expected_score": self.expected_score}
        return {name: None if x is None else stored.encode_numbers(x) for name, x in held.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        named = {
            name: getattr(self, name)
            for name in ("expected_score", "models", "groups", "multilabel")
        }
        return partial(Thresholds, **named), (self.cuts, self.labels, self.score)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-ready form to store, which `from_dict` rebuilds."""
        is_plain = self.cuts.ndim == 1 and self.expected_score is None
        writer = stored.LabelWriter(least_version=1 if is_plain else 2)
        fields = self._numbers() | {"labels": writer.labels(self.labels)}
        if is_plain:
            del fields["expected_score"]
        else:
            names = {"models": writer.labels(self.models), "groups": writer.labels(self.groups)}
            fields |= names | {"multilabel": self.multilabel}
        return writer.header("Thresholds") | fields

    @staticmethod
    def from_dict(form: dict[str, Any]) -> "Thresholds":
        """Rebuild thresholds from their `to_dict`."""
        with stored.opening(form, "Thresholds"):
            score, expected = (
                None if x is None else np.array(x, np.float64)
                for x in (form["score"], form.get("expected_score"))
            )
            models, groups = (
                None if x is None else stored.decode_labels(x)
                for x in (form.get("models"), form.get("groups"))
            )
            return Thresholds(
                form["cuts"], stored.decode_labels(form["labels"]), score, expected_score=expected,
                models=models, groups=groups, multilabel=form.get("multilabel", False),
            )  # fmt: skip

    def _columns(self) -> Columns:
        """One set has a line for each label, and a batch a line for each set."""
        if self.cuts.ndim == 1:
            edges = np.r_[-np.inf, self.cuts, np.inf]
            return {"label": self.labels, "from": edges[:-1], "below": edges[1:]}
        cuts = self.cuts.reshape(-1, self.labels.size - 1)
        names = batch_columns(self.cuts.shape[:-1], self.models, self.groups, np.arange(len(cuts)))
        if self.multilabel:
            names["label"] = names.pop("group")
        titles = (
            ["cut"] if self.labels.size == 2 else [f"cut_{n}" for n in range(1, self.labels.size)]
        )
        scores = {"score": self.score, "expected_score": self.expected_score}
        return (
            names
            | dict(zip(titles, cuts.T, strict=True))
            | {name: np.ravel(x) for name, x in scores.items() if x is not None}
        )

    def _sheets(self) -> list[Sheet]:
        columns = self._columns()
        if self.cuts.ndim > 1:
            names: Columns = {
                name: columns.pop(name)
                for name in ("model", "index", "group", "label")
                if name in columns
            }
            for name in [name for name in columns if name.startswith("cut")]:
                columns[name] = np.char.mod("%.6g", columns[name])
            return [column_sheet("Thresholds", names, columns)]
        labels, low, high = (column.tolist() for column in columns.values())
        texts = distinct_texts(labels)
        rows = [
            [GAP] * 3 if i is None else [texts[i], f"{low[i]:.6g}", f"{high[i]:.6g}"]
            for i in excerpt(len(labels))
        ]
        title = "Thresholds" + ("" if self.score is None else f", in-sample score {self.score:.4f}")
        title += "" if self.expected_score is None else f", {self.expected_score:.4f} on fresh rows"
        return [Sheet(title, list(columns), rows)]


def _one_each(scores: Scores | None, batch: Shape) -> Scores | None:
    if scores is None:
        return None
    return read_only(np.array(scores, np.float64).reshape(batch)) if batch else float(scores)


def _names(names: ArrayLike | None, argument: str, shape: Shape) -> np.ndarray | None:
    found = None if names is None else read_only(read_labels(names, argument))
    if found is not None and found.shape != shape:
        raise ValueError(f"{argument} has {found.size:,} names, which do not fit the cuts' batch.")
    return found
