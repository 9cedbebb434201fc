"""What a compiler and the sanitizers can prove of the kernels without a GPU."""

import os
import re
import subprocess
import sys

import pytest

from fastmetrics.backends.cuda.jobs import DTYPES
from fastmetrics.backends.cuda.launch import KERNELS, OPTIONS, source
from tests.gpu.emulator import compiler
from tests.support import ROOT, need

pytestmark = pytest.mark.toolchain
CONTRACT = [
    "tests/test_backends.py",
    "tests/gpu/test_parity.py",
    *(f"tests/test_from_scores.py::test_{name}" for name in ("odd_floats", "views_of_scores")),
    "tests/test_accumulator.py::test_masks_and_their_logits",
]
# Each pair of dtypes is a kernel of its own, and one row of the pairs holds every dtype.
SELECTED = "not (cpu or million or load_nothing or every_pair) or (every_pair and cuda and i2)"


def counting(truth, prediction, weight="Absent", group="Absent", ignores="false"):
    return f"Columns<{group}, {truth}, {prediction}, {weight}, {ignores}>"


TYPED = [
    *(counting(name, name) for name in DTYPES.values() if name != "Bfloat"),
    *(counting(name, "i64", ignores="true") for name in ("u8", "i32", "Single")),
    *(counting("u8", name, ignores="true") for name in ("u8", "Half")),
    counting("Single", "Bool"),
    *(counting(name, name, weight) for name in ("u8", "i64") for weight in ("Single", "double")),
]
GROUPED = [counting("u8", "u8", group="u8"), counting("i64", "i64", "Single", "i64", "true")]
GENERAL = [
    counting(truth, "Mixed", weight)
    for truth in ("Mixed", "MixedScores")
    for weight in ("Absent", "Mixed")
]
SCORED = [
    *(
        counting(truth, f"{rule}<{score}>", ignores=ignores)
        for rule in ("Highest", "Cut")
        for score in ("Half", "Bfloat", "Single", "double")
        for truth, ignores in (("u8", "true"), ("i64", "false"))
    ),
    counting("i64", "Highest<Single>", "Single"),
    *(counting(f"Highest<{flags}>", "Highest<Single>") for flags in ("Bool", "i64")),
]
PASSES = [
    *(f"count_rows<{own}, {layout}>" for own in TYPED + GENERAL for layout in ("DENSE", "MARGINS")),
    *(f"count_rows<{own}, DENSE>" for own in GROUPED),  # groups are never counted as margins
    *(f"count_rows<{own}, {layout}>" for own in SCORED for layout in ("DENSE", "MARGINS")),
    *(f"encode_rows<{own}, i64>" for own in SCORED[::3]),
    *(f"encode_rows<{own}, {cell}>" for own in TYPED[1::7] + GENERAL for cell in ("i8", "i64")),
]
OTHERS = [
    *(f"list_segments<{cell}, {writes}>" for cell in ("i8", "i64") for writes in ("false", "true")),
    *(f"sum_segments<{team}, {total}>" for team in (4, 8) for total in ("u32", "double")),
    *("find_keys", "draw_totals", "sum_single_units", "add_rows", "largest_leads", "widen_singles"),
]


def test_every_kernel_is_listed():
    assert {name.partition("<")[0] for name in PASSES + OTHERS} == set(KERNELS)


@pytest.mark.parametrize(
    ("architecture", "step"), [("sm_90", 1), ("sm_75", 5), ("sm_80", 7), ("sm_100", 9)]
)
def test_kernels_fit_in_registers_and_load_16_bytes_at_a_time(architecture, step):
    nvrtc, faults = need("cupy").cuda.nvrtc, []
    for name in PASSES[::step] + OTHERS:
        program = nvrtc.createProgram(source(name), "kernel.cu", [], [])
        nvrtc.addNameExpression(program, name)
        options = [*OPTIONS, "-ftz=true", f"-arch={architecture}", "--ptxas-options=-v"]
        try:
            nvrtc.compileProgram(program, options)
        finally:
            log = nvrtc.getProgramLog(program)
            print(log)
        if set(re.findall(r"(\d+) bytes spill", log)) != {"0"}:
            faults.append(f"{name} spills")
        if name in PASSES and max(map(int, re.findall(r"(\d+) registers", log))) > 64:
            faults.append(f"{name} takes over 64 registers")
        has_wide_loads = re.search(rb"ld\.global\.(v4\.\w32|v2\.\w64)", nvrtc.getPTX(program))
        if name.startswith("count_rows") and "Mixed" not in name and not has_wide_loads:
            faults.append(f"{name} has no 16-byte load")
    assert not faults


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
        ("thread", "words[word] = 0;\n  __syncthreads();=>words[word] = 0;", "data race"),
        (
            "thread",
            "u32 count) { atomicAdd(bin, count); }=>u32 count) { *bin += count; }",
            "data race",
        ),
        ("address,undefined", "word < count;=>word <= count;", "heap-buffer-overflow"),
    ],
    ids=["removed barrier", "non-atomic add", "write past the end"],
)
def test_planted_bugs_are_caught(sanitizer, bug, finding):
    done = run_sanitized(sanitizer, "sizes_around_tiles and cuda and 8193", bug)
    assert done.returncode != 0
    assert finding in done.stderr
