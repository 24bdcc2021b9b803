"""3 x 3 convolution by Winograd's F(4 x 4, 3 x 3) (Lavin and Gray, 2016).

It needs a quarter of the multiplications, and all three steps are matrix products. With AVX2
that nearly halves the time of a wide float32 layer, at a relative error of about 3e-6.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

INPUT_TRANSFORM = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
KERNEL_TRANSFORM = (
    (1 / 4, 0, 0),
    (-1 / 6, -1 / 6, -1 / 6),
    (-1 / 6, 1 / 6, -1 / 6),
    (1 / 24, 1 / 12, 1 / 6),
    (1 / 24, -1 / 12, 1 / 6),
    (0, 0, 1),
)
OUTPUT_TRANSFORM = (
    (1, 1, 1, 1, 1, 0),
    (0, 1, -1, 2, -2, 0),
    (0, 1, 1, 4, 4, 0),
    (0, 1, -1, 8, -8, 1),
)
# The output transform gives this one of a block's 36 products to all 16 outputs, unscaled.
BIAS_SLOT = 7
# Few enough that the intermediate products stay in cache.
BLOCKS_AT_ONCE = 128
# Slots a power of two apart would compete for the same cache lines, and double the time.
SKEW = 16


def transformed(weight: Tensor) -> Tensor:
    """(K, C, 3, 3) to (36, C, K)."""
    transform = weight.new_tensor(KERNEL_TRANSFORM)
    taps = weight.permute(2, 3, 1, 0).reshape(9, -1)
    return (torch.kron(transform, transform) @ taps).view(36, weight.shape[1], -1)


def convolve(padded: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    """Convolve (B, C, H + 2, W + 2) maps to channels-last (B, K, H, W) ones."""
    height, width = padded.shape[2] - 2, padded.shape[3] - 2
    if height % 4 or width % 4:
        padded = F.pad(padded, (0, -width % 4, 0, -height % 4))
    batch, channels, outputs = len(padded), kernel.shape[1], kernel.shape[2]
    rows, columns = padded.shape[2] // 4, padded.shape[3] // 4
    into = padded.new_tensor(INPUT_TRANSFORM)
    back = padded.new_tensor(OUTPUT_TRANSFORM)
    back = torch.kron(back, back)

    strips = padded.permute(0, 2, 3, 1).flatten(2).unfold(1, 6, 4).mT
    result = padded.new_empty(batch, rows, 4, columns, 4, outputs)
    step = math.ceil(rows / math.ceil(rows * batch * columns / BLOCKS_AT_ONCE))
    blocks = batch * step * columns
    gathered, ready, products, done = (
        padded.new_empty(count, blocks * depth + SKEW)
        for count, depth in ((36, channels), (36, channels), (36, outputs), (16, outputs))
    )

    def slots(buffer: Tensor, *shape: int) -> Tensor:
        return buffer[:, :-SKEW].view(*shape, -1)

    for row in (*range(0, rows - step, step), rows - step):
        down = (into @ strips[:, row : row + step]).unflatten(3, (-1, channels))
        across = down.unfold(3, 6, 4).permute(5, 2, 0, 1, 3, 4)
        slots(gathered, 6, 6, batch, step, columns).copy_(across)
        torch.mm(into, gathered.view(6, -1), out=ready.view(6, -1))
        torch.bmm(slots(ready, 36, blocks), kernel, out=slots(products, 36, blocks))
        if bias is not None:
            slots(products, 36, blocks)[BIAS_SLOT] += bias
        torch.mm(back, products, out=done)
        result[:, row : row + step] = slots(done, 4, 4, batch, step, columns).permute(
            2, 3, 1, 4, 0, 5
        )
    return result.view(batch, rows * 4, columns * 4, -1)[:, :height, :width].permute(0, 3, 1, 2)


def _weight_gradient(padded: Tensor, gradient: Tensor) -> Tensor:
    """The three transforms transposed, with the products summed over the blocks."""

    def in_blocks(maps: Tensor, side: int, transform: Tensor) -> Tensor:
        maps = F.pad(maps, (0, -gradient.shape[3] % 4, 0, -gradient.shape[2] % 4))
        blocks = maps.unfold(2, side, 4).unfold(3, side, 4).permute(4, 5, 0, 2, 3, 1)
        products = torch.kron(transform, transform) @ blocks.reshape(side**2, -1)
        return products.view(36, -1, maps.shape[1])

    inputs = in_blocks(padded, 6, padded.new_tensor(INPUT_TRANSFORM))
    outputs = in_blocks(gradient, 4, padded.new_tensor(OUTPUT_TRANSFORM).T.contiguous())
    back = padded.new_tensor(KERNEL_TRANSFORM)
    taps = torch.kron(back, back).T @ outputs.mT.bmm(inputs).flatten(1)
    return taps.view(3, 3, gradient.shape[1], -1).permute(2, 3, 0, 1)


class WinogradConv(nn.Module):
    """A 3 x 3 convolution with reflection padding. If it is frozen, its kernels are kept."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight, conv.bias
        self._kernels: dict[bool, Tensor] = {}

    def kernel(self, adjoint: bool) -> Tensor:
        if self.weight.requires_grad or adjoint not in self._kernels:
            weight = self.weight.detach()
            # `convolve` leaves each block transposed.
            weight = weight.transpose(0, 1).flip(2, 3) if adjoint else weight
            self._kernels[adjoint] = transformed(weight.mT)
        return self._kernels[adjoint]

    def forward(self, maps: Tensor) -> Tensor:
        return _Convolve.apply(F.pad(maps, (1, 1, 1, 1), "reflect"), self.weight, self.bias, self)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, padded: Tensor, weight: Tensor, bias: Tensor | None, layer: WinogradConv
    ) -> Tensor:
        context.layer = layer
        context.save_for_backward(padded if weight.requires_grad else None)
        # Detached, because autograd forbids changing a custom function's view in place.
        return convolve(padded, layer.kernel(adjoint=False), bias).detach()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient = gradients[0].contiguous(memory_format=torch.channels_last)
        of_maps, of_weight, of_bias, _ = context.needs_input_grad
        return (
            convolve(F.pad(gradient, (2,) * 4), context.layer.kernel(True)) if of_maps else None,
            _weight_gradient(context.saved_tensors[0], gradient) if of_weight else None,
            gradient.sum((0, 2, 3)) if of_bias else None,
            None,
        )
