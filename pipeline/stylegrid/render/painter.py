"""What the two ways of painting an abstraction share.

A picture is painted at its *working size*. Any larger level only adds detail to the one before, so
a picture has the same look at every size.
"""

from abc import ABC, abstractmethod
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
from stylegrid.render.renderer import EncodedContent, Renderer
from stylegrid.render.styles import Style
from styleops import cascade, palette
from styleops.colour import neutral
from styleops.guide import Collage
from styleops.kernels.optimize import optimize_for_inference
from styleops.vgg import Vgg

WORKING_SIDE = 512
# A level is left out if the next is less than this many times as large.
LEAST_STEP = 1.3
# The subject is found at this size, and a very long picture is painted smaller.
SUBJECT_SIDE = 256
MAX_WORKING_PIXELS = 1_500_000
# The share of the photo's own fine detail that its subject gets at the larger levels.
SUBJECT_DETAIL = 0.8


@cache
@torch.inference_mode(False)  # `best` takes gradients through it
def narrow_vgg(device: torch.device, dtype: torch.dtype) -> Vgg:
    return optimize_for_inference(networks.narrow_vgg(), device, dtype)


class Painter(ABC):
    """One content. What its levels share is kept for the next point."""

    def __init__(
        self, renderer: Renderer, uint8: Tensor, visible: Tensor | None, preview_size: int | None
    ) -> None:
        self.renderer, self.device = renderer, renderer.device
        self.uint8, self.visible = upload(uint8, self.device), visible
        height, width = uint8.shape[1:3]
        own = min(height, width)
        self.own_side = own
        self.largest_side = int(own * (MAX_WORKING_PIXELS / (height * width)) ** 0.5)
        self.working_side = min(own, WORKING_SIDE, preview_size or own, self.largest_side) or 1
        self._subject: Tensor | None = None
        self._finite: list[Tensor] = []

    def size(self, side: int) -> tuple[int, int]:
        return Resize(side).size(*self.uint8.shape[1:3])

    def photo(self, side: int) -> Tensor:
        return networks.to_pixels(scaling.resized(self.uint8, self.size(side)))

    def counted(self, size: tuple[int, ...]) -> Tensor | None:
        """The pixels that count in statistics."""
        if self.visible is None:
            return None
        return F.interpolate(self.visible[None, None].byte(), size)[0, 0].bool()

    @property
    def source(self) -> Tensor:
        """The bytes that the subject is found in."""
        return self.uint8

    def subject(self) -> Tensor:
        if self._subject is None:
            # At one size for every picture, so that the same things are protected.
            longest = SUBJECT_SIDE * min(8, max(self.uint8.shape[1:3]) / self.own_side)
            size = [round(min(longest, max(32, n))) for n in self.size(SUBJECT_SIDE)]
            pixels = networks.to_pixels(scaling.resized(self.source, (size[0], size[1])))
            features = narrow_vgg(self.device, pixels.dtype).taps(pixels, ["relu3_3"])["relu3_3"]
            self._subject = self._subject_in(features)
        return self._subject

    def _subject_in(self, features: Tensor) -> Tensor:
        return cascade.subject_map(features)

    def finite(self) -> Tensor:
        """Whether all that was painted since the last call was sound."""
        sound, self._finite = torch.stack(self._finite).all(), []
        return sound

    def encoded(self, uint8: Tensor) -> EncodedContent:
        return self.renderer.encode(uint8, self.counted(self.size(min(uint8.shape[1:3]))))

    def decoded(
        self,
        encoded: EncodedContent,
        styles: Sequence[Style],
        point: Point,
        coarse: bool = False,
        collage: Collage | None = None,
    ) -> Tensor:
        level = min(encoded.size) if point.abstraction else None
        stats = [style.stats(point.stroke, level) for style in styles]
        rendered: Rendered = next(self.renderer.render(encoded, stats, [point], coarse, collage))
        self._finite.append(rendered.finite)
        return rendered.uint8

    def paint(self, styles: Sequence[Style], point: Point) -> Tensor:
        """(1, 3, h, w) pixels at the working size."""
        if point.abstraction:
            return self._abstracted(styles, point)
        encoded = self.encoded(networks.to_uint8(self.photo(self.working_side)))
        return networks.to_pixels(self.decoded(encoded, styles, point))

    def larger_sides(self, side: int) -> list[int]:
        """The levels above this one, each about twice the last."""
        doubled = (side << n for n in range(1, self.own_side.bit_length()))
        inner = [one for one in doubled if one * LEAST_STEP <= self.own_side]
        return [*inner, self.own_side] if side < self.own_side else []

    def enlarge(self, uint8: Tensor, side: int, styles: Sequence[Style], point: Point) -> Tensor:
        """A painting at the next level: the same picture, with strokes of that level's size."""
        if point.abstraction:
            fine = self._detailed(uint8, side, styles, point)
        else:
            photo = scaling.resized(self.uint8, self.size(side))
            fine = self.decoded(self.encoded(photo), styles, point)
        return scaling.with_low_frequencies_of(uint8, fine)

    def subject_detail(self, uint8: Tensor, side: int) -> Tensor:
        """(1, 1, H, W): what the photo's subject gains from the painting's size to this one."""
        size, contrast = self.size(side), uint8.float().mean(3).std()
        # One channel, since these may be tens of megapixels.
        green = scaling.resized(self.uint8, size)[..., 1]
        added = scaling.detail_beyond(green, (uint8.shape[1], uint8.shape[2]))
        added *= SUBJECT_DETAIL * contrast / (green[:, ::8, ::8].float().std() + 8)
        added *= F.interpolate(1 - cascade.freedom(1, self.subject()), size, mode="bilinear")
        return added

    @abstractmethod
    def _abstracted(self, styles: Sequence[Style], point: Point) -> Tensor:
        """`paint`, above abstraction 0 and at alpha 1."""

    @abstractmethod
    def _detailed(self, uint8: Tensor, side: int, styles: Sequence[Style], point: Point) -> Tensor:
        """Bytes at a larger side. Only the detail that `uint8` is too small for is kept."""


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
