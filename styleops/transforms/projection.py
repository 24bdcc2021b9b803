"""Style Projection (Huang et al.): the style's values, in the content's order.

Algorithm 1 as printed gathers by the content's sort order. It has to scatter, as it does here.
"""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.linalg import widened


@dataclass(frozen=True)
class Ranks:
    """Where each value stands among `count` sorted ones. Ties span `first` up to `last`."""

    first: Tensor  # (B, C, H, W)
    last: Tensor
    count: int


def in_order(sample: Tensor) -> Tensor:
    values = widened(sample).contiguous()
    if values.is_cpu and not values.requires_grad:
        ordered = values.clone()
        ordered.numpy().sort()  # 8 times as fast as torch's
        return ordered
    return values.sort(2).values


def quantiles(ordered: Tensor, count: int) -> Tensor:
    """Resample sorted (B, C, N) values at `count` mid-point quantiles."""
    return F.interpolate(ordered, count, mode="linear", align_corners=False)


def ranks(features: Tensor, ordered: Tensor, tolerance: Tensor | float = 0.0) -> Ranks:
    """Rank features among sorted (B, C, N) values. Those within `tolerance` tie."""
    values, count = widened(features.detach()).flatten(2).contiguous(), ordered.shape[2]
    search = _search_in_order if values.is_cpu else _search
    first, last = search(ordered.detach(), values, tolerance)
    last = last.maximum(first.clamp_max_(count - 1) + 1)
    return Ranks(first.view(features.shape), last.view(features.shape), count)


def _search(ordered: Tensor, values: Tensor, tolerance: Tensor | float) -> tuple[Tensor, Tensor]:
    first = torch.searchsorted(ordered, values - tolerance)
    return first, torch.searchsorted(ordered, values + tolerance, right=True)


def _search_in_order(
    ordered: Tensor, values: Tensor, tolerance: Tensor | float
) -> tuple[Tensor, Tensor]:
    """`_search` in a third of a CPU's time: NumPy starts each search where the last one ended."""
    order = torch.from_numpy(values.numpy().argsort())
    rising, channels = values.gather(2, order), ordered.flatten(0, 1).numpy()

    def places(keys: Tensor, side: Literal["left", "right"]) -> Tensor:
        rows = zip(channels, keys.flatten(0, 1).numpy(), strict=True)
        found = torch.cat([torch.from_numpy(known.searchsorted(row, side)) for known, row in rows])
        return torch.empty_like(order).scatter_(2, order, found.view(order.shape))

    return places(rising - tolerance, "left"), places(rising + tolerance, "right")


def project(content: Ranks, ordered_style: Tensor) -> Tensor:
    """The style's value at each rank. Ties take the mean of theirs, so flat areas stay flat."""
    totals = F.pad(quantiles(ordered_style, content.count).double().cumsum(2), (1, 0))
    count = max(len(totals), len(content.first))
    totals, first, last = (
        x.flatten(2).expand(count, -1, -1) for x in (totals, content.first, content.last)
    )
    means = (totals.gather(2, last) - totals.gather(2, first)) / (last - first)
    return means.to(ordered_style.dtype).view(count, *content.first.shape[1:])


def style_projection(content: Tensor, style: Tensor) -> Tensor:
    """Reorder each channel of the style as the content is ordered. (B, C, H, W), any two sizes."""
    order = ranks(content, in_order(content.flatten(2)))
    return project(order, in_order(style.flatten(2))).to(content.dtype)
