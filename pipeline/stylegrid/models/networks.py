"""From weight files to torch modules and back, and between images and tensors."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from stylegrid.models import files, vgg
from styleops.kernels.optimize import Network, optimize_for_inference
from styleops.networks import standalone
from styleops.networks.decoder import VggDecoder
from styleops.networks.finisher import Finisher
from styleops.networks.subject import SubjectFinder
from styleops.networks.vgg import Vgg


class StyleModel(nn.Module):
    """The networks in a model's file."""

    def __init__(self, card: files.Card) -> None:
        super().__init__()
        self.card = card
        self.decoder: standalone.Decoder | VggDecoder
        self.encoder: standalone.Encoder | None = None
        self.student: Vgg | None = None
        if card.standalone:
            last_size, trunk = (1, card.width // 2) if card.collage else (3, card.width * 2 // 3)
            self.encoder = standalone.Encoder(card.width, card.channels, last_size)
            self.decoder = standalone.Decoder(card.width, card.channels, trunk, card.collage)
        else:
            linked = (vgg.geometry(layer) for layer in card.skip_layers)
            links = {one["stride"]: one["channels"] for one in linked}
            self.decoder = VggDecoder(card.channels, card.stages, links, card.skips is True)
        if card.student:
            self.student = Vgg.narrow(list(vgg.layers(card.encoder)), card.student)

    @classmethod
    def of(cls, file: files.ModelFile) -> "StyleModel":
        with torch.random.fork_rng(devices=[]):  # loading must not move a caller's random state
            networks = cls(file.card)
        networks.load_state_dict(tensors(file.weights))
        return networks

    def to_bytes(self) -> bytes:
        return packed(self, self.card.model_dump(mode="json"))


def packed(network: nn.Module, notes: dict[str, Any]) -> bytes:
    return files.pack(arrays({k: v.half() for k, v in network.state_dict().items()}), notes)


def vgg_of(weights: files.Arrays, skip_layers: Sequence[str] = ()) -> Vgg:
    return Vgg(tensors(weights), skip_layers).float()


def _shipped(kind: Callable[[], Network], path: str) -> Network:
    with torch.random.fork_rng(devices=[]):
        network = kind()
    network.load_state_dict(tensors(files.unpack(path)[0]))
    return network


def subject_finder() -> SubjectFinder:
    return _shipped(SubjectFinder, files.SUBJECT_FINDER)


def finisher() -> Finisher:
    return _shipped(Finisher, files.FINISHER)


def narrow_vgg() -> Vgg:
    """VGG-16 up to relu4_2, distilled to a sixth of the work. It ships in the package."""
    return vgg_of(files.unpack(files.NARROW_VGG)[0])


def frozen(
    load: Callable[[], Network], device: torch.device, dtype: torch.dtype = torch.float32
) -> Network:
    """One of the three networks above, ready for inference. A process keeps one copy."""
    return _frozen(load, device, dtype)


@cache
@torch.inference_mode(False)  # gradients may be taken through it later
def _frozen(load: Callable[[], Network], device: torch.device, dtype: torch.dtype) -> Any:
    return optimize_for_inference(load(), device, dtype)


def tensors(values: files.Arrays) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in values.items()}


def arrays(values: dict[str, Tensor]) -> files.Arrays:
    return {name: tensor.detach().cpu().numpy() for name, tensor in values.items()}


def to_pixels(uint8: Tensor, interleaved: bool = False) -> Tensor:
    """(B, H, W, C) bytes to (B, C, H, W) floats from 0 to 1."""
    if interleaved:
        return uint8.contiguous().float().div_(255).permute(0, 3, 1, 2)
    # Most operations are quicker on planes: three interleaved channels are too few to vectorise.
    return uint8.permute(0, 3, 1, 2).contiguous().float().div_(255)


def to_uint8(pixels: Tensor) -> Tensor:
    uint8 = (pixels * 255).clamp_(0, 255).round_().to(torch.uint8)
    # A CPU interleaves planes several times faster by stacking than by copying.
    return (
        torch.stack(uint8.unbind(1), 3)
        if uint8.is_contiguous()
        else uint8.permute(0, 2, 3, 1).contiguous()
    )


def uint8_of(images: list[Image.Image]) -> Tensor:
    return torch.from_numpy(np.stack([np.asarray(image) for image in images]))


def images_of(pixels: Tensor) -> list[Image.Image]:
    return [Image.fromarray(uint8) for uint8 in to_uint8(pixels.detach()).cpu().numpy()]
