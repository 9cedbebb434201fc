"""Make a block's inputs in the task that counts them.

Left apart, a block of truth and its block of predictions often land on different workers, and
one of them then crosses the network.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

_MOST_TASKS = 64  # a longer history is better left to run in parallel


def with_inputs_fused(result: Any, block_keys: Iterable[Any]) -> Any:
    """Return a ``Delayed`` like ``result``, in which each block's task holds its own history."""
    from dask.delayed import Delayed
    from dask.optimization import cull
    from dask.task_spec import Alias, Task

    layered = result.__dask_graph__()
    if any(layer.annotations for layer in layered.layers.values()):
        return result  # the user has said where tasks must run
    graph, needs = cull(dict(layered), [result.key])
    users = Counter(key for keys in needs.values() for key in set(keys))

    def history(block: Any) -> list[Any]:
        """The tasks that only this block needs; just itself if it needs other blocks' work."""
        own, reached = [block], Counter[Any]()
        for key in own:
            for source in set(needs[key]):
                reached[source] += 1
                if reached[source] == users[source] and type(graph[source]) in (Task, Alias):
                    own.append(source)
            if len(own) > _MOST_TASKS:
                return [block]
        return [block] if any(needs[key] for key in set(reached) - set(own)) else own

    for block in block_keys:
        own = history(block)
        if len(own) > 1:
            graph[block] = Task.fuse(*(graph.pop(key) for key in own), key=block)
    return Delayed(result.key, graph)
