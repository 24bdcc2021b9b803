"""A photo rebuilt from a painting's patches, coarse to fine. Rendering and training share this."""

from torch import Tensor

from styleops.networks.guide import Collage, Guide
from styleops.networks.standalone import STRIDE
from styleops.painting.brush import Brush
from styleops.painting.look import LOOK
from styleops.painting.matching import Source, rebuild
from styleops.painting.palette import palette_shift
from styleops.painting.subject import Subject
from styleops.pixels import affine, halve, resize, stretch

# So that each level is exactly half of the next.
ALIGNMENT = 8


def working_size(height: int, width: int, side: int) -> tuple[int, int]:
    """With about this short side, and a little stretched."""
    scale = min(side / min(height, width), (LOOK.max_working_pixels / (height * width)) ** 0.5)
    height, width = (ALIGNMENT * max(4, round(scale * n / ALIGNMENT)) for n in (height, width))
    return height, width


def build_collage(
    guide: Guide,
    palette: Tensor,
    coarse: Source,
    fine: Source,
    subject: Subject,
    visible: Tensor | None = None,
) -> Collage:
    """`coarse` has the patches of the painting at half its size, and `fine` those at the whole."""
    size, abstraction = guide.white.shape[2:], fine.brush.abstraction
    held = ((1 - abstraction) / (1 - LOOK.loosens_from)).clamp_max_(1)
    subject = subject._replace(main=subject.main * held)
    recoloured = affine(guide.colouring, guide.colour, guide.white.contiguous())
    half = halve(recoloured)
    shift = palette_shift(halve(half), palette, LOOK.palette, visible)
    half = (half + stretch(shift, half.shape[2:])).clamp_(0, 1)
    quarter = halve(half)
    detail = half - resize(quarter, half.shape[2:])
    shapes = rebuild(quarter, coarse, visible) + LOOK.detail * detail
    share = (LOOK.coarse_share * abstraction).clamp_max(1) * subject.unprotected(half.shape[2:])
    pixels = rebuild(half.lerp(shapes, share), fine, visible)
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
