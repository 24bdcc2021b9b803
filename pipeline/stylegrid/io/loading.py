"""Contents and their masks, at the size that they are rendered at."""

import math
from collections.abc import Callable
from typing import NamedTuple

from PIL import Image

from stylegrid.errors import BadInput
from stylegrid.io.images import Picture, Resize

MAX_CONTENT_PIXELS = 120_000_000


class Loader(NamedTuple):
    """An input that can be read at any size, given the most pixels that the result may have."""

    uri: str
    load: Callable[[Resize, int], Picture]


def load_content(
    content: Loader, mask: Loader | None, resize: Resize
) -> tuple[Picture, Image.Image | None]:
    """White in the mask applies the style. If its file has transparency, that is the mask."""
    picture = content.load(resize, MAX_CONTENT_PIXELS)
    if mask is None:
        return picture, None
    found = mask.load(resize, MAX_CONTENT_PIXELS)
    ratios = (width / height for width, height in (found.uncropped, picture.uncropped))
    if not math.isclose(*ratios, rel_tol=0.02 + 1 / min(found.uncropped)):
        raise BadInput(mask.uri, "the mask has other proportions than its content")
    region = found.image.getchannel("A") if found.image.mode == "RGBA" else found.image.convert("L")
    return picture, region.resize(picture.image.size, Image.Resampling.BILINEAR)
