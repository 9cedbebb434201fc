"""Threads, processes, caches, interrupts and limits."""

import os
import shutil
import sys
import threading
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import joblib
import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.inference import table_study
from fastmetrics.runtime import cores, progress
from fastmetrics.runtime.cores import thread_count
from fastmetrics.runtime.threads import run_tasks
from tests.support import ROOT, close, run_python, skewed

SCORE = """
import numpy as np, fastmetrics as fm
truth = (np.arange(600_000) % 40).astype("{dtype}")
guess = np.where(np.arange(600_000) < 150_000, 39 - truth, truth)
assert fm.accuracy(truth, guess) == 0.75
"""
posix_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals or rlimits")


@pytest.mark.parametrize("rows", [199_999, 200_001, 1_000_003])
@pytest.mark.parametrize(
    ("classes", "models", "dtype"), [(5, None, "i8"), (9, 3, "u1"), (700, 2, "i2"), (40, 11, "u1")]
)
def test_any_thread_count_gives_the_same_counts(monkeypatch, rows, classes, models, dtype):
    truth, guess = skewed(rows, classes, models=models, dtype=dtype)
    cells = np.atleast_2d(truth.astype(int) * classes + guess)
    expected = np.stack([np.bincount(row, minlength=classes**2) for row in cells])
    for threads in (1, 2, 7):
        monkeypatch.setattr("fastmetrics.backends.cpu.counter.threads_for", lambda *_, n=threads: n)
        for layout in (guess, np.asfortranarray(guess)):
            assert np.array_equal(
                fm.confusion_matrix(truth, layout).counts.ravel(), expected.ravel()
            )
            close(fm.accuracy(truth, layout), (truth == guess).mean(-1))


def test_calls_from_many_threads():
    inputs = [skewed(300_000, 3 + seed, seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda pair: fm.accuracy(*pair), inputs * 4))
    assert found == [np.mean(truth == guess) for truth, guess in inputs * 4]


@posix_only
def test_after_a_fork():
    code = SCORE.format(dtype="i8")
    run_python(
        f"{code}\nimport os\nif not os.fork():\n exec({code!r}); os._exit(0)\n"
        "assert os.wait()[1] == 0"
    )


def test_while_the_interpreter_exits():
    code = f"import atexit\n{SCORE.format(dtype='i8')}\n"
    assert "0.75" in run_python(code + "atexit.register(lambda: print(fm.accuracy(truth, guess)))")


@pytest.mark.slow
def test_more_than_four_billion_rows():
    labels = np.broadcast_to(np.arange(4096, dtype=np.uint16) // 4095 > 0, (2**20 + 300, 4096))
    counts = fm.confusion_matrix(labels, labels, axis=(0, 1)).counts
    assert counts.tolist() == [[4095 * len(labels), 0], [0, len(labels)]]
    assert counts[0, 0] > 2**32


@pytest.mark.slow
def test_eight_processes_on_a_cold_cache(tmp_path):
    def run(dtype):
        return run_python(SCORE.format(dtype=dtype), NUMBA_CACHE_DIR=str(tmp_path))

    dtypes = ["i8", "i4", "f4", "u2"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, dtypes * 2))
    cached = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}
    for dtype in dtypes:
        run(dtype)
    assert cached
    assert cached == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}


@posix_only
@pytest.mark.slow
def test_nothing_is_writable(tmp_path):
    # Files in place of folders stop even root.
    package = shutil.copytree(
        ROOT / "fastmetrics", tmp_path / "fastmetrics", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder, _, _ in list(os.walk(package)):
        open(f"{folder}/__pycache__", "w").close()
    code = SCORE.format(dtype="i4") + "print(fm.__file__)"
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], "/dev/null/none")
    assert run_python(code, PYTHONPATH=str(tmp_path), PYTHONSAFEPATH="1", **blocked).startswith(
        str(tmp_path)
    )


@pytest.mark.slow
def test_each_processor_has_its_own_cache_files(tmp_path):
    def cached_after(**processor):
        run_python(SCORE.format(dtype="i8"), NUMBA_CACHE_DIR=str(tmp_path), **processor)
        return {path.name for path in tmp_path.rglob("*.nbi")}

    own = cached_after()
    assert len(cached_after(NUMBA_CPU_NAME="generic")) == 2 * len(own) > 0


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow", "torch", "jax", "cupy", "dask"])
def test_while_another_thread_imports_a_library(monkeypatch, library):
    class Labels(list):  # a new type, which no cache knows
        pass

    monkeypatch.setitem(sys.modules, library, types.ModuleType(library))
    monkeypatch.setitem(sys.modules, "IPython", types.ModuleType("IPython"))
    monkeypatch.setattr(progress, "DELAY", 0)
    assert fm.bootstrap(Labels([0, 1]), Labels([0, 0]), metric="accuracy").estimate == 0.5


def test_every_task_runs_once():
    """This can fail only where Python runs without the GIL."""
    done = []

    def work(task, worker):
        yield done.append(task)

    run_tasks(work, range(200_000), 4)
    assert sorted(done) == list(range(200_000))


@pytest.mark.parametrize(
    ("files", "variables", "expected"),
    [
        ({"cpu.max": "max 100000", "cpu/cpu.cfs_quota_us": "-1"}, {}, 64),
        ({"cpu.max": "250000 100000"}, {}, 3),
        ({"pod/cpu.max": "50000 100000", "pod/own/cpu.max": "max 100000"}, {}, 1),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, {}, 4),
        ({}, {"NUMBA_NUM_THREADS": "5"}, 5),
        ({}, {"NUMBA_NUM_THREADS": "5", "OMP_NUM_THREADS": "2,1"}, 2),
    ],
)
def test_quotas_and_caps_on_threads(monkeypatch, tmp_path, files, variables, expected):
    for name, text in (files | {"own groups": "0::/pod/own"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "_OWN_CGROUPS", tmp_path / "own groups")
    monkeypatch.setattr(cores, "_quotas", cores._quotas.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert thread_count() == expected


def test_joblib_workers_share_the_cores():
    threads = joblib.Parallel(2)(joblib.delayed(thread_count)() for _ in range(2))
    assert sum(threads) <= max(2, joblib.cpu_count())


@posix_only
@pytest.mark.parametrize(
    "call",
    [
        "fm.accuracy(*[np.broadcast_to(np.int32(1), size)] * 2)",
        "fm.bootstrap(*[np.arange(100_000) % 2] * 2, metric='f1', "
        "sample_weight=np.arange(100_000), n_resamples=min(size, 10**7))",
    ],
)
def test_ctrl_c_stops_a_long_call(call):
    code = f"""
import os, signal, threading, time, numpy as np, fastmetrics as fm
signal.signal(signal.SIGINT, signal.default_int_handler)
size = 1000
{call}
size, start = 10**12, time.monotonic()
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    {call}
except KeyboardInterrupt:
    print(time.monotonic() - start)
"""
    assert float(run_python(code)) < 5


@pytest.mark.parametrize(("rows", "dtype"), [(5000, "i8"), (500_000, "i8"), (500_000, "u1")])
def test_an_array_that_changes_mid_call_cannot_crash(rows, dtype):
    truth, guess = skewed(rows, 4, dtype=dtype)
    done = threading.Event()

    def scribble():
        while not done.is_set():
            for value in (np.iinfo(dtype).max, 77, 0):
                guess[rows // 2 :] = value

    writer = threading.Thread(target=scribble)
    writer.start()
    try:
        for _ in range(40):
            with suppress(RuntimeError):
                assert fm.confusion_matrix(truth, guess).n == rows
    finally:
        done.set()
        writer.join()


@pytest.mark.parametrize("dtype", ["u1", "i4", "f8"])
def test_no_temporary_grows_with_the_rows(dtype, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # each thread has a table of its own
    truth, guess = (np.tile(x, 2000) for x in skewed(4000, 10, dtype=dtype))
    for options in ({}, {"sample_weight": truth, "ignore": 3}, {"by": guess}):
        fm.confusion_matrix(truth, guess, **options)
        tracemalloc.start()
        fm.confusion_matrix(truth, guess, **options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < truth.size / 4


@posix_only
@pytest.mark.parametrize(
    ("call", "outcome"),
    [
        ("fm.accuracy(rows, labels)", "row ids"),
        ("fm.confusion_matrix(rows * 7919, labels)", "row ids"),
        ("fm.accuracy(labels, np.broadcast_to(labels[:, None], (rows.size, 50)))", "Transpose"),
        ("fm.accuracy(labels, rows / rows.size)", "from_scores"),
        ("fm.bootstrap(labels, labels, metric='f1', n_resamples=10**10)", "limit"),
        ("fm.accuracy(fm.confusion_matrix(labels, labels, by=rows % 10**6)).shape", "(1000000,)"),
        ("fm.bootstrap(labels, labels, metric='f1', by=rows % 10**6)", "limit"),
        ("fm.accuracy(fm.confusion_matrix(rows % 997, labels, by=rows % 10**6))", "limit"),
        ("fm.confusion_matrix(rows % 10**6, labels).counts", "limit"),
        ("fm.tune_thresholds(rows % 10**6, labels, metric='cohen_kappa')", "right way round"),
    ],
)
def test_mistakes_are_refused_within_bounds(call, outcome):
    code = f"""
import resource, numpy as np, fastmetrics as fm
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
rows = np.arange(5_000_000)
labels = rows % 2
try:
    print({call})
except ValueError as error:
    print(error)
"""
    assert outcome in run_python(code, OMP_NUM_THREADS="2")


def test_limits_count_what_occurs():
    truth, models = skewed(50_000, 300, models=3)
    clusters = np.arange(50_000) % 300
    run = partial(fm.compare, truth, models, metric="cohen_kappa", n_resamples=50, rng=0)
    assert run(clusters=clusters * 6333).to_dict() == run(clusters=clusters).to_dict()


@pytest.mark.parametrize(
    "call",
    [
        lambda y: fm.bootstrap(
            y, y, metric="accuracy", method="bca", clusters=np.arange(y.size) // 3
        ),
        lambda y: fm.compare(y, [y, y], metric=partial(fm.f1, average=None)),
        lambda y: fm.compare(y, [y, y], metric=lambda cm: cm.tp),
        lambda y: fm.compare(y[:2], np.broadcast_to(0, (50_000_000, 2)), metric="accuracy"),
        lambda y: fm.bootstrap(y[:2], np.broadcast_to(0, (50_000_000, 2)), metric="accuracy"),
    ],
    ids=["jackknife", "per class", "own per class", "compared models", "resampled models"],
)
def test_refusals_come_before_the_work(monkeypatch, call):
    monkeypatch.setattr(table_study, "Population", None)
    labels = np.arange(1_000_002) % 5000
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"limit|several values"):
            call(labels)
        assert tracemalloc.get_traced_memory()[1] < 400e6
    finally:
        tracemalloc.stop()
