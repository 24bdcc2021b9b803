"""Adaptive instance normalisation (Huang and Belongie, 2017), the baseline of both papers."""

from dataclasses import dataclass

import torch
from torch import Tensor

from styleops.linalg import widened

# A content channel that varies less than this, alone or beside its sample's mean, is flat.
ABSOLUTE_FLOOR = 1e-5
FLOOR_UNDER_MEAN = 1e-4


@dataclass(frozen=True)
class Moments:
    mean: Tensor  # (B, C)
    deviation: Tensor  # (B, C)

    @classmethod
    def of(cls, sample: Tensor) -> "Moments":
        deviation, mean = torch.std_mean(widened(sample), 2, correction=0)
        return cls(mean, deviation)


def standardise(features: Tensor, moments: Moments, ridge: float = 0.0) -> Tensor:
    """(features - mean) / deviation, and 0 in flat channels."""
    floor = (FLOOR_UNDER_MEAN * moments.mean.norm(dim=1, keepdim=True)).clamp_min(ABSOLUTE_FLOOR)
    gain = (moments.deviation > floor) / moments.deviation.maximum(floor).clamp_min(ridge)
    return (features - moments.mean[..., None, None]) * gain[..., None, None]


def adain(content: Tensor, style: Tensor) -> Tensor:
    """Give each channel of (B, C, H, W) content the style's mean and standard deviation."""
    target = Moments.of(style.flatten(2))
    chunk = standardise(content, Moments.of(content.flatten(2)))
    moved = chunk * target.deviation[..., None, None] + target.mean[..., None, None]
    return moved.to(content.dtype)
