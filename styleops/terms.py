"""A content and its styles as a sum of terms, of which each grid point is one weighting.

Equations 9 to 12 are linear in alpha, in every beta and in a blend's weights. The terms stand in
this order: the content, then for each style its mean and its bands.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import torch
from torch import Tensor

from styleops.colour import neutral, shares_within, whitened
from styleops.cwft import Band, colouring
from styleops.methods import Method
from styleops.statistics import Components, mix_channels

Batched = TypeVar("Batched")

WHOLE = (Band(0, 1),)


@dataclass(frozen=True)
class ImageStats:
    """What a method keeps of a whole image, and the spread of its colours."""

    features: Any
    colours: Components


def joined(parts: Sequence[Batched]) -> Batched:
    """Summaries as one batch, in which each meets its own content."""
    first: Any = parts[0]
    if isinstance(first, Tensor):
        return torch.cat(list(parts))  # type: ignore[arg-type, return-value]
    return type(first)(*(joined([getattr(p, f.name) for p in parts]) for f in fields(first)))


@dataclass(frozen=True)
class Content:
    """An encoded image, or one tile of it."""

    pixels: Tensor
    features: Tensor
    prepared: Any
    white_pixels: Tensor

    @classmethod
    def of(cls, method: Method, pixels: Tensor, features: Tensor, whole: ImageStats) -> "Content":
        return cls(
            pixels,
            features,
            method.prepare(features, whole.features),
            whitened(pixels, whole.colours),
        )


@dataclass(frozen=True)
class Terms:
    features: list[Tensor]  # a mean is 1 x 1
    guides: list[Tensor]  # less the neutral grey

    @classmethod
    def of(
        cls, method: Method, content: Content, styles: Sequence[ImageStats], bands: Sequence[Band]
    ) -> "Terms":
        grey = neutral(content.pixels)
        features, guides = [content.features.relu()], [content.pixels - grey]
        for style in styles:
            mean, parts = method.split(content.prepared, style.features, bands)
            features += [mean[..., None, None], *(part.features for part in parts)]
            guides.append(style.colours.mean[..., None, None] - grey)
            for part in parts:
                beta = shares_within(style.colours, part.start, part.stop)
                guides.append(mix_channels(colouring(style.colours, beta), content.white_pixels))
        return cls(features, guides)

    def guide(self, weights: Tensor) -> Tensor:
        return weighted_sum(self.guides, weights).add_(neutral(self.guides[0]))


def term_weights(
    alpha: float, beta: Sequence[float], mix: Sequence[Sequence[float]]
) -> list[float]:
    """One weight per term. `beta` is (mean, *bands), and `mix` has one such row per style."""
    return [1 - alpha, *(alpha * b * m for row in mix for b, m in zip(beta, row, strict=True))]


def weighted_sum(terms: Sequence[Tensor], weights: Tensor) -> Tensor:
    """One sum per row of (P, terms) weights. The first term has the full size."""
    columns = weights.to(terms[0].dtype).T[..., None, None, None]
    total = terms[0] * columns[0]
    for term, column in zip(terms[1:], columns[1:], strict=True):
        total.addcmul_(term, column)
    return total
