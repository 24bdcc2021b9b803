"""From a painting at its working size to any larger one, with the painter's marks at each scale."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from stylegrid.models import networks
from stylegrid.render import scaling
from stylegrid.render.batch import Batch
from stylegrid.render.devices import Rendered
from stylegrid.render.tiles import Tile, pad, tiles
from styleops.painting import spectrum
from styleops.painting.look import LOOK
from styleops.painting.marks import redraw
from styleops.pixels import stretch

# A patch and a half, so that tiles meet without a seam.
HALO = 2 * LOOK.marks.patch


def enlarge(picture: Tensor, batch: Batch) -> Rendered:
    """Bytes at the photos' size, or at the picture's if that is larger."""
    uint8 = networks.to_uint8(picture)
    sizes = [
        batch.photos.size
        if min(batch.photos.size) >= min(picture.shape[2:])
        else (picture.shape[2], picture.shape[3])
    ]
    while min(sizes[0]) > LOOK.max_enlargement * min(picture.shape[2:]):
        sizes.insert(0, (math.ceil(sizes[0][0] / 2), math.ceil(sizes[0][1] / 2)))
    for size in sizes:
        uint8 = _add_level(uint8, batch, size, is_last=size == sizes[-1])
    return Rendered(uint8, picture.sum().isfinite())


def _add_level(uint8: Tensor, batch: Batch, size: tuple[int, int], is_last: bool) -> Tensor:
    """The last level's marks cover all the photo's detail but a face's."""
    subject, side = batch.photos.subject, min(size)
    detail = subject.face.maximum(LOOK.subject_detail * subject.main)
    marks = subject.on_faces(LOOK.faces.marks, 1.0) * batch.brush.strength
    if size != uint8.shape[1:3]:
        uint8 = scaling.enlarge_with_detail(uint8, batch.photos.uint8, size, detail)
    uint8, source = pad(uint8), batch.source(side, LOOK.marks)
    redrawn = stretch(
        marks if is_last else marks * (1 - detail * (1 - subject.face)), _cells(uint8)
    )
    uint8 = _by_tile(
        uint8,
        batch,
        redrawn,
        lambda pixels, share, tile: redraw(
            pixels, source, share, (tile.rows.low, tile.columns.low)
        ),
    )
    kernel = spectrum.matching_kernel(
        spectrum.power(uint8, batch.photos.visible), batch.power(side)
    )
    uint8 = _by_tile(
        uint8,
        batch,
        stretch(marks, _cells(uint8)),
        lambda pixels, share, _: pixels.addcmul_(share, spectrum.filter_lightness(pixels, kernel)),
    )
    return uint8[:, : size[0], : size[1]]


def _cells(uint8: Tensor) -> list[int]:
    return [n // 8 for n in uint8.shape[1:3]]


def _by_tile(
    uint8: Tensor, batch: Batch, shares: Tensor, change: Callable[[Tensor, Tensor, Tile], Tensor]
) -> Tensor:
    """`shares` has a value for each 8 x 8 pixels. `change` gets one for each pixel."""
    parts = tiles(*uint8.shape[1:3], batch.renderer.budget.tile // len(uint8), HALO)
    result = torch.empty_like(uint8)
    for tile in parts:
        pixels = networks.to_pixels(uint8[:, tile.rows.whole, tile.columns.whole])
        rows, columns = (slice(axis.low // 8, axis.high // 8) for axis in tile)
        share = stretch(shares[..., rows, columns], pixels.shape[2:])
        tile.paste(networks.to_uint8(change(pixels, share, tile)), result)
        batch.renderer.on_progress(0)
    return result
