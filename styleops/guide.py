"""What a decoder is given beside the features."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from styleops.colour import affine


class Collage(NamedTuple):
    """The photo rebuilt from the painting's patches, for a decoder to mix with the photo."""

    pixels: Tensor  # (B, 3, H, W)
    subject: Tensor  # (B, 1, H / 4, W / 4), from 0 to 1

    def within(self, rows: slice, columns: slice) -> "Collage":
        down, across = (slice(axis.start // 4, axis.stop // 4) for axis in (rows, columns))
        return Collage(self.pixels[..., rows, columns], self.subject[..., down, across])


class Guide(NamedTuple):
    """One row for each picture. Images with a batch of one are shared by all."""

    photo: Tensor  # (B, 3, H, W)
    white: Tensor  # (B, 3, H, W), the pixels to paint over, whitened
    colouring: Tensor  # (B, 3, 3), from whitened pixels to the style's colours
    colour: Tensor  # (B, 3), the style's mean colour
    style_mean: Tensor  # (B, C), the style's mean features
    alpha: Tensor | None  # (B, 1, 1, 1), or None for 1
    abstraction: Tensor  # (B, 1)
    brushwork: Tensor | None = None  # (B, 1, 1, 1), the share of the marks that show, or None for 1
    collage: Collage | None = None
    shared: dict[str, Tensor] | None = None  # by all the pictures of this photo

    def once(self, name: str, make: Callable[[], Tensor]) -> Tensor:
        """For what depends only on the photo. The result must not be changed in place."""
        if self.shared is None:
            return make()
        if name not in self.shared:
            self.shared[name] = make()
        return self.shared[name]

    def coloured(self, white: Tensor) -> Tensor:
        """Whitened pixels in the style's colours, faded in over the photo by alpha."""
        return self.faded(self.photo, affine(self.colouring, self.colour, white))

    def faded(self, start: Tensor, end: Tensor) -> Tensor:
        if self.alpha is None:
            return end
        return (end * self.alpha).addcmul_(start, 1 - self.alpha)  # `lerp` is not vectorised here

    def unchanged(self, pixels: Tensor) -> "Guide":
        """A guide that shows these pixels in their own colours."""
        identity = torch.eye(3, device=pixels.device)[None]
        return self._replace(white=pixels, colouring=identity, colour=0 * identity[:, 0])


class Decoder(Protocol):
    @property
    def entry_matrix(self) -> Tensor | None:
        """The (K, C) weights of the first layer, if it is pointwise."""

    def enter(self, features: Tensor) -> Tensor:
        """The first layer. It is linear, so the points of a grid can share it."""

    def finish(self, entered: Tensor, guide: Guide, draft: bool = False) -> Tensor:
        """Unclamped (B, 3, H, W) pixels."""
