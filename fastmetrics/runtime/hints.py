"""The types in public signatures."""

from collections.abc import Hashable, Iterable, Sequence
from types import EllipsisType
from typing import Literal, Protocol, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray


class SupportsArray(Protocol):
    def __array__(self) -> object: ...


# Any container that docs/inputs.md lists. A dict of models is an iterable too.
ArrayLike: TypeAlias = Iterable[object] | SupportsArray
Label: TypeAlias = Hashable
Axis: TypeAlias = int | tuple[int, ...] | None
BatchIndex: TypeAlias = SupportsIndex | str | slice | EllipsisType | Sequence[int] | SupportsArray
NanPolicy: TypeAlias = Literal["raise", "omit"]
Average: TypeAlias = Literal["binary", "macro", "weighted", "micro"] | None
KappaWeights: TypeAlias = (
    Literal["linear", "quadratic"] | Sequence[Sequence[float]] | SupportsArray | None
)
Seed: TypeAlias = (
    int | Sequence[int] | np.random.Generator | np.random.BitGenerator | np.random.SeedSequence
)

# Results for PyTorch, JAX or CuPy input are that library's arrays, but are typed as NumPy's.
Scores: TypeAlias = float | NDArray[np.float64]
CountArray: TypeAlias = NDArray[np.int64] | NDArray[np.float64]
