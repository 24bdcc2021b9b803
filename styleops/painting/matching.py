"""Rebuilding pictures from the nearest of their paintings' patches.

Before the search, a picture's descriptors go through the method's transform with the painting's as
the style. So they are as bold as the painting's, and betas and variants choose among real strokes.
"""

import math
from collections.abc import Sequence
from functools import cache, reduce
from itertools import product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.linalg import mean_and_covariance
from styleops.painting.brush import Brush
from styleops.painting.look import LOOK, Search
from styleops.painting.patches import MEANS, Keys, Patches, describe, mean_colours
from styleops.pixels import sample
from styleops.products import by_convolution
from styleops.transforms import adain, cwft, projection

BLOCK = 64
# A CPU is quickest on scores that fit its cache. A GPU wants few, large operations.
CPU_SCORES_AT_ONCE, GPU_SCORES_AT_ONCE = 2**19, 2**30
# Both are prime, so that the noise does not repeat along a row or a column.
NOISE_LENGTH, NOISE_ROW = 8191, 131


class Source(NamedTuple):
    """What B pictures are rebuilt from."""

    paintings: Sequence[Patches]  # one for each style of the blends
    gains: Sequence[Tensor]  # for each, those of its components by rank
    brush: Brush
    search: Search
    depth: float = 1.0  # a blend takes its first band's weights at 0, and its last's at 1


def rebuild(
    half: Tensor,
    source: Source,
    visible: Tensor | None = None,
    whole: Tensor | None = None,
    corner: Sequence[int] = (0, 0),
) -> Tensor:
    """(B, 3, h, w) pixels at twice their size. Statistics count only the mask `visible`.

    A tile gives a (B, D, N) sample of the `whole` picture's descriptors, and its own `corner`.
    """
    search, (height, width) = source.search, half.shape[2:]
    described = describe(half, search)
    if whole is None:
        whole = sample(described, min(LOOK.sampled, described[0, 0].numel()), visible)
    # The sample goes through the same steps, to show which keys nothing resembles.
    both = torch.cat([described.flatten(2), whole[..., : LOOK.sampled // 8]], 2)
    rows, columns = (
        torch.arange(length, device=half.device) + start // (search.patch // 4)
        for length, start in zip(described.shape[2:], corner, strict=True)
    )
    places = (rows[:, None] * NOISE_ROW + columns).flatten()
    extra = torch.arange(both.shape[2] - len(places), device=half.device)
    detail = _transform(both[:, MEANS:], whole[:, MEANS:], torch.cat([places, extra]), source)
    queries, some = torch.cat([both[:, :MEANS], detail], 1).mT.tensor_split([len(places)], 1)

    keys = torch.cat([one.keys.descriptors for one in source.paintings], 1)
    offsets = keys.square().sum(2) / -2
    scores = torch.baddbmm(offsets[:, None], some, keys.mT).sub_(
        some.square().sum(2, True), alpha=0.5
    )
    offsets = offsets.sub(scores.amax(1), alpha=search.evenness) + _exclusions(source)
    found = nearest(queries, keys, offsets)

    patches = source.paintings[0].cut(found % search.keys, search.patch)
    for index, painting in enumerate(source.paintings[1:], 1):
        own = (found // search.keys == index)[..., None, None]
        patches = torch.where(own, painting.cut(found % search.keys, search.patch), patches)
    means = torch.cat([one.keys.means for one in source.paintings], 1)
    gaps = mean_colours(described.flatten(2).mT, search) - means.take_along_dim(found[..., None], 1)
    grid = described.shape[2:]
    pixels = _overlap(
        patches.unflatten(1, grid), search.recolouring * gaps.unflatten(1, grid), search
    )
    return pixels[..., : 2 * height, : 2 * width]


def nearest(queries: Tensor, keys: Tensor, offsets: Tensor) -> Tensor:
    """For (B, N, D) queries, the index of the (B, K, D) key with the highest product plus offset.

    K is a multiple of BLOCK.
    """
    batch, count, _ = keys.shape
    keys, queries = torch.cat([keys, offsets[..., None]], 2), F.pad(queries, (0, 1), value=1.0)
    found, at_once = [], CPU_SCORES_AT_ONCE if keys.is_cpu else GPU_SCORES_AT_ONCE
    for some in queries.split(max(1, at_once // (batch * count)), 1):
        alone = keys.is_cpu and batch == 1
        scores = by_convolution(keys[0], some[0]) if alone else keys @ some.mT
        # `amax` is vectorised and `argmax` is not, so it goes first.
        scores = scores.reshape(batch, -1, BLOCK, some.shape[1])
        block = scores.amax(2).argmax(1, keepdim=True)
        within = scores.gather(1, block[:, None].expand(-1, 1, BLOCK, -1))[:, 0]
        found.append(block[:, 0] * BLOCK + within.argmax(1))
    return torch.cat(found, 1)


def _exclusions(source: Source) -> Tensor | float:
    """(B, K) offsets that leave each style of a blend its share of the keys."""
    if len(source.paintings) == 1:
        return 0.0
    shares = source.brush.shares(source.depth)[..., None] * source.search.keys
    return -1e9 * (torch.arange(source.search.keys, device=shares.device) >= shares).flatten(1)


def _transform(detail: Tensor, own: Tensor, places: Tensor, source: Source) -> Tensor:
    """(B, D - 3, N) descriptors as the search is to ask for them. `own` gives their statistics."""
    search, brush, keys = source.search, source.brush, [one.keys for one in source.paintings]
    colourings = [
        cwft.colouring(one.components, gains[:, : detail.shape[1]])
        for one, gains in zip(keys, source.gains, strict=True)
    ]
    noise = _noise(detail.shape[1], detail.device)[(brush.seeds[:, None] + places) % NOISE_LENGTH]
    white = (search.transform * _whiten(brush, detail, own, keys)).add_(
        noise.mT, alpha=search.noise
    )
    moved = torch.baddbmm(detail, reduce(torch.add, colourings), white, beta=1 - search.transform)
    return search.boldness * moved


def _whiten(brush: Brush, detail: Tensor, own: Tensor, keys: Sequence[Keys]) -> Tensor:
    """Descriptors that the painting's colouring turns into the method's result."""
    if brush.method == "cwft":
        return cwft.whitening(*mean_and_covariance(own), LOOK.ridge) @ detail
    maps, white = detail[..., None], []
    for one in keys:
        if brush.method == "adain":
            standard = adain.standardise(maps, adain.Moments.of(own), LOOK.ridge)
            moved = standard * one.quantiles.std(2)[..., None, None]
        else:
            ranks = projection.ranks(maps, projection.in_order(own), LOOK.ridge / 10)
            moved = projection.project(ranks, one.quantiles)
        scales = one.components.scales
        white.append(one.components.matrix(scales / (scales.square() + 1e-8)) @ moved[..., 0])
    return (torch.stack(white, 1) * brush.shares(1.0)[..., None, None]).sum(1)


@cache
@torch.inference_mode(False)
def _noise(channels: int, device: torch.device) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    return torch.randn(NOISE_LENGTH, channels, generator=generator).to(device)


@cache
@torch.inference_mode(False)
def _window(search: Search, device: torch.device) -> Tensor:
    """(2, step): the weights in each half of a patch, which sum to 1 where patches overlap."""
    sines = ((torch.arange(search.patch, device=device) + 0.5) * math.pi / search.patch).sin()
    return F.normalize(sines.view(2, -1) ** search.window, p=1, dim=0)


def _overlap(patches: Tensor, shifts: Tensor, search: Search) -> Tensor:
    """(B, 3, H, W) pixels, without the outer halves of the outer patches.

    It takes (B, rows, columns, side, 3 * side) bytes, and a (B, rows, columns, 3) shift for each.
    """
    batch, rows, columns, step = (
        len(patches),
        patches.shape[1] - 1,
        patches.shape[2] - 1,
        search.patch // 2,
    )
    quarters, window = (
        patches.view(*shifts.shape[:3], 2, step, 2, -1),
        _window(search, patches.device),
    )
    # The shifts have the patches' weights, which can be applied an axis at a time.
    across = torch.lerp(shifts[:, :, :-1, None], shifts[:, :, 1:, None], window[0, :, None])
    across = across.flatten(2)[:, :, None]
    pixels = torch.lerp(across[:, :-1], across[:, 1:], window[0, :, None])
    weights = (
        window[:, None, :, None] * window.repeat_interleave(3, 1).repeat(1, columns)[:, None] / 255
    )
    for down, right in product((0, 1), repeat=2):
        part = quarters[:, 1 - down :, 1 - right :, down, :, right][:, :rows, :columns]
        pixels.addcmul_(part.transpose(2, 3).flatten(3).float(), weights[down, right])
    return torch.stack(pixels.view(batch, rows * step, columns * step, 3).unbind(3), 1)
