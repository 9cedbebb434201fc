"""From a call's input to the study that suits it and the metrics."""

from collections.abc import Sequence

from fastmetrics.inference.sample import sample_of
from fastmetrics.inference.statistic import Study
from fastmetrics.inference.table_study import table_study
from fastmetrics.inputs.rows import Rows
from fastmetrics.inputs.sources import Source
from fastmetrics.metrics.definition import Metric
from fastmetrics.tables.table import Table


def study_of(given: Table | Source[Rows], metrics: Sequence[Metric], stratify: bool) -> Study:
    return table_study(sample_of(given, stratify), metrics)
