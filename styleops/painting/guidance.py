"""The terms of a single pass, with what our decoders get beside them: the style's colours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from styleops.linalg import Components
from styleops.networks.guide import Guide
from styleops.painting.variants import Variation
from styleops.pixels import neutral, shares_within
from styleops.transforms.cwft import Band, colouring, membership
from styleops.transforms.methods import Method
from styleops.transforms.terms import Part, Strengths

# A band with very little variance holds mostly noise, so it is not raised to the whole.
MAX_BAND_GAIN = 4
# The share of the decoder's marks that shows when every band's beta is 0.
LEAST_BRUSHWORK = 0.3


@dataclass(frozen=True)
class ImageStats:
    """What a method keeps of each level of a whole image, and the spread of its colours."""

    levels: tuple[Any, ...]
    colours: Components


class Content(NamedTuple):
    """Encoded images or tiles."""

    photo: Tensor
    features: Sequence[Tensor]  # by level, before their ReLU
    prepared: Sequence[Any]  # by level
    white: Tensor  # the photo's whitened pixels
    shared: dict[str, Tensor] | None = None  # what the decoder has made of the photo


@dataclass(frozen=True)
class Terms:
    content: Content
    parts: list[list[Part]]  # by level, without the content's. A mean is 1 x 1.
    means: Tensor  # (B, styles, C)
    colours: Tensor  # (B, styles, 3)
    colourings: Tensor  # (B, styles, bands, 3, 3)
    shares: Tensor  # (B, styles, bands), of the features' variance
    unturned: Tensor | None = None  # the colourings without a variant's turn, if there is one

    @classmethod
    def of(
        cls,
        method: Method,
        content: Content,
        styles: Sequence[ImageStats],
        bands: Sequence[Band],
        variation: Variation | None = None,
    ) -> "Terms":
        terms, by_style = [list[Part]() for _ in content.prepared], []
        for style in styles:
            # The deepest level comes last, since the guide is made from it.
            for level, maps in reversed(list(enumerate(content.features))):
                gains = variation.gains[:, : maps.shape[1]] if variation else None
                mean, parts = method.split(
                    content.prepared[level], style.levels[level], bands, gains
                )
                terms[level] += [Part(mean[..., None, None]), *parts]
            colourings = torch.stack([_colouring(style.colours, part) for part in parts], 1)
            turned = (
                colourings @ variation.turn(style.colours)[:, None] if variation else colourings
            )
            one = torch.ones_like(mean[:, :1])
            shares = torch.cat([one * (part.stop - part.start) for part in parts], 1)
            by_style.append((mean, style.colours.mean, turned, shares, colourings))
        stacked = [torch.stack(x, 1) for x in zip(*by_style, strict=True)]
        return cls(content, terms, *stacked[: 5 if variation else 4])

    def weigh(self, at: Strengths, keeps_contrast: bool) -> tuple[Tensor, Guide]:
        """(P, 1 + terms) weights, the content's first, and the guide of each point.

        With `keeps_contrast`, the betas choose among the components and leave the colours alone.
        The largest of them says how much of the brushwork shows.
        """
        of_colours, brushwork = at.mix * at.beta[:, None], None
        if keeps_contrast:
            of_bands = at.beta[:, None, 1:]
            largest = of_bands.amax(2, keepdim=True)[..., None]
            brushwork = LEAST_BRUSHWORK + (1 - LEAST_BRUSHWORK) * largest
            of_mean, mix_of_bands = of_colours[..., :1], at.mix[..., 1:]
            scaled = keep_contrast(of_bands, self.shares) * mix_of_bands
            of_colours = torch.cat([of_mean, mix_of_bands], 2)
            weights = Strengths(at.alpha, torch.ones_like(at.beta), torch.cat([of_mean, scaled], 2))
        else:
            weights = at
        grey, of_colourings = neutral(self.colours).view(3), of_colours[..., 1:, None, None]
        guide = Guide(
            self.content.photo,
            self.content.white,
            (of_colourings * self.colourings).sum((1, 2)),
            grey + (of_colours[..., :1] * (self.colours - grey)).sum(1),
            (at.mix[..., :1] * self.means).sum(1),
            at.alpha[:, None, None, None],
            brushwork,
            None if self.unturned is None else (of_colourings * self.unturned).sum((1, 2)),
            shared=self.content.shared,
        )
        return weights.weights(), guide


def keep_contrast(beta: Tensor, shares: Tensor) -> Tensor:
    """(..., bands) betas, scaled to keep the whole variance. Only their ratios remain."""
    beta = beta / (beta.amax(-1, keepdim=True) + 1e-9)
    spread = (beta.square() * shares).sum(-1, keepdim=True).sqrt() + 1e-9
    return beta * (1 / spread).clamp_max(MAX_BAND_GAIN)


def component_gains(style: Components, bands: Sequence[Band], beta: Tensor, mix: Tensor) -> Tensor:
    """(B, C), from (B, bands) betas and weights in a blend. The betas keep the contrast."""
    members = membership(style, bands)
    betas, weights = ((values[..., None] * members).sum(1) for values in (beta, mix))
    return keep_contrast(betas, style.variance_shares) * weights


def _colouring(colours: Components, part: Part) -> Tensor:
    if isinstance(part.start, float):  # the whole
        return colours.matrix(colours.scales)
    return colouring(colours, shares_within(colours, part.start, part.stop))
