"""Images as the renderer takes them."""

from itertools import product

import numpy as np
import torch
from PIL import Image, ImageChops, ImageStat
from torch import Tensor

from stylegrid.models import networks

# A border may vary by this much, as JPEG makes it.
BORDER_TOLERANCE = 6
LEAST_BORDER, LEAST_FRAMED_SHARE = 2, 0.25


def as_tensors(
    image: Image.Image, region: Image.Image | None = None
) -> tuple[Tensor, Tensor | None]:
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


def inside_border(image: Image.Image) -> tuple[int, int, int, int] | None:
    """The box within a flat frame or letterbox, or None if there is none.

    A border has bars on two opposite sides and straight inner edges, which a plain sky lacks.
    """
    width, height = image.size
    if image.mode != "RGB":
        return None
    corners = np.array([image.getpixel(at) for at in product((0, width - 1), (0, height - 1))])
    if np.ptp(corners, 0).max() > BORDER_TOLERANCE:
        return None
    values, corner = np.asarray(image), corners[0]
    off = np.zeros((height, width), bool)
    for channel, level in zip(values.transpose(2, 0, 1), corner, strict=True):
        off |= (channel < level - BORDER_TOLERANCE) | (channel > level + BORDER_TOLERANCE)
    if not off.any():
        return None
    (top, bottom), (left, right) = (_between_bars(off.max(axis)) for axis in (1, 0))
    inner = off[top:bottom, left:right]
    # The first lines may hold no more than JPEG's ringing.
    lines = [inner[:4].any(0), inner[-4:].any(0)] * bool(top)
    lines += [inner[:, :4].any(1), inner[:, -4:].any(1)] * bool(left)
    large = min(inner.shape[0] / height, inner.shape[1] / width) >= LEAST_FRAMED_SHARE
    straight = bool(lines) and all(line.mean() > 0.5 for line in lines)
    return (left, top, right, bottom) if large and straight else None


def _between_bars(used: np.ndarray) -> tuple[int, int]:
    before, after = int(used.argmax()), int(used[::-1].argmax())
    return (before, len(used) - after) if min(before, after) >= LEAST_BORDER else (0, len(used))
