"""Pictures above abstraction 0 and at quality best, a batch at a time.

Every picture is painted at one *working size*, and then shrunk, or enlarged with finer marks. So it
is the same picture at any size. Nothing here reads a value back from the device.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from stylegrid.config.axes import Point
from stylegrid.models import networks
from stylegrid.render import scaling
from stylegrid.render.batch import Batch
from stylegrid.render.devices import Rendered
from stylegrid.render.enlarging import enlarge
from stylegrid.render.refining import refine, refine_marks, refined_size
from stylegrid.render.renderer import Renderer
from styleops.painting.collage import build_collage, finish_colours
from styleops.painting.look import LOOK
from styleops.pixels import resize, with_colours_of

PIXELS_AT_ONCE = 2**21
# Below this alpha, a stored picture tells too little of its painting.
LEAST_ALPHA = 0.1
# A larger stored picture gets its finest marks anew, so that it fits in memory as floats.
MAX_FOLLOWED_PIXELS = 2**23
# At this short side, a print is its stored picture.
FOLLOWED_SIDE = 96


def paint(batch: Batch, start: tuple[Tensor, Point] | None = None) -> Rendered:
    """The whole paintings, at the photos' size. `start` is a stored picture for one to follow."""
    photos = batch.photos
    picture = _draw(batch)
    if start:
        picture = _follow(picture, batch, *start)
    best = batch.renderer.config.quality == "best"
    least = refined_size(*photos.size) if best else (picture.shape[2], picture.shape[3])
    size = max(photos.size, least, key=min)
    if not best:
        uint8, finite = enlarge(picture, batch, size)
        if start:  # the finisher would move its shapes a little towards the photo's
            shapes = [max(1, n * FOLLOWED_SIDE // min(size)) for n in size]
            uint8 = scaling.with_low_frequencies_of(
                scaling.resize(networks.to_uint8(picture), shapes), uint8
            )
    else:
        # A stored picture that is followed may be larger.
        own = max(least, (picture.shape[2], picture.shape[3]), key=min)
        uint8, finite = refine(enlarge(picture, batch, own), batch)
        if min(size) > LOOK.best.enlarges_from * min(least):
            uint8 = uint8 if size == own else enlarge(networks.to_pixels(uint8), batch, size).uint8
            uint8, finite = refine_marks(Rendered(uint8, finite), batch)
    return Rendered(scaling.resize(uint8, photos.size), finite)


def _draw(batch: Batch) -> Tensor:
    """The model's pictures at the working size: over a collage, unless the abstraction is 0."""
    renderer, (_, visible, content, subject), points = batch.renderer, batch.photos, batch.points
    _, features, guide = next(renderer.transform(content, batch.stats(), points, len(points)))
    if not points[0].abstraction:
        return renderer.decode(features, guide)
    palette = batch.palette()
    collage = build_collage(guide, palette, *batch.collage_sources(), subject, visible)
    picture = renderer.decode(features, guide._replace(collage=collage))
    return finish_colours(picture, guide, palette, batch.brush, subject, visible)


def fade(photos: Tensor, paintings: Tensor, points: Sequence[Point], renderer: Renderer) -> Tensor:
    """The paintings laid over the photos by alpha, with the photos' colours by keep_colour."""
    if all(point == point.painting for point in points):
        return paintings
    alpha, amount = (
        renderer.column(x) for x in zip(*((p.alpha, p.keep_colour) for p in points), strict=True)
    )
    rows, strips = max(1, PIXELS_AT_ONCE // paintings.shape[2]), []
    for photo, painting in zip(photos.split(rows, 1), paintings.split(rows, 1), strict=True):
        mixed = (painting * alpha).addcmul_(photo.float(), 1 - alpha)
        if any(point.keep_colour for point in points):
            own, painted = (image.permute(0, 3, 1, 2) for image in (photo.float(), mixed))
            mixed = with_colours_of(own, painted, amount).permute(0, 2, 3, 1).clamp_(0, 255)
        strips.append(mixed.round_().to(torch.uint8))
    return torch.cat(strips, 1)


def _follow(picture: Tensor, batch: Batch, stored: Tensor, point: Point) -> Tensor:
    """The painting that gives the stored picture, with any detail that this is too small for."""
    photos, renderer = batch.photos, batch.renderer
    height, width = min(stored.shape[1:3], photos.size)
    scale = min(1, (MAX_FOLLOWED_PIXELS / (height * width)) ** 0.5)
    size = (round(scale * height), round(scale * width))
    ours = networks.to_uint8(resize(picture, size))
    faded = fade(scaling.resize(photos.uint8, size), ours, [point], renderer)
    missing = networks.to_pixels(scaling.resize(stored, size)) - networks.to_pixels(faded)
    size = max(size, (picture.shape[2], picture.shape[3]))
    return resize(picture, size) + resize(missing, size) / max(LEAST_ALPHA, point.alpha)
