"""Scoring pictures as the narrow VGG sees them, at a small size."""

import contextlib
import itertools
import operator
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from stylegrid.errors import BadInput
from stylegrid.io import images, readers
from stylegrid.io.threads import in_threads
from stylegrid.models import networks
from stylegrid.plan.inputs.files import Input, InputSet, read_unchanged
from stylegrid.render.batch import find_subject
from stylegrid.render.devices import Precision
from stylegrid_manifests.log import Row
from styleops import losses
from styleops.painting.subject import face_boxes
from styleops.pixels import lightness

Box = tuple[float, float, float, float]

CPU = torch.device("cpu")
SIDE, BATCH, BATCH_PIXELS = 80, 16, 2**24
STYLE_LAYERS, SUBJECT_LAYER = ("pixels", "relu1_2", "relu2_2", "relu3_3"), "relu4_1"
LAYOUT_SIDE, TEXTURE_WEIGHT = 4, 0.2
# The subject counts this many times as much as the rest.
SUBJECT_WEIGHT = 3
# Faces are compared at this size. Their likeness runs from the first of these to the second.
FACE_SIDE, LIKENESSES = 32, (0.3, 0.9)


def _decode(uri: str, data: bytes, resize: images.Resize) -> Image.Image:
    return images.on_white(images.decode(uri, data, resize).image)


def _pixels(each: Iterable[Image.Image], side: int, box: Box | None = None) -> Tensor:
    """A square of each image, or of the part that a box gives in shares of its sides."""
    left, top, right, bottom = box or (0, 0, 1, 1)
    squares = [
        x.resize(
            (side, side),
            Image.Resampling.BICUBIC,
            (left * x.width, top * x.height, right * x.width, bottom * x.height),
            reducing_gap=2,
        )
        for x in each
    ]
    return networks.to_pixels(networks.uint8_of(squares))


def _face(each: Iterable[Image.Image], box: Box) -> Tensor:
    """The lightness without the broad shading, which a style is free to change."""
    grey = lightness(_pixels(each, FACE_SIDE, box))
    return (grey - F.avg_pool2d(grey, 7, 1, 3, count_include_pad=False)).flatten(1)


class Seen:
    """A batch of images. All get one shape, so that every picture costs the same."""

    def __init__(self, *each: Image.Image) -> None:
        self.pixels, dtype = _pixels(each, SIDE), Precision.fastest("full", CPU).decoder
        vgg = networks.frozen(networks.narrow_vgg, CPU, dtype)
        taps = vgg.taps(self.pixels.to(dtype), [*STYLE_LAYERS[1:], SUBJECT_LAYER], active=True)
        samples = {name: maps.float().flatten(2) for name, maps in taps.items()}
        samples["pixels"] = self.pixels.flatten(2)
        self.subject = samples[SUBJECT_LAYER] - samples[SUBJECT_LAYER].mean(2, keepdim=True)
        self.gaussians = [losses.Gaussian(samples[name]) for name in STYLE_LAYERS]

    def distances(self, style: "Seen") -> Tensor:
        return torch.stack(list(map(losses.wasserstein, self.gaussians, style.gaussians)), 1)

    def embeddings(self) -> list[list[float]]:
        """Where the colours lie, and how strongly each kind of stroke shows."""
        layout = F.adaptive_avg_pool2d(self.pixels, LAYOUT_SIDE).flatten(1)
        texture = (self.gaussians[2].variances + 1).log() / 2
        return torch.cat([layout, TEXTURE_WEIGHT * texture], 1).tolist()


class Photo(Seen):
    """A content, with where its subject and its faces are."""

    def __init__(self, image: Image.Image) -> None:
        super().__init__(image)
        found, (width, height) = find_subject(networks.uint8_of([image])), image.size
        subject = F.adaptive_avg_pool2d(found.main.maximum(found.face), SIDE // 8).flatten(2)
        self.weights = (1 + (SUBJECT_WEIGHT - 1) * subject).sqrt()
        boxes = (
            (left / width, top / height, right / width, bottom / height)
            for left, top, right, bottom in face_boxes(found, image.size)
        )
        self.faces = {box: _face([image], box) for box in boxes}

    def kept_in(self, seen: Seen, pictures: Sequence[Image.Image]) -> Tensor:
        """How well the deep features agree, lowered by each face that is lost."""
        ours, theirs = ((x.subject * self.weights).flatten(1) for x in (seen, self))
        kept = F.cosine_similarity(ours, theirs)
        if not self.faces:
            return kept
        each = (
            F.cosine_similarity(_face(pictures, x), own, eps=1e-3) for x, own in self.faces.items()
        )
        likeness = torch.stack(list(each), 1)
        shares = ((likeness - LIKENESSES[0]) / (LIKENESSES[1] - LIKENESSES[0])).clamp(0, 1)
        # By area, since a small box is the likeliest to hold no face.
        corners = torch.tensor(list(self.faces))
        areas = (corners[:, 2:] - corners[:, :2]).prod(1)
        return kept * (shares @ areas) / areas.sum()


@lru_cache(512)
def _input(kind: type[Seen], file: Input, resize: images.Resize) -> Seen | None:
    try:
        return kind(_decode(file.uri, read_unchanged(file), resize))
    except BadInput:
        return None


@torch.no_grad()
def score_pictures(root: str, pictures: Sequence[Row]) -> list[Row]:
    """Each is a row with its `inputs` and the content's `resize`. Lost files are left out."""

    def load(picture: Row) -> Image.Image | None:
        with contextlib.suppress(BadInput, FileNotFoundError):
            uri = f"{root}/{picture['path']}"
            return _decode(uri, readers.read(uri), images.Resize())
        return None

    rows: list[Row] = []
    key = operator.itemgetter("inputs", "resize", "width", "height")
    for (inputs, resize, width, height), alike in itertools.groupby(pictures, key):
        room = max(1, min(BATCH, BATCH_PIXELS // (width * height)))
        while some := list(itertools.islice(alike, room)):
            loaded = zip(some, in_threads(load, some), strict=True)
            if found := {(x["id"], x["sha256"]): image for x, image in loaded if image}:
                scores = zip(found, _scores(list(found.values()), inputs, resize), strict=True)
                rows += ({"id": id_, "sha256": sha256, **x} for (id_, sha256), x in scores)
    return rows


def _scores(pictures: list[Image.Image], inputs: InputSet, resize: images.Resize) -> list[Row]:
    seen, content = Seen(*pictures), _input(Photo, inputs.content, resize)
    columns: dict[str, list[Any]] = {"embedding": seen.embeddings()}
    styles = [_input(Seen, style, images.Resize(4 * SIDE)) for style in inputs.all_styles]
    if isinstance(content, Photo) and all(styles):
        left = [(seen.distances(x) / content.distances(x)).mean(1) for x in styles if x]
        # A blend is judged by the style that it is nearest to.
        columns["style_reached"] = (1 - torch.stack(left).amin(0)).clamp(0, 1).tolist()
        columns["subject_kept"] = content.kept_in(seen, pictures).clamp(0, 1).tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
