"""A small network that gives a picture's finest scales the statistics of a painting's.

It sees and changes only the lightness. jobs/shipped/finisher.py trains it.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from styleops.networks.layers import Conv, DownConv, ToPixels, initialise

FINE, CHANNELS = 16, 48


class Features(NamedTuple):
    """At a half, a quarter and an eighth of the size."""

    fine: Tensor
    middle: Tensor
    coarse: Tensor


class Finisher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine, self.middle = DownConv(1, FINE, stride=2), DownConv(FINE, CHANNELS, stride=2)
        self.coarse, self.from_coarse = Conv(CHANNELS, CHANNELS), Conv(CHANNELS, CHANNELS)
        self.photo = DownConv(1, CHANNELS, stride=4)
        self.own, self.wanted = (Conv(CHANNELS, CHANNELS, size=1) for _ in range(2))
        self.subject = nn.Parameter(torch.zeros(1, CHANNELS, 1, 1))
        self.mix = ToPixels(CHANNELS, 2, FINE)
        self.paint = ToPixels(FINE, 2, 1)
        initialise(self)
        self.paint.weight.data *= 0.02

    def encode(self, grey: Tensor) -> Features:
        fine = self.fine(self._own_kind(grey)).contiguous(memory_format=torch.channels_last).relu_()
        middle = self.middle(fine).relu_()
        return Features(fine, middle, self.coarse(F.avg_pool2d(middle, 2)).relu_())

    def forward(
        self, seen: Features, middle: Tensor, coarse: Tensor, photo: Tensor, subject: Tensor
    ) -> Tensor:
        """The change that is to move the two deeper levels by `middle` and `coarse`.

        As in a gradient, each step back passes only through the units that were active.
        """
        coarse = self.from_coarse(coarse * seen.coarse.sign())
        middle = middle + F.interpolate(coarse, scale_factor=2, mode="bilinear")
        maps = (
            self.own(seen.middle).add_(self.wanted(middle)).add_(self.photo(self._own_kind(photo)))
        )
        maps = maps.addcmul_(subject.to(maps.dtype), self.subject).relu_()
        fine = self.mix(maps.addcmul(middle, seen.middle.sign()))
        return self.paint(fine * seen.fine.sign()).float()

    def _own_kind(self, grey: Tensor) -> Tensor:
        """With strides that mark one channel as last, so that convolutions answer in kind."""
        return grey.to(self.subject.dtype)[:, 0, ..., None].permute(0, 3, 1, 2)
