"""What a batch of pairs costs a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from torch import Tensor, nn

from stylegrid.models.networks import StyleModel
from stylegrid.train.perceptual import Encoded, PerceptualLoss
from styleops.transforms.terms import Strengths


def full_strength(pixels: Tensor) -> Strengths:
    """For each image: one style, with alpha and beta at 1."""
    ones = pixels.new_ones(len(pixels), 1, 2)
    return Strengths(ones[:, 0, 0], ones[:, 0], ones)


class Objective(nn.Module, ABC):
    """A module, so that DistributedDataParallel can wrap the whole step."""

    def __init__(self, model: StyleModel, perceptual: PerceptualLoss) -> None:
        super().__init__()
        self.model, self.perceptual = model, perceptual

    @abstractmethod
    def forward(
        self, method: str, content: Encoded, style: Encoded, seed: int
    ) -> dict[str, Tensor]:
        """Each weighted term, as (B,) values. `seed` decides the step's random choices."""

    @abstractmethod
    def previews(self, content: Encoded, style: Encoded) -> Iterator[tuple[str, Tensor]]:
        """Pictures for each way in which the model is used, with its name."""
