"""Tall float32 matrix products at a CPU's full width.

torch gives products to MKL, which leaves half of an AMD core's AVX-512 unused. Convolutions go to
oneDNN, which uses all of it.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def convolve(
    maps: Tensor, kernel: Tensor, bias: Tensor | None, stride: Sequence[int] = (1, 1)
) -> Tensor:
    """Always by oneDNN. On one thread torch would choose slower code for some layers."""
    if maps.dtype != torch.float32 or not torch.backends.mkldnn.is_available():
        return F.conv2d(maps, kernel, bias, tuple(stride))
    return torch.mkldnn_convolution(maps, kernel, bias, (0, 0), stride, (1, 1), 1)


def pointwise(maps: Tensor, matrix: Tensor, offset: Tensor | None = None) -> Tensor:
    """A (K, C) `matrix` times every position of channels-last (B, C, H, W) maps."""
    return convolve(maps, matrix[..., None, None], offset)


def by_convolution(rows: Tensor, matrix: Tensor) -> Tensor:
    """(N, C) `rows` times the transpose of a (K, C) `matrix`."""
    return pointwise(rows[None, :, None].permute(0, 3, 1, 2), matrix)[0, :, :, 0].T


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
