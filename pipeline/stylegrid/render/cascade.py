"""Painting from coarse to fine, so that a style's large shapes come in before its strokes.

The levels have fixed sizes up to the *working size*. Any larger level only adds detail to the one
before, so a picture has the same look at every size.
"""

from collections.abc import Sequence
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from stylegrid.config.axes import Point
from stylegrid.io.images import Resize
from stylegrid.models import networks
from stylegrid.render import scaling
from stylegrid.render.devices import Rendered, upload
from stylegrid.render.renderer import Renderer
from stylegrid.render.styles import Style
from styleops import cascade, flow, palette
from styleops.colour import lightness, neutral, whitened
from styleops.kernels.optimize import optimize_for_inference
from styleops.statistics import Components
from styleops.variants import Variation
from styleops.vgg import Vgg

COARSE_SIDES = (128, 256)
WORKING_SIDE = 512
# A level is left out if the next is less than this many times as large.
LEAST_STEP = 1.3
# The subject is found at this size, and a very long picture is painted smaller.
SUBJECT_SIDE = 256
MAX_WORKING_PIXELS = 1_500_000
# The share of the photo's own fine detail that its subject gets at the larger levels.
SUBJECT_DETAIL = 0.8
DETAIL_STROKES, MAX_STROKE_SIDE = 0.1, 2048


@cache
def narrow_vgg(device: torch.device) -> Vgg:
    return optimize_for_inference(networks.narrow_vgg(), device)


class Cascade:
    """One content. What its levels share is kept for the next point."""

    def __init__(
        self, renderer: Renderer, uint8: Tensor, visible: Tensor | None, preview_size: int | None
    ) -> None:
        self.renderer, self.device = renderer, renderer.device
        self.uint8, self.visible = upload(uint8, self.device), visible
        height, width = uint8.shape[1:3]
        own = min(height, width)
        longest = int(own * (MAX_WORKING_PIXELS / (height * width)) ** 0.5)
        self.own_side = own
        self.working_side = min(own, WORKING_SIDE, preview_size or own, longest) or 1
        self._levels: dict[int, cascade.Level] = {}
        self._subject: Tensor | None = None
        self._finite: list[Tensor] = []

    def size(self, side: int) -> tuple[int, int]:
        return Resize(side).size(*self.uint8.shape[1:3])

    def photo(self, side: int) -> Tensor:
        return networks.to_pixels(scaling.resized(self.uint8, self.size(side)))

    def counted(self, side: int) -> Tensor | None:
        """The pixels that count in statistics."""
        if self.visible is None:
            return None
        return F.interpolate(self.visible[None, None].byte(), self.size(side))[0, 0].bool()

    def subject(self) -> Tensor:
        if self._subject is None:
            # At one size for every picture, so that the same things are protected.
            longest = SUBJECT_SIDE * min(8, max(self.uint8.shape[1:3]) / self.own_side)
            size = [round(min(longest, max(32, n))) for n in self.size(SUBJECT_SIDE)]
            pixels = networks.to_pixels(scaling.resized(self.uint8, (size[0], size[1])))
            features = narrow_vgg(self.device).taps(pixels, ["relu3_3"])["relu3_3"]
            self._subject = cascade.subject_map(features)
        return self._subject

    def finite(self) -> Tensor:
        """Whether all that was painted since the last call was sound."""
        sound, self._finite = torch.stack(self._finite).all(), []
        return sound

    def _pass(self, uint8: Tensor, styles: Sequence[Style], point: Point, coarse: bool) -> Tensor:
        side = min(uint8.shape[1:3])
        stats = [style.stats(point.stroke, side if point.abstraction else None) for style in styles]
        encoded = self.renderer.encode(uint8, self.counted(side))
        rendered: Rendered = next(self.renderer.render(encoded, stats, [point], coarse))
        self._finite.append(rendered.finite)
        return rendered.uint8

    def paint(self, styles: Sequence[Style], point: Point) -> Tensor:
        """(1, 3, h, w) pixels at the working size, at alpha 1."""
        top = self.working_side
        if not point.abstraction:
            uint8 = networks.to_uint8(self.photo(top))
            return networks.to_pixels(self._pass(uint8, styles, point, coarse=False))
        colours = mixed_palette(styles, point)
        spread, near = Components.of(colours[None]), palette.snapping(colours)
        free = cascade.freedom(point.abstraction, self.subject())
        turn = Variation.of([point.variant], 1, self.device).turn(spread)
        colouring, change = spread.matrix(spread.scales) @ turn, None
        sides = [*(side for side in COARSE_SIDES if side * LEAST_STEP <= top), top]
        for side in sides:
            counted = self.counted(side)
            tinted, start = self._level(side).start(
                colouring, spread.mean, change, free, point.variant
            )
            picture = networks.to_pixels(
                self._pass(networks.to_uint8(start), styles, point, coarse=side < top)
            )
            table = palette.transport(palette.colour_sample(picture, counted), colours)
            shift = palette.looked_up(table, picture)
            picture = picture.addcmul_(
                shift, F.interpolate(free, picture.shape[2:], mode="bilinear")
            )
            stray = palette.looked_up(near, picture)
            picture += min(1, 2 * point.abstraction) * (stray - lightness(stray))
            change = picture.clamp_(0, 1) - tinted
        return picture

    def _level(self, side: int) -> cascade.Level:
        if side not in self._levels:
            photo = self.photo(side)
            own = Components.of(palette.colour_sample(photo, self.counted(side))[None])
            self._levels[side] = cascade.Level.of(photo, whitened(photo, own))
        return self._levels[side]

    def larger_sides(self, side: int) -> list[int]:
        """The levels above this one, each about twice the last."""
        doubled = (side << n for n in range(1, self.own_side.bit_length()))
        inner = [one for one in doubled if one * LEAST_STEP <= self.own_side]
        return [*inner, self.own_side] if side < self.own_side else []

    def enlarge(self, uint8: Tensor, side: int, styles: Sequence[Style], point: Point) -> Tensor:
        """A painting at the next level: the same picture, with strokes of that level's size."""
        size, smaller = self.size(side), (uint8.shape[1], uint8.shape[2])
        photo = scaling.resized(self.uint8, size)
        if not point.abstraction:
            return scaling.with_low_frequencies_of(uint8, self._pass(photo, styles, point, False))
        contrast = uint8.float().mean(3).std()
        # One channel at a time, since these may be tens of megapixels.
        added = scaling.detail_beyond(photo[..., 1], smaller)
        added *= SUBJECT_DETAIL * contrast / (photo[:, ::8, ::8, 1].float().std() + 8)
        added *= F.interpolate(1 - cascade.freedom(1, self.subject()), size, mode="bilinear")
        # The new strokes follow those that are there. They are drawn at a size that fits memory.
        along = scaling.resized(uint8, self.size(min(*smaller, MAX_STROKE_SIDE)))
        directions = F.interpolate(flow.directions(networks.to_pixels(along)), along.shape[1:3])
        strokes = cascade.strokes(directions, point.variant, channels=1)
        added += cascade.resized(DETAIL_STROKES * point.abstraction * contrast * strokes, size)
        start = scaling.enlarged(uint8, added)
        del added, photo
        fine = self._pass(start, styles, point, coarse=False)
        return scaling.with_low_frequencies_of(uint8, fine)


def mixed_palette(styles: Sequence[Style], point: Point) -> Tensor:
    """A (3, N) sample in which each style of a blend has its share."""
    shares = (round(mix[0] * palette.SAMPLES) for mix in point.mix)
    parts = [
        style.palette()[:, :count] for style, count in zip(styles, shares, strict=True) if count
    ]
    colours = torch.cat(parts, 1)
    # Interleaved, so that any run of the sample holds every style.
    colours = palette.colour_sample(colours[None, :, None]) if len(parts) > 1 else colours
    grey = neutral(colours).view(3, 1)
    return colours + (point.beta[0] - 1) * (colours.mean(1, keepdim=True) - grey)
