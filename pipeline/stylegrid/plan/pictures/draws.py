"""Random choices that depend only on the seed and a content's name."""

import hashlib
import itertools
from collections.abc import Callable, Iterator, Sequence


def _number(*parts: object) -> int:
    text = "\0".join(map(str, parts))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def chance(seed: int, name: str, copy: int, axis: str) -> float:
    return _number(seed, name, copy, axis) / 2**64


def _shuffled(seed: int, name: str, pool: int) -> Iterator[int]:
    """Fisher-Yates, keeping only the places that were touched."""
    moved: dict[int, int] = {}
    for place in range(pool):
        other = place + _number(seed, name, place) % (pool - place)
        yield moved.get(other, other)
        moved[other] = moved.get(place, place)


def draw_styles(
    seed: int,
    name: str,
    pool: Sequence[int],
    copies: int,
    is_allowed: Callable[[int], bool],
    is_broken: Callable[[int], bool],
) -> list[int]:
    """Up to `copies` allowed styles of the pool, all different unless too few are sound.

    Copy i takes the first sound style of places i, i + copies, ... of the content's own shuffle.
    So finding a broken style changes no pick but its own.
    """

    def shuffle() -> Iterator[int]:
        return filter(is_allowed, map(pool.__getitem__, _shuffled(seed, name, len(pool))))

    first = list(itertools.islice(shuffle(), copies))
    for copy, pick in enumerate(first):
        if is_broken(pick):
            spares = itertools.chain(itertools.islice(shuffle(), copy, None, copies), shuffle())
            first[copy] = next(itertools.filterfalse(is_broken, spares), pick)
    return first
