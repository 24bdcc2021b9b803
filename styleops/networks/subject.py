"""A small network that finds faces and the main subject. jobs/shipped/subject.py trains it."""

import torch
from torch import Tensor, nn

from styleops.networks.layers import Conv, DownConv, Residual, initialise
from styleops.pixels import normalised

# It finds faces from about 14 to 130 pixels high. Both sides must be multiples of ALIGNMENT.
ALIGNMENT, STRIDE = 32, 8


def _at_half_size(width: int, inner: int, *middle: nn.Module) -> Residual:
    return Residual(
        nn.ReLU(),
        DownConv(width, inner, stride=2),
        nn.ReLU(inplace=True),
        Conv(inner, inner),
        *middle,
        nn.ReLU(inplace=True),
        Conv(inner, width, size=1),
        nn.Upsample(scale_factor=2, mode="bilinear"),
    )


class SubjectFinder(nn.Sequential):
    """Pixels to (B, 2, H / 8, W / 8) logits: the subject's, then the faces'."""

    def __init__(self) -> None:
        super().__init__(
            DownConv(3, 16, stride=2),
            nn.ReLU(inplace=True),
            DownConv(16, 24, stride=2),
            nn.ReLU(inplace=True),
            DownConv(24, 48, stride=2),
            Residual(nn.ReLU(), Conv(48, 32), nn.ReLU(inplace=True), Conv(32, 48)),
            _at_half_size(48, 64, _at_half_size(64, 64)),
            nn.ReLU(inplace=True),
            Conv(48, 24),
            nn.ReLU(inplace=True),
            Conv(24, 2, size=1),
        )
        initialise(self)

    def forward(self, pixels: Tensor) -> Tensor:
        return super().forward(normalised(pixels).contiguous(memory_format=torch.channels_last))
