"""Moving a picture's colours onto a painting's, by entropic optimal transport.

A mean and a covariance describe a palette only roughly: they lose its accents, and admit colours
that it does not have. Here each colour moves to a weighted mean of the painting's own.
"""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.painting.look import Palette
from styleops.pixels import sample

# Keeps the smallest terms normal floats. A CPU is many times slower below that.
LEAST_EXPONENT = -30


@cache
@torch.inference_mode(False)
def _lattice(side: int, device: torch.device) -> Tensor:
    steps = torch.linspace(0, 1, side, device=device)
    return torch.cartesian_prod(steps, steps, steps).T.flip(0)[None]


def _affinity(colours: Tensor, palette: Tensor, spread: float) -> Tensor:
    """(B, N, M), with 1 as each row's largest."""
    nearness = (colours.mT @ palette - palette.square().sum(1, keepdim=True) / 2) / spread**2
    return nearness.sub_(nearness.amax(2, keepdim=True)).clamp_min_(LEAST_EXPONENT).exp_()


def palette_shift(
    pixels: Tensor, palette: Tensor, settings: Palette, visible: Tensor | None = None
) -> Tensor:
    """What takes (B, 3, H, W) pixels to a (B, 3, M) sample of colours."""
    affinity = _affinity(sample(pixels, settings.colours, visible), palette, settings.spread)
    weights = torch.ones_like(palette[:, :1])
    for _ in range(settings.rounds):
        weights = ((affinity @ weights.mT).reciprocal().mT @ affinity).reciprocal()
    lattice = _lattice(settings.table_side, pixels.device)
    moved, table = (
        (palette * weights) @ x.mT / (weights @ x.mT)
        for x in (affinity, _affinity(lattice, palette, settings.spread))
    )
    # Means lie inside the palette, so its darkest and lightest colours would be lost.
    (own, _), (wanted, middle) = (torch.std_mean(x, 2, keepdim=True) for x in (moved, palette))
    gain = (wanted.sum(1, True) / (own.sum(1, True) + 1e-6)).clamp_(1, settings.max_gain)
    table = torch.lerp(middle, table, gain) - lattice
    table = table.unflatten(2, [settings.table_side] * 3)
    places = (2 * pixels - 1).permute(0, 2, 3, 1)[:, None]
    return F.grid_sample(table, places, padding_mode="border", align_corners=True)[:, :, 0]
