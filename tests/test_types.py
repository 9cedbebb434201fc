"""Users' type checkers can catch their mistakes."""

import inspect
import re
import subprocess
import sys

import pytest

import fastmetrics as fm
from fastmetrics import integrations
from tests.support import ROOT, need

PUBLIC = [getattr(module, name) for module in (fm, integrations) for name in module.__all__]
PROGRAM = """
from functools import partial
import numpy as np
import fastmetrics as fm

truth, guess = np.array([0, 1]), [0, 1]
cm = fm.confusion_matrix(truth, {"a": guess}, by=["x", "y"], ignore=3) + 0
kappa = fm.cohen_kappa(cm["a", 0], weights="quadratic") + 1
interval = fm.bootstrap(truth, guess, metric=partial(fm.f1, average="macro"), rng=0)
print(interval.low, interval.distribution.shape, fm.interpret_kappa(0.5).upper())
print(fm.bootstrap(cm, metric=["f1", fm.recall])["f1"].high)
print(fm.compare(truth, [guess], metric=lambda table: table.tp[..., 0]).p_value.mean())
print(fm.tune_thresholds(truth, [0.1, 0.2], metric="f1").predict([0.3]).tolist())
fm.cohen_kappa(truth, guess, weights="quadradic")  # wrong
fm.bootstrap(truth, guess, metric=3)  # wrong
fm.compare(truth, guess, metric=3)  # wrong
interval.lwo  # wrong
fm.f1(truth, guess, average="mean")  # wrong
fm.accuracy(truth, guess, nan_policy="drop")  # wrong
fm.compare(truth, [guess], metric="f1", average="mean")  # wrong
print(fm.compare(truth, [guess], metric=["f1"], average="macro")["f1"].head(1).best)
fm.accuracy(truth, guess).upper()  # wrong
"""


@pytest.mark.toolchain
def test_mypy_finds_the_mistakes_and_nothing_else():
    need("mypy")
    command = [sys.executable, "-m", "mypy", "--config-file=", "--follow-imports=silent"]
    done = subprocess.run([*command, "-c", PROGRAM], cwd=ROOT, capture_output=True, text=True)
    found = set(map(int, re.findall(r"<string>:(\d+): error", done.stdout)))
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert found == {number for number, line in lines if line.endswith("# wrong")}, done.stdout


def annotations_of(public):
    if not inspect.isclass(public):
        signature = inspect.signature(public)
        own = [p for p in signature.parameters.values() if p.name != "self"]
        return [p.annotation for p in own] + [signature.return_annotation]
    found = [kind for name, kind in inspect.get_annotations(public).items() if name[0] != "_"]
    for name, member in inspect.getmembers(public):
        function = getattr(member, "fget", member)
        is_ours = inspect.isfunction(function) and "fastmetrics" in function.__code__.co_filename
        is_special = name.endswith("__") and "annotate" not in name  # Python writes that one
        if is_ours and (name[0] != "_" or is_special):
            found += annotations_of(function)
    return found


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_nothing_public_is_untyped(public):
    for annotation in annotations_of(public):
        assert annotation is not inspect.Parameter.empty
        assert not re.fullmatch(
            r"(typing\.)?(Optional\[)?(typing\.)?Any\]?( \| None)?", str(annotation)
        )
