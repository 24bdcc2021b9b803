"""From weight files to torch modules and back, and between images and tensors."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from stylegrid.models import files as models
from styleops.decoder import Decoder
from styleops.encoder import Vgg


class StyleModel(nn.Module):
    """The networks in a decoder's file."""

    def __init__(self, card: models.Card) -> None:
        super().__init__()
        self.card = card
        self.decoder = Decoder(card.channels, card.stages, card.skips)
        self.student = Vgg.narrow(card.layers, card.student) if card.student else None

    @classmethod
    def of(cls, file: models.DecoderFile) -> "StyleModel":
        with torch.random.fork_rng(devices=[]):  # loading must not move a caller's random state
            networks = cls(file.card)
        networks.load_state_dict(tensors(file.weights))
        return networks

    def to_bytes(self) -> bytes:
        halves = {name: value.half() for name, value in self.state_dict().items()}
        return models.pack(arrays(halves), self.card.model_dump(mode="json"))


def vgg(weights: models.Arrays) -> Vgg:
    return Vgg(tensors(weights))


def tensors(values: models.Arrays) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in values.items()}


def arrays(values: dict[str, Tensor]) -> models.Arrays:
    return {name: tensor.detach().cpu().numpy() for name, tensor in values.items()}


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def to_pixels(uint8: Tensor) -> Tensor:
    """(B, H, W, C) bytes to (B, C, H, W) floats from 0 to 1."""
    # In planes, unlike features: three interleaved channels are too few for vector instructions.
    return uint8.permute(0, 3, 1, 2).contiguous() / 255


def to_uint8(pixels: Tensor) -> Tensor:
    return (pixels * 255).clamp_(0, 255).round_().to(torch.uint8).permute(0, 2, 3, 1).contiguous()


def uint8_of(images: list[Image.Image]) -> Tensor:
    return torch.from_numpy(np.stack([np.asarray(image) for image in images]))


def images_of(pixels: Tensor) -> list[Image.Image]:
    return [Image.fromarray(uint8) for uint8 in to_uint8(pixels.detach()).cpu().numpy()]
