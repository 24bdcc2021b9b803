"""Abstraction with the painting's own patches, which the model mixes with the photo."""

from collections.abc import Sequence
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from stylegrid.config.axes import Point
from stylegrid.models import networks
from stylegrid.render import scaling
from stylegrid.render.painter import Painter, mixed_palette
from stylegrid.render.renderer import EncodedContent
from stylegrid.render.styles import Style
from stylegrid.render.tiles import padded
from styleops import cascade, collage, cwft, palette, patches
from styleops.colour import lightness
from styleops.guide import Collage
from styleops.standalone import STRIDE
from styleops.statistics import Components
from styleops.terms import component_gains, per_component
from styleops.variants import Variation, keeping_variance

# The smallest level is at least this large, unless it is the only one.
LEAST_LEVEL = 90
# Larger levels are rebuilt in strips of this many pixels.
STRIP_PIXELS = 2**20
PALETTE, SNAP = 1.2, 2


class CollagePainter(Painter):
    _last: tuple[object, list[collage.Level]] = (None, [])

    @cached_property
    def _encoded(self) -> EncodedContent:
        return self.encoded(scaling.resized(self.uint8, self.size(self.working_side)))

    def _levels(self, styles: Sequence[Style], point: Point, count: int) -> list[collage.Level]:
        """Points that differ only in their bands' betas share these."""
        key = (tuple(styles), point.variant, point.beta[0], [mix[0] for mix in point.mix])
        if key != self._last[0]:
            colours = mixed_palette(styles, point)
            turn = Variation.of([point.variant], 1, self.device).turn(Components.of(colours[None]))
            half = F.avg_pool2d(networks.to_pixels(self._encoded.uint8), 2)
            counted = self.counted(half.shape[2:])
            self._last = key, collage.levels(half, counted, colours, turn, count, point.variant)
        return self._last[1]

    def _source(
        self, styles: Sequence[Style], point: Point, side: int, depth: float
    ) -> patches.Source:
        """In a blend, the smallest level takes its patches by the first band's weights, at `depth`
        0, and the largest by the last band's, at 1."""
        point, bands = self.renderer.for_every_band(point), self.renderer.bands
        by_rank = sorted(range(len(bands)), key=lambda index: bands[index].start)
        paintings, shares, roots = [style.patches(point.stroke, side) for style in styles], [], []
        for painting, (_, *mix) in zip(paintings, point.mix, strict=True):
            own = painting.components
            gains = component_gains(own, bands, point.beta[1:])
            varied = Variation.of([point.variant], gains.shape[1], self.device).gains
            gains = gains * keeping_variance(varied, gains * own.scales)
            roots.append(cwft.colouring(own, gains * per_component(own, bands, mix)))
            shares.append((1 - depth) * mix[by_rank[0]] + depth * mix[by_rank[-1]])
        return patches.Source(paintings, shares, torch.stack(roots).sum(0))

    def _abstracted(self, styles: Sequence[Style], point: Point) -> Tensor:
        top, encoded = self.working_side, self._encoded
        count = max(1, (top // LEAST_LEVEL).bit_length())
        sources = [
            self._source(styles, point, top >> (count - 1 - level), (level + 1) / count)
            for level in range(count)
        ]
        levels = self._levels(styles, point, count)
        pixels = collage.built(levels, sources, self.subject(), point.abstraction)
        size = [n // STRIDE for n in pixels.shape[2:]]
        under = Collage(pixels, F.interpolate(self.subject(), size, mode="bilinear"))
        uint8 = self.decoded(encoded, styles, point, collage=under)
        picture = networks.to_pixels(padded(uint8), interleaved=True)
        strength = point.abstraction * max(self.renderer.for_every_band(point).beta[1:])
        picture = collage.retouched(picture, sources[-1], under.subject, strength)
        picture = picture[..., : uint8.shape[1], : uint8.shape[2]]
        return self._in_palette(picture, mixed_palette(styles, point), point.abstraction)

    def _in_palette(self, picture: Tensor, colours: Tensor, abstraction: float) -> Tensor:
        """The shifts are found at half the size, since they change slowly with the colour."""
        size = picture.shape[2:]
        half = F.avg_pool2d(picture, 2, ceil_mode=True)
        sample = palette.colour_sample(half, self.counted(half.shape[2:]))
        shift = palette.looked_up(palette.transport(sample, colours), half)
        free = cascade.freedom(min(1, PALETTE * abstraction), self.subject())
        shift *= F.interpolate(free, half.shape[2:], mode="bilinear")
        stray = palette.looked_up(palette.snapping(colours), half + shift)
        shift += min(1, SNAP * abstraction) * (stray - lightness(stray))
        return (F.interpolate(shift, size, mode="bilinear") + picture).clamp_(0, 1)

    def _detailed(self, uint8: Tensor, side: int, styles: Sequence[Style], point: Point) -> Tensor:
        height, width = self.size(side)
        source = self._source(styles, point, side, 1)._replace(colouring=None)
        half = scaling.resized(uint8, (-(-height // 2), -(-width // 2)))
        added = self.subject_detail(uint8, side)
        free = cascade.freedom(min(1, 2 * point.abstraction), self.subject())
        free = F.interpolate(free, half.shape[1:3], mode="bilinear")
        # Whole patches apart, and with one to spare, so that the strips meet without a seam.
        rows = patches.STEP * max(1, STRIP_PIXELS // (2 * width * patches.STEP))
        for top in range(0, half.shape[1], rows):
            above = min(top, patches.STEP)
            within = slice(top - above, top + rows + patches.STEP)
            marks = lightness(patches.rebuilt(networks.to_pixels(half[:, within]), source))
            marks -= cascade.resized(F.avg_pool2d(marks, 2), marks.shape[2:])
            marks *= 255 * F.interpolate(free[:, :, within], scale_factor=2)
            strip = added[:, :, 2 * top : 2 * (top + rows)]
            strip += marks[:, :, 2 * above : 2 * above + strip.shape[2], :width]
        return scaling.enlarged(uint8, added)
