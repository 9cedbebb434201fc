"""The options of an interval, checked."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

import numpy as np

from fastmetrics.runtime.hints import Seed
from fastmetrics.runtime.limits import MAX_RESAMPLED_SCORES
from fastmetrics.runtime.seeds import read_seed

Method = Literal["smoothed", "percentile", "basic", "bca"]
ComparisonMethod = Literal[Method, "asymptotic"]


def check_level(confidence_level: float) -> float:
    if not (isinstance(confidence_level, Real) and 0 < float(confidence_level) < 1):
        raise ValueError(
            f"confidence_level must lie between 0 and 1, as 0.95, not {confidence_level!r}."
        )
    return float(confidence_level)


@dataclass(frozen=True)
class Settings:
    resamples: int
    level: float
    method: str
    seed: int
    progress: bool

    @staticmethod
    def checked(
        n_resamples: int,
        level: float,
        method: str,
        stratify: bool,
        rng: Seed | None,
        progress: bool,
        methods: object = Method,
    ) -> "Settings":
        if not isinstance(n_resamples, Integral) or int(n_resamples) < 2:
            raise ValueError(f"n_resamples must be an integer of 2 or more, not {n_resamples!r}.")
        check_scores_fit(int(n_resamples), 1)
        if str(method).lower() not in get_args(methods):
            *others, last = (f'"{name}"' for name in get_args(methods))
            raise ValueError(f"method must be {', '.join(others)} or {last}, not {method!r}.")
        if not isinstance(stratify, bool | np.bool_):
            raise TypeError("stratify must be True or False; the strata are the true classes.")
        level = check_level(level)
        if method.lower() == "asymptotic" and rng is None:
            rng = 0  # its draws only stand in for a table of critical values
        return Settings(int(n_resamples), level, method.lower(), read_seed(rng), progress)


def check_scores_fit(resamples: int, values: int) -> None:
    if resamples * values > MAX_RESAMPLED_SCORES:
        raise ValueError(
            f"n_resamples={resamples:,} of {values:,} values each would pass the limit of "
            f"{MAX_RESAMPLED_SCORES:,} scores. Lower n_resamples, take fewer models, groups or "
            "classes at a time, or use fm.asymptotic_interval."
        )
