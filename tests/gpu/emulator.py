"""Build the real .cu source for the CPU, and launch it as cupy.RawModule would."""

import ctypes
import hashlib
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from fastmetrics.backends.cuda.launch import KERNELS
from tests.support import missing

HEADER = Path(__file__).with_name("cuda_on_cpu.h")
# Set by test_sanitizers.py for its child processes.
SANITIZER = os.environ.get("EMULATOR_SANITIZER", "")
PLANTED_BUG = os.environ.get("EMULATOR_BUG", "")


def compiler():
    return shutil.which("g++") or missing("g++ is needed to run CUDA source on the CPU")


@cache
def _build(code):
    if PLANTED_BUG and "count_rows" in code:
        right, wrong = PLANTED_BUG.split("=>")
        assert code.count(right) == 1
        code = code.replace(right, wrong)
    entries = [
        f'extern "C" bool kernel_{number}(const Launch* launch) {{ return run({name}, *launch); }}'
        for number, name in enumerate(KERNELS)
        if f"void {name.partition('<')[0]}(" in code
    ]
    unit = "\n".join([HEADER.read_text(), code, *entries])
    flags = ["-std=c++20", "-O1", "-g1", "-shared", "-fPIC", "-pthread", "-ffp-contract=off"]
    flags += ["-fno-strict-aliasing"]
    if SANITIZER:
        flags += [f"-fsanitize={SANITIZER}", "-fno-sanitize-recover=all"]
    folder = HEADER.parents[2] / "build" / "emulator"
    folder.mkdir(parents=True, exist_ok=True)
    library = folder / f"{hashlib.sha256((unit + str(flags)).encode()).hexdigest()[:16]}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            command = [compiler(), *flags, "-x", "c++", "-", "-o", f"{scratch}/out.so"]
            environment = {k: v for k, v in os.environ.items() if k != "LD_PRELOAD"}
            subprocess.run(command, input=unit.encode(), check=True, env=environment)
            os.replace(f"{scratch}/out.so", library)
    return ctypes.CDLL(str(library))


class RawModule:
    def __init__(self, *, code, options, name_expressions):
        self._library, self._names = _build(code), name_expressions

    def get_function(self, name):
        assert name in self._names
        entry = self._library[f"kernel_{list(KERNELS).index(name)}"]
        entry.restype = ctypes.c_bool

        def launch(grid, block, arguments, *, shared_mem):
            assert grid[0] > 0
            assert 0 < block[0] <= 1024
            assert shared_mem <= 48 * 1024
            words = [a if type(a) is np.int64 else a.data.ptr for a in arguments]
            described = [grid[0], block[0], shared_mem, len(words), *words]
            assert entry((ctypes.c_longlong * 20)(*described)), "wrong number of arguments"

        return launch
