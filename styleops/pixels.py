"""Colour, blur and resizing. Pixels are (B, 3, H, W) sRGB from 0 to 1."""

from collections.abc import Sequence
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.linalg import Components, constant, mix_channels, upload

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
LUMA = (0.299, 0.587, 0.114)
# Added to the content's colour spread, so that a grey photo's JPEG noise does not turn to colour.
SPREAD_RIDGE = 0.015
RUN = 8
# A large image's statistics come from a square of this many pieces a side, each this wide.
PIECES, PIECE, SEAM = 7, 96, 12
LEVELS, LEAST_SPAN = 16, 0.05
# CUDA's antialiased resize holds its filter in shared memory, which ends at about 47 times.
MAX_SHRINK = 16


def _per_channel(values: tuple[float, ...], like: Tensor) -> Tensor:
    return constant(values, like).view(1, 3, 1, 1)


def neutral(like: Tensor) -> Tensor:
    """The (1, 3, 1, 1) grey that the encoder sees as zero."""
    return _per_channel(IMAGENET_MEAN, like)


def _in_runs(pixels: Tensor) -> Tensor | None:
    """Interleaved pixels as (B, N, 3 * RUN) rows, since three values are too few to vectorise."""
    interleaved = pixels.permute(0, 2, 3, 1)
    if pixels.is_contiguous() or not interleaved.is_contiguous() or pixels.shape[3] % RUN:
        return None
    return interleaved.view(len(pixels), -1, 3 * RUN)


def _from_runs(runs: Tensor, like: Tensor) -> Tensor:
    return runs.view(len(runs), *like.shape[2:], 3).permute(0, 3, 1, 2)


def normalised(pixels: Tensor) -> Tensor:
    if (runs := _in_runs(pixels)) is None:
        return (pixels - neutral(pixels)) / _per_channel(IMAGENET_DEVIATION, pixels)
    mean, deviation = (constant(RUN * x, pixels) for x in (IMAGENET_MEAN, IMAGENET_DEVIATION))
    return _from_runs((runs - mean).div_(deviation), pixels)


def blurred(pixels: Tensor) -> Tensor:
    """Without detail finer than 4 pixels. Both sides must be multiples of 4."""
    if (runs := _in_runs(pixels)) is None:
        return F.interpolate(F.avg_pool2d(pixels, 4), scale_factor=4, mode="bilinear")
    # One axis at a time, so that the larger half of the work is on whole rows.
    batch, _, height, width = pixels.shape
    rows = runs.view(batch, height // 4, 4, width, 3).mean(2).permute(0, 3, 1, 2)
    rows = F.interpolate(F.avg_pool2d(rows, (1, 4)), scale_factor=(1, 4), mode="bilinear")
    rows = rows.permute(0, 2, 3, 1).reshape(batch, height // 4, 1, -1).permute(0, 3, 1, 2)
    whole = F.interpolate(rows, scale_factor=(4, 1), mode="bilinear")
    return _from_runs(whole.permute(0, 2, 3, 1).contiguous(), pixels)


def resize(pixels: Tensor, size: Sequence[int]) -> Tensor:
    if pixels.shape[2:] == tuple(size):
        return pixels
    steps = [-(-old // (MAX_SHRINK * new)) for old, new in zip(pixels.shape[2:], size, strict=True)]
    if max(steps) > 1:
        pixels = F.avg_pool2d(pixels, steps, ceil_mode=True)
    shrinks = size[0] < pixels.shape[2] or size[1] < pixels.shape[3]
    # Three interleaved channels are too few to vectorise.
    return F.interpolate(pixels.contiguous(), tuple(size), mode="bicubic", antialias=shrinks)


def halve(pixels: Tensor) -> Tensor:
    """Of even sides. On planes, `avg_pool2d` takes several times as long."""
    rows = pixels[..., ::2, :] + pixels[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)


def stretch(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Smooth maps at another size."""
    return F.interpolate(maps, tuple(size), mode="bilinear")


def sample(maps: Tensor, count: int, visible: Tensor | None = None) -> Tensor:
    """(B, C, count) values of (B, C, H, W) maps, from within an (h, w) mask if it shows any."""
    places = spread_places(maps.shape[2:], count, maps.device, visible)
    if maps.is_contiguous():
        return maps.flatten(2).index_select(2, places)
    return maps.flatten(2).mT.index_select(1, places).mT  # several times as quick on channels last


def sample_windows(uint8: Tensor, side: int, count: int, visible: Tensor | None = None) -> Tensor:
    """(B, count, 3, side, side) bytes from all over (B, H, W, 3) bytes."""
    windows = uint8.unfold(1, side, 1).unfold(2, side, 1)
    places = spread_places(windows.shape[1:3], count, uint8.device, visible)
    return windows[:, places // windows.shape[2], places % windows.shape[2]]


def excerpt(
    uint8: Tensor, most: int, visible: Tensor | None = None
) -> tuple[Tensor, Tensor | None]:
    """(B, H, W, 3) bytes and their mask, or pieces of them if they exceed `most` pixels."""
    if uint8[0, ..., 0].numel() <= most or min(uint8.shape[1:3]) < PIECE:
        return uint8, visible

    def pieces(image: Tensor) -> Tensor:
        each = sample_windows(image, PIECE, PIECES**2, visible).unflatten(1, (PIECES, PIECES))
        return each.permute(0, 1, 4, 2, 5, 3).flatten(3, 4).flatten(1, 2)

    # The seams between them would count as edges.
    inner = (torch.arange(PIECES * PIECE, device=uint8.device) + SEAM) % PIECE >= 2 * SEAM
    counted = inner[:, None] & inner
    if visible is not None:
        whole = F.interpolate(visible[None, None].byte(), uint8.shape[1:3]).permute(0, 2, 3, 1)
        counted &= pieces(whole)[0, ..., 0].bool()
    return pieces(uint8), counted


def spread_places(
    size: Sequence[int], count: int, device: torch.device, visible: Tensor | None = None
) -> Tensor:
    """Indices into a flattened map. Any run of them covers it evenly, at whatever size."""
    if visible is None:
        return _spread_places(*size, count, device)
    shown = F.interpolate(visible[None, None].float(), tuple(size)).flatten().double()
    totals = (shown + 1e-12).cumsum(0)
    shares = torch.arange(1, count + 1, device=device).double() * (5**0.5 - 1) / 2 % 1
    return torch.searchsorted(totals, shares * totals[-1])


@lru_cache(256)
@torch.inference_mode(False)
def _spread_places(height: int, width: int, count: int, device: torch.device) -> Tensor:
    shares = torch.quasirandom.SobolEngine(2).draw(count, dtype=torch.float64)
    return upload((shares[:, 0] * height).long() * width + (shares[:, 1] * width).long(), device)


def lightness(pixels: Tensor) -> Tensor:
    return (pixels * _per_channel(LUMA, pixels)).sum(1, keepdim=True)


def level_lightness(pixels: Tensor) -> Tensor:
    """The lightness with an even histogram, as grey pixels. Only strokes and shapes are left."""
    grey = lightness(pixels).flatten(1)
    steps = torch.linspace(0, 1, LEVELS + 1, device=pixels.device)
    # Kept apart, so that the noise of a flat area is not stretched without bound.
    knots = grey.detach()[:, ::13].quantile(steps, 1).T + LEAST_SPAN * (steps - 0.5)
    above = torch.searchsorted(knots.contiguous(), grey.detach()).clamp_(1, LEVELS)
    low, high = knots.gather(1, above - 1), knots.gather(1, above)
    even = (above - 1 + (grey - low) / (high - low)) / LEVELS
    return even.view(-1, 1, *pixels.shape[2:]).expand(-1, 3, -1, -1)


def affine(matrix: Tensor, offset: Tensor, pixels: Tensor) -> Tensor:
    """(B, 3, 3) `matrix` times each pixel, plus (B, 3) `offset`."""
    if (runs := _in_runs(pixels)) is None:
        return mix_channels(matrix, pixels, offset)
    with torch.autocast(pixels.device.type, enabled=False):
        count, identity = max(len(pixels), len(matrix)), torch.eye(RUN, device=pixels.device)
        blocks = torch.kron(identity[None], matrix.mT.contiguous()).expand(count, -1, -1)
        moved = torch.baddbmm(offset.repeat(1, RUN)[:, None], runs.expand(count, -1, -1), blocks)
    return _from_runs(moved, pixels)


def whiten(pixels: Tensor, own: Components) -> Tensor:
    """Equation 6 on the three channels of pixels."""
    whitening = own.matrix((own.scales.square() + SPREAD_RIDGE**2).rsqrt())
    return affine(whitening, -(whitening * own.mean[:, None]).sum(2), pixels)


def uncoloured(colouring: Tensor, colour: Tensor, pixels: Tensor) -> Tensor:
    """The inverse of `affine`, but for the directions in which a palette has no spread."""
    with torch.autocast(pixels.device.type, enabled=False):
        ridge = (SPREAD_RIDGE / 3) ** 2 * torch.eye(3, device=pixels.device)
        inverse = torch.linalg.solve_ex(colouring.mT @ colouring + ridge, colouring.mT)[0]
    return affine(inverse, -(inverse * colour[:, None]).sum(2), pixels)


def shares_within(colours: Components, start: Tensor | float, stop: Tensor | float) -> Tensor:
    """How much of each of three colour components lies in a stretch of the cumulative variance.

    This gives a band of features its part of the colours. The leading bands get light and shade,
    as a rule, and the later ones the hues. `start` and `stop` are (B, 1) or numbers.
    """
    widths = colours.variance_shares
    before = widths.cumsum(1) - widths
    return ((stop - before) / widths).clamp(0, 1) - ((start - before) / widths).clamp(0, 1)


def with_colours_of(content: Tensor, picture: Tensor, amount: Tensor | float) -> Tensor:
    """Keep the picture's lightness and move its colour `amount` of the way to the content's."""
    difference = content - picture
    return picture + amount * (difference - lightness(difference))
