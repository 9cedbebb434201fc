"""A cache whose entries differ in size."""

from collections.abc import Hashable

_CAPACITY = 1 << 16
_LEAST_SIZE = 1 << 8


class Memo[Value](dict[Hashable, Value]):
    """Forgets everything when it is full. Sizes are in labels, or items of like weight."""

    def __init__(self) -> None:
        self._used = 0

    def keep(self, key: Hashable, value: Value, size: int) -> Value:
        size += _LEAST_SIZE
        if size <= _CAPACITY:
            if self._used + size > _CAPACITY:
                self.clear()
                self._used = 0
            self[key] = value
            self._used += size
        return value
