"""Assemble the leaderboards of a study."""

import numpy as np

from fastmetrics.inference.contest import Contest, contests
from fastmetrics.inference.leaderboard import Caption, Leaderboard, make_leaderboard
from fastmetrics.inference.runs import Methods
from fastmetrics.inference.settings import Settings
from fastmetrics.inference.standings import standings
from fastmetrics.inference.statistic import Study
from fastmetrics.labels.values import canonical
from fastmetrics.runtime.hints import Label


def leaderboards(
    study: Study, settings: Settings, boards: np.ndarray, methods: Methods | None,
    names: np.ndarray, baseline: Label, captions: list[Caption],
) -> list[Leaderboard]:  # fmt: skip
    """Make each metric's boards in turn. Each row of ``boards`` lists the tables of one."""
    reference = None if baseline is None else _find_baseline(baseline, names, captions[0].kind)
    absent = {own.metric.name: own.absent for own in study.statistics}

    def board(contest: Contest, caption: Caption) -> Leaderboard:
        order = np.argsort(-contest.metric.sign * contest.estimate, kind="stable")
        chosen = int(order[0]) if reference is None else reference
        if reference is not None and np.isnan(contest.estimate[reference]) and contest.evidence:
            where = "" if caption.group is None else f" in the group {caption.group!r}"
            raise ValueError(
                f"baseline={baseline!r} has an undefined score{where}; choose another."
            )
        columns = standings(contest, chosen, reference is None, settings)
        caption = caption._replace(absent=absent[contest.metric.name].labels_in(contest.tables))
        return make_leaderboard(
            names[order], {name: column[order] for name, column in columns.items()},
            names.item(chosen), contest.metric.name, settings.level, caption, study.batch.origin,
        )  # fmt: skip

    found = contests(study, settings, boards, methods)
    return list(map(board, found, captions * len(study.statistics)))


def _find_baseline(baseline: Label, names: np.ndarray, kind: str) -> int:
    listed, wanted = names.tolist(), canonical(baseline)
    if np.ndim(wanted) and not isinstance(wanted, tuple):
        raise TypeError("baseline is a model's name or index; put its predictions in y_pred.")
    if wanted in listed:
        return listed.index(wanted)
    if (
        isinstance(wanted, int)
        and 0 <= wanted < len(listed)
        and all(isinstance(n, str) for n in listed)
    ):
        return wanted
    raise ValueError(f"baseline={baseline!r} is not among the {kind}s, {listed[:20]}.")
