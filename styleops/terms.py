"""A content and its styles as a sum of terms, of which each grid point is one weighting.

Equations 9 to 12 are linear in alpha, in every beta and in a blend's weights. The terms stand in
this order: the content, then for each style its mean and its bands.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from styleops.colour import neutral, shares_within
from styleops.cwft import Band, colouring, membership, variance_shares
from styleops.guide import Guide
from styleops.methods import Method, Part
from styleops.statistics import Components
from styleops.variants import Variation

Batched = TypeVar("Batched")

# A band with very little variance holds mostly noise, so it is not raised to the whole.
MAX_BAND_GAIN = 4
# The share of the decoder's marks that shows when every band's beta is 0.
LEAST_BRUSHWORK = 0.3


@dataclass(frozen=True)
class ImageStats:
    """What a method keeps of a whole image, and the spread of its colours."""

    features: Any
    colours: Components


def joined(parts: Sequence[Batched]) -> Batched:
    """Statistics as one batch, in which each meets its own content."""
    first: Any = parts[0]
    if isinstance(first, Tensor):
        return torch.cat(list(parts))  # type: ignore[arg-type, return-value]
    return type(first)(*(joined([getattr(p, f.name) for p in parts]) for f in fields(first)))


class Content(NamedTuple):
    """An encoded image or tile."""

    photo: Tensor
    features: Tensor  # the photo's, before their ReLU
    prepared: Any
    white: Tensor
    shared: dict[str, Tensor] | None = None  # what the decoder has made of the photo


class Strengths(NamedTuple):
    """P grid points."""

    alpha: Tensor  # (P,)
    abstraction: Tensor  # (P,)
    beta: Tensor  # (P, 1 + bands), the mean first
    mix: Tensor  # (P, styles, 1 + bands)


@dataclass(frozen=True)
class Terms:
    content: Content
    parts: list[Part]  # without the content's. A mean is 1 x 1.
    means: Tensor  # (B, styles, C)
    colours: Tensor  # (B, styles, 3)
    colourings: Tensor  # (B, styles, bands, 3, 3)
    shares: Tensor  # (B, styles, bands), of the features' variance

    @classmethod
    def of(
        cls,
        method: Method,
        content: Content,
        styles: Sequence[ImageStats],
        bands: Sequence[Band],
        variation: Variation | None = None,
    ) -> "Terms":
        terms, by_style = [], []
        for style in styles:
            gains = variation.gains if variation else None
            mean, parts = method.split(content.prepared, style.features, bands, gains)
            terms += [Part(mean[..., None, None]), *parts]
            colourings = torch.stack([_colouring(style.colours, part) for part in parts], 1)
            if variation:
                colourings = colourings @ variation.turn(style.colours)[:, None]
            one = torch.ones_like(mean[:, :1])
            shares = torch.cat([one * (part.stop - part.start) for part in parts], 1)
            by_style.append((mean, style.colours.mean, colourings, shares))
        return cls(content, terms, *(torch.stack(x, 1) for x in zip(*by_style, strict=True)))

    def weighed(self, at: Strengths, keep_contrast: bool) -> tuple[Tensor, Guide]:
        """(P, 1 + terms) weights, the content's first, and the guide of each point.

        With `keep_contrast`, the betas choose among the components and leave the colours alone.
        The largest of them says how much of the brushwork shows.
        """
        of_mean, of_bands = at.beta[:, None, :1], at.beta[:, None, 1:]
        mix_of_mean, mix_of_bands = at.mix[..., :1], at.mix[..., 1:]
        of_colours, brushwork = mix_of_bands, None
        if keep_contrast:
            largest = of_bands.amax(2, keepdim=True)[..., None]
            brushwork = LEAST_BRUSHWORK + (1 - LEAST_BRUSHWORK) * largest
            of_bands = keeping_contrast(of_bands, self.shares)
        else:
            of_colours = of_colours * of_bands
        of_mean, alpha = of_mean * mix_of_mean, at.alpha[:, None]
        of_styles = torch.cat([of_mean, of_bands * mix_of_bands], 2).flatten(1)
        grey = neutral(self.colours).view(3)
        guide = Guide(
            self.content.photo,
            self.content.white,
            (of_colours[..., None, None] * self.colourings).sum((1, 2)),
            grey + (of_mean * (self.colours - grey)).sum(1),
            (mix_of_mean * self.means).sum(1),
            alpha[..., None, None],
            at.abstraction[:, None],
            brushwork,
            shared=self.content.shared,
        )
        return torch.cat([1 - alpha, alpha * of_styles], 1), guide


def keeping_contrast(beta: Tensor, shares: Tensor) -> Tensor:
    """(..., bands) betas, scaled to keep the whole variance. Only their ratios remain."""
    beta = beta / (beta.amax(-1, keepdim=True) + 1e-9)
    spread = (beta.square() * shares).sum(-1, keepdim=True).sqrt() + 1e-9
    return beta * (1 / spread).clamp_max(MAX_BAND_GAIN)


def per_component(style: Components, bands: Sequence[Band], values: Sequence[float]) -> Tensor:
    """Each band's value, for each of the style's (B, C) components."""
    pairs = zip(bands, values, strict=True)
    return torch.stack([value * membership(style, band) for band, value in pairs]).sum(0)


def component_gains(style: Components, bands: Sequence[Band], beta: Sequence[float]) -> Tensor:
    """The bands' betas for each component, scaled to keep the whole variance."""
    return keeping_contrast(per_component(style, bands, beta), variance_shares(style))


def _colouring(colours: Components, part: Part) -> Tensor:
    if isinstance(part.start, float):  # the whole
        return colours.matrix(colours.scales)
    return colouring(colours, shares_within(colours, part.start, part.stop))


def weighted_sum(terms: Sequence[Tensor], weights: Tensor) -> Tensor:
    """One sum for each row of (P, terms) weights. The last term has the full size."""
    columns = weights.to(terms[-1].dtype).T[..., None, None, None]
    total = terms[-1] * columns[-1]
    for term, column in zip(terms[:-1], columns, strict=False):
        total.addcmul_(term, column)
    return total
