"""The normal distribution and Student's. SciPy is slow to import, so that waits for first use."""

from statistics import NormalDist

import numpy as np


def normal_quantile(level: float) -> float:
    """Return the z that leaves ``level`` between -z and z."""
    return NormalDist().inv_cdf((1 + level) / 2)


def upper_tail(values: np.ndarray | float, freedom: np.ndarray | float = np.inf) -> np.ndarray:
    """Return the chance that Student's t exceeds each value. With infinite freedom it is normal."""
    from scipy import special

    return special.stdtr(freedom, np.negative(values))


def exceeded_with(chances: np.ndarray | float, freedom: np.ndarray | float = np.inf) -> np.ndarray:
    """Undo `upper_tail`."""
    from scipy import special

    return np.where(np.equal(chances, 0), np.inf, -special.stdtrit(freedom, chances))
