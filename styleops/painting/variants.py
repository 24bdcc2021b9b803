"""Seeded variations on one style."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from styleops.linalg import Components, upload

# The deviation of the logarithm of each component's strength.
SPREAD = 0.9
# Steps of the golden angle keep any few consecutive variants far apart.
TURN = math.pi * (3 - math.sqrt(5))


def variant_gains(variant: int, channels: int) -> np.ndarray:
    return np.exp(np.random.default_rng(variant).normal(0, SPREAD * bool(variant), channels))


class Variation(NamedTuple):
    gains: Tensor  # (B, C), one for each component
    angle: Tensor  # (B,), the turn of the palette

    @classmethod
    def of(cls, variants: Sequence[int], channels: int, device: torch.device) -> "Variation":
        """Variant 0 changes nothing."""
        gains = np.stack([variant_gains(variant, channels) for variant in variants])
        angles = [n * TURN % math.tau for n in variants]
        return cls(*(upload(torch.tensor(x).float(), device) for x in (gains, angles)))

    def turn(self, colours: Components) -> Tensor:
        """(B, 3, 3) rotations of whitened colours, in the plane of the two lesser components."""
        axis = colours.directions[..., 0]
        # An eigenvector's sign is arbitrary, and would decide the direction of the turn.
        axis = axis * torch.where(axis.sum(1, keepdim=True) < 0, -1, 1)
        identity = torch.eye(3, device=axis.device)
        cross, angle = torch.linalg.cross(identity[None], axis[:, None]), self.angle[:, None, None]
        return identity + angle.sin() * cross + (1 - angle.cos()) * cross @ cross
