"""`quality: best`: optimising a picture's pixels against the style loss (Gatys et al., 2016)."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from stylegrid.config.axes import Point
from stylegrid.models import networks
from stylegrid.render import scaling
from stylegrid.render.painter import Painter, mixed_palette
from stylegrid.render.style_loss import StyleLoss, Weights
from stylegrid.render.styles import Style
from stylegrid.render.tiles import LEAST_SIDE
from styleops import cascade, losses
from styleops.colour import affine
from styleops.statistics import Components


class Recipe(NamedTuple):
    steps: tuple[int, int, int]  # at half the working size, at that size, and at one level above
    learning_rate: float
    vgg: Weights
    grey_steps: int  # after each step in colour, on the levelled lightness
    structure: float  # holds the photo's edges
    structure_sides: tuple[int, int]
    faces: float  # holds the subject's finest edges
    layout: float  # holds the starting picture over large areas
    loosens_from: float  # above this abstraction, the photo counts for less
    max_pixels: int  # of the last level, whose gradient takes over 3 kB a pixel


# A root's pictures must come out as they did, so each kind of model keeps its recipe.
OVER_A_CASCADE = Recipe(
    steps=(48, 60, 20),
    learning_rate=0.06,
    vgg=Weights(style=(0.7, 0.7, 1.2, 1.5, 1), content=0.14),
    grey_steps=0,
    structure=0.2,
    structure_sides=(96, 192),
    faces=0,
    layout=0.2,
    loosens_from=1,
    max_pixels=1_000_000,
)
OVER_A_COLLAGE = Recipe(
    steps=(9, 64, 16),
    learning_rate=0.04,
    vgg=Weights(style=(1, 1, 1.6, 1.5, 0.5), content=0.2, transform=0.3, half=1),
    grey_steps=2,
    structure=0.17,
    structure_sides=(128, 256),
    faces=0.4,
    layout=0.6,
    loosens_from=0.3,
    max_pixels=800_000,
)
# The weight of staying near the starting picture on the subject.
SUBJECT_WEIGHT = 1.6
PYRAMID_LEVELS = 4
# This much more abstraction halves the photo's weight.
HALVING_ABSTRACTION = 0.25


def _recipe(painter: Painter, point: Point) -> Recipe:
    """Held as firmly at every abstraction, the photo would undo the picture's large shapes."""
    recipe = OVER_A_COLLAGE if painter.renderer.card.collage else OVER_A_CASCADE
    hold = 0.5 ** (max(0, point.abstraction - recipe.loosens_from) / HALVING_ABSTRACTION)
    vgg = recipe.vgg._replace(content=hold * recipe.vgg.content)
    return recipe._replace(vgg=vgg, structure=hold * recipe.structure)


def refined(painter: Painter, picture: Tensor, styles: Sequence[Style], point: Point) -> Tensor:
    """(1, 3, h, w) pixels at the working size."""
    side, done = painter.working_side, painter.renderer.on_progress
    steps = _recipe(painter, point).steps
    picture, first = picture.contiguous(), steps[0] / (steps[0] + 4 * steps[1])
    if side >= 4 * LEAST_SIDE:
        start = cascade.resized(picture, painter.size(side // 2))
        half = _optimised(painter, start, styles, point, 0, lambda share: done(first * share))
        picture = picture + cascade.resized(half - start, picture.shape[2:])
    return _optimised(
        painter, picture, styles, point, 1, lambda share: done(first + (0.99 - first) * share)
    )


def sharpened(painter: Painter, uint8: Tensor, styles: Sequence[Style], point: Point) -> Tensor:
    """The level above the working size. Only its own detail changes, as much of it as fits."""
    share = min(1, _recipe(painter, point).max_pixels / uint8[..., 0].numel())
    side = int(min(uint8.shape[1:3]) * share**0.5)
    if side <= painter.working_side:
        return uint8
    picture = networks.to_pixels(scaling.resized(uint8, painter.size(side)))
    done = painter.renderer.on_progress
    fine = _optimised(painter, picture, styles, point, 2, lambda share: done(0.99))
    smaller = scaling.resized(uint8, painter.size(painter.working_side))
    fine = scaling.with_low_frequencies_of(smaller, networks.to_uint8(fine))
    return fine if fine.shape == uint8.shape else scaling.with_low_frequencies_of(fine, uint8)


def _optimised(
    painter: Painter,
    start: Tensor,
    styles: Sequence[Style],
    point: Point,
    level: int,
    on_progress: Callable[[float], None],
) -> Tensor:
    recipe, size, side = _recipe(painter, point), start.shape[2:], min(start.shape[2:])
    steps, photo = recipe.steps[level], painter.photo(side)
    weights = recipe.vgg if level == 1 and side >= 2 * LEAST_SIDE else recipe.vgg._replace(half=0)
    in_colour = StyleLoss(painter, photo, styles, point, weights, in_grey=False)
    in_turn = [in_colour]
    if recipe.grey_steps:
        in_turn += [StyleLoss(painter, photo, styles, point, weights, True)] * recipe.grey_steps
    subject = F.interpolate(painter.subject(), size, mode="bilinear")
    # The change is made in the painting's whitened colours, so it brings in no others.
    colours = Components.of(mixed_palette(styles, point)[None])
    colouring, no_offset = colours.matrix(colours.scales), 0 * colours.mean
    pyramid = [
        start.new_zeros(1, 3, *(math.ceil(n / 2**depth) for n in size), requires_grad=True)
        for depth in range(PYRAMID_LEVELS)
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
            loss = (
                in_turn[step % len(in_turn)](clamped, shift=7 * step)
                + recipe.structure
                * sum(losses.structure(clamped, photo, n) for n in recipe.structure_sides)
                + recipe.faces * losses.structure(clamped, photo, side, subject.square())
                + SUBJECT_WEIGHT * (subject * white.square()).mean()
                + recipe.layout * F.adaptive_avg_pool2d(white, 12).square().mean()
                + (picture - clamped).abs().mean()
            )
            optimiser.zero_grad()
            loss.backward()
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * min(1, 2 * (1 - step / steps))
        optimiser.step()
        on_progress((step + 1) / steps)
    return (start + affine(colouring, no_offset, change())).clamp_(0, 1)
