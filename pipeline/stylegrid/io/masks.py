"""From a map of class numbers to a mask."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from stylegrid.errors import Undecodable

# No mask is meant to be this faint all over, so such values are class numbers.
MOST_CLASSES_NOTICED = 40


class Region(NamedTuple):
    """The part of an image that a mask's file selects."""

    labels: tuple[int, ...] = ()  # none: where the mask is white
    invert: bool = False


def by_class(uri: str, image: Image.Image, region: Region) -> Image.Image | None:
    """White for the region's labels, or for the 1s among 0s and 1s. None for an ordinary mask."""
    numbers = _numbers(image)
    if region.labels:
        if numbers is None:
            raise Undecodable(uri, "it holds colours, and labels needs a map of class numbers")
        return Image.fromarray(np.isin(numbers, region.labels)).convert("L")
    if numbers is None or image.mode in ("1", "F") or _shows_a_mask(image):
        return None
    if (largest := int(numbers.max())) <= 1:
        return Image.fromarray(numbers == 1).convert("L")
    if largest <= MOST_CLASSES_NOTICED or image.mode == "P":
        raise Undecodable(uri, "it holds class numbers; name the classes to take under mask.labels")
    return None


def _numbers(image: Image.Image) -> np.ndarray | None:
    """A palette's indices, or the grey levels. None for an image in colour."""
    values = np.atleast_3d(np.asarray(image))
    if values.shape[2] > 2 and (values[..., 1:3] != values[..., :1]).any():
        return None
    return values[..., 0]


def _shows_a_mask(image: Image.Image) -> bool:
    """Whether its transparency or its palette of greys is what counts, and not its numbers."""
    if image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 255:
        return True
    greys = _numbers(image.convert("RGB")) if image.mode == "P" else None
    return greys is not None and greys.max() > MOST_CLASSES_NOTICED
