"""Rebuilding a picture from a painting's own patches, which carry the painter's marks.

Patches are compared by their lowest frequencies. Before that, the picture's go through the
component-wise transform, so they are as bold as the painting's, and betas choose among them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops import cascade, cwft
from styleops.kernels.cuda import convolve_without_tf32
from styleops.kernels.products import by_convolution
from styleops.statistics import Components, mean_and_covariance

# Patches are this many pixels wide, and overlap by half. They are compared at half that size.
SIDE = 24
STEP = SIDE // 2
KEYS = 4096
LIGHT_FREQUENCIES, HUE_FREQUENCIES = 8, 2
# The weight of a patch's mean colour, in the search and in the result.
MEAN_WEIGHT = 0.3
RIDGE = 0.03
# The nearest patch tends to be blander than the one asked for.
BOLDNESS = 1.25
SHARPNESS = 5
# What a patch loses once all have been used as often, as a share of a usual patch's variance.
REUSE_COST, KEYS_AN_AREA = 0.15, 8
BLOCK, QUERIES_AT_ONCE = 64, 96


@cache
def _basis(device: torch.device) -> Tensor:
    """(D, 3, STEP, STEP) windowed cosines of lightness and two hues. The three means come first."""
    middles = (torch.arange(STEP) + 0.5) * math.pi / STEP
    window = middles.sin().sqrt().outer(middles.sin().sqrt())
    axes = F.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]), dim=1)
    mean = F.normalize(window.flatten(), dim=0).view(STEP, STEP)
    filters = [MEAN_WEIGHT * axis[:, None, None] * mean for axis in axes]
    for axis, count in zip(
        axes, (LIGHT_FREQUENCIES, HUE_FREQUENCIES, HUE_FREQUENCIES), strict=True
    ):
        for down, across in ((d, a) for d in range(count) for a in range(count - d) if d + a):
            wave = window * (down * middles).cos().outer((across * middles).cos())
            wave -= window * wave.sum() / window.sum()
            filters.append(axis[:, None, None] * wave / wave.norm())
    return torch.stack(filters).to(device)


def _described(half: Tensor, stride: int) -> Tensor:
    # Rounding would find other patches.
    return convolve_without_tf32(half - 0.5, _basis(half.device), None, (stride, stride))


@dataclass(frozen=True)
class Patches:
    """Those of a painting at one size, and of its mirror image."""

    uint8: Tensor  # (H, W, 3)
    places: Tensor  # (K, 2), the corners
    keys: Tensor  # (K, D)
    areas: Tensor  # (K,), the same for patches that lie near each other or mirror each other
    components: Components  # of the keys, without their means

    @classmethod
    def of(cls, painting: Tensor, visible: Tensor | None = None) -> "Patches":
        """From (1, 3, H, W) pixels. Only patches within the (H, W) mask `visible` count."""
        short = [max(0, SIDE - n) for n in painting.shape[2:]]
        painting = F.pad(painting, (0, short[1], 0, short[0]), "replicate")
        both = torch.cat([painting, painting.flip(3)], 3)
        half = F.avg_pool2d(both, 2)
        stride = max(1, int((half[0, 0].numel() / KEYS) ** 0.5))
        keys = _described(half, stride)[0]
        inside = torch.ones_like(keys[0], dtype=torch.bool)
        # A patch across the mirror's axis would be symmetrical, which catches the eye.
        lefts, axis = 2 * stride * torch.arange(keys.shape[2]), painting.shape[3]
        inside[:, ((axis - SIDE < lefts) & (lefts < axis)).to(keys.device)] = False
        if visible is not None and not any(short):
            hidden = ~torch.cat([visible, visible.flip(1)], 1).to(keys.device)
            clear = F.max_pool2d(hidden[None].float(), SIDE, 2 * stride)[0] == 0
            inside = inside & clear if (inside & clear).any() else inside
        places = inside.nonzero()
        # Shuffled, so that any run of them covers the painting.
        order = torch.randperm(len(places), generator=torch.Generator().manual_seed(0))[:KEYS]
        places = places[order.to(places.device)]
        keys = keys[:, places[:, 0], places[:, 1]]
        uint8 = (255 * both[0]).round_().clamp_(0, 255).byte().permute(1, 2, 0).contiguous()
        places, cell = 2 * stride * places, (both[0, 0].numel() * KEYS_AN_AREA / len(places)) ** 0.5
        unmirrored = places[:, 1].minimum(2 * axis - SIDE - places[:, 1])
        areas = (places[:, 0] / cell).long() * axis + (unmirrored / cell).long()
        return cls(uint8, places, keys.T.contiguous(), areas, Components.of(keys[None, 3:]))

    def at(self, indices: Tensor) -> Tensor:
        """(N, SIDE, 3 * SIDE) bytes."""
        width, places = self.uint8.shape[1], self.places[indices]
        starts = 3 * (places[:, 0] * width + places[:, 1])
        count = self.uint8.numel() - 3 * (SIDE - 1) * width - 3 * SIDE + 1
        every = self.uint8.as_strided((count, SIDE, 3 * SIDE), (1, 3 * width, 1))
        return every.index_select(0, starts)


def nearest(
    queries: Tensor, keys: Tensor, areas: Tensor | None = None, counted: Tensor | None = None
) -> Tensor:
    """For each of (N, D) queries, the index of the nearest of (K, D) keys.

    With the number of each key's area, an area counts as further away each time that it is used.
    Otherwise a plain sky would be filled with copies of one motif. Only `counted` queries are uses.
    """
    spare, device = -len(keys) % BLOCK, keys.device
    offsets = F.pad(keys.square().sum(1) / -2, (0, spare), value=-1e9)
    rows = torch.cat([F.pad(keys, (0, 0, 0, spare)), offsets[:, None]], 1)
    order = torch.randperm(len(queries), generator=torch.Generator().manual_seed(0)).to(device)
    found, uses = torch.empty_like(order), keys.new_zeros(len(keys))
    weights = keys.new_ones(len(queries)) if counted is None else counted.to(keys.dtype)
    cost = REUSE_COST * keys[:, 3:].square().sum(1).median() * len(keys) / weights.sum()
    # In pieces that fit a cache. `amax` is vectorised and `argmax` is not, so it goes first.
    for some in order.split(min(QUERIES_AT_ONCE, len(order) // 8 + 1)):
        asked = F.pad(queries[some], (0, 1), value=1.0)
        scores = by_convolution(rows, asked) if keys.is_cpu else rows @ asked.T
        scores = scores.reshape(-1, BLOCK, len(some))
        block = scores.amax(1).argmax(0)
        within = scores[block, :, torch.arange(len(some), device=device)]
        found[some] = block * BLOCK + within.argmax(1)
        if areas is not None:
            uses.index_add_(0, areas[found[some]], weights[some])
            rows[: len(keys), -1] = offsets[: len(keys)] - cost * uses[areas] / KEYS_AN_AREA
    return found


@cache
def _window(device: torch.device) -> Tensor:
    """(2, STEP, 2, 3 * STEP) weights, which sum to 1 / 255 where patches overlap."""
    weights = ((torch.arange(SIDE) + 0.5) * math.pi / SIDE).sin() ** SHARPNESS
    weights /= weights + weights.roll(STEP)
    return (weights.outer(weights.repeat_interleave(3)) / 255).view(2, STEP, 2, -1).to(device)


def _overlapped(patches: Tensor, shifts: Tensor) -> Tensor:
    """(1, 3, H, W) pixels, without the outer halves of the outer patches.

    It takes (rows, columns, SIDE, 3 * SIDE) bytes, and a (rows, columns, 3) shift for each patch.
    """
    rows, columns = patches.shape[0] - 1, patches.shape[1] - 1
    quarters, window = patches.view(rows + 1, columns + 1, 2, STEP, 2, -1), _window(patches.device)
    # The shifts have the patches' weights, which can be applied an axis at a time.
    between = 255 * window[0, :, :, 0].sum(1)
    across = torch.lerp(shifts[:, :-1, None], shifts[:, 1:, None], between[:, None]).flatten(1)
    pixels = torch.lerp(across[:-1, None], across[1:, None], between[:, None])
    for down, right in product((0, 1), repeat=2):
        part = quarters[1 - down :, 1 - right :, down, :, right][:rows, :columns]
        weights = window[down, :, right].repeat(1, columns)
        pixels.addcmul_(part.transpose(1, 2).flatten(2).float(), weights)
    return pixels.view(1, rows * STEP, columns * STEP, 3).permute(0, 3, 1, 2)


class Source(NamedTuple):
    paintings: Sequence[Patches]
    shares: Sequence[float]  # of each painting's patches
    colouring: Tensor | None  # the transform's (1, D - 3, D - 3) matrix, or None for no transform


def rebuilt(half: Tensor, source: Source, visible: Tensor | None = None) -> Tensor:
    """(1, 3, h, w) pixels at twice their size. Statistics count only the mask `visible`.

    Without a transform, each patch depends only on its own place.
    """
    (height, width), (paintings, shares, colouring) = half.shape[2:], source
    edge = STEP // 2
    around = (edge, edge + -width % edge, edge, edge + -height % edge)
    described = _described(F.pad(half, around, "replicate"), edge)
    means, detail = described[0, :3].flatten(1), described[:, 3:].flatten(2)
    counted = cascade.counted(visible, described)
    if colouring is not None:
        sample = detail if counted is None else detail[..., counted]
        detail = colouring @ cwft.whitening(*mean_and_covariance(sample), RIDGE) @ detail
    queries = torch.cat([means, BOLDNESS * detail[0]]).T

    counts = [
        math.ceil(len(one.keys) * share) for one, share in zip(paintings, shares, strict=True)
    ]
    keys = torch.cat([one.keys[:count] for one, count in zip(paintings, counts, strict=True)])
    areas = None
    if colouring is not None:
        each = enumerate(zip(paintings, counts, strict=True))
        areas = torch.cat([one.areas[:count] * len(counts) + n for n, (one, count) in each])
        areas = areas.unique(return_inverse=True)[1]
    found = nearest(queries, keys, areas, counted)
    if len(paintings) == 1:
        patches = paintings[0].at(found)
    else:
        patches, first = found.new_empty(len(found), SIDE, 3 * SIDE, dtype=torch.uint8), 0
        for one, count in zip(paintings, counts, strict=True):
            own = (first <= found) & (found < first + count)
            patches[own], first = one.at(found[own] - first), first + count
    # The three means' filters are orthogonal, and each is a colour times one window.
    colours = _basis(half.device)[:3].sum((2, 3))
    gaps = (means.T - keys[found, :3]) @ torch.linalg.inv(colours).T
    grid = described.shape[2:]
    pixels = _overlapped(patches.unflatten(0, grid), (1 - MEAN_WEIGHT) * gaps.unflatten(0, grid))
    return pixels[..., : 2 * height, : 2 * width].contiguous(memory_format=torch.channels_last)
