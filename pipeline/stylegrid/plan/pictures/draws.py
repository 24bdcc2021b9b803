"""Random choices that depend only on the seed and a content's name."""

import hashlib
import itertools
from collections.abc import Collection, Iterator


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


def draw_styles(seed: int, name: str, pool: int, copies: int, broken: Collection[int]) -> list[int]:
    """`copies` places in the pool, all different unless too few styles are sound.

    Copy i takes the first sound style of places i, i + copies, ... of the content's own shuffle.
    So finding a broken style changes no pick but its own.
    """
    first = list(itertools.islice(_shuffled(seed, name, pool), copies))
    for copy, pick in enumerate(first):
        if pick in broken:
            lane = itertools.islice(_shuffled(seed, name, pool), copy, None, copies)
            spares = itertools.chain(lane, _shuffled(seed, name, pool))
            first[copy] = next((style for style in spares if style not in broken), pick)
    return first
