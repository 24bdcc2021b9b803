"""Stylizing as an augmentation."""

import logging
import os
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

from stylegrid.errors import BadInput, Refused
from stylegrid.io import sources
from stylegrid.io.locations import located
from stylegrid.render.styles import Style
from stylegrid.stylizer import Source, Stylizer

MAX_STYLES_KEPT = 2048
log = logging.getLogger("stylegrid")


class RandomStyle(v2.Transform):
    """Gives each image a random style with chance `p`. Boxes, masks and labels pass through.

    `styles` is a list of images, or a folder, archive or pattern. It draws from torch's
    generator, so `torch.manual_seed` repeats it.
    """

    _transformed_types = (tv_tensors.Image, Image.Image, lambda value: type(value) is Tensor)

    def __init__(
        self,
        stylizer: Stylizer,
        styles: Sequence[Source] | str | os.PathLike[str],
        p: float = 0.5,
        **grid: Any,
    ) -> None:
        super().__init__()
        if isinstance(styles, str | os.PathLike):
            listing = sources.expand("styles", located("styles", os.fspath(styles)))
            styles = sorted(file.uri for file in listing.images)
        if not len(styles):
            raise Refused("styles: the list is empty. Name at least one.")
        self.stylizer, self.styles, self.p, self.grid = stylizer, list(styles), p, grid
        self._kept: OrderedDict[int, Style] = OrderedDict()
        self._broken: set[int] = set()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_kept": OrderedDict()}

    def transform(self, image: Any, params: dict[str, Any]) -> Any:
        if isinstance(image, Image.Image):
            rgb = v2.functional.pil_to_tensor(image.convert("RGB"))
            return v2.functional.to_pil_image(self._stylized(rgb[None])[0]).convert(
                image.mode if image.mode == "L" else "RGB"
            )
        pixels = image.as_subclass(Tensor)
        result = self._stylized(pixels.reshape(-1, *pixels.shape[-3:])).view(pixels.shape)
        return tv_tensors.wrap(result, like=image) if type(image) is not Tensor else result

    def _needs_transform_list(self, flat_inputs: list[Any]) -> list[bool]:
        """torchvision takes the first plain tensor for the image, though it may be a label."""
        labels = [type(value) is Tensor and value.dim() < 3 for value in flat_inputs]
        return super()._needs_transform_list(
            [None if label else value for label, value in zip(labels, flat_inputs, strict=True)]
        )

    def _stylized(self, pixels: Tensor) -> Tensor:
        chosen, result = (torch.rand(len(pixels)) < self.p).nonzero()[:, 0], pixels.clone()
        if len(chosen):
            styles, rgb = [self._draw() for _ in chosen], pixels[chosen]
            is_grey = rgb.shape[1] == 1
            rgb = rgb.expand(-1, 3, -1, -1) if is_grey else rgb
            painted = self.stylizer.batch(rgb, styles, per_image=True, **self.grid)
            result[chosen] = v2.functional.rgb_to_grayscale(painted) if is_grey else painted
        return result

    def _draw(self) -> Style:
        while len(self._broken) < len(self.styles):
            index = int(torch.randint(len(self.styles), ()))
            if index not in self._broken and (style := self._style(index)):
                return style
        raise Refused("styles: none of them can be read.")

    def _style(self, index: int) -> Style | None:
        if not (style := self._kept.pop(index, None)):
            try:
                style = self.stylizer.style(self.styles[index])
                style.stats()
            except (BadInput, FileNotFoundError) as error:
                log.warning("Passing over a style. %s", error)
                self._broken.add(index)
                return None
        self._kept[index] = style
        if len(self._kept) > MAX_STYLES_KEPT:
            self._kept.popitem(last=False)
        return style
