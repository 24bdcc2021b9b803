"""The networks that score pictures in `stylegrid eval`.

Models train against VGG. ResNet-18 and DINOv2 are second opinions, and mean something only while
nothing is trained against them.
"""

import math
from itertools import product

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
import torchvision
from PIL import Image, ImageOps
from torch import Tensor, nn

from stylegrid.models import files, networks
from stylegrid.render import devices
from stylegrid.render.batch import find_subject
from styleops.networks.layers import Conv
from styleops.painting.subject import face_boxes
from styleops.pixels import normalised

VGG_LAYERS = ("relu1_2", "relu2_2", "relu3_3", "relu4_3")
RESNET, DINO = "timm/resnet18.a1_in1k", "facebook/dinov2-small"
PIECE = 256
Samples = list[Tensor]


class Judges:
    def __init__(self, encoder: str | None) -> None:
        self.device = devices.chosen(None)
        self.vgg = networks.vgg_of(files.read_encoder("vgg16", VGG_LAYERS[-1], encoder))
        for layer in self.vgg.modules():
            if isinstance(layer, Conv):
                layer.border = "constant"
        self.resnet = torchvision.models.resnet18().eval()
        self.resnet.load_state_dict(safetensors.torch.load_file(files.download(RESNET)))
        self.dino = Dino(safetensors.torch.load_file(files.download(DINO), str(self.device)))
        for network in (self.vgg, self.resnet):
            network.to(self.device)

    def _pixels(self, image: Image.Image) -> Tensor:
        return networks.to_pixels(networks.uint8_of([image.convert("RGB")]).to(self.device))

    def _by_resnet(self, image: Image.Image) -> Samples:
        net = self.resnet
        maps = [net.bn1(net.conv1(normalised(self._pixels(image)))).relu()]
        for stage in (nn.Sequential(net.maxpool, net.layer1), net.layer2, net.layer3):
            maps.append(stage(maps[-1]))
        return [x.flatten(2) for x in maps]

    @torch.no_grad()
    def __call__(self, image: Image.Image) -> dict[str, Samples]:
        """Samples of features, shallow to deep. `brush` sees no colour and no tone curve."""
        taps = self.vgg.taps(self._pixels(image), VGG_LAYERS).values()
        levelled = ImageOps.equalize(image.convert("L"))
        return {
            "VGG": [x.relu().flatten(2) for x in taps],
            "ResNet": self._by_resnet(image),
            "brush": self._by_resnet(levelled) + self._by_resnet(levelled.reduce(2))[:3],
        }

    @torch.no_grad()
    def close_up(self, image: Image.Image) -> Samples:
        """The shallow samples of `brush`, pooled over a 3 x 3 spread of pieces at 100%."""
        levelled = ImageOps.equalize(image.convert("L"))
        corners = (np.linspace(0, side - PIECE, 3).astype(int).tolist() for side in image.size)
        pieces = (levelled.crop((x, y, x + PIECE, y + PIECE)) for x, y in product(*corners))
        seen = (self._by_resnet(piece)[:3] for piece in pieces)
        return [torch.cat(layer, 2) for layer in zip(*seen, strict=True)]

    @torch.no_grad()
    def faces_in(self, photo: Image.Image) -> list[tuple[int, int, int, int]]:
        """Boxes, as our own network finds them."""
        return face_boxes(find_subject(networks.uint8_of([photo]).to(self.device)), photo.size)

    @torch.no_grad()
    def subject_kept(self, picture: Image.Image, photo: Image.Image) -> float:
        """How well DINOv2's tokens agree, place by place."""
        pixels = torch.cat([self._pixels(x.resize((Dino.SIDE,) * 2)) for x in (picture, photo)])
        tokens = self.dino(normalised(pixels))
        ours, theirs = tokens - tokens.mean(1, keepdim=True)
        return F.cosine_similarity(ours, theirs).mean().item()


class Dino:
    """DINOv2-small's patch tokens, straight from Hugging Face's weights."""

    SIDE, PATCH, WIDTH, HEADS, DEPTH = 224, 14, 384, 6, 12

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self.weights = weights
        first, grid = weights["embeddings.position_embeddings"].tensor_split([1], 1)
        grid = grid.mT.unflatten(2, (math.isqrt(grid.shape[1]), -1))
        self.places = F.interpolate(grid, self.SIDE // self.PATCH, mode="bicubic")
        self.class_token = weights["embeddings.cls_token"] + first

    def __call__(self, pixels: Tensor) -> Tensor:
        patches = F.conv2d(pixels, *self._of("embeddings.patch_embeddings.projection"), self.PATCH)
        tokens = (patches + self.places).flatten(2).mT
        tokens = torch.cat([self.class_token.expand(len(tokens), -1, -1), tokens], 1)
        for layer in (f"encoder.layer.{n}" for n in range(self.DEPTH)):
            attended = self._attend(f"{layer}.attention", self._norm(f"{layer}.norm1", tokens))
            tokens = tokens + self.weights[f"{layer}.layer_scale1.lambda1"] * attended
            hidden = F.linear(self._norm(f"{layer}.norm2", tokens), *self._of(f"{layer}.mlp.fc1"))
            mixed = F.linear(F.gelu(hidden), *self._of(f"{layer}.mlp.fc2"))
            tokens = tokens + self.weights[f"{layer}.layer_scale2.lambda1"] * mixed
        return self._norm("layernorm", tokens)[:, 1:]

    def _attend(self, name: str, tokens: Tensor) -> Tensor:
        query, key, value = (
            F.linear(tokens, *self._of(f"{name}.attention.{part}"))
            .unflatten(2, (self.HEADS, -1))
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        attended = F.scaled_dot_product_attention(query, key, value)
        return F.linear(attended.transpose(1, 2).flatten(2), *self._of(f"{name}.output.dense"))

    def _norm(self, name: str, tokens: Tensor) -> Tensor:
        return F.layer_norm(tokens, [self.WIDTH], *self._of(name), eps=1e-6)

    def _of(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
