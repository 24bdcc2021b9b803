"""Style Projection (Huang et al.): the style's values, in the content's order.

Algorithm 1 as printed gathers by the content's sort order. It has to scatter, as it does here.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.statistics import widened


@dataclass(frozen=True)
class Ranks:
    """Where each value stands among `count` sorted ones. Ties span `first` up to `last`."""

    first: Tensor  # (B, C, H, W)
    last: Tensor
    count: int


def in_order(sample: Tensor) -> Tensor:
    return widened(sample).contiguous().sort(2).values


def quantiles(ordered: Tensor, count: int) -> Tensor:
    """Resample sorted (B, C, N) values at `count` mid-point quantiles."""
    return F.interpolate(ordered, count, mode="linear", align_corners=False)


def ranks(features: Tensor, ordered: Tensor, tolerance: Tensor | float = 0.0) -> Ranks:
    """Rank features among sorted (B, C, N) values. Those within `tolerance` tie."""
    values, count = widened(features).flatten(2).contiguous(), ordered.shape[2]
    first = torch.searchsorted(ordered, values - tolerance).clamp_max(count - 1)
    last = torch.searchsorted(ordered, values + tolerance, right=True).maximum(first + 1)
    return Ranks(first.view(features.shape), last.view(features.shape), count)


def project(content: Ranks, ordered_style: Tensor) -> Tensor:
    """The style's value at each rank. Ties take the mean of theirs, so flat areas stay flat."""
    totals = F.pad(quantiles(ordered_style, content.count).double().cumsum(2), (1, 0))
    totals = totals.expand(len(content.first), -1, -1)
    first, last = content.first.flatten(2), content.last.flatten(2)
    means = (totals.gather(2, last) - totals.gather(2, first)) / (last - first)
    return means.to(ordered_style.dtype).view(content.first.shape)


def style_projection(content: Tensor, style: Tensor) -> Tensor:
    """Reorder each channel of the style as the content is ordered. (B, C, H, W), any two sizes."""
    order = ranks(content, in_order(content.flatten(2)))
    return project(order, in_order(style.flatten(2))).to(content.dtype)
