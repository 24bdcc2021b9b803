"""Contents and their masks, at the size that they are rendered at."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from PIL import Image, ImageChops

from stylegrid.errors import BadInput, Undecodable
from stylegrid.io.images import Picture, Resize
from stylegrid.io.masks import Region

MAX_CONTENT_PIXELS = 120_000_000


class Loader(NamedTuple):
    """An input that can be read at any size, given the most pixels that the result may have."""

    uri: str
    load: Callable[[Resize, int], Picture]


def load_content(
    content: Loader, mask: Loader | None, resize: Resize, region: Region | None = None
) -> tuple[Picture, Image.Image | None]:
    picture = content.load(resize, MAX_CONTENT_PIXELS)
    return picture, mask and load_mask(mask, picture, resize, region)


def load_mask(mask: Loader, picture: Picture, resize: Resize, region: Region | None) -> Image.Image:
    """White where the style applies. If the file has transparency, that is the mask."""
    region = region or Region()
    found = mask.load(replace(resize, region=region), MAX_CONTENT_PIXELS)
    ratios = (width / height for width, height in (found.uncropped, picture.uncropped))
    if not math.isclose(*ratios, rel_tol=0.02 + 1 / min(found.uncropped)):
        raise BadInput(mask.uri, "the mask has other proportions than its image")
    white = found.image.getchannel("A") if found.image.mode == "RGBA" else found.image.convert("L")
    edges = Image.Resampling.NEAREST if region.labels else Image.Resampling.BILINEAR
    white = white.resize(picture.image.size, edges)
    return ImageChops.invert(white) if region.invert else white


def masked(style: Loader, mask: Loader, region: Region | None) -> Loader:
    """The style, transparent where the mask is black."""

    def load(resize: Resize, max_pixels: int) -> Picture:
        picture = style.load(resize, max_pixels)
        image = picture.image.convert("RGBA")
        shown = load_mask(mask, picture, resize, region)
        image.putalpha(ImageChops.darker(image.getchannel("A"), shown))
        if not image.getbbox():
            raise Undecodable(style.uri, "its style_mask leaves nothing of it")
        return replace(picture, image=image)

    return Loader(style.uri, load)
