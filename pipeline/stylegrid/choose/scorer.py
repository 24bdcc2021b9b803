"""Scoring pictures as the narrow VGG sees them, at a small size."""

from collections.abc import Sequence
from functools import cache, lru_cache

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from stylegrid.errors import BadInput
from stylegrid.io import images, readers
from stylegrid.models import networks
from stylegrid.plan.inputs.files import Input, read_unchanged
from stylegrid.render.style_loss import narrow_vgg
from stylegrid_manifests.log import Row
from styleops import losses

SIDE = 80
STYLE_LAYERS, SUBJECT_LAYER = ("pixels", "relu1_2", "relu2_2", "relu3_3"), "relu4_1"
LAYOUT_SIDE, TEXTURE_WEIGHT = 4, 0.2


class Seen:
    def __init__(self, uri: str, data: bytes, resize: images.Resize) -> None:
        image = images.on_white(images.decode(uri, data, resize).image)
        # One shape for all, so that every picture costs the same.
        image = image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, reducing_gap=2)
        self.pixels = networks.to_pixels(networks.uint8_of([image]))
        vgg = narrow_vgg(torch.device("cpu"), torch.float32)
        taps = vgg.taps(self.pixels, [*STYLE_LAYERS[1:], SUBJECT_LAYER])
        samples = {name: maps.relu_().flatten(2) for name, maps in taps.items()}
        samples["pixels"] = self.pixels.flatten(2)
        self.subject = samples[SUBJECT_LAYER]
        self.gaussians = [losses.Gaussian(samples[name]) for name in STYLE_LAYERS]

    def distances(self, style: "Seen") -> Tensor:
        return torch.cat(list(map(losses.wasserstein, self.gaussians, style.gaussians)))

    def embedding(self) -> list[float]:
        """Where the colours lie, and how strongly each kind of stroke shows."""
        layout = F.adaptive_avg_pool2d(self.pixels, LAYOUT_SIDE).flatten()
        texture = (self.gaussians[2].variances[0] + 1).log() / 2
        return torch.cat([layout, TEXTURE_WEIGHT * texture]).tolist()


@lru_cache(512)
def _input(file: Input, resize: images.Resize) -> Seen | None:
    try:
        return Seen(file.uri, read_unchanged(file), resize)
    except BadInput:
        return None


@torch.no_grad()
def score_pictures(root: str, pictures: Sequence[Row]) -> list[Row]:
    """Each has an id, sha256, path, inputs and the content's resize. Lost files are left out."""
    start = cache(Seen.distances)
    rows = []
    for picture in pictures:
        uri, inputs = f"{root}/{picture['path']}", picture["inputs"]
        try:
            seen = Seen(uri, readers.read(uri), images.Resize())
        except (BadInput, FileNotFoundError):
            continue
        row = {"id": picture["id"], "sha256": picture["sha256"], "embedding": seen.embedding()}
        content = _input(inputs.content, picture["resize"])
        styles = [_input(style, images.Resize(4 * SIDE)) for style in inputs.all_styles]
        if content and all(styles):
            # A blend is judged by the style that it is nearest to.
            left = min((seen.distances(s) / start(content, s)).mean() for s in styles if s)
            ours, theirs = (x.subject - x.subject.mean(2, keepdim=True) for x in (seen, content))
            kept = torch.cosine_similarity(ours.flatten(1), theirs.flatten(1))
            row |= {"style_reached": _share(1 - left), "subject_kept": _share(kept)}
        rows.append(row)
    return rows


def _share(value: Tensor) -> float:
    return value.clamp(0, 1).item()
