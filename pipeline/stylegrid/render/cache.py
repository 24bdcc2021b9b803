"""A cache of tensors that is bounded by their bytes."""

import ctypes
import sys
import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import is_dataclass
from typing import Any

from torch import Tensor

MAX_BYTES = 128 * 2**20
# Of an entry's Python objects, which is most of what a single pass keeps of a small style.
OVERHEAD_BYTES = 4096


def size_of(value: Any) -> int:
    if isinstance(value, Tensor):
        return value.untyped_storage().nbytes()
    parts = vars(value).values() if is_dataclass(value) else value
    return sum(map(size_of, parts)) if is_dataclass(value) or isinstance(value, tuple) else 0


class Cache:
    """The least recently used entry goes first. Threads may share it."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.RLock()  # a garbage collection may discard at any time
        self.bytes = self._evicted = 0

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if entry := self._entries.get(key):
                self._entries.move_to_end(key)
            return entry and entry[0]

    def put(self, key: Hashable, value: Any) -> None:
        size = size_of(value) + OVERHEAD_BYTES
        with self._lock:
            self.discard(key)
            self._entries[key], self.bytes = (value, size), self.bytes + size
            while self.bytes > MAX_BYTES and len(self._entries) > 1:
                _, (_, freed) = self._entries.popitem(last=False)
                self.bytes, self._evicted = self.bytes - freed, self._evicted + freed
            # Evictions leave holes in the heap, which glibc keeps until it is asked for them.
            if self._evicted > MAX_BYTES // 10 and sys.platform == "linux":
                self._evicted = 0
                ctypes.CDLL(None).malloc_trim(0)

    def discard(self, *keys: Hashable) -> None:
        with self._lock:
            for key in keys:
                self.bytes -= self._entries.pop(key, (None, 0))[1]
