"""Models that are runs of a few methods, as with several seeds. The methods are then compared."""

from typing import NamedTuple

import numpy as np

from fastmetrics.inference.evidence import Luck
from fastmetrics.inputs.containers import frame_columns, holds_named_columns
from fastmetrics.labels.values import canonical, is_single_label, label_array, python_values
from fastmetrics.runtime.arrays import Array, namespace, to_host
from fastmetrics.runtime.hints import ArrayLike, Label

# Among many methods with fewer runs, two will both look steady by chance.
_ENOUGH_RUNS = 5


class Methods(NamedTuple):
    names: np.ndarray
    members: list[np.ndarray]  # the positions of each one's runs among the models

    def mean(self, values: Array) -> Array:
        """Average over runs. The first axis has all the tables of each model in turn."""
        by_model = values.reshape(sum(map(len, self.members)), -1, *values.shape[1:])
        move = namespace(values).asarray
        return np.concatenate([by_model[move(own)].mean(0) for own in self.members])


def read_methods(runs_of: ArrayLike, models: np.ndarray) -> Methods:
    listed = _one_for_each(runs_of, models.tolist())
    if len(listed) != models.size or not all(map(is_single_label, listed)):
        raise ValueError(f"runs_of must name the method of each of the {models.size:,} models.")
    members: dict[Label, list[int]] = {}
    for position, method in enumerate(listed):
        members.setdefault(method, []).append(position)
    if len(members) == models.size:
        raise ValueError(
            "runs_of gives each method a single run, so the luck of a run cannot be told. Give the "
            "runs of one method the same name, or leave out runs_of."
        )
    return Methods(label_array(list(members)), list(map(np.array, members.values())))


def _one_for_each(runs_of: ArrayLike, models: list[Label]) -> list[Label]:
    if isinstance(runs_of, str | set | frozenset) or callable(runs_of):
        raise TypeError(
            "runs_of must be a sequence in the models' order, or a dict by their names."
        )
    is_indexed = hasattr(runs_of, "iloc") and set(models) <= set(getattr(runs_of, "index", ()))
    if not (holds_named_columns(type(runs_of)) or is_indexed):
        return list(map(canonical, python_values(runs_of)))
    by_name = {canonical(name): canonical(method) for name, method in frame_columns(runs_of)}
    for model in models:
        if model not in by_name:
            raise ValueError(f"runs_of does not name the method of the model {model!r}.")
    return [by_name[model] for model in models]


def luck_of_runs(methods: Methods, estimate: np.ndarray, deviations: Array) -> Luck:
    """Split the variance among a method's runs into what other rows would change, and the rest.

    ``deviations`` are the runs' own. A method with a single run is taken to be like the others.
    """
    runs = np.array(list(map(len, methods.members)))
    among_runs, by_rows = np.zeros((2, runs.size))
    for number in np.flatnonzero(runs > 1):
        own = methods.members[number]
        drawn = deviations[namespace(deviations).asarray(own)]
        among_runs[number] = estimate[own].var(ddof=1)
        by_rows[number] = to_host(((drawn - drawn.mean(0)) ** 2).mean(1).sum()) / (own.size - 1)
    known = (runs > 1) & ~np.isnan(among_runs + by_rows)
    weights = (runs - 1)[known] / max((runs - 1)[known].sum(), 1)
    usual, usual_by_rows = among_runs[known] @ weights, by_rows[known] @ weights
    freedom = np.where(runs > 1, runs - 1, max((runs - 1)[known].sum(), 1))
    variance = np.maximum(among_runs - by_rows, 0)
    doubt = (among_runs / runs) ** 2 / freedom
    borrows = (runs == 1) | ((runs < _ENOUGH_RUNS) & (runs.size > 2))
    variance = np.where(borrows, np.maximum(variance, usual - usual_by_rows), variance)
    return Luck(variance / runs, np.maximum(doubt, (variance / runs) ** 2 / freedom), freedom)
