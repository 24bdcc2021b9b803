"""Resampling (1, H, W, 3) bytes, a channel at a time, so that a print fits in memory."""

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops import cascade

Size = tuple[int, int]


def _plane(channel: Tensor, size: Size) -> Tensor:
    """(1, H, W) to (1, 1, h, w) floats."""
    return cascade.resized(channel[:, None].float(), size)


def _bytes(plane: Tensor) -> Tensor:
    return plane[:, 0].round_().clamp_(0, 255).to(torch.uint8)


def resized(uint8: Tensor, size: Size) -> Tensor:
    if uint8.shape[1:3] == size:
        return uint8
    if uint8.is_cpu:  # which alone has a kernel for bytes
        images = uint8.contiguous().permute(0, 3, 1, 2)
        return F.interpolate(images, size, mode="bicubic", antialias=True).permute(0, 2, 3, 1)
    return torch.stack([_bytes(_plane(channel, size)) for channel in uint8.unbind(3)], 3)


def detail_beyond(channel: Tensor, size: Size) -> Tensor:
    """What a (1, H, W) channel loses at a smaller size, as (1, 1, H, W) floats."""
    blurred = cascade.resized(_plane(channel, size), channel.shape[1:])
    return blurred.neg_().add_(channel[:, None])


def enlarged(uint8: Tensor, added: Tensor) -> Tensor:
    """At the size of (1, 1, H, W) `added`, with that added to each channel."""
    channels = resized(uint8, (added.shape[2], added.shape[3])).unbind(3)
    return torch.stack([_bytes(added + channel) for channel in channels], 3)


def with_low_frequencies_of(small: Tensor, large: Tensor) -> Tensor:
    """The small picture's colours and strokes, under the detail that only the large one has."""
    missing = small.float() - resized(large, (small.shape[1], small.shape[2]))
    size = (large.shape[1], large.shape[2])
    pairs = zip(missing.unbind(3), large.unbind(3), strict=True)
    return torch.stack([_bytes(_plane(gap, size).add_(fine)) for gap, fine in pairs], 3)
