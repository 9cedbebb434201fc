"""Memory and start-up time, each in a new process (Linux).

Run: python -m benchmarks.resources [WORD...] to choose jobs by name.
"""

import os
import subprocess
import sys
import tempfile
import time

MEMORY = """
import re, numpy as np, fastmetrics as fm
from benchmarks.timing import crowd, scored, skewed
def megabytes(field):
    return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
t, p = {data}
call = lambda t, p: {call}
call(t[:200_000], p[..., :200_000]) if p.ndim == 1 else call(t, p[:20])
__import__("ctypes").CDLL(None).malloc_trim(0)
open("/proc/self/clear_refs", "w").write("5")
before = megabytes("VmRSS")
call(t, p)
print(round(megabytes("VmHWM") - before))
"""
MILLION_CLASSES = "np.random.default_rng(0).integers(0, 10**6, (2, 5 * 10**6))"
JOBS = [
    (
        "kappa, 100M int32 rows",
        "(np.tile(x, 100) for x in skewed(10**6, 10, 'i4'))",
        "fm.cohen_kappa(t, p)",
    ),
    ("kappa, 5M rows of a million classes", MILLION_CLASSES, "fm.cohen_kappa(t, p)"),
    (
        "the same, through a table",
        MILLION_CLASSES,
        "fm.cohen_kappa(fm.confusion_matrix(t, p))",
    ),
    (
        "table of 400 models x 1,000 classes",
        "skewed(50_000, 1000, 'i2', 400)",
        "fm.informedness(fm.confusion_matrix(t, p))",
    ),
    (
        "bootstrap, 20,000 classes, 2,000 resamples",
        "skewed(500_000, 20_000)",
        "fm.bootstrap(t, p, metric='markedness', n_resamples=2000)",
    ),
    (
        "bootstrap, 2M rows of a million classes, 50 resamples",
        "skewed(2 * 10**6, 10**6, accuracy=0.3)",
        "fm.bootstrap(t, p, metric='markedness', n_resamples=50)",
    ),
    (
        "compare, 1,000 models x 100,000 rows x 9,999",
        "skewed(100_000, 10, 'u1', 1000)",
        "fm.compare(t, p, metric='cohen_kappa')",
    ),
    *(
        (
            f"{name}, 10M ratings of 1M items by 10,000 raters, K = {classes}",
            f"(lambda *c: (np.stack(c[:2]).T, c[2]))(*crowd(10**7, {classes}))",
            f"fm.{name}(fm.Ratings.from_long(*t.T, p))",
        )
        for name, classes in [("krippendorff_alpha", 5), ("conger_kappa", 100)]
    ),
    (
        "interval alpha, 100,000 distinct real values",
        "np.random.default_rng(0).normal(size=(2, 50_000))",
        "fm.krippendorff_alpha(t, p, level='interval')",
    ),
    (
        "bootstrap of the AUC, 10M float32 scores, 200 resamples",
        "scored(10**7)",
        "fm.bootstrap(t, p, metric='auc', n_resamples=200)",
    ),
]
FIRST_CALL = "import numpy as np; {}; rows = np.arange({}) % 5; kappa(rows, rows)"
OURS = "from fastmetrics import cohen_kappa as kappa"
THEIRS = "from sklearn.metrics import cohen_kappa_score as kappa"


def wall_time(code, cache):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", code], check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache}
    )
    return time.perf_counter() - start


def memory(words):
    print("| Job | Memory added |\n|---|--:|")
    for name, data, call in JOBS:
        if not words or any(word in name for word in words):
            code = MEMORY.format(data=data, call=call)
            used = int(subprocess.check_output([sys.executable, "-c", code]))
            print(f"| {name} | {used} MB |", flush=True)


def start_up():
    print(
        "\n| Start Python, import, score once | First time ever | Later | scikit-learn | Later over it |"
    )
    print("|---|--:|--:|--:|--:|")
    for rows in (100, 1_000_000):
        times = []
        for _ in range(5):
            with tempfile.TemporaryDirectory() as cache:
                times.append(
                    [wall_time(FIRST_CALL.format(x, rows), cache) for x in (OURS, OURS, THEIRS)]
                )
        cold, warm, theirs = map(min, zip(*times, strict=True))
        print(
            f"| {rows:,} rows | {cold:.2f} s | {warm:.2f} s | {theirs:.2f} s | {warm / theirs:.2f} |"
        )


if __name__ == "__main__":
    memory(sys.argv[1:])
    if not sys.argv[1:]:
        start_up()
