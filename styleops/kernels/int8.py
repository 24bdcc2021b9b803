"""Convolution of non-negative maps in 8-bit integers, by oneDNN.

Each channel of each picture sets its own range, so nothing is calibrated and nothing clips.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

MAP_LEVELS = 255
LEAST_STEP = 1e-12


def is_native() -> bool:
    return any(map(torch.cpu.get_capabilities().get, ("avx512_vnni", "avx_vnni")))


def convolve(maps: Tensor, weight: Tensor, bias: Tensor, border: str) -> Tensor:
    """Pads by one pixel. Floats go in and come out."""
    if len(maps) > 1:
        return torch.cat([convolve(one, weight, bias, border) for one in maps.split(1)])
    # One axis at a time is several times faster than both at once.
    steps = maps[0].permute(1, 2, 0).amax(0).amax(0) / MAP_LEVELS + LEAST_STEP
    uint8, weight = maps / steps[:, None, None], weight * steps[:, None, None]
    # Other CPUs add products in pairs, in 16 bits, which whole bytes would overflow.
    scales = weight.abs().amax((1, 2, 3)) / (127 if is_native() else 63) + LEAST_STEP
    integers = (weight / scales[:, None, None, None]).round_()
    # A flat area rounds the same way everywhere, which would tint it. The bias takes that back.
    wanted = _mean_output(uint8, weight)
    bias = bias + wanted - scales * _mean_output(uint8.round_(), integers)

    padded = F.pad(uint8.to(torch.uint8), (1, 1, 1, 1), border)
    geometry = ([1, 1], [0, 0], [1, 1], 1)  # stride, padding, dilation and groups
    packed = torch.ops.onednn.qconv_prepack(integers.to(torch.int8), scales, 1, 0, *geometry, None)
    zeros = torch.zeros(len(weight), dtype=torch.long)
    return torch.ops.onednn.qconv_pointwise(
        *(padded, 1, 0, packed, scales, zeros, bias, *geometry),
        *(1, 0, torch.float32, "none", [], ""),  # unscaled, and with no activation
    )


def _mean_output(maps: Tensor, weight: Tensor) -> Tensor:
    return weight.sum((2, 3)) @ maps[0].permute(1, 2, 0).mean(0).mean(0)
