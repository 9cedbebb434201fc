"""Words for a kappa."""

from typing import overload

import numpy as np
from numpy.typing import NDArray

from fastmetrics.inputs.containers import read_whole
from fastmetrics.inputs.keys import numbers_on_host
from fastmetrics.runtime.hints import ArrayLike

_BANDS = np.array(
    ["none", "slight", "fair", "moderate", "substantial", "almost perfect", "undefined"], object
)


@overload
def interpret_kappa(value: float) -> str: ...


@overload
def interpret_kappa(value: ArrayLike) -> NDArray[np.object_]: ...


def interpret_kappa(value: float | ArrayLike) -> str | NDArray[np.object_]:
    """Name a kappa's band, after Landis and Koch.

    Up to 0 is "none". Then, by steps of 0.2 with the upper end included, come "slight", "fair",
    "moderate", "substantial" and "almost perfect". NaN is "undefined".

    Parameters
    ----------
    value : float or array-like
        At most 1.

    Returns
    -------
    str, or an array of them

    Examples
    --------
    >>> fm.interpret_kappa(0.6)
    'moderate'
    """
    # Rounding keeps a computed 0.6000000000000001 in the band of 0.6.
    kappa = numbers_on_host(read_whole(value, "value")).astype(np.float64).round(12)
    if (kappa > 1).any():
        raise ValueError(f"value holds {np.nanmax(kappa)}, but no kappa is above 1.")
    return _BANDS[np.searchsorted([0, 0.2, 0.4, 0.6, 0.8, 1], kappa)]
