"""A content and its styles as a sum of terms, of which each grid point is one weighting.

Choi's equations 9 to 12 are linear in alpha, in every beta and in a blend's weights. The terms
stand in this order: the content, then for each style its mean and its bands.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from styleops.linalg import mix_channels


@dataclass(frozen=True)
class Part:
    """Centred features: a matrix times some maps, plus an offset.

    The product is put off, so that a decoder's pointwise first layer can be folded into it.
    """

    maps: Tensor  # (B, C, H, W)
    matrix: Tensor | None = None  # (B, C, C)
    offset: Tensor | None = None  # (B, C, 1)
    # Its stretch of the style's cumulative variance.
    start: Tensor | float = 0.0
    stop: Tensor | float = 1.0

    def features(self, then: Tensor | None = None) -> Tensor:
        """With a (K, C) matrix `then`, they are multiplied by that too."""
        matrix, offset = self.matrix, self.offset
        if then is not None:
            matrix = then[None] if matrix is None else then @ matrix
            offset = None if offset is None else then @ offset
        if matrix is None:
            return self.maps
        return mix_channels(matrix, self.maps, None if offset is None else offset[..., 0])


class Strengths(NamedTuple):
    """P grid points."""

    alpha: Tensor  # (P,)
    beta: Tensor  # (P, 1 + bands), the mean first
    mix: Tensor  # (P, styles, 1 + bands)

    def weights(self) -> Tensor:
        """(P, terms): equations 11 and 12."""
        alpha = self.alpha[:, None]
        return torch.cat([1 - alpha, alpha * (self.beta[:, None] * self.mix).flatten(1)], 1)


def weighted_sum(terms: Sequence[Tensor], weights: Tensor) -> Tensor:
    """One sum for each row of (P, terms) weights. The last term has the full size."""
    columns = weights.to(terms[-1].dtype).T[..., None, None, None]
    total = terms[-1] * columns[-1]
    for term, column in zip(terms[:-1], columns, strict=False):
        total.addcmul_(term, column)
    return total
