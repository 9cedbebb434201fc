"""The types in public signatures."""

from collections.abc import Hashable, Iterable, Sequence
from types import EllipsisType
from typing import Literal, Protocol, SupportsIndex, TypedDict

import numpy as np
from numpy.typing import NDArray


class SupportsArray(Protocol):
    def __array__(self) -> object: ...


# Any container that docs/inputs.md lists. A dict of models is an iterable too.
type ArrayLike = Iterable[object] | SupportsArray
type Label = Hashable
type Axis = int | tuple[int, ...] | None
type BatchIndex = SupportsIndex | str | slice | EllipsisType | Sequence[int] | SupportsArray
type NanPolicy = Literal["raise", "omit"]
type Average = Literal["binary", "macro", "weighted", "micro"] | None
type Level = Literal["nominal", "ordinal", "interval", "ratio"]
type KappaWeights = (
    Literal["linear", "quadratic"] | Sequence[Sequence[float]] | SupportsArray | None
)
type Seed = (
    int | Sequence[int] | np.random.Generator | np.random.BitGenerator | np.random.SeedSequence
)


class MetricOptions(TypedDict, total=False):
    """What a call with ``metric=`` passes on to the metrics that take it."""

    average: Average
    pos_label: Label
    classes: ArrayLike | None
    weights: KappaWeights
    level: Level


class RowOptions(MetricOptions, total=False):
    """The options of every interval and comparison, for their overloads."""

    confidence_level: float
    multilabel: bool
    labels: ArrayLike | None
    sample_weight: ArrayLike | None
    ignore: Label
    nan_policy: NanPolicy
    axis: Axis


class ResamplingOptions(RowOptions, total=False):
    n_resamples: int
    clusters: ArrayLike | None
    stratify: bool
    rng: Seed | None
    progress: bool


# Results for PyTorch, JAX or CuPy input are that library's arrays, but are typed as NumPy's.
type Scores = float | NDArray[np.float64]
type CountArray = NDArray[np.int64] | NDArray[np.float64]
