"""What a compiler and the sanitizers can prove of the kernels without a GPU."""

import os
import re
import subprocess
import sys

import pytest

from fastmetrics.backends.cuda.launch import KERNELS, OPTIONS, source
from tests.gpu.emulator import compiler
from tests.support import ROOT, need

pytestmark = pytest.mark.toolchain
CONTRACT = ["tests/test_backends.py", "tests/gpu/test_parity.py"]
SELECTED = "cuda or same_resamples or sampler or launch_parameters"


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90", "sm_100"])
@pytest.mark.parametrize("file", ["histogram.cu", "draws.cu"])
def test_every_kernel_compiles_without_spills(architecture, file):
    nvrtc = need("cupy").cuda.nvrtc
    names = [name for name, (home, _) in KERNELS.items() if home == file]
    program = nvrtc.createProgram(source(file), file, [], [])
    for name in names:
        nvrtc.addNameExpression(program, name)
    try:
        nvrtc.compileProgram(program, [*OPTIONS, f"-arch={architecture}", "--ptxas-options=-v"])
    finally:
        log = nvrtc.getProgramLog(program)
        print(log)
    assert log.count("Compiling entry function") == len(names)
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}


def run_sanitized(sanitizer, selected=SELECTED, bug=""):
    runtime = "libtsan.so" if sanitizer == "thread" else "libasan.so"
    libraries = [
        subprocess.check_output([compiler(), f"-print-file-name={name}"], text=True).strip()
        for name in (runtime, "libstdc++.so")
    ]
    environment = os.environ | {
        "LD_PRELOAD": " ".join(libraries),
        "EMULATOR_SANITIZER": sanitizer,
        "EMULATOR_BUG": bug,
        "ASAN_OPTIONS": "detect_leaks=0",
        "TSAN_OPTIONS": "halt_on_error=1",
        "OMP_NUM_THREADS": "1",  # the host's own threads are not instrumented
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qxs",
        "-p",
        "no:cacheprovider",
        *CONTRACT,
        "-k",
        selected,
    ]
    # The sanitizers need fixed address ranges, which recent kernels may randomise away.
    return subprocess.run(
        ["setarch", "-R", *command],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
        timeout=1800,
    )


@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread"])
def test_the_contract_holds_under_sanitizers(sanitizer):
    done = run_sanitized(sanitizer)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[:5000]
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 100


@pytest.mark.parametrize(
    ("sanitizer", "bug", "finding"),
    [
        (
            "thread",
            "shared_words[word] = 0;\n  __syncthreads();=>shared_words[word] = 0;",
            "data race",
        ),
        (
            "thread",
            "atomicAdd(table + ((u32)actual * size + (u32)called) * copies, 1u)"
            "=>++table[(actual * size + called) * copies]",
            "data race",
        ),
        ("address,undefined", "word < words;=>word <= words;", "heap-buffer-overflow"),
    ],
    ids=["removed barrier", "non-atomic add", "write past the end"],
)
def test_planted_bugs_are_caught(sanitizer, bug, finding):
    done = run_sanitized(sanitizer, "sizes_around_tiles and cuda and 8193", bug)
    assert done.returncode != 0
    assert finding in done.stderr
