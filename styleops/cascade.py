"""The steps between the levels of a coarse-to-fine cascade. Rendering and training share them."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops import flow
from styleops.colour import affine

# The strength of the seeded strokes, in whitened colours, and their length.
STROKE_STRENGTH, STROKE_DOUBLINGS = 0.2, 3
SMOOTHING_DOUBLINGS = 2
# The share of a coarser level's change that is withheld from the subject.
PROTECTION = 0.85
# Fewer positions than this give no statistics.
LEAST_COUNTED = 4


def resized(pixels: Tensor, size: tuple[int, ...]) -> Tensor:
    if pixels.shape[2:] == size:
        return pixels
    return F.interpolate(pixels, size, mode="bicubic", antialias=size[0] < pixels.shape[2])


def counted(visible: Tensor | None, maps: Tensor) -> Tensor | None:
    """Which of the maps' flattened positions a mask of any size shows. None means all of them."""
    if visible is None:
        return None
    shown = F.interpolate(visible[None, None].byte(), maps.shape[2:]).flatten().bool()
    return shown.to(maps.device) if shown.sum() >= LEAST_COUNTED else None


def subject_map(features: Tensor, visible: Tensor | None = None) -> Tensor:
    """(B, 1, h, w) from 0 to 1, highest on faces and fine structure. Takes a VGG's relu3_3."""
    energy = features.relu().square().mean(1, keepdim=True).sqrt()
    energy = F.avg_pool2d(energy, 7, 1, 3, count_include_pad=False)
    shown = counted(visible, energy)
    sample = energy.flatten(1) if shown is None else energy.flatten(1)[:, shown]
    low, high = (sample.quantile(q, 1)[:, None, None, None] for q in (0.5, 0.92))
    # The floor keeps a flat picture's rounding from being taken for a subject.
    return ((energy - low) / (high - low).clamp_min(0.1)).clamp(0, 1)


def strokes(directions: Tensor, seed: int, channels: int = 3) -> Tensor:
    """Noise of deviation 1 that is drawn out along the `flow.directions`, and of their size."""
    generator = torch.Generator().manual_seed(seed)
    noise = torch.randn(1, channels, *directions.shape[2:], generator=generator)
    drawn = flow.smoothed_along(noise.to(directions.device), directions, STROKE_DOUBLINGS)
    return drawn / drawn.square().mean((1, 2, 3), keepdim=True).sqrt()


class Level(NamedTuple):
    """A photo at one size. None of this depends on the style."""

    white: Tensor  # its whitened pixels
    simplified: Tensor  # what smoothing along its edges adds to them
    directions: Tensor

    @classmethod
    def of(cls, photo: Tensor, white: Tensor) -> "Level":
        directions = flow.directions(photo)
        smooth = flow.smoothed_along(white, directions, SMOOTHING_DOUBLINGS)
        return cls(white, smooth - white, directions)

    def start(
        self, colouring: Tensor, colour: Tensor, change: Tensor | None, freedom: Tensor, seed: int
    ) -> tuple[Tensor, Tensor]:
        """The photo in the style's colours, and what the level paints over.

        `change` is what the coarser level made of its own such photo, and `freedom` is the
        abstraction at each place.
        """
        size = self.white.shape[2:]
        freedom = F.interpolate(freedom, size, mode="bilinear")
        marks = F.interpolate(
            STROKE_STRENGTH * strokes(self.directions, seed), size, mode="bilinear"
        )
        # These cost more of the subject than the coarser level's shapes do, so they come in later.
        white = self.white.addcmul(freedom.square(), self.simplified + marks)
        start = affine(colouring, colour, white)
        if change is not None:
            change = flow.smoothed_along(change, self.directions, SMOOTHING_DOUBLINGS)
            start = start.addcmul(freedom, resized(change, size))
        return affine(colouring, colour, self.white), start


def freedom(abstraction: Tensor | float, subject: Tensor) -> Tensor:
    return abstraction * (1 - PROTECTION * subject)
