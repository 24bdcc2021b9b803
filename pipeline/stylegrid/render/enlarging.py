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
from styleops.painting import marks, spectrum
from styleops.painting.look import LOOK
from styleops.painting.patches import describe_sample
from styleops.pixels import stretch

# Tiles begin at multiples of this, so that they share one grid of patches, and overlap by as much.
GRID = math.lcm(ALIGNMENT, *(search.patch for _, search in LOOK.marks))


def enlarge(picture: Tensor, batch: Batch, size: tuple[int, int]) -> Rendered:
    """Bytes of this size, which may be the picture's own."""
    uint8, sizes, own = networks.to_uint8(picture), [size], picture.shape[2:]
    while min(sizes[0]) > 2 * min(own):
        sizes.insert(0, (math.ceil(sizes[0][0] / 2), math.ceil(sizes[0][1] / 2)))
    for size in sizes:
        uint8 = _add_level(uint8, batch, size, is_last=size == sizes[-1])
    return Rendered(uint8, picture.sum().isfinite())


def _add_level(uint8: Tensor, batch: Batch, size: tuple[int, int], is_last: bool) -> Tensor:
    """The subject gains some of the photo's detail, which the last level's marks cover."""
    subject, visible, side = batch.photos.subject, batch.photos.visible, min(size)
    detail = LOOK.subject_detail * subject.main * (1 - subject.face)
    share = subject.on_faces(LOOK.faces.marks, 1.0, side) * batch.brush.strength
    if size != uint8.shape[1:3]:
        uint8 = scaling.enlarge_with_detail(uint8, batch.photos.uint8, size, detail + subject.face)
    uint8, source = pad(uint8), batch.source(side, marks.search_for(side))
    whole = describe_sample(uint8, source.search, visible)

    def redraw(pixels: Tensor, tile: Tile) -> Tensor:
        return marks.redraw(pixels, source, side, whole, (tile.rows.low, tile.columns.low))

    uint8 = _change(uint8, batch, share if is_last else share * (1 - detail), redraw)
    kernel = spectrum.matching_kernel(spectrum.power(uint8, visible), batch.power(side))
    uint8 = _change(uint8, batch, share, lambda x, _: spectrum.filter_lightness(x, kernel))
    return uint8[:, : size[0], : size[1]]


def _change(
    uint8: Tensor, batch: Batch, share: Tensor, change: Callable[[Tensor, Tile], Tensor]
) -> Tensor:
    """Add a map's share of a change, a tile at a time."""
    size, result = uint8.shape[1:3], torch.empty_like(uint8)
    share = stretch(share, [n // ALIGNMENT for n in size])
    for tile in tiles(size[0], size[1], batch.renderer.budget.tile // len(uint8), GRID, GRID):
        pixels = networks.to_pixels(uint8[:, tile.rows.whole, tile.columns.whole])
        weights = stretch(tile.of_map(share), pixels.shape[2:])
        tile.paste(networks.to_uint8(pixels.addcmul_(weights, change(pixels, tile))), result)
        batch.renderer.on_progress(0)
    return result
