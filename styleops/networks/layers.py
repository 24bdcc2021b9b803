"""The layers that the networks are made of."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor, nn


def pad(maps: Tensor, width: int, mode: str) -> Tensor:
    return F.pad(maps, (width,) * 4, mode) if width else maps


class Conv(nn.Conv2d):
    """A convolution with reflection padding, because zero padding would draw a frame."""

    border = "reflect"

    def __init__(
        self, inputs: int, outputs: int, size: int = 3, stride: int = 1, bias: bool = True
    ) -> None:
        super().__init__(inputs, outputs, size, stride, bias=bias)
        # Attributes, so that a device's own versions can be put in their place.
        self.pad: Callable[[Tensor, int, str], Tensor] = pad
        self.convolve: Callable[..., Tensor] = F.conv2d
        self.fixed_kernel: Tensor | None = None  # once the weights no longer change

    def kernel(self) -> Tensor:
        return self.weight

    def convolved(self, padded: Tensor, bias: Tensor | None) -> Tensor:
        kernel = self.kernel() if self.fixed_kernel is None else self.fixed_kernel
        return self.convolve(padded, kernel, bias, self.stride)

    def forward(self, maps: Tensor) -> Tensor:
        padded = self.pad(maps, (self.kernel_size[0] - self.stride[0]) // 2, self.border)
        return self.convolved(padded, self.bias)


class DownConv(Conv):
    """Shrinks by an even `stride`, reading overlapping patches."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__(inputs, outputs, 2 * stride, stride)


class UpConv(Conv):
    """Nearest upsampling by 2, then a 3 x 3 convolution."""

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(F.interpolate(maps, scale_factor=2))


class ToPixels(Conv):
    """A convolution to `scale` x `scale` pixels for each position."""

    border = "replicate"

    def __init__(self, inputs: int, scale: int, channels: int = 3) -> None:
        super().__init__(inputs, channels * scale**2, bias=False)
        self.scale = scale

    def kernel(self) -> Tensor:
        # Every pixel of a block gets the same sum of taps, so a flat input gives no checkerboard.
        weight = self.weight.unflatten(0, (-1, self.scale**2))
        means = weight.mean((3, 4), keepdim=True)
        return (weight - means + means.mean(1, keepdim=True)).transpose(0, 1).flatten(0, 1)

    def forward(self, maps: Tensor) -> Tensor:
        """Channels last. `pixel_shuffle` would take several times as long."""
        batch, _, height, width = maps.shape
        rows = super().forward(maps).permute(0, 2, 3, 1).unflatten(3, (self.scale, -1))
        pixels = rows.transpose(2, 3).reshape(batch, height * self.scale, width * self.scale, -1)
        return pixels.permute(0, 3, 1, 2)


class Residual(nn.Sequential):
    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps).add_(maps)


def initialise(network: nn.Module) -> None:
    """He's initialisation, with each residual branch weakened."""
    for layer in network.modules():
        if isinstance(layer, Conv):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    for block in network.modules():
        if isinstance(block, Residual):
            [layer for layer in block if isinstance(layer, Conv)][-1].weight.data *= 0.3
