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
from stylegrid.render.batch import Batch, Photos
from stylegrid.render.devices import Rendered
from stylegrid.render.enlarging import enlarge
from stylegrid.render.refining import refine, refine_marks
from stylegrid.render.renderer import Renderer
from styleops.painting.collage import build_collage, finish_colours
from styleops.pixels import resize, with_colours_of

PIXELS_AT_ONCE = 2**21
# Below this alpha, a stored picture tells too little of its painting.
LEAST_ALPHA = 0.1


def paint(batch: Batch, start: tuple[Tensor, Point] | None = None) -> Rendered:
    """The whole paintings, at the photos' size. `start` is a stored picture for one to follow."""
    renderer, photos, best = batch.renderer, batch.photos, batch.renderer.config.quality == "best"
    _, features, guide = next(
        renderer.transform(photos.content, batch.stats(), batch.points, len(batch.points))
    )
    if batch.points[0].abstraction:
        palette, sources = batch.palette(), batch.collage_sources()
        collage = build_collage(guide, palette, sources, photos.subject, photos.visible)
        picture = renderer.decode(features, guide._replace(collage=collage))
        picture = finish_colours(
            picture, guide, palette, batch.brush, photos.subject, photos.visible
        )
    else:
        picture = renderer.decode(features, guide)
    if start:
        picture = _follow(picture, photos, *start, renderer)
    if best:
        picture = refine(picture, batch)
    uint8, finite = enlarge(picture, batch)
    if best and uint8.shape[1] > photos.content.photo.shape[2]:
        uint8, finite = refine_marks(Rendered(uint8, finite), batch)
    return Rendered(scaling.resize(uint8, photos.size), finite)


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


def _follow(
    picture: Tensor, photos: Photos, stored: Tensor, point: Point, renderer: Renderer
) -> Tensor:
    """The painting that gives the stored picture, with any detail that this is too small for."""
    size = min(stored.shape[1:3], photos.size)
    ours = networks.to_uint8(resize(picture, size))
    faded = fade(scaling.resize(photos.uint8, size), ours, [point], renderer)
    missing = networks.to_pixels(scaling.resize(stored, size)) - networks.to_pixels(faded)
    size = max(size, picture.shape[2:])
    return resize(picture, size) + resize(missing, size) / max(LEAST_ALPHA, point.alpha)
