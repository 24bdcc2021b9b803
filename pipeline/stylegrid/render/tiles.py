"""Cutting an image into overlapping tiles whose cores cover it exactly."""

import math
from itertools import pairwise, product
from typing import NamedTuple

import torch
from torch import Tensor

# Every stride in the networks divides this, so tiles see the same pooling grid as the whole.
ALIGNMENT = 8
LEAST_SIDE = 32


class Stretch(NamedTuple):
    """One axis of a tile: it is computed from `low` to `high`, and kept from `start` to `stop`."""

    low: int
    start: int
    stop: int
    high: int

    @property
    def whole(self) -> slice:
        return slice(self.low, self.high)

    @property
    def core(self) -> slice:
        return slice(self.start, self.stop)

    def core_within(self, stride: int = 1, every: int = 1) -> slice:
        """The core in the tile's map of this stride, on the image's grid of every n-th place."""
        skip = -(self.start // stride) % every
        return slice(
            (self.start - self.low) // stride + skip, (self.stop - self.low) // stride, every
        )


class Tile(NamedTuple):
    rows: Stretch
    columns: Stretch

    def cut(self, images: Tensor) -> Tensor:
        """Its part of (B, H, W, C) images."""
        return images[:, self.rows.whole, self.columns.whole]

    def of_map(self, maps: Tensor) -> Tensor:
        """Its part of (B, C, h, w) maps that have a value for each ALIGNMENT pixels."""
        rows, columns = (slice(axis.low // ALIGNMENT, axis.high // ALIGNMENT) for axis in self)
        return maps[..., rows, columns]

    def paste(self, own: Tensor, whole: Tensor) -> None:
        """Copy the core of this tile's (B, h, w, C) values into the whole image."""
        rows, columns = self
        whole[:, rows.core, columns.core] = own[:, rows.core_within(), columns.core_within()]


def _stretches(length: int, longest: int, halo: int, grid: int) -> list[Stretch]:
    count = math.ceil(length / longest)
    edges = sorted({length, *(length // grid * i // count * grid for i in range(count))})
    return [Stretch(max(0, a - halo), a, b, min(length, b + halo)) for a, b in pairwise(edges)]


def tiles(height: int, width: int, max_pixels: int, halo: int, grid: int = ALIGNMENT) -> list[Tile]:
    """One tile if the image fits. All lengths are multiples of ALIGNMENT, and corners of `grid`."""
    fits = height * width <= max_pixels
    longest = max(height, width) if fits else max(math.isqrt(max_pixels) - 2 * halo, halo)
    return [
        Tile(*both)
        for both in product(*(_stretches(n, longest, halo, grid) for n in (height, width)))
    ]


def padded_side(length: int) -> int:
    return max(LEAST_SIDE, math.ceil(length / ALIGNMENT) * ALIGNMENT)


def pad(images: Tensor) -> Tensor:
    """(B, H, W, C), mirrored at the right and the bottom up to a size that the networks take."""
    for axis in (1, 2):
        length = images.shape[axis]
        if (wanted := padded_side(length)) > length:
            places = torch.arange(length, wanted, device=images.device) % (2 * length)
            margin = images.index_select(axis, torch.minimum(places, 2 * length - 1 - places))
            images = torch.cat([images, margin], axis)
    return images
