"""What a decoder is given beside the features."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

from styleops.pixels import affine


class Collage(NamedTuple):
    """The photo rebuilt from the painting's patches, for a decoder to mix with the photo."""

    pixels: Tensor  # (B, 3, H, W)
    subject: Tensor  # (B, 1, H / 4, W / 4), from 0 to 1
    abstraction: Tensor  # (B, 1, 1, 1)


class Guide(NamedTuple):
    """One row for each picture. Images with a batch of one are shared by all."""

    photo: Tensor  # (B, 3, H, W)
    white: Tensor  # (B, 3, H, W), the pixels to paint over, whiten
    colouring: Tensor  # (B, 3, 3), from whitened pixels to the style's colours
    colour: Tensor  # (B, 3), the style's mean colour
    style_mean: Tensor  # (B, C), the style's mean features
    alpha: Tensor | None  # (B, 1, 1, 1), or None for 1
    brushwork: Tensor | None = None  # (B, 1, 1, 1), the share of the marks that show, or None for 1
    unturned: Tensor | None = None  # the colouring without a variant's turn, if there is one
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


class Decoder(Protocol):
    """It reads one or more levels of features. Level 0 is the deepest."""

    # Whether betas choose among the components and keep the variance, or scale them as they are.
    keeps_contrast: bool

    @property
    def entry_matrix(self) -> Tensor | None:
        """The (K, C) weights of the first layer, if it is pointwise."""

    def enter(self, features: Tensor, level: int = 0) -> Tensor:
        """A level's first layer. It is linear, so the points of a grid can share it."""

    def finish(self, entered: Sequence[Tensor], guide: Guide, draft: bool = False) -> Tensor:
        """Unclamped (B, 3, H, W) pixels."""
