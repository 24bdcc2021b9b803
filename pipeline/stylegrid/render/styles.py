"""A style image, with all that has been found out about it."""

import copy
import math
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import torch
from PIL import Image
from torch import Tensor

from stylegrid.errors import BadInput, Undecodable
from stylegrid.io.images import Resize, picture_of
from stylegrid.io.loading import Loader
from stylegrid.models import networks
from stylegrid.render import devices
from stylegrid.render.inputs import as_tensors, inside_border
from stylegrid.render.renderer import Renderer
from stylegrid.render.tiles import pad
from styleops.linalg import concatenate, upload
from styleops.painting.finishing import Texture, look_at
from styleops.painting.guidance import ImageStats
from styleops.painting.look import LOOK, Search
from styleops.painting.patches import Patches
from styleops.pixels import resize, sample

Found = TypeVar("Found")

DEFAULT_SIZE = 512
MAX_PIXELS = 70_000_000


class Style:
    """Described once at each size, however often it is used. `Stylizer.style` makes one.

    A `side` is the short side of the picture that it is to paint. The style is then as large as
    the picture, if it has the pixels.
    """

    def __init__(self, source: Loader, renderer: Renderer) -> None:
        self.source, self.renderer = source, renderer
        self._errors: dict[Hashable, BadInput] = {}
        self._token, self._keys = object(), set[Hashable]()
        weakref.finalize(self, lambda cache, keys: cache.discard(*keys), renderer.cache, self._keys)

    def _cached(self, key: Hashable, find: Callable[[], Found]) -> Found:
        """An error is kept too, so that a broken file is read once."""
        cache, key = self.renderer.cache, (self._token, key)
        if key in self._errors:
            raise copy.copy(self._errors[key])
        if (found := cache.get(key)) is None:
            try:
                # The stream is finished before other threads read the result.
                with devices.own_stream(self.renderer.device), torch.no_grad():
                    found = find()
            except BadInput as error:
                self._errors[key] = copy.copy(error)  # without the traceback and the file's bytes
                raise
            cache.put(key, found)
            self._keys.add(key)
        return found

    def _resize(self, stroke: float, side: int | None) -> Resize:
        size = self.renderer.config.style_size
        wanted = float(size or DEFAULT_SIZE)
        if side:
            step = 2 ** math.floor(math.log2(side)) / LOOK.painting_steps
            wanted = min(LOOK.largest_painting, wanted * step * round(side / step) / DEFAULT_SIZE)
        return Resize(round(wanted), enlarge=size is not None, scale=stroke)

    def _load(self, resize: Resize, trimmed: bool) -> Image.Image:
        image = self.source.load(resize, MAX_PIXELS).image
        if image.mode == "RGBA" and not image.getbbox():
            raise Undecodable(self.source.uri, "the style is wholly transparent")
        if trimmed and inside_border(image):
            # Cut at full size, since resizing smears the border into the paint.
            largest = Resize(2 * LOOK.largest_painting, enlarge=False)
            whole = self.source.load(largest, MAX_PIXELS).image
            if box := inside_border(whole):
                return picture_of(self.source.uri, whole.crop(box), resize, MAX_PIXELS).image
        return image

    def tensors(self, stroke: float, side: int) -> tuple[Tensor, Tensor | None]:
        """Its (1, H, W, 3) bytes on the device, and which pixels are visible."""

        def load() -> tuple[Tensor, Tensor | None]:
            image = self._load(size, trimmed=True)
            if min(image.size) < LOOK.least_painting:
                image = self._load(Resize(LOOK.least_painting), trimmed=True)
            uint8, visible = as_tensors(image)
            device = self.renderer.device
            return upload(uint8, device), None if visible is None else upload(visible, device)

        return self._cached(("tensors", size := self._resize(stroke, side)), load)

    def stats(self, stroke: float = 1.0, side: int | None = None) -> ImageStats:
        """Without a `side`, for a single pass."""

        def describe() -> ImageStats:
            if side:
                return self.renderer.describe(*self.tensors(stroke, side))
            image = self._load(size, self.renderer.config.trims_borders)
            return self.renderer.describe(*as_tensors(image))

        return self._cached(("stats", bool(side), size := self._resize(stroke, side)), describe)

    def patches(self, stroke: float, side: int, search: Search, halvings: int = 0) -> Patches:
        def describe() -> Patches:
            uint8, visible = self.tensors(stroke, side)
            shrink = max(1, min(2**halvings, min(uint8.shape[1:3]) / LOOK.least_painting))
            pixels = resize(
                networks.to_pixels(uint8), [round(n / shrink) for n in uint8.shape[1:3]]
            )
            return Patches.of(pixels.clamp(0, 1), search, visible)

        return self._cached((search, halvings, self._resize(stroke, side)), describe)

    def texture(self, stroke: float, side: int) -> Texture:
        def describe() -> Texture:
            uint8, visible = self.tensors(stroke, side)
            return look_at(self.renderer.finisher, pad(uint8), visible).texture

        return self._cached(("texture", self._resize(stroke, side)), describe)

    def palette(self) -> Tensor:
        """A (1, 3, M) sample of its colours."""

        def take() -> Tensor:
            uint8, visible = self.tensors(1.0, LOOK.working_side)
            return sample(networks.to_pixels(uint8), LOOK.palette.colours, visible)

        return self._cached("palette", take)


def for_each_style(
    blends: Sequence[Sequence[Style]],
    strokes: Sequence[float],
    describe: Callable[[Style, float], Found],
    stack: Callable[[Sequence[Found]], Found] = concatenate,
) -> list[Found]:
    """For the first style of every picture's blend, then for the second, and so on: one batch."""
    return [stack(list(map(describe, styles, strokes))) for styles in zip(*blends, strict=True)]
