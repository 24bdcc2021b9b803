"""Padding as CUDA needs it."""

import torch.nn.functional as F
from torch import Tensor

from styleops.networks import layers


def pad_channels_last(maps: Tensor, width: int, mode: str) -> Tensor:
    """CUDA's 2-D padding gives planes, which each layer would have to transpose twice."""
    if maps.is_contiguous() or not width:
        return layers.pad(maps, width, mode)
    volumes = maps.permute(0, 2, 3, 1)[:, None]
    return F.pad(volumes, (0, 0, *(width,) * 4), mode)[:, 0].permute(0, 3, 1, 2)
