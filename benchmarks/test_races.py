"""The same jobs under pytest-benchmark, to save and compare runs. Run: pytest benchmarks"""

import pytest

from benchmarks import evaluation, overheads, raters, training  # noqa: F401 (they register their jobs)
from benchmarks.races import RACES


@pytest.mark.parametrize("name", RACES)
def test_job(benchmark, name):
    try:
        ours, _ = RACES[name]()
    except FileNotFoundError as error:
        pytest.skip(str(error))
    ours()
    benchmark.group = name.partition(",")[0]
    benchmark(ours)
