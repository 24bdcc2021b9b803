"""Abstraction with the painting's own patches, which the model mixes with the photo."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from stylegrid.config.axes import Point
from stylegrid.io import images
from stylegrid.models import networks
from stylegrid.render import scaling
from stylegrid.render.brush import Brush
from stylegrid.render.painter import LEAST_STEP, Painter, mixed_palette
from stylegrid.render.renderer import EncodedContent
from stylegrid.render.styles import Style
from stylegrid.render.tiles import padded
from styleops import cascade, collage, palette, patches
from styleops.colour import lightness
from styleops.guide import Collage
from styleops.standalone import STRIDE
from styleops.statistics import Components
from styleops.variants import Variation

# The smallest level is at least this large, unless it is the only one.
LEAST_LEVEL = 90
# Much smaller photos are painted at this size and shrunk.
THUMBNAIL_SIDE = 256
# Larger levels are rebuilt in strips of this many pixels.
STRIP_PIXELS = 2**20
# In places of the subject map.
NARROWING = 5


class Tinted(NamedTuple):
    """What the points share that differ only in their bands' betas and their abstraction."""

    key: object
    colours: Tensor
    snapping: Tensor
    levels: list[collage.Level]


class CollagePainter(Painter):
    _last: Tinted | None = None

    @cached_property
    def _encoded(self) -> EncodedContent:
        return self.encoded(self.source)

    def _subject_in(self, features: Tensor) -> Tensor:
        """Narrowed, or the marks would keep so far from it that it had a halo."""
        subject = cascade.subject_map(features, self.visible)
        return -F.max_pool2d(-subject, NARROWING, 1, NARROWING // 2)

    @cached_property
    def _larger(self) -> "CollagePainter | None":
        """The painter of a thumbnail's enlargement, since one patch would cover its subject."""
        if self.working_side * LEAST_STEP > (side := min(THUMBNAIL_SIDE, self.largest_side)):
            return None
        uint8 = scaling.resized(self.source, self.size(side))
        return CollagePainter(self.renderer, uint8, self.visible, None)

    @cached_property
    def source(self) -> Tensor:
        """Shrunk as a file is for a preview. Slightly other pixels would find other patches."""
        height, width = self.size(self.working_side)
        if self.working_side == self.own_side:
            return self.uint8
        image = images.resized(Image.fromarray(self.uint8[0].cpu().numpy()), (width, height))
        return networks.uint8_of([image]).to(self.device)

    def _tinted(self, styles: Sequence[Style], point: Point) -> Tinted:
        key = (tuple(styles), point.variant, point.beta[0], [mix[0] for mix in point.mix])
        if not (self._last and self._last.key == key):
            colours = mixed_palette(styles, point)
            turn = Variation.of([point.variant], 1, self.device).turn(Components.of(colours[None]))
            half = F.avg_pool2d(networks.to_pixels(self._encoded.uint8), 2)
            count = max(1, (self.working_side // LEAST_LEVEL).bit_length())
            counted = self.counted(half.shape[2:])
            levels = collage.levels(half, counted, colours, turn, count, point.variant)
            self._last = Tinted(key, colours, palette.snapping(colours), levels)
        return self._last

    def _abstracted(self, styles: Sequence[Style], point: Point) -> Tensor:
        if self._larger:
            picture = self._larger.paint(styles, point)
            self._finite.append(self._larger.finite())
            return cascade.resized(picture, self.size(self.working_side)).clamp_(0, 1)
        top, tinted = self.working_side, self._tinted(styles, point)
        brush, count = Brush(self.renderer, styles, point, top), len(tinted.levels)
        sources = [brush.source(top >> (count - n), n / count) for n in range(1, count + 1)]
        point = point._replace(abstraction=brush.abstraction)
        pixels = collage.built(tinted.levels, sources, self.subject(), point.abstraction)
        size = [n // STRIDE for n in pixels.shape[2:]]
        under = Collage(pixels, F.interpolate(self.subject(), size, mode="bilinear"))
        uint8 = self.decoded(self._encoded, styles, point, collage=under)
        picture = networks.to_pixels(padded(uint8), interleaved=True)
        strength = point.abstraction * max(brush.point.beta[1:])
        picture = collage.retouched(picture, sources[-1], under.subject, strength, brush.marks)
        picture = self._in_palette(picture, tinted, under.subject, point.abstraction)
        return picture[..., : uint8.shape[1], : uint8.shape[2]]

    def _in_palette(
        self, picture: Tensor, tinted: Tinted, subject: Tensor, abstraction: float
    ) -> Tensor:
        """Areas move towards the painting's colours. Single marks have those already."""
        small = F.adaptive_avg_pool2d(picture, (subject.shape[2], subject.shape[3]))
        sample = palette.colour_sample(picture, self.counted(picture.shape[2:]))
        shift = palette.looked_up(palette.transport(sample, tinted.colours), small)
        shift *= cascade.freedom(abstraction, subject)
        stray = palette.looked_up(tinted.snapping, small + shift)
        shift += min(1, 2 * abstraction) * (stray - lightness(stray))
        shift = shift.contiguous(memory_format=torch.channels_last)
        return (picture + F.interpolate(shift, picture.shape[2:], mode="bilinear")).clamp_(0, 1)

    def _detailed(self, uint8: Tensor, side: int, styles: Sequence[Style], point: Point) -> Tensor:
        (height, width), brush = (
            self.size(side),
            Brush(self.renderer, styles, point, self.working_side),
        )
        source = brush.source(side, 1)._replace(colouring=None)
        half = scaling.resized(uint8, (-(-height // 2), -(-width // 2)))
        added = self.subject_detail(uint8, side)
        free = cascade.freedom(min(1, 0.5 + point.abstraction), self.subject())
        free = F.interpolate(free, half.shape[1:3], mode="bilinear")
        # Whole patches apart, and with one to spare, so that the strips meet without a seam.
        rows = patches.STEP * max(1, STRIP_PIXELS // (2 * width * patches.STEP))
        for top in range(0, half.shape[1], rows):
            above = min(top, patches.STEP)
            within = slice(top - above, top + rows + patches.STEP)
            marks = lightness(
                patches.rebuilt(networks.to_pixels(half[:, within]), source).contiguous()
            )
            marks -= cascade.resized(F.avg_pool2d(marks, 2), marks.shape[2:])
            marks *= 255 * F.interpolate(free[:, :, within], scale_factor=2)
            strip = added[:, :, 2 * top : 2 * (top + rows)]
            strip += marks[:, :, 2 * above : 2 * above + strip.shape[2], :width]
            self.renderer.on_progress(0)
        return scaling.enlarged(uint8, added)
