"""A thread pool for kernels that release the GIL.

Numba's own parallel layers abort on concurrent calls or after a fork, so they are not used.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="fastmetrics")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_tasks[Task](
    work: Callable[[Task, int], Iterator[object]], tasks: Iterable[Task], threads: int
) -> None:
    """Exhaust ``work(task, worker)`` for every task, on up to ``threads`` workers.

    ``work`` yields between short steps. An exception in any worker, Ctrl-C included, stops the
    others at their next step. The caller is worker 0, so nested calls cannot deadlock.
    """
    if threads <= 1:
        for task in tasks:
            for _ in work(task, 0):
                pass
    else:
        _run_in_pool(work, tasks, threads)


def map_tasks[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], threads: int
) -> list[Result]:
    """Return ``work(task)`` for every task, in order."""
    results: dict[int, Result] = {}

    def step(number: int, worker: int) -> Iterator[None]:
        results[number] = work(tasks[number])
        yield

    run_tasks(step, range(len(tasks)), threads)
    return [results[number] for number in range(len(tasks))]


def _run_in_pool[Task](
    work: Callable[[Task, int], Iterator[object]], tasks: Iterable[Task], threads: int
) -> None:
    queue = deque(tasks)  # unlike an iterator, safe to share without the GIL
    stopped = False

    def drain(worker: int) -> None:
        nonlocal stopped
        try:
            while True:
                try:
                    task = queue.popleft()
                except IndexError:
                    return
                for _ in work(task, worker):
                    if stopped:
                        return
        except BaseException:
            stopped = True
            raise

    helpers = []
    try:
        with suppress(RuntimeError):  # no thread can start while the interpreter exits
            for worker in range(1, threads):
                helpers.append(_pool().submit(drain, worker))
        drain(0)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        # Kernels hold raw addresses, so none may outlive the caller's arrays.
        stopped = True
        wait([helper for helper in helpers if not (helper.done() or helper.cancel())])
