"""A photo rebuilt from a painting's patches, coarse to fine. Rendering and training share this."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from styleops.networks.guide import Collage, Guide
from styleops.networks.standalone import STRIDE
from styleops.painting.brush import Brush
from styleops.painting.look import LOOK
from styleops.painting.matching import Source, rebuild
from styleops.painting.palette import palette_shift
from styleops.painting.subject import Subject
from styleops.pixels import affine, halve, resize, stretch

LEVELS = len(LOOK.coarse_shares) + 1


def working_size(height: int, width: int, side: int = LOOK.working_side) -> tuple[int, int]:
    """A little stretched, so that each level is exactly half of the next."""
    scale = min(side / min(height, width), (LOOK.max_working_pixels / (height * width)) ** 0.5)
    unit = 2 << LEVELS
    height, width = (unit * max(2, round(scale * n / unit)) for n in (height, width))
    return height, width


def build_collage(
    guide: Guide,
    palette: Tensor,
    sources: Sequence[Source],
    subject: Subject,
    visible: Tensor | None = None,
) -> Collage:
    """Each source is for a level twice as large as the one before, and the last for the whole."""
    size, abstraction = guide.white.shape[2:], sources[0].brush.abstraction
    held = ((1 - abstraction) / (1 - LOOK.loosens_from)).clamp_max_(1)
    subject = subject._replace(main=subject.main * held)
    recoloured = affine(guide.colouring, guide.colour, guide.white.contiguous())
    levels = [halve(recoloured)]
    shift = palette_shift(halve(levels[0]), palette, LOOK.palette, visible)
    levels[0] = (levels[0] + stretch(shift, levels[0].shape[2:])).clamp_(0, 1)
    for _ in sources[1:]:
        levels.insert(0, halve(levels[0]))

    picture, shares = levels[0], LOOK.coarse_shares[len(LOOK.coarse_shares) + 1 - len(sources) :]
    for (coarse, fine), source, share in zip(pairwise(levels), sources, shares, strict=False):
        detail = fine - resize(coarse, fine.shape[2:])
        rebuilt = rebuild(picture, source, visible) + LOOK.detail * detail
        kept = fine + stretch(picture - coarse, fine.shape[2:])
        weight = (share * abstraction).clamp_max(1) * subject.unprotected(fine.shape[2:])
        picture = torch.lerp(kept, rebuilt, weight)
    pixels = rebuild(picture, sources[-1], visible)
    pixels = pixels.lerp(recoloured, LOOK.faces.plain * stretch(subject.face, size))
    protected = stretch(subject.main.maximum(subject.face), [n // STRIDE for n in size])
    return Collage(pixels, protected, abstraction)


def finish_colours(
    picture: Tensor,
    guide: Guide,
    palette: Tensor,
    brush: Brush,
    subject: Subject,
    visible: Tensor | None = None,
) -> Tensor:
    """Areas move towards the painting's colours, and faces towards the photo's likeness."""
    picture, white, size = picture.contiguous(), guide.white.contiguous(), picture.shape[2:]
    areas, face = halve(halve(picture)), stretch(subject.on_faces(LOOK.faces.likeness), size)
    if guide.unturned is not None:  # a variant's hues would spoil the skin
        back = affine(guide.unturned - guide.colouring, 0 * guide.colour, white)
        picture = picture + stretch(subject.face, size) * back
    shift = palette_shift(areas, palette, LOOK.palette, visible)
    shift *= (LOOK.palette.strength * brush.abstraction).clamp_max(1)
    picture = picture + stretch(shift * subject.unprotected(areas.shape[2:]), size)
    colouring = guide.colouring if guide.unturned is None else guide.unturned
    return picture.addcmul_(face, affine(colouring, guide.colour, white).sub_(picture))
