"""Abstraction for a model that takes no collage: it paints each level over the one before."""

from collections.abc import Sequence
from functools import cached_property

import torch.nn.functional as F
from torch import Tensor

from stylegrid.config.axes import Point
from stylegrid.models import networks
from stylegrid.render import scaling
from stylegrid.render.painter import LEAST_STEP, Painter, mixed_palette
from stylegrid.render.styles import Style
from styleops import cascade, flow, palette
from styleops.colour import lightness, whitened
from styleops.statistics import Components
from styleops.variants import Variation

COARSE_SIDES = (128, 256)
DETAIL_STROKES, MAX_STROKE_SIDE = 0.1, 2048


class CascadePainter(Painter):
    @cached_property
    def _levels(self) -> dict[int, cascade.Level]:
        top, levels = self.working_side, {}
        for side in (*(side for side in COARSE_SIDES if side * LEAST_STEP <= top), top):
            photo = self.photo(side)
            own = Components.of(palette.colour_sample(photo, self.counted(photo.shape[2:]))[None])
            levels[side] = cascade.Level.of(photo, whitened(photo, own))
        return levels

    def _abstracted(self, styles: Sequence[Style], point: Point) -> Tensor:
        colours = mixed_palette(styles, point)
        spread, near = Components.of(colours[None]), palette.snapping(colours)
        free = cascade.freedom(point.abstraction, self.subject())
        turn = Variation.of([point.variant], 1, self.device).turn(spread)
        colouring, change = spread.matrix(spread.scales) @ turn, None
        for side, level in self._levels.items():
            tinted, start = level.start(colouring, spread.mean, change, free, point.variant)
            encoded = self.encoded(networks.to_uint8(start))
            picture = networks.to_pixels(
                self.decoded(encoded, styles, point, coarse=side < self.working_side)
            )
            table = palette.transport(
                palette.colour_sample(picture, self.counted(picture.shape[2:])), colours
            )
            shift = palette.looked_up(table, picture)
            picture = picture.addcmul_(
                shift, F.interpolate(free, picture.shape[2:], mode="bilinear")
            )
            stray = palette.looked_up(near, picture)
            picture += min(1, 2 * point.abstraction) * (stray - lightness(stray))
            change = picture.clamp_(0, 1) - tinted
        return picture

    def _detailed(self, uint8: Tensor, side: int, styles: Sequence[Style], point: Point) -> Tensor:
        added, contrast = self.subject_detail(uint8, side), uint8.float().mean(3).std()
        # The new strokes follow those that are there. They are drawn at a size that fits memory.
        along = scaling.resized(uint8, self.size(min(*uint8.shape[1:3], MAX_STROKE_SIDE)))
        directions = F.interpolate(flow.directions(networks.to_pixels(along)), along.shape[1:3])
        strokes = cascade.strokes(directions, point.variant, channels=1)
        strength = DETAIL_STROKES * point.abstraction * contrast
        added += cascade.resized(strength * strokes, self.size(side))
        start = scaling.enlarged(uint8, added)
        del added
        return self.decoded(self.encoded(start), styles, point)
