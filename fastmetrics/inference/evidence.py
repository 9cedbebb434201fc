"""All that a leaderboard is made from, for one metric and one group."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics.runtime.arrays import Array


class Luck(NamedTuple):
    """What the luck of its runs adds to the mean score of each method."""

    variance: np.ndarray
    doubt: np.ndarray  # half the variance of that estimate, for Satterthwaite's degrees of freedom
    freedom: np.ndarray


@dataclass(slots=True)
class Evidence:
    """One entry for each model that has a score, on a scale where higher is better."""

    estimate: np.ndarray
    scores: Array  # (models, resamples): how they would vary together on other rows
    inflation: np.ndarray  # of that variation, which resampling few units understates
    allowance: np.ndarray  # for rows that the data lack, as a standard deviation
    freedom: np.ndarray  # of the scores' variance
    is_normal: bool  # they were drawn from a normal distribution, and not resampled
    luck: Luck | None
