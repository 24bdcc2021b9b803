"""Resampling (B, H, W, 3) bytes, a channel at a time, so that a print fits in memory."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops import pixels

Size = Sequence[int]
# Added to a photo's contrast, in levels, so that a flat one's noise is not amplified.
LEAST_CONTRAST = 8


def _plane(channel: Tensor, size: Size) -> Tensor:
    """(B, H, W) to (B, 1, h, w) floats."""
    return pixels.resize(channel[:, None].float(), size)


def _bytes(plane: Tensor) -> Tensor:
    return plane[:, 0].round_().clamp_(0, 255).to(torch.uint8)


def resize(uint8: Tensor, size: Size) -> Tensor:
    if uint8.shape[1:3] == tuple(size):
        return uint8
    images = uint8.contiguous().permute(0, 3, 1, 2)
    if uint8.is_cpu:  # which alone has a kernel for bytes
        images = F.interpolate(images, tuple(size), mode="bicubic", antialias=True)
    else:
        images = pixels.resize(images.float(), size).round_().clamp_(0, 255).byte()
    return images.permute(0, 2, 3, 1)


def resize_mask(visible: Tensor, size: Size) -> Tensor:
    return F.interpolate(visible[None, None].byte(), tuple(size))[0, 0].bool()


def enlarge_with_detail(uint8: Tensor, photo: Tensor, share: Tensor) -> Tensor:
    """To the photo's size, with a (B, 1, h, w) share of the lightness that it gains on the way."""
    size, small = photo.shape[1:3], resize(photo, uint8.shape[1:3])
    contrast, own = (
        x[:, ::4, ::4].float().std((1, 2), keepdim=True, correction=0).mean(3)
        for x in (uint8, small)
    )
    added = photo[..., 1].float().sub_(resize(small, size)[..., 1])
    added = pixels.stretch(share * (contrast / (own + LEAST_CONTRAST))[:, None], size).mul_(
        added[:, None]
    )
    return torch.stack(
        [_bytes(added + channel[:, None]) for channel in resize(uint8, size).unbind(3)], 3
    )


def with_low_frequencies_of(small: Tensor, large: Tensor) -> Tensor:
    """The small picture's colours and strokes, under the detail that only the large one has."""
    missing = small.float() - resize(large, small.shape[1:3])
    pairs = zip(missing.unbind(3), large.unbind(3), strict=True)
    return torch.stack(
        [_bytes(_plane(gap, large.shape[1:3]).add_(fine[:, None])) for gap, fine in pairs], 3
    )
