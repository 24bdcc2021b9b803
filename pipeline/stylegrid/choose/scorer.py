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
from stylegrid_manifests.log import Row
from styleops import losses
from styleops.painting.collage import working_size
from styleops.painting.subject import Subject, face_boxes
from styleops.pixels import lightness

SIDE = 80
STYLE_LAYERS, SUBJECT_LAYER = ("pixels", "relu1_2", "relu2_2", "relu3_3"), "relu4_1"
LAYOUT_SIDE, TEXTURE_WEIGHT = 4, 0.2
# The subject counts this many times as much as the rest.
SUBJECT_WEIGHT = 3
# Faces are compared at this size. Their likeness runs from the first of these to the second.
FACE_SIDE, LIKENESSES = 32, (0.3, 0.9)


class Seen:
    def __init__(self, uri: str, data: bytes, resize: images.Resize) -> None:
        self.image = image = images.on_white(images.decode(uri, data, resize).image)
        # One shape for all, so that every picture costs the same.
        image = image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, reducing_gap=2)
        self.pixels = networks.to_pixels(networks.uint8_of([image]))
        vgg = networks.frozen(networks.narrow_vgg, torch.device("cpu"), torch.float32)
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


class Photo(Seen):
    """A content, with where its subject and its faces are."""

    def __init__(self, uri: str, data: bytes, resize: images.Resize) -> None:
        super().__init__(uri, data, resize)
        small = images.resized(self.image, working_size(*self.image.size))
        pixels = networks.to_pixels(networks.uint8_of([small]))
        found = Subject.find(networks.frozen(networks.subject_finder, torch.device("cpu")), pixels)
        subject = F.adaptive_avg_pool2d(found.main.maximum(found.face), SIDE // 8).flatten(2)
        self.weights = (1 + (SUBJECT_WEIGHT - 1) * subject).sqrt()
        self.boxes = face_boxes(found, self.image.size)
        self.faces = [self._face(self.image, box) for box in self.boxes]

    def _face(self, image: Image.Image, box: Sequence[int]) -> Tensor:
        """Its lightness without the broad shading, which a style is free to change."""
        scales = (image.width / self.image.width, image.height / self.image.height)
        left, top, right, bottom = (n * scale for n, scale in zip(box, 2 * scales, strict=True))
        box_ = (left, top, min(right, image.width), min(bottom, image.height))
        face = image.resize((FACE_SIDE, FACE_SIDE), Image.Resampling.BICUBIC, box_)
        grey = lightness(networks.to_pixels(networks.uint8_of([face])))
        return (grey - F.avg_pool2d(grey, 7, 1, 3, count_include_pad=False)).flatten()

    def kept_in(self, picture: Seen) -> Tensor:
        """How well the deep features agree, lowered by each face that is lost."""
        ours, theirs = (x.subject - x.subject.mean(2, keepdim=True) for x in (picture, self))
        kept = F.cosine_similarity(
            (ours * self.weights).flatten(1), (theirs * self.weights).flatten(1)
        )
        if not self.boxes:
            return kept
        faces = torch.stack([self._face(picture.image, box) for box in self.boxes])
        likeness = torch.cosine_similarity(faces, torch.stack(self.faces), eps=1e-3)
        shares = ((likeness - LIKENESSES[0]) / (LIKENESSES[1] - LIKENESSES[0])).clamp(0, 1)
        # By area, since a small box is the likeliest to hold no face.
        corners = torch.tensor(self.boxes).float()
        areas = (corners[:, 2:] - corners[:, :2]).prod(1)
        return kept * (shares @ areas) / areas.sum()


@lru_cache(512)
def _input(kind: type[Seen], file: Input, resize: images.Resize) -> Seen | None:
    try:
        return kind(file.uri, read_unchanged(file), resize)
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
        content = _input(Photo, inputs.content, picture["resize"])
        styles = [_input(Seen, style, images.Resize(4 * SIDE)) for style in inputs.all_styles]
        if isinstance(content, Photo) and all(styles):
            # A blend is judged by the style that it is nearest to.
            left = min((seen.distances(s) / start(content, s)).mean() for s in styles if s)
            row |= {
                "style_reached": _share(1 - left),
                "subject_kept": _share(content.kept_in(seen)),
            }
        rows.append(row)
    return rows


def _share(value: Tensor) -> float:
    return value.clamp(0, 1).item()
