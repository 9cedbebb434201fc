"""Build the real .cu source for the CPU, and launch it as cupy.RawModule would."""

import ctypes
import hashlib
import os
import shutil
import struct
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from tests.support import missing

HEADER = Path(__file__).with_name("cuda_on_cpu.h")
# Set by test_sanitizers.py for its child processes.
SANITIZER = os.environ.get("EMULATOR_SANITIZER", "")
PLANTED_BUG = os.environ.get("EMULATOR_BUG", "")


def compiler():
    return shutil.which("g++") or missing("g++ is needed to run CUDA source on the CPU")


@cache
def _build(code, name):
    if PLANTED_BUG and name.startswith("count_rows"):
        right, wrong = PLANTED_BUG.split("=>")
        assert code.count(right) == 1
        code = code.replace(right, wrong)
    entry = f'extern "C" bool start(const Launch* l) {{ return run<{name}>({name}, *l); }}'
    unit = "\n".join([HEADER.read_text(), code, entry])
    # There are hundreds of variants, so compiling them quickly matters most.
    flags = ["-std=c++17", "-Og", "-g1", "-shared", "-fPIC", "-pthread", "-ffp-contract=off"]
    flags += ["-fno-exceptions", "-fvisibility-inlines-hidden", "-fno-gnu-unique", "-Wl,-Bsymbolic"]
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


def _bytes_of(argument):
    if type(argument) is np.ndarray:
        assert argument.size == 1, "CuPy passes only a single struct by value"
        return argument.tobytes()
    return struct.pack("q", argument if type(argument) is int else argument.data.ptr)


class Kernel:
    max_dynamic_shared_size_bytes = 48 * 1024

    def __init__(self, code, name):
        self.name, self._start = name, _build(code, name).start
        self._start.restype = ctypes.c_bool

    def __call__(self, grid, block, arguments, *, shared_mem):
        across, down = (*grid, 1)[:2]
        assert across > 0
        assert 0 < down < 2**16
        assert 0 < block[0] <= 1024
        assert shared_mem <= self.max_dynamic_shared_size_bytes
        held = [np.frombuffer(_bytes_of(argument), np.uint8) for argument in arguments]
        words = [across, down, block[0], shared_mem, len(held)]
        words += [word for own in held for word in (own.ctypes.data, own.size)]
        assert self._start((ctypes.c_longlong * 37)(*words)), "the arguments do not fit"
