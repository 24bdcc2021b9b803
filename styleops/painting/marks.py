"""Redrawing a picture's finest scale with the painting's own marks."""

import math
from collections.abc import Sequence

from torch import Tensor

from styleops.painting.look import LOOK, Search
from styleops.painting.matching import Source, rebuild
from styleops.pixels import halve, stretch


def search_for(side: int, draft: bool) -> Search | None:
    search = next((search for least, search in reversed(LOOK.marks) if side >= least), None)
    return search._replace(keys=LOOK.draft_keys) if search and draft else search


def redraw(
    pixels: Tensor, source: Source, side: int, whole: Tensor, corner: Sequence[int]
) -> Tensor:
    """The change to a tile of a picture with this short side. `rebuild` explains the last two."""
    half = halve(pixels)
    marks = rebuild(half, source, whole=whole, corner=[n // 2 for n in corner])
    kept = 1 - min(1, LOOK.redrawing * math.log2(side / LOOK.working_side))
    return marks.sub(pixels).add_(stretch(half - halve(marks), pixels.shape[2:]), alpha=kept)
