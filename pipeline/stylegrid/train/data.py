"""Training crops. Draw number n is the same crop on any worker and after any restart."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from PIL import Image, ImageEnhance

from stylegrid.errors import BadInput, Stopped
from stylegrid.io import images, readers

TRIES_PER_DRAW = 50
BOLD_CANDIDATES, MAX_CONTRAST = 3, 1.5


@lru_cache(8)
def _epoch_order(count: int, seed: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


@dataclass
class Crops:
    members: Sequence[str]  # URIs
    size: int
    crop: int
    seed: tuple[int, ...]
    largest: int | None = None  # larger images keep their own short side, up to this
    bold: bool = False
    skipped: dict[str, str] = field(default_factory=dict)

    def draw(self, number: int) -> Image.Image:
        if not self.bold:
            return self._draw(number)
        crops = (self._draw(BOLD_CANDIDATES * number + n) for n in range(BOLD_CANDIDATES))
        contrast = np.random.default_rng((*self.seed, 2, number)).uniform(1, MAX_CONTRAST)
        return ImageEnhance.Contrast(max(crops, key=_busyness)).enhance(contrast)

    def _draw(self, number: int) -> Image.Image:
        """Every member comes once per epoch. A random other stands in for an unreadable one."""
        epoch, place = divmod(number, len(self.members))
        index = _epoch_order(len(self.members), (*self.seed, 0, epoch))[place]
        random = np.random.default_rng((*self.seed, 1, number))
        for _ in range(TRIES_PER_DRAW if len(self.members) > 1 else 1):
            member = self.members[index]
            try:
                return self._cropped(member, random)
            except BadInput as error:
                self.skipped[member] = error.reason
            except FileNotFoundError as error:
                self.skipped[member] = str(error)
            index = random.integers(len(self.members))
        raise Stopped(f"No image can be read. One is {member}: {self.skipped[member]}.")

    def _cropped(self, member: str, random: np.random.Generator) -> Image.Image:
        data, side = readers.read(member), self.size
        if self.largest:
            side = max(side, min(*images.size_of(data), self.largest))
        picture = images.decode(member, data, images.Resize(side))
        image = images.on_white(picture.image)
        left, top = (int(random.integers(side - self.crop + 1)) for side in image.size)
        image = image.crop((left, top, left + self.crop, top + self.crop))
        return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if random.random() < 0.5 else image


def _busyness(image: Image.Image) -> float:
    """The root favours marks all over the crop to a few hard edges."""
    grey = np.asarray(image.convert("L"), np.float32)
    return sum(float(np.sqrt(np.abs(np.diff(grey, axis=axis))).mean()) for axis in (0, 1))
