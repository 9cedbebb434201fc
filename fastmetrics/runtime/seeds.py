"""From ``rng=`` to the one number that all random streams start from."""

import numpy as np

from fastmetrics.runtime.hints import Seed


def read_seed(rng: Seed | None) -> int:
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError):
        raise TypeError(f"rng must be a seed or a numpy.random.Generator, not {rng!r}.") from None
