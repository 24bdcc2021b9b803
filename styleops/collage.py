"""A photo rebuilt from a painting's patches, coarse to fine. Rendering and training share this."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops import cascade, flow, palette, patches
from styleops.colour import affine, blurred, lightness, whitened
from styleops.statistics import Components

# The strength of the seeded strokes that steer the search, as a share of the palette's contrast.
STROKE_STRENGTH = 0.06
# The share of the photo's own detail that is added to each level before the next search.
DETAIL = 0.6
# Where the last marks show in full, this share of the fine detail makes way for them.
REPLACED = 0.5


class Level(NamedTuple):
    """A photo in the style's colours at one size. None of this depends on the betas."""

    photo: Tensor
    strokes: Tensor
    detail: Tensor  # what the photo has gained over the level before
    visible: Tensor | None


def levels(
    photo: Tensor, visible: Tensor | None, colours: Tensor, turn: Tensor, count: int, seed: int
) -> list[Level]:
    """From the photo at half the collage's size, and a (3, N) palette. The smallest comes first."""
    own, spread = (Components.of(x[None]) for x in (palette.colour_sample(photo, visible), colours))
    tinted = affine(spread.matrix(spread.scales) @ turn, spread.mean, whitened(photo, own))
    table = palette.transport(palette.colour_sample(tinted, visible), colours)
    tinted = (tinted + palette.looked_up(table, tinted)).clamp_(0, 1)
    strength = STROKE_STRENGTH * lightness(colours[None, ..., None]).std()
    made: list[Level] = []
    for level in reversed(range(count)):
        size = tuple(-(-n >> level) for n in photo.shape[2:])
        small = cascade.resized(tinted, size)
        strokes = cascade.strokes(flow.directions(small), seed, channels=1)
        detail = small - cascade.resized(made[-1].photo, size) if made else 0 * small
        strokes = strength * F.interpolate(strokes, size, mode="bilinear")
        made.append(Level(small, strokes, detail, visible))
    return made


def built(
    photo: Sequence[Level], sources: Sequence[patches.Source], subject: Tensor, abstraction: float
) -> Tensor:
    """(1, 3, H, W) pixels, twice the size of the last level. Each level has its source."""
    picture = photo[0].photo
    for index, (coarse, fine) in enumerate(pairwise(photo)):
        height, width = size = fine.photo.shape[2:]
        rebuilt = patches.rebuilt(picture + coarse.strokes, sources[index], coarse.visible)
        rebuilt = rebuilt[..., :height, :width]
        # The larger a level's shapes are, the later they come in.
        share = min(1, 4 * abstraction / (1 + len(photo) - index))
        freedom = cascade.freedom(share, F.interpolate(subject, size, mode="bilinear"))
        kept = fine.photo + F.interpolate(picture - coarse.photo, size, mode="bilinear")
        picture = torch.lerp(kept, rebuilt.contiguous() + DETAIL * fine.detail, freedom)
    return patches.rebuilt(picture + photo[-1].strokes, sources[-1], photo[-1].visible)


def retouched(
    picture: Tensor, source: patches.Source, subject: Tensor, abstraction: float, gain: float
) -> Tensor:
    """With the finest marks of the patches that it now resembles. Its sides are multiples of 4."""
    marks = patches.rebuilt(F.avg_pool2d(picture, 2), source._replace(colouring=None))
    marks = (
        marks.mul_(gain).sub_(picture, alpha=REPLACED).contiguous(memory_format=torch.channels_last)
    )
    freedom = cascade.freedom(min(1, 3 * abstraction), subject)
    freedom = F.interpolate(freedom, picture.shape[2:], mode="bilinear")
    freedom = torch.stack([freedom[:, 0]] * 3, 3).permute(0, 3, 1, 2)  # interleaved, as they are
    return picture.addcmul(freedom, marks - blurred(marks))
