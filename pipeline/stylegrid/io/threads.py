"""Many small reads or writes at once, which a store far away needs."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = 16
FILES_PER_BATCH = 512


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results in order. A thread takes a batch, since a future for each item would be slow."""
    size = min(FILES_PER_BATCH, len(items) // THREADS + 1)
    batches = (items[start : start + size] for start in range(0, len(items), size))
    threads = ThreadPoolExecutor(THREADS)
    try:
        return list(chain.from_iterable(threads.map(lambda some: [*map(work, some)], batches)))
    finally:
        threads.shutdown(cancel_futures=True)
