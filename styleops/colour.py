"""Colour at the level of pixels. Pixels are (B, 3, H, W) sRGB from 0 to 1."""

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.constants import constant
from styleops.statistics import Components, mix_channels

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
LUMA = (0.299, 0.587, 0.114)
# Added to the content's colour spread, so that a grey photo's JPEG noise does not turn to colour.
SPREAD_RIDGE = 0.015


def _per_channel(values: tuple[float, ...], like: Tensor) -> Tensor:
    return constant(values, like).view(1, 3, 1, 1)


def neutral(like: Tensor) -> Tensor:
    """The (1, 3, 1, 1) grey that the encoder sees as zero."""
    return _per_channel(IMAGENET_MEAN, like)


def normalised(pixels: Tensor) -> Tensor:
    return (pixels - neutral(pixels)) / _per_channel(IMAGENET_DEVIATION, pixels)


def blurred(pixels: Tensor) -> Tensor:
    """Without detail finer than 4 pixels. Both sides must be multiples of 4."""
    return F.interpolate(F.avg_pool2d(pixels, 4), scale_factor=4, mode="bilinear")


def recoloured(pixels: Tensor, own: Components, style: Components) -> Tensor:
    """Centred pixels with the style's colour covariance: equations 6 and 7 on three channels."""
    whitening = own.matrix((own.scales.square() + SPREAD_RIDGE**2).rsqrt())
    with torch.autocast(pixels.device.type, enabled=False):
        transfer = style.matrix(style.scales) @ whitening
    return mix_channels(transfer, pixels - own.mean[..., None, None])


def with_colours_of(content: Tensor, picture: Tensor, amount: Tensor) -> Tensor:
    """Keep the picture's lightness and move its colour `amount` of the way to the content's."""
    difference = content - picture
    lightness = (difference * _per_channel(LUMA, picture)).sum(1, keepdim=True)
    return picture + amount * (difference - lightness)
