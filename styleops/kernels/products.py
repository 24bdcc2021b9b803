"""Tall float32 matrix products at a CPU's full width.

torch gives products to MKL, which leaves half of an AMD core's AVX-512 unused. Convolutions go to
oneDNN, which uses all of it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

WIDE_VECTORS = torch.backends.cpu.get_cpu_capability() == "AVX512"


def pointwise(maps: Tensor, matrix: Tensor, offset: Tensor | None = None) -> Tensor:
    """A (K, C) `matrix` times every position of channels-last (B, C, H, W) maps."""
    # Dilating a 1 x 1 kernel changes nothing, but on one thread torch would otherwise choose MKL.
    return F.conv2d(maps, matrix[..., None, None], offset, dilation=2)


def by_convolution(rows: Tensor, matrix: Tensor) -> Tensor:
    """(N, C) `rows` times the transpose of a (K, C) `matrix`."""
    return pointwise(rows[None, :, None].permute(0, 3, 1, 2), matrix)[0, :, :, 0].T
