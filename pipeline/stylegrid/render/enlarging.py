"""From a painting at its working size to any larger one, with the painter's marks at each scale."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from stylegrid.models import networks
from stylegrid.render import scaling
from stylegrid.render.batch import Batch
from stylegrid.render.devices import Rendered
from stylegrid.render.tiles import ALIGNMENT, Tile, pad, tiles
from styleops.painting import finishing, marks
from styleops.painting.look import LOOK
from styleops.painting.patches import describe_sample
from styleops.pixels import lightness, stretch

# Tiles begin at multiples of this, so that they share one grid of patches, and overlap by as much.
GRID = math.lcm(ALIGNMENT, *(search.patch for _, search in LOOK.marks))


def enlarge(picture: Tensor, batch: Batch, size: tuple[int, int]) -> Rendered:
    """Bytes of this size, which may be the picture's own."""
    uint8, sizes, own = networks.to_uint8(picture), [size], picture.shape[2:]
    while min(sizes[0]) > LOOK.first_enlargement * min(own):
        sizes.insert(0, (math.ceil(sizes[0][0] / 2), math.ceil(sizes[0][1] / 2)))
    for size in sizes:
        photos = scaling.resize(batch.photos.uint8, size)
        uint8 = _add_marks(uint8, photos, batch, size == sizes[-1])
        if not batch.is_draft and min(size) >= LOOK.marks[0][0]:
            uint8 = _finish(uint8, photos, batch)
        uint8 = uint8[:, : size[0], : size[1]]
    return Rendered(uint8, picture.sum().isfinite())


def _painted_share(batch: Batch, side: int) -> Tensor:
    """A map of how much of the marks shows."""
    return batch.photos.subject.on_faces(LOOK.faces.marks, 1.0, side) * batch.brush.strength


def _add_marks(uint8: Tensor, photos: Tensor, batch: Batch, is_last: bool) -> Tensor:
    """At the photos' size, padded. The subject gains some detail, which any last marks cover."""
    subject, size = batch.photos.subject, photos.shape[1:3]
    detail, side = LOOK.subject_detail * subject.main * (1 - subject.face), min(size)
    if size != uint8.shape[1:3]:
        uint8 = scaling.enlarge_with_detail(uint8, photos, detail + subject.face)
    if not (search := marks.search_for(side, batch.is_draft)):
        return pad(uint8)
    uint8, source = pad(uint8), batch.source(side, search)
    whole, share = describe_sample(uint8, search, batch.photos.visible), _painted_share(batch, side)

    def redraw(pixels: Tensor, tile: Tile) -> Tensor:
        return marks.redraw(pixels, source, side, whole, (tile.rows.low, tile.columns.low))

    return _change(uint8, batch, share if is_last else share * (1 - detail), redraw)


def _finish(uint8: Tensor, photos: Tensor, batch: Batch) -> Tensor:
    finisher, side, photos = batch.renderer.finisher, min(photos.shape[1:3]), pad(photos)
    wanted = batch.texture(side)
    whole = finishing.look_at(finisher, uint8, batch.photos.visible, wanted)
    subject = stretch(batch.photos.subject.main, [n // ALIGNMENT for n in uint8.shape[1:3]])
    tone = finishing.Tone.of(lightness(batch.photos.content.photo), batch.photos.visible)

    def finish(pixels: Tensor, tile: Tile) -> Tensor:
        photo = tone.standardise(finishing.grey_of(tile.cut(photos)))
        return finishing.finish(
            finisher, tile.cut(uint8), whole, wanted, photo, tile.of_map(subject)
        )

    return _change(uint8, batch, _painted_share(batch, side), finish)


def _change(
    uint8: Tensor, batch: Batch, share: Tensor, change: Callable[[Tensor, Tile], Tensor]
) -> Tensor:
    """Add a map's share of a change, a tile at a time."""
    size, result = uint8.shape[1:3], torch.empty_like(uint8)
    share = stretch(share, [n // ALIGNMENT for n in size])
    for tile in tiles(size[0], size[1], batch.renderer.budget.tile // len(uint8), GRID, GRID):
        pixels = networks.to_pixels(tile.cut(uint8))
        weights = stretch(tile.of_map(share), pixels.shape[2:])
        tile.paste(networks.to_uint8(pixels.addcmul_(weights, change(pixels, tile))), result)
        batch.renderer.on_progress(0)
    return result
