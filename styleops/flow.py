"""The direction of a picture's edges at each place, and smoothing along it.

Painters' strokes follow the forms that they paint. Noise that is smoothed along the edges has
that order, and the network makes the style's own marks of it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.colour import lightness

# Where there are no edges, the direction wanders over about this many pixels, this firmly.
WANDER_PIXELS, WANDER_STRENGTH = 48, 0.012


def _spread(maps: Tensor, pixels: int) -> Tensor:
    """A wide blur, by way of a smaller size."""
    size = max(1, maps.shape[2] // pixels), max(1, maps.shape[3] // pixels)
    small = F.avg_pool2d(F.adaptive_avg_pool2d(maps, size), 3, 1, 1, count_include_pad=False)
    return F.interpolate(small, maps.shape[2:], mode="bilinear")


def directions(pixels: Tensor) -> Tensor:
    """(B, 2, H / 2, W / 2) unit vectors along the edges, across and then down."""
    size = max(2, pixels.shape[2] // 2), max(2, pixels.shape[3] // 2)
    down, across = torch.gradient(F.adaptive_avg_pool2d(lightness(pixels), size), dim=(2, 3))
    # With the angle doubled, opposite gradients add up instead of cancelling.
    doubled = torch.cat([across.square() - down.square(), 2 * across * down], 1)
    doubled = doubled / (across.square() + down.square() + 1e-5).sqrt()
    cells = [2 + 2 * side // WANDER_PIXELS for side in size]
    wander = torch.randn(1, 2, *cells, generator=torch.Generator().manual_seed(0)).to(pixels.device)
    doubled = _spread(doubled, 2) + _spread(doubled, 8)
    doubled += F.interpolate(WANDER_STRENGTH / 4 * wander, size, mode="bicubic")
    angle = torch.atan2(doubled[:, 1], doubled[:, 0]) / 2
    return torch.stack([-angle.sin(), angle.cos()], 1)


def smoothed_along(maps: Tensor, flow: Tensor, doublings: int) -> Tensor:
    """Averages over about 2 ** (doublings + 1) of the maps' pixels, along the `directions`."""
    batch, (height, width) = len(flow), maps.shape[2:]
    identity = torch.eye(2, 3, device=maps.device)[None]
    places = F.affine_grid(identity, [1, 1, height, width], align_corners=False)
    # Nearest, because a direction and its opposite are the same and must not be averaged.
    step = F.interpolate(flow, (height, width)).permute(0, 2, 3, 1)
    step, maps = step * step.new_tensor([2 / width, 2 / height]), maps.expand(batch, -1, -1, -1)
    for doubling in range(doublings):
        ahead, behind = (
            F.grid_sample(maps, places + sign * 2**doubling * step, "bilinear", "border", False)
            for sign in (1, -1)
        )
        maps = (ahead + behind) / 2
    return maps
