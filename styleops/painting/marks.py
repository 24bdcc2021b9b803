"""Redrawing a picture's finest scale with the painting's own marks."""

import math
from collections.abc import Sequence

from torch import Tensor

from styleops.painting.look import LOOK, Search
from styleops.painting.matching import Source, rebuild
from styleops.pixels import halve, stretch


def search_for(side: int) -> Search:
    return next(search for least, search in reversed(LOOK.marks) if side >= least)


def redraw(
    pixels: Tensor, source: Source, side: int, whole: Tensor, corner: Sequence[int]
) -> Tensor:
    """The change to a tile of a picture with this short side. `rebuild` explains the last two."""
    half, (least, growth) = halve(pixels), LOOK.redrawing
    marks = rebuild(half, source, whole=whole, corner=[n // 2 for n in corner])
    kept = 1 - min(1, least + growth * max(0, math.log2(side / LOOK.working_side)))
    return marks.sub(pixels).add_(stretch(half - halve(marks), pixels.shape[2:]), alpha=kept)
