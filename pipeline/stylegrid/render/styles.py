"""A style image, with all that has been found out about it."""

import copy
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
from PIL import Image
from torch import Tensor

from stylegrid.errors import BadInput, Undecodable
from stylegrid.io.images import Resize
from stylegrid.io.loading import Loader
from stylegrid.models import networks
from stylegrid.render import devices
from stylegrid.render.inputs import as_tensors
from stylegrid.render.renderer import Renderer
from styleops.palette import colour_sample
from styleops.patches import Patches
from styleops.terms import ImageStats

Found = TypeVar("Found")

DEFAULT_SIZE = 512
MAX_PIXELS = 70_000_000
# A cascade never reads a painting larger than this, and asks for it in steps of this many pixels.
LARGEST_LEVEL, SIDE_STEP = 1024, 16
PALETTE_SIDE = 256
# A smaller painting has so few patches that they repeat as stripes.
LEAST_PATCHED_SIDE = 96


class Style:
    """Described once at each size, however often it is used. `Stylizer.style` makes one."""

    def __init__(self, source: Loader, renderer: Renderer) -> None:
        self.source, self.renderer = source, renderer
        self._found: dict[Hashable, Any] = {}

    def _kept(self, key: Hashable, find: Callable[[], Found]) -> Found:
        """An error is kept too, so that a broken file is read once."""
        if key not in self._found:
            try:
                with devices.own_stream(self.renderer.device):  # finished before others read it
                    self._found[key] = find()
            except BadInput as error:
                self._found[key] = copy.copy(error)  # without the traceback and the file's bytes
        if isinstance(found := self._found[key], BadInput):
            raise copy.copy(found)
        return found

    def _resize(self, stroke: float, level: int | None) -> Resize:
        """At a cascade's `level`, the style is as large as the picture, if it has the pixels."""
        size = self.renderer.config.style_size
        if level is None:
            return Resize(size or DEFAULT_SIZE, enlarge=size is not None, scale=stroke)
        side = min(level, LARGEST_LEVEL) * (size or DEFAULT_SIZE) / DEFAULT_SIZE
        side = max(2, round(side / SIDE_STEP)) * SIDE_STEP
        return Resize(side, enlarge=size is not None, scale=stroke)

    def _load(self, resize: Resize) -> Image.Image:
        image = self.source.load(resize, MAX_PIXELS).image
        if image.mode == "RGBA" and not image.getbbox():
            raise Undecodable(self.source.uri, "the style is wholly transparent")
        return image

    def tensors(self, stroke: float, level: int | None) -> tuple[Tensor, Tensor | None]:
        """Its bytes, and which pixels are visible. These are not kept."""
        return as_tensors(self._load(self._resize(stroke, level)))

    def stats(self, stroke: float = 1.0, level: int | None = None) -> ImageStats:
        return self._kept(
            self._resize(stroke, level),
            lambda: self.renderer.describe(*self.tensors(stroke, level)),
        )

    def patches(self, stroke: float, level: int) -> Patches:
        def describe() -> Patches:
            uint8, visible = self.tensors(stroke, level)
            if min(uint8.shape[1:3]) < LEAST_PATCHED_SIDE:
                uint8, visible = as_tensors(self._load(Resize(LEAST_PATCHED_SIDE)))
            return Patches.of(networks.to_pixels(uint8.to(self.renderer.device)), visible)

        return self._kept(("patches", self._resize(stroke, level)), torch.no_grad()(describe))

    def palette(self) -> Tensor:
        """A (3, N) sample of its colours."""

        def sample() -> Tensor:
            uint8, visible = as_tensors(self._load(Resize(PALETTE_SIDE, enlarge=False)))
            pixels = networks.to_pixels(uint8.to(self.renderer.device))
            return colour_sample(pixels, visible)

        return self._kept("palette", torch.no_grad()(sample))
