"""The convolutions that the networks are made of, and their faster equivalents."""

import copy
from typing import TypeGuard, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from styleops.constants import constant
from styleops.kernels import int8
from styleops.kernels.products import WIDE_VECTORS
from styleops.kernels.winograd import WinogradConv

Network = TypeVar("Network", bound=nn.Module)

# Below this many channels in and out, Winograd's transforms cost more than they save.
WINOGRAD_CHANNELS = 180 if WIDE_VECTORS else 72


def bordered(maps: Tensor, mode: str) -> Tensor:
    """Padded by one pixel, in the layout that they have."""
    if maps.is_cuda and not maps.is_contiguous():
        return bordered_channels_last(maps, mode)
    return F.pad(maps, (1, 1, 1, 1), mode)


def bordered_channels_last(maps: Tensor, mode: str) -> Tensor:
    """CUDA's 2-D padding gives planes, which each layer would have to transpose twice."""
    volumes = maps.permute(0, 2, 3, 1)[:, None]
    return F.pad(volumes, (0, 0, 1, 1, 1, 1), mode)[:, 0].permute(0, 3, 1, 2)


def convolve(maps: Tensor, weight: Tensor, bias: Tensor | None, stride: int = 1) -> Tensor:
    """Without padding. On CUDA, `F.conv2d` would round float32 to the ten bits of TF32."""
    if not (maps.is_cuda and maps.dtype == torch.float32) or torch.is_grad_enabled():
        return F.conv2d(maps, weight, bias, stride)
    result = torch.cudnn_convolution(
        maps,
        weight,
        padding=(0, 0),
        stride=(stride, stride),
        dilation=(1, 1),
        groups=1,
        benchmark=False,
        deterministic=False,
        allow_tf32=False,
    )
    return result if bias is None else result.add_(bias[:, None, None])


class Conv(nn.Conv2d):
    """3 x 3 with reflection padding: zero padding would draw a frame."""

    border = "reflect"
    bears_int8 = False  # its input is not negative, and later layers average its errors
    in_int8 = False

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 3, bias=bias)

    def forward(self, maps: Tensor) -> Tensor:
        return self._convolve(maps, self.weight, self.bias, self.border)

    def _convolve(self, maps: Tensor, weight: Tensor, bias: Tensor | None, border: str) -> Tensor:
        if self.in_int8 and bias is not None:
            return int8.convolve(maps, weight, bias, border)
        return convolve(bordered(maps, border), weight, bias)


class Patches(nn.Conv2d):
    """Shrinks by an even `stride`, reading overlapping patches."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__(inputs, outputs, 2 * stride, stride)

    def forward(self, pixels: Tensor) -> Tensor:
        stride = self.stride[0]
        return convolve(
            F.pad(pixels, (stride // 2,) * 4, "reflect"), self.weight, self.bias, stride
        )


class UpConv(Conv):
    """Nearest upsampling by 2, then a 3 x 3 convolution."""

    folded = False

    def forward(self, maps: Tensor) -> Tensor:
        if not self.folded:
            return super().forward(F.interpolate(maps, scale_factor=2))
        # Each of the four output phases sees only 2 x 2 distinct inputs: 4/9 of the work.
        taps = constant((((1, 0, 0), (0, 1, 1)), ((1, 1, 0), (0, 0, 1))), self.weight)
        weight = torch.einsum("pai,kcij,qbj->pqkcab", taps, self.weight, taps).flatten(0, 2)
        bias = None if self.bias is None else self.bias.repeat(4)
        phases = self._convolve(maps, weight, bias, "replicate")
        batch, _, height, width = maps.shape
        phases = phases.permute(0, 2, 3, 1).unflatten(3, (2, 2, -1))
        result = phases.new_empty(batch, height, 2, width, 2, self.out_channels)
        for down in (0, 1):
            for across in (0, 1):
                phase = phases[:, down : down + height, across : across + width, down, across]
                result[:, :, down, :, across] = phase
        return result.view(batch, 2 * height, 2 * width, -1).permute(0, 3, 1, 2)


def fold_upsampling(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, UpConv):
            layer.folded = True


def optimize_for_inference(
    network: Network, device: torch.device, dtype: torch.dtype = torch.float32
) -> Network:
    """A frozen copy that computes the same function faster. With int8, the rest is float32."""
    floats = dtype if dtype.is_floating_point else torch.float32
    network = copy.deepcopy(network).requires_grad_(False).eval()
    network.to(device, floats).to(memory_format=torch.channels_last)
    fold_upsampling(network)
    on_cpu_in_float32 = device.type == "cpu" and floats == torch.float32
    for name, layer in list(network.named_modules()):
        if isinstance(layer, Conv) and layer.bears_int8 and dtype == torch.int8:
            layer.in_int8 = True
        elif on_cpu_in_float32 and _suits_winograd(layer):
            network.set_submodule(name, WinogradConv(layer))
    return network


def _suits_winograd(layer: nn.Module) -> TypeGuard[Conv]:
    return type(layer) is Conv and layer.weight.shape[:2].numel() >= WINOGRAD_CHANNELS**2
