"""Where a photo's faces and main subject are."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.networks import subject as finder
from styleops.painting.look import LOOK
from styleops.pixels import stretch

# For reporting faces, and not for painting them.
SURE, LEAST_FACE_PLACES = 0.9, 6


def searched_size(height: int, width: int) -> list[int]:
    """At which the finder is to see a photo."""
    scale = min(
        LOOK.faces.side / min(height, width), (LOOK.max_working_pixels / (height * width)) ** 0.5
    )
    return [finder.ALIGNMENT * max(2, round(scale * n / finder.ALIGNMENT)) for n in (height, width)]


class Subject(NamedTuple):
    """(B, 1, h, w) maps from 0 to 1."""

    main: Tensor
    face: Tensor
    largeness: Tensor  # on a face: 0 if it is small, and 1 if it is large enough to carry marks

    @classmethod
    def of(cls, logits: Tensor) -> "Subject":
        """From the finder's answer."""
        main, face = logits.float().sigmoid().contiguous().split(1, 1)
        (low, high), reach = LOOK.faces.chances, LOOK.faces.reach
        face = ((face - low) / (high - low)).clamp(0, 1)
        largeness = F.avg_pool2d(face, reach, 1, reach // 2, count_include_pad=False)
        return cls(main, face, F.max_pool2d(largeness, reach, 1, reach // 2))

    def unprotected(self, size: Sequence[int]) -> Tensor:
        """The share of a change to the large shapes that each place takes."""
        return stretch((1 - LOOK.protection * self.main) * (1 - self.face), size)

    def on_faces(
        self,
        small_and_large: tuple[float, float],
        elsewhere: float = 0.0,
        side: int = LOOK.faces.side,
    ) -> Tensor:
        """A setting's value at each place. In a picture with a longer `side`, faces are larger."""
        (small, large), scale = small_and_large, side / LOOK.faces.side
        largeness = (self.largeness * scale**2).clamp_max(1)
        return elsewhere + self.face * (small - elsewhere + (large - small) * largeness)


def face_boxes(subject: Subject, size: tuple[int, int]) -> list[tuple[int, int, int, int]]:
    """(left, top, right, bottom) in one photo of this (width, height). It waits for the device."""
    sure = subject.face[:1] > SURE
    # Each patch of sure places takes the highest number within it.
    labels, last = (
        sure * torch.arange(1.0, sure.numel() + 1, device=sure.device).view(sure.shape),
        None,
    )
    while last is None or not labels.equal(last):
        last, labels = labels, F.max_pool2d(labels, 3, 1, 1) * sure
    scale, boxes = [n / cells for n, cells in zip(size, sure.shape[:1:-1], strict=True)], []
    for label in labels[sure].unique():
        places = (labels[0, 0] == label).nonzero().flip(1)
        if len(places) >= LEAST_FACE_PLACES:
            corners = torch.cat([places.amin(0), places.amax(0) + 1]).tolist()
            left, top, right, bottom = (
                round(n * x) for n, x in zip(corners, 2 * scale, strict=True)
            )
            boxes.append((left, top, right, bottom))
    return boxes
