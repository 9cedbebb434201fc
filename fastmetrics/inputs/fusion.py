"""Make a partition's inputs in the task that counts them.

Left apart, a piece of the truth and its piece of the predictions often land on different workers,
and one of them then crosses the network.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

_MOST_TASKS = 64  # a longer history is better left to run in parallel


def with_inputs_fused(result: Any, partition_keys: Iterable[Any]) -> Any:
    """Return a ``Delayed`` like ``result``, in which each partition's task has its history."""
    from dask.delayed import Delayed
    from dask.optimization import cull
    from dask.task_spec import Alias, Task

    layered = result.__dask_graph__()
    if any(layer.annotations for layer in layered.layers.values()):
        return result  # the user has said where tasks must run
    graph, needs = cull(dict(layered), [result.key])
    users = Counter(key for keys in needs.values() for key in set(keys))

    def history(partition: Any) -> list[Any]:
        """The tasks that only this partition needs; just itself if it needs others' work."""
        own, reached = [partition], Counter[Any]()
        for key in own:
            for source in set(needs[key]):
                reached[source] += 1
                if reached[source] == users[source] and type(graph[source]) in (Task, Alias):
                    own.append(source)
            if len(own) > _MOST_TASKS:
                return [partition]
        return [partition] if any(needs[key] for key in set(reached) - set(own)) else own

    for partition in partition_keys:
        own = history(partition)
        if len(own) > 1:
            graph[partition] = Task.fuse(*(graph.pop(key) for key in own), key=partition)
    return Delayed(result.key, graph)
