"""Tall float32 matrix products at a CPU's full width.

torch gives products to MKL, which leaves half of an AMD core's AVX-512 unused. Convolutions go to
oneDNN, which uses all of it.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

WIDE_VECTORS = torch.backends.cpu.get_cpu_capability() == "AVX512"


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
