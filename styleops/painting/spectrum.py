"""Giving a picture's finest scales the energy that the painting has in each direction."""

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.painting.look import LOOK
from styleops.pixels import level_lightness, lightness, sample_windows


def power(uint8: Tensor, visible: Tensor | None = None) -> Tensor:
    """The mean power spectrum of the lightness, whatever its tones. Takes (B, H, W, 3) bytes."""
    side = LOOK.spectrum.window
    pixels = sample_windows(uint8, side, LOOK.sampled // 2, visible).transpose(1, 2).flatten(3)
    windows = level_lightness(pixels)[:, 0].unflatten(2, (side, side))
    taper = torch.hann_window(side + 2, periodic=False, device=uint8.device)[1:-1]
    waves = torch.fft.rfft2((windows - windows.mean((2, 3), keepdim=True)) * taper.outer(taper))
    return waves.abs().square().mean(1) + 1e-6


def matching_kernel(own: Tensor, wanted: Tensor) -> Tensor:
    """(B, window - 1, window - 1): what a filter that takes one power to the other adds."""
    gains = (wanted / own).sqrt().clamp(*LOOK.spectrum.gains)
    kernel = torch.fft.fftshift(torch.fft.irfft2(gains - 1), (1, 2))[:, 1:, 1:]
    return kernel - kernel.mean((1, 2), keepdim=True)


def filter_lightness(pixels: Tensor, kernel: Tensor) -> Tensor:
    """(B, 1, H, W), by FFT, since a convolution of one channel is slow."""
    reach = kernel.shape[1] // 2
    grey = F.pad(lightness(pixels), (reach,) * 4, "replicate")[:, 0]
    # Other lengths may have large prime factors.
    size = [n + -n % 32 for n in grey.shape[1:]]
    product = torch.fft.rfft2(grey, size) * torch.fft.rfft2(kernel, size)
    return torch.fft.irfft2(product, size)[
        :, None, 2 * reach : grey.shape[1], 2 * reach : grey.shape[2]
    ]
