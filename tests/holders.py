"""Every way to hold a column of labels, and every public way to score two of them."""

from functools import partial

import numpy as np
import pandas as pd

import fastmetrics as fm
from tests.support import need

pl, pa, da = need("polars"), need("pyarrow"), need("dask.array")

TEXT_HOLDERS = {
    "list": list,
    "numpy": np.array,
    "bytes": lambda x: np.array([label.encode() for label in x]),
    "pandas": pd.Series,
    "categorical": pd.Categorical,
    "polars": pl.Series,
    "arrow": lambda x: pa.chunked_array([x[:1], x[1:]], pa.string()),
    "dask": lambda x: da.from_array(np.array(x), chunks=max(1, len(x) // 4)),
}


def added_row_by_row(truth, guess, **options):
    tables = [fm.confusion_matrix([t], [p], **options) for t, p in zip(truth, guess, strict=True)]
    return fm.accuracy(sum(tables))


# Each returns the accuracy.
ROUTES = {
    "metric": fm.accuracy,
    "table": lambda *data, **options: fm.accuracy(fm.confusion_matrix(*data, **options)),
    "report": lambda *data, **options: fm.report(*data, **options).overall["accuracy"],
    "added": added_row_by_row,
    **{
        function.__name__: lambda *data, run=run, **options: run(*data, **options).estimate
        for function, run in [
            (fm.bootstrap, partial(fm.bootstrap, metric="accuracy", n_resamples=9)),
            (fm.compare, partial(fm.compare, metric="accuracy", n_resamples=9)),
            (fm.asymptotic_interval, partial(fm.asymptotic_interval, metric="accuracy")),
        ]
    },
}
