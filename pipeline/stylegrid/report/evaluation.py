"""Scores of decoders on held-out pairs, by two networks.

Decoders train against VGG. ResNet-18 is a second opinion, and nothing may be trained against it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import safetensors.torch
import torch
import torchvision
from PIL import Image
from torch import Tensor, nn

from stylegrid.errors import Refused
from stylegrid.io import images
from stylegrid.io.sources import expand, located
from stylegrid.models import files as models
from stylegrid.models import networks
from stylegrid.stylizer import Stylizer, load_image
from styleops import losses
from styleops.colour import normalised
from styleops.layers import Conv

VGG_LAYERS = ("relu1_2", "relu2_2", "relu3_3", "relu4_3")
RESNET = "timm/resnet18.a1_in1k"
Samples = list[Tensor]


class Judges:
    """Each gives four samples of an image's features, shallow to deep. Both pad with zeros."""

    def __init__(self, encoder: str | None) -> None:
        self.device = networks.default_device()
        self.vgg = networks.vgg(models.read_encoder("vgg16", VGG_LAYERS[-1], encoder))
        for layer in self.vgg.modules():
            if isinstance(layer, Conv):
                layer.border = "constant"
        self.resnet = torchvision.models.resnet18().eval()
        self.resnet.load_state_dict(safetensors.torch.load_file(models.download(RESNET)))
        for network in (self.vgg, self.resnet):
            network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def __call__(self, image: Image.Image) -> dict[str, Samples]:
        pixels, net = networks.to_pixels(networks.uint8_of([image]).to(self.device)), self.resnet
        maps = [net.bn1(net.conv1(normalised(pixels))).relu()]
        for stage in (nn.Sequential(net.maxpool, net.layer1), net.layer2, net.layer3):
            maps.append(stage(maps[-1]))
        taps = self.vgg.taps(pixels, VGG_LAYERS).values()
        return {"VGG": [x.relu().flatten(2) for x in taps], "ResNet": [x.flatten(2) for x in maps]}


class Reference:
    """One pair as one judge sees it."""

    def __init__(self, content: Samples, style: Samples) -> None:
        self.content = content
        self.styles = [losses.Gaussian(sample) for sample in style]
        self.starts = {name: self._distances(name, content) for name in losses.STYLE_LOSSES}

    def _distances(self, loss: str, samples: Samples) -> Tensor:
        pairs = zip(samples, self.styles, strict=True)
        return torch.cat(
            [losses.STYLE_LOSSES[loss](losses.Gaussian(x), style) for x, style in pairs]
        )

    def left(self, loss: str, picture: Samples) -> float:
        """The picture's distance from the style, as a share of the content's."""
        return (self._distances(loss, picture) / self.starts[loss]).mean().item()

    def kept(self, picture: Samples) -> float:
        """The per-channel correlation with the content, in the two deeper layers."""
        ours, theirs = (
            [x - x.mean(2, keepdim=True) for x in s[2:]] for s in (picture, self.content)
        )
        return fmean(
            torch.cosine_similarity(a, b, 2).mean().item()
            for a, b in zip(ours, theirs, strict=True)
        )


def psnr(a: Image.Image, b: Image.Image) -> float:
    error = np.mean(np.square(np.asarray(a, np.float64) - np.asarray(b)))
    return 10 * math.log10(255**2 / error) if error else math.inf


def evaluate(
    decoders: Sequence[str],
    content: str,
    style: str,
    methods: Sequence[str],
    size: int | None,
    encoder: str | None,
) -> list[dict[str, str]]:
    photos, paintings = (
        sorted(file.uri for file in expand(place, located(place, source))[1])
        for place, source in (("--content", content), ("--style", style))
    )
    if len(photos) != len(paintings):
        raise Refused(
            f"{len(photos)} contents and {len(paintings)} styles do not pair up. Even them out."
        )
    encoder = encoder and located("--encoder", encoder)
    entrants = {}
    for decoder in decoders or (models.shipped("cwft"), models.shipped("projection")):
        for method in models.read_decoder(located("decoder", decoder)).card.methods:
            if not methods or method in methods:
                name = decoder if decoders else "shipped"
                entrants[name, method] = Stylizer(method, model=decoder, encoder=encoder)
    if not entrants:
        raise Refused("--method: none of these decoders was trained for it. Leave it out.")

    judges = Judges(encoder)
    scores: dict[tuple[str, str], dict[str, list[float]]] = {
        key: defaultdict(list) for key in entrants
    }
    for pair in zip(photos, paintings, strict=True):
        photo, painting = (images.on_white(load_image(uri, images.Resize(size))) for uri in pair)
        seen = judges(photo), judges(painting)
        references = {judge: Reference(seen[0][judge], seen[1][judge]) for judge in seen[0]}
        firsts: dict[str, Image.Image] = {}  # by method
        for key, stylizer in entrants.items():
            (_, unchanged), (_, picture) = stylizer.sweep(photo, painting, alpha=[0, 1])
            judged, row = judges(picture), scores[key]
            for judge, reference in references.items():
                row[f"{judge} style_left"].append(reference.left("wasserstein", judged[judge]))
                row[f"{judge} content_kept"].append(reference.kept(judged[judge]))
            for loss in ("mean_covariance", "mean_deviation"):
                row[loss].append(references["VGG"].left(loss, judged["VGG"]))
            row["content distance"].append(
                losses.relative_error(judged["VGG"][2], seen[0]["VGG"][2]).item()
            )
            row["alpha 0, dB"].append(psnr(unchanged, photo))
            row["from the first, dB"].append(psnr(picture, firsts.setdefault(key[1], picture)))
    return [
        {"decoder": name, "method": method, **{k: f"{fmean(v):.3f}" for k, v in row.items()}}
        for (name, method), row in scores.items()
    ]
