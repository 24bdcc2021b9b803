"""The three transforms in one shape, so that work which a grid shares is done once.

    describe  once per style
    measure   once per content, from a sample of the whole image
    prepare   once per content or tile
    split     once per pair: the transformed features, as a mean and one part per band

Every step takes features before their ReLU.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from styleops.linalg import Components, mean_and_covariance
from styleops.transforms import cwft, projection
from styleops.transforms.adain import Moments, standardise
from styleops.transforms.cwft import Band
from styleops.transforms.terms import Part

WHOLE = (Band(0, 1),)
STYLE_QUANTILES = 256
# Rounding differs by position within a flat area; ranking that noise would draw a pattern.
TIE_SHARE_OF_RANGE = 1e-4


def keep_variance(gains: Tensor | None, scales: Tensor) -> Tensor:
    """Gains on these (B, C) scales, scaled so that the total variance stays. None is all 1."""
    if gains is None:
        return torch.ones_like(scales)
    before, after = (x.square().sum(1, keepdim=True) + 1e-20 for x in (scales, gains * scales))
    return gains * (before / after).sqrt()


class Method(Protocol):
    """Made with a `ridge`: content directions weaker than that are amplified less."""

    def describe(self, sample: Tensor) -> Any: ...
    def measure(self, sample: Tensor) -> Any: ...
    def prepare(self, features: Tensor, measured: Any) -> Any: ...
    def split(
        self, prepared: Any, style: Any, bands: Sequence[Band], gains: Tensor | None
    ) -> tuple[Tensor, list[Part]]:
        """`gains` are a variant's (B, C) strengths, one for each component or channel."""


@dataclass(frozen=True)
class Cwft:
    ridge: float = 0.0

    def describe(self, sample: Tensor) -> Components:
        return Components.of(sample.relu())

    def measure(self, sample: Tensor) -> tuple[Tensor, Tensor]:
        mean, covariance = mean_and_covariance(sample.detach().relu())
        return mean, cwft.whitening(mean, covariance, self.ridge)

    def prepare(self, features: Tensor, measured: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
        if self.ridge:
            return features.relu(), measured[0][..., None], measured[1]
        # Without a ridge the matrix can be huge, and float32 would lose what the mean hides.
        centred = features.relu() - measured[0][..., None, None]
        return centred, 0 * measured[0][..., None], measured[1]

    def split(
        self,
        prepared: tuple[Tensor, ...],
        style: Components,
        bands: Sequence[Band],
        gains: Tensor | None = None,
    ) -> tuple[Tensor, list[Part]]:
        maps, centre, whitening = prepared
        gains = keep_variance(gains, style.scales)

        def part(beta: Tensor, *stretch: Tensor) -> Part:
            # One pass over the features both whitens and colours them.
            exact = whitening.dtype if self.ridge else torch.float64
            matrix = (cwft.colouring(style, beta).to(exact) @ whitening.to(exact)).to(maps.dtype)
            return Part(maps, matrix, -matrix @ centre, *stretch)

        if bands == WHOLE:
            return style.mean, [part(gains)]
        earlier = [Band(0, band.start, band.by_variance) for band in bands]
        members = cwft.membership(style, [*bands, *earlier])
        widths, starts = (members @ style.variance_shares[..., None]).chunk(2, 1)
        stretches = zip(starts.unbind(1), (starts + widths).unbind(1), strict=True)
        return style.mean, [part(members[:, n] * gains, *x) for n, x in enumerate(stretches)]


@dataclass(frozen=True)
class Adain:
    ridge: float = 0.0

    def describe(self, sample: Tensor) -> Moments:
        return Moments.of(sample.relu())

    measure = describe

    def prepare(self, features: Tensor, measured: Moments) -> Tensor:
        return standardise(features.relu(), measured, self.ridge)

    def split(
        self, prepared: Tensor, style: Moments, bands: Sequence[Band], gains: Tensor | None = None
    ) -> tuple[Tensor, list[Part]]:
        deviation = style.deviation * keep_variance(gains, style.deviation)
        return style.mean, [Part(prepared * deviation[..., None, None])]


@dataclass(frozen=True)
class Projection:
    ridge: float = 0.0

    def describe(self, sample: Tensor) -> Tensor:
        return projection.quantiles(projection.in_order(sample.relu()), STYLE_QUANTILES)

    def measure(self, sample: Tensor) -> Tensor:
        # Ranked before the ReLU, whose zeros would all tie.
        return projection.in_order(sample.detach())

    def prepare(self, features: Tensor, measured: Tensor) -> projection.Ranks:
        extent = measured[..., [0, -1]].abs().amax((1, 2), keepdim=True)
        tolerance = (TIE_SHARE_OF_RANGE * extent).clamp_min(self.ridge)
        return projection.ranks(features, measured, tolerance)

    def split(
        self,
        prepared: projection.Ranks,
        style: Tensor,
        bands: Sequence[Band],
        gains: Tensor | None = None,
    ) -> tuple[Tensor, list[Part]]:
        deviation, mean = torch.std_mean(style, 2)
        centred = (style - mean[..., None]) * keep_variance(gains, deviation)[..., None]
        return mean, [Part(projection.project(prepared, centred))]


METHODS: dict[str, Callable[[float], Method]] = {
    "cwft": Cwft,
    "adain": Adain,
    "projection": Projection,
}
