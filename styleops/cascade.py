"""The steps between the levels of a coarse-to-fine cascade. Rendering and training share them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.statistics import Components

# Grain gives the network something to make strokes of where the photo is flat.
GRAIN = 0.12
# The share of a coarser level's change that is withheld from the subject.
PROTECTION = 0.85


def resized(pixels: Tensor, size: tuple[int, ...]) -> Tensor:
    if pixels.shape[2:] == size:
        return pixels
    return F.interpolate(pixels, size, mode="bicubic", antialias=size[0] < pixels.shape[2])


def subject_map(features: Tensor) -> Tensor:
    """(B, 1, h, w) from 0 to 1, highest on faces and fine structure. Takes a VGG's relu3_3."""
    energy = features.relu().square().mean(1, keepdim=True).sqrt()
    energy = F.avg_pool2d(energy, 7, 1, 3, count_include_pad=False)
    low, high = (energy.flatten(1).quantile(q, 1)[:, None, None, None] for q in (0.5, 0.92))
    # The floor keeps a flat picture's rounding from being taken for a subject.
    return ((energy - low) / (high - low).clamp_min(0.1)).clamp(0, 1)


def level_input(
    tinted: Tensor, change: Tensor | None, freedom: Tensor, noise: Tensor, colours: Components
) -> Tensor:
    """What a level paints over.

    `tinted` is the photo in the style's `colours`, and `change` is what the coarser level made of
    its own tinted photo. `freedom` is the abstraction at each place. `noise` is standard normal,
    of one channel and of half the level's size.
    """
    size = tinted.shape[2:]
    added = GRAIN * colours.scales[:, :1, None, None] / 3**0.5 * resized(noise, size)
    if change is not None:
        added = added + resized(change, size)
    return torch.addcmul(tinted, F.interpolate(freedom, size, mode="bilinear"), added)


def freedom(abstraction: Tensor | float, subject: Tensor) -> Tensor:
    return abstraction * (1 - PROTECTION * subject)
