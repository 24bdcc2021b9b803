"""Moving a picture's colours onto a painting's, by sliced optimal transport.

A mean and a covariance describe a palette only roughly: they lose its accents, and admit colours
that it does not have. Matching the distribution along many directions keeps both.
"""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

SAMPLES = 1024
QUANTILES = 32
ROUNDS = 8
TABLE_SIDE = 13
# The steepest that one round may stretch colours. More would turn a smooth sky into bands.
MAX_SLOPE = 2.5


def colour_sample(pixels: Tensor, visible: Tensor | None = None) -> Tensor:
    """(3, SAMPLES) from (1, 3, H, W) pixels, at places that depend only on their number."""
    colours = pixels[0].flatten(1)
    if visible is not None and visible.any():
        colours = colours[:, visible.flatten().to(colours.device)]
    return colours[:, (_places(colours.device) * colours.shape[1]).long()]


@cache
def _places(device: torch.device) -> Tensor:
    # Steps of the golden ratio cover an image evenly, and so does any run of them.
    return (torch.arange(SAMPLES, dtype=torch.float64) * (5**0.5 - 1) / 2 % 1).to(device)


@cache
def _directions(device: torch.device) -> Tensor:
    """(ROUNDS, 3, 3), each orthonormal."""
    normal = torch.randn(ROUNDS, 3, 3, generator=torch.Generator().manual_seed(0))
    return torch.linalg.qr(normal).Q.to(device)


@cache
def _lattice(device: torch.device) -> Tensor:
    steps = torch.linspace(0, 1, TABLE_SIDE, device=device)
    return torch.cartesian_prod(steps, steps, steps).T.flip(0)


def _quantiles(values: Tensor) -> Tensor:
    return F.adaptive_avg_pool1d(values.sort(1).values, QUANTILES)


def transport(source: Tensor, palette: Tensor) -> Tensor:
    """A (1, 3, S, S, S) table of the shifts that take one (3, N) sample of colours to another."""
    lattice, count = _lattice(source.device), source.shape[1]
    moved = torch.cat([source, lattice], 1)
    for axes in _directions(source.device):
        along = axes @ moved
        ours, theirs = _quantiles(along[:, :count]), _quantiles(axes @ palette)
        moved = moved + axes.T @ _shifts(along, ours, theirs)
    return (moved[:, count:] - lattice).view(1, 3, *[TABLE_SIDE] * 3)


def _shares(nearness: Tensor) -> Tensor:
    """A softmax whose smallest terms stay normal floats. A CPU is many times slower below that."""
    return (nearness - nearness.amax(-1, keepdim=True)).clamp_min_(-40).softmax(-1)


def _shifts(values: Tensor, ours: Tensor, theirs: Tensor) -> Tensor:
    """Each value's shift: that of the quantiles near it, smoothed enough to bound the slope."""
    width = (theirs.diff(dim=1) / MAX_SLOPE).maximum(ours.diff(dim=1)).mean(1) + 1e-3
    nearness = -((ours[..., None] - ours[:, None]) / width[:, None, None]).square() / 2
    shifts = (_shares(nearness) * (theirs - ours)[:, None]).sum(2)
    above = torch.searchsorted(ours, values).clamp_(1, QUANTILES - 1)
    low, high = ours.gather(1, above - 1), ours.gather(1, above)
    between = ((values - low) / (high - low + 1e-6)).clamp_(0, 1)
    return shifts.gather(1, above - 1).lerp_(shifts.gather(1, above), between)


def snapping(palette: Tensor, radius: float = 0.05) -> Tensor:
    """A table of the shifts from each colour to the mean of the palette's colours near it."""
    lattice, colours = _lattice(palette.device), palette[:, : SAMPLES // 2]
    nearness = (2 * lattice.T @ colours - colours.square().sum(0)) / (2 * radius**2)
    return (colours @ _shares(nearness).T - lattice).view(1, 3, *[TABLE_SIDE] * 3)


def looked_up(table: Tensor, pixels: Tensor) -> Tensor:
    """The table's shift for each of (1, 3, H, W) pixels."""
    places = (2 * pixels - 1).permute(0, 2, 3, 1)[:, None]
    return F.grid_sample(table, places, padding_mode="border", align_corners=True)[:, :, 0]
