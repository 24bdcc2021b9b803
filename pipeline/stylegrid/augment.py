"""Stylizing as an augmentation."""

import logging
import math
import os
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

from stylegrid.config.axes import Point
from stylegrid.errors import BadInput, Refused
from stylegrid.io import sources
from stylegrid.io.locations import located
from stylegrid.render.styles import Style
from stylegrid.stylizer import Source, Stylizer

MAX_STYLES_KEPT = 2048
COLOUR_MODES = ("RGB", "RGBA", "CMYK", "YCbCr")
# A further image of a sample with no more colours than this is a label map.
MAX_LABEL_COLOURS = 48
log = logging.getLogger("stylegrid")


class StyleDraw(NamedTuple):
    """What one sample was given."""

    style: int  # its place in `RandomStyle.styles`
    point: Point


class RandomStyle(v2.Transform):
    """Gives each sample a random style with chance `p`. Boxes, masks and labels pass through.

    `styles` is a list of images, or a folder, archive or pattern. It draws from torch's
    generator, so `torch.manual_seed` repeats it. `last_draws` has the last call's draws: one for a
    sample or one for each image of a batch, and None where no style was given.
    """

    _transformed_types = (
        tv_tensors.Image,
        tv_tensors.Video,
        Image.Image,
        lambda value: type(value) is Tensor,
    )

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
        if not 0 <= p <= 1:
            raise Refused(f"p: {p} is no chance. Give a number from 0 to 1.")
        self.stylizer, self.styles, self.p = stylizer, list(styles), p
        self.point = stylizer.point(grid)
        self.last_draws: list[StyleDraw | None] = []
        self._kept: OrderedDict[int, Style] = OrderedDict()
        self._broken: set[int] = set()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_kept": OrderedDict()}

    def _needs_transform_list(self, flat_inputs: list[Any]) -> list[bool]:
        """torchvision takes every PIL image and the first plain tensor for photos."""
        pictures = [x for x in flat_inputs if isinstance(x, Image.Image) and _has_8_bits(x)]
        # A dict may list the mask before its photo.
        main = min(pictures, key=_looks_like_labels, default=None) if pictures[1:] else None
        photos = [None if _is_annotation(value, main) else value for value in flat_inputs]
        return super()._needs_transform_list(photos)

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        counts = {_samples_in(value) for value in flat_inputs} or {0}
        if len(counts) > 1:
            raise Refused(
                f"RandomStyle: one input holds {min(counts)} samples and another {max(counts)}."
            )
        chosen = (torch.rand(counts.pop()) < self.p).tolist()
        self.last_draws = [self._draw() if one else None for one in chosen]
        return {"draws": self.last_draws}

    def transform(self, image: Any, params: dict[str, Any]) -> Any:
        draws = params["draws"]
        if not any(draws):
            return image
        if isinstance(image, Image.Image):
            rgb = v2.functional.pil_to_tensor(image.convert("RGB"))
            picture = v2.functional.to_pil_image(self._stylize(rgb[None], draws)[0])
            picture = picture.convert("L") if image.mode in ("L", "LA") else picture
            if image.mode in ("RGBA", "LA"):
                picture.putalpha(image.getchannel("A"))
            return picture
        pixels = image.as_subclass(Tensor).reshape(-1, *image.shape[-3:])
        frames = [draw for draw in draws for _ in range(len(pixels) // len(draws))]
        result = self._stylize(pixels, frames).view(image.shape)
        return tv_tensors.wrap(result, like=image) if type(image) is not Tensor else result

    def _stylize(self, pixels: Tensor, draws: Sequence[StyleDraw | None]) -> Tensor:
        chosen = {place: draw for place, draw in enumerate(draws) if draw}
        result, rgb = pixels.clone(), pixels[list(chosen)]
        is_grey = rgb.shape[1] == 1
        painted = self.stylizer.render(
            rgb.expand(-1, 3, -1, -1) if is_grey else rgb,
            [[self._style(draw.style)] for draw in chosen.values()],
            [draw.point for draw in chosen.values()],
        )
        result[list(chosen)] = v2.functional.rgb_to_grayscale(painted) if is_grey else painted
        return result

    def _draw(self) -> StyleDraw:
        while len(self._broken) < len(self.styles):
            index = int(torch.randint(len(self.styles), ()))
            if index not in self._broken:
                try:
                    self._style(index).stats()
                    return StyleDraw(index, self.stylizer.draw(self.point))
                except (BadInput, FileNotFoundError) as error:
                    log.warning("Passing over a style. %s", error)
                    self._broken.add(index)
        raise Refused("styles: none of them can be read.")

    def _style(self, index: int) -> Style:
        style = self._kept.pop(index, None) or self.stylizer.style(self.styles[index])
        self._kept[index] = style
        if len(self._kept) > MAX_STYLES_KEPT:
            self._kept.popitem(last=False)
        return style


def _has_8_bits(image: Image.Image) -> bool:
    return image.mode[0] not in "IF1"


def _looks_like_labels(image: Image.Image) -> tuple[bool, bool]:
    return image.getcolors(MAX_LABEL_COLOURS) is not None, image.mode not in COLOUR_MODES


def _is_annotation(value: Any, main: Image.Image | None) -> bool:
    """A label, a depth map, or a mask beside the sample's `main` PIL image."""
    if not isinstance(value, Image.Image):
        return type(value) is Tensor and value.dim() < 3
    if not _has_8_bits(value):
        return True
    if main is None or value is main:
        return False
    same_kind = value.mode in COLOUR_MODES or value.mode == main.mode == "L"
    return not same_kind or value.getcolors(MAX_LABEL_COLOURS) is not None


def _samples_in(value: Any) -> int:
    if isinstance(value, Image.Image):
        return 1
    return math.prod(value.shape[: -4 if isinstance(value, tv_tensors.Video) else -3])
