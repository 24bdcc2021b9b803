"""`quality: best`: optimising a picture's pixels against the style loss (Gatys et al., 2016)."""

import math
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from stylegrid.config.axes import Point
from stylegrid.models import networks
from stylegrid.render import scaling
from stylegrid.render.painter import Painter, mixed_palette, narrow_vgg
from stylegrid.render.styles import Style
from stylegrid.render.tiles import LEAST_SIDE, padded
from styleops import cascade as levels
from styleops import cwft, losses
from styleops.colour import affine
from styleops.statistics import Components
from styleops.terms import keeping_contrast

STYLE_LAYERS = {
    "pixels": 0.4,
    "relu1_1": 0.7,
    "relu1_2": 0.7,
    "relu2_2": 1.2,
    "relu3_3": 1.5,
    "relu4_2": 1,
}
# The betas act where the papers' transform does. The other layers keep the picture painted.
BAND_LAYERS = ("relu2_2", "relu3_3")
# More weight on deep features stipples faces and edges. The photo's structure is held in pixels.
CONTENT_LAYER, CONTENT_WEIGHT = "relu4_2", 0.14
STRUCTURE_SIDES, STRUCTURE_WEIGHT = (96, 192), 0.2
# The weight of staying near the starting picture, on the subject and over large areas.
SUBJECT_WEIGHT, LAYOUT_WEIGHT = 1.6, 0.2
# Steps at half the working size, at the working size, and at one larger level.
STEPS = (48, 60, 20)
# The gradient takes nearly 3 kB a pixel.
MAX_PIXELS = 1_000_000
LEARNING_RATE, PYRAMID_LEVELS = 0.06, 4


def refined(painter: Painter, picture: Tensor, styles: Sequence[Style], point: Point) -> Tensor:
    """(1, 3, h, w) pixels at the working size."""
    side, done = painter.working_side, painter.renderer.on_progress
    if side >= 4 * LEAST_SIDE:
        start = levels.resized(picture, painter.size(side // 2))
        half = _optimised(painter, start, styles, point, STEPS[0], lambda share: done(0.2 * share))
        picture = picture + levels.resized(half - start, picture.shape[2:])
    return _optimised(painter, picture, styles, point, STEPS[1], lambda s: done(0.2 + 0.79 * s))


def sharpened(painter: Painter, uint8: Tensor, styles: Sequence[Style], point: Point) -> Tensor:
    """The level above the working size. Only its own detail changes, as much of it as fits."""
    side = int(min(uint8.shape[1:3]) * min(1, MAX_PIXELS / uint8[..., 0].numel()) ** 0.5)
    if side <= painter.working_side:
        return uint8
    picture = networks.to_pixels(scaling.resized(uint8, painter.size(side)))
    done = painter.renderer.on_progress
    fine = _optimised(painter, picture, styles, point, STEPS[2], lambda share: done(0.99))
    smaller = scaling.resized(uint8, painter.size(painter.working_side))
    fine = scaling.with_low_frequencies_of(smaller, networks.to_uint8(fine))
    return fine if fine.shape == uint8.shape else scaling.with_low_frequencies_of(fine, uint8)


def _samples(pixels: Tensor, visible: Tensor | None, shift: int = 0) -> dict[str, Tensor]:
    """`shift` moves the grid of the VGG's pooling, which would otherwise show in the picture."""
    down, across = shift % 4, shift // 4 % 4
    if min(pixels.shape[2:]) < LEAST_SIDE:
        pixels, visible = padded(pixels.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), None
    pixels = F.pad(pixels, (across, 0, down, 0), "reflect")[..., : -down or None, : -across or None]
    taps = narrow_vgg(pixels.device).taps(pixels, STYLE_LAYERS.keys() - {"pixels"})
    samples = {}
    for name, maps in {"pixels": pixels, **{name: x.relu() for name, x in taps.items()}}.items():
        samples[name] = maps.flatten(2)
        if visible is not None:
            inside = F.interpolate(visible[None, None].byte(), maps.shape[2:]).flatten().bool()
            if inside.sum() >= 4:
                samples[name] = samples[name][..., inside.to(maps.device)]
    return samples


def _targets(
    painter: Painter, styles: Sequence[Style], point: Point, side: int
) -> dict[str, losses.Gaussian]:
    """At each layer, the mean and covariance that the transform would give."""
    point, device = painter.renderer.for_every_band(point), painter.device
    seen = [
        _samples(networks.to_pixels(uint8.to(device)), visible)
        for uint8, visible in (style.tensors(point.stroke, side) for style in styles)
    ]
    targets = {"pixels": losses.Gaussian(mixed_palette(styles, point)[None])}
    for name in STYLE_LAYERS.keys() - targets.keys():
        mean = root = torch.zeros((), device=device)
        for samples, (mix_of_mean, *mix) in zip(seen, point.mix, strict=True):
            style = Components.of(samples[name])
            members = torch.cat([cwft.membership(style, band) for band in painter.renderer.bands])
            beta = members.new_tensor(point.beta[1:] if name in BAND_LAYERS else [1] * len(mix))
            shares = (members * cwft.variance_shares(style)).sum(1)
            beta = beta.max() * keeping_contrast(beta, shares)
            root = root + cwft.colouring(style, (beta * beta.new_tensor(mix))[None] @ members)
            mean = mean + mix_of_mean * style.mean
        targets[name] = losses.Gaussian.of_moments(mean, root @ root.mT)
    return targets


def _optimised(
    painter: Painter,
    start: Tensor,
    styles: Sequence[Style],
    point: Point,
    steps: int,
    on_progress: Callable[[float], None],
) -> Tensor:
    size, side = start.shape[2:], min(start.shape[2:])
    targets, visible = _targets(painter, styles, point, side), painter.counted(size)
    pixels = painter.photo(side)
    photo = _samples(pixels, visible)
    # Each layer's distance counts as a share of the photo's.
    weights = {
        name: weight / (losses.wasserstein(losses.Gaussian(photo[name]), targets[name]) + 1e-3)
        for name, weight in STYLE_LAYERS.items()
    }
    content = photo[CONTENT_LAYER]
    del photo
    subject = F.interpolate(painter.subject(), size, mode="bilinear")
    # The change is made in the painting's whitened colours, so it brings in no others.
    colours = Components.of(mixed_palette(styles, point)[None])
    colouring, no_offset = colours.matrix(colours.scales), 0 * colours.mean
    pyramid = [
        start.new_zeros(1, 3, *(math.ceil(n / 2**level) for n in size), requires_grad=True)
        for level in range(PYRAMID_LEVELS)
    ]

    def change() -> Tensor:
        total = pyramid[-1]
        for finer in reversed(pyramid[:-1]):
            total = finer + F.interpolate(total, finer.shape[2:], mode="bilinear")
        return total

    optimiser = torch.optim.Adam(pyramid, betas=(0.8, 0.95))
    for step in range(steps):
        with torch.enable_grad():
            white = change()
            picture = start + affine(colouring, no_offset, white)
            clamped = picture.clamp(0, 1)
            seen = _samples(clamped, visible, shift=7 * step)
            style = sum(
                weight * losses.wasserstein(losses.Gaussian(seen[name]), targets[name])
                for name, weight in weights.items()
            )
            structure = sum(losses.structure(clamped, pixels, n) for n in STRUCTURE_SIDES)
            loss = (
                style / sum(STYLE_LAYERS.values())
                + CONTENT_WEIGHT * (1 - losses.correlation(seen[CONTENT_LAYER], content))
                + STRUCTURE_WEIGHT * structure
                + SUBJECT_WEIGHT * (subject * white.square()).mean()
                + LAYOUT_WEIGHT * F.adaptive_avg_pool2d(white, 12).square().mean()
                + (picture - clamped).abs().mean()
            )
            optimiser.zero_grad()
            loss.backward()
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 * (1 - step / steps))
        optimiser.step()
        on_progress((step + 1) / steps)
    return (start + affine(colouring, no_offset, change())).clamp_(0, 1)
