"""Redrawing a picture's finest scale with the painting's own marks."""

from collections.abc import Sequence

from torch import Tensor

from styleops.painting.look import LOOK
from styleops.painting.matching import Source, rebuild
from styleops.pixels import halve, stretch


def redraw(pixels: Tensor, source: Source, share: Tensor, corner: Sequence[int] = (0, 0)) -> Tensor:
    """Both sides are even. `corner` is the place of a tile within its picture."""
    half = halve(pixels)
    marks = rebuild(half, source, corner=[n // 2 for n in corner])
    lost = stretch(half - halve(marks), pixels.shape[2:])
    return (marks.add(lost, alpha=1 - LOOK.redrawing).sub_(pixels)).mul_(share).add_(pixels)
