"""Rendering at the level of images: transparency, masks, stroke size and matching a preview."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from PIL import Image, ImageChops, ImageStat
from torch import Tensor

from stylegrid.config.grid import Point
from stylegrid.io.images import Resize
from stylegrid.models import networks
from stylegrid.render.renderer import EncodedContent, Renderer
from styleops.terms import ImageStats

# The summaries of a blend's styles, at a stroke size.
Styles = Callable[[float], Sequence[ImageStats]]

DEFAULT_STYLE_SIZE = 512
MAX_CONTENT_PIXELS = 120_000_000
MAX_STYLE_PIXELS = 70_000_000


def style_resize(style_size: int | None, stroke: float) -> Resize:
    return Resize(style_size or DEFAULT_STYLE_SIZE, enlarge=style_size is not None, scale=stroke)


def _uint8(image: Image.Image, region: Image.Image | None = None) -> tuple[Tensor, Tensor | None]:
    """An image's bytes, and which pixels count: those that are visible and in the region."""
    if image.mode == "RGBA":
        opacity = image.getchannel("A")
        region = ImageChops.darker(opacity, region) if region else opacity
        # Whatever colour hides under transparency must not reach its visible neighbours.
        shown = opacity.point(lambda level: 255 * (level > 0))
        mean = ImageStat.Stat(image, shown).mean[:3] if shown.getbbox() else (0, 0, 0)
        filled = Image.new("RGB", image.size, tuple(map(round, mean)))
        filled.paste(image, mask=shown)
        image = filled
    visible = torch.from_numpy(np.asarray(region) >= 128) if region else None
    return networks.uint8_of([image]), visible


def describe(renderer: Renderer, style: Image.Image) -> ImageStats:
    return renderer.describe(*_uint8(style))


def mask_of(image: Image.Image) -> Image.Image:
    """White applies the style. Where an image has transparency, that is the mask."""
    return image.getchannel("A") if image.mode == "RGBA" else image.convert("L")


def same_shape(mask: Image.Image, content: Image.Image) -> bool:
    ratios = (mask.width / mask.height, content.width / content.height)
    return math.isclose(*ratios, rel_tol=0.02 + 1 / min(mask.size))


class Compositor:
    """One content, encoded when first needed and then kept."""

    def __init__(
        self,
        renderer: Renderer,
        image: Image.Image,
        mask: Image.Image | None = None,
        preview_size: int | None = None,
    ) -> None:
        self.renderer, self.image = renderer, image
        self.mask = mask and mask.resize(image.size, Image.Resampling.BILINEAR)
        self.preview = None
        if preview_size and preview_size < min(image.size):
            size = Resize(preview_size).size(*image.size)
            self.preview = Compositor(renderer, image.resize(size, Image.Resampling.LANCZOS), mask)

    @cached_property
    def _inside(self) -> EncodedContent:
        return self.renderer.encode(*_uint8(self.image, self.mask))

    @cached_property
    def _outside(self) -> EncodedContent:
        return self.renderer.encode(*_uint8(self.image, self.mask and ImageChops.invert(self.mask)))

    def paint(
        self, styles: Styles, points: Sequence[Point], outside: Styles | None = None
    ) -> Iterator[Image.Image]:
        pictures = self._painted(self._inside, styles, points)
        if self.mask:
            rest: Iterator[Image.Image] = itertools.repeat(self.image.convert("RGB"))
            if outside:
                unmixed = [point._replace(mix=((1.0,) * len(point.beta),)) for point in points]
                rest = self._painted(self._outside, outside, unmixed)
            pictures = map(Image.composite, pictures, rest, itertools.repeat(self.mask))
        if self.preview:
            pictures = map(like_preview, pictures, self.preview.paint(styles, points, outside))
        for picture in pictures:
            if self.image.mode == "RGBA":
                picture.putalpha(self.image.getchannel("A"))
            yield picture

    def _painted(
        self, encoded: EncodedContent, styles: Styles, points: Sequence[Point]
    ) -> Iterator[Image.Image]:
        for stroke, some in itertools.groupby(points, lambda point: point.stroke):
            yield from as_images(self.renderer.render(encoded, styles(stroke), list(some)))


def as_images(batches: Iterator[Tensor]) -> Iterator[Image.Image]:
    return (Image.fromarray(uint8) for batch in batches for uint8 in batch.numpy())


def like_preview(large: Image.Image, preview: Image.Image) -> Image.Image:
    """The preview's colours and strokes, under the detail that only the large picture has."""
    channels = []
    for fine, coarse in zip(large.split(), preview.split(), strict=False):
        seen = fine.resize(coarse.size, Image.Resampling.LANCZOS)
        missing = Image.fromarray(np.asarray(coarse, np.float32) - np.asarray(seen))
        total = np.asarray(missing.resize(fine.size, Image.Resampling.LANCZOS)) + np.asarray(fine)
        channels.append(
            Image.fromarray(total.clip(0, 255, out=total).round(out=total).astype(np.uint8))
        )
    return Image.merge("RGB", channels)
