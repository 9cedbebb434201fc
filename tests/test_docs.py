"""Every example in the README and the docs runs, and prints what it shows."""

import doctest
import re

import pytest

import fastmetrics as fm
from fastmetrics.metrics import register
from tests.support import ROOT, missing, need, run_python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda p: p.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(code.replace("\n\n", "\n<BLANKLINE>\n") for code in blocks(page, "pycon"))
    for module in re.findall(r">>> (?:import|from) ([\w.]+)", text):
        need(module)
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert outcome.attempted
    assert not outcome.failed


def test_the_gpu_example(cupy):
    (code,) = blocks(ROOT / "docs/gpu.md", "python")
    names = {}
    exec(code, names)
    assert isinstance(names["scores"], cupy.ndarray)
    assert names["scores"].get().tolist() == [1, 0]


def test_the_distributed_recipe(tmp_path):
    if not need("torch.distributed").is_available():
        missing("torch.distributed is not built in")
    (script := tmp_path / "recipe.py").write_text(blocks(ROOT / "docs/distributed.md", "python")[0])
    launcher = f"""
import os, subprocess, sys
command, pipe = [sys.executable, {str(script)!r}], subprocess.PIPE
ranks = [subprocess.Popen(command, env=os.environ | {{"RANK": r}}, stdout=pipe) for r in "01"]
print(*(rank.communicate()[0].splitlines()[-1].decode() for rank in ranks))
sys.exit(any(rank.returncode for rank in ranks))
"""
    meeting = (tmp_path / "meeting").as_uri()
    printed = run_python(launcher, WORLD_SIZE="2", INIT_METHOD=meeting, GLOO_SOCKET_IFNAME="lo")
    assert printed.split() == ["0.5", "0.5"]


def test_the_architecture_guide_names_real_files():
    named = re.findall(r"`(\w+/\w+\.py)`", (ROOT / "docs/architecture.md").read_text())
    assert named
    assert [path for path in named if not (ROOT / "fastmetrics" / path).exists()] == []


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"(?m)^::: fastmetrics\.(\w+)$", (ROOT / "docs/reference.md").read_text())
    assert sorted(listed) == sorted(fm.__all__)


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"(?m)^python3 .*pytest.*$", (ROOT / "README.md").read_text())
    assert command in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize("name", sorted(register._REGISTER))
def test_each_metric_names_its_synonyms_relatives_and_source(name):
    text = " ".join(getattr(fm, name).__doc__.split())
    assert re.search(r"[Aa]lso called.*See Also -+ \w.*References -+ .*\(\d{4}\)", text)
