"""Races of the coefficients of many raters. Importing this registers them."""

from functools import partial

import evalica
import krippendorff
import numpy as np
import pandas as pd

import fastmetrics as fm
from benchmarks.races import MILLION, Rival, bootstrap, register
from benchmarks.timing import crowd, panel


def alpha(hold, classes=5, level="nominal", target=5):
    table = panel(200_000, 6, classes)
    ours = partial(fm.krippendorff_alpha, hold(table), level=level)
    theirs = partial(evalica.alpha, pd.DataFrame(table.T), level)
    assert np.isclose(ours(), theirs().alpha)
    rivals = [Rival("evalica", theirs, target)]
    if hold is np.asarray and classes == 5:
        call = partial(krippendorff.alpha, table.T, level_of_measurement=level)
        rivals.append(Rival("krippendorff", call))
    return ours, rivals


def alpha_bootstrap():
    table = panel(20_000, 6, 5)
    theirs = partial(evalica.alpha_bootstrap, pd.DataFrame(table.T), n_resamples=2000)
    ours = partial(bootstrap, table, metric="krippendorff_alpha", n_resamples=2000)
    return ours, [Rival("evalica", theirs, 50)]


def long_form():
    def call(columns):
        return lambda: fm.krippendorff_alpha(fm.Ratings.from_long(*columns))

    return call(crowd(10 * MILLION)), [
        Rival("ours on a tenth, ten times", call(crowd(MILLION)), scale=10)
    ]


register("alpha, 200,000 items x 6 raters", alpha, np.asarray)
register("alpha, the same, in pandas", alpha, pd.DataFrame)
register("alpha, the same, ordinal", alpha, np.asarray, 5, "ordinal")
register("alpha, the same, K = 100", alpha, np.asarray, 100)
register("alpha, bootstrap, 20,000 items, 2,000 resamples", alpha_bootstrap)
register("alpha, long form, 10M ratings, 10,000 raters", long_form)
