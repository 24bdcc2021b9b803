"""What grid points mean for the patches that their pictures are built from."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from styleops.linalg import Components
from styleops.painting.guidance import component_gains
from styleops.painting.look import LOOK
from styleops.painting.variants import Variation, variant_gains
from styleops.transforms import cwft
from styleops.transforms.methods import keep_variance
from styleops.transforms.terms import Strengths

# Of the usual painting that a tilt is worked out for.
COMPONENTS = 39


class Brush(NamedTuple):
    """B points."""

    method: str
    bands: Sequence[cwft.Band]
    strengths: Strengths
    abstraction: Tensor  # (B, 1, 1, 1)
    seeds: Tensor  # (B,)
    variation: Variation | None

    @property
    def strength(self) -> Tensor:
        """(B, 1, 1, 1): the largest beta, which says how much of the brushwork shows."""
        return self.strengths.beta[:, 1:].amax(1)[:, None, None, None]

    def colouring(self, own: Components, style: int) -> Tensor:
        """(B, C, C): the part of one style of each blend in the transform's matrix."""
        return cwft.colouring(own, self.gains(own, style))

    def gains(self, own: Components, style: int) -> Tensor:
        """For that style's components. They keep its variance, but for a blend's weights."""
        beta, mix = self.strengths.beta[:, 1:], self.strengths.mix[:, style, 1:]
        gains = (
            mix.expand(-1, own.scales.shape[1])
            if len(self.bands) == 1
            else component_gains(own, self.bands, beta, mix)
        )
        if self.variation:
            varied = self.variation.gains[:, : own.scales.shape[1]]
            gains = gains * keep_variance(varied, gains * own.scales)
        return gains

    def shares(self, depth: float) -> Tensor:
        """(B, styles): the first band's weights at `depth` 0, and the last's at 1."""
        by_rank = sorted(range(len(self.bands)), key=lambda index: self.bands[index].start)
        mix = self.strengths.mix[..., 1:]
        return torch.lerp(mix[..., by_rank[0]], mix[..., by_rank[-1]], depth)


@lru_cache(4096)
def tilt(bands: tuple[cwft.Band, ...], beta: tuple[float, ...], variant: int) -> float:
    """From 1, if the gains leave only the leading components, to -1 for only the later ones.

    The leading components of patches are broad shapes, and the later ones are fine marks. This
    takes a usual painting's variances, so that nothing has to be read back from the device.
    """
    variances = np.arange(1.0, COMPONENTS + 1) ** -LOOK.bands.decay
    shares = variances / variances.sum()
    by_variance, by_count = shares.cumsum() - shares / 2, (np.arange(COMPONENTS) + 0.5) / COMPONENTS
    gains = np.zeros(COMPONENTS)
    for band, value in zip(bands, beta, strict=True):
        middles = by_variance if band.by_variance else by_count
        gains[(band.start <= middles) & (middles < band.stop)] = value
    energies, leading = (gains * variant_gains(variant, COMPONENTS)) ** 2, by_variance < 0.5
    upper, lower = (np.average(energies[x], weights=shares[x]) for x in (leading, ~leading))
    return round((upper - lower) / (upper + lower + 1e-9) * LOOK.bands.steps) / LOOK.bands.steps
