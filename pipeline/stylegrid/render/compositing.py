"""Rendering at the level of images: transparency, masks and borders."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from PIL import Image, ImageChops

from stylegrid.config.axes import Point
from stylegrid.render.content import ContentRenderer
from stylegrid.render.devices import Rendered, downloads
from stylegrid.render.inputs import as_tensors, inside_border
from stylegrid.render.renderer import Renderer
from stylegrid.render.styles import Style


class Compositor:
    """One content, encoded when first needed and then kept. The mask has the image's size."""

    def __init__(
        self,
        renderer: Renderer,
        image: Image.Image,
        mask: Image.Image | None,
        preview_size: int | None,
    ) -> None:
        # A frame or letterbox is left as it is, and the photo inside is painted as if alone.
        self.whole, self.box = image, inside_border(image)
        if self.box:
            image, mask = image.crop(self.box), mask and mask.crop(self.box)
        self.image, self.mask = image, mask
        self._renderer_of = partial(ContentRenderer, renderer, preview_size=preview_size)
        self._inside = self._renderer_of(*as_tensors(image, mask))
        self._outside: ContentRenderer | None = None

    def paint(
        self,
        styles: Sequence[Style],
        points: Sequence[Point],
        outside: Style | None = None,
        start: Image.Image | None = None,
    ) -> Iterator[Image.Image]:
        """`start` is the stored picture of a single point, which the new one is to follow."""
        stored = as_tensors(self._without_border(start))[0] if start else None
        pictures = as_images(self._inside.render(styles, points, stored))
        if self.mask:
            rest: Iterator[Image.Image] = itertools.repeat(self.image.convert("RGB"))
            if outside:
                self._outside = self._outside or self._renderer_of(
                    *as_tensors(self.image, ImageChops.invert(self.mask))
                )
                unmixed = [point._replace(mix=((1.0,) * len(point.beta),)) for point in points]
                rest = as_images(self._outside.render([outside], unmixed, stored))
            pictures = map(Image.composite, pictures, rest, itertools.repeat(self.mask))
        return map(self._complete, pictures)

    def _without_border(self, picture: Image.Image) -> Image.Image:
        if not self.box:
            return picture
        left, top, right, bottom = (n * picture.width / self.whole.width for n in self.box)
        return picture.crop((int(left), int(top), math.ceil(right), math.ceil(bottom)))

    def _complete(self, picture: Image.Image) -> Image.Image:
        if self.image.mode == "RGBA":
            picture.putalpha(self.image.getchannel("A"))
        if not self.box:
            return picture
        framed = self.whole.copy()
        framed.paste(picture, self.box)
        return framed


def as_images(batches: Iterable[Rendered]) -> Iterator[Image.Image]:
    for batch in downloads(batches):
        yield from map(Image.fromarray, Rendered(*batch).checked().numpy())
