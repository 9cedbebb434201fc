"""A wheel and a git URL both work from outside the checkout, with only what they require."""

import shutil
import subprocess

import pytest

from tests.support import ROOT, missing

pytestmark = pytest.mark.packaging
CHECK = """
import importlib.resources, fastmetrics as fm
from fastmetrics.backends.cuda.launch import KERNELS, source
assert "site-packages" in fm.__file__
assert all(f" {name}(" in source(name) for name in KERNELS)
assert importlib.resources.files(fm).joinpath("py.typed").is_file()
"""


@pytest.mark.parametrize(("route", "version"), [("wheel", "3.15"), ("git", "3.14")])
def test_install_and_run_the_example(tmp_path, route, version):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    run(shutil.which(f"python{version}") or missing(f"no Python {version}"), "-m", "venv", "env")
    python, wanted = tmp_path / "env/bin/python", f"git+{ROOT.as_uri()}"
    if route == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", ROOT)
        (wanted,) = tmp_path.glob("*.whl")
    run(python, "-m", "pip", "install", wanted)
    run(python, "-I", "-c", CHECK)
    assert "Leaderboard" in run(python, "-I", "-m", "fastmetrics.example")
