"""Rebuilding pictures from the nearest of their paintings' patches.

Before the search, a picture's descriptors go through the method's transform with the painting's as
the style. So they are as bold as the painting's, and betas and variants choose among real strokes.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.linalg import mean_and_covariance
from styleops.painting.brush import Brush
from styleops.painting.look import LOOK, Search
from styleops.painting.patches import MEANS, Keys, Patches, describe, mean_colours
from styleops.pixels import halve, sample, stretch
from styleops.products import by_convolution
from styleops.transforms import adain, cwft, projection

BLOCK = 64
# A CPU is quickest on scores that fit its cache. A GPU wants few, large operations.
SCORES_AT_ONCE = {"cpu": 2**19, "cuda": 2**29}
SAMPLED_QUERIES = 256
# Both are prime, so that the noise does not repeat along a row or a column.
NOISE_LENGTH, NOISE_ROW = 8191, 131


class Source(NamedTuple):
    """What B pictures are rebuilt from."""

    paintings: Sequence[Patches]  # one for each style of the blends
    brush: Brush
    search: Search
    depth: float = (
        1.0  # a blend takes patches by its first band's weights at 0, and its last's at 1
    )


def rebuild(
    half: Tensor, source: Source, visible: Tensor | None = None, corner: Sequence[int] = (0, 0)
) -> Tensor:
    """(B, 3, h, w) pixels at twice their size. Statistics count only the mask `visible`.

    `corner` is the place of a tile within its picture, in the pixels of `half`.
    """
    search, (height, width) = source.search, half.shape[2:]
    described = describe(half, search)
    queries = torch.cat([described[:, :MEANS], _transform(described, source, visible, corner)], 1)
    keys = torch.cat([one.keys.descriptors for one in source.paintings], 1)
    offsets = keys.square().sum(2) / -2 + _exclusions(source)
    if search.evenness:
        some = sample(queries, SAMPLED_QUERIES, visible)
        scores = torch.baddbmm(offsets[:, None], some.mT, keys.mT)
        nearest_query = scores.sub_(some.square().sum(1)[..., None] / 2).amax(1)
        offsets = offsets - search.evenness * nearest_query
    found = nearest(queries.flatten(2).mT, keys, offsets)

    patches = source.paintings[0].cut(found % search.keys, search.patch)
    for index, painting in enumerate(source.paintings[1:], 1):
        own = (found // search.keys == index)[..., None, None]
        patches = torch.where(own, painting.cut(found % search.keys, search.patch), patches)
    means = torch.cat([one.keys.means for one in source.paintings], 1)
    gaps = mean_colours(described.flatten(2).mT, search) - means.take_along_dim(found[..., None], 1)
    grid = described.shape[2:]
    pixels = _overlap(
        patches.unflatten(1, grid), search.recolouring * gaps.unflatten(1, grid), half, search
    )
    return pixels[..., : 2 * height, : 2 * width]


def nearest(queries: Tensor, keys: Tensor, offsets: Tensor) -> Tensor:
    """For (B, N, D) queries, the index of the (B, K, D) key with the highest product plus offset.

    K is a multiple of BLOCK.
    """
    batch, count, _ = keys.shape
    keys, queries = torch.cat([keys, offsets[..., None]], 2), F.pad(queries, (0, 1), value=1.0)
    found = []
    for some in queries.split(max(1, SCORES_AT_ONCE[keys.device.type] // (batch * count)), 1):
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


def _transform(
    described: Tensor, source: Source, visible: Tensor | None, corner: Sequence[int]
) -> Tensor:
    """The descriptors without their means, as the search is to ask for them."""
    search, brush, detail = source.search, source.brush, described[:, MEANS:]
    keys = [painting.keys for painting in source.paintings]
    colourings = [brush.colouring(one.components, style) for style, one in enumerate(keys)]
    colouring = torch.stack(colourings).sum(0)
    if search.transform:
        own = (
            sample(detail, math.prod(detail.shape[2:]), visible) if visible is not None else detail
        )
        white = _whiten(brush, detail, own.flatten(2), keys)
        detail = detail.lerp((colouring @ white.flatten(2)).view_as(detail), search.transform)
    rows, columns = (
        torch.arange(length, device=detail.device) + start // (search.patch // 4)
        for length, start in zip(detail.shape[2:], corner, strict=True)
    )
    places = brush.seeds[:, None] + (rows[:, None] * NOISE_ROW + columns).flatten()
    noise = colouring @ _noise(detail.shape[1], detail.device)[places % NOISE_LENGTH].mT
    return (search.boldness * detail).add_(noise.view_as(detail), alpha=search.noise)


def _whiten(brush: Brush, detail: Tensor, own: Tensor, keys: Sequence[Keys]) -> Tensor:
    """Descriptors that the painting's colouring turns into the method's result."""
    if brush.method == "cwft":
        whitening = cwft.whitening(*mean_and_covariance(own), LOOK.ridge)
        return (whitening @ detail.flatten(2)).view_as(detail)
    shares, moved = brush.shares(1.0)[..., None, None], []
    for one in keys:
        if brush.method == "adain":
            deviations = one.quantiles.std(2)[..., None, None]
            result = adain.standardise(detail, adain.Moments.of(own), LOOK.ridge) * deviations
        else:
            ranks = projection.ranks(detail, projection.in_order(own), LOOK.ridge / 10)
            result = projection.project(ranks, one.quantiles)
        scales = one.components.scales
        moved.append(one.components.matrix(scales / (scales.square() + 1e-8)) @ result.flatten(2))
    return (torch.stack(moved, 1) * shares).sum(1).view_as(detail)


@cache
@torch.inference_mode(False)
def _noise(channels: int, device: torch.device) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    return torch.randn(NOISE_LENGTH, channels, generator=generator).to(device)


@cache
@torch.inference_mode(False)
def _window(search: Search, device: torch.device) -> Tensor:
    """(2, step) weights for each half of a patch, which sum to 1 where patches overlap."""
    weights = ((torch.arange(search.patch) + 0.5) * math.pi / search.patch).sin() ** search.window
    return F.normalize(weights.view(2, -1), p=1, dim=0).to(device)


def _overlap(patches: Tensor, shifts: Tensor, half: Tensor, search: Search) -> Tensor:
    """(B, 3, H, W) pixels, without the outer halves of the outer patches.

    It takes (B, rows, columns, side, 3 * side) bytes, and a (B, rows, columns, 3) shift for each.
    """
    batch, rows, columns, step = (
        len(patches),
        patches.shape[1] - 1,
        patches.shape[2] - 1,
        search.patch // 2,
    )
    quarters = patches.view(batch, rows + 1, columns + 1, 2, step, 2, step, 3)
    window = _window(search, patches.device)
    layers, weights = [], []
    for down, right in product((0, 1), repeat=2):
        cells = (
            slice(None),
            slice(1 - down, rows + 1 - down),
            slice(1 - right, columns + 1 - right),
        )
        part = quarters[cells][:, :, :, down, :, right].permute(0, 5, 1, 3, 2, 4)
        shift = shifts[cells].permute(0, 3, 1, 2).repeat_interleave(step, 3)[:, :, :, None]
        layers.append(torch.add(shift, part.contiguous().flatten(4), alpha=1 / 255).flatten(2, 3))
        weights.append(window[down].repeat(rows).outer(window[right].repeat(columns)))
    if search.seams:
        half = F.pad(
            half, (0, -half.shape[3] % (step // 2), 0, -half.shape[2] % (step // 2)), "replicate"
        )
        errors = torch.cat([(halve(layer) - half).square_().sum(1, True) for layer in layers], 1)
        agreement = (
            F.avg_pool2d(
                errors.contiguous(memory_format=torch.channels_last),
                3,
                1,
                1,
                count_include_pad=False,
            ).contiguous()
            + 1e-3
        ) ** -search.seams
        weights = stretch(agreement, layers[0].shape[2:]) * torch.stack(weights)
        weights = (weights / weights.sum(1, keepdim=True)).split(1, 1)
    pixels = layers[0] * weights[0]
    for layer, weight in zip(layers[1:], weights[1:], strict=True):
        pixels.addcmul_(layer, weight)
    return pixels
