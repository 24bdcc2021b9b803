"""Whitening and colouring once more, on the finisher's features of the painted picture.

Overlapping patches are softer than the painting, and the collage is blander. This makes up for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from styleops.linalg import mean_and_covariance, mix_channels
from styleops.networks.finisher import Features, Finisher
from styleops.painting.look import LOOK
from styleops.pixels import excerpt, sample, stretch
from styleops.transforms import cwft


class Tone(NamedTuple):
    """The (B, 1, 1, 1) mean and deviation of a lightness."""

    mean: Tensor
    deviation: Tensor

    @classmethod
    def of(cls, grey: Tensor, visible: Tensor | None = None) -> "Tone":
        deviation, mean = torch.std_mean(
            sample(grey, LOOK.finishing.sampled, visible), 2, keepdim=True
        )
        return cls(mean[..., None], deviation[..., None] + LOOK.finishing.least_contrast)

    def standardise(self, grey: Tensor) -> Tensor:
        return (grey - self.mean).div_(self.deviation)


@dataclass(frozen=True)
class Texture:
    """The statistics of the finisher's two deeper levels."""

    mean: Tensor  # (B, 2, C)
    root: Tensor  # (B, 2, C, C), of the covariance
    contrast: Tensor  # (B, 1, 1, 1), the deviation of the lightness

    @classmethod
    def blend(cls, each: Sequence["Texture"], shares: Tensor) -> "Texture":
        """With (B, styles) weights."""
        if len(each) == 1:
            return each[0]
        fields = zip(*(vars(one).values() for one in each), strict=True)
        return cls(*(torch.einsum("bs...,bs->b...", torch.stack(x, 1), shares) for x in fields))


class Impression(NamedTuple):
    """What the finisher knows of whole images."""

    tone: Tone
    texture: Texture
    whitening: Tensor  # (B, 2, C, C)
    features: Features | None  # unless it saw only an excerpt


def grey_of(uint8: Tensor) -> Tensor:
    """(B, 1, H, W), from (B, H, W, 3) bytes."""
    red, green, blue = uint8[:, None].unbind(4)
    return green.float().mul_(2).add_(red).add_(blue).div_(4 * 255)


def look_at(
    finisher: Finisher, uint8: Tensor, visible: Tensor | None = None, wanted: Texture | None = None
) -> Impression:
    """Both sides are multiples of 8. Only places within the mask `visible`, of any size, count."""
    part, visible = excerpt(uint8, LOOK.finishing.max_pixels, visible)
    grey = grey_of(part)
    tone = Tone.of(grey, visible)
    if wanted:  # by its own low contrast, a plain picture's marks would seem far too strong
        least = LOOK.finishing.least_share * wanted.contrast
        tone = tone._replace(deviation=tone.deviation.maximum(least))
    seen = finisher.encode(tone.standardise(grey))
    levels = torch.stack([sample(x, LOOK.finishing.sampled, visible) for x in seen[1:]], 1)
    mean, covariance = mean_and_covariance(levels.flatten(0, 1))
    found = mean, *cwft.root_and_inverse(covariance, LOOK.finishing.ridge)
    mean, root, whitening = (x.unflatten(0, (-1, 2)) for x in found)
    texture = Texture(mean, root, tone.deviation)
    return Impression(tone, texture, whitening, seen if part is uint8 else None)


def finish(
    finisher: Finisher,
    tile: Tensor,
    whole: Impression,
    wanted: Texture,
    photo: Tensor,
    subject: Tensor,
) -> Tensor:
    """The (B, 1, H, W) change to a tile's bytes, given the standardised grey of the photo there."""
    seen = whole.features
    if not seen or [2 * n for n in seen.fine.shape[2:]] != list(tile.shape[1:3]):
        seen = finisher.encode(whole.tone.standardise(grey_of(tile)))
    with torch.autocast(tile.device.type, enabled=False):
        matrix = wanted.root @ whole.whitening
    offset = wanted.mean - (matrix * whole.texture.mean[:, :, None]).sum(3)
    matrix = matrix - torch.eye(matrix.shape[3], device=matrix.device)
    middle, coarse = (mix_channels(matrix[:, n], x, offset[:, n]) for n, x in enumerate(seen[1:]))
    subject = stretch(subject, middle.shape[2:])
    return finisher(seen, middle, coarse, photo, subject) * whole.tone.deviation
