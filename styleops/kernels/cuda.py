"""Padding and convolution as CUDA needs them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops import layers


def pad_channels_last(maps: Tensor, width: int, mode: str) -> Tensor:
    """CUDA's 2-D padding gives planes, which each layer would have to transpose twice."""
    if maps.is_contiguous() or not width:
        return layers.pad(maps, width, mode)
    volumes = maps.permute(0, 2, 3, 1)[:, None]
    return F.pad(volumes, (0, 0, *(width,) * 4), mode)[:, 0].permute(0, 3, 1, 2)


def convolve_without_tf32(
    maps: Tensor, weight: Tensor, bias: Tensor | None, stride: tuple[int, int] = (1, 1)
) -> Tensor:
    """`F.conv2d` would round float32 to ten bits, and its switch is global to the process."""
    on_cudnn = maps.is_cuda and not torch.version.hip  # ROCm is also called "cuda"
    if not on_cudnn or maps.dtype != torch.float32 or torch.is_grad_enabled():
        return F.conv2d(maps, weight, bias, stride)
    result = torch.cudnn_convolution(
        maps,
        weight,
        padding=(0, 0),
        stride=stride,
        dilation=(1, 1),
        groups=1,
        benchmark=False,
        deterministic=False,
        allow_tf32=False,
    )
    return result if bias is None else result.add_(bias[:, None, None])
