"""Where a photo's faces and main subject are."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from styleops.networks import subject as finder
from styleops.painting.look import LOOK
from styleops.pixels import resize, stretch


class Subject(NamedTuple):
    """(B, 1, h, w) maps from 0 to 1."""

    main: Tensor
    face: Tensor
    largeness: Tensor  # on a face: 0 if it is small, and 1 if it is large enough to carry marks

    @classmethod
    def find(cls, network: Callable[[Tensor], Tensor], photo: Tensor) -> "Subject":
        """The network sees every photo at one size, so that the same things are protected."""
        scale = min(1, finder.SIDE / min(photo.shape[2:])) / finder.ALIGNMENT
        size = [finder.ALIGNMENT * max(2, round(scale * n)) for n in photo.shape[2:]]
        main, face = network(resize(photo, size)).float().sigmoid().contiguous().split(1, 1)
        reach = LOOK.faces.reach
        largeness = F.avg_pool2d(face, reach, 1, reach // 2, count_include_pad=False)
        return cls(main, face, F.max_pool2d(largeness, reach, 1, reach // 2))

    def unprotected(self, size: Sequence[int]) -> Tensor:
        """The share of a change to the large shapes that each place takes."""
        return stretch((1 - LOOK.protection * self.main) * (1 - self.face), size)

    def on_faces(self, small_and_large: tuple[float, float], elsewhere: float = 0.0) -> Tensor:
        """A setting's value at each place."""
        small, large = small_and_large
        return elsewhere + self.face * (small - elsewhere + (large - small) * self.largeness)
