"""A progress bar that appears only for long work, and only where a person is watching."""

import sys
import time
from threading import Lock
from typing import Any

DELAY = 2.0


def _watched() -> bool:
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    shell = get_shell() if get_shell else None
    return hasattr(shell, "kernel") or bool(sys.stderr and sys.stderr.isatty())


class Progress:
    def __init__(self, total: int, wanted: bool) -> None:
        self._total, self._wanted, self._done = total, wanted, 0
        self._start, self._lock = time.monotonic(), Lock()
        self._bar: Any = None

    def advance(self, amount: int) -> None:
        with self._lock:
            self._done += amount
            if self._bar is not None:
                self._bar.update(amount)
            elif self._wanted and time.monotonic() - self._start >= DELAY and _watched():
                from tqdm.auto import tqdm

                self._bar = tqdm(
                    desc="resampling", total=self._total, initial=self._done, leave=False,
                    bar_format="{l_bar}{bar}| {remaining} left",
                )  # fmt: skip

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
